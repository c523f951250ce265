"""Faults that play cannot prove, because some correct game would behave in just the same way."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from marl_teach.arena.driver import Agent
from marl_teach.doctor.experiments.recorded_runs import Run, suspect
from marl_teach.doctor.report.findings import Finding

LONG_STREAK = 10  # turns in a row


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
    """Each streak of turns that one agent took: who, after how many actions, and how many."""
    movers = [next(iter(moment.allowed)) for moment in run.moments[: len(run.actions)]]
    step = 0
    for agent, turns in groupby(movers):
        length = len(list(turns))
        yield agent, step, length
        step += length


def never_hands_over(runs: list[Run]) -> bool:
    """Whether no episode had more than one agent move."""
    return all(len(list(_streaks(run))) <= 1 for run in runs)


def _moves_only_once(runs: list[Run]) -> tuple[Run, Agent] | None:
    """An agent that stays in the game while others play on, and a run that shows it."""
    moved_later = {a for run in runs for each in run.moments[len(run.cast) :] for a in each.allowed}
    for agent in runs[0].cast:
        waits = [
            run
            for run in runs
            if agent not in moved_later and len(run.actions) >= len(run.cast) + 2
            if not any(agent in moment.ending for moment in run.moments[: len(run.cast) + 2])
        ]
        if len(waits) >= 2:
            return waits[0], agent
    return None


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
    elif opener := _moves_only_once(runs):
        run, agent = opener
        summary = f"{agent} moves in the opening round, and never again in any episode."
        expected, actual = "the turn comes round", f"{len(run.actions)} turns without that"
        step = len(run.cast) + 1
        finding = suspect("turn-not-advanced", summary, expected, actual, run, step)
    else:
        return None
    finding.agent, finding.key = agent, "agent_selection"
    return finding
