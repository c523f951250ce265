"""26 AlphaZero."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, product
from typing import Any

import numpy as np

from marl_teach.checks.support.formulas import require_result
from marl_teach.checks.support.slides import Compared, Recorded, Repeated, Slides
from marl_teach.checks.support.values import alike, shown
from marl_teach.checks.support.watches import fresh_gradients
from marl_teach.drawing import COLORS
from marl_teach.grading import Mistake, exercise
from marl_teach.runtime.seeds import seed_global_generators

PASS_MARK = 0.8  # the share of the squares on which the moves, and the values, must be right


@exercise(
    points=2,
    minutes=6,
    hints=[
        "Do `Q` first. `np.maximum(visits, 1)` is a divisor that is never 0.",
        "`U` is `c * priors * np.sqrt(1 + visits.sum()) / (1 + visits)`.",
    ],
)
def puct_scores(answer: Any) -> None:
    rng = np.random.default_rng(0)
    for case in range(60):
        size = 2 + case // 15
        visits = rng.integers(case % 3 < 2, 5 + case, size) * (case % 20 < 19)
        if case % 3 == 2:
            visits[rng.integers(size)] = 0
        priors = rng.multinomial(20 - size, rng.dirichlet(np.ones(size))) / 20 + 0.05
        totals, c = (visits * rng.uniform(-1, 1, size)).round(1) + 0, [1.5, 2.0, 0.5, 4.0][case % 4]
        q, n = totals / np.maximum(visits, 1), visits.sum()
        u = c * priors * np.sqrt(1 + n) / (1 + visits)
        untried = "A move with no visits has `Q` = 0, and its `U` is finite."
        slips = {
            "totals": (totals + u, "`Q` is a mean: divide each total by its visits."),
            "one-more": (
                totals / (1 + visits) + u,
                "`Q` divides by the visits themselves. Only `U` adds 1 to them.",
            ),
            "sign": (u - q, "The totals are for the player who chooses here. Do not negate them."),
            "no-prior": (q + u / priors, "The bonus is in proportion to the move's prior."),
            "parent-count": (
                q + u * np.sqrt(n / (1 + n)),
                "N(s) is 1 more than the sum of the visits. Without that 1, every bonus at a new "
                "node is 0, and the first simulation ignores the priors.",
            ),
            "root": (q + u * np.sqrt(1 + visits), "The root is over N(s) only, not the fraction."),
        }
        arguments = {"priors": priors, "visits": visits, "totals": totals, "c": c}
        tag, advice = (
            ("wrong", "Check `Q` and `U` separately.") if visits.all() else ("untried", untried)
        )
        require_result(answer, arguments, q + u, slips, tag=tag, advice=advice)


@exercise(
    points=3,
    minutes=8,
    hints=[
        "How far a node is from the leaf does not matter. What does?",
        "A node whose player is `leaf_player` gets `leaf_value`. Any other gets its negative.",
    ],
)
def backed_up(answer: Any) -> None:
    rng = np.random.default_rng(0)
    lines = [line for length in range(2, 7) for line in product([0, 1], repeat=length)]
    # Plain alternation comes first, so that each failure shows one misconception; and three plies
    # before two, in which a reversed order looks the same as reversed signs.
    for *players, leaf_player in sorted(
        lines, key=lambda line: (0 in np.diff(line), len(line) != 4)
    ):
        value = float(rng.choice([-0.9, -0.5, -0.2, 0.3, 0.6, 1.0]))
        expected = [value if player == leaf_player else -value for player in players]
        slips = {
            "no-flip": (
                [value] * len(players),
                "What is good for one player is bad for the other. With no change of sign, the "
                "search expects the opponent to help it.",
            ),
            "order": (expected[::-1], "List the root first, and the leaf's parent last."),
            "opposite": (
                [-each for each in expected],
                "Every sign is reversed, so this search would play to lose. `leaf_value` is for "
                "`leaf_player`, who is to move at the leaf.",
            ),
            "alternates": (
                [value * (-1) ** (len(players) - n) for n in range(len(players))],
                "Somebody moves twice here. The sign changes with the player, not at every ply.",
            ),
        }
        arguments = {"players": players, "leaf_player": leaf_player, "leaf_value": value}
        require_result(answer, arguments, expected, slips, may_change=True)


@exercise(
    points=3,
    minutes=10,
    hints=[
        "Start from `np.zeros(actions)`, and put each count at the place of its move.",
        "Raise the counts to the power `1 / temperature`, and only then divide by their sum.",
        "At 0 there is nothing to raise: the weights are `counts == counts.max()`.",
    ],
)
def policy_target(answer: Any) -> None:
    rng = np.random.default_rng(0)

    def shares(weights: np.ndarray) -> np.ndarray:
        return weights / weights.sum()

    for temperature, actions in product([1.0, 0.5, 2.0, 0.25, 0.0], [3, 4, 5, 7, 9] * 2):
        moves = rng.choice(actions, rng.integers(2, actions), replace=False)
        counts = np.zeros(actions)
        counts[moves] = rng.choice(30, len(moves), replace=False)
        if temperature == 0 and actions > 4:
            counts[moves[:2]] = counts.max()
        legal, best = np.isin(range(actions), moves), counts == counts.max()
        weights = counts ** (1 / temperature) if temperature else best
        slips = {
            "not-shares": (weights, "Divide by the sum, so that the result adds up to 1."),
            "softmax": (
                shares(np.exp((counts - counts.max()) / (temperature or 1)) * legal),
                "Counts are not logits, so take no softmax. Divide the weights by their sum.",
            ),
            "misplaced": (
                np.pad(shares(weights)[moves], (0, actions - len(moves))),
                "Each share goes at the index of its move. The dict lists only the legal ones.",
            ),
        }
        if temperature:
            slips["one-hot"] = (
                shares(best),
                "That keeps only the best move, and throws away what the search found of the rest.",
            )
            slips["inverted"] = shares(counts**temperature), "The power is `1 / temperature`."
            slips["no-temperature"] = shares(counts), "The temperature has had no effect."
        else:
            first = [move for move in moves if best[move]][0]
            for tag, move in [("ties", counts.argmax()), ("first-tie", first)]:
                slips[tag] = np.eye(actions)[move], "Moves that tie for the most share equally."
        visits = {int(move): int(counts[move]) for move in moves}
        arguments = {"visits": visits, "actions": actions, "temperature": temperature}
        require_result(answer, arguments, shares(weights), slips)


@exercise(
    points=3,
    minutes=10,
    hints=[
        "Work backwards from the end, and keep one running total, for player 0.",
        "Add `rewards[t]` to it if `players[t]` is 0, and else subtract it. The target is that "
        "total for player 0, and its negative for player 1.",
    ],
)
def value_targets(answer: Any) -> None:
    rng = np.random.default_rng(0)
    games = [([n % 2 for n in range(size)], False) for size in (3, 4, 5, 6)]
    games += [(rng.integers(2, size=3 + n % 6).tolist(), n >= 18) for n in range(50)]
    for players, pays_on_the_way in games:
        signs, size = 1 - 2 * np.array(players), len(players)
        rewards = rng.integers(-1, 4, size) * pays_on_the_way
        rewards[-1] = rng.choice([1, 1, -1])
        to_come = np.array([*accumulate((signs * rewards)[::-1])])[::-1]  # for player 0
        expected = signs * to_come
        slips = {
            "one-point-of-view": (
                to_come,
                "These are all for player 0. The network's value is for whoever is to move, so it "
                "would be told that the same kind of position is both won and lost.",
            ),
            "last-mover": (
                to_come * signs[-1],
                "These are all for whoever moved last. Each target is for its own `players[t]`.",
            ),
            "opposite": (
                -expected,
                "Every sign is reversed. `rewards[t]` is paid to `players[t]`.",
            ),
            "alternates": (
                [sum(rewards[t:] * (-1) ** np.arange(size - t)) for t in range(size)],
                "Somebody moves twice here. The sign changes with the player, not at every ply.",
            ),
            "own-move": (expected - rewards, "Include what move `t` itself paid."),
            "no-losses": (
                [rewards[t:] @ (signs[t:] == signs[t]) for t in range(size)],
                "What the other player is paid is a loss. Subtract it.",
            ),
            "last-reward": (
                signs * to_come[-1],
                "Earlier moves pay too. Add up all that is to come.",
            ),
            "whole-game": (
                signs * to_come[0],
                "A value looks only forwards. Leave out what was paid before move `t`.",
            ),
        }
        arguments = {"players": players, "rewards": rewards.tolist()}
        require_result(answer, arguments, expected, slips, may_change=True)


def _loss(logits: Any, values: Any, masks: Any, pi: Any, z: Any) -> Any:
    log_p = logits.masked_fill(~masks, -1e9).log_softmax(dim=1)
    return (z - values).square().mean() - (pi * log_p).sum(dim=1).mean()


def _loss_slips(
    logits: Any, values: Any, masks: Any, pi: Any, z: Any
) -> dict[str, tuple[Any, str]]:
    loss, error = _loss(logits, values, masks, pi, z), (z - values).square().mean()
    priors = logits.masked_fill(~masks, -1e9).softmax(dim=1)
    best = pi == pi.max(dim=1, keepdim=True).values
    return {
        "unmasked": (
            _loss(logits, values, masks | True, pi, z),
            "The softmax must be over the legal moves only.",
        ),
        "zeroed-logits": (
            _loss(logits * masks, values, masks | True, pi, z),
            "A logit of 0 is not a probability of 0. Give illegal moves a very negative one.",
        ),
        "softmax-twice": (
            _loss(priors, values, masks | True, pi, z),
            "`cross_entropy` and `log_softmax` take logits, and these have had a softmax already.",
        ),
        "best-move-only": (
            _loss(logits, values, masks, best.float(), z),
            "The target is the whole of `pi`, and not only its best move.",
        ),
        "sign": (2 * error - loss, "The cross-entropy has a minus sign: logs of `p` are negative."),
        "sum": (loss * len(z), "Take the mean over the examples, not the sum."),
        "mean-over-moves": (
            error + (loss - error) / pi.shape[1],
            "Sum over the moves, and take the mean only over the examples.",
        ),
        "no-value": (loss - error, "The value's squared error is missing."),
        "tanh-twice": (_loss(logits, values.tanh(), masks, pi, z), "`values` has had its tanh."),
    }


@exercise(
    points=3,
    minutes=10,
    seconds=20,
    hints=[
        "`logits.masked_fill(~masks, x)` puts `x` in the place of each illegal move's logit.",
        "With minus infinity for `x`, an illegal move gives 0 times infinity: NaN. A large "
        "negative number, such as -1e9, has the same softmax and no such trouble.",
    ],
)
def masked_loss(answer: Any) -> None:
    import torch

    rng = np.random.default_rng(0)
    for examples, actions in [(2, 3), (3, 4), (4, 4), (5, 9), (16, 7)]:
        masks = rng.permuted([np.arange(actions) < rng.integers(2, actions)] * examples, axis=1)
        weights = masks * rng.permuted([1 + np.arange(actions)] * examples, axis=1)
        arrays = {
            "logits": rng.normal(0, 1.5, masks.shape).round(1),
            "values": rng.uniform(-0.9, 0.9, examples).round(1),
            "masks": masks,
            "pi": weights / weights.sum(axis=1, keepdims=True),
            "z": rng.choice([-1.0, 0.0, 1.0], examples),
        }

        def tensors(arrays: dict[str, Any] = arrays) -> list[Any]:
            logits, values, masks, pi, z = map(torch.tensor, arrays.values())
            outputs = logits.float().requires_grad_(), values.float().requires_grad_()
            return [*outputs, masks, pi.float(), z.float()]

        ours, theirs = tensors(), tensors()
        # As a network's outputs are, these are no leaves, so an answer may write into them.
        expected, got = _loss(*ours), answer(theirs[0] + 0, theirs[1] + 0, *theirs[2:])
        case = "With " + ", ".join(f"`{name}={shown(each)}`" for name, each in arrays.items())
        if not torch.is_tensor(got) or got.numel() != 1:
            message = "Return one number, as a tensor: the mean over the examples."
            raise Mistake(message, tag="not-one-number", got=got)
        if not alike(got.item(), expected.item()):
            slips = _loss_slips(*ours).items()
            found = [
                (tag, why) for tag, (loss, why) in slips if alike(got.item(), loss.item(), 1e-5)
            ]
            if not got.isfinite():
                found = [
                    ("nan", "An illegal move has log p = -inf and pi = 0, whose product is NaN.")
                ]
            tag, why = [*found, ("wrong", "Work out the two terms separately.")][0]
            message = f"{case}, the loss is wrong. {why}"
            raise Mistake(message, tag=tag, expected=expected.item(), got=got.item())
        expected.backward()
        if got.requires_grad:
            got.backward()
        for name, right, given in zip(["logits", "values"], ours, theirs, strict=False):
            if given.grad is None or not alike(given.grad.numpy(), right.grad.numpy()):
                raise Mistake(
                    f"{case}, the loss is right, but its gradient in `{name}` is not. `.item()`, "
                    "`.detach()` and NumPy cut a gradient off, and the log of 0 makes it NaN.",
                    tag="gradient",
                    expected=right.grad,
                    got=given.grad,
                )


def _opinions(network: Any, game: Slides) -> tuple[list[int], np.ndarray]:
    """For each square, the network's favourite legal move, and its value."""
    import torch

    shape = (game.inputs, game.actions + 1)
    if not isinstance(network, torch.nn.Module):
        raise Mistake("Return the trained `nn.Module`.", tag="not-a-network", got=network)
    with torch.no_grad():
        outputs = network.eval()(torch.eye(game.inputs))
    if not torch.is_tensor(outputs) or outputs.shape != shape:
        message = (
            f"For {game.inputs} observations, the network must give one tensor, of this shape."
        )
        raise Mistake(
            message, tag="shape", expected=shape, got=getattr(outputs, "shape", type(outputs))
        )
    if not outputs.isfinite().all():
        message = "The network's outputs are NaN. Is a logit of minus infinity multiplied by 0?"
        raise Mistake(message, tag="nan")
    logits = outputs.tolist()
    moves = [
        max(legal, key=row.__getitem__) for legal, row in zip(game.slides, logits, strict=True)
    ]
    return moves, outputs[:, -1].tanh().numpy()


def _good_moves(moves: list[int], results: list[dict[int, int]], aim: int = 1) -> float:
    """The share of right choices, among the squares on which the choice matters."""
    pairs = zip(moves, results, strict=True)
    return float(np.mean([each[m] == aim for m, each in pairs if len(set(each.values())) > 1]))


def _likely_bug(game: Slides, moves: list[int], values: np.ndarray) -> tuple[str, str]:
    """Which other game, or whose point of view, would explain what was learnt."""
    results = game.solve()
    true, good = np.array([max(each.values()) for each in results]), _good_moves(moves, results)
    endings = [
        each[move].result == 1
        for each, move in zip(game.slides, moves, strict=True)
        if {slide.result for slide in each.values()} >= {1, -1}
    ]
    if _good_moves(moves, game.solve(aim=-1), aim=-1) >= PASS_MARK and not any(endings):
        return "plays-to-lose", (
            "It has learnt to lose, and does it well. Look at the sign in the backup: a node's "
            "totals are for the player who moves there, and `rewards()` is by seat."
        )
    if abs(values).mean() < 0.25:
        return "flat-values", (
            "The values are all near 0. If `z` is always for seat 0, the two seats' targets cancel "
            "out: it must be for the player to move. Or the value is not in the loss, or has had "
            "too little training."
        )
    if np.mean(values * true < 0) >= 0.7:
        return "value-sign", (
            "The values are reversed. `z` is the result for the player who was to move "
            "in that state, and not for the other."
        )
    if _good_moves(moves, game.solve(extra_turns=False)) >= max(PASS_MARK, good + 0.1):
        return "extra-turns", (
            "These are the right moves for a game in which turns alternate. In the backup and in "
            "`z`, compare `state.player()`s: do not change the sign at every ply."
        )
    if np.mean(values * true > 0) >= PASS_MARK:
        return "policy-target", (
            "The values are right, so the search works, but the priors have not learnt from it. "
            "Their target is the root's visit shares, each at the index of its move."
        )
    return "wrong", (
        "Test the search alone: one move from the end it must find the win, for either seat. Then "
        "check each sign where a player moves twice, and that the optimiser steps often enough."
    )


def _picture(results: list[dict[int, int]], moves: list[int], values: np.ndarray) -> Any:
    from marl_teach.drawing.plots import chart

    figure, axes = chart(6.4, 2.8)
    true, squares = [max(each.values()) for each in results], np.arange(len(results))
    lost = [n for n in squares if results[n][moves[n]] < true[n]]
    axes.bar(squares, true, color=COLORS["grid"], label="with best play")
    axes.plot(squares, values, "o", color=COLORS["blue"], label="your network's")
    axes.plot(lost, [1.15] * len(lost), "x", color=COLORS["red"], label="its move loses")
    axes.set(xlabel="square (the game ends at the left)", ylabel="value", xticks=squares)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _train(answer: Any, game: Slides) -> Any:
    from marl_teach.learn.deep.networks import seeded

    seed_global_generators(0)
    with seeded(0), fresh_gradients():
        return answer(game.start, game.inputs, game.actions)


@contextmanager
def _scrambled(part: str, actions: int) -> Iterator[list[Any]]:
    """Within the block, networks give other "priors", or another "value". It lists their layers."""
    import torch
    from torch.nn.modules.module import register_module_forward_hook

    columns = slice(actions) if part == "priors" else slice(-1, None)
    widths = (actions + 1, actions if part == "priors" else 1)  # each part may have its own layer
    layers: list[Any] = []

    def scramble(layer: Any, inputs: Any, outputs: Any) -> Any:
        if not (isinstance(layer, torch.nn.Linear) and layer.out_features in widths):
            return None
        layers.append(layer)
        noise = 3 * (1000 * outputs.detach() + torch.arange(1, 1 + layer.out_features)).sin()
        outputs = outputs.clone()
        outputs[..., columns] += noise[..., columns]
        return outputs

    with register_module_forward_hook(scramble):
        yield layers


def _require_a_guided_search(answer: Any, game: Recorded) -> None:
    """These games are so small that a search can solve them while it misuses the network.

    So train again with the same seeds, change one thing, and see whether the same moves are tried.
    """

    def is_same(moves: int, **change: bool) -> bool:
        try:
            _train(answer, Repeated(game, moves, **change))
        except Compared as compared:
            return compared.is_same
        return False

    if not is_same(500):
        return  # it has a generator that we cannot seed, so nothing can be learnt this way
    if not is_same(500, swap_seats=True):
        raise Mistake(
            "It learns these small games, but its search does not treat the two seats alike: with "
            "the seats swapped, it tries other moves. The network's value is for the player to "
            "move, and `rewards()` is by seat. Check the sign of each.",
            tag="seats-differ",
            credit=0.5,
        )
    if is_same(len(game.played), reverse_squares=True):
        raise Mistake(
            "It learns these small games, but the network does not guide the search: with other "
            "observations, it tries exactly the same moves. Take each new node's priors, and its "
            "value, from the network.",
            tag="unguided",
            credit=0.5,
        )
    ten_games = max([2000, *game.starts[:11]])
    for part, use in [("priors", "the bonus of each move"), ("value", "what a new leaf is worth")]:
        with _scrambled(part, game.actions) as layers:
            is_unused = is_same(ten_games)
        if is_unused and len(layers) >= 5:  # so the search did ask the network
            raise Mistake(
                f"It learns these small games, but its search does not use the network's {part}: "
                f"when we change the {part}, it tries exactly the same moves. The {part} must "
                f"decide {use}.",
                tag=f"{part}-unused",
                credit=0.5,
            )


@exercise(
    points=8,
    minutes=40,
    seconds=60,
    hints=[
        "Write the search first, with equal priors and a value of 0, and see that it wins in "
        "one move for either seat. Then add the network, then self-play, then the loss.",
        "Signs are easiest if every value that you pass around is for seat 0. Multiply by "
        "`1 - 2 * state.player()` on the way in from the network, and again on the way into a "
        "node's totals or into `z`. At the end of a game the value is `state.rewards()[0]`.",
        "Try 15 generations, each of 20 games and then 20 steps of Adam at 0.01, with one hidden "
        "layer of 64. Keep only the last few hundred examples.",
    ],
)
def train_alphazero(answer: Any) -> None:
    games = Recorded(14, 3), Recorded(17, 4)
    for game in games:
        moves, values = _opinions(_train(answer, game), game)
        results = game.solve()
        good = _good_moves(moves, results)
        signs = np.mean(values * [max(each.values()) for each in results] > 0)
        if min(good, signs) < PASS_MARK:
            tag, why = _likely_bug(game, moves, values)
            raise Mistake(
                f"In a game of {game.inputs} squares, your network's favourite move is right on "
                f"{good:.0%} of those where it matters, and its value has the right sign on "
                f"{signs:.0%}. Each must reach {PASS_MARK:.0%}. {why}",
                tag=tag,
                picture=_picture(results, moves, values),
            )
    _require_a_guided_search(answer, games[0])
