"""The kitchen: scripted games with exact results, its layouts, its batch, and the scripted cook."""

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test
from pettingzoo.utils import parallel_to_aec

import marl_teach as mt
from marl_teach import agents, envs, learn
from marl_teach.checks.support import trained_cooks
from marl_teach.drawing import paint
from marl_teach.learn.toolkit import as_batch

LETTERS = "UDRL.I"  # the actions, in order
ISLAND = ["XXPXXXX", "XO1SX2X", "XXDXXXX"]  # the first cook has everything beside it
CLASSIC = ["cramped_room", "coordination_ring", "forced_coordination"]


def play(layout, first, second=""):
    """The game after each cook's letters, and each step's reward and both shaped rewards."""
    env = envs.Kitchen(layout)
    env.reset()
    length, log = max(len(first), len(second)), []
    for pair in zip(first.ljust(length, "."), second.ljust(length, "."), strict=True):
        rewards = env.step(dict(zip(env.agents, map(LETTERS.index, pair), strict=True)))[1]
        assert rewards["cook_0"] == rewards["cook_1"]
        log.append([rewards["cook_0"], *env.shaped_rewards()])
    return env, np.array(log)


def seen(layout, first, second=""):
    env, _ = play(layout, first, second)
    return env.read(env.state())


FILL = "LIUI" * 3


def test_one_soup_pays_both_cooks_20_and_its_steps_are_shaped_for_the_one_who_took_them():
    env, log = play(ISLAND, FILL + "DIU" + "." * 16 + "IRI")
    paid = {step: row.tolist() for step, row in enumerate(log) if row.any()}
    assert paid == dict.fromkeys([3, 7, 11, 13], [0, 3, 0]) | {31: [0, 5, 0], 33: [20, 0, 0]}
    assert env.served == 1
    me, _, contents = env.read(env.state())
    assert me == ((1, 2), 2, 0) and not any(contents.values())


def test_soup_can_be_taken_20_steps_after_the_third_onion_and_no_sooner():
    assert seen(ISLAND, FILL + "DIU" + "." * 15 + "I")[0].held == 2
    assert seen(ISLAND, FILL + "DIU" + "." * 16 + "I")[0].held == 3
    assert seen(ISLAND, FILL + "." * 60)[2][0, 2] == 23  # it does not burn
    assert seen(ISLAND, "LIUI" * 2 + "." * 60)[2][0, 2] == 2  # nor cook before it is full


@pytest.mark.parametrize(
    ("letters", "held", "in_pot"),
    [
        (FILL + "LIUI", 1, 8),  # a fourth onion
        ("LIRI", 1, 0),  # an onion at the hatch
        ("DIRI", 2, 0),  # an empty dish there
        ("LIDI", 1, 0),  # a dish with full hands
        ("DILI", 2, 0),
        (FILL + "." * 30 + "I", 0, 23),  # soup with no dish
    ],
)
def test_what_cannot_be_done_changes_nothing(letters, held, in_pot):
    env, log = play(ISLAND, letters)
    me, _, contents = env.read(env.state())
    assert (me.held, contents[0, 2]) == (held, in_pot)
    assert not log[-1].any()


def test_only_a_dish_that_is_needed_is_shaped():
    assert not play(ISLAND, "DI")[1].any()
    room = ["XPXXX", "O1 2S", "XDXDX"]
    assert play(room, "LIUIDI", "....DI")[1][-1].tolist() == [0, 3, 0]  # one pot needs one dish
    assert not play(room, "LIUIDI", "DIUI")[1][-1].any()  # there is one on a counter


@pytest.mark.parametrize(
    ("row", "first", "second", "columns"),
    [
        ("O1 2 D", "R", "L", (1, 3)),  # the same cell
        ("O12  D", "R", "L", (1, 2)),  # a swap
        ("O12  D", "R", ".", (1, 2)),  # somebody standing there
        ("O12  D", "R", "U", (1, 2)),  # or blocked there
        ("O12  D", "R", "R", (2, 3)),  # following is allowed
    ],
)
def test_collisions(row, first, second, columns):
    me, other, _ = seen(["XXPXXX", row, "XXSXXX"], first, second)
    assert (me.cell[1], other.cell[1]) == columns
    assert (me.direction, other.direction) == (2, LETTERS.index(second) % 4)


def test_a_counter_holds_one_thing_and_the_first_cook_acts_first():
    wall = ["XXXPX", "O1X2D", "XXXSX"]
    me, other, contents = seen(wall, "LIRI", "..LI")  # put down and picked up in one step
    assert (me.held, other.held, contents[1, 2]) == (0, 1, 0)
    me, other, contents = seen(wall, "LIRI", "RILI")
    assert (me.held, other.held, contents[1, 2]) == (0, 2, 1)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("ring", "layout is one of"),
        (7, "layout is one of"),
        (["XXPXX", "O1?2D", "XXSXX"], "cannot have '\\?'"),
        (["XXPXX", "O1  D", "XXSXX"], "has one 2"),
        (["XXPXX", "O1 2D", "XXSX"], "Row 3 .* has 4 cells"),
        (["XXPXX", "O1 2D", "X SXX"], "Row 3 .* floor at the edge"),
        (["X" * 16] * 3, "at most 15"),
        (["XXXXX", "O1 2D", "XXSXX"], "No soup .* no pot"),
        (["XXPXX", "O1 2D", "XXXXS"], "No soup .* reach the hatch"),
        (["XXXXPX", "O1XX2D", "XXXXSX"], "No soup .* pass things"),
        (["XPDSDX", "D2 1 O", "XDDDDX"], "No soup .* pass things"),  # neither can get past
    ],
)
def test_a_bad_layout_is_explained(layout, message):
    with pytest.raises(ValueError, match=message):
        envs.Kitchen(layout)


def test_a_layout_may_be_one_indented_text_with_dots():
    typed = """
        XXPXX
        O..2O
        X1..X
        XDXSX
    """
    assert play(typed, "UI")[0].text() == play("cramped_room", "UI")[0].text()


@pytest.mark.parametrize("layout", CLASSIC)
def test_the_batch_is_the_single_game_in_every_world(layout):
    rng, cook = np.random.default_rng(0), agents.ScriptedCook(layout, seed=0)
    batch, games = envs.KitchenBatch(3, layout, max_steps=150), []
    observations, _ = batch.reset(seed=0)
    start = observations.copy()
    for _ in range(3):
        games.append(envs.Kitchen(layout, max_steps=150))
        games[-1].reset()
    for step in range(1, 151):
        actions = np.array([list(map(cook, both, batch.possible_agents)) for both in observations])
        actions = np.where(rng.random((3, 2)) < 0.15, rng.integers(6, size=(3, 2)), actions)
        observations, rewards, terminated, truncated, _ = batch.step(actions)
        assert not terminated.any() and (truncated == (step == 150)).all()
        for world, env in enumerate(games):
            result = env.step(dict(zip(env.agents, actions[world], strict=True)))
            for own, whole in zip(
                result, (observations, rewards, terminated, truncated), strict=False
            ):
                assert np.array_equal(list(own.values()), whole[world])
            assert np.array_equal(env.shaped_rewards(), batch.shaped_rewards()[world])
    assert sum(env.served for env in games) > 0
    observations, rewards, _, truncated, _ = batch.step(actions)
    assert np.array_equal(observations, start) and not rewards.any() and not truncated.any()


def test_it_keeps_to_the_api():
    parallel_api_test(pettingzoo.make("parallel", "marl_teach/kitchen-v0", max_steps=40))
    assert not mt.diagnose(lambda: envs.Kitchen(max_steps=6), steps=60).findings


def test_the_picture_offers_every_action_and_says_what_is_there():
    env, _ = play(ISLAND, FILL + "DI")
    shapes = env.scene("cook_0").shapes
    assert {shape.action for shape in shapes} == {None, 0, 5, 2, 3, 4}  # it faces down already
    labels = {shape.label for shape in shapes}
    assert {"pot of soup, ready in 17", "cook_0, facing down, with a dish"} <= labels
    assert sorted(env.keys.values()) == list(range(6)) and env.idle_action == env.keys["."]
    assert paint(env.scene()).std() > 0


def test_shaping_is_learnt_from_and_is_in_no_score():
    def train(game, **more):
        return learn.ppo(game, steps=400, show=False, rollout=20, **more)

    short = {"layout": ISLAND, "max_steps": 20}  # too short for any soup
    observation = envs.Kitchen(**short).reset()[0]["cook_0"]
    for game, more in [
        (envs.KitchenBatch(10, **short), {}),
        (envs.KitchenBatch(10, **short), {"fixed": {"cook_1": None}}),
        (envs.Kitchen(**short), {"worlds": 10}),
    ]:
        shaped, plain = train(game, **more), train(game, shaping=0, **more)
        assert shaped.curve["mean return"] == [0, 0] and not any(shaped.score.means.values())
        outputs = [each.policy.outputs(observation, "cook_0") for each in (shaped, plain)]
        assert not np.allclose(*outputs)
    with pytest.raises(TypeError, match="shaped_rewards"):
        learn.ppo(envs.SpreadBatch(2), steps=10, shaping=0.5)


@pytest.mark.parametrize(("convert", "turns"), [(lambda game: game, 1), (parallel_to_aec, 2)])
def test_a_trainer_is_given_each_shaped_reward_once(convert, turns):
    batch, given = as_batch([convert(envs.Kitchen(ISLAND, max_steps=len(FILL)))]), []
    batch.reset(seed=0)
    for letter in FILL:
        for _ in range(turns):
            batch.step(np.array([[[LETTERS.index(letter)], [LETTERS.index(".")]]]))
            given.append(batch.shaped_rewards()[0].tolist())
    assert batch.over.all() and np.sum(given, axis=0).tolist() == [9, 0]  # three onions
    assert given[4 * turns - 1] == [3, 0]


TYPED = [
    ["XXXPX", "O1X2D", "XXXSX"],  # one counter for everything that is passed
    ["XXXPX", "S1X2D", "XXXOX"],  # soup is passed
    ["XXPXX", "O1 2D", "XXXSX"],  # a corridor
    ["XXXXX", "O1P2D", "XXXSX"],  # only the pot is shared
    ["XXXPPXXX", "X..2...X", "D.XXXX.S", "X..1...X", "XXXOOXXX"],
]


@pytest.mark.parametrize("layout", CLASSIC + TYPED)
def test_scripted_cooks_serve_soup_in_any_layout(layout):
    env = envs.Kitchen(layout, max_steps=200)
    assert mt.record(env, agents.ScriptedCook(layout), seed=0).returns["cook_0"] >= 40


def test_a_scripted_cook_keeps_to_its_habit():
    layout = "coordination_ring"

    def moves_and_items(habit):
        env, cook = envs.Kitchen(layout, max_steps=150), agents.ScriptedCook(layout, habit, seed=0)
        other = agents.ScriptedCook(layout, seed=0)
        observations, _ = env.reset()
        history = []
        while env.agents:
            history.append(env.read(observations["cook_0"])[0])
            pair = zip(env.agents, (cook, other), strict=True)
            observations, *_ = env.step({a: policy(observations[a], a) for a, policy in pair})
        angles = np.unwrap([np.arctan2(me.cell[0] - 2, me.cell[1] - 2) for me in history])
        return (angles[-1] - angles[0]) / (2 * np.pi), {me.held for me in history}

    assert moves_and_items("clockwise")[0] > 3 and moves_and_items("anticlockwise")[0] < -3
    assert moves_and_items("onions")[1] == {0, 1} and moves_and_items("serving")[1] == {0, 2, 3}
    with pytest.raises(ValueError, match="habit is one of"):
        agents.ScriptedCook(layout, "lazy")
    with pytest.raises(ValueError, match="another layout"):
        agents.ScriptedCook(layout)(envs.Kitchen("cramped_room").reset()[0]["cook_0"], "cook_0")


def test_lesson_30s_quick_scores_are_those_of_evaluate():
    network, env = trained_cooks.population()["seed 5"][-1], envs.Kitchen()

    def likeliest(observation, agent):
        return int(network.outputs(observation, agent).argmax())

    def stands(observation, agent):
        return 4

    table = trained_cooks.score_table([likeliest, network], [likeliest, stands], episodes=1)
    assert table[0, 0] == mt.evaluate(env, likeliest, episodes=1).team.mean > 200
    assert table[1, 0] > 200 and table[:, 1].max() < 100
