"""From a call of `train` to its settings, its folder and the checkpoint to go on from."""
