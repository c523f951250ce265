"""Matrix games: one simultaneous choice, paid from a table."""
