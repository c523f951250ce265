"""Driving any environment: episodes, rewinding, matches and measurements.

Read these first, in this order:

    driver.py       makes Gymnasium, AEC and Parallel environments look alike
    policies.py     asks a policy for an action; `actions.py` says whether that is legal
    timeline.py     remembers a seed and the actions, which is enough to rewind
    episode.py      `mt.record`, which puts those three together in one short loop

The rest is built on them:

    traits.py, payoffs.py, secrets.py           what kind of game is it?
    evaluation.py, comparison.py                how well does it do, and is that luck?
    saved_runs.py                               the runs that a comparison keeps on disk
    cross_play.py                               who can work with whom?
    matches.py                                  who is the better player?
    losses.py                                   can this one be beaten at all?
    rendering.py, action_names.py, frames.py    the pictures and words that the viewers show
"""
