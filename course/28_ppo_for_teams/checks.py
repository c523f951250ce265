"""28 PPO for teams."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from marl_teach.checks.support.formulas import find_slip, require_result
from marl_teach.checks.support.harvest import CROPS, Harvest
from marl_teach.checks.support.pushed_actor import require_clipping
from marl_teach.checks.support.tensors import against_exact, as_array, on_arrays
from marl_teach.checks.support.values import alike
from marl_teach.checks.support.watches import fresh_gradients
from marl_teach.grading import Mistake, exercise

STEPS = 8000
RIGHT_CROPS = 0.85  # the share of its crops that each farmer must get right
NEAR = 0.3  # the root mean square error that a critic may have


def _require_gradient(
    function: Callable[[Any], Any], of: np.ndarray, expected: np.ndarray, name: str
) -> None:
    """The gradient of the sum of `function(of)` must be as expected."""
    import torch

    leaf = torch.tensor(of, dtype=torch.float32, requires_grad=True)
    result = function(leaf * 1)
    if not getattr(result, "requires_grad", False):
        raise Mistake(
            f"The numbers are right, but no gradient reaches `{name}`. `.item()`, `.detach()`, "
            "`torch.tensor(...)` and NumPy all cut the path.",
            tag="no-gradient",
        )
    got = torch.autograd.grad(result.sum(), leaf, materialize_grads=True)[0].numpy()
    if not alike(got, expected, 1e-3):
        raise Mistake(
            f"The numbers are right, but their gradient at `{name}={of.round(2).tolist()}` is "
            "not. Is a part detached? Is `-inf` multiplied by 0, or the log of 0 taken?",
            tag="wrong-gradient",
            expected=expected.round(3),
            got=got.round(3),
        )


@exercise(
    points=2,
    minutes=5,
    hints=[
        "Which logit gives an option a probability of 0?",
        "`logits.masked_fill(~masks, -torch.inf)` makes a new tensor with those logits.",
        "Give that to `Categorical(logits=...)`, and return its `.log_prob(actions)`.",
    ],
)
def masked_log_probs(answer: Any) -> None:
    import torch

    rng = np.random.default_rng(28)

    def softmax(logits: np.ndarray) -> np.ndarray:
        return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)

    for rows, options in [(1, 3), (1, 3), (2, 3), (12, 6)]:
        logits, actions = (
            rng.normal(size=(rows, options)).round(1),
            rng.integers(options, size=rows),
        )
        played = np.eye(options, dtype=bool)[actions]
        masks = (rng.random(logits.shape) < 0.6) | played | np.roll(played, 1, axis=1)
        masks &= ~np.roll(played, 2, axis=1)
        policy = softmax(np.where(masks, logits, -np.inf))
        slips = {
            "no-mask": (np.log(softmax(logits)[played]), "The illegal options still have a share."),
            "logit-of-zero": (
                np.log(softmax(logits * masks)[played]),
                "A logit of 0 is not a probability of 0. Use minus infinity.",
            ),
            "no-log": (policy[played], "That is the probability. Return its logarithm."),
        }
        arguments = {"logits": logits.astype(np.float32), "masks": masks, "actions": actions}
        require_result(on_arrays(answer), arguments, np.log(policy[played]), slips)
    others = torch.tensor(masks), torch.tensor(actions)
    _require_gradient(lambda given: answer(given, *others), logits, played - policy, "logits")


def _gae(
    numbers: np.ndarray, is_worthless: np.ndarray, is_cut: np.ndarray, gamma: float, fade: float
) -> np.ndarray:
    rewards, values, next_values = numbers
    result = rewards + gamma * ~is_worthless * next_values - values
    for t in reversed(range(len(result) - 1)):
        result[t] += fade * ~is_cut[t] * result[t + 1]
    return result


@exercise(
    points=4,
    minutes=15,
    hints=[
        "First all the TD errors at once. `~terminated` is 1 where the next value counts.",
        "Then go backwards in time. Row t takes in row t + 1 only where step t ended no episode.",
        "`advantages[t] += gamma * lam * ~(terminated[t] | truncated[t]) * advantages[t + 1]`.",
    ],
)
def gae_with_endings(answer: Any) -> None:
    rng = np.random.default_rng(28)
    endings = [np.array([[first], [0]]) for first in range(4)]  # 1 terminates, 2 truncates, 3 both
    endings += [rng.choice(4, (times, 3), p=[0.6, 0.2, 0.15, 0.05]) for times in (1, 5, 12)]
    for ending, (gamma, lam) in product(endings, [(0.5, 0.8), (0.9, 0.5)]):
        numbers = rng.integers(1, 10, (3, *ending.shape)).astype(np.float32)
        terminated, truncated, ended, never = ending % 2 == 1, ending > 1, ending > 0, ending < 0
        fade = gamma * lam
        slips = {
            "one-flag": (
                _gae(numbers, ended, ended, gamma, fade),
                "After a truncation the next value still counts.",
            ),
            "past-the-end": (
                _gae(numbers, never, ended, gamma, fade),
                "After a termination the next value counts as 0.",
            ),
            "through-truncation": (
                _gae(numbers, terminated, terminated, gamma, fade),
                "After a truncation too, the next row belongs to another episode.",
            ),
            "next-episode": (
                _gae(numbers, terminated, never, gamma, fade),
                "After an ending, the next row's advantage belongs to another episode.",
            ),
            "no-gamma": (
                _gae(numbers, terminated, ended, gamma, lam),
                "The next advantage fades by `gamma * lam`.",
            ),
        }
        arguments = dict(zip(["rewards", "values", "next_values"], numbers, strict=True))
        arguments |= {"terminated": terminated, "truncated": truncated, "gamma": gamma, "lam": lam}
        expected = _gae(numbers, terminated, ended, gamma, fade)
        require_result(on_arrays(answer), arguments, expected, slips)


@exercise(
    points=3,
    minutes=10,
    hints=[
        "The ratio is `(log_probs - old_log_probs).exp()`.",
        "Multiply by the advantages, with and without `clamp`, and then take `torch.minimum`.",
        "The clip fraction is `((ratio - 1).abs() > clip).float().mean()`.",
    ],
)
def ppo_report(answer: Any) -> None:
    import torch

    rng = np.random.default_rng(28)
    for rows, clip in product([2, 2, 3, 30], [0.2, 0.35]):
        ratio = rng.choice([0.5, 0.7, 0.9, 1.1, 1.3, 1.6], rows)
        advantages = rng.choice([-2.0, -1.0, 1.0, 3.0], rows)
        old = np.log(rng.uniform(0.1, 0.6, rows))
        new = old + np.log(ratio)
        given = [torch.tensor(each, dtype=torch.float32) for each in (new, old, advantages)]
        result = answer(*given, clip)
        try:
            loss, kl, fraction = (float(as_array(each)) for each in result)
        except (TypeError, ValueError):
            message = "Return three single numbers: the loss, the KL and the clip fraction."
            raise Mistake(message, tag="not-three", got=result) from None

        clipped = ratio.clip(1 - clip, 1 + clip)
        objective = np.minimum(ratio * advantages, clipped * advantages)
        is_flat = objective < ratio * advantages
        slips_of_loss = {
            "sign": (objective.mean(), "An optimiser goes downhill, so the loss is minus that."),
            "no-clip": (-(ratio * advantages).mean(), "The ratio is never clipped."),
            "no-minimum": (-(clipped * advantages).mean(), "Take the smaller of the two products."),
            "minimum-of-ratios": (
                -(np.minimum(ratio, clipped) * advantages).mean(),
                "Multiply by the advantage before the minimum: a negative one reverses the order.",
            ),
        }
        slips_of_kl = {"plain-kl": (-np.log(ratio).mean(), "Add the ratio less 1.")}
        slips_of_fraction = {
            "one-sided": ((ratio > 1 + clip).mean(), "Count the ratios that are too small, too."),
        }
        for name, got, expected, slips in [
            ("loss", loss, -objective.mean(), slips_of_loss),
            ("KL", kl, (ratio - 1 - np.log(ratio)).mean(), slips_of_kl),
            ("clip fraction", fraction, (clipped != ratio).mean(), slips_of_fraction),
        ]:
            if not alike(got, expected, 1e-3):
                tag, advice = find_slip(got, slips) or ("wrong", "Compare it with the formula.")
                case = f"ratios of {ratio.tolist()}, `advantages={advantages.tolist()}`"
                message = f"With {case} and `clip={clip}`, the {name} is wrong. {advice}"
                raise Mistake(message, tag=tag, expected=expected, got=got)
        if not all(map(np.allclose, given, (new, old, advantages))):
            message = (
                "The results are right, but a tensor was changed, and the next epoch needs it."
            )
            raise Mistake(message, tag="changes-input", credit=0.5)
    slope = -ratio * advantages * ~is_flat / rows
    _require_gradient(lambda first: answer(first, *given[1:], clip)[0], new, slope, "log_probs")


@exercise(
    points=7,
    minutes=45,
    hints=[
        "Get the play right first. Turn each step's dicts into tensors of [world, agent, ...], in "
        "the order of `possible_agents`. Reset a copy when its `agents` is empty.",
        "The actor reads an observation and a row of `torch.eye(len(agents))`. The critic reads "
        "those, and then everybody's observations end to end.",
        "While playing, under `torch.no_grad()`, keep the log probabilities, the values, and the "
        "values of what `step` returned. Exercise 2 then gives the advantages.",
        "The critic's targets are the advantages plus the values, before any scaling. The loss is "
        "that of exercise 3, less the entropy bonus, plus the critic's squared error.",
    ],
    seconds=60,
)
def my_mappo(answer: Any) -> None:
    for seed, farmers in enumerate([2, 3]):
        policy, critic = _trained(answer, farmers, seed)
        game, springs, grown = Harvest(farmers), [], []
        agents = game.possible_agents
        for year in range(200):
            springs.append(game.reset(seed=2**31 + year)[0])
            autumn = game.step({a: _crop(policy, springs[-1][a].copy(), a) for a in agents})[0]
            grown.append([autumn[agent][-1] for agent in agents])
        shares = np.mean(grown, axis=0)
        if shares.min() < RIGHT_CROPS:
            tag, advice = _why_crops_fail(policy, agents, shares)
            each = ", ".join(f"{share:.0%}" for share in shares)
            message = f"The {farmers} farmers plant the right crop {each} of the time. {advice}"
            raise Mistake(message, tag=tag)
        _judge_critic(critic, springs, float(shares.mean()))
        if seed == 0:
            require_clipping(answer, STEPS)


def _trained(answer: Any, farmers: int, seed: int) -> tuple[Any, Any]:
    """The answer's policy and critic, if it kept to its steps."""
    steps = 0

    class Counted(Harvest):
        def step(self, actions: dict[str, int]) -> tuple[Any, ...]:
            nonlocal steps
            steps += 1
            if steps > 1.1 * STEPS:
                message = f"It went on past its {STEPS:,} steps. Count those of all the copies."
                raise Mistake(message, tag="too-many-steps")
            return super().step(actions)

    with fresh_gradients():
        result = answer(lambda: Counted(farmers), STEPS, seed)
    if not (isinstance(result, tuple | list) and len(result) == 2 and all(map(callable, result))):
        raise Mistake("Return two functions: `policy, critic`.", tag="not-a-pair", got=result)
    if not steps:
        raise Mistake("It never called `env.step`. It must learn by playing.", tag="no-play")
    return result[0], result[1]


def _crop(policy: Any, observation: np.ndarray, agent: str) -> int:
    action = as_array(policy(observation, agent))
    if np.size(action) != 1 or np.ravel(action)[0] not in range(CROPS):
        message = f"`policy(observation, agent)` must give one action, from 0 to {CROPS - 1}."
        raise Mistake(message, tag="not-an-action", got=action)
    return int(np.ravel(action)[0])


def _why_crops_fail(policy: Any, agents: list[str], shares: np.ndarray) -> tuple[str, str]:
    if shares.mean() < 0.15:
        return "backwards", "That is worse than chance. Is the loss minus the objective?"
    soils = np.eye(CROPS, CROPS + 3, 1, dtype=np.float32)
    habits = {tuple(_crop(policy, soil.copy(), agent) for soil in soils) for agent in agents}
    if len(habits) == 1 and shares.mean() > 0.4:
        return "no-id", "They all plant alike. A shared actor needs an agent ID among its inputs."
    return "not-learnt", (
        "Does a shared actor have an agent ID? Does autumn's reward reach the advantage of spring? "
        "Are the old log probabilities those from the time of play, with no gradient?"
    )


def _judge_critic(critic: Any, springs: list[dict[str, np.ndarray]], grown: float) -> None:
    """The true value is the share of the crops that will grow, plus all the weather."""

    def value(observations: dict[str, np.ndarray], agent: str) -> float:
        got = as_array(critic({a: seen.copy() for a, seen in observations.items()}, agent))
        if got is None or np.size(got) != 1 or not np.isfinite(got).all():
            message = "`critic(observations, agent)` must give one finite number."
            raise Mistake(message, tag="not-a-value", got=got)
        return float(np.ravel(got)[0])

    exact = 0.99 * np.array([grown + sum(seen[-2] for seen in each.values()) for each in springs])
    for agent in springs[0]:
        values = np.array([value(each, agent) for each in springs])
        error = np.sqrt(np.mean((values - exact) ** 2))
        if error <= NEAR:
            continue
        with_others = [value(each | {agent: springs[0][agent]}, agent) for each in springs[:10]]
        if np.ptp(with_others) < 1e-4:
            tag = "independent-critic"
            advice = "It ignores what the others observe, so this is IPPO. Show it everybody's."
        elif np.mean(values - exact) > NEAR:
            tag, advice = "past-the-end", "They are too high. Nothing follows a termination."
        else:
            tag = "wrong-values"
            advice = "Are its targets the advantages plus the old values, before any scaling?"
        raise Mistake(
            f"The farmers have learnt, but the critic's values for {agent} are {error:.2f} from "
            f"the true ones, where {NEAR} is allowed. {advice}",
            tag=tag,
            picture=against_exact(values, exact, NEAR),
        )
