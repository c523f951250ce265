"""Naming the learner's line, and printing an error that was expected."""

from dataclasses import dataclass

import pytest

import marl_teach as mt
from marl_teach.runtime import notebook
from marl_teach.runtime.blame import explain


def test_generated_code_is_not_taken_for_the_learners():
    @dataclass(order=True)
    class Card:
        rank: object

    with pytest.raises(TypeError) as raised:
        max(Card(1), Card("king"))
    assert "test_blame.py" in explain(raised.value) and "max(Card(1)" in explain(raised.value)


@pytest.mark.parametrize(("shell", "lines"), [(None, 1), ("a notebook's", 3)])
def test_a_long_error_is_broken_between_words_in_a_notebook(shell, lines, monkeypatch, capsys):
    monkeypatch.setattr(notebook, "notebook_shell", lambda: shell)
    with mt.expect_error(ValueError):
        raise ValueError("render_mode " * 15)
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) == lines and printed.count("render_mode") == 15
