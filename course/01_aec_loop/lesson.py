# %% [markdown]
# # 01 The AEC loop
#
# **When several agents share one world, who acts next, and who gets the reward?**
#
# In about 30 minutes you will be able to write the loop that runs any turn-based PettingZoo game,
# say what each line of it does, and recognise the mistakes that make it go wrong without an error.
#
# Here is that loop, running. Press **Forward** a few times and watch the marked line. You need not
# understand the table yet: by the end you will know every cell of it.

# %%
import marl_teach as mt
from marl_teach import envs

mt.step_through(envs.TicTacToe(), seed=1)

# %% [markdown]
# ## One agent
#
# An **environment** is a world with rules. An **agent** lives in it: it is shown an
# **observation**, chooses an **action**, and is paid a number, its **reward**. The function that
# chooses is the agent's **policy**. One run from start to finish is an **episode**, and an agent's
# rewards over an episode add up to its **return**.
#
# ```mermaid
# flowchart LR
#     accTitle: The agent-environment loop
#     accDescr: The agent sends an action to the environment, which sends back an observation and a reward.
#     agent["Agent, with its policy"] -- "action" --> env["Environment, with its rules"]
#     env -- "observation and reward" --> agent
# ```
#
# Gymnasium is the standard interface for worlds with one agent. In its CartPole, the agent pushes a
# cart left (0) or right (1) and earns 1 for each step that the pole stays up. (The `seed` makes its
# random start the same every time.)

# %%
import gymnasium as gym

env = gym.make("CartPole-v1")
observation, info = env.reset(seed=0)
total, done = 0, False
while not done:
    action = int(observation[2] > 0)  # the policy: push the way that the pole leans
    observation, reward, terminated, truncated, info = env.step(action)
    total += reward
    done = terminated or truncated
total

# %% [markdown]
# `step` does two jobs there. It plays the action, and it reports the result. That includes two
# *flags*, `terminated` and `truncated`, which are true or false and say whether the episode is
# over.
#
# **Predict.** Suppose tic-tac-toe worked the same way. X calls `step`, and gets back a reward. Then
# O moves and wins. Through which call does X receive its −1?
#
# <details><summary>Answer</summary>
#
# None. X's last `step` returned before O had moved, and X never moves again. With several agents,
# what an action leads to is not known until the others have replied.
#
# </details>
#
# ## Many agents
#
# PettingZoo, the standard interface for several agents, splits the two jobs. `step` only plays, and
# returns nothing. A new method, `last`, only reports, and you call it at the *start* of an agent's
# turn. This is the **agent environment cycle**, or **AEC**.
#
# ```mermaid
# flowchart TD
#     accTitle: The agent environment cycle
#     accDescr: One agent is selected and last reports to it. It steps with an action, or with None if it has finished. Then the next agent is selected, until none is left.
#     select["agent_iter() gives the selected agent"] --> last["last() gives its observation, reward and flags"]
#     last -- "still playing" --> act["step(action) plays its move"]
#     last -- "finished" --> leave["step(None) removes it"]
#     act --> next["the environment selects the next agent"]
#     leave --> next
#     next -- "while any agent is left" --> select
# ```
#
# | | Gymnasium | PettingZoo's AEC |
# | :-- | :-- | :-- |
# | start | `observation, info = env.reset(seed=0)` | `env.reset(seed=0)` |
# | repeat | `while not done:` | `for agent in env.agent_iter():` |
# | look | what `reset` or `step` returned | `observation, reward, terminated, truncated, info = env.last()` |
# | act | `... = env.step(action)` | `env.step(action)` |
# | stop | when a flag is set | when every agent has left |
#
# Take one turn by hand. After `reset`, `agents` lists those of the `possible_agents` who are still
# in the game, and `agent_selection` names the one whose turn it is. `player_1` is X.

# %%
board = envs.TicTacToe(render_mode="ansi")
board.reset(seed=0)
board.agents, board.agent_selection

# %% [markdown]
# `step` takes no agent's name: it always plays for the selected agent, and then selects the next.
# The squares are numbered 0 to 8, row by row.

# %%
board.reset(seed=0)
board.step(4)
print(board.render())
print("now selected:", board.agent_selection)

# %% [markdown]
# `last` takes no name either. It reports to the selected agent. (`terminated` and `truncated` say
# whether its game is over, and `info` holds any extra information.)

# %%
observation, reward, terminated, truncated, info = board.last()
print("reward", reward, "| terminated", terminated, "| truncated", truncated, "| info", info)
print("the observation has", list(observation))
mask = observation["action_mask"]
mask

# %% [markdown]
# ## Masks
#
# The **action space** is the set of all the actions that an agent could ever take: here
# `Discrete(9)`, the numbers 0 to 8. The **action mask** says which of them are legal *now*. It has
# a 0 at position 4, because X is there. Try that square anyway:

# %%
with mt.expect_error(ValueError):  # prints the error, and lets the notebook continue
    board.step(4)

# %% [markdown]
# Give the mask to the space's `sample` method, and it picks only among the legal actions.

# %%
space = board.action_space("player_2")
space.seed(0)
sorted({int(space.sample(mask)) for _ in range(200)})

# %% [markdown]
# ## The whole loop
#
# `agent_iter()` yields `agent_selection` again and again, until `agents` is empty. In this course a
# policy is any function `policy(observation, agent)` that returns an action. Here is one that
# always takes the lowest free square, and the loop around it.


# %%
def lowest_free(observation, agent):
    return int(observation["action_mask"].argmax())  # where the first 1 is


def narrate(env, policy, seed=0):
    env.reset(seed=seed)
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        if terminated or truncated:
            action = None
        else:
            action = policy(observation, agent)
        print(f"{agent:9} {reward=:2} {terminated=!s:6} {truncated=!s:6} {action=}")
        env.step(action)


# %% [markdown]
# **Predict.** With that policy X wins on the seventh move. How many times does the loop go round?

# %%
narrate(envs.TicTacToe(), lowest_free)

# %% [markdown]
# <details><summary>Answer</summary>
#
# Nine: seven moves, and then one more turn for each player. Those closing turns are how the loser
# is told of its −1, and the winner of its +1.
#
# </details>
#
# ## Finished agents
#
# An agent whose game is over stays in `agents` for one more turn, so that `last` can show it the
# ending. Its only legal action then is `None`, and `step(None)` removes it.
#
# The viewer below opens just after the winning move. Press **Forward** and watch each reward wait
# in the *pending* column until its owner's turn. Then go **Back** and click another square, to
# branch into a different game.

# %%
mt.step_through(envs.TicTacToe(), lowest_free, start=7)

# %% [markdown]
# A loop that leaves out the `None` branch fails at the end of the first game.

# %%
env = envs.TicTacToe()
env.reset()
with mt.expect_error(ValueError):
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        env.step(lowest_free(observation, agent))

# %% [markdown]
# ## Whose reward does `last` give?
#
# Tic-tac-toe pays only at the end, which hides something. So here is another game, `CoinGrab`.
# Three players take turns to **earn** a coin (action 0) or **grab** two from the next player
# (action 1). Nobody may grab on two turns in a row. Each coin gained is a reward of +1, and each
# coin lost is −1.
#
# **Predict.** Blue earns a coin, orange earns a coin, and green grabs two from blue. It is blue's
# turn again. What reward does `last` report: +1, −2, or something else?

# %%
env = envs.CoinGrab()
env.reset(seed=0)
for action in [0, 0, 1]:
    mover = env.agent_selection
    env.step(action)
    print(f"after {mover:6} plays {action}, env.rewards is {env.rewards}")
print(f"last() tells {env.agent_selection} its reward is {env.last()[1]}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# −1, which is +1 − 2. `env.rewards` holds only what the latest step paid, to everybody. `last`
# gives one agent **all that it has been paid since it last acted**, starting with the reward for
# that action itself. The viewer calls this sum *pending*.
#
# </details>
#
# So the reward at the start of a turn belongs with the agent's *previous* action. Every learning
# algorithm depends on pairing those two correctly.
#
# <details><summary>The mathematics</summary>
#
# An **AEC game** has a set of agents $I$, a set of states $S$, and for each agent $i$ a set of
# actions $A_i$ and of observations $O_i$. A **state** is everything that the environment knows. We
# write the time as a superscript, so $s^t$ is the state before step $t$. The first state $s^0$ is
# drawn from a distribution $\mu$. Then, at each step $t = 0, 1, \dots$:
#
# 1. The state says whose turn it is: $j = \nu(s^t)$. This is `agent_selection`.
# 2. Agent $j$ gets an observation $o_j^t$ of the state, and draws an action $a^t$ from its policy,
#    with probability $\pi_j(a^t \mid o_j^t)$.
# 3. The next state is drawn with probability $T(s^{t+1} \mid s^t, a^t)$.
# 4. *Every* agent $i$ is paid $r_i^t = R_i(s^t, a^t, s^{t+1})$. This is `env.rewards`.
#
# Agent $i$'s return is $u_i = \sum_t r_i^t$, over the steps before it leaves.
#
# **Why `last` loses no reward.** Let agent $i$ be selected at the steps $t_1 < t_2 < \dots < t_K$,
# where $t_K$ is its closing turn, and let $t_0 = 0$. On its $k$-th turn, `last` reports
#
# $$c_k = \sum_{t = t_{k-1}}^{t_k - 1} r_i^t.$$
#
# Each of these sums begins where the one before ended, so every step before $t_K$ is in exactly one
# of them:
#
# $$c_1 + c_2 + \dots + c_K = \sum_{t=0}^{t_K - 1} r_i^t = u_i.$$
#
# Without the closing turn, $c_K$ would be missing. In tic-tac-toe that is the whole return.
#
# </details>
#
# ## Terminated and truncated
#
# There are two ways to finish. **Terminated** means that the rules ended the agent's game: it won,
# lost or was knocked out, and there is nothing more to earn. **Truncated** means that something
# outside the rules stopped it, usually a time limit: it could have earned more. The loop treats
# them alike, but a learning algorithm must not, or it will believe that no reward can come after
# the time limit. [Lesson 21](21_values_and_planning.ipynb) shows one that makes this mistake.
#
# Both flags belong to one agent. In `CoinGrab` a player with no coins is out while the others play
# on, until the limit on turns.


# %%
def greedy(observation, agent):
    return int(observation["action_mask"][1])  # grab whenever that is allowed


narrate(envs.CoinGrab(max_turns=4), greedy, seed=2)

# %% [markdown]
# Step through the same episode, and watch `env.agents` get shorter. **Next turn** skips to each
# `step`.

# %%
mt.step_through(envs.CoinGrab(max_turns=4), greedy, seed=2)

# %% [markdown]
# ## Seeing the game
#
# You choose a **render mode** when you make an environment. `"ansi"` makes `render()` return text,
# as above. `"rgb_array"` makes it return an image, as an array of height × width × colour.

# %%
env = envs.ConnectFour(render_mode="rgb_array")
env.reset()
image = env.render()
image.shape, image.dtype

# %% [markdown]
# In `"human"` mode the environment shows itself after every step, with no call from you. Most
# environments open a window for that. This kit's environments draw in the notebook.

# %%
env = envs.TicTacToe(render_mode="human")
env.reset()
for square in [4, 0, 2, 1, 6]:
    env.step(square)
env.close()

# %% [markdown]
# ## The same loop on PettingZoo's own game
#
# Nothing that you have learnt is special to this kit. Its board games follow the same rules as
# PettingZoo's, with quicker steps and more helpful errors. Here is the original, made by its id.

# %%
import pettingzoo

zoo_env = pettingzoo.make("aec", "classic/tictactoe-v3")
narrate(zoo_env, lowest_free)

# %% [markdown]
# ## Mistakes that raise no error
#
# ### Sampling without the mask
#
# PettingZoo's game raises no error for an illegal move. It pays the mover −1 and ends the game,
# with both flags set and no more than a logged warning.
#
# **Predict.** If both players sample without the mask, how many of 200 games end that way?

# %%
from pettingzoo.utils.env_logger import EnvLogger

EnvLogger.suppress_output()  # or we would get a warning from nearly every game
for seat, agent in enumerate(zoo_env.possible_agents):
    zoo_env.action_space(agent).seed(seat)

illegal = 0
for game in range(200):
    zoo_env.reset(seed=game)
    for agent in zoo_env.agent_iter():
        observation, reward, terminated, truncated, info = zoo_env.last()
        zoo_env.step(None if terminated or truncated else zoo_env.action_space(agent).sample())
    illegal += truncated  # tic-tac-toe has no time limit, so only an illegal move sets this
EnvLogger.unsuppress_output()
illegal

# %% [markdown]
# <details><summary>Answer</summary>
#
# Nearly all. The loop runs and the rewards look plausible, but almost no game was played to its
# proper end.
#
# </details>
#
# ### Reading `last` after `step`
#
# Gymnasium teaches you to look for the reward after the action. But by then the *next* agent is
# selected, so `last` reports to that one.

# %%
env = envs.TicTacToe()
env.reset()
for square in [0, 3, 1, 4, 2]:  # X takes the top row
    mover = env.agent_selection
    env.step(square)
print(f"{mover} has just won, and last() gives {env.last()[1]}: that is {env.agent_selection}'s")

# %% [markdown]
# ### Testing a dict
#
# `env.terminations` is a dict by agent, and a dict with anything in it counts as true. So
# `if env.terminations:` ends every game before its first move.

# %%
env = envs.TicTacToe()
env.reset()
env.terminations, bool(env.terminations), all(env.terminations.values())

# %% [markdown]
# A similar mistake is to `break` or `reset` as soon as *one* agent is finished. In `CoinGrab` that
# would cut the game short for the others, and in any game somebody is never given their last
# reward. Let `agent_iter` end the loop.
#
# ### Seeding too much, or too little
#
# A **seed** fixes a generator's random numbers, so that a run can be repeated. Pass the same one to
# every `reset`, and you study the same start again and again.

# %%
env = envs.CoinGrab()
for label, seeds in [("the same seed", [0, 0, 0]), ("a seed each", [0, 1, 2])]:
    starts = []
    for seed in seeds:
        env.reset(seed=seed)
        starts.append(env.last()[0]["observation"].tolist())
    print(f"{label:14} starts with {starts}")

# %% [markdown]
# And `reset(seed=...)` does not reach the action spaces, which have generators of their own. If you
# use `sample`, call `env.action_space(agent).seed(...)` once for each agent, as we did above.
#
# ## What older tutorials say
#
# These interfaces have changed, and much of what a search finds was written before they did.

# %%
env = envs.TicTacToe()
env.reset()
with mt.expect_error(ValueError):
    observation, reward, done, info = env.last()
with mt.expect_error(AttributeError):
    env.seed(0)
with mt.expect_error(TypeError):
    env.render(mode="human")

# %% [markdown]
# | If you read | Write |
# | :-- | :-- |
# | `observation, reward, done, info = ...` | five values: `done` became `terminated, truncated` |
# | `observation = env.reset()` | `observation, info = env.reset()` in Gymnasium; an AEC `reset` returns nothing |
# | `env.seed(0)` | `env.reset(seed=0)` |
# | `env.render(mode="human")` | `render_mode="human"` when you make the environment |
# | `tictactoe_v3.env()` | `pettingzoo.make("aec", "classic/tictactoe-v3")` |
# | `observation[4]`, as if it were nine numbers | `observation["observation"]` and `observation["action_mask"]` |
# | `from pettingzoo.mpe import ...` or `pettingzoo.magent` | the separate packages `mpe2` and `magent2` |
# | "without `step(None)` the loop hangs" | it raises `ValueError`, as you saw |
#
# ## Recap
#
# - A turn is `last`, choose, `step`. Both calls are for `agent_selection`.
# - `last` reports all that the agent was paid since it last acted.
# - Choose within the mask.
# - A terminated or truncated agent gets one more turn, and plays `None`. The loop ends by itself
#   when `agents` is empty.
#
# **Further reading.** Terry and others, [*PettingZoo: Gym for Multi-Agent Reinforcement
# Learning*](https://arxiv.org/abs/2009.14471) (2021), explains why the cycle is built this way.
# PettingZoo's [AEC reference](https://pettingzoo.farama.org/api/aec/) lists every attribute.
