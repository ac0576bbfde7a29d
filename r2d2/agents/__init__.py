"""One short file for each agent."""
