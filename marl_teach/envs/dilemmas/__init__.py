"""Games in which what is best for each is worst for all."""
