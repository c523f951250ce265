"""`marl-teach build`: generate the three notebook folders from `course/`, and pack them.

Gradescope unpacks an autograder into /autograder/source and runs `setup.sh` once, to build an
image. For each upload it runs `run_autograder`, and reads /autograder/results/results.json.
"""

import argparse
import io
import json
import re
import shlex
import sys
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import marl_teach
from marl_teach.classroom.process import DEADLINE
from marl_teach.classroom.scheme import HIDDEN_FOLDER, Check, Scheme, data_files
from marl_teach.commands.authoring import data_for, generate, stale, was_edited
from marl_teach.runtime.blame import COURSE, NOTEBOOK_SOURCES
from marl_teach.runtime.files import set_aside, write_atomically

MEMORY_MB = 550  # for a submission. The default container has 768, and the grader needs the rest.
DEEP_MEMORY_MB = 1250  # with PyTorch, in a container of 1500
_SETUP = """\
#!/usr/bin/env bash
# Run once, when Gradescope builds the image. Its own Python is too old, so uv fetches another.
set -euo pipefail
cd "${{AUTOGRADER:-/autograder}}"

python3 -m pip --version || {{ apt-get update && apt-get install -y python3-pip; }}
python3 -m pip install --target uv uv
uv/bin/uv venv --python {python} venv
uv/bin/uv pip install --python venv --no-cache --compile-bytecode --torch-backend cpu \\
    -r source/requirements.txt

# If the checks cannot be loaded, fail here and not on a student's upload.
PYTHONPATH=source/kit venv/bin/python -c '
from pathlib import Path
from marl_teach.classroom.scheme import Scheme
Scheme(Path("source"))'
"""
_RUN = """\
#!/usr/bin/env bash
set -euo pipefail
cd "${{AUTOGRADER:-/autograder}}"

# Should the grader itself be stopped, this is what the student sees.
mkdir -p results
echo {unfinished} > results/results.json

PYTHONPATH=source/kit venv/bin/python -m marl_teach grade submission --course source \\
    {lessons} \\
    --memory {memory} --deadline {deadline} --jobs 1 \\
    --out "$(mktemp -d)" --gradescope results/results.json
"""
_UNFINISHED = "The grader did not finish. Please tell your instructor."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", help="the folder that holds course/")
    parser.add_argument("--only", default="", metavar="NN", help="build one lesson")
    parser.add_argument("--check", action="store_true", help="only list what is stale; exit 1")
    handout = "also pack what students get: no solutions, no sources and no hidden checks"
    parser.add_argument("--handout", type=Path, metavar="FILE.zip", help=handout)
    autograder = "pack the kit and your checks as an autograder for Gradescope"
    parser.add_argument("--autograder", type=Path, metavar="FILE.zip", help=autograder)
    lesson = "a lesson for the autograder to grade; may be repeated (default: all of your own)"
    parser.add_argument("--lesson", action="append", default=[], metavar="NAME", help=lesson)


def run(args: argparse.Namespace) -> int:
    root = Path(args.folder).expanduser().resolve()
    if args.lesson and not args.autograder:
        raise ValueError(
            "--lesson is for --autograder. To build one lesson's notebooks, use --only."
        )
    if args.autograder and not args.check:
        lessons = args.lesson or ([args.only] if args.only else _own_lessons(root))
        _save_zip(args.autograder, _autograder(root, lessons))
        if not args.handout:
            return 0
    notebooks = generate(root, args.only)
    copies = data_for(notebooks)
    paths = stale(notebooks, copies)
    if args.check:
        for path in paths:
            print("stale", path.relative_to(root).as_posix())
        return 1 if paths else 0
    for path in paths:
        name, source = path.relative_to(root).as_posix(), copies.get(path)
        if path.exists() and (_is_newer(path, source) if source else was_edited(path)):
            print(f"{name} was edited, and is kept as {set_aside(path, 'edited').name}")
        write_atomically(path, source.read_bytes() if source else notebooks[path], overwrite=True)
        print("wrote", name)
    if args.handout:
        files = _handout(root, notebooks)
        if data := [name for name in files if not name.endswith(".ipynb")]:
            print("Students get these files too:", ", ".join(data))
        _save_zip(args.handout, files | _files_in(root / "checks", "checks"))
    return 0


def _is_newer(copy: Path, source: Path) -> bool:
    return copy.stat().st_mtime > source.stat().st_mtime


def _handout(root: Path, notebooks: dict[Path, str]) -> dict[str, str | bytes]:
    """The students' notebooks, with their data and what else has been put beside them."""
    given = {path: text for path, text in notebooks.items() if path.parent.name != "solutions"}
    copies: dict[Path, Path] = {}
    for folder in {path.parent for path in given}:
        for name, path in data_files(folder, "".join(given.values())).items():
            if not any((lesson / name).exists() for lesson in root.glob("course/*")):  # not a copy
                copies[path] = path
    copies |= data_for(given)
    files: dict[Path, str | bytes] = {path: each.read_bytes() for path, each in copies.items()}
    files |= given
    return {path.relative_to(root).as_posix(): content for path, content in sorted(files.items())}


def _exercises(root: Path, lessons: list[str]) -> dict[str, str | bytes]:
    """An instructor's exercises as students get them, from which the grader takes the data."""
    notebooks: dict[Path, str] = {}
    for lesson in lessons if (root / "checks").is_dir() else ():
        if (root / "course" / lesson / "exercises.py").exists():
            notebooks |= generate(root, lesson)
        elif (path := root / "exercises" / f"{lesson}.ipynb").exists():
            notebooks[path] = path.read_text(encoding="utf-8")
    files = _handout(root, notebooks)
    return {name: content for name, content in files.items() if name.startswith("exercises/")}


def _own_lessons(root: Path) -> list[str]:
    own = [check.lesson for check in Scheme(root).checks if Path(check.file).parents[1] == root]
    if not own:
        raise ValueError("Name each lesson of the assignment, as in --lesson 01 --lesson 02.")
    return sorted(set(own))


def _autograder(root: Path, lessons: list[str]) -> dict[str, str | bytes]:
    """The kit goes in too, so that Gradescope grades with the very checks that are here."""
    scheme = Scheme(root, lessons)
    points = sum(check.points for check in scheme.checks)
    print(f"The autograder gives {points:g} points, for {', '.join(scheme.only)}.")
    libraries, memory = _libraries(scheme.checks), MEMORY_MB
    if libraries & {"torch", "ray", "stable_baselines3"}:  # the default container has no room
        print("It needs PyTorch. In Gradescope's settings, give it 1.5 GB of memory or more.")
        memory = DEEP_MEMORY_MB
    requirements = _requirements(libraries)
    if (root / "checks" / "requirements.txt").exists():
        requirements.append("-r checks/requirements.txt")
    unfinished = {"score": 0, "output": _UNFINISHED, "output_format": "text"}
    course = _files_in(COURSE, "kit/marl_teach/_course/course")  # where a wheel has it
    return {
        "setup.sh": _SETUP.format(python="{}.{}".format(*sys.version_info)),
        "run_autograder": _RUN.format(
            unfinished=shlex.quote(json.dumps(unfinished)),
            lessons=shlex.join(f"--lesson={lesson}" for lesson in sorted(set(scheme.only))),
            memory=memory,
            deadline=DEADLINE,
        ),
        "requirements.txt": "\n".join(requirements) + "\n",
        **_exercises(root, scheme.only),
        **_files_in(root / "checks", "checks"),
        **_files_in(root / HIDDEN_FOLDER, HIDDEN_FOLDER),
        **_files_in(Path(marl_teach.__file__).parent, "kit/marl_teach"),
        **{name: data for name, data in course.items() if Path(name).name not in NOTEBOOK_SOURCES},
    }


def _files_in(folder: Path, packed_as: str) -> dict[str, bytes]:
    """A folder's files by their names in a zip, less caches and an installed kit's notebooks."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        f"{packed_as}/{name.as_posix()}": (folder / name).read_bytes()
        for name in names
        if not any(
            part.startswith(".") or part in ("__pycache__", "_course") for part in name.parts
        )
    }


def _save_zip(path: Path, files: Mapping[str, str | bytes]) -> None:
    path, data = path.expanduser(), io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            member = archive.getinfo(name)
            is_script = isinstance(content, str) and content.startswith("#!")
            member.create_system = 3  # Unix's permissions, even if this is Windows
            member.external_attr = (0o100755 if is_script else 0o100644) << 16
    if path.exists():
        print(f"The old zip is kept as {set_aside(path, 'old').name}")
    print("wrote", write_atomically(path, data.getvalue()))


def _libraries(checks: Sequence[Check]) -> set[str]:
    """Each word that may name a library, in the checks or in an instructor's exercises."""
    files = {Path(each.file) for each in checks}
    files |= {
        Path(each.file).parents[1] / "course" / each.lesson / "exercises.py" for each in checks
    }
    source = " ".join(file.read_text("latin-1") for file in files if file.exists())
    deep = r"PyTorch|learn(\.| import )deep|require\(.deep"
    return set(re.findall(r"\w+", re.sub(deep, "torch", source)))


def _requirements(named: set[str]) -> list[str]:
    """The kit's dependencies, in the versions that are installed here, so that scores agree.

    An optional one is included if it is `named`. JupyterLab is left out.
    """
    pins = {}
    for requirement in metadata.requires("marl-teach") or []:
        name = re.split(r"[^\w.-]", requirement)[0]
        is_needed = "extra ==" not in requirement or name.replace("-", "_") in named
        if is_needed and name not in ("jupyterlab", "marl-teach"):
            pins[name] = requirement.partition(";")[0]
            with suppress(metadata.PackageNotFoundError):
                pins[name] = f"{name}=={metadata.version(name).partition('+')[0]}"
    return list(pins.values())
