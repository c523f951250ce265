"""Whose each file is: the true class, or a stop that names the option which chooses."""

import random
from collections import defaultdict

import pytest

from marl_teach.classroom.submissions import find_submissions
from tests.classroom.handing_in import DOUBLE, command, grade, notebook, write, zipped

LESSONS = {"nash": "12_equilibria", "bellman": "21_values_and_planning"}
A, B = "def nash(): pass", "def bellman(): pass"


def submissions(*paths, **choices):
    return find_submissions(paths, 25, LESSONS, choices=choices)[0]


def students(folder, files, **choices):
    return sorted({each.student.label for each in submissions(write(folder, files), **choices)})


WRAPPERS = ["", "submissions/", "hw3/", "cs285/", "spring/cohort/", "assignment_77_export/"]
ONE_FILE = ["{who}", "{who}/work", "{who}/mine", "{who}.zip/mine"]
BY_LESSON = [
    *["{who}_{lesson}", "{lesson}-{who}", "{who}_hw{n}", "{who}_{number}", "{who} {lesson} (1)"],
    *["{who}/{lesson}", "{who}/{who}_{lesson}", "{who}/exercises/{lesson}", "{who}.zip/{lesson}"],
    *["{who}/proj/{lesson}", "{who}/{nickname}", "{lesson}/{who}", "week{n}/{who}/work"],
    *["{who}_{id}_90{n}{id}_hw", "{who}_{id}_assignsubmission_file/{lesson}"],
]
MAY_STOP = [
    "{who}_{nickname}",
    "{who}HW{n}",
    "{nickname}/{who}",
    "{team}/{who}/{lesson}",
    "{who}/{odd}",
]


def generate(rng, forms):
    """Files for a class, each of which ends with its true owner's name."""
    form, wrapper = rng.choice(forms), rng.choice(WRAPPERS)
    people = ["ada", "bo", "cy_king", "Di King", "student7", "s20417", "王芳", "e.late-ish"]
    people = rng.sample(people[:6] if "{id}" in form else people, rng.randint(4, 6))
    people = [who.replace(" ", "") if "{id}" in form else who for who in people]
    lessons = [("12_equilibria", A, "nashy"), ("21_values_and_planning", B, "bellman")]
    files, zips = {}, defaultdict(dict)
    for place, who in enumerate(people):
        late = rng.choice(["late/", "Late submissions/", "2026-10-19/"]) * (place > 3)
        count = 1 if form in ONE_FILE else 2 if place < 2 else rng.randint(1, 2)
        for n, (lesson, code, nickname) in enumerate(lessons[:count], 1):
            names = {"lesson": lesson, "number": lesson[:2], "nickname": nickname, "n": n}
            names |= {"id": 400 + place, "team": ["red", "blue"][place % 2], "odd": "xyzzy"[n:]}
            name = wrapper + late + form.format(who=who, **names)
            code = f"{A if 'odd' in form else code}\n# by {who}!"
            name, text = rng.choice([(f"{name}.py", code), (f"{name}.ipynb", notebook(code))])
            archive, _, member = name.partition(".zip/")
            (zips[f"{archive}.zip"] if member else files)[member or name] = text
    for stray in rng.sample(["notes.txt", "README.md", "roster.csv", ".DS_Store"], 2):
        files[rng.choice(["", wrapper]) + stray] = "due on Friday"
    return files | {name: zipped(inside) for name, inside in zips.items()}, people


@pytest.mark.parametrize("forms", [ONE_FILE + BY_LESSON, MAY_STOP], ids=["ordinary", "odd"])
def test_a_generated_layout_gives_the_true_class_or_a_stop(forms, tmp_path):
    for seed in range(10 * len(forms)):
        files, people = generate(random.Random(seed), forms)
        path = tmp_path / str(seed)
        path = (
            write(path, {"all.zip": zipped(files)}) / "all.zip" if seed % 2 else write(path, files)
        )
        owners = defaultdict(set)
        try:
            for each in submissions(path):
                assert not each.file.problem, (each.file.shown, [*files])
                text = each.file.read().decode()
                owners[each.student.key].add(text.partition("# by ")[2].partition("!")[0])
        except ValueError as stop:
            assert forms is MAY_STOP and "--one-student" in str(stop), ([*files], str(stop))
        else:
            assert sorted(map(sorted, owners.values())) == sorted([p] for p in people), [*files]


@pytest.mark.parametrize(
    ("files", "name", "one", "several"),
    [
        ({"ada.py": A, "red/bo.py": A, "red/cy.py": A}, "red", "ada|red", "ada|bo|cy"),
        ({"red/bo.py": A, "red/cy.py": B}, "red", "red", "bo|cy"),
        ({"ada.py": A, "stragglers/cy.py": A}, "stragglers", "ada|stragglers", "ada|cy"),
        (
            {"ada/work.py": A, "bo/work.py": A, "stragglers/cy/work.py": A},
            *["stragglers", "ada|bo|stragglers", "ada|bo|cy"],
        ),
        (
            {"ada.py": A, "stragglers/cy/work.py": A, "stragglers/cy/trained.npz": "0"},
            *["stragglers", "ada|stragglers", "ada|cy"],
        ),
        (
            {"ada/work.py": A, "stragglers.zip": zipped({"cy/work.py": A})},
            *["stragglers", "ada|stragglers", "ada|cy"],
        ),
        ({"ada.py": A, "template.py": A}, "template", "ada|template", "ada|template.py"),
        (
            {"ada_1_901_a.py": A, "bo_2_902_a.py": A, "solution.py": A},
            *["solution", "ada|bo|solution", "ada|bo|solution.py"],
        ),
        (
            {"ada.py": A, "late/12_equilibria.py": A},
            "late",
            "ada|late",
            "ada|late/12_equilibria.py",
        ),
        ({"ada_x1.py": A, "ada_y1.py": B}, "ada", "ada", "ada_x1|ada_y1"),
        (
            {"section a/li.py": A, "section b/li.py": A},
            *["li", "li", "li (section a)|li (section b)"],
        ),
        (
            {"12_equilibria.py": A, "12_equilibria (1).py": A},
            *["in", "in", "12_equilibria (1).py|12_equilibria.py"],
        ),
    ],
)
def test_two_readings_stop_the_run_and_an_option_chooses(files, name, one, several, tmp_path):
    with pytest.raises(ValueError, match=f'(?s)--one-student "{name}".*--several-students'):
        students(tmp_path / "in", files)
    assert students(tmp_path / "in", files, **{"*": True}) == one.split("|")
    assert students(tmp_path / "in", files, **{name: False}) == several.split("|")


def test_a_stop_runs_nothing_and_writes_nothing(tmp_path):
    write(tmp_path, {f"in/{name}.py": "def legal_moves(o): 0" for name in ("a", "red/b", "red/c")})
    status, out, err = command(tmp_path, "grade", "in")
    assert (status, out) == (2, "") and "students: b, c" in err
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"ada_12_equilibria.py": A, "ada_21_values_and_planning.py": B}, ["ada"]),
        ({"ada.py": A, "late/ada.py": A, "late/bo.py": A}, ["ada", "bo"]),
        ({"ada.py": A, "bo/mine.py": A, "cy/cy_loop.py": A}, ["ada", "bo", "cy"]),
        ({"ada.py": A, "bo/entry.py": A, "bo/trained.npz": ""}, ["ada", "bo"]),
        ({"ada/draft.py": A, "ada/final v2.py": A, "bo/hw.py": A}, ["ada", "bo"]),
        ({"s_12.py": A, "s_21.py": B, "s_22.py": A}, ["s_12", "s_21", "s_22"]),
        ({"exercises/12_equilibria.py": A, "exercises/scratch.py": A}, ["in"]),
        ({"x/submission_1/a.py": A, "x/submission_2/a.py": A}, ["submission_1", "submission_2"]),
        ({"libo_13_901_a.py": A, "libo_14_902_a.py": A}, ["libo (13)", "libo (14)"]),
    ],
)
def test_students_get_the_names_that_the_instructor_knows(files, found, tmp_path):
    assert students(tmp_path / "in", files) == found


@pytest.mark.parametrize(
    ("files", "data"),
    [
        (["ada/a.py", "ada/maps/m-1.txt", "bo/a.py", "bo/t.csv", "t.csv"], ["maps/m-1.txt"]),
        (["ada_1_901_a.py", "ada_1_902_t-1.csv", "bo_2_903_a.py", "bo_2_9_b.csv"], None),
        (["ada.py", "t.csv", "ada.npz", "bo.py", "bo.npz", "b.csv"], ["ada.npz", "t.csv"]),
        (["12_equilibria.py", "b.csv", "data/c.csv"], ["b.csv", "data/c.csv"]),
    ],
)
def test_a_submission_has_its_own_students_data_and_no_classmates(files, data, tmp_path):
    write(tmp_path, dict.fromkeys(files, A) | {files[0]: f"{A}\nopen('t.csv')"})
    ada = submissions(tmp_path)[0]
    assert (sorted(ada.data), ada.doubt) == (data or ["t-1.csv", "t.csv"], None)


def test_a_module_in_a_shared_folder_is_its_one_importers_unless_it_is_somebodys_work(tmp_path):
    files = {"ada.py": "from utils import nash", "utils.py": A, "bo.py": A}
    found = submissions(write(tmp_path, files | {"cy.py": "from bo import nash"}))
    expected = [("ada", False), ("bo", False), ("cy", True), ("ada", False)]
    assert [(each.student.name, bool(each.doubt)) for each in found] == expected
    assert "bo.py" not in found[0].data and "utils.py" not in found[1].data


def test_answers_in_a_students_package_are_not_a_second_submission(tmp_path):
    files = {"ada/mine.py": "from box.tools import double", "ada/box/tools.py": DOUBLE}
    entries = grade(tmp_path, files | {"bo/a.py": DOUBLE})
    assert [(name, each["score"], each["problems"]) for name, each in entries.items()] == [
        ("ada", 1, []),
        ("bo", 1, []),
    ]
    assert not (tmp_path / "marl-teach-grades/unfinished").exists()  # not even the module's result


def test_nobody_is_graded_on_a_copy_that_may_be_a_classmates(tmp_path):
    files = {"helpers.py": "def two(n): return 2 * n", "helpers (1).py": "def two(n): return 0"}
    files |= dict.fromkeys(["ada.py", "bo.py"], "from helpers import two\ndouble = two")
    entries = grade(tmp_path, files | {"cy.py": DOUBLE})
    assert {name: each["graded"] for name, each in entries.items()} == {
        "ada": False,
        "bo": False,
        "cy": True,
    }
    assert "which copy" in entries["bo"]["problems"][0]


def test_one_file_that_two_students_use_is_shared_only_if_the_instructor_says(tmp_path):
    files = dict.fromkeys(["ada.py", "bo.py"], "from helpers import two\ndouble = two")
    write(tmp_path, {"book.csv": "Student,ID,Sums\nPoints Possible,,7\nAda,1,\nBo,2,\n"})
    options = ["--gradebook", "book.csv", "--column", "Sums", "--keep-best"]
    filled = tmp_path / "marl-teach-grades/gradebook-filled.csv"
    entries = grade(tmp_path, files | {"helpers.py": "def two(n): return 2 * n"}, *options)
    assert "--several-students helpers.py" in entries["bo"]["problems"][0]
    assert filled.read_bytes().endswith(b"Ada,1,\nBo,2,\n")
    grade(tmp_path, {}, *options, "--several-students", "helpers.py")
    assert filled.read_bytes().endswith(b"Ada,1,1.00\nBo,2,1.00\n")
