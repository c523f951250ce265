# %% [markdown]
# # 19 RLlib
#
# **Two poker players learn at once, each from the other's mistakes. Do they end up playing well?**
#
# RLlib is built for many agents: each can have its own network, and the games can be played in
# other processes or on other machines.
#
# In about 50 minutes you will train two players with it, save and restore them, move the same code
# to a cluster, and measure exactly how good the result is. The training itself takes about two
# minutes.
#
# You need lessons 15 and 16, and the `rllib` extra: `python run.py add rllib`. The cell below
# checks for it.

# %%
import marl_teach as mt
from marl_teach import agents, envs, learn

mt.field.require("rllib")

# %% [markdown]
# Play a few hands of Leduc poker against a random player, to remind yourself of lesson 15's game.
# You will meet a trained one at the end.

# %%
mt.play(envs.LeducPoker(), agents.Random(seed=0))

# %% [markdown]
# ## The parts
#
# RLlib runs on **Ray**, a library that runs Python objects in other processes. It has a word for
# each part of the PPO of lesson 16.
#
# | RLlib says | It is |
# | :-- | :-- |
# | module (`RLModule`), or policy | one set of networks: observations in, scores for actions out |
# | env runner | a process with copies of the game and of the modules, which plays and records |
# | learner | what computes the loss and updates the modules |
# | algorithm | the loop: collect from the runners, update, send the new weights back |
#
# ```mermaid
# flowchart TD
#     accTitle: The parts of RLlib
#     accDescr: The algorithm sends weights to the env runners, which play games in their own processes. Their episodes go to the learner, which updates one module for each player and returns new weights.
#     algorithm["Algorithm"] -- "weights" --> first["Env runner 1: games and modules"]
#     algorithm -- "weights" --> second["Env runner 2: games and modules"]
#     first -- "episodes" --> learner["Learner: updates each player's module"]
#     second -- "episodes" --> learner
#     learner -- "new weights" --> algorithm
# ```
#
# ## The game
#
# We start with PettingZoo's Leduc hold'em. RLlib has its own multi-agent API, and `PettingZooEnv`
# translates an AEC game into it. Everything is a dictionary by agent, and an observation goes only
# to whoever must act next.

# %%
import logging

import numpy as np
import pettingzoo
import torch
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv

torch.set_num_threads(1)  # on networks this small, more threads only get in each other's way
for name in ["ray", "ray.rllib"]:
    logging.getLogger(name).setLevel(logging.ERROR)  # RLlib warns about its own internals


def holdem():
    return pettingzoo.make("aec", "classic/leduc_holdem-v4")


CALL, RAISE, FOLD, CHECK = range(4)

env = PettingZooEnv(holdem())
observations, infos = env.reset(seed=0)
(first,) = observations
print(first, "is to act, with the mask", observations[first]["action_mask"])

observations, rewards, terminateds, truncateds, infos = env.step({first: FOLD})
print(rewards, terminateds, sep="\n")

# %% [markdown]
# There is no `step(None)`: the special key `"__all__"` says that the episode is over. Notice too
# that the winner was paid without ever acting. That will matter later.
#
# ## A module that respects the mask
#
# RLlib's ready-made module cannot read a dictionary observation, and knows nothing of masks, so we
# write our own. It has an actor, which scores each action, and a critic, which values the position.
# They are written in **PyTorch**, a library for neural networks that computes gradients for you.
# Its arrays are called **tensors**. `nn.Linear` is a layer of weights, `nn.Tanh` squeezes each
# number to between −1 and 1, and `nn.Sequential` applies such layers in order. ([Lesson
# 23](23_tables_to_networks.ipynb) has more.) The scores $z$ are **logits**: action $a$ is played
# with probability $e^{z_a} / \sum_b e^{z_b}$.
#
# **Predict.** To forbid an action, is it enough to multiply its logit by its mask, making it 0?

# %%
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn


def network(inputs, outputs):
    hidden = [nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(64, outputs))


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        inputs = int(np.prod(self.observation_space["observation"].shape))
        self.actor = network(inputs, self.action_space.n)
        self.critic = network(inputs, 1)

    def _forward(self, batch, **kwargs):
        logits = self.actor(batch["obs"]["observation"].float())
        forbidden = batch["obs"]["action_mask"] == 0
        return {"action_dist_inputs": logits.masked_fill(forbidden, -1e9)}

    def compute_values(self, batch, embeddings=None):
        return self.critic(batch["obs"]["observation"].float()).squeeze(-1)


# %% [markdown]
# <details><summary>Answer</summary>
#
# No: $e^0 = 1$, and an untrained network's logits are all near 0 anyway. The logit must be so
# negative that its exponential vanishes. We use $-10^9$ and not $-\infty$, because PPO's loss
# multiplies probabilities by their logarithms, and $0 \times -\infty$ is NaN ("not a number").
#
# </details>
#
# A module is plain PyTorch, so try it before Ray is involved, while errors are still easy to read.

# %%
module = MaskedModule(
    observation_space=env.observation_spaces[first], action_space=env.action_spaces[first]
)
dealt = env.reset(seed=0)[0][first]  # what the first player sees of one particular hand
batch = {"obs": {key: torch.tensor(part[None]) for key, part in dealt.items()}}
print("mask:         ", dealt["action_mask"])
print("probabilities:", module.forward_inference(batch)["action_dist_inputs"].softmax(-1).numpy())

# %% [markdown]
# ## A policy each
#
# The runners live in other processes, and each must make games of its own. So we **register** a
# function that makes one, under a name. The rest is a **config**, built up a topic at a time.
#
# The multi-agent part is two lines. `policies` names the modules, and `policy_mapping_fn` says
# which module plays for which agent. Here each player has its own. Map both to one name and you
# have self-play with shared weights.
#
# One setting is important in poker. A policy's **entropy** measures how evenly it spreads its
# probabilities, and `entropy_coeff` pays a bonus for it, so that neither player becomes too easy to
# predict.
#
# <details><summary>The mathematics</summary>
#
# At one decision, let $Q(a)$ be the expected return of each of the $k$ legal actions. The policy's
# entropy is $H(\pi) = -\sum_a \pi(a) \ln \pi(a)$. It lies between 0, for a certain choice, and
# $\ln k$, for a uniform one. With a bonus of weight $\tau > 0$, the learner maximises
#
# $$J(\pi) = \sum_a \pi(a) \, Q(a) + \tau H(\pi).$$
#
# Define $\pi^*(a) = e^{Q(a)/\tau} / Z$, where $Z$ makes these add up to 1. Then
# $Q(a) = \tau \ln \pi^*(a) + \tau \ln Z$. Putting that into $J$ gives
#
# $$J(\pi) = \tau \ln Z - \tau \sum_a \pi(a) \ln \frac{\pi(a)}{\pi^*(a)}.$$
#
# The sum is the **Kullback–Leibler divergence** of $\pi$ from $\pi^*$. It is 0 if they are equal,
# and otherwise positive. So the best policy is $\pi^*$, the softmax of $Q / \tau$. Without the
# bonus, the best policy jumps from one action to another when the opponent changes a little. With
# it, the policy changes smoothly.
#
# The cost is bounded. The greedy policy has $J = \max_a Q(a)$, and $J(\pi^*)$ is at least that.
# Since $H \le \ln k$, the policy $\pi^*$ loses at most $\tau \ln k$ of return at this decision.
#
# `entropy_coeff` has the role of $\tau$. But RLlib rescales the advantages of each batch, so it is
# not measured in chips.
#
# </details>

# %%
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.tune.registry import register_env

PLAYERS = ["player_0", "player_1"]


def poker_config(name, runners):
    return (
        PPOConfig()
        .environment(name, disable_env_checking=True)  # its check ignores masks
        .multi_agent(policies=PLAYERS, policy_mapping_fn=lambda agent, episode, **kwargs: agent)
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
        .env_runners(num_env_runners=runners, num_envs_per_env_runner=16)
        .training(
            train_batch_size_per_learner=1000,  # moves collected for each iteration
            minibatch_size=250,
            num_epochs=4,
            lr=2e-3,
            gamma=1.0,  # a chip is worth the same whenever it is won
            entropy_coeff=0.2,  # a bonus for staying unpredictable
            vf_clip_param=200,  # the default, 10, would hide the critic's errors on big pots
        )
        .fault_tolerance(restart_failed_env_runners=False)  # on a crash, stop and show the error
        .debugging(seed=0, log_level="ERROR")
    )


# %% [markdown]
# ## Training
#
# Most tutorials now say `ray.init()`. By default that contacts outside servers, to find its own
# address and to learn which cloud it is on. `mt.field.start_ray()` starts Ray with those calls off,
# and its `with` block shuts Ray's processes down even if the cell fails or you interrupt it.
#
# Each `algorithm.train()` is one iteration: collect a batch, then update. After each we keep a copy
# of both players, as an ordinary policy, so that we can study them later.

# %%
import copy

from tqdm.auto import tqdm


def snapshot(algorithm):
    return mt.field.RLlibPolicy({p: copy.deepcopy(algorithm.get_module(p)) for p in PLAYERS})


def train(make_game, iterations, runners=2, address=None, restore=None, save=None):
    """Return the policy before training and after each iteration, and RLlib's reports."""
    bar = tqdm(total=iterations, desc="Starting Ray", leave=False)
    with bar, mt.field.start_ray(address):
        register_env("poker", lambda env_config: PettingZooEnv(make_game()))
        algorithm = poker_config("poker", runners).build_algo()
        if restore:
            algorithm.restore_from_path(restore)
        bar.set_description("Training")
        policies, reports = [snapshot(algorithm)], []
        for _ in range(iterations):
            reports.append(algorithm.train())
            policies.append(snapshot(algorithm))
            bar.update()
        if save:
            algorithm.save_to_path(save)
        algorithm.stop()
    return policies, reports


# %% [markdown]
# Starting takes a while, because each of the two runners has to import PyTorch. The first time, Ray
# may print a red line about an *authentication token*, a password that it makes for its own
# processes. That is not an error.
#
# **Predict.** As both players improve, what happens to the returns that RLlib reports?

# %%
import tempfile
from pathlib import Path

folder = tempfile.TemporaryDirectory()  # it is deleted when the kernel stops
checkpoint = Path(folder.name) / "holdem"
policies, reports = train(holdem, iterations=6, save=checkpoint)


# %%
def against_random(make_game, policy, hands):
    """Mean winnings a hand, with seats alternating, and the half-width of a 95% interval."""
    game, seats = make_game(), PLAYERS * (hands // 2)
    won = [mt.record(game, {s: policy}, seed=n).returns[s] for n, s in enumerate(seats)]
    return np.mean(won), 1.96 * np.std(won) / np.sqrt(len(won))


means, margins = np.transpose([against_random(holdem, p, hands=600) for p in policies[::2]])
print(f"untrained: {means[0]:+.2f} ± {margins[0]:.2f} a hand")
print(f"trained:   {means[-1]:+.2f} ± {margins[-1]:.2f} a hand")

# %%
from marl_teach.drawing.plots import chart

figure, (left, right) = chart(7.5, 3, ncols=2, sharey=True)
for player in PLAYERS:
    reported = [report["env_runners"]["agent_episode_returns_mean"][player] for report in reports]
    left.plot(range(1, len(policies)), reported, marker="o", label=player)
left.set(title="Against each other", xlabel="iteration", ylabel="winnings a hand")
left.legend(frameon=False)
right.errorbar(range(0, len(policies), 2), means, margins, marker="o", color="#009e73")
right.set(title="Against random", xlabel="iteration")
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# They do not rise together. One player's gain is the other's loss, so the returns move up and down
# around zero, however good both players become. To see progress you need an opponent that stays the
# same.
#
# </details>
#
# The learning shows on the right, and not on the left. Look closely at the left, too: in a zero-sum
# game the two lines should be exact mirror images, and they are not quite. When a hand is folded at
# once, the winner never acted, and RLlib leaves its reward out of the report. Learning is not
# affected, since there was no decision to learn from. But take the numbers that you publish from
# games that you scored yourself.
#
# ## Checkpoints
#
# A **checkpoint** is a folder, with a subfolder for each part of the algorithm. To *use* a trained
# player you need only its module, and no Ray. (Checkpoints hold pickled Python, which can run code
# as it loads, so load only those that you trust.)

# %%
from ray.rllib.core.rl_module.rl_module import RLModule

modules = checkpoint / "learner_group" / "learner" / "rl_module"
loaded = mt.field.RLlibPolicy({p: RLModule.from_checkpoint(modules / p) for p in PLAYERS})


def opening(policy):
    """How a policy plays the first decision of one particular hand."""
    probabilities = policy.probabilities(dealt, first)
    return ", ".join(
        f"{['call', 'raise', 'fold', 'check'][a]} {p:.1%}" for a, p in probabilities.items()
    )


print("untrained:", opening(policies[0]))
print("trained:  ", opening(policies[-1]))
print("loaded:   ", opening(loaded))

# %% [markdown]
# To *continue training* you need the rest, such as the optimiser's state, and `restore_from_path`
# brings it all back. Let us continue somewhere else.
#
# ## The same code on a cluster
#
# A Ray **cluster** is one **head** process and any number of machines that have joined it. You
# would set one up like this, with the same versions of Python and of every package on each machine:
#
# ```
# ray get-auth-token --generate       # once; copy ~/.ray/auth_token to every machine
# ray start --head --port=6379        # on the first machine
# ray start --address=HEAD:6379       # on each of the others
# ```
#
# Those commands are for Linux. Ray does not support clusters of Windows or macOS machines: there a
# head accepts only its own machine, and `ray start --address` refuses to run. To try anyway, first
# set the environment variable `RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER` to 1 on every machine.
#
# Use only a private network, since whoever can join a cluster can run code on it. `ray start` also
# makes the outside calls that `start_ray` turns off. So for practice we start a head in a separate
# process on this machine. It prints its address, and waits until its input is closed.

# %%
import subprocess
import sys

HEAD = """
import sys, marl_teach as mt
with mt.field.start_ray() as head:
    print("ADDRESS", head.address, flush=True)
    sys.stdin.read()
"""
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

with subprocess.Popen([sys.executable, "-c", HEAD], **pipes) as head:
    address = next(line.split()[1] for line in head.stdout if line.startswith("ADDRESS"))
    resumed, later_reports = train(holdem, 2, runners=1, address=address, restore=checkpoint)

print("restored: ", opening(resumed[0]))
print("iterations on the cluster:", [report["training_iteration"] for report in later_reports])

# %% [markdown]
# The restored player is the one that we saved, and the count of iterations went on from where it
# was. To move to the cluster, `train` needed only an address. On a real one you would run the code
# on one of its machines, raise `runners` to the number of cores that you have been given, and save
# checkpoints where every machine can reach them.
#
# ## How good is it really?
#
# Beating a random player is an easy test. Lesson 15 gave us a better measure: **exploitability**,
# what a perfect opponent who knows your strategy would win from you in a hand, averaged over the
# two seats. It is zero only at an equilibrium. It can be computed exactly for the kit's Leduc,
# which has the standard rules, so we train on that. Only the game changes, and the number of
# runners: with none, the algorithm plays its own games, which for a run this small saves the wait.
#
# **Predict.** PPO will train for many times as long as CFR. Will its exploitability come near
# CFR's?

# %%
import time

began = time.perf_counter()
stages, _ = train(envs.LeducPoker, iterations=14, runners=0)
ppo_seconds = time.perf_counter() - began

# %%
game = envs.LeducPoker()
exploitable = [learn.exploitability(game, policy) for policy in tqdm(stages[::2], leave=False)]
solved = learn.cfr(game, iterations=500, show=False)
solved_exploitable = learn.exploitability(game, solved.policy)

print("            exploitability   against random   training")
for name, policy, value, seconds in [
    ("untrained", stages[0], exploitable[0], 0),
    ("PPO", stages[-1], exploitable[-1], ppo_seconds),
    ("CFR", solved.policy, solved_exploitable, solved.seconds),
]:
    mean, margin = against_random(envs.LeducPoker, policy, hands=2000)
    print(f"{name:10} {value:15.3f} {mean:+9.2f} ± {margin:.2f} {seconds:8.1f} s")

# %%
figure, axes = chart()
axes.plot(range(0, len(stages), 2), exploitable, marker="o", label="PPO, a policy each")
axes.axhline(solved_exploitable, color="grey", linestyle="--", label="CFR")
axes.set(xlabel="iteration", ylabel="exploitability, chips a hand")
axes.legend(frameon=False)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. It becomes less exploitable than it was untrained, and stays far above CFR.
#
# </details>
#
# This short run has learnt a little, and is still easy to exploit. The middle column hides that:
# against a random player, PPO and CFR both win. Winning against a weak opponent and being hard to
# beat are different things, and an equilibrium promises only the second.
#
# Part of the gap is the short run, and part is the method. Each PPO player moves towards a best
# response to what the other does *now*, and lesson 13 showed such learners circling an equilibrium
# and not settling on it. The entropy bonus reduces the circling, at the price of some deliberately
# bad play. CFR has a guarantee, but it needs the rules and visits the whole game tree. PPO needs
# only to play, so it still works when the tree is far too big for that. [Lesson
# 27](27_populations_and_dilemmas.ipynb) has a way between the two: train against a whole population
# of past players.
#
# Now play against it. Can you find its weak points?

# %%
mt.play(envs.LeducPoker(), stages[-1])

# %% [markdown]
# ## Recap
#
# - Register a function that makes the game, name the policies, and map agents to them.
# - Mask by making logits hugely negative, and test a module before you give it to Ray.
# - In a zero-sum game the training returns say nothing about progress. Measure against something
#   fixed, and use exploitability when you can.
# - A module is enough to play; the whole checkpoint is needed to resume.
# - A cluster is the same code with an address.
#
# **Further reading.** Liang and others, [*RLlib: Abstractions for Distributed Reinforcement
# Learning*](https://arxiv.org/abs/1712.09381) (2018). Heinrich and Silver, [*Deep Reinforcement
# Learning from Self-Play in Imperfect-Information Games*](https://arxiv.org/abs/1603.01121) (2016).
# Lanctot and others, [*A Unified Game-Theoretic Approach to Multiagent Reinforcement
# Learning*](https://arxiv.org/abs/1711.00832) (2017).
