"""From the bytes of a notebook or a .py file to its code. Outputs and metadata are never read."""

import json
import re
from contextlib import suppress
from typing import Any

from bs4 import UnicodeDammit

from marl_teach.grading.classroom.finding import Submission, Unreadable
from marl_teach.grading.classroom.limits import MB, Limits
from marl_teach.grading.classroom.statements import Program, split

SCRIPT = "the file"
MAX_CODE = 1 * MB  # characters of code in one file; a long answer has a few thousand


def read_program(submission: Submission, limits: Limits) -> Program:
    """A submission's statements, with those of the modules beside it that it mentions."""
    file = submission.file
    program = split(read_cells(file.parts[-1], file.read(limits)))
    unread = list(program.cells.values())
    while unread:
        lines = re.findall(r"^.*(?:\bimport\b|'run').*$", unread.pop(), re.MULTILINE)
        for name in sorted({f"{word}.py" for word in re.findall(r"\w+", " ".join(lines))}):
            module = submission.modules.get(name, file)
            if module is not file and name not in program.modules:
                with suppress(Unreadable):  # it is reported under its own name
                    program.modules[name] = read_cells(name, module.read(limits)).get(SCRIPT, "")
                    unread.append(program.modules[name])
    return program


def decode(data: bytes) -> str:
    """A file's text, with "\\n" for every kind of line end."""
    text = UnicodeDammit(data, user_encodings=["utf-8"]).unicode_markup
    if text is None or "\0" in text:
        raise Unreadable("It is not a text file. Ask for the notebook, saved from Jupyter.")
    return re.sub(r"\r\n?", "\n", text)


def read_cells(name: str, data: bytes) -> dict[str, str]:
    """Each piece of code, by what to call it: "cell 3" in a notebook, "the file" for a script.

    >>> read_cells("a.ipynb", b'{"cells": [{"cell_type": "code", "source": ["x = 1"]}]}')
    {'cell 1': 'x = 1'}
    """
    text = decode(data)
    if not text.strip():
        raise Unreadable("The file is empty. Ask for it again.")
    cells = {SCRIPT: text}
    if ".ipynb" in name.lower() or text.lstrip().startswith("{"):
        cells = _notebook_cells(text)
    if sum(map(len, cells.values())) > MAX_CODE:
        raise Unreadable(f"It is too large: it holds over {MAX_CODE // MB} MB of code.")
    return cells


def _notebook_cells(text: str) -> dict[str, str]:
    # Not nbformat.reads, which refuses notebooks for lost metadata that does not matter here.
    try:
        notebook = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith("<"):
            cause = "It is a web page, not a notebook"
        elif re.search(r"^<{7} ", text, re.M):
            cause = "It holds the marks of a git merge conflict"
        else:
            cause = f"It is damaged or cut short, and is not valid JSON ({error})"
        raise Unreadable(f"{cause}. Ask for the notebook again, saved from Jupyter.") from error
    try:
        sheets = notebook.get("worksheets") or [notebook]  # formats 2 and 3 had worksheets
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        return {
            f"cell {number}": _source(cell)
            for number, cell in enumerate(cells, 1)
            if cell.get("cell_type", "code") == "code"
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise Unreadable("It is JSON, but not a notebook: it has no list of cells.") from error


def _source(cell: dict[str, Any]) -> str:
    lines = cell.get("source") or cell.get("input") or ""
    if not isinstance(lines, str):  # format 2 left out the line ends
        lines = ("" if any(line.endswith(("\n", "\r")) for line in lines) else "\n").join(lines)
    return re.sub(r"\r\n?", "\n", lines).lstrip("\ufeff")
