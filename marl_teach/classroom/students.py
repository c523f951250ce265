"""Telling whose each file is, from the names that people, Canvas and Moodle give to files.

    Moodle   NAME_ID_assignsubmission_file/FILE, or with _ for the / in a flat zip. For a group,
             the name and the id are the group's; older versions have GROUP-NAME_ID for each member.
    Canvas   name_ID_NUMBER_FILE, with LATE_ before the id of late work. A group has its own name
             and one member's id. Anonymous work has anon_CODE for both.

Nobody types Moodle's names by chance, but `wang_2026_12_equilibria.ipynb` has the form of Canvas's.
So those are judged together with the names beside them.

Where no platform has said, `Owners` reads the path. Each part of it is a name or, like `late` and
`01_aec_loop`, only describes the work. A file belongs to the first name on its path, unless that is
a folder which holds a class. The evidence is in the answers: two names on answers to one lesson are
rivals, and one student has none. Where two readings remain, nothing is guessed: the user chooses.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from os.path import commonprefix
from statistics import median_low
from string import ascii_lowercase
from typing import TypeVar

from marl_teach.classroom.files import File, Unreadable, at_most, is_zip, tidy
from marl_teach.grading.catalog import COURSE_FOLDERS

T = TypeVar("T")
CANVAS, MOODLE = "Canvas", "Moodle"
_YEAR = r"(?:19|20)\d\d"
DATE = re.compile(rf"{_YEAR}([-_.]\d\d?){{2}}(?!\d)|(?<!\d)(\d\d?[-_.]){{2}}{_YEAR}")
_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]*_?(?P<file>.*)")
_ANONYMOUS = re.compile(r"(?:LATE_)?(?P<name>anon_[^\W_]+)(?P<id>)_(?P<number>\d*)_?(?P<file>.+)")
_CANVAS = re.compile(
    rf"""(?!{_YEAR}_\d\d?_)                                        # not a date
    (?P<name>\S+?(?:_\d\d?(?=_\d+_(?!{_YEAR}_)\d{{3,}}_))?)        # the group team_1 keeps its 1
    _(?:LATE_|late_)?(?!{_YEAR}_\d\d?_)(?P<id>\d+)
    _(?:(?P<number>[1-9]\d*)_|(?=(?:text|link)\.html$))(?P<file>.+)""",
    re.VERBOSE,
)
_COPY = r"\s*\(\d+\)|-Copy\d+|(?: -)? [Cc]opy(?: \d+)?"
_ENDINGS = re.compile(
    r"(\.(ipynb|py|zip|txt|json|pdf|html?|docx?|odt|rar|7z|tar|gz|csv|npz|pt))+$", re.I
)
# Which piece of work it is, or which try. This may stand beside a name: ada_hw2, ada_late.
_OCCASION = (
    rf"{DATE.pattern}|late|on.?time|final|draft|old|new|copy|backup|redo|resubmi(ssions?|tted)|"
    r"overdue|make.?ups?|regrades?|fixed|revised|corrected|updated|"
    r"(hw|homework|assignment|exercise|lesson|week|lab|part|pset|v|version|attempt)[ _-]?\d{0,2}"
)
# A part of a path that has only these words, with numbers and single letters, is nobody's name.
_NO_NAME = re.compile(
    r"(submission|solution|answer|exercise|notebook|section|student|download|upload|file|project|"
    r"extension|helper|util|agent|test|template)s?|class|course|marl|teach|export|all|my|mine|"
    r"work|main|src|lib|code|data|policy|train|untitled\d*|submitted|days|"
    r"(mon|tues|wednes|thurs|fri)day"
)
# A folder with such a word sorts the work, and says nothing of whose it is.
_PILE = rf"(?<![^\W_])({_OCCASION}|sections?|extensions?)(?![^\W_])"
_NUMBERED = re.compile(r"(submission|student|agent)([ _-]?\d+|[ _-][a-z])", re.I)  # these are names


@dataclass(frozen=True)
class Student:
    """Somebody who handed work in, or a group. Two of one name differ in their `id`."""

    name: str
    id: str = ""  # Canvas's or Moodle's own number, where the file's name gave one
    platform: str = ""  # which of the two gave the name
    has_namesake: bool = field(default=False, repr=False)

    @property
    def label(self) -> str:
        """What a list calls them."""
        return f"{self.name} ({self.id})" if self.has_namesake and self.id else self.name

    @property
    def key(self) -> str:
        """What all of one student's files have in common."""
        return f"{self.name if self.platform else self.name.casefold()}#{self.id}"


@dataclass(frozen=True)
class Stamp:
    """What a platform put before the name of a file."""

    student: Student
    file: str  # the name that is left
    number: int = 0  # Canvas's, for the file: a later upload has a higher one


def read_stamp(name: str) -> Stamp | None:
    """What this name says, if Moodle or Canvas made it.

    >>> read_stamp("Ada King_412_assignsubmission_file").student
    Student(name='Ada King', id='412', platform='Moodle')
    >>> read_stamp("kingada_LATE_412_90210_homework.ipynb").student
    Student(name='kingada', id='412', platform='Canvas')
    """
    if found := _MOODLE.match(name):
        return Stamp(Student(tidy(found["name"]), found["id"] or "", MOODLE), found["file"])
    if found := _ANONYMOUS.match(name) or _CANVAS.match(name):
        student = Student(tidy(found["name"]), found["id"], CANVAS)
        return Stamp(student, found["file"], int(found["number"] or 0))
    return None


def stamps_among(names: Collection[str], may_stand_alone: Collection[str]) -> dict[str, Stamp]:
    """Which of the names in one folder a platform really made.

    Canvas's must be most of them, and give each id one name. If they name only one
    student there is little to go on, and then only those that `may_stand_alone` are believed.

    >>> stamps_among(["ash_7_101_a.py", "birch_7_102_a.py"], [])
    {}
    """
    stamps = {name: stamp for name in names if (stamp := read_stamp(name))}
    moodle = {name: each for name, each in stamps.items() if each.student.platform == MOODLE}
    canvas = {name: each for name, each in stamps.items() if name not in moodle}

    def is_one_student() -> bool:
        return len({each.student.name for each in canvas.values()}) == 1

    # People type small numbers and years. Those count only if all else is as Canvas has it.
    if is_one_student() or len({each.number for each in canvas.values()}) < len(names):
        typed = re.compile(rf"[1-9]\d?|{_YEAR}")
        canvas = {
            name: each for name, each in canvas.items() if not typed.fullmatch(f"{each.number}")
        }
    ids = Counter(
        student.id for student in {each.student for each in canvas.values()} if student.id
    )
    canvas = {name: each for name, each in canvas.items() if ids[each.student.id] < 2}
    if is_one_student():
        canvas = {
            name: each
            for name, each in canvas.items()
            if name in may_stand_alone and not re.fullmatch(_YEAR, each.student.id)
        }
    return moodle | canvas if 2 * len(canvas) > len(names) - len(moodle) else moodle


def bare_name(filename: str) -> str:
    """A file's name without its ending, or the mark that saving it a second time adds.

    >>> bare_name("a.king (1).ipynb")
    'a.king'
    """
    stem = _ENDINGS.sub("", filename)
    return tidy(re.sub(rf"(?:{_COPY})+$", "", stem) or filename)


def original_name(filename: str) -> str:
    """What a file was called before it was saved or handed in a second time.

    >>> original_name("tools-1.py"), original_name("maze (2).txt")
    ('tools.py', 'maze.txt')
    """
    return re.sub(rf"(?<=.)(?:{_COPY}|-\d+|-[0-9a-f-]{{36}})+(\.\w+)$", r"\1", filename)


def words(name: str) -> list[str]:
    """A name's words with no case or accents, for comparing one spelling with another.

    >>> words("O'Brien, Zoë")
    ['obrien', 'zoe']
    """
    letters = unicodedata.normalize("NFKD", name.casefold())
    kept = "".join(c for c in letters if not unicodedata.combining(c) and c not in "'’")
    return re.findall(r"[^\W_]+", kept)


@dataclass(eq=False)
class Paper:
    """A file, with what a glance at its text shows, and then with its owner."""

    file: File
    is_code: bool
    lessons: set[str]  # that it answers
    imports: set[str]
    is_work: bool = False  # it is code, and no file beside it imports it
    stamp: Stamp | None = None
    names: list[tuple[int, str]] = field(default_factory=list)  # each with its place in `path`
    owner: str = ""
    depth: int = 0  # of the part of `path` that names the owner
    student: Student = Student("")
    lent: list["Paper"] = field(default_factory=list)  # what it uses from a folder that is shared
    doubt: Unreadable | None = None

    @property
    def path(self) -> tuple[str, ...]:
        return self.file.above + self.file.parts

    @property
    def is_in_own_folder(self) -> bool:
        return bool(self.names) and self.depth < len(self.path) - 1

    def named_folders(self, level: int) -> int:
        """How many of its names, after the first `level`, are those of folders."""
        return sum(depth < len(self.path) - 1 for depth, _ in self.names[level:])


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items, with those together that have one key."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


class Owners:
    """Sets each paper's `owner`, or stops to ask.

    `choices` says whether a name is one student's. "*" answers for every name that is in doubt.
    """

    def __init__(self, lessons: Collection[str], choices: Mapping[str, bool]) -> None:
        spelt = ["[ _.-]?".join(map(re.escape, each.split("_"))) for each in lessons if each]
        self._lesson = "|".join(sorted(spelt, key=len, reverse=True)) or "(?!)"
        self._topic = re.sub(r"(^|\|)(\d+\[ _\.-\]\?)", r"\1(?:\2)?", self._lesson)  # no number
        self._occasion = f"{self._topic}|{_OCCASION}"
        self._plain_words = {*ascii_lowercase, *words(" ".join(lessons))}
        self._choices = {tidy(name).casefold(): is_one for name, is_one in choices.items()}
        self._doubts: list[str] = []

    def assign(self, papers: list[Paper]) -> None:
        """Find the owner of each of these that no platform has named."""
        classes = {p.path[: n + 1] for p in papers if p.stamp for n in range(len(p.path))}
        papers = [paper for paper in papers if not paper.stamp]
        for paper in papers:
            names = self._names_on(paper.file)
            paper.names = [(n, name) for n, name in names if paper.path[: n + 1] not in classes]
        given = grouped(papers, lambda paper: paper.file.above)
        homes = [home for home in given if not _has_rivals(home, _first_name)]
        homes = [home for home in homes if self.is_name(_home(home[0]))]
        recurring = Counter(name for home in homes for name in {*map(_first_name, _work(home))})
        for home in given:
            if home in homes and any(recurring[_first_name(each)] > 1 for each in _work(home)):
                for paper in home:  # ada/mine.ipynb and bo/mine.ipynb, given one by one
                    paper.names.insert(0, (len(paper.file.above) - 1, _home(paper)))
                    paper.depth, paper.owner = paper.names[0]
            else:
                self._divide([paper for paper in home if paper.names], 0)
        self._name_the_rest(papers, bool(classes) or any(each.names for each in _work(papers)))
        named = [paper for paper in papers if paper.names]
        self._join_spellings(named)
        self._join_kin(named)
        for own in grouped(named, lambda paper: paper.owner.casefold()):
            self._part_namesakes(own)
        if self._doubts:
            shown = at_most(5, self._doubts, "There are {} more.")
            raise ValueError(
                "Whose work this is can be read in two ways, so nothing was run. Choose:\n\n"
                + "\n\n".join(shown)
                + '\n\nIn place of a name, "*" gives one answer to all that are left.'
            )

    def _is_one(self, name: str, certain: bool | None, one: str, several: Iterable[str]) -> bool:
        """What the user chose, or else what is `certain`. With neither, note both readings."""
        unsaid = self._choices.get("*") if certain is None else certain
        if (choice := self._choices.get(name.casefold(), unsaid)) is None:
            self._doubts.append(
                f'  --one-student "{name}"       if {one}\n'
                f'  --several-students "{name}"  if these are different students: '
                + ", ".join(at_most(5, sorted(set(several)), "..."))
            )
        return choice is not False

    def is_name(self, name: str) -> bool:
        """Whether a part of a path may be a student's name."""
        if self._choices.get(name.casefold()) or _NUMBERED.fullmatch(name):
            return True
        rest = _without(self._occasion, name)
        telling = [word for word in words(rest) if not _NO_NAME.fullmatch(word)]
        is_whole = rest == name and len(telling) == len(words(name))
        return is_whole or any(not re.fullmatch(r"\d+|[a-z]", word) for word in telling)

    def _names_on(self, file: File) -> list[tuple[int, str]]:
        names: list[tuple[int, str]] = []
        for depth, part in enumerate(file.parts, len(file.above)):
            is_folder = depth < len(file.above + file.parts) - 1
            name = tidy(part) if is_folder and not is_zip(part) else bare_name(part)
            name = _without(self._lesson, name)
            if name and (self.is_name(name) or (is_folder and name == "exercises" and not names)):
                names.append((depth, name))
        return names

    def _divide(self, papers: list[Paper], level: int) -> None:
        """Share out the papers of a class, whose first `level` names are the class's own."""
        groups = grouped(papers, lambda paper: paper.path[: paper.names[level][0] + 1])
        firsts = [next(filter(_is_more_than_a_script, _work(group)), None) for group in groups]
        beside = [paper.names[level][1].casefold() for paper in firsts if paper]
        usual = median_low([paper.named_folders(level) for paper in firsts if paper] or [0])
        for group in groups:
            if self._is_one_students(group, level, beside, usual):
                for paper in group:
                    paper.depth, paper.owner = paper.names[level]
                continue
            self._divide([paper for paper in group if paper.names[level + 1 :]], level + 1)
            for paper in group:
                paper.names = paper.names if paper.owner else []

    def _is_one_students(
        self, folder: list[Paper], level: int, beside: list[str], usual_folders: int
    ) -> bool:
        depth, name = folder[0].names[level]

        def inner(paper: Paper) -> str:
            below = [each for _, each in paper.names[level + 1 :]]
            return "/".join(each for each in below if each.casefold() != name.casefold())

        if depth == len(folder[0].path) - 1:  # it is a file
            return True
        work, is_alone = _work(folder), len(beside) == 1
        inside, certain = {inner(paper) for paper in work}, None
        folders = min(paper.named_folders(level) for paper in work) if work and all(inside) else 0
        if _has_rivals([paper for paper in work if inner(paper)], inner):
            certain = False if is_alone else None
        elif is_alone and folders:  # one student, or a class with no lesson in common
            certain = None if len(inside) > 1 or folders > 1 else True
        elif beside and folders > max(usual_folders, is_zip(folder[0].path[depth])):
            # A folder more than the others have: beside ada.py, stragglers/cy.py may be Cy's, and
            # so may stragglers/cy/work.py beside ada/work.py. cy/search.py and cy/cy_loop.py are.
            own = {*words(name)}
            found = [{*words(each)} for each in inside]
            is_plain = all(own <= each or each <= self._plain_words for each in found)
            has_helpers = folders == len(work) == 1 < len(folder)  # which is why it needed a folder
            certain = is_plain or has_helpers or None
        elif not any(each.partition("/")[0].casefold() in beside for each in inside):
            certain = True
        one = f"all that is in {tidy(folder[0].path[depth])} is one student's"
        return self._is_one(name, certain, one, filter(None, inside))

    def _name_the_rest(self, papers: list[Paper], others_have_names: bool) -> None:
        """With no name on its path, a file goes by the first part that sets it apart."""
        code = [paper.path[:-1] for paper in papers if paper.is_code]
        shared = len(commonprefix(code)) if code else 0
        for paper in papers:
            if paper.owner in COURSE_FOLDERS:
                paper.owner = _home(paper)
            elif not paper.owner:
                parts = map(bare_name, paper.path[max(shared, len(paper.file.above) - 1) :])
                plain = (part for part in parts if part not in COURSE_FOLDERS)
                paper.owner = next((p for p in plain if _without(self._topic, p)), _home(paper))
        unnamed = [each for each in _work(papers) if not each.names]
        for own in grouped(unnamed, lambda paper: paper.owner.casefold()):
            name = own[0].owner
            is_a_pile = name in own[0].file.parts[:-1] and re.search(_PILE, name, re.IGNORECASE)
            is_stray = others_have_names and not self.is_name(name) and any(p.lessons for p in own)
            if is_stray or (is_a_pile and len(own) < len(_work(papers))):
                file = own[0].file.shown
                one = f"{name} is a student's name; if {file} is nobody's, move it away"
            else:
                one = "one student saved these more than once"
                own = [paper for paper in own if "exercises" not in paper.path]
                if not _has_rivals(own, id):
                    continue
            if not self._is_one(name, None, one, [paper.file.shown for paper in own]):
                for paper in own:
                    paper.owner = tidy("/".join(paper.file.parts))

    def _join_spellings(self, papers: list[Paper]) -> None:
        """If ada_hw1 and ada_hw2 are both here, or ada_01 and ada_02, the student is ada."""
        work = _work(papers)

        def less_number(paper: Paper) -> str:
            own = [f"0?{each[:2].lstrip('0')}" for each in paper.lessons if each[:2].isdigit()]
            return _without("|".join([self._occasion, *own]), paper.owner)

        short = {paper.owner: less_number(paper) for paper in work}
        if any(re.fullmatch(r"\d\d?", word) for name in short.values() for word in words(name)):
            short = {name: _without(self._occasion, name) for name in short}
        short = {name: each for name, each in short.items() if each}
        if len({each.casefold() for each in short.values()}) < len({*map(str.casefold, short)}):
            for paper in papers:
                paper.owner = short.get(paper.owner, paper.owner)

    def _join_kin(self, papers: list[Paper]) -> None:
        """Names that start or end alike, and have no lesson in common, may be one student's."""
        kin = defaultdict(list)
        for paper in (paper for paper in _work(papers) if paper.lessons):
            parts = re.findall(r"\d+|[^\W\d_]+", paper.owner.casefold())
            ends = [end for n in range(len(parts)) for end in (parts[: n + 1], parts[n:])]
            for key in dict.fromkeys(map(" ".join, ends)):
                kin[key].append(paper)
        settled: set[str] = set()
        for key in sorted(kin, key=len, reverse=True):
            names = {paper.owner.casefold() for paper in kin[key]}
            is_open = len(names) > 1 and not names <= settled and self.is_name(key)
            if is_open and not _has_rivals(kin[key], lambda paper: paper.owner.casefold()):
                settled |= names
                if self._is_one(key, None, "one student gave each lesson another name", names):
                    for paper in (paper for paper in papers if paper.owner.casefold() in names):
                        paper.owner = key

    def _part_namesakes(self, papers: list[Paper]) -> None:
        """section_a/li and section_b/li may be two people, though li and late/li are one."""

        def place(paper: Paper) -> frozenset[str]:
            folders = paper.path[: paper.depth]
            return frozenset(_without(self._occasion, f) for f in folders) - {""}

        pairs = combinations(_work(papers), 2)
        if any(
            a.lessons & b.lessons and place(a) - place(b) and place(b) - place(a) for a, b in pairs
        ):
            name, files = papers[0].owner, [paper.file.shown for paper in _work(papers)]
            if not self._is_one(name, None, "one student's work is in two places", files):
                common = frozenset.intersection(*map(place, _work(papers)))
                for paper in papers:
                    paper.owner += f" ({tidy(', '.join(sorted(place(paper) - common)))})"


def _without(pattern: str, name: str) -> str:
    """A name less the whole words that match.

    >>> _without("12_equilibria", "ada_12_equilibria"), _without("late", "slater")
    ('ada', 'slater')
    """
    rest = re.sub(rf"[ _.-]*(?<![^\W_])(?:{pattern})(?![^\W_])", "", name, flags=re.I)
    return rest if rest == name else rest.strip(" _.-")


def _work(papers: list[Paper]) -> list[Paper]:
    return [paper for paper in papers if paper.is_work]


def _is_more_than_a_script(paper: Paper) -> bool:
    return bool(paper.lessons) or len(paper.names) > 1 or not paper.path[-1].endswith(".py")


def _has_rivals(papers: list[Paper], name: Callable[[Paper], Hashable]) -> bool:
    """Whether one lesson is answered under two names."""
    answers = {(lesson, name(paper)) for paper in _work(papers) for lesson in paper.lessons}
    return len(answers) > len({lesson for lesson, _ in answers})


def _first_name(paper: Paper) -> str:
    return paper.names[0][1].casefold() if paper.names else ""


def _home(paper: Paper) -> str:
    """The name of the folder or zip that was given, or that the file which was given is in."""
    name = next(part for part in reversed(paper.file.above) if part not in COURSE_FOLDERS)
    return bare_name(name) if is_zip(name) else tidy(name)
