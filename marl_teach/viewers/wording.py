"""The sentences that more than one viewer says, so that all say them alike."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from pettingzoo import AECEnv

from marl_teach.arena.driver import Agent
from marl_teach.arena.policies import name_of
from marl_teach.arena.traits import Kind, Traits, team_score, traits

Returns = Mapping[Agent, float]

MOST_RETURNS_TOLD = 6
MOST_PAYMENTS_TOLD = 10
NAMELESS = "Your policy"


def title_of(policy: Any) -> str:
    """What to call a policy in a menu or a sentence, even if it has no name."""
    while isinstance(policy, partial):
        policy = policy.func
    if isinstance(depth := getattr(policy, "depth", None), int):  # a menu may have several
        return f"{name_of(policy)}, depth {depth}"
    return name_of(policy).replace("<lambda>", NAMELESS)


def quoted(label: str) -> str:
    """An action's label, fit for a sentence: a name gets quotation marks, and a number does not."""
    return f"“{label}”" if label[:1].isalpha() else label


def chose(agent: Agent, label: str) -> str:
    """News of one move."""
    return f"{agent} chose {quoted(label)}."


def signed(reward: float) -> str:
    """A reward with its sign."""
    return f"{float(reward):+.3g}" if reward else "0"


def payments(rewards: Returns) -> str:
    """What one step paid."""
    paid = [f"{agent} {signed(reward)}" for agent, reward in rewards.items() if reward]
    return f"It pays {', '.join(paid[:MOST_PAYMENTS_TOLD])}." if paid else "It pays nobody."


class Stakes:
    """What the agents of a game play for: one score as a team, a win, or each its own return.

    With no `env`, the kind of game is unknown.
    """

    def __init__(self, env: Any, patience: float | None = None) -> None:
        self._env, self._patience = env, patience

    @cached_property
    def traits(self) -> Traits:
        """They may play a game that cannot be copied, so first ask them between episodes."""
        return traits(self._env, patience=self._patience)

    @property
    def kind(self) -> Kind:
        """The kind of game."""
        return "unknown" if self._env is None else self.traits.kind

    @property
    def team(self) -> bool:
        """Whether the agents are one team."""
        return self.kind == "cooperative"

    @property
    def contest(self) -> bool:
        """Whether it is a game to win, so that to end level is a draw.

        A chase of one by several is played for points: a prey that is never caught has not drawn.
        """
        if self.kind != "competitive":
            return False
        in_turns = isinstance(self._env.unwrapped, AECEnv)
        return in_turns or len(set(map(len, self.traits.sides.values()))) == 1

    def score(self, returns: Returns) -> float | None:
        """The team's score, or None if there is no team."""
        return team_score(self._env, returns) if len(returns) > 1 and self.team else None

    def winners(self, returns: Returns) -> list[Agent] | None:
        """Who has won: nobody in a draw, and None if winning means nothing here."""
        if not self.contest or len(returns) < 2 or not all(map(math.isfinite, returns.values())):
            return None
        outcomes = {agent: self.traits.outcome(returns, agent) for agent in returns}
        if min(outcomes.values()) == 0 == max(outcomes.values()):
            return []
        return [agent for agent, outcome in outcomes.items() if outcome >= 0]  # some may share it

    def ending(self, returns: Returns) -> str:
        """How a finished episode came out."""
        if (winners := self.winners(returns)) is not None:
            verb = "win" if len(winners) > 1 else "wins"
            return f"{' and '.join(map(str, winners))} {verb}." if winners else "It is a draw."
        if (score := self.score(returns)) is not None:
            return f"The episode is over. The team scored {score:.4g}."
        if self.kind != "unknown" or len(returns) < 2:
            return "The episode is over."
        figures = [f"{agent} {total:.4g}" for agent, total in returns.items()]
        more = ", …" if len(figures) > MOST_RETURNS_TOLD else ""
        return f"The episode is over. Returns: {', '.join(figures[:MOST_RETURNS_TOLD])}{more}."

    def farewell(self, returns: Returns) -> str:
        """The same in figures, for the last line of a loop."""
        totals = [f"{agent} {signed(total)}" for agent, total in returns.items()]
        score = self.score(returns)
        team = "" if score is None else f" The team scored {score:.4g}."
        return f"The episode is over. Returns: {', '.join(totals[:MOST_PAYMENTS_TOLD])}.{team}"
