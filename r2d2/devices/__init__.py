"""The host's cores, memory and GPUs, and TensorFlow's start on them."""
