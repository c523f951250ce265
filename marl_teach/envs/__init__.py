"""The games: real Gymnasium and PettingZoo environments, one to a file.

To read one of each API, start with the game and then look at the bookkeeping that it leaves out:

    Gymnasium   single_agent/sum_game.py   base/solo.py
    AEC         boards/nim.py              base/aec.py
    Parallel    grids/foraging.py          base/simultaneous.py

Each folder is a family of games, with its rules and its art. `market/` is built on `hub/`.

Each name loads on first use. `__init__.pyi` lists them all, and says which file has each.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
