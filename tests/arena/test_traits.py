"""One account of a game, held to the truth on generated games and on public ones."""

import gymnasium
import lbforaging  # noqa: F401 (registers its games)
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from pettingzoo.utils import BaseWrapper

import marl_teach as mt
from marl_teach import envs
from tests.arena.generated_games import design

SEEDS = range(36)


def always(action):
    return lambda observation, agent: action


def as_sets(sides):
    return {frozenset(side) for side in sides}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_game_is_known_for_what_it_is_by_every_measure(seed):
    truth = design(seed)
    env = truth.make()
    found = mt.traits(env)
    assert (found.kind, as_sets(found.sides.values())) == (truth.kind, as_sets(truth.sides)), truth
    assert found.opposed == (truth.kind == "competitive")

    is_team = truth.kind == "cooperative"
    assert (mt.evaluate(env, episodes=2).team is not None) == is_team
    table = mt.compare(env, {"best": always(1), "worst": always(0)}, seeds=2, episodes=8)
    assert table.mean["best"] > table.mean["worst"]
    assert (table.measured == "team's score") == is_team
    assert (table.self_play is not None) == (truth.kind == "mixed")
    if len(truth.agents) == 2:
        result = mt.match(env, always(1), always(0), games=6)
        assert ("team's score" in repr(result)) == is_team and (is_team or result.wins == 6)
        assert mt.round_robin(env, [always(1), always(0)], games=2).cooperative == is_team


@pytest.mark.parametrize(
    ("name", "kind", "sides", "opposed"),
    [
        ("Foraging-5x5-2p-1f-coop-v3", "cooperative", [2], False),
        ("Foraging-5x5-2p-1f-v3", "mixed", [1, 1], False),
        ("mpe/simple_adversary-v3", "mixed", [1, 2], True),
        ("mpe/simple_tag-v4", "mixed", [3, 1], True),
        ("classic/tictactoe-v3", "competitive", [1, 1], True),
        ("classic/rps-v2", "competitive", [1, 1], True),
        ("CartPole-v1", "single", [1], False),
    ],
)
def test_public_games(name, kind, sides, opposed):
    found = mt.traits(name)
    assert (found.kind, list(map(len, found.sides.values()))) == (kind, sides)
    assert found.opposed == opposed


def test_play_agrees_with_what_is_implied_for_pettingzoos_boards():
    for name in ("classic/tictactoe-v3", "classic/connect_four-v3"):
        assert not mt.traits(name).contradictions()
        assert mt.traits(BaseWrapper(pettingzoo.make("aec", name))).kind == "competitive"


def ours(registry):
    return [name for name in registry if name.startswith("marl_teach/")]


def test_every_game_of_the_kit_declares_and_play_agrees():
    at_once = ours(pettingzoo.parallel_registry)
    in_turns = set(ours(pettingzoo.aec_registry)) - {*at_once, "marl_teach/market-v0"}
    made = [pettingzoo.make("aec", name) for name in sorted(in_turns)]
    made += [pettingzoo.make("parallel", name) for name in at_once if "kitchen" not in name]
    made += [envs.Kitchen(max_steps=20)]  # its 400 steps would take seconds
    made += [gymnasium.make(name) for name in ours(gymnasium.registry)]
    for env in [*made, envs.Market(rounds=2), envs.TagBatch(4), envs.ForagingBatch(4, 5, 2, 1)]:
        assert "hidden_information" in env.metadata, env
        assert mt.traits(env).kind == "single" or {"cooperative", "competitive"} & {*env.metadata}
        assert not mt.traits(env).contradictions(), env


@pytest.mark.parametrize(
    ("payoffs", "kind"),
    [
        ("prisoners_dilemma", "mixed"),
        ("rock_paper_scissors", "competitive"),
        (([[1, 0], [0, 1]], [[0, 1], [1, 0]]), "competitive"),
        (([[2, 0], [0, 1]], [[1, 0], [0, 2]]), "mixed"),
        (([[2, 0], [0, 1]], [[4, 0], [0, 2]]), "cooperative"),
    ],
)
def test_a_payoff_table_declares_what_play_would_find(payoffs, kind):
    env, undeclared = envs.MatrixGame(payoffs), envs.MatrixGame(payoffs)
    undeclared.metadata = {}
    assert mt.traits(env).kind == mt.traits(undeclared).kind == kind


def test_a_batch_that_declares_nothing_is_played():
    batch = envs.TagBatch(8)
    batch.metadata = {}
    assert mt.traits(batch).opposed and list(mt.traits(batch).sides) == ["adversary", "agent_0"]


@pytest.mark.parametrize(
    ("kind", "declared", "words"),
    [
        ("competitive", {"cooperative": True}, "cat gains as mouse loses"),
        ("cooperative", {"competitive": True}, "can gain together"),
        ("cooperative", {"cooperative": False}, '"cooperative": False'),
        ("competitive", {"sides": {"pets": ["cat", "mouse"]}}, "on one side"),
    ],
)
def test_a_declaration_comes_first_and_a_wrong_one_is_named(kind, declared, words):
    env = design(1, kind).make()
    assert not mt.traits(env).contradictions()
    env.metadata = declared
    assert words in mt.traits(env).contradictions()[0]
    if declared.get("cooperative") or declared.get("competitive"):
        assert mt.traits(env).kind in declared


@pytest.mark.parametrize(
    "declared", [{"cooperative": "yes"}, {"sides": [["cat"]]}, {"sides": {"a": ["dog"]}}]
)
def test_a_declaration_that_makes_no_sense_is_refused(declared):
    env = design(0).make()
    env.metadata = declared
    with pytest.raises(ValueError, match="metadata"):
        mt.traits(env)


def test_a_changed_game_does_not_inherit_a_declaration_that_is_no_longer_true():
    class Together(BaseWrapper):
        def step(self, action):
            super().step(action)
            self.rewards = dict.fromkeys(self.agents, self.env.rewards.get("player_0", 0))

    class Renamed(envs.Nim):
        pass

    assert mt.traits(Together(envs.Nim())).kind == "cooperative"
    assert mt.traits(Renamed).kind == "competitive"


RIVALS_PRIZE = -1


def test_a_game_is_probed_again_once_a_global_that_it_uses_has_changed(monkeypatch):
    class Toss(envs.TurnBased):
        def __init__(self):
            super().__init__(2, spaces.Discrete(1), spaces.Discrete(2))

        def start(self):
            pass

        def observation(self, agent):
            return 0

        def play(self, agent, action):
            self.terminate()
            return {"player_0": action, "player_1": action * RIVALS_PRIZE}

    assert mt.traits(Toss).kind == "competitive"
    monkeypatch.setitem(globals(), "RIVALS_PRIZE", 1)
    assert mt.traits(Toss).kind == "cooperative"


class Stakes(envs.TurnBased):
    """The first move pays its maker, and the other player `others_prize` times as much."""

    others_prize = -1
    resets = 0  # of every instance and every copy

    def __init__(self):
        super().__init__(2, spaces.Discrete(2), spaces.Discrete(2))
        self.moves_ever = 0

    def start(self):
        Stakes.resets += 1
        self.coin = int(self.np_random.integers(2))

    def observation(self, agent):
        return self.coin

    def play(self, agent, action):
        self.moves_ever += 1
        self.terminate()
        return {"player_0": action, "player_1": action * self.others_prize}


@pytest.mark.parametrize("wrap", [lambda env: env, BaseWrapper])
def test_an_instance_is_probed_again_after_a_change_but_not_after_play(wrap):
    env = wrap(Stakes())
    assert mt.traits(env).kind == "competitive"
    for seed in range(6):
        mt.record(env, seed=seed)
        before = Stakes.resets
        assert mt.traits(env).kind == "competitive" and Stakes.resets < before + 20
    env.unwrapped.others_prize = 1
    assert mt.traits(env).kind == "cooperative"


def test_the_game_in_hand_is_not_disturbed():
    env = design(4).make()
    env.reset(seed=0)
    env.tally["cat"] = 7
    assert mt.traits(env).kind == "competitive" and env.tally["cat"] == 7


class Safe(envs.TurnBased):
    """Both are paid if all twelve moves are right, which random play never manages."""

    def __init__(self):
        super().__init__(2, spaces.Discrete(13), spaces.Discrete(50))

    def start(self):
        self.right = 0

    def observation(self, agent):
        return self.right

    def play(self, agent, action):
        self.right += 1
        if action != self.right or self.right == 12:
            self.terminate()
        return dict.fromkeys(self.agents, float(action == self.right == 12))


def test_where_play_shows_nothing_each_agents_own_figures_are_given():
    env = Safe()
    assert mt.traits(env).kind == "unknown" and "metadata" in repr(mt.traits(env))
    table = mt.compare(env, {"wrong": always(0)}, seeds=2, episodes=2)
    assert table.by_agent["wrong"].mean == {"player_0": 0, "player_1": 0}
    assert "wrong, as player_1" in repr(table) and "team's" not in repr(table)
    assert "draw" not in repr(mt.match(env, None, None, 4))
    assert "drew" not in repr(mt.round_robin(env, [None, None], 2))


def test_skilled_play_shows_what_random_play_cannot():
    def right(observation, agent):
        return observation["observation"] + 1

    env = Safe()
    assert mt.evaluate(env, right, episodes=2).team.mean == 1
    table = mt.compare(env, {"random": None, "right": right}, seeds=2, episodes=2)
    assert (table.measured, table.mean) == ("team's score", {"random": 0, "right": 1})
    assert mt.traits(env).kind == "unknown"


def test_the_cost_of_one_more_move_does_not_lose_a_drawn_game():
    class Tiring(envs.TurnBased):
        def __init__(self):
            super().__init__(2, spaces.Discrete(6), spaces.Discrete(2))

        def start(self):
            self.moves = []

        def observation(self, agent):
            return len(self.moves)

        def play(self, agent, action):
            self.moves.append(action)
            if len(self.moves) < 5:
                return {agent: -0.01}
            self.terminate()
            lead = int(np.sign(sum(self.moves[0:4:2]) - sum(self.moves[1:4:2])))
            return {"player_0": lead - 0.01, "player_1": -lead}

    assert mt.match(Tiring, always(1), always(1), games=4).draws == 4
