"""`mt.show_tree`: a game tree."""
