"""Solving and judging a game from its environment alone, against OpenSpiel and exact values."""

import random
from functools import cache

import numpy as np
import pyspiel
import pytest
from gymnasium import spaces
from gymnasium.utils import seeding
from open_spiel.python import policy as spiel_policy
from pettingzoo.utils import BaseWrapper

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.arena.driver import drive
from marl_teach.arena.policies import Players
from marl_teach.arena.timeline import Timeline
from marl_teach.learn.toolkit import Mixture, playouts
from tests.learn.card_games import Goofspiel, Kuhn, LiarsDice

pytestmark = pytest.mark.filterwarnings("error:This .* sampled deals")
DICE = "liars_dice(dice_sides=3)"
GOOFSPIEL = "turn_based_simultaneous_game(game=goofspiel(imp_info=True,num_cards=3))"


@cache
def solved():
    return learn.cfr(LiarsDice(), 30).policy


def in_open_spiel(chances):
    """The exploitability at liar's dice of chances(agent, observations, own actions, legal)."""
    game = pyspiel.load_game(DICE)
    table = spiel_policy.TabularPolicy(game)
    for state, row in zip(table.states, table.action_probability_array, strict=True):
        seat, bids = state.current_player(), state.history()[2:]
        seen = [(state.history()[seat], bid + 1) for bid in [-1, *bids][seat::2]]
        stated = chances(f"player_{seat}", seen, bids[seat::2], state.legal_actions())
        row[:] = [stated.get(action, 0) for action in range(len(row))]
    return pyspiel.exploitability(game, spiel_policy.python_policy_to_pyspiel_policy(table))


def from_table(policy):
    table = policy.table()

    def chances(agent, seen, played, legal):
        past = [part for pair in zip(seen, played, strict=False) for part in pair]
        return table[agent, *past, seen[-1]]

    return chances


@pytest.mark.parametrize(
    ("env", "name"), [(Kuhn, "kuhn_poker"), (LiarsDice, DICE), (Goofspiel, GOOFSPIEL)]
)
def test_iterations_are_openspiels(env, name):
    game = pyspiel.load_game(name)
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(5):
        solver.evaluate_and_update_policy()
    expected = pytest.approx(pyspiel.exploitability(game, solver.average_policy()), abs=1e-7)
    result = learn.cfr(env, 5)
    assert result.method == "CFR+" and result.curve["exploitability"][-1] == expected
    assert learn.exploitability(env, result.policy) == expected


def kept(make, draw):
    def deal(env, seed):
        env.rng = make(seed)
        return draw(env.rng)

    return deal


def shuffled(rng):
    rng.shuffle(deck := [0, 1, 2])
    return deck


def by_comparing(rng):
    first = 0 if (luck := rng.random()) < 1 / 3 else 2 if luck >= 2 / 3 else 1
    return first, rng.choice(3, p=[0.5 * (card != first) for card in range(3)])


@pytest.mark.parametrize(
    "deal",
    [
        None,
        kept(np.random.default_rng, shuffled),
        kept(np.random.default_rng, by_comparing),
        kept(np.random.RandomState, lambda rng: rng.choice([0, 1, 2], 2, replace=False)),
        kept(lambda seed: seeding.np_random(seed)[0], lambda rng: rng.permutation([0, 1, 2])),
        kept(random.Random, shuffled),
        kept(random.Random, lambda rng: rng.sample(range(3), 2)),
    ],
)
def test_chance_is_exact_however_it_is_drawn(deal):
    assert learn.exploitability(Kuhn(deal), None) == pytest.approx(11 / 24, abs=1e-12)


@pytest.mark.parametrize(
    "deal",
    [
        lambda env, seed: random.Random(seed).sample(range(3), 2),
        kept(np.random.default_rng, lambda rng: rng.normal(size=3).argsort()),
    ],
)
def test_other_chance_is_sampled_and_that_is_said(deal, monkeypatch):
    monkeypatch.setattr(playouts, "MOST_DEALS", 1500)
    monkeypatch.setattr(playouts, "SAMPLED_PLAYOUTS", 1)
    result = learn.cfr(Kuhn(deal), 200)
    assert "sampled deals" in repr(result) and learn.exploitability(Kuhn, result.policy) < 0.03
    with pytest.warns(UserWarning, match="sampled deals"):
        assert learn.exploitability(Kuhn(deal), None) == pytest.approx(11 / 24, abs=0.02)


def test_a_changed_poker_is_solved_as_it_is_played():
    class Doubled(BaseWrapper):
        def step(self, action):
            super().step(action)
            self.rewards = {agent: 2 * won for agent, won in self.env.rewards.items()}

    class AlwaysBets(envs.KuhnPoker):
        def step(self, action):
            super().step(None if action is None else 1)

    assert learn.exploitability(Doubled(envs.KuhnPoker()), None) == pytest.approx(11 / 12)
    assert learn.exploitability(AlwaysBets(), None) == pytest.approx(0)


def test_psro_is_exact():
    result = learn.psro(Kuhn)
    assert result.weights[0] @ result.payoffs @ result.weights[1] == pytest.approx(-1 / 18)
    result = learn.psro(LiarsDice, 4, start="random")
    expected = in_open_spiel(from_table(result.policy))
    assert result.curve["exploitability"][-1] == pytest.approx(expected)


def chances_by_memory(seen, played, legal):
    weights = np.random.default_rng([*np.ravel(seen), *played]).random(len(legal)) + 0.5
    return dict(zip(legal, weights / weights.sum(), strict=True))


class Remembering:
    """It keeps what it has seen, and with `own_moves` what it has played."""

    def __init__(self, choose, own_moves=True):
        self.choose, self.own_moves, self.rng = choose, own_moves, random.Random(0)

    def reset(self):
        self.seen, self.played = [], []

    def chances(self, observation, agent):
        legal = range(observation[1], 7 if observation[1] else 6)
        return self.choose([*self.seen, tuple(observation)], self.played, legal)

    def __call__(self, observation, agent):
        chances = self.chances(observation, agent)
        action = self.rng.choices(list(chances), list(chances.values()))[0]
        self.seen.append(tuple(observation))
        self.played += [action] * self.own_moves
        return action


class Stating(Remembering):
    probabilities = Remembering.chances


def pure(seen, played, legal):
    return {legal[(len(seen) + seen[0][0]) % min(2, len(legal))]: 1}


@pytest.mark.parametrize(
    ("kind", "choose", "own_moves"),
    [(Remembering, pure, True), (Stating, pure, True), (Stating, chances_by_memory, False)],
)
def test_a_policy_with_a_memory_is_measured_exactly(kind, choose, own_moves):
    expected = in_open_spiel(lambda _, seen, own, legal: choose(seen, own * own_moves, legal))
    assert learn.exploitability(LiarsDice, kind(choose, own_moves)) == pytest.approx(expected)


def test_so_is_one_that_remembers_its_random_choices():
    def choose(seen, played, legal):
        first = 0.3 + 0.4 * (sum(played) % 2)
        return {legal[0]: first, legal[1]: 1 - first} if len(legal) > 1 else {legal[0]: 1}

    expected = in_open_spiel(lambda _, *known: choose(*known))
    assert learn.exploitability(LiarsDice, Stating(choose)) == pytest.approx(expected)


def test_a_mixture_is_measured_as_it_plays():
    class Drawing:
        def reset(self, seed=None):
            self.action = random.Random(seed).randrange(2)

        def __call__(self, observation, agent):
            return self.action

    members = [(0.5, lambda *_: 0), (0.5, lambda *_: 1)]
    table = spiel_policy.TabularPolicy(game := pyspiel.load_game("kuhn_poker"))
    for card in "012":  # whoever has checked will fold
        table.policy_for_key(card + "pb")[:] = 1, 0
    expected = pyspiel.exploitability(game, spiel_policy.python_policy_to_pyspiel_policy(table))
    mixture = Mixture(dict.fromkeys(Kuhn.possible_agents, members))
    for env in (Kuhn, envs.KuhnPoker):
        assert learn.exploitability(env, mixture) == pytest.approx(expected)
    assert learn.exploitability(Kuhn, Drawing(), samples=400) == pytest.approx(expected, abs=0.05)
    with pytest.raises(mt.PolicyError, match="chooses at random"):
        learn.exploitability(Kuhn, Drawing())
    Drawing.probabilities = lambda self, observation, agent: {self.action: 1}
    with pytest.raises(mt.PolicyError, match="depend on more than"):
        learn.exploitability(Kuhn, Drawing())


def test_a_best_response_is_measured_through_a_function():
    reply = learn.best_response(LiarsDice, solved())
    measured = learn.exploitability(LiarsDice, lambda observation, agent: reply(observation, agent))
    assert measured == pytest.approx(in_open_spiel(from_table(reply)))


def test_a_loaded_policy_follows_both_seats_in_a_loop_of_ones_own(tmp_path):
    policy, env = learn.load_policy(solved().save(tmp_path / "dice.npz")), LiarsDice()
    table = solved().table()
    with pytest.raises(RuntimeError, match="policy.reset"):
        policy(np.array([0, 4]), "player_0")
    for seed in range(40):
        env.reset(seed), policy.reset()
        histories = {agent: [agent] for agent in env.agents}
        while not env.terminations[agent := env.agent_selection]:
            observation = env.observe(agent)
            histories[agent].append(tuple(observation))
            assert policy.probabilities(observation, agent) == table[tuple(histories[agent])]
            histories[agent].append(policy(observation, agent))
            env.step(histories[agent][-1])


def test_it_follows_moves_made_in_its_place_an_undo_and_other_games():
    policy, driver = solved(), drive(LiarsDice())
    timeline, players = Timeline(driver, 0), Players(driver, policy, 0)
    die, table = driver.env.cards[0], policy.table()
    for bids in [(0, 1, 2, 3), (3,)]:
        for bid in bids:
            timeline.step(players.action({driver.acting[0]: bid}))
        mt.record(driver.env, policy, 5)  # another cell uses both the game and the policy
        timeline.resume()
        expected = table["player_0", (die, 0), 0, (die, 2), 2, (die, 4)]
        assert driver.ask(policy.probabilities, "player_0") == expected
        players = timeline.rewind_with(policy, 3, "player_1")


def test_a_search_for_a_loss_shows_it_the_turns_that_it_must_remember():
    env = envs.Nim((1, 2, 2))
    policy = learn.best_response(env, learn.cfr(env, 20).policy)
    assert policy.recurrent and mt.find_loss(env, policy, seat="player_0") is None


def test_an_offered_tree_may_have_actions_with_parts():
    class Rules:
        def playouts(self):
            return [(1, [(0, "first", action)], (action, -action)) for action in range(4)]

        def information_set(self, name):
            return 0, {action: action for action in range(4)}

    class Dials(Kuhn):
        actions = spaces.MultiDiscrete([2, 2])

        def game_tree(self):
            return Rules()

    assert learn.best_response(Dials, None)(0, "player_0").tolist() == [1, 1]


def test_a_person_can_play_it_and_undo():
    viewer = mt.play(LiarsDice(), solved(), values=True)
    viewer.on_move(0, viewer.view["revision"])
    first = viewer.episode.actions
    viewer.on_undo()
    viewer.on_move(0, viewer.view["revision"])
    assert viewer.episode.actions == first and viewer.view["status"][1] != "error"


class Counted(LiarsDice):
    STEPS = [0]

    def step(self, action):
        type(self).STEPS[0] += 1
        super().step(action)


def test_a_large_game_is_refused_at_once():
    with pytest.raises(ValueError, match="too large"):
        learn.cfr(Counted(30))
    assert 0 < Counted.STEPS[0] < 5000


class Noisy(Kuhn):
    def observation_space(self, agent):
        return spaces.Box(0, 99, (2,))

    def observe(self, agent):
        return super().observe(agent) + self.noise

    def usual_deal(self, seed):
        self.noise = np.random.default_rng(seed).uniform()
        return 0, 1


class Generous(Kuhn):
    def step(self, action):
        super().step(action)
        self.rewards = {agent: abs(won) for agent, won in self.rewards.items()}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Kuhn(lambda env, seed: random.sample(range(3), 2)), "does not repeat itself"),
        (Noisy(), "too many deals"),
        (Generous(), "zero-sum"),
    ],
)
def test_what_cannot_be_solved_is_refused(env, message, monkeypatch):
    monkeypatch.setattr(playouts, "SAMPLED_PLAYOUTS", 1)
    with pytest.raises(ValueError, match=message):
        learn.cfr(env)
