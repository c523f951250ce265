from collections import Counter

import numpy as np

from tests.answers import right, wrong

AROUND = [(r, c) for r in (5, 6, 7) for c in (5, 6, 7) if (r, c) != (6, 6)]


@right("bytes_a_step")
def from_a_reset(env):
    return sum(observation.nbytes for observation in env.reset()[0].values())


@wrong("bytes_a_step", "counts-numbers")
def ignores_the_dtype(env):
    return sum(env.observation_space(agent).low.size for agent in env.possible_agents)


@wrong("bytes_a_step", "first-agent")
def assumes_all_alike(env):
    return env.observation_space(env.possible_agents[0]).low.nbytes * len(env.possible_agents)


@wrong("bytes_a_step", "not-a-number")
def one_for_each(env):
    return {agent: env.observation_space(agent).low.nbytes for agent in env.possible_agents}


def group_by(env, key):
    groups = {}
    for agent in reversed(env.possible_agents):
        groups.setdefault(key(agent), []).append(agent)
    return list(groups.values())


@right("sharing_groups")
def by_description(env):
    return group_by(env, lambda a: repr((env.observation_space(a), env.action_space(a))))


@wrong("sharing_groups", "split")
def by_name(env):
    return group_by(env, lambda agent: agent.split("_")[0])


@wrong("sharing_groups", "actions-differ")
def by_observation(env):
    return group_by(env, lambda agent: repr(env.observation_space(agent)))


@wrong("sharing_groups", "observations-differ")
def by_shape(env):
    return group_by(env, lambda a: (env.observation_space(a).shape, env.action_space(a).n))


@right("lifetimes")
def counts_rewards(env, policy, seed):
    seen, steps = env.reset(seed=seed)[0], Counter()
    while env.agents:
        seen, rewards, *_ = env.step({a: policy(seen[a], a) for a in env.agents})
        steps.update(list(rewards))
    return steps


@wrong("lifetimes", "misses-last-step")
def counts_afterwards(env, policy, seed):
    seen, steps = env.reset(seed=seed)[0], Counter()
    while env.agents:
        seen, *_ = env.step({a: policy(seen[a], a) for a in env.agents})
        steps.update(env.agents)
    return steps


@wrong("lifetimes", "acts-for-the-dead")
def acts_for_whoever_was_seen(env, policy, seed):
    seen, steps = env.reset(seed=seed)[0], Counter()
    while env.agents:
        steps.update(env.agents)
        seen, *_ = env.step({a: policy(seen[a], a) for a in seen})
    return steps


@wrong("lifetimes", "stops-early")
def stops_at_a_death(env, policy, seed):
    seen, steps = env.reset(seed=seed)[0], Counter()
    while env.agents == env.possible_agents:
        steps.update(env.agents)
        seen, *_ = env.step({a: policy(seen[a], a) for a in env.agents})
    return steps


@wrong("lifetimes", "wrong-observation")
def keeps_the_first_observations(env, policy, seed):
    seen, steps = env.reset(seed=seed)[0], Counter()
    while env.agents:
        steps.update(env.agents)
        env.step({a: policy(seen[a], a) for a in env.agents})
    return steps


@right("focus_fire")
def with_arrays(observation):
    near = np.delete(observation[5:8, 5:8].reshape(9, 5), 4, axis=0)
    return 13 + np.where(near[:, 3], near[:, 4], np.inf).argmin() if near[:, 3].any() else None


@wrong("focus_fire", "transposed")
def columns_first(observation):
    return with_arrays(observation.swapaxes(0, 1))


@wrong("focus_fire", "empty-square")
def lowest_of_all_squares(observation):
    health = [observation[r, c, 4] for r, c in AROUND]
    return 13 + int(np.argmin(health)) if any(health) else None


@wrong("focus_fire", "not-weakest")
def first_enemy(observation):
    return next((13 + n for n, (r, c) in enumerate(AROUND) if observation[r, c, 3]), None)


@wrong("focus_fire", "counts-itself")
def numbers_nine_squares(observation):
    near = observation[5:8, 5:8].reshape(9, 5)
    return 13 + np.where(near[:, 3], near[:, 4], np.inf).argmin() if near[:, 3].any() else None
