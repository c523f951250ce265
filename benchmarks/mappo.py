"""IPPO and MAPPO in PyTorch, for three seeds. Times are processor seconds, on one core.

python benchmarks/mappo.py [spread] [cue] [cartpole]

`cartpole` races sb3-contrib's RecurrentPPO, if that is installed.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # one core; NumPy reads it once

import importlib.util
import sys
import time
from itertools import product

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import marl_teach as mt
from marl_teach.learn.toolkit import monitor

SEEDS = range(3)
LEAD = 5  # RecurrentPPO is stopped once it has had this many times our time
monitor.clock = time.process_time  # so that `seconds=` buys the same work on a busy machine


def spread():
    """From the plain observations: none of the game's suggested features."""
    settings = {"gamma": 0.9, "lam": 0.3, "entropy": 0.02, "rollout": 25, "learning_rate": 0.006}
    settings |= {"identify": False, "suggested": False}
    for length, seed in product([{"seconds": 29}, {"steps": 2_200_000}], SEEDS):
        result = mt.learn.mappo(mt.envs.SpreadBatch(128), seed=seed, **length, **settings)
        score = result.score.estimates["mean return"]
        print(f"Spread, seed {seed}: {score} after {result.seconds:.1f} s, {result.steps:,} steps")


class Cue(ParallelEnv):
    """Two agents are each shown one of three cues. Eight steps later, both must name their own."""

    metadata = {"cooperative": True}
    possible_agents = ["agent_0", "agent_1"]

    def observation_space(self, agent):
        return spaces.MultiBinary(3)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents, self.time = self.possible_agents[:], 0
        cues = np.random.default_rng(seed).integers(3, size=2)
        self.cues = dict(zip(self.agents, cues, strict=True))
        seen = {agent: np.eye(3, dtype=np.int8)[cue] for agent, cue in self.cues.items()}
        return seen, {agent: {} for agent in self.agents}

    def step(self, actions):
        over, self.time = self.time == 8, self.time + 1
        outcome = np.zeros(3, np.int8), float(over and actions == self.cues), over, False, {}
        self.agents = [] if over else self.agents
        return tuple(dict.fromkeys(self.possible_agents, each) for each in outcome)


def cue():
    for seed in SEEDS:
        result = mt.learn.mappo(Cue, None, seed, seconds=14, memory=True)
        score = result.score.estimates["mean return"]
        print(f"Cue, seed {seed}: {score} after {result.seconds:.1f} s, {result.steps:,} steps")


def blind_cartpole():
    """CartPole with the position and the angle, but neither velocity."""
    env = gymnasium.make("CartPole-v1")
    high = env.observation_space.high[::2]
    return gymnasium.wrappers.TransformObservation(env, lambda x: x[::2], spaces.Box(-high, high))


def solves(policy):
    """Whether the mean return of 10 episodes is 475 or more. It stops once that is out of reach."""
    env, lost = blind_cartpole(), 0
    for seed in range(1000, 1010):
        lost += 500 - mt.record(env, policy, seed).returns["agent"]
        if lost > 250:
            return False
    return True


def our_time(seed):
    """Training time, without the tests, until the policy passes; and the steps."""
    testing, tested_at, found = 0.0, 0, (np.inf, 0)

    def test(so_far):
        nonlocal testing, tested_at, found
        if so_far.steps >= tested_at + 4096:
            began, tested_at = time.process_time(), so_far.steps
            if solves(so_far.policy):
                found = so_far.seconds - testing, so_far.steps
                raise StopIteration
            testing += time.process_time() - began

    mt.learn.ippo(blind_cartpole, 200_000, seed, memory=True, callback=test, show=False)
    return found


class Theirs:
    """A RecurrentPPO model as a policy. It draws its actions, as ours does."""

    def __init__(self, model):
        self.model = model

    def reset(self):
        self.state = None

    def __call__(self, observation, agent):
        action, self.state = self.model.predict(observation, self.state)
        return int(action)


def their_result(seed, most_seconds):
    """The same for RecurrentPPO with its default settings, in words."""
    from sb3_contrib import RecurrentPPO

    model, seconds = RecurrentPPO("MlpLstmPolicy", blind_cartpole(), seed=seed, device="cpu"), 0
    while seconds < most_seconds:
        began = time.process_time()
        model.learn(1024, reset_num_timesteps=False)
        seconds += time.process_time() - began
        if solves(Theirs(model)):
            return f"{seconds:.1f} s, {model.num_timesteps:,} steps"
    score = mt.evaluate(blind_cartpole(), Theirs(model), episodes=10)
    return f"not there after {seconds:.1f} s, {model.num_timesteps:,} steps: {score}"


def cartpole():
    for seed in SEEDS:
        seconds, steps = our_time(seed)
        print(
            f"CartPole without velocities, seed {seed}: 475 after {seconds:.1f} s, {steps:,} steps"
        )
        if importlib.util.find_spec("sb3_contrib") and seconds < np.inf:
            print("  RecurrentPPO:", their_result(seed, LEAD * seconds))


if __name__ == "__main__":
    for figure in (spread, cue, cartpole):
        if figure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            figure()
