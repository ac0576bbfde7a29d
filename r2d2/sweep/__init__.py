"""Searches over settings: their files, trials and tables."""
