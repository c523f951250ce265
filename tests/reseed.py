"""Run a lesson with other random numbers, and list the claims that then fail.

    python -m tests.reseed 20 1 2     lesson 20, twice: with the shifts 1 and 2

Every seed is shifted where a generator is made, so those in loops and in defaults change too.
Processes that the lesson starts, such as Ray's, keep their seeds.
"""

import random
import sys
import tempfile
from numbers import Integral
from pathlib import Path

import nbformat
import numpy as np
from gymnasium.utils import seeding
from nbclient.exceptions import CellExecutionError

from tests.course import ROOT, execute_with_claims, read, texts


def shift_seeds(shift):
    """From now on, each seed in this process gives the numbers of another."""

    def moved(seed):
        return int(seed) + shift * 1_000_003 if isinstance(seed, Integral) else seed

    for_numpy, for_gymnasium, for_python = (
        np.random.default_rng,
        seeding.np_random,
        random.Random.seed,
    )
    np.random.default_rng = lambda seed=None: for_numpy(moved(seed))
    seeding.np_random = lambda seed=None: for_gymnasium(moved(seed))
    random.Random.seed = lambda self, a=None, version=2: for_python(self, moved(a), version)
    random.seed = random.seed.__self__.seed
    if torch := sys.modules.get("torch"):
        for_pytorch = torch.manual_seed
        torch.manual_seed = lambda seed: for_pytorch(moved(seed))


def first_cell(notebook, shift):
    lines = [f"import sys; sys.path.insert(0, {str(ROOT)!r})"]
    if any("torch.manual_seed" in cell.source for cell in notebook.cells):
        lines.append("import torch")
    return "\n".join([*lines, f"import tests.reseed; tests.reseed.shift_seeds({shift})"])


def holds(lesson, shift):
    """Run the lesson, and print what it showed and which claims failed."""
    notebook = read("notebooks", lesson)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(first_cell(notebook, shift)))
    with tempfile.TemporaryDirectory() as folder:
        try:
            execute_with_claims(lesson, notebook, Path(folder), figures=False)
        except CellExecutionError as error:
            for cell in notebook.cells[:-1]:
                print(*texts(cell.get("outputs", [])), sep="\n", end="")
            print(f"\n{lesson} fails with the shift {shift}:\n{error.ename}: {error.evalue}")
            return False
    print(f"{lesson} holds with the shift {shift}.")
    return True


if __name__ == "__main__":
    number, *shifts = sys.argv[1:]
    name = next((ROOT / "notebooks").glob(f"{number}*.ipynb")).stem
    results = [holds(name, int(shift)) for shift in shifts or [1]]
    sys.exit(not all(results))
