"""Asking policies for actions, and saying clearly what went wrong when one misbehaves."""

import copy
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import Space

from marl_teach.arena.actions import as_action, legal_actions, why_illegal
from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver
from marl_teach.envs.base.masks import action_from, allowed_options
from marl_teach.runtime.blame import explain
from marl_teach.runtime.seeds import seat_seed
from marl_teach.runtime.watchdog import TookTooLong

Policy = Callable[[Any, Any], Any]  # policy(observation, agent) -> action
Policies = Policy | Mapping[Any, Policy | None] | None  # one for all, or one each; None is random
ENDLESS = 1_000_000  # steps after which we suspect that an episode will never end


class PolicyError(ValueError):
    """A policy raised, never returned, or chose something that cannot be played."""


class Players:
    """Who chooses for each agent in one episode. Making this resets the policies.

    An agent with no policy plays at random within its mask.
    """

    def __init__(self, driver: Driver, policies: Policies, seed: int | None) -> None:
        self.driver, self.policies = driver, policies
        # A stream of its own, so that random play is not in step with the environment's dice.
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._spaces: dict[Agent, Space[Any]] = {}
        by_agent = policies if isinstance(policies, Mapping) else {}
        for policy in by_agent.values() if isinstance(policies, Mapping) else [policies]:
            require_policy(policy)
        for agent in by_agent:
            if not driver.may_have(agent):
                raise ValueError(
                    f"There is a policy for {agent!r}, but the agents are {driver.agents}."
                )
        # In the game's order, so that the order of a dict of policies changes nothing.
        seats = [*driver.agents, *(by_agent or [None])]
        seated = {id(policy): policy for policy in map(self.policy, seats)}
        for seat, policy in enumerate(seated.values()):
            if hasattr(policy, "reset"):
                reset_policy(policy, None if seed is None else seat_seed(seed, seat))

    def policy(self, agent: Agent) -> Policy | None:
        """An agent's policy, or None if it plays at random."""
        return self.policies.get(agent) if isinstance(self.policies, Mapping) else self.policies

    def choose(self, agent: Agent) -> Any:
        """One agent's legal choice, or a `PolicyError`."""
        driver, policy = self.driver, self.policy(agent)
        space, mask = driver.action_space(agent), driver.mask(agent)
        if policy is None:
            return self._random(agent, space, mask)
        who = f"The policy for {agent} ({name_of(policy)})"
        try:
            choice = driver.ask(policy, agent)
        except TookTooLong as error:
            raise PolicyError(f"{who} did not return. {error}") from None
        except (Exception, SystemExit) as error:
            advice = ""
            if isinstance(error, TypeError) and "positional argument" in str(error):
                advice = "\nA policy is called as policy(observation, agent)."
            raise PolicyError(f"{who} raised {explain(error)}{advice}") from error
        reason = why_illegal(space, mask, choice)
        if reason:
            shown = choice.item() if isinstance(choice, np.generic) else choice
            raise PolicyError(f"{who} returned {shown!r:.80}, but {reason}")
        return as_action(space, choice)

    def action(self, given: Mapping[Agent, Any] | None = None) -> Any:
        """The next action for the driver. Choices that are `given` are not asked for."""
        given = given or {}
        acting = self.driver.acting
        for agent in given:
            self.tell(agent, given[agent])
        return self.driver.combine({a: given[a] if a in given else self.choose(a) for a in acting})

    def tell(self, agent: Agent, choice: Any) -> bool:
        """Tell a policy that has `follow` what is played in its place. False if none needs it."""
        follow: Any = getattr(self.policy(agent), "follow", None)
        needs_telling = callable(follow) and getattr(self.policy(agent), "recurrent", True)
        if not needs_telling or agent not in self.driver.acting:
            return False
        self.driver.ask(lambda observation, agent: follow(observation, agent, choice), agent)
        return True

    def actions(self, max_steps: float | None = None) -> Iterator[Any]:
        """The episode's actions, or its first `max_steps`. Play each before taking the next.

        for action in Players(driver, policies, seed).actions():
            driver.step(action)
        """
        steps, limit = 0, math.inf if max_steps is None else max_steps
        while self.driver.acting and steps < limit:
            if max_steps is None and steps == ENDLESS:
                raise RuntimeError(
                    f"The episode is still going after {ENDLESS:,} steps. Give the environment an "
                    "ending, or give mt.record, mt.evaluate or mt.compare max_steps=."
                )
            yield self.action()
            steps += 1

    def _random(self, agent: Agent, space: Space[Any], mask: Any) -> Any:
        legal = legal_actions(space, mask)
        if legal is not None:
            return self._pick(agent, legal)
        if mask is None:
            return self._seeded(agent, space).sample()
        chosen = [self._pick(agent, options) for options in allowed_options(space, mask)]
        return action_from(self._seeded(agent, space), iter(chosen))

    def _pick(self, agent: Agent, options: list[int]) -> int:
        if not options:
            raise RuntimeError(f"{agent} must act, but its mask allows nothing. {SEE_DOCTOR}")
        return options[self._rng.integers(len(options))]

    def _seeded(self, agent: Agent, space: Space[Any]) -> Space[Any]:
        """A copy of a space to sample from, so that the environment's own is not reseeded."""
        if agent not in self._spaces:
            self._spaces[agent] = copy.deepcopy(space)
            self._spaces[agent].seed(int(self._rng.integers(2**31)))
        return self._spaces[agent]


def reset_policy(policy: Any, seed: int | None) -> None:
    """Tell a policy that an episode begins, if it has a `reset()`. That may take a `seed`."""
    reset = getattr(policy, "reset", None)
    if not callable(reset):
        return
    try:
        if "seed" in inspect.signature(reset).parameters:
            reset(seed=seed)
        else:
            reset()
    except Exception as error:
        raise PolicyError(
            f"{name_of(policy)}.reset() raised {explain(error)}\nIt is called before each episode, "
            "as reset() or reset(seed=...)."
        ) from error


def require_policy(policy: Any) -> None:
    """Refuse early what cannot be a policy."""
    if isinstance(policy, type):
        raise TypeError(f"{policy.__name__} is a class. Make one first: {policy.__name__}().")
    if policy is not None and not callable(policy):
        advice = "Pass its .policy." if hasattr(policy, "policy") else "Pass the function itself."
        raise TypeError(
            f"A policy is called as policy(observation, agent), but {policy!r:.80} cannot be "
            f"called. {advice}"
        )


def name_of(policy: Any) -> str:
    """What to call a policy in a message or a table."""
    return "Random" if policy is None else getattr(policy, "__name__", type(policy).__name__)
