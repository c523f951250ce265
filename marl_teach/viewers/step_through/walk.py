"""An episode as a list of moments, one for each line of the loop that has run.

Moments are made a turn at a time, as they are needed. Going back only shows an old one. Branching
rewinds the environment and throws away the moments after that point.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marl_teach.arena.driver import Agent, Driver
from marl_teach.arena.policies import Players, Policies
from marl_teach.arena.rendering import action_label, render_picture
from marl_teach.arena.timeline import Timeline
from marl_teach.viewers.shared.base import in_words
from marl_teach.viewers.shared.controls import controls_for, read_choice
from marl_teach.viewers.shared.inspector import as_code, panels
from marl_teach.viewers.shared.wording import NAMELESS, quoted, title_of
from marl_teach.viewers.step_through.loops import MOST_ROWS, Said, loop_of


@dataclass
class LoopState:
    """How things stand just after one line has run."""

    line: int
    note: str
    steps: int  # how many env.step calls have been made
    variables: dict[str, Any]  # every variable so far, ready for the page
    changed: list[str]
    failed: bool = False


class Walk:
    """The moments of one episode. `script` is actions to play before the policies are asked."""

    def __init__(
        self, driver: Driver, policies: Policies, seed: int, script: Sequence[Any]
    ) -> None:
        self.driver, self.loop = driver, loop_of(driver)
        self._players = Players(driver, policies, seed)
        self._script = list(reversed(script))
        self.moments: list[LoopState] = []
        self.states: list[dict[str, Any]] = []  # the environment after 0, 1, 2... steps
        self.turns: list[dict[str, Any]] = []  # who did what in each step, and at which moment
        self.over = False
        try:
            self._timeline = Timeline(driver, seed)
            self.states.append(self._state())
            self._add(self.loop.reset())
        except Exception as error:
            self.states = [{"picture": {"text": ""}, "attributes": {}, "rows": [], "controls": {}}]
            self._fail(0, error)

    def extend(self, given: Mapping[Agent, Any] | None = None) -> None:
        """Add the moments of one more turn. A failure is the last moment, until a branch."""
        line = self.loop.step_line
        try:
            self._timeline.resume()
            movers = list(self.driver.acting)
            if not movers:
                self._add(*self.loop.end())
                self.over = True
                return
            self._add(*self.loop.look())
            line = self.loop.choose_line
            action, how = self._choose(movers, given or {})
            self._add(self.loop.choose(action, how))
            line = self.loop.step_line
            seat = self.driver.agents.index(movers[0]) if len(movers) == 1 else None
            turn = {"label": self._label(action), "seat": seat, "closing": action is None}
            self._timeline.step(action)
            self.states.append(self._state())
            self.turns.append(turn | {"moment": len(self.moments)})
            self._add(*self.loop.step(movers, action))
        except Exception as error:
            self._fail(line, error)

    def branch(self, steps: int, seat: int, value: Any) -> int:
        """Redo the turn that follows `steps` steps with another choice; return its moment."""
        agent = self.driver.agents[seat]
        old = self._timeline.actions[steps:]
        self._timeline.rewind(steps)
        try:
            given = self.driver.split(old[0]) if old else {}  # the others choose as they did
            given[agent] = read_choice(self.driver, agent, value)
        except ValueError:
            for action in old:  # a refused choice must lose nothing
                self._timeline.step(action)
            raise
        del self.moments[self.states[steps]["moments"] :], self.states[steps + 1 :]
        del self.turns[steps:]
        self._script, self.over = [], False
        self.extend(given)
        return self.turns[steps]["moment"] if len(self.turns) > steps else len(self.moments) - 1

    def _choose(self, movers: list[Agent], given: Mapping[Agent, Any]) -> tuple[Any, str]:
        """The next action, and who chose it, in words."""
        if self.driver.is_finished(movers[0]):
            if self._script and self._script[-1] is None:
                self._script.pop()
            return None, ""
        if self._script:
            action, who = self._script.pop(), "The recording has"
        elif given:
            action, who = self._players.action(given), "You choose"
        else:
            name = title_of(self._players.policy(movers[0]))
            action = self._players.action()
            who = f"{name} chooses" if name == NAMELESS else f"The policy ({name}) chooses"
        if len(movers) > 1:
            return action, "Every agent has an action"
        return action, f"{who} {quoted(self._label(action))} for {movers[0]}"

    def _label(self, action: Any) -> str:
        choices = list(self.driver.split(action).items())
        return " ".join(action_label(self.driver, *choice)[:24] for choice in choices[:3])

    def _state(self) -> dict[str, Any]:
        """The environment as it is now: its picture, its table, and the choices that are open."""
        driver = self.driver
        seats = [s for s, a in enumerate(driver.agents) if s < MOST_ROWS or [a] == driver.acting]
        rows, controls = [], {}
        for seat in seats:
            agent = driver.agents[seat]
            cells = self.loop.row(agent)
            cells = cells and [as_code(cell) for cell in cells]
            acting = agent in driver.acting
            rows.append({"agent": str(agent), "seat": seat, "cells": cells, "acting": acting})
            if acting and not driver.is_finished(agent):
                try:
                    controls[str(seat)] = controls_for(driver, agent)
                except Exception:  # a faulty mask or space is just what somebody may be here to see
                    continue
        try:
            picture = render_picture(driver)
        except Exception as error:
            picture = {"text": f"No picture.\n{in_words(error)}"}
        attributes = {name: as_code(value) for name, value in self.loop.attributes().items()}
        return {"picture": picture, "attributes": attributes, "rows": rows, "controls": controls}

    def _add(self, *lines: Said, failed: bool = False) -> None:
        steps = len(self.states) - 1
        for said in lines:
            variables = dict(self.moments[-1].variables) if self.moments else {}
            for name, value in said.variables.items():
                variables[name] = panels(name, value) if name.startswith("obs") else as_code(value)
            self.moments.append(
                LoopState(said.line, said.note, steps, variables, [*said.variables], failed)
            )
        # A state's first lines are those of the reset or step that made it; a branch keeps them.
        self.states[steps].setdefault("moments", len(self.moments))

    def _fail(self, line: int, error: Exception) -> None:
        self._add(Said(line, in_words(error)), failed=True)
        self.over = True
