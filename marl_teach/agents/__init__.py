"""Policies that do not learn. Each is called as `policy(observation, agent)`.

Start with `choosing.py`, which has `Random`, and `rule_based.py`. The searches are best read in the
order `minimax.py`, `alpha_beta.py`, `mcts.py`; each searches an `envs.GameState`, which `model.py`
gets for it, with `simulator.py` and `reading.py`. `particles.py`, `traders.py` and `cooks.py` are
each for the games of their name.

Each name loads on first use. `__init__.pyi` lists them all, and says which file has each.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
