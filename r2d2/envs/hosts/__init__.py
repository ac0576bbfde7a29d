"""Where simulators run, and how they are restarted. A host knows nothing of their kind."""
