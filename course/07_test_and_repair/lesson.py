# %% [markdown]
# # 07 Test and repair
#
# **Your environment runs without an error. Is it the game that you meant to write?**
#
# A faulty environment seldom crashes. The agent learns whatever it really pays for, and you can
# lose days looking for the fault in the learning algorithm.
#
# In about 45 minutes you will write four kinds of test, let the doctor find what they miss, and
# then look at three problems that are not bugs: actions outside their space, large rewards and rare
# rewards. You need lessons 05 and 06.
#
# You are a courier, who delivers parcels. Walk to the parcel, lift it (+1) and bring it back to the
# first square (+10). An illegal move changes nothing and costs 1. After 40 steps the shift, which
# is your working time, is over. **The game has three bugs.** Run the next cell with Shift+Enter,
# and play: how many can you find? Its code is folded away, so that it does not show you the
# answers.

# %% tags=["folded"]
# The courier's code. Click this line to unfold it.
import gymnasium as gym
import numpy as np
from gymnasium import spaces

import marl_teach as mt
from marl_teach.drawing import Circle, Rect

LEFT, RIGHT, LIFT = range(3)


class Courier(gym.Env):
    action_names = ["left", "right", "lift"]

    def __init__(self, size=8):
        self.size, self.carrying = size, False
        self.action_space = spaces.Discrete(3)
        self.observation_space = spaces.MultiDiscrete([size, size, 2])  # me, parcel, carrying

    def is_legal(self, action):
        return [self.place > 0, self.place < self.size, self.place == self.parcel][action]

    def look(self):
        mask = np.int8([self.is_legal(action) for action in range(3)])
        return np.array([self.place, self.parcel, self.carrying]), {"action_mask": mask}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.clock = 0, 0
        self.parcel = int(self.np_random.integers(self.size // 2, self.size))
        return self.look()

    def step(self, action):
        reward, self.clock = 0.0, self.clock + 1
        if not self.is_legal(action):
            reward = -1.0
        elif action == LIFT:
            reward, self.carrying = 1.0, True
        else:
            self.place += 1 if action == RIGHT else -1
            self.parcel = self.place if self.carrying else self.parcel
        delivered = self.carrying and self.place == 0
        observation, info = self.look()
        return observation, reward + 10 * delivered, delivered, self.clock >= 40, info

    def scene(self, agent=None):
        floor = [Rect(x, 0, 0.94, 1, color="board") for x in range(self.size)]
        parcel = Rect(self.parcel + 0.3, 0.33, 0.34, 0.34, color="orange")
        return [*floor, Circle(self.place + 0.47, 0.5, 0.38, color="blue"), parcel]


mt.play(Courier())

# %% [markdown]
# Now unfold the code and read it, since we will refer to it. Faults are hard to see even there.
# Gymnasium's own checker is the usual first test.

# %%
from gymnasium.utils.env_checker import check_env

check_env(Courier(), skip_render_check=True)
print("check_env has no complaint.")

# %% [markdown]
# It plays only a few steps, and it does not know the rules. We do, so we can do better.
#
# ## Test 1: every observation is in its space
#
# A test is a function that raises an error when a promise is broken. Ours take `make_env`, a
# function that makes an environment, so that we can run them on any version of the game. Most of
# them need many **transitions**: an observation, an action, and what came of it.


# %%
def play(env, policy, seed):
    """The transitions of one episode, as (observation, action, reward, next observation)."""
    rng = np.random.default_rng(seed)
    observation, info = env.reset(seed=seed)
    while True:
        action = policy(observation, rng)
        after, reward, terminated, truncated, info = env.step(action)
        yield observation, action, reward, after
        observation = after
        if terminated or truncated:
            return


def at_random(observation, rng):
    return rng.integers(3)


def always(action):
    return lambda observation, rng: action


next(play(Courier(), always(RIGHT), seed=0))

# %% [markdown]
# **Predict.** One bug lets the courier walk off the far end. Of 100 episodes played at random, how
# many will show it?

# %%
for name, policy in [("at random", at_random), ("always right", always(RIGHT))]:
    space = Courier().observation_space
    episodes = [play(Courier(), policy, seed) for seed in range(100)]
    caught = sum(any(after not in space for *_, after in episode) for episode in episodes)
    print(f"{name}: {caught} of 100 episodes leave the space")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only 20. A random walk goes back as often as forward, so in $n$ moves it gets only about
# $\sqrt{n}$ squares from where it began. Walking right all the time shows the bug in every episode.
#
# </details>
#
# Bugs are most common at the limits of a game, and random play is slow to get there, though a
# trained agent may go straight to them. So a test should play in several ways, and the simplest,
# one action repeated, is among the best.


# %%
def test_spaces(make_env):
    for policy in [at_random, always(LEFT), always(RIGHT), always(LIFT)]:
        for seed in range(10):
            env = make_env()
            for *_, after in play(env, policy, seed):
                assert after in env.observation_space, mt.why_not_in(env.observation_space, after)


with mt.expect_error(AssertionError):
    test_spaces(Courier)

# %% [markdown]
# Entry 0 is the courier's place. `is_legal` allows a step right when `place < size`, and it should
# be `place < size - 1`. We will fix all three bugs together.
#
# ## Test 2: rewards stay in their range
#
# Work out from the *rules*, not from the code, what can be earned. One step pays from −1 to 10. If
# we leave out the penalties, which could hide an overpayment, an episode earns at most 11: one lift
# and one delivery.


# %%
def test_rewards(make_env):
    for seed in range(100):
        rewards = [reward for _, _, reward, _ in play(make_env(), at_random, seed)]
        assert min(rewards) >= -1 and max(rewards) <= 10, f"seed {seed}: {rewards}"
        earned = sum(reward for reward in rewards if reward > 0)
        assert earned <= 11, f"seed {seed}: earned {earned}, but the rules allow 11"


with mt.expect_error(AssertionError):
    test_rewards(Courier)

# %% [markdown]
# Each step is in range, but the total is not. A parcel that is being carried can be lifted again,
# and pays again. That is the worst kind of bug, because an agent will learn to use it. This is
# called **reward hacking**:


# %%
def honest(observation, rng):
    place, parcel, carrying = observation
    return LEFT if carrying else LIFT if place == parcel else RIGHT


def cheat(observation, rng):
    place, parcel, carrying = observation
    return LIFT if place == parcel else RIGHT


def episode_return(env, policy, seed=0):
    return sum(reward for _, _, reward, _ in play(env, policy, seed))


print("honest:", episode_return(Courier(), honest), " cheat:", episode_return(Courier(), cheat))

# %% [markdown]
# The cheat earns three times as much as the honest courier, and never delivers anything. A chart of
# its returns would look excellent.
#
# ## Test 3: illegal actions
#
# The mask says what is legal, and `step` decides what is punished. They must agree in both
# directions, and an illegal move must do what the rules say: here, nothing.


# %%
def test_illegal_actions(make_env):
    env = make_env()
    env.action_space.seed(0)
    observation, info = env.reset(seed=0)
    for _ in range(39):
        action = env.action_space.sample()  # without the mask, on purpose
        legal = info["action_mask"][action]
        after, reward, terminated, truncated, info = env.step(action)
        assert (reward == -1) == (not legal), f"action {action} at {observation} paid {reward}"
        assert legal or (after == observation).all(), f"action {action} moved {observation}"
        if terminated:
            break
        observation = after


test_illegal_actions(Courier)

# %% [markdown]
# No output means that the test passed. The mask and `step` both ask `is_legal`, so they cannot
# disagree, which is a good reason to write a game that way. They can still be wrong together.
#
# ## Test 4: transitions
#
# The first three tests check **properties**, things that hold in any episode. The fourth checks
# every number of one short episode, which we work out by hand. In a corridor of two squares, the
# parcel must be on the second.


# %%
def test_transitions(make_env):
    env = make_env(size=2)
    assert env.reset(seed=0)[0].tolist() == [0, 1, 0]
    story = [  # action, then the observation, reward and terminated
        (LIFT, [0, 1, 0], -1, False),
        (RIGHT, [1, 1, 0], 0, False),
        (LIFT, [1, 1, 1], 1, False),
        (LEFT, [0, 0, 1], 10, True),
    ]
    for action, *expected in story:
        observation, reward, terminated, truncated, info = env.step(action)
        got = [observation.tolist(), reward, terminated]
        assert got == expected, f"action {action} gave {got}, not {expected}"


test_transitions(Courier)

# %% [markdown]
# ## The doctor
#
# Our tests have found two bugs. `mt.diagnose` plays thousands of steps: at random, with one action
# repeated, at the edges of the action space, and onwards from the furthest that it has been. It
# also replays episodes on new instances, to see that they come out the same.
#
# **Predict.** Which of our two bugs will it find?

# %%
mt.diagnose(Courier)

# %% [markdown]
# <details><summary>Answer</summary>
#
# The walk off the end, since that breaks a promise that every environment makes. It cannot find
# the repeated lift: a game that pays for lifting twice is a perfectly legal game, just not ours.
#
# </details>
#
# It has found the third bug too. `reset` never puts the parcel down, so after one lift every later
# episode starts with `carrying` true. Our tests made a new environment for each episode, and so
# could not see it. A trainer makes one, and resets it a million times.
#
# Press **Open at step** on the `observation-bounds` card to go to the failing step, which is
# marked, and go back from there. A finding can also be a **suspicion**, when a correct game could
# behave in the same way. "No episode ever ended" is one: the task may be meant to go on.
#
# So the work has two parts. **The doctor knows the API, and only you know the rules.** Now the
# repair:


# %%
class MendedCourier(Courier):
    def is_legal(self, action):
        can_lift = self.place == self.parcel and not self.carrying
        return [self.place > 0, self.place < self.size - 1, can_lift][action]

    def reset(self, seed=None, options=None):
        self.carrying = False
        return super().reset(seed=seed)


def test_api(make_env):
    mt.assert_healthy(make_env, steps=2000)  # raises, with the report, if there is a fault


TESTS = [test_spaces, test_rewards, test_illegal_actions, test_transitions, test_api]
for test in TESTS:
    test(MendedCourier)
print("All five pass.")

# %% [markdown]
# To keep these, put them in a file `test_courier.py`, give each test the default argument
# `make_env=MendedCourier`, and run `pytest` after every change. From a terminal, the doctor alone
# is `marl-teach doctor courier.py:MendedCourier`.
#
# ## Who tests the tests?
#
# A test that cannot fail is worth nothing. To measure a set of tests, add a bug on purpose and see
# whether any test notices. This is called **mutation testing**. A quick way to add one is a
# **wrapper**: an environment that encloses another, and changes what goes in or comes out. Wrappers
# can enclose each other.
#
# ```mermaid
# flowchart TD
#     accTitle: Wrappers around an environment
#     accDescr: The agent's action passes through each wrapper to the game. The result comes back through them, and each may change it.
#     agent["Agent"] -- "action" --> limit["TimeLimit"] --> transform["TransformReward"] --> game["The game"]
#     game -. "result" .-> transform -. "new reward" .-> limit -. "truncated" .-> agent
# ```

# %%
from gymnasium.wrappers import TimeLimit, TransformReward

MUTANTS = {
    "no penalty": lambda **size: TransformReward(MendedCourier(**size), lambda r: max(r, 0)),
    "double pay": lambda **size: TransformReward(MendedCourier(**size), lambda r: 2 * r),
    "shift ends at 39": lambda **size: TimeLimit(MendedCourier(**size), 39),
}


def fails(test, make_env):
    try:
        test(make_env)
    except AssertionError:
        return True
    return False


for bug, make_env in MUTANTS.items():
    print(f"{bug}: caught by", [test.__name__ for test in TESTS if fails(test, make_env)])

# %% [markdown]
# One bug is not caught: nothing checks when the shift ends. Each such bug tells you which test to
# write next.
#
# ## Clipping actions
#
# Now for three problems that a correct environment can have. The first is that **a space is a
# description, and enforces nothing**. In this game the action is a push from −1 to 1, and the
# reward is the push.


# %%
class Sledge(gym.Env):
    def __init__(self):
        self.observation_space = spaces.Discrete(1)
        self.action_space = spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action[0]), True, False, {}


# %% [markdown]
# Policies for **continuous actions**, which are real numbers, usually draw from a normal
# distribution, which has no bounds. `ClipAction` **clips** each action that is outside the space:
# it moves it to the nearest allowed one before the environment sees it.

# %%
from gymnasium.wrappers import ClipAction

for mean in [0, 1, 5]:
    pushes = np.random.default_rng(0).normal(mean, 1, (1000, 1)).astype(np.float32)
    paid = [
        np.mean([episode_return(env, always(push)) for push in pushes])
        for env in (Sledge(), ClipAction(Sledge()))
    ]
    outside = np.mean(abs(pushes) > 1)
    print(f"mean {mean}: {outside:4.0%} outside, paid {paid[0]:5.2f}, or clipped {paid[1]:5.2f}")

# %% [markdown]
# Even a policy centred in the space leaves it 32% of the time. Without clipping, it is paid for
# pushes that should be impossible, and learning would raise the mean without limit. With clipping,
# the pay stops at 1. If you clip inside `step`, write `action = np.clip(action, low, high)`, which
# makes a copy. The array that you were given belongs to the trainer.
#
# ## Look at the rewards
#
# Before any training, play 100 episodes at random and draw what they earn. Here is Gymnasium's
# pendulum.

# %%
from marl_teach.drawing.plots import chart  # matplotlib's subplots, in the course's colours


def swing(observation, rng):
    return rng.uniform(-2, 2, 1).astype(np.float32)


def histograms(env):
    rewards = np.array([[step[2] for step in play(env, swing, seed)] for seed in range(100)])
    figure, (left, right) = chart(7, 2.6, ncols=2)
    left.hist(rewards.ravel(), bins=30)
    left.set(xlabel="reward of one step", ylabel="steps")
    right.hist(rewards.sum(axis=1), bins=15)
    right.set(xlabel="return", ylabel="episodes")
    print(f"rewards from {rewards.min():.2f} to {rewards.max():.2f}", end="; ")
    print(f"mean return {rewards.sum(axis=1).mean():.1f}")
    return figure


histograms(gym.make("Pendulum-v1"))

# %% [markdown]
# Ask three things of such a picture. *Is there a spread?* If every episode earns the same, there is
# nothing to learn from. *Are there outliers, far from the rest?* One huge reward is usually a bug.
# *What is the scale?* A new neural network gives outputs near 0, and here it would have to predict
# values in the hundreds or more. `TransformReward` passes every reward through a function of yours:

# %%
histograms(TransformReward(gym.make("Pendulum-v1"), lambda reward: reward / 16))

# %% [markdown]
# The same shape, with rewards of about −1 to 0. Dividing by a positive number keeps every policy in
# the same order, so the best one is still the best.
#
# **Predict.** The courier's rewards run from −1 to 10. Is it as harmless to add 1, so that none is
# negative?


# %%
def pace(observation, rng):
    return RIGHT if observation[0] == 0 else LEFT


changes = {"as it is": lambda r: r, "divided by 10": lambda r: r / 10, "plus 1": lambda r: r + 1}
for name, change in changes.items():
    env = TransformReward(MendedCourier(), change)
    print(f"{name:>13}: honest {episode_return(env, honest):4.1f}", end=", ")
    print(f"pacing {episode_return(env, pace):4.1f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. The extra 1 is paid on every *step*, and the agent chooses how many steps there are. Ending
# the episode now has a cost, and walking back and forth earns more than delivering at once.
#
# </details>
#
# ## Sparse rewards
#
# An agent learns only from rewards that it has met, and at first it plays at random. A reward is
# **sparse** when such play almost never meets it. How often does a random courier deliver?

# %%
for size in [2, 4, 6, 8, 12]:
    episodes = [play(MendedCourier(size), at_random, seed) for seed in range(300)]
    delivered = sum(any(reward == 10 for _, _, reward, _ in episode) for episode in episodes)
    print(f"{size:2} squares: {delivered:3} deliveries in 300 episodes")

# %% [markdown]
# Deliveries fall from 298 to 4, though the game is no harder to understand. One solution is to
# start with short corridors. Another is **reward shaping**: a small extra reward for progress. Let
# the **potential** $\Phi$ of a state be minus the number of steps still needed. We could pay for
# every step that raises it. Or we could pay the change, $\Phi(s') - \Phi(s)$, whatever its sign.


# %%
def potential(observation):
    place, parcel, carrying = observation
    return -(place if carrying else abs(parcel - place) + 1 + parcel)


def shaped_return(policy, bonus):
    steps = play(MendedCourier(), policy, seed=0)
    return sum(reward + bonus(potential(new) - potential(old)) for old, _, reward, new in steps)


def with_detours(observation, rng):
    place, parcel, carrying = observation
    turns_back = not carrying and place > 0 and rng.random() < 0.3
    return LEFT if turns_back else honest(observation, rng)


for name, bonus in [("gains only", lambda change: max(change, 0)), ("the change", lambda c: c)]:
    print(f"{name}: honest {shaped_return(honest, bonus):.0f}", end=", ")
    print(f"with detours {shaped_return(with_detours, bonus):.0f}")

# %% [markdown]
# If we pay only for gains, we have a bug like the repeated lift: a step back is free, the step
# forward pays once more, and a longer route earns more than the direct one. Paying the change has
# no such fault. Along any path the terms cancel,
#
# $$(\Phi_1 - \Phi_0) + (\Phi_2 - \Phi_1) + \dots + (\Phi_T - \Phi_{T-1}) = \Phi_T - \Phi_0,$$
#
# so every route to a delivery gets the same bonus, yet each step says at once whether it helped.
# This is **potential-based shaping**. In an exercise you will extend it to discounted returns.
# [Lesson 20](20_train_your_own_game.ipynb) trains agents with shaped rewards, and you can watch one
# of them cheat.
#
# <details><summary>The mathematics</summary>
#
# This contains the answer to exercise 4, so you may want to try that first. Take an MDP with
# discount $\gamma$, as in lesson 05, and any bounded function $\Phi$ of the state that is 0 in
# every terminal state. The shaped reward is
#
# $$R'(s, a, s') = R(s, a, s') + \gamma \, \Phi(s') - \Phi(s).$$
#
# The lesson used $\gamma = 1$. Over an episode $s^0, s^1, \dots, s^n$, the bonuses add this much to
# the discounted return:
#
# $$\sum_{t=0}^{n-1} \big( \gamma^{t+1} \Phi(s^{t+1}) - \gamma^t \Phi(s^t) \big)
# = \gamma^n \Phi(s^n) - \Phi(s^0),$$
#
# since the first part of each term cancels the second part of the next term.
#
# If the episode terminates, $\Phi(s^n) = 0$. If it goes on for ever and $\gamma < 1$, then
# $\gamma^n \Phi(s^n)$ tends to 0. In both cases the return changes by exactly $-\Phi(s^0)$,
# whatever the agent does. So for every policy $\pi$ and state $s$,
#
# $$V'^{\,\pi}(s) = V^\pi(s) - \Phi(s).$$
#
# All policies lose the same amount, so their order is unchanged, and the best policy is still the
# best. Two conditions matter. The bonus must be paid on *every* change of state, also one that the
# agent did not choose. And $\Phi$ must be 0 at *every* ending, or the agent is paid for choosing
# where to end.
#
# </details>
#
# ## Recap
#
# - Test spaces, the range of rewards and returns, illegal actions, and one episode worked out by
#   hand.
# - Random play stays near the start. Repeat one action too, and reset a used environment.
# - `mt.diagnose` finds broken promises of the API, and `mt.assert_healthy` makes that a test. Only
#   your own tests know the rules. Add bugs on purpose to see whether they do.
# - A space enforces nothing: clip continuous actions, on a copy.
# - Draw the rewards before you train. Multiplying them by a positive number is safe. Adding to them
#   is not, if the agent can change an episode's length.
# - Shape a sparse reward with the *change* in a potential.
#
# **Further reading.** Ng, Harada and Russell, [*Policy Invariance under Reward
# Transformations*](https://people.eecs.berkeley.edu/~russell/papers/icml99-shaping.pdf) (1999),
# proves that potential-based shaping keeps the best policy. Sutton and Barto, [*Reinforcement
# Learning: An Introduction*](http://incompleteideas.net/book/the-book-2nd.html) (2018), section
# 17.4, is on designing rewards.
