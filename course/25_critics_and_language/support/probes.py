"""Seeing whether a learner's MADDPG explores, and whether its critics read everybody's actions.

`Orchard` is learnt without either. Actors that are still changing explore a little, and the
others' actions are only noise to a critic that cannot see them. So the answer is started again, in
a game that never changes, and is stopped as soon as it has shown both. This needs PyTorch.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

from marl_teach.checks.support.watches import Stop, trained_by
from marl_teach.grading import Mistake

UPDATES, YEARS = 40, 100  # an answer is stopped after this many of either


class _Still:
    """Has the form of `Orchard`, but every year looks the same, and no observation is an action."""

    n_observations, max_cycles, n_agents = 3, 2, 2

    def __init__(self) -> None:
        self.played: list[list[Tensor]] = [[], []]  # for each season, the actions[world, agent]

    def reset(self, worlds: int) -> Tensor:
        if len(self.played[0]) == YEARS:
            raise Stop
        self._worlds, self._season = worlds, 0
        return self._observations()

    def step(self, actions: Any) -> tuple[Tensor, Tensor, Tensor]:
        actions = torch.as_tensor(actions, dtype=torch.float32).detach().clone()
        self.played[self._season].append(actions)
        self._season += 1
        return self._observations(), -actions.abs(), torch.full([self._worlds], self._season == 2)

    def _observations(self) -> Tensor:
        seen = [[1.0 if self._season else -1.0, soil, 0.0] for soil in (-0.5, 0.5)]
        return torch.tensor(seen).repeat(self._worlds, 1, 1)

    def has_explored(self) -> bool:
        """Whether anybody has played differently in two years."""
        seasons = (torch.cat(each) for each in self.played if each)
        return any((actions - actions[0]).abs().max() > 1e-4 for actions in seasons)


class _Probe:
    """Keeps the networks from learning, and follows each played action through them."""

    def __init__(self) -> None:
        self.game, self.updates = _Still(), 0
        self.most_read = 0  # the most agents on whose actions one layer's output has depended
        self._nudges = torch.zeros(self.game.n_agents, requires_grad=True)

    def mark_actions(self, layer: nn.Module, inputs: Any) -> Any:
        """Add a 0 to each action that a layer reads, whose gradient will show where it goes."""
        if not (isinstance(layer, nn.Linear) and inputs and self.game.played[0]):
            return None
        played = torch.cat([each for season in self.game.played for each in season])
        whose = torch.stack([torch.isin(inputs[0], each) for each in played.T], dim=-1)
        whose &= (inputs[0][..., None] * 2 % 1) != 0  # a bound, or an observation, is nobody's
        whose &= whose.sum(dim=0) > max(3, len(whose) / 10)  # a few numbers may match by chance
        return inputs[0] + whose.float() @ self._nudges if whose.any() else None

    def see_output(self, layer: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(layer, nn.Linear) and output.requires_grad:
            [slopes] = torch.autograd.grad(
                output.sum(), self._nudges, retain_graph=True, materialize_grads=True
            )
            self.most_read = max(self.most_read, int(slopes.count_nonzero()))

    def skip_update(self, optimiser: Any, *arguments: Any) -> None:
        for parameter in trained_by(optimiser):
            parameter.grad = None
        self.updates += 1
        if self.updates == UPDATES or (self.most_read > 1 and self.game.has_explored()):
            raise Stop


def require_noise_and_joint_actions(answer: Callable[..., Any]) -> None:
    """Refuse an answer that always plays its actors' actions, or values each action alone."""
    probe = _Probe()
    with (
        register_module_forward_pre_hook(probe.mark_actions),
        register_module_forward_hook(probe.see_output),
        register_optimizer_step_pre_hook(probe.skip_update),
        suppress(Stop, Exception),  # the exercise does not promise that an answer suits this game
    ):
        answer(probe.game, 0)
    if probe.updates < UPDATES:
        return
    if not probe.game.has_explored():
        raise Mistake(
            "It learns this small game, but it does not explore: given the same observations, an "
            "actor always plays the same action. Add noise in play, so that a critic sees what "
            "other actions earn.",
            tag="no-noise",
            credit=0.5,
        )
    if probe.most_read == 1:
        raise Mistake(
            "It learns this small game, but each critic reads only one agent's action. A "
            "centralised critic takes everybody's actions, as well as everybody's observations.",
            tag="own-action-only",
            credit=0.5,
        )
