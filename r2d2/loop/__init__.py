"""The learner's loop: when to update, publish, evaluate, report and stop."""
