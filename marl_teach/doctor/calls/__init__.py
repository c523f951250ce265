"""Judging one call to an environment."""
