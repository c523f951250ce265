"""Grading a whole class, and running its tournament.

A submission travels through `finding`, `reading` and `statements`, and then runs in a `process`
of its own, where `worker` does as `session` says. `marking` and `batch` turn that into grades,
which `reports`, `pages` and `gradebook` write out.
"""
