"""Widgets. Each has its JavaScript and CSS beside it; `base.py` has what they share."""
