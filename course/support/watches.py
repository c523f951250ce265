"""Seeing the faults of a learner in PyTorch that a small game forgives.

Its results come out much the same with a target network and without, or with gradients that are
never cleared. What shows such a fault is the weights and the gradients that it computes with. An
answer is refused only on evidence, so one that works in a way that these hooks miss is accepted.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from marl_teach.grading import Mistake

UPDATES = 200  # how many steps of an optimiser are all watched; after those, 10 in every 50 are


class Stop(BaseException):
    """Ends a run that has shown enough. It is not an Exception, so that no answer catches it."""


def trained_by(optimiser: Any) -> list[Any]:
    """The parameters that an optimiser's step moves."""
    groups = optimiser.param_groups
    return [each for group in groups for each in group["params"] if each.grad is not None]


class _Gradient:
    """Follows one parameter's gradient from each step of an optimiser to the next."""

    def __init__(self, parameter: Any, hooks: ExitStack) -> None:
        self.parameter, self.steps, self.piled_up = parameter, 0, 0
        self._cleared = self._added_to = False
        hooks.enter_context(parameter.register_hook(self._before_adding))
        hooks.enter_context(parameter.register_post_accumulate_grad_hook(self._after_adding))

    def _before_adding(self, gradient: Any) -> None:
        if self.steps < 20:
            self._cleared |= self.parameter.grad is None or not self.parameter.grad.any()

    def _after_adding(self, parameter: Any) -> None:
        self._added_to = True

    def see_step(self) -> None:
        self.steps += 1
        self.piled_up += self.steps <= 20 and self._added_to and not self._cleared
        self._cleared = self._added_to = False


@contextmanager
def fresh_gradients() -> Iterator[None]:
    """Within the block, refuse an optimiser that uses the gradients of its earlier steps again."""
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    followed: dict[Any, _Gradient] = {}

    def see_step(optimiser: Any, *arguments: Any) -> None:
        if optimiser in followed:
            followed[optimiser].see_step()
            if followed[optimiser].piled_up >= 5:
                raise Mistake(
                    "The gradients are not cleared between updates. `backward()` adds to what is "
                    "there, so each step repeats the earlier ones. Call `optimiser.zero_grad()` "
                    "once for every `optimiser.step()`.",
                    tag="no-zero-grad",
                )
        elif len(followed) < 10:
            for last in [each for each in trained_by(optimiser) if each.requires_grad][-1:]:
                followed[optimiser] = _Gradient(last, hooks)

    with ExitStack() as hooks, register_optimizer_step_pre_hook(see_step):
        yield


class TargetWatch:
    """Within a `with` block, notes which weights are applied to minibatches.

    There is no target network if the trained weights, and no others, are used twice for one update.
    So targets that are stored, or computed outside `nn.Linear`, are accepted.
    """

    def __init__(self) -> None:
        self._trained: dict[int, Any] = {}  # weights, by their ids
        self._at_first: dict[int, Any] = {}  # copies of those, from before they were trained
        self._others: dict[int, Any] = {}  # those that were used, and differed from all the trained
        self._last_used: dict[int, int] = {}  # for each of the others, at which update
        self._uses: Counter[tuple[int, int]] = Counter()  # since the last update
        self._updates = self._used_twice = self._last_watched = 0
        self._on_layers = ExitStack()

    def __enter__(self) -> Self:
        from torch.optim.optimizer import register_optimizer_step_pre_hook

        self._on_updates = register_optimizer_step_pre_hook(self._see_update)
        return self

    def __exit__(self, *error: Any) -> None:
        self._on_layers.close()
        self._on_updates.remove()

    def _see_layer(self, layer: Any, inputs: Any) -> None:
        from torch import nn

        if not (isinstance(layer, nn.Linear) and inputs):
            return
        weight, self._last_watched = layer.weight, self._updates
        if id(weight) in self._trained:
            trained = weight
        elif id(weight) in self._others:
            trained = None
        else:
            trained = next((each for each in self._trained.values() if each.equal(weight)), None)
        if trained is None:
            self._others[id(weight)], self._last_used[id(weight)] = weight, self._updates
        elif inputs[0].numel() > layer.in_features:  # one row is for acting, not for learning
            self._uses[id(trained), trained._version] += 1  # `load_state_dict` changes the version

    def _see_update(self, optimiser: Any, *arguments: Any) -> None:
        from torch.nn.modules.module import register_module_forward_pre_hook

        for each in trained_by(optimiser):
            if id(each) not in self._trained:
                self._trained[id(each)], self._at_first[id(each)] = each, each.detach().clone()
        self._on_layers.close()
        if self._updates < UPDATES or self._updates % 50 < 10:  # a hook slows every layer
            self._on_layers.enter_context(register_module_forward_pre_hook(self._see_layer))
        self._updates += 1
        if self._updates <= UPDATES:
            self._used_twice += any(count > 1 for count in self._uses.values())
        self._uses.clear()

    def require_target_network(self) -> None:
        """Refuse targets from the weights in training, or from a copy that never follows them."""
        targets = {key: each for key, each in self._others.items() if key not in self._trained}
        # With an actor and a critic, only every second update has a target.
        if not targets and self._used_twice > 0.4 * UPDATES:
            raise Mistake(
                "It learns this small game, but it has no target network: the weights that make "
                "the targets are always the ones that are being trained. In a larger game that is "
                "unstable. Make the targets with a separate copy, which is updated slowly, or only "
                "after many steps.",
                tag="no-target-network",
                credit=0.5,
            )
        in_use = [each for key, each in targets.items() if self._was_used_to_the_end(key)]
        left = [old for key, old in self._at_first.items() if not old.equal(self._trained[key])]
        if any(each.equal(old) for each in in_use for old in left):
            raise Mistake(
                "It learns this small game, but one of its target networks is never updated: at "
                "the end of training it still has the random weights that it began with. Every "
                "target network must follow the network that it is a copy of.",
                tag="frozen-target",
                credit=0.5,
            )

    def _was_used_to_the_end(self, key: int) -> bool:
        return self._last_used[key] > self._last_watched - 10
