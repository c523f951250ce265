"""`mt.explore_space`: what a space holds."""
