import ast
import importlib.util
import json
import unicodedata
from itertools import pairwise

import nbformat
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from marl_teach.classroom.program import read_cells, split
from tests.classroom.handing_in import ALL, DOUBLE, NEGATE, SQUARE, notebook

CODE = "größe = 'é'  # déjà vu, señor\n" + DOUBLE


def code_in(*file):
    return read_cells(*file)[0]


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
    assert list(code_in("a.ipynb", data).values()) == [CODE]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_script_reads_the_same_however_it_was_saved(encoding):
    data = ("# déjà vu, señor\n" + DOUBLE).replace("\n", "\r\n").encode(encoding)
    (source,) = code_in("a.py", data, "cp1252").values()
    assert ast.dump(ast.parse(source)) == ast.dump(ast.parse(DOUBLE))


@pytest.mark.parametrize("given", [None, "cp1252"])
@pytest.mark.parametrize("opening", ["# coding: gbk", "#!/usr/bin/python\n# -*- coding: gbk -*-"])
def test_a_script_with_a_coding_line_is_read_as_python_reads_it(opening, given):
    data = f"{opening}\nword = '状态'".encode("gbk")  # which is valid UTF-8 too
    assert code_in("a.py", data, given) == {"the file": importlib.util.decode_source(data)}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.py", f"x = 1\n{CODE}".encode("cp1252"), "line 2.*--encoding"),
        ("a.ipynb", notebook(CODE).encode("cp1252"), "--encoding"),
        ("a.py", b"# coding: nonesuch\nx = 1", "coding:"),
        ("a.py", b"# coding: ascii\nx = '\xe9'", "not in ascii"),
    ],
)
def test_code_in_an_unknown_encoding_is_refused(name, data, message):
    with pytest.raises(ValueError, match=message):
        code_in(name, data)


# `st.characters` would first take seconds to build a table of all of Unicode.
CODE_POINTS = st.integers(0x20, 0x2FF) | st.integers(0x300, 0xFFFF) | st.integers(0x10000, 0x10FFFF)
CHARACTERS = CODE_POINTS.map(chr).filter(lambda c: unicodedata.category(c) not in ("Cc", "Cs"))


@example("A¡")
@given(st.lists(CHARACTERS, max_size=30).map("".join))
def test_any_text_in_utf8_is_read_as_written(text):
    source = f"# {text}\n{DOUBLE}"
    assert code_in("a.ipynb", notebook(source).encode()) == {"cell 1": source}


def test_a_script_that_was_renamed_to_a_notebook_is_still_read():
    assert list(code_in("a.ipynb", CODE.encode()).values()) == [CODE]


def test_an_empty_file_is_refused_with_no_noise_about_encodings(caplog):
    with pytest.raises(ValueError, match="empty"):
        code_in("a.ipynb", b"")
    assert not caplog.records


def test_one_damaged_cell_does_not_lose_the_others():
    data = json.dumps({"cells": [None, {"source": DOUBLE}]}).encode()
    assert code_in("a.ipynb", data) == {"cell 2": DOUBLE}


FUNCTION = (
    'def f(n):\n    """A\n    b."""\n    m = [\n        n,\n    ]\n\n    n += 1\n    return m'
)
CLASS = "class C:\n    def a(self):\n        return 1\n\n    def b(self):\n        self.n = 2"


@given(st.sampled_from([FUNCTION, CLASS]), st.sets(st.integers(1, 8), min_size=1))
def test_a_definition_that_was_split_across_cells_is_joined_again(source, cuts):
    lines = source.split("\n")
    pieces = ["\n".join(lines[a:b]) for a, b in pairwise([0, *sorted(cuts), None])]
    first, *rest = code_in("a.ipynb", notebook(*pieces, "  x = 1", SQUARE).encode()).values()
    assert ast.dump(ast.parse(first)) == ast.dump(ast.parse(source))
    assert rest[-2:] == ["  x = 1", SQUARE]


def test_an_indented_cell_that_jupyter_can_run_is_left_alone():
    cells = [DOUBLE, "    def square(n):\n        return n * n"]
    assert list(code_in("a.ipynb", notebook(*cells).encode()).values()) == cells


@pytest.mark.parametrize(
    ("later", "counts"),
    [
        ("class A:\n    def f(self):\n        raise NotImplementedError", False),
        ("class A:\n    untouched = True", False),
        ("def A():\n    given = 1\n    raise NotImplementedError\n    return given", False),
        ("def A():\n    if 1:\n        return 1\n    raise NotImplementedError", True),
    ],
)
def test_a_later_copy_of_the_question_does_not_replace_its_answer(later, counts):
    assert len(split({"cell 1": "class A: pass", "cell 2": later}).statements) == 1 + counts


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
