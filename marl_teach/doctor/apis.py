"""What `reset` and `step` must return in the Gymnasium and Parallel APIs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from marl_teach.arena.driver import SOLO, Agent
from marl_teach.doctor import interface, masks, readings
from marl_teach.doctor.findings import Fault, Finding
from marl_teach.doctor.spaces import mismatches
from marl_teach.doctor.values import brief, describe, freeze
from marl_teach.doctor.visit import Visit

FIVE = "(observation, reward, terminated, truncated, info)"


def old_step() -> Finding:
    summary = "step() returned four values, as in the old `gym`."
    return Finding("old-step-api", summary, FIVE, "(observation, reward, done, info)")


def _five_values(visit: Visit, result: Any) -> tuple[Any, ...]:
    size = len(result) if isinstance(result, tuple | list) else None
    if size == 5:
        return tuple(result)
    if size != 4:
        actual = describe(result) if size is None else f"{size} values"
        raise Fault(Finding("step-return", f"step() returned {actual}.", FIVE, actual))
    observation, reward, done, info = result
    if not isinstance(info, Mapping) or isinstance(done, Mapping) != (visit.api == "parallel"):
        raise Fault(old_step())
    visit.note(old_step())  # and play on, to find what else porting it will take
    truncated = dict.fromkeys(done, False) if isinstance(done, Mapping) else False
    return observation, reward, done, truncated, info


def _two_values(visit: Visit, result: Any) -> tuple[Any, Any]:
    is_pair = isinstance(result, tuple) and len(result) == 2
    is_parallel = visit.api == "parallel"
    if is_pair and all(isinstance(part, Mapping) for part in result[0 if is_parallel else 1 :]):
        return result
    actual = f"{describe(result[0])} and {describe(result[1])}" if is_pair else describe(result)
    summary = "reset() did not return an observation and an info dict."
    finding = Finding("reset-return", summary, "(observation, info)", actual)
    if is_parallel and isinstance(result, Mapping):
        visit.note(finding)
        return result, {agent: {} for agent in result}
    if not is_parallel and not mismatches(visit.space("observation_space", SOLO), result):
        visit.note(finding)
        return result, {}
    raise Fault(finding)


class GymnasiumVisit(Visit):
    api = "gymnasium"

    def _reset(self, seed: int | None) -> None:
        # sb3-contrib's convention for masks: a method, whose array may have any dtype.
        methods = [getattr(layer, "action_masks", None) for layer in interface.layers(self.env)]
        self._action_masks = next(filter(callable, methods), None)
        observation, info = _two_values(self, self.call_reset(seed))
        self.see(SOLO, observation, info, acts=True)

    def _step(self, action: Any) -> None:
        result = self.call("step", self.env.step, action)
        observation, reward, terminated, truncated, info = _five_values(self, result)
        finished = self.read_flags(SOLO, terminated, truncated)
        if not isinstance(info, Mapping):
            summary = f"The info that step() returned is {describe(info)}."
            self.note(Finding("step-return", summary, "a dict", describe(info), key="info"))
        self.see(SOLO, observation, info, acts=not finished)
        self.pay(SOLO, reward)

    def _allowed(self, agent: Agent, mask: Any) -> masks.Allowed:
        if mask is None and self._action_masks is not None:
            mask = np.asarray(self.call("last", self._action_masks)).astype(np.int8)
        return super()._allowed(agent, mask)


class ParallelVisit(Visit):
    api = "parallel"
    _latest: Any = None  # the dict of observations that was last handed out

    def combine(self, choices: dict[Agent, Any]) -> Any:
        return choices

    def _reset(self, seed: int | None) -> None:
        observations, infos = _two_values(self, self.call_reset(seed))
        self._live = self.cast()
        self.require(readings.check_keys("observations", observations, self._live, self.known))
        self.note(readings.check_keys("infos", infos, self._live, self.known))
        for agent in self._live:
            self._show(agent, observations[agent], infos.get(agent), acts=True)
        self._hold_if_reused(observations)

    def _step(self, action: Any) -> None:
        names = ["observations", "rewards", "terminations", "truncations", "infos"]
        result = _five_values(self, self.call("step", self.env.step, action))
        for name, entries in zip(names, result, strict=True):
            if not isinstance(entries, Mapping):
                summary = f"The {name} that step() returned are not a dict by agent."
                raise Fault(Finding("step-return", summary, "a dict", describe(entries), key=name))
        observations, rewards, terminations, truncations, infos = result
        played, self._live = self._live, self.cast()

        for agent in played:
            if agent not in self._live and agent not in terminations and agent not in truncations:
                raise Fault(self._left_early(agent, "no entry in terminations or truncations"))
        for name, entries in zip(names, result, strict=True):
            needed = played + self._live if name == "observations" else played
            self.require(readings.check_keys(name, entries, dict.fromkeys(needed), self.known))

        for agent in dict.fromkeys(played + self._live):  # a newcomer need only have an observation
            flags = terminations.get(agent, False), truncations.get(agent, False)
            finished = self.read_flags(agent, *flags)
            if finished and agent in self._live:
                summary = f"{agent} has finished, but is still in `agents`."
                actual = f"agents is {brief(self._live)}"
                expected = f"agents without {agent}"
                raise Fault(
                    Finding("dead-agent-not-removed", summary, expected, actual, agent=agent)
                )
            if not finished and agent not in self._live:
                raise Fault(self._left_early(agent, "both flags are False"))
            self._show(agent, observations[agent], infos.get(agent), acts=not finished)
            self.pay(agent, rewards.get(agent, 0))
        self._hold_if_reused(observations)

    def _hold_if_reused(self, observations: Any) -> None:
        """One dict that is filled again spoils what was stored, even if its entries are new."""
        if observations is self._latest:
            self._held.append((None, observations, freeze(observations)))
        self._latest = observations

    def _show(self, agent: Agent, observation: Any, info: Any, acts: bool) -> None:
        # A turn-based game dressed up as a Parallel one ignores all but the mover's action.
        inner = interface.core(self.env)
        takes_turns = isinstance(inner, AECEnv) and not inner.metadata.get("is_parallelizable")
        if acts and takes_turns and inner.agent_selection != agent:
            self.now.allowed[agent], acts = None, False
        self.see(agent, observation, info, acts)

    def _left_early(self, agent: Agent, actual: str) -> Finding:
        summary = f"{agent} left `agents` without being told that it had finished."
        expected = "terminated or truncated True in the step where it leaves"
        return Finding("agent-removed-early", summary, expected, actual, agent=agent)
