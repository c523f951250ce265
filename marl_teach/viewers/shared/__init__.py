"""What the viewers have in common. Start with `base.py`."""
