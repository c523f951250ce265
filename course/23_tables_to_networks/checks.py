"""23 From tables to networks."""

import copy
from typing import Any

import numpy as np

from marl_teach.checks.support.formulas import find_slip, require_result
from marl_teach.checks.support.rooms import PLACES, Rooms
from marl_teach.checks.support.tensors import against_exact, as_array, on_arrays, outputs_of
from marl_teach.checks.support.values import alike, shown
from marl_teach.checks.support.watches import TargetWatch, fresh_gradients
from marl_teach.grading import Mistake, exercise

STEPS, GAMMA, TOLERANCE = 1500, 0.6, 0.35


@exercise(
    points=1,
    minutes=4,
    hints=[
        "`gather` wants an index with as many axes as `q_values`. `actions` has one fewer.",
        "Add an axis at the end with `actions[..., None]`, gather along axis -1, and then take "
        "that axis away. A bare `squeeze()` would remove other axes of length 1 too.",
    ],
)
def chosen_q_values(answer: Any) -> None:
    import torch

    rng = np.random.default_rng(0)
    for shape in [(2, 3), (4, 2), (2, 2, 3), (1, 3), (3, 1, 2, 4)]:
        q = rng.permutation(np.prod(shape)).reshape(shape) / 1
        actions = rng.integers(shape[-1], size=shape[:-1])
        right = np.take_along_axis(q, actions[..., None], -1)[..., 0]
        slips = {
            "extra-axis": (right[..., None], "The axis that `gather` needed is still there."),
            "best-action": (q.max(-1), "That is the best action's value, not the played one's."),
            "squeezed": (right.squeeze(), "`squeeze()` removes every axis of length 1. Name one."),
        }
        given = {"q_values": q, "actions": actions}
        advice = "The action is the last axis, however many there are: that is `dim=-1`."
        require_result(on_arrays(answer), given, right, slips, advice=advice)
    got = answer(torch.ones(2, 2, requires_grad=True), torch.tensor([0, 1]))
    if not getattr(got, "requires_grad", False):
        raise Mistake(
            "The numbers are right, but no gradient can flow back through them. `.item()`, "
            "`.detach()` and `torch.tensor(...)` all cut the path.",
            tag="no-gradient",
        )


@exercise(
    points=2,
    minutes=6,
    hints=[
        "`zip(target.parameters(), online.parameters())` pairs up the weights.",
        "`old = ...` only moves a name. To change a tensor itself, use `old.copy_(...)`, inside "
        "`with torch.no_grad():`.",
    ],
    forbid=["soft_update"],
)
def polyak_update(answer: Any) -> None:
    import torch

    from marl_teach.learn.deep.networks import mlp

    def weights(network: Any) -> np.ndarray:
        return as_array(torch.nn.utils.parameters_to_vector(network.parameters()))

    for sizes, tau in [([1, 1], 0.1), ([3, 4, 2], 0.25), ([2, 3, 3, 1], 1.0)]:
        target, online = mlp(sizes), mlp(sizes)
        old, new = weights(target), weights(online)
        answer(target, online, tau)
        if not alike(weights(online), new, 1e-6):
            raise Mistake("`online` has been changed. Only `target` moves.", tag="moves-online")
        got, right = weights(target), (1 - tau) * old + tau * new
        if not alike(got, right, 1e-5):
            slips = {
                "unchanged": (old, "Nothing has moved. Change each tensor in place, with `copy_`."),
                "swapped": (tau * old + (1 - tau) * new, "`tau` is the share of `online`."),
                "hard-copy": (new, "That copies all of `online`, whatever `tau` is."),
            }
            tag, advice = find_slip(got, slips, 1e-5) or ("wrong", "Did the biases move too?")
            message = f"With `tau={tau}`, the target's parameters are wrong afterwards. {advice}"
            raise Mistake(message, tag=tag, expected=right, got=got)
        for parameter in online.parameters():
            parameter.data += 1
        if not alike(weights(target), got, 1e-6):
            message = "The two networks now share their tensors. Copy the numbers, with `copy_`."
            raise Mistake(message, tag="shared")


@exercise(
    points=3,
    minutes=10,
    hints=[
        "Choose an action from `next_online`, and look it up in `next_target`.",
        "Rule actions out with `next_online.masked_fill(~next_masks, -torch.inf)`. Multiplying by "
        "the mask fails when the legal values are negative.",
        "One of the two flags is not needed at all. Lesson 21's apple tree says which.",
    ],
)
def double_dqn_targets(answer: Any) -> None:
    rng = np.random.default_rng(1)
    for size, gamma in [(1, 0.5)] * 20 + [(3, 0.5)] * 5 + [(8, 0.75)] * 5:
        rewards, rows = rng.integers(-2, 3, size) / 1, np.arange(size)
        online, target = rng.permuted(np.tile([-8.0, -4, -2, 4], (2, size, 1)), axis=2)[..., :3]
        masks = rng.random((size, 3)) < 0.5
        masks[rows, rng.integers(3, size=size)] = True
        ending = rng.integers(4, size=size)
        terminated, truncated = ending == 0, ending == 1
        masks[terminated & (size == 8)] = False

        pick = np.where(masks, online, -np.inf).argmax(1)
        ahead = gamma * target[rows, pick]
        futures = {
            "past-the-end": (ahead, "After `terminated` there is only the reward."),
            "truncation": (
                ahead * (ending > 1),
                "A time limit is not an ending: bootstrap through `truncated`.",
            ),
            "illegal-max": (
                gamma * target[rows, online.argmax(1)] * ~terminated,
                "The next action must be a legal one.",
            ),
            "mask-times": (
                gamma * target[rows, (online * masks).argmax(1)] * ~terminated,
                "Times the mask, an illegal action is worth 0, which beats any negative value.",
            ),
            "plain-dqn": (
                gamma * np.where(masks, target, -99).max(1) * ~terminated,
                "That is plain DQN's target. Let `next_online` choose the action.",
            ),
            "fixed-discount": (
                0.5 * target[rows, pick] * ~terminated,
                "Use the `gamma` that is given, not 0.5.",
            ),
            "online-only": (
                gamma * online[rows, pick] * ~terminated,
                "`next_online` only chooses the action. Its value comes from `next_target`.",
            ),
        }
        slips = {tag: (rewards + future, advice) for tag, (future, advice) in futures.items()}
        given = {"rewards": rewards, "next_online": online, "next_target": target}
        given |= {"next_masks": masks, "terminated": terminated, "truncated": truncated}
        right = rewards + ahead * ~terminated
        advice = "Work it through by hand. If you see NaN, `-inf` has been multiplied by 0."
        require_result(on_arrays(answer), given | {"gamma": gamma}, right, slips, advice=advice)


@exercise(
    points=3,
    minutes=10,
    hints=[
        "Start from the lesson's `td_loss`. What kept the gradient out of the targets there?",
        "`torch.where(errors.abs() <= 1, ..., ...)` chooses between two formulas, row by row.",
        "Make the targets inside `with torch.no_grad():`, and check that they have the same shape "
        "as the values before you subtract.",
    ],
)
def huber_td_loss(answer: Any) -> None:
    import torch
    from torch.nn.functional import huber_loss

    from marl_teach.learn.deep.networks import mlp

    def gradient(loss: Any, network: Any) -> np.ndarray:
        parts = torch.autograd.grad(loss, list(network.parameters()), retain_graph=True)
        return as_array(torch.cat([part.flatten() for part in parts]))

    for size, sizes, gamma in [(2, [1, 2], 0.9), (5, [3, 8, 2], 0.9), (16, [4, 8, 3], 0.4)]:
        network, (seen, seen_next) = mlp(sizes), 2 * torch.randn(2, size, sizes[0])
        actions, rewards = torch.arange(size) % sizes[-1], torch.linspace(-4, 0.5, size)
        terminated = torch.arange(size) % 3 == 1
        values, best = network(seen)[range(size), actions], network(seen_next).amax(1)
        targets = rewards + gamma * best * ~terminated
        right, theirs = huber_loss(values, targets.detach()), copy.deepcopy(network)
        batch = seen, actions, rewards, seen_next, terminated
        got = answer(theirs, copy.deepcopy(batch), gamma)

        if not alike(as_array(got), as_array(right), 1e-4):
            every_pair = torch.broadcast_tensors(values[:, None], targets)
            losses = {
                "squared": ((values - targets).square().mean(), "That is the mean squared error."),
                "summed": (right * size, "That is the sum over the batch. Take the mean."),
                "broadcast": (
                    huber_loss(*every_pair),
                    "Shapes `[n, 1]` and `[n]` have met, so each value faces every target.",
                ),
                "past-the-end": (
                    huber_loss(values, rewards + gamma * best),
                    "After `terminated` there is only the reward.",
                ),
                "fixed-discount": (
                    huber_loss(values, rewards + 0.9 * best * ~terminated),
                    "Use the `gamma` that is given, not 0.9.",
                ),
            }
            slips = {tag: (as_array(loss), advice) for tag, (loss, advice) in losses.items()}
            advice = f"The TD errors are `{shown(as_array(targets - values))}`."
            tag, advice = find_slip(as_array(got), slips, 1e-4) or ("wrong", advice)
            message = f"On a batch of {size}, the loss is wrong. {advice}"
            raise Mistake(message, tag=tag, expected=right.item(), got=as_array(got))
        if not getattr(got, "requires_grad", False):
            message = "The number is right, but it has no gradient. Return the tensor itself."
            raise Mistake(message, tag="no-gradient")
        if not alike(found := gradient(got, theirs), expected := gradient(right, network), 1e-4):
            raise Mistake(
                "The loss is right, but its gradient is not. It must flow through the value of the "
                "action played, and not through the target, which is held fixed.",
                tag="gradient-in-target",
                expected=expected,
                got=found,
                credit=0.5,
            )


def practice_rooms(hard: bool = True) -> tuple[Rooms, np.ndarray, np.ndarray]:
    """A game like the check's, its observations, and their exact values (NaN where illegal)."""
    game = Rooms(9, STEPS, hard)
    return game, game.features, np.where(game.legal, game.solve(GAMMA), np.nan)


def _likely_bug(game: Rooms, q: np.ndarray, gamma: float) -> tuple[str, str]:
    """Name the mistaken target, if there is one, with which these values agree."""

    def gap(targets: np.ndarray, states: slice = slice(None)) -> float:
        return abs(q - targets)[states][game.legal[states]].max()

    right = game.backup(q, gamma)
    if game.rooms > 1 and gap(right, slice(PLACES, None)) < TOLERANCE < gap(right) / 2:
        return "forgets", (
            "It knows the room that it played last, and has forgotten the first. Draw each "
            "minibatch at random from everything that has happened."
        )
    best = np.where(game.legal, q, -np.inf).max(axis=1)
    bugs = {
        "no-bootstrap": (
            game.rewards,
            "The values are little more than the rewards. Is the future in the target, and is the "
            "target network ever brought up to date?",
        ),
        "past-the-end": (
            game.rewards + gamma * best[game.after],
            "The values go on after the game has ended. Nothing follows `terminated`.",
        ),
        "illegal-max": (
            game.rewards + gamma * ~game.ends * q.max(axis=1)[game.after],
            "The `max` in the target has included illegal actions. Store the next mask too.",
        ),
        "truncation": (
            right + (game.rewards - right) / game.time_limit,
            "The future is missing from some targets. Is `truncated` being stored as an ending?",
        ),
    }
    tag = min(bugs, key=lambda tag: gap(bugs[tag][0]))
    if gap(bugs[tag][0]) < min(0.7 * gap(right), 2 * TOLERANCE):
        return tag, bugs[tag][1]
    if np.ptp(q[game.legal]) < np.ptp(game.rewards[game.legal]) / 3:
        return "flat", (
            "All the values are nearly the same. Does the optimiser step? Have a `[n, 1]` and a "
            "`[n]` been broadcast in the loss?"
        )
    return "wrong", (
        "The values do not show the cause. Does it use `gamma`, update the target network often, "
        "and explore enough? Is the next observation stored before any reset, and does it then "
        "become the present one?"
    )


@exercise(
    points=6,
    minutes=30,
    hints=[
        "Use one loop, `for step in range(steps)`: choose, step, store, perhaps reset, learn, and "
        "now and then copy to the target network. Start from the lesson's buffer and loss.",
        "Store `(observation, action, reward, next_observation, next_mask, terminated)`. The mask "
        "that `step` returns is the next observation's; after a reset, take the new one.",
        "If the values are near but not near enough, copy to the target network more often: each "
        "copy lets the values see only one step further.",
    ],
    seconds=90,
)
def train_dqn(answer: Any) -> None:
    games = [("the plain game", 0.45), ("the game with masks and two rooms", GAMMA)]
    for seed, (name, gamma) in enumerate(games):
        game = Rooms(seed, STEPS, hard=bool(seed))
        with fresh_gradients(), TargetWatch() as watch:
            network, exact = answer(game, STEPS, gamma), game.solve(gamma)
        q = outputs_of("What you return", network, [game.features], exact.shape)
        game.budget.require_play()
        errors = abs(q - exact) * game.legal
        if errors.max() > TOLERANCE:
            worst = np.unravel_index(errors.argmax(), errors.shape)
            tag, advice = _likely_bug(game, q, gamma)
            raise Mistake(
                f"In {name}, with `gamma={gamma}`, the value of action {worst[1]} at the "
                f"observation `{game.features[worst[0]].tolist()}` is wrong by "
                f"{errors.max():.2f}. {advice}",
                tag=tag,
                expected=round(float(exact[worst]), 2),
                got=round(float(q[worst]), 2),
                picture=against_exact(q[game.legal], exact[game.legal], TOLERANCE),
                credit=0.5 * seed,
            )
        watch.require_target_network()
