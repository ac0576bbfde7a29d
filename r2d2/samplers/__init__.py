"""Draws the tasks, opponents and context of coming episodes, from the outcomes so far."""
