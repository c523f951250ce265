"""The one place where bytes become text. No encoding is ever guessed.

A byte that cannot be read is kept as a lone surrogate, so that it can be written back as it was.
"""

import re

ASK_FOR_ENCODING = "Name its encoding with --encoding, as in --encoding gbk or --encoding cp1252."
_UNICODE = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
UNREAD = re.compile("[\udc80-\udcff]")


def decode(data: bytes, legacy: str | None = None, declared: str | None = None) -> tuple[str, str]:
    """The text, with any byte-order mark, and its encoding.

    That is the one that the file declares, by a mark or otherwise, or else UTF-8. Only what is
    not UTF-8 is read in the `legacy` encoding, which the user gave; with none, as ASCII.

    >>> decode("Zoë".encode("cp1252")), decode("Zoë".encode("cp1252"), "cp1252")
    (('Zo\\udceb', 'ascii'), ('Zoë', 'cp1252'))
    """
    declared = next((name for name in _UNICODE if data.startswith("\ufeff".encode(name))), declared)
    for encoding in [declared] if declared else ["utf-8", legacy or "ascii"]:
        try:
            return data.decode(encoding), encoding
        except UnicodeDecodeError:
            continue
    return data.decode("ascii", "surrogateescape"), "ascii"
