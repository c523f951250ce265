"""Faults that play cannot prove, because some correct game would behave in just the same way."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from marl_teach.arena.driver import Agent
from marl_teach.doctor.experiments.recorded_runs import Run
from marl_teach.doctor.report.findings import Finding

LONG_STREAK = 10  # turns in a row


def suspect(kind: str, summary: str, expected: str, actual: str, run: Run, step: int) -> Finding:
    """A finding that is not certain, at one step of a run."""
    finding = Finding(kind, summary, expected, actual, False, seed=run.seed, step=step)
    finding._actions = run.actions
    return finding


def never_ends(runs: list[Run], enough: int) -> Finding | None:
    """Suspect it if no way of playing reached an ending, even in `enough` steps."""
    longest = max(runs, key=lambda run: len(run.actions))
    steps = len(longest.actions)
    if steps < enough or any(run.ended or run.broke for run in runs):
        return None
    for step, moment in enumerate(longest.moments):
        if moment.ending:  # some agents do finish, so the trouble is with the rest
            summary = f"No episode ended, although {next(iter(moment.ending))} finished."
            return suspect("never-ends", summary, "an ending", "agents left playing", longest, step)
    summary = "No episode ended, however it was played, and no time limit is registered."
    expected, actual = "terminated or truncated, in the end", f"neither in {steps:,} steps"
    return suspect("never-ends", summary, expected, actual, longest, min(steps, 200))


def _streaks(run: Run) -> Iterator[tuple[Agent, int, int]]:
    """Each stretch of turns that one agent took: who, after how many actions, and how many."""
    movers = [next(iter(moment.allowed)) for moment in run.moments[: len(run.actions)]]
    step = 0
    for agent, turns in groupby(movers):
        length = len(list(turns))
        yield agent, step, length
        step += length


def never_hands_over(runs: list[Run]) -> bool:
    """Whether no episode had more than one agent move."""
    return all(len(list(_streaks(run))) <= 1 for run in runs)


def turn_not_advanced(runs: list[Run]) -> Finding | None:
    """In an AEC game, suspect it if an agent never moves, or if one keeps the turn for good."""
    moves: Counter[Agent] = Counter()
    stuck = []
    for run in runs:
        streaks = list(_streaks(run))
        for agent, _, length in streaks:
            moves[agent] += length
        if streaks:
            agent, start, length = streaks[-1]
            others = [each for each in run.cast if each != agent]
            gone = {each for moment in run.moments[: start + length] for each in moment.ending}
            if length >= LONG_STREAK and not gone.issuperset(others):
                stuck.append((run, agent, start, length))

    longest = max(runs, key=lambda run: len(run.actions))
    idle = [agent for agent in longest.cast if not moves[agent]]
    if idle and len(longest.actions) >= len(longest.cast):
        agent, start, _ = max(_streaks(longest), key=lambda streak: streak[2])
        summary = f"{idle[0]} never gets a turn, in any episode."
        actual = f"only {', '.join(map(str, moves))} moved"
        expected = "every agent moves"
        finding = suspect("turn-not-advanced", summary, expected, actual, longest, start + 1)
    elif len(stuck) >= 2:
        run, agent, start, length = stuck[0]
        summary = f"{agent} keeps the turn for the rest of the episode."
        expected, actual = "agent_selection moves on", f"{length} turns in a row"
        finding = suspect("turn-not-advanced", summary, expected, actual, run, start + 1)
    else:
        return None
    finding.agent, finding.key = agent, "agent_selection"
    return finding
