"""VDN and QMIX: their targets and mixers, and what they make of games with known values."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.envs.base.masks import options_of
from marl_teach.learn.deep.networks import seeded
from marl_teach.learn.qmix import PaperSettings, QMIXMixer, TeamLearner, lambda_returns
from marl_teach.learn.toolkit import Collector, EpisodeBuffer, QNetwork, Run, epsilon_greedy
from marl_teach.learn.toolkit.encoding import Decoder
from marl_teach.runtime.notebook import quietly
from tests.learn.deep.test_mappo import Cue
from tests.learn.deep.test_memory import ComingAndGoing
from tests.learn.small_games import CashOut, Pennies

QUICK = {"hidden": 16, "worlds": 8, "rollout": 16, "epochs": 3, "minibatches": 2}
QUICK |= {"learning_rate": 0.02}


class Handover(ParallelEnv):
    """One agent takes 1 now, or leaves 4 for another, who joins later and may not play action 0."""

    metadata = {}
    possible_agents = ["early", "late"]

    def observation_space(self, agent):
        return spaces.Discrete(1 if agent == "early" else 2)

    def action_space(self, agent):
        return spaces.Discrete(2 if agent == "early" else 3)

    def reset(self, seed=None, options=None):
        self.agents = ["early"]
        return {"early": 0}, {"early": {}}

    def step(self, actions):
        [(agent, action)] = actions.items()
        if agent == "late":
            assert action != 0
            self.agents = []
            return {agent: 0}, {agent: 4 * self.left * (action == 2)}, {agent: True}, {}, {}
        self.agents, self.left = ["late"], action
        infos = {"late": {"action_mask": np.int8([0, 1, 1])}}
        return {"late": action}, {agent: 1 - action}, {agent: True, "late": False}, {}, infos


@pytest.mark.parametrize("lam", [0, 0.6, 1])
def test_a_lambda_return_is_a_weighted_mean_of_n_step_returns(lam):
    rewards, values = np.random.default_rng(0).normal(size=(2, 7))
    goes_on = np.array([1, 1, 0, 0, 1, 1, 1])
    expected = []
    for t, last in enumerate([2, 2, 2, 3, 6, 6, 6]):
        n_step = [
            rewards[t : t + n] @ 0.9 ** np.arange(n) + 0.9**n * values[t + n - 1]
            for n in range(1, last - t + 2)
        ]
        weights = [(1 - lam) * lam**n for n in range(last - t)] + [lam ** (last - t)]
        expected.append(np.dot(weights, n_step))
    got = lambda_returns(*map(torch.tensor, (rewards, values, goes_on)), 0.9, lam)
    assert got.numpy() == pytest.approx(expected)


@pytest.mark.parametrize("agents", [1, 2, 7])
def test_the_mixer_is_monotonic_whatever_its_weights(agents):
    with seeded(agents):
        mixer, q_values = QMIXMixer(agents, 5), (3 * torch.randn(200, agents)).requires_grad_()
        for parameter in mixer.parameters():
            parameter.data.normal_()
        mixer(q_values, torch.randn(200, 5)).sum().backward()
    assert (q_values.grad >= 0).all() and q_values.grad.any()


def test_vdn_learns_the_best_sum_that_fits_the_two_step_game():
    policy = learn.vdn(envs.TwoStep, 4000, epsilon=1, gamma=1, **QUICK).policy
    tables = [
        np.add.outer(policy.outputs(state, "agent_0"), policy.outputs(state, "agent_1"))
        for state in np.eye(3)
    ]
    least_squares = [[[7, 7], [6.5, 6.5]], [[7, 7], [7, 7]], [[-1.5, 2.5], [2.5, 6.5]]]
    assert np.array(tables) == pytest.approx(np.array(least_squares), abs=0.5)


def test_qmix_finds_what_no_sum_can_show():
    policy = learn.qmix(envs.TwoStep, 5000, epsilon=1, **QUICK).policy
    assert mt.record(envs.TwoStep(), policy).returns == {"agent_0": 8, "agent_1": 8}


def test_the_papers_qmix_finds_it_too():
    quicker = {"learning_rate": 0.005, "updates": 0.5, "target_every": 25, "hidden": 16}
    result = learn.qmix(envs.TwoStep, 1600, replay=True, epsilon=1, worlds=8, **quicker)
    assert result.method == "QMIX"
    assert mt.record(envs.TwoStep(), result.policy).returns == {"agent_0": 8, "agent_1": 8}


def test_the_quick_default_is_called_pqn():
    result = learn.vdn(envs.TwoStep, 8, worlds=2, hidden=8)
    assert result.method == result.policy.__name__ == "PQN-VDN"
    assert learn.iql(envs.TwoStep, 8, worlds=2, hidden=8).method == "PQN-IQL"


def recurrent_team(rng):
    """An untrained QMIX whose target networks differ, and short rollouts that it has played."""
    keywords = {"replay": True, "worlds": 2, "hidden": 8, "memory": True}
    run = Run("qmix", PaperSettings, ComingAndGoing, 1, 0, None, False, keywords, 1)
    network, size = QNetwork(run, [0, 1], last_action=True), run.batch.state_size
    team = TeamLearner([network], QMIXMixer(2, size, 4, False, 5), size, run.settings)
    for parameter in [*team.online.parameters(), *team.target.parameters()]:
        parameter.data.normal_(std=0.5)
    collector = Collector(run.batch, 0, states=True)
    return team, [
        collector.collect(lambda batch: epsilon_greedy([network], batch, 0.5, rng), 3)
        for _ in range(12)
    ]


def mixed_by_hand(mixer, values, state):
    w = {name: each.numpy() for name, each in mixer.state_dict().items()}

    def two_layers(name):
        hidden = np.maximum(w[f"{name}.0.weight"] @ state + w[f"{name}.0.bias"], 0)
        return w[f"{name}.2.weight"] @ hidden + w[f"{name}.2.bias"]

    x = values @ abs(two_layers("weights_1")).reshape(2, -1)
    x = x + w["biases_1.weight"] @ state + w["biases_1.bias"]
    return np.where(x > 0, x, np.expm1(x)) @ abs(two_layers("weights_2")) + two_layers("bias_2")[0]


def test_the_papers_loss_is_the_one_computed_by_hand():
    with seeded(0) as rng:
        team, rollouts = recurrent_team(rng)
    online, target = team.online[0].to_numpy(), team.target[0].to_numpy()

    def step(network, observations, hidden):
        return network.step(np.hstack([last_actions, observations, np.eye(2)]), hidden)

    errors = {}  # of each episode, by its first observation
    for world in range(2):
        episode = None
        for r, at in ((r, (t, world)) for r in rollouts for t in range(3)):
            if episode is None:
                episode = errors[r.observations[at][0, 0]] = []
                ours, theirs = np.zeros((2, 2, 8))
                last_actions = np.zeros((2, team.networks[0].decoder.options))
            playing, staying = r.valid[at], r.next_acting[at] | r.truncated[at]
            q, after = step(online, r.observations[at], ours)
            ours[playing] = after[playing]
            theirs[playing] = step(target, r.observations[at], theirs)[1][playing]
            actions = r.actions[at][:, 0].astype(int)
            last_actions[playing] = np.eye(last_actions.shape[1])[actions[playing]]
            best = step(online, r.next_observations[at], ours)[0].argmax(1)
            next_q = step(target, r.next_observations[at], theirs)[0][[0, 1], best] * staying
            future = mixed_by_hand(team.target[1], next_q, r.next_states[at]) * staying.any()
            taken = q[[0, 1], actions] * playing
            q_tot = mixed_by_hand(team.mixer, taken, r.states[at])
            episode.append(r.rewards[at].mean() + 0.99 * future - q_tot)
            episode = episode if r.next_acting[at].any() else None

    for rollout in rollouts:
        team.buffer.add(rollout)
    drawn = team.buffer.sample(32, np.random.default_rng(1))
    assert drawn.truncated.any() and drawn.terminated.any() and not drawn.valid[-1].any(1).all()
    expected = np.concatenate([errors[first] for first in drawn.observations[0, :, 0, 0]])
    q_values, hidden = team.networks[0].unroll(drawn)
    loss = team.loss([q_values], team.targets(drawn, 0, [hidden]), drawn)
    assert loss.item() == pytest.approx(np.mean(expected**2), rel=1e-4)


def test_hidden_states_carry_across_rollouts_and_start_afresh_for_latecomers():
    with seeded(0) as rng, torch.no_grad():
        team, rollouts = recurrent_team(rng)
        [network] = team.networks
        q_values = np.concatenate([network.unroll(each)[0] for each in rollouts])
        next_q = np.concatenate([network.next_q_values(each) for each in rollouts])
    goes_on = np.concatenate([each.next_acting for each in rollouts])[:-1]
    assert next_q[:-1][goes_on] == pytest.approx(q_values[1:][goes_on], abs=1e-5)


def test_a_long_episode_is_kept_in_pieces_and_old_ones_are_dropped_whole():
    with seeded(0) as rng, torch.no_grad():
        team, rollouts = recurrent_team(rng)
        buffer, [network], expected = EpisodeBuffer(capacity=20, sequence=2), team.networks, {}
        for each in rollouts:
            buffer.add(each)
            q_values = network.unroll(each)[0].numpy()[each.valid]
            expected |= dict(zip(each.observations[each.valid][:, 0], q_values, strict=True))
        drawn = buffer.sample(200, rng)
        q_values = network.unroll(drawn)[0].numpy()[drawn.valid]
    seen = drawn.observations[drawn.valid][:, 0]
    assert len(drawn.valid) == 2 and 15 < len(set(seen)) <= 40
    assert q_values == pytest.approx(np.array([expected[x] for x in seen]), abs=1e-5)


REPLAYED = {"replay": True, "updates": 0.25, "target_every": 10, "steps": 2500}


@pytest.mark.parametrize(
    ("trainer", "keywords"),
    [
        ("iql", {"steps": 8000, "rollout": 8, "epochs": 2, "minibatches": 2}),
        ("vdn", REPLAYED),
        ("qmix", {"steps": 6000, "rollout": 8, "epochs": 2, "minibatches": 2}),
        ("dqn", {"steps": 3000, "updates": 8, "target_every": 8}),
        ("dqn", {"steps": 3000, "updates": 8, "target_every": 8, "replay": False}),
    ],
)
def test_a_cue_is_remembered_and_training_can_go_on(trainer, keywords, tmp_path):
    train, game = getattr(learn, trainer), Cue()
    with quietly():
        result = train(game, memory=True, hidden=16, learning_rate=0.01, **keywords)
        loaded = learn.load_policy(result.policy.save(tmp_path / "policy.npz"))
        later = train(game, init=loaded, checkpoints=2, **keywords | {"steps": 300})
    assert later.policy.recurrent and len(later.checkpoints) == 2
    for agent in game.possible_agents:
        for cue in (0, 1):
            loaded.reset()
            actions = [loaded(np.float32([x]), agent) for x in (2 * cue - 1, 0, 0, 0)]
            assert actions[-1] == cue


class Echo(ParallelEnv):
    """The second action is paid for repeating the first, which the agent is never shown."""

    metadata = {"cooperative": True}
    possible_agents = ["agent_0", "agent_1"]

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(3, start=5)

    def reset(self, seed=None, options=None):
        self.agents, self.first = self.possible_agents[:], None
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions):
        over = self.first is not None
        repeats = np.mean([actions[a] == self.first[a] for a in actions]) if over else 0
        self.agents, self.first = [] if over else self.agents, actions
        return tuple(dict.fromkeys(actions, each) for each in (1, repeats, over, False, {}))


@pytest.mark.parametrize("keywords", [{"last_action": True}, REPLAYED])
def test_an_agent_is_shown_its_own_last_action(keywords, tmp_path):
    keywords = {"memory": True, "hidden": 16, "learning_rate": 0.01, "epsilon": 1} | keywords
    result = learn.vdn(Echo, **keywords | {"steps": 2000})
    policy = learn.load_policy(result.policy.save(tmp_path / "policy.npz"))
    for action in (5, 6, 7):
        policy.reset()
        policy.follow(0, "agent_0", action)
        assert policy.hidden_state("agent_0").shape == (16,)
        assert policy(1, "agent_0") == action
    with pytest.raises(ValueError, match="init has last_action=True"):
        learn.vdn(Echo, 8, init=policy, last_action=False)


def test_a_last_action_without_memory_is_refused():
    with pytest.raises(ValueError, match="Add memory=True"):
        learn.vdn(Echo, 8, last_action=True)


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 5]]),
        spaces.Dict(b=spaces.MultiBinary(2), a=spaces.Tuple([spaces.Discrete(3, start=-1)] * 2)),
    ],
)
def test_a_last_action_of_several_choices_has_a_1_for_each(space):
    decoder = Decoder(space)
    for row in decoder.random(np.ones((20, decoder.options)), np.random.default_rng(0)):
        one_hot = decoder.one_hot(options_of(space, decoder(row)))
        assert [one_hot[choice].argmax() for choice in decoder.slices] == row.tolist()
        assert one_hot.sum() == len(row)


def test_the_last_action_is_the_same_alone_in_a_batch_and_in_a_fixed_seat():
    policy = learn.vdn(Echo, 8, memory=True, last_action=True, hidden=8, share=False).policy
    for actor in policy.actors:  # from now on, it plays the action after its last
        actor.network.step = lambda inputs, hidden: (np.roll(inputs[:, :3], 1, axis=1), hidden)
    assert [policy(0, "agent_0") for _ in range(4)] == [5, 6, 7, 5]

    played = []

    class Watched(Echo):
        def step(self, actions):
            played.append(actions["agent_0"])
            return super().step(actions)

    batch = Run("vdn", PaperSettings, Watched, 1, 0, None, False, {"worlds": 1}, 1).batch
    collector, rng = Collector(batch, 0), np.random.default_rng(0)
    played.clear()
    collector.collect(lambda batch: policy.act(batch, rng), 4)
    assert played == [5, 6, 5, 6]

    keywords = {"worlds": 1, "fixed": {"agent_0": policy}}
    batch = Run("vdn", PaperSettings, Watched, 1, 0, None, False, keywords, 1).batch
    collector = Collector(batch, 0)
    played.clear()
    collector.collect(lambda batch: batch.random_actions(rng), 4)
    assert played == [5, 6, 5, 6]


def test_replay_trains_beside_a_fixed_agent():
    keywords = {"replay": True, "memory": True, "hidden": 8, "updates": 0.2, "worlds": 4}
    seen = []
    result = learn.qmix(
        ComingAndGoing, 100, fixed={"agent_0": None}, callback=seen.append, **keywords
    )
    assert seen and np.isfinite(result.curve["TD loss"][-1])


def test_with_no_mixer_each_agent_values_the_whole_reward():
    policy = learn.iql(envs.TwoStep, 4000, epsilon=1, gamma=1, **QUICK).policy
    assert policy.outputs(np.eye(3)[1], "agent_1") == pytest.approx([7, 7], abs=0.5)
    assert policy.outputs(np.eye(3)[2], "agent_1") == pytest.approx([0.5, 4.5], abs=0.7)


def test_a_time_limit_is_not_an_ending():
    policy = learn.vdn(CashOut, 4000, gamma=0.8, **QUICK).policy
    assert policy.outputs(0) == pytest.approx([3, 1 / (1 - 0.8)], abs=0.15)


def test_agents_may_differ_and_come_and_go():
    policy = learn.vdn(Handover, 2000, epsilon=1, gamma=0.9, **QUICK).policy
    assert policy.outputs(0, "early") == pytest.approx([1 / 2, 0.9 * 4 / 2], abs=0.1)


def test_only_the_seed_decides_a_run_in_a_batch():
    def values(seed):
        policy = learn.qmix(envs.SpreadBatch(4), 100, seed, hidden=8, epochs=1).policy
        return policy.outputs(np.ones(18), "agent_1").tolist()

    assert values(0) == values(0) != values(1)


@pytest.mark.parametrize(
    ("game", "said"),
    [
        (envs.TicTacToe, "take turns.*learn.dqn"),
        (envs.MatrixGame("matching_pennies"), "zero-sum.*learn.dqn"),
        (envs.MatrixGame([[(3, -1), (0, 0)], [(0, 0), (2, -1)]]), "opposed sides"),
        (Pennies, "opposed sides.*even, odd"),
        (envs.Tag, "opposed sides"),
        ("mpe/simple_adversary-v3", "opposed sides"),
        ("Pendulum-v1", "learn.ppo"),
    ],
)
def test_a_game_that_does_not_suit_is_refused(game, said):
    with pytest.raises(ValueError, match=said):
        learn.qmix(game, worlds=2)


@pytest.mark.parametrize("game", [envs.Spread, envs.Foraging, "lbforaging:Foraging-5x5-2p-1f-v3"])
def test_agents_with_rewards_of_their_own_can_be_a_team(game):
    assert learn.vdn(game, 8, worlds=2, hidden=8).steps == 8


@pytest.mark.extras
@pytest.mark.deep
def test_the_defaults_learn_to_forage():
    policy = learn.vdn(envs.ForagingBatch(128, size=5, foods=1), 150_000).policy
    assert (
        mt.evaluate(envs.Foraging(size=5, foods=1), policy, 30).team.mean > 0.6
    )  # random: under 0.1
