"""What is done with or around a run."""
