"""Finding the user's own code, carrying it to workers, and reporting its mistakes."""
