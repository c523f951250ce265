"""Running a submission's code, leaving out each statement that will not let the others run.

When a statement hangs, crashes or takes too much memory, its process is gone. So we start another
and run everything again without that statement. An answer is lost only if it needed it.
"""

import re
import threading
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from marl_teach.classroom.runner.limits import Limits
from marl_teach.classroom.runner.process import STARTING, Process, Stopped
from marl_teach.classroom.runner.statements import Program, Statement

# Trouble is counted in statements stopped, plus time spent in multiples of the limit.
IMPATIENT = 3  # from here, a statement that no answer seems to need gets a tenth of the time
FED_UP = 25  # from here, such a statement is not run at all
FINISHED = 40  # and from here, nothing more is
_IN_PLAIN_WORDS = {
    "EOFError": "EOFError: it calls input(), and there is nobody to answer",
    "SystemExit": "SystemExit: it calls exit()",
}


class Session:
    """One submission, loaded. Use it in a `with` block, which ends its process."""

    def __init__(
        self,
        program: Program,
        wanted: Iterable[str],
        limits: Limits,
        cancel: threading.Event,
        checks: Collection[str] = (),
    ) -> None:
        self.program, self.limits, self.cancel, self.checks = program, limits, cancel, checks
        self._needed = program.needed_for(wanted)
        self._process: Process | None = None
        self._tried: set[Statement] = set()
        self._stopped: set[Statement] = set()
        self._skipped: set[Statement] = set()
        self._failures: dict[Statement, str] = {}
        self._trouble = 0.0

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End the process."""
        if self._process is not None:
            self._process.close()
        self._process = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def problems(self) -> list[str]:
        """What went wrong outside the checks."""
        skipped = f"{len(self._skipped)} statements were not run, after so many others overran."
        failures = list(self._failures.values())
        return self.program.problems + failures + [skipped] * bool(self._skipped)

    def why_missing(self, name: str) -> str:
        """What kept a name from being defined; "" if nothing tried to define it."""
        causes = [text for statement, text in self._failures.items() if name in statement.binds]
        return causes[-1] if causes else self.program.broken.get(name, "")

    def what_worked(self) -> Program:
        """The program without the statements that were left out, for loading it again."""
        left_out = self._stopped | self._skipped
        kept = [each for each in self.program.statements if each not in left_out]
        return replace(self.program, statements=kept)

    def ask(self, request: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        """Send a request to the loaded code. After `Stopped`, the next one loads it again."""
        while self._process is None:
            self._load()
        try:
            return self._process.ask(request, seconds)
        except Stopped:
            self._process = None
            raise

    def _load(self) -> None:
        """Start a process and run the statements. If one stops it, `ask` has to try again."""
        self._process = process = Process(self.program.modules, self.limits.memory_mb, self.cancel)
        load = {"do": "load", "cells": self.program.cells, "checks": list(self.checks)}
        try:
            error = process.ask(load, STARTING).get("error")
        except Stopped as stop:
            error = f"It {stop}."
        if error:
            self.close()
            raise ChildProcessError(f"Loading the code and its checks failed. {error}")

        too_early: list[Statement] = []
        try:
            for statement in self.program.statements:
                too_early = [each for each in too_early if not each.binds & statement.binds]
                if self._run(process, statement) == "NameError" and statement.binds:
                    too_early.append(statement)
            for statement in too_early:  # its cell is above the one that it needs
                self._run(process, statement)
        except Stopped:
            self._process = None

    def _run(self, process: Process, statement: Statement) -> str | None:
        """Run a statement, unless it is to be left out. Return the kind of error that it raised."""
        is_new, seconds = statement not in self._tried, self.limits.seconds
        is_needed = bool(statement.binds & self._needed)
        if statement in self._stopped:
            return None
        if is_new and self._trouble >= (FINISHED if is_needed else FED_UP):
            self._skipped.add(statement)
            return None
        if is_new and self._trouble >= IMPATIENT and not (is_needed or statement.is_definition):
            seconds /= 10
        self._tried.add(statement)
        place, before = statement.place.capitalize(), process.seconds_used
        try:
            reply = process.ask(
                {"do": "run", "cell": statement.cell, "index": statement.index}, seconds
            )
        except Stopped as stop:
            self._trouble += 1
            self._stopped.add(statement)
            what = re.sub(r" \(it was at .*", "", str(stop))
            self._failures[statement] = f"{place} {what}, so it was left out."
            raise
        self._trouble += is_new * (process.seconds_used - before) / self.limits.seconds
        self._failures.pop(statement, None)
        # Trying out an answer that is still the stub is not worth a remark.
        if "error" in reply and reply["kind"] != "NotImplementedError":
            error = _IN_PLAIN_WORDS.get(reply["kind"], reply["error"].partition("\n")[0])
            self._failures[statement] = f"{place} raised {error}"
        return reply.get("kind")
