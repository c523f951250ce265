"""The one map of the course, which lesson 00, the README and `mt.progress()` all show."""

from typing import NamedTuple


class Lesson(NamedTuple):
    title: str  # it starts with the lesson's number
    needs: str  # the numbers of the lessons to take first
    extra: str = ""  # what to install first, with `python run.py add`

    @property
    def number(self) -> str:
        return self.title[:2]

    @property
    def first(self) -> str:
        """All that it needs, in words."""
        return ", ".join([*self.needs.split(), *[f"the extra {self.extra}"] * bool(self.extra)])


PARTS = {
    "Playing": [
        Lesson("00 Start here", ""),
        Lesson("01 The AEC loop", "00"),
        Lesson("02 Rule-based agents", "01"),
        Lesson("03 Search", "02"),
    ],
    "Your own environment": [
        Lesson("04 Spaces", "01"),
        Lesson("05 A Gymnasium environment", "04"),
        Lesson("06 An AEC environment", "01"),
        Lesson("07 Test and repair", "05 06"),
        Lesson("08 Make it fast and ship it", "07"),
    ],
    "Many agents": [
        Lesson("09 Many agents at once", "06"),
        Lesson("10 Hub, state and rules", "06"),
        Lesson("11 A market", "10"),
    ],
    "Games and learners": [
        Lesson("12 Games and equilibria", "09"),
        Lesson("13 When everybody learns", "12"),
        Lesson("14 Self-play", "03 13"),
        Lesson("15 Hidden information", "14"),
        Lesson("16 Learning to cooperate", "09"),
    ],
    "The real libraries": [
        Lesson("17 A tour of the zoo", "09", "zoo"),
        Lesson("18 Stable-Baselines3", "05 16", "sb3"),
        Lesson("19 RLlib", "15 16", "rllib"),
    ],
    "Training and theory": [
        Lesson("20 Train your own game", "06"),
        Lesson("21 Values and planning", "01"),
        Lesson("22 Markov games", "21"),
    ],
    "The field's algorithms": [
        Lesson("23 From tables to networks", "20 21", "deep"),
        Lesson("24 Sharing the credit", "22 23", "deep"),
        Lesson("25 Critics and language", "22 23", "deep"),
        Lesson("26 AlphaZero", "03 23", "deep"),
        Lesson("27 Populations and dilemmas", "20 22"),
    ],
}
LESSONS = {lesson.title: lesson for part in PARTS.values() for lesson in part}

ROUTES = {
    "Building environments": "00 01 04 05 06 20 07 08 09 10 11 17",
    "Learning first, with an agent that learns in your first hour": (
        "00 01 21 06 20 22 23 24 25 02 03 26 27"
    ),
    "The whole term": (
        "00 01 21 02 03 04 05 06 20 07 08 09 10 11 12 13 22 14 15 16 23 24 25 26 27 17 18 19"
    ),
}


def routes() -> dict[str, str]:
    """Each route's lessons in order, as text."""
    return {name: " → ".join(numbers.split()) for name, numbers in ROUTES.items()}


def as_markdown(links: dict[str, tuple[str, str]]) -> str:
    """The map, given each lesson's title and the addresses of its notebook and its exercises.

    Lessons of an instructor's own are listed too, and the routes only where all ours are there.
    """
    starts = {lessons[0].title: f"**{part}**" for part, lessons in PARTS.items()}
    rows = ["| | Lesson | Needs first | Practice |", "| :-- | :-- | :-- | :-- |"]
    for title, (notebook, exercises) in links.items():
        first = LESSONS[title].first if title in LESSONS else ""
        practice = f"[exercises]({exercises})" if exercises else ""
        rows.append(f"| {starts.get(title, '')} | [{title}]({notebook}) | {first} | {practice} |")
    if LESSONS.keys() <= links.keys():
        rows += ["", *(f"- **{name}:** {route}" for name, route in routes().items())]
    return "\n".join(rows)
