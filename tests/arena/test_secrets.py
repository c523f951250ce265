"""Nobody sees what their seat cannot: the probe, the searches and the viewers."""

import base64
import json
import random
import zlib
from functools import cache

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from pettingzoo.utils import BaseWrapper, parallel_to_aec

import marl_teach as mt
from marl_teach import agents, envs, learn
from marl_teach.arena.secrets import has_secrets
from tests.agents.games import Hex, Pig

SEARCHES = [agents.MCTS, agents.AlphaBeta, agents.Minimax]


class Race(envs.TurnBased):
    """Two players add to a pile in plain view, and a hidden counter ends the game.

    At turn `when`, a cup is chosen by the mover or by a die. The other player names a cup on its
    last turn, and only the final reward depends on that. `shown` says whether it can see the cup.
    """

    def __init__(self, length=4, when=0, by="move", shown=False, dice=False, start=1, log=False):
        super().__init__(2, spaces.MultiDiscrete([2000, 4]), spaces.Discrete(3))
        self.length, self.when, self.by, self.shown = length, when, by, shown
        self.dice, self.starts, self.logs = dice, start, log
        self.hider, self.seeker = self.possible_agents[:: 1 if when % 2 == 0 else -1]
        self._forced = None  # the die's cup, if a test fixes it; private, so it is not probed again

    def start(self):
        self.pile, self.turn = int(self.np_random.integers(self.starts)), 0
        self.cup = self.guess = 3
        self.log = []

    def observation(self, agent):
        return [self.pile, self.cup if self.shown or agent == self.hider else 3]

    def play(self, agent, action):
        if self.logs:
            self.log.append(self.np_random.random())  # nobody sees it, and nothing depends on it
        if self.turn == self.when and self.by == "move":
            self.cup = action
        else:
            self.pile += action + 3 * (self.dice and int(self.np_random.integers(3)))
        if self.turn == self.when and self.by == "die":
            self.cup = int(self.np_random.integers(3)) if self._forced is None else self._forced
        self.guess = action if agent == self.seeker else self.guess
        self.turn += 1
        if self.turn == self.length:
            self.terminate()
            won = 1 if self.guess == self.cup else -1
            return {self.seeker: won, self.hider: -won}

    def text(self):
        return f"pile {self.pile}, cup {self.cup}"


@cache
def generated(seed):
    rng = random.Random(seed)
    length = rng.choice([2, 3, 6, 25])
    return Race(
        length,
        when=rng.choice([0, length - 2, rng.randrange(length - 1)]),
        by=["move", "die"][seed // 2 % 2],
        shown=seed % 2 == 1,
        dice=rng.random() < 0.3,
        start=rng.choice([1, 3, 1000]),
        log=rng.random() < 0.15,
    )


def classic(name):
    return pettingzoo.make("aec", f"classic/{name}")


def click(viewer, action=0):
    viewer.on_move(action=action, revision=viewer.view["revision"])


def replay(episode, **how):
    return json.loads(
        zlib.decompress(base64.b64decode(mt.watch(episode, **how).view["recordings"]))
    )


def script(game, cup):
    """Everybody plays 0, but for the choice of a cup."""
    game._forced = cup
    return lambda seen, agent: cup if game.by == "move" and game.turn == game.when else 0


@pytest.mark.parametrize("seed", range(16))
def test_a_generated_game_is_known_and_searched_only_if_it_is_open(seed):
    game = generated(seed)
    assert mt.traits(game).hidden_information is (not game.shown)
    has_dice = game.dice or game.logs or game.by == "die"
    for search in SEARCHES[: 1 if has_dice else 3]:
        assert search(game=game, peek=True).peek
        if game.shown:
            assert not search(game=game).peek
        else:
            with pytest.raises(ValueError, match="hidden.*peek=True"):
                search(game=game)


@pytest.mark.parametrize("seed", range(8))
def test_a_seat_is_sent_the_cup_only_if_it_is_shown(seed):
    game, sent = generated(seed), []
    assert mt.traits(game).hidden_information is not game.shown  # asked before the die is fixed
    for cup in (1, 2):  # the seeker names cup 0, and so loses either way
        viewer = mt.play(game, script(game, cup), seat=game.seeker, seed=0)
        views = [viewer.view]
        while viewer.view["controls"]:
            click(viewer)
            views.append(viewer.view)
        assert "You lose" in views[-1]["status"][0]
        sent.append((views, replay(viewer.episode, seat=game.seeker)))
    game._forced = None
    assert [first != second for first, second in zip(*sent, strict=True)] == [game.shown] * 2


@pytest.mark.parametrize("seed", range(3))
def test_alphazero_and_its_player_must_be_allowed_to_peek(seed, tmp_path):
    pytest.importorskip("torch")
    game, small = generated(seed), {"steps": 2, "worlds": 1, "simulations": 2, "hidden": 4}
    run = learn.alphazero(game, peek=not game.shown, **small)
    loaded = learn.load_policy(run.policy.save(tmp_path / "network.npz"))
    for owner in (run, loaded):
        assert mt.record(game, owner.player(game, 2, peek=not game.shown)).finished
    if not game.shown:
        for attempt in (lambda game: learn.alphazero(game, **small), run.player, loaded.player):
            with pytest.raises(ValueError, match="hidden.*peek=True"):
                attempt(game)


class Hands(envs.TurnBased):
    """Each is dealt a number from so many that no two deals are alike. The higher one wins."""

    def __init__(self, face_up, dice="own"):
        super().__init__(2, spaces.Box(0, 1, (2,)), spaces.Discrete(2))
        self.face_up, self.dice = face_up, dice

    def reset(self, seed=None, options=None):
        self.rng = {"numpy": np.random.default_rng, "python": random.Random}.get(self.dice, id)(
            seed
        )
        super().reset(None if self.dice != "own" else seed)

    def start(self):
        rng = self.np_random if self.dice == "own" else self.rng
        self.hands = [rng.random(), rng.random()]

    def observation(self, agent):
        return self.hands if self.face_up else [self.hands[self.agents.index(agent)]] * 2

    def play(self, agent, action):
        if agent == "player_1":
            self.terminate()
            return {self.agents[int(np.argmax(self.hands))]: 1}


class Phantom(BaseWrapper):
    """Tic-tac-toe in which the rival's pieces, and the mask, are not shown."""

    def observe(self, agent):
        return self.env.observe(agent)["observation"][:, :, 0]

    def step(self, action):
        if action is not None:
            free = np.flatnonzero(self.env.observe(self.agent_selection)["action_mask"])
            action = action if action in free else int(free[0])
        super().step(action)


@pytest.mark.parametrize(
    ("make", "truth"),
    [
        (lambda: Hands(face_up=False), True),
        (lambda: Hands(face_up=False, dice="numpy"), True),
        (lambda: Hands(face_up=True), False),
        (lambda: classic("rps-v2"), True),
        (lambda: classic("leduc_holdem-v4"), True),
        (lambda: classic("texas_holdem-v4"), True),
        (lambda: classic("hanabi-v5"), True),
        (lambda: classic("connect_four-v3"), False),
        (lambda: gymnasium.make("Blackjack-v1"), True),
        (lambda: gymnasium.make("CartPole-v1"), False),
        (envs.KuhnPoker, True),
        (envs.Directions, True),
        (envs.CoinGrab, False),
        (envs.Soccer, False),
        (Pig, False),
    ],
)
def test_the_probe_is_right_without_a_declaration(make, truth):
    assert has_secrets(make()) is truth


def test_the_probe_disturbs_nothing():
    game, twin = Race(6, dice=True), Race(6, dice=True)
    for each in (game, twin):
        each.reset(seed=3)
        each.step(1)
    before = random.getstate(), np.random.get_state()[1].tolist()
    assert has_secrets(game)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())
    for each in (game, twin):
        each.step(1)
        each.step(2)
    assert (game.pile, game.cup, game.turn) == (twin.pile, twin.cup, 3)


def test_where_there_is_no_telling_a_search_gives_the_line_to_add():
    game = Hands(face_up=True, dice="python")
    assert mt.traits(game).hidden_information is None
    with pytest.raises(ValueError, match='metadata = {"hidden_information": False}'):
        agents.MCTS(game=game)
    declared = type("Declared", (Hands,), {"metadata": {"hidden_information": False}})
    game = declared(face_up=True, dice="python")
    assert mt.record(game, agents.MCTS(0, 5, game=game)).finished


def test_a_false_declaration_is_named():
    declared = type("Declared", (Race,), {"metadata": {"hidden_information": False}})
    assert "hidden_information" in " ".join(mt.traits(declared()).contradictions())
    assert not mt.traits(declared(shown=True)).contradictions()


class Offered(Race):
    def game_state(self):
        raise AssertionError("it must be refused before it is searched")


@pytest.mark.parametrize(
    "make",
    [Offered, lambda: parallel_to_aec(envs.Soccer()), lambda: Phantom(envs.TicTacToe())],
    ids=["offers its state", "converted", "hidden by a wrapper"],
)
def test_a_search_is_refused_however_the_secret_comes(make):
    with pytest.raises(ValueError, match="hidden"):
        agents.MCTS(game=make())


def test_a_search_that_meets_a_secret_through_the_driver_refuses_every_time():
    agent, game = agents.MCTS(game=Race(shown=True)), Race()
    for _ in range(2):
        with pytest.raises(mt.PolicyError, match="hidden"):
            mt.record(game, agent)


def test_a_search_that_peeks_wins_and_its_values_are_kept_from_the_seat():
    game = Race(2)
    cheat = agents.Minimax(game=game, peek=True)
    assert mt.evaluate(game, {"player_1": cheat}, episodes=10).mean["player_1"] == 1
    assert not mt.play(game, cheat, seat="player_1", values=True).view["notes"]
    view = mt.play(game, cheat, seat="player_1", values=True, reveal=True).view
    assert view["notes"] and "shapes" in view["picture"]


def test_a_board_is_not_drawn_whole_when_a_wrapper_hides_part_of_it():
    game = Phantom(envs.TicTacToe())
    views = [mt.play(game, lambda s, a, n=n: n, seat="player_2", seed=0).view for n in (0, 4)]
    assert views[0] == views[1] and views[0]["reveal"] is False


def test_open_moves_are_announced_in_a_game_of_hidden_cards():
    viewer = mt.play(envs.KuhnPoker(), lambda seen, agent: 1, seat="player_1", seed=0)
    assert viewer.view["status"][0].startswith("player_0 chose")


@pytest.mark.parametrize("search", SEARCHES)
def test_after_a_reset_a_search_follows_the_episodes_seed(search):
    game = Hex(2)
    agent = search(seed=1, game=game)
    first, again = ([mt.record(game, agent, seed=n).actions for n in range(6)] for _ in range(2))
    assert first == again and len(set(map(tuple, first))) > 1


class Duel(envs.TurnBased):
    """Each move costs its mover. A 1 wins on the fourth or fifth move; else the game is drawn."""

    def __init__(self, cost, win, loss, charge_last):
        super().__init__(2, spaces.Discrete(6), spaces.Discrete(2))
        self.cost, self.win, self.loss, self.charge_last = cost, win, loss, charge_last

    def start(self):
        self.turn = 0

    def observation(self, agent):
        return self.turn

    def play(self, agent, action):
        self.turn += 1
        paid = dict.fromkeys(self.agents, 0.0)
        if has_won := action == 1 and self.turn > 3:
            paid = {each: self.win if each == agent else self.loss for each in self.agents}
        if is_over := has_won or self.turn == 5:
            self.terminate()
        paid[agent] -= self.cost * (self.charge_last or not is_over)
        return paid


@pytest.mark.parametrize(
    "rules", [(0, 1, 0, True), (0.01, 1, -1, True), (0.01, 1, -1, False), (0.05, 1, 0, True)]
)
def test_the_verdict_of_a_duel_leaves_out_what_the_steps_cost(rules):
    game = Duel(*rules)
    for mine, theirs, verdict in [
        (1, 0, "player_0 wins."),
        (0, 1, "player_1 wins."),
        (0, 0, "It is a draw."),
    ]:
        viewer = mt.play(game, lambda seen, agent, move=theirs: move)
        while viewer.view["controls"]:
            click(viewer, mine)
        assert viewer.view["status"][0].endswith("You win!" if mine else verdict)
        assert viewer.view["tally"] == [mine, 1 - mine - theirs, theirs]
        assert replay(viewer.episode)[0]["news"][-1].endswith(verdict)


def test_with_no_game_to_ask_a_replay_gives_each_agents_return():
    path = mt.record(envs.Nim((1,))).save("nim.json")
    assert replay(mt.Episode.load(path))[0]["news"][-1].endswith("player_0 1, player_1 -1.")


def test_a_turn_with_no_legal_move_is_explained():
    class Stuck(envs.Nim):
        def observe(self, agent):
            seen = super().observe(agent)
            return seen | {"action_mask": 0 * seen["action_mask"]}

    view = mt.play(Stuck()).view
    assert "no legal move" in view["status"][0] and view["status"][1] == "error"
    assert view["controls"] is None


def test_a_policy_forgets_the_moves_that_are_taken_back():
    class Diary:
        def reset(self):
            self.seen = []

        def __call__(self, seen, agent):
            self.seen.append(int(seen["observation"][0]))
            return 0

    viewer = mt.play(Race(6, when=4, shown=True), diary := Diary())
    click(viewer, 1)
    click(viewer, 2)
    viewer.on_undo()
    assert diary.seen == [1]
    viewer.on_new_game()
    assert diary.seen == []
    stepper = mt.step_through(Race(6, when=4, shown=True), {"player_1": diary}, start=5)
    first = diary.seen[0]
    stepper.on_turn(by=-1)
    stepper.on_turn(by=-1)
    stepper.on_turn(by=-1)
    stepper.on_branch(seat=0, action=1, revision=stepper.view["revision"])
    assert diary.seen == [first]
