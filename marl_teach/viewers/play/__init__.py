"""`mt.play`: take a seat in a game."""
