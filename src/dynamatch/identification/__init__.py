"""From logs of a plant to a model of it."""
