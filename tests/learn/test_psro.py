"""PSRO against exact values and OpenSpiel, and on games that the kit does not know."""

import enum
from functools import partial

import numpy as np
import pyspiel
import pytest
from gymnasium import spaces
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability, policy_aggregator
from pettingzoo import ParallelEnv
from scipy.optimize import linprog

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.envs.poker import KUHN, Hand
from marl_teach.learn.toolkit.mixture import Mixture
from tests.learn.card_games import Kuhn
from tests.learn.tabular.games import Solo

QUICK = partial(learn.q_learning, games=150)


class Hiding(ParallelEnv):
    """Seeking the right door wins its prize. A mask in `info` shuts the last door."""

    metadata = {"name": "hiding"}
    possible_agents = ["seeker", "hider"]

    def __init__(self, prizes=(1, 3, 9), rounds=1, noisy=False):
        self.prizes, self.rounds, self.noisy = prizes, rounds, noisy
        self.seen = spaces.Box(0, 1, (1,)) if noisy else spaces.Discrete(rounds + 1)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return spaces.Discrete(3)

    def look(self):
        seen = self.rng.random(1, np.float32) if self.noisy else self.round
        mask = {"action_mask": np.array([1, 1, 0], np.int8)}
        return [dict.fromkeys(self.possible_agents, each) for each in (seen, mask)]

    def reset(self, seed=None, options=None):
        self.agents, self.round, self.rng = self.possible_agents[:], 0, np.random.default_rng(seed)
        return self.look()

    def step(self, actions):
        assert max(actions.values()) < 2
        self.round += 1
        won = self.prizes[actions["seeker"]] * (actions["seeker"] == actions["hider"])
        ended, cut = (dict.fromkeys(self.agents, x) for x in (self.round == self.rounds, False))
        self.agents = self.agents if self.round < self.rounds else []
        observations, infos = self.look()
        return observations, {"seeker": won, "hider": 10 - won}, ended, cut, infos


def in_open_spiel(game, policy):
    table = spiel_policy.TabularPolicy(game)
    for key, row in table.state_lookup.items():
        moves = key[1:]
        betting = {"": "", "p": "k", "b": "b", "pb": "kb"}[moves]
        hand = Hand(len(moves) % 2, "JQK"[int(key[0])], None, betting, KUHN)
        stated = policy.probabilities(hand.observation(), f"player_{hand.seat}")
        table.action_probability_array[row] = stated[0], stated[1]
    return table


def test_kuhn_poker_is_solved():
    result, game = learn.psro("marl_teach/kuhn_poker-v0"), pyspiel.load_game("kuhn_poker")
    assert exploitability.exploitability(game, in_open_spiel(game, result.policy)) < 1e-7
    assert result.weights[0] @ result.payoffs @ result.weights[1] == pytest.approx(-1 / 18)
    assert result.curve["exploitability"][-1] == 0 and result.steps == len(result.population) < 10


@pytest.mark.parametrize("meta_solver", ["nash", "uniform", "latest"])
def test_payoffs_and_mixing_agree_with_open_spiel(meta_solver):
    result = learn.psro(envs.KuhnPoker, 4, meta_solver=meta_solver)
    game = pyspiel.load_game("kuhn_poker")
    members = [in_open_spiel(game, member) for member in result.population]
    for i, j in np.ndindex(4, 4):
        pair = [spiel_policy.python_policy_to_pyspiel_policy(members[n]) for n in (i, j)]
        value = pyspiel.expected_returns(game.new_initial_state(), pair, -1, True)[0]
        assert result.payoffs[i, j] == pytest.approx(value)
    mixed = policy_aggregator.PolicyAggregator(game).aggregate(
        [0, 1], [members] * 2, result.weights
    )
    expected = pytest.approx(exploitability.exploitability(game, mixed))
    assert learn.exploitability(envs.KuhnPoker(), result.policy) == expected
    assert result.curve["exploitability"][-1] == expected


def test_in_leduc_a_mixture_earns_the_mean_of_its_members():
    weighted = []

    def at_random(payoffs):
        weighted.append(np.random.default_rng(0).dirichlet(np.ones(len(payoffs)), 2))
        return weighted[-1]

    shorter, longer = (learn.psro(envs.LeducPoker, n, meta_solver=at_random) for n in (5, 6))
    x, y = shorter.weights  # the sixth member is the best response to this mixture
    gain = (longer.payoffs[5, :5] @ y - x @ longer.payoffs[:5, 5]) / 2
    assert learn.exploitability(envs.LeducPoker(), shorter.policy) == pytest.approx(gain)


@pytest.mark.parametrize(("seed", "units"), [(0, 1), (1, 1e-9), (2, 1e9)])
def test_a_random_matrix_gets_its_value(seed, units):
    table = np.random.default_rng(seed).normal(size=(12, 17))
    policy = learn.psro(envs.MatrixGame(table * units, layout="zero_sum")).policy
    value = 1 / linprog(np.ones(12), -(table.T + 10), -np.ones(17)).fun - 10
    x, y = policy.strategies.values()
    assert (x @ table).min() == pytest.approx(value) == (table @ y).max()


def test_self_play_goes_round_and_fictitious_self_play_settles():
    game = envs.MatrixGame("rock_paper_scissors")
    circling = learn.psro(game, 7, meta_solver="latest")
    assert [member(None, "player_1") for member in circling.population] == [0, 1, 2, 0, 1, 2, 0]
    assert circling.curve["exploitability"] == [1] * 7
    assert learn.psro(game, 100, meta_solver="uniform").curve["exploitability"][-1] < 0.15


def test_a_game_of_ones_own_is_solved_saved_and_loaded(tmp_path, monkeypatch):
    monkeypatch.setitem(learn.psro.__globals__, "MOST_GAMES", 150)
    result = learn.psro(Hiding, 4, episodes=5)
    again = learn.load_policy(result.policy.save(tmp_path / "mixture.npz"))
    assert result.weights[0] @ result.payoffs @ result.weights[1] == pytest.approx(0.75)
    for policy in (result.policy, again):
        assert policy.probabilities(0, "hider") == pytest.approx({0: 0.75, 1: 0.25})


def test_a_game_with_continuous_observations_gets_networks(tmp_path, monkeypatch):
    monkeypatch.setitem(learn.psro.__globals__, "RESPONSE_STEPS", 64)
    policy = learn.psro(Hiding(noisy=True), 1, episodes=5).policy
    again = learn.load_policy(policy.save(tmp_path / "mixture.npz"))
    assert policy.members["hider"][0].kind == "network"
    assert again.probabilities([0.5], "hider") == policy.probabilities([0.5], "hider")
    assert 0 < mt.evaluate(Hiding(noisy=True), again, 50).mean["seeker"] < 3  # within the mask


def test_a_trainer_meets_one_member_for_a_whole_episode_and_cannot_be_saved(tmp_path):
    returns = []

    def trainer(make_env, seed):
        door = len(returns) // 2 % 2
        returns.append(mt.evaluate(make_env, lambda *_: 0, 30, seed).returns["agent"])
        return lambda observation, agent: door

    policy = learn.psro(Hiding(rounds=4), 2, meta_solver="uniform", trainer=trainer).policy
    assert set(returns[0]) > {1, 2, 3} and set(returns[-2]) == {0, 4}
    with pytest.raises(TypeError, match="not one of the kit's policies"):
        policy.save(tmp_path / "mixture.npz")


def test_a_mixture_draws_by_its_weights_once_an_episode():
    policy, played = Mixture({"a": [(0.8, lambda *_: 0), (0.2, lambda *_: 1)]}), []
    with pytest.raises(RuntimeError, match="policy.reset"):
        policy(None, "a")
    for _ in range(500):
        policy.reset()
        played.append([policy(None, "a") for _ in range(3)])
    assert np.mean(played) == pytest.approx(0.2, abs=0.06) and not np.ptp(played, axis=1).any()
    assert not hasattr(policy, "probabilities")


def test_the_kits_tools_tell_a_mixture_when_an_episode_begins(recwarn):
    policy = Mixture({"hider": [(0.5, lambda *_: 0), (0.5, lambda *_: 1)]})
    score = mt.evaluate(Hiding(rounds=4), {"seeker": lambda *_: 0, "hider": policy}, 30)
    assert set(score.returns["seeker"]) == {0, 4} and not recwarn
    with pytest.raises(RuntimeError, match="policy.reset"):  # that draw is not for our own loop
        policy(0, "hider")


def test_a_mixture_is_refused_in_a_game_with_a_model():
    env = envs.Soccer()
    policy = Mixture({a: [(0.5, lambda *_: 0), (0.5, lambda *_: 1)] for a in env.possible_agents})
    for measure in (learn.exploitability, learn.best_response):
        with pytest.raises(ValueError, match="whole episode"):
            measure(env, policy)


def test_the_papers_start_and_no_early_stop():
    game = envs.MatrixGame("rock_paper_scissors")
    assert learn.psro(game, start="random").steps == 1
    assert learn.psro(game, 5, stop_if_solved=False).steps == 5
    first = learn.psro(Hiding, 2, start="random", trainer=QUICK, episodes=5).population[0]
    assert len(set(mt.evaluate(Hiding, first, 30).returns["seeker"])) == 3


@pytest.mark.parametrize(
    "names",
    [
        [("red", 0), ("blue", (1, 2))],
        [7, 2.5],
        [np.int64(1), ("red", np.int64(0))],
        list(enum.Enum("Colour", "RED BLUE")),
    ],
)
def test_a_mixture_loads_again_whatever_its_agents_are_called(names, tmp_path, monkeypatch):
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(tmp_path))
    tables = [
        learn.q_learning(Solo({0: {a: [(1, 0, a == n, True)] for a in (0, 1)}}), 9) for n in (0, 1)
    ]
    policy = Mixture(
        {
            name: [(p, tables[0].policy), (1 - p, tables[1].policy)]
            for name, p in zip(names, (0.2, 0.9), strict=True)
        }
    )
    assert policy.save("~/mixture.npz") == tmp_path / "mixture.npz"
    again = learn.load_policy("~/mixture.npz")
    for seed, name in enumerate(names * 5):
        policy.reset(seed), again.reset(seed)
        assert again(0, name) == policy(0, name)
        assert again.probabilities(0, name) == policy.probabilities(0, name)


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    member = learn.regret_matching("matching_pennies", 5).policy
    with pytest.raises(ValueError, match="not saved"):
        Mixture({"a": [(0.3, member)]}).save(tmp_path / "mixture.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("env", "train"),
    [
        (envs.KuhnPoker(), partial(learn.cfr, iterations=3)),
        (envs.MatrixGame("matching_pennies", 9), partial(learn.regret_matching, steps=20)),
        (envs.MatrixGame("matching_pennies", 9), partial(learn.minimax_q, steps=20)),
        (
            Hiding(rounds=3),
            partial(
                learn.psro,
                iterations=3,
                meta_solver="uniform",
                trainer=partial(QUICK, games=5),
                episodes=2,
            ),
        ),
    ],
)
def test_one_seed_gives_one_score(env, train):
    policy = train(env).policy
    assert mt.evaluate(env, policy, 20).returns == mt.evaluate(env, policy, 20).returns


@pytest.mark.parametrize(
    "train", [learn.q_learning, learn.joint_action_q, learn.minimax_q, learn.psro]
)
def test_training_leaves_high_seeds_for_scoring(train, monkeypatch):
    monkeypatch.setitem(learn.psro.__globals__, "MOST_GAMES", 5)
    seeds = []

    class Watched(envs.MatrixGame):
        def reset(self, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed, options)

    train(Watched("matching_pennies"), 2, seed=2**31 + 5)
    assert max(filter(None, seeds)) < 2**31


def test_trained_responses_in_poker_are_seeded_and_measured_exactly():
    first, second = (learn.psro(envs.KuhnPoker, 4, trainer=QUICK, seed=3) for _ in range(2))
    assert first.policy.table() == second.policy.table()
    gain = first.curve["what a response gains"][-1]
    assert gain - 1e-9 <= learn.exploitability(envs.KuhnPoker(), first.policy) < 0.3


def test_with_any_trainer_a_small_game_has_exact_payoffs():
    def at_random(make_env, seed):
        rng = np.random.default_rng(seed)
        return lambda observation, agent: int(rng.integers(2))

    result = learn.psro(Kuhn, 2, trainer=at_random, episodes=1)
    assert len(np.unique(result.payoffs)) == 4 and (result.payoffs % 1).all()
    gain = result.curve["what a response gains"][-1]
    assert gain <= learn.exploitability(Kuhn, result.policy)


def test_the_kits_trainer_goes_on_from_its_last_response_and_meets_random_play(monkeypatch):
    inits, responses, returns = [], [], []

    def q_learning(make_env, seed, init, games):
        inits.append(init)
        returns.append(mt.evaluate(make_env, lambda *_: 0, 60, seed).returns["agent"])
        responses.append(lambda observation, agent: 0)
        return responses[-1]

    monkeypatch.setattr(learn, "q_learning", q_learning)
    learn.psro(Hiding(rounds=4), 1, episodes=1)
    assert inits == [None, None, *responses[:2]]
    assert 0.5 < np.mean(np.equal(returns[2], 4)) < 1  # the one member always hides at that door


def test_an_interrupt_inside_a_trainer_keeps_the_population():
    calls = []

    def trainer(make_env, seed):
        def update(old, reward, *rest):
            if len(calls) == 5:
                raise KeyboardInterrupt
            return reward

        calls.append(seed)
        return learn.q_learning(make_env, 20, seed=seed, update=update)

    with pytest.raises(KeyboardInterrupt):
        learn.psro(Hiding, trainer=trainer, episodes=2)
    result = learn.last_interrupted()
    assert result.interrupted and len(calls) == 5
    assert len(result.population) == 2 and result.plot().axes[1].images[0].get_size() == (2, 2)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("CartPole-v1", {}, "two rivals"),
        (envs.CoinGrab, {}, "two rivals"),
        (envs.MatrixGame("chicken"), {}, "zero-sum"),
        (envs.Commons(2), {}, "zero-sum"),
        (envs.KuhnPoker, {"meta_solver": "best"}, "one of"),
        (envs.KuhnPoker, {"meta_solver": lambda payoffs: [1]}, "two mixtures"),
        (envs.KuhnPoker, {"iterations": 0}, "iterations"),
        (envs.KuhnPoker, {"trainer": "ppo"}, "is a function"),
        (Hiding, {"trainer": lambda env, seed: None}, "must return a policy"),
    ],
)
def test_what_does_not_suit_is_refused(env, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn.psro(env, **settings)
