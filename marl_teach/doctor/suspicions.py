"""Faults that no single call shows, and that some correct game would share.

The first few are probed by breaking the rules on purpose, on instances that are then thrown away.
The last two, `never_ends` and `turn_not_advanced`, are patterns in all the episodes together.
"""

import math
import numbers
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from marl_teach.arena.driver import SOLO, Agent, drive
from marl_teach.doctor import inspection
from marl_teach.doctor.checked_env import CheckedEnv
from marl_teach.doctor.findings import Fault, Finding, brief
from marl_teach.doctor.rollouts import Instances
from marl_teach.doctor.trajectories import DictSnapshot, Trajectory, difference, freeze, same, thaw
from marl_teach.drawing.pictures import plain

MARKER = 0.0123  # an amount that no game pays
_HOLDS_REWARDS = re.compile(r"(?!.*(cumul|total|sum|pending)).*(rew|pay|bonus)", re.I)


def stale_rewards(instances: Instances, run: Trajectory, steps: int) -> Finding | None:
    """Add a marker to each reward that the environment keeps after paying it. Is that paid later?

    A game that really pays the same amount twice works it out twice, which erases the marker.
    """
    with instances.fresh() as checked:
        checked.begin(run.seed)
        at_reset = {(name, agent): home[key] for name, agent, home, key in _slots(checked)}
        marked: dict[Agent, str] = {}
        for step in checked.follow(run, min(steps, len(run.timesteps) - 1), exactly=False):
            for agent, paid in checked.now.reward.items():
                usual = run.timesteps[step].reward.get(agent)
                if agent in marked and _has_marker(paid, usual):
                    place = f"self.{marked[agent]}"
                    summary = f"What was left in {place} by one step is paid again later."
                    expected = "a reward that does not depend on the old entry"
                    actual = f"{usual:g}, which includes it"
                    return run.suspect(step, "stale-rewards", summary, expected, actual, agent)
            if step == 3 and not any(_slots(checked)):
                break
            for name, agent, home, key in _slots(checked):
                value = home[key]
                is_paid = value != 0 and value == checked.now.reward.get(agent)
                if is_paid and value != at_reset.get((name, agent)):  # or else it is a setting
                    home[key], marked[agent] = value + MARKER, name
    return None


def _has_marker(paid: Any, usual: Any) -> bool:
    if not (isinstance(paid, float) and isinstance(usual, float)):
        return False
    return any(math.isclose(paid - usual, times * MARKER, abs_tol=1e-4) for times in range(1, 9))


def _slots(checked: CheckedEnv) -> Iterator[tuple[str, Agent, dict[Any, Any], Any]]:
    """Where the environment seems to keep rewards: the name, whose, and the dict and key."""
    attributes = vars(inspection.unwrapped(checked.env))
    for name, value in list(attributes.items()):
        if _HOLDS_REWARDS.match(name):
            if isinstance(value, numbers.Real) and checked.api == "gymnasium":
                yield name, SOLO, attributes, name
            elif isinstance(value, dict):
                agents = [agent for agent in value if isinstance(value[agent], numbers.Real)]
                yield from ((name, agent, value, agent) for agent in agents)


def reward_overflow(instances: Instances, env: Any, runs: list[Trajectory]) -> Finding | None:
    """Hold the game's small integers in int64. If a reward changes, it had wrapped round."""
    holds_small = any(_is_small(part) for _, part in inspection.parts(env))
    rewards = _all_rewards(runs)
    is_win_or_lose = len(rewards) <= 3 and all(each == "NaN" or abs(each) <= 1 for each in rewards)
    if is_win_or_lose or not (holds_small or any(map(_is_small, runs[0].actions[:1]))):
        return None
    with instances.fresh() as spare:
        for run in runs:
            steps = _until_rewards_differ(spare, run)
            if not steps:
                continue
            wide = _replay_recast(instances, run, steps, np.int64)
            if step := _first_other_reward(run, wide):
                if _first_other_reward(run, _replay_recast(instances, run, step, None)):
                    return None  # copying the arrays is enough to change this game
                summary = "A reward changes when the game's 8-bit and 16-bit integers are widened."
                right, wrong = (brief([*r.timesteps[step].reward.values()]) for r in (wide, run))
                expected = f"{right}, as with int64"
                return run.suspect(step, "reward-overflow", summary, expected, wrong)
    return None


def _all_rewards(runs: list[Trajectory]) -> set[Any]:
    return {reward for run in runs for reward in run.rewards()}


def _replay_recast(instances: Instances, run: Trajectory, steps: int, dtype: Any) -> Trajectory:
    """Replay while the masks allow, with the small integers recast before each step."""
    run = replace(run, actions=[_recast(dtype, action) for action in run.actions])
    with instances.fresh() as checked:
        checked.begin(run.seed)
        for _ in checked.follow(run, steps, exactly=False):
            _recast_attributes(dtype, checked.env)
    return checked.run


def _until_rewards_differ(spare: CheckedEnv, run: Trajectory) -> int:
    """How many steps of a run are worth checking in int64; 0 if it pays the same to its end.

    The driver checks nothing, and so is quick enough to replay every step that was played.
    """
    try:
        driver = spare.call("step", drive, spare.env)
        spare.call("reset", driver.reset, run.seed)
        for step, timestep in enumerate(run.timesteps[1:], 1):
            spare.budget.check_time()
            _recast_attributes(np.int64, spare.env)
            spare.call("step", driver.step, _recast(np.int64, run.actions[step - 1]))
            if _rewards_differ(timestep.reward, driver.rewards):
                return step
    except Fault:  # the game has another fault, which only checked play gets past
        return len(run.actions)
    return 0


def _is_small(value: Any) -> bool:
    is_numpy = isinstance(value, np.ndarray | np.generic)
    return is_numpy and value.dtype.kind in "iu" and value.itemsize <= 2


def _recast(dtype: Any, value: Any) -> Any:
    """A copy, of this dtype if any, of a small integer or of a dict or list that has some."""
    if type(value) is dict and any(map(_is_small, value.values())):
        return {key: _recast(dtype, item) for key, item in value.items()}
    if type(value) is list and any(map(_is_small, value)):
        return [_recast(dtype, item) for item in value]
    return value.astype(dtype or value.dtype) if _is_small(value) else value


def _recast_attributes(dtype: Any, env: Any) -> None:
    attributes = vars(inspection.unwrapped(env))
    attributes.update({name: _recast(dtype, value) for name, value in attributes.items()})


def _first_other_reward(run: Trajectory, other: Trajectory) -> int | None:
    """The first step that pays otherwise, if until then both runs showed the same numbers."""
    for step, (ours, theirs) in enumerate(zip(run.timesteps, other.timesteps, strict=False)):
        if _rewards_differ(ours.reward, theirs.reward):
            return step
        if _numbers(ours.observation) != _numbers(theirs.observation):
            break
    return None


def _rewards_differ(ours: dict[Agent, Any], theirs: dict[Agent, Any]) -> bool:
    changes = (difference(reward, theirs.get(agent, reward)) for agent, reward in ours.items())
    return any(change and not change.is_rounding for change in changes)


def _numbers(observations: dict[Agent, Any]) -> Any:
    return plain([thaw(frozen) for frozen in observations.values()])


def observation_constant(instances: Instances, runs: list[Trajectory]) -> Finding | None:
    """Suspect an observation that never changes, unless the game has no state to show.

    In a bandit, the same action with the same random numbers pays the same whenever it is played.
    """
    turns = len(runs[0].agents) if runs[0].api == "aec" else 1  # a round is one joint action
    played = [run for run in runs if len(run.timesteps) > 1 + turns]
    if not played or any(map(_observation_changes, runs)):
        return None
    by_variety = sorted(played, key=lambda run: -len({freeze(m.reward) for m in run.timesteps}))
    summary = "The observation never changes during an episode, though the game's state does."
    for run in [*by_variety[:2], *played[:4]]:
        if step := _reward_depends_on_history(instances, run, turns):
            actual = "the same one, while the same action earns different rewards"
            return run.suspect(step, "observation-constant", summary, "a new one", actual)
    lengths = {len(run.actions) for run in runs if run.ended}
    if len(_all_rewards(runs)) == 1 and (
        len(lengths) > 1 or _actions_move_state(instances, played)
    ):
        actual = "the same one, and always the same reward"
        return played[0].suspect(1, "observation-constant", summary, "a new one", actual)
    return None


def _observation_changes(run: Trajectory) -> bool:
    """A mask does not count: it changes when the game ends, even if nothing else does."""
    first: dict[Agent, Any] = {}
    for timestep in run.timesteps:
        for agent, frozen in timestep.observation.items():
            if isinstance(frozen, DictSnapshot):
                frozen = [item for item in frozen if item[0] != "action_mask"]
            if not same(first.setdefault(agent, frozen), frozen):
                return True
    return False


def _reward_depends_on_history(instances: Instances, run: Trajectory, turns: int) -> int | None:
    """A step whose reward changes if its round, with its random numbers, is moved to the start."""
    timesteps = run.timesteps
    last_steps = {freeze(each.reward): step for step, each in enumerate(timesteps) if step > turns}
    starts = {step - turns for step in sorted(last_steps.values())[-8:]}
    with instances.fresh() as checked:
        checked.begin(run.seed)
        replaying = checked.follow(run, max(starts))
        saved = {step: inspection.Generators(checked.env) for step in replaying if step in starts}
        for start, generators in saved.items():
            sooner = [each.allowed for each in timesteps].index(timesteps[start].allowed)
            checked.replay(run, sooner)
            generators.copy_to(checked.env)
            for step in range(start, start + turns):
                if not checked.acting or checked.now.allowed != timesteps[step].allowed:
                    break
                checked.advance(run.actions[step])
            else:
                if not checked.run.broke and checked.now.reward != timesteps[start + turns].reward:
                    return start + turns
    return None


def _actions_move_state(instances: Instances, runs: list[Trajectory]) -> bool:
    """Whether other actions, after the same seed, leave the game's attributes otherwise."""
    states, steps = set(), min(10, *(len(run.actions) for run in runs[:3]))
    for run in runs[:3]:
        with instances.fresh() as checked:
            checked.replay(replace(run, seed=0), steps)
            states.add(freeze(inspection.state(checked.env)))
    return len(states) > 1


class _Outcome(NamedTuple):
    """What a move did."""

    reward: Any
    ending: tuple[bool, bool] | None
    stood_still: bool
    rewards_of_others: frozenset[Any]  # in a game of turns


class _Move(NamedTuple):
    """One agent's choice under a simple mask."""

    run: Trajectory
    step: int  # how many actions came before it
    agent: Agent
    action: int
    allowed: tuple[int, ...]

    @property
    def was_completed(self) -> bool:
        return self.step + 1 < len(self.run.timesteps)

    @property
    def outcome(self) -> _Outcome:
        agent, (before, after) = self.agent, self.run.timesteps[self.step : self.step + 2]
        stood_still = same(before.observation.get(agent), after.observation.get(agent))
        others = [r for who, r in after.reward.items() if who != agent and self.run.api == "aec"]
        ending = after.ending.get(agent)
        return _Outcome(after.reward.get(agent), ending, stood_still, frozenset(others))


def _masked_moves(*runs: Trajectory) -> Iterator[_Move]:
    for run in runs:
        for step, (timestep, action) in enumerate(zip(run.timesteps, run.actions, strict=False)):
            for agent, allowed in timestep.allowed.items():
                choice = action.get(agent) if isinstance(action, dict) else action
                if allowed and isinstance(choice, np.integer):
                    yield _Move(run, step, agent, int(choice), allowed[0])


def _play_illegal_moves(instances: Instances, runs: list[Trajectory]) -> Iterator[_Move]:
    """Play a few actions that the mask forbids, to learn how this game treats an illegal move."""
    tried: Counter[int] = Counter()
    with instances.fresh() as judge:
        spaces_by_agent = {a: judge.space("action_space", a) for a in judge.known or [SOLO]}
    for run in runs[:40]:
        for _, step, agent, _, allowed in _masked_moves(run):
            space = spaces_by_agent.get(agent)
            if step > 100 or tried.total() == 10 or not isinstance(space, spaces.Discrete):
                break
            forbidden = [index for index in set(range(space.n)) - set(allowed) if tried[index] < 2]
            if not forbidden:
                continue
            index = min(forbidden, key=lambda each: tried[each])
            tried[index] += 1
            with instances.fresh() as checked:
                checked.replay(run, step)
                if len(checked.run.actions) == step and agent in checked.acting:
                    usual, choice = run.actions[step], space.start + index
                    checked.advance(usual | {agent: choice} if run.api == "parallel" else choice)
                    yield _Move(checked.run, step, agent, int(choice), allowed)


def punished_as_illegal(instances: Instances, runs: list[Trajectory]) -> Finding | None:
    """Suspect the mask if a move that it allows is treated just like one that it forbids."""
    moves = [(move, move.outcome) for move in _masked_moves(*runs) if move.was_completed]
    rewards = Counter(outcome.reward for _, outcome in moves)
    fines = {reward for reward in rewards if isinstance(reward, float) and reward < 0}
    if not fines:
        return None
    illegal = list(_play_illegal_moves(instances, runs))
    punishments = {move.outcome for move in illegal if not move.run.broke}
    if not any(outcome.reward in fines for outcome in punishments):
        if any(move.run.broke for move in illegal):
            return None  # this game refuses an illegal move, and does not fine it
        # With nothing to compare, the best sign is the worst fine, for a move that does nothing.
        worst = min(fines)
        punishments = {o for _, o in moves if o.reward == worst and o.stood_still and not o.ending}
    rewards_by_action = defaultdict(set)
    for move, outcome in moves:
        rewards_by_action[move.action].add(outcome.reward)
    for (run, step, agent, action, _), outcome in moves:
        if outcome in punishments and outcome.reward in fines:
            if rewards[outcome.reward] > len(moves) / 2 or len(rewards_by_action[action]) == 1:
                continue  # that is just what a step, or this action, costs
            summary = f"The mask allows action {action}, which is punished as if it were illegal."
            expected, actual = "the outcome of a legal move", f"a reward of {outcome.reward:g}"
            return run.suspect(step + 1, "mask-allows-illegal", summary, expected, actual, agent)
    return None


def refused_as_illegal(instances: Instances, runs: list[Trajectory], crash: Finding) -> bool:
    """Blame the mask for a crash, if forbidden moves crash alike and the move is fine elsewhere."""
    run = crash._run
    fatal = {move.action for move in _masked_moves(run) if not move.was_completed}
    fine = {move.action for move in _masked_moves(*runs) if move.was_completed}
    if not (fatal and fatal <= fine):
        return False
    crashes = [move.run.crash for move in _play_illegal_moves(instances, runs)]
    if not any(each and each.origin == run.crash.origin for each in crashes):
        return False
    crash.kind = "mask-allows-illegal"
    crash.summary = (
        f"The mask allows action {brief(run.actions[-1])}, "
        "but step() fails on it just as it does on actions that the mask forbids."
    )
    return True


LONG_STREAK = 10  # turns in a row


def never_ends(runs: list[Trajectory], enough: int) -> Finding | None:
    """Suspect it if no way of playing reached an ending, even in `enough` steps."""
    longest = max(runs, key=lambda run: len(run.actions))
    steps = len(longest.actions)
    if steps < enough or any(run.ended or run.broke for run in runs):
        return None
    for step, timestep in enumerate(longest.timesteps):
        if timestep.ending:  # some agents do finish, so the trouble is with the rest
            summary = f"No episode ended, although {next(iter(timestep.ending))} finished."
            return longest.suspect(step, "never-ends", summary, "an ending", "agents left playing")
    summary = "No episode ended, however it was played, and no time limit is registered."
    expected, actual = "terminated or truncated, in the end", f"neither in {steps:,} steps"
    return longest.suspect(min(steps, 200), "never-ends", summary, expected, actual)


def _streaks(run: Trajectory) -> list[tuple[Agent, int, int]]:
    """Each streak of turns that one agent took: who, after how many actions, and how many."""
    movers = [next(iter(timestep.allowed)) for timestep in run.timesteps[: len(run.actions)]]
    streaks, step = [], 0
    for agent, turns in groupby(movers):
        length = len(list(turns))
        streaks.append((agent, step, length))
        step += length
    return streaks


def _finished_before(run: Trajectory, step: int) -> set[Agent]:
    return {agent for timestep in run.timesteps[:step] for agent in timestep.ending}


def never_hands_over(runs: list[Trajectory]) -> bool:
    """Whether no episode had more than one agent move."""
    return all(len(_streaks(run)) <= 1 for run in runs)


def turn_not_advanced(runs: list[Trajectory]) -> Finding | None:
    """In an AEC game, suspect it if an agent never moves, or if one keeps the turn for good."""
    finding = _never_moves(runs) or _keeps_the_turn(runs) or _moves_only_once(runs)
    if finding:
        finding.key = "agent_selection"
    return finding


def _never_moves(runs: list[Trajectory]) -> Finding | None:
    movers = dict.fromkeys(agent for run in runs for agent, _, _ in _streaks(run))
    run = max(runs, key=lambda run: len(run.actions))
    idle = [agent for agent in run.agents if agent not in movers]
    if not idle or len(run.actions) < len(run.agents):
        return None
    agent, start, _ = max(_streaks(run), key=lambda streak: streak[2])
    summary = f"{idle[0]} never gets a turn, in any episode."
    actual = f"only {', '.join(map(str, movers))} moved"
    return run.suspect(start + 1, "turn-not-advanced", summary, "every agent moves", actual, agent)


def _keeps_the_turn(runs: list[Trajectory]) -> Finding | None:
    stuck = []
    for run in runs:
        for agent, start, length in _streaks(run)[-1:]:
            waiting = set(run.agents) - {agent} - _finished_before(run, start + length)
            if length >= LONG_STREAK and waiting:
                stuck.append((run, agent, start, length))
    if len(stuck) < 2:
        return None
    run, agent, start, length = stuck[0]
    summary = f"{agent} keeps the turn for the rest of the episode."
    expected, actual = "agent_selection moves on", f"{length} turns in a row"
    return run.suspect(start + 1, "turn-not-advanced", summary, expected, actual, agent)


def _moves_only_once(runs: list[Trajectory]) -> Finding | None:
    """Suspect it if an agent stays in the game while the others play on."""
    later = [timestep for run in runs for timestep in run.timesteps[len(run.agents) :]]
    moved_later = {agent for timestep in later for agent in timestep.allowed}
    long_runs = [run for run in runs if len(run.actions) >= len(run.agents) + 2]
    for agent in [agent for agent in runs[0].agents if agent not in moved_later]:
        waits = [r for r in long_runs if agent not in _finished_before(r, len(r.agents) + 2)]
        if len(waits) >= 2:
            run, step = waits[0], len(waits[0].agents) + 1
            summary = f"{agent} moves in the opening round, and never again in any episode."
            expected, actual = "the turn comes round", f"{len(run.actions)} turns without that"
            return run.suspect(step, "turn-not-advanced", summary, expected, actual, agent)
    return None
