"""`mt.watch_values`: values and policies on a grid, as they change."""
