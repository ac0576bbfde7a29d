"""Carries one training run from its start to its last checkpoint."""
