# %% [markdown]
# # 31 Your project
#
# **How do you get from a question to a result that other people can trust?**
#
# In about 45 minutes you will follow one small project from its question to its report. Then you
# will copy this notebook, and turn it into a project of your own. You need lesson 20. There are no
# exercises: the project is the exercise.
#
# Our game is a museum with four rooms, whose treasures are worth 1, 2, 4 and 8. On each of two
# nights, a guard hides in one room, and then a thief enters one. If they meet, the thief pays a
# fine of 2 and the game ends. If not, the thief takes the treasure. Run the cell, and be the thief.

# %% tags=["folded"]
# The game. Click this line to unfold it.
from gymnasium import spaces

import marl_teach as mt
from marl_teach import envs, learn
from marl_teach.drawing import Circle, Rect, Text

TREASURES, FINE, NIGHTS = [1, 2, 4, 8], 2, 2


class Museum(envs.TurnBased):
    """Each night the guard chooses a room in secret, and then the thief chooses one.

    Actions: the number of a room that still has its treasure.
    Observation: for each room, whether it still has its treasure.
    Rewards: the thief gets the treasure, or pays FINE if caught. The guard gets the opposite.
    Ending: terminates when the thief is caught, or after NIGHTS nights.
    """

    metadata = {"competitive": True, "hidden_information": True}
    action_names = [f"the room with {value}" for value in TREASURES]
    keys = {str(value): room for room, value in enumerate(TREASURES)}  # for mt.play

    def __init__(self, render_mode=None):
        rooms = len(TREASURES)
        seen, choices = spaces.MultiBinary(rooms), spaces.Discrete(rooms)
        super().__init__(["guard", "thief"], seen, choices, render_mode)

    def start(self):
        self.full = [1] * len(TREASURES)
        self.guarded = self.entered = None

    def observation(self, agent):
        return self.full

    def legal_actions(self, agent):
        return [room for room, full in enumerate(self.full) if full]

    def play(self, agent, action):
        if agent == "guard":
            self.guarded = action
            return None
        self.entered = action
        if self.entered == self.guarded:
            self.terminate()
            return {"guard": FINE, "thief": -FINE}
        self.full[action] = 0
        if self.full.count(0) == NIGHTS:
            self.terminate()
        return {"guard": -TREASURES[action], "thief": TREASURES[action]}

    def scene(self, agent=None):
        shapes = []
        for room, name in enumerate(self.action_names):
            shapes.append(Rect(room, 0, 0.9, 1.3, color="board", action=room, label=name))
            worth = str(TREASURES[room]) if self.full[room] else "empty"
            shapes.append(Text(room + 0.45, 0.35, worth, size=0.25, bold=True))
        places = [("thief", self.entered, 0.65, "orange")]
        if agent != "thief" or self.guarded == self.entered:  # the thief sees it only when caught
            places.append(("guard", self.guarded, 0.25, "blue"))
        for name, room, offset, color in places:
            if room is not None:
                shapes.append(Circle(room + offset, 0.85, 0.15, color=color, key=name, label=name))
                shapes.append(Text(room + offset, 1.14, name, size=0.12))
        return shapes


Game = Museum  # the cells below use this name
mt.play(Game(), seat="thief")

# %% [markdown]
# That guard chooses at random. A better one would notice that you like the room with 8.
#
# ## The plan
#
# ```mermaid
# flowchart TB
#     accTitle: The steps of a project
#     accDescr: A question and a game lead to tests and baselines, then to a comparison, an ablation, cross-play and a replay, and then to a report.
#     subgraph prepare ["Before any training"]
#         direction LR
#         question["1 Question"] --> game["2 Game"] --> tests["3 Tests"] --> baselines["4 Baselines"]
#     end
#     subgraph experiment ["The experiments"]
#         direction LR
#         compare["5 Comparison"] --> ablation["6 Ablation"] --> cross["7 Cross-play"] --> replay["8 Replay"]
#     end
#     prepare --> experiment --> report["9 Report"]
# ```
#
# If an experiment surprises you, go back to step 3 first: the cause may be a mistake in the game.
#
# To make the project yours, choose **File → Save Notebook As**, and replace one cell at a time.
# Each step ends with a note, **In your project**, that says what to change.
#
# ## 1. The question, and a prediction
#
# In the museum, a player whose choice can be predicted will lose. So we ask:
#
# > **Question.** Can self-play learn a policy for the museum that is hard to beat, and which part
# > of the learner makes that possible?
#
# "Hard to beat" must become a number. A **best response** to a policy is the opponent that earns
# the most against it. The policy's **exploitability** is what a best response earns, averaged over
# the two seats. Lower is better. At 0, neither player can gain by changing only its own policy,
# which is called a **Nash equilibrium**. ([Lesson 15](15_hidden_information.ipynb) has these in
# full.)
#
# We will compare two learners. **Q-learning** ([lesson 21](21_values_and_planning.ipynb)) keeps a
# table of what each action has earned, and in the end always plays the best one. PPO learns a
# probability for each action. It also has an **entropy bonus**: a term in what it maximises that
# is larger when those probabilities are more even.
#
# > **Prediction.** PPO will be less exploitable than random play, and Q-learning will be more
# > exploitable. PPO without its entropy bonus will still be less exploitable than random play,
# > because it can still learn probabilities.
#
# **Predict.** One part of that prediction is wrong. Which?
#
# **In your project,** write the question, the measure and the prediction before you train
# anything. A good question can be answered by one table, and more than one answer is possible.
#
# ## 2. The game
#
# The game is in the folded cell at the top. Its docstring gives the actions, observations, rewards
# and ending, and its `metadata` declares what kind of game it is. The tools choose how to score a
# game from that, so check what they have understood.

# %%
mt.traits(Game)

# %% [markdown]
# **In your project,** replace the class, and set `Game` to yours. A function that makes one of the
# kit's games works too. Start with the smallest game that can answer the question: you will
# train on it many times.
#
# ## 3. The tests
#
# A learner will use any mistake in the rules, and your report would then describe that mistake.
# A **scripted episode** is a list of actions whose result you have worked out by hand. Write one
# for each way in which the game can end.


# %%
def returns_after(actions):
    """Play the actions in turn. They must be one whole game."""
    script = iter(actions)
    episode = mt.record(Game(), lambda observation, agent: next(script), seed=0)
    assert not list(script), "the game ended too early"
    return episode.returns


# The actions are rooms: the guard's, the thief's, the guard's, the thief's.
assert returns_after([3, 3]) == {"guard": 2, "thief": -2}  # caught at once
assert returns_after([0, 3, 2, 2]) == {"guard": -6, "thief": 6}  # takes 8, and is then caught
assert returns_after([3, 2, 3, 0]) == {"guard": -5, "thief": 5}  # takes 4 and 1


def thief_sees(guarded_room):
    env = Game()
    env.reset(seed=0)
    env.step(guarded_room)
    return str(env.observe("thief"))


assert len({thief_sees(room) for room in range(4)}) == 1  # the guard's room is a secret
print("The rules pass their tests.")

# %% [markdown]
# Those test your rules. PettingZoo's own test and the doctor check how the game uses the API.

# %%
import warnings

from pettingzoo.test import api_test

with warnings.catch_warnings(action="ignore", category=UserWarning):  # advice, and not faults
    api_test(Game(), num_cycles=100)
health = mt.diagnose(Game, steps=1_000)  # a larger game needs more
health

# %% [markdown]
# **In your project,** write new scripts. If the agents act at the same time, the test is
# `parallel_api_test`, from the same module.
#
# ## 4. The baselines
#
# A score means nothing alone. Measure three policies that do not learn from play: random play, a
# simple rule, and the best policy that you can get in any other way. Our rule is *greedy*: always
# choose the most valuable room. And the museum is small enough for `learn.cfr`. Its method,
# counterfactual regret minimisation (CFR, in lesson 15), computes an equilibrium from the rules.


# %%
def exploitability(policy):
    return learn.exploitability(Game, policy)


def greedy(observation, agent):
    return max(room for room, legal in enumerate(observation["action_mask"]) if legal)


baselines = {"random": None, "greedy": greedy, "equilibrium": learn.cfr(Game, show=False).policy}
baseline_scores = {name: exploitability(policy) for name, policy in baselines.items()}
for name, score in baseline_scores.items():
    print(f"{name:12} {score:.2f}")

# %% [markdown]
# Now we have a scale. Random play has 2.54, and a learner must get below that to be of any use.
# The greedy rule is worse than random play, with 4.00. These numbers are exact, because
# `learn.exploitability` goes through every way in which the game can be played. CFR only
# approaches an equilibrium, so its score is a little above 0.
#
# **In your project,** choose the measure that fits the game.
#
# | Your game | Measure | In `mt.compare` |
# | :-- | :-- | :-- |
# | two rivals who take turns; small | exploitability | `measure=`, as below |
# | other rivals | return against a strong, fixed opponent | `against=` that opponent |
# | one agent, or a team | its return | nothing: this is the default |
# | mixed motives | return in self-play, and against others | nothing: it shows both |
#
# ## 5. The comparison
#
# Each learner is trained once for each seed. We chose PPO's settings in trial runs with seeds
# below 10. The settings may suit those seeds by chance, so the results that we report use new ones.

# %%
import tempfile
from pathlib import Path

SEEDS = [10, 11, 12, 13, 14]
temporary = tempfile.TemporaryDirectory()
FOLDER = Path(temporary.name)  # write Path("runs") to keep your results


def q_learning(env, seed):
    return learn.q_learning(env, games=1_000, seed=seed)  # about 3,000 steps


def ppo(env, seed, entropy=0.5):
    # Learn after every 4 steps in 32 copies of the game, at a constant rate and bonus.
    settings = {"worlds": 32, "rollout": 4, "anneal": False}
    return learn.ppo(env, steps=3_000, seed=seed, entropy=entropy, **settings)


def run(trainers):
    return mt.compare(Game, trainers, SEEDS, measure=exploitability, folder=FOLDER, jobs=1)


comparison = run({"Q-learning": q_learning, "PPO": ppo})

# %% [markdown]
# `folder=` keeps each finished run, so the same call later trains only what is missing. `jobs=` is
# the number of processes that train at the same time: raise it when a run takes minutes.
#
# One unusual seed can move a mean a long way. The **interquartile mean** (IQM) drops the lowest
# quarter and the highest quarter of the scores, and takes the mean of the rest. Its interval comes
# from the **bootstrap**: draw five scores from our five, with repeats allowed, many times, and see
# how much the IQM varies. With so few seeds the interval is rough, so show every seed too.


# %%
def summarise(table):
    print(f"{table.measured:16}   IQM   95% interval   each seed")
    for name, scores in table.returns.items():
        low, high = table.iqm_interval[name]
        each = " ".join(f"{score:.2f}" for score in scores)
        print(f"{name:16} {table.iqm[name]:5.2f}   {low:.2f} to {high:.2f}   {each}")


summarise(comparison)

# %% [markdown]
# PPO's IQM is below random play's 2.54, though it has not reached the equilibrium. Q-learning is
# far above it. Its policy never mixes its actions, so a best response always knows where it will be.
#
# <details><summary>The mathematics</summary>
#
# Let $U_i(\pi_i, \pi_{-i})$ be agent $i$'s expected return when it plays $\pi_i$ and the other agent
# plays $\pi_{-i}$. The exploitability of the joint policy $\pi$ is the mean gain from a best response:
#
# $$\text{exploitability}(\pi) = \frac{1}{2} \sum_{i \in I} \Big[ \max_{\pi_i'} U_i(\pi_i', \pi_{-i}) - U_i(\pi) \Big].$$
#
# No term is negative, since $\pi_i' = \pi_i$ is allowed. So the sum is 0 exactly when nobody can
# gain, which is the definition of a Nash equilibrium. In a zero-sum game $U_1(\pi) + U_2(\pi) = 0$,
# and what remains is the mean of the two best responses' returns, as step 1 said.
#
# The entropy of a policy at the observation $o$ is $-\sum_a \pi_i(a \mid o) \log \pi_i(a \mid o)$. It is 0
# when one action is certain, and largest when all are equally likely. PPO adds it to its objective,
# multiplied by the setting `entropy`.
#
# For $n$ sorted scores $x_1 \le \dots \le x_n$ and $k = \lfloor n/4 \rfloor$, the IQM is
# $\frac{1}{n - 2k} \sum_{j=k+1}^{n-k} x_j$. With five seeds, that is the mean of the middle three.
#
# </details>
#
# **In your project,** replace the trainers. A trainer need not use the `env` that it is given: it
# may train on a batch, or on a game with other rewards, and is still scored in `env`. Give each about
# the same number of steps, and the same effort in choosing its settings. Use five seeds at least,
# and ten if you have the time.
#
# ## 6. The ablation
#
# The comparison says *which* learner is better, but not *why*: the two differ in many ways. An
# **ablation** removes one part of a method, and keeps everything else the same. We remove the
# entropy bonus. The runs with the bonus are read from the folder, and are not trained again.


# %%
def ppo_without_bonus(env, seed):
    return ppo(env, seed, entropy=0)


ablation = run({"PPO": ppo, "PPO, no bonus": ppo_without_bonus})
summarise(ablation)
worse = ablation.probability_of_improvement("PPO, no bonus", "PPO")  # the chance of a higher score
print(f"A run with no bonus is the more exploitable in {worse:.0%} of the pairs of runs.")
ablation.plot("return against random play")

# %% [markdown]
# <details><summary>Answer to the prediction</summary>
#
# The last part was wrong. Without the bonus, PPO is *more* exploitable than random play. That it
# can learn probabilities does not mean that it will keep them mixed. A wrong prediction is a
# result, so report it, and do not change the prediction afterwards.
#
# </details>
#
# The right panel has each seed, and an interval for their mean. The left one has the return against
# random play during training. The two learners differ much less there, so with only that measure we
# could have missed the result.
#
# **In your project,** change one thing: a setting, a part of the observation, or one rule. If you
# change the rewards, still score every policy in the original game.
#
# ## 7. Cross-play
#
# **Cross-play** lets every policy play every other. It needs no best response, so it works in games
# of any size. We enter the first seed's policy, and not the best seed's, which would look too good.
#
# **Predict.** Which policy earns the most against random play?

# %%
players = baselines | {"PPO": ablation.policies["PPO"][0]}
cross = mt.cross_play(Game, players, episodes=200)
print("greedy against random:", cross.scores["greedy"]["random"])
cross.plot()

# %% [markdown]
# <details><summary>Answer</summary>
#
# The greedy rule, which is also the most exploitable of the four. Each square is the return of its
# row's policy, over both seats. The equilibrium earns much less against random play: it makes sure
# that it does not lose, and does not try to use an opponent's mistakes. So the two measures give
# different rankings, and a report must say which one it used. The printed interval shows how
# uncertain one square is. So does the diagonal, where every true value is 0. Even the equilibrium's
# squares can be below 0, by chance. Do not try to explain differences that are smaller than that.
#
# </details>
#
# **In your project,** leave this step out if there is only one agent. If the agents are a team,
# enter one policy for each seed: partners that trained together may fail with a partner from
# another run.
#
# ## 8. A replay
#
# Numbers can hide what a policy does, so always look. Here is the most exploitable run of the
# ablation as the thief, against its best response as the guard.

# %%
worst = max(ablation.policies["PPO, no bonus"], key=exploitability)
episode = mt.record(Game(), {"guard": learn.best_response(Game, worst), "thief": worst}, seed=0)
mt.watch(episode)

# %% [markdown]
# One episode is only an example. The probabilities for the first night show the habit behind it.


# %%
def first_night(policy, agent):
    env = Game()
    env.reset(seed=0)
    if agent == "thief":
        env.step(0)
    return list(policy.probabilities(env.observe(agent), agent).values())


print(f"{'the room with':22}", *(f"{value:4}" for value in TREASURES))
for name, policy in {"PPO": players["PPO"], "PPO, no bonus": worst}.items():
    for agent in ["guard", "thief"]:
        print(f"{name:15} {agent:6}", *(f"{p:4.0%}" for p in first_night(policy, agent)))

# %% [markdown]
# With the bonus, both players keep several rooms possible. Without it, at least one is almost
# certain to choose the same room every time, and the best response uses that.
#
# **In your project,** watch the best run and the worst. If the game is too large for a best
# response, `mt.record(Game(), policy, seed=0)` puts the policy in every seat.
#
# ## 9. The report
#
# Save what a reader needs in order to check your work: every seed's score, a replay that opens in
# any browser, and the versions that you used.

# %%
from importlib.metadata import version

comparison.to_csv(FOLDER / "comparison.csv", overwrite=True)
ablation.to_csv(FOLDER / "ablation.csv", overwrite=True)
episode.save_html(FOLDER / "replay.html", overwrite=True)
print({name: version(name) for name in ["marl-teach", "pettingzoo", "numpy"]})

# %% [markdown]
# **In your project,** keep these headings, and replace the text. Copy in your own numbers, and put
# each table and figure beside the sentence that uses it.
#
# > **Question.** Can self-play learn a policy for the museum that is hard to beat, and which part
# > of the learner makes that possible?
# >
# > **Prediction.** PPO, with or without its entropy bonus, will be less exploitable than random
# > play. Q-learning will be more exploitable.
# >
# > **Game.** A zero-sum game of two nights and four rooms, in which the guard's choice is secret. It
# > passes three scripted episodes, a test of the secret, PettingZoo's test and the doctor.
# >
# > **Method.** Each learner trained by self-play for about 3,000 steps, with the seeds 10 to 14. The
# > measure is the exact exploitability, summarised by the IQM and a 95% bootstrap interval.
# >
# > **Results.** Random play has an exploitability of 2.54. PPO's IQM is below that, and
# > Q-learning's is above it (step 5). With the entropy bonus removed, and nothing else changed,
# > PPO's is above it too (step 6), so that part of the prediction was wrong. The greedy rule earns
# > the most against random play, although its exploitability is 4.00 (step 7).
# >
# > **Conclusion.** In this game, and with these settings, self-play with PPO becomes harder to
# > beat than random play, and it needs the entropy bonus to do so.
# >
# > **Limits.** We used one very small game, five seeds and short runs. We tried several settings
# > for PPO, and only the defaults for Q-learning. PPO did not reach the equilibrium, and we do not
# > know whether a longer run would. The ablation tested two sizes of the bonus, at one constant
# > learning rate. With slower learning, the bonus may matter less. Cross-play used one seed of PPO.
# >
# > **To repeat it.** Restart the kernel and run all cells. It takes less than a minute.

# %% [markdown]
# Notice that the conclusion claims no more than was measured. "PPO is better than Q-learning"
# would be a claim about all games, and we have tried one.
#
# ## Six briefs
#
# A *brief* is a short plan for a project. Take one of these, or ask a question of your own. Their
# answers are for you to find. The cost is the computing time for the whole experiment, roughly, on
# one core of a laptop. Time one run before you start them all. Only the last brief needs an extra.
#
# ### A. Is your board game fair?
#
# - **Question.** Does the first player's advantage grow as the players get stronger? Can one new
#   rule remove it?
# - **Game.** A small board game of your own, with nothing hidden, built on `envs.TurnBased`.
# - **Baseline.** The first player's return when both play at random: `mt.evaluate(Game)`.
# - **Experiment.** Give both seats to `mt.agents.MCTS(game=Game(), simulations=n)`, for n of 10, 50
#   and 250, and evaluate 100 episodes of each. Then add one rule, such as "the second player may
#   swap sides after the first move", and measure again.
# - **Cost.** About 10 minutes, for a game of ten moves. **Lessons** 03 and 07.
#
# ### B. What does a price cap cost?
#
# - **Question.** After costs rise suddenly, how much efficiency does a limit on price rises lose?
#   Does the answer depend on the traders?
# - **Game.** `envs.Market(rules=[envs.PriceCap(cap)], supply_shocks={50: 30}, rounds=100)`.
# - **Baseline.** The same market with no rules.
# - **Experiment.** For five caps and ten seeds, play `mt.record(env, mt.agents.AdaptiveTrader(), seed)`,
#   and read `env.efficiencies` and `env.prices`. Do the same with `mt.agents.RandomTrader()`. Then
#   write a rule of your own, and compare it.
# - **Cost.** About 5 minutes. **Lesson** 11.
#
# ### C. How many spare words does a language need?
#
# - **Question.** Two learners must agree on words for five meanings. How does their success depend
#   on the number of words? Can they understand a partner from another run?
# - **Game.** `envs.Signalling(meanings=5, words=n)`.
# - **Baseline.** Guessing scores 0.2. A code that you write by hand scores 1.
# - **Experiment.** Compare ten seeds of `learn.q_learning(env, games=5_000, seed=seed)`, for n of 5,
#   6, 8, 10 and 20. Run `mt.cross_play` on the seeds. For an ablation, set `anneal=False`, so that
#   the learners never stop exploring.
# - **Cost.** About 2 minutes. **Lesson** 22.
#
# ### D. Does a larger group need more sharing?
#
# - **Question.** What share of their rewards must fishers pool, before they learn to keep the pond
#   alive? Does that share grow with the size of the group?
# - **Game.** `envs.Commons(players=n, sharing=share)`.
# - **Baseline.** Everybody always takes one fish; everybody always takes three.
# - **Experiment.** Train `learn.q_learning(env, games=3_000, seed=seed)` for 2, 4 and 6 players,
#   five shares and five seeds. Score each policy in the game with no sharing, with
#   `mt.compare(..., against="itself")`. Then replace one player by one that always takes three.
# - **Cost.** About 10 minutes. **Lesson** 27.
#
# ### E. Do old opponents make a better player?
#
# - **Question.** Do chasers that train against many earlier runners catch a new runner more often
#   than chasers that train only against the latest?
# - **Game.** `envs.TagBatch(128)` to train, and `envs.Tag()` to measure. The runner is `"agent_0"`.
# - **Baseline.** The scripted chasers, `mt.agents.Chase()`.
# - **Experiment.** Train `league = learn.ppo(batch, steps=500_000, checkpoints=10, seed=seed)`. Go
#   on from it twice, with `init=league`: once with `fixed={"agent_0": league.checkpoints}`, and once
#   with `fixed={"agent_0": league.policy}`. With `mt.evaluate`, test both against
#   `mt.agents.Flee()`, and against the runners of the other seeds. Use five seeds.
# - **Cost.** About 5 minutes. **Lessons** 16 and 27.
#
# ### F. When does a team need a mixer?
#
# - **Question.** Do VDN and QMIX gain more over independent learners when every food needs both
#   players?
# - **Game.** `envs.ForagingBatch(64, size=6, cooperative=c)` to train, and
#   `envs.Foraging(size=6, cooperative=c)` to measure.
# - **Baseline.** Random play, and `learn.iql`, which is the same learner with no mixer.
# - **Experiment.** Compare five seeds of `learn.iql`, `learn.vdn` and `learn.qmix`, at 300,000 steps
#   each, with `c = True` and then `c = False`. Run `mt.cross_play` on the best method's seeds.
# - **Cost.** About 20 minutes. **Lesson** 24, and the extra `deep`.
#
# ## Recap
#
# - Write the question, the measure and the prediction first.
# - Test the game, and measure baselines, before you train.
# - Report every seed, with the IQM and an interval. Choose settings on other seeds.
# - A comparison shows which method is better. An ablation, which changes one thing, shows why.
# - Test against players that the learner has not met, and watch a replay.
# - Claim only what you measured, and state the limits.
#
# **Further reading.** Patterson and others,
# [*Empirical Design in Reinforcement Learning*](https://arxiv.org/abs/2304.01315) (2024), on planning
# an experiment. Agarwal and others,
# [*Deep Reinforcement Learning at the Edge of the Statistical Precipice*](https://arxiv.org/abs/2108.13264)
# (2021), on the IQM and its intervals. Gorsane and others,
# [*Towards a Standardised Performance Evaluation Protocol for Cooperative MARL*](https://arxiv.org/abs/2209.10485)
# (2022), on what to report. Rudolph and others,
# [*Reevaluating Policy Gradient Methods for Imperfect-Information Games*](https://arxiv.org/abs/2502.08938)
# (2025), on this lesson's question in far larger games.
