"""From a config to validated cells, and from scores to the tuner's next cells."""
