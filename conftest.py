"""Settings for every test, the docstrings' examples included."""

import compileall
import gc
import os
import sys
import tempfile

import pytest

for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")  # the tests already use every core
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
sys.modules["rfc3987_syntax"] = None  # optional for jsonschema, and takes seconds to import
gc.set_threshold(50_000)  # the default, 700, spends a twentieth of the time on looking for cycles


def pytest_sessionstart(session):
    """Hundreds of processes import the kit, and PYTHONDONTWRITEBYTECODE makes each compile it."""
    if not hasattr(session.config, "workerinput"):
        for folder in ("marl_teach", "course"):
            compileall.compile_dir(session.config.rootpath / folder, quiet=2)


def pytest_collection_finish():
    gc.freeze()  # what has been imported stays, so the collector need not look at it again


@pytest.fixture(scope="session")
def _working_folders(tmp_path_factory):
    return tmp_path_factory.mktemp("cwd")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(_working_folders, monkeypatch):
    """Keep tests from touching the progress of somebody who also works in this clone."""
    monkeypatch.chdir(tempfile.mkdtemp(dir=_working_folders))  # mktemp lists all that it has made
