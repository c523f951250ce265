"""`mt.explore_game`: a payoff table to edit."""
