"""`marl-teach build`: generate the three notebook folders from `course/`."""

import argparse
import io
import zipfile
from pathlib import Path

from marl_teach.commands.authoring import generate, stale, was_edited
from marl_teach.runtime.files import set_aside, write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", help="the folder that holds course/")
    parser.add_argument("--only", default="", metavar="NN", help="build one lesson")
    parser.add_argument("--check", action="store_true", help="only list what is stale; exit 1")
    parser.add_argument(
        "--handout",
        type=Path,
        metavar="FILE.zip",
        help="also pack what students get: no solutions, no sources and no hidden checks",
    )


def run(args: argparse.Namespace) -> int:
    root = Path(args.folder).resolve()
    notebooks = generate(root, args.only)
    paths = stale(notebooks)
    for path in paths:
        name = path.relative_to(root).as_posix()
        if not args.check:
            if path.exists() and was_edited(path):
                print(f"{name} was edited, and is kept as {set_aside(path, 'edited').name}")
            write_atomically(path, notebooks[path], overwrite=True)
        print("stale" if args.check else "wrote", name)
    if args.handout and not args.check:
        if args.handout.exists():
            print(f"The old handout is kept as {set_aside(args.handout, 'old').name}")
        print("wrote", write_atomically(args.handout, _handout(root, notebooks)))
    return int(args.check and bool(paths))


def _handout(root: Path, notebooks: dict[Path, str]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path, text in notebooks.items():
            if path.parent.name != "solutions":
                archive.writestr(path.relative_to(root).as_posix(), text)
        for path in sorted((root / "checks").rglob("*")):
            name = path.relative_to(root)
            if path.is_file() and not any(part.startswith((".", "__pyc")) for part in name.parts):
                archive.write(path, name.as_posix())
    return file.getvalue()
