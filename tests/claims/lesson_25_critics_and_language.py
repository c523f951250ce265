import numpy as np
import pytest
import torch


def claim_every_pair_beats_a_guess_and_some_stop_near_80_percent(plain):
    scores = np.array(plain.returns["REINFORCE"])
    assert scores.min() > 0.5 and scores.max() > 0.95
    assert (abs(scores - 0.8) < 0.03).any()


def claim_in_the_worst_pair_two_things_share_a_word(plain, understood):
    worst = min(plain.policies["REINFORCE"], key=understood)
    assert len(set(worst.sender.argmax(1).tolist())) < 5


def claim_neither_of_the_worst_pair_gains_by_changing_alone(plain, understood):
    worst = min(plain.policies["REINFORCE"], key=understood)
    says, guesses = worst.sender.softmax(1), worst.receiver.softmax(1)
    best_sender = guesses.max(0).values.mean()  # for each meaning, the word that most often gets it
    best_receiver = says.max(0).values.sum() / len(says)  # for each word, its likeliest meaning
    assert max(best_sender, best_receiver) < understood(worst) + 0.05


def claim_an_entropy_bonus_and_spare_words_both_help(plain, cures):
    assert min(cures.mean.values()) > plain.mean["REINFORCE"]


def claim_strangers_do_about_as_well_as_a_guess(cross, strangers):
    assert cross.diagonal().mean() > 0.9
    assert strangers.mean() == pytest.approx(0.2, abs=0.15)


def claim_with_no_luck_the_two_critics_do_equally_well(harvests):
    calm = harvests[0].mean
    assert calm["centralised"] == pytest.approx(calm["independent"], abs=0.05)


def claim_a_centralised_critic_subtracts_the_neighbours_luck(harvests):
    stormy = harvests[20]
    noise = {kind: np.mean([f.noise for f in each]) for kind, each in stormy.policies.items()}
    assert stormy.mean["centralised"] > stormy.mean["independent"] + 0.12
    assert 8 < noise["independent"] < 15 and noise["centralised"] < 2


def claim_an_argmax_has_no_gradient(printed):
    assert "RuntimeError: element 0 of tensors does not require grad" in printed


def claim_gumbel_softmax_draws_from_the_policy_and_has_a_gradient(draws, logits, worth):
    assert torch.allclose(draws.mean(0), logits.softmax(0), atol=0.02)
    again = torch.nn.functional.gumbel_softmax(logits.expand(10_000, 3), hard=True)
    [gradient] = torch.autograd.grad((again @ worth).mean(), logits)
    assert gradient.sign().tolist() == [-1, 1, -1]


def claim_ddpg_does_about_as_well_as_no_language(race):
    assert race.mean["DDPG"] == pytest.approx(race.mean["no language"], abs=3)


def claim_maddpg_is_between_no_language_and_told(race):
    assert race.mean["no language"] + 0.5 < race.mean["MADDPG"] < race.mean["told"] - 1
    assert race.mean["MADDPG"] > race.mean["DDPG"]


def claim_the_full_versions_listener_arrives_and_ours_often_does_not(arrivals):
    assert arrivals["learn.maddpg"] > 0.8
    assert arrivals["our best MADDPG"] < 0.9
    assert arrivals["no language"] < 0.5 and arrivals["told"] > 0.9


def claim_in_the_last_game_the_listener_obeys_each_word_even_a_lie(full, goals, world):
    words = [full.policy(colour, "speaker_0") for colour in goals.values()]
    for landmark, word in enumerate(words):
        seen, _ = world.reset(seed=3)
        while world.agents:
            move = full.policy(seen["listener_0"], "listener_0")
            seen, *_ = world.step({"speaker_0": word, "listener_0": move})
        distances = np.linalg.norm(seen["listener_0"][2:8].reshape(3, 2), axis=1)
        assert distances[landmark] < 0.4
