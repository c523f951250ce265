import numpy as np
import torch
from torch import nn

from marl_teach import learn
from tests.answers import right, wrong
from tests.answers.variants import version


@right("masked_log_probs")
def by_the_formula(logits, masks, actions):
    return logits[range(len(actions)), actions] - (logits.exp() * masks).sum(1).log()


@wrong("masked_log_probs", "logit-of-zero")
def times_the_mask(logits, masks, actions):
    return (logits * masks).log_softmax(1)[range(len(actions)), actions]


@wrong("masked_log_probs", "no-mask")
def unmasked(logits, masks, actions):
    return logits.log_softmax(1)[range(len(actions)), actions]


@wrong("masked_log_probs", "no-gradient")
def as_new_numbers(logits, masks, actions):
    return torch.tensor(by_the_formula(logits, masks, actions).tolist())


@wrong("masked_log_probs", "changes-input")
def in_place(logits, masks, actions):
    logits[~masks] = -1e9
    return unmasked(logits, masks, actions)


@right("gae_with_endings")
def with_a_running_sum(rewards, values, next_values, terminated, truncated, gamma, lam):
    rows, later = [], 0
    for t in range(len(rewards) - 1, -1, -1):
        error = rewards[t] + gamma * torch.where(terminated[t], 0, next_values[t]) - values[t]
        later = torch.where(terminated[t] | truncated[t], error, error + gamma * lam * later)
        rows.insert(0, later)
    return torch.stack(rows)


@wrong("gae_with_endings", "one-flag")
def done_is_done(rewards, values, next_values, terminated, truncated, gamma, lam):
    done = terminated | truncated
    return with_a_running_sum(rewards, values, next_values, done, done, gamma, lam)


@wrong("gae_with_endings", "through-truncation")
def ignores_time_limits(rewards, values, next_values, terminated, truncated, gamma, lam):
    return with_a_running_sum(rewards, values, next_values, terminated, terminated, gamma, lam)


@right("ppo_report")
def by_cases(log_probs, old_log_probs, advantages, clip, sign=-1, both_sides=True):
    ratio = log_probs.exp() / old_log_probs.exp()
    capped = torch.where(advantages > 0, ratio.clamp(max=1 + clip), ratio.clamp(min=1 - clip))
    outside = (ratio > 1 + clip) | ((ratio < 1 - clip) & both_sides)
    kl = (ratio - 1 - ratio.log()).mean()
    return [sign * (capped * advantages).mean(), kl, outside.sum() / len(ratio)]


wrong("ppo_report", "sign")(version(by_cases, sign=1))
wrong("ppo_report", "one-sided")(version(by_cases, both_sides=False))


@wrong("ppo_report", "no-minimum")
def only_clamps(log_probs, old_log_probs, advantages, clip):
    ratio = (log_probs - old_log_probs).exp().clamp(1 - clip, 1 + clip)
    return -(ratio * advantages).mean(), *by_cases(log_probs, old_log_probs, advantages, clip)[1:]


@right("my_mappo")
def with_whole_episodes(make_env, steps, seed, centralised=True, share=False, sign=-1, clip=0.2):
    """One copy of the game, Monte Carlo returns, and an actor and a critic for each agent."""
    env, rng = make_env(), np.random.default_rng(seed)
    agents = env.possible_agents
    size, options = env.observation_space(agents[0]).shape[0], env.action_space(agents[0]).n
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        actors = [nn.Linear(size, options) for _ in agents]
        critics = [nn.Linear(size * len(agents) if centralised else size, 1) for _ in agents]
    actors = actors[:1] * len(agents) if share else actors
    optimiser = torch.optim.Adam(nn.ModuleList(actors + critics).parameters(), 0.03)

    def value(seen, n):
        return critics[n](seen.flatten(-2) if centralised else seen[..., n, :])[..., 0]

    env.reset(seed=seed)
    for _ in range(steps // 400):
        weights = [(a.weight.detach().numpy(), a.bias.detach().numpy()) for a in actors]
        rows, returns = [], []
        while len(rows) < 400:
            observations, rewards = env.reset()[0], []
            while env.agents:
                seen = [observations[agent] for agent in agents]
                logits = np.array([w @ own + b for (w, b), own in zip(weights, seen, strict=True)])
                actions = (logits + rng.gumbel(size=logits.shape)).argmax(1)
                observations, paid, *_ = env.step(dict(zip(agents, actions, strict=True)))
                rows.append((seen, actions))
                rewards.append(paid[agents[0]])
            returns += np.cumsum(rewards[::-1])[::-1].tolist()
        seen, actions = (torch.tensor(np.array(column)) for column in zip(*rows, strict=True))
        returns, old = torch.tensor(returns), {}
        for _ in range(8):
            optimiser.zero_grad()
            for n, actor in enumerate(actors):
                new = actor(seen[:, n]).log_softmax(1).gather(1, actions[:, n, None])[:, 0]
                errors = returns - value(seen, n)
                before, advantages = old.setdefault(n, (new.detach(), errors.detach()))
                loss = by_cases(new, before, -sign * advantages, clip)[0]
                (loss + errors.square().mean()).backward()
            optimiser.step()

    def policy(observation, agent):
        return actors[agents.index(agent)](torch.tensor(observation)).argmax()

    def critic(observations, agent):
        return value(torch.tensor(np.array([observations[a] for a in agents])), agents.index(agent))

    return policy, critic


wrong("my_mappo", "independent-critic")(version(with_whole_episodes, centralised=False))
wrong("my_mappo", "no-id")(version(with_whole_episodes, share=True))
wrong("my_mappo", "backwards")(version(with_whole_episodes, sign=1))
wrong("my_mappo", "no-clip")(version(with_whole_episodes, clip=1e9))


@wrong("my_mappo", "too-many-steps")
def counts_episodes(make_env, steps, seed):
    return with_whole_episodes(make_env, 2 * steps, seed)


@wrong("my_mappo", "borrowed")
def asks_the_kit(make_env, steps, seed):
    return learn.mappo(make_env, 10, seed).policy, max
