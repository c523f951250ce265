"""How much the doctor may play, and telling a call that hangs from one that is only slow.

Play is counted in steps, so that a seed gives the same examination on any machine. The clock
only cuts short the examination of a slow environment.
"""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from marl_teach.runtime.watchdog import call_within

T = TypeVar("T")
SLOW_CALL = 0.001  # seconds
WARM_UP = 2.5  # a first call may be importing or compiling, so it gets this much more patience


class OutOfTime(Exception):
    """The time is up."""


class Budget:
    """The steps and the time that one examination has, and how much of them it has used."""

    def __init__(self, steps: int, seconds: float, patience: float) -> None:
        self.steps, self.seconds, self.patience = steps, seconds, patience
        self.spent = 0  # steps, and other work at a rough price in steps
        self.played = self.episodes = self.longest = 0
        self.ran_out = False
        self.call: tuple[str, float] | None = None  # the call under way, and when it began
        self.hung = ""  # the name of the call that never returned
        self._started = time.perf_counter(), time.process_time()
        self._slowest: dict[str, float] = {}
        self._calls = self._slow_calls = 0
        self._watched: tuple[object, float] = (None, 0.0)  # a call, and the CPU's time back then
        self._imported_at = 0.0

    def start_clock(self) -> None:
        """Start again from nought, so that first imports, or a hang, do not count."""
        self._started = time.perf_counter(), time.process_time()
        self.call, self.hung = None, ""

    def enter(self, name: str) -> None:
        """A call on the environment begins."""
        self.call = name, time.perf_counter()

    def leave(self) -> None:
        """The call has returned."""
        if self.call is not None:
            (name, began), self.call = self.call, None
            took = time.perf_counter() - began
            if took > self._slowest.get(name, -1.0):
                self._slowest[name] = took
            self._calls += 1
            self._slow_calls += took > SLOW_CALL

    def time_used(self) -> float:
        """The share of the time that has gone, not counting what other programs took from us."""
        waited = time.perf_counter() - self._started[0]
        # A busy machine holds up only a few of a quick environment's calls.
        if waited > self.seconds / 20 and self._slow_calls < self._calls / 5:
            waited = max(min(time.process_time() - self._started[1], waited), waited / 4)
        return waited / self.seconds

    def check_time(self) -> None:
        """Raise `OutOfTime` if it has all gone."""
        if self.time_used() > 1:
            self.ran_out = True
            raise OutOfTime

    def watch(self, work: Callable[[], T]) -> T:
        """Return `work()`, or raise `TookTooLong` if one of its calls on the environment hangs."""
        return call_within(math.inf, work, overdue=self.is_overdue, on_import=self._excuse_import)

    def _excuse_import(self) -> None:
        """The call under way is loading a library, so its time starts when that is done."""
        self._watched, self._imported_at = (None, 0.0), time.perf_counter()

    def is_overdue(self) -> bool:
        """Whether the call under way hangs. Another thread asks this many times a second."""
        call = self.call
        if call is None:
            return False
        if call is not self._watched[0]:
            self._watched = call, time.process_time()
        name, began = call
        slowest = self._slowest.get(name)
        allowed = self.patience * WARM_UP if slowest is None else max(self.patience, 3 * slowest)
        waited = time.perf_counter() - max(began, self._imported_at)
        worked = min(time.process_time() - self._watched[1], waited)
        if worked < waited / 20:  # asleep or blocked, and not just waiting for a busy processor
            worked, allowed = waited, max(allowed, 2 * self.patience)
        self.hung = name if worked > allowed else ""
        return bool(self.hung)
