"""Finding the submissions, reading their code, and telling whose each is."""
