"""The page that says how a run went, and why."""
