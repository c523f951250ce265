"""Self-play Q-learning, against games whose best play is known."""

import itertools

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.envs.base.aec import AECGame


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
        (envs.Spread(), {}, TypeError, "all move at once"),
        (envs.GridWorld(), {}, TypeError, "only one agent"),
        (envs.TicTacToe, {}, TypeError, "Call it"),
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
