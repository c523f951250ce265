"""Seeing whether a learner's PPO has a slip in its update. A small game is learnt in spite of many.

What was played decides what the exercise's recipe learns. So the recipe is run again on the
answer's own episodes, as it should be and with each usual mistake. An answer with other settings
agrees with none of these, and is accepted.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from marl_teach.checks.support.ladder import Ladder
from marl_teach.grading import Mistake

LAMBDA, EPOCHS, RATE, CLIP = 0.7, 4, 3, 0.2
NEAR = 0.005  # the mean gap between two policies' log probabilities, below which they are the same
Formula = Callable[..., Any]


class Recipe(NamedTuple):
    """The formulas of the update. The defaults are the right ones."""

    # The weight, in a step's advantage, of the TD error that is `lag` steps later.
    fading: Formula = lambda lag, fade: fade ** abs(lag) * (lag >= 0)
    ratio: Formula = lambda new, old: new / old
    flat_if_good: Formula = lambda ratio: ratio > 1 + CLIP
    flat_if_bad: Formula = lambda ratio: ratio < 1 - CLIP
    weight: Formula = lambda slope, ratio: slope * ratio
    gradient: Formula = lambda pull, new: pull - new * pull.sum(axis=2, keepdims=True)


def _never(ratio: np.ndarray) -> np.ndarray:
    return np.zeros(ratio.shape, bool)


def _mistakes() -> Iterator[tuple[Recipe, str, str]]:
    """Each mistaken recipe, with its tag and what to say."""
    unclipped = Recipe(flat_if_good=_never, flat_if_bad=_never)
    yield unclipped, "no-clip", "it never clips. Weight each sample by exercise 3's derivative."
    why = "it never clips, and its step has no ratio. Compute the ratio again in each epoch."
    yield Recipe(ratio=lambda new, old: 1 + 0 * new), "no-clip", why
    why = "its ratio is wrong. Divide the new probability by the old one."
    yield Recipe(ratio=lambda new, old: old / new), "inverted-ratio", why
    yield Recipe(ratio=lambda new, old: new), "wrong-ratio", why
    yield Recipe(ratio=lambda new, old: old), "wrong-ratio", why
    why = "its step is not multiplied by the ratio. Each sample's weight is `g * ratio`."
    yield Recipe(weight=lambda slope, ratio: slope), "no-ratio", why
    why = "it changes only the logit of the action played. Subtract the probabilities."
    yield Recipe(gradient=lambda pull, new: pull), "one-hot-only", why
    why = "its advantages are not those of exercise 2. Add up the TD errors from the last step."
    yield Recipe(fading=lambda lag, fade: (lag == 0) + fade * (lag == 1)), "forwards", why
    yield Recipe(fading=lambda lag, fade: fade ** abs(lag) * (lag <= 0)), "forwards", why
    why = "the TD errors in its advantages do not fade. Each step multiplies them by `gamma * lam`."
    yield Recipe(fading=lambda lag, fade: 1.0 * (lag >= 0)), "no-fading", why
    sides: list[Formula] = [
        _never,
        lambda ratio: ratio > 1 + CLIP,
        lambda ratio: ratio < 1 + CLIP,
        lambda ratio: ratio < 1 - CLIP,
        lambda ratio: ratio > 1 - CLIP,
        lambda ratio: abs(ratio - 1) > CLIP,
    ]
    why = "it clips the wrong samples. Use exercise 3's derivative."
    for good, bad in product(sides, sides):
        yield Recipe(flat_if_good=good, flat_if_bad=bad), "wrong-clip", why


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _advantages(game: Ladder, gamma: float, fading: Formula) -> np.ndarray:
    """Each action's part of the mean advantage: [round, good or bad, agent, state, action].

    The samples that share all of these have one ratio, so the actors need no more than their sum.
    """
    shape = (len(game.episodes), 2, game.n_agents, game.n_states, game.n_actions)
    totals, values, time = np.zeros(shape), np.zeros(game.n_states), np.arange(game.max_cycles)
    weights = fading(time - time[:, None], gamma * LAMBDA)
    for total, episode in zip(totals, game.episodes, strict=True):
        states, actions, rewards, after = map(np.array, zip(*episode, strict=True))
        advantage = (weights @ (rewards + gamma * values[after] - values[states])).ravel()
        states, actions = states.ravel(), actions.reshape(-1, game.n_agents)
        targets = advantage + values[states]
        for _ in range(EPOCHS):
            values += np.bincount(states, targets - values[states], len(values)) / len(states)
        advantage = (advantage[:, None] - advantage.mean()) / (advantage.std() + 1e-8)
        cells = (1 * (advantage < 0), np.arange(game.n_agents), states[:, None], actions)
        np.add.at(total, cells, advantage / len(states))
    return totals


def _replay(advantages: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The policies[agent, state, action] that a recipe learns from these advantages."""
    logits = np.zeros(advantages.shape[2:])
    for good, bad in advantages:
        old = new = _softmax(logits)
        for _ in range(EPOCHS):
            ratio = recipe.ratio(new, old)
            slope = good * ~recipe.flat_if_good(ratio) + bad * ~recipe.flat_if_bad(ratio)
            logits += RATE * recipe.gradient(recipe.weight(slope, ratio), new)
            new = _softmax(logits)
    return _softmax(logits)


def require_the_update(game: Ladder, gamma: float, policies: np.ndarray) -> None:
    """Refuse policies that are just what a mistaken recipe learns from this game's episodes."""
    advantages = cache(lambda fading: _advantages(game, gamma, fading))

    samples = game.worlds * game.max_cycles
    scales = (1, np.sqrt(1 - 1 / samples))  # a standard deviation may divide by n, or by n - 1

    def distance(recipe: Recipe, scale: float) -> float:
        with np.errstate(all="ignore"):
            learnt = _replay(scale * advantages(recipe.fading), recipe)
            return float(abs(np.log(learnt / policies)).mean())

    def with_clip(clip: float) -> Recipe:
        return Recipe(flat_if_good=lambda r: r > 1 + clip, flat_if_bad=lambda r: r < 1 - clip)

    near = NEAR
    for clip, scale in product((CLIP, 0.25, 0.3, 0.4, 0.5), scales):
        near = min(near, distance(with_clip(clip), scale) / 10)
        if near < 1e-5:
            return
    for (recipe, tag, why), scale in product(_mistakes(), scales):
        if distance(recipe, scale) < near:
            raise Mistake(f"The team learns this small game, but {why}", tag=tag, credit=0.5)
