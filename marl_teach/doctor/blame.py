"""Finding the learner's line behind a fault.

An exception has a traceback, and NumPy reports an overflow from the line that made it. For any
other fault, the step is run again under a tracer.
"""

import dis
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from traceback import FrameSummary
from types import CodeType, FrameType
from typing import Any, NamedTuple, Self

from marl_teach.doctor.findings import KINDS, SEED_RNG, Finding, brief, without_addresses
from marl_teach.runtime.blame import is_learners, learners_line

MAX_LINES = 3000  # watching is slow, so we give up on a step that runs more lines than this

REFUSAL = re.compile(r"illegal|invalid|not (a )?(legal|valid|allowed|permitted)|forbid|mask", re.I)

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
            # We ask for the spaces ourselves, to check what came before.
            if code.co_name not in ("observation_space", "action_space"):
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
    function = getattr(type(getattr(env, "unwrapped", env)), method, None)
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    if code is None:
        return ""
    return line_in([FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)])


class Crash(NamedTuple):
    """What we keep of an exception. Two with the same `origin` are the same error."""

    origin: tuple[type, str, int | None]
    text: str
    line: str
    on_purpose: bool  # it came from a `raise` or an `assert`
    in_library: bool
    in_wrapper: bool  # the environment inside the wrappers was not running
    cure: str  # if the error shows one


def read_crash(error: BaseException, inner: Any = None) -> Crash:
    """`inner` is the environment inside any wrappers."""
    last = error.__traceback__
    assert last is not None
    frames = [frame for frame, _ in traceback.walk_tb(last)]
    while last.tb_next is not None:
        last = last.tb_next
    code = last.tb_frame.f_code
    text = f"{type(error).__name__}: {without_addresses(str(error)):.300}".removesuffix(": ")
    return Crash(
        origin=(type(error), code.co_filename, last.tb_lineno),
        text=" ".join(text.split()),
        line=line_in(traceback.extract_tb(error.__traceback__)),
        on_purpose=dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS",
        in_library=not is_handwritten(code.co_filename, code.co_name),
        in_wrapper=not any(frame.f_locals.get("self") is inner for frame in frames),
        cure=_cure(error, code.co_qualname),
    )


def _cure(error: BaseException, function: str) -> str:
    if isinstance(error, NotImplementedError) and function in ("AECEnv.reset", "ParallelEnv.reset"):
        return f"Remove super().reset(): it is Gymnasium's way, and only raises here. {SEED_RNG}"
    return todays_name(error)


def name_crash(crash: Crash, call: str, action: Any = None, masked: bool = False) -> Finding:
    """The finding for a crash in `call`: "make", "reset", "step", "last", "state" or "render"."""
    played = f"action {brief(action)}"
    if call == "make":
        is_space = re.search(r"(action|observation)[ _]space", crash.text) and crash.in_library
        kind = "missing-space" if is_space else "make-fails"
        summary = "The environment could not be made."
    elif call == "render":
        kind, summary = "render-mode", "render() raised an exception in a mode that it offers."
    elif call == "state":
        kind, summary = "state-outside-space", "state() raised an exception."
    elif re.search(r"reset\(\) (got an unexpected keyword|missing \d+ required)", crash.text):
        kind, summary = "reset-signature", "A reset() does not take both `seed` and `options`."
    elif re.search(r"has no attribute '(_cumulative_rewards|rewards|infos)'", crash.text):
        kind, summary = "missing-attribute", "An attribute that PettingZoo needs was never set."
    elif call == "reset":
        kind, summary = "reset-fails", "reset() raised an exception."
    elif call == "last":
        kind = "reset-fails" if action is None else "crashes-on-legal-action"
        after = "reset()" if action is None else played
        summary = f"Observing raised an exception after {after}."
    elif masked and crash.on_purpose and _is_refusal(crash):
        kind, summary = "mask-allows-illegal", f"The mask allows {played}, but step() refuses it."
    else:
        judges = "the space and the mask allow" if masked else "the action space allows"
        kind, summary = "crashes-on-legal-action", f"step() raised on {played}, which {judges}."
    return Finding(kind, summary, "no exception", crash.text, line=crash.line, cure=crash.cure)


def _is_refusal(crash: Crash) -> bool:
    """Whether an error raised on purpose is about the move, and not some other trouble."""
    kind = crash.origin[0]
    if crash.in_library and kind.__module__ in ("builtins", "numpy"):
        return bool(re.search("illegal", crash.text, re.I))
    return kind in (ValueError, AssertionError) or bool(REFUSAL.search(crash.text))


# A pattern for the error's text, and what to write today.
RENAMED = {
    r"'_was_done_step'": "self._was_dead_step(action)",
    r"'_dones_step_first'": "self._deads_step_first()",
    r"attribute 'dones'": "self.terminations and self.truncations",
    r"attribute 'env_done'": "not env.agents",
    r"'to_parallel(_wrapper)?'": "pettingzoo.utils.aec_to_parallel",
    r"'from_parallel(_wrapper)?'": "pettingzoo.utils.parallel_to_aec",
    r"'BaseParallelWraper'": "BaseParallelWrapper",
    r"name 'agent_selector'": "from pettingzoo.utils import AgentSelector",
    r"'pettingzoo\.mpe|'mpe' from 'pettingzoo'": "import mpe2, which is a package of its own",
    r"'pettingzoo\.magent|'magent' from 'pettingzoo'": "import magent2, a package of its own",
    r"module named 'gym'": "import gymnasium as gym",
    r"'FrameStack'": "gymnasium.wrappers.FrameStackObservation",
    r"'GrayScaleObservation'": "gymnasium.wrappers.GrayscaleObservation",
    r"'AutoResetWrapper'": "gymnasium.wrappers.Autoreset",
    r"Generator' object has no attribute '(randint|random_integers)'": "integers(low, high)",
    r"Generator' object has no attribute '(rand|random_sample)'": "random(shape)",
    r"Generator' object has no attribute 'randn'": "standard_normal(shape)",
    r"Generator' object has no attribute 'seed'": "a new np.random.default_rng(seed)",
    r"'numpy' has no attribute 'bool8'": "np.bool_",
    r"'numpy' has no attribute 'int'": "int, or np.int64",
    r"'numpy' has no attribute 'float'|`np\.float_`": "float, or np.float64",
    r"'numpy' has no attribute 'product'": "np.prod",
    r"`np\.(Inf|Infinity|infty|PINF|NINF)`": "np.inf",
    r"`np\.NaN`": "np.nan",
}


def todays_name(error: BaseException) -> str:
    """The cure, if an outdated name caused this error, and otherwise ""."""
    found = [new for old, new in RENAMED.items() if re.search(old, str(error))]
    if isinstance(error, TypeError) and "'module' object is not callable" in str(error):
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        names = [getattr(frame.f_globals.get(n), "__name__", n) for n in frame.f_code.co_names]
        if any(str(name).endswith("agent_selector") for name in names):
            found = ["from pettingzoo.utils import AgentSelector, and call AgentSelector(agents)"]
    return f"That name is out of date. Today it is: {found[0]}." if found else ""


_WRAPS = re.compile(r"in scalar (add|subtract|multiply|negative|absolute)")
_NAMES_REWARD = re.compile(
    r"rew|pay|profit|bonus|penalty|^\s*r\s*[-+]?=|^\s*return .+?,.+,.+,.+,", re.I
)
_ASSIGNS = re.compile(r"\s*(?:self\.)?(\w+)(?:\[.*?\])?\s*[-+*]?=(?!=)")


class OverflowListener:
    """For `np.errstate(over="log", call=...)`. It gives `note` a suspicion."""

    def __init__(self, note: Callable[[Finding], None]) -> None:
        self._note = note

    def write(self, message: str) -> None:
        """NumPy calls this from the line that overflowed."""
        frame = sys._getframe(1)
        code, number = frame.f_code, frame.f_lineno
        wrapped = _WRAPS.search(message)
        if wrapped and _leads_to_reward(code, number):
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
        if index == 0 or names & set(re.findall(r"\w+", _reward_part(line))):
            if _NAMES_REWARD.search(line):
                return True
            if assigned := _ASSIGNS.match(line):
                names.add(assigned[1])
    return bool(_NAMES_REWARD.search(code.co_name))


def _reward_part(line: str) -> str:
    """A line, or if it returns five values, only the second."""
    return line.rsplit(",", 4)[1] if re.match(r"\s*return (.+,){4}", line) else line
