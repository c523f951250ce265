import re
from itertools import product

from pytest import approx


def mean(score):
    return score.mean["courier_0"]


def claim_the_doctor_finds_nothing(printed):
    assert "Couriers: no faults found" in printed


def claim_random_play_delivers_rarely_and_in_the_big_town_almost_never(
    share_delivered, baseline, big_baseline
):
    assert 0.015 < share_delivered(baseline) < 0.07
    assert share_delivered(big_baseline) < 0.02


def claim_only_the_test_against_random_play_shows_progress(run, run_score):
    assert set(run.curve["mean return"]) == {0}
    assert mean(run_score) > 0.4


def claim_every_seed_beats_the_baseline(recipe):
    assert min(recipe.returns["PPO"]) > max(recipe.returns["random"])


def claim_the_big_town_is_hardly_learnt(sparse_score):
    assert mean(sparse_score) < 0.25


def claim_the_first_tips_are_farmed(tipped, tipped_score, share_delivered):
    assert tipped.curve["mean return"][-1] > 3
    assert share_delivered(tipped_score) < 0.25


def claim_only_the_potential_pays_nothing_for_the_loop(printed):
    earned = re.findall(r"(?:Tipped|SignedTips|Shaped): (\S+)$", printed, re.MULTILINE)
    assert earned == ["+3.0", "+0.6", "+0.0"]


def claim_nothing_can_be_farmed(Shaped):
    """Every way to a state earns the same in tips, and so every loop earns 0.

    This visits each state of the small town, and does not read the game's `potential`.
    """
    game = Shaped()
    game.reset(seed=0)
    agents = game.possible_agents

    def state():
        return tuple(game.place.values()), tuple(game.loaded.values())

    earned, waiting, at_the_end = {state(): [0, 0]}, [state()], []
    while waiting:
        places, loads = here = waiting.pop()
        for agent, (action, game.ice) in product(agents, [(0, 0), (1, 0), (2, 0), (3, 0), (0, 1)]):
            game.place = dict(zip(agents, places, strict=True))
            game.loaded = dict(zip(agents, loads, strict=True))
            game.terminations, game.moves = dict.fromkeys(agents, False), 0
            rewards = game.play(agent, action)
            totals = [earned[here][seat] + rewards[each] for seat, each in enumerate(agents)]
            if game.terminations[agent]:
                real = [1 if each == agent else -1 for each in agents]
                at_the_end += [totals[0] - real[0], totals[1] - real[1]]
                continue
            if state() not in earned:
                earned[state()] = totals
                waiting.append(state())
            assert max(abs(a - b) for a, b in zip(earned[state()], totals, strict=True)) < 1e-9
    assert len(earned) > 2000
    assert at_the_end and at_the_end == approx([0.8] * len(at_the_end))  # whoever wins, and however


def claim_shaping_makes_the_big_town_learnable(shaped_score, sparse_score):
    assert mean(shaped_score) > max(0, mean(sparse_score)) + 0.3


def claim_hiding_the_parcel_stops_learning(forgetful_score, run_score):
    assert mean(forgetful_score) < min(0.3, mean(run_score) - 0.3)


def claim_the_difference_between_seeds_is_not_in_the_evaluation(retested):
    assert sum(retested["worst"]) < sum(retested["best"])


def figure_the_two_intervals_do_not_overlap(retested):
    assert retested["worst"][1] < retested["best"][0]
