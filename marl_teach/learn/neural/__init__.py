"""PPO and its networks, in NumPy."""
