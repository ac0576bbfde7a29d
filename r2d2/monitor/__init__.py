"""One stream of metrics and its sinks."""
