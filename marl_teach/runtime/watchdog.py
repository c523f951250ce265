"""Calling code that may never return, with no signals, so that it works on Windows too."""

import contextvars
import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from marl_teach.runtime.blame import is_learners, learners_line
from marl_teach.runtime.clock import GLANCE, Clock

T = TypeVar("T")


class TookTooLong(TimeoutError):
    """A call ran out of time. `frames` is its stack at that moment, and `where` its line."""

    def __init__(self, seconds: float, frames: traceback.StackSummary) -> None:
        self.seconds, self.frames, self.where = seconds, frames, learners_line(frames)
        stuck = f" It was at {self.where}" if self.where else ""
        super().__init__(f"It was stopped after {seconds:g} s. Does a loop never end?{stuck}")


class _Abandoned(BaseException):
    """Not an Exception, so that `except Exception` in the runaway code does not swallow it."""


def call_within(
    seconds: float,
    function: Callable[..., T],
    *args: Any,
    overdue: Callable[[], bool] = lambda: False,
    clock: Clock | None = None,
) -> T:
    """Return `function(*args)`, or raise `TookTooLong`: after `seconds`, or once `overdue()`.

    The call runs in a thread, so that we can give up even on one that cannot be stopped: a long
    sleep, or a loop around a bare `except:`. Such a thread lingers until the process ends.

    Only the time for which the call really runs is counted, on a new `Clock` or on the one given.
    """
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            results.append(function(*args))
        except BaseException as error:
            errors.append(error)

    clock = clock or Clock(window=min(1.0, seconds))
    worker = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
    try:
        worker.start()
        _wait_for(worker, clock, clock.seconds + seconds, overdue)
        frame = sys._current_frames().get(worker.ident or 0)
        if worker.is_alive() and frame is not None:
            raise TookTooLong(seconds, traceback.extract_stack(_outside_imports(frame)))
    finally:
        _stop(worker)
    if errors:
        raise errors[0]
    return results[0]


def is_importing() -> bool:
    """Whether another thread is loading a library. The learner's own modules are not libraries."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return any(_outside_imports(frame) is not frame for frame in frames.values())


def _outside_imports(innermost: FrameType) -> FrameType:
    """The frame that asked for the library that is being loaded; with none, the one given."""
    found = innermost
    for frame, _ in traceback.walk_stack(innermost):
        code, caller = frame.f_code, frame.f_back
        is_library = code.co_name == "<module>" and not is_learners(code.co_filename)
        if is_library and caller and caller.f_code.co_filename.startswith("<frozen importlib"):
            found = caller
    return found


def _wait_for(
    worker: threading.Thread, clock: Clock, deadline: float, overdue: Callable[[], bool]
) -> None:
    while True:
        worker.join(GLANCE)  # in slices, because Windows cannot interrupt one long wait
        if not worker.is_alive():
            return
        clock.tick()
        clock.report(is_importing())
        if clock.seconds >= deadline or overdue():
            return


def _stop(worker: threading.Thread) -> None:
    for _ in range(20):
        if not worker.is_alive():
            return
        thread_id = ctypes.c_ulong(worker.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(_Abandoned))
        worker.join(0.01)
