"""`mt.watch_hub`: a hub's log."""
