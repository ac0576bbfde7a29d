"""Assembles a run from a config and stops it cleanly."""
