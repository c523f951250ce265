"""Whether a game's agents are one team, and what the team scored.

A game can say so itself, with `metadata["cooperative"]`. Otherwise it is a team's game if a little
random play pays all its agents alike. The score is the agents' mean return, or their total where
`metadata["team_score"]` is "sum", as it is when they share out one prize.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.policies import Players

MOST_STEPS = 400  # of random play
ENOUGH_PAYMENTS = 25  # all alike, to settle it sooner


def is_team(driver: Driver, returns: Iterable[Mapping[Agent, float]] = ()) -> bool | None:
    """Whether the agents win and lose together. None if nobody was paid, so nothing shows it.

    `returns` are those of episodes already played. Unless they or the game settle it, this plays
    the game, so call it between episodes.
    """
    if len(driver.agents) == 1:
        return False
    if (declared := _metadata(driver.env).get("cooperative")) is not None:
        return bool(declared)
    payments = [paid for paid in returns if any(paid.values())]
    if not all(map(_alike, payments)):
        return False
    # Rivals can end level, so equal returns prove little: see what other play would be paid.
    seed, players = 0, Players(driver, None, 0)
    driver.reset(seed)
    enough = len(payments) + ENOUGH_PAYMENTS
    for _ in range(MOST_STEPS):
        if not driver.acting:
            driver.reset(seed := seed + 1)
            continue
        present = [agent for agent in driver.agents if not driver.is_finished(agent)]
        driver.step(players.action())
        if any(driver.rewards.values()):
            payments.append({agent: driver.rewards.get(agent, 0.0) for agent in present})
            if not _alike(payments[-1]):
                return False
            if len(payments) == enough:
                break
    return len(driver.agents) > 1 if payments else None


def team_score(env: Any, returns: Mapping[Agent, float]) -> float:
    """One number for how a team did in an episode."""
    total = sum(returns.values())
    return total if _metadata(env).get("team_score") == "sum" else total / len(returns)


def _metadata(env: Any) -> Mapping[str, Any]:
    return getattr(getattr(env, "unwrapped", env), "metadata", {})


def _alike(paid: Mapping[Agent, float]) -> bool:
    return math.isclose(min(paid.values()), max(paid.values()), rel_tol=1e-6)
