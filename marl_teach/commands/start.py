"""`marl-teach start`: copy the course into the learner's folder, and open JupyterLab there.

The copy remembers a digest of each notebook as it was handed out. A notebook that still has that
digest has not been changed, so a newer version can take its place. If it has been run, it is kept
under another name, for the sake of its outputs. Nothing that the learner wrote is touched.
"""

import argparse
import contextlib
import hashlib
import json
import os
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from marl_teach.grading.catalog import COURSE_FOLDERS, learner_folder
from marl_teach.runtime.blame import SHIPPED
from marl_teach.runtime.files import set_aside, write_atomically

DEFAULT_FOLDER = "marl-course"
SETTINGS = Path(__file__).parent / "lab_settings"
OFFLINE = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    # No offer of news, and an edit is saved within three seconds, not two minutes.
    f"--LabApp.app_settings_dir={SETTINGS}",
    "--LabApp.custom_css=True",
    f"--ServerApp.tornado_settings=static_custom_path={SETTINGS / 'custom'}",
]
RECORD = ".marl_teach_course.json"
VERSION = 1
UNRECORDED = Path(__file__).with_name("first_release.json")  # for copies made with no record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Anything after -- goes to JupyterLab, as in: marl-teach start -- --port=8890"
    where = f"where your copy goes (default: {DEFAULT_FOLDER}, or here if this is your copy)"
    parser.add_argument("folder", nargs="?", metavar="DIR", help=where)
    parser.add_argument("--no-launch", action="store_true", help="copy, but do not open JupyterLab")
    parser.add_argument("--no-solutions", action="store_true", help="leave out the solutions")
    fresh = "only get a new copy of one notebook, such as exercises/02; yours is kept, renamed"
    parser.add_argument("--fresh", metavar="NOTEBOOK", help=fresh)


def run(args: argparse.Namespace) -> int:
    source = SHIPPED.resolve()
    target = Path(args.folder or _default_folder(source)).expanduser().resolve()
    if target.exists() and not target.is_dir():
        raise ValueError(f"{target} is a file. Name a folder for your copy of the course.")
    folders = [name for name in COURSE_FOLDERS if not (args.no_solutions and name == "solutions")]
    names = _notebooks(source, folders)

    if args.fresh:
        if target == source:
            raise ValueError(f"{target} holds the originals. Name the folder of your own copy.")
        names = [_pick(args.fresh, names)]
        old = target / names[0]
        if old.exists():
            print(f"Your old notebook is kept as {set_aside(old, 'old')}")
        update(source, target, names)
        print(f"The new copy is {old}. If it is open, close it without saving.")
        return 0
    done = update(source, target, names)
    kept = len(names) - len(done.added) - len(done.replaced)
    print(
        f"Your course is in {target} (notebooks: {len(done.added)} added, "
        f"{len(done.replaced)} brought up to date, {kept} left as they were)."
    )
    if done.set_aside:
        print(
            f"You had run {len(done.set_aside)} of those that were brought up to date. The old "
            'copy of each, with its outputs, is beside it, with ".old" in its name.'
        )
    if done.behind:
        print("These have a newer version. You have changed them, so they were left alone:")
        print(*(f"    {name}" for name in done.behind), sep="\n")
        print(
            "To get one, with yours kept beside it under another name:\n"
            f'    marl-teach start "{target}" --fresh {done.behind[0]}\n'
            "In a clone of the kit, write `python run.py` for `marl-teach`."
        )
    return 0 if args.no_launch else _launch(target, names[0], args.passed_on)


def _notebooks(source: Path, folders: Sequence[str]) -> list[str]:
    return [f"{f}/{file.name}" for f in folders for file in sorted(source.glob(f"{f}/*.ipynb"))]


def _default_folder(source: Path) -> Path:
    """The learner's copy if we are inside it, and otherwise the usual one, which run.py names."""
    around = learner_folder().resolve()
    if around == source:
        return source / DEFAULT_FOLDER
    is_a_copy = any((around / name).exists() for name in _notebooks(source, COURSE_FOLDERS))
    return around if is_a_copy else Path(os.environ.get("MARL_TEACH_COURSE") or DEFAULT_FOLDER)


def _pick(wanted: str, names: list[str]) -> str:
    wanted = wanted.replace("\\", "/").removeprefix("./")
    found = [name for name in names if name.startswith(wanted) or f"/{wanted}" in name]
    if len(found) != 1:
        options = ", ".join(found) if 0 < len(found) <= 6 else "as in --fresh exercises/02"
        raise ValueError(f"{wanted!r} names {len(found)} notebooks. Name one: {options}.")
    return found[0]


def _launch(folder: Path, first: str, passed_on: list[str]) -> int:
    settings = [*OFFLINE, f"--LabApp.default_url=/lab/tree/{first}"]
    if sys.platform != "win32" and os.geteuid() == 0:  # as in a container, which has no other user
        settings.append("--ServerApp.allow_root=True")
    theirs = {argument.partition("=")[0] for argument in passed_on}  # Jupyter refuses repeats
    ours = [setting for setting in settings if setting.partition("=")[0] not in theirs]
    print(
        "Opening JupyterLab. If no browser opens, copy the address below into one.\n"
        "Leave this window open; press Ctrl+C twice to stop.",
        flush=True,
    )
    # So that `marl-teach` is found in JupyterLab's terminals, even if no venv was activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    command = [sys.executable, "-m", "jupyterlab", *ours, *passed_on]
    lab = subprocess.Popen(command, cwd=folder, env=os.environ | {"PATH": path})
    before = signal.signal(signal.SIGTERM, lambda *_: lab.terminate())
    try:
        while True:
            with contextlib.suppress(KeyboardInterrupt):  # JupyterLab got it too, and is asking
                return lab.wait()
    finally:
        signal.signal(signal.SIGTERM, before)


@dataclass
class Update:
    """What became of the notebooks, each named as in "exercises/01_aec_loop.ipynb"."""

    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)  # replaced, and the old one was kept
    behind: list[str] = field(default_factory=list)  # changed by the learner, and since by us


def update(source: Path, target: Path, names: list[str]) -> Update:
    """Copy the notebooks that are missing, and replace those that are both unchanged and old."""
    result = Update()
    if target == source:
        return result
    target.mkdir(parents=True, exist_ok=True)
    with FileLock(target / ".marl_teach_course.lock"):
        handed_out = _read_record(target / RECORD)
        for name in names:
            newest = (source / name).read_bytes()
            exists = (target / name).exists()
            theirs = digest((target / name).read_bytes()) if exists else None
            if theirs != digest(newest):
                if exists and (theirs is None or theirs != handed_out.get(name)):
                    if handed_out.get(name) != digest(newest):
                        result.behind.append(name)
                    continue
                if exists and _has_outputs(target / name):
                    set_aside(target / name, "old")
                    result.set_aside.append(name)
                write_atomically(target / name, newest, overwrite=exists)
                (result.replaced if exists else result.added).append(name)
            handed_out[name] = digest(newest)
        record = json.dumps({"version": VERSION, "notebooks": handed_out}, indent=1)
        write_atomically(target / RECORD, record, overwrite=True)
    return result


def digest(notebook: bytes) -> str | None:
    """A digest of what is written in a notebook's cells, or None if it cannot be read.

    Running a notebook adds outputs, counts and perhaps an empty last cell. None of those count.
    """
    try:
        cells = [(c["cell_type"], "".join(c["source"])) for c in json.loads(notebook)["cells"]]
    except (ValueError, KeyError, TypeError):
        return None
    written = [(kind, source) for kind, source in cells if source.strip()]
    return hashlib.sha256(json.dumps(written).encode()).hexdigest()[:16]


def _has_outputs(notebook: Path) -> bool:
    return any(cell.get("outputs") for cell in json.loads(notebook.read_bytes())["cells"])


def _read_record(path: Path) -> dict[str, str | None]:
    try:
        record = json.loads((path if path.exists() else UNRECORDED).read_bytes())
        version, notebooks = int(record["version"]), dict(record["notebooks"])
    except (ValueError, KeyError, TypeError):
        return {}  # nothing is known to be unchanged, so nothing will be replaced
    if version > VERSION:
        raise ValueError(f"{path.parent} was made by a newer marl_teach. Upgrade this one.")
    return notebooks
