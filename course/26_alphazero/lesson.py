# %% [markdown]
# # 26 AlphaZero
#
# **Can a program become a strong player with no teacher, given only the rules?**
#
# In about an hour you will write all of **AlphaZero**, watch it teach itself tic-tac-toe, and then
# train it on another game. You need the tree search of lesson 03, the PyTorch of lesson 23, and the
# `deep` extra.
#
# Here it is before it has learnt anything. Beat it while you can.

# %%
import marl_teach as mt
from marl_teach import agents, envs, learn

mt.field.require("deep")
newborn = learn.alphazero(envs.TicTacToe, steps=1, show=False)
mt.play(envs.TicTacToe(), newborn.policy)

# %% [markdown]
# ## Two guesses
#
# The Monte Carlo tree search of lesson 03 knows nothing about the game, which has two costs. It
# must try every move once, however bad, before it tries any twice. And it judges a position by a
# random rollout, in which neither side even tries to block a line. It also learns nothing: after a
# thousand games it is no better than before the first.
#
# A good player looks at a board and has two guesses at once:
#
# - a **prior** $P(s, a)$, a probability for each move $a$ in the state $s$: *these moves look
#   promising*;
# - a **value** $v(s)$, from −1 to 1, for the player to move: *I am probably winning*.
#
# We will call a function that gives both a **guide**. Soon it will be a network. For now, here is
# one with no opinions, and a position to try it on. O is to move, and square 7 wins.


# %%
def clueless(position):
    moves = position.moves()
    return {move: 1 / len(moves) for move in moves}, 0.0


start = envs.TicTacToePosition()
example = start.play(0).play(1).play(2).play(4).play(3)
print(clueless(example))
example

# %% [markdown]
# ## PUCT: a search that takes advice
#
# Each guess replaces one part of the old search. The value replaces the rollout. The prior goes
# into the bonus for exploring: at each node, a simulation takes the move with the highest $Q + U$,
# where
#
# $$U(s, a) = c \; P(s, a) \, \frac{\sqrt{N(s)}}{1 + N(s, a)}.$$
#
# $N(s, a)$ counts the simulations that took the move, and $Q(s, a)$ is the mean of the values that
# they found, or 0 if there were none. $N(s)$ counts the visits to the node, including the one that
# made it. The constant $c$ sets how much it explores. This rule is called **PUCT**: the upper
# confidence bound for trees, with a predictor. Unlike lesson 03's bonus, $U$ is finite for an
# untried move. So a move with a low prior can wait.

# %%
import math


class Node:
    def __init__(self, position, guide):
        self.position, self.children = position, {}
        if position.outcome() is None:
            self.P, self.value = guide(position)
        else:
            self.P, self.value = {}, position.outcome()  # no need to guess
        self.N = dict.fromkeys(self.P, 0)
        self.Q = dict.fromkeys(self.P, 0.0)

    def select(self, c=1.5):
        bonus = c * math.sqrt(1 + sum(self.N.values()))
        return max(self.P, key=lambda a: self.Q[a] + bonus * self.P[a] / (1 + self.N[a]))


# %% [markdown]
# A simulation goes down the tree until it takes a move that has no node yet, adds that node, and
# brings that node's value back up. Every value is for the player to move, so it changes sign at
# each ply.


# %%
def simulate(node, guide):
    """Run one simulation; return the value that it found, for the player to move at this node."""
    if not node.P:  # the game is over
        return node.value
    move = node.select()
    if move in node.children:
        value = -simulate(node.children[move], guide)
    else:
        node.children[move] = Node(node.position.play(move), guide)  # expand, and ask the guide
        value = -node.children[move].value
    node.N[move] += 1  # back up
    node.Q[move] += (value - node.Q[move]) / node.N[move]
    return value


def search(root, guide, simulations):
    for _ in range(simulations):
        simulate(root, guide)
    return root


tree = search(Node(example, clueless), clueless, 25)
{move: f"N = {tree.N[move]}, Q = {tree.Q[move]:+.2f}" for move in tree.P}

# %% [markdown]
# Now give it bad advice. This guide is 91% sure of square 5, which loses, and gives 3% to the win.
#
# **Predict.** Does the search ever prefer square 7? If so, after how many simulations?


# %%
def misguided(position):
    if position == example:
        return {5: 0.91, 6: 0.03, 7: 0.03, 8: 0.03}, 0.0
    return clueless(position)


for simulations in [1, 3, 10, 30, 100]:
    root = search(Node(example, misguided), misguided, simulations)
    print(f"{simulations:3} simulations: visits {root.N}, and Q of square 5 is {root.Q[5]:+.2f}")

# %% [markdown]
# <details><summary>Answer</summary>
#
# It does, within ten. At first $U$ is all that there is, so the search does as it is told.
# But each visit to square 5 shrinks its bonus and, once X's reply is found, lowers its $Q$. The
# prior decides where to look first, and what is found there decides the rest.
#
# </details>
#
# ## The search is better than its guide
#
# The whole method depends on this, so let us measure it. Tic-tac-toe is small enough to solve, as
# in lesson 03. Call a move a **blunder** if it turns a win into a draw or a loss, or a draw into a
# loss. Our exam is 300 positions in which a blunder is possible. It is only for us: the learner
# will never see it.

# %%
import random
from functools import cache

solved = {}


def true_value(position):
    if position.outcome() is not None:
        return position.outcome()
    if position not in solved:
        solved[position] = max(-true_value(position.play(move)) for move in position.moves())
    return solved[position]


def is_blunder(position, move):
    return -true_value(position.play(move)) < true_value(position)


true_value(start)
tricky = [each for each in solved if any(is_blunder(each, move) for move in each.moves())]
exam = random.Random(0).sample(tricky, 300)


def choose(position, guide, simulations):
    """The most visited move; or with no simulations, the one with the highest prior."""
    root = search(Node(position, guide), guide, simulations)
    return max(root.P, key=lambda move: (root.N[move], root.P[move]))


def blunder_rate(guide, simulations=0):
    return sum(is_blunder(each, choose(each, guide, simulations)) for each in exam) / len(exam)


for simulations in [0, 10, 25, 100]:
    print(f"{simulations:3} simulations: {blunder_rate(clueless, simulations):.0%} blunders")

# %% [markdown]
# Even with a guide that knows nothing, the search knows something, because it sometimes reaches the
# end of a game. So here is the idea. **Train the guide to predict what the search will say.** A
# search with the new guide starts from where the old search finished, and gets further. Train on
# that, and repeat. The learner needs no expert: its teacher is itself, given time to think.
#
# ```mermaid
# flowchart TB
#     accTitle: The cycle of AlphaZero
#     accDescr: The network guides a search, the search plays games against itself, the games become examples, and the examples train the network.
#     N["network"] -- "priors<br>and values" --> S["search"]
#     S -- "moves" --> G["self-play<br>games"]
#     G -- "visit shares<br>and results" --> E[("examples")]
#     E -- "training" --> N
# ```
#
# To evaluate a policy and improve it, again and again, is called **policy iteration**. Here the
# search is the step that improves.
#
# ## The network
#
# One network makes both guesses. It reads 18 numbers, my marks and then theirs, so the same weights
# serve X and O. It writes a score, or **logit**, for each square. **Softmax** turns the logits of
# the legal moves into priors, in proportion to $e^\text{logit}$. It also writes one more number,
# which $\tanh$ maps to a value between −1 and 1.

# %%
import copy

import numpy as np
import torch
from torch import nn

torch.set_num_threads(1)  # quickest, for a network this small


def new_network():
    layers = [nn.Linear(18, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*layers)


@cache
def features(position):
    return torch.tensor(position.observation()["observation"].reshape(9, 2), dtype=torch.float32)


def guide_from(network):
    frozen = copy.deepcopy(network).requires_grad_(False)  # so that its answers can be cached

    @cache
    def guide(position):
        outputs, moves = frozen(features(position).flatten()), position.moves()
        priors = outputs[moves].softmax(dim=0).tolist()
        return dict(zip(moves, priors, strict=True)), math.tanh(outputs[9])

    return guide


guide_from(new_network())(example)

# %% [markdown]
# ## Self-play
#
# The program plays both sides, and searches before each move. Every position then gives one example
# to learn from, with a target for each guess:
#
# - The **policy target** $\pi$ is each move's share of the visits. It says more than the move that
#   was played does, since it also tells which others were nearly as good.
# - The **value target** $z$ is how the game ended, *for the player who was to move there*.
#
# A player that always does what it thinks best never finds out that it is wrong, so three things
# keep the games varied. Moves are drawn in proportion to their visits. A quarter of the root's
# prior is replaced by **Dirichlet noise**, a random set of probabilities, so that any move may be
# tried. And the game opens with a few random moves.


# %%
def self_play(guide, rng, simulations=25, opening=4):
    position, searched = start, []
    for _ in range(rng.integers(opening + 1)):
        position = position.play(rng.choice(position.moves()))
    while position.outcome() is None:
        root = Node(position, guide)
        noise = rng.dirichlet(np.ones(len(root.P))).tolist()
        root.P = {move: 0.75 * p + 0.25 * noise.pop() for move, p in root.P.items()}
        search(root, guide, simulations)
        pi = np.array([root.N.get(square, 0) for square in range(9)]) / simulations
        searched.append((position, pi))
        position = position.play(rng.choice(9, p=pi))

    examples, z = [], position.outcome()  # for the player who would move next
    for earlier, pi in reversed(searched):
        z = -z  # one ply back, it was the other player's turn
        examples.append((earlier, pi, z))
    return examples[::-1]


for position, pi, z in self_play(clueless, np.random.default_rng(1), opening=0):
    print(repr(position), " pi =", " ".join(f"{share:.2f}" for share in pi), f" z = {z:+}")

# %% [markdown]
# Read down the last column. The same game is a win in one row and a loss in the next. If that sign
# is wrong, nothing crashes: you simply train a player who is sure that it is losing when it is
# ahead.
#
# ## The loss, and the loop
#
# With $p$ for the network's priors and $v$ for its value, AlphaZero's loss is
#
# $$(z - v)^2 \; - \; \sum_a \pi_a \log p_a.$$
#
# The first term is a squared error. The second is the **cross-entropy**, which is least when
# $p = \pi$. There is no TD error here and no policy gradient. It is **supervised learning**, which
# means fitting a network to examples with known answers. But the program made those answers itself.
#
# <details><summary>The mathematics</summary>
#
# A network with weights $\theta$ gives $(p, v) = f_\theta(s)$. (One network is both the policy and
# the value here, so $\theta$ stands for the weights of both.) The search uses $P(s, \cdot) = p$,
# and selects
#
# $$\arg\max_a \Big[Q(s, a) + c\, P(s, a) \frac{\sqrt{N(s)}}{1 + N(s, a)}\Big].$$
#
# Its result is $\pi_a = N(s, a) / \sum_b N(s, b)$. The paper's loss is ours plus *weight decay*, a
# small multiple of $\lVert\theta\rVert^2$.
#
# **Why $\pi$ is better than $p$.** Suppose that the values $Q_a$ at the root have stopped changing.
# Each simulation goes to the move with the highest score, and lowers that score. So after many, all
# the moves that are being visited have nearly the same score, say $\lambda$. Solve
# $Q_a + U_a = \lambda$ for the visits:
#
# $$1 + N(s, a) \approx c \sqrt{N(s)}\; \frac{p_a}{\lambda - Q_a}.$$
#
# So $\pi_a$ is about $p_a w_a$, where the weight $w_a$ is in proportion to $1 / (\lambda - Q_a)$,
# and $\sum_a p_a w_a = 1$. The weight rises with $Q_a$, so their covariance under $p$ is not
# negative:
#
# $$\sum_a \pi_a Q_a - \sum_a p_a Q_a \approx \text{Cov}_p(w, Q) \ge 0.$$
#
# The search moves probability towards the moves that it found to be better. That is a real
# improvement only as far as $Q$ is right.
#
# **What the loss teaches.** For one position, with the mean $\bar z$ over the games that pass
# through it,
#
# $$\mathbb{E}[(z - v)^2] = (\bar z - v)^2 + \text{Var}(z),$$
#
# which is least when $v = \bar z$. So $v$ learns the value of *self-play*, with its exploration,
# and not of perfect play. For the other term, $\ln x \le x - 1$ gives
#
# $$\sum_a \pi_a \ln \frac{p_a}{\pi_a} \le \sum_a (p_a - \pi_a) = 0.$$
#
# So $-\sum_a \pi_a \ln p_a \ge -\sum_a \pi_a \ln \pi_a$, with equality only when $p = \pi$.
#
# </details>
#
# Examples are expensive, since each needs a search. But the board has eight **symmetries**: four
# rotations, each with or without a reflection. Rotate a position and its $\pi$ together, and you
# have a new example at no cost.

# %%
squares = np.arange(9).reshape(3, 3)
SYMMETRIES = [np.rot90(each, n).flatten() for each in (squares, squares.T) for n in range(4)]


def loss_on(network, examples, symmetry):
    positions, pi, z = zip(*examples, strict=True)
    boards = torch.stack([features(position) for position in positions])  # [example, square, side]
    boards, pi = boards[:, symmetry], torch.tensor(np.array(pi))[:, symmetry]
    outputs = network(boards.flatten(1))
    log_p, v = outputs[:, :9].log_softmax(dim=1), outputs[:, 9].tanh()
    return ((torch.tensor(z) - v) ** 2 - (pi * log_p).sum(dim=1)).mean()


few = self_play(clueless, np.random.default_rng(0))
loss_on(new_network(), few, SYMMETRIES[1]).item()

# %% [markdown]
# Now the loop. Each round of playing and learning is a **generation**.


# %%
def alphazero(seed=0, generations=12, symmetries=SYMMETRIES, **self_play_settings):
    """The guide before any training, and after each generation."""
    torch.manual_seed(seed)
    rng, network, replay = np.random.default_rng(seed), new_network(), []
    optimiser = torch.optim.Adam(network.parameters(), lr=2e-3, fused=True)
    guides = [guide_from(network)]
    for _ in range(generations):
        for _ in range(20):  # the search teaches...
            replay += self_play(guides[-1], rng, **self_play_settings)
        replay = replay[-1500:]  # the oldest examples came from a worse teacher
        for _ in range(50):  # ...and the network learns
            minibatch = [replay[n] for n in rng.integers(len(replay), size=64)]
            optimiser.zero_grad()
            loss_on(network, minibatch, rng.choice(symmetries)).backward()
            optimiser.step()
        guides.append(guide_from(network))
    return guides


# %% [markdown]
# That is AlphaZero, with two additions that save time: symmetries and random openings. We run it
# for 40 generations of 20 games, and give the exam to some of them.
#
# **Predict.** The network only ever imitates a search of 25 simulations. Can it learn, with no
# search at all, to blunder less often than the search that first taught it?

# %%
from marl_teach.drawing.plots import chart

guides = alphazero(generations=40)

figure, axes = chart()
tested = [0, 1, 2, 4, 7, 10, 15, 20, 30, 40]
for simulations, label in [(0, "the network alone"), (25, "with 25 simulations")]:
    rates = [100 * blunder_rate(guides[generation], simulations) for generation in tested]
    axes.plot(tested, rates, "o-", label=label)
    print(f"{label}: from {rates[0]:.0f}% to {rates[-1]:.0f}%")
axes.set(xlabel="generation", ylabel="% blunders", ylim=(0, None))
axes.legend(frameon=False)
figure

# %% [markdown]
# <details><summary>Answer</summary>
#
# It can. The first teacher is the left end of the lower curve, and the network alone finishes below
# that. It combines what thousands of searches found, so their random errors partly cancel. And the
# teacher improved too: a better network made a better search, which stayed ahead of it.
#
# </details>
#
# ## Early and late
#
# Here are the priors in two positions, with O to move. In the first, X threatens the top row. The
# second is the trap that beats the rule-based agent of lesson 02: a corner looks natural, and loses
# to a fork, while any edge draws.

# %%
threat, trap = start.play(0).play(4).play(1), start.play(0).play(4).play(8)

figure, panels = chart(8, 4.2, nrows=2, ncols=4)
for row, position in zip(panels, [threat, trap], strict=True):
    for axes, generation in zip(row, [0, 3, 12, 40], strict=True):
        priors, value = guides[generation](position)
        shades = np.reshape([priors.get(square, 0) for square in range(9)], (3, 3))
        axes.imshow(shades, cmap="Blues", vmin=0, vmax=1.6)
        for square, mark in enumerate(str(position).split()):
            words = f"{priors[square]:.0%}" if square in priors else mark
            axes.text(square % 3, square // 3, words, ha="center", va="center")
        axes.set_title(f"generation {generation}, v = {value:+.2f}", fontsize=10)
        axes.axis("off")
figure

# %% [markdown]
# It has learnt to block, though nobody told it what a line is. The trap is harder. A missed block
# loses at the next ply, but a corner in the trap loses only three plies later, which is a long way
# for 25 simulations to see. Has your network learnt to avoid it, and by which generation? Try
# another seed too.
#
# Now play them. Each opponent in the menu has ten simulations a move, so they differ only in what
# they have learnt. The numbers on the board are the opponent's opinion of *your* moves:
# the value that each leads to, and under that its prior.


# %%
class Player:
    def __init__(self, guide, simulations=10):
        self.guide, self.simulations = guide, simulations

    def __call__(self, observation, agent):
        return choose(envs.read_position(observation), self.guide, self.simulations)

    def priors(self, observation, agent):
        return self.guide(envs.read_position(observation))[0]

    def values(self, observation, agent):
        position = envs.read_position(observation)
        return {move: -Node(position.play(move), self.guide).value for move in position.moves()}


ages = {f"generation {n}": Player(guides[n]) for n in [40, 12, 3, 0]}
mt.play(envs.TicTacToe(), ages, values=True)

# %% [markdown]
# `mt.find_loss` tries every sequence of moves. How many simulations does each generation need, so
# that it cannot be beaten?

# %%
beaten = {}
for generation in [0, 40]:
    for simulations in [0, 10, 50]:
        player = Player(guides[generation], simulations)
        lost = mt.find_loss(envs.TicTacToe(), player, tries=0, seconds=300)
        beaten[generation, simulations] = bool(lost)
        verdict = f"loses to {lost.actions}" if lost else "cannot be beaten"
        print(f"generation {generation:2}, {simulations:2} simulations: {verdict}")

# %% [markdown]
# Neither half is enough. The search with an untrained guide can be beaten, and the trained network
# alone very likely has a mistake somewhere, which an opponent who tries everything will find.
# Together, each corrects most of the other's mistakes, and sometimes all of them. That is why
# AlphaZero still searches after its training is over.
#
# ## What does it need?
#
# Take away one part at a time. One run proves little, so each variant gets three seeds, of 12
# generations each. The score is the blunder rate of the network alone.
#
# **Predict.** Which hurts most: starting every game from the empty board, using no symmetries, or
# cutting the search from 25 simulations to 2?


# %%
def variant(**settings):
    return lambda env, seed: alphazero(seed, **settings)[-1]


variants = {
    "as written": variant(),
    "no random opening": variant(opening=0),
    "no symmetries": variant(symmetries=SYMMETRIES[:1]),
    "2 simulations": variant(simulations=2),
}
ablation = mt.compare(envs.TicTacToe(), variants, seeds=3, measure=blunder_rate)
print(ablation)
ablation.plot()

# %% [markdown]
# <details><summary>Answer</summary>
#
# The search, by far. With two simulations the visit shares are little more than the priors and some
# noise, so the network is copying itself, and there is no teacher. The symmetries come next, since
# at this size examples are scarce. The random opening matters least here, and three seeds say
# little about so small a gap. Its purpose is to show the network positions that its own play would
# never reach.
#
# </details>
#
# ## Your own game
#
# Apart from the sizes 18 and 9 and the symmetries, the learner above knows nothing about
# tic-tac-toe. `learn.alphazero` is the same loop for any game of two rivals who take turns and see
# everything. It reads the sizes from the spaces, and tries its moves on a copy of the environment.
# These are the main ways in which it differs from ours. The top of `marl_teach/learn/alphazero.py`
# lists all its differences from the paper.
#
# - It plays many games at the same time, so that the network is asked about a batch of positions at
#   once.
# - It changes a value's sign when the *player* changes, not at every ply. Some games have extra
#   turns.
# - It averages $z$ with the search's own $Q$. One game's result is a noisy measure of a position.
# - It finds the symmetries for itself, by replaying games with the board rotated or reflected.
# - An untried move starts with its position's value as its $Q$, and not with 0.
# - It keeps the part of the tree under the move that was played, for the next search.
# - It uses strong *weight decay*, which pulls every weight towards 0, so that the network does not
#   just memorise its few games.
#
# Here is a game that it has never met. In **Hex**, blue tries to join the top to the bottom with a
# chain of stones, and orange the left to the right. There are no draws.

# %% tags=["folded"]
# The game. Click this line to unfold it.
from gymnasium import spaces

from marl_teach.drawing import Circle, Line, Scene

NEIGHBOURS = [(0, 1), (0, -1), (1, 0), (-1, 0), (1, -1), (-1, 1)]


class Hex(envs.TurnBased):
    def __init__(self, size=4):
        board, cells = spaces.Box(0, 2, (size * size,), int), spaces.Discrete(size * size)
        super().__init__(["blue", "orange"], board, cells)
        self.size = size

    def start(self):
        self.cells = [0] * self.size**2  # 1 for blue, 2 for orange

    def observation(self, agent):
        return self.cells

    def legal_actions(self, agent):
        return [cell for cell, stone in enumerate(self.cells) if not stone]

    def play(self, agent, action):
        stone = self.cells[action] = 1 if agent == "blue" else 2
        mine = {divmod(cell, self.size) for cell, each in enumerate(self.cells) if each == stone}
        chain = [divmod(action, self.size)]
        for row, column in chain:  # which grows, until it holds all that the new stone is joined to
            chain += mine.intersection((row + a, column + b) for a, b in NEIGHBOURS) - set(chain)
        if {0, self.size - 1} <= {cell[stone - 1] for cell in chain}:
            self.terminate()
            return {player: 1 if player == agent else -1 for player in self.agents}

    def scene(self, agent=None):
        def place(row, column):
            return column + row / 2, row * 0.87

        low, high = -0.75, self.size - 0.25
        corners = [place(low, low), place(low, high), place(high, high), place(high, low)]
        shapes = [
            Line(*corners[n - 1], *corners[n], color=["orange", "blue"][n % 2], stroke=0.1)
            for n in range(4)
        ]
        for cell, stone in enumerate(self.cells):
            color, action = ["board", "blue", "orange"][stone], None if stone else cell
            shapes.append(
                Circle(*place(*divmod(cell, self.size)), 0.47, color=color, action=action)
            )
        return Scene(shapes)


# %%
run = learn.alphazero(Hex, steps=3000, seed=0, simulations=24)

# %% [markdown]
# `run.policy` is the network alone, and `run.player` searches with it. Try both against the MCTS of
# lesson 03.

# %%
board = Hex()
matches = []
for entrant in [run.policy, run.player(game=board, simulations=30)]:
    rival = agents.MCTS(game=board, simulations=30, seed=0)
    matches.append(mt.match(board, entrant, rival, games=20))
    print(matches[-1])

# %% [markdown]
# Twenty games give wide intervals, too wide to show a small difference between the two.
#
# Training takes time, so keep its result. `save` writes the network to a file, and
# `learn.load_policy` reads it, even on a computer without PyTorch. This cell uses a temporary
# folder, which is then deleted. To keep the file, give a plain name such as `"hex.npz"`.

# %%
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    run.policy.save(Path(folder, "hex.npz"))
    loaded = learn.load_policy(Path(folder, "hex.npz"))
loaded

# %% [markdown]
# The file has the network, but not the rules. The network values a position, and to value a *move*
# it must know where the move leads. So `loaded` alone can play, but the board shows only its
# priors. `loaded.player(game=...)` gives it the rules and the search again.
#
# On this board blue can force a win, but only by opening on the short diagonal, which runs from the
# top right corner to the bottom left. Nobody told the network, and it has had only a few hundred
# games. Does it give those four cells the highest values? Then see if you can turn the advantage
# into a win.

# %%
hex_game = Hex()
mt.play(hex_game, loaded.player(game=hex_game, simulations=50), values=True)

# %% [markdown]
# Now put your own game in the place of `Hex`. Some advice:
#
# - The observation must show all that matters. The search sees the whole game, but the network sees
#   only that and whose turn it is. A game with hidden cards or a secret move is refused.
# - Start with a small board, and give it time with `seconds=`. After the stop button,
#   `mt.learn.last_interrupted()` gives what was learnt.
# - Copying the environment takes time. Give it a `game_state()`, as `help(envs.GameState)` shows,
#   and the search needs no copies. The kit's Connect Four has positions of that kind, so you can
#   try it with five minutes of training. Can you still beat it?
#
# ```python
# env = envs.ConnectFour()
# run = learn.alphazero(env, seconds=300)
# run.policy.save("connect_four.npz")
# mt.play(env, run.player(game=env, simulations=400), values=True)
# ```
#
# ## Recap
#
# | | MCTS | AlphaZero |
# | :-- | :-- | :-- |
# | Where to look | every move once, then by its results | by the prior, then by its results |
# | Judging a leaf | a random rollout | the network's value |
# | After the game | it forgets everything | the priors learn $\pi$, and the value learns $z$ |
#
# The network makes the search better, and the search makes the network better. It needs the rules,
# to search with, and a zero-sum game of turns with nothing hidden. In such a game, a move that wins
# against best play wins against anyone, so *perfect* play can be found with no other opponent. But
# a network is not perfect, and an opponent that looks for its mistakes can still beat it. Where
# something is hidden, even perfect learners can fail: [lesson
# 27](27_populations_and_dilemmas.ipynb) shows self-play going in circles.
#
# **Further reading.** Silver and others, [*Mastering the Game of Go without Human
# Knowledge*](https://www.nature.com/articles/nature24270) (2017) and [*A General Reinforcement
# Learning Algorithm that Masters Chess, Shogi, and Go through
# Self-Play*](https://www.science.org/doi/10.1126/science.aar6404) (2018). Anthony, Tian and Barber,
# [*Thinking Fast and Slow with Deep Learning and Tree Search*](https://arxiv.org/abs/1705.08439)
# (2017), found the same loop, on Hex. Schrittwieser and others, [*Mastering Atari, Go, Chess and
# Shogi by Planning with a Learned Model*](https://arxiv.org/abs/1911.08265) (2020), learn the rules
# too.
