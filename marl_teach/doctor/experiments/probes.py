"""Experiments that break the rules on purpose, on instances that are then thrown away."""

import math
import numbers
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from gymnasium import spaces

from marl_teach.arena.driver import SOLO, Agent
from marl_teach.doctor import interface
from marl_teach.doctor.calls.checked_env import CheckedEnv
from marl_teach.doctor.experiments.instances import Instances
from marl_teach.doctor.experiments.recorded_runs import Run
from marl_teach.doctor.experiments.snapshots import same
from marl_teach.doctor.experiments.suspicions import suspect
from marl_teach.doctor.report.findings import Finding
from marl_teach.doctor.report.wording import brief

DYE = 0.0123  # an amount that no game pays
_HOLDS_REWARDS = re.compile(r"(?!.*(cumul|total|sum|pending)).*(rew|pay|bonus)", re.I)


def stale_rewards(instances: Instances, run: Run, steps: int) -> Finding | None:
    """Add a dye to each reward that the environment keeps after paying it. Does it come out again?

    A game that really pays the same amount twice works it out twice, and so washes the dye away.
    """
    with instances.fresh() as checked:
        checked.begin(run.seed)
        at_reset = {(name, agent): home[key] for name, agent, home, key in _slots(checked)}
        dyed: dict[Agent, str] = {}
        for step, action in enumerate(run.actions[: min(steps, len(run.moments) - 1)], 1):
            has_no_slot = step == 4 and not any(_slots(checked))
            if has_no_slot or not same(checked.now.allowed, run.moments[step - 1].allowed):
                break
            checked.advance(action)
            for agent, paid in checked.now.reward.items():
                usual = run.moments[step].reward.get(agent)
                if agent in dyed and _is_dyed(paid, usual):
                    summary = (
                        f"What was left in self.{dyed[agent]} by one step is paid again later."
                    )
                    expected = "a reward that does not depend on the old entry"
                    actual = f"{usual:g}, which includes it"
                    finding = suspect("stale-rewards", summary, expected, actual, run, step)
                    finding.agent = None if checked.api == "gymnasium" else agent
                    return finding
            for name, agent, home, key in _slots(checked):
                value = home[key]
                is_paid = value != 0 and value == checked.now.reward.get(agent)
                if is_paid and value != at_reset.get((name, agent)):  # or else it is a setting
                    home[key], dyed[agent] = value + DYE, name
    return None


def _is_dyed(paid: Any, usual: Any) -> bool:
    if not (isinstance(paid, float) and isinstance(usual, float)):
        return False
    return any(math.isclose(paid - usual, times * DYE, abs_tol=1e-4) for times in range(1, 9))


def _slots(checked: CheckedEnv) -> Iterator[tuple[str, Agent, dict[Any, Any], Any]]:
    """Where the environment seems to keep rewards: the name, whose, and the dict and key."""
    attributes = vars(interface.core(checked.env))
    for name, value in list(attributes.items()):
        if _HOLDS_REWARDS.match(name):
            if isinstance(value, numbers.Real) and checked.api == "gymnasium":
                yield name, SOLO, attributes, name
            elif isinstance(value, dict):
                agents = [agent for agent in value if isinstance(value[agent], numbers.Real)]
                yield from ((name, agent, value, agent) for agent in agents)


def _masked_moves(run: Run) -> Iterator[tuple[int, Agent, list[int]]]:
    """Each time that an agent chose under a simple mask: the step, who, and what was allowed."""
    for step, moment in enumerate(run.moments[: len(run.actions)]):
        for agent, allowed in moment.allowed.items():
            if isinstance(allowed, list):
                yield step, agent, allowed


def _outcome(run: Run, step: int, agent: Agent, api: str) -> tuple[Any, ...]:
    """What a move did: its pay, any ending, whether things stood still, and what others got."""
    before, after = run.moments[step : step + 2]
    stood_still = same(before.observation.get(agent), after.observation.get(agent))
    others = {pay for who, pay in after.reward.items() if who != agent and api == "aec"}
    return after.reward.get(agent), after.ending.get(agent), stood_still, frozenset(others)


def _disobey(instances: Instances, runs: list[Run]) -> Iterator[tuple[CheckedEnv, int, Agent]]:
    """Play a few actions that the mask forbids, to learn how this game treats an illegal move."""
    tried: Counter[int] = Counter()
    with instances.fresh() as judge:
        spaces_by_agent = {a: judge.space("action_space", a) for a in judge.known or [SOLO]}
    for run in runs[:40]:
        for step, agent, allowed in _masked_moves(run):
            space = spaces_by_agent.get(agent)
            if step > 100 or tried.total() == 10 or not isinstance(space, spaces.Discrete):
                break
            forbidden = [index for index in set(range(space.n)) - set(allowed) if tried[index] < 2]
            if not forbidden:
                continue
            tried[index := min(forbidden, key=lambda each: tried[each])] += 1
            with instances.fresh() as checked:
                instances.replay(checked, run, step)
                if len(checked.run.actions) == step and agent in checked.acting:
                    usual, choice = run.actions[step], space.start + index
                    checked.advance(
                        usual | {agent: choice} if checked.api == "parallel" else choice
                    )
                    yield checked, step, agent


def _choice(run: Run, step: int, agent: Agent) -> Any:
    action = run.actions[step]
    return action[agent] if isinstance(action, dict) else action


def punished_as_illegal(instances: Instances, runs: list[Run], api: str) -> Finding | None:
    """Suspect the mask if a move that it allows is treated just like one that it forbids."""
    moves = [
        (run, step, agent, _outcome(run, step, agent, api))
        for run in runs
        for step, agent, _ in _masked_moves(run)
        if step + 1 < len(run.moments)
    ]
    outcomes = Counter(outcome for *_, outcome in moves)
    pays = [outcome[0] for outcome in outcomes if isinstance(outcome[0], float)]
    if not pays or min(pays) >= 0:
        return None
    disobeyed = [(checked.run, step, agent) for checked, step, agent in _disobey(instances, runs)]
    punishments = {_outcome(*move, api) for move in disobeyed if not move[0].broke}
    if not any(outcome[0] in pays and outcome[0] < 0 for outcome in punishments):
        if any(run.broke for run, _, _ in disobeyed):
            return None  # this game refuses an illegal move, and does not fine it
        # With nothing to compare, the best sign is the worst fine, for a move that does nothing.
        punishments |= {
            each for each in outcomes if each[0] == min(pays) and each[2] and not each[1]
        }
    results = defaultdict(set)
    for run, step, agent, outcome in moves:
        results[int(_choice(run, step, agent))].add(outcome[0])
    for run, step, agent, outcome in moves:
        pay = outcome[0]
        if outcome in punishments and isinstance(pay, float) and pay < 0:
            is_usual = sum(n for each, n in outcomes.items() if each[0] == pay) > len(moves) / 2
            if is_usual or len(results[int(_choice(run, step, agent))]) == 1:
                continue  # that is just what a step, or this action, costs
            action = _choice(run, step, agent)
            summary = f"The mask allows action {action}, which is punished as if it were illegal."
            expected, actual = "the outcome of a legal move", f"a reward of {pay:g}"
            finding = suspect("mask-allows-illegal", summary, expected, actual, run, step + 1)
            finding.agent = None if api == "gymnasium" else agent
            return finding
    return None


def refused_as_illegal(
    instances: Instances, run: Run, runs: list[Run], crash: Finding
) -> Finding | None:
    """Blame the mask for a crash, if forbidden moves crash alike and the move is fine elsewhere."""
    step = len(run.actions) - 1
    movers = [agent for at, agent, _ in _masked_moves(run) if at == step]
    fine = {
        int(_choice(each, at, agent))
        for each in runs
        for at, agent, _ in _masked_moves(each)
        if at + 1 < len(each.moments)
    }
    if run.crash is None or not movers or any(_choice(run, step, a) not in fine for a in movers):
        return None
    crashes = [checked.run.crash for checked, _, _ in _disobey(instances, runs)]
    if not any(each and each.origin == run.crash.origin for each in crashes):
        return None
    crash.kind = "mask-allows-illegal"
    crash.summary = (
        f"The mask allows action {brief(run.actions[step])}, "
        "but step() fails on it just as it does on actions that the mask forbids."
    )
    return crash
