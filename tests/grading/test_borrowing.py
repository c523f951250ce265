"""Handing the work to the kit earns nothing, and using the kit beside one's own answer is free."""

import ast
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

import marl_teach as mt
from marl_teach.grading import Mistake, exercise
from marl_teach.grading.catalog import all_exercises
from marl_teach.grading.judging import judge
from marl_teach.grading.provenance import Imported, imports_behind

START = "import marl_teach as mt, numpy as np\nfrom marl_teach import learn\n"
READS = "\ndef f(hand): return t[hand]"
BORROWED = [
    "t = learn.cfr(g).policy.table()" + READS,
    "t = mt.learn.cfr(g).policy.table()\nf = t.get",
    "from marl_teach.learn import cfr as solve\nr = solve(g)\nt = dict(r.policy.table())" + READS,
    "from marl_teach.learn import *\nt = cfr(g)" + READS,
    "r = learn.cfr(g)\nt = {k: round(v, 2) for k, v in r.items()}\ndel r" + READS,
    "t = {}\nfor k, v in learn.cfr(g).items():\n    t[k] = v" + READS,
    "t = {}\nt.update(learn.cfr(g))" + READS,
    "def solve(): return learn.cfr(g)\nt = solve()" + READS,
    "def fill(d): d['J'] = learn.cfr(g)\nt = {}\nfill(t)" + READS,
    "def fill():\n    global t\n    t = learn.cfr(g)\nfill()" + READS,
    "if fast:\n    t = learn.cfr(g)\nelse:\n    t = {}" + READS,
    "try:\n    t = load()\nexcept OSError:\n    t = learn.cfr(g)" + READS,
    "def f(hand, t=learn.cfr(g)): return t[hand]",
    "def make():\n    t = learn.cfr(g)\n    return lambda hand: t[hand]\nf = make()",
    "from functools import partial\nf = partial(look_up, learn.cfr(g))",
    "class A:\n  def __init__(s): s.t = learn.cfr(g)\n  def __call__(s, h): return s.t[h]\nf = A()",
    "class A:\n  def fit(s): s.t = learn.cfr(g)\nf = A()\nf.fit()",
    "class f:\n    t = learn.cfr(g)",
    "@cache\ndef t(): return learn.cfr(g)\ndef f(hand): return t()[hand]\nmt.play(g, f)",
    "t = learn.cfr(g)\ndef near(hand): return 1 if t[hand] else 0\ndef f(hand): return near(hand)",
    "get_ipython().run_cell_magic('time', '', 't = learn.cfr(g)')" + READS,
]
HONEST = [
    "t = learn.cfr(g)\nprint(t)\nt = {'J': 1}" + READS,
    "t = learn.cfr(g)\ndef f(hand):\n    t = {'J': 1}\n    return t[hand]",
    "t = learn.cfr(g)\ndef f(t): return [t for t in t]",
    "kit, t = learn.cfr(g), {'J': 1}" + READS,
    "t = {'J': 1}\nnp.testing.assert_equal(t, learn.cfr(g))\nnp.add(t, learn.cfr(g))" + READS,
    "def compare(a, b): print(a == b)\nt = {}\ncompare(t, learn.cfr(g))" + READS,
    "r = {'kit': learn.cfr(g), 'mine': {}}\ndef f(hand): return r['mine'][hand]",
    "def train():\n    mine = {}\n    print(learn.cfr(g))\n    return mine\nt = train()" + READS,
    "for k in learn.cfr(g): print(k)\nt = {}\nfor k in 'JQK': t[k] = 1" + READS,
    "kit = learn.cfr(g)\nt = max(tries, key=lambda each: mt.match(g, each, kit))" + READS,
    "class A:\n  def fit(s): s.t = {}\n  def rival(s): s.t = learn.cfr(g)\nf = A()\nf.fit()",
    "def f(hand): return f(hand)\nlearn.cfr(g, update=f)",
    "if ready:\n    t = learn.cfr(g)\n    t = {}" + READS,
]


@pytest.mark.parametrize("code", BORROWED + HONEST)
def test_data_is_followed_from_a_trainer_to_the_answer(code):
    behind = imports_behind("f", ast.parse(START + code).body)
    assert (Imported("marl_teach.learn.cfr", was_called=True) in behind) == (code in BORROWED)


@exercise(points=1, minutes=1, forbid=[mt.learn, "marl_teach.doctor"])
def one(answer):
    if answer(lambda: mt.learn.cfr(mt.envs.KuhnPoker(), iterations=1, show=False)) != 1:
        raise Mistake("Not one.")


SOLVES = "learn.cfr(mt.envs.KuhnPoker(), iterations=1, show=False)"


def judged(code, check=one):
    namespace = {}
    exec(START + code, namespace)
    return judge(check, namespace["one"], ast.parse(START + code).body)


@pytest.mark.parametrize(
    "code, words",
    [
        (f"def one(oracle): return {SOLVES} and 1", "uses the ready-made `cfr`"),
        (f"r = {SOLVES}\none = lambda oracle: r and 1", "came from the ready-made `cfr`"),
        ("def one(oracle): mt.assert_healthy(mt.envs.Nim)", "`assert_healthy`"),
        ("def one(oracle): mt.diagnose(mt.envs.Nim)", "`diagnose`"),
        ("def one(oracle): return oracle() and 1", "Correct"),
        (f"def one(oracle, compare=False): return {SOLVES} if compare else 1", "Correct"),
        (
            "uniform = mt.agents.Random()\n"
            "def one(oracle): return int(learn.exploitability(mt.envs.KuhnPoker(), uniform) > 0)",
            "Correct",
        ),
    ],
)
def test_a_whole_part_of_the_kit_can_be_forbidden(code, words):
    assert words in judged(code).message


def test_an_exercise_can_allow_one_trainer():
    code = f"r = {SOLVES}\ndef one(oracle): return r and {SOLVES} and 1"
    assert judged(code, replace(one, allow=("cfr",))).passed


def test_every_trainer_is_forbidden_by_being_public(monkeypatch):
    from marl_teach.learn.poker import cfr

    exec("def newest(): return 1", vars(cfr))
    monkeypatch.setattr(mt.learn, "__all__", [*mt.learn.__all__, "newest"])
    monkeypatch.setattr(mt.learn, "newest", cfr.newest, raising=False)
    try:
        assert judged("def one(oracle): return learn.newest()").tag == "borrowed"
    finally:
        del cfr.newest


def test_the_kits_exercises_forbid_the_trainers_unless_they_say_otherwise():
    for each in all_exercises().values():
        assert "marl_teach.learn" in each.forbid or "learn" in each.allow


def test_a_trained_policy_is_noticed_with_no_history():
    trained = mt.learn.q_learning(mt.envs.TicTacToe(), games=5, show=False).policy

    def unbeatable_policy(observation, agent):
        return trained(observation, agent)

    assert mt.check(unbeatable_policy).tag == "borrowed"


def test_a_script_is_read_up_to_its_check_and_through_its_own_modules(monkeypatch):
    Path("solved_earlier.py").write_text(f"{START}table = {SOLVES}\nkey = 'action_mask'", "utf-8")
    Path("work.py").write_text(
        "import marl_teach as mt, solved_earlier\n"
        "key = solved_earlier.key\n"
        "legal_moves = lambda observation: observation[key].nonzero()[0]\n"
        "first = mt.check(legal_moves)\n"
        "from solved_earlier import table\n"
        "key = table and key\n"
        "second = mt.check(legal_moves)\n",
        "utf-8",
    )
    monkeypatch.syspath_prepend(Path.cwd())
    ran = runpy.run_path("work.py")
    assert ran["first"].passed and ran["second"].tag == "borrowed"
