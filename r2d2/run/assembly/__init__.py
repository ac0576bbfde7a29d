"""Builds a run's parts from its config."""
