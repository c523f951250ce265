"""Settings for every test, the docstrings' examples included."""

import os

import pytest

for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")  # the tests already use every core
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path_factory, monkeypatch):
    """Keep tests from touching the progress of somebody who also works in this clone."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
