# %% [markdown]
# # 09 Many agents at once
#
# **If every agent does the sensible thing, does the team do well?**
#
# In about 45 minutes you will be able to run and write environments in which everybody acts at the
# same moment, and you will have met three problems that one agent never has: dividing the work,
# dividing the credit, and being understood. You need lesson 06.
#
# First, play Tag, a game of chasing. You are the small orange particle, and a little quicker than
# the three that chase you. Press **Play**, then steer with the arrow keys or by holding the pointer
# down. Each touch costs you 10, and leaving the floor costs you too.

# %%
import numpy as np

import marl_teach as mt
from marl_teach import agents, envs

others = {f"adversary_{n}": agents.Chase() for n in range(3)} | {"agent_0": agents.Flee()}
mt.play(envs.Tag(max_cycles=150), others, seat="agent_0", seed=0, real_time=True)

# %% [markdown]
# ## The Parallel API
#
# Nobody took turns there. For such games PettingZoo has a second interface, **Parallel**. It is
# Gymnasium's loop with every value made into a dict, keyed by agent.
#
# | | AEC | Parallel |
# | :-- | :-- | :-- |
# | start | `env.reset()` | `observations, infos = env.reset()` |
# | repeat | `for agent in env.agent_iter():` | `while env.agents:` |
# | look | `env.last()`, for one agent | what `reset` or `step` returned, for all |
# | act | `env.step(action)` | `env.step({agent: action, ...})` |
# | a finished agent | takes one more turn, and plays `None` | is simply gone from `env.agents` |
#
# ```mermaid
# sequenceDiagram
#     accTitle: AEC against Parallel
#     accDescr: In AEC, agent A acts and the world changes before agent B looks and acts. In Parallel, both look first, both choose, and the world changes once.
#     participant A as Agent A
#     participant E as Environment
#     participant B as Agent B
#     Note over A,B: AEC: one step for each agent
#     E-->>A: observation
#     A->>E: action
#     E-->>B: observation, after A's move
#     B->>E: action
#     Note over A,B: Parallel: one step for all
#     E-->>A: observation
#     E-->>B: observation
#     A->>E: action
#     B->>E: action, without seeing A's
# ```
#
# Our main game is **Spread**: three agents should cover three **landmarks**, which are marked
# places, without touching each other. The actions are 0 stay, 1 left, 2 right, 3 down and 4 up.
# Here everybody pushes right.

# %%
env = envs.Spread()
observations, infos = env.reset(seed=0)
steps, total = 0, 0
while env.agents:
    actions = dict.fromkeys(env.agents, 2)  # {"agent_0": 2, "agent_1": 2, "agent_2": 2}
    observations, rewards, terminations, truncations, infos = env.step(actions)
    steps, total = steps + 1, total + rewards["agent_0"]

print(f"{steps} steps, and agent_0's return is {total:.1f}")
print("truncations:", truncations)

# %% [markdown]
# **Predict.** Out of habit, somebody ends that loop with `if truncations: break`. How many steps
# does it play?

# %%
env.reset(seed=0)
truncations = env.step(dict.fromkeys(env.agents, 0))[3]
print(truncations, "counts as", bool(truncations))

with mt.expect_error(ValueError):
    env.step({"agent_0": 1, "agent_1": 1})

# %% [markdown]
# <details><summary>Answer</summary>
#
# One. A dict is true whenever it has keys, even if every value is `False`. `any(...values())` is
# not right in general either, since in many games one agent finishes while the rest play on. Ask
# `env.agents`, and send exactly one action for each agent in it.
#
# </details>
#
# ### Converting
#
# Any Parallel game can be played in turns: collect the actions one by one, show them to nobody, and
# move the world when the last is in. PettingZoo's `parallel_to_aec` does that. Watch when
# `agent_0`'s speed changes.

# %%
from pettingzoo.utils import aec_to_parallel, parallel_to_aec

in_turns = parallel_to_aec(envs.Spread())
in_turns.reset(seed=0)
for agent in in_turns.agent_iter(max_iter=3):
    in_turns.step(2)
    print(f"after {agent} has chosen, agent_0's speed is {in_turns.observe('agent_0')[0]}")

# %% [markdown]
# The other direction works only for a game in which nothing changes until everybody has chosen, and
# which says so in its `metadata`. Tic-tac-toe is not such a game: O's legal moves depend on what X
# has just done.

# %%
print(aec_to_parallel(in_turns).possible_agents)
with mt.expect_error(AssertionError):
    aec_to_parallel(envs.TicTacToe())

# %% [markdown]
# ## What a particle sees
#
# An observation in Spread is 18 numbers, best read as nine pairs of (x, y), with y pointing up.

# %%
observations, infos = env.reset(seed=0)
names = ["my velocity", "my position", "landmark 0", "landmark 1", "landmark 2"]
names += ["agent_1", "agent_2", "(unused)", "(unused)"]
for name, (x, y) in zip(names, observations["agent_0"].reshape(9, 2), strict=True):
    print(f"{name:<12} {x:+.2f} {y:+.2f}")
env.scene()

# %% [markdown]
# **Predict.** `agent_0` sees `agent_1` at (−1.19, −0.51). Where does `agent_1` see `agent_0`?
#
# <details><summary>Answer</summary>
#
# At (+1.19, +0.51). Landmarks and other agents are given *relative to the observer*: each pair is
# the vector from me to it. So "push along the vector" is right wherever I am, and whoever I am.
#
# </details>
#
# `mt.record` plays an episode, at random unless it is given a policy, and `mt.watch` replays it.
# Check your answer there: **click a particle** to see its observation as arrows.

# %%
mt.watch(mt.record(env, seed=0))

# %% [markdown]
# ## Dividing the work
#
# At every step the team gets a **penalty**, a negative reward, for the distance from each landmark
# to the agent nearest to it. An agent also gets one for each collision. So returns are negative,
# and nearer to 0 is better. One episode says little, so we will always average over the same 50
# starts. A recorded episode has each agent's return in `.returns`.


# %%
def score(env, policies, who=None):
    """The mean return of one agent, or of them all."""
    episodes = [mt.record(env, policies, seed).returns for seed in range(50)]
    return round(float(np.mean([r[who] if who else list(r.values()) for r in episodes])), 1)


score(env, None)  # no policy means random play

# %% [markdown]
# The obvious policy: find the nearest landmark, and push towards it.


# %%
def push_along(vector):
    x, y = vector
    if abs(x) > abs(y):
        return 2 if x > 0 else 1
    return 4 if y > 0 else 3


def nearest(observation, agent):
    landmarks = observation.reshape(9, 2)[2:5]
    return push_along(min(landmarks, key=np.linalg.norm))


score(env, nearest)

# %% [markdown]
# Better than random, but a team that sat on all three landmarks would get no penalty for distance
# at all.
#
# **Predict.** In what share of starts do the three agents choose three different landmarks? Most?
# Half?
#
# A **batch** answers such questions quickly. It holds many worlds, and its arrays have the axes
# `[world, agent, ...]` in place of dicts.

# %%
observed, info = envs.SpreadBatch(worlds=10_000).reset(seed=0)
vectors = observed.reshape(10_000, 3, 9, 2)[:, :, 2:5]  # [world, agent, landmark, xy]
choices = np.linalg.norm(vectors, axis=3).argmin(axis=2)
different = np.array([len(set(row)) for row in choices.tolist()])
for count in (3, 2, 1):
    print(f"{count} of the landmarks chosen: {np.mean(different == count):.0%} of starts")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only 16%. In all the other starts, two or three agents go to one landmark while another stays
# empty. Each agent follows a sensible rule, but none considers the others. This is a **coordination
# problem**.
#
# </details>
#
# The solution is to choose for the team. There are six ways to pair three agents with three
# landmarks. Every agent can see all the distances, so each can find the pairing with the least
# total, and play its own part in it. They all do the same calculation, so they agree without
# communicating.

# %%
from itertools import permutations


def my_landmark(observation):
    pairs = observation.reshape(9, 2)
    landmarks, team = pairs[2:5], np.vstack([(0, 0), pairs[5:7]])  # I am first, at (0, 0)
    distance = np.linalg.norm(team[:, None] - landmarks, axis=2)  # [agent, landmark]
    best = min(permutations(range(3)), key=lambda pairing: distance[(0, 1, 2), pairing].sum())
    return landmarks[best[0]]


def assigned(observation, agent):
    return push_along(my_landmark(observation))


score(env, assigned)

# %% [markdown]
# One fault is left, and it is physics. An action is a force, so an agent that pushes all the way to
# its landmark arrives at full speed and goes past it. It should aim from where it will soon be:
# subtract a little of its velocity from the vector. That is called **damping**.


# %%
def damped(observation, agent):
    return push_along(my_landmark(observation) - 0.3 * observation[:2])


score(env, damped)

# %% [markdown]
# Coordination took us from −18.8 to −13.2, and damping from there to −7.8. Here are the three
# policies from one start. A red ring is a collision, and a yellow glow marks a covered landmark.
# (The kit has the first and the last as `agents.NearestLandmark()` and `agents.BestAssignment()`.)

# %%
mt.watch(
    {policy.__name__: mt.record(env, policy, seed=7) for policy in (nearest, assigned, damped)}
)

# %% [markdown]
# ## Dividing the credit
#
# The penalty for distance is **shared**: all pay the same. The penalty for a collision is
# **local**: only those who collide pay it. The argument `local_ratio`, 0.5 so far, mixes the two:
#
# $$\text{reward}_i = (1 - \text{local ratio}) \times \text{shared} + \text{local ratio} \times
# \text{local}_i$$
#
# Below, `agent_0` sits on a landmark. The other two are touching each other, far from theirs.
#
# **Predict.** Is there a ratio at which `agent_0` is paid more than the others *for covering its
# landmark*? Then move the slider.

# %%
from IPython.display import display
from ipywidgets import FloatSlider

from marl_teach.drawing.plots import chart

places = {
    "agents": [(-0.6, 0.5), (0.5, -0.6), (0.7, -0.6)],
    "landmarks": [(-0.6, 0.5), (0.5, 0.4), (-0.4, -0.6)],
}


def who_pays(local_ratio):
    world = envs.Spread(local_ratio=local_ratio)
    world.reset(options=places)
    rewards = world.step(dict.fromkeys(world.agents, 0))[1]
    figure, (left, right) = chart(ncols=2)
    left.imshow(mt.drawing.paint(world.scene()))
    left.axis("off")
    colors = [mt.drawing.COLORS[name] for name in mt.drawing.AGENT_COLORS[:3]]
    bars = right.bar(list(rewards), list(rewards.values()), color=colors)
    right.bar_label(bars, fmt="%.2f", padding=3)
    right.set(ylim=(-2.2, 0.1), ylabel="reward")
    return figure


slider = FloatSlider(0.5, max=1, step=0.1, description="local_ratio")
display(slider)
picture = display(who_pays(slider.value), display_id=True)
slider.observe(lambda change: picture.update(who_pays(change.new)), "value")

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. At 0 everybody is paid the same. Above 0 `agent_0` does better, but only because it touches
# nobody: it would earn the same advantage by hiding in a corner. At 1 the landmarks count for
# nothing.
#
# </details>
#
# A shared reward asks for exactly what we want, but does not say who earned it. Let `agent_2` do
# nothing at all, and see whether the rewards show that.

# %%
policies = {"agent_0": damped, "agent_1": damped, "agent_2": lambda observation, agent: 0}
returns = mt.record(envs.Spread(local_ratio=0), policies, seed=0).returns
{agent: round(total, 1) for agent, total in returns.items()}

# %% [markdown]
# This is the **credit assignment problem**. An agent that was learning in this seat would see its
# reward rise while it did nothing, and might conclude that doing nothing works. One answer is to
# ask about something that did not happen, a **counterfactual**: *how much worse would the team have
# done without me?* That is an agent's **difference reward**. You will compute it in the exercises.
# Lesson 16 measures what the problem costs, and in [lesson 24](24_sharing_the_credit.ipynb) a team
# learns who deserves the credit.
#
# <details><summary>The mathematics</summary>
#
# A Parallel environment is a **partially observable stochastic game** (POSG). It has agents
# $I = \{1, \dots, n\}$, states $S$, and a first state $s^0$ drawn from $\mu$. Agent $i$ has actions
# $A_i$ and observations $O_i$. At each step $t$:
#
# 1. Each agent gets an observation $o_i^t$, with probability
#    $\mathcal{O}_i(o_i^t \mid a^{t-1}, s^t)$.
# 2. Each draws an action from its policy $\pi_i(a_i^t \mid h_i^t)$, where its **history**
#    $h_i^t = (o_i^0, \dots, o_i^t)$ is all that it has seen. Together these make the **joint
#    action** $a^t = (a_1^t, \dots, a_n^t)$.
# 3. The next state is drawn with probability $T(s^{t+1} \mid s^t, a^t)$.
# 4. Each agent is paid $r_i^t = R_i(s^t, a^t, s^{t+1})$.
#
# Agent $i$ wants a high expected return, $U_i(\pi_i, \pi_{-i}) = \mathbb{E}\big[\sum_t r_i^t\big]$.
# Here $\pi_{-i}$ means the policies of all the others, and they are what makes the problem new.
# Some special cases have names:
#
# | If | It is |
# | :-- | :-- |
# | every agent sees the whole state | a **stochastic game**, or Markov game |
# | every agent has the same reward | a **Dec-POMDP** (decentralised partially observable Markov decision process) |
# | there is one agent, who sees the whole state | a Markov decision process |
#
# `parallel_to_aec` adds the actions chosen so far to the state, and keeps them out of the
# observations. Each agent chooses with the same information as before, so every $U_i$ is unchanged.
#
# **Why a difference reward asks for the right thing.** Let $G(x_i, x_{-i})$ be the shared reward
# when agent $i$ is at $x_i$ and the others are at $x_{-i}$, and let $G(x_{-i})$ be the reward
# without it. Its difference reward is $D_i = G(x_i, x_{-i}) - G(x_{-i})$. The second term does not
# depend on $x_i$. So if agent $i$ alone moves to $x_i'$,
#
# $$D_i(x_i', x_{-i}) - D_i(x_i, x_{-i}) = G(x_i', x_{-i}) - G(x_i, x_{-i}).$$
#
# It gains exactly what the team gains. But what the others achieve without it is in both terms of
# $D_i$, and cancels.
#
# </details>
#
# ## Pursuit
#
# Back to Tag, where each touch pays the chasers and costs the **prey**, the one that they chase. A
# chaser's observation ends with the vector to the prey and the prey's velocity. So it can aim at
# the prey, or **lead** it, and aim at where the prey will be some seconds from now.
#
# **Predict.** Is more lead always better?


# %%
def chasers(lead):
    def chase(observation, agent):
        prey, its_velocity = observation[-4:-2], observation[-2:]
        return push_along(prey + lead * its_velocity)

    return {f"adversary_{n}": chase for n in range(3)}


tag, prey = envs.Tag(), {"agent_0": agents.Flee()}
for lead in (0, 0.4, 2):
    print(f"lead {lead}: a chaser's return is {score(tag, chasers(lead) | prey, 'adversary_0')}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Some lead helps, and too much loses that gain. A slower chaser that aims straight at its prey only
# follows behind it. But a lead is a forecast that the prey will keep going, and this prey turns
# *because* of where the chasers go. With another agent in the world, what is best depends on their
# policy.
#
# </details>

# %%
long_tag = envs.Tag(max_cycles=100)
mt.watch({f"lead {lead}": mt.record(long_tag, chasers(lead) | prey, seed=1) for lead in (0, 0.4)})

# %% [markdown]
# ## Being understood
#
# In **Reference**, each of two agents must reach the red, green or blue landmark, and only its
# *partner* is told which. So they must talk. An action is `move + 5 * word`, with ten words that
# have no meaning. The observation is my velocity, three vectors, my partner's goal as a colour, and
# ten numbers with a 1 at the word that my partner has just said.
#
# A **code** gives three of the words a meaning.


# %%
def talker(code):
    def talk(observation, agent):
        velocity, vectors, partners_goal, heard = np.split(observation, [2, 8, 11])
        word = code[partners_goal.argmax()]
        landmarks = vectors.reshape(3, 2)
        if heard.any() and heard.argmax() in code:
            target = landmarks[code.index(heard.argmax())]
        else:
            target = landmarks.mean(axis=0)  # no idea, so wait in the middle
        return push_along(target - 0.3 * velocity) + 5 * word

    return talk


reference = envs.Reference()
mt.watch(mt.record(reference, talker([0, 1, 2]), seed=0))

# %% [markdown]
# **Predict.** Rank these teams: both use the code above; both use `[7, 4, 9]`; one uses each, so
# that neither knows the other's words; both use the words 0, 1 and 2, but for different colours.

# %%
for first, second in [
    ([0, 1, 2], [0, 1, 2]),
    ([7, 4, 9], [7, 4, 9]),
    ([0, 1, 2], [7, 4, 9]),
    ([0, 1, 2], [1, 2, 0]),
]:
    print(first, second, score(reference, {"agent_0": talker(first), "agent_1": talker(second)}))

# %% [markdown]
# <details><summary>Answer</summary>
#
# The first two tie exactly: a code is a **convention**, and all that matters is that it is shared.
# Not understanding (−18.3) is better than misunderstanding (−25.1), which sends you confidently to
# the wrong place. Two agents that are each excellent with a copy of themselves can fail together,
# and the same is true of agents that were trained apart. In [lesson
# 25](25_critics_and_language.ipynb) agents invent a code of their own.
#
# </details>
#
# ## A Parallel environment of your own
#
# There is less to write than for AEC, since there are no turns to track. In this one, three boats
# share a lake. Each season every boat tries to catch 0, 1 or 2 fish, and what is left then grows by
# a quarter, up to 20.

# %%
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Lake(ParallelEnv):
    metadata = {"name": "lake_v0", "render_modes": []}
    render_mode = None

    def __init__(self):
        self.possible_agents = ["boat_0", "boat_1", "boat_2"]
        self.catches = {boat: spaces.Discrete(3) for boat in self.possible_agents}
        self.stocks = {boat: spaces.Box(0, 20, (1,), np.float32) for boat in self.possible_agents}

    def action_space(self, agent):
        return self.catches[agent]  # the same object at every call, so that it can be seeded

    def observation_space(self, agent):
        return self.stocks[agent]

    def look(self, boats):
        return {boat: np.array([self.fish], np.float32) for boat in boats}

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        self.fish, self.seasons = 20.0, 0
        return self.look(self.agents), {boat: {} for boat in self.agents}

    def step(self, actions):
        boats, wanted = self.agents, sum(actions.values())
        share = min(1, self.fish / wanted) if wanted else 0  # if fish are scarce, share them
        rewards = {boat: float(share * actions[boat]) for boat in boats}
        self.fish = min(20, 1.25 * max(0, self.fish - wanted))
        self.seasons += 1

        terminations = dict.fromkeys(boats, bool(self.fish == 0))
        truncations = dict.fromkeys(boats, self.seasons >= 30)
        self.agents = [boat for boat in boats if not (terminations[boat] or truncations[boat])]
        return self.look(boats), rewards, terminations, truncations, {boat: {} for boat in boats}


# %% [markdown]
# Two things in `step` are easy to get wrong.
#
# 1. **Read all the actions before you change anything.** If we served the boats one by one in a
#    loop, `boat_0` would always get the last fish, and the game would not be simultaneous. Every
#    Parallel game needs a rule for such conflicts.
# 2. **Report to everybody who acted**, including those who have just finished. Only `self.agents`
#    drops them at once.

# %%
from pettingzoo.test import parallel_api_test

parallel_api_test(Lake(), num_cycles=100)
mt.diagnose(Lake)

# %% [markdown]
# **Predict.** If each boat takes one fish a season, the lake lasts for ever. Does one boat gain by
# taking two? Do all three?

# %%
modest, greedy = (lambda observation, agent: 1), (lambda observation, agent: 2)
for count in range(4):
    policies = {f"boat_{n}": greedy if n < count else modest for n in range(3)}
    returns = mt.record(Lake(), policies).returns
    print(f"{count} greedy:", [round(total, 1) for total in returns.values()])

# %% [markdown]
# <details><summary>Answer</summary>
#
# One greedy boat doubles its catch, from 30 to 60, and harms nobody. But all three can reason like
# that, and then the lake is soon empty, and each gets 9.9. This is the **tragedy of the commons**.
# Spread's agents wanted the same thing and only had to agree how; these do not. Lesson 12 gives you
# the tools for such games, and [lesson 27](27_populations_and_dilemmas.ipynb) tries some solutions.
#
# </details>
#
# ## Recap
#
# - A Parallel environment takes and returns dicts by agent. Loop with `while env.agents:`.
# - Every Parallel game has an AEC form. The reverse is not true.
# - What is best for an agent alone can be poor for its team. A shared rule, such as a pairing or a
#   code, lets separate agents act as one.
# - A shared reward says what the team should do, but not who did it.
#
# **Further reading.** Spread, Tag and Reference follow the same rules as `simple_spread`,
# `simple_tag` and `simple_reference` in the package `mpe2`, so your policies run there unchanged.
# Those come from Lowe and others, [*Multi-Agent Actor-Critic for Mixed Cooperative-Competitive
# Environments*](https://arxiv.org/abs/1706.02275) (2017), and Mordatch and Abbeel, [*Emergence of
# Grounded Compositional Language in Multi-Agent Populations*](https://arxiv.org/abs/1703.04908)
# (2018).
