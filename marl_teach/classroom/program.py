"""From the bytes of a notebook or a .py file to its top-level statements.

One that goes wrong can then be left out. Saved outputs and metadata are never read.
"""

import ast
import io
import json
import re
import textwrap
import tokenize
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import Any

from marl_teach.classroom.files import ASK_FOR_ENCODING, MB, UNREAD, Unreadable, decode
from marl_teach.runtime.blame import explain_syntax

Cells = dict[str, str]  # by what to call each: "cell 3" in a notebook, "the file" for a script
SCRIPT = "the file"  # what the one cell of a .py file is called
MAX_SYNTAX_ERRORS = 50  # in one cell; then the rest of it is given up
MAX_MOMENTS = 4  # the last few calls of `mt.check` on one answer are followed
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_TRANSPARENT_MAGIC = re.compile(r"\A(\s*)%%(time|capture|prun)\b.*")  # these run their cell
_NAMED = re.compile(r"^(?:(?:def|class)\s+|(?=\w+\s*=))(\w+)", re.M)
_STARTS_STATEMENT = re.compile(r"(?!(else|elif|except|finally)\b)[\w@%!]")
MAX_CODE = 1 * MB  # characters of code in one file; a long answer has a few thousand
MAX_PIECES = 20  # cells that one statement may have been cut into
_ASK_AGAIN = "Ask for the notebook again, saved from Jupyter."
_PYTHON = re.compile(r"^(def|class|import|from) \w", re.M)
_CARRIES_ON = re.compile(r"([ \t]*(#.*)?\n)*([ \t]+[^\s#]|[)\]}]|(else|elif|except|finally)\b)")


@dataclass(frozen=True)
class Statement:
    """One top-level statement, and the names that tie it to the others."""

    cell: str
    index: int  # among its cell's statements
    line: int
    binds: frozenset[str]
    uses: frozenset[str]
    is_import: bool
    is_definition: bool  # an import, a function or a class: these seldom take any time
    checks: frozenset[str]  # the names that it passes to `mt.check`


@dataclass
class Program:
    """All that can be run of a submission."""

    cells: Cells = field(default_factory=dict)  # plain Python, with its lines in place
    statements: list[Statement] = field(default_factory=list)
    functions: list[tuple[str, ast.arguments]] = field(default_factory=list)  # at the top level
    modules: dict[str, str] = field(default_factory=dict)  # files to put beside it
    data: dict[str, Callable[[], bytes]] = field(default_factory=dict)  # more, and how to read each
    folders: list[str] = field(default_factory=list)  # where else it may import from
    problems: list[str] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)  # a name, and the syntax error in it
    in_text: dict[str, str] = field(default_factory=dict)  # a name, and the text cell that has it

    @property
    def names(self) -> set[str]:
        """Every name that it defines, or tries to."""
        bound = {name for statement in self.statements for name in statement.binds}
        return {*bound, *self.broken, *self.in_text}

    def needed_for(self, names: Iterable[str]) -> set[str]:
        """These names, the names that their definitions use, and so on."""
        needed, before = set(names), 0
        while len(needed) > before:
            before = len(needed)
            for statement in reversed(self.statements):
                if statement.binds & needed:
                    needed |= statement.uses
        return needed

    def moments_for(self, name: str) -> list[int]:
        """After how many statements an answer is to be judged, in order.

        A notebook judges it at each `mt.check`, when its helpers may not yet have been replaced by
        another exercise's. With no such line, we take the moment before the first of them is. The
        end counts too, since cells are not always run from top to bottom.

        >>> split({"cell 1": "a = 1; f = lambda: a; mt.check(f); b = 2; a = 3"}).moments_for("f")
        [3, 5]
        """
        statements, end = self.statements, len(self.statements)
        defined = [n + 1 for n, each in enumerate(statements) if name in each.binds]
        if not defined:
            return [end]
        needed = self.needed_for([name])
        changes = [n for n, each in enumerate(statements) if self._may_change(each, needed)]
        moments = [n + 1 for n, each in enumerate(statements) if name in each.checks]
        moments = [n for n in moments if n > defined[0]] or [
            n for n in range(defined[-1], end) if statements[n].binds & needed
        ][:1]
        moments = [*moments[-MAX_MOMENTS:], end]
        return moments[:1] + [b for a, b in pairwise(moments) if any(a <= n < b for n in changes)]

    def _may_change(self, statement: Statement, names: set[str]) -> bool:
        """Whether a statement sets one of these names, or may call something that fills one."""
        if statement.binds & names:
            return True
        if statement.is_definition or statement.checks:
            return False
        used = self.needed_for(statement.uses) & names
        return any(used & each.binds for each in self.statements if not each.is_import)


def split(cells: Cells, text_cells: Mapping[str, str] = {}) -> Program:
    """Turn magics into Python, leave out what cannot be parsed, and list the rest.

    >>> program = split({"cell 1": "!pip install x\\na = 1\\nb = = 2\\nc = 3"})
    >>> [statement.line for statement in program.statements], list(program.broken)
    ([1, 2, 4], ['b'])
    """
    program = Program()
    gaps: dict[str, int] = {}  # how much is left to do in the latest definition of each name
    for cell, source in cells.items():
        program.cells[cell], tree = _parse(cell, source, program)
        program.functions += [(n.name, n.args) for n in tree.body if isinstance(n, ast.FunctionDef)]
        for index, node in enumerate(tree.body):
            binds = frozenset(_bound(node))
            to_do = _count_gaps(node)
            if any(gaps.get(name, to_do) < to_do for name in binds):
                continue  # an untouched copy of the question does not replace its answer
            gaps |= dict.fromkeys(binds, to_do)
            uses = frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name))
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            is_definition = is_import or isinstance(node, _DEFINITIONS)
            checks = frozenset(() if is_definition else _checked(node))
            program.statements.append(
                Statement(cell, index, node.lineno, binds, uses, is_import, is_definition, checks)
            )
    for cell, source in text_cells.items():
        # A digit, pressed outside a cell, makes it a heading. Fenced code was meant as text.
        unfenced = "".join(re.sub(r"\A#+ ", "", source).split("```")[::2])
        program.in_text |= dict.fromkeys(_NAMED.findall(unfenced), cell)
    return program


def _parse(cell: str, source: str, program: Program) -> tuple[str, ast.Module]:
    """A cell as plain Python, and its tree. What has to be left out is noted in `program`."""
    source = _TRANSPARENT_MAGIC.sub(r"\1", source)
    for _ in range(MAX_SYNTAX_ERRORS):
        try:
            try:
                return source, ast.parse(source)
            except SyntaxError:
                python = _without_magics(source)
                return python, ast.parse(python)
        except SyntaxError as error:
            line = error.lineno or 1
            problem = f"Line {line} of {cell} has a syntax error: {explain_syntax(error)}"
            source, removed = _blank_out(source, line)
            program.problems.append(problem)
            program.broken |= dict.fromkeys(_NAMED.findall(removed), problem)
            if not removed.strip():
                break
        except (ValueError, RecursionError, MemoryError):
            break
    program.problems.append(f"Python cannot make sense of {cell}, so it was left out.")
    return "", ast.parse("")


def _without_magics(source: str) -> str:
    """What IPython would run: `%magic` and `!shell` lines become calls to `get_ipython()`."""
    from IPython.core.inputtransformer2 import TransformerManager

    blank_lines = re.match(r"([ \t]*\n)*", source)[0].count("\n")  # type: ignore[index]
    try:
        return "\n" * blank_lines + TransformerManager().transform_cell(source)
    except (RuntimeError, SyntaxError, IndexError):
        return source


def _blank_out(source: str, line: int) -> tuple[str, str]:
    """The source without the top-level statement around `line`, and that statement."""
    lines = source.split("\n")
    starts = [
        n
        for n, text in enumerate(lines)
        if _STARTS_STATEMENT.match(text) and not (n and lines[n - 1].startswith("@"))
    ]
    first = max((n for n in starts if n < line), default=0)
    before = max((n for n in starts if n < first), default=0)
    if "".join(lines[before:first]).split("#")[0].rstrip().endswith(":"):
        first, line = before, before + 1  # the fault is a block with no body, just above
    end = min((n for n in starts if n >= line), default=len(lines))
    kept = lines[:first] + [""] * (end - first) + lines[end:]
    return "\n".join(kept), "\n".join(lines[first:end])


def _bound(statement: ast.stmt) -> Iterator[str]:
    """The global names that a statement sets, or sets a part of."""
    nodes: list[ast.AST] = [statement]
    while nodes:
        node = nodes.pop()
        if isinstance(node, _DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield from (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
        else:
            nodes.extend(ast.iter_child_nodes(node))


def _checked(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(_, "check") | ast.Name("check"), [ast.Name(name)]):
                yield name


def _count_gaps(node: ast.stmt) -> int:
    """How many of the marks of an unanswered question a function or a class still has."""
    if isinstance(node, ast.ClassDef):
        return sum(
            _count_gaps(part) + _opens(part, ast.Assign, "untouched = True") for part in node.body
        )
    if not isinstance(node, ast.FunctionDef):
        return 0
    # A `raise` that was left below the student's own `return` may never be reached.
    reached = takewhile(lambda part: ast.Return not in map(type, ast.walk(part)), node.body)
    return sum(_opens(part, ast.Raise, "raise NotImplementedError") for part in reached)


def _opens(node: ast.stmt, kind: type[ast.stmt], text: str) -> bool:
    return isinstance(node, kind) and ast.unparse(node).startswith(text)


def _text_of(data: bytes, encoding: str | None) -> str:
    """A file's text, with "\\n" for each line end. A `coding:` line counts, as in Python."""
    opening = io.BytesIO(re.sub(rb"[\x80-\xff]", b"", data[:1000]))
    try:
        declared = tokenize.detect_encoding(opening.readline)[0]
        text, _ = decode(data, encoding, None if declared == "utf-8" else declared)
    except (SyntaxError, LookupError) as error:
        raise Unreadable(f"Python cannot use its `coding:` line: {error}.") from error
    if "\0" in text:
        raise Unreadable("It is not a text file.", _ASK_AGAIN)
    if unread := UNREAD.search(text):
        line = text.count("\n", 0, unread.start()) + 1
        if declared != "utf-8":
            raise Unreadable(f"It is not in {declared}, which its `coding:` line says it is.")
        raise Unreadable(f"It is not saved as UTF-8: see line {line}.", ASK_FOR_ENCODING)
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def read_cells(name: str, data: bytes, encoding: str | None = None) -> tuple[Cells, Cells]:
    """The code cells, and the Markdown and raw ones. A script is one cell of code.

    >>> read_cells("a.ipynb", b'{"cells": [{"cell_type": "code", "source": ["x = 1"]}]}')
    ({'cell 1': 'x = 1'}, {})
    """
    text = _text_of(data, encoding)
    if not text.strip():
        raise Unreadable("The file is empty.")
    opening = text.lstrip()[0]
    is_script = opening != "<" and _PYTHON.search(text)  # even one that was renamed to .ipynb
    is_notebook = opening == "{" or (".ipynb" in name.lower() and not is_script)
    cells, prose = _notebook_cells(text) if is_notebook else ({SCRIPT: text}, {})
    if sum(map(len, cells.values())) > MAX_CODE:
        raise Unreadable(f"It is too large: it holds over {MAX_CODE // MB} MB of code.")
    return _rejoined(cells), prose


def _rejoined(cells: Cells) -> Cells:
    """The cells, with those put together again that were split inside a function or a class."""
    runs: list[list[str]] = []  # a cell's name, and those of the indented cells after it
    for name, source in cells.items():
        if runs and (_CARRIES_ON.match(source) or not source.strip()):
            runs[-1].append(name)
        else:
            runs.append([name])
    whole = {}
    for run in runs:
        # Jupyter runs a cell that is indented throughout, so join only those that need it.
        for end in range(min(len(run), MAX_PIECES), 1, -1):
            pieces = [cells[name].removesuffix("\n") for name in run[:end]]
            is_needed = not (_compiles(pieces[0]) or _compiles("\n".join(pieces[:-1])))
            if (is_needed or not _stands_alone(pieces[-1])) and _compiles("\n".join(pieces)):
                whole[f"{run[0]} to {run[end - 1]}"] = "\n".join(pieces)
                del run[:end]
                break
        whole |= {name: cells[name] for name in run}
    return whole


def _stands_alone(piece: str) -> bool:
    is_part_of_class = re.search(r"\bself\b", piece) and not re.search(r"\bclass \w", piece)
    return not is_part_of_class and _compiles(textwrap.dedent(piece))


def _compiles(source: str) -> bool:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        compile(source, "", "exec")
        return True
    return False


def _notebook_cells(text: str) -> tuple[Cells, Cells]:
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
        raise Unreadable(f"{cause}.", _ASK_AGAIN) from error
    try:
        sheets = notebook.get("worksheets") or [notebook]  # formats 2 and 3 had worksheets
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        code, prose = {}, {}
        for number, cell in enumerate(cells, 1):
            kind = cell.get("cell_type", "code") if isinstance(cell, dict) else None
            if kind == "code":
                code[f"cell {number}"] = _source(cell)
            elif kind in ("markdown", "raw"):
                with suppress(AttributeError, TypeError):  # damaged text costs no answer
                    what = "Markdown" if kind == "markdown" else "raw text"
                    prose[f"cell {number}, which is {what}"] = _source(cell)
        return code, prose
    except (AttributeError, KeyError, TypeError) as error:
        raise Unreadable("It is JSON, but not a notebook: it has no list of cells.") from error


def _source(cell: dict[str, Any]) -> str:
    lines = cell.get("source") or cell.get("input") or ""
    if not isinstance(lines, str):  # format 2 left out the line ends
        lines = ("" if any(line.endswith(("\n", "\r")) for line in lines) else "\n").join(lines)
    return re.sub(r"\r\n?", "\n", lines).lstrip("\ufeff")
