"""Driving any environment: episodes, rewinding, matches, and finding an agent's losses."""
