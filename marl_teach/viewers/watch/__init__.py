"""`mt.watch`: replays."""
