"""Errors, seeds, signals, processes, the machine, and the start of TensorFlow."""
