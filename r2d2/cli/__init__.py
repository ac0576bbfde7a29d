"""The `r2d2` command: one module for each subcommand."""
