"""The doctor as one line of a test suite."""

from collections.abc import Collection
from typing import Any

from marl_teach.doctor.examination import MakeEnv, examine
from marl_teach.doctor.report.kinds import KINDS


def assert_healthy(
    make_env: MakeEnv,
    seed: int | None = 0,
    *,
    strict: bool = False,
    ignore: Collection[str] = (),
    **budget: Any,
) -> None:
    """Raise `AssertionError`, with the doctor's report, if the environment has a certain fault.

    With `strict`, a suspicion fails too. `ignore` lists the kinds of finding that you accept.
    `steps`, `seconds` and `patience` are as for `mt.diagnose`.

    >>> import marl_teach as mt
    >>> mt.assert_healthy(mt.envs.TicTacToe, steps=500)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    if unknown := [kind for kind in ignore if kind not in KINDS]:
        raise ValueError(f"{unknown[0]!r} is not a kind of finding. They are: {', '.join(KINDS)}.")
    report = examine(make_env, seed, **budget)
    report.findings = [finding for finding in report.findings if finding.kind not in ignore]
    if not report.healthy or (strict and report.findings):
        raise AssertionError(str(report))
