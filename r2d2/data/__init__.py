"""The segment, its spec, and episode files."""
