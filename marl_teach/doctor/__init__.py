"""Finds the faults in an environment by playing it.

Start with `examination.py`, then `experiments/plan.py` and `calls/checked_env.py`.

    this folder    the examination, its budget, and the survey that comes before any play
    calls/         judging one call: `checked_env.py`, a subclass for each API, and their checks
    experiments/   choosing what to play, and comparing whole runs
    report/        findings, their kinds, and the learner's line to blame
"""
