"""Calling code that may never return, with no signals, so that it works on Windows too."""

import contextvars
import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from marl_teach.arena.blame import learners_line

T = TypeVar("T")


class TookTooLong(TimeoutError):
    """A call ran out of time. `frames` is its stack at that moment, and `where` its line."""

    def __init__(self, seconds: float, frames: traceback.StackSummary) -> None:
        self.seconds, self.frames, self.where = seconds, frames, learners_line(frames)
        stuck = f" It was at {self.where}" if self.where else ""
        super().__init__(f"It was stopped after {seconds:g} s. Does a loop never end?{stuck}")


class _Stop(BaseException):
    """Not an Exception, so that `except Exception` in the runaway code does not swallow it."""


def call_within(
    seconds: float,
    function: Callable[..., T],
    *args: Any,
    overdue: Callable[[], bool] = lambda: False,
) -> T:
    """Return `function(*args)`, or raise `TookTooLong`: after `seconds`, or once `overdue()`.

    The call runs in a thread, so that we can give up even on one that cannot be stopped: a long
    sleep, or a loop around a bare `except:`. Such a thread lingers until the process ends.
    """
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            results.append(function(*args))
        except BaseException as error:
            errors.append(error)

    worker = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
    deadline = time.monotonic() + seconds
    try:
        worker.start()
        while worker.is_alive() and time.monotonic() < deadline and not overdue():
            worker.join(0.05)  # in slices, because Windows cannot interrupt one long wait
        frame = sys._current_frames().get(worker.ident or 0)
        if worker.is_alive() and frame is not None:
            raise TookTooLong(seconds, traceback.extract_stack(frame))
    finally:
        _stop(worker)
    if errors:
        raise errors[0]
    return results[0]


def _stop(worker: threading.Thread) -> None:
    for _ in range(20):
        if not worker.is_alive():
            return
        thread_id = ctypes.c_ulong(worker.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(_Stop))
        worker.join(0.01)
