"""An episode as a list of moments, one for each line of the loop that has run.

Moments are made a turn at a time, as they are needed. Going back only shows an old one. Branching
rewinds the environment and throws away the moments after that point.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_teach.arena.action_names import action_label, as_text
from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.frames import Step, agents_in, picture_of
from marl_teach.arena.policies import Players, Policies
from marl_teach.arena.rendering import Renderer
from marl_teach.arena.timeline import DOES_NOT_REPEAT, Timeline, history_of
from marl_teach.drawing.pictures import plain, to_picture
from marl_teach.viewers.base import in_words
from marl_teach.viewers.controls import controls_for, read_choice
from marl_teach.viewers.wording import NAMELESS, Stakes, chose, payments, quoted, title_of

MOST_ROWS = 10  # of the table; a crowd is cut short
NO_BRANCHING = f"Branching is off: {DOES_NOT_REPEAT}."
BLANK: dict[str, Any] = {"attributes": {}, "rows": [], "controls": {}}


@dataclass
class Moment:
    """How things stand just after one line has run."""

    line: int
    note: str
    steps: int  # how many env.step calls have been made
    variables: dict[str, Any]  # every variable so far, ready for the page
    changed: list[str]
    failed: bool = False


class Walk:
    """The moments of one episode, so far."""

    code: list[str]
    choose_line: int
    step_line: int
    last_line: int | None = None  # where an agent is told of a step, if that is a line of its own
    columns = ["rewards", "return so far", "terminated", "truncated"]

    def __init__(self) -> None:
        self.moments: list[Moment] = []
        self.states: list[dict[str, Any]] = []  # the environment after 0, 1, 2... steps
        self.turns: list[dict[str, Any]] = []  # who did what in each step, and at which moment
        self.played = 0  # how many of an episode's actions those are
        self.over = False

    def extend(self) -> None:
        """Add the moments of one more turn."""
        raise NotImplementedError

    def why_no_branching(self) -> str:
        """The reason why no other action can be tried, or "" if one can."""
        raise NotImplementedError

    def say(self, line: int, note: str, **assigned: Any) -> None:
        """Add a line that has just run: its number, what it did, and the variables that it set."""
        variables = dict(self.moments[-1].variables) if self.moments else {}
        for name, value in assigned.items():
            variables[name] = panels(name, value) if name.startswith("obs") else as_code(value)
        self.moments.append(Moment(line, note, len(self.turns), variables, list(assigned)))


class LiveWalk(Walk):
    """An environment in play. `script` is actions to play before the policies are asked.

    `loops.py` has a subclass for each API, which writes `start` and `turn`.
    """

    exit_note = ""  # what to say at the loop's first line when it ends

    def __init__(
        self, driver: Driver, policies: Policies, seed: int, script: Sequence[Any] = ()
    ) -> None:
        super().__init__()
        self.driver, self._seed = driver, seed
        self._players, self._renderer = Players(driver, policies, seed), Renderer(driver)
        self._stakes = Stakes(driver.env, driver.patience)
        self._script = list(reversed(script))
        self._given: dict[Agent, Any] = {}  # the choices that a branch begins with
        self.states = [BLANK | {"picture": {"text": ""}}]  # in case the reset fails
        self._attempt(self._reset, line=0)

    def start(self) -> None:
        """Say the line that has just reset the environment."""
        raise NotImplementedError

    def turn(self) -> None:
        """Go once round the loop: `choose`, then `step`, and `say` each line."""
        raise NotImplementedError

    def attributes(self) -> dict[str, Any]:
        """Attributes of the environment that are worth showing above the table."""
        return {}

    def cells(self, agent: Agent) -> list[Any] | None:
        """An agent's row of the table, or None once it has left."""
        driver = self.driver
        flags = bool(driver.terminated.get(agent)), bool(driver.truncated.get(agent))
        return [driver.rewards.get(agent, 0), driver.returns.get(agent, 0), *flags]

    def extend(self) -> None:
        self._attempt(self._turn_or_end, self.step_line)

    def why_no_branching(self) -> str:
        return NO_BRANCHING if history_of(self.driver.env).differed else ""

    def branch(self, steps: int, seat: int, value: Any) -> int:
        """Redo the turn that follows `steps` steps with another choice; return its moment."""
        old = self._timeline.actions[steps:]
        self._players = self._timeline.rewind_with(self._players.policies, steps)
        agent = self.driver.agents[seat]
        try:
            given = self.driver.split(old[0]) if old else {}  # the others choose as they did
            given[agent] = read_choice(self.driver, agent, value)
        except ValueError:
            for action in old:  # a refused choice must lose nothing
                self._timeline.step(action)
            raise
        del self.moments[self.states[steps]["moments"] :], self.states[steps + 1 :]
        del self.turns[steps:]
        self._script, self._given, self.over = [], given, False
        self.extend()
        return self.turns[steps]["moment"] if len(self.turns) > steps else len(self.moments) - 1

    def choose(self) -> tuple[Any, str]:
        """The next action, and who chose it, in words."""
        self._line, mover = self.choose_line, self.driver.acting[0]
        given, self._given = self._given, {}
        if self.driver.is_finished(mover):
            # A closing turn is not one of an episode's actions, unless its script lists it.
            if self._script and self._script[-1] is None:
                self._script.pop()
                self.played += 1
            return None, ""
        self.played += 1
        if self._script:
            action, who = self._script.pop(), "The recording has"
            for agent, choice in self.driver.split(action).items():
                self._players.tell(agent, choice)
        elif given:
            action, who = self._players.action(given), "You choose"
        else:
            name = title_of(self._players.policy(mover))
            action = self._players.action()
            who = f"{name} chooses" if name == NAMELESS else f"The policy ({name}) chooses"
        if len(self.driver.acting) > 1:
            return action, "Every agent has an action"
        return action, f"{who} {quoted(self._label(action))} for {mover}"

    def step(self, action: Any) -> None:
        """Play an action. The next line that is said is the one that made this step."""
        self._line, movers = self.step_line, self.driver.acting
        seat = self.driver.agents.index(movers[0]) if len(movers) == 1 else None
        turn = {"label": self._label(action), "seat": seat, "moment": len(self.moments)}
        self._timeline.step(action)
        self.states.append(self._state())
        self.turns.append(turn)

    def _attempt(self, run: Callable[[], None], line: int) -> None:
        """A failure is the last moment, until a branch."""
        self._line = line  # the one to blame
        try:
            run()
        except Exception as error:
            self.say(self._line, in_words(error))
            self.moments[-1].failed = self.over = True
        # A state's first lines are those of the reset or step that made it; a branch keeps them.
        self.states[-1].setdefault("moments", len(self.moments))

    def _reset(self) -> None:
        self._timeline = Timeline(self.driver, self._seed)
        self.states = [self._state()]
        self.start()

    def _turn_or_end(self) -> None:
        self._timeline.resume()
        if self.driver.acting:
            return self.turn()
        last_words = self._stakes.farewell(self.driver.returns)
        if self.exit_note:
            self.say(1, self.exit_note)
        self.say(len(self.code) - 1, last_words)
        self.over = True

    def _label(self, action: Any) -> str:
        choices = list(self.driver.split(action).items())
        return " ".join(action_label(self.driver, *choice)[:24] for choice in choices[:3])

    def _state(self) -> dict[str, Any]:
        """The environment as it is now: its picture, its table, and the choices that are open."""
        driver, rows, controls = self.driver, [], {}
        for seat, agent in enumerate(driver.agents):
            if seat >= MOST_ROWS and driver.acting != [agent]:
                continue
            rows.append(_row(seat, agent, self.cells(agent), acting=agent in driver.acting))
            if agent in driver.acting and not driver.is_finished(agent):
                with suppress(Exception):  # a faulty mask or space may be what one is here to see
                    controls[str(seat)] = controls_for(driver, agent)
        try:
            picture = to_picture(self._renderer.frame(self._timeline))
        except Exception as error:
            picture = {"text": f"No picture.\n{in_words(error)}"}
        attributes = {name: as_code(value) for name, value in self.attributes().items()}
        return {"picture": picture, "attributes": attributes, "rows": rows, "controls": controls}


class KeptWalk(Walk):
    """An episode that cannot be played again, from the steps that were kept: a moment for each.

    It borrows the listing of `loop`. With no `stakes`, the steps stop before the episode's end.
    """

    columns = Walk.columns[:2]

    def __init__(self, steps: Sequence[Step], loop: type[Walk], stakes: Stakes | None, why: str):
        super().__init__()
        self.code, self.choose_line, self.step_line = loop.code, loop.choose_line, loop.step_line
        self._steps, self._stakes, self._why = steps, stakes, why
        self._returns = dict.fromkeys(agents_in(steps), 0.0)
        self._show(steps[0], 0, "reset() starts an episode.")

    def extend(self) -> None:
        self.over = len(self.states) == len(self._steps)
        if self.over:
            end = self._stakes and self._stakes.farewell(self._returns)
            return self.say(len(self.code) - 1, end or "The recording stops here.")
        step, names = self._steps[len(self.states)], [str(agent) for agent in self._returns]
        moves = {str(agent): as_text(move) for agent, move in step.moves.items()}
        seat = names.index(next(iter(moves))) if len(moves) == 1 else None
        label = " ".join(move[:24] for move in list(moves.values())[:3]) or "…"
        news = " ".join(chose(*move) for move in moves.items()) or "Every agent has an action."
        self.say(self.choose_line, news)
        self.turns.append({"label": label, "seat": seat, "moment": len(self.moments)})
        self.played += 1
        self._show(step, self.step_line, f"step() is called. {payments(step.rewards)}")

    def why_no_branching(self) -> str:
        return self._why

    def _show(self, step: Step, line: int, note: str) -> None:
        rows = []
        for seat, agent in enumerate(self._returns):
            reward = step.rewards.get(agent, 0.0)
            self._returns[agent] += reward
            rows.append(_row(seat, agent, [reward, self._returns[agent]], acting=False))
        picture = to_picture(picture_of(step))
        self.states.append(BLANK | {"picture": picture, "rows": rows[:MOST_ROWS]})
        seen = {"observations": step.observations} if step.observations else {}
        self.say(line, note, **seen)


def _row(seat: int, agent: Agent, cells: list[Any] | None, acting: bool) -> dict[str, Any]:
    written = cells and [as_code(cell) for cell in cells]
    return {"agent": str(agent), "seat": seat, "cells": written, "acting": acting}


# Laying out an observation, or any other value, for the page.

MOST_PANELS = 8
MOST_CELLS = 130


def panels(name: str, value: Any) -> list[dict[str, Any]]:
    """One titled grid, image or piece of text for each part of a value."""
    if isinstance(value, Mapping):
        parts = [(f"{name}[{key!r}]", part) for key, part in list(value.items())[:MOST_PANELS]]
        return [panel for part in parts for panel in panels(*part)][:MOST_PANELS]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size:
        if value.ndim == 3 and value.size <= MOST_CELLS and value.shape[2] <= 4:
            planes = [value[:, :, n] for n in range(value.shape[2])]
            return [{"name": name, "grids": plain(planes, 2), "planes": True}]
        if value.ndim in (1, 2) and value.size <= MOST_CELLS:
            return [{"name": name, "grids": [plain(np.atleast_2d(value), 2)]}]
        if value.ndim == 3 and value.shape[2] == 3 and value.dtype == np.uint8:
            return [{"name": name, **to_picture(value)}]
        span = f"{value.min():.3g} to {value.max():.3g}"
        return [{"name": name, "text": f"{value.dtype} array of shape {value.shape}, {span}"}]
    return [{"name": name, "text": as_code(value)}]


def as_code(value: Any) -> str:
    """A value much as Python would print it, but short."""
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    if isinstance(value, np.ndarray | np.generic | dict | list):
        value = plain(value, 3)
    text = repr(value)
    return text if len(text) <= 160 else f"{text[:160]}…"
