import numpy as np
import torch
from torch import nn

from tests.answers import right, wrong
from tests.answers.variants import version


@right("bayes_filter")
def state_by_state(belief, transitions, likelihood, normalise=True):
    states = range(len(belief))
    weights = [likelihood[t] * sum(belief[s] * transitions[s, t] for s in states) for t in states]
    return [each / (sum(weights) if normalise else 1) for each in weights]


wrong("bayes_filter", "not-normalised")(version(state_by_state, normalise=False))


@wrong("bayes_filter", "transposed")
def matrix_first(belief, transitions, likelihood):
    return state_by_state(belief, transitions.T, likelihood)


@wrong("bayes_filter", "no-move")
def as_if_still(belief, transitions, likelihood):
    return belief * likelihood / (belief @ likelihood)


@right("stack_frames")
def by_shifting(observations, first, frames, order=-1):
    episode, columns = first.cumsum(), []
    for back in range(frames)[::order]:
        then = np.arange(len(first)) - back
        is_known = (then >= 0) & (episode[then.clip(0)] == episode)
        columns.append(observations[then.clip(0)] * is_known[:, None])
    return np.hstack(columns)


wrong("stack_frames", "newest-first")(version(by_shifting, order=1))


@wrong("stack_frames", "across-episodes")
def one_long_episode(observations, first, frames):
    return by_shifting(observations, first & False, frames)


@right("unroll_memory")
def with_where(cell, inputs, hidden, first, detach=False):
    states = torch.empty(len(inputs), *hidden.shape)
    for t in range(len(inputs)):
        hidden = torch.where(first[t].unsqueeze(1), 0, hidden.detach() if detach else hidden)
        states[t] = hidden = cell(inputs[t], hidden)
    return states


wrong("unroll_memory", "detached")(version(with_where, detach=True))


@wrong("unroll_memory", "starts-at-zero")
def ignores_hidden(cell, inputs, hidden, first):
    return with_where(cell, inputs, torch.zeros_like(hidden), first)


@wrong("unroll_memory", "cleared-late")
def clears_after_the_step(cell, inputs, hidden, first):
    return with_where(cell, inputs, hidden, torch.cat([first[:1] & False, first[:-1]]))


class CellQ(nn.Module):
    def __init__(self, inputs, actions, remembers):
        super().__init__()
        self.cell, self.head = nn.GRUCell(inputs, 24), nn.Linear(24, actions)
        self.remembers = remembers

    def forward(self, observations):
        hidden, values = None, []
        for observation in observations:
            hidden = self.cell(observation, hidden if self.remembers else None)
            values.append(self.head(hidden))
        return torch.stack(values)


@right("train_recurrent_vdn")
def play_first_and_then_fit(env, steps, gamma, remembers=True, add_rewards=False, bug=None):
    """It keeps no last observation, and pads by hand."""
    agents, size = env.possible_agents, env.observation_space("agent_0").shape[0]
    seen, actions = np.zeros((9, steps, 2, size), np.float32), np.zeros((9, steps, 2, 1), np.int64)
    rewards, real, episodes = np.zeros((9, steps), np.float32), np.zeros((9, steps), bool), 0
    while real.sum() < steps:
        now, t = env.reset()[0], 0
        while env.agents:
            seen[t, episodes] = list(now.values())
            actions[t, episodes, :, 0] = joint = np.random.randint(3, size=2)
            now, paid, *_ = env.step(dict(zip(agents, joint, strict=True)))
            rewards[t, episodes] = sum(paid.values()) if add_rewards else paid["agent_0"]
            real[t, episodes], t = True, t + 1
        episodes += 1
    data = [torch.tensor(each[: real.any(1).sum()]) for each in (seen, actions, rewards, real)]
    networks = nn.ModuleList(CellQ(size, 3, remembers) for _ in agents)
    optimiser = torch.optim.Adam(networks.parameters(), lr=0.01)
    for _ in range(steps // 12 if remembers else 1):
        chosen = torch.randint(episodes, (64,))
        seen, actions, targets, real = (each[:, chosen] for each in data)
        q = torch.stack([network(seen[:, :, n]) for n, network in enumerate(networks)], dim=2)
        ahead = q[1:] if bug == "attached" else q[1:].detach()
        if bug == "no cue":
            ahead = torch.stack([net(seen[1:, :, n]) for n, net in enumerate(networks)], 2).detach()
        targets[:-1] += gamma * ahead.amax(3).sum(2) * real[1:]
        optimiser.zero_grad()
        ((q.gather(3, actions).sum((2, 3)) - targets) * real).square().mean().backward()
        optimiser.step()
    return networks


wrong("train_recurrent_vdn", "no-memory")(version(play_first_and_then_fit, remembers=False))
wrong("train_recurrent_vdn", "last-step")(version(play_first_and_then_fit, add_rewards=True))
wrong("train_recurrent_vdn", "first-step")(version(play_first_and_then_fit, bug="no cue"))
wrong("train_recurrent_vdn", "gradient-in-target")(version(play_first_and_then_fit, bug="attached"))


@wrong("train_recurrent_vdn", "first-step")
def no_discount(env, steps, gamma):
    return play_first_and_then_fit(env, steps, 1)


@wrong("train_recurrent_vdn", "first-step")
def fixed_discount(env, steps, gamma):
    return play_first_and_then_fit(env, steps, 0.95)
