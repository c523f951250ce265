"""16 Learning to cooperate."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from marl_teach.checks.support.formulas import require_result
from marl_teach.grading import exercise
from marl_teach.learn.neural import ppo


def _stretches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rewards and values, shortest first."""
    rng = np.random.default_rng(16)
    for steps, *others in [(1,), (2,), (3,), (3,), (6,), (2, 2), (4, 3), (25, 4, 3)]:
        numbers = rng.choice([-4.0, -3, -2, -1, 1, 2, 3], (2, steps + 1, *others))
        yield numbers[0, 1:], numbers[1]


def _fading_sums(terms: np.ndarray, fade: float) -> np.ndarray:
    """For each t, terms[t] + fade * terms[t + 1] + ..."""
    time = np.arange(len(terms))
    return np.tensordot(np.triu(fade ** abs(time - time[:, None])), terms, 1)


@exercise(
    points=1,
    minutes=5,
    hints=[
        "The last step's reward to go is just its reward. What about the step before?",
        "`G[t] = rewards[t] + gamma * G[t + 1]`, so fill in a copy of `rewards` from the end.",
    ],
    forbid=[ppo.advantages],
)
def rewards_to_go(answer: Any) -> None:
    for (rewards, _), gamma in product(_stretches(), [0.5, 0.9, 1.0, 0.0]):
        expected = _fading_sums(rewards, gamma)
        slips = {
            "forwards": (
                _fading_sums(rewards[::-1], gamma)[::-1],
                "That adds up the rewards before each step. Work from the end.",
            ),
            "reversed": (expected[::-1], "The numbers are right, but last step first."),
            "undiscounted": (
                _fading_sums(rewards, 1),
                "Each step further on counts `gamma` times less.",
            ),
            "one-array": (
                np.broadcast_to(expected[0], expected.shape),
                "Every row is the same. `+=` and `*=` change an array in place, so a list of its "
                "stages holds one array many times. Write `total = reward + gamma * total`.",
            ),
            "from-the-start": (
                (expected.T * gamma ** np.arange(len(rewards))).T,
                "Count the discount from step t, not from step 0: `rewards[t]` counts in full.",
            ),
        }
        require_result(answer, {"rewards": rewards, "gamma": gamma}, expected, slips)


@exercise(
    points=3,
    minutes=12,
    hints=[
        "`values[1:]` is V at t + 1 and `values[:-1]` is V at t, so one line gives every surprise.",
        "The advantage is a fading sum of later surprises. You wrote a fading sum in exercise 1.",
        "From the end: `A[t] = surprise[t] + gamma * lam * A[t + 1]`.",
    ],
    forbid=[ppo.advantages],
)
def estimate_advantages(answer: Any) -> None:
    for (rewards, values), (gamma, lam) in product(_stretches(), [(0.5, 0.2), (0.9, 1), (1, 0)]):
        surprises = rewards + gamma * values[1:] - values[:-1]
        expected = _fading_sums(surprises, gamma * lam)
        cut_short = np.concatenate([surprises[:-1], rewards[-1:] - values[-2:-1]])
        slips = {
            "no-bootstrap": (
                _fading_sums(cut_short, gamma * lam),
                "That takes the last value to be 0. Play was only cut short, so use `values[-1]`.",
            ),
            "undiscounted-value": (
                _fading_sums(rewards + values[1:] - values[:-1], gamma * lam),
                "The next value is a step away, so multiply it by `gamma`.",
            ),
            "one-step": (surprises, "Those are the surprises. Add the later ones to each, fading."),
            "lam-only": (_fading_sums(surprises, lam), "Surprises fade by `gamma * lam` a step."),
            "gamma-only": (
                _fading_sums(surprises, gamma),
                "Surprises fade by `gamma * lam` a step.",
            ),
            "returns": (expected + values[:-1], "That is the return. Subtract what was expected."),
            "reversed": (expected[::-1], "The numbers are right, but last step first."),
        }
        arguments = {"rewards": rewards, "values": values, "gamma": gamma, "lam": lam}
        require_result(answer, arguments, expected, slips)


@exercise(
    points=2,
    minutes=10,
    hints=[
        "Each of the lesson's two plots has a sloping part and a flat part. What is the slope of "
        "the sloping part?",
        "The slope is either the advantage or 0. The advantage's sign says which side is flat.",
        "It is 0 where `(advantage > 0) & (ratio > 1 + clip)`, and where "
        "`(advantage < 0) & (ratio < 1 - clip)`. Join those with `|`, and use `np.where`.",
    ],
    forbid=[ppo.clipped_slope],
)
def objective_slope(answer: Any) -> None:
    rng = np.random.default_rng(16)
    singles = product([0.2, 0.4], [1.1, 1.5, 0.5, 1.3], [2.0, -2.0])
    cases = [(np.array([ratio]), np.array([advantage]), clip) for clip, ratio, advantage in singles]
    for clip in (0.2, 0.1, 0.4):  # every ratio ends in 5, so that none is on a corner
        cases.append((rng.integers(3, 17, 30) / 10 + 0.05, rng.normal(size=30).round(1), clip))
    for ratio, advantage, clip in cases:
        expected = ppo.clipped_slope(ratio, advantage, clip)
        slips = {
            "never-clips": (
                advantage,
                "This action has moved far enough, so the objective is flat.",
            ),
            "both-sides": (
                advantage * (abs(ratio - 1) < clip),
                "Only one side is flat. A sample that has moved the wrong way still pulls back.",
            ),
            "objective": (
                np.minimum(ratio * advantage, ratio.clip(1 - clip, 1 + clip) * advantage),
                "That is the objective itself. Return its slope.",
            ),
            "times-ratio": (ratio * expected, "The slope of `ratio * advantage` is `advantage`."),
            "one-number": (
                expected[0],
                "Return an array, with a slope for each sample. `np.where` is an `if` for arrays.",
            ),
            "fixed-clip": (ppo.clipped_slope(ratio, advantage, 0.2), "Use `clip`, not 0.2."),
        }
        arguments = {"ratio": ratio, "advantage": advantage, "clip": clip}
        require_result(answer, arguments, expected, slips)


@exercise(
    points=3,
    minutes=15,
    hints=[
        "Try two agents first. Agent 0's what-ifs are `q[:, actions[1]]`. What are agent 1's?",
        "For any number of agents: make a list of `actions`, change entry i, and index `q` with "
        "`tuple(that_list)`.",
        "Agent i gets `q[actions] - policies[i] @ what_ifs`.",
    ],
)
def counterfactual_advantages(answer: Any) -> None:
    rng = np.random.default_rng(16)
    for shape in [(2, 2)] * 4 + [(2, 3), (3, 2, 4), (5, 5, 5), (2, 3, 2, 2)] * 2:
        q = rng.permutation(np.prod(shape)).reshape(shape).astype(float)
        policies = [(rng.multinomial(10 - n, rng.dirichlet(np.ones(n))) + 1) / 10 for n in shape]
        actions: Any = tuple(int(rng.integers(n)) for n in shape)
        what_ifs = [q[(*actions[:n], slice(None), *actions[n + 1 :])] for n in range(len(shape))]
        baselines = np.array([p @ row for p, row in zip(policies, what_ifs, strict=True)])
        everybody_again = (reduce(np.multiply.outer, policies) * q).sum()
        # What a loop gives if it leaves each earlier agent on the last action that it tried.
        lasts: Any = tuple(size - 1 for size in shape)
        stale = [q[(*lasts[:n], slice(None), *actions[n + 1 :])] for n in range(len(shape))]
        slips = {
            "not-put-back": (
                [q[actions] - p @ row for p, row in zip(policies, stale, strict=True)],
                "The first agent's is right. Start each agent's what-ifs from a fresh copy of "
                "`actions`, so that its teammates play what they really played.",
            ),
            "best": (
                [q[actions] - row.max() for row in what_ifs],
                "Compare with the agent's average what-if, under its policy, and not its best.",
            ),
            "unweighted": (
                [q[actions] - row.mean() for row in what_ifs],
                "Weight each what-if by the chance that the agent would choose it.",
            ),
            "everybody-redraws": (
                np.full(len(shape), q[actions] - everybody_again),
                "Every agent drew again, so all got the same credit. Hold the others still.",
            ),
            "baseline": (baselines, "Those are the baselines. Subtract each from `q[actions]`."),
            "sign": (baselines - q[actions], "Subtract the other way round."),
        }
        arguments = {"q": q, "policies": policies, "actions": actions}
        require_result(answer, arguments, q[actions] - baselines, slips)
