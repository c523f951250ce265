import csv
import io

import pytest

from marl_teach.classroom.marking import Grade, Mark
from marl_teach.classroom.reports.gradebook import Gradebook
from marl_teach.classroom.reports.totals import by_student
from marl_teach.classroom.scheme import Check
from marl_teach.classroom.submissions.students import Student

CANVAS = [
    [
        "Student",
        "ID",
        "SIS User ID",
        "SIS Login ID",
        "Section",
        "Homework 1 (7)",
        "Homework 10 (8)",
    ],
    ["", "", "", "", "", "Manual Posting", ""],
    ["    Points Possible", "", "", "", "", "20.00", "5.00"],
    ["Müller, Zoë", "11", "007", "zm1@example.edu", "A", "", "4.50"],
    ["King, Ada", "12", "008", "ak2@example.edu", "A", "", ""],
    ["Li, Bo", "13", "009", "bl3@example.edu", "A", "1.00", ""],
    ["Li, Bo", "14", "010", "bl4@example.edu", "A", "", ""],
]
MOODLE = [
    ["Identifier", "Full name", "Status", "Grade", "Maximum grade", "Feedback comments"],
    ["Participant 11", "Zoë Müller", "Submitted; late", "", "100.00", ""],
    ["Participant 12", "Ada King", "No submission", "", "100.00", ""],
]
GERMAN = [
    "ID",
    "Vollständiger Name",
    "Status",
    "Bewertung",
    "Bestwertung",
    "Feedback als Kommentar",
]


def grade_of(name, score, id="", platform=""):
    marks = {} if score is None else {"double": Mark(score, 10, "failed", "")}
    return Grade(Student(name, id, platform), f"{name}.py", ["sums"] if marks else [], marks)


def as_bytes(rows, separator=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode(encoding)


def fill(tmp_path, data, grades, column=None, keep_best=False, encoding=None):
    (tmp_path / "book.csv").write_bytes(data)
    book = Gradebook(tmp_path / "book.csv", column, encoding)
    notes = book.fill(
        by_student(grades, [Check("double", "sums", 10, 1, "")], keep_best), out_of=10
    )
    assert (tmp_path / "book.csv").read_bytes() == data
    return book, "\n".join(notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", "."), (",", ",")])
@pytest.mark.parametrize(
    ("rows", "column", "place", "score"),
    [(CANVAS, "Homework 1", (3, 5), "15.00"), ([GERMAN, *MOODLE[1:]], None, (1, 3), "75.00")],
    ids=["Canvas", "Moodle"],
)
def test_only_the_grade_and_its_comment_change(
    rows, column, place, score, separator, mark, encoding, tmp_path
):
    rows = [[c.replace(".", mark) if c[:1].isdigit() else c for c in row] for row in rows]
    data = as_bytes(rows, separator, encoding)
    book, _ = fill(tmp_path, data, [grade_of("Zoe Muller", 7.5)], column, encoding="cp1252")
    rows[place[0]][place[1]] = score.replace(".", mark)
    if column is None:
        rows[1][5] = "double 7.5/10"
    assert book.to_bytes() == as_bytes(rows, separator, encoding)


@pytest.mark.parametrize(
    "student",
    [("kingada", "12"), ("somebody", "12"), ("ada_king",), ("AdaKing",), ("ak2",), ("008",)],
)
def test_a_student_is_matched_by_id_name_or_login(student, tmp_path):
    book, _ = fill(tmp_path, as_bytes(CANVAS), [grade_of(student[0], 5, *student[1:])])
    assert [row[-1] for row in book.file.rows] == ["marl-teach", "", "10.00", "", "5.00", "", ""]


def test_nothing_is_guessed(tmp_path):
    grades = [grade_of("Bo Li", 9), grade_of("kingada", 9, "99"), grade_of("zm1", None)]
    grades += [grade_of("bl4", 3), grade_of("bl4", 4)]
    book, notes = fill(tmp_path, as_bytes(CANVAS), grades, "Homework 1")
    assert book.file.rows == CANVAS
    for note in ["Bo Li matches 2 rows", "kingada is not in", "No submission: King, Ada"]:
        assert note in notes
    assert "zm1.py could not be graded" in notes and "--keep-best" in notes
    book, _ = fill(tmp_path, as_bytes(CANVAS), grades, "Homework 1", keep_best=True)
    assert book.file.rows[6][5] == "8.00"


def test_moodles_columns_may_move_and_rows_may_be_added(tmp_path):
    rows = [row[::-1] for row in [*MOODLE, ["Mean", "", "", "3", "", ""]]]
    book, notes = fill(tmp_path, as_bytes(rows), [grade_of("x", 2, "12")])
    assert [row[2] for row in book.file.rows] == ["Grade", "", "20.00", "3"]
    assert "scaled to 100" in notes and "No submission: Zoë Müller" in notes


def test_moodle_gets_feedback_and_titles_above_the_header_are_kept(tmp_path):
    data = b"sep=,\r\nWeek 3,,,,,\r\n\r\n" + as_bytes(MOODLE)
    book, _ = fill(tmp_path, data, [grade_of("x", 2, "12")])
    assert book.to_bytes() == data.replace(b"sion,,100.00,", b"sion,20.00,100.00,double 2/10")


@pytest.mark.parametrize(
    ("data", "column", "message"),
    [
        (as_bytes(CANVAS), "Homework", "2 columns that match"),
        (as_bytes(CANVAS), "Quiz", "'Homework 1 \\(7\\)'"),
        (b"PK\x03\x04", None, "as CSV"),
        (b"", None, "no header"),
        (as_bytes(CANVAS).replace(b"20.00", b"(read only)"), "Homework 1", "one plain number"),
    ],
    ids=["two columns", "no column", "xlsx", "empty", "no maximum"],
)
def test_a_gradebook_that_cannot_be_filled_is_refused(data, column, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fill(tmp_path, data, [], column)
