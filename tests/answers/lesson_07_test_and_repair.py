import gymnasium as gym
import numpy as np
from gymnasium import spaces

import marl_teach as mt
from marl_teach.envs.base.aec import AECGame
from tests.answers import right, wrong
from tests.answers.variants import variant


@right("tame_rewards")
def two_wrappers(env, low, high):
    clipped = gym.wrappers.ClipReward(env, low, high)
    return gym.wrappers.TransformReward(clipped, lambda r: r / np.abs([low, high]).max())


@wrong("tame_rewards", "shifted")
def stretches(env, low, high):
    return gym.wrappers.TransformReward(env, lambda r: (r - low) / (high - low))


@wrong("tame_rewards", "scale")
def divides_by_high(env, low, high):
    return gym.wrappers.TransformReward(env, lambda r: np.clip(r, low, high) / high)


@wrong("tame_rewards", "scale")
def divides_by_low(env, low, high):
    return gym.wrappers.TransformReward(env, lambda r: np.clip(r, low, high) / abs(low))


@wrong("tame_rewards", "not-clipped")
def clips_afterwards(env, low, high):
    return gym.wrappers.TransformReward(env, lambda r: np.clip(r / max(-low, high), -1, 1))


@right("Aquarium")
class Tank(gym.Env):
    observation_space, action_space = spaces.Box(0, 10, (2,)), spaces.Discrete(3)
    dirtiest, minutes = 10, 60

    def first_food(self):
        return self.np_random.integers(3, 8)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.food, self.dirt, self.left = self.first_food(), 0, self.minutes
        return np.float32([self.food, self.dirt]), {}

    def step(self, action):
        self.food = min(10, self.food + 1) if action == 1 else max(0, self.food - 1)
        self.dirt = [self.dirt, min(self.dirt + 1, self.dirtiest), 0][action]
        self.left -= 1
        pay = int(self.food > 0 and self.dirt < 5)
        return np.float32([self.food, self.dirt]), pay, False, self.left == 0, {}


wrong("Aquarium", "global-rng")(variant(Tank, first_food=lambda self: np.random.uniform(3, 7)))
wrong("Aquarium", "start")(variant(Tank, first_food=lambda self: 5))
wrong("Aquarium", "observation-bounds")(variant(Tank, dirtiest=99))
wrong("Aquarium", "transition")(
    variant(Tank, dirtiest=99, observation_space=spaces.Box(0, 99, (2,)))
)
wrong("Aquarium", "ending")(variant(Tank, minutes=61))


@right("Orchard")
class Tree(AECGame):
    metadata, possible_agents, dtype = {}, ["ada", "ben"], np.int8
    view = spaces.Dict(observation=spaces.Discrete(11), action_mask=spaces.MultiBinary(3))
    observation_spaces = dict.fromkeys(possible_agents, view)
    action_spaces = dict.fromkeys(possible_agents, spaces.Discrete(3))

    def _start(self, seed):
        self.left = 10

    def observe(self, agent):
        mask = np.array([self.left >= n for n in (1, 2, 3)], self.dtype)
        return {"observation": self.left, "action_mask": mask}

    def _play(self, agent, action):
        self.left -= action + 1
        self.agent_selection = {"ada": "ben", "ben": "ada"}[agent]
        self.terminations = dict.fromkeys(self.agents, self.left == 0)
        pay = dict.fromkeys(self.agents, 0) | {agent: action + 1}
        pay[self.porter(agent)] -= 4 * (self.left == 0)
        return pay

    def porter(self, mover):
        return mover


wrong("Orchard", "mask-dtype")(variant(Tree, dtype=bool))
wrong("Orchard", "ladder")(variant(Tree, porter=lambda self, mover: self.agent_selection))


@right("shape_rewards")
def with_arrays(rewards, potentials, gamma, terminated):
    phi = np.array(potentials)
    phi[-1] *= not terminated
    return rewards + gamma * phi[1:] - phi[:-1]


wrong("shape_rewards", "no-discount")(lambda r, p, gamma, ended: with_arrays(r, p, 1, ended))
wrong("shape_rewards", "ending")(lambda r, p, gamma, ended: with_arrays(r, p, gamma, False))
wrong("shape_rewards", "not-a-list")(lambda *episode: sum(with_arrays(*episode)))


@wrong("shape_rewards", "in-place")
def zeroes_the_list(rewards, potentials, gamma, terminated):
    if terminated:
        potentials[-1] = 0
    return with_arrays(rewards, potentials, gamma, terminated)


def scripted(env, seed):
    level, _ = env.reset(seed=seed)
    assert level in range(2, 9)
    for clock, action in enumerate([1] * (seed % 5) + [0] + [2] * (29 - seed % 5), 1):
        after, pay, terminated, truncated, _ = env.step(action)
        assert not terminated and truncated == (clock == 30)
        if action == 2:
            assert (level - after, pay) == ((2, 5) if level > 1 else (0, -1))
        else:
            assert (after, pay) == (min(10, level + 3 * action), -2 * action)
        level = after


@right("vet_water_stall")
def by_script(make_env):
    env = make_env()
    for seed in range(50):
        scripted(env, seed)
        assert env.reset(seed=seed) == env.reset(seed=seed)


@wrong("vet_water_stall", "misses-leak")
def always_a_new_stall(make_env):
    for seed in range(50):
        scripted(make_env(), seed)


@wrong("vet_water_stall", "borrowed")
def only_the_doctor(make_env):
    mt.assert_healthy(make_env, steps=600)


@wrong("vet_water_stall", "false-alarm")
def remembers_a_start(make_env):
    assert make_env().reset(seed=0)[0] == 7


@wrong("vet_water_stall", "catches-nothing")
def returns_a_verdict(make_env):
    return make_env().reset(seed=0)[0] < 9
