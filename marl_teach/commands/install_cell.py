"""A notebook's first cell, which installs the kit where it is missing, as on Colab.

A course has the cell if it has the file `course/kit_source.txt`, whose one line says where the kit
is. pip is always given an address or a file: on a package index, the name could be a stranger's.
"""

import json
import re
from pathlib import Path
from string import Template
from typing import Any

import nbformat

SETTING = "course/kit_source.txt"
# Colab shows `@title` as the cell's heading, and `@param` as a field to fill in.
_CODE = Template("""\
# @title On Colab, run this cell first. It installs the kit, unless the kit is already there.
KIT_SOURCE = $source  # @param {type: "string"}

import importlib.util

if not getattr(importlib.util.find_spec("marl_teach"), "origin", None):
    import pathlib, subprocess, sys

    _here = pathlib.Path()
    _uploads = [*sorted(_here.glob("marl?teach*.zip")), *sorted(_here.glob("marl_teach-*.whl"))]
    _kit = KIT_SOURCE.strip() or (str(_uploads[-1]) if _uploads else "")
    if _kit and "://" not in _kit and pathlib.Path(_kit).exists():
        _kit = pathlib.Path(_kit).resolve().as_uri()
    if "://" not in _kit:
        raise ModuleNotFoundError(
            f"The kit is not installed, and there is no file {_kit or 'marl_teach-*.whl'} here.\\n"
            "Upload the kit's wheel or zip (on Colab: the folder icon on the left), or set\\n"
            "KIT_SOURCE in this cell to its path or address. Then run the cell again.\\n"
            "On your own computer, open the course with `python run.py` instead."
        )
    print("Installing the kit. This can take a few minutes.")
    _pip = [sys.executable, "-m", "pip", "install", f"marl-teach$extras @ {_kit}"]
    _pip = subprocess.run(_pip, capture_output=True, text=True, errors="replace")
    if _pip.returncode:
        raise RuntimeError(f"pip could not install the kit:\\n{_pip.stderr}")
    importlib.invalidate_caches()
    print("Done. Anywhere but on Colab, save and reload this page before you go on.")""")


def install_cells(root: Path, cells: list[Any]) -> list[Any]:
    """The cell to put before these, with the extras that they `require`, if the course has one."""
    if not (root / SETTING).exists():
        return []
    lines = map(str.strip, (root / SETTING).read_text(encoding="utf-8-sig").splitlines())
    source, *others = [line for line in lines if line and not line.startswith("#")] or [""]
    if others:
        raise ValueError(f"{root / SETTING} names {1 + len(others)} sources of the kit. Keep one.")
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    extras = ",".join(sorted(set(re.findall(r"""field\.require\(["'](\w+)["']\)""", code))))
    text = _CODE.substitute(
        source=json.dumps(source, ensure_ascii=False), extras=f"[{extras}]" if extras else ""
    )
    folded = {"cellView": "form", "jupyter": {"source_hidden": True}}  # for Colab, and JupyterLab
    return [nbformat.v4.new_code_cell(text, metadata=folded)]
