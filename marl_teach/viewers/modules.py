"""A page's JavaScript, CSS and data, each as one text: a widget or a saved page cannot fetch files.

The `.js` files are ordinary ES modules that keep to two forms, each at the start of a line:

    import { h, fill } from "./elements.js";
    export const ...        (or function, async function, class)
"""

import base64
import json
import re
import zlib
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
IMPORT = re.compile(r'^import \{([\w\s,]*)\} from "(\.[^"]*)";', re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:const|class|function|async function) (\w+))", re.MULTILINE)


def link(entry: Path) -> str:
    """One module that does what `entry` does, and needs no other file.

    Each file that it imports becomes a function that runs once and returns its exports, so it
    keeps a scope of its own. `entry` comes last, and its own exports stay as they are.

    >>> "class Stage" in link(HERE / "scene.js")
    True
    """
    linked: dict[Path, tuple[str, list[str]]] = {}  # each file's variable, and what it exports
    parts = []

    def with_imports(file: Path, importers: tuple[Path, ...]) -> str:
        def bind(line: re.Match[str]) -> str:
            other = (file.parent / line[2]).resolve()
            if other in importers:
                raise ImportError(f"{file.name} and {other.name} import each other.")
            if other not in linked:
                source = with_imports(other, (*importers, other))
                variable, names = f"${len(linked)}", EXPORT.findall(source)
                body = f"{EXPORT.sub('', source)}\nreturn {{ {', '.join(names)} }};"
                parts.append(f"const {variable} = (() => {{ // {other.name}\n{body}\n}})();\n")
                linked[other] = variable, names
            variable, names = linked[other]
            for name in re.findall(r"\w+", line[1]):
                if name not in names:
                    raise ImportError(f"{file.name} imports {name}, which {other.name} lacks.")
            return f"const {{{line[1]}}} = {variable};"

        return IMPORT.sub(bind, file.read_text(encoding="utf-8"))

    last = with_imports(entry, (entry.resolve(),))
    return "\n".join([*parts, last])


def read(name: str) -> str:
    """The text of a file in this folder."""
    return (HERE / name).read_text(encoding="utf-8")


def style() -> str:
    """The CSS of the frame, the controls and the pictures, which every page has."""
    return read("shell.css")


def pack(data: Any) -> str:
    """JSON, compressed, as text (Colab mishandles binary). `unpack` in the page undoes it."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False, check_circular=False)
    return base64.b64encode(zlib.compress(text.encode(), 3)).decode("ascii")
