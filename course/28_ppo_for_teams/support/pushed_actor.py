"""Seeing whether a learner's MAPPO clips. A small game is learnt just as well without.

In the game here one action is always best. After the first update we push the actor far towards
it, by the biases of its logits. Every sample that favours the push is then beyond the clip, so
whatever the advantages are, the next update on that rollout must not push further.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from marl_teach.checks.support.harvest import CROPS, Harvest
from marl_teach.checks.support.watches import Stop, trained_by
from marl_teach.grading import Mistake

PUSH = 3.0  # added to the best action's logit: its ratio becomes about 2.7, and the others' 0.14


def _slope_after_a_push(answer: Callable[..., Any], steps: int) -> float:
    """How strongly the second update favours the pushed action, as a share of the first's wish.

    It is 0 if no such bias is found, or if a rollout is used for only one update.
    """
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    bias: Any = None
    slopes: list[float] = []

    class OneBestCrop(Harvest):
        def step(self, actions: dict[str, int]) -> tuple[Any, ...]:
            if slopes:
                raise Stop
            observations, rewards, *rest = super().step(actions)
            paid = float(sum(int(action) == 0 for action in actions.values()))
            return observations, dict.fromkeys(rewards, paid), *rest

    def see_step(optimiser: Any, *arguments: Any) -> None:
        nonlocal bias
        uphill = 1 if optimiser.defaults.get("maximize") else -1
        biases = [each for each in trained_by(optimiser) if each.shape == (CROPS,)]
        if bias is None and biases:
            bias = biases[-1]
            bias.data[0] += PUSH
            slopes.append(uphill * bias.grad[0].item())
        elif any(each is bias for each in biases):
            slopes.append(uphill * bias.grad[0].item())
            raise Stop

    with register_optimizer_step_pre_hook(see_step), suppress(Stop):
        answer(OneBestCrop, steps, 0)
    return slopes[1] / slopes[0] if len(slopes) == 2 and slopes[0] > 0 else 0.0


def require_clipping(answer: Callable[..., Any], steps: int) -> None:
    """Refuse an answer that goes on moving an actor which has already moved far."""
    if _slope_after_a_push(answer, steps) > 0.01:
        raise Mistake(
            "It learns this small game, but its update is not clipped. After we made a good action "
            "much more probable, the next update on the same rollout made it more probable still. "
            "Is the loss that of exercise 3? Are the old log probabilities those from the time of "
            "play?",
            tag="no-clip",
            credit=0.5,
        )
