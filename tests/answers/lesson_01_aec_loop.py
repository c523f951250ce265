import numpy as np

import marl_teach as mt
from tests.answers import right, wrong


@right("legal_moves")
def with_a_loop(observation):
    return [n for n, allowed in enumerate(observation["action_mask"]) if allowed]


@wrong("legal_moves", "mask-values")
def the_mask_itself(observation):
    return list(observation["action_mask"])


@wrong("legal_moves", "not-a-list")
def nonzero(observation):
    return np.nonzero(observation["action_mask"])


@right("gym_return")
def with_a_break(env, policy, seed):
    observation, rewards = env.reset(seed=seed)[0], []
    while True:
        observation, reward, *flags, _ = env.step(policy(observation, "agent"))
        rewards.append(reward)
        if any(flags):
            return np.sum(rewards)


@wrong("gym_return", "ignores-truncated")
def renames_done(env, policy, seed):
    (observation, _), total, done = env.reset(seed=seed), 0, False
    while not done:
        observation, reward, done, _, _ = env.step(policy(observation, "agent"))
        total += reward
    return total


@wrong("gym_return", "reset-pair")
def old_reset(env, policy, seed):
    return env.step(policy(env.reset(seed=seed), "agent"))[1]


def turns(env, choose, seed):
    env.reset(seed=seed)
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        action = None if terminated or truncated else choose(agent)(observation, agent)
        yield agent, observation, action, reward, terminated, truncated
        env.step(action)


@right("play_episode")
def from_the_rewards_dict(env, policies, seed):
    totals = dict.fromkeys(env.possible_agents, 0.0)
    env.reset(seed)
    while env.agents:
        agent = env.agent_selection
        over = env.terminations[agent] or env.truncations[agent]
        env.step(None if over else policies[agent](env.observe(agent), agent))
        for each, reward in env.rewards.items():
            totals[each] += reward
    return totals


@wrong("play_episode", "last-reward-only")
def overwrites(env, policies, seed):
    return {turn[0]: turn[3] for turn in turns(env, policies.get, seed)}


@wrong("play_episode", "skips-closing-turn")
def only_live_turns(env, policies, seed):
    totals = dict.fromkeys(env.possible_agents, 0)
    for agent, _, action, reward, *_ in turns(env, policies.get, seed):
        totals[agent] += 0 if action is None else reward
    return totals


@wrong("play_episode", "borrowed")
def records(env, policies, seed):
    return mt.record(env, policies, seed).returns


@right("exit_order")
def as_lists(env, policy, seed):
    closing = [turn for turn in turns(env, lambda _: policy, seed) if turn[2] is None]
    return [[turn[0], "truncated" if turn[5] else "terminated"] for turn in closing]


@wrong("exit_order", "stops-early")
def first_only(env, policy, seed):
    return next([(t[0], "terminated")] for t in turns(env, lambda _: policy, seed) if t[2] is None)


@wrong("exit_order", "wrong-reason")
def always_terminated(env, policy, seed):
    return [(agent, "terminated") for agent, _ in as_lists(env, policy, seed)]


@wrong("exit_order", "no-seed")
def unseeded(env, policy, seed):
    return as_lists(env, policy, None)


def pairs(env, policy, seed, learner):
    mine = [turn for turn in turns(env, lambda _: policy, seed) if turn[0] == learner]
    return zip(mine, mine[1:], strict=False)


@right("collect_transitions")
def by_pairs(*args):
    return [(now[1], now[2], then[3], then[1], then[4]) for now, then in pairs(*args)]


@wrong("collect_transitions", "reward")
def same_turn_reward(*args):
    return [(now[1], now[2], now[3], then[1], then[4]) for now, then in pairs(*args)]


@wrong("collect_transitions", "terminated")
def done_for_terminated(*args):
    return [(now[1], now[2], then[3], then[1], then[2] is None) for now, then in pairs(*args)]


wrong("legal_moves", "no-return")(lambda observation: print(with_a_loop(observation)))
wrong("legal_moves", "wrong")(lambda observation: [])
wrong("gym_return", "old-seed")(lambda env, policy, seed: env.seed(seed))
wrong("gym_return", "unnamed-seed")(lambda env, policy, seed: env.reset(seed))
wrong("gym_return", "no-agent")(
    lambda env, policy, seed: with_a_break(env, lambda seen, _: policy(seen), seed)
)
wrong("collect_transitions", "five-things")(
    lambda *args: [(a, b, d, c, e) for a, b, c, d, e in by_pairs(*args)]
)


@wrong("gym_return", "stale-observation")
def keeps_the_first_observation(env, policy, seed):
    observation, _ = env.reset(seed=seed)
    return sum(env.step(policy(observation, "agent"))[1] for _ in range(5))


@wrong("play_episode", "never-steps")
def skips_the_finished(env, policies, seed):
    env.reset(seed=seed)
    for agent in env.agent_iter():
        observation, _, terminated, truncated, _ = env.last()
        if not (terminated or truncated):
            env.step(policies[agent](observation, agent))
