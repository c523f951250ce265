import tracemalloc
import unicodedata

import psutil
import pytest

from marl_teach.classroom.files import Unreadable, is_legible
from marl_teach.classroom.submissions import find_submissions, read_program
from tests.classroom.handing_in import DOUBLE, notebook, write, zipped

WORK = notebook(DOUBLE)


def found_in(*paths, max_mb=25, encoding=None):
    """Each submission's student, id, and either its names or why it cannot be read."""
    rows = []
    for each in find_submissions(paths, max_mb, {"double": "02_rules"}, encoding=encoding)[0]:
        try:
            outcome = " ".join(read_program(each).names)
        except Unreadable as error:
            outcome = str(error)
        rows.append((each.student.name, each.student.id, outcome))
    return rows


LAYOUTS = {
    "flat": (["ada.ipynb", "bo.b (1).ipynb", "cy.ipynb.txt", "di.json"], "ada bo.b cy di"),
    "folders": (["ada/work.ipynb", "bo/project/src/x.IPYNB"], "ada bo"),
    "clutter": (
        ["ada.ipynb", ".ipynb_checkpoints/ada-checkpoint.ipynb", "__MACOSX/x/b.ipynb", "._a.ipynb"],
        "ada",
    ),
    "whole courses": (
        [
            f"{who}/{f}/02_rules.ipynb"
            for who in "ab"
            for f in ("exercises", "notebooks", "solutions")
        ],
        "a b",
    ),
    "a learner's own": ([f"{f}/02_rules.ipynb" for f in ("exercises", "solutions")], "class"),
    "a dated folder": (["2026_10_19_week5/ada.ipynb", "2026_10_19_week5/bo.py", "x.csv"], "ada bo"),
    "days": (["2026-10-19/ada/a.ipynb", "20.10.2026/bo.ipynb"], "bo ada"),
    "a Mac's accents": ([unicodedata.normalize("NFD", "zoë.ipynb")], "zoë"),
}


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_students_are_found_in_any_layout(layout, as_zip, tmp_path):
    names, students = LAYOUTS[layout]
    files = dict.fromkeys(names, WORK)
    write(tmp_path, {"class.zip": zipped(files)}) if as_zip else write(tmp_path / "class", files)
    path = tmp_path / ("class.zip" if as_zip else "class")
    assert found_in(path) == [(name, "", "double") for name in students.split()]


def test_canvas_and_moodle_zips_give_names_and_ids(tmp_path):
    files = {
        "kingada_LATE_11_901_my_work-1.ipynb": WORK,
        "libo_12_902_all.zip": zipped({"hw/work.ipynb": WORK}),
        "Zoë Ash_13_assignsubmission_file_/work.ipynb": WORK,
        "Zoë Ash_14_assignsubmission_file_work.py": DOUBLE,
    }
    assert found_in(write(tmp_path, {"s.zip": zipped(files)}) / "s.zip") == [
        ("Zoë Ash", "13", "double"),
        ("Zoë Ash", "14", "double"),
        ("kingada", "11", "double"),
        ("libo", "12", "double"),
    ]


PLATFORMS = {
    "Canvas": {
        "kingada_LATE_11_901_hw-1.ipynb": ("kingada", "11"),
        "libo_12_902_2026_10_19_hw.ipynb": ("libo", "12"),
        "team_1_4411_903_hw.ipynb": ("team_1", "4411"),
        "team_b_LATE_15_904_12_equilibria.ipynb": ("team_b", "15"),
        "coleremy_16_text.html": ("coleremy", "16"),
        "wang_2026_12_equilibria.ipynb": ("wang_2026_12_equilibria", ""),
    },
    "anonymous": {
        "anon_aB3xZ_901_hw.ipynb": ("anon_aB3xZ", ""),
        "LATE_anon_12345_902_hw.ipynb": ("anon_12345", ""),
    },
    "a new Canvas": {"ash_3_1_hw.ipynb": ("ash", "3"), "birch_4_2_hw.ipynb": ("birch", "4")},
    "one from Canvas": {"kingada_11_901_hw.ipynb": ("kingada", "11")},
    "Moodle": {
        "Team 1_3_assignsubmission_file_hw.ipynb": ("Team 1", "3"),
        "Default group_assignsubmission_file/hw.ipynb": ("Default group", ""),
    },
    "Canvas's in a dated folder": {
        "2026_10_19_week5/ash_3_901_hw.ipynb": ("ash", "3"),
        "2026_10_19_week5/birch_4_902_hw.ipynb": ("birch", "4"),
    },
    "one lookalike in each student's folder": {
        "ash/hw_1_100_games.ipynb": ("ash", ""),
        "birch/hw_1_100_games.ipynb": ("birch", ""),
    },
}


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("layout", PLATFORMS)
def test_each_kind_of_platform_name_is_read(layout, as_zip, tmp_path):
    files = dict.fromkeys(PLATFORMS[layout], WORK)
    write(tmp_path, {"class.zip": zipped(files)}) if as_zip else write(tmp_path / "class", files)
    found = found_in(tmp_path / ("class.zip" if as_zip else "class"))
    assert sorted(row[:2] for row in found) == sorted(PLATFORMS[layout].values())


@pytest.mark.parametrize(
    "names",
    [
        "wang_2026_12_equilibria",
        "wang_311_7_hw",
        "wang_2026_105_hw",
        "wang_311_901_hw birch",
        "ash_7_101_hw birch_7_102_hw",
        "ash_41_12_equilibria birch_42_12_equilibria",
        "ash_41_2026_hw birch_42_2026_hw",
        "hw_1_1_ash hw_1_2_birch",
        "2026_10_19_ash 2026_10_20_birch",
    ],
)
def test_names_that_only_look_like_canvass_give_no_id(names, tmp_path):
    write(tmp_path, {f"{name}.ipynb": WORK for name in names.split()})
    assert [row[:2] for row in found_in(tmp_path)] == [(name, "") for name in sorted(names.split())]


@pytest.mark.parametrize("name", ["2026_10_19_week5", "19_10_2026_week5", "cs_5_101_homework"])
def test_what_holds_a_class_is_not_a_student(name, tmp_path):
    files = {"ash.ipynb": WORK, "birch.ipynb": WORK}
    inside = {f"{name}/{file}": WORK for file in files}
    write(tmp_path, inside | {f"{name}.zip": zipped(files), "all.zip": zipped(inside)})
    for path in (name, f"{name}.zip", "all.zip"):
        assert found_in(tmp_path / path) == [("ash", "", "double"), ("birch", "", "double")]


@pytest.mark.parametrize(
    "names",
    [
        ["ash_1_901_hw.ipynb", "ash_1_903_tools-2.py", "ash_1_902_tools.py", "bo_2_904_tools.py"],
        ["A_1_assignsubmission_file_hw.ipynb", "A_1_assignsubmission_file_tools.py"],
        ["ash/hw.ipynb", "ash/tools.py", "ash/tools (1).py", "bo/tools.py"],
        ["ash/hw.ipynb", "ash/tools (1).py"],
    ],
)
def test_a_notebook_imports_its_own_students_latest_module(names, tmp_path):
    files = dict.fromkeys(names, "wrong = 1") | {
        names[0]: notebook("import tools"),
        names[1]: DOUBLE,
    }
    found, _ = find_submissions([write(tmp_path, files)], 25)
    (work,) = (each for each in found if each.file.shown.endswith(".ipynb"))
    assert read_program(work).modules == {"tools.py": DOUBLE}


def test_names_in_a_zip_are_never_guessed(tmp_path):
    def names(encoding, given=None):
        data = zipped({"AAAAAA.ipynb": WORK, "BBBBBB.ipynb": WORK})
        for old, new in [(b"AAAAAA", "赵甲"), (b"BBBBBB", "郑伟")]:
            data = data.replace(old + b".", new.encode(encoding).ljust(6, b"_") + b".")
        found = found_in(write(tmp_path, {"s.zip": data}) / "s.zip", encoding=given)
        return {row[0].rstrip("_") for row in found}

    assert names("gbk", "gbk") == names("utf-8") == names("utf-8", "gbk") == {"赵甲", "郑伟"}
    assert [is_legible(name) for name in names("gbk")] == [False, False]


def test_a_zipped_folder_is_not_a_student_but_a_students_zip_is(tmp_path):
    files = {"week/ada.ipynb": WORK, "week/bo.zip": zipped({"x.ipynb": WORK})}
    write(tmp_path, {"s.zip": zipped(files), "class/cy.zip": zipped({"x.ipynb": WORK})})
    write(
        tmp_path, {"two/di.zip": zipped({"x.ipynb": WORK}), "two/ed.zip": zipped({"x.py": DOUBLE})}
    )
    assert [row[0] for row in found_in(tmp_path / "s.zip")] == ["ada", "bo"]
    assert [row[0] for row in found_in(tmp_path / "class")] == ["cy"]
    assert [row[0] for row in found_in(*sorted(tmp_path.glob("two/*")))] == ["di", "ed"]


def test_folders_given_one_by_one_are_students_and_nothing_counts_twice(tmp_path):
    write(tmp_path, {"ada/work.ipynb": WORK, "bo/work.ipynb": WORK})
    assert [row[0] for row in found_in(tmp_path / "ada", tmp_path / "bo")] == ["ada", "bo"]
    assert len(found_in(tmp_path, tmp_path / "ada" / "work.ipynb", tmp_path)) == 2
    write(tmp_path, {"bo/helpers.py": "x = 1"})
    assert [row[0] for row in found_in(tmp_path / "ada", tmp_path / "bo")] == ["ada", "bo", "bo"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.ipynb", "", "empty"),
        ("x.ipynb", WORK[:60], "cut short"),
        ("x.ipynb", "[" * 100_000, "damaged"),
        ("x.ipynb", "<!DOCTYPE html><html>", "web page"),
        ("x.ipynb", "{\n<<<<<<< HEAD\n", "merge conflict"),
        ("x.ipynb", '{"cells": 3}', "not a notebook"),
        ("x.ipynb", "[]", "not a notebook"),
        ("x.ipynb", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a text file"),
        ("x.pdf", b"%PDF", "not a notebook"),
        ("x.zip", b"PK nonsense", "zip is damaged"),
        ("x.zip", zipped({}), "zip is empty"),
        ("x.py", "#" * 1_100_000, "1 MB of code"),
        ("x.ipynb", " " * 2_100_000, "size limit of 2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_unreadable_file_is_reported_with_its_cause(name, content, cause, tmp_path):
    rows = found_in(write(tmp_path, {name: content, "ada.ipynb": WORK}), max_mb=2)
    assert rows[0] == ("ada", "", "double")
    assert rows[1][0] == "x" and cause in rows[1][2]


def test_a_student_with_no_code_is_reported_and_stray_files_are_not_students(tmp_path):
    write(tmp_path, {"ada/a.ipynb": WORK, "ada/plot.png": b"", "bo/a.png": b"", "notes.md": "hi"})
    (tmp_path / "cy").mkdir()
    (_, bo, cy) = found_in(tmp_path)
    assert (bo[0], cy[0]) == ("bo", "cy") and "not a notebook" in bo[2] and "empty" in cy[2]


def test_a_zip_writes_nothing_and_is_read_only_as_far_as_the_limit(tmp_path):
    files = {"../../ada.ipynb": WORK, "/bo.ipynb": WORK, "cy.ipynb": bytes(40_000_000)}
    inside = write(tmp_path / "a" / "b", {"s.zip": zipped(files)})
    tracemalloc.start()
    rows = found_in(inside / "s.zip", max_mb=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [row[0] for row in rows] == ["ada", "bo", "cy"] and "size limit" in rows[2][2]
    assert peak < 15_000_000
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["s.zip"]


def test_zips_within_zips_and_crowds_of_files_have_a_bound(tmp_path, monkeypatch):
    deep = zipped({"ada.ipynb": WORK, "bo.zip": zipped({"c.zip": zipped({"d.ipynb": WORK})})})
    assert "not a notebook" in found_in(write(tmp_path, {"s.zip": deep}) / "s.zip")[1][2]
    monkeypatch.setattr("marl_teach.classroom.files.MAX_FILES", 2)
    with pytest.raises(ValueError, match="over 2 files"):
        found_in(write(tmp_path, {"a.py": "", "b.py": ""}))


def test_a_folder_of_students_zips_keeps_few_of_them_open(tmp_path):
    write(tmp_path, {f"student{n}.zip": zipped({"work.ipynb": WORK}) for n in range(30)})
    found, _ = find_submissions([tmp_path], 25)
    assert [read_program(each).names for each in found] == [{"double"}] * 30
    assert sum(file.path.endswith(".zip") for file in psutil.Process().open_files()) < 10


def test_a_missing_or_empty_path_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        found_in(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="no notebook"):
        found_in(tmp_path)
