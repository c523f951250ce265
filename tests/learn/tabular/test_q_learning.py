"""Self-play Q-learning, against games whose best play is known."""

import itertools

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from pettingzoo.utils.conversions import parallel_to_aec

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.envs.base.aec import AECGame
from tests.learn.tabular.games import Modelled, Solo, meeting


class Small(AECGame):
    """A game given by `rule(state, action, rng) -> (state, next seat or None, rewards)`."""

    metadata = {"name": "small"}

    def __init__(self, rule, players=2, space=None):
        self.rule, self.possible_agents = rule, list(range(players))
        self.action_spaces = dict.fromkeys(self.possible_agents, space or spaces.Discrete(2))

    def _start(self, seed):
        self.state, self.rng = 0, np.random.default_rng(seed)

    def observe(self, agent):
        return self.state

    def _play(self, agent, action):
        self.state, seat, rewards = self.rule(self.state, action, self.rng)
        self.agent_selection = seat or 0
        self.terminations = dict.fromkeys(self.agents, seat is None)
        return dict(enumerate(rewards))


def test_default_training_is_unbeatable_and_plays_pettingzoos_game():
    policy = learn.q_learning(envs.TicTacToe(), seed=1).policy
    assert policy.positions == 4520
    assert mt.find_loss(envs.TicTacToe(), policy) is None
    theirs = pettingzoo.make("aec", "classic/tictactoe-v3")
    assert mt.match(theirs, policy, mt.agents.Minimax(seed=0), games=10).draws == 10


def test_nim_is_won_from_every_winning_position_that_it_can_meet():
    env = envs.Nim(heaps=(1, 3, 5, 7))
    policy = learn.q_learning(env, 6000).policy
    for heaps in itertools.product(range(2), range(4), range(6), range(8)):
        if np.bitwise_xor.reduce(heaps) and sum(np.not_equal(heaps, (1, 3, 5, 7))) in (1, 3):
            mask = np.array([keep < heaps[heap] for heap, keep in env.moves], np.int8)
            seen = {"action_mask": mask, "observation": np.array(heaps, float)}
            heap, keep = env.moves[policy(seen, "player_1")]
            assert np.bitwise_xor.reduce(heaps) == heaps[heap] ^ keep


def test_three_players_an_extra_turn_and_rewards_that_do_not_cancel():
    tree = {
        (0, 0): (9, None, [1, 0, 0]),
        (0, 1): (1, 0, [0, 0, 0]),
        (1, 0): (2, 1, [0, 0, 0]),
        (1, 1): (3, 2, [0.5, 0, 0]),
        (2, 0): (9, None, [9, 1, 0]),
        (2, 1): (9, None, [0, 2, 0]),
        (3, 0): (9, None, [2, 0, 3]),
        (3, 1): (9, None, [-5, 0, 1]),
    }
    env = Small(lambda state, action, rng: tree[state, action], players=3)
    policy = learn.q_learning(env, 400, discount=1).policy
    assert policy.values(1, 0) == pytest.approx({0: 0, 1: 2.5}, abs=1e-3)
    assert mt.record(env, policy).returns == {0: 2.5, 1: 0, 2: 3}


def test_dice_are_averaged_and_actions_may_start_anywhere():
    def gamble(state, action, rng):
        return 1, None, [0.7 if action == 5 else 4 * (rng.random() < 0.1)]

    env = Small(gamble, 1, spaces.Discrete(2, start=5))
    values = learn.q_learning(env, 4000).policy.values(0, 0)
    assert values == pytest.approx({5: 0.7, 6: 0.4}, abs=0.25)


def test_hidden_cards_do_not_blur_what_my_own_card_is_worth():
    env = envs.KuhnPoker()
    policy = learn.q_learning(env, 2000, exploration=0.3, discount=1).policy
    for card, low, high in [("K", 0.99, 2), ("J", -2, -0.2)]:
        env.reset(options={"deal": [card]})
        assert low <= policy.values(env.observe("player_0"), "player_0")[1] <= high


def test_the_seed_decides_everything():
    runs = [learn.q_learning(envs.KuhnPoker(), 40, seed=seed) for seed in (3, 3, 4)]
    assert runs[0].curve == runs[1].curve != runs[2].curve
    assert runs[0].policy._pack() == runs[1].policy._pack()


@pytest.mark.parametrize(
    ("env", "options", "error", "message"),
    [
        (envs.Spread(), {}, ValueError, "continuous.*learn.ppo"),
        ("CartPole-v1", {}, ValueError, "continuous.*learn.ppo"),
        (envs.GridWorld("image"), {}, ValueError, "21,168 numbers.*shrink it.*learn.ppo"),
        ("Pendulum-v1", {}, TypeError, "Discrete.*learn.ppo"),
        (envs.ForagingBatch(worlds=2), {}, TypeError, "batch.*ordinary game"),
        ("FrozenLak-v1", {}, ValueError, "Did you mean"),
        (envs.Soccer, {"opening": [1]}, ValueError, "dict by agent"),
        (Small(None, space=spaces.Box(0, 1)), {}, TypeError, "Discrete"),
        (Small(lambda s, a, r: (0, 1, [])), {}, ValueError, "still going"),
        (Small(lambda s, a, r: (0, None, [np.nan])), {}, ValueError, "finite"),
        (envs.ConnectFour(), {"max_positions": 500}, ValueError, "too many for a table"),
        (envs.Nim(), {"games": 0}, ValueError, "games is a whole number"),
        (envs.Nim(), {"discount": 2}, ValueError, "discount"),
        (envs.Nim(), {"update": lambda *_: None}, ValueError, "must return"),
        (envs.TicTacToe(), {"opening": [4, 4]}, ValueError, "illegal"),
        (envs.TicTacToe(), {"opening": [0, 3, 1, 4, 2]}, ValueError, "is over"),
    ],
)
def test_refusals_say_why(env, options, error, message):
    with pytest.raises(error, match=message):
        learn.q_learning(env, **options)


def test_a_table_from_another_game_says_so():
    with pytest.raises(mt.PolicyError, match="12 actions"):
        mt.record(envs.KuhnPoker(), learn.q_learning(envs.Nim(), 5).policy)


@pytest.mark.parametrize("name", ["CliffWalking-v1", lambda: gymnasium.make("CliffWalking-v1")])
def test_one_agent_finds_the_shortest_way_with_no_time_limit(name):
    policy = learn.q_learning(name, 60).policy
    assert len(mt.record(gymnasium.make("CliffWalking-v1"), policy, max_steps=50)) == 13


@pytest.mark.parametrize(
    ("env", "steps"),
    [(Modelled(meeting(3), limit=8), 2), (parallel_to_aec(Modelled(meeting(2), limit=4)), 4)],
)
def test_a_team_that_moves_at_once_learns_to_agree(env, steps):
    result = learn.q_learning(env, 200 if steps == 2 else 50)
    assert len(mt.record(env, result.policy)) == steps
    assert result.curve["team's score"][-1] > 0.9


class Interrupted(Small):
    """Pays 1 a move to everybody, and runs out of time. It then blanks its mask, as many do."""

    def _start(self, seed):
        self.moves = 0

    def observe(self, agent):
        return {"action_mask": np.full(2, self.moves < 3, np.int8)}

    def _play(self, agent, action):
        self.moves += 1
        self.agent_selection = 1 - agent
        self.truncations = dict.fromkeys(self.agents, self.moves == 3)
        return dict.fromkeys(self.agents, 1)


@pytest.mark.parametrize(
    ("env", "observation", "agent"),
    [
        (Solo({0: {0: [(1.0, 0, 1.0, False)]}}, limit=1), 0, "agent"),
        (Modelled({0: {(0, 0): [(1.0, 0, (1.0, 1.0), False)]}}, limit=2), 0, "p1"),
        (Interrupted(None), {"action_mask": np.ones(2)}, 0),
    ],
)
def test_a_time_limit_is_not_an_ending(env, observation, agent):
    policy = learn.q_learning(env, 150, discount=0.8).policy
    assert policy.values(observation, agent)[0] == pytest.approx(5, abs=0.01)


def test_a_mask_from_outside_the_observation_is_obeyed_even_if_it_varies():
    class Doors(Solo):
        def reset(self, seed=None, options=None):
            started = super().reset(seed)
            self.open = self.np_random.random() < 0.5
            return started

        def action_masks(self):
            return [True, True, self.open]

    env = Doors({0: {action: [(1.0, 0, action, True)] for action in range(3)}})
    policy = learn.q_learning(env, 100).policy
    for seed in range(8):
        assert mt.record(env, policy, seed).actions == [2 if env.open else 1]


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([2, 2]),
        spaces.MultiBinary(2),
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)]),
    ],
)
def test_an_action_with_parts_is_learnt_and_saved(space, tmp_path):
    paid = {(a, b): [(1.0, 0, a - b, True)] for a in range(2) for b in range(2)}
    env = Solo({0: paid}, action_space=space)
    policy = learn.load_policy(learn.q_learning(env, 40).policy.save(tmp_path / "parts.npz"))
    assert policy.probabilities(0, "agent") == {(1, 0): 1}
    assert space.contains(policy(0, "agent")) and mt.record(env, policy).returns["agent"] == 1


def test_a_grid_scaled_to_fractions_is_not_taken_for_continuous():
    env = gymnasium.wrappers.TransformObservation(envs.GridWorld(size=3), lambda x: x / 3, None)
    assert learn.q_learning(env, 300).policy.positions == 72


def test_an_action_with_named_parts_is_learnt_and_saved(tmp_path):
    class Dials(gymnasium.Env):
        observation_space = spaces.Discrete(1)
        action_space = spaces.Dict([("z", spaces.Discrete(3, start=1)), ("a", spaces.Discrete(2))])

        def reset(self, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, action["z"] - action["a"], True, False, {}

    policy = learn.load_policy(learn.q_learning(Dials, 60).policy.save(tmp_path / "dials.npz"))
    assert policy(0, "agent") == {"z": 3, "a": 0}


class Lottery(gymnasium.Env):
    """Ten draws from so many numbers."""

    def __init__(self, numbers):
        self.observation_space, self.action_space = spaces.Discrete(numbers), spaces.Discrete(1)
        self.steps = 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10
        return self.draw(), {}

    def draw(self):
        return int(self.np_random.integers(self.observation_space.n))

    def step(self, action):
        self.left, self.steps = self.left - 1, self.steps + 1
        return self.draw(), 0.0, not self.left, False, {}


@pytest.mark.parametrize("train", [learn.q_learning, learn.joint_action_q])
def test_a_table_that_will_overflow_is_refused_long_before_it_does(train):
    env = Lottery(10**9)
    with pytest.raises(ValueError, match="over 10,000 positions"):
        train(env, 100_000, max_positions=10_000)
    assert env.steps < 4000


@pytest.mark.parametrize(("numbers", "games"), [(2000, 1000), (10**9, 195)])
def test_a_table_that_only_just_fits_is_not_refused(numbers, games):
    assert learn.q_learning(Lottery(numbers), games, max_positions=2000).policy.positions > 1900
