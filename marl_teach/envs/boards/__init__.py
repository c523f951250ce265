"""Turn-based games in which everybody sees everything."""
