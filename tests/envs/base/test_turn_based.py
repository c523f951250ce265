"""The base for a learner's own game: its bookkeeping, and what it says of mistakes."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.test import api_test, seed_test

import marl_teach as mt
from marl_teach import envs
from tests.agents.games import Hex, Pig


class Knockout(envs.TurnBased):
    """On your turn, name somebody who is still in. They are out, and the last one left wins."""

    def __init__(self, render_mode=None):
        seen = spaces.Dict(left=spaces.Discrete(5), seat=spaces.Tuple([spaces.Box(0, 3, (), int)]))
        super().__init__(list("abcd"), seen, spaces.Discrete(4, start=1), render_mode)

    def start(self):
        self.give_turn("b")

    def observation(self, agent):
        return {"left": len(self.agents), "seat": ["abcd".index(agent)]}

    def legal_actions(self, agent):
        return [" abcd".index(each) for each in self.agents]

    def play(self, agent, action):
        self.terminate(out := " abcd"[action])
        if len(self.agents) > 2:
            return {out: -1}
        self.terminate()
        return {each: -1 if each == out else 3 for each in self.agents}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("game", [Hex, Pig])
def test_a_game_passes_pettingzoos_own_tests(game):
    api_test(game(), num_cycles=30)
    seed_test(game, num_cycles=30)


def test_the_doctor_finds_nothing_wrong():
    mt.assert_healthy(Knockout, steps=300)


def test_the_turn_skips_whoever_is_out_and_everybody_is_paid():
    env, actions, turns = Knockout(), iter([3, 4, 2]), []
    env.reset()
    for agent in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        assert observation in env.observation_space(agent)
        turns.append((agent, reward, terminated))
        env.step(None if terminated else next(actions))
    assert turns == [
        *[("b", 0, False), ("c", -1, True), ("d", 0, False), ("d", -1, True)],
        *[("a", 0, False), ("a", 3, True), ("b", -1, True)],
    ]


def test_an_observation_is_a_copy_and_an_illegal_action_changes_nothing():
    env = Hex()
    env.reset()
    first = env.last()[0]
    env.step(np.array(4))
    for action in (4, 9, None, 1.0, True):
        with pytest.raises(ValueError, match="player_1 cannot play"):
            env.step(action)
    assert not first["observation"].any() and env.board.sum() == 1


def test_a_game_with_no_picture_can_still_be_seen():
    for mode, kind in [("ansi", str), ("rgb_array", np.ndarray)]:
        env = Knockout(mode)
        env.reset()
        assert isinstance(env.render(), kind)


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"play": envs.TurnBased.play}, r"needs the method play\(self, agent, action\)"),
        ({"start": envs.TurnBased.start, "reset": lambda self: None}, r"its own reset\(\)"),
        ({"__init__": lambda self: None}, r"must call super\(\).__init__"),
        ({"observation": lambda self, agent: None}, r"observation\(\) must return"),
        ({"observation": lambda self, agent: [0]}, r"observation\(\) must return"),
        ({"legal_actions": lambda self, agent: []}, "gives it none"),
        ({"legal_actions": lambda self, agent: self.cells == 0}, "flatnonzero"),
        ({"play": lambda self, agent, action: 1}, "a number for each agent"),
        ({"play": lambda self, agent, action: {"me": 1}}, "no agent 'me'"),
        ({"play": lambda self, agent, action: self.give_turn(0)}, "no agent 0"),
        ({"play": lambda self, *_: setattr(self, "agent_selection", "player_1")}, "give_turn"),
    ],
)
def test_a_mistake_in_a_subclass_is_explained(hooks, message):
    with pytest.raises(Exception, match=message):
        env = type("Mine", (Hex,), hooks)()
        env.reset()
        env.last()
        env.step(0)
