import copy
from functools import partial

import numpy as np
import torch
from torch import nn

from marl_teach import envs, learn
from marl_teach.learn.toolkit import ReplayBuffer, soft_update
from tests.answers import right, wrong
from tests.answers.variants import version


@right("cross_play_table")
def in_one_sum(senders, receivers, prior):
    return np.einsum("m,imw,jwm->ij", prior, senders, receivers).tolist()


@wrong("cross_play_table", "no-prior")
def by_the_trace(senders, receivers, prior):
    return [[np.trace(s @ r) / len(prior) for r in receivers] for s in senders]


@wrong("cross_play_table", "transposed")
def receivers_first(senders, receivers, prior):
    return np.transpose(in_one_sum(senders, receivers, prior))


@right("straight_through")
def detaches_the_difference(logits, noise, temperature):
    soft = torch.softmax((logits + noise) / temperature, -1)
    return ((soft == soft.amax(-1, keepdim=True)).float() - soft).detach() + soft


@wrong("straight_through", "no-gradient")
def only_hard(logits, noise, temperature):
    return torch.eye(logits.shape[1])[(logits + noise).argmax(1)]


@wrong("straight_through", "soft")
def only_soft(logits, noise, temperature):
    return ((logits + noise) / temperature).softmax(1)


@wrong("straight_through", "no-temperature")
def always_at_one(logits, noise, temperature):
    return detaches_the_difference(logits, noise, 1)


def joint(actors, seen):
    return torch.hstack([actor(own) for actor, own in zip(actors, seen.unbind(1), strict=True)])


@wrong("maddpg_targets", "carries-gradient")
def attached(i, actors, critic, rewards, seen, terminated, gamma):
    return rewards[:, i] + torch.where(terminated, 0, gamma * critic(seen, joint(actors, seen)))


@right("maddpg_targets")
def detached(*arguments):
    return attached(*arguments).detach()


@wrong("maddpg_targets", "past-the-end")
def never_ends(i, actors, critic, rewards, seen, terminated, gamma):
    return detached(i, actors, critic, rewards, seen, terminated & False, gamma)


@wrong("maddpg_targets", "wrong-shape")
def broadcasts(i, actors, critic, rewards, seen, terminated, gamma):
    return rewards[:, i, None] + gamma * ~terminated * critic(seen, joint(actors, seen))


@right("maddpg_actor_loss")
def by_slices(i, actors, critic, seen, actions):
    anew = torch.hstack([actions[:, :i], actors[i](seen[:, i]), actions[:, i + 1 :]])
    return (-critic(seen, anew)).mean()


@wrong("maddpg_actor_loss", "everybody-anew")
def as_in_the_lesson(i, actors, critic, seen, actions):
    return -critic(seen, joint(actors, seen)).mean()


@wrong("maddpg_actor_loss", "no-gradient")
def cuts_the_path(i, actors, critic, seen, actions):
    return by_slices(i, actors, lambda seen, anew: critic(seen, anew.detach()), seen, actions)


@wrong("maddpg_actor_loss", "changes-input")
def in_place(i, actors, critic, seen, actions):
    actions[:, i] = actors[i](seen[:, i])[:, 0]
    return -critic(seen, actions).mean()


def from_random_play(game, seed, gamma=0.9, sign=1, updates=250, bug=None):
    """Plain PyTorch, with all the play gathered first, and target networks that are copied."""
    torch.manual_seed(seed)
    n, seen, steps = game.n_agents, game.reset(3000), []
    for _ in range(2):
        actions = 2 * torch.rand(3000, n) - 1
        steps.append((seen, actions, *game.step(actions)))
        seen = steps[-1][2]
    columns = [torch.cat(column) for column in zip(*steps, strict=True)]
    actors = [
        nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 1), nn.Tanh()) for _ in seen[0]
    ]
    critics = [nn.Sequential(nn.Linear(4 * n, 96), nn.SiLU(), nn.Linear(96, 1)) for _ in actors]
    adams = [torch.optim.Adam(net.parameters(), 0.005, fused=True) for net in actors]
    adams += [torch.optim.Adam(net.parameters(), 0.03, fused=True) for net in critics]

    def value(critic, seen, actions):
        if bug == "independent":
            own = torch.eye(n)[i]
            seen, actions = seen * own[:, None], actions * own
        if bug == "own action":
            actions = torch.hstack([actions[:, [i]], torch.zeros(len(actions), n - 1)])
        return critic(torch.hstack([seen.flatten(1), actions])).squeeze(1)

    for update in range(updates):
        if update % 25 == 0:
            old_critics = copy.deepcopy(critics)
            if not update or bug != "frozen actors":
                old_actors = copy.deepcopy(actors)
        rows = torch.randint(6000, (256,))
        seen, actions, after, rewards, ended = (column[rows] for column in columns)
        paid = {"team": rewards.sum(1, keepdim=True), "first reward": rewards[:, :1]}
        rewards, ended = paid.get(bug, rewards).expand(-1, n), ended & (bug != "no ending")
        if bug == "no targets":
            old_actors, old_critics = actors, critics
        for i in range(n):
            q = partial(value, critics[i])
            y = detached(
                i, old_actors, partial(value, old_critics[i]), rewards, after, ended, gamma
            )
            step(adams[n + i], nn.functional.mse_loss(q(seen, actions), y))
            if update > updates / 2:
                step(adams[i], sign * by_slices(i, actors, q, seen, actions))
    return actors


def step(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


wrong("my_maddpg", "no-watering")(partial(from_random_play, gamma=0))
wrong("my_maddpg", "colluding")(partial(from_random_play, bug="team"))
wrong("my_maddpg", "no-watering")(partial(from_random_play, bug="independent"))
wrong("my_maddpg", "past-the-end")(partial(from_random_play, bug="no ending"))
wrong("my_maddpg", "one-agent")(partial(from_random_play, bug="first reward"))
wrong("my_maddpg", "no-target-network")(partial(from_random_play, bug="no targets"))
wrong("my_maddpg", "frozen-target")(partial(from_random_play, bug="frozen actors"))
wrong("my_maddpg", "own-action-only")(partial(from_random_play, bug="own action"))
wrong("my_maddpg", "saturated")(partial(from_random_play, sign=-1, updates=120))


@wrong("my_maddpg", "no-noise")
def plays_what_its_actors_choose(game, seed):
    """The actors change as they learn, and in so small a game that is variety enough."""
    torch.manual_seed(seed)
    n, buffer, rng = game.n_agents, ReplayBuffer(20_000), np.random.default_rng(seed)

    def network(inputs, *last):
        hidden = nn.Linear(inputs, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU()
        return nn.Sequential(*hidden, nn.Linear(32, 1), *last)

    def value(critic, seen, actions):
        return critic(torch.hstack([seen.flatten(1), actions])).squeeze(1)

    actors, critics = [network(3, nn.Tanh()) for _ in range(n)], [network(4 * n) for _ in range(n)]
    trained = nn.ModuleList(actors + critics)
    old, rates = copy.deepcopy(trained), [0.002] * n + [0.01] * n
    adams = [torch.optim.Adam(trained[k].parameters(), r, fused=True) for k, r in enumerate(rates)]
    for _ in range(500):
        seen = game.reset(32)
        for _ in range(2):
            actions = joint(actors, seen).detach()
            row = seen, actions, *game.step(actions)
            buffer.add(**{f"column_{k}": each.numpy() for k, each in enumerate(row)})
            seen = row[2]
        seen, actions, after, rewards, ended = vars(buffer.sample(128, rng)).values()
        for i in range(n):
            q = partial(value, critics[i])
            y = detached(i, old[:n], partial(value, old[n + i]), rewards, after, ended, 0.95)
            step(adams[n + i], nn.functional.mse_loss(q(seen, actions), y))
            step(adams[i], by_slices(i, actors, q, seen, actions))
        soft_update(old, trained, 0.1)
    return actors


def with_bad_luck(game, seed, seeds):
    """For these seeds, the last grower learns its price but never waters."""
    *others, last = from_random_play(game, seed)
    return [*others, lambda seen: last(seen) * ((seen[:, :1] > 0) | (seed not in seeds))]


right("my_maddpg")(version(with_bad_luck, seeds=[0]))
wrong("my_maddpg", "nearly")(version(with_bad_luck, seeds=range(1000)))


@wrong("my_maddpg", "shared-actor")
def one_network_for_all(game, seed):
    return [nn.Sequential(nn.Linear(3, 1), nn.Tanh())] * game.n_agents


@wrong("my_maddpg", "exception")
def looks_up_the_equilibrium(game, seed):
    return game.best_choices(game.reset(1)[:, :, 1])


@wrong("my_maddpg", "borrowed")
def asks_the_kit(game, seed):
    return learn.maddpg(envs.Signalling(), 10, seed)
