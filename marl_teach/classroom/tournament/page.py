"""A tournament as one web page, with a replay of every game."""

from collections.abc import Sequence
from typing import Any

from marl_teach.classroom.reports.pages import render
from marl_teach.classroom.tournament.tournament import ClassTournament
from marl_teach.drawing.pictures import to_picture
from marl_teach.envs.boards.board_game import Position


class Replays:
    """Games in a form small enough for thousands to share a page.

    A whole picture for each move would be too heavy. So the page gets the empty board, and a list
    of `steps`: the shapes that a move adds, which are the same whenever that move is made.
    """

    def __init__(self, start: Position) -> None:
        self.start, self.board = start, to_picture(start.scene())
        self.steps: list[list[dict[str, Any]]] = []
        self._numbers: dict[object, int] = {}

    def add(self, moves: Sequence[int]) -> list[int]:
        """The number of the step for each move."""
        position, numbers = self.start, []
        for turn, move in enumerate(moves):
            cell, before, position = position.cell(move), position, position.play(move)
            kind = turn % 2, cell, position.winning_line()
            if kind not in self._numbers:
                old = {shape.key for shape in before.scene().shapes}
                new = [shape for shape in position.scene(cell).shapes if shape.key not in old]
                self._numbers[kind] = len(self.steps)
                self.steps.append(to_picture(new)["shapes"])
            numbers.append(self._numbers[kind])
        return numbers


def tournament_page(tournament: ClassTournament, notes: Sequence[str]) -> str:
    """The ratings, the cross table and the replays."""
    replays, standings = Replays(tournament.rules.env().position), tournament.standings()
    games = [vars(game) | {"steps": replays.add(game.moves)} for game in tournament.games]
    data = {
        "names": [entrant.name for entrant in tournament.entrants],
        "order": [row["number"] for row in standings],
        "games": games,
        "board": replays.board,
        "steps": replays.steps,
    }
    title = f"{tournament.rules.title} tournament"
    return render("tournament", title, data, tournament=tournament, rows=standings, notes=notes)
