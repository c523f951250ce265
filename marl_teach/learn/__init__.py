"""Learning algorithms, one to a file. All but the deep ones are in plain NumPy.

Start with regret matching in `matrix_learners.py`, the shortest.

    matrix_learners.py, for one table of payoffs
    q_learning.py and joint_action_q.py (with minimax-Q), which learn tables by playing
    value_iteration.py, which plans with a model
    cfr.py, psro.py and exploiting.py, for two rivals, over the toolkit's game tree
    ppo.py       PPO, with IPPO and MAPPO
    mappo.py     the same two in PyTorch, with memory, convolutions or a module of your own
    dqn.py, qmix.py (with VDN and IQL), maddpg.py and alphazero.py, in PyTorch
    toolkit/     all that those files import: batches, rollouts, networks, policies and the monitor
    deep/        the toolkit's parts in PyTorch

Each name loads on first use. `__init__.pyi` lists them all, and says which file has each.
"""

import copyreg
import sys
from importlib import import_module
from typing import Any

import lazy_loader

from marl_teach.runtime.extras import MissingExtra, require

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# lazy_loader gives this package a class of its own, so that `ppo` is the function, not its file.
# This lets a notebook's function that uses `learn` be sent to another process all the same.
copyreg.pickle(type(sys.modules[__name__]), lambda module: (import_module, (module.__name__,)))


def __getattr__(name: str) -> Any:
    """Without PyTorch a deep trainer can still be imported. Calling it says what to install."""
    try:
        return _load(name)
    except ImportError as error:
        if error.name != "torch" and not isinstance(error, MissingExtra):
            raise

    def trainer(*args: Any, **kwargs: Any) -> Any:
        require("deep")
        return _load(name)(*args, **kwargs)

    return trainer
