# %% [markdown]
# # 06 An AEC environment
#
# **When your move wins the game, how does your opponent find out that it lost?**
#
# With one agent, `step` just returns the reward. With several, a move can pay or finish agents who
# are not even acting, and the environment must store that information until their turn comes.
# Keeping it is most of what is new in a turn-based environment.
#
# In about 50 minutes you will build a PettingZoo game a method at a time, let players drop out of
# it, test it, and click moves in it. You need lesson 01. Lessons 04 and 05, on spaces and on games
# for one agent, are useful, but you can read them later.
#
# The game is Nim. Take as many stones as you like from one heap, drawn as a row: a click takes that
# stone and all to its right. **Whoever takes the last stone wins.** Your opponent plays at random.

# %%
import warnings

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.test import api_test

import marl_teach as mt
from marl_teach import agents, envs
from marl_teach.drawing import Circle, Text

mt.play(envs.Nim())

# %% [markdown]
# ## Number the moves
#
# The **state**, which is everything that the game must remember, is the sizes of the three heaps
# and whose turn it is. A move is a heap and the number of stones to keep in it. We could make those
# two separate choices, but a separate mask for each could not say "keeping 3 is legal in heap 2,
# but not in heap 0". So we do what nearly every board game does: list every move that could ever be
# legal, and let an action be a position in the list.

# %%
HEAPS = (3, 4, 5)
MOVES = [(heap, keep) for heap, size in enumerate(HEAPS) for keep in range(size)]
dict(enumerate(MOVES))

# %% [markdown]
# ## `__init__`: who can play, and their spaces
#
# A **space** is the set of values that an action or an observation may take. `Discrete(n)` is the
# numbers 0 to `n - 1`, a `Box` is the arrays of one shape and **dtype** (type of number, such as
# `int8`) between two bounds, and a `Dict` gives names to other spaces.
#
# Agents may differ, so here `observation_space` and `action_space` are *methods* that take an
# agent. Build the spaces once and return the same object each time. A space that was rebuilt on
# each call would forget its seed. `metadata` holds the game's name and its render modes.


# %%
class NimWithSpaces(AECEnv):
    metadata = {"name": "nim_v0", "render_modes": ["ansi"]}

    def __init__(self, players=2, render_mode=None):
        self.render_mode = render_mode
        self.possible_agents = [f"player_{seat}" for seat in range(players)]
        self.action_spaces = {agent: spaces.Discrete(len(MOVES)) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, np.int8(HEAPS), dtype=np.int8),
                action_mask=spaces.Box(0, 1, (len(MOVES),), np.int8),
            )
            for agent in self.possible_agents
        }

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]


NimWithSpaces().observation_space("player_0")

# %% [markdown]
# ## `reset`: start an episode
#
# An AEC `reset` returns nothing, and nor does `step`. They *write* to attributes. The methods that
# you inherit, `agent_iter` and `last`, *read* them. These are the attributes:
#
# | Attribute | Holds |
# | :-- | :-- |
# | `agents` | those of `possible_agents` who are still in this episode |
# | `agent_selection` | whose turn it is |
# | `rewards` | by agent, what the *latest step* paid |
# | `_cumulative_rewards` | by agent, what it has been paid *since it last acted* |
# | `terminations`, `truncations`, `infos` | by agent, the two flags and the `info` that `last` reports |
#
# Each new class inherits the methods that we have so far. That is only to suit a notebook: in a
# file, you would put them all in one class.


# %%
class NimWithReset(NimWithSpaces):
    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]  # a copy, since agents are removed as they finish
        self.agent_selection = self.agents[0]
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}
        self.heaps = list(HEAPS)


env = NimWithReset()
env.reset()
env.agent_selection, env.rewards, env.heaps

# %% [markdown]
# Nothing in Nim is random, so it ignores the seed. A game with dice needs a random generator of its
# own, and `AECEnv` supplies none. Set `self.np_random = np.random.default_rng()` in `__init__`. In
# `reset`, replace it with `default_rng(seed)`, but only `if seed is not None`.
#
# ## `observe`: what one agent sees, and may do
#
# `observe` can be asked about any agent at any time. A move is legal if it takes at least one
# stone. Like PettingZoo's own games, we give an agent who is waiting a mask of all zeros.


# %%
class NimWithObserve(NimWithReset):
    def observe(self, agent):
        my_turn = agent == self.agent_selection
        mask = [my_turn and keep < self.heaps[heap] for heap, keep in MOVES]
        return {"observation": np.int8(self.heaps), "action_mask": np.int8(mask)}

    def render(self):
        if self.render_mode == "ansi":
            return " | ".join("o" * size for size in self.heaps)

    def close(self):
        pass


env = NimWithObserve()
env.reset()
env.heaps = [1, 0, 2]  # a position late in a game
env.last()

# %% [markdown]
# Three moves are left, and the mask has three ones. Notice that `last` works already. It only looks
# up the selected agent: its `observe`, its entry in `_cumulative_rewards`, its flags and its info.
#
# ## The rules, and whose turn it is
#
# We keep the rules in methods of our own, apart from the **bookkeeping**: the code that keeps the
# API's attributes up to date. `take` refuses an illegal move before it changes anything. When the
# last stone goes, it writes down a reward and an ending for *both* players, not just the one who
# moved.
#
# Turn order is a rule like any other: the turn goes to whoever you put in `agent_selection`. Here
# it is the next seat round the table that is still playing. A game could also give the same
# agent another turn, or reverse direction.


# %%
class NimWithRules(NimWithObserve):
    def take(self, agent, action):
        if action not in self.action_space(agent) or not self.observe(agent)["action_mask"][action]:
            raise ValueError(f"{agent} cannot play {action} when the heaps are {self.heaps}.")
        heap, keep = MOVES[action]
        self.heaps[heap] = keep
        if sum(self.heaps) == 0:
            self.last_stone_taken_by(agent)

    def last_stone_taken_by(self, winner):
        for agent in self.agents:
            self.rewards[agent] = 1 if agent == winner else -1
            self.terminations[agent] = True

    def next_after(self, agent):
        seat = self.agents.index(agent)
        in_order = self.agents[seat + 1 :] + self.agents[: seat + 1]
        return next((other for other in in_order if not self.terminations[other]), in_order[0])


env = NimWithRules()
env.reset()
env.take("player_0", MOVES.index((2, 1)))
env.heaps, env.next_after("player_0"), env.next_after("player_1")

# %% [markdown]
# ## `step`, a first try
#
# A finished agent gets one more turn, to be told the result, and must answer `None`. The inherited
# `_was_dead_step` deals with that turn: it removes the agent from `agents` and from every
# dictionary. For anybody else, it seems enough to make the move and pass the turn on.


# %%
class HastyNim(NimWithRules):
    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self.take(agent, action)
        self.agent_selection = self.next_after(agent)


def narrate(env):
    """Play a game in which everybody empties the first heap that has stones."""
    env.reset()
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        action = None if terminated or truncated else int(observation["action_mask"].argmax())
        print(f"{agent} sees {observation['observation']}, is paid {reward:2}, plays {action}")
        env.step(action)


# %% [markdown]
# **Predict.** `player_0` will take the last stone, and `take` sets its reward to 1. What is it
# paid?

# %%
narrate(HastyNim())

# %% [markdown]
# <details><summary>Answer</summary>
#
# Nothing, and the loser is paid nothing too. `last` never looks at `rewards`.
#
# </details>
#
# ## Rewards wait in a tray
#
# Think of `_cumulative_rewards` as one tray for each agent, like the tray in which letters wait on
# a desk. Whenever anybody moves, the move's `rewards` are dropped into the trays. When an agent's
# turn comes, `last` shows it all that its tray holds. So each step has three tasks, and forgetting
# one is a common bug:
#
# | Task | If you forget it |
# | :-- | :-- |
# | Empty the mover's tray, which `last` has just shown it. | It is given the same reward again. |
# | Zero `rewards`, which still describes the step before. | The old payment is made again. |
# | After the move, add `rewards` to every tray. | Nobody is ever paid, as above. |
#
# ```mermaid
# flowchart TD
#     accTitle: The path of a reward in an AEC environment
#     accDescr: A move writes rewards, which are added to each agent's tray. A tray is shown by last on its owner's turn, and emptied when that agent moves.
#     move["step(action): the rules pay"] --> rewards["rewards: this step only"]
#     rewards -- "add" --> first["Tray of player_0"]
#     rewards -- "add" --> second["Tray of player_1"]
#     first -- "on its turn" --> shown["last() shows the tray, and the agent's next step empties it"]
#     second -- "on its turn" --> shown
# ```


# %%
class Nim(NimWithRules):
    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return

        self._clear_rewards()  # zero every entry of self.rewards
        self.take(agent, action)
        self._cumulative_rewards[agent] = 0  # empty the mover's tray...
        self._accumulate_rewards()  # ...and only then add this step's rewards to all the trays

        self.agent_selection = self.next_after(agent)
        self._deads_step_first()  # anybody who has just finished goes first


narrate(Nim())

# %% [markdown]
# That answers the opening question: the loser finds −1 in its tray, on a last turn that exists for
# just that purpose. This `step` hardly mentions Nim, and it will serve for most turn-based games.
#
# <details><summary>The mathematics</summary>
#
# Lesson 01 defined an AEC game. Let $r_i^t$ be agent $i$'s reward at step $t$, which is `rewards`,
# and $c_i^t$ its tray just before that step, which is `_cumulative_rewards`. `reset` sets
# $c_i^0 = 0$, and `step` computes
#
# $$c_i^{t+1} = \begin{cases} r_i^t & \text{if } i \text{ moves at step } t \\ c_i^t + r_i^t & \text{otherwise.} \end{cases}$$
#
# Let $d_i^t$ be the total that `last` has shown to agent $i$ on its turns before step $t$. We claim
# that at every step, what was shown plus what is waiting equals what was paid:
#
# $$d_i^t + c_i^t = r_i^0 + \dots + r_i^{t-1}.$$
#
# At $t = 0$ both sides are 0. If $i$ does not move, its tray grows by $r_i^t$ and $d_i$ stays the
# same. If it moves, $c_i^t$ goes from the tray into $d_i$, and the tray then holds $r_i^t$. In both
# cases each side grows by $r_i^t$. On the agent's closing turn the tray is shown once more, so in
# total it is shown exactly its return $u_i$.
#
# </details>
#
# ## Agents that drop out
#
# With two players, rewards come only at the end and everybody finishes together, so most of that
# bookkeeping has no effect. Here is a game that needs all of it. In *knockout* Nim, whoever takes
# the last stone collects 1 from each of the others and leaves the game. The heaps are refilled, and
# the rest play on until only one is left. Just one rule changes.


# %%
class KnockoutNim(Nim):
    def last_stone_taken_by(self, winner):
        others = [agent for agent in self.agents if agent != winner]
        self.rewards = {winner: len(others)} | dict.fromkeys(others, -1)
        self.terminations[winner] = True  # but it stays in self.agents until its step(None)
        if len(others) == 1:
            self.terminations[others[0]] = True
        else:
            self.heaps = list(HEAPS)


# %% [markdown]
# **Predict.** With three players, `player_2` empties the third heap. Who is selected next? And when
# is `player_1` told that it has lost a point?

# %%
narrate(KnockoutNim(players=3))

# %% [markdown]
# <details><summary>Answer</summary>
#
# `player_2` again, to collect its 2 and step with `None`. Then play resumes where it would have,
# with `player_0`. The −1 waits in `player_1`'s tray until its own turn, after `player_0` has moved.
#
# </details>
#
# `_deads_step_first` did that. It remembers whose turn it really is and selects the finished agent
# instead; `_was_dead_step` then hands the turn back. Never remove an agent from `agents` yourself.
# It would leave without its reward, and an agent that is learning would never find out that it had
# won.
#
# Step through a game, and watch the trays, in the *pending* column, as the first player leaves.

# %%
mt.step_through(KnockoutNim(players=3, render_mode="ansi"))

# %% [markdown]
# ## Test it
#
# PettingZoo's checker is `api_test`. It also gives advice as warnings: for example, it would prefer
# an observation that is not a dictionary, although PettingZoo's own board games use one. We hide
# the advice here. A real fault raises an `AssertionError`.


# %%
def quiet_api_test(env):
    for agent in env.possible_agents:
        env.action_space(agent).seed(0)  # it plays at random
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        api_test(env, num_cycles=100)


quiet_api_test(Nim())
quiet_api_test(KnockoutNim(players=3))
with mt.expect_error(AssertionError):
    quiet_api_test(HastyNim())

# %% [markdown]
# **Predict.** The next class never empties a tray. Does `api_test` catch it with two players? With
# three?


# %%
class FullTrayNim(KnockoutNim):
    def step(self, action):
        agent = self.agent_selection
        already_shown = self._cumulative_rewards[agent]
        super().step(action)
        if agent in self.agents:
            self._cumulative_rewards[agent] += already_shown  # as if we had never emptied it


quiet_api_test(FullTrayNim(players=2))
with mt.expect_error(AssertionError):
    quiet_api_test(FullTrayNim(players=3))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only with three. With two, nobody moves again after being paid, so the bug has no effect. It
# appears only when you add a reward in the middle of the game.
#
# </details>
#
# `api_test` gives the symptom. The kit's **doctor**, `mt.diagnose`, plays many more games, and
# names the cause. For a class with arguments, give it a function that makes the environment.

# %%
mt.diagnose(lambda: FullTrayNim(players=3))

# %% [markdown]
# ## Make it clickable
#
# The game is finished, and any library that supports PettingZoo can train on it. One more method is
# for you. If an environment has a `scene()` that returns a list of shapes, this kit's viewers draw
# those. There are four kinds: `Rect(left, top, width, height)`, `Circle(x, y, radius)`,
# `Line(x, y, x2, y2)` and `Text(x, y, text)`. Use any units you like, with x running right and y
# running *down*.
#
# Give a shape an `action`, and a click on it plays that action whenever the mask allows it. Its
# `label` is shown on hover, and read out by screen readers.


# %%
def nim_scene(heaps):
    shapes = [Text(-1.2, heap, f"heap {heap}", color="muted") for heap in range(len(heaps))]
    for action, (heap, keep) in enumerate(MOVES):
        if keep < heaps[heap]:
            label = f"take {heaps[heap] - keep} from heap {heap}"
            shapes.append(Circle(keep, heap, 0.35, color="purple", action=action, label=label))
        else:  # an empty place, which also stops the picture from shrinking as stones go
            shapes.append(Circle(keep, heap, 0.35, color="board"))
    return shapes


mt.drawing.Scene(nim_scene([1, 4, 2]))

# %% [markdown]
# Now play your own game, against two random opponents. Change a colour or a rule above, run the
# cells again, and it is a different game.


# %%
class ClickableNim(KnockoutNim):
    def scene(self):
        return nim_scene(self.heaps)


mt.play(ClickableNim(players=3))

# %% [markdown]
# In two-player Nim from 3, 4 and 5, the first player can always win, but only one of the twelve
# opening moves does it. See whether you can find it. In lesson 14 an agent learns this game by
# playing against itself.
#
# ## Write the bookkeeping once
#
# Look back at what you wrote. Only a few lines are about Nim. The rest, from the trays to the
# dropping out, would be the same in any turn-based game, so write it once and inherit it. The kit
# has such a base, `envs.TurnBased`. You give it the rules, in four methods: `start`, `observation`,
# `legal_actions`, and `play`, which returns any rewards. It passes the turn round the table, builds
# the mask, refuses illegal moves and pays through the trays.
#
# Here is a whole game with three players, a die and extra turns. In **Pig** you roll as often as
# you like, and add up the points. If you *hold*, you keep them and your turn ends. If you roll a 1,
# you lose that turn's points and your turn ends. The first to hold with 20 wins.

# %%
ROLL, HOLD = 0, 1


class Pig(envs.TurnBased):
    action_names = ["roll", "hold"]

    def __init__(self, players=3, render_mode=None):
        points = spaces.Box(0, 25, (players + 1,), np.int8)
        super().__init__(players, points, spaces.Discrete(2), render_mode)

    def start(self):
        self.banked, self.at_stake = dict.fromkeys(self.agents, 0), 0

    def observation(self, agent):
        others = [points for player, points in self.banked.items() if player != agent]
        return [self.at_stake, self.banked[agent], *others]

    def legal_actions(self, agent):
        if self.banked[agent] + self.at_stake >= 20:
            return [HOLD]
        return [ROLL, HOLD] if self.at_stake else [ROLL]

    def play(self, agent, action):
        if action == HOLD:
            self.banked[agent] += self.at_stake
        elif (die := self.np_random.integers(1, 7)) > 1:  # reset(seed=...) seeds np_random
            self.at_stake += int(die)
            self.give_turn(agent)  # an extra turn
            return None
        self.at_stake = 0
        if self.banked[agent] >= 20:
            self.terminate()
            return {player: 2 if player == agent else -1 for player in self.agents}

    def text(self):
        scores = [f"{player} has {points}" for player, points in self.banked.items()]
        return "\n".join([*scores, f"at stake: {self.at_stake}"])


pig = Pig()
mt.play(pig, agents.MCTS(game=pig, simulations=100, seed=0))

# %% [markdown]
# Your opponents look ahead by trying moves on a copy of the game, so they need nothing but the
# environment. (The method is Monte Carlo tree search, or MCTS. Lesson 03 explains it, but you do
# not need it here.)
#
# `Pig` is still an ordinary `AECEnv`, and now that you have written the bookkeeping yourself, you
# know what to look for when somebody else's is wrong. The exercises ask you to write it once more.
# Later, [lesson 20](20_train_your_own_game.ipynb), *Train your own game*, takes a game like this
# from its first test to a trained agent.
#
# ## Recap
#
# - `reset` and `step` return nothing. They write `agents`, `agent_selection` and five dictionaries,
#   and `last` reads them.
# - List every possible move once, and let `observe` supply an `int8` mask of those that are legal
#   now.
# - The turn goes to whoever you put in `agent_selection`.
# - `rewards` is what one step paid, and `_cumulative_rewards` is what each agent has yet to be
#   told. Zero the first, empty the mover's entry in the second, and then accumulate.
# - To drop an agent, set its flag and call `_deads_step_first`. It leaves in `_was_dead_step`.
# - Test with settings that use all of the bookkeeping. A `scene()` makes the game clickable.
# - The bookkeeping is the same in every game, and `envs.TurnBased` does it for your next one.
#
# **Further reading.** PettingZoo's guide to [environment
# creation](https://pettingzoo.farama.org/content/environment_creation/). Terry and others,
# [*PettingZoo: Gym for Multi-Agent Reinforcement Learning*](https://arxiv.org/abs/2009.14471)
# (2021), on why the API has this shape. Bouton, [*Nim, a Game with a Complete Mathematical
# Theory*](https://doi.org/10.2307/1967631) (1901), gives the winning strategy.
