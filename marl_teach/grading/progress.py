"""`mt.progress`: the points earned across the course."""

import html
from dataclasses import dataclass

from marl_teach.drawing import COLORS
from marl_teach.grading.catalog import all_exercises
from marl_teach.grading.course_map import LESSONS, PARTS, routes
from marl_teach.grading.exercise import Exercise
from marl_teach.grading.progress_file import entries
from marl_teach.grading.result import card


@dataclass(frozen=True, repr=False)
class CourseProgress:
    """Your best score for each exercise that you have tried, in `scores`, and the totals."""

    scores: dict[str, float]
    _exercises: list[Exercise]

    @property
    def score(self) -> float:
        """The points earned in all."""
        return self._earned(self._exercises)

    @property
    def max_score(self) -> float:
        """The points that there are to earn."""
        return sum(each.points for each in self._exercises)

    def _earned(self, exercises: list[Exercise]) -> float:
        return sum(min(self.scores.get(each.name, 0), each.points) for each in exercises)

    def _lessons(self) -> dict[str, list[Exercise]]:
        lessons: dict[str, list[Exercise]] = {title: [] for title in LESSONS}
        for each in self._exercises:
            lessons.setdefault(each.lesson_title, []).append(each)
        return lessons

    def _tally(self, exercises: list[Exercise]) -> str:
        return f"{self._earned(exercises):g} of {sum(each.points for each in exercises)}"

    def __repr__(self) -> str:
        lines = [f"Your progress: {self._tally(self._exercises)} points"]
        for title, exercises in self._lessons().items():
            each = ", ".join(f"{e.name} {self._earned([e]):g}/{e.points}" for e in exercises)
            points = f": {self._tally(exercises)} ({each})" if exercises else ""
            lines.append(f"{title}{points} {_needs(title)}".rstrip())
        return "\n".join([*lines, *(f"{name}: {route}" for name, route in routes().items())])

    def _repr_html_(self) -> str:
        starts = {lessons[0].title: part for part, lessons in PARTS.items()}
        rows = []
        for title, exercises in self._lessons().items():
            if title in starts:
                rows.append(f'<div style="margin-top:10px"><b>{starts[title]}</b></div>')
            rows.append(
                '<div style="display:flex;flex-wrap:wrap;gap:2px 12px;margin-top:4px">'
                f'<span style="width:15em">{html.escape(title)}<br>'
                f'<small style="opacity:.7">{_needs(title)}</small></span>'
                f'<span style="width:4.5em">{self._tally(exercises) if exercises else ""}</span>'
                f'<span style="flex:1 1 16em">{" ".join(map(self._chip, exercises))}</span></div>'
            )
        for name, route in routes().items():
            rows.append(f'<div style="margin-top:10px"><b>{name}</b><br>{route}</div>')
        return card(f"Your progress: {self._tally(self._exercises)} points", "".join(rows), "blue")

    def _chip(self, exercise: Exercise) -> str:
        mark, color = "○", "muted"
        if exercise.name in self.scores:
            done = self.scores[exercise.name] >= exercise.points
            mark, color = ("✔", "green") if done else ("◐", "orange")
        return (
            f'<span style="background:{COLORS[color]}30;border-radius:8px;padding:0 6px;'
            f'font-size:85%;display:inline-block">{mark} {html.escape(exercise.name)}</span>'
        )


def _needs(title: str) -> str:
    return f"needs {LESSONS[title].first}" if title in LESSONS and LESSONS[title].first else ""


def progress() -> CourseProgress:
    """Your points so far, on the map of the course. `marl_teach_progress.json` keeps them.

    >>> progress().score
    0
    """
    scores = {name: entry["score"] for name, entry in entries().items() if "score" in entry}
    return CourseProgress(scores, list(all_exercises().values()))
