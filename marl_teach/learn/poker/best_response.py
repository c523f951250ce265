"""The best reply to a poker strategy, and how much that reply wins.

Values are in chips a hand. Exploitability is what a best response wins, averaged over both seats:
half of what is also called NashConv. It is 0 at a Nash equilibrium, and above 0 anywhere else.
"""

from typing import Any

import numpy as np

from marl_teach.arena.policies import Policies
from marl_teach.envs.poker.rules import Rules
from marl_teach.learn.poker.behaviour_strategy import read_strategy
from marl_teach.learn.poker.policy import PokerPolicy
from marl_teach.learn.poker.public_tree import Ending, Node, Reveal, Strategy, build_tree, rules_of


def exploitability(env: Any, policy: Policies, *, samples: int | None = None) -> float:
    """The chips a hand that `policy` loses, over both seats, to somebody who knows it perfectly.

    `env` is Kuhn or Leduc poker. `policy` is any policy, a dict of them by agent, or None for
    random play. The answer is exact if it has `.probabilities(observation, agent)`, or if it always
    answers one observation in the same way. Otherwise it is an estimate, from `samples` calls in
    each information set, and a warning says so unless you chose `samples` yourself.

    >>> from marl_teach import envs
    >>> round(exploitability(envs.KuhnPoker(), None), 6)
    0.458333
    >>> round(exploitability(envs.KuhnPoker(), lambda observation, agent: 1), 6)
    0.333333
    """
    rules = rules_of(env, "exploitability")
    return exploitability_of(rules, read_strategy(rules, policy, samples))


def best_response(env: Any, policy: Policies, *, samples: int | None = None) -> PokerPolicy:
    """The policy that wins the most from `policy`, in either seat. See `exploitability`.

    >>> from marl_teach import envs
    >>> reply = best_response(envs.KuhnPoker(), lambda observation, agent: 1)
    >>> reply.table()["Q", None, "b"]
    {'fold': 0.0, 'call': 1.0}
    """
    rules = rules_of(env, "best_response")
    strategy = read_strategy(rules, policy, samples)
    return PokerPolicy(rules, respond(rules, strategy, 0)[1] | respond(rules, strategy, 1)[1], 0)


def exploitability_of(rules: Rules, strategy: Strategy) -> float:
    """The mean of what the two seats' best responses win."""
    return max(0.0, (respond(rules, strategy, 0)[0] + respond(rules, strategy, 1)[0]) / 2)


def respond(rules: Rules, strategy: Strategy, seat: int) -> tuple[float, Strategy]:
    """The most that `seat` can win against the other seat's strategy, and how."""
    reply: Strategy = {}

    def walk(node: Node, theirs: np.ndarray) -> np.ndarray:
        """The value of each of my hands, given how often each of theirs plays to this node."""
        if isinstance(node, Ending):
            return node.payoffs[seat] @ theirs
        if isinstance(node, Reveal):
            return walk(node.child, node.grows_from @ theirs) @ node.grows_from
        if node.seat != seat:
            reaches = strategy[node] * theirs
            return np.sum(list(map(walk, node.children, reaches)), axis=0)
        # The choice is made for each of my hands, never for each of theirs, which I cannot see.
        values = np.array([walk(child, theirs) for child in node.children])  # [action, hand]
        reply[node] = np.eye(len(values))[:, values.argmax(axis=0)]
        return values.max(axis=0)

    return float(walk(build_tree(rules), np.ones(len(rules.deck))).sum()), reply
