"""An agent for `Reference`, with a language agreed in advance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_teach.agents.steering import DAMPING, length, read, steer
from marl_teach.envs.particles.reference import WORDS


@dataclass(frozen=True)
class SpeakerListener:
    """Names its partner's goal, and goes where its partner says. It plays `Reference`.

    `code` gives its words for the red, green and blue landmarks. Until it hears one of them, it
    waits in the middle of the three. Any code works as long as both agents have the same one.

    >>> import marl_teach as mt
    >>> def score(policies):
    ...     return mt.record(mt.envs.Reference(), policies, seed=0).returns["agent_0"]
    >>> score(SpeakerListener()) == score(SpeakerListener(code=(7, 4, 9))) > score(None)
    True
    """

    code: Sequence[int] = (0, 1, 2)
    continuous_actions: bool = False

    def __post_init__(self) -> None:
        if length(self.code) != 3 or not all(word in range(WORDS) for word in self.code):
            raise ValueError(
                f"A code is three words from 0 to {WORDS - 1}, for red, green and blue, "
                f"such as (0, 1, 2); not {self.code!r}."
            )

    def __call__(self, observation: Any, agent: str) -> Any:
        """A move towards the landmark that it heard, and the word for its partner's goal."""
        wanted = "Reference, where an agent observes 21 numbers"
        numbers = read(observation, length(observation) == 21, self, wanted)
        velocity, landmarks, partners_goal, heard = np.split(numbers, [2, 8, 11])
        word = int(self.code[int(partners_goal.argmax())])

        meant = [n for n in range(3) if heard.any() and self.code[n] == heard.argmax()]
        way = landmarks.reshape(3, 2)[meant or [0, 1, 2]].mean(axis=0)
        move = steer(way - DAMPING * velocity, self.continuous_actions)
        if self.continuous_actions:
            return np.concatenate([move, np.eye(WORDS, dtype=np.float32)[word]])
        return move + 5 * word
