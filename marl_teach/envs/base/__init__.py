"""The bookkeeping that each API asks of a game, kept apart from any game's rules."""
