# %% [markdown]
# # 05 A Gymnasium environment
#
# **What is the least you must write for every reinforcement learning (RL) library to be able to
# play your game?**
#
# Two spaces and two methods. This lesson starts from an empty class and ends with a lander that you
# can fly. It has one agent, which keeps things simple; lesson 06 adds the others.
#
# In about 40 minutes you will be able to write an environment, seed it properly, tell its two kinds
# of ending apart, draw it, check it, and bring an old tutorial's environment up to date. You need
# lesson 04.
#
# First, a finished one. Walk to the green square, by clicking or with the arrow keys. Each move is
# one call of `step`, and each new game is one call of `reset`.

# %%
import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import marl_teach as mt
from marl_teach import envs

mt.play(envs.GridWorld())

# %% [markdown]
# ## Decide before you type
#
# An environment is the answers to five questions. Here they are for our game, in which a lander
# falls towards the ground and has to touch down gently.
#
# | Question | The lander |
# | :-- | :-- |
# | What can the agent **do**? | Coast (0), which is to do nothing, or fire the engine (1). |
# | What does it **see**? | Its height and its velocity, where up is positive. |
# | How does an episode **start**? | At rest, at a random height from 10 to 20. |
# | What is it **paid**? | +1 for landing at speed 1 or less; −1 for a crash or flying away. |
# | How does an episode **end**? | At height 0, or at 30. We also stop watching after 100 steps. |
#
# The second question deserves the most thought. The agent should see whatever it needs to choose
# well. Height alone is not enough: at height 3, the right action depends on how fast you are
# falling.
#
# ## An empty class
#
# Gymnasium has a checker, `check_env`. Let it tell us what is missing.


# %%
class EmptyLander(gym.Env):
    pass


with mt.expect_error(AttributeError):
    check_env(EmptyLander())

# %% [markdown]
# ## `__init__`: what never changes
#
# The constructor takes the settings and declares the spaces. It does not start an episode.
# `metadata` lists the ways in which the game can be drawn, and we will return to it.
#
# Bounds need care, because they must hold for *every* observation, including the last. Our speed
# will be limited to 5, and we will stop the height at 0 and 30.

# %%
CEILING, TOP_SPEED, SAFE_SPEED = 30.0, 5.0, 1.0
GRAVITY, THRUST = 0.25, 0.5  # changes of velocity in one step


class LanderWithSpaces(gym.Env):
    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}
    action_names = ["coast", "fire"]  # not part of Gymnasium: the labels of this kit's buttons

    def __init__(self, render_mode=None):
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(2)
        self.observation_space = spaces.Box(
            low=np.float32([0, -TOP_SPEED]), high=np.float32([CEILING, TOP_SPEED])
        )


LanderWithSpaces().observation_space

# %% [markdown]
# ## `reset`: start an episode
#
# To add a method without repeating the others, we write a new class that inherits all of the
# one before. That is just a notebook convenience. In a file, you would put all the methods in one
# class.
#
# `reset` sets *everything* that changes during an episode. It returns the first observation and an
# `info` dictionary, which is for anything that you want to log and the agent should not rely on.


# %%
class LanderWithReset(LanderWithSpaces):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # seeds self.np_random, if a seed is given
        self.height = self.np_random.uniform(10, 20)
        self.velocity = 0.0
        self.steps = 0
        return self.observe(), {}

    def observe(self):  # a helper of our own, so that reset and step cannot disagree
        return np.array([self.height, self.velocity], np.float32)


LanderWithReset().reset(seed=0)

# %% [markdown]
# ## `step`: the rules
#
# `step` changes the state, then works out the reward and whether the episode is over, and returns
# five things. Refuse a bad action at the very top, before anything has changed.


# %%
class Lander(LanderWithReset):
    def step(self, action):
        if action not in self.action_space:
            raise ValueError(f"An action is 0 (coast) or 1 (fire), not {action!r}.")
        self.velocity += THRUST * int(action) - GRAVITY
        self.velocity = min(max(self.velocity, -TOP_SPEED), TOP_SPEED)
        self.height = min(max(self.height + self.velocity, 0.0), CEILING)
        self.steps += 1

        terminated = self.height in (0.0, CEILING)
        truncated = self.steps >= 100
        landed = self.height == 0.0 and self.velocity >= -SAFE_SPEED
        reward = 1.0 if landed else -1.0 if terminated else 0.0
        return self.observe(), reward, terminated, truncated, {}


env = Lander()
env.reset(seed=0)
env.step(0)

# %% [markdown]
# That is a whole environment. Before trusting it, play it with policies whose results you can
# predict. These four should crash, fly away, hover for ever and land.


# %%
def careful(observation, agent):
    height, velocity = observation
    return int(velocity < -0.5 - height / 10)  # fall more slowly near the ground


pilots = {
    "never fire": lambda observation, agent: 0,
    "always fire": lambda observation, agent: 1,
    "hover": lambda observation, agent: int(observation[1] <= 0 and observation[0] < 20),
    "careful": careful,
}
env = Lander()
for name, pilot in pilots.items():
    observation, info = env.reset(seed=0)
    terminated = truncated = False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, info = env.step(pilot(observation, "agent"))
    print(f"{name:12} {env.steps:3} steps, {reward=:+}, {terminated=}, {truncated=}")

# %% [markdown]
# ## Seeding
#
# `self.np_random`, which `reset` used, is a NumPy generator that belongs to this one environment.
# All its randomness must come from there: besides `uniform`, it has `random()`, `choice(options)`
# and `integers(low, high)`, which never gives `high` itself.
#
# **Predict.** We reset with seed 7, then twice with no seed. Then we do all three again. How many
# different heights appear among the six?


# %%
def starting_heights(env):
    return [round(float(env.reset(seed=seed)[0][0]), 2) for seed in [7, None, None]]


starting_heights(Lander()), starting_heights(Lander())

# %% [markdown]
# <details><summary>Answer</summary>
#
# Three. A reset with no seed *continues* the generator's sequence of numbers. So one seed at the
# start fixes a whole run, and yet its episodes differ from each other.
#
# </details>
#
# Many tutorials make a new generator in each `reset` instead. It looks the same for one episode.
# But a training loop passes a seed only the first time, and every later reset then draws a fresh
# seed from the operating system, so the run can never be repeated:


# %%
class ForgetfulLander(Lander):
    def reset(self, *, seed=None, options=None):
        self.np_random = np.random.default_rng(seed)  # wrong: None throws the old generator away
        return super().reset()


starting_heights(ForgetfulLander()), starting_heights(ForgetfulLander())

# %% [markdown]
# ## Terminated or truncated?
#
# The loop stops on either flag, so why have two? Because they say different things about the
# future.
#
# - **Terminated**: the game is over by its own rules. No more reward could ever come.
# - **Truncated**: the game could go on, but we stopped watching. The hovering lander could still
#   land.
#
# ```mermaid
# flowchart TD
#     accTitle: The two endings of an episode
#     accDescr: After reset, step is called again and again. The episode ends either as terminated, with no future reward, or as truncated, where future reward was still possible.
#     reset["reset()"] --> step["step(action), again and again"]
#     step -- "the rules end it" --> terminated["Terminated: the future is worth 0"]
#     step -- "we stop watching" --> truncated["Truncated: the future still has a value"]
# ```
#
# Most learners estimate the **value** $V(s)$ of a state $s$: the total reward that they expect from
# there, with each later step counted at a fraction $\gamma$ (gamma, the **discount**) of the one
# before. After a step that pays $r$ and leads to the state $s'$, they move the estimate a little
# towards a target ([lesson 21](21_values_and_planning.ipynb) derives it):
#
# $$\text{target} = \begin{cases} r & \text{if terminated} \\
# r + \gamma \, V(s') & \text{otherwise, even if truncated} \end{cases}$$
#
# Take the simplest game there is: one state, which pays 1 at every step for ever. With
# $\gamma = 0.9$ its value is $1 + 0.9 + 0.81 + \dots = 10$. We cut its episodes off after 5 steps.
#
# **Predict.** What value is learnt if that cut is reported as `terminated`?


# %%
def learnt_value(cut_is_called):
    value = 0.0
    for step in range(1, 20_001):
        terminated = step % 5 == 0 and cut_is_called == "terminated"
        target = 1 if terminated else 1 + 0.9 * value
        value += 0.005 * (target - value)
    return round(value, 1)


learnt_value("truncated"), learnt_value("terminated")

# %% [markdown]
# <details><summary>Answer</summary>
#
# About 3.6. The learner believes that one step in five ends the game, so its estimate settles where
# $V = 1 + 0.9 \times \frac{4}{5} V$.
#
# </details>
#
# No error is raised, and the learner is simply wrong about the world. To choose the flag, ask: **is
# the limit part of the task?** A limit that only keeps episodes short truncates. A deadline that is
# a rule of the game, like a chess clock, terminates, and then the agent must be able to *see* the
# time that is left.
#
# <details><summary>The mathematics</summary>
#
# An environment with one agent, who sees the whole state, is a **Markov decision process** (MDP).
# It has states $S$, of which those in $\bar S$ are terminal, and actions $A$. `reset` draws the
# first state from a distribution $\mu$. `step` draws the next state with probability
# $T(s' \mid s, a)$, and pays $R(s, a, s')$. These depend on the present state and action only, and
# not on earlier ones. That is the **Markov property**, and it is why the lander must see its
# velocity.
#
# Write $r^t$ for the reward at step $t$, and let all rewards after a terminal state be 0. The
# **discounted return** is
#
# $$u^t = r^t + \gamma \, r^{t+1} + \gamma^2 r^{t+2} + \dots = r^t + \gamma \, u^{t+1}.$$
#
# The value $V^\pi(s)$ is the expected return from $s$ under the policy $\pi$. Take the expectation
# of both sides. By the Markov property, the expectation of $u^{t+1}$ depends only on the next
# state:
#
# $$V^\pi(s) = \sum_a \pi(a \mid s) \sum_{s'} T(s' \mid s, a) \, \big[ R(s, a, s') + \gamma V^\pi(s') \big],$$
#
# with $V^\pi(s') = 0$ for $s' \in \bar S$. The target above is one sample of the square bracket.
# `terminated` says that $s' \in \bar S$. `truncated` is not part of the MDP at all, so it must not
# change the target.
#
# **What the wrong flag does.** In the game with one state, let one step in $k$ be wrongly called
# terminal. The estimate settles where it equals the mean target:
#
# $$V = 1 + \gamma \left(1 - \frac{1}{k}\right) V, \qquad \text{so} \qquad V = \frac{1}{1 - \gamma \, (1 - 1/k)}.$$
#
# It is as if the discount were smaller. With $\gamma = 0.9$ and $k = 5$,
# $V = 1 / 0.28 \approx 3.6$.
#
# </details>
#
# ## `render` and `close`
#
# The caller chooses a `render_mode` once, when making the environment, from those in `metadata`.
# `render()` then takes no arguments. For `"ansi"` it returns text, and for `"rgb_array"` an image
# like those of lesson 04. `render_fps` says how many frames a second a video should show. (A third
# mode, `"human"`, means that the environment shows itself after every step, usually in a window.)
#
# `close` releases whatever the environment holds: a window, a file, a simulator. It must be safe to
# call twice. Ours holds only a background image, painted the first time it is needed.


# %%
class VisibleLander(Lander):
    sky = None

    def render(self):
        if self.render_mode == "ansi":
            return f"|{' ' * round(self.height)}A  velocity {self.velocity:+.2f}"
        if self.render_mode == "rgb_array":
            if self.sky is None:
                self.sky = np.full((72, 48, 3), (24, 32, 56), np.uint8)
                self.sky[66:] = (150, 150, 160)  # the ground; row 0 is at the top
            image, feet = self.sky.copy(), 66 - round(2 * self.height)
            safe = self.velocity >= -SAFE_SPEED
            image[feet - 5 : feet, 21:27] = (86, 180, 233) if safe else (230, 159, 0)
            return image

    def close(self):
        self.sky = None


env = VisibleLander(render_mode="ansi")
env.reset(seed=0)
for _ in range(8):
    env.step(0)
    print(env.render())
env.close()

# %% [markdown]
# Every viewer in this kit can now show your game. Try to land. The lander is blue while it is slow
# enough to touch down, and orange when it is not.

# %%
mt.play(VisibleLander())

# %% [markdown]
# ## Check it
#
# `check_env` raises an error at the first fault that it finds, so no output means that it found
# none. We skip its test of the render modes, which needs a registered environment (lesson 08).

# %%
check_env(VisibleLander(), skip_render_check=True)

# %% [markdown]
# Here it is on a lander with a very common fault, a forgotten dtype:


# %%
class SloppyLander(Lander):
    def observe(self):
        return np.array([self.height, self.velocity])


with mt.expect_error(AssertionError):
    check_env(SloppyLander(), skip_render_check=True)

# %% [markdown]
# **Predict.** Suppose that we had forgotten to stop the height at the ground, so that a crash is
# observed below 0, outside the space. Does `check_env` notice?


# %%
class BurrowingLander(VisibleLander):
    def observe(self):
        height = self.velocity if self.height == 0 else self.height  # sinks in as it hits
        return np.array([height, self.velocity], np.float32)


check_env(BurrowingLander(), skip_render_check=True)
print("check_env has no complaint.")
mt.diagnose(BurrowingLander)

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. It takes only a step or two after each reset, and never gets as far as the ground.
#
# </details>
#
# `mt.diagnose` is this kit's **doctor**, which plays many whole episodes. Give it the class, not an
# instance, so that it can make as many as it needs. Lesson 07 is about it. For now, run both
# checkers on whatever you write.

# %%
mt.diagnose(VisibleLander)

# %% [markdown]
# ## Porting an old environment
#
# Gymnasium grew out of a package called `gym`, and much of the code on the web is still written for
# that. To **port** code is to rewrite it for the new interface. Here is a typical example: a
# gambler who bets 1 or 2 coins on a coin toss, until she has 10 coins or none. To keep episodes
# short, it stops after 20 bets.


# %%
class OldGambler:
    observation_space, action_space = spaces.Discrete(11), spaces.Discrete(2)

    def seed(self, seed=None):
        np.random.seed(seed)

    def reset(self):
        self.coins, self.bets = 5, 0
        return self.coins

    def step(self, action):
        stake = min(int(action) + 1, self.coins, 10 - self.coins)
        self.coins += stake if np.random.rand() < 0.5 else -stake
        self.bets += 1
        done = self.coins in (0, 10) or self.bets == 20
        return self.coins, float(self.coins == 10), done, {}


old = OldGambler()
old.reset()
with mt.expect_error(ValueError):
    observation, reward, terminated, truncated, info = old.step(0)

# %% [markdown]
# | Then | Now |
# | :-- | :-- |
# | `import gym` | `import gymnasium as gym` |
# | `env.seed(0)` | `env.reset(seed=0)` |
# | randomness from `np.random` or `random` | randomness from `self.np_random` |
# | `reset` returns the observation | it returns `observation, info` |
# | `step` returns `observation, reward, done, info` | `done` becomes `terminated, truncated` |
# | `render(mode="ansi")` | `render_mode="ansi"` in the constructor |
# | `metadata["render.modes"]` | `metadata["render_modes"]` |
#
# If you cannot edit the class, `envs.OldGymAdapter` translates for it. If you can, port it:


# %%
class Gambler(gym.Env):
    def __init__(self):
        self.observation_space, self.action_space = spaces.Discrete(11), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coins, self.bets = 5, 0
        return self.coins, {}

    def step(self, action):
        stake = min(int(action) + 1, self.coins, 10 - self.coins)
        self.coins += stake if self.np_random.random() < 0.5 else -stake
        self.bets += 1
        return self.coins, float(self.coins == 10), self.coins in (0, 10), self.bets == 20, {}


adapted, ported = envs.OldGymAdapter(OldGambler()), Gambler()
check_env(adapted, skip_render_check=True)
check_env(ported, skip_render_check=True)

# %% [markdown]
# **Predict.** Both pass the checker. Will a learner be told the same things by both?


# %%
def count_endings(env, episodes=200):
    endings = {"terminated": 0, "truncated": 0}
    for seed in range(episodes):
        env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            _, _, terminated, truncated, _ = env.step(0)
        endings["terminated" if terminated else "truncated"] += 1
    return endings


print("adapted:", count_endings(adapted))
print("ported: ", count_endings(ported))

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. The old `done` mixed the two endings, and no adapter can separate them. Unless the old code
# left a note in `info["TimeLimit.truncated"]`, every ending looks like a termination.
#
# </details>
#
# Nearly half of these episodes merely ran out of time, and the adapter reports them as final. That
# is the mistake that turned 10 into 3.6. Only somebody who reads the rules can split `done`.
#
# ## Recap
#
# - `__init__` declares the spaces. `reset` sets all the state and returns `observation, info`.
#   `step` returns `observation, reward, terminated, truncated, info`.
# - Call `super().reset(seed=seed)`, and take all randomness from `self.np_random`.
# - `terminated` means that there is no future, and `truncated` that we did not wait for it.
# - The render mode is chosen in the constructor, from `metadata["render_modes"]`. `close` releases
#   whatever the environment holds.
# - `check_env` checks the first few steps. Play whole episodes too, with policies whose results you
#   know.
#
# **Further reading.** Gymnasium's guide, [Create a Custom
# Environment](https://gymnasium.farama.org/introduction/create_custom_env/). Pardo and others,
# [*Time Limits in Reinforcement Learning*](https://arxiv.org/abs/1712.00378) (2018), on the two
# endings. Sutton and Barto, [*Reinforcement Learning: An
# Introduction*](http://incompleteideas.net/book/the-book-2nd.html) (2018), chapter 3, on states,
# rewards and values.
