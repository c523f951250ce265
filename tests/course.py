"""What the tests of the course's notebooks share."""

import os
import re
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from traitlets.config import Config

from tests.claims import file_of

ROOT = Path(__file__).parents[1]
NEED_PYTORCH = ("23", "24", "25", "26", "28", "29")
SLOW = (*NEED_PYTORCH, "30")  # 30 needs no extra, but it trains for about a minute
NEED_EXTRAS = ("17", "18", "19", *NEED_PYTORCH)
LAUNCH = """
import atexit, gc, sys
gc.set_threshold(50_000)
atexit.register(gc.freeze)
sys.modules["debugpy"] = None
from ipykernel import kernelapp
kernelapp.launch_new_instance()
"""


class QuickKernel(AsyncKernelManager):
    """The usual kernel, but with no debugger to import, and fewer collections of garbage."""

    def format_kernel_cmd(self, extra_arguments=None):
        launch = [sys.executable, "-P", "-c", "; ".join(LAUNCH.strip().splitlines())]
        return [*launch, "-f", self.connection_file, *(extra_arguments or [])]


def lessons(folder):
    """The names of a folder's notebooks, as pytest parameters."""
    needs = {"extras": (*NEED_EXTRAS, *SLOW), "deep": SLOW}
    return [
        pytest.param(name, marks=[getattr(pytest.mark, m) for m in needs if name[:2] in needs[m]])
        for name in sorted(path.stem for path in (ROOT / folder).glob("*.ipynb"))
    ]


def read(folder, lesson):
    return nbformat.read(ROOT / folder / f"{lesson}.ipynb", as_version=4)


def execute(notebook, folder, **hooks):
    """Run a notebook top to bottom in a fresh kernel, and return all its outputs."""
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as sockets:
        # Two kernels that start together can pick the same port, so use files where we can.
        files = {"transport": "ipc", "ip": str(Path(sockets, "kernel"))}
        NotebookClient(
            notebook,
            config=Config({"KernelManager": {} if os.name == "nt" else files}),
            kernel_manager_class=QuickKernel,
            timeout=500,
            startup_timeout=180,
            resources={"metadata": {"path": str(folder)}},
            store_widget_state=False,
            **hooks,
        ).execute()
    return outputs_of(notebook)


def execute_with_claims(lesson, notebook, folder, kind="lesson", figures=True):
    """Run a lesson, and then its file in tests/claims/ in the same kernel."""
    if kind != "lesson" and not file_of(lesson, kind).exists():
        return execute(notebook, folder)
    last = nbformat.v4.new_code_cell("pass")

    def fill_in(cell, cell_index):
        if cell is last:
            cell.source = claims_code(lesson, notebook, kind, figures)

    notebook.cells.append(last)
    return execute(notebook, folder, on_cell_start=fill_in)


def claims_code(lesson, notebook, kind="lesson", figures=True):
    # A busy kernel may send one printed line in several pieces, so a stream's are joined again.
    runs = groupby(outputs_of(notebook), lambda output: output.get("name"))
    printed = "\n".join(("" if stream else "\n").join(texts(run)) for stream, run in runs)
    # And it shows progress bars, which a quick one does not.
    printed = re.sub(r"^.*\r", "", printed, flags=re.MULTILINE)
    printed = re.sub(r"^.*\d%\|.*\n?", "", printed, flags=re.MULTILINE)
    return "\n".join(
        [
            f"import sys; sys.path.insert(0, {str(ROOT)!r})",
            "import tests.claims",
            f"_variables = globals() | {{'printed': {printed!r}}}",
            f"tests.claims.verify({str(file_of(lesson, kind))!r}, _variables, {figures})",
        ]
    )


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def texts(outputs):
    return [out.get("text") or out.get("data", {}).get("text/plain", "") for out in outputs]
