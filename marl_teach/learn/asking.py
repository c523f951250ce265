"""Finding out what strategy a policy plays, by asking it about every decision in a game."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gymnasium import Space

from marl_teach.arena.actions import copy_of, why_illegal
from marl_teach.arena.driver import Agent
from marl_teach.arena.policies import Policies, PolicyError, name_of, require_policy
from marl_teach.envs.base.turn import Turn, current_turn
from marl_teach.learn.tabular.keys import hashable
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.blame import explain
from marl_teach.runtime.progress_bar import progress_bar

T = TypeVar("T")

# Calls in all, shared among the decisions, for a policy that has no probabilities():
CALLS_TO_SPOT_RANDOMNESS = 24_000
CALLS_TO_ESTIMATE = 480_000


class Question(NamedTuple):
    """One decision. Its answer is a probability for each of the `legal` actions."""

    agent: Agent
    observation: Any
    space: Space[Any]
    mask: np.ndarray | None
    legal: list[Any]
    where: object  # for an error to name


def ask_everybody(
    env: Any,
    policies: Policies,
    agents: Sequence[Agent],
    walk: Callable[[int, Callable[[Question], list[float]]], T],
    decisions: int,
    samples: int | None,
) -> list[T]:
    """For each seat, what `walk(seat, ask)` makes of the answers to that seat's questions.

    A policy with no `probabilities` is called `samples` times for each. By default that is a few
    times, and then many more if it proves to be random. `decisions` counts those of all seats.
    """
    by_agent = dict(policies) if isinstance(policies, Mapping) else dict.fromkeys(agents, policies)
    samples = samples if samples is None else require_count("samples", samples)
    for agent, policy in by_agent.items():
        require_policy(policy)
        if agent not in agents:
            raise ValueError(f"There is a policy for {agent!r}, but the agents are {list(agents)}.")

    def read(seat: int, policy: Any, calls: int) -> tuple[T, bool]:
        answers = []

        def ask(question: Question) -> list[float]:
            turn = Turn(env, question.agent, question.space, question.mask)
            token = current_turn.set(turn)
            try:
                answers.append(_answer(policy, question, calls))
            finally:
                current_turn.reset(token)
            bar.update()
            return answers[-1]

        total = decisions // len(agents)
        with progress_bar(f"Asking {agents[seat]}", total, "decisions", delay=3) as bar:
            return walk(seat, ask), any(max(answer) < 1 for answer in answers)

    found = []
    for seat, agent in enumerate(agents):
        policy = by_agent.get(agent)
        calls = samples or max(3, CALLS_TO_SPOT_RANDOMNESS // decisions)
        strategy, is_mixed = read(seat, policy, calls)
        if is_mixed and not samples and policy is not None and not hasattr(policy, "probabilities"):
            calls = max(30, CALLS_TO_ESTIMATE // decisions)
            strategy, _ = read(seat, policy, calls)
            warnings.warn(
                f"{name_of(policy)} chooses at random, so its probabilities were estimated from "
                f"{calls:,} calls for each decision. The noise makes it look a little more "
                "exploitable than it is. For an exact answer, give it a method "
                "probabilities(observation, agent) that returns {action: probability}.",
                stacklevel=4,
            )
        found.append(strategy)
    return found


def _answer(policy: Any, question: Question, calls: int) -> list[float]:
    """The probability of each legal action: as the policy states it, or as counted."""
    agent, observation, space, mask, legal, where = question
    if policy is None:
        return [1 / len(legal)] * len(legal)
    who = f"The policy for {agent} ({name_of(policy)}), given {where},"

    def call(function: Callable[[Any, Agent], Any]) -> Any:
        try:
            return function(copy_of(observation), agent)
        except Exception as error:
            raise PolicyError(f"{who} raised {explain(error)}") from error

    if hasattr(policy, "probabilities"):
        stated = call(policy.probabilities)
        try:
            shares = [float(stated.get(action, 0)) for action in legal]
            totals = sum(shares), sum(abs(share) for share in stated.values())
        except (AttributeError, TypeError, ValueError):
            shares, totals = [], (0, 0)
        if not all(math.isclose(total, 1, abs_tol=1e-4) for total in totals):
            raise PolicyError(
                f"{who} gave the probabilities {stated!r:.120}. They must be "
                f"{{action: probability}}, with none negative, adding up to 1 over the legal "
                f"actions {legal}."
            )
        return [share / sum(shares) for share in shares]

    counts = Counter[Any]()
    for _ in range(calls):
        choice = call(policy)
        if not (type(choice) is int and choice in legal):
            reason = why_illegal(space, mask, choice)
            if reason or hashable(choice) not in legal:
                reason = reason or f"the legal actions are {legal!s:.200}."
                raise PolicyError(f"{who} returned {choice!r:.80}, but {reason}")
            choice = hashable(choice)
        counts[choice] += 1
    return [counts[action] / calls for action in legal]
