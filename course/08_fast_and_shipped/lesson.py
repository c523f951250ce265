# %% [markdown]
# # 08 Make it fast and ship it
#
# **Your environment is correct. Why is training so slow, and how does anybody else get to use it?**
#
# A learner may need millions of steps, so every microsecond in `step` is paid for millions of
# times.
#
# In about 45 minutes you will find where an environment's time goes, remove most of that cost, meet
# one "optimisation" that silently ruins data, run many copies at once and train on them, and make a
# package that `pip` can install. You need lesson 07.
#
# Our subject is an arm with six joints, which should bring its tip to the green target. `mt.record`
# plays one episode, at random unless it is given a policy, and `mt.watch` replays it. Press
# **Play** to see the arm move at random. By the end of the lesson it will do better.

# %%
import marl_teach as mt
from marl_teach import envs

mt.watch(mt.record(envs.RobotArm(), seed=2))

# %% [markdown]
# ## A first draft
#
# Here is the arm as one might first write it. To find the joints, start at the shoulder pointing
# straight up. At each joint, rotate the direction by that joint's angle, and go along the link.

# %%
import numpy as np
from PIL import Image, ImageDraw

LENGTHS = np.array([0.25, 0.22, 0.18, 0.15, 0.12, 0.08])
MAX_TURN = np.float32([0.05, 0.06, 0.08, 0.10, 0.15, 0.20])  # radians in one step, for each joint


def joints_by_loop(angles):
    """Where each link ends, as an array of [link, xy]."""
    point, direction, points = np.zeros(2), np.array([0.0, 1.0]), []
    for length, angle in zip(LENGTHS, angles, strict=True):
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        direction = rotation @ direction
        point = point + length * direction
        points.append(point)
    return np.array(points)


def draw(joints, target):
    image = Image.new("RGB", (300, 300), "white")
    pen = ImageDraw.Draw(image)
    pen.line([(150, 150)] + [(150 + 140 * x, 150 - 140 * y) for x, y in joints], "#0072b2", 6)
    x, y = 150 + 140 * target[0], 150 - 140 * target[1]
    pen.ellipse([x - 7, y - 7, x + 7, y + 7], "#009e73")
    return np.array(image)


Image.fromarray(draw(joints_by_loop(np.full(6, 0.3)), target=(-0.5, 0.5)))

# %% [markdown]
# An action turns each joint a little, and the reward is minus the distance from tip to target.

# %%
import math

import gymnasium as gym
from gymnasium import spaces


class DraftArm(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}
    find_joints = staticmethod(joints_by_loop)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode
        self.action_space = spaces.Box(-MAX_TURN, MAX_TURN)
        self.observation_space = spaces.Box(-2, 2, (8,), np.float32)  # six angles, and the target

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.find_joints(self.np_random.uniform(-1, 1, 6))[-1]
        self.move_to(np.zeros(6))
        return self.observe(), {}

    def step(self, action):
        self.move_to((self.angles + action).clip(-2, 2))
        distance = math.dist(self.joints[-1], self.target)
        return self.observe(), -distance, distance < 0.05, False, {}

    def move_to(self, angles):
        self.angles, self.joints = angles, self.find_joints(angles)
        self.frame = draw(self.joints, self.target)  # so that it is ready when somebody asks

    def observe(self):
        return np.concatenate([self.angles, self.target], dtype=np.float32)

    def render(self):
        return self.frame


# %% [markdown]
# ## Measure first
#
# A fair timing makes its actions beforehand, so that it times nothing but the environment. It also
# takes the best of several runs, since other programs can only ever slow a run down, and lets the
# versions that it compares take turns, so that a busy moment slows them equally. Your numbers will
# differ from anybody else's: it is the ratios that matter.

# %%
import timeit
from functools import partial

ACTIONS = np.random.default_rng(0).uniform(-MAX_TURN, MAX_TURN, (500, 6)).astype(np.float32)


def run(env):
    env.reset(seed=0)
    results = []
    for action in ACTIONS:
        results.append(env.step(action))
        if results[-1][2]:  # terminated
            env.reset()
    return results


def race(*rivals, work=run):
    """The steps a second of each environment."""
    seconds = [[timeit.timeit(partial(work, env), number=1) for env in rivals] for _ in range(5)]
    return len(ACTIONS) / np.min(seconds, axis=0)


print(f"{race(DraftArm())[0]:,.0f} steps a second")

# %% [markdown]
# **Predict.** Which takes most of the time: the loop over the joints, the drawing, or building the
# observation?
#
# A **profiler** records how long is spent in each function. `cProfile` comes with Python. (In a
# notebook, `%prun run(DraftArm())` prints its whole table.)

# %%
import cProfile
import pstats


def profile(env, names=("draw", "joints_by_loop", "observe")):
    with cProfile.Profile() as profiler:
        run(env)
    rows = pstats.Stats(profiler).get_stats_profile().func_profiles
    for name in filter(rows.get, names):  # cumtime includes whatever the function calls
        share = rows[name].cumtime / rows["run"].cumtime
        print(f"{name:15} {rows[name].ncalls:>4} calls {share:5.0%} {'#' * round(40 * share)}")


profile(DraftArm())

# %% [markdown]
# <details><summary>Answer</summary>
#
# Your own bars are the answer. Expect the drawing to have the longest: at every step it fills an
# image of 270,000 numbers, where the loop computes 12. The loop *looks* like the slow part, which
# is why we measure.
#
# </details>
#
# ## Render lazily
#
# If a part takes a share $p$ of the time, then even removing it makes the whole only $1 / (1 - p)$
# times as fast. This is **Amdahl's law**, and it says to start with the longest bar. (Take the
# shares as rough, because the profiler itself slows down code that makes many small calls.)
#
# The best way to speed work up is not to do it. Nobody looks at the frames during training, so let
# `render` draw one only when it is called. Work that is put off until it is needed is **lazy**.


# %%
class LazyArm(DraftArm):
    def move_to(self, angles):
        self.angles, self.joints = angles, self.find_joints(angles)

    def render(self):
        return draw(self.joints, self.target)


draft, lazy = race(DraftArm(), LazyArm())
print(f"{lazy / draft:.1f} times as fast as the draft")
profile(LazyArm())

# %% [markdown]
# ## Vectorise the loop
#
# The drawing has gone, so look at the loop next. Every NumPy call has a fixed cost, however little
# it does, and the loop makes dozens of them. To **vectorise** is to replace many small calls by a
# few that work on whole arrays.
#
# Each pass of the loop seems to need the one before. But rotations in a plane just add up, so link
# $i$ points along $\phi_i = \theta_1 + \dots + \theta_i$, the sum of the joint angles so far, and
# it ends at
#
# $$\sum_{k \le i} \ell_k \, (\sin \phi_k, \; \cos \phi_k),$$
#
# where $\ell_k$ is a link's length. Those are two running totals, which NumPy calls `cumsum`.


# %%
def joints_at_once(angles):
    """Where each link ends, as [link, xy]. Angles of [arm, link] give [link, arm, xy]."""
    headings = angles.cumsum(axis=-1)
    return (LENGTHS * np.array([np.sin(headings), np.cos(headings)])).cumsum(axis=-1).T


class FastArm(LazyArm):
    find_joints = staticmethod(joints_at_once)


joints_at_once(np.full(6, 0.3))[-1], joints_by_loop(np.full(6, 0.3))[-1]  # the tip, both ways

# %% [markdown]
# A faster environment that plays a different game is worthless. Keep the slow version, which is
# easy to check, and demand the same results from the same seed and actions:

# %%
from marl_teach.drawing.plots import chart

for slow, fast in zip(run(DraftArm()), run(FastArm()), strict=True):
    assert np.allclose(slow[0], fast[0]) and np.isclose(slow[1], fast[1]) and slow[2:] == fast[2:]

speeds = race(DraftArm(), LazyArm(), FastArm())
figure, axes = chart(height=1.8)
bars = axes.barh(["first draft", "lazy drawing", "and vectorised"], speeds)
axes.bar_label(bars, [f" {speed / speeds[0]:.1f}x" for speed in speeds])
axes.set(xlabel="steps a second", xlim=(0, 1.12 * max(speeds)))
axes.invert_yaxis()
figure

# %% [markdown]
# **Predict.** The same function can take a thousand arms in one call. Does that take a thousand
# times as long as one arm?

# %%
one, thousand = ACTIONS[0].astype(float), np.random.default_rng(0).uniform(-1, 1, (1000, 6))
alone = min(timeit.repeat(lambda: joints_at_once(one), number=1, repeat=100))
together = min(timeit.repeat(lambda: joints_at_once(thousand), number=1, repeat=100))
print(f"A thousand arms take {together / alone:.0f} times as long as one.")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Expect far less. With only six numbers to work on, most of the time goes on the fixed cost of the
# calls. A thousand arms need no more calls than one, so they share that cost.
#
# </details>
#
# That is how the many-agent worlds of later lessons get their speed: the long axis of each array
# runs over copies of the world.
#
# ## One optimisation too many
#
# `observe` makes a new array on every step. A common suggestion is to keep one array, a **buffer**,
# to fill it in again each time, and to return `buffer[:]`, which for a list would be a copy.


# %%
class BufferArm(FastArm):
    def __init__(self):
        super().__init__()
        self.buffer = np.zeros(8, np.float32)

    def observe(self):
        self.buffer[:6], self.buffer[6:] = self.angles, self.target
        return self.buffer[:]


# %% [markdown]
# **Predict.** Every observation is right at the moment when it is returned. We keep all 500, as a
# learner would, and look at them afterwards. What do we find?

# %%
figure, axes = chart(height=2.4)
for env in [FastArm(), BufferArm()]:
    kept = [result[0] for result in run(env)]
    name, shared = type(env).__name__, np.shares_memory(kept[0], kept[1])
    print(f"{name:10} {len(np.unique(kept, axis=0)):3} different observations, {shared=}")
    axes.plot([observation[5] for observation in kept], label=name)
axes.set(xlabel="step", ylabel="wrist angle, as kept")
axes.legend()
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# The last observation, 500 times. A slice of a NumPy array is a **view**: a new array object that
# looks at the same memory. Each step overwrote all that we had kept.
#
# </details>
#
# A learner would conclude that its actions change nothing. Printing each observation as it arrives
# shows nothing wrong, which makes this bug hard to find. And how much speed did it gain?

# %%
safe, risky = race(FastArm(), BufferArm())
print(f"{risky / safe:.2f} times as fast as FastArm")

# %% [markdown]
# The buffer only avoids making one small array, so expect little or no gain. The rule is: **never
# change an array after you have returned it**. If you keep a buffer, return `buffer.copy()`. The
# same is true of a dictionary, `info` included. The doctor keeps what it is given, and so notices.
# (`TimeLimit` is a wrapper that truncates episodes, which our arm does not yet do for itself.)

# %%
mt.diagnose(lambda: gym.wrappers.TimeLimit(BufferArm(), 100), steps=2000)

# %% [markdown]
# ## Cloning
#
# To try an action without taking it, you need a **clone**: an independent copy of the environment
# as it is now. Sharing is again the danger. `copy.copy` makes a new object whose attributes are the
# old ones, and `copy.deepcopy` copies those too.
#
# **Predict.** An arm and its copy both `reset()`. With which kind of copy do they get the same
# target?

# %%
import copy

for make_copy in [copy.copy, copy.deepcopy]:
    env = FastArm()
    env.reset(seed=0)
    twin = make_copy(env)
    print(f"{make_copy.__name__:9}", twin.reset()[0][6:], env.reset()[0][6:])

# %% [markdown]
# <details><summary>Answer</summary>
#
# The deep one. The shallow copy shares the *generator*, so each takes random numbers away from the
# other. Looking ahead with it would change the real environment's future.
#
# </details>
#
# `deepcopy` cannot be trusted with everybody's environment. It fails on an open window or file, and
# some environments, such as PettingZoo's Connect Four, are rebuilt from their constructor's
# arguments and lose the game in progress. So give your own a `clone()` method, and test it. The
# kit's arm has one, and that is enough to steer it with no learning at all: try a few actions on
# clones, and keep the best.

# %%
arm, rng = envs.RobotArm(), np.random.default_rng(0)


def look_ahead(observation, agent):
    options = rng.uniform(-MAX_TURN, MAX_TURN, (20, 6))
    return max(options, key=lambda action: arm.clone().step(action)[1])


episode = mt.record(arm, look_ahead, seed=2)
mt.watch(episode)

# %% [markdown]
# ## Vector environments
#
# A neural network, like NumPy, is far quicker per item when it gets many at once. So learners
# usually run a **vector environment**: several copies behind one `step`, with a row for each copy
# in every array. It takes functions that make environments, so that the copies share nothing. Here
# each has a `TimeLimit` of 3 steps.
#
# ```mermaid
# flowchart LR
#     accTitle: A vector environment
#     accDescr: The learner gives an array of actions to the vector environment, which gives one row to each copy, and stacks the results into arrays.
#     learner["Learner"] -- "actions, a row for each copy" --> vector["Vector environment"]
#     vector -- "stacked results" --> learner
#     vector <--> first["Copy 0"]
#     vector <--> second["Copy 1"]
#     vector <--> third["Copy 2"]
# ```
#
# **Predict.** We never call `reset` again. What does the fourth step return?

# %%
arms = gym.vector.SyncVectorEnv([lambda: gym.wrappers.TimeLimit(FastArm(), 3)] * 2)
observations, infos = arms.reset(seed=0)  # the copies get the seeds 0, 1, ...
for step in range(1, 6):
    observations, rewards, terminated, truncated, infos = arms.step(np.stack([MAX_TURN] * 2))
    angles, paid = observations[:, 0].round(2), rewards.round(2)
    print(f"step {step}: first angles {angles}, rewards {paid}, truncated {truncated}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# The first observation of a new episode, with a reward of 0. On the step *after* a copy finishes,
# its action is ignored and it is reset. That step belongs to no episode, and must not be learnt
# from.
#
# </details>
#
# Do not expect the environment itself to get faster: `SyncVectorEnv` is a `for` loop over the
# copies. `AsyncVectorEnv` gives each its own process, which helps only when a step costs much more
# than sending its result between processes.


# %%
def run_in_rows(arms):
    arms.reset(seed=0)
    for actions in ACTIONS.reshape(-1, arms.num_envs, 6):
        arms.step(actions)


ten, alone = race(gym.vector.SyncVectorEnv([FastArm] * 10), work=run_in_rows)[0], race(FastArm())[0]
print(f"ten copies: {ten:,.0f} steps a second in all; one arm alone: {alone:,.0f}")

# %% [markdown]
# ## A batch of your own
#
# The real gain comes from writing the vector environment yourself, with no loop over the copies.
# The kit calls that a **batch**. Every array of the arm gains a first axis, and every `if` becomes
# a mask that picks out some rows. The two `single_` spaces describe one copy.


# %%
class ArmBatch(gym.vector.VectorEnv):
    def __init__(self, num_envs):
        self.num_envs, one_arm = num_envs, FastArm()
        self.single_observation_space = one_arm.observation_space
        self.single_action_space = one_arm.action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angles, self.targets = np.zeros((self.num_envs, 6)), np.zeros((self.num_envs, 2))
        self.time, self.ended = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)
        self.restart(~self.ended)
        return self.observe(), {}

    def restart(self, rows):
        self.angles[rows], self.time[rows] = 0, 0
        self.targets[rows] = joints_at_once(self.np_random.uniform(-1, 1, (rows.sum(), 6)))[-1]

    def step(self, actions):
        self.angles, self.time = (self.angles + actions).clip(-2, 2), self.time + 1
        self.restart(self.ended)  # these ignore their actions, and are paid nothing
        distances = np.linalg.norm(joints_at_once(self.angles)[-1] - self.targets, axis=1)
        rewards = np.where(self.ended, 0, -distances)
        terminated, truncated = (distances < 0.05) & ~self.ended, self.time == 100
        self.ended = terminated | truncated
        return self.observe(), rewards, terminated, truncated, {}

    def observe(self):
        return np.hstack([self.angles, self.targets], dtype=np.float32)


print(f"{race(ArmBatch(250), work=run_in_rows)[0]:,.0f} steps a second in all")

# %% [markdown]
# What is that speed for? `learn.ppo` is a learning algorithm, proximal policy optimisation (PPO).
# Its policy is a small neural network. It plays many episodes, and adjusts the network so that the
# actions that did well become more likely. (Lesson 16 explains how.) It takes a single environment
# too, but then spends most of its time waiting for it.
#
# **Predict.** `look_ahead` tried 20 clones before every move. Can a network that never looks ahead
# reach the target, after a few seconds of practice?

# %%
trained = mt.learn.ppo(ArmBatch(128), steps=250_000, seed=0)

# %% [markdown]
# A *world step* is one step of one copy. The early drop is not a fault. A point of the curve is the
# mean of the episodes that have just ended, and the first to end are the lucky, short ones. The
# failures all reach the time limit together.
#
# The policy plays the ordinary, single arm. That also tests the batch: if we had written a
# different game by mistake, what was learnt there would fail here.

# %%
limited = gym.wrappers.TimeLimit(FastArm(render_mode="rgb_array"), 100)
for label, policy in [("at random", None), ("trained", trained.policy)]:
    reached = sum(len(mt.record(limited, policy, seed).actions) < 100 for seed in range(20))
    print(f"{label:<10} reaches {reached} of 20 targets")
mt.watch(mt.record(limited, trained.policy, seed=2))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Yes, in most episodes. The trial and error was done beforehand, in the batch, and a move now costs
# one pass through the network.
#
# </details>
#
# A batch for several agents has arrays of `[world, agent, ...]`: `envs.ForagingBatch` is one to
# copy. [Lesson 20](20_train_your_own_game.ipynb) takes a game of your own through training, and
# shows what to do when it fails.
#
# ## Register it
#
# Training scripts name an environment by an **id**, such as `CartPole-v1`. An id has the form
# `namespace/Name-vN`, and `gym.register` ties it to a class and its settings. `gym.make` then adds
# some wrappers, among them the time limit that our arm has lacked so far.

# %%
if "lesson/Arm-v0" not in gym.registry:  # registering twice gives a warning
    gym.register("lesson/Arm-v0", entry_point=FastArm, max_episode_steps=100)
gym.make("lesson/Arm-v0")

# %% [markdown]
# The version is a promise that **scores on the same id can be compared**.
#
# **Predict.** Which of these need a `-v1`? (a) Today's speed-ups. (b) Counting 0.02 from the target
# as near enough, instead of 0.05. (c) Fixing a bug in the reward. (d) A prettier `render`.
#
# <details><summary>Answer</summary>
#
# (b) and (c). Anything that changes observations, rewards, dynamics or endings makes a new game,
# even if it fixes a bug. We showed that (a) changes no result, and agents never see (d).
#
# </details>
#
# ## Ship it
#
# A class in a notebook is of no use to anybody else. A **package** takes three files. The first
# holds the environment, gathered into one class, without the drawing. It has a new setting,
# `near_enough`, so that it can serve two versions.

# %% tags=["package"]
ARM = """\
import math

import gymnasium as gym
import numpy as np

LENGTHS = np.array([0.25, 0.22, 0.18, 0.15, 0.12, 0.08])
MAX_TURN = np.float32([0.05, 0.06, 0.08, 0.10, 0.15, 0.20])


def tip(angles):
    headings = angles.cumsum()
    return LENGTHS @ np.sin(headings), LENGTHS @ np.cos(headings)


class Arm(gym.Env):
    def __init__(self, near_enough=0.05):
        self.near_enough = near_enough
        self.action_space = gym.spaces.Box(-MAX_TURN, MAX_TURN)
        self.observation_space = gym.spaces.Box(-2, 2, (8,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angles, self.target = np.zeros(6), tip(self.np_random.uniform(-1, 1, 6))
        return self.observe(), {}

    def step(self, action):
        self.angles = (self.angles + action).clip(-2, 2)
        distance = math.dist(tip(self.angles), self.target)
        return self.observe(), -distance, distance < self.near_enough, False, {}

    def observe(self):
        return np.concatenate([self.angles, self.target], dtype=np.float32)
"""

# %% [markdown]
# The second, `__init__.py`, runs when the package is imported, so the registration goes there. The
# entry point is now a string, `"module:Class"`, which is not loaded until somebody makes the
# environment.
#
# The third, `pyproject.toml`, tells `pip` what the project is called, what it needs and which tool
# builds it. Its `version` numbers your *releases*, and goes up with any change at all. The `-v0` in
# an id numbers the *game*.

# %% tags=["package"]
INIT = """\
from gymnasium import register

for version, near_enough in enumerate([0.05, 0.02]):
    register(
        f"reaching_arm/Arm-v{version}",
        entry_point="reaching_arm.arm:Arm",
        max_episode_steps=100,
        kwargs={"near_enough": near_enough},
    )
"""

PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "reaching-arm"
version = "0.1.0"
description = "A six-jointed arm for Gymnasium"
requires-python = ">=3.11"
dependencies = ["gymnasium>=1.0", "numpy"]
"""

# %% [markdown]
# Now write the three of them, into a temporary folder.

# %% tags=["package"]
import tempfile
from pathlib import Path

workshop = tempfile.TemporaryDirectory()
project = Path(workshop.name, "reaching-arm")
source = project / "src" / "reaching_arm"
source.mkdir(parents=True)
files = {
    source / "arm.py": ARM,
    source / "__init__.py": INIT,
    project / "pyproject.toml": PYPROJECT,
}
for path, text in files.items():
    path.write_text(text, encoding="utf-8")
    print(path.relative_to(workshop.name).as_posix())

# %% [markdown]
# In a terminal, `pip install ./reaching-arm` would now install it (add `-e` while you are still
# editing it). We will not change your installation, and get the same effect by starting a fresh
# Python with `src` on its path.
#
# **Predict.** With the package installed, does `gym.make("reaching_arm/Arm-v1")` work in a new
# program?

# %%
import os
import subprocess
import sys

NEW_PROGRAM = """
import gymnasium as gym

for name in ["reaching_arm/Arm-v1", "reaching_arm:reaching_arm/Arm-v1"]:
    try:
        print(name, "->", gym.make(name))
    except gym.error.Error as error:
        print(name, "->", type(error).__name__)
"""
settings = os.environ | {"PYTHONPATH": str(source.parent)}
print(subprocess.check_output([sys.executable, "-c", NEW_PROGRAM], env=settings, text=True))

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. Nothing has imported the package, so its `register` calls have not run. Either
# `import reaching_arm` first, or put the module's name and a colon in front of the id, and
# Gymnasium imports it for you.
#
# </details>
#
# Older guides tell you to list the environment under a `gymnasium.envs` entry point in
# `pyproject.toml`. Today's Gymnasium ignores that. A multi-agent game ships in the same three
# files, with `pettingzoo.register("aec", id, entry_point)` in place of Gymnasium's `register`.
#
# The temporary folder is deleted when the kernel stops. To keep the project as a template, run
# `shutil.copytree(project, "reaching-arm")` after `import shutil`.
#
# ## Recap
#
# - Measure, profile, speed up the slowest part, and measure again. Test the fast version against
#   the slow one.
# - Draw only in `render`. Vectorising helps most when the arrays are long.
# - Never return memory that you will write to again. `buffer[:]` is a view, not a copy.
# - A clone needs a generator of its own, in the same state.
# - A vector environment resets a finished copy on its next step, and ignores that action.
#   One that you write with arrays is what makes training quick.
# - Register on import. A change to the game gets a new `-vN`. Three files make a package.
#
# **Further reading.** NumPy's guide to
# [copies and views](https://numpy.org/doc/stable/user/basics.copies.html), Gymnasium's reference
# for [vector environments](https://gymnasium.farama.org/api/vector/), and the Python Packaging User
# Guide's [tutorial](https://packaging.python.org/en/latest/tutorials/packaging-projects/), which
# goes on to publishing.
