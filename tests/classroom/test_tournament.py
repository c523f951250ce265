import json
import re
from collections import Counter

import numpy as np
import pettingzoo
import pytest
from playwright.sync_api import expect

import marl_teach as mt
from marl_teach.classroom.process import Limits
from marl_teach.classroom.reports import Replays
from marl_teach.classroom.scheme import Scheme
from marl_teach.classroom.submissions import find_submissions
from marl_teach.classroom.tournament import GAMES, Game, admit, is_rated, rules_for
from marl_teach.drawing.pictures import to_picture
from tests.classroom.handing_in import command, grade, notebook, write, zipped
from tests.course import ROOT

FIRST_FREE = "    return int(observation['action_mask'].argmax())\n"
HEAD = "def policy(observation, agent):\n"
STUB = "def unfinished(observation, agent):\n    raise NotImplementedError"
CLASS = {
    "steady.ipynb": notebook("1 / 0", HEAD.replace("policy", "mine") + FIRST_FREE, STUB),
    "illegal.py": f"{HEAD}    observation['action_mask'][:] = 1\n    return 4",
    # These two go wrong only against an opening in the centre, and only on their first move.
    "crashes.py": f"import os\n{HEAD}    board = observation['observation']\n"
    f"    if board.sum() == board[1, 1, 1] == 1: os._exit(1)\n{FIRST_FREE}",
    "hangs&amp.py": f"import time\n{HEAD}    board = observation['observation']\n"
    f"    if board.sum() == board[1, 1, 1] == 1: time.sleep(60)\n{FIRST_FREE}",
    "absent.py": STUB,
    "damaged.ipynb": "{",
}


def play(folder, files, *options):
    write(folder / "class", files)
    status, out, err = command(folder, "tournament", "class", "--json", "--games", 1, *options)
    assert status == 0, err
    return json.loads(out)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tournament")


@pytest.fixture(scope="module")
def played(folder):
    return play(folder, CLASS, "--move-time", 1, "--jobs", 2)


def test_everybody_plays_everybody_in_both_seats(played):
    seats = Counter((game["first"], game["second"]) for game in played["games"])
    assert seats == {(a, b): 1 for a in range(7) for b in range(7) if a != b}
    rows = {row["name"]: row for row in played["standings"]}
    assert rows["Minimax (kit)"]["losses"] == 0 and rows["steady"]["policy"] == "mine"
    assert played["standings"][-1]["name"] == "illegal"
    assert [re.search(r"(\w+)\.\w+ was not entered", note)[1] for note in played["problems"]] == [
        "absent",
        "damaged",
    ]


def test_a_fault_forfeits_that_game_only(played):
    rows = {row["name"]: row for row in played["standings"]}
    for name, cause in [
        ("illegal", "illegal"),
        ("crashes", "crashed"),
        ("hangs&amp", "limit of 1 s"),
    ]:
        assert cause in rows[name]["first_forfeit"]
    for name in ("crashes", "hangs&amp"):
        games = [game for game in played["games"] if game["second"] == rows[name]["number"]]
        assert rows[name]["forfeits"] == sum(game["moves"][0] == 4 for game in games) >= 2
        assert rows[name]["wins"] > 0
    assert not any(rows[name]["forfeits"] for name in rows if "kit" in name or name == "steady")


def assert_pettingzoo_agrees(games, name):
    env = pettingzoo.make("aec", name)
    for game in games:
        env.reset()
        for move in game["moves"]:
            assert env.last()[0]["action_mask"][move]
            env.step(move)
        assert all(env.terminations.values()) == (not game["forfeit"])
        if game["forfeit"]:
            assert game["score"] == len(game["moves"]) % 2
        else:
            assert env.rewards[env.possible_agents[0]] == 2 * game["score"] - 1


def test_pettingzoo_agrees_with_every_result(played):
    assert_pettingzoo_agrees(played["games"], "classic/tictactoe-v3")


def test_connect_four_repeats_with_any_number_of_jobs(tmp_path, monkeypatch):
    kit = GAMES["connect-four"].kit  # the same searches, made shorter
    monkeypatch.setitem(kit, "MCTS", kit["MCTS"].replace("=200", "=10"))
    monkeypatch.setitem(kit, "Alpha-beta", kit["Alpha-beta"].replace("depth=4", "depth=2"))
    files = {"a.py": "import marl_teach as mt\nbot = mt.agents.Random()"}
    options = ["--game", "connect-four", "--agent", "bot", "--jobs"]
    first, second = (play(tmp_path, files, *options, jobs) for jobs in (1, 2))
    assert first == second and not any(game["forfeit"] for game in first["games"])
    assert_pettingzoo_agrees(first["games"], "classic/connect_four-v3")
    assert len(list(tmp_path.glob("tournament*.html"))) == 2


def test_lesson_03s_agent_is_a_learners_one_entry_in_connect_four(tmp_path):
    names = ["02_rule_based_agents.ipynb", "03_search.ipynb"]
    write(tmp_path, {f"ada/{name}": (ROOT / "solutions" / name).read_bytes() for name in names})
    found, _ = find_submissions([tmp_path / "ada"], 25, student="ada")
    entrants, notes = admit(found, None, Scheme(tmp_path), Limits(), "connect_four")
    assert [(each.name, each.policy) for each in entrants] == [("ada", "connect_four_policy")]
    assert not notes


@pytest.mark.parametrize("game", GAMES)
def test_replays_hold_the_shapes_that_the_game_itself_draws(game):
    env, rng = GAMES[game].make(), np.random.default_rng(0)
    replays = Replays(env.position)
    for _ in range(5):
        env.reset()
        moves = []
        while env.position.outcome() is None:
            moves.append(int(rng.choice(env.position.moves())))
            env.step(moves[-1])
        *early, last = (replays.steps[number] for number in replays.add(moves))
        kept = [shape for step in early for shape in step if not shape["key"].startswith("last")]
        drawn = [shape for shape in to_picture(env.scene())["shapes"] if "key" in shape]
        assert {s["key"]: s for s in kept + last} == {s["key"]: s for s in drawn}


GAME = """
from typing import NamedTuple
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

class Seen(NamedTuple):
    turn: int

class Bids(ParallelEnv):
    metadata = {}
    possible_agents = ["ash", "birch", "cedar"]
    def action_space(self, agent): return Discrete(5)
    def observation_space(self, agent): return Discrete(3)
    def pay(self, bids): return {agent: float(bid) for agent, bid in bids.items()}
    def reset(self, seed=None, options=None):
        print("noise")
        self.agents, self.turn = self.possible_agents[:], 0
        infos = dict.fromkeys(self.agents, {"action_mask": np.array([1, 1, 1, 1, 0], np.int8)})
        return dict.fromkeys(self.agents, Seen(0)), infos
    def step(self, bids):
        self.turn += 1
        over = dict.fromkeys(bids, self.turn == 2)
        self.agents = [] if self.turn == 2 else self.agents
        return dict.fromkeys(bids, Seen(self.turn)), self.pay(bids), over, over, {}

class Together(Bids):
    def action_space(self, agent): return Box(0, 1, (1,))
    def pay(self, bids): return dict.fromkeys(bids, float(sum(bids.values())[0]))
    def reset(self, seed=None, options=None): return super().reset()[0], {}

class TwoAgainstOne(Bids):
    def pay(self, bids):
        lead = bids["ash"] + bids["birch"] - 2 * bids["cedar"]
        return {"ash": lead, "birch": lead, "cedar": -lead}

class Breaks(Bids):
    def pay(self, bids): return 1 / 0
"""


@pytest.fixture(scope="module")
def bids(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("bids"), {"games/bids.py": GAME})
    files = {
        "high.py": f"{HEAD}    return 3 + 0 * observation.turn",
        "low.py": f"from bids import Seen\n{HEAD}    return 0",
        "masked.py": f"{HEAD}    return 4",
    }
    return folder, play(folder, files, "--game", "games/bids.py:Bids")


def test_an_instructors_game_for_three_is_ranked_by_return(bids):
    rows = {row["name"]: row for row in bids[1]["standings"]}
    assert list(rows) == ["high", "Random (kit)", "low", "masked"]
    assert [rows[name]["mean_return"] for name in ("high", "low", "masked")] == [6, 0, 0]
    assert rows["masked"]["forfeits"] == 6 and "illegal" in rows["masked"]["first_forfeit"]


@pytest.mark.parametrize("name", ["random", "colorsys"])  # imported already, and not yet
def test_a_game_whose_file_is_named_like_a_module_sends_its_own_observations(name, tmp_path):
    write(tmp_path, {f"games/{name}.py": GAME})
    files = {"high.py": f"{HEAD}    return 3 + 0 * observation.turn"}
    best = play(tmp_path, files, "--game", f"games/{name}.py:Bids")["standings"][0]
    assert (best["name"], best["mean_return"], best["forfeits"]) == ("high", 6, 0)


def test_in_a_teams_game_everybody_partners_everybody_and_itself(tmp_path):
    write(tmp_path, {"together.py": GAME})
    files = {"full.py": f"{HEAD}    return [1.0]", "none.py": f"{HEAD}    return [0.0]"}
    played = play(tmp_path, files, "--game", "together.py:Together")
    assert [row["name"] for row in played["standings"]] == ["full", "Random (kit)", "none"]
    scores = {(game["first"], game["second"]): game["returns"][0] for game in played["games"]}
    assert len(scores) == 9 and [scores[0, 0], scores[0, 1], scores[1, 0]] == [6, 4, 2]
    assert "team's game" in (tmp_path / "tournament.html").read_text("utf-8")


def test_the_sides_are_those_of_the_games_traits():
    games = {}
    exec(GAME, games)
    assert rules_for(games["TwoAgainstOne"], 10).sides == (("ash", "birch"), ("cedar",))
    games["Bids"].metadata = {"sides": {"pair": ["birch", "cedar"], "alone": ["ash"]}}
    assert set(rules_for(games["Bids"], 10).sides) == {("birch", "cedar"), ("ash",)}
    games["Bids"].metadata = {}
    assert rules_for("classic/connect_four-v3", 10).sides == (("player_0",), ("player_1",))
    assert rules_for("marl_teach/tictactoe-v0", 10) is GAMES["tictactoe"]
    with pytest.raises(ValueError, match="cannot be played. ZeroDivisionError"):
        rules_for(games["Breaks"], 10)
    with pytest.raises(ValueError, match="has one player"):
        rules_for("CartPole-v1", 10)


@pytest.mark.parametrize(
    "returns, rated",
    [
        ([(1, -1), (0, 0), (-1, 1)], True),
        ([(1, 0), (0.5, 0.5)], True),
        ([(2, -2), (-1, 1)], False),
        ([(3, 3), (5, 0)], False),
    ],
    ids=["win or lose", "chess", "poker", "prisoner's dilemma"],
)
def test_only_a_game_that_is_won_or_lost_is_rated(returns, rated):
    assert is_rated([Game(0, 1, 0, [], 1, returns=each) for each in returns], False) == rated


def test_an_entrant_has_its_own_files_and_the_instructors_and_is_reset_for_each_game(tmp_path):
    trained = mt.learn.q_learning(mt.envs.TicTacToe, games=5, show=False).policy
    trained.save(tmp_path / "trained.npz")
    remembers = """
class policy:
    def reset(self): self.marks = -1
    def __call__(self, observation, agent):
        assert observation["observation"].sum() > self.marks
        self.marks = observation["observation"].sum()
        return next(int(n) for n in open("order.txt").read() if observation["action_mask"][int(n)])
"""
    files = {
        "ash/entry.py": "import marl_teach as mt\npolicy = mt.learn.load_policy('trained.npz')",
        "ash/trained.npz": (tmp_path / "trained.npz").read_bytes(),
        "birch/entry.py": remembers,
    }
    write(tmp_path, {"class.zip": zipped(files), "own/exercises/order.txt": "876543210"})
    (tmp_path / "own/checks").mkdir()
    played = json.loads(command(tmp_path, "tournament", "class.zip", "--json", "--course=own")[1])
    assert len(played["standings"]) == 5 and not any(game["forfeit"] for game in played["games"])


FOR_CONNECT_FOUR = f"{HEAD}    observation['observation'][5, 6]\n{FIRST_FREE}"


def test_an_agent_for_another_game_is_named_and_its_forfeits_are_not_rated(tmp_path):
    files = {
        "ash.py": FOR_CONNECT_FOUR,
        "birch.py": HEAD + FIRST_FREE,
        "cedar.py": FOR_CONNECT_FOUR.replace("policy", "connect_four_policy"),
        "dogwood.py": f"{HEAD}    return observation['card']",
    }
    played = play(tmp_path, files)
    *for_connect_four, for_cards = played["problems"]
    assert ["--game connect-four" in note for note in for_connect_four] == [True, True]
    assert "dogwood is not ranked" in for_cards and "KeyError: 'card'" in for_cards
    assert [row["name"] for row in played["standings"] if row["file"]] == ["birch"]
    assert len(played["games"]) == 12 and not any(game["forfeit"] for game in played["games"])
    assert {game["first"] for game in played["games"]} == {0, 1, 2, 3}


def test_a_class_that_wrote_for_an_unknown_game_is_not_ranked(tmp_path):
    write(tmp_path, dict.fromkeys(["ash.py", "birch.py"], f"{HEAD}    return observation['card']"))
    status, out, err = command(tmp_path, "tournament", "ash.py", "birch.py")
    assert (status, out) == (2, "") and "--game" in err and "birch raised KeyError: 'card'" in err


def test_entries_with_one_name_are_told_apart(tmp_path):
    names = ["ash/a/entry.py", "ash/b/entry.py", "ash/other.py"]
    write(tmp_path, dict.fromkeys(names, HEAD + FIRST_FREE))
    found, _ = find_submissions([tmp_path / "ash"], 25, student="ash")
    entrants, _ = admit(found, None, Scheme(tmp_path), Limits())
    assert len({each.name for each in entrants}) == 3 and "ash (other.py)" in str(entrants)


def test_the_page_says_that_tic_tac_toe_ties_good_agents(played, folder):
    assert "all good agents tie" in (folder / "tournament.html").read_text("utf-8")


def test_a_class_with_no_agent_is_refused(tmp_path):
    status, _, err = command(write(tmp_path, {"a.py": "x = 1"}), "tournament", "a.py")
    assert status == 2 and "tournament_policy" in err


@pytest.fixture
def page(lab):
    context = lab.browser.new_context(offline=True)
    page, trouble = context.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda sent: sent.url.startswith("http") and trouble.append(sent.url))
    yield page
    context.close()
    assert not trouble


def test_the_page_replays_a_game_offline(played, folder, page):
    page.goto((folder / "tournament.html").as_uri())
    expect(page.locator("#ratings")).to_contain_text("hangs&amp")
    page.get_by_label("Rule-based (kit) against hangs&amp").click()
    page.get_by_label("Game").first.select_option(index=1)
    expect(page.get_by_role("status")).to_contain_text("wins by forfeit: hangs&amp ran past")
    expect(page.locator(".mt-scene line")).to_have_count(2)
    page.get_by_label("Back").click()
    expect(page.locator(".mt-scene line")).to_have_count(0)


def test_the_page_replays_any_game(bids, page):
    page.goto((bids[0] / "tournament.html").as_uri())
    page.get_by_label("high against low: 6").click()
    expect(page.get_by_role("status")).to_have_text("high wins. The returns are 6 and 0.")
    page.get_by_label("Back").click()
    expect(page.get_by_role("status")).to_have_text("Step 1.")


def test_a_feedback_page_shows_the_case_that_went_wrong(tmp_path, page):
    grade(tmp_path, {"a.py": HEAD.replace("policy", "rule_based_policy") + FIRST_FREE})
    page.goto((tmp_path / "marl-teach-grades/feedback/a.html").as_uri())
    expect(page.locator(".pictures .mt-scene").first).to_be_visible()


def test_a_file_that_is_no_page_is_refused_as_the_place_for_one(tmp_path):
    write(tmp_path, {"a.py": "mine"})
    status, _, err = command(tmp_path, "tournament", "a.py", "--out", "a.py")
    assert status == 2 and "Give --out a folder" in err
