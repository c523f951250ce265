"""Methods that keep one value for each state, or each state and action."""
