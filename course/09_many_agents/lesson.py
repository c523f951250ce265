# %% [markdown]
# # 09 Many agents at once
#
# **If every agent does the sensible thing, does the team do well?**
#
# In about 45 minutes you will be able to run and write environments in which everybody acts at the
# same moment, and you will have met three problems that one agent never has: sharing out the work,
# sharing out the credit, and being understood. You need lesson 06.
#
# First, run for your life. You are the small orange particle, and a little quicker than the three
# that chase you. Press **Play**, then steer with the arrow keys or by holding the pointer down.
# Each touch costs you 10, and straying off the floor costs you too.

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
# Our main game is **Spread**: three agents should cover three landmarks without touching each
# other. The actions are 0 stay, 1 left, 2 right, 3 down and 4 up. Here everybody pushes right.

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
# no cure in general, since in many games one agent finishes while the rest play on. Ask
# `env.agents`, and send exactly one action for each agent in it.
#
# </details>
#
# ### Converting
#
# Any Parallel game can be played in turns, like a sealed-bid auction: collect the actions one by
# one, show them to nobody, and move the world when the last is in. PettingZoo's `parallel_to_aec`
# does that. Watch when `agent_0`'s speed changes.

# %%
from pettingzoo.utils import aec_to_parallel, parallel_to_aec

in_turns = parallel_to_aec(envs.Spread())
in_turns.reset(seed=0)
for agent in in_turns.agent_iter(max_iter=3):
    in_turns.step(2)
    print(f"after {agent} has chosen, agent_0's speed is {in_turns.observe('agent_0')[0]}")

# %% [markdown]
# The other direction works only for a game that is Parallel at heart, and says so in its
# `metadata`. Tic-tac-toe is not: O's legal moves depend on what X has just done.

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
# Check in this replay of random play: **click a particle** to see its observation as arrows.

# %%
mt.watch(mt.record(env, seed=0))

# %% [markdown]
# ## Sharing out the work
#
# The team is fined at every step for the distance from each landmark to the agent nearest to it,
# and an agent is fined for each collision. So returns are negative, and nearer to 0 is better. One
# episode says little, so we will always average over the same 50 starts. `mt.record` plays an
# episode, which has each agent's return in `.returns`.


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
# Better than random, but a team that sat on all three landmarks would be fined nothing at all.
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
# Only 16%. In all the other starts, two or three agents head for one landmark while another
# stays empty. No agent is being stupid: each does what would be best if it were alone. This is a
# **coordination problem**.
#
# </details>
#
# The cure is to choose for the team. There are six ways to pair three agents with three landmarks.
# Every agent can see all the distances, so each can find the pairing with the least total, and
# play its own part in it. They all do the same sum, so they agree without a word.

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
# its landmark arrives at full speed and sails past. It should aim from where it will soon be:
# subtract a little of its velocity from the vector. That is called **damping**.


# %%
def damped(observation, agent):
    return push_along(my_landmark(observation) - 0.3 * observation[:2])


score(env, damped)

# %% [markdown]
# Coordination took us from −18.8 to −13.2, and braking from there to −7.8. Here are the three
# policies from one start. A red ring is a collision, and a yellow halo a covered landmark. (The kit
# has the first and the last as `agents.NearestLandmark()` and `agents.BestAssignment()`.)

# %%
mt.watch(
    {policy.__name__: mt.record(env, policy, seed=7) for policy in (nearest, assigned, damped)}
)

# %% [markdown]
# ## Sharing out the credit
#
# The fine for distance is **shared**: all pay the same. The fine for a collision is **local**: only
# those who collide pay it. The argument `local_ratio`, 0.5 so far, mixes the two:
#
# $$\text{reward}_i = (1 - \text{local ratio}) \times \text{shared} + \text{local ratio} \times
# \text{local}_i$$
#
# Below, `agent_0` sits on a landmark. The other two are in a heap, far from theirs.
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
    right.bar_label(right.bar(list(rewards), list(rewards.values()), color=colors), fmt="%.2f")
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
# nobody: it would earn the same lead by hiding in a corner. At 1 the landmarks count for nothing.
#
# </details>
#
# A shared reward asks for exactly what we want, but does not say who earned it. Let `agent_2` do
# nothing at all, and see if the pay gives it away.

# %%
policies = {"agent_0": damped, "agent_1": damped, "agent_2": lambda observation, agent: 0}
returns = mt.record(envs.Spread(local_ratio=0), policies, seed=0).returns
{agent: round(total, 1) for agent, total in returns.items()}

# %% [markdown]
# This is the **credit assignment problem**. An agent that was learning in this seat would see its
# reward rise while it did nothing, and might conclude that idling works. One answer is to ask a
# what-if: *how much worse would the team have done without me?* That is an agent's **difference
# reward**. You will compute it in the exercises. Lesson 16 measures what the problem costs, and in
# [lesson 24](24_sharing_the_credit.ipynb) a team learns who deserves the credit.
#
# ## Pursuit
#
# Back to Tag, where one side's gain is the other's loss. A chaser's observation ends with the
# vector to the prey and the prey's velocity. So it can aim at the prey, or **lead** it, and aim at
# where the prey will be some seconds from now.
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
# Some lead helps, and a lot throws the gain away. A slower chaser that aims straight at its prey
# ends up trailing behind it. But a lead is a forecast that the prey will keep going, and this prey
# turns *because* of where the chasers go. With another agent in the world, what is best depends on
# their policy.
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
# the wrong place. Two agents that are each excellent with a copy of themselves can be hopeless
# together, and the same goes for agents that were trained apart. In
# [lesson 25](25_critics_and_language.ipynb) agents invent a code of their own.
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
        share = min(1, self.fish / wanted) if wanted else 0  # too few fish are shared out fairly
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
# 1. **Read all the actions before you change anything.** Had we served the boats in a loop,
#    `boat_0` would always get the last fish, and the game would not be simultaneous. Every Parallel
#    game needs a rule for such clashes.
# 2. **Report to everybody who acted**, including those who have just finished. Only `self.agents`
#    drops them at once.

# %%
from pettingzoo.test import parallel_api_test

parallel_api_test(Lake(), num_cycles=100)
mt.diagnose(Lake)

# %% [markdown]
# **Predict.** The lake can spare one fish a boat for ever. Does it pay one boat to take two? Does
# it pay all three?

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
# the tools for such games, and [lesson 27](27_populations_and_dilemmas.ipynb) tries some cures.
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
# **Further reading.** Spread, Tag and Reference are twins of `simple_spread`, `simple_tag` and
# `simple_reference` in the package `mpe2`, so your policies run there unchanged. Those come from
# Lowe and others, *Multi-Agent Actor-Critic for Mixed Cooperative-Competitive Environments* (2017),
# and Mordatch and Abbeel, *Emergence of Grounded Compositional Language in Multi-Agent
# Populations* (2018).
