"""The rollout loop and evaluation. Nothing here loads TensorFlow."""
