from itertools import product

import numpy as np
from scipy.special import softmax

from marl_teach import learn
from tests.answers import right, wrong


@right("rewards_to_go")
def by_the_formula(rewards, gamma):
    return [sum(gamma**k * r for k, r in enumerate(rewards[t:])) for t in range(len(rewards))]


@wrong("rewards_to_go", "from-the-start")
def discounts_by_the_clock(rewards, gamma):
    steps = len(rewards)
    return np.array([sum(gamma**k * rewards[k] for k in range(t, steps)) for t in range(steps)])


@wrong("rewards_to_go", "changes-input")
def in_place(rewards, gamma):
    for t in range(len(rewards) - 2, -1, -1):
        rewards[t] += gamma * rewards[t + 1]
    return rewards


@right("estimate_advantages")
def as_a_lambda_return(rewards, values, gamma, lam):
    returns = [values[-1]]
    for reward, value in zip(rewards[::-1], values[:0:-1], strict=True):
        returns.append(reward + gamma * ((1 - lam) * value + lam * returns[-1]))
    return np.array(returns[:0:-1]) - values[:-1]


@wrong("estimate_advantages", "no-bootstrap")
def ends_at_zero(rewards, values, gamma, lam):
    return as_a_lambda_return(rewards, np.concatenate([values[:-1], 0 * values[-1:]]), gamma, lam)


@wrong("estimate_advantages", "lam-only")
def fades_by_lambda(rewards, values, gamma, lam):
    return by_the_formula(rewards + gamma * values[1:] - values[:-1], lam)


def objective(ratio, advantage, clip):
    return np.minimum(ratio * advantage, np.clip(ratio, 1 - clip, 1 + clip) * advantage)


@right("objective_slope")
def numerically(ratio, advantage, clip):
    return (objective(ratio + 1e-4, advantage, clip) - objective(ratio, advantage, clip)) / 1e-4


@wrong("objective_slope", "both-sides")
def flat_outside(ratio, advantage, clip):
    return np.where(abs(ratio - 1) > clip, 0, advantage)


wrong("objective_slope", "objective")(objective)


@right("counterfactual_advantages")
def over_every_joint_action(q, policies, actions):
    result = np.full(q.ndim, q[actions])
    for joint, agent in product(np.ndindex(q.shape), range(q.ndim)):
        if all(joint[other] == actions[other] for other in range(q.ndim) if other != agent):
            result[agent] -= policies[agent][joint[agent]] * q[joint]
    return result


@wrong("counterfactual_advantages", "unweighted")
def plain_mean(q, policies, actions):
    return over_every_joint_action(q, [np.ones(n) / n for n in q.shape], actions)


@wrong("counterfactual_advantages", "everybody-redraws")
def state_value(q, policies, actions):
    value = q
    for policy in reversed(policies):
        value = value @ policy
    return [q[actions] - value] * q.ndim


@wrong("counterfactual_advantages", "not-put-back")
def reuses_one_list(q, policies, actions):
    joint, result = list(actions), [q[actions]] * q.ndim
    for agent, policy in enumerate(policies):
        for joint[agent], probability in enumerate(policy):
            result[agent] -= probability * q[tuple(joint)]
    return result


@wrong("rewards_to_go", "one-array")
def keeps_one_total(rewards, gamma):
    total, stages = 0, []
    for reward in rewards[::-1]:
        total *= gamma
        total += reward
        stages.append(total)
    return stages[::-1]


@wrong("objective_slope", "one-number")
def with_a_plain_if(ratio, advantage, clip):
    return 0 if ratio > 1 + clip else advantage


@wrong("objective_slope", "fixed-clip")
def always_a_fifth(ratio, advantage, clip):
    return numerically(ratio, advantage, 0.2)


@wrong("rewards_to_go", "wrong")
def rows_of_different_lengths(rewards, gamma):
    return [rewards[t:].tolist() for t in range(len(rewards) + 1)]


def trainer(rate=3.0, sign=1, learners=None, bootstrap=1, horizon=None, add=np.add.at, raw=False):
    """PPO with no rescaling of advantages and a critic of means, or with one thing wrong."""

    def train(batch, gamma, seed):
        gamma = gamma if horizon is None else horizon
        rng, team = np.random.default_rng(seed + 100), range(batch.n_agents)
        logits, values = np.zeros((len(team), batch.n_states, 3)), np.zeros(batch.n_states)

        def policies():
            return np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)

        for _ in range(50):
            old, states, actions, rewards = policies(), [batch.reset()[0]], [], []
            for _ in range(batch.max_cycles):
                noise = rng.gumbel(size=(len(team), batch.worlds, 3))
                actions.append((logits[:, states[-1]] + noise).argmax(axis=2).T)
                state, reward, *_ = batch.step(actions[-1])
                states.append(state)
                rewards.append(reward)
            expected = values[np.array(states)]
            expected[-1] *= bootstrap
            gain = as_a_lambda_return(np.array(rewards), expected, gamma, 0.5).ravel()
            s, a = np.ravel(states[:-1]), np.reshape(actions, (-1, len(team)))
            values += np.bincount(s, gain, len(values)) / np.bincount(s, None, len(values)).clip(1)
            for _, i in product(range(4), learners or team):
                p = policies()[i, s]
                ratio = p[range(len(s)), a[:, i]] / old[i, s, a[:, i]]
                weight = sign * rate * numerically(ratio, gain, 0.2) * ratio / len(s)
                add(logits[i], s, weight[:, None] * (np.eye(3)[a[:, i]] - p))
        return (logits if raw else policies()), values

    return train


def add_once(table, rows, changes):
    table[rows] += changes


right("team_ppo")(trainer())
wrong("team_ppo", "downhill")(trainer(sign=-1))
wrong("team_ppo", "one-agent")(trainer(learners=[0]))
wrong("team_ppo", "hardly-moved")(trainer(add=add_once))
wrong("team_ppo", "short-sighted")(trainer(horizon=0, rate=20))
wrong("team_ppo", "values-too-low")(trainer(bootstrap=0))
wrong("team_ppo", "values-too-high")(trainer(horizon=0.9))
wrong("team_ppo", "not-probabilities")(trainer(raw=True))


def by_the_smaller(ratio, advantage, clip):
    return advantage * (objective(ratio, advantage, clip) == ratio * advantage)


def by_the_recipe(slope=by_the_smaller, judge=as_a_lambda_return, divide=np.divide, subtract=1):
    """With the exercise's own settings, and these in place of its formulas."""

    def train(batch, gamma, seed):
        rng = np.random.default_rng(seed)
        logits, values = np.zeros((batch.n_agents, batch.n_states, 3)), np.zeros(batch.n_states)
        for _ in range(60):
            old, states, actions, rewards = softmax(logits, axis=2), [batch.reset()[0]], [], []
            for _ in range(batch.max_cycles):
                noise = rng.gumbel(size=(batch.n_agents, batch.worlds, 3))
                actions.append((logits[:, states[-1]] + noise).argmax(axis=2).T)
                state, reward, *_ = batch.step(actions[-1])
                states.append(state)
                rewards.append(reward)
            gain = judge(np.array(rewards), values[np.array(states)], gamma, 0.7)
            s, gain = np.ravel(states[:-1]), gain.ravel()
            targets, gain = gain + values[s], (gain - gain.mean()) / gain.std(ddof=1)
            for _ in range(4):
                np.add.at(values, s, (targets - values[s]) / len(s))
                for i, a in enumerate(np.concatenate(actions).T):
                    p = softmax(logits[i], axis=1)
                    ratio = divide(p[s, a], old[i, s, a])
                    weight = 3 * slope(ratio, gain, 0.2) * ratio / len(s)
                    np.add.at(logits[i], s, weight[:, None] * (np.eye(3)[a] - subtract * p[s]))
        return softmax(logits, axis=2), values

    return train


def from_the_first_step(rewards, values, gamma, lam):
    errors = rewards + gamma * values[1:] - values[:-1]
    for t in range(len(errors) - 1):
        errors[t] += gamma * lam * errors[t + 1]
    return errors


def with_no_fading(rewards, values, gamma, lam):
    return as_a_lambda_return(rewards, values, gamma, 1 / gamma)


right("team_ppo")(by_the_recipe())
right("team_ppo")(by_the_recipe(lambda ratio, gain, clip: by_the_smaller(ratio, gain, 0.5)))
wrong("team_ppo", "forwards")(by_the_recipe(judge=from_the_first_step))
wrong("team_ppo", "no-fading")(by_the_recipe(judge=with_no_fading))
wrong("team_ppo", "wrong-ratio")(by_the_recipe(divide=lambda new, old: new))
wrong("team_ppo", "one-hot-only")(by_the_recipe(subtract=0))
wrong("team_ppo", "no-ratio")(by_the_recipe(lambda r, gain, c: by_the_smaller(r, gain, c) / r))
wrong("team_ppo", "wrong-clip")(by_the_recipe(lambda r, gain, clip: gain * (r < 1 + clip)))
wrong("team_ppo", "no-clip")(by_the_recipe(lambda ratio, gain, clip: gain))
wrong("team_ppo", "wrong-clip")(by_the_recipe(lambda r, gain, clip: gain * (abs(r - 1) < clip)))


@wrong("team_ppo", "no-sampling")
def plays_its_likeliest_action(batch, gamma, seed):
    policies = np.full((batch.n_agents, batch.n_states, 3), 1 / 3)
    batch.step(policies[:, batch.reset()[0]].argmax(axis=2).T)
    return policies, np.zeros(batch.n_states)


@wrong("team_ppo", "borrowed")
def hands_it_to_the_kit(batch, gamma, seed):
    return learn.ppo(batch, seed=seed, gamma=gamma)
