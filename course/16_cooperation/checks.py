"""16 Learning to cooperate."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from marl_teach.checks.support.formulas import require_result
from marl_teach.checks.support.ladder import Ladder, best_policies, exact_return, exact_values
from marl_teach.checks.support.replayed_ppo import require_the_update
from marl_teach.drawing import COLORS
from marl_teach.grading import Mistake, exercise
from marl_teach.learn.ppo import clipped_slope


def _rollouts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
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
)
def rewards_to_go(answer: Any) -> None:
    for (rewards, _), gamma in product(_rollouts(), [0.5, 0.9, 1.0, 0.0]):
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
        "`values[1:]` is V at t + 1 and `values[:-1]` is V at t, so one line gives every TD error.",
        "The advantage is a fading sum of later TD errors. You wrote a fading sum in exercise 1.",
        "From the end: `A[t] = td_errors[t] + gamma * lam * A[t + 1]`.",
    ],
)
def estimate_advantages(answer: Any) -> None:
    for (rewards, values), (gamma, lam) in product(_rollouts(), [(0.5, 0.2), (0.9, 1), (1, 0)]):
        td_errors = rewards + gamma * values[1:] - values[:-1]
        expected = _fading_sums(td_errors, gamma * lam)
        cut_short = np.concatenate([td_errors[:-1], rewards[-1:] - values[-2:-1]])
        slips = {
            "no-bootstrap": (
                _fading_sums(cut_short, gamma * lam),
                "That takes the last value to be 0. Play was only cut short, so use `values[-1]`.",
            ),
            "undiscounted-value": (
                _fading_sums(rewards + values[1:] - values[:-1], gamma * lam),
                "The next value is a step away, so multiply it by `gamma`.",
            ),
            "one-step": (td_errors, "Those are the TD errors. Add the later ones to each, fading."),
            "lam-only": (_fading_sums(td_errors, lam), "TD errors fade by `gamma * lam` a step."),
            "gamma-only": (
                _fading_sums(td_errors, gamma),
                "TD errors fade by `gamma * lam` a step.",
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
        "The derivative is either the advantage or 0. Its sign says which side is flat.",
        "It is 0 where `(advantage > 0) & (ratio > 1 + clip)`, and where "
        "`(advantage < 0) & (ratio < 1 - clip)`. Join those with `|`, and use `np.where`.",
    ],
)
def objective_slope(answer: Any) -> None:
    rng = np.random.default_rng(16)
    singles = product([0.2, 0.4], [1.1, 1.5, 0.5, 1.3], [2.0, -2.0])
    cases = [(np.array([ratio]), np.array([advantage]), clip) for clip, ratio, advantage in singles]
    for clip in (0.2, 0.1, 0.4):  # every ratio ends in 5, so that none is on a corner
        cases.append((rng.integers(3, 17, 30) / 10 + 0.05, rng.normal(size=30).round(1), clip))
    for ratio, advantage, clip in cases:
        expected = clipped_slope(ratio, advantage, clip)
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
                "That is the objective itself. Return its derivative.",
            ),
            "times-ratio": (
                ratio * expected,
                "`ratio * advantage` has the derivative `advantage`.",
            ),
            "one-number": (
                expected[0],
                "Return an array, with an entry for each sample. `np.where` is an `if` for arrays.",
            ),
            "fixed-clip": (clipped_slope(ratio, advantage, 0.2), "Use `clip`, not 0.2."),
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
                "Weight each what-if by the probability that the agent would choose it.",
            ),
            "everybody-redraws": (
                np.full(len(shape), q[actions] - everybody_again),
                "Every agent drew again, so all got the same credit. Hold the others still.",
            ),
            "baseline": (baselines, "Those are the baselines. Subtract each from `q[actions]`."),
            "sign": (baselines - q[actions], "Subtract in the opposite order."),
        }
        arguments = {"q": q, "policies": policies, "actions": actions}
        require_result(answer, arguments, q[actions] - baselines, slips)


@exercise(
    points=5,
    minutes=40,
    hints=[
        "Get the play right first: keep `states[time, world]`, with one more row for where play "
        "stopped, `actions[time, world, agent]` and `rewards[time, world]`. Then `values[states]` "
        "is what exercise 2 takes.",
        "Before the epochs, keep the advantages, the critic's targets and each action's old "
        "probability. They stay fixed, while each epoch computes the new probabilities afresh.",
        "`table[rows] += changes` counts a repeated row only once. Use "
        "`np.add.at(table, rows, changes)`.",
        "For agent i, with `s` and `a` flattened to one axis: `p = softmax(logits[i, s])`, "
        "`weight = objective_slope(ratio, advantage, 0.2) * ratio`, and then "
        "`np.add.at(logits[i], s, 3 * weight[:, None] * (np.eye(3)[a] - p) / len(s))`.",
    ],
    seconds=120,  # a plain Python loop over the samples takes about 30
)
def team_ppo(answer: Any) -> None:
    for seed, (agents, states, gamma) in enumerate([(2, 3, 0.9), (2, 4, 0.8), (3, 4, 0.9)]):
        game = Ladder(160 + seed, agents, states)
        policies, values = _policies_and_values(answer(game, gamma, seed), game)
        best = best_policies(game, gamma)
        uniform = np.full(best.shape, 1 / game.n_actions)
        low, reached, high = (exact_values(game, p, gamma) for p in (uniform, policies, best))
        gained = (reached - low).mean() / (high - low).mean()
        case = f"With {agents} agents, {states} states and `gamma={gamma}`, "
        if gained < 0.8:
            tag, advice = _why_it_did_not_learn(game, policies, best)
            problem = f"the team gained {gained:.0%} of what the best policy gains over random play"
            message = f"{case}{problem}, and 80% is needed. {advice}"
        elif abs(values - reached).mean() > 0.2 * reached.mean():
            tag, advice = _why_the_critic_is_wrong(values, reached)
            message = f"{case}the team plays well, but the critic's values are wrong. {advice}"
        else:
            if seed == 0:
                require_the_update(game, gamma, policies)
            continue
        picture = _learning_picture(game, exact_return(game, best), values, reached)
        raise Mistake(message, tag=tag, picture=picture)


def _policies_and_values(result: Any, game: Ladder) -> tuple[np.ndarray, np.ndarray]:
    shape = (game.n_agents, game.n_states, game.n_actions)
    try:
        policies, values = (np.array(each, float) for each in result)
        fits = policies.shape == shape and values.shape == shape[1:2]
    except (TypeError, ValueError):
        fits = False
    if not fits:
        message = f"Return two arrays: probabilities of shape {shape}, and {shape[1]} values."
        raise Mistake(message, tag="wrong-shape", got=result)
    if not (np.isfinite(policies).all() and np.isfinite(values).all()):
        raise Mistake(
            "The result holds NaN or infinity. Is a step a sum over the samples, where it should "
            "be a mean? Does the softmax subtract the largest logit first?",
            tag="not-finite",
        )
    if (policies < 0).any() or not np.allclose(policies.sum(axis=2), 1, atol=1e-3):
        message = "An agent's probabilities in a state must add up to 1. Are these the logits?"
        raise Mistake(message, tag="not-probabilities", got=policies.round(2))
    return policies / policies.sum(axis=2, keepdims=True), values


def _why_it_did_not_learn(game: Ladder, policies: np.ndarray, best: np.ndarray) -> tuple[str, str]:
    right = (policies * best).sum(axis=2)  # [agent, state]: the probability of the best action
    if game.first_actions is not None and not np.ptp(game.first_actions):
        return "no-sampling", (
            "At the first step every agent in every world played alike. Draw each action by its "
            "probability: the likeliest alone leaves nothing to compare."
        )
    if right[:, -1].max() < 0.2:
        return "downhill", "It avoids the best-paid action. Add the gradient; do not subtract it."
    if right.mean(axis=1).max() > 0.7 and right.mean(axis=1).min() < 0.5:
        return "one-agent", (
            f"Agent {right.mean(axis=1).argmax()} has learnt, but another has not. Each agent's "
            "table must be updated, and from that agent's own actions."
        )
    if policies.max(axis=2).mean() < 0.5:
        return "hardly-moved", (
            "The probabilities have hardly moved. `table[rows] += changes` counts a repeated row "
            "only once, so use `np.add.at`. Otherwise take larger steps, or more of them."
        )
    if right[:, -1].min() > 0.5 and (policies * best_policies(game, 0))[:, :-1].sum(2).mean() > 0.6:
        return "short-sighted", (
            "The agents take whatever pays at once. An advantage has to include `gamma` times the "
            "value of the next state, and the critic has to be trained."
        )
    return "stuck", (
        "It has settled on some wrong actions. Are actions drawn by their probabilities, and are "
        "they lined up with the states in which they were chosen? Is a step a mean over samples?"
    )


def _why_the_critic_is_wrong(values: np.ndarray, exact: np.ndarray) -> tuple[str, str]:
    if abs(values).max() < 0.1 * exact.max():
        return "critic-untrained", (
            "They have hardly moved. The target is the old value plus the advantage before it is "
            "rescaled. `values[states] += changes` counts a repeated state only once, so use "
            "`np.add.at`."
        )
    if values.mean() < exact.mean():
        return "values-too-low", (
            "They are too low. The time limit is no real ending, so the state where play stopped "
            "keeps its value. Make the targets before you rescale the advantages."
        )
    return "values-too-high", "They are too high. Discount by the `gamma` that you are given."


def _learning_picture(game: Ladder, best: float, values: np.ndarray, exact: np.ndarray) -> Any:
    from marl_teach.drawing.plots import chart

    figure, (curve, critic) = chart(height=2.4, ncols=2)
    curve.plot(game.returns, label="your team")
    curve.axhline(best, color=COLORS["orange"], linestyle="--", label="the best policy")
    curve.set(xlabel="rounds", ylabel="mean return")
    critic.plot(values, "o-", label="your critic")
    critic.plot(exact, "s--", label="exact, for your policy")
    critic.set(xlabel="state", ylabel="value", xticks=range(game.n_states))
    for axes in (curve, critic):
        axes.legend(frameon=False)
    return figure
