"""Finds the faults in an environment by playing it.

Start with `examination.py`, then `plan.py` and `checked_env.py`. Each imports only later ones.

    examination                              from start to finish, under a watchdog
    plan                                     which episodes to play, and which experiments to make
    reproducibility, suspicions              the experiments, which compare whole episodes
    rollouts                                 making instances, and choosing actions
    apis, checked_env                        one instance, with every call checked
    validation, inspection                   judging one value; reading an environment
    budget, trajectories, blame              steps and time; the record of play; the line at fault
    findings                                 the report, and every kind of finding
"""
