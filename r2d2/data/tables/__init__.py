"""Logs that have a row for each step: CSV, Parquet and flat HDF5."""
