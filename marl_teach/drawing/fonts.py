"""Fonts for the letters that matplotlib's own lacks, such as Chinese, Japanese and Korean ones."""

from functools import cache

from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findfont, fontManager, get_font
from matplotlib.text import Text

_useful: list[FontEntry] = []  # the fonts that have been needed so far


def add_fallback_fonts(figure: Figure) -> None:
    """Give each text in the figure the machine's fonts for any letters that its own font lacks."""
    for axes in figure.axes:
        axes.get_xticklabels(), axes.get_yticklabels()  # which fills in their text
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        own = get_font(findfont(text.get_fontproperties()))
        lacking = [c for c in text.get_text() if c != "\n" and not own.get_char_index(ord(c))]
        families = [family for family in map(_family_with, lacking) if family]
        if text.get_parse_math() and is_math_text(text.get_text()):  # which uses only the first
            families = [*families, *text.get_fontfamily()]
        else:
            families = [*text.get_fontfamily(), *families]
        text.set_fontfamily(list(dict.fromkeys(families)))


@cache
def _family_with(letter: str) -> str | None:
    """A font that has this letter: one that is in use if possible, so that a word looks even."""
    for font in [*_useful, *sorted(fontManager.ttflist, key=_plainest_first)]:
        if font.name.startswith(("Last Resort", ".LastResort")):
            continue  # it has every letter, as a box
        try:
            if get_font(font.fname).get_char_index(ord(letter)):
                if font not in _useful:
                    _useful.append(font)
                return font.name
        except (OSError, RuntimeError):
            continue  # matplotlib's list remembers fonts that have since been removed
    return None


def _plainest_first(font: FontEntry) -> tuple[bool, bool, bool, str]:
    is_sans = any(word in font.name for word in ("Sans", "Gothic", "Hei", "PingFang"))
    return font.weight not in (400, "normal"), not is_sans, "Mono" in font.name, font.name
