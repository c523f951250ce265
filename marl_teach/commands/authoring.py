"""Generating `notebooks/`, `exercises/` and `solutions/` from the sources in `course/`.

A lesson is a folder, `course/NN_topic/`, with `lesson.py` and usually `exercises.py`, both in
jupytext's py:percent format and both opening with a `# Title`. In them:

    # BEGIN SOLUTION            The lines between these two are in the solutions. The exercises
    # END SOLUTION              get `raise NotImplementedError` in their place, or in a text cell a
                                line that asks for the answer. Only exercises.py may have them.

    # %% tags=["solution"]      A cell for the solutions only: the why, or a mended class.
    # %% tags=["starter"]       A cell for the exercises only, such as a class to be mended. Give
                                that class the line `untouched = True`, to read as not attempted.
    # %% tags=["folded"]        A cell whose code JupyterLab hides until it is clicked.

    {{exercise NAME}}           In a text cell: the exercise's points and time, from its check.
    {{course map}}              In a text cell: a table of all the lessons.

Any other file in the folder is data, copied beside the notebooks: see `classroom/scheme.py`.
If there is a `course/kit_source.txt`, a first cell installs the kit from where its one line says.
pip is always given an address or a file: on a package index, the name could be a stranger's.
A cell that offers the hints is added to the exercises after each `mt.check`.
Links to the lesson, its exercises, its solutions and the next lesson on each route are added last.
"""

import hashlib
import json
import re
from pathlib import Path
from string import Template
from typing import Any

import nbformat

from marl_teach.classroom.scheme import data_files
from marl_teach.grading.catalog import COURSE_FOLDERS, find_exercise, look_up
from marl_teach.grading.progress import LESSONS, PARTS, ROUTES, routes
from marl_teach.runtime.blame import NOTEBOOK_SOURCES

METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
# A marker has a line to itself, with any punctuation around it: `#`, `<!-- -->` or `**`.
_SOLUTION = re.compile(
    r"^([ \t]*)[^\w\n]*BEGIN SOLUTION[^\w\n]*\n(.*?)\n[^\w\n]*END SOLUTION[^\w\n]*$",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)
# Anything else that was meant as one. Prose may still say "end solution", or quote a marker.
_MARKER = re.compile(
    r"(?<!`)(?<!`# )\b(BEGIN|END)[ \t_-]*SOLUTION"
    r"|(?i:(^[^\w\n]*|(?<!`)#\s*|<!--\s*)(begin|end)[ \t_-]*solutions?[^\w\n]*($|-->))",
    re.MULTILINE,
)
_PUBLIC = "or tag, but students get that file whole. Solutions belong in exercises.py."
_UNPAIRED = (
    "with no partner. Put `# BEGIN SOLUTION` and `# END SOLUTION` on lines of their own, in one "
    "cell."
)
_CHECK = re.compile(r"^(?:\w+ = )?(\w+)\.check\((\w+)\)", re.MULTILINE)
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


def generate(root: Path, only: str = "") -> dict[Path, str]:
    """The text of each notebook, by its path, for the lessons whose names start with `only`."""
    lessons = sorted({f.parent for name in NOTEBOOK_SOURCES for f in root.glob(f"course/*/{name}")})
    chosen = [lesson for lesson in lessons if lesson.name.startswith(only)]
    if not chosen:
        which = f" that starts with {only!r}" if only else ""
        raise ValueError(
            f"There is no lesson{which} in {root / 'course'}. "
            "Each is a folder that holds lesson.py, exercises.py or both."
        )
    for file in (root / "checks").rglob("*.py"):
        _refuse_markers(file.read_bytes().decode("latin-1"), file, _PUBLIC)
    notebooks = {}
    for lesson in chosen:
        for folder in COURSE_FOLDERS:
            source = lesson / ("lesson.py" if folder == "notebooks" else "exercises.py")
            if source.exists():
                cells = _cells(source, folder, root, lessons)
                cells = _install_cells(root, cells) + cells
                if links := _links(lesson, folder, lessons, root):
                    cells.append(nbformat.v4.new_markdown_cell(links))
                notebooks[root / folder / f"{lesson.name}.ipynb"] = _serialise(cells)
    return notebooks


def data_for(notebooks: dict[Path, str]) -> dict[Path, Path]:
    """Where each data file goes, beside these notebooks, and the original that it is a copy of."""
    copies: dict[Path, Path] = {}
    for path, text in notebooks.items():
        students = notebooks.get(path.parents[1] / "exercises" / path.name, text)
        lesson = path.parents[1] / "course" / path.stem
        asked_by = students if path.parent.name == "solutions" else text
        for name, source in data_files(lesson, asked_by).items():
            other = copies.setdefault(path.parent / name, source)
            if other.read_bytes() != source.read_bytes():
                raise ValueError(
                    f"{other} and {source} differ, and both would be {path.parent / name}. "
                    "Rename one."
                )
    return copies


def stale(notebooks: dict[Path, str], copies: dict[Path, Path]) -> list[Path]:
    """Which files from `generate` and `data_for` are missing from the disk, or differ there."""

    def is_current(path: Path) -> bool:
        if path in copies:
            return path.read_bytes() == copies[path].read_bytes()
        return path.read_text(encoding="utf-8", errors="replace") == notebooks[path]

    return [path for path in [*notebooks, *copies] if not (path.exists() and is_current(path))]


def was_edited(path: Path) -> bool:
    """Whether a notebook holds a cell that `generate` did not write."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        texts = [(cell["id"], "".join(cell["source"])) for cell in cells]
    except (ValueError, KeyError, TypeError):
        return True
    return any(text and not cell_id.startswith(_id_for(text)) for cell_id, text in texts)


def _id_for(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:8]


def _cells(source: Path, folder: str, root: Path, lessons: list[Path]) -> list[Any]:
    try:
        import jupytext
    except ImportError as error:
        raise ValueError("Building notebooks needs jupytext: pip install jupytext") from error

    def facts(match: re.Match[str]) -> str:
        each = find_exercise(match[1], root)
        return (
            f"*{each.points} point{'s' * (each.points != 1)} · about {each.minutes} minutes · "
            f'hints are under its check, or run* `mt.hint("{each.name}")`'
        )

    unwanted = "solution" if folder == "exercises" else "starter"
    notebook = jupytext.reads(source.read_text(encoding="utf-8-sig"), "py:percent")
    cells = []
    for cell in notebook.cells:
        tags = [
            "solution" if tag.lower() in ("solution", "solutions") else tag
            for tag in cell.metadata.get("tags", [])
        ]
        _refuse_markers(str(cell.metadata.get("title", "")), source, _UNPAIRED)
        if folder == "notebooks":
            tagged = "BEGIN SOLUTION\n" if "solution" in tags else ""
            _refuse_markers(tagged + cell.source, source, _PUBLIC)
        if unwanted in tags:
            continue
        cells.append(cell)
        tags = [tag for tag in tags if tag not in ("solution", "starter")]
        cell.metadata = {"tags": tags} if tags else {}
        if "folded" in tags:
            cell.metadata["jupyter"] = {"source_hidden": True}
        _refuse_markers(_SOLUTION.sub(r"\2", cell.source), source, _UNPAIRED)
        is_code = cell.cell_type == "code"
        gap = r"\1raise NotImplementedError  # replace this line" if is_code else "*Your answer:*"
        cell.source = _SOLUTION.sub(gap if folder == "exercises" else r"\2", cell.source)
        if is_code:
            cells += _hint_cells(cell.source, root) if folder == "exercises" else []
        else:
            cell.source = re.sub(r"\{\{exercise (\w+)\}\}", facts, cell.source)
            # JupyterLab puts no space below a folded answer. It strips <style>, but keeps this.
            cell.source = cell.source.replace("<details>", '<details style="margin-bottom: 1em">')
            if "{{course map}}" in cell.source:
                cell.source = cell.source.replace("{{course map}}", _course_map(lessons))
    return cells


def _refuse_markers(text: str, file: Path, advice: str) -> None:
    """A marker that cannot be obeyed would hand a solution to the students."""
    if marker := _MARKER.search(text):
        near = text[max(0, marker.start() - 200) : marker.end() + 200]
        raise ValueError(f"{file} has a solution marker {advice}\n{near}")


def _hint_cells(code: str, root: Path) -> list[Any]:
    """A cell for the hints of each exercise that this code checks. They open at a click."""
    return [
        nbformat.v4.new_code_cell(f'{package}.hint("{name}", folded=True)')
        for package, name in dict.fromkeys(_CHECK.findall(code))
        if (exercise := look_up(name, root)) and exercise.hints
    ]


def _title(lesson: Path) -> str:
    text = (lesson / "lesson.py").read_text(encoding="utf-8-sig")
    heading = re.search(r"^# # (.+)$", text, re.MULTILINE)
    return heading[1] if heading else lesson.name


def _course_map(lessons: list[Path]) -> str:
    """An instructor's own lessons are listed too, and the routes only where all ours are there."""
    titles = {_title(each): each for each in lessons if (each / "lesson.py").exists()}
    starts = {members[0].title: f"**{part}**" for part, members in PARTS.items()}
    rows = ["| | Lesson | Needs first | Practice |", "| :-- | :-- | :-- | :-- |"]
    for title, lesson in titles.items():
        link = f"[{title}](../notebooks/{lesson.name}.ipynb)"
        first = LESSONS[title].first if title in LESSONS else ""
        has_exercises = (lesson / "exercises.py").exists()
        practice = f"[exercises](../exercises/{lesson.name}.ipynb)" if has_exercises else ""
        rows.append(f"| {starts.get(title, '')} | {link} | {first} | {practice} |")
    if LESSONS.keys() <= titles.keys():
        rows += ["", *(f"- **{name}:** {route}" for name, route in routes().items())]
    return "\n".join(rows)


def _links(lesson: Path, folder: str, lessons: list[Path], root: Path) -> str:
    name, links = f"{lesson.name}.ipynb", []
    if folder != "notebooks" and (lesson / "lesson.py").exists():
        links.append(f"[Back to the lesson](../notebooks/{name})")
    if folder != "exercises" and (lesson / "exercises.py").exists():
        links.append(f"**[The exercises for this lesson](../exercises/{name})**")
    if folder == "exercises" and not (root / "checks").is_dir():  # an instructor's are private
        links.append(f"[Worked solutions](../solutions/{name})")
    later = [each for each in lessons if each > lesson and (each / "lesson.py").exists()]
    if later:
        links.append(f"Next: {_link_to(later[0])}")
    numbers = {each: _number(each) for each in [lesson, *later]}
    for route, steps in ROUTES.items():
        ahead = [each for each in later if numbers[each] in steps.split()]
        if ahead and ahead[0] != later[0] and numbers[lesson] in steps.split():
            links.append(f"Next on *{route}*: {_link_to(ahead[0])}")
    return "---\n" + " · ".join(links) if links else ""


def _link_to(lesson: Path) -> str:
    return f"[{_title(lesson)}](../notebooks/{lesson.name}.ipynb)"


def _number(lesson: Path) -> str | None:
    """A lesson's number on the routes. An instructor's own has none."""
    known = LESSONS.get(_title(lesson)) if (lesson / "lesson.py").exists() else None
    return known.number if known else None


def _serialise(cells: list[Any]) -> str:
    taken: set[str] = set()
    for cell in cells:  # ids come from the text, so that an edit changes only its own cell
        cell_id = _id_for(cell.source)
        while cell_id in taken:
            cell_id += "0"
        cell.id = cell_id
        taken.add(cell_id)
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata=METADATA)) + "\n"


def _install_cells(root: Path, cells: list[Any]) -> list[Any]:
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
