"""`mt.check_setup`: is everything that the course needs here, and does it work?"""

import importlib
import platform
import tempfile
from importlib import metadata

from marl_teach.arena.episode import record
from marl_teach.grading.home import learner_folder

NEEDED = {  # what is imported: what pip installs
    "numpy": "numpy",
    "gymnasium": "gymnasium",
    "pettingzoo": "pettingzoo",
    "pygame": "pygame-ce",
    "matplotlib": "matplotlib",
    "anywidget": "anywidget",
}


def check_setup() -> None:
    """Print a line for each thing that the course needs, and a cure for any that is missing.

    >>> check_setup()
    ok   Python 3...
    Everything works.
    """
    print(f"ok   Python {platform.python_version()}")
    problems = 0
    trials = [
        (package, lambda m=module, p=package: _version(m, p)) for module, package in NEEDED.items()
    ]
    for name, trial in [*trials, ("PettingZoo's tic-tac-toe", _play), ("your folder", _write)]:
        try:
            print(f"ok   {name} {trial()}")
        except Exception as error:
            problems += 1
            cure = "Run `python run.py repair`, or install the package again with pip."
            if trial is _write:
                cure = "Put the course somewhere else with `marl-teach start FOLDER`."
            print(f"FAIL {name}: {error}\n     {cure}")
    print("Mend what failed, then restart the kernel." if problems else "Everything works.")


def _version(module: str, package: str) -> str:
    importlib.import_module(module)
    return metadata.version(package)


def _play() -> str:
    import pettingzoo

    return f"played a game of {len(record(pettingzoo.make('aec', 'classic/tictactoe-v3')))} moves"


def _write() -> str:
    with tempfile.TemporaryFile(dir=learner_folder()):
        return "can keep your progress"
