"""Discs on a plane that push, slide and bounce. One world is simply a batch of one.

Every array has the world as its last axis. NumPy is quickest along the last axis, so a thousand
worlds then cost little more than one. The movers (the agents) come first among the bodies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

DT = 0.1  # seconds in one step
DRAG = 0.25  # the share of its velocity that a body loses in one step
STIFFNESS = 100.0  # the force between two bodies, per unit of overlap
SOFTNESS = 0.001  # the distance over which that force fades in, so that it has no sharp corner


@dataclass(frozen=True)
class Body:
    """One disc, of mass 1."""

    name: str
    radius: float
    solid: bool = True  # two bodies bounce only if both are solid
    thrust: float = 5.0  # the force of a full push
    top_speed: float = math.inf


class Physics:
    """Where everything is in each world, and how it moves. Here y points up."""

    def __init__(self, movers: Sequence[Body], fixed: Sequence[Body], worlds: int) -> None:
        self.bodies, self.movers = [*movers, *fixed], len(movers)
        self.position = np.zeros((2, len(self.bodies), worlds))  # [xy, body, world]
        self.velocity = np.zeros((2, self.movers, worlds))  # [xy, mover, world]
        self._thrust = np.array([[body.thrust] for body in movers])
        self._top_speed = np.array([[body.top_speed] for body in movers])
        self._has_top_speed = bool(np.isfinite(self._top_speed).any())
        # [mover, body, 1]: the distance at which two bodies touch; -1 for those that never do.
        self._reach = np.array(
            [
                [
                    [a.radius + b.radius if a.solid and b.solid and a is not b else -1.0]
                    for b in self.bodies
                ]
                for a in movers
            ]
        )
        self.measure()

    def measure(self) -> None:
        """Work out what follows from `position`, once, for forces, rewards and observations."""
        position = self.position
        self.offset = position[:, None] - position[:, : self.movers, None]  # [xy, from, to, world]
        squares = self.offset * self.offset
        self.distance = np.sqrt(squares[0] + squares[1])  # [from, to, world]
        self.overlap = self._reach - self.distance  # above 0 where two bodies collide

    def step(self, push: np.ndarray) -> None:
        """Advance by DT. `push` is [xy, mover, world], with each number from -1 to 1."""
        force = self._add_bounces(push * self._thrust)
        # Bodies move at the old velocity, so a push shows in the position one step late.
        self.position[:, : self.movers] += self.velocity * DT
        self.velocity = self.velocity * (1 - DRAG) + force * DT
        if self._has_top_speed:
            speed = np.sqrt(self.velocity[0] ** 2 + self.velocity[1] ** 2)
            slowed = self.velocity / np.maximum(speed, self._top_speed) * self._top_speed
            self.velocity = np.where(speed > self._top_speed, slowed, self.velocity)
        self.measure()

    def _add_bounces(self, force: np.ndarray) -> np.ndarray:
        # Few pairs are near enough to feel each other, so pick those out and skip the rest.
        near = np.flatnonzero(self.overlap > -40 * SOFTNESS)
        if near.size:
            mover, _, world = np.unravel_index(near, self.overlap.shape)
            depth = np.logaddexp(0, self.overlap.take(near) / SOFTNESS) * SOFTNESS
            # Bodies on the very same spot have no direction to part in: 0 / tiny is no force.
            distance = np.maximum(self.distance.take(near), 1e-300)
            for along, offset in zip(force, self.offset, strict=True):
                bounce = STIFFNESS * offset.take(near) / distance * depth
                np.subtract.at(along, (mover, world), bounce)
        return force
