"""Gymnasium adapters."""
