"""The AEC API's bookkeeping, kept apart from the rules of any turn-based game.

The kit's own games build on `AECGame`. `TurnBased` adds turns, masks and seeds to it, so that for
a game of your own you write only the rules.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from pettingzoo import AECEnv

from marl_teach.drawing import Scene, Text
from marl_teach.envs.base.game import (
    RENDER_MODES,
    NotResetError,
    Rendered,
    Seats,
    Spaces,
    illegal_action,
    metadata_for,
)
from marl_teach.runtime.arguments import generator, require_count


class _Missing:
    """Explains an attribute that has not been set. A `__getattr__` would slow all the others."""

    def __init__(self, error: Callable[[], AttributeError]) -> None:
        self.error = error

    def __get__(self, env: Any, kind: type) -> Any:
        if env is None:
            return None
        raise self.error()


_UNTIL_RESET: Any = _Missing(NotResetError)


class AECGame(Seats, Rendered, AECEnv):
    """An `AECEnv` whose mistakes explain themselves. A game adds `_start`, `_play` and `observe`.

    It also calls `_set_spaces` in `__init__`. The kit's games build on this; `TurnBased` adds
    turns, masks and seeds, for a game of your own.
    """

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
        self._started, self._has_rewards = True, False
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
        if self._has_rewards:  # most moves have no reward, and then there is nothing to clear
            self._clear_rewards()
        self._has_rewards = bool(rewards)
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

        The reward is the sum of its rewards since its own last move began.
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


def aec_metadata(name: str, fps: int, kind: str, hidden: bool) -> dict[str, Any]:
    """`metadata_for` a game in which each move takes effect at once, so it has no Parallel form."""
    return metadata_for(name, fps, kind, hidden) | {"is_parallelizable": False}


def with_mask(observation: Space[Any], actions: int) -> spaces.Dict:
    """The space of a dict that has an "observation", and an "action_mask" for so many actions."""
    return spaces.Dict(observation=observation, action_mask=spaces.Box(0, 1, (actions,), np.int8))


_CALL_INIT = "super().__init__(players, observation_space, action_space)"
_HOOKS = [  # what a game must write, its arguments, and the API's method that calls it
    ("start", "self", "reset"),
    ("observation", "self, agent", "observe"),
    ("play", "self, agent, action", "step"),
]


class TurnBased(AECGame):
    """A PettingZoo `AECEnv` in which you write only the rules.

    Write `start`, `observation` and `play`; `legal_actions` if some actions are not always
    allowed; and `text` or `scene` to be seen. The turn goes round the table, unless `play` calls
    `give_turn`. The game lasts until it calls `terminate` or `truncate`. Roll any dice with
    `self.np_random`, which `reset(seed=...)` seeds.

    `players` is a count, for `player_0`, `player_1` and so on, or a list of names. Either space
    may be a dict by agent. With `Discrete` actions, an agent is shown a dict of its "observation"
    and its "action_mask"; with any others, the observation alone.

    >>> class Countdown(TurnBased):
    ...     '''Take 1, 2 or 3 stones. Leaving five earns another turn, and the last stone wins.'''
    ...
    ...     def __init__(self, players=3, render_mode=None):
    ...         super().__init__(players, spaces.Discrete(9), spaces.Discrete(3), render_mode)
    ...
    ...     def start(self):
    ...         self.stones = 8
    ...
    ...     def observation(self, agent):
    ...         return self.stones
    ...
    ...     def legal_actions(self, agent):
    ...         return range(min(3, self.stones))
    ...
    ...     def play(self, agent, action):
    ...         self.stones -= action + 1
    ...         if self.stones == 5:
    ...             self.give_turn(agent)
    ...         if self.stones == 0:
    ...             self.terminate()
    ...             return {player: 2 if player == agent else -1 for player in self.agents}
    >>> env = Countdown()
    >>> env.reset()
    >>> for action in [2, 2, 1]:
    ...     env.step(action)
    >>> env.rewards
    {'player_0': -1, 'player_1': 2, 'player_2': -1}
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 2, "is_parallelizable": False}

    def __init__(
        self,
        players: int | Sequence[str],
        observation_space: Spaces,
        action_space: Spaces,
        render_mode: str | None = None,
    ) -> None:
        self._require_hooks()
        self._choose_render_mode(render_mode)
        self.metadata = {"name": type(self).__name__} | TurnBased.metadata | self.metadata
        self._set_spaces(_names(players), observation_space, action_space)
        self._unmasked_spaces = dict(self.observation_spaces)
        for agent, actions in self.action_spaces.items():
            if isinstance(actions, spaces.Discrete):
                unmasked = self._unmasked_spaces[agent]
                self.observation_spaces[agent] = with_mask(unmasked, int(actions.n))
        self.np_random = np.random.default_rng()

    # What you write

    def start(self) -> None:
        """Set up a new game. The first player begins, unless this calls `give_turn`."""
        raise NotImplementedError

    def observation(self, agent: str) -> Any:
        """What an agent sees: a value in your observation space. It is copied for you."""
        raise NotImplementedError

    def legal_actions(self, agent: str) -> Iterable[int]:
        """The `Discrete` actions that an agent may play on its turn. By default, all of them."""
        space: Any = self.action_spaces[agent]
        return range(space.start, space.start + space.n)

    def play(self, agent: str, action: Any) -> Mapping[str, float] | None:
        """Play a legal action. Return the rewards as a dict by agent, or None if there are none."""
        raise NotImplementedError

    def text(self) -> str:
        """The game in a few lines of text. By default, what the player to move observes."""
        return f"{self.agent_selection} observes\n{self.observation(self.agent_selection)}"

    def scene(self, agent: str | None = None) -> Scene:
        """The game as shapes, as `agent` may see it. By default, the letters of `text()`."""
        text = self.text()
        if agent is not None and type(self).text is TurnBased.text:  # never another's observation
            text = f"{agent} observes\n{self.observation(agent)}"
        lines = text.splitlines()
        letters = [
            Text(0.6 * column, row, letter, size=0.8)
            for row, line in enumerate(lines)
            for column, letter in enumerate(line)
            if letter != " "
        ]
        width = max([20, *map(len, lines)])
        return Scene(letters, bounds=(-1, -1, 0.6 * width + 0.4, max(len(lines), 4)))

    # What you call

    def give_turn(self, agent: str) -> None:
        """Say who moves next. For an extra turn, name the agent who is moving."""
        self._next = self._known(agent)

    def terminate(self, *agents: str) -> None:
        """End the game by its rules, for these agents or else for everybody."""
        self.terminations.update(dict.fromkeys(self._in_play(agents), True))

    def truncate(self, *agents: str) -> None:
        """Cut the game short, as a time limit does, for these agents or else for everybody."""
        self.truncations.update(dict.fromkeys(self._in_play(agents), True))

    # The bookkeeping

    def observe(self, agent: str) -> Any:
        """The agent's `observation`, and a mask that is all 0 unless it has a move to make."""
        if not self._started:
            self._refuse_outside_a_game()
        observation = self.observation(self._known(agent))
        space, actions = self._unmasked_spaces[agent], self.action_spaces[agent]
        try:
            observation = _copy_into(space, observation)
        except (TypeError, ValueError, KeyError, OverflowError):
            raise ValueError(
                f"observation() must return a value in {space}, not {observation!r:.80}."
            ) from None
        if not isinstance(actions, spaces.Discrete):
            return observation
        mask = np.zeros(actions.n, np.int8)
        if agent == self.agent_selection and self._is_playing(agent):
            mask[np.subtract(self._legal(agent), actions.start)] = 1
        return {"observation": observation, "action_mask": mask}

    def _start(self, seed: int | None) -> None:
        if seed is not None:
            self.np_random = generator(seed)
        self._next = self.agent_selection
        self.start()
        self.agent_selection = self._next

    def _play(self, agent: str, action: Any) -> dict[str, float] | None:
        action = self._checked(agent, action)
        seats = self.possible_agents
        self._next = seats[(seats.index(agent) + 1) % len(seats)]
        rewards = self.play(agent, action)
        if self.agent_selection != agent:
            raise RuntimeError("play() set agent_selection. Call self.give_turn(agent) instead.")
        seat = seats.index(self._next)
        self.agent_selection = next(filter(self._is_playing, seats[seat:] + seats[:seat]), agent)
        self._deads_step_first()  # whoever has just finished takes its step(None) first
        return None if rewards is None else self._checked_rewards(rewards)

    def _is_playing(self, agent: str) -> bool:
        return agent in self.agents and not (self.terminations[agent] or self.truncations[agent])

    def _in_play(self, agents: Sequence[str]) -> list[str]:
        return [agent for agent in agents or self.agents if self._known(agent) in self.agents]

    def _legal(self, agent: str) -> list[int]:
        space: Any = self.action_spaces[agent]
        given = self.legal_actions(agent)
        legal = list(given) if isinstance(given, Iterable) else [given]
        first, last = int(space.start), int(space.start + space.n - 1)
        if not legal:
            raise RuntimeError(
                f"It is {agent}'s turn, but legal_actions() gives it none. Call self.terminate() "
                "in play() when the game is over, or self.give_turn() to skip a player."
            )
        if not all(_is_whole(action) and first <= action <= last for action in legal):
            raise ValueError(
                f"legal_actions() must list actions from {first} to {last}, but it gave "
                f"{given!r:.80}. For a mask, return np.flatnonzero(mask)."
            )
        return [int(action) for action in legal]

    def _checked(self, agent: str, action: Any) -> Any:
        space = self.action_spaces[agent]
        if not isinstance(space, spaces.Discrete):
            if action is None or not space.contains(action):
                raise illegal_action(agent, action, f"it is not in {space}")
            return action
        legal = self._legal(agent)
        move = action[()] if isinstance(action, np.ndarray) else action
        if not _is_whole(move) or move not in legal:
            raise illegal_action(agent, action, "it is not one of legal_actions()", legal)
        return int(move)

    def _checked_rewards(self, rewards: Any) -> dict[str, float]:
        if not (isinstance(rewards, Mapping) and all(map(_is_reward, rewards.values()))):
            raise TypeError(
                "play() must return None or a number for each agent that is paid, as in "
                f"{{agent: 1}}, not {rewards!r:.80}. To end the game, call self.terminate()."
            )
        for agent, reward in rewards.items():
            if self._known(agent) not in self.agents and reward:
                raise ValueError(
                    f"play() pays {agent}, who has left the game. Pay it in the move that ends "
                    "its game; self.agents lists those who can still be paid."
                )
        return {agent: reward for agent, reward in rewards.items() if agent in self.agents}

    def _require_hooks(self) -> None:
        game = type(self)
        for hook, arguments, api_name in _HOOKS:
            if getattr(game, hook) is getattr(TurnBased, hook):
                instead = getattr(game, api_name) is not getattr(TurnBased, api_name)
                advice = f" TurnBased has its own {api_name}(), which calls it." if instead else ""
                raise TypeError(f"{game.__name__} needs the method {hook}({arguments}).{advice}")

    def __getattr__(self, name: str) -> Any:
        """Python calls this only for an attribute that is missing."""
        if name in ("possible_agents", "np_random", "_unmasked_spaces"):
            raise AttributeError(f"{type(self).__name__}.__init__ must call {_CALL_INIT}.")
        return object.__getattribute__(self, name)  # which raises the usual error


def _names(players: int | Sequence[str]) -> list[str]:
    if not isinstance(players, list | tuple):
        return [f"player_{seat}" for seat in range(require_count("players", players))]
    if not players or len(set(players)) != len(players):
        raise ValueError(f"players is a count, or a list of different names, not {players!r:.80}.")
    return list(players)


def _is_whole(action: Any) -> bool:
    return isinstance(action, int | np.integer) and not isinstance(action, bool)


def _is_reward(value: Any) -> bool:
    return isinstance(value, Real) and value == value  # only NaN differs from itself


def _copy_into(space: Space[Any], value: Any) -> Any:
    """A value with the space's own types, sharing no memory with the game."""
    if isinstance(space, spaces.Dict):
        return {key: _copy_into(part, value[key]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_copy_into(*pair) for pair in zip(space, value, strict=True))
    if space.shape is None:
        return copy.deepcopy(value)
    array = np.array(value, space.dtype)
    if value is None or array.shape != space.shape:
        raise ValueError
    return array[()] if isinstance(space, spaces.Discrete) else array
