"""Runs and exports the traced policy graph."""
