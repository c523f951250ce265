"""Calling code that may never return, and that has to stay on the main thread.

On macOS, SDL aborts the process if a game opens or draws to a window from any other thread. So
the roles in `call_within` are swapped here: the code stays put, and a second thread keeps time.
"""

import math
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from marl_teach.runtime import watchdog
from marl_teach.runtime.blame import is_learners
from marl_teach.runtime.clock import Clock

T = TypeVar("T")


class _Stop(BaseException):
    """Not an Exception, so that `except Exception` in the runaway code does not swallow it."""


def call_on_main_thread(function: Callable[[], T], overdue: Callable[[], bool], clock: Clock) -> T:
    """Return `function()`, or raise `TookTooLong` once `overdue()`.

    `clock` is ticked meanwhile, and has to count the whole process's time. Only a signal can wake
    a main thread that is blocked, so `call_within` takes over on Windows, where any thread may
    have a window. It also does if the caller is not on the main thread.
    """
    caller = threading.current_thread()
    if sys.platform == "win32" or caller is not threading.main_thread():
        return watchdog.call_within(math.inf, function, overdue=overdue, clock=clock)

    stacks: list[traceback.StackSummary] = []  # where the code was at each attempt to stop it
    finished, stopping, tracer = threading.Event(), threading.Lock(), sys.gettrace()

    def run() -> T:
        """A frame that shows on the stack just while there is something to stop."""
        return function()

    def keep_time() -> None:
        while not finished.wait(watchdog.GLANCE):
            clock.tick()
            clock.report(watchdog.is_importing())
            if stacks or overdue():
                signal.pthread_kill(caller.ident or 0, signal.SIGURG)

    def stop(number: int, frame: FrameType | None) -> None:
        if not stopping.acquire(blocking=False):
            return  # the next signal came while this very handler was reading source files
        try:
            if any(each.f_code is run.__code__ for each, _ in traceback.walk_stack(frame)):
                if stacks:
                    _stop_at_next_line(frame)
                stacks.append(traceback.extract_stack(frame))
                raise _Stop
        finally:
            stopping.release()

    handler = signal.signal(signal.SIGURG, stop)  # a signal that is ignored if it comes too late
    timekeeper = threading.Thread(target=keep_time, daemon=True)
    try:
        timekeeper.start()
        result = run()
    except _Stop:
        pass
    finally:
        finished.set()
        timekeeper.join()
        signal.signal(signal.SIGURG, handler or signal.SIG_DFL)
        sys.settrace(tracer)
    if stacks:
        raise watchdog.TookTooLong(math.inf, stacks[0])
    return result


def _stop_at_next_line(innermost: FrameType | None) -> None:
    """A bare `except:` has swallowed our exception. Raise the next one from inside that clause."""

    def trace(frame: FrameType, event: str, value: Any) -> Any:
        if event == "line":
            raise _Stop
        return trace

    sys.settrace(lambda *call: None)
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_code is call_on_main_thread.__code__:
            break
        if is_learners(frame.f_code.co_filename):
            frame.f_trace = trace
