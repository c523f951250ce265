import copy
from functools import partial
from itertools import combinations, product

import numpy as np
import torch
from torch import nn

from tests.answers import right, wrong


def with_bug(answer, bug):
    broken = partial(answer, bug=bug)
    broken.__name__ = bug
    return broken


@right("best_additive_fit")
def cell_by_cell(payoffs, spare=None):
    fitted, spare = np.zeros(payoffs.shape), payoffs.ndim - 1 if spare is None else spare
    for cell in np.ndindex(payoffs.shape):
        fitted[cell] = sum(payoffs.take(a, axis).mean() for axis, a in enumerate(cell))
    return fitted - spare * payoffs.mean()


@wrong("best_additive_fit", "mean-too-often")
def adds_the_means(payoffs):
    return cell_by_cell(payoffs, 0)


@wrong("best_additive_fit", "two-agents")
def subtracts_once(payoffs):
    return cell_by_cell(payoffs, 1)


@wrong("is_monotonic_game", "one-agent")
def only_rows(payoffs):
    return all(min(a - b) * max(a - b) >= 0 for a, b in combinations(payoffs, 2))


@right("is_monotonic_game")
def by_pairs(payoffs):
    return only_rows(payoffs) and only_rows(payoffs.T)


@wrong("is_monotonic_game", "ties")
def strictly(payoffs):
    pairs = [*combinations(payoffs, 2), *combinations(payoffs.T, 2)]
    return all(min(a - b) * max(a - b) > 0 for a, b in pairs)


@wrong("is_monotonic_game", "order")
def as_it_is_given(payoffs):
    return (np.diff(payoffs, axis=0) >= 0).all() and (np.diff(payoffs, axis=1) >= 0).all()


@right("StateMixer")
class WithBmm(nn.Module):
    def __init__(self, agents, state_size, bug=None):
        super().__init__()
        self.sizes, self.bug = [agents * 8, 8, 8, 1], bug
        self.hyper = nn.Linear(state_size, sum(self.sizes))

    def forward(self, q_values, states):
        w1, b1, w2, b2 = self.hyper(states * (self.bug != "ignores-state")).split(self.sizes, 1)
        b1 = 0 if self.bug == "no-first-bias" else b1
        w2 = torch.ones_like(w2) if self.bug == "no-second-layer" else w2
        b2 = torch.zeros_like(b2) if self.bug == "no-last-bias" else b2
        hidden = torch.bmm(q_values[:, None], w1.abs().view(len(states), -1, 8))[:, 0] + b1
        hidden = hidden if self.bug == "linear" else nn.functional.elu(hidden)
        total = (hidden * (w2 if self.bug == "not-monotonic" else w2.abs())).sum(1)
        return total + (b2 if self.bug == "shape" else b2[:, 0])


for tag in ["ignores-state", "linear", "not-monotonic", "shape"]:
    wrong("StateMixer", tag)(with_bug(WithBmm, tag))
for tag in ["no-first-bias", "no-second-layer", "no-last-bias"]:
    wrong("StateMixer", tag)(with_bug(WithBmm, tag))


@right("StateMixer")
class WithOtherFunctions(nn.Module):
    """A hidden layer in the hypernetwork, a softplus for the weights, and a tanh between them."""

    def __init__(self, agents, state_size):
        super().__init__()
        self.hyper = nn.Sequential(
            nn.Linear(state_size, 8), nn.ReLU(), nn.Linear(8, 4 * agents + 9)
        )

    def forward(self, q_values, states):
        made = self.hyper(states)
        weights = nn.functional.softplus(made[:, 5:]).view(len(states), -1, 4)
        hidden = (torch.einsum("ba,bah->bh", q_values, weights[:, 1:]) + made[:, :4]).tanh()
        return (hidden * weights[:, 0]).sum(1) + made[:, 4]


@wrong("StateMixer", "equal-agents")
class AddsFirst(WithBmm):
    def forward(self, q_values, states):
        return super().forward(q_values.sum(1, keepdim=True).expand_as(q_values), states)


@right("team_td_targets")
def every_joint_action(rewards, next_q, masks, states, terminated, mixer, gamma):
    result = rewards.clone()
    for n in (~terminated).nonzero()[:, 0]:
        joint = torch.tensor([*product(*(q[m] for q, m in zip(next_q[n], masks[n], strict=True)))])
        result[n] += gamma * mixer(joint, states[n].expand(len(joint), -1)).max()
    return result


@wrong("team_td_targets", "zeros-mixed")
def ends_before_mixing(rewards, next_q, masks, states, terminated, mixer, gamma):
    best = next_q.masked_fill(~masks, -1e9).amax(2)
    return rewards + gamma * mixer(best * ~terminated[:, None], states)


@wrong("team_td_targets", "mask-times")
def multiplies(rewards, next_q, masks, states, terminated, mixer, gamma):
    return rewards + gamma * mixer((next_q * masks).amax(2), states) * ~terminated


@right("train_qmix")
def plays_and_then_learns(env, steps, gamma, bug=None):
    """All the play first, since it is uniform anyway; and linear networks."""
    agents, rows = env.possible_agents, []
    for _ in range(steps):
        if not env.agents:
            env.reset()
        state, actions = env.state(), {a: np.random.randint(2) for a in agents}
        _, rewards, ended, *_ = env.step(actions)
        goes_on = bug == "past-the-end" or not ended[agents[0]]
        reward = sum(rewards.values()) if bug == "summed-rewards" else rewards[agents[0]]
        rows.append([state, [*actions.values()], reward, env.state(), goes_on])
    columns = [torch.tensor(np.array(column)) for column in zip(*rows, strict=True)]
    mixer = WithBmm(len(agents), 3, "linear" if bug == "additive" else bug)
    team = nn.ModuleList([*(nn.Linear(3, 2) for _ in agents), mixer])
    optimiser = torch.optim.Adam(team.parameters(), 0.02)
    for update in range(20 if bug in ("not-monotonic", "ignores-state") else 500):
        if update % 50 == 0 and (bug != "first-step" or not update):
            frozen = copy.deepcopy(team).requires_grad_(False)
        frozen = team if bug == "no-target-network" else frozen
        some = torch.randint(steps, (256,))
        states, actions, rewards, after, goes_on = (column[some] for column in columns)
        best = torch.stack([q(after) for q in frozen[:-1]], 1).amax(2)
        played = torch.stack([q(states) for q in team[:-1]], 1).gather(2, actions[..., None])
        targets = rewards + gamma * goes_on * frozen[-1](best, after).detach()
        errors = targets - mixer(played[..., 0], states)
        if bug != "no-zero-grad":
            optimiser.zero_grad()
        errors.square().mean().backward()
        optimiser.step()
    return team[:-1], mixer


for tag in [
    "past-the-end",
    "additive",
    "first-step",
    "summed-rewards",
    "not-monotonic",
    "ignores-state",
    "no-target-network",
    "no-zero-grad",
]:
    wrong("train_qmix", tag)(with_bug(plays_and_then_learns, tag))


@wrong("train_qmix", "first-step")
def always_nine_tenths(env, steps, gamma):
    return plays_and_then_learns(env, steps, 0.9)


@wrong("team_td_targets", "fixed-discount")
def always_a_half(rewards, next_q, masks, states, terminated, mixer, gamma):
    return every_joint_action(rewards, next_q, masks, states, terminated, mixer, 0.5)
