"""How much the doctor may play, and telling a call that hangs from one that is only slow.

Play is counted in steps, so that a seed gives the same examination on any machine. The clock
only cuts short the examination of a slow environment.
"""

from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar

from marl_teach.runtime import watchdog
from marl_teach.runtime.watchdog import call_on_main_thread

T = TypeVar("T")
STEPS, SECONDS, TIMEOUT = 15_000, 10.0, 4.0
SLOW_CALL = 0.001  # seconds
WARM_UP = 2.5  # a first call may be compiling, so it gets this much more patience


class OutOfTime(Exception):
    """The time is up."""


class Budget:
    """The steps and the time that one examination has, and how much of them it has used."""

    def __init__(self, steps: int, seconds: float, patience: float) -> None:
        self.steps, self.seconds, self.patience = steps, seconds, patience
        self.spent = 0  # steps, and other work at a rough price in steps
        self.played = self.episodes = self.longest = 0
        self.ran_out = False
        self.caller: Any = None  # the `CheckedEnv` that made the latest call, if one did
        self._slowest: dict[str, float] = {}
        self._calls = self._slow_calls = 0
        self._start_clock()

    def watch(self, work: Callable[[], T]) -> T:
        """Return `work()`, or raise `TookTooLong` if one of its calls on the environment hangs."""
        self._start_clock()
        return call_on_main_thread(work, self._is_overdue, self._clock)

    def _start_clock(self) -> None:
        self._clock = watchdog.Clock(watchdog.process_time, window=min(1.0, self.patience))
        self._call: tuple[str, float, float] | None = None  # its name, and when it began
        self.hung = ""  # the name of the call that never returned
        self.start_timing()

    def start_timing(self) -> None:
        """Count `seconds` from now, so that making the first instances is free."""
        self._started = self._clock.seconds, self._clock.awake

    def enter(self, name: str, caller: Any = None) -> None:
        """A call on the environment begins."""
        self.caller = caller
        self._call = name, self._clock.seconds, perf_counter()

    def leave(self) -> None:
        """The call has returned."""
        if self._call is not None:
            name, began, began_on_wall = self._call
            self._call = None
            took = self._clock.seconds - began
            if took > self._slowest.get(name, -1.0):
                self._slowest[name] = took
            self._calls += 1
            self._slow_calls += perf_counter() - began_on_wall > SLOW_CALL

    def time_used(self) -> float:
        """The share of the time that has gone, not counting what other programs took from us."""
        # A busy machine holds up only a few calls. If many are slow, the environment is waiting.
        if self._slow_calls > self._calls / 5:
            return (self._clock.awake - self._started[1]) / self.seconds
        return (self._clock.seconds - self._started[0]) / self.seconds

    def check_time(self) -> None:
        """Raise `OutOfTime` if it has all gone."""
        if self.time_used() > 1:
            self.ran_out = True
            raise OutOfTime

    def _is_overdue(self) -> bool:
        """Whether the call under way hangs. Another thread asks this many times a second."""
        call = self._call
        if call is None or self.hung:
            return bool(self.hung)
        name, began, _ = call
        slowest = self._slowest.get(name)
        allowed = self.patience * WARM_UP if slowest is None else max(self.patience, 3 * slowest)
        self.hung = name if self._clock.seconds - began > allowed else ""
        return bool(self.hung)
