"""From a config to validated cells."""
