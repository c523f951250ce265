"""The games: real Gymnasium and PettingZoo environments, one to a file.

Each name loads on first use. `__init__.pyi` lists them all, and says which file has each.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
