"""What a Parallel environment's `reset` and `step` must do, and its dicts by agent hold."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import AECEnv

from marl_teach.arena.driver import Agent
from marl_teach.doctor import interface
from marl_teach.doctor.calls import value_checks
from marl_teach.doctor.calls.checked_env import CheckedEnv
from marl_teach.doctor.experiments.snapshots import freeze
from marl_teach.doctor.report.findings import Fault, Finding
from marl_teach.doctor.report.wording import brief, describe


class CheckedParallel(CheckedEnv):
    """A Parallel game."""

    api = "parallel"
    _latest: Any = None  # the dict of observations that was last handed out

    def combine(self, choices: dict[Agent, Any]) -> Any:
        """`step` takes the whole dict."""
        return choices

    def _reset(self, seed: int | None) -> None:
        observations, infos = self.two_values(self.call_reset(seed))
        self._live = self.cast()
        self.require(value_checks.check_keys("observations", observations, self._live, self.known))
        self.note(value_checks.check_keys("infos", infos, self._live, self.known))
        for agent in self._live:
            self._show(agent, observations[agent], infos.get(agent, {}), acts=True)
        self._hold_if_reused(observations)

    def _step(self, action: Any) -> None:
        names = ["observations", "rewards", "terminations", "truncations", "infos"]
        result = self.five_values(self.call("step", self.env.step, action))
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
            finding = value_checks.check_keys(name, entries, dict.fromkeys(needed), self.known)
            if finding and all(agent in entries for agent in needed):
                finding.certain = False  # parallel_api_test only warns of an extra key
            self.require(finding)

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
            self._show(agent, observations[agent], infos.get(agent, {}), acts=not finished)
            self.pay(agent, rewards.get(agent, 0))
        self._hold_if_reused(observations)

    def _hold_if_reused(self, observations: Any) -> None:
        """One dict that is filled again spoils what was stored, even if its entries are new."""
        if observations is self._latest:
            self._observations.held.append((None, observations, freeze(observations)))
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
