"""Torsos, cores, heads, distributions and normalizers."""
