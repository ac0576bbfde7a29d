"""The paths and URLs that users name."""
