import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from tests.answers import right, wrong
from tests.answers.variants import variant


@right("ending_flags")
def never_both(delivered, battery, minutes_left, steps):
    if delivered or min(battery, minutes_left) <= 0:
        return True, False
    return False, steps == 500


wrong("ending_flags", "deadline")(lambda d, b, m, s: (d or b <= 0, m == 0 or s == 500))
wrong("ending_flags", "task-over")(lambda d, b, m, s: (d or m == 0, b <= 0 or s == 500))
wrong("ending_flags", "cut")(lambda d, b, m, s: (d or b <= 0 or m == 0 or s == 500, s == 500))


@right("Thermostat")
class Room(gymnasium.Env):
    dtype, hours, pay_before, cut_terminates, warmest = np.float32, 24, False, False, 30

    def __init__(self):
        self.observation_space, self.action_space = Box(0, 40, (1,)), Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.history = [10 + (self.warmest - 10) * self.np_random.random(1).astype(self.dtype)]
        return self.history[0].copy(), {}

    def step(self, action):
        self.history.append(0.9 * self.history[-1] + (3.5 if action else 0.5))
        reward, cut = (
            -abs(self.history[-1 - self.pay_before][0] - 20),
            len(self.history) > self.hours,
        )
        return self.history[-1].copy(), reward, cut and self.cut_terminates, cut, {}


wrong("Thermostat", "observation-dtype")(variant(Room, dtype=np.float64))
wrong("Thermostat", "wrong-length")(variant(Room, hours=25))
wrong("Thermostat", "reward")(variant(Room, pay_before=True))
wrong("Thermostat", "wrong-flag")(variant(Room, cut_terminates=True))
wrong("Thermostat", "start")(variant(Room, warmest=20))


@right("PortedSnail")
class Snail(gymnasium.Env):
    metadata = {"render_modes": ["ansi"], "render_fps": 1}
    starts, slip, splits_done = 3, 0.25, True

    def __init__(self, render_mode=None):
        self.observation_space, self.action_space = Discrete(10), Discrete(2)
        self.render_mode = render_mode

    def dice(self):
        return self.np_random

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.up, self.left = self.dice().choice(self.starts), 15
        return self.up, {}

    def step(self, action):
        self.up = max(0, self.up + action * (1 if self.dice().random() > self.slip else -1))
        self.left -= 1
        out, late = bool(self.up == 9), self.left == 0
        flags = (out, late and not out) if self.splits_done else (out or late, False)
        return self.up, 11 * out - 1, *flags, {}

    def render(self):
        return "@".rjust(self.up + 1, ".")


wrong("PortedSnail", "start")(variant(Snail, starts=2))
wrong("PortedSnail", "chance")(variant(Snail, slip=0.75))
wrong("PortedSnail", "wrong-flag")(variant(Snail, splits_done=False))
wrong("PortedSnail", "global-rng")(variant(Snail, dice=lambda self: np.random))
wrong("PortedSnail", "render")(variant(Snail, render=lambda self: "@"))


@wrong("PortedSnail", "render-mode")
class ForgetsItsMode(Snail):
    def __init__(self, render_mode=None):
        super().__init__()


@right("HigherOrLower")
class Guessing(gymnasium.Env):
    largest, forgets, out_of_guesses_truncates, first_action = 20, False, False, 1

    def __init__(self):
        self.action_space = Discrete(20, start=self.first_action)
        ends = {name: Discrete(20, start=1) for name in ("low", "high")}
        self.observation_space = Dict(ends | {"guesses_left": Discrete(6)})

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.number, self.guesses = 1 + self.np_random.choice(self.largest), []
        return self.look(), {}

    def look(self):
        clues = self.guesses[-1:] if self.forgets else self.guesses
        possible = [
            n
            for n in range(1, 21)
            if all(np.sign(n - g) == np.sign(self.number - g) for g in clues)
        ]
        return {"low": possible[0], "high": possible[-1], "guesses_left": 5 - len(self.guesses)}

    def step(self, action):
        self.guesses.append(action)
        won, spent = bool(action == self.number), len(self.guesses) == 5
        flags = (won, spent) if self.out_of_guesses_truncates else (won or spent, False)
        return self.look(), int(won), *flags, {}


wrong("HigherOrLower", "start")(variant(Guessing, largest=19))
wrong("HigherOrLower", "transition")(variant(Guessing, forgets=True))
wrong("HigherOrLower", "wrong-flag")(variant(Guessing, out_of_guesses_truncates=True))
wrong("HigherOrLower", "bounds")(variant(Guessing, first_action=0))
