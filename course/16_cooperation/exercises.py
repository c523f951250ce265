# %% [markdown]
# # 16 Learning to cooperate: exercises
#
# You will write three central functions of PPO, see each in a real training run, divide a team's
# credit among its agents, and then write the whole algorithm.
#
# Your answers must not change the arrays, lists and dicts that they are given.

# %% [markdown] tags=["starter"]
# **How to work.** Run the cell below first. Then, for each exercise, write your answer in its cell,
# run that, and run the check under it. Check as often as you like: your best score is kept, and
# hints are free. Calling the kit's own version of what is asked earns nothing.

# %% [markdown] tags=["solution"]
# **These are the worked solutions.** Run the cell below first. Each answer is followed by the
# reasons for it. A check that is run here does not add to your points.

# %%
import gymnasium
import numpy as np
from IPython.display import display

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.checks.support.ladder import Ladder
from marl_teach.drawing.plots import chart

# %% [markdown]
# ## 1. Only what came after
#
# {{exercise rewards_to_go}}
#
# The lesson's REINFORCE judged every action by the whole episode's return. But an action cannot
# have caused the rewards that came before it. Judge the action at step $t$ by its **reward to go**:
#
# $$G_t = r_t + \gamma\, r_{t+1} + \gamma^2 r_{t+2} + \dots$$
#
# `rewards` is an array of floats whose first axis is time. It may have more axes, such as
# `[time, world, agent]`. Return $G$ in an array of the same shape.


# %%
def rewards_to_go(rewards, gamma):
    # BEGIN SOLUTION
    result = rewards.copy()
    for t in reversed(range(len(rewards) - 1)):
        result[t] += gamma * result[t + 1]
    return result
    # END SOLUTION


# %%
check_1 = mt.check(rewards_to_go)

# %% [markdown]
# **Try it.** Once that check passes, the next cell trains a team on Spread for a few seconds. Each
# action is judged by your reward to go, minus the critic's baseline.


# %%
def less_the_baseline(rewards, values, gamma, lam):
    return rewards_to_go(rewards, gamma) - values[:-1]


if check_1.passed:
    learn.ppo(envs.SpreadBatch(worlds=32), steps=40_000, advantages=less_the_baseline)
else:
    print("First pass the check of exercise 1.")

# %% [markdown] tags=["solution"]
# $G_t = r_t + \gamma G_{t+1}$, so one pass from the end does it all. Each `result[t]` is a whole
# array of worlds and agents, so the other axes need no code.

# %% [markdown]
# ## 2. The advantage
#
# {{exercise estimate_advantages}}
#
# The lesson's way of judging an action is called **generalised advantage estimation**. Write it,
# with `gamma` for $\gamma$ and `lam` for $\lambda$:
#
# $$\delta_t = r_t + \gamma V_{t+1} - V_t$$
#
# $$A_t = \delta_t + (\gamma\lambda)\,\delta_{t+1} + (\gamma\lambda)^2\,\delta_{t+2} + \dots$$
#
# The sum stops at the last step. Time is again the first axis, and there may be others. `values`
# has one row more than `rewards`: the critic's opinion of where play stopped. It stopped at a time
# limit and not at a real ending, so that value counts like any other. Return $A$ in the shape of
# `rewards`, without rescaling it.


# %%
def estimate_advantages(rewards, values, gamma, lam):
    # BEGIN SOLUTION
    td_errors = rewards + gamma * values[1:] - values[:-1]
    result, later = np.zeros_like(td_errors), 0
    for t in reversed(range(len(td_errors))):
        result[t] = later = td_errors[t] + gamma * lam * later
    return result
    # END SOLUTION


# %%
check_2 = mt.check(estimate_advantages)

# %% [markdown]
# **Try it.** Once that check passes, the next cell trains the team with your advantages. Compare
# its curve with that of exercise 1.

# %%
if check_2.passed:
    learn.ppo(envs.SpreadBatch(worlds=32), steps=40_000, advantages=estimate_advantages)
else:
    print("First pass the check of exercise 2.")

# %% [markdown] tags=["solution"]
# It is exercise 1 again, on the TD errors and with the discount $\gamma\lambda$. Treating the last
# value as 0 would tell the critic that the negative rewards stop at step 25. No observation shows
# the clock, so the critic could not learn when that is, and it would only be noise.

# %% [markdown]
# ## 3. When is the gradient zero?
#
# {{exercise objective_slope}}
#
# To maximise PPO's objective we need its gradient. For arrays `ratio` ($\rho$) and `advantage`
# ($A$) of one shape, and a number `clip` ($\epsilon$), return an array with the derivative with
# respect to $\rho$ of
#
# $$\min\big(\rho A,\ \text{clip}(\rho,\ 1 - \epsilon,\ 1 + \epsilon)\, A\big)$$
#
# The two plots in the lesson show all the cases. Exactly at a corner, the slope of either side is
# accepted.


# %%
def objective_slope(ratio, advantage, clip):
    # BEGIN SOLUTION
    likelier_enough = (advantage > 0) & (ratio > 1 + clip)
    rarer_enough = (advantage < 0) & (ratio < 1 - clip)
    return np.where(likelier_enough | rarer_enough, 0.0, advantage)
    # END SOLUTION


# %%
check_3 = mt.check(objective_slope)

# %% [markdown]
# **Try it.** Once that check passes, the next cell trains the team with your derivative.

# %%
if check_3.passed:
    learn.ppo(envs.SpreadBatch(worlds=32), steps=40_000, clipped_slope=objective_slope)
else:
    print("First pass the check of exercise 3.")

# %% [markdown] tags=["solution"]
# The clip is one-sided. A sample's gradient becomes 0 once the policy has moved far enough *in the
# direction that this sample favours*. If other samples have moved the policy the other way, however
# far, it keeps its whole gradient. That is what the `min` is for.

# %% [markdown]
# ## 4. What if I had done something else?
#
# {{exercise counterfactual_advantages}}
#
# Suppose that a centralised critic has valued every *joint* action in some situation. For three
# agents, `q[a0, a1, a2]` is the team's expected return if they play those actions. An agent's
# **counterfactual advantage** is the value of what the team did, minus what it would have been on
# average if that agent alone had drawn again from its policy, with its teammates' actions as they
# were.
#
# `q` has one axis for each agent, and there are two or more agents, perhaps with different numbers
# of actions. `policies[i]` is an array of agent `i`'s probabilities, and `actions` is a tuple of
# what each played. Return a list or array with each agent's counterfactual advantage.


# %%
def counterfactual_advantages(q, policies, actions):
    # BEGIN SOLUTION
    result = []
    for agent, policy in enumerate(policies):
        what_ifs = [q[(*actions[:agent], a, *actions[agent + 1 :])] for a in range(len(policy))]
        result.append(q[actions] - policy @ what_ifs)
    return result
    # END SOLUTION


# %%
mt.check(counterfactual_advantages)

# %% [markdown] tags=["solution"]
# The baseline keeps the teammates' actions fixed, so their luck appears on both sides of the
# subtraction and cancels. An agent whose action made no difference gets exactly 0, however well the
# team did. This is lesson 09's difference reward, with the critic to estimate what other actions
# would have earned.

# %% [markdown]
# ## 5. All of PPO
#
# {{exercise team_ppo}}
#
# Now put it together, with tables in place of networks, so that the gradients are simple. Each
# agent's actor is a table of logits, `[state, action]`, and the team has one critic, a table of
# values. All start at 0.
#
# `batch` is a team game that you have not seen, with `batch.n_agents`, `batch.n_states` and
# `batch.n_actions`. Every agent sees the state, a whole number, and all get the same reward.
# `batch.reset()` returns `states[world]` and an info. `batch.step(actions[world, agent])` returns
# the usual five, each as an array of `[world]`. After `batch.max_cycles` steps every world is
# truncated, and none ever terminates. Repeat this for 60 rounds:
#
# 1. **Play** an episode in every world, drawing each action by the softmax of its logits.
# 2. **Judge** each step by its advantage $A$, with $\lambda = 0.7$. The critic's target is
#    $A + V(s)$. Then rescale the advantages to a mean of 0 and a standard deviation of 1.
# 3. **Learn** for 4 epochs. In each, every sample changes the row of its state $s$, by these
#    amounts divided by the number of samples. The critic's value gains its target minus $V(s)$.
#    Each agent's logits gain $3\, g\, \rho \,\big(\text{one-hot}(a) - \pi(\cdot \mid s)\big)$,
#    where $a$ is that agent's action, and $g$ is exercise 3's derivative with a clip of 0.2.
#
# Return the probabilities, `[agent, state, action]`, and the values, `[state]`. Use `seed` for your
# random numbers. You may change the settings, and call your own earlier answers. Calling the kit's
# trainers or their parts earns nothing. A slip in a formula, such as a missing clip, may still
# learn these small games, but it earns half the points.
#
# The check solves each game exactly. Your team must gain 80% of what the best policy gains over
# random play, and your critic must be within 20%, on average, of your team's true values.
# You have 120 seconds. If you update all the samples at once with NumPy, you need only a few.


# %%
def team_ppo(batch, gamma, seed):
    # BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    logits = np.zeros((batch.n_agents, batch.n_states, batch.n_actions))
    values = np.zeros(batch.n_states)

    def policies():
        powers = np.exp(logits - logits.max(axis=2, keepdims=True))
        return powers / powers.sum(axis=2, keepdims=True)

    for _ in range(60):
        old = policies()
        states, actions, rewards = [batch.reset()[0]], [], []
        for _ in range(batch.max_cycles):
            edges = old[:, states[-1], :-1].cumsum(axis=2)  # [agent, world, action]
            actions.append((edges < rng.random((*edges.shape[:2], 1))).sum(axis=2).T)
            state, reward, *_ = batch.step(actions[-1])
            states.append(state)
            rewards.append(reward)

        expected = values[np.array(states)]  # [time, world], with a row for where play stopped
        advantage = np.array(rewards) + gamma * expected[1:] - expected[:-1]
        for t in reversed(range(batch.max_cycles - 1)):
            advantage[t] += gamma * 0.7 * advantage[t + 1]
        targets = (advantage + expected[:-1]).ravel()
        advantage = (advantage.ravel() - advantage.mean()) / (advantage.std() + 1e-8)

        s, joint_actions = np.ravel(states[:-1]), np.concatenate(actions)
        for _ in range(4):
            np.add.at(values, s, (targets - values[s]) / len(s))
            new = policies()
            for agent, a in enumerate(joint_actions.T):
                ratio = new[agent, s, a] / old[agent, s, a]
                far_enough = np.where(advantage > 0, ratio > 1.2, ratio < 0.8)
                weight = np.where(far_enough, 0, advantage) * ratio
                gradient = weight[:, None] * (np.eye(batch.n_actions)[a] - new[agent, s])
                np.add.at(logits[agent], s, 3 * gradient / len(s))
    return policies(), values
    # END SOLUTION


# %%
check_5 = mt.check(team_ppo)

# %% [markdown]
# **Try it.** The games are ladders: one action climbs towards a large reward at the top, and
# another pays a little at once but goes down. Once the check passes, the next cell trains a larger
# team on a longer ladder, with a high discount and with a low one.

# %%
if check_5.passed:
    figure, axes = chart()
    for gamma in (0.9, 0.3):
        ladder = Ladder(seed=1, n_agents=4, n_states=6)
        team_ppo(ladder, gamma, seed=0)
        axes.plot(ladder.returns, label=f"gamma {gamma}")
    axes.set(xlabel="rounds", ylabel="mean return")
    axes.legend(frameon=False)
    display(figure)
else:
    print("First pass the check of exercise 5.")

# %% [markdown] tags=["solution"]
# This is `learn.ppo` with a table where it has a network. The advantages, targets and old
# probabilities are fixed before the epochs, because they describe the play that was collected; only
# the ratio moves, until the clip makes its gradient 0. The gradient of $\rho$ is $\rho$ times that
# of $\log \pi$, which for a softmax is the lesson's one-hot minus the probabilities. `np.add.at` is
# needed because many samples share a row. The agents never look at each other's tables: all that
# joins them is one advantage.

# %% [markdown]
# **Try it** on any game. `mt.field.for_ppo` makes such a batch from a Gymnasium game, or from a
# team's `ParallelEnv`, if it has few states, nothing hidden and no illegal actions. It plays the
# first `max_cycles` steps of each episode. Here a team of one crosses Gymnasium's frozen lake, on
# ice that is not slippery. The return is the share of episodes that reach the goal.
#
# A real task needs more than the exercise did: networks in place of tables, a mask on the logits,
# an actor that sees only its own observation, a bonus for entropy, and far more than 60 rounds.
# `learn.ppo` has them.

# %%
if check_5.passed:
    game = gymnasium.make("FrozenLake-v1", is_slippery=False)  # <- your own game goes here
    worlds = mt.field.for_ppo(game, max_cycles=10)
    team_ppo(worlds, 0.9, seed=0)
    print("The mean return in every tenth round:", np.round(worlds.returns[::10], 2))
else:
    print("First pass the check of exercise 5.")

# %% [markdown]
# ## On paper
#
# These problems are not graded. Their worked answers are in the solutions.
#
# **A.** A game has one step and two actions. Action 1 pays 11, and action 0 pays 9. The policy
# plays action 1 with probability $p = 1 / (1 + e^{-\phi})$, so
# $\frac{d}{d\phi} \log \pi(a) = a - p$. At $p = 1/2$, find the mean and the variance of the
# estimate $(u - b)(a - p)$, where $u$ is the reward. Do it for the baselines $b = 0$ and $b = 10$.
#
# BEGIN SOLUTION
# With $b = 0$ the estimate is $5.5$ or $-4.5$, equally often. Its mean is 0.5, and its variance is 25.
# With $b = 10$ it is $1 \cdot 0.5$ or $(-1)(-0.5)$. Its mean is again 0.5, and its variance is 0.
#
# Both means are the true gradient: $U = 9 + 2p$, so $dU / d\phi = 2p(1 - p) = 0.5$.
# END SOLUTION
#
# **B.** In the same game, a teammate moves one step later and always copies your action. Somebody
# suggests a baseline that uses the teammate's action: 11 if that is 1, and 9 if it is 0. What is
# the mean of the estimate now? Which step of the lesson's proof fails?
#
# BEGIN SOLUTION
# The baseline always equals the reward, so the estimate is always 0. The true gradient is still
# 0.5, so the estimate is biased, and the agent learns nothing. The proof moves $b$ outside the sum
# over your actions. That is not allowed here, because $b$ depends on your action through the
# teammate's response.
# END SOLUTION
#
# ## Your points

# %%
mt.progress()
