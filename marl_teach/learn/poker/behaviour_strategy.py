"""Finding out what poker strategy a policy plays, by asking it about every hand."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.arena.actions import why_illegal
from marl_teach.arena.policies import Policies, PolicyError, name_of, require_policy
from marl_teach.envs.poker.observations import Hand
from marl_teach.envs.poker.poker_game import AGENTS
from marl_teach.envs.poker.rules import Rules
from marl_teach.learn.poker.public_tree import (
    Decision,
    Node,
    Reveal,
    Strategy,
    build_tree,
    decisions,
)
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.blame import explain
from marl_teach.runtime.progress_bar import progress_bar

# Calls in all, shared among the information sets, for a policy that has no probabilities():
CALLS_TO_SPOT_RANDOMNESS = 24_000
CALLS_TO_ESTIMATE = 480_000


def read_strategy(rules: Rules, policies: Policies, samples: int | None) -> Strategy:
    """Ask the policies what they would do, in every information set that their play can reach."""
    by_agent = dict(policies) if isinstance(policies, Mapping) else dict.fromkeys(AGENTS, policies)
    samples = samples if samples is None else require_count("samples", samples)
    for agent, policy in by_agent.items():
        require_policy(policy)
        if agent not in AGENTS:
            raise ValueError(f"There is a policy for {agent!r}, but the agents are {list(AGENTS)}.")
    strategy: Strategy = {}
    sets = sum(len(node.hands) for node in decisions(build_tree(rules)))
    for seat, agent in enumerate(AGENTS):
        policy = by_agent.get(agent)
        calls = samples or CALLS_TO_SPOT_RANDOMNESS // sets
        found = _interview(rules, seat, policy, calls)
        is_sampled = policy is not None and not hasattr(policy, "probabilities")
        if is_sampled and not samples and any(map(_is_mixed, found.values())):
            calls = CALLS_TO_ESTIMATE // sets
            found = _interview(rules, seat, policy, calls)
            warnings.warn(
                f"{name_of(policy)} chooses at random, so its chances were estimated from "
                f"{calls:,} calls in each information set. The noise makes it look a little more "
                "exploitable than it is. For an exact answer, give it a method "
                "probabilities(observation, agent) that returns {action: chance}.",
                stacklevel=3,
            )
        strategy |= found
    return strategy


def _is_mixed(chances: np.ndarray) -> bool:
    return bool(((chances > 0) & (chances < 1)).any())


def _interview(rules: Rules, seat: int, policy: Any, calls: int) -> Strategy:
    """One seat's part of the strategy."""
    strategy: Strategy = {}

    def visit(node: Node, reached: np.ndarray) -> None:
        if isinstance(node, Reveal):
            visit(node.child, node.grows_from @ reached)
        elif isinstance(node, Decision):
            chances = np.ones((len(node.actions), len(node.hands)))
            if node.seat == seat:
                chances[1:] = 0  # where its own play never leads, any answer will do
                for column in np.flatnonzero(reached):
                    answer = _ask(policy, node.hands[column], calls)
                    chances[:, column] = [answer.get(action, 0) for action in node.actions]
                strategy[node] = chances
                progress.update()
            for child, chance in zip(node.children, chances, strict=True):
                visit(child, reached * chance)

    root = build_tree(rules)
    total = sum(node.seat == seat for node in decisions(root))
    with progress_bar(f"Asking {AGENTS[seat]}", total, "decisions", delay=3) as progress:
        visit(root, np.ones(len(rules.deck)))
    return strategy


def _ask(policy: Any, hand: Hand, calls: int) -> Mapping[int, float]:
    """The chance of each action with this hand: as the policy states it, or as counted."""
    legal, agent, observation = list(hand.moves.values()), AGENTS[hand.seat], hand.observation()
    if policy is None:
        return dict.fromkeys(legal, 1 / len(legal))
    who = f"The policy for {agent} ({name_of(policy)}), given {hand},"

    def call(function: Callable[[Any, str], Any]) -> Any:
        try:
            return function({key: part.copy() for key, part in observation.items()}, agent)
        except Exception as error:
            raise PolicyError(f"{who} raised {explain(error)}") from error

    if hasattr(policy, "probabilities"):
        chances = call(policy.probabilities)
        try:
            share = [float(chances.get(action, 0)) for action in legal]
            totals = sum(share), sum(abs(chance) for chance in chances.values())
        except (AttributeError, TypeError, ValueError):
            share, totals = [], (0, 0)
        if not all(math.isclose(total, 1, abs_tol=1e-4) for total in totals):
            raise PolicyError(
                f"{who} gave the probabilities {chances!r:.120}. They must be {{action: chance}}, "
                f"with none negative, adding up to 1 over the legal actions {legal}."
            )
        return {action: chance / sum(share) for action, chance in zip(legal, share, strict=True)}

    space, counts = spaces.Discrete(len(observation["action_mask"])), Counter[int]()
    for _ in range(calls):
        choice = call(policy)
        if not (type(choice) is int and choice in legal):
            if reason := why_illegal(space, observation["action_mask"], choice):
                raise PolicyError(f"{who} returned {choice!r:.80}, but {reason}")
            choice = int(choice)
        counts[choice] += 1
    return {action: count / calls for action, count in counts.items()}
