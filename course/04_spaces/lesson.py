# %% [markdown]
# # 04 Spaces
#
# **How can one learning algorithm play a game that its author has never seen?**
#
# Every environment says in advance what it will show and what it will accept. Those two promises
# are its **spaces**. They are the first lines you write in an environment of your own, and a wrong
# one is among the most common reasons why training fails.
#
# In about 30 minutes you will be able to choose a space for any observation or action, say exactly
# why a value is not in it, sample from it repeatably, and flatten it for a neural network. You need
# lesson 01.
#
# Here is what a small grid game promises to show. Press **Sample** a few times. Then, in the text
# field, change one of the four numbers to 9 and press Enter.

# %%
import gymnasium as gym
import numpy as np
from gymnasium import spaces

import marl_teach as mt
from marl_teach import envs

mt.explore_space(envs.GridWorld(observation="dict").observation_space)

# %% [markdown]
# The picture is noise, although the game never shows noise. A space is a *set of values*, and it
# knows nothing of the game. Every observation must be in the set, but most of the set may never
# occur.
#
# ## Four kinds of value
#
# A space can do two things: test a value (`space.contains(x)`, or `x in space`) and draw one at
# random (`space.sample()`). Suppose that we are writing an environment for a delivery robot.

# %%
heading = spaces.Discrete(4)  # north, east, south or west
position = spaces.Box(low=0, high=10, shape=(2,), dtype=np.float32)  # x and y, in metres
controls = spaces.MultiDiscrete([3, 2])  # steer left, ahead or right; and brake or not
bumpers = spaces.MultiBinary(4)  # which of four bumpers are pressed

for space in [heading, position, controls, bumpers]:
    space.seed(0)
    print(f"{space!s:32} {space.sample()!r}")

# %% [markdown]
# | The value is | Use |
# | :-- | :-- |
# | one choice among `n` | `Discrete(n)`: the whole numbers from 0 to `n - 1` |
# | quantities: distances, speeds, pixels | `Box(low, high, shape, dtype)`: an array within bounds |
# | several choices made together | `MultiDiscrete([n1, n2, ...])` |
# | several switches, each on or off | `MultiBinary(n)` |
#
# (`Discrete(n, start=s)` counts from `s` instead of 0.)
#
# To choose between `Discrete` and `Box`, ask whether *halfway* means anything. Halfway between 2
# and 4 metres is 3 metres, so a position is a `Box`. But halfway between headings 0 (north) and 3
# (west) is 1.5, which does not mean north-west. Those numbers are only names.
#
# Each entry of a `Box` may have bounds of its own. Pass arrays, and the shape follows from them.
# Here are a battery's charge, from 0 to 1, and a speed from −2 to 5 metres a second:

# %%
gauges = spaces.Box(low=np.float32([0, -2]), high=np.float32([1, 5]))
mt.explore_space(gauges)

# %% [markdown]
# ## What does it take to be in a Box?
#
# **Predict.** Which of these five values are in `position`, that is, `Box(0, 10, (2,), float32)`?

# %%
candidates = {
    "A": np.array([3, 10], np.float32),
    "B": np.array([3.0, 4.0]),
    "C": np.array([[3, 4]], np.float32),
    "D": np.array([3, 10.001], np.float32),
    "E": np.array([3, np.nan], np.float32),
}
for name, value in candidates.items():
    print(f"{name}: {value in position}.", mt.why_not_in(position, value) or "")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only A: the bounds themselves are included. B surprises most people. NumPy makes `float64` unless
# told otherwise, and the space promised `float32`.
#
# </details>
#
# `contains` only says no; `mt.why_not_in` gives the reason. An array has to pass three tests, and
# we can write them ourselves:
#
# 1. Its **dtype**, the kind of number that it stores, converts to the space's with nothing lost.
# 2. Its **shape** is exactly the space's.
# 3. Every entry is within the **bounds**. NaN ("not a number") fails every comparison, so it is
#    within no bounds at all.


# %%
def in_box(box, array):
    return bool(
        np.can_cast(array.dtype, box.dtype)
        and array.shape == box.shape
        and np.all((box.low <= array) & (array <= box.high))
    )


[name for name, value in candidates.items() if in_box(position, value)]

# %% [markdown]
# ## What if the promise is broken?
#
# Usually there is no error, and that is the danger. Before the first step, the **learner** (the
# program that trains on your game) reads the space and reserves memory of that shape and dtype.
# From then on it copies observations in, unchecked.
#
# **Predict.** An environment declares brightness as `uint8`, whole numbers from 0 to 255, but
# returns fractions from 0 to 1. What does the learner get to see?

# %%
declared = spaces.Box(0, 255, (3,), np.uint8)
memory = np.zeros((2, *declared.shape), declared.dtype)  # room for two observations

memory[0] = np.array([0.2, 0.9, 0.5])  # the wrong dtype
memory[1] = np.array([200], np.uint8)  # the wrong shape
memory

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only black. Each fraction is rounded down to 0 as it is stored, with no error and no warning.
#
# </details>
#
# The wrong shape raised no error either: NumPy copied one number across the whole row. Training
# would run for hours on such data and learn nothing. So make it a habit to build every observation
# with the space's own dtype, and to `assert observation in env.observation_space` while you
# develop.
#
# ## Sampling that repeats
#
# **Predict.** Both runs below call `reset(seed=0)`. Do they play the same random actions?


# %%
def random_actions(seed_the_space):
    env = envs.GridWorld()
    env.reset(seed=0)
    if seed_the_space:
        env.action_space.seed(0)
    return [int(env.action_space.sample()) for _ in range(12)]


print("reset(seed=0) alone:  ", random_actions(False), random_actions(False), sep="\n  ")
print("and action_space.seed(0):", random_actions(True), random_actions(True), sep="\n  ")

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. Each space has a random generator of its own, and `reset` seeds only the environment's.
#
# </details>
#
# ## Sampling within a mask
#
# A space never changes during a game. When some actions are illegal *just now*, the environment
# leaves the space alone and supplies a mask, as tic-tac-toe did in lesson 01. `sample` accepts one.
# Here the robot has walls to its east and south:

# %%
heading.seed(0)
mask = np.array([1, 0, 0, 1], np.int8)
np.bincount([heading.sample(mask) for _ in range(1000)], minlength=4)  # how often each came up

# %% [markdown]
# The mask must be an `int8` array. The booleans that a comparison gives you are refused:

# %%
metres_to_wall = np.array([3, 0, 0, 7])
with mt.expect_error(AssertionError):
    heading.sample(metres_to_wall > 0)

# %% [markdown]
# **Predict.** The robot has walls on all sides, and its mask is all zeros. What does `sample` do?

# %%
[int(heading.sample(np.zeros(4, np.int8))) for _ in range(5)]

# %% [markdown]
# <details><summary>Answer</summary>
#
# It returns the first action, 0, although the mask forbids it, and says nothing. If an agent of
# yours can be left with no move, give it a "wait" action or end its episode.
#
# </details>
#
# ## Images
#
# An image is just a `Box`. By convention its shape is (height, width, 3), for red, green and blue,
# and its dtype is `uint8`, from 0 to 255. Libraries look for that convention to decide whether to
# treat an observation as a picture. Here is a real observation of the grid game, in its space:

# %%
env = envs.GridWorld(observation="image")
image, info = env.reset(seed=1)
mt.explore_space(env.observation_space, image)

# %% [markdown]
# Try `value / 255` in the text field, and then `value[:, :, 0]`. Why use whole numbers, when a
# learner computes with fractions? Because learners store a great many observations:

# %%
vector, info = envs.GridWorld(observation="vector").reset(seed=1)
for name, value in [("vector", vector), ("uint8 image", image), ("float64 image", image / 255)]:
    print(f"100,000 of the {name:13} take {100_000 * value.nbytes / 1e6:8,.1f} MB")

# %% [markdown]
# That is about 2 GB as `uint8` and 17 GB as `float64`, for what four numbers say in 1.6 MB. If you
# know the numbers behind the picture, offer the numbers. If you must use pixels, store them as
# `uint8` and divide at the last moment. Convert before any other arithmetic too, because `uint8`
# **overflows**, and starts again from 0 after 255:

# %%
pixels = np.array([100, 200], np.uint8)
pixels + pixels, pixels.astype(np.float32) + pixels

# %% [markdown]
# ## Spaces of spaces
#
# Our robot observes several things of different kinds. A `Dict` gives each a name, a `Tuple` gives
# each a place, and either may hold the other. A value is in the whole when each of its parts is in
# the matching space, with no part missing or left over.

# %%
robot = spaces.Dict({"position": position, "heading": heading, "bumpers": bumpers})
faulty = {"position": np.float32([2.5, 11]), "heading": 3, "bumper": np.int8([0, 0, 1, 0])}
mt.explore_space(robot, faulty)

# %% [markdown]
# This reading has two mistakes. Fix them in the text field until the line at the bottom turns
# green.
#
# ## Flattening
#
# Many learners use a **neural network**: a function that multiplies its inputs by adjustable
# numbers, called weights, and adds them up, in several layers. (Lesson 16 trains one.) A plain
# network takes one row of numbers. `spaces.flatten` turns a value into such a row.
#
# **Predict.** The robot's reading has 2 coordinates, 1 heading and 4 bumpers, yet the explorer says
# that it flattens to 10 numbers. Where do the other three come from? And which part comes first?

# %%
reading = {"position": np.float32([2.5, 7]), "heading": 3, "bumpers": np.int8([1, 1, 0, 0])}
row = spaces.flatten(robot, reading)
print(list(robot.keys()), spaces.flatdim(robot), row)

# %% [markdown]
# <details><summary>Answer</summary>
#
# The heading becomes four numbers. And the bumpers come first, because `Dict` sorted the
# keys of the dictionary that we gave it.
#
# </details>
#
# Heading 3 became `0 0 0 1`. This is **one-hot encoding**: an entry for each choice, and a 1 in the
# chosen one. Given the bare number, a network would treat west (3) as three times east (1). So the
# kind of space that you choose decides what the learner sees.
#
# ```mermaid
# flowchart TD
#     accTitle: Flattening a Dict
#     accDescr: The robot's reading has three parts. Each becomes a few numbers, and these are joined in the order of the keys into one row of ten.
#     robot["Dict"] -- "bumpers" --> bumpers["MultiBinary(4)"]
#     robot -- "heading" --> heading["Discrete(4)"]
#     robot -- "position" --> position["Box of 2"]
#     bumpers -- "1 1 0 0" --> row["One row of 10 numbers"]
#     heading -- "0 0 0 1" --> row
#     position -- "2.5 7" --> row
# ```
#
# Here is the whole method:


# %%
def flatten(space, value):
    if isinstance(space, spaces.Dict):
        return np.concatenate([flatten(part, value[key]) for key, part in space.items()])
    if isinstance(space, spaces.Discrete):
        return np.eye(space.n)[value - space.start]  # one row of the identity matrix
    return np.ravel(value)  # a Box or a MultiBinary


flatten(robot, reading)

# %% [markdown]
# A `MultiDiscrete` is one-hot encoded too, one choice after another. `spaces.unflatten` goes back,
# and the **wrapper** `FlattenObservation`, an environment that encloses yours, flattens every
# observation on its way out. So you can keep readable names in your own code and still serve any
# library.
#
# **Predict.** Is it wise to flatten the grid game's `Dict` of an image and a vector?

# %%
flat = gym.wrappers.FlattenObservation(envs.GridWorld(observation="dict"))
observation, info = flat.reset(seed=1)
observation.shape, observation[-4:]

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. The four useful numbers are lost at the end of a row of 21,172, and the row does not say which
# pixels are neighbours. Flatten small things, and let images keep their shape.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# In papers, agent $i$'s observation space is a set $O_i$ and its action space a set $A_i$. A `Dict`
# or `Tuple` of the spaces $X_1, \dots, X_k$ is their **Cartesian product**
# $X_1 \times \dots \times X_k$: all the ways to take one value from each. Each choice can go with
# every other, so the *sizes multiply*. Flattening puts the parts side by side, so the *lengths
# add*.
#
# | Space | Number of values | Length when flattened |
# | :-- | :-- | :-- |
# | `Discrete(n)` | $n$ | $n$ |
# | `MultiBinary(k)` | $2^k$ | $k$ |
# | `MultiDiscrete([n1, n2])` | $n_1 n_2$ | $n_1 + n_2$ |
# | `Box` of $k$ whole numbers from $l$ to $h$ | $(h - l + 1)^k$ | $k$ |
#
# So a table with a row for each value grows exponentially with the number of parts, while a
# network's input grows only in proportion to it. The same holds for agents. If $n$ agents each have
# $m$ actions, there are $m^n$ **joint actions** in $A = A_1 \times \dots \times A_n$.
#
# **Why one-hot.** A network's first step is a weighted sum, $w \cdot x + b$. If $x$ is the bare
# number of the choice, the results for 0, 1, 2, 3 are $b$, $w + b$, $2w + b$, $3w + b$. They are
# always in order and evenly spaced. If $x$ is one-hot, choice $k$ gives $w_k + b$, so each choice
# has a weight of its own.
#
# </details>
#
# ## Recap
#
# - A space is a fixed set of values, promised before the first step. Libraries trust it.
# - Use `Discrete` for names and `Box` for quantities; `MultiDiscrete` and `MultiBinary` for several
#   choices at once; `Dict` and `Tuple` to combine them.
# - An array must match in **dtype, shape and bounds**. NumPy's default, `float64`, is not in a
#   `float32` space. `mt.why_not_in(space, value)` tells you which test failed.
# - A space has its own generator, seeded with `space.seed`. A mask is an `int8` array, and an empty
#   mask fails silently.
# - Images are `uint8`, shaped (height, width, 3). Flattening one-hot encodes each choice, in the
#   order of `space.keys()`.
#
# **Further reading.** Gymnasium's [reference for spaces](https://gymnasium.farama.org/api/spaces/)
# also has `Text`, `Sequence` and `Graph`, for values whose size varies. The 84 × 84 image comes
# from Mnih and others, [*Human-Level Control through Deep Reinforcement
# Learning*](https://www.nature.com/articles/nature14236) (2015).
