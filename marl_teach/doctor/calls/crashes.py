"""Naming the fault behind an exception that an environment raised."""

import dis
import re
import traceback
from typing import Any, NamedTuple

from marl_teach.doctor.calls.masks import REFUSAL
from marl_teach.doctor.report.findings import Finding
from marl_teach.doctor.report.kinds import SEED_RNG
from marl_teach.doctor.report.renamed import todays_name
from marl_teach.doctor.report.tracing import is_handwritten, line_in
from marl_teach.doctor.report.wording import brief, without_addresses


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
    frames = list(traceback.walk_tb(error.__traceback__))
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    code = frames[-1][0].f_code
    text = f"{type(error).__name__}: {without_addresses(str(error)):.300}".removesuffix(": ")
    return Crash(
        origin=(type(error), code.co_filename, frames[-1][1]),
        text=" ".join(text.split()),
        line=line_in(traceback.extract_tb(error.__traceback__)),
        on_purpose=last is not None and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS",
        in_library=not is_handwritten(code.co_filename, code.co_name),
        in_wrapper=not any(frame.f_locals.get("self") is inner for frame, _ in frames),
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
