"""A run's learners, and what they send each other."""
