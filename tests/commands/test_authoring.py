"""What `build` hands to students holds no solution, and a place to ask for each hint."""

import json
from pathlib import Path

import pytest

from marl_teach.commands.authoring import generate
from tests.classroom.handing_in import write

TEXT = "# %% [markdown]\n# Why?\n#\n"


def built(files):
    notebooks = generate(write(Path.cwd(), files))
    return {path.parent.name: json.loads(text)["cells"] for path, text in notebooks.items()}


@pytest.mark.parametrize("cell", [TEXT, "# %% [raw]\n"])
@pytest.mark.parametrize(
    "style", ["{} SOLUTION", "# {} SOLUTION ", "<!-- {} SOLUTION -->", "**{} solution**"]
)
def test_a_solution_in_a_text_cell_is_for_the_solutions_only(cell, style):
    source = f"{cell}# {style.format('BEGIN')}\n# Secret.\n# {style.format('END')}\n# More.\n"
    notebooks = {
        name: str(cells) for name, cells in built({"course/a/exercises.py": source}).items()
    }
    assert "Secret" not in notebooks["exercises"] and "More." in notebooks["exercises"]
    assert "Secret" in notebooks["solutions"] and "BEGIN" not in notebooks["solutions"]


@pytest.mark.parametrize(
    "file, source",
    [
        ("course/a/exercises.py", f"{TEXT}# BEGIN SOLUTION\n# Secret.\n\n{TEXT}# END SOLUTION"),
        ("course/a/exercises.py", f"{TEXT}# It is BEGIN SOLUTION secret END SOLUTION."),
        ("course/a/exercises.py", f"{TEXT}# <!-- begin solution -->Secret<!-- end solution -->"),
        ("course/a/exercises.py", "# %%\n# BEGIN_SOLUTION\nsecret = 1\n# END_SOLUTION"),
        ("course/a/exercises.py", "# %%\nsecret = 1  # begin solution"),
        ("course/a/exercises.py", "# %% BEGIN SOLUTION\nsecret = 1\n\n# %% END SOLUTION"),
        ("course/a/lesson.py", "# %%\n# BEGIN SOLUTION\nsecret = 1\n# END SOLUTION"),
        ("course/a/lesson.py", '# %% tags=["solution"]\nsecret = 1'),
        ("checks/a.py", "# BEGIN SOLUTION\nsecret = 1\n# END SOLUTION"),
    ],
)
def test_a_marker_that_cannot_be_obeyed_stops_the_build(file, source):
    with pytest.raises(ValueError, match=f"{Path(file).name} has a solution marker"):
        built({"course/a/exercises.py": TEXT} | {file: source})


def test_prose_may_speak_of_markers():
    words = "The end solution is exact. Write `# BEGIN SOLUTION` above yours."
    assert words in str(built({"course/a/exercises.py": f"{TEXT}# {words}"})["exercises"])


def test_each_check_is_followed_by_its_hints():
    source = "# %%\nimport marl_teach as kit\n\n# %%\nfirst = kit.check(legal_moves)\n"
    notebooks = built({"course/a/exercises.py": source})
    assert notebooks["exercises"][2]["source"] == ['kit.hint("legal_moves", folded=True)']
    assert "hint" not in str(notebooks["solutions"])
