"""What a run is scored by, which policy is its best, and when it has reached its goal."""
