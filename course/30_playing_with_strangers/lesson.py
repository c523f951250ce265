# %% [markdown]
# # 30 Playing with strangers
#
# **Two agents that trained together make a very good team. Can one of them work with you?**
#
# In about 60 minutes you will have trained a team of cooks, measured how it fails with strangers,
# and tried two cures. At the end you judge the result yourself, in a blind trial. You need lessons
# 12, 16 and 20. The whole notebook takes one or two minutes to run.
#
# This is **Overcooked**, a common test of teamwork with people. You are the blue cook.
#
# 1. Take onions, one at a time, and put three in a pot. It then cooks for 20 steps.
# 2. Take a dish, and fill it at the pot when the soup is ready.
# 3. Carry it to the green serving hatch. Each soup pays both cooks 20.
#
# Click the kitchen. The **arrow keys** move and turn, and the **space bar** uses whatever you face.
# You can leave things on a counter. When you know the keys, set *Pace* to *In real time*.

# %%
import random
from itertools import permutations

import numpy as np
from IPython.display import HTML

import marl_teach as mt
from marl_teach import agents, envs, learn
from marl_teach.checks.support import trained_cooks
from marl_teach.drawing import Circle, Scene, Text
from marl_teach.drawing.plots import chart

mt.play(envs.Kitchen(max_steps=200), agents.ScriptedCook("coordination_ring"), seed=0)

# %% [markdown]
# Your partner follows fixed rules, and does not learn. The room is called the *coordination ring*,
# because two cooks cannot pass each other in it. Did you find a way to avoid collisions?
#
# From now on, a **score** is the team's return in 400 steps. Here are two baselines.

# %%
scripted = mt.evaluate(envs.Kitchen(), agents.ScriptedCook("coordination_ring"), episodes=5).team
at_random = mt.evaluate(envs.Kitchen(), episodes=5).team
print(f"Two scripted cooks score {scripted.mean:.0f}, and two random ones {at_random.mean:.0f}.")

# %% [markdown]
# ## Train a pair
#
# In **self-play**, one policy plays both cooks, and learns from both. A soup is a sparse reward, so
# the kitchen offers shaping, as in lesson 20: a little for each onion in a pot, each dish that is
# needed, and each dish that is filled. PPO learns from that at first, and less and less as it goes
# on. The curve, like every score here, counts only soups.
#
# **Predict.** Will the pair beat the scripted cooks?

# %%
pair = learn.ppo(envs.KitchenBatch(worlds=128), seed=0)
self_play = pair.policy

# %%
their_game = mt.record(envs.Kitchen(), self_play, seed=0, max_steps=120)
mt.watch(their_game)

# %% [markdown]
# <details><summary>Answer</summary>
#
# Most runs do, by a wide margin, though a few end with a lower score. Watch how seldom the cooks
# get in each other's way.
#
# </details>
#
# ## How do they avoid each other?
#
# Eight more pairs were trained by the same line, with the seeds 1 to 8, and come with the kit.
# `habits` plays one episode, and finds what share of the first cook's moves go clockwise round the
# middle counter.
#
# **Predict.** They all had the same game, rewards and algorithm. Did they learn the same thing?


# %%
def habits(policy):
    env, angles = envs.Kitchen(), []
    observations, _ = env.reset(seed=0)
    policy.reset(seed=0)
    while env.agents:
        observations, *_ = env.step({a: policy(observations[a], a) for a in env.agents})
        me, _, _ = env.read(observations["cook_0"])
        angles.append(np.arctan2(me.cell[0] - 2, me.cell[1] - 2))  # seen from the middle
    turns = np.diff(np.unwrap(angles))
    return 20 * env.served, np.mean(turns[turns != 0] > 0)


runs = trained_cooks.population()  # by name, three checkpoints each; the last is the finished cook
finished = {"yours": self_play} | {name: run[-1] for name, run in runs.items()}
measured = {name: habits(policy) for name, policy in finished.items()}
for name, (score, clockwise) in measured.items():
    print(f"{name:6} scores {score}, and {clockwise:4.0%} of its moves are clockwise")

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. Seeds 4 to 7 go round and round, mostly clockwise. Seed 3 prefers the other way. Seeds 1, 2 and
# 8 use both directions about equally. All eight score well.
#
# Each pair has a **convention**: a way of playing that is good only because the partner expects it.
# In lesson 12's words, the game has many good equilibria. To choose among them is the problem of
# **equilibrium selection**, and self-play leaves that choice to the random seed.
#
# </details>
#
# Now join one. First try to cook while you go *anticlockwise* with seed 5. Then start again, and go
# its way. The menu has other partners, and the one that you trained.

# %%
some = {name: finished[name] for name in ["seed 5", "seed 3", "seed 1", "yours"]}
mt.play(envs.Kitchen(max_steps=200), some, seed=0)

# %% [markdown]
# ## Cross-play
#
# We can measure what you felt. **Cross-play** puts together agents that were trained apart. The
# diagonal of its table is self-play. Each square comes from very few episodes, so the two squares
# of one pair can differ a lot.
#
# **Predict.** Seed 5 goes clockwise, and seed 3 anticlockwise. What do they score together?

# %%
crossed = mt.cross_play(envs.Kitchen(), some, episodes=2)
together = np.array([list(row.values()) for row in crossed.mean.values()])
is_self = np.eye(len(some), dtype=bool)
print(
    f"With itself: {together[is_self].mean():.0f}. With another: {together[~is_self].mean():.0f}."
)
crossed.plot()

# %% [markdown]
# <details><summary>Answer</summary>
#
# Far less than either scores with itself. For much of the game, neither moves: they block each other,
# or wait. Neither has learnt what to do when its partner comes the wrong way. A score in self-play
# tells you little about a score with anybody else.
#
# </details>
#
# There are two versions of this problem. In **zero-shot coordination**, two people train agents
# apart, by a method that they agreed on, and the agents must work together at the first attempt. In
# **ad hoc teamwork**, you train one agent, and its partner may be anybody. We try a cure for each.
#
# ## Cure 1: other-play
#
# Start with a game that can be solved by hand. In the **lever game**, you and a stranger each pull
# one of ten levers. If you pull the same one, you are both paid its number, and otherwise nothing.
# You cannot talk, and the stranger may see the circle turned, or in another order.
#
# **Predict.** Which lever would you pull? Which will self-play learn to pull?

# %%
prizes = np.array([1.0] * 9 + [0.9])
levers = []
for lever, prize in enumerate(prizes):
    x, y = np.sin(lever * np.pi / 5), np.cos(lever * np.pi / 5)
    levers += [
        Circle(x, y, 0.26, color="blue"),
        Text(x, y, f"{prize:.1f}", size=0.2, color="paper"),
    ]
Scene(levers, bounds=(-1.4, -1.4, 1.4, 1.4))

# %% [markdown]
# A policy is ten probabilities, $\pi$. With a table of payoffs, its value in self-play is
# `policy @ table @ policy`. `climb` follows the exact gradient of that value, for softmax policies
# as in lesson 16. That is called *gradient ascent*. It starts from several random policies, and
# keeps the best result.


# %%
def climb(table, seed, starts=30):
    logits = np.random.default_rng(seed).normal(size=(starts, 10))
    for _ in range(400):
        policies = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        of_each_lever = policies @ table
        values = (policies * of_each_lever).sum(axis=1)
        logits += 10 * policies * (of_each_lever - values[:, None])
    return policies[values.argmax()]


def report(policies):
    alone = np.mean([a @ np.diag(prizes) @ a for a in policies])
    apart = np.mean([a @ np.diag(prizes) @ b for a, b in permutations(policies, 2)])
    print("Levers:", *(policy.argmax() for policy in policies))
    print(f"With itself: {alone:.2f}. With another: {apart:.2f}.")
    return apart


self_play_apart = report([climb(np.diag(prizes), seed) for seed in range(20)])

# %% [markdown]
# <details><summary>Answer</summary>
#
# Many people pull the 0.9, because it is the only lever that both can identify. Self-play never
# does. It takes one of the levers that pay 1.0, and two runs agree about one time in nine.
#
# </details>
#
# A **symmetry** of a game is a way to rename its actions, or observations, that changes nothing in
# the rules. Here, the first nine levers can be put in any order. Self-play depends on their names,
# which a stranger does not share. **Other-play** trains with a copy of the policy *whose names are
# shuffled* by a random symmetry, so that a convention about names earns nothing.
#
# If the partner chooses one of the nine, then after the shuffle it pulls each with a chance of 1/9.
# So only the table changes.

# %%
shuffled = np.diag(prizes)
shuffled[:9, :9] = 1 / 9
other_play_apart = report([climb(shuffled, seed) for seed in range(20)])

# %% [markdown]
# Every run now pulls lever 9, which pays 0.9. It gives up a little with itself, to gain a lot with
# others.
#
# **Predict.** Did `climb` need its 30 starts?

# %%
one_start_apart = report([climb(shuffled, seed, starts=1) for seed in range(20)])

figure, panels = chart(7.4, 2.6, ncols=2)
for panel, most in zip(panels, [1, 0.25], strict=True):  # all of it, and then its left end
    chance = np.linspace(0, most, 101)
    panel.plot(chance, 0.9 * chance**2 + (1 - chance) ** 2 / 9)
    panel.set(xlabel="probability of the 0.9 lever", ylabel="value in other-play")
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Yes. The value has a second, lower peak at the left edge, and the lowest point between the two is
# at 0.11. A uniform policy gives the lever 0.10, so it climbs the wrong way. Other-play changes which
# policy is best. It does not promise that gradient ascent will find it.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# Both agents have the same reward, and $U(\pi_1, \pi_2)$ is their expected return. Self-play
# maximises $U$. A symmetry $\sigma$ is a one-to-one renaming of states, observations and actions that
# leaves the transition, reward and observation functions unchanged. It turns a policy $\pi$ into a
# policy $\sigma\pi$, and $U(\sigma\pi_1, \sigma\pi_2) = U(\pi_1, \pi_2)$. The symmetries form a group,
# $\Sigma$. Other-play maximises
#
# $$U_{\text{OP}}(\pi_1, \pi_2) = \frac{1}{|\Sigma|} \sum_{\sigma \in \Sigma} U(\pi_1, \sigma\pi_2)$$
#
# Why this? Suppose that two people compute the same pair of policies, but each with names of their
# own, $\sigma_1$ and $\sigma_2$, which are independent and uniform in $\Sigma$. Rename both by
# $\sigma_1^{-1}$, which does not change the return:
#
# $$\mathbb{E}\, U(\sigma_1\pi_1, \sigma_2\pi_2) = \mathbb{E}\, U(\pi_1, \sigma_1^{-1}\sigma_2\pi_2)
# = U_{\text{OP}}(\pi_1, \pi_2)$$
#
# The last step holds because, in a group, $\sigma_1^{-1}\sigma_2$ is uniform too. So other-play's
# objective is exactly their expected score in cross-play.
#
# In the lever game, let each pull the 0.9 lever with probability $p$. Both pull it with probability
# $p^2$. Both pull one of the others with probability $(1 - p)^2$, and then match one time in nine.
# So $U_{\text{OP}} = 0.9 p^2 + (1 - p)^2 / 9$. Its slope is 0 at $p = 1 / 9.1 \approx 0.11$, which
# is a minimum. The peaks are $1/9$ at $p = 0$, and $0.9$ at $p = 1$.
#
# </details>
#
# ## Cure 2: fictitious co-play
#
# Other-play needs symmetries, and a partner who also used it. The ring has no exact symmetry: a
# mirror that turns clockwise into anticlockwise also swaps the dishes and the hatch. And you were
# not trained by other-play.
#
# **Fictitious co-play** needs neither. First train a **population** of agents by self-play. Keep
# some **checkpoints** too, which are copies from earlier in each run, so that the partners differ in
# skill as well as in convention. Then fix them all, and train one new agent as a best response: in
# each episode it gets one of them, and is not told which.
#
# ```mermaid
# flowchart LR
#     accTitle: Fictitious co-play
#     accDescr: Eight runs of self-play give a fixed population, with which one new agent trains. That agent is then tested with held-out partners.
#     runs["8 runs of<br>self-play"] -- "3 checkpoints<br>of each" --> population["24 fixed<br>partners"]
#     population -- "one for<br>each episode" --> agent["A new agent<br>learns"]
#     agent --> test["Test"]
#     strangers["Held-out partners,<br>and you"] --> test
# ```
#
# We have the population already. The trainer's `fixed=` gives a seat to policies that do not learn.
# Each cook sees itself first in its observation, so the new agent can later play either seat.
#
# **Predict.** Will its curve end higher or lower than that of self-play?

# %%
population = [checkpoint for run in runs.values() for checkpoint in run]
response = learn.ppo(
    envs.KitchenBatch(worlds=512), 2_048_000, seed=0, fixed={"cook_1": population}, minibatch=800
)
co_play = response.policy

# %% [markdown]
# <details><summary>Answer</summary>
#
# Lower than most runs of self-play. A third of its partners are beginners, and none of them will
# change to suit it. It has the harder task.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# Let $\pi^1, \dots, \pi^K$ be the population. The new agent $i$, with parameters $\phi$, maximises
#
# $$J(\phi) = \frac{1}{K} \sum_{k=1}^{K} U_i(\pi_i(\cdot\,; \phi), \pi^k)$$
#
# The partners do not depend on $\phi$, so $\nabla J$ is the mean of the $K$ gradients. To draw $k$ at
# the start of each episode, and use the ordinary policy gradient, therefore estimates it without bias.
# For agent $i$, this is a game with one player, whose state $(s, k)$ has a hidden part. Given a history
# $h$ with states $s^t$ and the partner's actions $a_{-i}^t$, Bayes' rule says
#
# $$\Pr(k \mid h) = \frac{\prod_t \pi^k(a_{-i}^t \mid s^t)}{\sum_{l} \prod_t \pi^l(a_{-i}^t \mid s^t)}$$
#
# The transitions, and agent $i$'s own choices, are the same for every $k$, so they cancel. An exact best
# response acts on this belief. Our network has no memory: it must judge from the partner's place
# and direction, and from what the partner holds. Note that $J$ is a mean over the population. It
# promises nothing about the worst partner, or about one from outside.
#
# </details>
#
# ## Judge it with strangers
#
# A test with its own population would prove nothing. We need **held-out** partners, which no learner
# has trained with: five more cooks from self-play, and three scripted ones, two of which insist on a
# direction. We report the mean, and also the **worst case**, because you meet one partner at a time.
#
# **Predict.** Will the new agent be the best with every one of them?

# %%
strangers = trained_cooks.held_out()
cooks = finished | {"co-play": co_play}
scores = trained_cooks.score_table(cooks.values(), strangers.values(), episodes=3)  # in each seat
print("          mean  worst")
for name, row in zip(cooks, scores, strict=True):
    print(f"{name:8} {row.mean():5.0f} {row.min():6.0f}")
gain = scores[-1].mean() / scores[:-1].mean()
print(f"Co-play scores {gain:.2f} times the mean of the self-play cooks.")

figure, axes = chart(7.4, 3.2)
places = np.arange(len(strangers))
axes.plot(np.tile(places, len(finished)), scores[:-1].ravel(), "o", alpha=0.4, label="self-play")
axes.plot(places, scores[-1], "D", markersize=9, label="fictitious co-play")
axes.set_xticks(places, list(strangers), rotation=25, ha="right")
axes.set(xlabel="held-out partner", ylabel="score")
axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. With some partners, a self-play cook that has the right convention does better. But the new
# agent's mean is well above that of a typical self-play cook, and so is its worst case. Look at seed
# 9: with that partner, most of the self-play cooks serve almost nothing.
#
# The cure is not complete. The new agent still does worse with some partners than with others. And
# self-play is not always bad: a lucky run can come close to the new agent's mean, and even beat its
# worst case. Yours may be one. But its own score would never have told you so, and that is why we
# test.
#
# </details>
#
# **Predict.** What does the new agent score with a copy of itself?

# %%
with_itself = mt.evaluate(envs.Kitchen(), co_play, episodes=5).team.mean
print(f"Two copies of the co-play cook score {with_itself:.0f}.")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Less than most pairs from self-play, and it may be far less. It never trained with itself, so its
# copy is one more stranger, and one that is not like the population. It learnt to follow a
# partner's convention, and here neither cook has one.
#
# </details>
#
# ## A blind trial
#
# Those strangers were programs. The real test is you. Below are your self-play cook and the co-play
# cook, in a random order. It is a **blind trial**: you are not told which is which, so what you expect
# cannot change how you play.
#
# Play one game with each, in your own way. Write down your two scores, which partner you liked
# better, and which you think is which.

# %%
order = random.sample(["yours", "co-play"], 2)
mt.play(envs.Kitchen(max_steps=200), {"Cook A": cooks[order[0]]}, seed=0)

# %%
mt.play(envs.Kitchen(max_steps=200), {"Cook B": cooks[order[1]]}, seed=0)

# %%
method = {"yours": "self-play", "co-play": "fictitious co-play"}
HTML(
    "<details><summary>Open this after both games</summary>"
    f"Cook A was trained by {method[order[0]]}, and cook B by {method[order[1]]}.</details>"
)

# %% [markdown]
# Your result may go either way. People adapt quickly, and if you learnt the self-play cook's
# convention, it is a very good partner. You also had more practice in the second game, which is why
# the order is random. Two games are too few to settle anything: a real study has many players, and
# asks for their preference as well as their score.
#
# To go further, draw a room of your own. Give rows of text to `envs.Kitchen` and `envs.KitchenBatch`,
# as in `layout=["XXPXX", "O1.2D", "XXSXX"]`. Can you design one in which conventions matter more?
#
# ## Recap
#
# | Method | Trains with | Needs | Prepares for |
# | :-- | :-- | :-- | :-- |
# | self-play | itself | nothing more | itself |
# | other-play | itself, with the names shuffled | the game's symmetries | others who use other-play |
# | fictitious co-play | a fixed population and its checkpoints | many runs, which must differ | partners like those |
#
# - Self-play picks a convention by chance. Its own score does not show that, and cross-play does.
# - Judge a teammate with held-out partners, by the mean and by the worst case.
# - A best response is prepared only for what its population does. If the partners will be people, test
#   with people.
#
# **Further reading.** Carroll and others, [*On the Utility of Learning about Humans for Human-AI
# Coordination*](https://arxiv.org/abs/1910.05789) (2019), has these kitchens. Hu and others,
# [*"Other-Play" for Zero-Shot Coordination*](https://arxiv.org/abs/2003.02979) (2020), has the lever
# game. Strouse and others, [*Collaborating with Humans without Human
# Data*](https://arxiv.org/abs/2110.08176) (2021), has fictitious co-play. Mirsky and others, [*A Survey
# of Ad Hoc Teamwork Research*](https://arxiv.org/abs/2202.10450) (2022), describes the wider field.
