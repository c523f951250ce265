"""What kind of game is this? Every tool asks here, and nowhere else.

What the game declares in its `metadata` comes first, as in OpenSpiel's `GameType`:

    metadata = {
        "cooperative": False,        # all want the same, though their shares may differ
        "competitive": True,         # what one side gains another loses
        "hidden_information": True,  # something that has happened, and matters, is kept from one
        "sides": {"hunters": ["cat_0", "cat_1"], "prey": ["mouse"]},
    }

Each is optional, and a game that is neither cooperative nor competitive has mixed motives. What is
not declared is found by playing a copy: see `payoffs.py` and `secrets.py`.
"""

import copy
import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import combinations, product
from typing import Any, Literal

from pettingzoo import AECEnv, ParallelEnv

from marl_teach.arena.driver import SEE_DOCTOR, Agent, drive, notes_on
from marl_teach.arena.payoffs import Payoffs, sample_episodes
from marl_teach.arena.policies import Policies
from marl_teach.arena.sandbox import isolated, private_copy
from marl_teach.arena.saved_runs import digest
from marl_teach.arena.secrets import has_secrets, turns_until_shown
from marl_teach.envs.base.makers import as_instance, as_maker, is_batch
from marl_teach.envs.base.masks import layers
from marl_teach.envs.offers import implied_metadata

Kind = Literal["single", "cooperative", "competitive", "mixed", "unknown"]
Attribute = tuple[int, str]  # how many wrappers are outside its owner, and its name

MEANINGS = {
    "single": "It has a single agent.",
    "cooperative": "It is cooperative: all the agents want the same.",
    "competitive": "It is competitive: what one side gains, another loses.",
    "mixed": "It has mixed motives: the agents are neither one team nor pure rivals.",
    "unknown": "Play did not show whether the agents are a team or rivals.",
}
HOW_TO_DECLARE = 'Say so in its class: metadata = {"cooperative": True}, or {"competitive": True}.'


class Traits:
    """The result of `mt.traits`. Each is worked out when it is first asked for."""

    _most_steps = math.inf

    def __init__(self, env: Any, policies: Iterable[Policies], patience: float | None) -> None:
        self._env, self._patience = env, patience
        self._policies = [each for each in policies if each is not None]
        self._declared = implied_metadata(env) | metadata_of(env)
        self._agents = _agents_of(env, patience)
        _require_declarations(self._declared, self._agents)
        if _is_a_variant(env) and self._wrong_kind():
            self._declared = {}  # it was declared for the rules that this game has changed

    @cached_property
    def _shown(self) -> dict[Any, Any]:
        """What play has shown. It is kept, so that each game is probed once."""
        notes = notes_on(self._env)
        if "probes" not in notes or notes["probes"].is_stale(self._env, self._patience):
            notes["probes"] = _Probes(self._env)
        return notes["probes"].shown

    @property
    def kind(self) -> Kind:
        """One of "single", "cooperative", "competitive", "mixed" and "unknown"."""
        cooperative, competitive = map(self._declared.get, ("cooperative", "competitive"))
        if len(self._agents) == 1:
            return "single"
        if cooperative or competitive:
            return "cooperative" if cooperative else "competitive"
        possible = {"cooperative", "competitive", "mixed"}
        possible -= {kind for kind in possible if self._declared.get(kind) is not None}
        if possible == {"mixed"}:
            return "mixed"
        if cooperative is None and len(self._declared.get("sides", ())) == 1:
            return "cooperative"
        return self._payoffs().kind if self._payoffs().kind in possible else "unknown"

    @property
    def sides(self) -> dict[str, list[Agent]]:
        """Lists of agents who want the same, by name. An agent with no ally is a side by itself."""
        agents = self._agents or self._payoffs().agents
        if self.kind == "cooperative":
            return {"team": list(agents)}
        declared = {name: list(side) for name, side in self._declared.get("sides", {}).items()}
        if declared or len(agents) <= 2 or len(self._payoffs().sides) == 1:
            alone = [a for a in agents if not any(a in side for side in declared.values())]
            return declared | {str(agent): [agent] for agent in alone}
        return {_name(side, agents): list(side) for side in self._payoffs().sides}

    @property
    def opposed(self) -> bool:
        """Whether one side gains at another's expense, as a chaser does at the prey's.

        It is so in every competitive game. It is not where agents only have rewards of their own.
        """
        if self.kind in ("single", "cooperative", "competitive"):
            return self.kind == "competitive"
        return len(self._declared.get("sides", ())) > 1 or bool(self._payoffs().opponents)

    @property
    def hidden_information(self) -> bool | None:
        """Whether something that has happened, and that matters, is kept from a player.

        It is None if the game does not say, and play cannot tell.
        """
        is_converted = isinstance(self._env, AECEnv) and isinstance(_game(self._env), ParallelEnv)
        if is_converted and len(self._agents) > 1:
            return True  # moves that are meant to be made at once are made in turn, in secret
        declared = self._declared.get("hidden_information")
        if declared is not None and not _is_a_variant(self._env):
            return bool(declared)
        shown = self._probe(has_secrets)
        return declared if shown is None else shown

    def turns_until_shown(self, seat: Agent) -> int | None:
        """How many moves a seat must make before it may be told of another's. None is never."""
        if len(self._agents) == 1 or self.hidden_information is False:
            return 0
        return self._probe(turns_until_shown, seat)

    def outcome(self, returns: Mapping[Agent, float], agent: Agent) -> int:
        """1 if `agent` won, 0 if it drew and -1 if it lost, against the best of the other sides.

        The higher return wins, unless it is higher only by the cost of a step.
        """
        if any(map(math.isnan, returns.values())):
            raise ValueError(f"Nobody can win with returns of {dict(returns)}. {SEE_DOCTOR}")
        others = [other for other in returns if other != agent]
        if len(others) > 1:
            allies = next((side for side in self.sides.values() if agent in side), [])
            others = [other for other in others if other not in allies] or others
        mine, theirs = returns[agent], max(returns[other] for other in others)
        if math.isclose(mine, theirs):  # the same rewards, added in another order, differ a little
            return 0
        may_be_costs = self.kind == "competitive" and mine != -theirs
        if may_be_costs and abs(mine - theirs) <= 1.001 * self._payoffs().step_cost:
            return 0
        return 1 if mine > theirs else -1

    def contradictions(self) -> list[str]:
        """A sentence for each declaration that play shows to be wrong."""
        return self._wrong_kind() + self._wrong_sides() + self._wrong_secrets()

    def at_a_glance(self, steps: int) -> "Traits":
        """The same, from no more than about `steps` of play: quick, and so less sure."""
        glance = copy.copy(self)
        glance._shown, glance._most_steps = {}, steps
        return glance

    def __repr__(self) -> str:
        sentences = [MEANINGS[self.kind]]
        if self.kind == "unknown":
            sentences.append(HOW_TO_DECLARE)
        elif 1 < len(self.sides) < sum(map(len, self.sides.values())):
            sides = (", ".join(map(str, side)) for side in self.sides.values())
            sentences.append(f"The sides are {' / '.join(sides)}.")
        if self.hidden_information is not None:
            sentences.append(
                f"It has {'' if self.hidden_information else 'no '}hidden information."
            )
        return " ".join(sentences)

    def _wrong_kind(self) -> list[str]:
        cooperative, competitive = map(self._declared.get, ("cooperative", "competitive"))
        if len(self._agents) == 1 or (cooperative is None and competitive is None):
            return []
        if cooperative and competitive:
            return ['The metadata has both "cooperative" and "competitive" as True.']
        shown = self._payoffs()
        if cooperative and shown.opponents:
            first, second = shown.opponents[0]
            return [f'The metadata has "cooperative": True, but {first} gains as {second} loses.']
        if competitive and shown.all_can_gain and not shown.opponents:
            return ['The metadata has "competitive": True, but all the agents can gain together.']
        is_denied = not self._declared.get(shown.kind, True)
        if shown.kind in ("cooperative", "competitive") and is_denied:
            return [f'The metadata has "{shown.kind}": False, but play shows that it is.']
        return []

    def _wrong_sides(self) -> list[str]:
        sides = self._declared.get("sides", {})
        if not sides:
            return []
        shown = self._payoffs()
        wrong = [
            f"The metadata has {first} and {second} on one side, but one gains as the other loses."
            for first, second in shown.opponents
            if any(first in side and second in side for side in sides.values())
        ]
        wrong += [
            f"The metadata has {first} and {second} on different sides, but they are paid alike."
            for one, other in combinations(sides.values(), 2)
            for first, second in product(one, other)
            if shown.kind != "unknown" and any({first, second} <= set(s) for s in shown.sides)
        ]
        return wrong[:1]

    def _wrong_secrets(self) -> list[str]:
        """Play can prove that there is a secret, but not that there is none."""
        is_declared = "hidden_information" in self._declared
        if is_declared and self.hidden_information is False and self._probe(has_secrets):
            return [
                'The metadata has "hidden_information": False, but two games that looked the same '
                "to a player went on differently, with the same moves and the same dice."
            ]
        return []

    def _probe(self, question: Callable[..., Any], *args: Any) -> Any:
        if (question, args) not in self._shown:
            self._shown[question, args] = question(self._env, *args)
        return self._shown[question, args]

    def _payoffs(self) -> Payoffs:
        if "payoffs" not in self._shown:
            with isolated(0):
                samples = sample_episodes(self._copy(), self._patience, most_steps=self._most_steps)
            self._shown["payoffs"] = Payoffs(samples)
        if self._shown["payoffs"].kind == "unknown" and self._policies:
            skilled = sample_episodes(self._copy(), self._patience, self._policies)
            both = Payoffs(self._shown["payoffs"].samples + skilled)
            self._shown = self._shown | {"payoffs": both}  # which is not kept for other policies
            self._policies = []
        return self._shown["payoffs"]

    def _copy(self) -> Any:
        if not is_batch(self._env):
            with suppress(TypeError):
                return private_copy(self._env)
        try:
            return as_maker(self._env)()
        except TypeError:  # it cannot be copied
            return self._env


def traits(env: Any, policies: Iterable[Policies] = (), *, patience: float | None = None) -> Traits:
    """What kind of game this is: its `.kind`, `.sides` and `.hidden_information`.

    They come from the game's `metadata`, or else from playing whole episodes of a copy at random.
    If that earns too little to tell, any `policies` play too. `patience` is the most seconds that
    a step may take.

    >>> import marl_teach as mt
    >>> traits(mt.envs.KuhnPoker)
    It is competitive: what one side gains, another loses. It has hidden information.
    >>> traits(mt.envs.Tag(num_adversaries=2)).sides
    {'adversary': ['adversary_0', 'adversary_1'], 'agent': ['agent_0']}
    """
    return Traits(as_instance(env), policies, patience)


def team_score(env: Any, returns: Mapping[Agent, float]) -> float:
    """How a team did in an episode: the agents' mean return.

    Where they share out one prize, `metadata["team_score"] = "sum"` makes it their total.
    """
    total = sum(returns.values())
    return total if metadata_of(env).get("team_score") == "sum" else total / len(returns)


def metadata_of(env: Any) -> dict[str, Any]:
    """The game's metadata, with whatever its wrappers change."""
    inner, outer = (getattr(each, "metadata", None) or {} for each in (_game(env), env))
    return {**inner, **outer}


class _Probes:
    """What the probes have `shown` of an instance. Any that are the same in every way share it."""

    def __init__(self, env: Any) -> None:
        self.shown: dict[Any, Any] = {}
        self._in_play: set[Attribute] = set()  # which are state, and not settings
        with suppress(Exception):  # its contents need not be readable
            self._settings = self._attributes(env)
            self.shown = _by_contents(digest(env))

    def is_stale(self, env: Any, patience: float | None) -> bool:
        """Whether an attribute has changed since, and is one that playing a copy leaves alone."""
        with suppress(Exception):  # if it cannot be copied, there is no telling
            now = self._attributes(env)
            changed = _differences(self._settings, now)
            if changed:
                with isolated(0):
                    twin = private_copy(env)
                    sample_episodes(twin, patience, most_steps=1)
                    for seed in range(8):
                        self._in_play |= _differences(now, self._attributes(twin))
                        drive(twin, patience=patience).reset(seed)
            return bool(changed - self._in_play)
        return False

    def _attributes(self, env: Any) -> dict[Attribute, str]:
        """A digest of each public value in the game, its wrappers and their classes."""
        digests = {}
        for depth, layer in enumerate(layers(env)):
            for name, value in _members(layer).items():
                is_setting = not name.startswith("_") and name not in ("env", "metadata")
                if is_setting and (depth, name) not in self._in_play:
                    digests[depth, name] = digest(value)
        return digests


def _members(thing: Any) -> dict[str, Any]:
    """An object's attributes, with those of its classes that are not methods or properties."""
    inherited = (item for kind in reversed(type(thing).__mro__) for item in vars(kind).items())
    return {name: value for name, value in inherited if not hasattr(value, "__get__")} | vars(thing)


def _differences(first: Mapping[Attribute, str], second: Mapping[Attribute, str]) -> set[Attribute]:
    return {name for name in first.keys() & second.keys() if first[name] != second[name]}


@lru_cache(maxsize=16)
def _by_contents(digest: str) -> dict[Any, Any]:
    return {}


def _game(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def _agents_of(env: Any, patience: float | None) -> list[Agent]:
    """Empty for a game that does not list its agents ahead."""
    if hasattr(env, "possible_agents"):
        return list(env.possible_agents)
    if isinstance(env, AECEnv | ParallelEnv):
        return []
    return ["agent"] if is_batch(env) else drive(env, patience=patience).agents


def _require_declarations(declared: Mapping[str, Any], agents: list[Agent]) -> None:
    for key in ("cooperative", "competitive", "hidden_information"):
        if declared.get(key) not in (True, False, None):
            raise ValueError(f'metadata["{key}"] is True or False, not {declared[key]!r:.80}.')
    sides = declared.get("sides", {})
    if not isinstance(sides, Mapping) or not all(
        isinstance(side, list | tuple) and side for side in sides.values()
    ):
        raise ValueError(
            'metadata["sides"] has lists of agents by name, such as {"hunters": ["cat_0", '
            f'"cat_1"], "prey": ["mouse"]}}, not {sides!r:.80}.'
        )
    listed = [agent for side in sides.values() for agent in side]
    for agent in listed:
        if listed.count(agent) > 1 or (agents and agent not in agents):
            raise ValueError(
                f'metadata["sides"] lists {agent!r} wrongly. It may list each of {agents} once.'
            )


def _is_a_variant(env: Any) -> bool:
    """Whether one of the kit's games has been subclassed or wrapped, with no new declaration."""
    game = _game(env)
    packages = {each.__module__.rpartition(".")[0] for each in type(game).__mro__}
    if "marl_teach.envs" not in packages:
        return False  # it may come from one of envs/base/, but those declare nothing
    libraries = ("marl_teach.envs", "pettingzoo", "gymnasium")
    changed = [kind for kind in map(type, layers(env)) if not kind.__module__.startswith(libraries)]
    return bool(changed) and "metadata" not in vars(changed[0])


def _name(side: list[Agent], agents: list[Agent]) -> str:
    """What the names of a side's agents start with, such as "cat" for "cat_0" and "cat_1"."""
    names = [str(agent) for agent in side]
    start = os.path.commonprefix(names).rstrip("_- ")
    is_its_own = start and sum(str(agent).startswith(start) for agent in agents) == len(side)
    return start if is_its_own else " and ".join(names)
