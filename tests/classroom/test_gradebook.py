import contextlib
import csv
import io
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marl_teach.classroom.gradebook import Gradebook, NoMatch, Person, Roster
from marl_teach.classroom.marking import Grade, Mark, add_up
from marl_teach.classroom.scheme import Check
from marl_teach.classroom.students import Student, bare_name, stamps_among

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
    own = [[*group] for _, group in groupby(grades, key=lambda grade: grade.student.key)]
    checks = [Check("double", "sums", 10, 1, "")]
    notes = book.fill([add_up(each, checks, keep_best) for each in own], out_of=10)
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
    assert [row[-1] for row in book.rows] == ["marl-teach", "", "10.00", "", "5.00", "", ""]


@pytest.mark.parametrize("sis", [[], ["SIS Login ID"], ["SIS User ID", "SIS Login ID"]])
@pytest.mark.parametrize(
    "titles", [["Student"], ["Étudiant"], ["LastName", "FirstName"], ["Nom", "Prénom"]]
)
def test_canvas_may_split_the_names_and_leave_out_the_sis_columns(titles, sis, tmp_path):
    def row(name, id, score=""):
        return [*(name.split(", ") if titles[1:] else [name]), id, *[""] * len(sis), score]

    rows = [[*titles, "ID", *sis, "HW (7)"], row("    Points, ", "", "100.00")]
    rows += [row("King, Ada", "12"), row("Li, Bo", "13", "7"), row("Li, Bo", "14")]
    grades = [grade_of("Ada King", 10), grade_of("libo", 5, "13", "Canvas"), grade_of("Ada", 1)]
    book, notes = fill(tmp_path, as_bytes(rows), grades, "hw")
    assert [row[-1] for row in book.rows[2:]] == ["100.00", "50.00", ""]
    assert "By id alone" not in notes and "No submission: Li, Bo (14)" in notes
    assert "Li, Bo (13) had 7, and now has 50.00" in notes


def test_nothing_is_guessed(tmp_path):
    grades = [grade_of("Bo Li", 9), grade_of("kingada", 9, "99"), grade_of("zm1", None)]
    grades += [grade_of("bl4", 3), grade_of("bl4", 4)]
    book, notes = fill(tmp_path, as_bytes(CANVAS), grades, "Homework 1")
    assert book.rows == CANVAS
    for note in ["Bo Li matches 2 rows", "kingada is not in", "No submission: King, Ada"]:
        assert note in notes
    assert "zm1.py could not be graded" in notes and "--keep-best" in notes
    book, _ = fill(tmp_path, as_bytes(CANVAS), grades, "Homework 1", keep_best=True)
    assert book.rows[6][5] == "8.00"


def test_moodles_columns_may_move_and_rows_may_be_added(tmp_path):
    rows = [row[::-1] for row in [*MOODLE, ["Mean", "", "", "3", "", ""]]]
    book, notes = fill(tmp_path, as_bytes(rows), [grade_of("x", 2, "12")])
    assert [row[2] for row in book.rows] == ["Grade", "", "20.00", "3"]
    assert "scaled to 100" in notes and "No submission: Zoë Müller" in notes


def test_moodle_gets_feedback_and_titles_above_the_header_are_kept(tmp_path):
    data = b"sep=,\r\nWeek 3,,,,,\r\n\r\n" + as_bytes(MOODLE)
    book, _ = fill(tmp_path, data, [grade_of("x", 2, "12")])
    assert book.to_bytes() == data.replace(b"sion,,100.00,", b"sion,20.00,100.00,double 2/10")


@pytest.mark.parametrize(
    ("data", "column", "message"),
    [
        (as_bytes(CANVAS), "Homework", "no columns of scores called"),
        (as_bytes(CANVAS).replace(b"10 (8)", b"1 (8)"), "Homework 1", "2 columns"),
        (as_bytes(CANVAS).replace(b"1 (7)", b"2 (7)"), "Homework 1", "no columns"),
        (as_bytes(CANVAS), "ID", "no columns"),
        (as_bytes(CANVAS), "Quiz", "'Homework 1 \\(7\\)'"),
        (b"PK\x03\x04", None, "as CSV"),
        (b"", None, "no header"),
        (as_bytes(CANVAS).replace(b"20.00", b"(read only)"), "Homework 1", "one plain number"),
    ],
    ids=[
        "a prefix",
        "two columns",
        "a longer number",
        "the ids",
        "no column",
        "xlsx",
        "empty",
        "no maximum",
    ],
)
def test_a_gradebook_that_cannot_be_filled_is_refused(data, column, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fill(tmp_path, data, [], column)


GROUPS = [
    ["Identifier", "Full name", "Email address", "Status", "Group", "Grade", "Maximum grade"],
    ["Participant 3", "Zoë Oakes", "zo@example.edu", "", "Wren", "", "10"],
    ["Participant 21", "Mira Ash", "ma@example.edu", "", "Héron: A", "", "10"],
    ["Participant 22", "Noa Birch", "nb@example.edu", "", "Héron: A", "", "10"],
]
FRENCH = ["Identifiant", "Nom complet", "Courriel", "Statut", "Groupe", "Note", "Note maximale"]


def filled_ids(book):
    return [person.id for person in book.roster.people if person.row[book.column] == "10.00"]


@pytest.mark.parametrize("header", [GROUPS[0], FRENCH])
@pytest.mark.parametrize(
    ("name", "id", "ids", "note"),
    [
        ("Héron A", "3", ["21", "22"], ""),
        ("Héron A-Noa Birch", "22", ["22"], ""),
        ("Participant", "21", ["21"], ""),
        ("Ibis", "3", [], "neither a group in the worksheet, nor Zoë Oakes"),
        ("Mira Ash", "22", [], "the id of Noa Birch (22) but the name of Mira Ash"),
    ],
)
def test_a_moodle_group_is_found_by_its_name(header, name, id, ids, note, tmp_path):
    book, notes = fill(
        tmp_path, as_bytes([header, *GROUPS[1:]]), [grade_of(name, 10, id, "Moodle")]
    )
    assert filled_ids(book) == ids and note in notes


@pytest.mark.parametrize("header", [GROUPS[0], FRENCH])
def test_a_group_whose_name_cannot_be_read_does_not_go_by_its_id(header, tmp_path):
    data, grades = (
        as_bytes([header, *GROUPS[1:]], ",", "cp1252"),
        [grade_of("Héron A", 10, "3", "Moodle")],
    )
    book, notes = fill(tmp_path, data, grades)
    assert book.to_bytes() == data and "--encoding" in notes
    assert filled_ids(fill(tmp_path, data, grades, encoding="cp1252")[0]) == ["21", "22"]


@pytest.mark.parametrize(
    ("student", "ids", "note"),
    [
        (("libo", "14", "Canvas"), ["14"], ""),
        (("team1", "12", "Canvas"), ["12"], "If it is a group"),
        (("kingada", "11", "Canvas"), [], "neither row"),
        (("king", "11", "Canvas"), [], "neither row"),
        (("king_hw", "11", "Canvas"), [], "neither row"),
        (("anon_aB3xZ", "", "Canvas"), [], "is anonymous"),
        (("Ada King", "11", "Moodle"), ["12"], ""),  # the other platform's ids mean nothing here
    ],
)
def test_an_id_counts_unless_the_name_is_somebody_elses(student, ids, note, tmp_path):
    book, notes = fill(tmp_path, as_bytes(CANVAS), [grade_of(student[0], 10, *student[1:])])
    assert filled_ids(book) == ids and note in notes


SURNAMES = {"ash": "3", "birch": "12", "cole": "101", "oakes": "2026"}


@given(
    st.dictionaries(
        st.sampled_from(sorted(SURNAMES)),
        st.lists(st.sampled_from([*SURNAMES.values(), "01", "9001", "LATE", "hw"]), max_size=4),
    )
)
def test_whatever_follows_a_students_name_their_score_goes_in_no_other_row(endings):
    people = [Person([], id, f"{name}, Jo", [f"{name}, Jo"], []) for name, id in SURNAMES.items()]
    roster = Roster(people, "Canvas", may_have_groups=False, is_legible=True)
    files = {"_".join([name, *ending]) + ".ipynb": name for name, ending in endings.items()}
    stamps = stamps_among(files, files)
    for file, name in files.items():
        student = stamps[file].student if file in stamps else Student(bare_name(file))
        with contextlib.suppress(NoMatch):
            assert [person.id for person in roster.find(student)] == [SURNAMES[name]]


def test_a_name_that_has_several_ids_is_not_taken_for_a_group(tmp_path):
    grades = [grade_of(name, 10, id, "Canvas") for name, id in [("hw", "11"), ("hw", "12")]]
    grades += [grade_of("libo", 10, id, "Canvas") for id in ("13", "14")]
    book, notes = fill(tmp_path, as_bytes(CANVAS), grades)
    assert filled_ids(book) == ["13", "14"] and "hw is on files with 2 ids" in notes


def test_an_excused_student_stays_excused(tmp_path):
    data = as_bytes(CANVAS).replace(b"1.00", b"EX")
    book, notes = fill(tmp_path, data, [grade_of("libo", 5, "13")], "Homework 1")
    assert book.to_bytes() == data and "Li, Bo (13) is excused" in notes


def test_points_possible_is_found_after_the_rows_were_sorted(tmp_path):
    rows = [CANVAS[0], *CANVAS[:0:-1]]
    assert fill(tmp_path, as_bytes(rows), [], "Homework 1")[0].maximum == 20


@pytest.mark.parametrize("column", [None, "Bewertung"])
@pytest.mark.parametrize(("title", "steps"), [("Scale", "Fail,Pass"), ("Skala", "Fail\nPass")])
def test_a_moodle_scale_is_refused_by_name(title, steps, column, tmp_path):
    rows = [[*GERMAN[:4], title], *([*row[:4], steps] for row in MOODLE[1:])]
    with pytest.raises(ValueError, match="graded on a scale .Fail, ?Pass"):
        fill(tmp_path, as_bytes(rows), [], column)


@pytest.mark.parametrize("has_comments", [False, True])
def test_the_comments_of_a_translated_worksheet_follow_the_time_of_the_grade(
    has_comments, tmp_path
):
    rows = [
        [
            "标识",
            "全名",
            "状态",
            "成绩",
            "最高分",
            "可更改",
            "修改(提交)",
            "在线文本",
            "修改(成绩)",
            "评语",
        ],
        ["参与者11", "赵甲", "已提交", "", "10", "是", "2026年10月5日 09:30", "", "-", ""],
        ["参与者12", "钱乙", "未提交", "", "10", "是", "-", "", "-", ""],
    ]
    rows = [row[: 9 + has_comments] for row in rows]
    book, _ = fill(tmp_path, as_bytes(rows, ",", "gbk"), [grade_of("赵甲", 5, "11", "Moodle")])
    rows[1][3], rows[1][9:] = "5.00", ["double 5/10"] * has_comments
    assert book.to_bytes() == as_bytes(rows, ",", "gbk")


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("gbk", "赵甲"), ("cp1252", "Œuvré"), ("cp932", "表ソ"), ("big5", "許功")],
)
def test_any_encoding_is_filled_by_id_and_by_name_once_it_is_given(encoding, name, tmp_path):
    rows = [CANVAS[0], CANVAS[2], [name, *CANVAS[3][1:]], CANVAS[4]]
    data = as_bytes(rows, ",", encoding)
    rows[2][5] = "10.00"
    for id, named in [("11", None), ("", encoding)]:
        book, _ = fill(tmp_path, data, [grade_of(name, 5, id)], "Homework 1", encoding=named)
        assert book.to_bytes() == as_bytes(rows, ",", encoding)
    book, notes = fill(tmp_path, data, [grade_of(name, 5)], "Homework 1")
    assert book.to_bytes() == data and "--encoding" in notes
