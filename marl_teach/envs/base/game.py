"""What the base classes of all the APIs share: errors, the agents' spaces, and `render()`."""

import copy
import operator
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from marl_teach.drawing import Scene, paint
from marl_teach.runtime.notebook import notebook_shell

RENDER_MODES = ["ansi", "rgb_array", "human"]
Spaces = Space[Any] | Mapping[str, Space[Any]]  # one for all the agents, or a dict by agent


# The errors are made here, so that one mistake reads the same in every game.


class NotResetError(RuntimeError, AttributeError):
    """The environment was used before `reset()`. As an AttributeError, it suits `hasattr` too."""

    def __init__(self) -> None:
        super().__init__("The game has not started yet. Call env.reset() first.")


def whole_number(action: Any) -> int:
    """A Python or NumPy integer as an int, and anything else as -1, which is never legal."""
    try:
        return operator.index(action)
    except TypeError:
        return -1


def illegal_action(
    agent: str, action: Any, reason: str, legal: Sequence[int] | None = None
) -> ValueError:
    """The error for an action that cannot be played. A game with a mask gives the `legal` ones."""
    shown = int(action) if isinstance(action, np.integer) else action
    message = f"{agent} cannot play {shown!r:.80}: {reason}."
    if legal is not None:
        message += f" Choose one of {legal}, which is where observation['action_mask'] is 1."
    if action is None:
        message += " Did a policy forget `return`? None is only for an AEC agent that has finished."
    return ValueError(message)


class Seats:
    """A mixin for games and batches of several agents. Call `_set_spaces` in `__init__`."""

    possible_agents: list[str]
    observation_spaces: dict[str, Space[Any]]
    action_spaces: dict[str, Space[Any]]

    def observation_space(self, agent: str) -> Any:
        """The space of what an agent can observe, in one world."""
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> Any:
        """The space of what an agent can play, in one world."""
        return self.action_spaces[self._known(agent)]

    def _set_spaces(self, agents: Sequence[str], observations: Spaces, actions: Spaces) -> None:
        self.possible_agents = list(agents)
        self.action_spaces = self._one_each("action_space", actions)
        self.observation_spaces = self._one_each("observation_space", observations)

    def _one_each(self, name: str, given: Any) -> dict[str, Space[Any]]:
        """A space of its own for each agent, so that seeding one does not seed the others."""
        agents = self.possible_agents
        by_agent = given if isinstance(given, dict) else dict.fromkeys(agents, given)
        if not all(isinstance(by_agent.get(agent), Space) for agent in agents):
            raise TypeError(
                f"{name} is a Gymnasium space, such as spaces.Discrete(3), or a dict with one "
                f"for each of {agents}; not {given!r:.80}."
            )
        return {agent: copy.deepcopy(by_agent[agent]) for agent in agents}

    def _known(self, agent: str) -> str:
        """The agent, if this game has one of that name."""
        if agent not in self.possible_agents:
            raise KeyError(f"There is no agent {agent!r}. The agents are {self.possible_agents}.")
        return agent

    def _seat(self, agent: str) -> int:
        """An agent's place in `possible_agents`."""
        return self.possible_agents.index(self._known(agent))


class Rendered:
    """`render()` for a game of any API that has a `scene()` and a `text()`.

    List this mixin before the API's class, and call `_choose_render_mode` in `__init__`.
    In "human" mode the environment calls `render()` itself after each reset and step. A notebook
    then shows one picture per cell, updated in place; a terminal gets text.
    """

    metadata: dict[str, Any]
    render_mode: str | None = None
    _shown: tuple[int, Any] | None = None  # the cell that holds our picture, and its handle

    def scene(self, agent: str | None = None) -> Scene:
        """The game as `agent` may see it, or all of it."""
        raise NotImplementedError

    def text(self) -> str:
        """The game in a few lines of text."""
        raise NotImplementedError

    def _choose_render_mode(self, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise ValueError(f"render_mode is one of {RENDER_MODES} or None, not {render_mode!r}.")
        self.render_mode = render_mode

    def render(self, *old_args: Any, **old_kwargs: Any) -> Any:
        """Text for "ansi", pixels for "rgb_array", and None for "human", which shows the game."""
        cure = f"Choose it when you make the environment: {type(self).__name__}(render_mode='ansi')"
        if old_args or old_kwargs:
            raise TypeError(f"render() no longer takes a mode. {cure}, then call env.render().")
        if self.render_mode is None:
            raise RuntimeError(f"render() needs a render mode, one of {RENDER_MODES}. {cure}.")
        if self.render_mode == "ansi":
            return self.text()
        if self.render_mode == "rgb_array":
            pixels: np.ndarray = paint(self.scene())
            return pixels
        return self._show()

    def _show(self) -> None:
        shell = notebook_shell()
        if shell is None:
            print(self.text(), end="\n\n")
        elif self._shown is None or self._shown[0] != shell.execution_count:
            from IPython.display import display

            self._shown = shell.execution_count, display(self.scene(), display_id=True)
        else:
            time.sleep(1 / self.metadata["render_fps"])
            self._shown[1].update(self.scene())

    def close(self) -> None:
        """There is no window to close: just let go of the notebook's picture."""
        self._shown = None


def metadata_for(name: str, fps: int, kind: str = "", hidden: bool = False) -> dict[str, Any]:
    """What PettingZoo asks a game to say about itself, and with a `kind`, what `mt.traits` asks.

    `kind` is "cooperative", "competitive" or "mixed". `hidden` is whether the game has secrets.
    """
    metadata: dict[str, Any] = {"name": name, "render_modes": RENDER_MODES, "render_fps": fps}
    metadata["is_parallelizable"] = True  # the agents move at once; see also `aec_metadata`
    if kind:
        metadata["cooperative"] = kind == "cooperative"
        metadata["competitive"] = kind == "competitive"
        metadata["hidden_information"] = hidden
    return metadata
