"""Tabular Q-learning (Watkins, 1989) by self-play, for any small turn-based game.

After a move `a` in situation `s` has led to `s'`, every agent updates its own value for that move:

    Q(s, a) += rate * (reward + discount * Q(s', a') - Q(s, a))

Here `a'` is the move that whoever is next thinks best, whatever they went on to play. With one
agent, that is the usual maximum. With two whose rewards cancel out, it is minimax. An agent acts on
its own observation alone; its values for other people's moves are only stepping stones.
"""

import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import ceil, inf, isfinite
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_teach.arena.actions import legal_actions
from marl_teach.arena.driver import SEE_DOCTOR, drive
from marl_teach.envs.base.masks import find_mask
from marl_teach.learn.tabular.tables import QTable, Row
from marl_teach.learn.tabular.value_picture import ValuePicture
from marl_teach.learn.training import Monitor, Training
from marl_teach.runtime.arguments import pick_seed, require_between, require_count

Update = Callable[[float, float, float, float, float], float]

PATIENCE = 20  # a value's learning rate starts at 1, and has halved after this many more visits
LONGEST_GAME = 10_000  # moves
TESTS, TEST_GAMES = 20, 100  # early points on the curve, and the most games that each one takes


@dataclass(slots=True)
class Situation:
    """A moment in the game, as far as all the agents' observations together tell it apart."""

    seat: int  # who moves
    rows: list[Row]  # by seat; the mover's is its row in the policy


Move = tuple[Situation, int, dict[Any, float]]  # where, which of its actions, and what it paid


def q_update(old: float, reward: float, ahead: float, rate: float, discount: float) -> float:
    """Move a value part of the way towards the reward plus the discounted value `ahead`."""
    return old + rate * (reward + discount * ahead - old)


def q_learning(
    env: Any,
    games: int = 20_000,
    *,
    seed: int | None = 0,
    exploration: float = 0.9,
    discount: float = 0.95,
    update: Update = q_update,
    opening: Sequence[int] = (),
    max_positions: int = 100_000,
    show: bool = True,
) -> Training[QTable]:
    """Learn an `AECEnv` with `Discrete` actions by playing every seat of it.

    `exploration` is the share of moves spent heading for what has been tried least, instead of on
    the best move. `discount` applies to every move, whoever makes it. A truncated game counts as
    finished. `update(old, reward, ahead, rate, discount)` returns a new value. A notebook shows the
    values as they change, on the board that the actions in `opening` lead to.

    With hidden information, lower `exploration`, which distorts what the others' moves reveal. Even
    so the policy never mixes its moves, and can be exploited: for poker, see `cfr`.

    The result's `.policy` is the table, and `.policy.values(observation, agent)` reads it. Its
    `.curve` has the "return against random play". A game with over `max_positions` is refused.

    >>> import marl_teach as mt
    >>> policy = q_learning(mt.envs.Nim(), games=2000, seed=0).policy
    >>> mt.record(mt.envs.Nim(), {"player_0": policy}).returns["player_0"]
    1.0
    """
    games, seed = require_count("games", games), pick_seed(seed)
    exploration = require_between("exploration", exploration)
    discount = require_between("discount", discount)
    table = _empty_table(env, seed)
    picture = ValuePicture(env, table, opening, seed)
    game = _Game(env, table, seed, require_count("max_positions", max_positions))
    agents, rng = game.agents, random.Random(seed)

    def explore(situation: Situation) -> int:
        row = situation.rows[situation.seat]
        return row.known.index(min(row.known)) if rng.random() < exploration else row.best()

    def learn_from(moves: list[Move]) -> None:
        ahead, known_ahead = [0.0] * len(agents), inf  # nothing follows the last move
        for situation, choice, rewards in reversed(moves):  # so news of the ending travels far
            rows, own = situation.rows, situation.rows[situation.seat]
            for seat, row in enumerate(rows):
                rate = PATIENCE / (PATIENCE + row.visits[choice])
                reward = rewards.get(agents[seat], 0.0)
                new = update(row.values[choice], reward, ahead[seat], rate, discount)
                row.values[choice] = new if type(new) is float and isfinite(new) else _number(new)
                row.visits[choice] += 1
            best = own.best()
            for seat, row in enumerate(rows):
                ahead[seat] = row.values[best]
            # Chance alone seldom finds the far corners of a game. So a move stays interesting
            # while a little tried one lies beyond it, and the nearer that is, the more so.
            own.known[choice] = min(own.visits[choice], 1.5 * known_ahead + 0.1)
            known_ahead = min(own.known)

    # Points on the curve come closer together at first, when there is most to see.
    span = min(games, 20_000)
    tests = {ceil(span * (n / TESTS) ** 2) for n in range(1, TESTS + 1)} | {games}
    with Monitor("Q-learning", games, "games", show=show, picture=picture) as monitor:
        for played in range(1, games + 1):
            learn_from(game.play(explore))
            if played in tests or (played > span and played % 5000 == 0):
                score = game.against_random(min(TEST_GAMES, games), rng)
                monitor.record(played, {"return against random play": score})
            elif played % 50 == 0:
                monitor.advance(played)
    return monitor.result(table)


class _Game:
    """Plays the environment, and finds each moment's rows in the table."""

    def __init__(self, env: Any, table: QTable, seed: int, max_positions: int) -> None:
        self.env, self.table, self.max_positions = env, table, max_positions
        self.agents = list(env.possible_agents)
        self._situations: dict[Hashable, Situation] = {}
        self._rng = random.Random(seed + 1)

    def play(self, choose: Callable[[Situation], int], keep: bool = True) -> list[Move]:
        """One game. Unless `keep`, it leaves no trace in the table."""
        env = self.env
        moves: list[Move] = []
        env.reset(seed=self._rng.getrandbits(31))
        for _ in range(LONGEST_GAME):
            if not env.agents:
                return moves
            agent = env.agent_selection
            if env.terminations[agent] or env.truncations[agent]:
                if all(env.terminations.values()):
                    return moves  # no need to see everybody out
                env.step(None)
                continue
            situation = self._situation(agent, keep)
            choice = choose(situation)
            env.step(situation.rows[situation.seat].actions[choice])
            moves.append((situation, choice, {**env.rewards}))
        raise ValueError(
            f"A game was still going after {LONGEST_GAME:,} moves, and Q-learning here learns when "
            "a game ends. Truncate it after a number of moves."
        )

    def against_random(self, games: int, rng: random.Random) -> float:
        """The mean return of the best moves against random ones, taking each seat in turn."""

        def choose(situation: Situation) -> int:
            row = situation.rows[situation.seat]
            return row.best() if situation.seat == seat else rng.randrange(len(row.actions))

        total = 0.0
        for number in range(games):
            seat = number % len(self.agents)
            moves = self.play(choose, keep=False)
            total += sum(float(rewards.get(self.agents[seat], 0)) for *_, rewards in moves)
        return total / games

    def _situation(self, agent: Any, keep: bool) -> Situation:
        env, parts = self.env, [agent]
        for each in env.agents:
            _flatten(env.observe(each), parts)
        if "action_mask" in env.infos[agent]:
            _flatten(env.infos[agent]["action_mask"], parts)
        if (situation := self._situations.get(key := tuple(parts))) is not None:
            return situation

        observation = env.observe(agent)
        actions = legal_actions(env.action_space(agent), find_mask(observation, env.infos[agent]))
        if not actions:
            raise ValueError(f"{agent} must act, but its mask allows nothing. {SEE_DOCTOR}")
        self._rng.shuffle(actions)  # ties go to the first, and no action should be the favourite
        own = self.table.row(observation, agent, actions, keep)
        if sorted(own.actions) != sorted(actions):
            raise ValueError(
                f"{agent} had different legal actions for the same observation. A policy sees only "
                "the observation, so put the mask there, as observation['action_mask']."
            )
        rows = [own if each == agent else Row(own.actions) for each in self.agents]
        situation = Situation(self.agents.index(agent), rows)
        if keep:
            self._situations[key] = situation
        if len(self._situations) > self.max_positions:
            raise ValueError(
                f"This game has over {self.max_positions:,} positions, too many for a table. "
                "Try a smaller version, search (lesson 03) or a neural network (lesson 18). "
                "If you know that it has only a few more, raise max_positions."
            )
        return situation


def _flatten(value: Any, parts: list[Any]) -> None:
    """Add an observation to a dictionary key. This runs for every move, so it must be quick."""
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, (list, tuple)):
        value = (value,)
    for part in value:
        if isinstance(part, np.ndarray):
            parts.append(part.tobytes())
        elif isinstance(part, (dict, list, tuple)):
            _flatten(part, parts)
        else:
            parts.append(part)
    parts.append(...)  # marks the end, or ([1], [2, 3]) would be the same as ([1, 2], [3])


def _number(value: Any) -> float:
    try:
        if isfinite(value):
            return float(value)
    except TypeError:
        pass
    raise ValueError(
        f"A value became {value!r:.80}. Every reward must be a finite number, and `update` must "
        "return one."
    )


def _empty_table(env: Any, seed: int) -> QTable:
    if (api := drive(env).api) != "aec":
        kind = "the agents all move at once" if api == "parallel" else "there is only one agent"
        raise TypeError(
            f"q_learning is for turn-based games, written as a pettingzoo.AECEnv, but here "
            f"{kind}. Lesson 13 has learners for matrix games, and 16 and 18 for the rest."
        )
    actions = {}
    for agent in env.possible_agents:
        space = env.action_space(agent)
        if not isinstance(space, spaces.Discrete):
            raise TypeError(
                f"A table has one column for each action, so it needs a Discrete action space, "
                f"but {agent} has {space}. Number the actions from 0."
            )
        actions[agent] = range(int(space.start), int(space.start + space.n))
    return QTable(actions, seed)
