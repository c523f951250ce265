import pytest

from tests.classroom.handing_in import ALL, CHECKS, DOUBLE, command, grade, write

ONE = CHECKS.partition("@exercise(points=2")[0]
TWICE = DOUBLE.replace("double", "twice")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    write(folder, {f"checks/{n}.py": ONE.replace("double", n) for n in ("twice", "stray")})
    helper = "# coding: gbk\nWORD = '状态'".encode("gbk")
    files = {
        "ash/a.py": "\n".join([*ALL, TWICE]),
        "birch/a.py": "from word import WORD\ndef double(n): return 2 * n * (WORD == '状态')",
        "birch/word.py": helper,
        "cole/a.py": f"{TWICE}\ndef stray(n): return 0",
        "dale/a.py": "x = 1",
        "dale/b.py": b"x = '\xe9'",
        "dale/c.py": "#" * 2000,
    }
    grade(folder, files, "--max-size", 0.001, "--lesson", "sums", "--lesson", "twice")
    return folder


def page(folder, name):
    return (folder / "marl-teach-grades" / name).read_text(encoding="utf-8")


def test_a_student_sees_their_total_and_what_is_missing(folder):
    ash, birch, cole = (page(folder, f"feedback/{name}.html") for name in ("ash", "birch", "cole"))
    assert "Total: 8 of 8 points" in ash and "Missing:" not in ash
    assert "Total: 1 of 8 points" in birch and "no answers were found for twice" in birch
    assert "Total: 1 of 8 points" in cole and ", for sums, twice." in cole


@pytest.mark.parametrize("name", ["feedback/dale.html", "gradescope/dale/results.json"])
def test_a_student_is_given_the_cause_and_only_the_instructor_the_advice(folder, name):
    for cause, advice in [("No answers", "--course"), ("UTF-8", "--encoding"), ("large", "--max-")]:
        assert cause in page(folder, name) and advice not in page(folder, name)
        assert advice in page(folder, "overview.html")


def test_a_wrong_notebook_is_not_among_the_hardest_exercises(folder):
    overview = page(folder, "overview.html")
    assert ">negate<" in overview and ">stray<" not in overview


def test_an_interrupted_run_leaves_the_results_of_the_last(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def results():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = results()
    monkeypatch.setattr("marl_teach.classroom.marking.grade_file", interrupt)
    status, _, err = command(folder, "grade", "class")
    assert status == 130 and "untouched" in err and results() == before
