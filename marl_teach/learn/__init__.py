"""Learning algorithms in plain NumPy, one to a file.

Start with `regret_matching.py`, the shortest. Read an algorithm first, and then what it stands on:

    matrix games   regret_matcher.py, fictitious.py,      matrix_training.py
                   independent_q_learning.py, wolf.py
    turn-based     self_play.py                           q_table.py
    poker          counterfactual_regret.py,              poker_tree.py
                   exact_response.py
    particles      policy_optimization.py                 network.py, network_policy.py

Every trainer returns the result that `training.py` describes.

Each name loads on first use. `__init__.pyi` lists them all, and says which file has each.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
