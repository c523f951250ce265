"""The viewers word things alike, and keep out of each other's way."""

import base64
import json
import re
import zlib
from functools import partial

import pytest

import marl_teach as mt
from marl_teach import agents, envs
from marl_teach.drawing import Circle
from marl_teach.grading.result import Result, prose
from marl_teach.viewers.modules import HERE


def always(action, observation, agent):
    return action


def last_words(episode):
    recordings = json.loads(zlib.decompress(base64.b64decode(mt.watch(episode).view["recordings"])))
    return recordings[0]["news"][-1]


def test_the_menu_names_the_opponents_that_you_face():
    assert mt.play(envs.KuhnPoker(), lambda seen, agent: 1).view["opponents"][0] == "Your policy"
    assert mt.play(envs.KuhnPoker(), partial(always, 1)).view["opponents"][0] == "always"
    env = envs.Tag()
    policies = dict.fromkeys(env.possible_agents, agents.Chase()) | {"agent_0": agents.Flee()}
    viewer = mt.play(env, policies, seat="agent_0")
    assert viewer.view["opponents"][0] == "Chase"
    viewer.on_new_game(seat=0)
    assert viewer.view["opponents"][0] == "Chase, Flee"


@pytest.mark.parametrize(
    ("payoffs", "tally", "in_play", "in_replay"),
    [
        (([[-1, 0]], [[1, 0]]), [0, 0, 1], "You lose: player_1 wins.", "player_1 wins."),
        (([[0, 1]], [[0, -1]]), [0, 1, 0], "It is a draw.", "It is a draw."),
        (([[-1, 5, 6]], [[1, 5, 0]]), None, "Your return is -1.", "The episode is over."),
        (([[0, 5, 6]], [[0, 4, 3]]), None, "Your return is 0.", "The episode is over."),
        (([[0, 5]], [[0, 5]]), None, "scored 0.", "The episode is over. The team scored 0."),
    ],
)
def test_only_a_zero_sum_game_is_won_or_lost(payoffs, tally, in_play, in_replay):
    names = [["wait"], ["go", "stay", "run"][: len(payoffs[0][0])]]
    game = envs.MatrixGame(payoffs, layout="players", action_names=names, rounds=1)
    viewer = mt.play(game, partial(always, 0))
    assert viewer.view["tally"] == (tally and [0, 0, 0])
    viewer.on_move(action=0, revision=viewer.view["revision"])
    status = viewer.view["status"][0]
    assert viewer.view["tally"] == tally
    assert status.startswith("player_1 chose “go”.") and status.endswith(in_play)
    assert last_words(viewer.episode).endswith(f"player_1 chose “go”. {in_replay}")


def test_a_replay_that_was_cut_short_names_no_winner():
    episode = mt.record(envs.TicTacToe(), partial(always, 4), max_steps=1)
    assert last_words(episode) == "player_1 chose 4. The recording stops here."


def test_a_tree_of_things_with_no_picture_is_explained():
    with pytest.raises(TypeError, match=r"needs a scene\(\)"):
        mt.show_tree(3, range)


def test_a_game_offers_keys_and_an_idle_action_and_keys_to_doors_are_not_taken_for_those():
    env = envs.Nim()
    assert mt.play(env).view["keys"] == {} and not mt.play(env).view["queues"]
    env.keys, env.idle_action = {"ArrowUp": 1, " ": 2, "red": 0, "a": (3, 4), 5: 1}, 0
    view = mt.play(env, real_time=True).view
    assert (view["keys"], view["idle"], view["queues"]) == ({"ArrowUp": 1, " ": 2}, 0, True)
    env.keys, env.idle_action = 3, "wait"
    with pytest.raises(ValueError, match="idle_action"):
        mt.play(env, real_time=True)


def test_the_menu_has_the_players_that_a_games_state_suggests():
    menu = mt.play(envs.TicTacToe()).view["opponents"]
    assert menu == ["Random", "RuleBased", "Minimax", "MCTS"]


def test_values_that_cannot_be_shown_are_explained():
    assert "No values are shown" in mt.play(envs.TicTacToe(), values=True).view["advice"]
    assert not mt.play(envs.TicTacToe(), agents.RuleBased(), values=True).view["advice"]


def test_a_board_that_shrinks_is_not_zoomed():
    class Shrinking(envs.Commons):
        def scene(self, agent=None):
            return [Circle(x, 0, 0.4) for x in range(9 - self.steps)]

    viewer = mt.play(Shrinking(players=1))
    before = viewer.view["picture"]
    viewer.on_move(action=0, revision=viewer.view["revision"])
    assert len(viewer.view["picture"]["shapes"]) == 8
    assert viewer.view["picture"]["view"] == before["view"]


def test_the_pond_names_players_as_the_news_does_and_foraging_counts_its_steps():
    def words(env):
        return {shape.get("text") for shape in mt.play(env).view["picture"]["shapes"]}

    assert {"you", "player_1", "player_3"} <= words(envs.Commons())
    assert "step 0 of 50" in words(envs.Foraging())


def test_feedback_shows_emphasis_and_leaves_multiplication_alone():
    assert "the <em>next</em> state, <em>all of it</em>." in prose(
        "the *next* state, **all of it**."
    )
    for text in ["2*xs*ys", "a * b * c", "f(*args, **kwargs)", "`x *in* y`"]:
        assert "<em>" not in prose(text) and prose(text).count("*") == text.count("*")


def test_a_board_follows_the_theme_in_feedback_and_as_a_cells_value():
    position = envs.TicTacToePosition()
    result = Result("name", 0, 1, "failed", "No.", picture=position.scene())
    for page in (result.to_html(), position._repr_mimebundle_()["text/html"]):
        assert '<img class="mt-by-night"' in page


def test_no_two_style_sheets_claim_one_class():
    """Each sheet reaches the whole page, so a shared name would restyle the other's viewer."""
    owners = {}
    for sheet in HERE.glob("*.css"):
        for part in sheet.read_text(encoding="utf-8").split("/* == "):  # one for each viewer
            title = part.splitlines()[0]
            for name in re.findall(r"^(?:\.mt )?\.(mt-[\w-]+)", part, re.M):
                assert owners.setdefault(name, title) == title, name
    assert len(owners) > 30
