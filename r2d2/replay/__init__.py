"""The prioritized store of segments."""
