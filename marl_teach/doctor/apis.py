"""What `reset` and `step` must do in each API: Gymnasium, Parallel and AEC."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from marl_teach.arena.driver import SOLO, Agent, joint_agents
from marl_teach.doctor import inspection, validation
from marl_teach.doctor.budget import Budget
from marl_teach.doctor.checked_env import FIVE, CheckedEnv, old_step
from marl_teach.doctor.findings import Fault, Finding, brief, describe
from marl_teach.doctor.trajectories import freeze
from marl_teach.doctor.validation import as_number
from marl_teach.envs.base.masks import find_mask


class CheckedGymnasium(CheckedEnv):
    """A Gymnasium environment. `SOLO` observes and acts.

    In lbforaging's form, the spaces are tuples with a part for each of several agents, and the
    reward is a list. As in the driver, the first step shows whether a game has that form.
    """

    api = "gymnasium"

    def __init__(self, env: Any, budget: Budget) -> None:
        super().__init__(env, budget)
        self._seats = joint_agents(env)
        self._is_joint: bool | None = None if self._seats else False

    def _reset(self, seed: int | None) -> None:
        observation, info = self.two_values(self.call_reset(seed))
        self.record_observation(SOLO, observation, info, acts=True)

    def _step(self, action: Any) -> None:
        result = self.call("step", self.env.step, action)
        observation, reward, terminated, truncated, info = self.five_values(result)
        if self._is_joint is None:
            self._is_joint = self._is_by_seat(reward)
        if self._is_joint:
            flags = zip(self._seats, self._each(terminated), self._each(truncated), strict=True)
            finished = sum(self.read_flags(*each) for each in flags) == len(self._seats)
        else:
            finished = self.read_flags(SOLO, terminated, truncated)
        self.record_observation(SOLO, observation, info, acts=not finished)
        for agent, each in self._rewards(reward):
            self.record_reward(agent, each)

    def _rewards(self, reward: Any) -> list[tuple[Agent, Any]]:
        if not self._is_joint:
            return [(SOLO, reward)]
        if not self._is_by_seat(reward):
            summary = f"The reward is {describe(reward)}, not one number for each agent."
            expected = f"a list of {len(self._seats)} numbers, as in the first step"
            cure = "Return a list with a number for each agent, on every branch of step."
            raise Fault(Finding("reward-type", summary, expected, describe(reward), cure=cure))
        return list(zip(self._seats, reward, strict=True))

    def _mask_in(self, observation: Any, info: Any) -> Any:
        mask = find_mask(observation, info)
        if mask is None and self._seats and self._is_by_seat(observation):
            masks = tuple(map(find_mask, observation))
            return masks if any(each is not None for each in masks) else None
        return mask

    def _is_by_seat(self, value: Any) -> bool:
        is_array = isinstance(value, np.ndarray) and value.ndim > 0
        return (is_array or isinstance(value, list | tuple)) and len(value) == len(self._seats)

    def _each(self, flag: Any) -> Any:
        """A flag for each seat, from a list of them or from one for all."""
        return flag if self._is_by_seat(flag) else [flag] * len(self._seats)


class CheckedParallel(CheckedEnv):
    """A Parallel game."""

    api = "parallel"
    _latest: Any = None  # the dict of observations that was last handed out

    def combine(self, choices: dict[Agent, Any]) -> Any:
        """`step` takes the whole dict."""
        return choices

    def _reset(self, seed: int | None) -> None:
        observations, infos = self.two_values(self.call_reset(seed))
        self._live = self.live_agents()
        self.require(validation.check_keys("observations", observations, self._live, self.known))
        self.note(validation.check_keys("infos", infos, self._live, self.known))
        for agent in self._live:
            self._record_observation(agent, observations[agent], infos.get(agent, {}), acts=True)
        self._hold_if_reused(observations)

    def _step(self, action: Any) -> None:
        names = ["observations", "rewards", "terminations", "truncations", "infos"]
        result = self.five_values(self.call("step", self.env.step, action))
        for name, entries in zip(names, result, strict=True):
            if not isinstance(entries, Mapping):
                summary = f"The {name} that step() returned are not a dict by agent."
                raise Fault(Finding("step-return", summary, "a dict", describe(entries), key=name))
        observations, rewards, terminations, truncations, infos = result
        played, self._live = self._live, self.live_agents()

        for agent in played:
            if agent not in self._live and agent not in terminations and agent not in truncations:
                raise Fault(self._left_early(agent, "no entry in terminations or truncations"))
        for name, entries in zip(names, result, strict=True):
            needed = played + self._live if name == "observations" else played
            finding = validation.check_keys(name, entries, dict.fromkeys(needed), self.known)
            if finding and all(agent in entries for agent in needed):
                finding.certain = False  # parallel_api_test only warns of an extra key
            self.require(finding)

        for agent in dict.fromkeys(played + self._live):  # a newcomer need only have an observation
            flags = terminations.get(agent, False), truncations.get(agent, False)
            finished = self.read_flags(agent, *flags)
            if finished and agent in self._live:
                summary = f"{agent} has finished, but is still in `agents`."
                raise _not_removed(agent, self._live, summary)
            if not finished and agent not in self._live:
                raise Fault(self._left_early(agent, "both flags are False"))
            self._record_observation(agent, observations[agent], infos.get(agent, {}), not finished)
            self.record_reward(agent, rewards.get(agent, 0))
        self._hold_if_reused(observations)

    def _hold_if_reused(self, observations: Any) -> None:
        """One dict that is filled again spoils what was stored, even if its entries are new."""
        if observations is self._latest:
            self._observations.held.append((None, observations, freeze(observations)))
        self._latest = observations

    def _record_observation(self, agent: Agent, observation: Any, info: Any, acts: bool) -> None:
        # A turn-based game dressed up as a Parallel one ignores all but the mover's action.
        inner = inspection.unwrapped(self.env)
        takes_turns = isinstance(inner, AECEnv) and not inner.metadata.get("is_parallelizable")
        if acts and takes_turns and inner.agent_selection != agent:
            self.now.allowed[agent], acts = None, False
        self.record_observation(agent, observation, info, acts)

    def _left_early(self, agent: Agent, actual: str) -> Finding:
        summary = f"{agent} left `agents` without being told that it had finished."
        expected = "terminated or truncated True in the step where it leaves"
        return Finding("agent-removed-early", summary, expected, actual, agent=agent)


def _not_removed(agent: Agent, live: list[Agent], summary: str) -> Fault:
    expected, actual = f"agents without {agent}", f"agents is {brief(live)}"
    return Fault(Finding("dead-agent-not-removed", summary, expected, actual), agent)


AEC_DICTS = ("rewards", "_cumulative_rewards", "terminations", "truncations", "infos")


class _Ledger:
    """Our own accounts: last() must report all that `rewards` has paid since its last report."""

    def __init__(self) -> None:
        self.owed: dict[Agent, list[float]] = defaultdict(list)
        self.left_over: dict[Agent, float] = defaultdict(float)  # in `rewards` after a step(None)
        self.reported: dict[Agent, float] = {}
        self._paid: set[Agent] = set()  # who has ever had anything in `rewards`

    def audit(self, agent: Agent, reported: float) -> Finding | None:
        """Settle an agent's account against what last() reported, and name any error."""
        entries, left_over = self.owed.pop(agent, []), self.left_over.pop(agent, 0.0)
        earlier, self.reported[agent] = self.reported.get(agent, 0.0), reported
        owed = sum(entries)
        if any(entries):
            self._paid.add(agent)
        slack = 1e-5 * (sum(map(abs, entries)) + abs(reported)) + 1e-9  # float32 sums round

        def is_about(amount: float) -> bool:
            return abs(reported - amount) <= slack

        if is_about(owed) or not math.isfinite(owed + reported):
            return None
        parts = [0.0, *accumulate(entries), *accumulate(reversed(entries)), *entries]
        certain = True
        if left_over and is_about(owed + left_over):
            kind, summary = "stale-rewards", "A finished agent's step(None) paid old rewards again."
        elif agent in self._paid and is_about(owed + earlier):
            kind = "cumulative-reward-not-cleared"
            summary = f"last() reported again the {earlier:g} that it had already given {agent}."
        elif any(entries) and (any(map(is_about, parts)) or abs(reported) < abs(owed)):
            kind = "rewards-not-accumulated"
            summary = f"Some of what `rewards` paid {agent} never reached last()."
        else:
            kind, certain = "reward-mismatch", any(entries)
            summary = f"last() gave {agent} a reward that `rewards` does not account for."
        expected = f"{owed:g}, the sum of its entries in `rewards` since its previous turn"
        return Finding(kind, summary, expected, f"{reported:g}", certain, agent)


class CheckedAEC(CheckedEnv):
    """An AEC game. A finished agent's step(None) is made as part of the step before it."""

    api = "aec"

    def _reset(self, seed: int | None) -> None:
        self.call_reset(seed)
        self._live, self._ledger = self.live_agents(), _Ledger()
        self._check_attributes()
        self._check_dicts()
        for agent in self._live:  # a game may start with something owed, such as a stake
            self._ledger.owed[agent].append(as_number(self.env._cumulative_rewards[agent]))
        self._next_turn()

    def _step(self, action: Any) -> None:
        if len(self.run.actions) % 2 and self.env is not inspection.unwrapped(self.env):
            self.budget.spent += 1  # reading its dicts through wrappers costs half as much again
        mover = self.env.agent_selection
        self._call_step(action, leaving=None)
        self.check_complaints(mover, self.env.infos[mover])
        rewards = self.env.rewards
        for agent in self._live:
            self.record_reward(agent, rewards[agent])
            self._ledger.owed[agent].append(as_number(rewards[agent]))
        self._next_turn()

    def _next_turn(self) -> None:
        """Let finished agents leave, until it is a live agent's turn or nobody is left."""
        while self._live:
            agent = self.env.agent_selection
            if agent not in self._live:
                raise Fault(self._wrong_selection(agent))
            result = self.call("last", self.env.last)
            if not (isinstance(result, tuple) and len(result) == 5):
                kind = "old-step-api" if isinstance(result, tuple) else "step-return"
                summary = "last() did not return five values."
                raise Fault(Finding(kind, summary, FIVE, brief(result)))
            observation, reward, terminated, truncated, info = result
            finished = self.read_flags(agent, terminated, truncated)
            if finished and observation is None:
                self.note(validation.check_info(info, self.api), agent)
            else:
                self.record_observation(agent, observation, info, acts=not finished)
            self.note(validation.check_reward(reward), agent)
            self.now.last_reward[agent] = freeze(as_number(reward))
            if not self.run.findings.keys() & {"reward-type", "reward-not-finite"}:
                self.note(self._ledger.audit(agent, as_number(reward)))
            if not finished:
                return
            self._leave(agent)

    def _leave(self, agent: Agent) -> None:
        self.budget.spent += 1
        self._closing_turns += 1
        self._call_step(None, leaving=agent)
        if agent in self._live:
            summary = f"{agent} has finished, but is still in `agents` after its step(None)."
            raise _not_removed(agent, self._live, summary)
        for other in self._live:
            reward = as_number(self.env.rewards[other])
            if reward == self.now.reward.get(other):
                self._ledger.left_over[other] += reward
            else:  # some games pay the others when an agent leaves
                self._ledger.owed[other].append(reward)

    def _call_step(self, action: Any, leaving: Agent) -> None:
        before = self._live
        try:
            result = self.call("step", self.env.step, action)
        except Fault as fault:
            raise self._cause_of_crash(fault, before, leaving) from None
        if isinstance(result, tuple) and len(result) == 4:
            self.note(old_step())
        self._check_departures(before, leaving)
        self._check_dicts()

    def _cause_of_crash(self, fault: Fault, before: list[Agent], leaving: Agent) -> Fault:
        """PettingZoo's helpers are often the first to trip over a mistake in the bookkeeping."""
        crash = self.run.crash
        assert crash is not None
        if crash.in_library or crash.origin[0] is KeyError:
            try:
                self._check_departures(before, leaving)
                if leaving is None:
                    self._check_dicts()
                for agent, reward in self.env.rewards.items():
                    self.note(validation.check_reward(reward), agent)
            except Fault as cause:
                cause.finding.line = crash.line
                return cause
        if leaving is None or "reward-type" in self.run.findings:
            return fault
        summary = f"{leaving} has finished, but cannot leave: its step(None) raised an exception."
        expected = "step(None) removes it from `agents`"
        finding = Finding("dead-agent-not-removed", summary, expected, crash.text, agent=leaving)
        finding.line, finding.cure = crash.line, crash.cure
        return Fault(finding)

    def _check_departures(self, before: list[Agent], leaving: Agent) -> None:
        self._live = self.live_agents()
        for agent in before:
            if agent != leaving and agent not in self._live:
                summary = f"{agent} left `agents` before last() had shown it its ending."
                expected = "it stays until its own step(None)"
                actual = f"agents is {brief(self._live)}"
                raise Fault(Finding("agent-removed-early", summary, expected, actual, agent=agent))

    def _check_attributes(self) -> None:
        missing = [name for name in (*AEC_DICTS, "agent_selection") if not hasattr(self.env, name)]
        if "terminations" in missing and hasattr(inspection.unwrapped(self.env), "dones"):
            summary = "The game keeps `dones`, as old PettingZoo did."
            raise Fault(Finding("old-step-api", summary, "terminations and truncations", "dones"))
        if missing:
            names = ", ".join(missing)
            summary = f"reset() did not set {names}."
            raise Fault(Finding("missing-attribute", summary, names, "no such attribute"))

    def _check_dicts(self) -> None:
        for name in AEC_DICTS if self._live else ():
            entries = getattr(self.env, name)
            if not isinstance(entries, (dict, Mapping)):
                summary, actual = f"`{name}` is not a dict by agent.", describe(entries)
                raise Fault(Finding("missing-agent-key", summary, "a dict", actual, key=name))
            if list(entries) != self._live:
                self.require(validation.check_keys(name, entries, self._live, self.known))
        terminations, truncations = self.env.terminations, self.env.truncations
        for agent in self._live:
            if terminations[agent] is not False or truncations[agent] is not False:
                self.read_flags(agent, terminations[agent], truncations[agent])

    def _wrong_selection(self, agent: Any) -> Finding:
        expected, actual = f"one of {brief(self._live)}", brief(agent)
        if agent in self.known and self.run.actions:
            kind = "turn-not-advanced"
            summary = f"The turn went to {agent}, which has left the game."
        else:
            kind = "unknown-agent-key"
            summary = f"agent_selection is {actual}, which is not in play."
        return Finding(kind, summary, expected, actual, key="agent_selection")
