"""Finding the learner's line for a fault that raised no exception, by watching a step run again."""

import inspect
import linecache
import re
import sys
from collections.abc import Callable, Iterable
from traceback import FrameSummary
from types import FrameType
from typing import Any, Self

from marl_teach.doctor.interface import SPACES, core
from marl_teach.doctor.report.kinds import KINDS
from marl_teach.runtime.blame import is_learners, learners_line

MAX_LINES = 3000  # watching is slow, so we give up on a step that runs more lines than this

Place = tuple[str, int, str]  # file, line number, function


def is_handwritten(file: str, function: str) -> bool:
    """Whether the learner wrote a function, and a dataclass, say, did not generate it."""
    is_generated = file.startswith("<") and function.startswith(("__", "<lambda>"))
    return is_learners(file) and not (is_generated and not linecache.getlines(file))


def line_in(frames: Iterable[FrameSummary]) -> str:
    """The innermost of these frames that the learner wrote, in words; "" if there is none."""
    return learners_line([each for each in frames if is_handwritten(each.filename, each.name)])


class Tracer:
    """Notes the learner's lines as they run. `symptoms` maps a kind to a test for it."""

    def __init__(self, symptoms: dict[str, Callable[[], Any]]) -> None:
        self.symptoms = symptoms
        self.guilty: dict[str, Place] = {}  # the line after which each symptom first showed
        self.lines: list[Place] = []
        self.returns: list[tuple[Any, Place]] = []

    def __enter__(self) -> Self:
        self._previous = sys.gettrace()
        sys.settrace(self._trace)
        return self

    def __exit__(self, *error: object) -> None:
        sys.settrace(self._previous)

    def _trace(self, frame: FrameType, event: str, value: Any) -> Any:
        code = frame.f_code
        if len(self.lines) > MAX_LINES or not is_handwritten(code.co_filename, code.co_name):
            return None
        for kind, shows in self.symptoms.items():
            if self.lines and kind not in self.guilty and shows():
                self.guilty[kind] = self.lines[-1]
        place = code.co_filename, frame.f_lineno, code.co_name
        if event == "line":
            self.lines.append(place)
        elif event == "return":
            if code.co_name not in SPACES:  # we ask for those ourselves, to check what came before
                self.returns.append((value, place))
            caller = frame.f_back
            if caller and is_handwritten(caller.f_code.co_filename, caller.f_code.co_name):
                code = caller.f_code  # its line goes on
                self.lines.append((code.co_filename, caller.f_lineno, code.co_name))
        return self._trace

    def line_for(self, kind: str, culprit: Any = None) -> str:
        """The likeliest line: one caught in the act, one that fits the kind, or a `return`."""
        places = [self.guilty[kind]] if kind in self.guilty else []
        for clue in KINDS[kind].clues:
            places += [p for p in self.lines[::-1] if re.search(clue, linecache.getline(*p[:2]))]
        if not KINDS[kind].method or kind in ("render-mode", "state-outside-space"):
            places += [p for value, p in self.returns if value is culprit and value is not None]
            places += [place for _, place in self.returns[-1:]]
        return learners_line([FrameSummary(*place) for place in places[:1]])


def definition(env: Any, method: str) -> str:
    """The line where the learner's own class defines a method; "" if it does not."""
    function = getattr(type(core(env)), method, None)
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    if code is None:
        return ""
    return line_in([FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)])
