"""PettingZoo games, in which each player is a stream."""
