# %% [markdown]
# # 18 Stable-Baselines3
#
# **The best-known RL library trains one agent at a time. How do you give it a game for two?**
#
# Stable-Baselines3, or SB3, has carefully tested versions of lesson 16's PPO and of several other
# algorithms, and all of them expect a Gymnasium environment.
#
# In about 45 minutes you will train it on a one-agent game, then make a game with opponents look
# like one, then do the same for a team. The training itself takes about a minute.
#
# You need lessons 05 and 16, and the `sb3` extra: `python run.py add sb3`. The cell below checks
# for it.

# %%
import marl_teach as mt
from marl_teach import agents, envs

mt.field.require("sb3")

# %% [markdown]
# ## First, a game too easy to fail
#
# In `SumGame` you choose two numbers from −1 to 1 and are paid their sum, in each of four steps.
# Here it is, played at random.

# %%
mt.watch(mt.record(envs.SumGame(), seed=0))

# %% [markdown]
# We know the best play, a sum of 2.0 at every step, and that is the point. RL code that is
# connected wrongly seldom crashes: it just learns badly. So try any new library first on a game
# whose answer you know.
#
# SB3 has its own `check_env`. It raises or warns if something is wrong and is otherwise silent. It
# plays only about ten steps, so run `mt.diagnose` too on an environment of your own.

# %%
import numpy as np
import torch
from stable_baselines3.common.env_checker import check_env
from tqdm.auto import tqdm

torch.set_num_threads(1)  # on networks this small, more threads only get in each other's way
check_env(envs.SumGame())

# %% [markdown]
# An SB3 **model** is an algorithm together with its networks. `"MlpPolicy"` asks for plain ones,
# **multilayer perceptrons** (MLPs), in which every unit feeds every unit of the next layer.
# **A2C**, the advantage actor-critic, is an older and simpler relative of PPO: it makes one
# gradient step from each batch of experience, with no clipping. `learn` trains, and `predict` acts.
#
# ```mermaid
# flowchart TD
#     accTitle: The parts of Stable-Baselines3
#     accDescr: A model's policy acts in a VecEnv of Gymnasium environments. Their steps fill a rollout buffer, from which the algorithm updates the policy.
#     policy["Policy: actor and critic"] -- "actions" --> vec["VecEnv: copies of a Gymnasium environment"]
#     vec -- "steps" --> buffer["Rollout buffer"]
#     buffer -- "A2C or PPO updates" --> policy
# ```

# %%
from stable_baselines3 import A2C

a2c = A2C("MlpPolicy", envs.SumGame(), seed=0)


def action_sum(model, deterministic):
    """The mean sum of the model's two numbers, over many visits to each of the four steps."""
    actions, _ = model.predict(np.tile([0, 1, 2, 3], 100), deterministic=deterministic)
    return actions.sum(axis=1).mean()


print(f"before training: {action_sum(a2c, deterministic=True):.2f}")

# %% [markdown]
# The policy is a normal distribution for each number. `deterministic=True` takes the peak, and
# `False` draws a sample, as training does.
#
# **Predict.** When the peak has reached 2.0, what do samples sum to?

# %%
while a2c.num_timesteps < 10_000:
    a2c.learn(40, reset_num_timesteps=False)  # False: carry on from where it was
    peak, sampled = action_sum(a2c, True), action_sum(a2c, False)
    print(f"{a2c.num_timesteps:5} steps: peak {peak:.2f}, sampled {sampled:.2f}")
    if peak >= 2.0:
        break

# %% [markdown]
# <details><summary>Answer</summary>
#
# Less. Samples below the limit earn less, and samples beyond the limit are clipped and gain
# nothing. `predict` samples unless told otherwise, so a model that has found the answer can look as
# if it has not.
#
# </details>
#
# `mt.field.SB3Policy` gives a model the shape that the whole course uses, `policy(observation,
# agent)`, so that every viewer and measure works on it.

# %%
mt.watch(mt.record(envs.SumGame(), mt.field.SB3Policy(a2c), seed=0))

# %% [markdown]
# ## An opponent is part of the environment
#
# If the opponent's policy is fixed, then from your seat it is just a rule of the world: you act,
# something happens, and you see a new board. One Gymnasium step is your move **and the reply**.
# Here is the obvious way to write that, with `RuleBased` as the opponent. It wins if it can, else
# blocks, and else prefers the centre and the corners (lesson 02).

# %%
opponent = agents.RuleBased(seed=0)


def hasty_step(game, action):
    game.step(action)
    reward = game.rewards["player_1"]
    observation, _, over, _, _ = game.last()
    if not over:
        game.step(opponent(observation, "player_2"))
    return game.observe("player_1"), reward, game.terminations["player_1"]


# %% [markdown]
# **Predict.** Random moves lose most games to the rule-based agent. What returns will they be paid?

# %%
from collections import Counter


def random_returns(step, games=200):
    rng, game, returns = np.random.default_rng(0), envs.TicTacToe(), Counter()
    for _ in range(games):
        game.reset()
        observation, total, over = game.observe("player_1"), 0, False
        while not over:
            action = rng.choice(np.flatnonzero(observation["action_mask"]))
            observation, reward, over = step(game, action)
            total += reward
        returns[total] += 1
    return dict(sorted(returns.items()))


random_returns(hasty_step)

# %% [markdown]
# <details><summary>Answer</summary>
#
# Never −1. A game is always lost on the *opponent's* move, and `hasty_step` read the reward before
# that. To this learner a loss looks exactly like a draw.
#
# </details>
#
# The solution is in lesson 01. `last()` reports all that an agent has been paid **since its own
# last move**. So let the others play until it is our turn again, and only then ask. A finished
# agent gets one more turn for just this purpose.


# %%
def careful_step(game, action):
    game.step(action)
    while game.agent_selection != "player_1":
        observation, _, terminated, truncated, _ = game.last()
        game.step(None if terminated or truncated else opponent(observation, game.agent_selection))
    observation, reward, terminated, truncated, _ = game.last()
    return observation, reward, terminated or truncated


random_returns(careful_step)

# %% [markdown]
# There are the losses. `mt.field.SingleAgent` is that loop inside a `gymnasium.Env`, for any
# PettingZoo game, yours included. It also plays the opening moves when you sit second. Given a list
# of seats it draws one for each game, and with no opponent named, the others play at random.
#
# ```mermaid
# sequenceDiagram
#     accTitle: One step of SingleAgent
#     accDescr: SB3 takes one step. SingleAgent plays that move in the game, then the opponent's reply, and only then asks last for the observation and reward that it returns.
#     participant L as SB3
#     participant S as SingleAgent
#     participant G as AEC game
#     L->>S: step(action)
#     S->>G: step(action)
#     loop until it is our turn
#         S->>G: step(opponent's action)
#     end
#     G-->>S: last()
#     S-->>L: observation, reward, flags
# ```
#
# <details><summary>The mathematics</summary>
#
# Take a game in which every agent sees the state $s$. Suppose first that all move at once. If the
# others follow fixed policies $\pi_{-i}$ that depend only on $s$, we can average over their
# actions:
#
# $$T_i(s' \mid s, a_i) = \sum_{a_{-i}} \pi_{-i}(a_{-i} \mid s) \; T(s' \mid s, a_i, a_{-i}).$$
#
# The expected reward is averaged in the same way. Both depend only on $s$ and $a_i$, so agent $i$
# faces a Markov decision process, as defined in lesson 05. When agents take turns, the sum is over
# every sequence of replies up to $i$'s next turn, and the reward is the total on the way. That is
# what `last` reports.
#
# The best policy of this MDP is a best response,
#
# $$\pi_i^* \in \arg\max_{\pi_i} U_i(\pi_i, \pi_{-i}),$$
#
# where $U_i$ is the expected return. It says nothing about any other $\pi_{-i}$. And if the others
# are learning, $\pi_{-i}$ changes, so $T_i$ changes too, and there is no longer one MDP to solve.
#
# </details>


# %%
def make_env():
    return mt.field.SingleAgent(envs.TicTacToe(), seat=["player_1", "player_2"])


env = make_env()
observation, info = env.reset(seed=0)
print(info, env.action_space, env.action_masks(), sep="\n")

# %% [markdown]
# ## Masks
#
# Plain PPO knows nothing of legal moves, and would spend its early training learning not to play on
# a taken square. `MaskablePPO`, from SB3's companion package, calls `env.action_masks()` at each
# step and gives forbidden actions a probability of zero.
#
# Our observation is a dictionary, so the policy is `"MultiInputPolicy"`. `make_vec_env` runs 16
# games side by side, so that one pass through the network chooses 16 moves. `mt.match` measures the
# player before and after training, with half of the games in each seat.

# %%
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

model = MaskablePPO(
    "MultiInputPolicy",
    make_vec_env(make_env, n_envs=16, seed=0),
    n_steps=64,  # moves from each game between updates
    batch_size=256,
    n_epochs=4,
    learning_rate=3e-3,
    ent_coef=0.01,  # a small bonus for staying undecided, which keeps it exploring
    seed=0,
)
player = mt.field.SB3Policy(model)  # not a copy: it improves as the model does

before = mt.match(envs.TicTacToe(), player, agents.Random(seed=0), games=500, seed=0)
before

# %%
for _ in tqdm(range(10), desc="MaskablePPO", leave=False):
    model.learn(4096, reset_num_timesteps=False)

after = mt.match(envs.TicTacToe(), player, agents.Random(seed=0), games=500, seed=0)
print(f"wins: {before.wins} -> {after.wins}; losses: {before.losses} -> {after.losses}")
after

# %% [markdown]
# It has learnt a lot. Now suppose that you use the model without the kit, and call `predict` in the
# usual way.
#
# **Predict.** Every move that it made in training was legal. Does it know the rules?


# %%
def forfeits(use_mask, games=200):
    count = 0
    for seed in range(games):
        observation, info = env.reset(seed=seed)
        terminated = False
        while not terminated:
            mask = env.action_masks() if use_mask else None
            action, _ = model.predict(observation, action_masks=mask, deterministic=True)
            observation, reward, terminated, truncated, info = env.step(action)
        count += info.get("illegal_move", False)
    return f"{count} of {games} games end on an illegal move"


print("with the mask:   ", forfeits(use_mask=True))
print("without the mask:", forfeits(use_mask=False))

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. It was never *able* to choose a taken square, so it was never taught not to. The mask is part
# of the policy, and must be passed to `predict` too. `SB3Policy` does that for you.
#
# </details>
#
# Your turn. Tick **Show the opponent's opinion of each move** to see how much the network likes
# each square. Can you beat it?

# %%
mt.play(envs.TicTacToe(), player)

# %% [markdown]
# You probably can. Here is its score against the rule-based agent, and the shortest game that it
# loses, which `mt.find_loss` finds by trying every move.

# %%
print(mt.match(envs.TicTacToe(), player, agents.RuleBased(seed=0), games=200, seed=0))
loss = mt.find_loss(envs.TicTacToe(), player)
mt.watch(loss) if loss else "It cannot be beaten."

# %% [markdown]
# Training against a fixed opponent gives, at best, a **best response** to that opponent: the policy
# that earns most against it. A random player often misses a win, so failing to block it is often
# not punished. For a player that is safe against everybody, you need stronger and more varied
# opponents. Or let it play against itself, which is **self-play** (lesson 14).
#
# `model.save(path)` and `MaskablePPO.load(path)` keep a model. The file holds pickled Python, which
# can run code as it loads, so load only files that you trust.
#
# ## A team is a batch
#
# In `Spread` nobody is fixed: all three agents must learn. But they have the same spaces and the
# same job, so they can share one network, as in lesson 16. SB3 already trains one network on many
# environments at once, through its class `VecEnv`. The idea is to **present each agent as one of
# those environments**. A `VecEnv` takes an array of actions and returns arrays, with a row for each
# environment, and it starts a finished one again by itself.
#
# One detail fails silently if you miss it. `Spread` never terminates: it is *truncated* after 25
# steps, and the value of its last state should be estimated, not taken as zero. SB3 has a single
# `done` flag for both endings, and distinguishes them by `"TimeLimit.truncated"` in `info`.

# %%
from stable_baselines3.common.vec_env import VecEnv


class AgentsAsBatch(VecEnv):
    """Copies of a Parallel game whose agents all finish together. Each agent is one row."""

    def __init__(self, games):
        self.games, self.agents = games, games[0].possible_agents
        spaces = games[0].observation_space(self.agents[0]), games[0].action_space(self.agents[0])
        super().__init__(len(games) * len(self.agents), *spaces)

    def reset(self):
        seeds = self._seeds[:: len(self.agents)]  # SB3 leaves one here for each row
        self._reset_seeds()
        starts = [game.reset(seed=seed)[0] for game, seed in zip(self.games, seeds, strict=True)]
        return np.array([start[agent] for start in starts for agent in self.agents])

    def step_async(self, actions):
        self.actions = actions.reshape(len(self.games), len(self.agents))

    def step_wait(self):
        rows = []
        for game, actions in zip(self.games, self.actions, strict=True):
            joint_action = dict(zip(self.agents, actions, strict=True))
            observations, rewards, terminations, _, _ = game.step(joint_action)
            done = not game.agents
            following = game.reset()[0] if done else observations
            for agent in self.agents:
                ending = {
                    "terminal_observation": observations[agent],
                    "TimeLimit.truncated": not terminations[agent],
                }
                rows.append((following[agent], rewards[agent], done, ending if done else {}))
        observations, rewards, dones, infos = zip(*rows, strict=True)
        return np.array(observations), np.array(rewards), np.array(dones), list(infos)

    def get_attr(self, attr_name, indices=None):
        return [getattr(game, attr_name) for game in self.games for _ in self.agents]

    def close(self):
        for game in self.games:
            game.close()

    set_attr = env_method = env_is_wrapped = None  # the rest of VecEnv, which PPO does not call


worlds = AgentsAsBatch([envs.Spread() for _ in range(32)])
print(f"SB3 sees {worlds.num_envs} environments; a batch of observations is {worlds.reset().shape}")

# %% [markdown]
# That is 32 worlds of 3 agents: rows 0 to 2 are the first world, rows 3 to 5 the second, and so on.
# SB3 counts one step for each row, so three of its steps are one step of a world.
#
# Many tutorials get this adapter from the SuperSuit package, with `pettingzoo_env_to_vec_env_v1`
# and `concat_vec_envs_v1`. If you do, watch for two problems: `PPO(..., seed=0)` raises an
# `AttributeError` on SuperSuit's batch, and it never says `"TimeLimit.truncated"`. On Python 3.13,
# installing it needs a C compiler.

# %%
from stable_baselines3 import PPO

shared = PPO(
    "MlpPolicy",
    worlds,
    n_steps=25,
    batch_size=400,
    n_epochs=4,
    learning_rate=3e-3,
    gamma=0.9,
    gae_lambda=0.7,
    ent_coef=0.01,
    seed=0,
)
team = mt.field.SB3Policy(shared)

# %% [markdown]
# To measure a team we play the same 30 starting positions each time, and take the mean return per
# agent. Two policies from lesson 09 give the scale.


# %%
def team_return(policy, episodes=30):
    games = [mt.record(envs.Spread(), policy, seed=seed) for seed in range(episodes)]
    return np.mean([list(game.returns.values()) for game in games])


curve = {0: team_return(team)}

# %%
for _ in tqdm(range(5), desc="Shared PPO", leave=False):
    shared.learn(48_000, reset_num_timesteps=False)
    curve[shared.num_timesteps // 3] = team_return(team)

scale = {"random": team_return(None), "best assignment": team_return(agents.BestAssignment())}
print(f"untrained {curve[0]:.1f}, trained {curve[max(curve)]:.1f}")
print(", ".join(f"{name} {value:.1f}" for name, value in scale.items()))

# %%
from marl_teach.drawing.plots import chart

figure, axes = chart()
axes.plot(curve.keys(), curve.values(), marker="o", label="SB3's PPO")
for (name, value), style in zip(scale.items(), [":", "--"], strict=True):
    axes.axhline(value, color="grey", linestyle=style, label=name)
axes.locator_params(axis="x", nbins=5)
axes.set(xlabel="world steps", ylabel="return per agent")
figure.legend(loc="outside right center", frameon=False)
figure

# %%
mt.watch(mt.record(envs.Spread(), team, seed=0))

# %% [markdown]
# An untrained network does worse than random, because its favourite action hardly changes and so it
# drifts away. Random play is the fairer baseline. The team now beats that, and is far from good:
# this run is too short for the agents to learn to divide the landmarks between them. Run the
# training cell again and it continues.
#
# Lesson 16's PPO is the same algorithm, and gets much further in less time. Three things differ. It
# steps all its worlds in one NumPy call, where our adapter steps them in turn. Its small networks
# avoid PyTorch's cost for each call, and it sorts the landmarks nearest first. What SB3 gives you
# is choice: several well-tested algorithms behind the same few lines, networks for images, and the
# use of a GPU.
#
# ## Recap
#
# - Try a new library on a game whose answer you know, and evaluate with `deterministic=True`.
# - A fixed opponent is part of the environment. Collect the reward **after** its reply.
# - What you learn that way is a response to that opponent, and not a solution of the game.
# - A masked policy needs its mask whenever it acts.
# - Agents that share a policy can be presented as a batch of environments. Check seeds and
#   truncation wherever two libraries meet.
#
# Neither method lets two *different* policies learn at once. Lesson 19 does that with RLlib.
#
# **Further reading.** Raffin and others, [*Stable-Baselines3: Reliable Reinforcement Learning
# Implementations*](https://jmlr.org/papers/v22/20-1364.html) (2021). Huang and Ontañón, [*A Closer
# Look at Invalid Action Masking in Policy Gradient Algorithms*](https://arxiv.org/abs/2006.14171)
# (2022). Pardo and others, [*Time Limits in Reinforcement
# Learning*](https://arxiv.org/abs/1712.00378) (2018).
