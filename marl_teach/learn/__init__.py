"""Learning algorithms in plain NumPy, one to a file.

Start with `matrix/regret_matching.py`, the shortest.

    matrix/    learners for matrix games
    tabular/   a table of values, for any small game
    poker/     CFR and exact best responses
    neural/    PPO, and the policy that a network plays

Every trainer returns the result that `training.py` describes. One that trains a network steps
many worlds through `batch.py`, reads their spaces through `encoding.py`, and gets its experience
from `rollouts.py`.

Each name loads on first use. `__init__.pyi` lists them all, and says which file has each.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
