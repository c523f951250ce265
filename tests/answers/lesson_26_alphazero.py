import math
import random
from functools import cache, partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from marl_teach import envs, learn
from tests.answers import right, wrong


@right("puct_scores")
def in_a_loop(priors, visits, totals, c, parent=1, untried=0):
    root = math.sqrt(parent + sum(visits))
    moves = zip(priors, visits, totals, strict=True)
    return [(w / n if n else untried) + c * p * root / (1 + n) for p, n, w in moves]


wrong("puct_scores", "parent-count")(lambda *node: in_a_loop(*node, parent=0))
wrong("puct_scores", "untried")(lambda *node: in_a_loop(*node, untried=math.inf))
wrong("puct_scores", "totals")(lambda p, n, w, c: in_a_loop(p, n, w * n, c))
wrong("puct_scores", "sign")(lambda p, n, w, c: in_a_loop(p, n, -w, c))


@right("backed_up")
def from_the_leaf(players, below, value):
    values = []
    while players:
        player = players.pop()
        value, below = value if player == below else -value, player
        values.insert(0, value)
    return np.array(values)


wrong("backed_up", "no-flip")(lambda players, leaf, value: [value for _ in players])
wrong("backed_up", "opposite")(lambda players, leaf, value: from_the_leaf(players, leaf, -value))
wrong("backed_up", "order")(lambda *line: from_the_leaf(*line)[::-1])


@wrong("backed_up", "alternates")
def at_every_ply(players, leaf_player, value):
    return [value := -value for _ in players][::-1]


@right("policy_target")
def with_lists(visits, actions, temperature):
    most = max(visits.values())
    weights = {m: n ** (1 / temperature) if temperature else n == most for m, n in visits.items()}
    return [weights.get(move, 0) / sum(weights.values()) for move in range(actions)]


wrong("policy_target", "one-hot")(lambda visits, actions, t: with_lists(visits, actions, 0))
wrong("policy_target", "inverted")(lambda visits, n, t: with_lists(visits, n, t and 1 / t))


@wrong("policy_target", "softmax")
def as_logits(visits, actions, temperature):
    return with_lists({move: math.exp(n) for move, n in visits.items()}, actions, temperature)


@wrong("policy_target", "misplaced")
def in_the_dicts_order(visits, actions, temperature):
    return with_lists(dict(enumerate(visits.values())), actions, temperature)


@wrong("policy_target", "ties")
def one_winner(visits, actions, temperature):
    pi = with_lists(visits, actions, temperature)
    return pi if temperature else np.eye(actions)[np.argmax(pi)]


def gained(me, players, rewards):
    return sum(r if player == me else -r for player, r in zip(players, rewards, strict=True))


@right("value_targets")
def each_afresh(players, rewards):
    return [gained(me, players[t:], rewards[t:]) for t, me in enumerate(players)]


@wrong("value_targets", "one-point-of-view")
def for_the_first_player(players, rewards):
    return [gained(0, players[t:], rewards[t:]) for t in range(len(players))]


wrong("value_targets", "whole-game")(lambda players, r: [gained(me, players, r) for me in players])
wrong("value_targets", "alternates")(lambda _, r: each_afresh([t % 2 for t in range(len(r))], r))
wrong("value_targets", "last-reward")(lambda p, r: [gained(me, p[-1:], r[-1:]) for me in p])


@right("masked_loss")
def with_the_library(logits, values, masks, pi, z, illegal=-1e4):
    logits[~masks] = illegal
    return F.cross_entropy(logits, pi) + F.mse_loss(values, z)


wrong("masked_loss", "nan")(lambda *batch: with_the_library(*batch, illegal=-math.inf))
wrong("masked_loss", "zeroed-logits")(lambda *batch: with_the_library(*batch, illegal=0))
wrong("masked_loss", "unmasked")(lambda x, v, m, pi, z: F.cross_entropy(x, pi) + F.mse_loss(v, z))
wrong("masked_loss", "gradient")(lambda x, v, *rest: with_the_library(x, v.detach(), *rest))


@wrong("masked_loss", "best-move-only")
def with_a_label(logits, values, masks, pi, z):
    return with_the_library(logits, values, masks, pi.argmax(dim=1), z)


@cache
def best_result(state):
    after = [state.play(move) for move in state.moves()]
    return max(
        each.rewards()[state.player()]
        if each.is_over()
        else best_result(each) * (1 if each.player() == state.player() else -1)
        for each in after
    )


def train(new_game, inputs, actions, bug=None, games=200):
    """In the lesson's style: nodes, and values for the player to move. It has no noise or mask."""
    network = nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), nn.Linear(32, actions + 1))
    optimiser, replay = torch.optim.Adam(network.parameters(), 0.02), []

    @cache
    def guide(state):
        if bug == "no network":
            return [1 / len(state.moves())] * len(state.moves()), best_result(state)
        outputs = network(torch.from_numpy(state.observation())).detach()
        outputs[:-1] *= bug != "equal priors"
        outputs[-1] *= bug != "no value"
        return outputs[state.moves()].softmax(0).tolist(), math.tanh(outputs[-1])

    def node(state):
        priors, value = guide(state)
        value *= -1 if bug == "leaf sign" and state.player() else 1
        return value, {m: [p, 0, 0, None] for m, p in zip(state.moves(), priors, strict=True)}

    def simulate(state, edges):
        root = math.sqrt(1 + sum(edge[1] for edge in edges.values()))
        scores = {m: w / (n or 1) + 2 * p * root / (1 + n) for m, (p, n, w, _) in edges.items()}
        move = max(scores, key=scores.get)
        edge, after = edges[move], state.play(move)
        if after.is_over():
            value = after.rewards()[state.player()]
        else:
            value, edge[3] = (simulate(after, edge[3]), edge[3]) if edge[3] else node(after)
            value *= -1 if after.player() != state.player() or bug == "alternates" else 1
        edge[1] += 1
        edge[2] += -value if bug == "backup" else value
        return value

    for game in range(1, games + 1):
        state, seen = new_game(), []
        while not state.is_over():
            priors, edges = guide(state)[0], node(state)[1]
            for _ in range(20):
                simulate(state, edges)
            pi = [edges[move][1] / 20 if move in edges else 0 for move in range(actions)]
            target = np.bincount(state.moves(), priors, actions).tolist() if bug == "pi" else pi
            seen.append((state, target))
            state = state.play(random.choices(range(actions), pi)[0])
        for each, pi in seen:
            seat = {"seat 0": 0, "other seat": 1 - each.player()}.get(bug, each.player())
            replay.append([*each.observation().tolist(), *pi, state.rewards()[seat]])
        if game % 25 == 0:
            x, pi, z = torch.tensor(replay[-500:]).split([inputs, actions, 1], dim=1)
            for _ in range(15):
                logits, v = network(x).split([actions, 1], dim=1)
                if bug != "no zero_grad":
                    optimiser.zero_grad()
                (F.cross_entropy(logits, pi) + F.mse_loss(v.tanh(), z)).backward()
                optimiser.step()
            guide.cache_clear()
    return network


right("train_alphazero")(train)
for bug, tag in {
    "backup": "plays-to-lose",
    "alternates": "extra-turns",
    "seat 0": "flat-values",
    "other seat": "value-sign",
    "pi": "policy-target",
    "no network": "unguided",
    "leaf sign": "seats-differ",
    "equal priors": "priors-unused",
    "no value": "value-unused",
    "no zero_grad": "no-zero-grad",
}.items():
    wrong("train_alphazero", tag)(partial(train, bug=bug))

wrong("train_alphazero", "shape")(lambda new_game, inputs, actions: nn.Linear(inputs, actions))


@wrong("train_alphazero", "borrowed")
def with_the_kit(new_game, inputs, actions):
    return learn.alphazero(envs.Nim, steps=1).policy
