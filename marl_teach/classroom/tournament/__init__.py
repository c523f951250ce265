"""A tournament between a class's agents."""
