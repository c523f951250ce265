"""The sentences that more than one viewer says, so that all say them alike."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from marl_teach.arena.driver import Agent
from marl_teach.arena.matches import outcome
from marl_teach.arena.policies import name_of
from marl_teach.envs.matrix.matrix_game import MatrixGame

NAMELESS = "Your policy"


def title_of(policy: Any) -> str:
    """What to call a policy in a menu or a sentence, even if it has no name."""
    while isinstance(policy, partial):
        policy = policy.func
    return name_of(policy).replace("<lambda>", NAMELESS)


def quoted(label: str) -> str:
    """An action's label, fit for a sentence: a name gets quotation marks, and a number does not."""
    return f"“{label}”" if label[:1].isalpha() else label


def chose(agent: Agent, label: str) -> str:
    """News of one move."""
    return f"{agent} chose {quoted(label)}."


def is_contest(env: Any, returns: Mapping[Agent, float]) -> bool:
    """Whether winning means anything here: there are two, and one's gain is the other's loss."""
    game = getattr(env, "unwrapped", env)
    if isinstance(game, MatrixGame) and not np.allclose(np.add(*game.payoffs), 0):
        return False  # its returns may cancel out by chance, but its table tells the truth
    return len(returns) == 2 and math.isclose(sum(returns.values()), 0, abs_tol=1e-6)


def ending(env: Any, returns: Mapping[Agent, float]) -> str:
    """How a finished episode came out."""
    if not is_contest(env, returns):
        return "The episode is over."
    winners = [agent for agent in returns if outcome(returns, agent) == 1]
    return f"{winners[0]} wins." if winners else "It is a draw."
