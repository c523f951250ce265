"""Running a submission in a fresh Python process, which is stopped if it asks too much.

A `Process` answers requests, in lines of JSON. Its limits are kept from outside, with psutil, which
works on every system and on code that cannot be interrupted. When a statement hangs, crashes or
takes too much memory, the process is gone. So a `Session` starts another, and runs everything again
without that statement. An answer is lost only if it needed it. `run_all` keeps every core busy.
"""

import json
import math
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import psutil

from marl_teach.classroom.files import MB
from marl_teach.classroom.program import SCRIPT, Program, Statement
from marl_teach.runtime.watchdog import GLANCE, Clock

T = TypeVar("T")
Reply = dict[str, Any]
STARTING = 120  # seconds allowed for Python to start
DEADLINE = 540  # seconds. At 600 Gradescope stops the run, and gives it nothing.
MAX_REPLY = 8 * MB
_SETTINGS = {
    "PYTHONHASHSEED": "0",  # or the order of a set of strings would change from run to run
    "PYTHONUTF8": "1",
    "PYTHONBREAKPOINT": "0",
    "MPLBACKEND": "Agg",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
# Trouble is counted in statements stopped, plus time spent in multiples of the limit.
SHORTEN_AT = 3  # from here, a statement that no answer seems to need gets a tenth of the time
SKIP_AT = 25  # from here, such a statement is not run at all
GIVE_UP_AT = 40  # and from here, nothing more is
MAX_DATA = 4  # all of a submission's data files may be this many times the limit for one
SCRIPT_FILE = "submission.py"  # where `__file__` points
_IN_PLAIN_WORDS = {
    "EOFError": "EOFError: it calls input(), and there is nobody to answer",
    "SystemExit": "SystemExit: it calls exit()",
}


def count_cores() -> int:
    """How many cores this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Limits:
    """What a run may use. Those with a default number have an option on the command line."""

    seconds: float = 10  # for one top-level statement; a check's time is scaled with it
    memory_mb: float = 1000  # for one submission, with any processes that it starts
    file_mb: float = 25  # for one file, saved outputs included
    # A saved result depends on the `repr`, so that leaves out the rest.
    jobs: int = field(default=count_cores(), repr=False)
    deadline: float = field(default=math.inf, repr=False)  # by `time.monotonic()`, for the run
    cancel: threading.Event = field(default_factory=threading.Event, repr=False)  # ends the run

    def ending_in(self, seconds: float) -> "Limits":
        """The same limits, with a deadline this long from now."""
        return replace(self, deadline=time.monotonic() + seconds)


class Stopped(Exception):
    """The process is gone. `what` ends a sentence, as in "Line 3 ran for over 10 s"."""

    def __init__(self, kind: str, what: str, where: str = "") -> None:
        super().__init__(f"{what} (it was at {where})" if where else what)
        self.kind, self.what = kind, what  # the kind is "timeout", "memory", "crash" or "deadline"


def _refuse_after(deadline: float) -> None:
    """Raise `Stopped` once the time for the whole run is up."""
    if time.monotonic() > deadline:
        raise Stopped("deadline", "was not finished when the grader's time ran out")


class Cancelled(Exception):
    """The whole run was interrupted, so this result would say nothing about the student."""


class Process:
    """A running `worker`, in a temporary folder of its own that holds `files`."""

    def __init__(self, files: Iterable[tuple[str, bytes]], limits: Limits) -> None:
        self.limits, self.is_running = limits, True
        self.seconds_taken = 0.0  # by the latest request
        self._scratch = tempfile.TemporaryDirectory(
            prefix="marl-teach-", ignore_cleanup_errors=True
        )
        self._folder = Path(self._scratch.name).resolve()
        for name, content in files:
            with suppress(OSError, ValueError):  # a name that this system does not allow
                if (path := (self._folder / name).resolve()).is_relative_to(self._folder):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
        temporary = dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(self._folder))
        # The worker starts in another folder, so a relative entry would lead somewhere else.
        places = [os.path.abspath(p) for p in os.getenv("PYTHONPATH", "").split(os.pathsep) if p]
        self._older = set(psutil.pids())
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._folder,
            env=os.environ | _SETTINGS | temporary | {"PYTHONPATH": os.pathsep.join(places)},
            # Ctrl+C is for us alone, or it would look like a crash in the student's code.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._family = {psutil.Process(self._child.pid)}
        self._replies: queue.Queue[Reply | None] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self.ask({"do": "greet"}, STARTING)
        except Stopped as error:
            raise OSError(
                f"Python {error} before any submission was run. Is --memory too low, or the "
                'installation broken? `python -c "import marl_teach"` should work.'
            ) from None
        self._find_family()  # on Windows, the real Python is a child of the one that we started

    def ask(self, request: dict[str, Any], seconds: float, deadline: float = math.inf) -> Reply:
        """Send a request and return its reply, or end the process and raise `Stopped`."""
        try:
            with suppress(OSError):  # if it has died, waiting for the reply will find that out
                assert self._child.stdin
                self._child.stdin.write(json.dumps(request).encode() + b"\n")
                self._child.stdin.flush()
            return self._wait(seconds, deadline)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """End the process and all that it started, and remove its folder."""
        if not self.is_running:
            return
        self.is_running = False
        for _ in range(10):  # more than once, in case they are still multiplying
            self._find_family(orphans=True)
            living = [member for member in self._family if _is_alive(member)]
            if not living:
                break
            for member in living:
                with suppress(psutil.Error):
                    member.kill()
            time.sleep(0.01)
        self._child.wait()
        with suppress(OSError):
            assert self._child.stdin
            self._child.stdin.close()
        self._scratch.cleanup()

    def _wait(self, seconds: float, deadline: float) -> Reply:
        """Wait for the reply. One that says "working" is only a report, and None is the end."""
        clock, where = Clock(self._cpu_time, window=min(1.0, seconds)), ""
        for look in count(1):
            try:
                reply = self._replies.get(timeout=GLANCE)
            except queue.Empty:
                reply = {"working": where}
            if look % 10 == 0:
                self._find_family()
            if self.limits.cancel.is_set():
                raise Cancelled
            clock.tick()
            if reply and "importing" in reply:
                clock.report(reply["importing"])
            if self._total(lambda member: member.memory_info().rss) > self.limits.memory_mb * MB:
                raise Stopped("memory", f"used over {self.limits.memory_mb:g} MB of memory")
            if reply is None or (self._replies.empty() and self._child.poll() is not None):
                raise Stopped("crash", "crashed Python or made it exit")
            if clock.seconds > seconds:
                raise Stopped("timeout", f"ran past the time limit of {seconds:g} s", where)
            if "working" not in reply:
                break
            _refuse_after(deadline)
            where = reply["working"] or where
        self.seconds_taken = clock.seconds
        return reply or {}

    def _cpu_time(self) -> float:
        return self._total(lambda member: sum(member.cpu_times()[:2]))

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        """A measure, summed over the whole family."""
        total = 0.0
        for member in self._family:
            with suppress(psutil.Error):
                total += measure(member)
        return total

    def _find_family(self, orphans: bool = False) -> None:
        for member in list(self._family):
            with suppress(psutil.Error):
                self._family.update(member.children(recursive=True))
        for pid in set(psutil.pids()) - self._older if orphans else ():
            with suppress(psutil.Error, OSError):  # its parent has gone, but it still works here
                newcomer = psutil.Process(pid)
                same_session = hasattr(os, "getsid") and os.getsid(pid) == self._child.pid
                if same_session or Path(newcomer.cwd()).is_relative_to(self._folder):
                    self._family.add(newcomer)

    def _listen(self) -> None:
        assert self._child.stdout
        with suppress(ValueError, OSError), self._child.stdout as pipe:
            while isinstance(reply := json.loads(pipe.readline(MAX_REPLY)), dict):
                self._replies.put(reply)
        self._replies.put(None)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def run_all(task: Callable[[T], object], items: Iterable[T], limits: Limits) -> None:
    """Call the task on each item, `limits.jobs` at a time. An error or Ctrl+C cancels the rest.

    Threads are enough, since each only waits for a process.
    """
    with ThreadPoolExecutor(limits.jobs) as pool:
        try:
            waiting = {pool.submit(task, item) for item in items}
            while waiting:  # in slices, because Windows cannot interrupt a long wait
                finished, waiting = wait(waiting, 0.2, FIRST_EXCEPTION)
                for each in finished:
                    each.result()
        except BaseException:
            limits.cancel.set()
            pool.shutdown(cancel_futures=True)
            raise


class Session:
    """One submission, which is loaded when it is first asked for anything. `close` it after use."""

    def __init__(
        self, program: Program, wanted: Iterable[str], limits: Limits, checks: Collection[str] = ()
    ) -> None:
        self.program, self.limits, self.checks = program, limits, checks
        self._needed = program.needed_for(wanted)
        self._process: Process | None = None
        self._tried: set[Statement] = set()
        self._stopped: set[Statement] = set()
        self._skipped: set[Statement] = set()
        self._failures: dict[Statement, str] = {}
        self._unread: dict[str, str] = {}  # a data file that the code names, and why it is absent
        self._trouble = 0.0
        self._reached = 0  # how many statements the process has been through
        self._too_early: list[Statement] = []

    def close(self) -> None:
        """End the process."""
        if self._process:
            self._process.close()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.is_running

    @property
    def problems(self) -> list[str]:
        """What went wrong outside the checks."""
        problems = [*self.program.problems, *self._unread.values(), *self._failures.values()]
        if self._skipped:
            count = len(self._skipped)
            problems.append(f"{count} statements were not run, after so many others overran.")
        return problems

    @property
    def is_waiting(self) -> bool:
        """Whether a statement has failed for want of a name, and will be run again at the end."""
        return bool(self._too_early)

    def why_missing(self, name: str) -> str:
        """What kept a name from being defined; "" if nothing tried to define it."""
        causes = [text for statement, text in self._failures.items() if name in statement.binds]
        return causes[-1] if causes else self.program.broken.get(name, "")

    def what_worked(self) -> Program:
        """The program without the statements that were left out, for loading it again."""
        left_out = self._stopped | self._skipped
        kept = [each for each in self.program.statements if each not in left_out]
        return replace(self.program, statements=kept)

    def ask(self, request: dict[str, Any], seconds: float, after: int | None = None) -> Reply:
        """Send a request once all the statements have run, or only `after` that many.

        There is no going back to an earlier moment. After `Stopped`, the code is loaded again.
        """
        while True:
            _refuse_after(self.limits.deadline)
            process = self._process if self._process and self.is_running else self._start()
            with suppress(Stopped):  # the next process leaves out the statement that was stopped
                self._run_up_to(process, len(self.program.statements) if after is None else after)
                break
        return process.ask(request, seconds, self.limits.deadline)

    def _start(self) -> Process:
        self._process = Process(self._files(), self.limits)
        self._reached, self._too_early = 0, []
        cells, folders = self.program.cells, self.program.folders
        load = {"do": "load", "cells": cells, "folders": folders, "checks": list(self.checks)}
        load["script"] = SCRIPT_FILE if SCRIPT in cells else ""
        try:
            error = self._process.ask(load, STARTING).get("error")
        except Stopped as stop:
            error = f"It {stop}."
        if error:
            self.close()
            raise ChildProcessError(f"Loading the code and its checks failed. {error}")
        return self._process

    def _files(self) -> Iterator[tuple[str, bytes]]:
        """What goes in the process's folder. If room is short, files that the code names do."""
        program, room = self.program, MAX_DATA * self.limits.file_mb * MB
        code = "\n".join([*program.cells.values(), *program.modules.values()])
        named = {name for name in program.data if name.rpartition("/")[2] in code}
        if SCRIPT in program.cells:
            yield SCRIPT_FILE, program.cells[SCRIPT].encode(errors="replace")
        for name in sorted(program.data, key=lambda name: name not in named):
            try:
                if room <= 0:
                    raise ValueError(f"The files are over {MAX_DATA} times the size limit in all.")
                content = program.data[name]()
            except (OSError, ValueError) as error:
                if name in named:
                    self._unread[name] = f"{name} was left out. {getattr(error, 'cause', error)}"
            else:
                room -= len(content)
                yield name, content
        yield from ((name, text.encode()) for name, text in program.modules.items())

    def _run_up_to(self, process: Process, count: int) -> None:
        for statement in self.program.statements[self._reached : count]:
            self._too_early = [each for each in self._too_early if not each.binds & statement.binds]
            if self._run(process, statement) == "NameError" and statement.binds:
                self._too_early.append(statement)
            self._reached += 1
        while self._too_early and self._reached == len(self.program.statements):
            self._run(process, self._too_early.pop(0))  # its cell is above the one that it needs

    def _run(self, process: Process, statement: Statement) -> str | None:
        """Run a statement, unless it is to be left out. Return the kind of error that it raised."""
        is_new, seconds = statement not in self._tried, self.limits.seconds
        is_needed = bool(statement.binds & self._needed)
        if statement in self._stopped:
            return None
        if is_new and self._trouble >= (GIVE_UP_AT if is_needed else SKIP_AT):
            self._skipped.add(statement)
            return None
        if is_new and self._trouble >= SHORTEN_AT and not (is_needed or statement.is_definition):
            seconds /= 10
        self._tried.add(statement)
        place = f"Line {statement.line} of {statement.cell}"
        request = {"do": "run", "cell": statement.cell, "index": statement.index}
        try:
            reply = process.ask(request, seconds, self.limits.deadline)
        except Stopped as stop:
            self._trouble += 1
            self._stopped.add(statement)
            self._failures[statement] = f"{place} {stop.what}, so it was left out."
            raise
        if is_new:
            self._trouble += process.seconds_taken / self.limits.seconds
        self._failures.pop(statement, None)
        # Trying out an answer that is still the stub is not worth a remark.
        if "error" in reply and reply["kind"] != "NotImplementedError":
            error = _IN_PLAIN_WORDS.get(reply["kind"], reply["error"].partition("\n")[0])
            self._failures[statement] = f"{place} raised {error}"
        return reply.get("kind")
