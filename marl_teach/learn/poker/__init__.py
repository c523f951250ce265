"""Solving games with hidden information, and measuring how far from solved a strategy is."""
