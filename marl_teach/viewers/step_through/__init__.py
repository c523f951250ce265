"""`mt.step_through`: the loop, a line at a time."""
