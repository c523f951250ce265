"""One instance of an environment in play, with every call checked.

This is what the three APIs share. Each has a subclass, in the other `checked_` files.
"""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from marl_teach.arena.driver import SOLO, Agent
from marl_teach.doctor import interface
from marl_teach.doctor.budget import Budget
from marl_teach.doctor.calls import masks, value_checks
from marl_teach.doctor.calls.aliasing import HELD, Held, SharedObjects, changed_observation
from marl_teach.doctor.calls.crashes import name_crash, read_crash
from marl_teach.doctor.calls.spaces import is_plainly_in
from marl_teach.doctor.experiments.recorded_runs import Moment, Run
from marl_teach.doctor.experiments.snapshots import freeze
from marl_teach.doctor.report.findings import Fault, Finding
from marl_teach.doctor.report.kinds import SPOILS_EPISODE
from marl_teach.doctor.report.tracing import Tracer
from marl_teach.doctor.side_effects import GlobalGenerators, used_global
from marl_teach.doctor.survey import check_space
from marl_teach.envs.base.masks import find_mask

RESET_COST = 4  # in steps


class CheckedEnv:
    """Call `begin`, then `advance` while anybody is `acting`. Findings gather in `run`."""

    api: ClassVar[str]

    def __init__(self, env: Any, budget: Budget) -> None:
        self.env, self.budget = env, budget
        self.run = Run(None)
        self.history: list[Run] = []  # everything that this instance has played
        self.now = Moment({}, {}, {}, {}, {})
        self.known = dict.fromkeys(getattr(env, "possible_agents", ()))  # an ordered set
        self.trace_step: int | None = None  # the step whose lines are to be watched
        self.careful = False  # look at the global generators after every step
        self._is_open_cast = not self.known  # with no possible_agents, anybody may turn up
        self._tracer: Tracer | None = None
        self._shared = SharedObjects()
        self._spaces: dict[tuple[str, Agent], tuple[Any, Any]] = {}  # as they first were
        self._usual: dict[Agent, Any] = {}  # complaints in info that were there before any move
        self._globals: GlobalGenerators
        self._had_mask = False
        self._keywords: dict[str, Any] | None = None
        for agent in [SOLO] if self.api == "gymnasium" else self.known:
            for name in interface.SPACES:
                with suppress(Fault):  # it may be there after a reset
                    self.space(name, agent)

    @property
    def acting(self) -> list[Agent]:
        """Who must act next; nobody once the episode has ended or broken."""
        return [] if self.run.broke else list(self.now.allowed)

    def combine(self, choices: dict[Agent, Any]) -> Any:
        """What `step` takes, given the choice of each acting agent."""
        return next(iter(choices.values()))

    def begin(self, seed: int | None) -> Run:
        """Reset, and start a new run."""
        self.run = Run(seed)
        self.history.append(self.run)
        self.budget.episodes += 1
        self.budget.spent += RESET_COST
        self._globals = GlobalGenerators(seed or 0)
        self._usual = {}
        self._shared.forget_action()
        self._turn(self._reset, seed)
        return self.run

    def advance(self, action: Any) -> None:
        """Take one step."""
        self.budget.check_time()
        self.budget.played += 1
        self.budget.spent += len(self.now.allowed)
        self.run.actions.append(action)
        self._had_mask = any(allowed is not None for allowed in self.now.allowed.values())
        self._turn(self._step, self._shared.lend(action))

    def finish(self) -> Run:
        """Make the checks that are too slow for every step."""
        self.budget.longest = max(self.budget.longest, len(self.run.actions))
        self._check_globals()
        self._check_held(self._shared.observations)
        return self.run

    def render(self) -> Any:
        """Check one picture, and return it."""
        self._prepare_tracer()
        try:
            frame = self.call("render", self.env.render)
            self.note(value_checks.check_frame(self.env.render_mode, frame))
            return frame
        except Fault as fault:
            if "DependencyNotInstalled" not in fault.finding.actual:
                self.note(fault.finding)

    def _reset(self, seed: int | None) -> None:
        raise NotImplementedError

    def _step(self, action: Any) -> None:
        raise NotImplementedError

    def _turn(self, call: Callable[[Any], None], argument: Any) -> None:
        """Make a reset or a step, and the checks that follow either."""
        # Looking at every old observation after every step would take most of our time.
        is_thorough = self.careful or len(self.run.actions) % 12 == 0
        held = self._shared.observations
        old = list(held)[-HELD if is_thorough else -len(self.now.observation) :]
        self.now = Moment({}, {}, {}, {}, {})
        self._prepare_tracer()
        try:
            call(argument)
            self.run.ended = not self.now.allowed
            self.run.moments.append(self.now)
        except Fault as fault:
            self.run.broke = True
            self.note(fault.finding)
        except (TypeError, ValueError, LookupError, AttributeError) as error:  # in our own checks
            self.run.broke = True
            summary = "The environment's answer is so unusual that it could not be checked."
            actual = read_crash(error).text
            self.note(Finding("step-return", summary, "what the API describes", actual, False))
        self._check_held(held if self.careful else old)
        self.note(self._shared.changed_action())
        if self.careful:
            self._check_globals()

    def _prepare_tracer(self) -> None:
        self._tracer = None
        if self.trace_step == len(self.run.actions):
            symptoms: dict[str, Callable[[], Any]] = {
                "global-rng": self._globals.used,
                "observation-aliased": lambda: changed_observation(self._shared.observations),
                "action-changed-in-place": self._shared.changed_action,
            }
            self._tracer = Tracer(symptoms)

    def call(self, name: str, method: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        """Make one call on the environment, where the watchdog can see it."""
        self.budget.enter(name)
        try:
            if self._tracer is None:
                return method(*args, **keywords)
            with self._tracer:
                return method(*args, **keywords)
        except (Exception, SystemExit) as error:
            crash = read_crash(error, interface.core(self.env))
            self.run.crash = self.run.crash if name == "render" else crash
            action = self.run.actions[-1] if self.run.actions else None
            raise Fault(name_crash(crash, name, action, self._had_mask)) from None
        finally:
            self.budget.leave()

    def note(self, finding: Finding | None, agent: Agent = None, culprit: Any = None) -> None:
        """Keep a finding, unless this episode has had one like it, or its likely cause."""
        run = self.run
        if finding is None or any(finding.kind in SPOILS_EPISODE.get(k, ()) for k in run.findings):
            return
        earlier = run.findings.get(finding.kind)
        if earlier is None or finding.certain > earlier.certain:
            finding.seed, finding.step, finding._actions = run.seed, len(run.actions), run.actions
            if finding.agent is None and self.api != "gymnasium":
                finding.agent = agent
            if self._tracer and not finding.line:
                finding.line = self._tracer.line_for(finding.kind, culprit)
            run.findings[finding.kind] = finding

    def call_reset(self, seed: int | None) -> Any:
        """Reset with whichever keywords it takes, so that one fault does not hide the rest."""
        if self._keywords is None:
            options: list[dict[str, Any]] = [{"seed": 0, "options": None}, {"seed": 0}, {}]
            self._keywords = next(
                (k for k in options if interface.accepts(self.env.reset, **k)), {}
            )
        keywords = self._keywords | ({"seed": seed} if "seed" in self._keywords else {})
        return self.call("reset", self.env.reset, **keywords)

    def space(self, name: str, agent: Agent, check: bool = True) -> Any:
        """An agent's space, which must not have changed. Without `check`, as it first was."""
        if (name, agent) not in self._spaces:
            finding = check_space(self.env, self.api, name, agent)
            if finding and finding.kind != "space-not-constant":
                raise Fault(finding)
            space = interface.space_of(self.env, self.api, name, agent)
            self._spaces[name, agent] = interface.outline(space), copy.copy(space)
            return space
        outline, before = self._spaces[name, agent]
        if not check:
            return before
        space = self.call(name, interface.space_of, self.env, self.api, name, agent)
        if interface.outline(space) != outline:
            summary = f"The {name.replace('_', ' ')} changed during play."
            finding = Finding("space-not-constant", summary, str(before), str(space), key=name)
            raise Fault(self._about(agent, finding))
        return space

    def see(self, agent: Agent, observation: Any, info: Any, acts: bool) -> None:
        """Check what an agent is shown, and if it `acts` next, what it may do."""
        self.now.observation[agent] = frozen = freeze(observation)
        self._shared.hold(agent, observation, frozen)
        if self.run.actions:
            self.hear(agent, info)
        else:
            self._usual = masks.complaints(info)
        if acts:
            try:
                self.now.allowed[agent] = self._allowed(agent, find_mask(observation, info))
            except Fault as fault:
                raise Fault(self._about(agent, fault.finding)) from None
        self.budget.spent += getattr(observation, "nbytes", 0) // 10_000
        look_again = len(self.run.actions) % 8 == 0 or not acts
        space = self.space("observation_space", agent, check=look_again)
        if not is_plainly_in(space, observation):
            space = self.space("observation_space", agent)
            for finding in value_checks.check_observation(space, observation):
                self.note(finding, agent, observation)

    def pay(self, agent: Agent, reward: Any) -> None:
        """Check an agent's reward, and record it."""
        self.note(value_checks.check_reward(reward), agent)
        self.now.reward[agent] = freeze(value_checks.as_number(reward))

    def read_flags(self, agent: Agent, terminated: Any, truncated: Any) -> bool:
        """Check both flags, and say whether the agent has finished."""
        for name, flag in [("terminated", terminated), ("truncated", truncated)]:
            finding = value_checks.check_flag(name, flag)
            if finding and not (flag is None or isinstance(flag, int | float | np.number)):
                raise Fault(self._about(agent, finding))  # there is no telling what it means
            self.note(finding, agent)
        if terminated or truncated:
            self.now.ending[agent] = bool(terminated), bool(truncated)
        return bool(terminated or truncated)

    def cast(self) -> list[Agent]:
        """A copy of `env.agents`, which must hold only possible agents."""
        agents = getattr(self.env, "agents", None)
        if agents is None:
            summary = "reset() did not set `agents`."
            raise Fault(Finding("missing-attribute", summary, "a list of agents", "none"))
        agents = list(agents)
        if not (agents or self.run.actions):
            summary = "`agents` is empty straight after reset()."
            raise Fault(Finding("reset-fails", summary, "at least one agent", "[]", key="agents"))
        if not self.run.actions:
            self.run.cast = agents
        if self._is_open_cast:
            self.known |= dict.fromkeys(agents)
        elif not all(agent in self.known for agent in agents):
            self.known |= dict.fromkeys(self.env.possible_agents)  # some games add to it
            self.require(value_checks.check_keys("agents", dict.fromkeys(agents), (), self.known))
        return agents

    def require(self, finding: Finding | None) -> None:
        """Stop the episode at a certain finding, and only note a suspicion."""
        if finding and finding.certain:
            raise Fault(finding)
        self.note(finding)

    def _about(self, agent: Agent, finding: Finding) -> Finding:
        finding.agent = None if self.api == "gymnasium" else agent
        return finding

    def _allowed(self, agent: Agent, mask: Any) -> masks.Allowed:
        space = self.space("action_space", agent)
        return masks.read_mask(space, mask, lambda finding: self.note(finding, agent))

    def hear(self, agent: Agent, info: Any) -> None:
        """Listen for a complaint about a move that the mask allowed."""
        for key, value in masks.complaints(info).items() if self._had_mask else ():
            if self._usual.get(key) != value:
                summary = "The mask allowed every action played, yet info reports an illegal one."
                actual = f"info[{key!r}] is {value!r}"
                self.note(Finding("mask-allows-illegal", summary, "no complaint", actual), agent)

    def _check_held(self, held: Iterable[Held]) -> None:
        if "observation-aliased" not in self.run.findings and (found := changed_observation(held)):
            self.note(*found)
            self._shared.observations.clear()

    def _check_globals(self) -> None:
        if name := self._globals.used():
            self.note(used_global(name))
