"""`mt.explore_market`: a market to experiment on."""
