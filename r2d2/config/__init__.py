"""Typed settings, read from YAML and overrides. Nothing here loads TensorFlow."""
