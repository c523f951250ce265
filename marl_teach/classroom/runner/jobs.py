"""Keeping every core busy, and stopping at once on Ctrl+C."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import psutil


def count_cores() -> int:
    """How many cores this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def run_all(tasks: Iterable[Callable[[threading.Event], None]], jobs: int) -> None:
    """Call each task, `jobs` at a time. A task is given an event that is set if it should stop.

    Threads are enough, since each only waits for a process. A task is drawn from `tasks` just
    before it is needed, so a long list takes no more memory than a short one.
    """
    cancel = threading.Event()
    running: set[Future[None]] = set()

    def wait_until(at_most: int) -> None:
        while len(running) > at_most:  # in slices, because Windows cannot interrupt a long wait
            for finished in wait(running, 0.2, FIRST_COMPLETED).done:
                running.remove(finished)
                finished.result()

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for task in tasks:
                running.add(pool.submit(task, cancel))
                wait_until(jobs)
            wait_until(0)
        finally:
            cancel.set()
            for waiting in running:
                waiting.cancel()
