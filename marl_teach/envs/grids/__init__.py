"""Games on a grid of cells."""
