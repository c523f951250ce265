import copy
from functools import partial

import numpy as np
import torch
from torch import nn

from tests.answers import right, wrong


@right("chosen_q_values")
def by_one_hot(q_values, actions):
    return (q_values * nn.functional.one_hot(actions, q_values.shape[-1])).sum(-1)


@wrong("chosen_q_values", "extra-axis")
def only_gathers(q_values, actions):
    return q_values.gather(-1, actions.unsqueeze(-1))


@wrong("chosen_q_values", "squeezed")
def squeezes_everything(q_values, actions):
    return only_gathers(q_values, actions).squeeze()


@wrong("chosen_q_values", "no-gradient")
def through_a_list(q_values, actions):
    return torch.tensor(by_one_hot(q_values, actions).tolist())


@right("polyak_update")
def by_state_dict(target, online, tau):
    new = online.state_dict()
    target.load_state_dict({k: v + tau * (new[k] - v) for k, v in target.state_dict().items()})


@wrong("polyak_update", "unchanged")
def moves_a_name(target, online, tau):
    for old, new in zip(target.parameters(), online.parameters(), strict=True):
        old = (1 - tau) * old + tau * new


@wrong("polyak_update", "swapped")
def keeps_tau(target, online, tau):
    by_state_dict(target, online, 1 - tau)


@right("double_dqn_targets")
def row_by_row(rewards, online, target, masks, terminated, truncated, gamma):
    result = rewards.clone()
    for n in range(len(rewards)):
        if not terminated[n]:
            result[n] += gamma * target[n][masks[n]][online[n][masks[n]].argmax()]
    return result


@wrong("double_dqn_targets", "truncation")
def one_flag(rewards, online, target, masks, terminated, truncated, gamma):
    return row_by_row(rewards, online, target, masks, terminated | truncated, truncated, gamma)


@wrong("double_dqn_targets", "plain-dqn")
def one_network(rewards, online, target, *rest):
    return row_by_row(rewards, target, target, *rest)


@wrong("double_dqn_targets", "illegal-max")
def no_mask(rewards, online, target, masks, *rest):
    return row_by_row(rewards, online, target, masks | True, *rest)


def td_pair(network, batch, gamma):
    seen, actions, rewards, seen_next, terminated = batch
    targets = rewards + gamma * (1 - terminated.float()) * network(seen_next).max(1).values
    return network(seen).gather(1, actions[:, None]), targets[:, None]


@right("huber_td_loss")
def by_the_library(network, batch, gamma):
    values, targets = td_pair(network, batch, gamma)
    return nn.SmoothL1Loss()(values, targets.detach())


@wrong("huber_td_loss", "gradient-in-target")
def never_detaches(network, batch, gamma):
    return nn.SmoothL1Loss()(*td_pair(network, batch, gamma))


@wrong("huber_td_loss", "fixed-discount")
def always_nine_tenths(network, batch, gamma):
    return by_the_library(network, batch, 0.9)


@wrong("huber_td_loss", "broadcast")
def column_and_row(network, batch, gamma):
    values, targets = td_pair(network, batch, gamma)
    errors = (values - targets[:, 0].detach()).abs()
    return torch.where(errors < 1, errors**2 / 2, errors - 0.5).mean()


@right("train_dqn")
def with_arrays(env, steps, gamma, bug=None):
    """Uniform exploration, two hidden layers, the Huber loss, and learning at every other step."""
    size, count = env.observation_space.shape[0], env.action_space.n
    layers = nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, count)
    network = nn.Sequential(*layers)
    target, optimiser = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 0.005)
    seen, after = torch.zeros(2, steps, size)
    rewards, goes_on = torch.zeros(2, steps)
    actions, penalties = torch.zeros(steps, dtype=int), torch.zeros(steps, count)
    observation, info = env.reset(seed=0)
    for t in range(steps):
        seen[t] = torch.from_numpy(observation)
        actions[t] = int(np.random.choice(info["action_mask"].nonzero()[0]))
        observation, rewards[t], terminated, truncated, info = env.step(actions[t].item())
        after[t] = torch.from_numpy(observation)
        penalties[t] = torch.tensor(100.0 * (1 - info["action_mask"]) * (bug != "illegal-max"))
        ended = {"truncation": terminated or truncated, "past-the-end": False}.get(bug, terminated)
        goes_on[t] = not ended
        if terminated or truncated:
            observation, info = env.reset()
        if t % 2:
            rows = torch.randint(max(0, t - 50) if bug == "forgets" else 0, t + 1, (64,))
            teacher = network if bug == "no-target-network" else target
            ahead = (teacher(after[rows]) - penalties[rows]).amax(1).detach() * goes_on[rows]
            values = by_one_hot(network(seen[rows]), actions[rows])
            if bug != "no-zero-grad":
                optimiser.zero_grad()
            nn.functional.huber_loss(values, rewards[rows] + gamma * ahead).backward()
            optimiser.step()
        if t % 40 == 0 and bug != "no-bootstrap":
            target = copy.deepcopy(network)
    return network


for tag in [
    "no-bootstrap",
    "past-the-end",
    "truncation",
    "illegal-max",
    "forgets",
    "no-target-network",
    "no-zero-grad",
]:
    answer = partial(with_arrays, bug=tag)
    answer.__name__ = tag
    wrong("train_dqn", tag)(answer)


@right("train_dqn")
def with_stored_targets(env, steps, gamma):
    """One network. The targets are computed for the whole buffer, and then stay still."""
    rows, (observation, info) = [], env.reset()
    for _ in range(steps):
        action = np.random.choice(info["action_mask"].nonzero()[0])
        after, reward, terminated, truncated, info = env.step(action)
        rows.append((observation, action, reward, after, info["action_mask"] == 0, terminated))
        observation, info = env.reset() if terminated or truncated else (after, info)
    seen, actions, rewards, after, illegal, ended = map(
        torch.tensor, map(np.array, zip(*rows, strict=True))
    )
    network = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 3))
    optimiser = torch.optim.Adam(network.parameters(), 0.02, fused=True)
    for update in range(300):
        if update % 25 == 0:
            ahead = network(after).detach().masked_fill(illegal, -100).amax(1)
            targets = rewards + gamma * ahead * ~ended
        some = torch.randint(steps, (256,))
        optimiser.zero_grad()
        (by_one_hot(network(seen[some]), actions[some]) - targets[some]).square().mean().backward()
        optimiser.step()
    return network


@wrong("train_dqn", "no-play")
def copies_the_exact_values(env, steps, gamma):
    network = nn.Linear(4, 3, bias=False)
    network.weight.data = torch.tensor(np.linalg.lstsq(env.features, env.solve(gamma))[0].T).float()
    return network


@wrong("double_dqn_targets", "fixed-discount")
def always_a_half(rewards, online, target, masks, terminated, truncated, gamma):
    return row_by_row(rewards, online, target, masks, terminated, truncated, 0.5)
