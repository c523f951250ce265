# %% [markdown]
# # 17 A tour of the zoo
#
# **You have an idea to test. Which ready-made environment should you test it on?**
#
# PettingZoo and its sister packages hold dozens of environments, in families that were built to
# pose different problems. We visit five.
#
# In about 40 minutes you will be able to inspect an unfamiliar environment in a few lines, watch it
# without a screen, handle agents that die in mid-episode, and choose an environment for a reason.
#
# You need lesson 09, and the `zoo` extra: `python run.py add zoo`. The cell below checks for it.

# %%
import marl_teach as mt
from marl_teach import agents, envs

mt.field.require("zoo")

# %% [markdown]
# ## Classic: taking turns
#
# This game is not the kit's. It is PettingZoo's own Connect Four, made from its id, and the kit's
# `AlphaBeta` agent, which looks several moves ahead (lesson 03), plays it unchanged. Click a
# column.

# %%
import pettingzoo

mt.play(pettingzoo.make("aec", "classic/connect_four-v3"), agents.AlphaBeta())

# %% [markdown]
# An id reads `family/name-version`. The version goes up whenever a change could alter results, so
# quote it beside any number that you report. `pettingzoo.pprint_registry()` lists every id.
#
# Before you train on anything, ask three questions. How many agents are there? What does each see?
# What can each do? We will ask them of every environment, so here they are as a function.

# %%
import numpy as np


def describe(env):
    names = env.possible_agents
    print(f"{len(names)} agents: {', '.join(names[:4])}{', ...' * (len(names) > 4)}")
    print(f"{names[0]} sees   ", env.observation_space(names[0]))
    print(f"{names[0]} chooses", env.action_space(names[0]))


tictactoe = pettingzoo.make("aec", "classic/tictactoe-v3")
describe(tictactoe)

# %%
mt.watch(mt.record(tictactoe, {"player_1": agents.RuleBased(seed=0)}, seed=0))

# %% [markdown]
# The classic family is board and card games. Players take turns, so these games come in the AEC
# form. In the board games and the pokers, an observation carries an action mask and the only reward
# comes at the end. Two games differ. Hanabi has a mask, but pays its team as the score changes.
# Rock-paper-scissors has no mask, pays after every round, and also comes in the Parallel form. Use
# the family to study looking ahead (search), learning by playing against yourself (self-play), and
# hidden information.
#
# The kit knows how to draw those two boards. Any other environment has to draw itself, so ask for
# `render_mode="rgb_array"`: `render()` then returns pixels and opens no window, which also works on
# a server. (`"human"` opens a window.) That picture shows everybody's cards, so `mt.play` keeps it
# from you unless you pass `reveal=True`. Here is Leduc hold'em, a very small game of poker. Each of
# two players has one hidden card, and they bet chips on who has the better one.

# %%
import os

os.environ["SDL_VIDEODRIVER"] = "dummy"  # tell pygame, which draws them, not to look for a screen

leduc = pettingzoo.make("aec", "classic/leduc_holdem-v4", render_mode="rgb_array")
describe(leduc)


def never_fold(observation, agent):
    call, bet, fold, check = range(4)
    return next(action for action in (bet, call, check) if observation["action_mask"][action])


mt.watch(mt.record(leduc, never_fold, seed=1))

# %% [markdown]
# **Predict.** The kit has a Leduc poker too, which lesson 15 solves. Would a policy for that one
# play this game?

# %%
describe(envs.LeducPoker())

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. The name is the same and the game is not. This variant comes from the RLCard package. It has
# **blinds** (unequal forced bets), halved payoffs and four actions, and its observation gives the
# chips that have been bet but not the betting that put them there. Compare the spaces of the two. A
# published number belongs to one id and one version, never to a name.
#
# </details>
#
# ## Butterfly: cooperating in a video game
#
# In the Butterfly games everybody acts at once, in real time, on the same side. We ask for the
# Parallel form. In cooperative pong, two paddles are paid for as long as the ball stays in play.

# %%
pong = pettingzoo.make("parallel", "butterfly/cooperative_pong-v6", render_mode="rgb_array")
describe(pong)

# %% [markdown]
# The observation is the whole screen. Some learning algorithms keep their last million
# observations, to learn from them again. (One is DQN, in [lesson 23](23_tables_to_networks.ipynb).)
#
# **Predict.** Would they fit in your laptop's memory?

# %%
observations, infos = pong.reset(seed=0)
screen = observations["paddle_0"]
print(f"one observation: {screen.nbytes:,} bytes; a million: {screen.nbytes / 1000:.0f} GB")

# %% [markdown]
# <details><summary>Answer</summary>
#
# No: they need 403 GB. This is why image environments are nearly always shrunk, turned grey and
# given to a neural network that is built for images, and why they need a GPU.
#
# </details>
#
# We can still write a policy by hand. Everything on the screen is white on black. A paddle stays in
# the columns at its edge, and anything between the two paddles is the ball.


# %%
def follow_the_ball(observation, agent):
    stay, up, down = range(3)
    white = observation[:, :, 0] > 0
    ball = np.flatnonzero(white[:, 10:-60].any(axis=1))  # the rows that the ball covers
    paddle = np.flatnonzero(white[:, 0 if agent == "paddle_0" else -1])
    if len(ball) == 0 or abs(ball.mean() - paddle.mean()) < 8:
        return stay
    return up if ball.mean() < paddle.mean() else down


at_random = mt.record(pong, seed=0, max_steps=200)
following = mt.record(pong, follow_the_ball, seed=0, max_steps=200)
print(f"the rally lasts {len(at_random)} steps at random, and {len(following)} when following")
mt.watch(following)

# %% [markdown]
# (We stopped the recording at 200 steps.) In *knights, archers, zombies* the team has two kinds of
# member, and must stop zombies from reaching the bottom of the screen. By default it offers a table
# in place of pixels: one row for each player, weapon and zombie.

# %%
zombies = pettingzoo.make(
    "parallel", "butterfly/knights_archers_zombies-v11", render_mode="rgb_array"
)
describe(zombies)

# %% [markdown]
# A replay is the same seed and the same actions, played again. Let us test that promise, by noting
# when the first zombie appears in three episodes that are exactly alike.


# %%
def first_zombie(env, steps=27):
    """The step at which a zombie first appears, when everybody stands still."""
    env.reset(seed=0)
    counts = []
    for _ in range(steps):
        env.step(dict.fromkeys(env.agents, 5))
        counts.append(len(env.unwrapped.zombie_list))
    return 1 + counts.index(1)


[first_zombie(zombies) for _ in range(3)]

# %% [markdown]
# They differ! In version 11, `reset` forgets to restart the timer that releases zombies, so one
# episode affects the next. It is the kind of fault that lesson 07 looks for, and it shows that
# published environments have them too. The kit's viewers can still show such a game, from frames
# that they keep, but they cannot undo a move in it.
#
# There is no need to edit somebody else's package. A **wrapper** passes every call on to the
# environment inside it, except those that you override.
#
# ```mermaid
# flowchart LR
#     accTitle: A wrapper that repairs one method
#     accDescr: The wrapper passes step straight to the game. For reset, it first restarts the timer and then calls the game's own reset.
#     you["Your code"] -- "reset" --> restart["Wrapper: restart the timer"] -- "reset" --> game["The game"]
#     you -- "step" --> unchanged["Wrapper: change nothing"] -- "step" --> game
# ```

# %%
from pettingzoo.utils.wrappers import BaseParallelWrapper


class RestartTheTimer(BaseParallelWrapper):
    def reset(self, seed=None, options=None):
        self.unwrapped.zombie_spawn_interval.reset()
        return super().reset(seed=seed, options=options)


mended = RestartTheTimer(zombies)
[first_zombie(mended) for _ in range(3)]

# %%
mt.watch(mt.record(mended, seed=0), every=2)  # every second frame is plenty

# %% [markdown]
# ## MPE: small worlds for big questions
#
# You know the multi-particle environments from lesson 09, where we used the kit's faster versions.
# The originals have moved out of PettingZoo into the package `mpe2`, and importing it registers
# their ids. Their observations are a few numbers and their episodes are short, so an experiment
# takes minutes. That has made them the usual first test of a new algorithm.
#
# **Predict.** Will an agent that was written for the kit's `Spread` work on the original?

# %%
import mpe2  # noqa: F401

spread = pettingzoo.make("parallel", "mpe/simple_spread-v4", render_mode="rgb_array")
describe(spread)
mt.watch(mt.record(spread, agents.BestAssignment(), seed=0))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Yes: here the two really are the same game, with the same numbers in the same places. A policy
# knows only its observation, and cannot tell which package made it.
#
# </details>
#
# In *reference*, each agent knows where the other should go, but not where it should go itself, so
# they have to talk. One action holds both a move and a word: 5 moves times 10 words.

# %%
reference = pettingzoo.make("parallel", "mpe/simple_reference-v3", render_mode="rgb_array")
describe(reference)
mt.watch(mt.record(reference, agents.SpeakerListener(), seed=0))

# %% [markdown]
# ## SISL: continuous control, together
#
# This family comes from the Stanford Intelligent Systems Laboratory. In *multiwalker*, three
# two-legged robots carry one long package. An action is four real numbers, the forces at two hips
# and two knees. These are **continuous actions**: there are too many to list, so a learner cannot
# keep a score for each. It needs a method that outputs the numbers themselves, such as PPO, which
# lesson 16 explains.

# %%
walkers = pettingzoo.make("parallel", "sisl/multiwalker-v10", render_mode="rgb_array")
describe(walkers)
stumble = mt.record(walkers, seed=0)
print({agent: round(total, 1) for agent, total in stumble.returns.items()})
mt.watch(stumble)

# %% [markdown]
# It takes one fall to end the episode, and all three get the same return, whoever fell. Nothing in
# the reward tells a walker whether it was to blame. This is the credit assignment problem of lesson
# 09, with harder physics. Expect to train for millions of steps.
#
# ## MAgent2: crowds, and agents that die
#
# MAgent2 is a separate package with an engine in C++, built for hundreds of agents. It does not
# register ids, so we import the game's module.

# %%
from magent2.environments import battle_v4

battle = battle_v4.parallel_env(map_size=60, max_cycles=80, render_mode="rgb_array")
describe(battle)

# %% [markdown]
# A soldier sees the 13 by 13 squares around it, with itself at row 6, column 6. The five layers are
# walls, friends, friends' health, enemies and enemies' health. Actions 0 to 12 move to a square up
# to two steps away, and 13 to 20 strike one of the eight neighbours, both in reading order.
#
# Nobody writes 288 policies. All the soldiers share one, and behave differently because they see
# different things. Ours strikes the nearest enemy if it can, and otherwise moves towards it.

# %%
import math

WALLS, FRIENDS, ENEMIES = 0, 1, 3
MOVES = [(r, c) for r in range(-2, 3) for c in range(-2, 3) if abs(r) + abs(c) <= 2]
STRIKES = [(r, c) for r in range(-1, 2) for c in range(-1, 2) if (r, c) != (0, 0)]


def charge(observation, agent):
    enemies = np.argwhere(observation[:, :, ENEMIES]) - 6  # (rows down, columns right) from me
    if len(enemies) == 0:
        return MOVES.index((0, 2) if agent.startswith("red") else (0, -2))  # march
    target = tuple(enemies[(enemies**2).sum(axis=1).argmin()])
    if target in STRIKES:
        return len(MOVES) + STRIKES.index(target)
    taken = observation[:, :, [WALLS, FRIENDS, ENEMIES]].any(axis=2)
    free = [(r, c) for r, c in MOVES if not taken[6 + r, 6 + c]] or [(0, 0)]
    return MOVES.index(min(free, key=lambda move: math.dist(move, target)))


mt.watch(mt.record(battle, charge, seed=0))

# %% [markdown]
# In most games all the agents finish together.
#
# **Predict.** What does this loop do to a battle?
#
# ```python
# while not any(terminations.values()):
#     observations, rewards, terminations, truncations, infos = env.step(actions)
# ```
#
# <details><summary>Answer</summary>
#
# It stops at the first death, with the battle barely begun, and raises no error. A learner trained
# in that loop would never see how a battle ends. An episode is over when **`env.agents` is empty**.
#
# </details>
#
# When an agent dies, that step's dictionaries mention it one last time, with its final reward and
# `terminations[agent]` true. It has already left `env.agents`. So choose actions for `env.agents`,
# and neither for `possible_agents` nor for the keys of `observations`.

# %%
from marl_teach.drawing.plots import chart

observations, infos = battle.reset(seed=0)
alive = []
while battle.agents:
    alive.append([sum(a.startswith(team) for a in battle.agents) for team in ("blue", "red")])
    actions = {agent: charge(observations[agent], agent) for agent in battle.agents}
    observations, rewards, terminations, truncations, infos = battle.step(actions)

first_death = sum(sum(counts) == battle.max_num_agents for counts in alive)
print(f"the first death is on step {first_death} of {len(alive)}")

figure, axes = chart()
axes.set_prop_cycle(color=[mt.drawing.COLORS["blue"], mt.drawing.COLORS["red"]])
axes.plot(alive, label=["blue", "red"])
axes.axvline(first_death, color="grey", linestyle=":", label="where the wrong loop stops")
axes.set(xlabel="step", ylabel="soldiers alive")
axes.legend(frameon=False)
figure

# %% [markdown]
# ## Choosing
#
# One more thing decides what you can do on a laptop: speed. Training a neural network often needs a
# million steps or more.
#
# **Predict.** Of pong, zombies, spread, multiwalker and the battle, which gives the most agent
# decisions a second?

# %%
import time


def decisions_a_second(env, seconds=0.5):
    """Play at random for a while. Rendering is not timed, because we never call render()."""
    decisions, began = 0, time.perf_counter()
    env.reset(seed=0)
    while time.perf_counter() - began < seconds:
        if not env.agents:
            env.reset()
        decisions += len(env.agents)
        env.step({agent: env.action_space(agent).sample() for agent in env.agents})
    return decisions / (time.perf_counter() - began)


tour = {"pong": pong, "zombies": mended, "spread": spread, "walkers": walkers, "battle": battle}
for name, env in tour.items():
    speed = decisions_a_second(env)
    print(f"{name:8} {speed:8,.0f} a second: a million in {1e6 / speed / 60:4.1f} minutes")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Your own table is the answer, since speed depends on the computer. But the biggest game need not
# be the slowest. One call of the battle's `step` takes up to 288 decisions, and a C++ engine plays
# them. In the other games it takes only 2 to 4. However, the battle's decisions all come from a few
# episodes, so they are less varied than the count suggests.
#
# </details>
#
# Choose the **smallest environment that has the difficulty you want to study**, and as few other
# difficulties as possible. If an idea about communication fails on pong, you cannot tell whether
# the idea failed or the vision did.
#
# | You want to study | Start with | Form | Be careful of |
# | :-- | :-- | :-- | :-- |
# | search, self-play | classic: tic-tac-toe, Connect Four | AEC | an illegal move ends the game |
# | hidden information | classic: Leduc hold'em | AEC | variants that share a name |
# | coordination | MPE: spread | both | random play sets the scale of the returns |
# | communication | MPE: reference | both | one action holds a move and a word |
# | learning from pixels | Butterfly: pong | both | memory |
# | teams with roles | Butterfly: knights, archers, zombies | both | deaths; the timer |
# | continuous control | SISL: multiwalker | both | long training; shared blame |
# | crowds | MAgent2: battle | both | deaths; one policy must serve many |
#
# ## Recap
#
# - An id names a family, a game and a version. Results belong to all three.
# - Read the agents and the spaces first. They tell you which algorithms can apply, and the cost.
# - `render_mode="rgb_array"` gives pictures with no screen.
# - Test an environment before you use it, and repair it with a wrapper.
# - Act for `env.agents`, and stop when it is empty.
#
# **Further reading.** Terry and others, [*PettingZoo: Gym for Multi-Agent Reinforcement
# Learning*](https://arxiv.org/abs/2009.14471) (2021). Lowe and others, [*Multi-Agent Actor-Critic
# for Mixed Cooperative-Competitive Environments*](https://arxiv.org/abs/1706.02275) (2017), for the
# particle worlds. Gupta, Egorov and Kochenderfer, [*Cooperative Multi-Agent Control Using Deep
# Reinforcement Learning*](https://link.springer.com/chapter/10.1007/978-3-319-71682-4_5) (2017),
# for SISL. Zheng and others, [*MAgent: A Many-Agent Reinforcement Learning Platform for Artificial
# Collective Intelligence*](https://arxiv.org/abs/1712.00600) (2018).
