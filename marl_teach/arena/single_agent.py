"""One seat of a multi-agent game, as a Gymnasium environment."""

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from marl_teach.arena.actions import as_action, copy_of, why_illegal
from marl_teach.arena.driver import Agent, drive
from marl_teach.arena.policies import ENDLESS, Players, Policies
from marl_teach.envs.base.masks import choice_sizes
from marl_teach.runtime.seeds import TRAINING_SEEDS


class SingleAgent(gymnasium.Env):
    """A PettingZoo game in which `opponent` plays every seat but one, so one learner can train.

    One step is the learner's move and every reply to it. Its reward is the sum of the learner's
    rewards in between, so a game that ends on the opponent's move still counts.

    opponent: a policy, a dict of them by agent, or None for random legal moves.
    seat: the learner's agent (the first, by default), or a list to draw from at each reset.
    illegal_reward: an action that the mask forbids forfeits the game for this reward, and sets
        `info["illegal_move"]`. Make it no better than the worst loss. None raises instead.
    redeal: skip any game that is over before the learner's first turn. It has nothing to teach, but
        the mean return is then not the seat's.

    The spaces are the seat's own, and `action_masks()` is what MaskablePPO looks for. `info` has
    the "seat". Gymnasium cannot end an episode in `reset`, so if the game is over before the
    learner's first turn (a poker opponent folds), the episode is one step that pays the result,
    whatever the action.

    >>> import marl_teach as mt
    >>> env = SingleAgent(mt.envs.TicTacToe(), mt.agents.Minimax(seed=0))
    >>> _ = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step(0)
    >>> np.flatnonzero(env.action_masks())  # we took a corner, and it replied in the centre
    array([1, 2, 3, 5, 6, 7, 8])
    """

    def __init__(
        self,
        env: Any,
        opponent: Policies = None,
        *,
        seat: Agent | list[Agent] | None = None,
        illegal_reward: float | None = -1.0,
        redeal: bool = False,
    ) -> None:
        self._driver = drive(env)
        if self._driver.api == "gymnasium":
            raise TypeError("This is a Gymnasium environment already. Use it as it is.")
        self.game, self.opponent, self.redeal = env, opponent, redeal
        self.illegal_reward = None if illegal_reward is None else float(illegal_reward)
        self._players = Players(self._driver, opponent, None)
        self._seats = _choose_seats(env, seat)
        self.seat = self._seats[0]
        self.observation_space = env.observation_space(self.seat)
        self.action_space = env.action_space(self.seat)
        self.metadata = dict(getattr(env, "metadata", {"render_modes": []}))
        self._running = False
        self._reported = 0.0  # how much of the seat's return the learner has been given

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a game, and let the others play until the learner's first turn."""
        super().reset(seed=seed)
        if seed is None and not self.redeal:
            seed = int(self.np_random.integers(TRAINING_SEEDS))
        self._running, self._reported = False, 0.0
        self.seat = self._seats[int(self.np_random.integers(len(self._seats)))]
        if self.redeal:
            self._deal_until_the_learners_turn()
        else:
            self._deal(self.opponent, seed)
        self._running = True
        observation, info = self._observe()
        if self._is_over() and isinstance(self.action_space, spaces.Discrete):
            # A policy must be offered some action, or it cannot take the step that pays it.
            only = self.action_masks()
            observation, info = _with_mask(observation, only), _with_mask(info, only)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play for the learner, then for the others until its next turn. Returns the usual five."""
        if not self._running:
            raise gymnasium.error.ResetNeeded("No game is in progress. Call env.reset() first.")
        driver, seat = self._driver, self.seat
        is_over = self._is_over()
        mask = None if is_over else driver.mask(seat)
        if why_illegal(self.action_space, mask, action):
            return self._forfeit(action, mask)
        if not is_over:
            driver.step(self._players.action({seat: as_action(self.action_space, action)}))
            self._let_the_others_play()
        self._running = not self._is_over()
        truncated = not self._running and bool(driver.truncated.get(seat))
        terminated = not self._running and bool(driver.terminated.get(seat) or not truncated)
        observation, info = self._observe()
        return observation, self._take_reward(), terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """True for each action, or each option of several choices, that is legal now."""
        if self.seat not in self._driver.observations:
            raise gymnasium.error.ResetNeeded("No game is in progress. Call env.reset() first.")
        mask = self._driver.mask(self.seat)
        if mask is None:
            mask = np.ones(sum(choice_sizes(self.action_space)), bool)
        # At a time limit a learner still looks ahead, so it needs the game's own mask.
        is_cut_off = not self._running and self._driver.truncated.get(self.seat) and mask.any()
        if self._is_over() and not is_cut_off and isinstance(self.action_space, spaces.Discrete):
            return np.arange(len(mask)) == 0
        return mask

    @property
    def scene(self) -> Callable[[], Any]:
        """The game's own `scene()`, if it has one, from the learner's seat."""
        scene = self.game.unwrapped.scene
        return partial(scene, self.seat) if inspect.signature(scene).parameters else scene

    @property
    def render_mode(self) -> str | None:
        """The game's own render mode."""
        return getattr(self.game.unwrapped, "render_mode", None)

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.game.unwrapped.render_mode = mode

    def render(self) -> Any:
        """What the game's own `render` gives."""
        return self.game.render()

    def close(self) -> None:
        """Close the game."""
        self.game.close()

    def _is_over(self) -> bool:
        return self._driver.is_finished(self.seat) or not self._driver.acting

    def _deal(self, opponent: Policies, seed: int | None) -> None:
        self._driver.reset(seed)
        self._players = Players(self._driver, opponent, seed)
        self._let_the_others_play()

    def _deal_until_the_learners_turn(self) -> None:
        # If the opponent always ends the game first, any response is a best one: use random play.
        for opponent in itertools.chain([self.opponent] * 20, itertools.repeat(None, 1000)):
            self._deal(opponent, int(self.np_random.integers(TRAINING_SEEDS)))
            if not self._is_over():
                return
        raise ValueError(f"{self.seat} never gets a turn, so it has nothing to learn.")

    def _let_the_others_play(self) -> None:
        for _ in range(ENDLESS):
            if self._is_over() or self.seat in self._driver.acting:
                return
            self._driver.step(self._players.action())
        raise RuntimeError(
            f"The others have played {ENDLESS:,} moves, and {self.seat} has no turn."
        )

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        if self.seat not in self._driver.observations:
            raise RuntimeError(f"The game ended without {self.seat} ever being in env.agents.")
        info = self._driver.infos.get(self.seat) or {}
        return copy_of(self._driver.observations[self.seat]), {**info, "seat": self.seat}

    def _take_reward(self) -> float:
        """The seat's rewards since the learner's last step, from anybody's move."""
        total, before = self._driver.returns.get(self.seat, 0.0), self._reported
        self._reported = total
        return total - before

    def _forfeit(self, action: Any, mask: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """End the game for an action that is masked out. Any other bad action is an error."""
        outside = why_illegal(self.action_space, None, action)
        if outside:
            raise ValueError(f"{self.seat} cannot play {action!r:.80}: {outside}")
        if self.illegal_reward is None:
            raise ValueError(
                f"{self.seat} cannot play {action}: {why_illegal(self.action_space, mask, action)} "
                "Did predict() get action_masks=env.action_masks()?"
            )
        self._running = False
        observation, info = self._observe()
        reward = self._take_reward() + self.illegal_reward
        return observation, reward, True, False, info | {"illegal_move": True}


def _choose_seats(env: Any, seat: Agent | list[Agent] | None) -> Sequence[Agent]:
    agents = list(env.possible_agents)
    if seat is None:
        seat = agents[:1]
    seats = list(seat) if isinstance(seat, list) else [seat]
    if not seats or any(each not in agents for each in seats):
        raise ValueError(f"seat is one of {agents!s:.200}, or a list of them; not {seat!r:.80}.")
    for each in seats[1:]:
        for space in (env.observation_space, env.action_space):
            if space(each) != space(seats[0]):
                raise ValueError(
                    f"One learner cannot take both {seats[0]} and {each}, because their spaces "
                    f"differ: {space(seats[0])} and {space(each)}. Choose one seat."
                )
    return seats


def _with_mask(holder: Any, mask: np.ndarray) -> Any:
    """An observation or an info with its action mask, if it has one, replaced."""
    if isinstance(holder, Mapping) and "action_mask" in holder:
        return {**holder, "action_mask": mask.astype(np.asarray(holder["action_mask"]).dtype)}
    return holder
