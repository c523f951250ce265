"""Kuhn and Leduc poker: games with hidden information."""
