"""Training against a population of earlier policies. Start with `psro.py`."""
