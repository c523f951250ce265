"""The bookkeeping that the AEC API asks of every turn-based game, kept apart from the rules."""

from collections.abc import Callable, Iterator
from typing import Any

from gymnasium import Space
from pettingzoo import AECEnv

from marl_teach.envs.base.mistakes import NotResetError, unknown_agent
from marl_teach.envs.base.rendering import Rendered


class _Missing:
    """Explains an attribute that has not been set. A `__getattr__` would slow all the others."""

    def __init__(self, error: Callable[[], AttributeError]) -> None:
        self.error = error

    def __get__(self, env: Any, kind: type) -> Any:
        if env is None:
            return None
        raise self.error()


_UNTIL_RESET: Any = _Missing(NotResetError)


class AECGame(Rendered, AECEnv):
    """An `AECEnv` whose mistakes explain themselves. A game adds `_start`, `_play` and `observe`.

    It also sets `possible_agents`, `observation_spaces` and `action_spaces` in `__init__`. The
    kit's games build on this; `TurnBased` adds turns, masks and seeds, for a game of your own.
    """

    observation_spaces: dict[str, Space[Any]]
    action_spaces: dict[str, Space[Any]]
    rewards: dict[str, float] = _UNTIL_RESET
    infos: dict[str, dict[str, Any]] = _UNTIL_RESET
    agents = agent_selection = terminations = truncations = _UNTIL_RESET
    seed = _Missing(lambda: AttributeError("env.seed() is gone. Use env.reset(seed=...) instead."))
    _started = False

    def _start(self, seed: int | None) -> None:
        """Set up a new game, and `agent_selection` if the first agent does not begin."""
        raise NotImplementedError

    def _play(self, agent: str, action: Any) -> dict[str, float] | None:
        """Play one move, pass the turn on, set any endings, and return any rewards.

        An illegal action must raise before anything is changed.
        """
        raise NotImplementedError

    def observation_space(self, agent: str) -> Space[Any]:
        """What an agent can observe."""
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> Space[Any]:
        """What an agent can play."""
        return self.action_spaces[self._known(agent)]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a new game. It returns nothing: `last()` gives the first observation."""
        self.agents = self.possible_agents[:]
        self.agent_selection = self.agents[0]
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self.infos = {agent: {} for agent in self.agents}
        self._skip_agent_selection = None
        self._started, self._paid = True, False
        self._start(seed)
        if self.render_mode == "human":
            self.render()

    def step(self, action: Any) -> None:
        """Play for `agent_selection`, and pass the turn on. It returns nothing: see `last()`.

        An agent whose game is over steps once more, with None, and so leaves `agents`. An illegal
        action raises a ValueError and changes nothing.
        """
        if not self._started or not self.agents:
            self._refuse_outside_a_game()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            if action is not None:
                raise ValueError(
                    f"The game is over for {agent}, so its only action is None, not {action!r}. "
                    "When last() says terminated or truncated, call env.step(None)."
                )
            self._was_dead_step(None)
            return

        rewards = self._play(agent, action)
        self._cumulative_rewards[agent] = 0  # last() has reported this much already
        if self._paid:  # most moves pay nothing, and then there is nothing to clear
            self._clear_rewards()
        self._paid = bool(rewards)
        if rewards:
            self.rewards.update(rewards)
            self._accumulate_rewards()
        if self.render_mode == "human":
            self.render()

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """Yield whoever must step next, until every agent has left or `max_iter` have stepped."""
        while self.agents and max_iter > 0:
            max_iter -= 1
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The observation, reward, terminated, truncated and info of whoever must step next.

        The reward is all that it has been paid since its own last move began.
        """
        if not self._started or not self.agents:
            self._refuse_outside_a_game()
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def _refuse_outside_a_game(self) -> None:
        if not self._started:
            raise NotResetError
        raise RuntimeError(
            "The game is over and every agent has left (env.agents is empty). "
            "Call env.reset() to start another."
        )

    def _known(self, agent: str) -> str:
        """The agent, if this game has one of that name."""
        if agent not in self.possible_agents:
            raise unknown_agent(agent, self.possible_agents)
        return agent
