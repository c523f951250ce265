import ast
import json

import nbformat
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from marl_teach.grading.classroom.reading import read_cells
from marl_teach.grading.classroom.statements import split
from tests.classroom.handing_in import ALL, DOUBLE, NEGATE, SQUARE, notebook

CODE = "größe = 'é'  # déjà vu, señor\n" + DOUBLE


def old_format(version):
    modern = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CODE)])
    return nbformat.writes(modern, version).encode()


@pytest.mark.parametrize(
    "data",
    [
        notebook(CODE).encode("utf-8-sig"),
        notebook(CODE).encode("utf-16"),
        notebook(CODE.replace("\n", "\r\n")).replace("\n", "\r\n").encode(),
        json.dumps({"cells": [{"source": CODE}, {"cell_type": "raw", "source": "x"}]}).encode(),
        old_format(3),
        old_format(2),
    ],
    ids=["BOM", "UTF-16", "CRLF", "no metadata", "format 3", "format 2"],
)
def test_a_notebook_reads_the_same_however_it_was_saved(data):
    assert list(read_cells("a.ipynb", data).values()) == [CODE]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_script_reads_the_same_however_it_was_saved(encoding):
    data = ("# déjà vu, señor\n" + DOUBLE).replace("\n", "\r\n").encode(encoding)
    (source,) = read_cells("a.py", data).values()
    assert ast.dump(ast.parse(source)) == ast.dump(ast.parse(DOUBLE))


@example("A¡")
@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=30))
def test_any_text_in_utf8_is_read_as_written(text):
    source = f"# {text}\n{DOUBLE}"
    assert read_cells("a.ipynb", notebook(source).encode()) == {"cell 1": source}


BROKEN = [
    "def oops(:\n    pass",
    "x = (1,",
    "x = 'open",
    'x = """open',
    "def oops():",
    "def oops():\n    # to do",
    "def oops():\n        a = 1\n    b = 2",
    "print 'old'",
    "pip install numpy",
    "Some words, typed into code.",
    "@cache\ndef oops(:\n    pass",
    "if x:\n    a = = 1\nelse:\n    b = 2",
    "x = [\n1,\n2 3,\n]",
]


@pytest.mark.parametrize("broken", BROKEN)
@pytest.mark.parametrize("place", range(4))
def test_a_syntax_error_costs_only_its_own_statement(broken, place):
    program = split({"the file": "\n\n".join([*ALL[:place], broken, *ALL[place:]])})
    functions = ast.parse(program.cells["the file"]).body
    kept = [ast.unparse(node) for node in functions if isinstance(node, ast.FunctionDef)]
    assert kept == ALL and "syntax error" in program.problems[0]


def test_a_syntax_error_is_pinned_on_its_answer_and_line():
    program = split({"cell 2": f"\n%matplotlib inline\n{DOUBLE}\ndef square(n)\n    return 1"})
    assert program.broken["square"].startswith("Line 5 of cell 2") and "double" in program.names


@given(st.lists(st.sampled_from([*"()[]:'\"\\%!?=@#\n\t \0", "def f", "x", "\n    ", "%%"])))
def test_whatever_is_typed_what_is_left_parses(pieces):
    program = split({"cell 1": "".join(pieces), "cell 2": DOUBLE})
    assert "double" in program.names
    ast.parse(program.cells["cell 1"])


def test_what_an_answer_needs_is_followed_through_other_names():
    source = f"import math\nA = 1\nB = {{}}\nB[0] = A\nC = 3\n{SQUARE} * B[0]\n{NEGATE} * C"
    needed = split({"cell 1": source}).needed_for(["square"])
    assert {"A", "B"} <= needed and not needed & {"C", "math", "negate"}
