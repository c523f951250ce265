"""`marl-teach build`: generate the three notebook folders from `course/`."""

import argparse
from pathlib import Path

from marl_teach._files import write_atomically
from marl_teach.authoring import generate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", help="the folder that holds course/")
    parser.add_argument("--only", default="", metavar="NN", help="build one lesson")
    parser.add_argument("--check", action="store_true", help="only list what is stale; exit 1")


def run(args: argparse.Namespace) -> int:
    stale = {
        path: text
        for path, text in generate(Path(args.folder).resolve(), args.only).items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    }
    for path, text in stale.items():
        print("stale" if args.check else "wrote", path.relative_to(path.parents[1]).as_posix())
        if not args.check:
            write_atomically(path, text, overwrite=True)
    return int(args.check and bool(stale))
