"""What is added to an agent: a loss, a reward or running statistics. One file for each."""
