# %% [markdown]
# # 25 Critics and language
#
# **Two agents share no words, and nobody will teach them any. Can a reward alone make a language?**
#
# In about an hour you will have trained agents to invent a language, read its dictionary and spoken
# it. You will also see when a critic that watches everybody is useful, and write MADDPG, which is
# built on one. You need lessons 16, 22 and 23, and the `deep` extra. The whole notebook takes about
# two minutes to run.
#
# First, be the learner. This sender is shown one of five things, and always has the same word for
# it. Listen, guess, and start a new game. How many games until you are always right?

# %%
import marl_teach as mt

mt.field.require("deep")

from functools import partial

import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from torch import nn
from torch.distributions import Categorical
from torch.nn.functional import gumbel_softmax, one_hot

from marl_teach import envs, learn
from marl_teach.drawing.plots import chart
from marl_teach.learn.toolkit import ReplayBuffer, descend, frozen_copy, mlp, seeded, soft_update


def stranger(observation, agent):
    return (3 * int(observation[:5].argmax()) + 2) % 5


game = envs.Signalling(meanings=5, words=5)
mt.play(game, stranger, seat="receiver", seed=0)

# %% [markdown]
# That is David Lewis's **signalling game**. Your task was easy: the sender's words were fixed, and
# you were shown the answer. Our agents will both start from nothing, and be told only the reward: 1
# for a right guess, and otherwise 0. A language that agents invent in this way is called **emergent
# communication**.
#
# ## The policy gradient, briefly
#
# DQN learnt values, and took the best action. Here, as in [lesson 16](16_cooperation.ipynb), we
# adjust the policy itself. It gives each action a score, or **logit**, and softmax makes those into
# probabilities $\pi(a \mid o)$. Play, and then make each action likelier in proportion to how much
# better than usual things went:
#
# $$\text{loss} = -A \log \pi(a \mid o), \qquad A = r - b$$
#
# $A$ is the **advantage**, and $b$, the usual reward, is a **baseline**. On average, a step down
# this loss is a step up the expected reward. It is called the **policy gradient**, and this simple
# method is REINFORCE.
#
# Each of our agents is a table of logits: meanings by words for the sender, and words by meanings
# for the receiver. Multiply the two tables of probabilities, and the diagonal says how often each
# meaning is understood.
#
# In the code, `Categorical` draws actions from logits and gives their $\log \pi$. `descend` is
# lesson 23's three lines, with a limit on the size of the gradient, and `seeded` makes a run
# repeatable.


# %%
class Pair:
    """A sender and a receiver. Called as a policy, it plays either seat."""

    def __init__(self, sender, receiver):
        self.sender, self.receiver = sender, receiver

    def __call__(self, observation, agent):
        logits = self.sender if agent == "sender" else self.receiver
        return int(logits[observation[: len(logits)].argmax()].argmax())


def understood(pair):
    return (pair.sender.softmax(1) @ pair.receiver.softmax(1)).diag().mean().item()


def invent(env, seed, bonus=0.0, updates=400):
    sender = torch.zeros(env.meanings, env.words, requires_grad=True)
    receiver = torch.zeros(env.words, env.meanings, requires_grad=True)
    optimiser = torch.optim.Adam([sender, receiver], lr=0.1)
    with seeded(seed):
        for update in range(updates):
            meanings = torch.randint(env.meanings, (128,))  # 128 games at once
            speech = Categorical(logits=sender[meanings])
            words = speech.sample()
            hearing = Categorical(logits=receiver[words])
            guesses = hearing.sample()
            rewards = (guesses == meanings).float()

            advantages = rewards - rewards.mean()
            loss = -advantages * (speech.log_prob(words) + hearing.log_prob(guesses))
            entropy = speech.entropy() + hearing.entropy()  # explained below
            descend(optimiser, (loss - bonus * (1 - update / updates) * entropy).mean())
    return Pair(sender.detach(), receiver.detach())


print(f"before training: {understood(invent(game, seed=0, updates=0)):.0%} understood")

# %% [markdown]
# ## A language from nothing
#
# At the start, no word is better than another, since the receiver ignores them all. And no guess is
# better than another, since the words mean nothing. The true gradient is exactly zero.
#
# **Predict.** Will they learn anything? If so, will every pair reach 100%?

# %%
plain = mt.compare(game, {"REINFORCE": invent}, seeds=8, measure=understood)
print(*(f"{score:.0%}" for score in plain.returns["REINFORCE"]))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Every pair does far better than a guess. Luck starts it: a word happens to be rewarded twice, so
# it is said a little more, so the receiver gains by listening for it, so the sender gains by saying
# it. But some pairs stop near 80%, which is four things out of five.
#
# </details>
#
# A table can be read. Here is the sender's **dictionary** for the best pair and the worst.


# %%
def dictionaries(pairs):
    figure, panels = chart(3.2 * len(pairs), 2.6, ncols=len(pairs))
    for axes, pair in zip(panels, pairs, strict=True):
        axes.imshow(pair.sender.softmax(1), cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(game.words), game.word_names)
        axes.set_yticks(range(game.meanings), game.meaning_names)
        axes.set_title(f"{understood(pair):.0%} understood")
    return figure


dictionaries([pick(plain.policies["REINFORCE"], key=understood) for pick in (max, min)])

# %% [markdown]
# On the right, two things share a word, and the receiver can get only one of them right. Why does
# the sender not move one to a spare word? Because the receiver takes that word to mean something
# else. And why does the receiver not change its mind? Because it never hears the word used that
# way. Neither gains by changing alone: this **partial pooling** is a Nash equilibrium, and a poor one.
#
# The perfect languages are equilibria too. Which one the learners reach is the problem of
# **equilibrium selection**.
#
# This pair became certain too soon. **Entropy** measures how undecided a policy is, and `invent`
# can pay a `bonus` for it, which falls to 0 during training. Another remedy is to have more words
# than things.

# %%
cures = mt.compare(
    game,
    {
        "entropy bonus": partial(invent, bonus=0.2),
        "ten words": lambda env, seed: invent(envs.Signalling(meanings=5, words=10), seed),
    },
    seeds=8,
    measure=understood,
)
for cure, scores in cures.returns.items():
    print(f"{cure:<14}", *(f"{score:.0%}" for score in scores))

# %% [markdown]
# Both help. Now speak the language yourself. Below are the dictionaries of two teams that were
# trained with the bonus. Your teammate is the receiver of the one on the **left**.

# %%
teams = cures.policies["entropy bonus"]
dictionaries([teams[0], teams[-1]])

# %%
mt.play(game, {"left team": teams[0], "right team": teams[-1]}, seat="sender", seed=0)

# %% [markdown]
# Then choose the other teammate from the menu, and continue to use the left dictionary.
#
# **Predict.** All eight teams had the same game, the same code and the same settings. How well does
# one team's sender do with another team's receiver? That test is called **cross-play**.

# %%
cross = np.array([[understood(Pair(a.sender, b.receiver)) for b in teams] for a in teams])
strangers = cross[~np.eye(len(teams), dtype=bool)]
print(f"own partner {cross.diagonal().mean():.0%}, a stranger {strangers.mean():.0%}")
figure, axes = chart(4, 3)
figure.colorbar(axes.imshow(cross, cmap="Blues", vmin=0, vmax=1), label="understood")
axes.set(xlabel="the receiver's team", ylabel="the sender's team")
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# Badly. Sometimes two teams share a word by accident, but over many pairs of strangers the score is
# that of a guess, one in five. (Our eight teams are a small sample, so their mean is only near
# that.) There are 5! = 120 perfect languages, and nothing but luck chooses among them. A language
# is a **convention**: it is right only because the partner shares it. So a score with the training
# partner says little about how an agent will do with anybody else, people included. Doing well with
# a partner that was trained separately is **zero-shot coordination**. It is an open problem, and
# lesson 30 returns to it.
#
# </details>
#
# ## A critic that sees everything
#
# Our baseline was the mean reward. A better one knows the situation: a network $V$, the **critic**,
# that learns what reward to expect. The policy is then called the **actor**.
#
# An actor may use only its own observation, since that is all that it will have in play. But a
# critic is used only in training, so it may see what *everybody* sees. This **centralised critic**
# is one form of **centralised training with decentralised execution**, or **CTDE**.
#
# ```mermaid
# flowchart TB
#     accTitle: Centralised training with decentralised execution
#     accDescr: Each actor reads only its own observation. A critic, which is used only in training, reads both observations and tells both actors how to improve.
#     O1["observation 1"] --> A1["actor 1"]
#     O1 --> C["critic<br>(only in training)"]
#     O2["observation 2"] --> C
#     O2 --> A2["actor 2"]
#     C -. "advantage" .-> A1
#     C -. "advantage" .-> A2
#     A1 --> U1["action 1"]
#     A2 --> U2["action 2"]
# ```
#
# Here is a game made to measure what such a critic is worth.
#
# Two farmers share their income. Each sees its own soil, and earns 1 by planting the one crop in
# five that suits it. Each also sees its own weather, which adds up to `luck` to the income, or
# takes as much away, whatever anybody plants.


# %%
class Farms(ParallelEnv):
    metadata = {"cooperative": True}
    possible_agents = ["farmer_0", "farmer_1"]

    def __init__(self, luck):
        self.luck, self.rng = luck, np.random.default_rng()

    def deal(self, years, rng):
        """Observations[year, farmer, number]: the soil, one-hot, and the weather, from -1 to 1."""
        soil, weather = rng.integers(5, size=(years, 2)), rng.uniform(-1, 1, (years, 2, 1))
        return np.concatenate([np.eye(5)[soil], weather], axis=2, dtype=np.float32)

    def income(self, seen, crops):
        suited = crops == seen[..., :5].argmax(-1)
        return (suited + self.luck * seen[..., 5]).sum(-1)

    # The rest is the Parallel API, for one year.
    def observation_space(self, agent):
        return spaces.Box(-1, 1, (6,))

    def action_space(self, agent):
        return spaces.Discrete(5)

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.seen = self.possible_agents[:], self.deal(1, self.rng)[0]
        return dict(zip(self.agents, self.seen, strict=True)), {a: {} for a in self.agents}

    def step(self, actions):
        farmers, self.agents = self.agents, []
        income = float(self.income(self.seen, np.array([actions[a] for a in farmers])))
        outcome = [dict.fromkeys(farmers, each) for each in (income, True, False, {})]
        return dict(zip(farmers, self.seen, strict=True)), *outcome


# %% [markdown]
# The farmers share one actor. The critic is trained to predict the income, and what it fails to
# predict is the advantage. One line differs between an **independent** critic and a **centralised**
# one.


# %%
def actor_critic(env, seed, centralised):
    with seeded(seed) as rng:
        actor, critic = nn.Linear(6, 5), nn.Linear(12 if centralised else 6, 1)
        groups = [{"params": actor.parameters()}, {"params": critic.parameters(), "lr": 0.3}]
        optimiser = torch.optim.Adam(groups, lr=0.03)
        for _ in range(200):
            seen = torch.tensor(env.deal(32, rng))
            choice = Categorical(logits=actor(seen))
            crops = choice.sample()
            income = env.income(seen, crops)

            shown = torch.cat([seen, seen.flip(1)], dim=2) if centralised else seen
            advantages = income[:, None] - critic(shown)[..., 0]
            actor_loss = -advantages.detach() * choice.log_prob(crops)
            descend(optimiser, actor_loss.mean() + advantages.square().mean())

    def farmer(observation, agent):
        return int(actor(torch.tensor(observation)).argmax())

    farmer.actor, farmer.noise = actor, advantages.std().item()
    return farmer


def right_crop(farmer):
    """The probability of the crop that suits the soil, in average weather."""
    return farmer.actor(torch.eye(5, 6)).softmax(1).diag().mean().item()


# %% [markdown]
# **Predict.** The neighbour's weather has nothing to do with which crop is right. Can it help a
# farmer to learn, then, that the critic sees it? Guess for `luck=0` and for `luck=20`.

# %%
critics = {
    "independent": partial(actor_critic, centralised=False),
    "centralised": partial(actor_critic, centralised=True),
}
harvests = {}
for luck in (0, 20):
    harvest = harvests[luck] = mt.compare(Farms(luck), critics, seeds=4, measure=right_crop)
    print(f"luck={luck}: {harvest}")
    for kind, farmers in harvest.policies.items():
        print(f"  spread of the {kind} advantages: {np.mean([f.noise for f in farmers]):.1f}")
    print()

# %% [markdown]
# <details><summary>Answer</summary>
#
# With `luck=0` they do equally well. With `luck=20`, the centralised critic wins clearly, and the
# spread (the standard deviation) of the advantages shows why. The right crop is worth 1. An
# independent critic can subtract the effect of its own weather, but the neighbour's stays in the
# advantage, as noise about ten times that size. A wrong crop is made likelier because the neighbour
# had good weather. The centralised critic predicts the effect of that weather, subtracts it, and
# leaves the part that the farmers earned.
#
# </details>
#
# Yet it often makes little difference, as in lesson 16. We had to *build* a game for it:
#
# - It helps only if something that the agent cannot see moves the reward a lot. In many games each
#   agent sees nearly everything that matters.
# - It has more inputs to learn from, and their number grows with the team. Ours was linear, as the
#   weather's effect is. A large network may learn too slowly to be of use.
# - A baseline takes noise out of the gradient, and leaves its average as it was. At partial pooling
#   that average is zero, and no baseline can change it.
#
# PPO with such a critic is MAPPO, which lesson 28 builds. On your own game, compare `learn.mappo`
# with `learn.ippo`, whose critics are independent, before you assume that it helps.
#
# ## MADDPG: a critic that knows what everybody did
#
# Now for a game in which a word is rewarded only much later. The speaker, S, knows which landmark
# is the goal, but cannot move. The listener, L, can move, and hears one of three words. On each of
# 25 steps, both lose the squared distance to the goal. Two scripted teams show what a language is
# worth.


# %%
def scripted(observation, agent, told):
    if agent == "speaker_0":
        return int(observation.argmax())
    landmarks, word = observation[2:8].reshape(3, 2), observation[8:]
    aim = word @ landmarks if told and word.any() else landmarks.mean(axis=0)
    x, y = aim - 0.3 * observation[:2]  # allow for the speed that it has
    return int(np.argmax([0.1, -x, x, -y, y]))  # stay, left, right, down, up


world = envs.Directions()
scripts = {"no language": partial(scripted, told=False), "told": partial(scripted, told=True)}
mt.watch({name: mt.record(world, script, seed=3) for name, script in scripts.items()})

# %% [markdown]
# We would like to learn this from replay. But lesson 23 showed that replay becomes stale: the
# result of my action depended on a partner who has since changed. **MADDPG** (multi-agent deep
# deterministic policy gradient) shows the critic everybody's observations, $x$, *and everybody's
# actions*: $Q(x, a_1, a_2)$. Given all the actions, what happens next depends only on the game, so
# an old step is as true as a new one. The partner's habits enter only through the target, which
# asks the actors $\mu$ what they would *now* do next:
#
# $$y = r + \gamma\, Q'\big(x',\ \mu'_1(o'_1),\ \mu'_2(o'_2)\big)$$
#
# As in DQN, $Q'$ and $\mu'$ are target networks, here moved a little after every update. And such a
# critic is more than a baseline. It is a network with the action as an input, so we can ask PyTorch
# which way the action should change, and pass that gradient on into the actor:
#
# $$\text{loss of actor 1} = -Q\big(x,\ \mu_1(o_1),\ a_2\big)$$
#
# Actor 1 chooses again, while $a_2$ is what its partner did in the replayed step. Actor 2 does
# likewise.
#
# <details><summary>The mathematics</summary>
#
# **The deterministic policy gradient.** Each agent $i \in I$ has a deterministic policy
# $a_i = \mu_i(o_i; \phi_i)$, with continuous actions. Assume that the observations together, $x$,
# show the state. Write $\mu(x)$ for the joint action. Agent $i$'s values under these policies are
#
# $$Q_i(x, a) = R_i(x, a) + \gamma \sum_{x'} T(x' \mid x, a)\, V_i(x'),$$
#
# $$V_i(x) = Q_i\big(x, \mu(x)\big).$$
#
# The weights $\phi_i$ change $V_i(x)$ in two ways: through the action taken now, and through the
# later values. So by the chain rule,
#
# $$\nabla_{\phi_i} V_i(x) = g_i(x) + \gamma \sum_{x'} T\big(x' \mid x, \mu(x)\big)\, \nabla_{\phi_i} V_i(x'),$$
#
# $$\text{where } g_i(x) = \nabla_{\phi_i} \mu_i(o_i)\; \nabla_{a_i} Q_i(x, a) \text{ at } a = \mu(x).$$
#
# This is a Bellman equation with $g_i$ in place of the reward. So its solution is the expected
# discounted sum of $g_i$, and the gradient of the expected return $U_i$ is
#
# $$\nabla_{\phi_i} U_i = \mathbb{E}\Big[\sum_t \gamma^t\, g_i(x_t)\Big].$$
#
# $-g_i$ is what PyTorch computes from the actor's loss. MADDPG makes three approximations: $Q_i$ is
# a learnt critic, the states come from the buffer and not from the present policies, and so do the
# other agents' actions $a_{-i}$.
#
# **Does a centralised critic remove noise, or add it?** That depends on its use. For the farmers it
# was a baseline: it was *subtracted* from a noisy reward, and took away the part that it could
# predict. But a critic $Q$ can also *replace* the reward, in the estimate
# $G = Q\, \nabla \log \pi_i(a_i \mid o_i)$. An exact independent critic is the mean of an exact
# centralised one, over all that agent $i$ does not see. So the two estimates are related by
# $G_\text{ind} = \mathbb{E}[G_\text{cen} \mid o_i, a_i]$. They have the same mean, and by the law
# of total variance, for each weight,
#
# $$\text{Var}(G_\text{cen}) = \text{Var}(G_\text{ind}) + \mathbb{E}\big[\text{Var}(G_\text{cen} \mid o_i, a_i)\big].$$
#
# Used in this way, the centralised critic is never the less noisy one, as Lyu and others show. Its
# benefit is then only that it may be easier to learn.
#
# </details>
#
# Such a gradient suits a continuous action, such as a force. But a word cannot be changed
# *slightly*:

# %%
logits = torch.tensor([1.0, 0.0, -1.0], requires_grad=True)
worth = torch.tensor([0.0, 5.0, 0.0])  # a critic that likes the middle word
try:
    (one_hot(logits.argmax(), 3).float() @ worth).backward()
except RuntimeError as error:
    print("RuntimeError:", error)

# %% [markdown]
# **Gumbel-softmax** solves that. Add noise from the Gumbel distribution to the logits, and the
# largest is an exact draw from the policy. That draw is written as a **one-hot** vector, with 1 for
# the chosen action and 0 for the others. Take the softmax of the noisy logits instead, and you have
# a blurred draw that does have a gradient. With `hard=True` we get both: the value is the one-hot,
# and the gradient is the blurred one's. That is called **straight-through**.

# %%
with seeded(0):
    draws = gumbel_softmax(logits.expand(10_000, 3), hard=True)
print("one draw       ", draws[0].detach())
print("their mean     ", draws.mean(0).detach(), "and the policy", logits.softmax(0).detach())
print("gradient of Q  ", *torch.autograd.grad((draws @ worth).mean(), logits))

# %% [markdown]
# The gradient says to raise the middle logit, as it should. Now the whole update. Our two agents
# have the same reward, which lets us simplify the paper's method in two ways. The paper gives each
# agent a critic, and we use one for both. And the paper has a loss for each actor, with the
# partner's action from the buffer, while we let both choose again in one loss,
# $-Q\big(x, \mu_1(o_1), \mu_2(o_2)\big)$. The exercises have the paper's version, which also suits
# rivals.
#
# `views` lists the critics, by the seats that each one sees and advises. `[[0, 1]]` is one
# centralised critic. `[[0], [1]]` is two independent ones, which is the older algorithm for one
# agent, **DDPG**.

# %%
SEES, OPTIONS = [3, 11], [3, 5]  # for the speaker and the listener


class Learners(nn.Module):
    def __init__(self, views):
        super().__init__()
        self.views = views
        self.actors = nn.ModuleList(mlp([SEES[n], 64, 64, OPTIONS[n]]) for n in range(2))
        inputs = [sum(SEES[n] + OPTIONS[n] for n in view) for view in views]
        self.critics = nn.ModuleList(mlp([size, 64, 64, 1]) for size in inputs)

    def logits(self, seen):
        """For each seat, from its own part of seen[row, seat, number] and nothing else."""
        return [actor(2 * seen[:, n, : SEES[n]]) for n, actor in enumerate(self.actors)]

    def q(self, seen, actions):
        """Q[row, critic], from a one-hot action for each seat."""
        seats = [torch.cat([2 * seen[:, n, : SEES[n]], actions[n]], 1) for n in range(2)]
        shown = [torch.cat([seats[n] for n in view], 1) for view in self.views]
        return torch.cat([q(x) for q, x in zip(self.critics, shown, strict=True)], 1)


def draw(both_logits):
    return [gumbel_softmax(each, hard=True) for each in both_logits]


def critic_loss(team, target, steps):
    future = target.q(steps.next_seen, draw(target.logits(steps.next_seen)))
    y = steps.reward + 0.9 * future  # this game never ends: it only runs out of time
    done = [one_hot(steps.actions[:, n], OPTIONS[n]) for n in range(2)]
    return (y - team.q(steps.seen, done)).square().mean()


def actor_loss(team, steps):
    both = team.logits(steps.seen)
    certainty = sum(each.square().mean() for each in both)  # a saturated softmax has no gradient
    return 0.001 * certainty - team.q(steps.seen, draw(both)).mean()


# %% [markdown]
# The loop is DQN's: play, remember, and learn from minibatches. `descend` changes only its
# optimiser's parameters, so the actors' loss cannot change the critic. `soft_update` moves the
# target networks a share `tau` of the way to the trained ones.


# %%
def maddpg(env, seed, views, rounds=100):
    batch, buffer = envs.DirectionsBatch(worlds=32), ReplayBuffer(50_000)
    with seeded(seed) as rng:
        team = Learners(views)
        target = frozen_copy(team)
        for_critics = torch.optim.Adam(team.critics.parameters(), fused=True)
        for_actors = torch.optim.Adam(team.actors.parameters(), fused=True)
        for done in range(rounds):
            seen, _ = batch.reset(seed=int(rng.integers(2**31)))
            for _ in range(batch.max_cycles):
                chosen = draw(team.logits(torch.tensor(seen)))
                actions = np.stack([each.argmax(1).numpy() for each in chosen], axis=1)
                next_seen, rewards, *_ = batch.step(actions)
                buffer.add(seen=seen, actions=actions, reward=rewards[:, :1], next_seen=next_seen)
                seen = next_seen

            rate = 0.01 * (1 - done / rounds)
            for _ in range(20):
                steps = buffer.sample(256, rng)
                descend(for_critics, critic_loss(team, target, steps), rate)
                descend(for_actors, actor_loss(team, steps), rate / 2)
                soft_update(target, team, tau=0.1)

    def policy(observation, agent):  # the critics are left behind
        actor = team.actors[env.possible_agents.index(agent)]
        return int(actor(2 * torch.tensor(observation)).argmax())

    return policy


# %% [markdown]
# **Predict.** With independent critics, the speaker's sees a colour and a word, and never where the
# listener is. Will those two find a language? (This cell trains four teams, in about a minute.)

# %%
trainers = {"DDPG": partial(maddpg, views=[[0], [1]]), "MADDPG": partial(maddpg, views=[[0, 1]])}
race = mt.compare(world, scripts | trainers, seeds=2)
print(race)
race.plot()

# %% [markdown]
# <details><summary>Answer</summary>
#
# Probably not. DDPG ends at about the score of "no language". The speaker's critic sees returns
# that vary with a listener that it cannot see, and in that noise one word looks as good as another.
# The centralised critic can tell that *this* word, with the listener *there*, leads somewhere
# better.
#
# MADDPG does better than "no language", but these short runs stop well before "told". Two seeds are
# weak evidence, as the wide intervals show. (Even the scripts vary, since each seed is scored on
# its own games.) If you have a few minutes, try `seeds=6`: does the order stay the same?
#
# </details>
#
# A network is not a table, but we can still write down its dictionary: show the speaker each goal.
# Look for partial pooling, where two goals share a word.

# %%
goals = dict(zip(["red", "green", "blue"], np.float32(0.15 + 0.5 * np.eye(3)), strict=True))


def dictionary(policy):
    words = world.action_names["speaker_0"]
    return {goal: words[policy(rgb, "speaker_0")] for goal, rgb in goals.items()}


for method in trainers:
    for policy, score in zip(race.policies[method], race.returns[method], strict=True):
        print(f"{method:>6}, return {score:5.1f}: {dictionary(policy)}")

# %% [markdown]
# ## A listener that arrives
#
# `learn.maddpg` is the full version. It has a critic and a loss for each agent, as in the paper. It
# also has a remedy for pooling: early in training, it rewards each actor for varying its choice
# with what it sees. Watch it learn. Then we count how often each listener ends nearer to the goal
# than to the other two landmarks. A guess would get one in three.

# %%
full = learn.maddpg(envs.DirectionsBatch(), steps=60_000, seed=0)


# %%
def arrives(policy, games=100):
    arrivals = 0
    for seed in range(games):
        seen, _ = world.reset(seed=seed)
        while world.agents:
            seen, *_ = world.step({agent: policy(seen[agent], agent) for agent in world.agents})
        distances = np.linalg.norm(seen["listener_0"][2:8].reshape(3, 2), axis=1)
        arrivals += distances.argmin() == seen["speaker_0"].argmax()
    return arrivals / games


ours = race.policies["MADDPG"][np.argmax(race.returns["MADDPG"])]
listeners = {"our best MADDPG": ours, "learn.maddpg": full.policy} | scripts
arrivals = {name: arrives(policy) for name, policy in listeners.items()}
for name, share in arrivals.items():
    print(f"{name:>15}: nearest to the goal in {share:.0%} of the games")

# %% [markdown]
# The full version's listener nearly always goes to the right landmark, and ours often does not.
#
# Different words do not prove that anybody listens. The test of a language is to **intervene**:
# change the word, and see whether the behaviour follows. So take the place of the speaker that
# `learn.maddpg` trained. Each click is one step. Send the listener to the goal, and then tell it a
# lie.

# %%
print("Your listener's dictionary:", dictionary(full.policy))
mt.play(envs.Directions(max_cycles=60), full.policy, seat="speaker_0", seed=3)

# %% [markdown]
# `learn.maddpg` works on any game whose agents act at once, teammates or rivals, with discrete or
# continuous actions. `critic="independent"` makes it DDPG. The top of `marl_teach/learn/maddpg.py`
# lists how it differs from the paper.

# %% [markdown]
# ## Recap
#
# - A reward alone can make a language. Luck starts it, and each side's habit then rewards the
#   other's.
# - Learners can settle on a poor language, which neither can improve alone. Staying undecided
#   helps.
# - A convention works only with those who share it, so test with cross-play.
# - As a baseline, a centralised critic removes the noise that comes from what an agent cannot see.
#   Where there is little of that, it gains little. Used in place of the reward, it can add noise,
#   because its values vary with things that an independent critic would average over.
# - MADDPG's critic also sees every action. That keeps replay true, and gives each actor a gradient
#   to climb. Gumbel-softmax carries the gradient through a discrete choice.
#
# **Further reading.** Skyrms, [*Signals: Evolution, Learning, and
# Information*](https://doi.org/10.1093/acprof:oso/9780199580828.001.0001) (2010), is all about
# Lewis's game. Lowe and others, [*Multi-Agent Actor-Critic for Mixed Cooperative-Competitive
# Environments*](https://arxiv.org/abs/1706.02275) (2017), is MADDPG. Lyu and others, [*Contrasting
# Centralized and Decentralized Critics in Multi-Agent Reinforcement
# Learning*](https://arxiv.org/abs/2102.04402) (2021), asks when such a critic helps. Hu and others,
# [*"Other-Play" for Zero-Shot Coordination*](https://arxiv.org/abs/2003.02979) (2020), trains
# agents to work with strangers.
