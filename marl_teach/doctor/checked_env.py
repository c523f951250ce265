"""One instance of an environment in play, with every call checked.

This is what the three APIs share. `apis.py` has a subclass for each.
"""

import copy
import math
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from gymnasium.error import DependencyNotInstalled

from marl_teach.arena.actions import copy_of
from marl_teach.arena.driver import SOLO, Agent
from marl_teach.doctor import inspection, validation
from marl_teach.doctor.blame import OverflowListener, Tracer, name_crash, read_crash
from marl_teach.doctor.budget import Budget
from marl_teach.doctor.findings import SPOILS_EPISODE, Fault, Finding, describe
from marl_teach.doctor.trajectories import (
    Allowed,
    TimeStep,
    Trajectory,
    difference,
    freeze,
    is_still,
    timestep_difference,
)
from marl_teach.envs.base.masks import find_mask, mask_method

RESET_COST = 4  # in steps
LARGE = 10_000  # bytes; checking this many costs about as much as a step
FIVE = "(observation, reward, terminated, truncated, info)"
HELD = 12  # how many of each we keep hold of, to see whether they change

Held = tuple[Agent, Any, Any]  # whose it is, the very object, and a frozen copy


class Buffer:
    """The latest observations, infos or action, held as a trainer's buffer would hold them."""

    def __init__(self, name: str, kind: str) -> None:
        self.name, self.kind = name, kind
        self.held: deque[Held] = deque(maxlen=HELD)
        self.first: list[Held] = []  # what the reset gave, held for longer

    def changed(self, held: Iterable[Held] | None = None) -> tuple[Finding, Agent] | None:
        """The finding for the first of these, or of all, that is not as it was, and whose it is."""
        for agent, value, frozen in [*self.held, *self.first] if held is None else held:
            if is_still(frozen, value):
                continue
            if change := difference(frozen, freeze(value), self.name):
                summary = f"An {self.name} that had already been handed out was changed afterwards."
                is_action = self.name == "action"
                if is_action:  # which neither API forbids
                    summary = "step() changed the action that it was given."
                was, now = f"still {change.first}", f"now {change.second}"
                return Finding(self.kind, summary, was, now, not is_action, key=change.path), agent
        return None

    def clear(self) -> None:
        """Let go of them all."""
        self.held.clear()
        self.first = []


class GlobalGenerators:
    """Seeds `np.random` and `random`, so that any use of them is both repeatable and noticed."""

    def __init__(self, seed: int) -> None:
        seed = (seed * 7919 + 104_729) % 2**32  # not the seed itself, which the game may also use
        np.random.seed(seed)
        random.seed(seed)
        self._before = self._states()

    def used(self) -> Finding | None:
        """The finding, if either has been drawn from or seeded since."""
        for name, state in self._states().items():
            if state != self._before[name]:
                summary = f"The environment draws from, or seeds, the global generator `{name}`."
                return Finding("global-rng", summary, f"{name} left alone", "its state changed")
        return None

    @staticmethod
    def _states() -> dict[str, Any]:
        return {"np.random": freeze(np.random.get_state(legacy=False)), "random": random.getstate()}


def old_step() -> Finding:
    """The finding for a step that returns four values."""
    summary = "step() returned four values, as in the old `gym`."
    return Finding("old-step-api", summary, FIVE, "(observation, reward, done, info)")


class CheckedEnv:
    """Call `begin`, then `advance` while anybody is `acting`. Findings gather in `run`."""

    api: ClassVar[str]

    def __init__(self, env: Any, budget: Budget) -> None:
        self.env, self.budget = env, budget
        self.run = Trajectory(self.api, None)
        self.history: list[Trajectory] = []  # everything that this instance has played
        self.now = TimeStep({}, {}, {}, {}, {})
        self.known = dict.fromkeys(getattr(env, "possible_agents", ()))  # an ordered set
        self.trace_step: int | None = None  # the step whose lines are to be watched
        self.careful = False  # look at the global generators after every step
        self._any_agent_may_join = not self.known  # with no possible_agents, anybody may turn up
        self._tracer: Tracer | None = None
        self._observations = Buffer("observation", "observation-aliased")
        self._infos = Buffer("info", "info-aliased")
        self._action = Buffer("action", "action-changed-in-place")
        self._overflow = OverflowListener(self.note)
        self._closing_turns = 0  # since the latest action
        self._small_rewards: dict[Agent, Any] = {}  # the latest, if of a small integer type
        self._has_state = self.api != "gymnasium"  # until we learn otherwise
        self._has_mask_method = mask_method(env) is not None
        self._spaces: dict[tuple[str, Agent], tuple[Any, Any]] = {}  # as they first were
        self._usual: dict[Agent, Any] = {}  # complaints in info that were there before any move
        self._globals: GlobalGenerators
        self._had_mask = False
        attempts: list[dict[str, Any]] = [{"seed": 0, "options": None}, {"seed": 0}]
        self._keywords = next((k for k in attempts if inspection.accepts(env.reset, **k)), {})
        for agent in [SOLO] if self.api == "gymnasium" else self.known:
            for name in inspection.SPACES:
                with suppress(Fault):  # it may be there after a reset
                    self.space(name, agent)

    @property
    def acting(self) -> list[Agent]:
        """Who must act next; nobody once the episode has ended or broken."""
        return [] if self.run.broke else list(self.now.allowed)

    @property
    def renders(self) -> bool:
        """Whether it was made with a render mode."""
        return isinstance(getattr(self.env, "render_mode", None), str)

    def combine(self, choices: dict[Agent, Any]) -> Any:
        """What `step` takes, given the choice of each acting agent."""
        return next(iter(choices.values()))

    def begin(self, seed: int | None) -> None:
        """Reset, and start a new run."""
        self.run = Trajectory(self.api, seed)
        self.history.append(self.run)
        self.budget.episodes += 1
        self.budget.spent += RESET_COST
        self._globals = GlobalGenerators(seed or 0)
        self._usual, self._small_rewards = {}, {}
        self._turn(self._reset, seed)
        for buffer in (self._observations, self._infos):
            buffer.first = list(buffer.held)[-1:]

    def advance(self, action: Any) -> None:
        """Take one step."""
        self.budget.check_time()
        self.budget.played += 1
        self.budget.spent += len(self.now.allowed)
        self.run.actions.append(action)
        self._had_mask = any(allowed is not None for allowed in self.now.allowed.values())
        if not isinstance(action, np.generic):  # step gets a copy, so that our record stays true
            action = copy_of(action)
            self._action.held.append((None, action, freeze(action)))
        with np.errstate(over="log", call=self._overflow):
            self._turn(self._step, action)

    def finish(self) -> Trajectory:
        """Make the checks that are too slow for every step."""
        self.budget.longest = max(self.budget.longest, len(self.run.actions))
        self.note(self._globals.used())
        self._check_held(self._observations)
        self._check_held(self._infos)
        return self.run

    def follow(self, run: Trajectory, steps: int | None, exactly: bool = True) -> Iterator[int]:
        """After a reset, take a run's actions while it goes the same way, and yield each step.

        Step 0 is the reset. Unless `exactly`, it is enough that the same moves are allowed.
        """
        yield 0
        for step, action in enumerate(run.actions[:steps]):
            then, now = run.timesteps[step], self.now
            differs = timestep_difference(then, now) if exactly else then.allowed != now.allowed
            if differs or not self.acting:
                return
            self.advance(action)
            yield step + 1

    def play_on(self, run: Trajectory, steps: int | None) -> Trajectory:
        """Follow a run as far as that goes, and return how it went this time."""
        for _ in self.follow(run, steps):
            pass
        return self.finish()

    def replay(self, run: Trajectory, steps: int | None = None) -> Trajectory:
        """Reset, and play a run again, or its first `steps`."""
        self.begin(run.seed)
        return self.play_on(run, steps)

    def render(self) -> Any:
        """Check one frame, and return it."""
        self._prepare_tracer()
        try:
            frame = self.call("render", self.env.render)
            self.note(validation.check_frame(self.env.render_mode, frame))
            return frame
        except Fault as fault:
            if not isinstance(fault.__cause__, DependencyNotInstalled | ModuleNotFoundError):
                self.note(fault.finding)

    def _reset(self, seed: int | None) -> None:
        raise NotImplementedError

    def _step(self, action: Any) -> None:
        raise NotImplementedError

    def _turn(self, call: Callable[[Any], None], argument: Any) -> None:
        """Make a reset or a step, and the checks that follow either."""
        # Looking at every old observation after every step would take most of our time.
        is_thorough = self.careful or len(self.run.actions) % 12 == 0
        latest = list(self._observations.held)[-len(self.now.observation) :]
        self.now = self.run.unfinished = TimeStep({}, {}, {}, {}, {})
        self._closing_turns = 0
        self._prepare_tracer()
        try:
            call(argument)
            if self._has_state:
                self._check_state()
            self.run.ended, self.run.unfinished = not self.now.allowed, None
            self.run.timesteps.append(self.now)
        except Fault as fault:
            self.run.broke = True
            self.note(fault.finding, fault.agent)
        except (TypeError, ValueError, LookupError, AttributeError) as error:  # in our own checks
            self.run.broke = True
            summary = "The environment's answer is so unusual that it could not be checked."
            actual = read_crash(error).text
            self.note(Finding("step-return", summary, "what the API describes", actual, False))
        self._check_held(self._observations, None if is_thorough else latest)
        if len(self._infos.held) > 1:
            self._check_held(self._infos, None if is_thorough else [self._infos.held[-2]])
        if self._action.held:
            self._check_held(self._action)
            self._action.clear()
        if self.careful:
            self.note(self._globals.used())

    def _prepare_tracer(self) -> None:
        self._tracer = None
        if self.trace_step == len(self.run.actions):
            buffers = self._observations, self._infos, self._action
            symptoms = {buffer.kind: buffer.changed for buffer in buffers}
            self._tracer = Tracer({"global-rng": self._globals.used, **symptoms})

    def call(self, name: str, method: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        """Make one call on the environment, where the watchdog can see it."""
        self.budget.enter(name, self)
        try:
            if self._tracer is None:
                return method(*args, **keywords)
            with self._tracer:
                return method(*args, **keywords)
        except (Exception, SystemExit) as error:
            crash = read_crash(error, inspection.unwrapped(self.env))
            self.run.crash = self.run.crash if name in ("render", "state") else crash
            action = self.run.actions[-1] if self.run.actions else None
            raise Fault(name_crash(crash, name, action, self._had_mask)) from error
        finally:
            self.budget.leave()

    def note(self, finding: Finding | None, agent: Agent = None, culprit: Any = None) -> None:
        """Keep a finding, unless this episode has had one like it, or its likely cause."""
        run = self.run
        if finding is None or any(finding.kind in SPOILS_EPISODE.get(k, ()) for k in run.findings):
            return
        if run.findings.is_news(finding):
            run.findings.add(run.place(finding, len(run.actions), agent))
            finding.closing_turns = self._closing_turns
            if self._tracer and not finding.line:
                finding.line = self._tracer.line_for(finding.kind, culprit)

    def call_reset(self, seed: int | None) -> Any:
        """Reset with whichever keywords it takes, so that one fault does not hide the rest."""
        keywords = {"seed": seed, "options": None}
        return self.call("reset", self.env.reset, **{key: keywords[key] for key in self._keywords})

    def two_values(self, result: Any) -> tuple[Any, Any]:
        """What `reset` returned. An observation alone is noted, and given an empty info."""
        is_pair = isinstance(result, tuple) and len(result) == 2
        is_parallel = self.api == "parallel"
        if is_pair and all(isinstance(part, Mapping) for part in result[0 if is_parallel else 1 :]):
            return result
        actual = " and ".join(map(describe, result if is_pair else [result]))
        summary = "reset() did not return an observation and an info dict."
        finding = Finding("reset-return", summary, "(observation, info)", actual)
        if is_parallel and isinstance(result, Mapping):
            self.note(finding)
            return result, {agent: {} for agent in result}
        if is_parallel or validation.mismatches(self.space("observation_space", SOLO), result):
            raise Fault(finding)
        self.note(finding)
        return result, {}

    def five_values(self, result: Any) -> tuple[Any, ...]:
        """What `step` returned. The old four values are noted, and made into five."""
        size = len(result) if isinstance(result, tuple | list) else None
        if size == 5:
            return tuple(result)
        if size != 4:
            actual = describe(result) if size is None else f"{size} values"
            raise Fault(Finding("step-return", f"step() returned {actual}.", FIVE, actual))
        observation, reward, done, info = result
        if not isinstance(info, Mapping) or isinstance(done, Mapping) != (self.api == "parallel"):
            raise Fault(old_step())
        self.note(old_step())  # and play on, to find what else porting it will take
        truncated = dict.fromkeys(done, False) if isinstance(done, Mapping) else False
        return observation, reward, done, truncated, info

    def space(self, name: str, agent: Agent, check: bool = True) -> Any:
        """An agent's space, which must not have changed. Without `check`, as it first was."""
        if (name, agent) not in self._spaces:
            finding = inspection.check_space(self.env, self.api, name, agent)
            if finding and finding.kind != "space-not-constant":
                raise Fault(finding)
            space = inspection.space_of(self.env, self.api, name, agent)
            kept = copy.deepcopy(space) if name == "action_space" else copy.copy(space)
            self._spaces[name, agent] = inspection.outline(space), kept
            return space
        outline, before = self._spaces[name, agent]
        if not check:
            return before
        space = self.call(name, inspection.space_of, self.env, self.api, name, agent)
        if inspection.outline(space) != outline:
            summary = f"The {name.replace('_', ' ')} changed during play."
            finding = Finding("space-not-constant", summary, str(before), str(space), key=name)
            raise Fault(finding, agent)
        return space

    def record_observation(self, agent: Agent, observation: Any, info: Any, acts: bool) -> None:
        """Check what an agent is shown, and if it `acts` next, what it may do."""
        self.now.observation[agent] = frozen = freeze(observation)
        self._observations.held.append((agent, observation, frozen))
        if type(info) is not dict:
            self.note(validation.check_info(info, self.api), agent)
        if self.api == "gymnasium" and "info-aliased" not in self.run.findings:
            self._infos.held.append((agent, info, freeze(info)))
        if not self.run.actions:
            self._usual = validation.complaints(info)
        elif self._had_mask:
            self.check_complaints(agent, info)
        if acts:
            try:
                self.now.allowed[agent] = self._allowed(agent, observation, info)
            except Fault as fault:
                raise Fault(fault.finding, agent) from None
        self.budget.spent += getattr(observation, "nbytes", 0) // LARGE
        look_again = len(self.run.actions) % 8 == 0 or not acts
        space = self.space("observation_space", agent, check=look_again)
        if not validation.is_plainly_in(space, observation):
            space = self.space("observation_space", agent)
            for finding in validation.check_observation(space, observation, self.api):
                self.note(finding, agent, observation)

    def record_reward(self, agent: Agent, reward: Any) -> None:
        """Check an agent's reward, and record it."""
        if isinstance(reward, float) and math.isfinite(reward):  # as nearly always
            self.now.reward[agent] = float(reward)
            return
        self.note(validation.check_reward(reward), agent)
        if isinstance(reward, np.integer) and reward.itemsize <= 2:
            self.note(validation.check_jump(self._small_rewards.get(agent, 0), reward), agent)
            self._small_rewards[agent] = reward
        self.now.reward[agent] = freeze(validation.as_number(reward))

    def read_flags(self, agent: Agent, terminated: Any, truncated: Any) -> bool:
        """Check both flags, and say whether the agent has finished."""
        if terminated is False and truncated is False:
            return False
        for name, flag in [("terminated", terminated), ("truncated", truncated)]:
            finding = validation.check_flag(name, flag)
            if finding and not (flag is None or isinstance(flag, int | float | np.number)):
                raise Fault(finding, agent)  # there is no telling what it means
            self.note(finding, agent)
        if terminated or truncated:
            self.now.ending[agent] = bool(terminated), bool(truncated)
        return bool(terminated or truncated)

    def live_agents(self) -> list[Agent]:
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
            self.run.agents = agents
        if self._any_agent_may_join:
            self.known |= dict.fromkeys(agents)
        elif not all(agent in self.known for agent in agents):
            self.known |= dict.fromkeys(self.env.possible_agents)  # some games add to it
            self.require(validation.check_keys("agents", dict.fromkeys(agents), (), self.known))
        return agents

    def require(self, finding: Finding | None) -> None:
        """Stop the episode at a certain finding, and only note a suspicion."""
        if finding and finding.certain:
            raise Fault(finding)
        self.note(finding)

    def _allowed(self, agent: Agent, observation: Any, info: Any) -> Allowed:
        """What the agent may do. If the game gives a mask in two ways, both are checked."""
        space, allowed = self.space("action_space", agent), None
        note = partial(self.note, agent=agent)
        if self._has_mask_method:
            mask = self.call("last", find_mask, None, None, self.env, agent)
            if mask is not None:
                mask = validation.as_sb3_reads_it(space, mask, self.api != "parallel", note)
                allowed = validation.read_mask(space, mask, note)
        if type(observation) is np.ndarray and type(info) is dict and not info:
            return allowed  # the commonest case, with nowhere to keep a mask
        mask = self._mask_in(observation, info)
        if mask is not None:
            allowed = validation.read_mask(space, mask, note)
            if allowed and self.api != "gymnasium":
                note(validation.check_for_sampling(self.space("action_space", agent, False), mask))
        return allowed

    def _mask_in(self, observation: Any, info: Any) -> Any:
        return find_mask(observation, info)

    def check_complaints(self, agent: Agent, info: Any) -> None:
        """Listen for a complaint about a move that the mask allowed."""
        for key, value in validation.complaints(info).items() if self._had_mask else ():
            if self._usual.get(key) != value:
                summary = "The mask allowed every action played, yet info reports an illegal one."
                actual = f"info[{key!r}] is {value!r}"
                self.note(Finding("mask-allows-illegal", summary, "no complaint", actual), agent)

    def _check_held(self, buffer: Buffer, held: list[Held] | None = None) -> None:
        found = buffer.kind not in self.run.findings and buffer.changed(held)
        if found:
            self.note(*found)
            buffer.clear()

    def _check_state(self) -> None:
        """Check PettingZoo's `state()`, if the game declares a space for it."""
        space = getattr(self.env, "state_space", None)
        self._has_state = isinstance(space, Space)
        if not isinstance(space, Space):
            return
        is_large = np.prod(space.shape or ()) > LARGE
        if is_large and self.now.allowed and len(self.run.actions) % 16:
            return
        try:
            state = self.call("state", self.env.state)
        except Fault as fault:
            self._has_state = not isinstance(fault.__cause__, NotImplementedError)
            if self._has_state and self.now.allowed:  # a finished game need have no state
                self.note(fault.finding)
        else:
            self.note(validation.check_state(space, state), culprit=state)
