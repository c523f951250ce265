"""Every snippet of docs/outdated.md does what the page says that it does."""

import doctest
import re
import sys
import warnings

import pytest

from tests.course import ROOT

PAGE = (ROOT / "docs" / "outdated.md").read_text(encoding="utf-8")
SNIPPET = re.compile(r"```python\n(.*?)```\n(?:```text\n(.*?)```)?", re.S)
INTRODUCTION, *ENTRIES = PAGE.split("\n### ")


def entries():
    for entry in ENTRIES:
        marks = [pytest.mark.extras] if re.search(r"# \w+, with the \w+ extra", entry) else []
        yield pytest.param(entry, id=entry.partition("\n")[0], marks=marks)


@pytest.mark.parametrize("entry", list(entries()))
def test_an_entry(entry, capsys, request):
    if "with the rllib extra" in entry:
        request.getfixturevalue("place_for_ray")
    if "import supersuit" in entry and sys.version_info >= (3, 13):
        pytest.importorskip("supersuit")
    names = {"__name__": "__main__"}
    exec(SNIPPET.search(INTRODUCTION)[1], names)
    snippets = SNIPPET.findall(entry)
    assert {re.match(r"# (\w+)", code)[1] for code, _ in snippets} == {"Outdated", "Today"}
    for code, expected in snippets:
        outdated, raised = code.startswith("# Outdated"), ""
        assert expected or not outdated, "say what the old code does now"
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            try:
                exec(code, names)
            except Exception as error:
                if not outdated:
                    raise
                raised = f"{type(error).__name__}: {error}"
        said = raised or capsys.readouterr().out
        said = said or "\n".join(f"{each.category.__name__}: {each.message}" for each in warned)
        if expected:
            matches = doctest.OutputChecker().check_output
            assert matches(expected.strip(), said.strip(), doctest.ELLIPSIS), said
