"""Finds faults in an environment by playing it. Start reading at `examination.py`."""
