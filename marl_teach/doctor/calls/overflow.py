"""Hearing NumPy say that a number has overflowed, and telling whether a reward needs it.

NumPy says so only of single numbers. `probes.reward_overflow` finds it in arrays.
"""

import linecache
import re
import sys
from collections.abc import Callable
from functools import cache
from traceback import FrameSummary
from types import CodeType

from marl_teach.doctor.report.findings import Finding
from marl_teach.doctor.report.tracing import line_in

_WRAPS = re.compile(r"in scalar (add|subtract|multiply|negative|absolute)")
_PAYS = re.compile(r"rew|pay|profit|bonus|penalty|^\s*r\s*[-+]?=|^\s*return .+?,.+,.+,.+,", re.I)
_ASSIGNS = re.compile(r"\s*(?:self\.)?(\w+)(?:\[.*?\])?\s*[-+*]?=(?!=)")


class OverflowListener:
    """For `np.errstate(over="log", call=...)`. It gives `note` a suspicion."""

    def __init__(self, note: Callable[[Finding], None]) -> None:
        self._note = note

    def write(self, message: str) -> None:
        """NumPy calls this from the line that overflowed."""
        frame = sys._getframe(1)
        code, number = frame.f_code, frame.f_lineno
        if (wrapped := _WRAPS.search(message)) and _leads_to_reward(code, number):
            summary = "A number on its way to the reward did not fit its type, and wrapped round."
            line = line_in([FrameSummary(code.co_filename, number, code.co_name)])
            actual = f"overflow {wrapped[0]}"
            self._note(Finding("reward-overflow", summary, "no overflow", actual, False, line=line))


@cache
def _leads_to_reward(code: CodeType, number: int) -> bool:
    """Whether a line names a reward, or sets a name that later lines carry to one that does."""
    last = max(line or 0 for *_, line in code.co_lines())
    lines = linecache.getlines(code.co_filename)[number - 1 : last]
    names: set[str] = set()
    for index, line in enumerate(lines):
        if index == 0 or names & set(re.findall(r"\w+", _as_far_as_it_pays(line))):
            if _PAYS.search(line):
                return True
            if assigned := _ASSIGNS.match(line):
                names.add(assigned[1])
    return bool(_PAYS.search(code.co_name))


def _as_far_as_it_pays(line: str) -> str:
    """A line, or if it returns five values, only the second."""
    return line.rsplit(",", 4)[1] if re.match(r"\s*return (.+,){4}", line) else line
