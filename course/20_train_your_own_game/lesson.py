# %% [markdown]
# # 20 Train your own game
#
# **You have written a game. How do you get an agent to learn it, and what if it does not?**
#
# In about 45 minutes you will take a game from a health check to a trained opponent, and learn to
# recognise four common ways in which training fails. You need lessons 01 and 06. You do not need to
# know how the trainer works; [lesson 16](16_cooperation.ipynb) explains that.
#
# Two couriers (delivery workers) race to fetch a parcel from the depot, where parcels are stored,
# and take it to the house. If you walk into your rival, it loses its parcel. The streets are icy,
# so a move sometimes fails. Run the cell, and race a courier who moves at random.

# %% tags=["folded"]
# The game. Click this line to unfold it.
from gymnasium import spaces

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.drawing import Circle, Rect, Scene, Text

MOVES = {"up": (0, -1), "right": (1, 0), "down": (0, 1), "left": (-1, 0)}
RIVAL = {"courier_0": "courier_1", "courier_1": "courier_0"}


class Couriers(envs.TurnBased):
    metadata = {"competitive": True}  # what one gains, the other loses
    action_names = list(MOVES)
    ice = 0.15  # the probability that a move fails

    def __init__(self, size=5, render_mode=None):
        super().__init__(list(RIVAL), spaces.Box(0, size, (6,)), spaces.Discrete(4), render_mode)
        self.size, self.depot, self.house = size, (size // 2, 0), (size // 2, size - 1)

    def start(self):
        middle = self.size // 2
        self.place = {"courier_0": (0, middle), "courier_1": (self.size - 1, middle)}
        self.loaded = dict.fromkeys(RIVAL, False)
        self.moves = 0

    def observation(self, agent):
        rival = RIVAL[agent]
        return [*self.place[agent], *self.place[rival], self.loaded[agent], self.loaded[rival]]

    def beside(self, agent, action):
        (x, y), (dx, dy) = self.place[agent], MOVES[self.action_names[action]]
        return x + dx, y + dy

    def play(self, agent, action):
        rival, to = RIVAL[agent], self.beside(agent, action)
        slips = self.np_random.random() < self.ice
        if not slips and to == self.place[rival]:
            self.loaded[rival] = False
        elif not slips and min(to) >= 0 and max(to) < self.size:
            self.place[agent] = to
        if self.place[agent] == self.depot:
            self.loaded[agent] = True
        if self.place[agent] == self.house and self.loaded[agent]:
            self.terminate()
            return {agent: 1, rival: -1}
        self.moves += 1
        if self.moves == 60:
            self.truncate()

    def scene(self, agent=None):
        def tile(x, y, **how):
            return Rect(x - 0.46, y - 0.46, 0.92, 0.92, corner=0.1, **how)

        shapes = [tile(x, y, color="board") for x in range(self.size) for y in range(self.size)]
        for name, (x, y) in {"depot": self.depot, "house": self.house}.items():
            shapes += [tile(x, y, color="grid"), Text(x, y + 0.33, name, size=0.2)]
        for (name, (x, y)), color in zip(self.place.items(), ["blue", "orange"], strict=True):
            shapes.append(Circle(x, y - 0.08, 0.28, color=color, key=name, label=name))
            if self.loaded[name]:
                shapes.append(Rect(x - 0.12, y - 0.2, 0.24, 0.24, color="paper", key=f"{name}!"))
        for action, name in enumerate(MOVES):
            x, y = self.beside(self.agent_selection, action)
            if min(x, y) >= 0 and max(x, y) < self.size:
                shapes.append(tile(x, y, color="none", action=action, label=name))
        return Scene(shapes, keys={f"Arrow{name.title()}": n for n, name in enumerate(MOVES)})


mt.play(Couriers())

# %% [markdown]
# Click the folded cell to read the game. It is built on `envs.TurnBased`, which does lesson 06's
# bookkeeping, so it holds only three things that matter today:
#
# - `start` puts the couriers on opposite sides of the town.
# - `observation` is six numbers: my x and y, my rival's, and whether each of us has a parcel.
# - `play` pays +1 for a delivery and −1 to the rival. After 60 moves the game is truncated, with no
#   reward.
#
# Nothing below is special to this game. You can follow the same steps with a game of your own, in
# Gymnasium's API or either of PettingZoo's.
#
# ```mermaid
# flowchart TB
#   accTitle: The routine for training on a game
#   accDescr: Check the game, measure random play, train, and repeat with several seeds. If it does not beat random play, find the failure, change the game and start again.
#   doctor["1. check the game"] --> baseline["2. measure random play"]
#   baseline --> train["3. train"]
#   train --> seeds["4. repeat with several seeds"]
#   seeds -->|"every seed beats<br>random play"| done(["play it and share it"])
#   seeds -->|"otherwise"| failure["find the failure,<br>and change the game"]
#   failure --> doctor
# ```
#
# ## Step 1: ask the doctor
#
# A trainer does not complain about a broken game. It learns the broken game, or nothing, and you
# lose hours changing its settings. So check first.

# %%
mt.diagnose(Couriers)

# %% [markdown]
# ## Step 2: measure random play
#
# An agent's **return** is the sum of its rewards in one episode. A **baseline** is a score that you
# get for no effort, and without one a trained agent's score means nothing. `mt.evaluate` plays many
# episodes. An agent that is given no policy plays at random.

# %%
baseline = mt.evaluate(Couriers(), episodes=300)
baseline

# %% [markdown]
# Another 300 episodes would give other means. The **95% confidence interval** says how wrong they
# may be. It is made by a method whose intervals contain the true mean about 19 times in 20.
#
# A mean of about 0 could be many wins and as many losses, or nothing happening at all. It matters
# which, because a learner starts by playing at random, and can learn only from rewards that it
# meets.
#
# **Predict.** In what share of the random games does anybody deliver a parcel?


# %%
def share_delivered(score):
    returns = score.returns["courier_0"]
    return sum(each != 0 for each in returns) / len(returns)


print(f"{share_delivered(baseline):.1%}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only a few in a hundred. Remember that number: it is just enough.
#
# </details>
#
# ## Step 3: train
#
# `learn.ppo` trains a small neural network: a formula with many adjustable numbers, called weights.
# This network is the **policy**, which turns an observation into a probability for each action. It
# plays, and makes the actions that led to good results more likely. Here one network takes both
# seats, which is called **self-play**. (Agents share a network when their names differ only after
# the last `_`.)

# %%
run = learn.ppo(Couriers, steps=20_000, seed=0)

# %% [markdown]
# That is a **learning curve**. The trainer plays several copies of the game, called *worlds*, and
# counts the steps in all of them. The orange line, the players' mean return, stays at 0, however
# good the players become, since one's win is the other's loss. Progress shows only against somebody
# who stays the same, so the trainer regularly tests the policy against random play: that is the
# blue line. To make the same test yourself, seat the policy opposite the random courier.

# %%
run_score = mt.evaluate(Couriers(), {"courier_0": run.policy}, episodes=40)
run_score

# %% [markdown]
# ## Step 4: do it again
#
# Training is random: the network's first weights, its exploring, the ice. The **seed** fixes all of
# those, so one run is only one random sample. `mt.compare` calls a **trainer**, a function of the
# game and a seed, once for each seed, and scores every result against random play from both seats.


# %%
def train(env, seed):
    return learn.ppo(env, steps=20_000, seed=seed)


recipe = mt.compare(Couriers, {"random": None, "PPO": train}, seeds=3, episodes=40)
print(recipe)
recipe.plot()

# %% [markdown]
# Every seed is above the baseline, so the method works, and not only one run of it. But three seeds
# say little about *how* well, and the wide interval shows that. It may even go above 1, the most
# that a game can pay.
#
# That is the whole routine: doctor, baseline, train, repeat. The rest of the lesson breaks it on
# purpose. To save time, each of the next three failures is shown with one seed. For a game of your
# own, use `mt.compare`.
#
# ## Failure 1: the reward is too rare
#
# **Predict.** Make the town 7 squares wide, not 5. The best route grows from 8 moves to 12, and a
# courier still has 30. Will the same training still work?


# %%
def big_town():
    return Couriers(size=7)


big_baseline = mt.evaluate(big_town, episodes=200)
print(f"Random games with a delivery: {share_delivered(big_baseline):.1%}")
sparse = train(big_town, seed=0)
sparse_score = mt.evaluate(big_town, {"courier_0": sparse.policy}, episodes=40)
sparse_score

# %% [markdown]
# <details><summary>Answer</summary>
#
# It hardly learns at all. (When a trainer finds its policy no better than random play, it says so
# in a red note, which is not an error.) Each extra move makes it less likely that random play
# follows the whole route. A run of 20,000 steps is about 330 games, so the learner sees very few
# deliveries, or none. This is a **sparse reward**, and you can detect it before you train: random
# play almost never meets one.
#
# </details>
#
# ## Failure 2: the reward is exploited
#
# The usual solution is **reward shaping**: a small extra reward for progress. Let us give the
# courier a *tip*, a small extra payment, for each step towards where it needs to go. We train with
# tips, but we score in the real game, because deliveries are what we want.


# %%
def distance(here, there):
    return abs(here[0] - there[0]) + abs(here[1] - there[1])


class Tipped(Couriers):
    metadata = {"competitive": False, "cooperative": False}  # both can now gain

    def tip(self, progress):
        return 0.5 if progress > 0 else 0

    def play(self, agent, action):
        goal = self.house if self.loaded[agent] else self.depot
        before = distance(self.place[agent], goal)
        rewards = super().play(agent, action) or {agent: 0}
        rewards[agent] += self.tip(before - distance(self.place[agent], goal))
        return rewards


tipped = train(Tipped(size=7), seed=0)

# %% [markdown]
# **Predict.** The curves climb, to several times what a delivery pays. How often does this courier
# deliver?

# %%
tipped_score = mt.evaluate(big_town, {"courier_0": tipped.policy}, episodes=40)
print(tipped_score)
mt.watch(mt.record(big_town(), tipped.policy, seed=0))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Rarely or never. Press **Play**, and watch the couriers walk back and forth. A step towards the
# goal earns 0.5 and a step away costs nothing, so repeating the two earns more and more, and a
# delivery would end the game. A reward that can be collected again and again by such a loop can be
# *farmed*. The learner has done exactly what we paid it for. This is **reward hacking**. Its sign
# is a training curve that rises while the real score does not, and one replay shows you the cause.
#
# </details>
#
# An obvious repair is to make a step back cost what a step forward earns. A safer one is to give
# each state a number, its **potential** $\Phi$, which is higher nearer to success. Then pay the
# change in potential, $\Phi(s') - \Phi(s)$, after every move, *whoever made it*. This is
# **potential-based shaping**, which lesson 07 also uses. Our potential is −0.1 for each step that
# the courier still needs.


# %%
class SignedTips(Tipped):
    def tip(self, progress):
        return 0.1 * progress


class Shaped(Couriers):
    metadata = {"competitive": False, "cooperative": False}

    def potential(self, agent):
        if any(self.terminations.values()):
            return 0  # the same at every ending, so that no ending is favoured
        if self.loaded[agent]:
            return -0.1 * distance(self.place[agent], self.house)
        return -0.1 * (distance(self.place[agent], self.depot) + distance(self.depot, self.house))

    def play(self, agent, action):
        before = {each: self.potential(each) for each in RIVAL}
        rewards = super().play(agent, action) or dict.fromkeys(RIVAL, 0)
        return {each: rewards[each] + self.potential(each) - before[each] for each in RIVAL}


# %% [markdown]
# **Predict.** A courier carries the parcel three steps from the depot. Its rival walks into it, so
# it loses the parcel, and it walks back for another. Everything is now as it was. What has the
# courier earned from each of the three kinds of tip?

# %%
UP, RIGHT, DOWN, LEFT = range(4)
loop = 3 * [("courier_0", DOWN)] + [("courier_1", LEFT)] + 3 * [("courier_0", UP)]

for game in [Tipped(size=7), SignedTips(size=7), Shaped(size=7)]:
    game.reset(seed=0)
    game.ice = 0
    game.place = {"courier_0": game.depot, "courier_1": (4, 3)}
    game.loaded["courier_0"] = True
    earned = sum(game.play(agent, action).get("courier_0", 0) for agent, action in loop)
    print(f"{type(game).__name__:>10}: {earned:+z.1f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# The first two pay 3.0 and 0.6, so the obvious repair can still be farmed. It pays for the walk
# back, and charges nothing for losing the parcel. `Shaped` pays 0. When the parcel is lost, the
# potential falls by 0.6, although it was the rival who moved. Any loop ends at the potential where
# it began, so no loop can earn anything.
#
# </details>
#
# <details><summary>The mathematics</summary>
#
# **Definition.** Let $\Phi_i(s)$ be any function of the state that is 0 in every terminal state.
# Potential-based shaping replaces agent $i$'s reward at step $t$ with
#
# $$\tilde r_i^t = r_i^t + \gamma \, \Phi_i(s^{t+1}) - \Phi_i(s^t).$$
#
# Here $\gamma$ is the *discount* in the return, $u_i = \sum_t \gamma^t r_i^t$. A discount below 1
# makes later rewards count for less ([lesson 21](21_values_and_planning.ipynb) says more). This
# lesson's score is the plain sum of rewards, so the code has $\gamma = 1$.
#
# **It changes no preference.** In an episode of $T$ steps, each potential except the first and the
# last is added once and subtracted once, with the same weight:
#
# $$\tilde u_i = u_i + \sum_{t=0}^{T-1} \big[ \gamma^{t+1} \Phi_i(s^{t+1}) - \gamma^t \Phi_i(s^t) \big] = u_i + \gamma^T \Phi_i(s^T) - \Phi_i(s^0).$$
#
# If the episode terminates, $\Phi_i(s^T) = 0$. So the shaped return is the real return minus
# $\Phi_i(s^0)$, which no agent can influence. The expected return $U_i(\pi)$ of every joint policy
# $\pi$ changes by the same constant. Therefore every agent has the same best policy against the
# others as before, and the game has the same equilibria. Only the timing of the rewards has
# changed: each step now says at once whether it helped.
#
# **Two details.** If a time limit stops the episode, the term $\Phi_i(s^T)$ remains. It depends
# only on the last state, so a loop cannot raise it. And `learn.ppo` learns with a discount of 0.98.
# For that discount, our tips are exact shaping plus $0.02 \, \Phi_i(s^{t+1})$ a turn. That is never
# positive, so it is a small cost for being far from the goal, and cannot be farmed either.
#
# </details>
#
# Now train with the potential-based tips, and score in the real game again. (The curves include the
# tips, so they can go above 1.)

# %%
shaped = train(Shaped(size=7), seed=0)
shaped_score = mt.evaluate(big_town, {"courier_0": shaped.policy}, episodes=40)
shaped_score

# %% [markdown]
# With the same trainer and the same number of steps, the courier now wins many of its games in the
# big town, where before it won almost none.
#
# ## Failure 3: the observation leaves something out
#
# Back in the small town, suppose that we had forgotten to show who has a parcel. The game still
# follows the API, and random play meets the reward as often as before.


# %%
class Forgetful(Couriers):
    def observation(self, agent):
        return [*self.place[agent], *self.place[RIVAL[agent]], 0, 0]


forgetful = train(Forgetful, seed=0)
forgetful_score = mt.evaluate(Forgetful, {"courier_0": forgetful.policy}, episodes=40)
forgetful_score

# %% [markdown]
# The score stays far below that of step 3. This policy has no memory: it is a function of the
# present observation and of nothing else. Here are two moments that need opposite moves.

# %%
env = Forgetful()
env.reset(seed=0)
env.place["courier_0"] = (2, 2)
for loaded, best in [(False, "up, to the depot"), (True, "down, to the house")]:
    env.loaded["courier_0"] = loaded
    print(f"It sees {env.observation('courier_0')} and should go {best}.")

# %% [markdown]
# Two states that look alike and need different actions are **aliased** (papers say *perceptual
# aliasing*), and no reward or amount of training can separate them. The learner can only look for a
# route on which the difference does not matter. The test needs no computer: could *you* play well,
# if you were shown one observation and remembered nothing? If you would ask a question, put its
# answer in the observation.
#
# ## Failure 4: one lucky seed
#
# Go back to step 4. Its three runs differed only in their seed, and yet their scores were not the
# same. But each score came from only a few games.
#
# **Predict.** We test the best and the worst of those policies again, in 100 new games each. Will
# the difference disappear?

# %%
print("Each seed:", [round(score, 2) for score in recipe.returns["PPO"]])
retested = {}
for name, pick in [("best", max), ("worst", min)]:
    seed = recipe.returns["PPO"].index(pick(recipe.returns["PPO"]))
    policy = recipe.policies["PPO"][seed]
    retested[name] = mt.match(Couriers(), policy, None, games=100, seed=1).returns[0].interval
    low, high = retested[name]
    print(f"the {name} seed scores between {low:.2f} and {high:.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Usually not. The scores change, but the best policy stays ahead. If the two intervals do not
# overlap, it really is better. A run that finds a few deliveries early repeats them, finds more,
# and improves quickly. Another run waits longer for its first ones. Suppose that you had run one
# seed, changed a setting and run another seed. You could have "discovered" that the setting
# matters, when it does nothing. Evaluating one policy for more episodes does not help, because the
# luck was in the training. Report every seed, and do not believe a difference that is smaller than
# the spread between seeds.
#
# </details>
#
# ## Which failure is it?
#
# | What you see | Suspect | Test | Solution |
# | :-- | :-- | :-- | :-- |
# | Flat at the baseline | a sparse reward | random play is almost never paid | a smaller game first; shaping |
# | The curve rises, the real score does not | reward hacking | watch a replay | pay the change in a potential |
# | Rewards are met, but no seed improves | aliasing | play from one observation yourself | show what is missing |
# | It worked yesterday | luck | `mt.compare` over seeds | more steps or an easier task, until every seed learns |
#
# Check all four before you change the trainer's settings.
#
# ## Play it, and share it
#
# Here is the courier from step 3. It has trained for a few seconds, and only against itself. Can
# you find a weakness? What happens if you wait near the house and walk into it?

# %%
mt.play(Couriers(), run.policy)

# %% [markdown]
# A replay can be saved as one web page, which opens with no Python and no network, and a policy as
# one file. This cell saves both in a temporary folder. Name a path of your own to keep them.

# %%
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    mt.record(Couriers(), run.policy, seed=1).save_html(Path(folder, "race.html"))
    run.policy.save(Path(folder, "courier.npz"))
    again = learn.load_policy(Path(folder, "courier.npz"))
    for file in sorted(Path(folder).iterdir()):
        print(f"{file.name}: {file.stat().st_size // 1000} KB")
mt.evaluate(Couriers(), {"courier_0": again}, episodes=40)

# %% [markdown]
# ## Now yours
#
# Paste your own game into a new cell, and repeat steps 1 to 4 with its name in place of `Couriers`.
#
# | If your game | Also try |
# | :-- | :-- |
# | has only a few thousand different observations | `learn.q_learning(env)`, which keeps a table, and can become exact |
# | is turn-based, with nothing hidden | `mt.agents.MCTS(game=env)`, which needs no training, as a stronger baseline |
# | is cooperative | `metadata = {"cooperative": True}`, to be given the team's score |
# | steps slowly | a batch of many worlds, as in lesson 08 |
#
# ## Recap
#
# - Doctor, random baseline, train, and repeat over seeds, in that order.
# - Between rivals, the mean return of self-play says nothing about skill. Measure against an
#   opponent who does not change.
# - A learner finds only the rewards that it meets by chance, and then does what you paid for, not
#   what you meant. Score it in the real game, and watch it play.
# - A policy knows only its observation.
# - One seed is not enough evidence.
#
# **Further reading.** Henderson and others, [*Deep Reinforcement Learning that
# Matters*](https://arxiv.org/abs/1709.06560) (2018), on how far seeds differ. Ng, Harada and
# Russell, [*Policy Invariance under Reward
# Transformations*](https://people.eecs.berkeley.edu/~russell/papers/icml99-shaping.pdf) (1999), on
# safe shaping. Agarwal and others, [*Deep Reinforcement Learning at the Edge of the Statistical
# Precipice*](https://arxiv.org/abs/2108.13264) (2021), on reporting a few runs.
