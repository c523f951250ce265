"""The kit's PPO beside Stable-Baselines3's on spread: the return reached for the same CPU time.

It needs the sb3 extra. SB3 gets the settings of lesson 18.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # one core; read once, on import

import time

import numpy as np
import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

import marl_teach as mt

STEPS, WORLDS, AGENTS = 1_500_000, 32, 3
SETTINGS = {"n_steps": 25, "batch_size": 400, "n_epochs": 4, "learning_rate": 3e-3}
SETTINGS |= {"gamma": 0.9, "gae_lambda": 0.7, "ent_coef": 0.01}


class OnTheBatch(VecEnv):
    """SB3 on the kit's fast worlds, so that the two algorithms can be compared alone."""

    def __init__(self):
        self.batch = mt.envs.SpreadBatch(WORLDS)
        spaces = self.batch.observation_space("agent_0"), self.batch.action_space("agent_0")
        super().__init__(WORLDS * AGENTS, *spaces)

    def reset(self):
        return self.batch.reset(seed=0)[0].reshape(self.num_envs, -1)

    def step_async(self, actions):
        self.actions = actions.reshape(WORLDS, AGENTS)

    def step_wait(self):
        seen, rewards, _, out_of_time, _ = self.batch.step(self.actions)
        seen, infos = seen.reshape(self.num_envs, -1), [{}] * self.num_envs
        if out_of_time.all():
            infos = [{"terminal_observation": last} for last in seen]
            seen = self.batch.reset()[0].reshape(self.num_envs, -1)
        return seen, rewards.flatten(), out_of_time.flatten(), infos

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None  # training calls none of these


def through_supersuit():
    world = supersuit.pettingzoo_env_to_vec_env_v1(mt.envs.Spread())
    worlds = supersuit.concat_vec_envs_v1(world, WORLDS, base_class="stable_baselines3")
    worlds.venv.reset(seed=0)
    return worlds


def sb3_for(seconds, worlds):
    set_random_seed(0)
    model = PPO("MlpPolicy", worlds, **SETTINGS)
    deadline = time.process_time() + seconds

    def each_step(variables, _):
        for done, info in zip(variables["dones"], variables["infos"], strict=True):
            info["TimeLimit.truncated"] = bool(done)  # spread only ever runs out of time
        return time.process_time() < deadline

    return model.learn(10**9, callback=each_step)


def score(policy):
    episodes = (mt.record(mt.envs.Spread(), policy, seed=seed) for seed in range(1000, 1100))
    return np.mean([list(episode.returns.values()) for episode in episodes])


def main():
    start = time.process_time()
    ours = mt.learn.ppo(mt.envs.SpreadBatch(128), steps=STEPS, seed=0, show=False).policy
    seconds = time.process_time() - start
    print(f"Mean return per agent over 100 new episodes, after {seconds:.1f} CPU seconds each")
    print(f"{'random':32} {score(None):6.1f}")
    print(f"{'the kit':32} {score(ours):6.1f}  {STEPS:9,} world steps  (target: the highest)")
    for name, worlds in [("through SuperSuit", through_supersuit), ("on SpreadBatch", OnTheBatch)]:
        model = sb3_for(seconds, worlds())
        best = max(score(mt.field.SB3Policy(model, deterministic=way)) for way in (True, False))
        print(f"{'SB3 ' + name:32} {best:6.1f}  {model.num_timesteps // AGENTS:9,} world steps")


if __name__ == "__main__":
    main()
