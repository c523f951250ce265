"""Lets an editable install work from a folder with any letters in its name.

Such an install is a `.pth` file that names the folder. Before 3.12.4, Python reads that file in the
local code page, and not as the UTF-8 in which it was written. So this spells the name in ASCII.
"""

import base64
import hashlib
import re
import zipfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AsciiPath(BuildHookInterface):
    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable" or self.root.isascii():
            return
        with zipfile.ZipFile(artifact_path) as wheel:
            files = {name: wheel.read(name) for name in wheel.namelist()}
        [pth] = [name for name in files if name.endswith(".pth")]
        [record] = [name for name in files if name.endswith("/RECORD")]
        files[pth] = f"import sys; sys.path.append({self.root!a})\n".encode()
        digest = base64.urlsafe_b64encode(hashlib.sha256(files[pth]).digest()).rstrip(b"=")
        entry = b"%s,sha256=%s,%d" % (pth.encode(), digest, len(files[pth]))
        files[record] = re.sub(rb"(?m)^.*\.pth,.*$", entry, files[record])
        with zipfile.ZipFile(artifact_path, "w") as wheel:
            for name, content in files.items():
                wheel.writestr(name, content)
