"""The clock behind every time limit: it counts the time for which code really ran.

    computing                                  counts
    asleep, or waiting for what never comes    counts
    queueing for a core on a busy machine      does not
    suspended, or with the laptop's lid shut   does not
    loading a library                          does not, up to `IMPORT_SECONDS`

Every system reports processor time, but none says portably why code is not using any. So whoever
waits for the code ticks the clock at every `GLANCE`. A long gap between two ticks means that the
waiter was suspended too, and a whole second with next to no processor time means sleep.
"""

from collections.abc import Callable
from time import monotonic, process_time, thread_time

GLANCE = 0.05  # seconds between ticks
LONGEST_GLANCE = 0.25  # what lies beyond this between two ticks was a suspension
ASLEEP = 0.02  # code that uses less of a core than this is asleep, and not queueing
SLOWEST = 20  # code that only dozes is still stopped, after this many times its limit at most
IMPORT_SECONDS = 120  # PyTorch can take a minute, and if stopped half way it cannot load again


def other_threads_time() -> float:
    """The processor time of this process, less that of the thread that is waiting."""
    return process_time() - thread_time()


class Clock:
    """Times code that runs in another thread or process. `cpu()` is that code's processor time.

    One thread makes it and ticks it. Any thread may read `seconds`, the time that counts, and
    `awake`, the time on the wall less suspensions and imports. Sleep is noticed a `window` at a
    time, so a limit of under a second needs a shorter one.
    """

    def __init__(self, cpu: Callable[[], float] = other_threads_time, window: float = 1.0) -> None:
        self.seconds = self.awake = 0.0
        self._cpu, self._window = cpu, window
        self._last_tick = monotonic(), cpu()
        self._last_report = 0.0, 0.0
        self._importing = 0.0
        self._open_window()

    def tick(self) -> None:
        """Count what has happened since the last tick."""
        (then, cpu_then), (now, cpu) = self._last_tick, (monotonic(), self._cpu())
        self._last_tick = now, cpu
        self._passed += now - then
        self._worked += max(cpu - cpu_then, 0.0)  # a process that ends takes its time with it
        self.awake += min(now - then, LONGEST_GLANCE)

        awake = self.awake - self._awake_before
        worked = min(self._worked, self._passed)  # many cores at once count as one
        is_full = awake >= self._window
        is_asleep = is_full and worked < ASLEEP * awake
        self.seconds = self._seconds_before + (awake if is_asleep else max(worked, awake / SLOWEST))
        if is_full:
            self._open_window()

    def report(self, importing: bool) -> None:
        """Say whether the code is loading a library, which is taken to hold since last said."""
        if importing and self._importing < IMPORT_SECONDS:
            self._importing += self.awake - self._last_report[1]
            self.seconds, self.awake = self._last_report
            self._open_window()
        self._last_report = self.seconds, self.awake

    def _open_window(self) -> None:
        self._seconds_before, self._awake_before = self.seconds, self.awake
        self._passed = self._worked = 0.0
