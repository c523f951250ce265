"""MADDPG on games whose best play is known."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.learn.deep.networks import seeded
from marl_teach.learn.maddpg import MADDPG, Settings
from marl_teach.learn.toolkit import Collector, Run
from marl_teach.learn.toolkit import monitor as training
from tests.learn.small_games import CashOut, Guess, Pennies, Relay

QUICK = {"rollout": 1, "updates": 2, "minibatch": 64, "hidden": 32}


class Cournot(ParallelEnv):
    """Two firms choose how much to make. With costs of 0 and 3, the equilibrium is 5 and 2."""

    metadata = {}
    possible_agents = ["cheap", "dear"]

    def observation_space(self, agent):
        return spaces.Discrete(1)

    def action_space(self, agent):
        return spaces.Box(0, 8, (1,))

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        price, self.agents = 12 - sum(actions.values())[0], []
        profits = {a: (price - 3 * (a == "dear")) * made[0] for a, made in actions.items()}
        return dict.fromkeys(actions, 0), profits, dict.fromkeys(actions, True), {}, {}


def untrained(game, **keywords):
    run = Run("maddpg", Settings, game, 1, 0, None, False, keywords, 1)
    return run.batch, MADDPG(run, np.random.default_rng(0))


def test_rivals_with_continuous_actions_find_the_equilibrium():
    policy = learn.maddpg(Cournot, 4000, **QUICK).policy
    assert [policy(0, firm)[0] for firm in ("cheap", "dear")] == pytest.approx([5, 2], abs=1)


@pytest.mark.parametrize("critic", ["centralised", "independent"])
def test_agents_may_differ_in_their_spaces_and_leave_early(critic, tmp_path):
    learn.maddpg(Relay, 1200, critic=critic, gamma=0.5, **QUICK).policy.save(tmp_path / "it.npz")
    returns = mt.record(Relay(), learn.load_policy(tmp_path / "it.npz")).returns
    assert returns["sprinter"] == 1 and returns["walker"] > -7  # the middle of its range gets -9


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_it_makes_several_choices_under_a_mask_for_rewards_of_any_size(scale):
    def score(cue, action):
        assert action[0] != 2
        return scale * (float(action[0] == cue) + float(action[1] == 1 - cue))

    mask = (np.int8([1, 1, 0]), np.int8([1, 1]))
    game = Guess(chosen=spaces.MultiDiscrete([3, 2]), score=score, mask=mask)
    assert (
        mt.evaluate(game, learn.maddpg(game, 2400, **QUICK).policy, 10).mean["agent"] == 2 * scale
    )


@pytest.mark.parametrize("time_limit", [True, False])
def test_a_time_limit_is_no_ending(time_limit):
    policy = learn.maddpg(CashOut(time_limit), 2400, tau=1, gamma=0.99, **QUICK).policy
    assert policy(0) == time_limit


@pytest.mark.parametrize("critic", ["centralised", "independent"])
def test_only_a_centralised_critic_reads_what_the_other_agent_saw_and_did(critic):
    batch, learner = untrained(envs.DirectionsBatch(4), critic=critic)
    learner.remember(Collector(batch, 0).collect(lambda batch: learner.act(batch, 0.5), 5))
    now, _, _ = learner.sample()
    others = [now.observations[1].requires_grad_(), now.actions[1].requires_grad_()]
    learner.agents[0].actor_loss(now, 0).sum().backward()
    assert [each.grad is not None for each in others] == [critic == "centralised"] * 2


def test_the_critics_slope_in_its_own_choice_is_what_each_option_is_worth():
    batch, learner = untrained(envs.DirectionsBatch(4), minibatch=8)
    learner.remember(Collector(batch, 0).collect(lambda batch: learner.act(batch, 1), 5))
    speaker, (now, _, _) = learner.agents[0], learner.sample()

    def q(word):
        return speaker.q(speaker.critic, now._replace(actions=[word, now.actions[1]]))

    said = now.actions[0].float().requires_grad_()
    [slope] = torch.autograd.grad(q(said).sum(), said)
    worth = torch.stack([q(word.expand(8, 3)) for word in torch.eye(3)], dim=1)
    assert torch.allclose(slope, worth)


def test_a_word_for_each_thing_is_penalised_less_than_the_same_words_at_random():
    batch, learner = untrained(envs.DirectionsBatch(3), minibatch=3000)
    learner.remember(Collector(batch, 0).collect(lambda batch: learner.act(batch, 1), 1))
    speaker, (now, _, _) = learner.agents[0], learner.sample()

    def penalty(logits):
        speaker.actor = lambda observations: logits
        speaker.q = lambda critic, joint: 0
        return (speaker.actor_loss(now, 1) - speaker.actor_loss(now, 0)).mean()

    word_for_each = 20 * (torch.eye(3).repeat(1000, 1) - 1 / 3)
    with seeded(0):
        assert penalty(word_for_each) < penalty(torch.zeros(3000, 3)) - 0.05


def test_a_box_action_is_not_penalised_for_habit():
    usual, without = (learn.maddpg(Cournot, 256, habit=habit, **QUICK).policy for habit in (3, 0))
    assert usual(0, "cheap") == without(0, "cheap")


def test_a_seed_repeats_a_run_and_leaves_pytorch_alone():
    before = torch.get_rng_state()
    runs = [learn.maddpg(envs.TagBatch(4, max_cycles=3), 12, seed, **QUICK) for seed in (1, 1, 2)]
    first, again, other = (run.policy.actors[0].network.parameters.tolist() for run in runs)
    assert first == again != other and torch.equal(before, torch.get_rng_state())


def test_in_a_zero_sum_game_the_policy_stays_mixed():
    game = envs.MatrixGame("matching_pennies", rounds=1)
    policy, (seen, _) = learn.maddpg(game, 64, **QUICK).policy, game.reset()
    assert len(policy.probabilities(seen["player_0"], "player_0")) == 2


def test_an_interrupt_keeps_what_was_learnt(monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(training.Monitor, "record", stop)
    with pytest.raises(KeyboardInterrupt):
        learn.maddpg(envs.Signalling(), seconds=1000, **QUICK)
    result = learn.last_interrupted()
    assert result.interrupted and mt.record(envs.Signalling(), result.policy).returns


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (envs.TicTacToe, {}, "take turns.*learn.ppo"),
        (envs.SpreadBatch(1, N=60), {}, "too large"),
        (envs.Signalling, {"critic": "both"}, "'centralised' or 'independent'"),
        (envs.Signalling, {"tau": 2}, "tau is a number"),
        (envs.Signalling, {"updates": 0}, "updates is a whole number"),
        (envs.Signalling, {"lr": 0.1}, "no setting 'lr'"),
    ],
)
def test_what_does_not_suit_is_refused(env, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        learn.maddpg(env, **settings)


def test_rivals_who_are_paid_one_and_nothing_keep_their_mixed_strategy():
    assert len(learn.maddpg(Pennies, 64, **QUICK).policy.probabilities(0, "even")) == 2
