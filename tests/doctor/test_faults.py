"""Every fault is named, once, and no correct game is accused."""

import runpy
from pathlib import Path

import pytest

import marl_teach as mt
from marl_teach.doctor.findings import KINDS
from tests.doctor.cases import FAULTY, LEGAL

EXAMPLES = sorted((Path(__file__).parent / "examples").glob("*.py"))
UNPROVABLE = {"stale-rewards", "turn-not-advanced", "never-ends"}


def patience_for(kind):
    return 0.2 if kind == "step-hangs" else 4


def kinds(make_env, steps, patience=4):
    report = mt.diagnose(make_env, steps=steps, seconds=120, patience=patience)
    return [finding.kind for finding in report.findings]


def kinds_on_a_small_budget(case, wrapped=False):
    """To keep the suite quick, play only as much as it takes. benchmarks/doctor.py plays it all."""
    for steps in (40, 250, 1500, 5000):
        if found := kinds(case.maker(wrapped), steps, patience_for(case.kind)):
            break
    return found


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_named(path):
    example = runpy.run_path(str(path))
    fault = example["FAULT"]
    for steps in (100, 1000) if fault else (1000,):
        report = mt.diagnose(
            example["make"], steps=steps, seconds=120, patience=patience_for(fault)
        )
        if report.findings:
            break
    expected = [(fault, fault not in UNPROVABLE)] if fault else []
    assert [(finding.kind, finding.certain) for finding in report.findings] == expected
    assert report.api.startswith(example["API"])
    for finding in report.findings:
        assert f"of {path.name}" in finding.line
        assert all(f"{heading}:" in finding.message for heading in ("Expected", "Harm", "Fix"))


@pytest.mark.parametrize("case", FAULTY, ids=lambda case: f"{case.kind}-{case.game}")
def test_a_fault_in_another_game_is_named(case):
    assert kinds_on_a_small_budget(case) == [case.kind]


GARBLED = {"old-step-api", "reset-return", "agent-removed-early"}


@pytest.mark.parametrize(
    "case", [case for case in FAULTY if case.kind in GARBLED], ids=lambda case: case.kind
)
def test_a_fault_that_trips_a_wrapper_is_named(case):
    assert kinds_on_a_small_budget(case, wrapped=True) == [case.kind]


@pytest.mark.parametrize("case", LEGAL, ids=lambda case: case.game)
def test_an_unusual_game_is_not_accused(case):
    assert kinds(case.maker(), 400) == []


@pytest.mark.parametrize(
    "kind, game, certain",
    [
        ("rng-restarted-on-reset", "kite", True),
        ("rng-restarted-on-reset", "duel", False),
        ("action-changed-in-place", "kite", False),
        ("unknown-agent-key", "duel", True),
        ("unknown-agent-key", "ferries", False),
        ("mask-empty", "lever", False),
        ("cannot-be-copied", "kite", False),
        ("observation-constant", "lever", False),
        ("reward-overflow", "lever", False),
    ],
)
def test_certainty_follows_the_rules_of_the_api(kind, game, certain):
    case = next(case for case in FAULTY if (case.kind, case.game) == (kind, game))
    (finding,) = mt.diagnose(case.maker(), steps=100).findings
    assert (finding.kind, finding.certain) == (kind, certain)
    assert game in ("kite", "lever") or "super()" not in finding.fix


def test_every_kind_has_a_case_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "doctor.md").read_text(encoding="utf-8")
    assert {case.kind for case in FAULTY} == set(KINDS)
    assert [kind for kind in KINDS if f"| `{kind}` |" not in manual] == []
