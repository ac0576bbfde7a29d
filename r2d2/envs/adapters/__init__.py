"""One adapter for each convention. It renames and reshapes, and holds no rule."""
