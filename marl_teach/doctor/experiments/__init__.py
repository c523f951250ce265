"""Comparing whole runs of an environment."""
