"""record, watch, save, step_through and play, on the kinds of game that other people write."""

import base64
import enum
import json
import random
import zlib
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec

import marl_teach as mt
from marl_teach import agents, envs
from marl_teach.arena.episode import Step, episode_from, recording_of
from marl_teach.drawing import paint


def click(viewer, action=None):
    action = viewer.view["controls"]["legal"][0] if action is None else action
    viewer.on_move(action=action, revision=viewer.view["revision"])


def sent(viewer):
    return json.loads(zlib.decompress(base64.b64decode(viewer.view["recordings"])))[0]


def texts(episode, **how):
    return [frame["picture"]["text"] for frame in recording_of(episode, **how)["frames"]]


class Counter(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1000), spaces.Discrete(2)
    length = 4

    def reset(self, seed=None, options=None):
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        return self.count, 1.0, self.count == self.length, False, {}


class Dice(Counter):
    """From step `honest` on, it is paid a number that no seed controls, and shows it."""

    metadata = {"render_modes": ["ansi"]}

    def __init__(self, length=4, honest=0):
        self.length, self.honest, self.rng = length, honest, random.Random(0)

    def reset(self, seed=None, options=None):
        self.rolls = [0]
        return super().reset()

    def step(self, action):
        _, _, *rest = super().step(action)
        self.rolls.append(self.rng.randrange(1000) if self.count > self.honest else 0)
        return self.rolls[-1], self.rolls[-1], *rest

    def render(self):
        return f"rolled {self.rolls[-1]}"


@pytest.mark.parametrize(("length", "honest"), [(4, 0), (120, 119)], ids=["at once", "late"])
def test_a_game_that_does_not_repeat_is_shown_as_it_was_played(length, honest):
    env = Dice(length, honest)
    episode = mt.record(env)
    played = [f"rolled {roll}" for roll in env.rolls]
    assert episode.returns == {"agent": sum(env.rolls)}
    path = episode.save("dice.json")
    for each in (episode, mt.Episode.load(path), mt.Episode.load(path, Dice(length, honest))):
        assert texts(each) == played
        thinned = sent(mt.watch(each, every=2))["frames"]
        assert [frame["picture"]["text"] for frame in thinned] == played[::2]
        assert sum(frame["rewards"][0] for frame in thinned) == each.returns["agent"]
        view = mt.step_through(each, start=length).view
        assert view["state"]["picture"] == {"text": played[-1]}
        assert not view["state"]["controls"] and "ranch" in view["whyNoBranching"]


def test_a_policy_that_reads_from_a_list_is_not_run_dry():
    moves = iter([0, 1, 1, 0])
    assert mt.record(Dice(), lambda seen, agent: next(moves)).actions == [0, 1, 1, 0]


def test_only_undo_and_branching_are_off_and_the_reason_is_given():
    viewer = mt.play(env := Dice())
    click(viewer)
    click(viewer)
    viewer.on_undo()
    assert not viewer.view["canUndo"] and "same seed" in viewer.view["whyNoUndo"]
    assert texts(viewer.episode) == [f"rolled {roll}" for roll in env.rolls] != ["rolled 0"]
    stepper = mt.step_through(Dice(), start=3)
    stepper.on_turn(by=9)
    assert "is over" in stepper.view["moment"]["note"]
    assert "same seed" in stepper.view["whyNoBranching"]


def test_a_game_that_repeats_asks_each_policy_once_and_is_soon_trusted():
    class Counted(Counter):
        resets = 0

        def reset(self, seed=None, options=None):
            self.resets += 1
            return super().reset()

    env, asked = Counted(), []
    for _ in range(100):
        assert not mt.record(env, lambda seen, agent: asked.append(seen) or 0).kept
    assert len(asked) == 400 and env.resets < 120


class Printed(Counter):
    def render(self):
        print(f"\x1b[2J<{self.count}>")


class PrintsEachStep(Printed):
    metadata, render_mode = {"render_modes": ["human"]}, "human"

    def step(self, action):
        result = super().step(action)
        if self.render_mode == "human":
            self.render()
        return result


class OldStyle(Counter):
    metadata = {"render_modes": ["human", "ansi"]}

    def render(self, mode="human"):
        return f"<{self.count}>" if mode == "ansi" else None


@pytest.mark.parametrize("make", [Printed, PrintsEachStep, OldStyle])
def test_what_render_prints_or_returns_is_the_picture(make, capsys):
    episode = mt.record(make())
    assert capsys.readouterr().out.count("<1>") == (make is PrintsEachStep)
    assert texts(episode) == [f"<{n}>" for n in range(5)]
    assert capsys.readouterr().out == ""
    assert mt.play(make()).view["picture"] == {"text": "<0>"}


def test_a_game_that_can_only_open_a_window_is_not_asked_to():
    class Windowed(Counter):
        metadata = {"render_modes": ["human"]}

        def render(self):
            self.viewer = "open"

    view = mt.play(env := Windowed()).view
    assert not hasattr(env, "viewer") and "scene()" in view["advice"]


class Canvas(Counter):
    metadata = {"render_modes": ["rgb_array"]}

    def __init__(self, length, render_mode=None):
        self.length, self.render_mode = length, render_mode
        self.canvas = np.zeros((8, 8, 4), np.uint8) if render_mode else None

    def step(self, action):
        if self.canvas is not None:
            self.canvas[..., 0] += 10 + action  # so only a game that was played knows its picture
        return super().step(action)

    def reset(self, seed=None, options=None):
        if self.canvas is not None:
            self.canvas[:] = 0
        return super().reset()

    def render(self):
        return self.canvas.copy()


class Flipped(gymnasium.ActionWrapper):
    def action(self, action):
        return 1 - action


def red(picture):
    return int(paint(picture, 8)[0, 0, 0])


def test_a_canvas_that_needs_a_render_mode_is_made_for_a_twin_inside_the_same_wrappers():
    env = Flipped(Canvas(3))
    frames = recording_of(mt.record(env, lambda seen, agent: 0))["frames"]
    assert [red(frame["picture"]) for frame in frames] == [0, 11, 22, 33]
    viewer = mt.play(env)
    click(viewer, 0)
    viewer.on_undo()
    click(viewer, 1)
    assert red(viewer.view["picture"]) == 10
    assert env.unwrapped.render_mode is None and env.unwrapped.canvas is None


def test_a_game_that_is_changed_by_being_drawn_can_be_watched():
    class Screen(Printed):
        def reset(self, seed=None, options=None):
            self.drawn = 0
            return super().reset()

        def step(self, action):
            return self.drawn, *super().step(action)[1:]

        def render(self):
            self.drawn += 1
            print(self.count)

    assert texts(mt.record(Screen())) == list("01234")


def test_a_canvas_game_is_drawn_even_if_it_does_not_repeat():
    class Lamp(Dice):
        metadata = {"render_modes": ["rgb_array"]}

        def __init__(self, render_mode=None):
            super().__init__()
            self.blank = np.zeros((8, 8, 3), np.uint8) if render_mode else None

        def render(self):
            return self.blank + self.rolls[-1] % 256

    frames = recording_of(mt.record(env := Lamp()))["frames"]
    assert [red(frame["picture"]) for frame in frames] == [roll % 256 for roll in env.rolls]


class Party(pettingzoo.ParallelEnv):
    """It has no possible_agents: a guest joins at each step, and only the first is paid."""

    metadata, render_mode = {}, None

    def observation_space(self, agent):
        return spaces.Discrete(9)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = ["guest_0"]
        return {"guest_0": 0}, {"guest_0": {}}

    def step(self, actions):
        here = [*self.agents, f"guest_{len(self.agents)}"]
        over = len(here) == 4
        self.agents = [] if over else here
        each = [len(here), 0, over, False, {}]
        seen, paid, *rest = (dict.fromkeys(here, value) for value in each)
        return seen, paid | {"guest_0": 1}, *rest


def test_agents_may_join_unannounced():
    episode = mt.record(Party(), {"guest_2": lambda seen, agent: 7})
    assert episode.returns == {"guest_0": 3, "guest_1": 0, "guest_2": 0, "guest_3": 0}
    assert episode.actions[-1]["guest_2"] == 7
    assert [frame["rewards"] for frame in sent(mt.watch(episode))["frames"]][1] == [1, 0, 0, 0]
    assert len(mt.step_through(episode, start=3).view["state"]["rows"]) == 4
    assert mt.play(Party(), seat="guest_2").view["status"][0].endswith("Your turn, guest_2.")


class Pair(Counter):
    observation_space = action_space = spaces.Tuple([spaces.Discrete(9)] * 2)

    def reset(self, seed=None, options=None):
        return (super().reset()[0],) * 2, {}

    def step(self, action):
        count, _, over, _, info = super().step(action)
        return (count, count), [1, 10], [over, over], False, info


class PairInOneArray(Pair):
    action_space = spaces.MultiDiscrete([2, 2])


def test_a_list_of_rewards():
    assert mt.record(Pair()).returns == {"agent_0": 4, "agent_1": 40}
    assert mt.record(PairInOneArray()).returns == {"agent": 44}
    view = mt.step_through(Pair(), start=2).view
    assert not view["moment"]["failed"] and view["moment"]["variables"]["rewards"] == "[1.0, 10.0]"


def test_each_part_of_an_action_offers_only_what_its_mask_allows():
    class Masked(Counter):
        action_space = spaces.MultiDiscrete([2, 3], start=[1, 0])

        def action_masks(self):
            return [False, True, True, False, True]

    viewer = mt.play(Masked())
    assert viewer.view["controls"]["parts"] == [[2], [0, 2]]
    click(viewer, [2, 2])
    assert viewer.episode.actions[0].tolist() == [2, 2]


class Secret(Party):
    possible_agents = ["guest_0", "guest_1"]

    def render(self):
        print("guest_1 holds the ace")


def test_one_seat_is_not_shown_the_whole_table_unless_it_asks():
    viewer = mt.play(Secret())
    assert "ace" not in json.dumps(viewer.view["picture"]) and viewer.view["reveal"] is False
    assert "ace" not in "".join(texts(mt.record(Secret(), max_steps=0), seat="guest_0"))
    viewer.on_reveal(show=True)
    assert viewer.view["picture"] == mt.play(Secret(), reveal=True).view["picture"]
    assert "ace" in viewer.view["picture"]["text"]
    holdem = mt.play(pettingzoo.make("aec", "classic/leduc_holdem-v4", render_mode="rgb_array"))
    assert "image" not in holdem.view["picture"]


def test_a_move_made_at_the_same_time_as_mine_is_not_told_beforehand():
    viewer = mt.play(pettingzoo.make("aec", "classic/rps-v2"), seat="player_1")
    assert "chose" not in viewer.view["status"][0]
    click(viewer)
    assert viewer.view["status"][0].count("player_0 chose") == 1


class Move(enum.IntEnum):
    STAY_PUT, GO = 0, 1


@pytest.mark.parametrize(
    "names",
    [
        {"action_names": ["stay put", "go"]},
        {"action_names": {0: "stay put", 1: "go"}},
        {"action_names": ["stay put", "go"], "action_space": spaces.Discrete(2, start=5)},
        {"get_action_meanings": lambda self: ["stay put", "go"]},
        {"actions": Move},
    ],
)
def test_a_game_names_its_actions_in_its_own_way(names):
    options = mt.play(type("Named", (Counter,), names)()).view["controls"]["options"]
    assert [label for _, label in options] == ["stay put", "go"]


@pytest.mark.parametrize(("name", "move"), [("chess-v6", "Nf3"), ("leduc_holdem-v4", "fold")])
def test_pettingzoos_moves_have_names(name, move):
    env = pettingzoo.make("aec", f"classic/{name}")
    # Declared, since finding these out by play takes seconds.
    env.metadata = env.metadata | {"competitive": True, "hidden_information": "holdem" in name}
    viewer = mt.play(env, seed=0, seat="player_0")
    assert move in [label for _, label in viewer.view["controls"]["options"]]


class Together(Party):
    possible_agents = ["ada", "bo"]

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        return dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, {})

    def step(self, actions):
        self.agents, each = [], [0, float(actions["ada"] > 4), True, False, {}]
        return tuple(dict.fromkeys(actions, value) for value in each)


@pytest.mark.parametrize(
    "make", [Together, lambda: parallel_to_aec(Together()), lambda: envs.Foraging(max_steps=1)]
)
def test_a_team_that_fails_has_a_score_and_has_not_drawn(make):
    viewer = mt.play(make(), lambda seen, agent: 0, seed=0)
    assert viewer.view["role"] == "Teammate" and viewer.view["tally"] is None
    click(viewer, 0)
    stepper = mt.step_through(viewer.episode)
    stepper.on_turn(by=99)
    replay = sent(mt.watch(viewer.episode))
    for words in viewer.view["status"][0], stepper.view["moment"]["note"], replay["news"][-1]:
        assert words.endswith("The team scored 0.") and "draw" not in words
    loaded = mt.Episode.load(viewer.episode.save("team.json"))
    assert "draw" not in sent(mt.watch(loaded))["news"][-1]


def test_three_players():
    viewer = mt.play(envs.Foraging(players=3), seat="agent_1", seed=0)
    click(viewer, 0)
    assert viewer.view["role"] == "Teammates" and viewer.view["status"][0].count("chose") == 2
    chase = mt.play(envs.Tag()).view
    assert chase["role"] == "Opponents" and chase["tally"] is None
    assert mt.play(Pair()).view["role"] == "Other player"  # paid more, but not at my cost


def test_a_game_on_a_grid_can_be_won_and_lost():
    viewer = mt.play(envs.Soccer(), seed=0)
    while viewer.view["controls"]:
        click(viewer, 1)
    assert viewer.view["role"] == "Opponent" and sum(viewer.view["tally"]) == 1


def test_the_menus_say_who_is_x_and_list_each_searcher_once():
    assert mt.play(envs.TicTacToe()).view["pieces"] == ["X", "O"]
    menu = mt.play(envs.ConnectFour(), agents.AlphaBeta(4)).view["opponents"]
    assert [name for name in menu if "Alpha" in name] == [f"AlphaBeta, depth {n}" for n in "428"]


def test_a_board_with_other_rules_gets_a_player_that_searches_those():
    class Misere(pettingzoo.utils.BaseWrapper):
        def step(self, action):
            super().step(action)
            self.env.rewards = {agent: -reward for agent, reward in self.env.rewards.items()}

    assert mt.play(Misere(envs.TicTacToe())).view["opponents"] == ["Random", "MCTS"]


def test_a_search_agent_can_take_the_other_seats():
    env = envs.CoinGrab(max_turns=2)
    viewer = mt.play(env, agents.MCTS(0, 10, game=env), values=True, seed=0)
    while viewer.view["controls"]:
        assert viewer.view["notes"] and viewer.view["status"][1] != "error"
        click(viewer)
    viewer.on_undo()
    assert not viewer.view["over"] and viewer.view["status"][1] != "error"


def test_a_marked_step_of_an_aec_game_opens_on_what_last_reports():
    episode = mt.Episode(envs.TicTacToe(), 0, [4, 0, 8], finished=False)
    viewer = mt.step_through(episode, start=2, note="Look here.")
    view = viewer.view
    assert (view["note"], view["markedStep"], view["moment"]["steps"]) == ("Look here.", 2, 2)
    assert "last()" in view["code"][view["moment"]["line"]]
    viewer.on_go(moment=0)
    assert (viewer.view["note"], viewer.view["markedStep"]) == ("", 2)
    viewer.on_branch(seat=0, action=1, revision=viewer.view["revision"])
    assert viewer.view["markedStep"] is None
    replay = mt.watch(episode, start=2, note="Look here.").view
    assert (replay["start"], replay["note"]) == (2, "Look here.")


def test_steps_that_were_seen_elsewhere_can_be_shown_and_marked():
    steps = [Step({"agent": 3}, {}, {}), Step({"agent": 99}, {"agent": 1}, {"agent": 0.5})]
    episode = episode_from(steps, 0, [1])
    view = mt.step_through(episode, start=1, note="99 is too big.").view
    assert view["note"] == "99 is too big." and view["state"]["picture"]["text"].endswith("99")
    assert episode.returns == {"agent": 0.5} and texts(episode)[0] == "agent observes\n3"


def test_a_saved_page_holds_the_replay_and_no_markup_of_the_users():
    attack = "</script><b>x"
    episode = mt.record(type("Named", (Printed,), {"action_names": [attack] * 2})())
    page = episode.save_html("a&b.html", note=attack).read_text(encoding="utf-8")
    assert page.count("</script") == 1 and "<b>" not in page and "<title>a&amp;b" in page
    assert mt.watch(episode).view["recordings"] in page
    with pytest.raises(FileExistsError):
        episode.save_html("a&b.html")
    assert episode.save("game.HTML").read_bytes().startswith(b"<!doctype html>")
    assert episode.save("game.gif").read_bytes().startswith(b"GIF")
    assert len(list(Path().glob("*.tmp"))) == 0


def test_a_game_of_ones_own_offers_its_names_its_words_and_its_heuristic():
    class Pile(envs.GameState):
        def heuristic(self):
            return 1

    class Stones(envs.TurnBased):
        metadata = {"competitive": True, "hidden_information": False}
        piece_names, scene = ["flint", "chalk"], None
        observation, game_state = lambda self, agent: self.left, lambda self: Pile()

        def start(self):
            self.left = 5

        def play(self, agent, action):
            self.left = max(0, self.left - action - 1)
            if not self.left:
                self.terminate()
                return {agent: 1}

        def name_action(self, agent, action):
            return f"leave {self.left - action - 1}"

        def readable_observation(self, agent):
            return f"{self.left} stones"

    view = mt.play(Stones(2, spaces.Discrete(6), spaces.Discrete(2))).view
    assert view["pieces"] == ["flint", "chalk"] and "5 stones" in view["picture"]["text"]
    assert view["controls"]["options"] == [[0, "leave 4"], [1, "leave 3"]]
    assert view["opponents"][:3] == ["Random", "MCTS", "AlphaBeta, depth 2"]
