"""Playing episodes: `Instances` makes environments and replays, and `Explorer` chooses new actions.

Uniformly random play stays near the start, and so misses most faults. Hence the `STYLES`.
"""

import copy
import random
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, PassiveEnvChecker

from marl_teach.doctor import inspection
from marl_teach.doctor.apis import CheckedAEC, CheckedGymnasium, CheckedParallel
from marl_teach.doctor.blame import name_crash, read_crash
from marl_teach.doctor.budget import Budget
from marl_teach.doctor.checked_env import CheckedEnv, GlobalGenerators
from marl_teach.doctor.findings import Fault, Finding, FindingsByKind
from marl_teach.doctor.trajectories import Trajectory, divergence

CHECKED = {each.api: each for each in (CheckedGymnasium, CheckedAEC, CheckedParallel)}
MAKE_COST = 25  # in steps


class Instances:
    """Makes new instances, and replays runs on them."""

    def __init__(self, make_env: Callable[..., Any], budget: Budget) -> None:
        self.make_env, self.budget = make_env, budget
        self.findings = FindingsByKind()
        self.shared_at_first: dict[str, Any] = {}  # what instances had in common, before any play
        self._made = 0

    def make(self) -> Any:
        """A new environment."""
        self.budget.spent += MAKE_COST
        generators = GlobalGenerators(0)
        self.budget.enter("make")
        try:
            env = self.make_env()
        except (Exception, SystemExit) as error:
            raise Fault(name_crash(read_crash(error), "make")) from None
        finally:
            self.budget.leave()
        self._made += 1
        finding = self._made == 2 and generators.used()  # at first, it may be an import
        if finding:
            finding.key = "while it is being made"
            self.findings.add(finding)
        for layer in inspection.layers(env):  # these wrappers remember earlier episodes on purpose
            if isinstance(layer, NormalizeObservation | NormalizeReward):
                layer.update_running_mean = False
            elif isinstance(layer, PassiveEnvChecker):
                vars(layer).update({name: True for name in vars(layer) if "checked" in name})
        return env

    @contextmanager
    def fresh(self) -> Iterator[CheckedEnv]:
        """A new instance, with its calls checked. It is closed when the block ends."""
        self.budget.check_time()
        env = self.make()
        try:
            yield CHECKED[inspection.api_of(env)](env, self.budget)
        finally:
            if not self.budget.hung:  # or else it is in no state to be closed
                self.close(env)

    def close(self, env: Any) -> None:
        """Close an environment, and overlook any error in that."""
        self.budget.enter("close")
        with suppress(Exception):
            env.close()
        self.budget.leave()

    def replay(self, run: Trajectory, steps: int | None = None) -> Trajectory:
        """Play a run again on a new instance, or its first `steps`, and return how it went."""
        with self.fresh() as checked:
            return checked.replay(run, steps)

    def repeats(self, run: Trajectory, steps: int, times: int) -> bool:
        """The control for an experiment: whether, left alone, a run comes out the same."""
        return not any(divergence(run, self.replay(run, steps)) for _ in range(times))

    def locate(self, finding: Finding) -> bool:
        """Play up to a fault again, looking harder, for its step and line. False if it is gone."""
        if finding.line:
            return True
        run = finding._run
        is_noticed_late = finding.kind in ("global-rng", "observation-aliased", "info-aliased")
        for trace in [False, True] if is_noticed_late else [True]:
            with self.fresh() as checked:
                checked.careful = is_noticed_late
                checked.trace_step = finding.step if trace else None
                checked.replay(run, finding.step)
                draws = finding.kind in ("render-mode", "global-rng") and not checked.run.broke
                if draws and checked.renders:
                    checked.render()
                again = checked.finish().findings.get(finding.kind)
            if again is None:
                return False
            vars(finding).update(vars(again))
        return True


# Episodes take these in turn. "resume" replays most of an earlier episode, then goes on otherwise.
STYLES = ["uniform", "highest", "lowest", "biased", "centre", "sticky", "edges", "resume"]
STYLES += ["repeat", "curious", "biased", "resume", "repeat", "sticky", "resume", "abandon"]
HUGE = 1e15  # a bound beyond this is only a way of saying that there is none


class _Record(NamedTuple):
    """The run with the best score of some sort, and the step that is worth resuming from."""

    score: float
    step: int
    run: Trajectory


class Explorer:
    """Chooses actions, and remembers across episodes what it has seen and tried."""

    def __init__(self, seed: int) -> None:
        self.random, self.arrays = random.Random(seed), np.random.default_rng(seed)
        self.style = "uniform"
        self._tried: Counter[tuple[int, int]] = Counter()  # by observation and action
        self._seen: set[int] = set()
        self._frontier: deque[tuple[Trajectory, int]] = deque(maxlen=6)  # where new things were
        self._records: dict[str, _Record] = {}  # longest, richest, poorest
        self._repeats = 0
        self._state_key = 0
        self._preferences: dict[Any, Any] = {}
        self._together = True  # all agents share one preference, or else each has its own
        self._copies: dict[str, Space[Any]] = {}

    def start(self, style: str) -> None:
        """Begin an episode in one of the `STYLES`."""
        self.style, self._preferences = style, {}
        self._repeats += style == "repeat"
        self._together = self.random.random() < 0.5

    def choose(self, checked: CheckedEnv) -> Any:
        """The next thing to give to `step`."""
        choices = {}
        for agent, allowed in checked.now.allowed.items():
            self._state_key = hash((agent, checked.now.observation[agent]))
            space = checked.space("action_space", agent, check=False)
            options = iter(allowed) if allowed else repeat(None)
            choices[agent] = self._pick(space, options, (None if self._together else agent,))
        return checked.combine(choices)

    def learn(self, run: Trajectory) -> bool:
        """Remember how far this run got, for a later one to resume from. True if it paid best."""
        newest = 0
        for step, timestep in enumerate(run.timesteps):
            state_key = hash(tuple(timestep.observation.items()))
            if state_key not in self._seen and timestep.allowed:
                self._seen.add(state_key)
                newest = step
        if newest:
            self._frontier.append((run, newest))
        rewards = [sum(r for r in m.reward.values() if isinstance(r, float)) for m in run.timesteps]
        if not rewards:
            return False
        is_best = "richest" in self._records and sum(rewards) > self._records["richest"].score
        last = len(rewards) - 1
        best_step = last - rewards[::-1].index(max(rewards))  # often a stage just completed
        scores = [("richest", sum(rewards), best_step), ("poorest", -sum(rewards), last)]
        if run.ended:
            scores.append(("longest", len(rewards), last))
        for name, score, step in scores:
            old = self._records.get(name)
            if old is None or (score, -step) >= (old.score, -old.step):  # in a tie, the sooner
                self._records[name] = _Record(score, step, run)
        return is_best

    def restart_point(self) -> tuple[Trajectory, int] | None:
        """An earlier run, and how many of its actions to play again. It also picks how to go on."""
        rng = self.random
        self.style = rng.choice(["curious", "curious", "biased", "biased", "lowest", "highest"])
        if self._frontier and (rng.random() < 0.35 or not self._records):
            return rng.choice([self._frontier[-1], rng.choice(self._frontier)])
        if not self._records:
            return None
        names = [name for name in self._records for _ in range(1 if name == "poorest" else 3)]
        _, step, run = self._records[rng.choice(names)]
        if step >= len(run.actions):  # go back a little, to look for another ending
            step = max(0, len(run.actions) - rng.choice([1, 2, 3, 5, 8]))
        return run, step

    def _pick(
        self, space: Space[Any], allowed: Iterator[Sequence[int] | None], slot: tuple[Any, ...]
    ) -> Any:
        """An action, of the types that `space.sample()` gives. `slot` names its preference."""
        if isinstance(space, spaces.Discrete):
            return space.start + space.dtype.type(self._index(int(space.n), next(allowed), slot))
        if isinstance(space, spaces.Box):
            return self._point(space, slot)
        if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
            sizes = getattr(space, "nvec", np.full(space.shape, 2))
            picks = [
                self._index(size, next(allowed), (*slot, part))
                for part, size in enumerate(sizes.ravel().tolist())
            ]
            return (np.reshape(picks, space.shape) + getattr(space, "start", 0)).astype(space.dtype)
        if isinstance(space, spaces.Tuple):
            return tuple(self._pick(part, allowed, (*slot, i)) for i, part in enumerate(space))
        if isinstance(space, spaces.Dict):
            numbered = enumerate(space.spaces)
            return {key: self._pick(space[key], allowed, (*slot, i)) for i, key in numbered}
        if repr(space) not in self._copies:  # a copy, so as to leave the real one's generator alone
            self._copies[repr(space)] = copy.deepcopy(space)
            self._copies[repr(space)].seed(self.random.randrange(2**31))
        return self._copies[repr(space)].sample()

    def _index(self, size: int, allowed: Sequence[int] | None, slot: tuple[Any, ...]) -> int:
        """One of `size` choices, in the style of this episode."""
        options = range(size) if allowed is None else allowed
        style, rng, preferences = self.style, self.random, self._preferences
        slot = (*slot, size)
        if style in ("highest", "lowest", "centre"):
            return options[{"highest": -1, "lowest": 0, "centre": len(options) // 2}[style]]
        if style == "edges":
            return rng.choice([options[0], options[-1]])
        if style in ("repeat", "sticky"):
            if slot not in preferences and style == "repeat" and slot == (None, size):
                preferences[slot] = self._repeats % size
            if slot not in preferences or (style == "sticky" and rng.random() < 0.15):
                preferences[slot] = rng.choice(options)
            return preferences[slot] if preferences[slot] in options else rng.choice(options)
        some = options if len(options) <= 12 else rng.choices(options, k=12)
        if style == "biased":
            weights = preferences.setdefault(slot, {})
            for option in some:
                if option not in weights:
                    weights[option] = rng.random() ** 4 + 1e-6
            return rng.choices(some, [weights[option] for option in some])[0]
        if style == "curious":
            choice = min(some, key=lambda each: self._tried[self._state_key, each] + rng.random())
        else:
            choice = rng.choice(options)
        self._tried[self._state_key, choice] += 1
        return choice

    def _point(self, space: spaces.Box, slot: tuple[Any, ...]) -> np.ndarray:
        """A point of a Box, in the style of this episode."""
        style, preferences = self.style, self._preferences
        slot = (*slot, id(space) if self._together else 0, space.shape)
        if (slot, "range") not in preferences:
            low, high = space.low.astype(float), space.high.astype(float)
            low = np.where(low > -HUGE, low, np.minimum(high, 0) - 3)
            preferences[slot, "range"] = low, np.where(high < HUGE, high, np.maximum(low, 0) + 3)
        low, high = preferences[slot, "range"]
        share = self.arrays.random(space.shape)
        if style in ("highest", "lowest"):
            point = high if style == "highest" else low
        elif style == "centre":
            point = np.where((low <= 0) & (high >= 0), 0, (low + high) / 2)
        elif style in ("edges", "repeat", "sticky"):
            point = np.where(share < 0.4, low, np.where(share > 0.6, high, np.clip(0, low, high)))
            if style == "edges" or (style == "sticky" and self.random.random() < 0.15):
                preferences[slot] = point
            point = preferences.setdefault(slot, point)
        else:
            if style == "biased":
                share = 0.7 * preferences.setdefault(slot, share) + 0.3 * share
            point = low + share * (high - low)
        if space.dtype.kind != "f":
            point = np.rint(point)
        return np.asarray(np.asarray(point).astype(space.dtype).clip(space.low, space.high))
