"""Learning in repeated matrix games."""
