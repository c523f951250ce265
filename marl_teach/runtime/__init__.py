"""What any part may need: argument checks, atomic files, the clock, and stopping runaway code."""
