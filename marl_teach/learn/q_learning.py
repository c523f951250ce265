"""Tabular Q-learning (Watkins, 1989), for any small game in the three APIs.

After a move `a` in situation `s` has led to `s'`, an agent updates its own value for that move:

    Q(s, a) += rate * (reward + discount * Q(s', a') - Q(s, a))

Here `a'` is the move that whoever is next thinks best, whatever they went on to play. With one
agent, that is the usual maximum.

Agents who take turns learn by self-play, each from everybody's moves. With two whose rewards cancel
out, the rule is then minimax. An agent acts on its own observation alone; its values for other
people's moves are only stepping stones. Agents who move at once learn independently: each treats
the others as part of the world.

The short version is `self_play` in notebooks/14_self_play.ipynb.

Departures from the paper, each with the setting that undoes it:

    a bonus for novelty: an exploring move is the one tried least, or
      one that leads towards such a move, and not a random one             novelty=False
    the learning rate falls more slowly where a learnt horizon is longer   learning_rate=0.1
    a game is learnt from when it is over, and from its last move back     backwards=False
    exploration falls to nearly 0, unless agents take turns and see all    anneal=False
"""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, inf, isfinite
from typing import Annotated, Any

from marl_teach.learn.toolkit import (
    Curve,
    Monitor,
    QPlay,
    QTable,
    State,
    Training,
    Trajectory,
    ValuePicture,
    decayed_rate,
    pick_seed,
    policy_of,
    read_settings,
    require_count,
)

Update = Callable[[float, float, float, float, float], float]

AMONG_OTHERS = 7  # the least horizon for a learning rate, where others are learning too
ENOUGH = 50  # an agent alone explores half as much where it has tried everything this often
TESTS = 20  # early points on the curve


def q_update(old: float, reward: float, ahead: float, rate: float, discount: float) -> float:
    """Move a value part of the way towards the reward plus the discounted value `ahead`."""
    return old + rate * (reward + discount * ahead - old)


@dataclass(frozen=True)
class Settings:
    """What `q_learning` takes as keywords."""

    exploration: float = 0.9  # epsilon: the share of moves that are not greedy
    discount: float = 0.95  # gamma
    update: Update = q_update
    max_positions: int = 100_000
    novelty: bool = True  # count-based exploration; without it, plain epsilon-greedy
    learning_rate: float | None = None  # alpha, if it is to be constant
    backwards: bool = True  # so that news of the ending travels far; otherwise in the order played
    anneal: bool = True  # whether epsilon may fall
    init: Any = None  # a result or a policy of `q_learning`, whose values it starts from
    fixed: Mapping[Any, Any] | None = None  # by agent: a policy, or a list for games to draw from
    checkpoints: Annotated[int, 0, 1000] = 0  # how many policies to keep, in `result.checkpoints`
    callback: Callable[[Training[QTable]], Any] | None = None  # sees each point of the curve


class QLearning:
    """How to explore, and how to learn. A `State` holds its own rows of the table."""

    def __init__(self, game: QPlay, settings: Settings, rng: random.Random) -> None:
        self.game, self.settings, self.rng = game, settings, rng
        self.epsilon = settings.exploration
        self.least_horizon = AMONG_OTHERS if len(game.learners) > 1 else 1

    def anneal(self, played: int, games: int) -> None:
        """Moves that I cannot see are part of my environment, so they must settle down."""
        if self.settings.anneal and (self.game.partially_observed or not self.game.takes_turns):
            self.epsilon = self.settings.exploration * max(0.02, 1 - played / (0.8 * games))

    def choose(self, state: State) -> int:
        """An epsilon-greedy move, as its place in the mover's row."""
        row, rng = state.rows[state.seat], self.rng
        if rng.random() >= self.epsilon:
            return row.best()
        # Agents who cannot see each other's moves, and who all went by counts, would keep in step.
        if self.game.partially_observed or not self.settings.novelty:
            return rng.randrange(len(row.actions))
        least = min(row.pseudo_counts)
        if not self.game.takes_turns and rng.random() * (ENOUGH + least) > ENOUGH:
            return row.best()  # or it would put off the ending, which it knows best, for ever
        choice = row.pseudo_counts.index(least)
        row.pseudo_counts[choice] += 1  # so as to try another, should this game come back here
        return choice

    def learn(self, trajectory: Trajectory) -> None:
        """Update the value of each move in a game."""
        if self.settings.backwards:
            self.back_up(trajectory)
            return
        agents, moves, last = trajectory
        next_states = [state for state, _, _ in moves[1:]] + [last]
        for move, next_state in zip(moves, next_states, strict=False):
            self.back_up(Trajectory(agents, [move], next_state))

    def back_up(self, trajectory: Trajectory) -> None:
        """One-step updates, from a trajectory's last move to its first."""
        agents, moves, next_state = trajectory
        update, discount = self.settings.update, self.settings.discount
        constant_rate: Any = self.settings.learning_rate
        is_resumed = self.settings.init is not None
        best, next_count, next_horizon = 0, inf, 0.0  # nothing follows an ending
        if next_state is not None:
            best = next_state.rows[next_state.seat].best()
        for state, choice, rewards in reversed(moves):
            if next_state is not None:
                state.successors[choice] = next_state
                next_count = min(next_state.rows[next_state.seat].pseudo_counts)
                next_horizon = next_state.horizon
            horizon = max(state.horizon, self.least_horizon)
            for seat, row in enumerate(state.rows):
                values, visits = row.values, row.visits
                rate = constant_rate
                if rate is None:
                    rate = decayed_rate(visits[choice], horizon)
                ahead = 0.0
                if next_state is not None:
                    next_row = next_state.rows[seat]
                    if is_resumed and seat != next_state.seat and not next_row.visits[best]:
                        continue  # a policy has no values for others' moves: wait to learn them
                    ahead = next_row.values[best]
                new = update(values[choice], rewards.get(agents[seat], 0.0), ahead, rate, discount)
                values[choice] = new if type(new) is float and isfinite(new) else _number(new)
                visits[choice] += 1
            own = state.rows[state.seat]
            best = own.best()
            if choice == best:  # a horizon is learnt as a value is, with 1 for every reward
                state.horizon += rate * (1 + discount * next_horizon - state.horizon)
            # Luck alone seldom finds the far corners of a game. So a move counts as little tried
            # while a little tried one lies beyond it, and the nearer that is, the more so.
            count, beyond = own.visits[choice], 1.5 * next_count + 0.1
            own.pseudo_counts[choice] = count if count < beyond else beyond
            next_state = state


def q_learning(
    env: Any,
    games: int = 20_000,
    *,
    seed: int | None = 0,
    exploration: float = Settings.exploration,
    discount: float = Settings.discount,
    update: Update = q_update,
    opening: Sequence[Any] = (),
    max_positions: int = Settings.max_positions,
    show: bool = True,
    **settings: Any,
) -> Training[QTable]:
    """Learn a small game with discrete actions, by playing every seat of it.

    `env` is a Gymnasium, AEC or Parallel environment, its class, a function that makes one or a
    registered id. One with continuous observations, or over `max_positions`, is refused.

    `exploration` (epsilon) is the share of moves spent on trying things, not on the best one. In a
    turn-based game with nothing hidden it stays there, and in any other it falls to nearly 0.
    `discount` applies to every move, whoever makes it. A time limit is not an ending: the value of
    the position that it interrupts still counts. `update(old, reward, ahead, rate, discount)`
    returns a new value. A notebook shows the values as they change, in the position that the
    actions in `opening` lead to.

    `init=`, `fixed=`, `checkpoints=` and `callback=` are as for `ppo`. Beside fixed agents, a
    learner discounts only its own moves, and the curve has the return of its best moves.
    `Settings`, in this file, lists all the keywords.

    The result's `.policy` is the table, and `.policy.values(observation, agent)` reads it. It
    never mixes its moves, so rivals who cannot see them coming need `minimax_q` or `cfr`. The
    `.curve` has the "return against random play" for rivals who take turns, and otherwise the
    returns, or the "team's score", of the latest games.

    >>> import marl_teach as mt
    >>> policy = q_learning(mt.envs.Nim(), games=2000, seed=0).policy
    >>> mt.record(mt.envs.Nim(), {"player_0": policy}).returns["player_0"]
    1.0
    >>> lake = q_learning("FrozenLake-v1", games=500).policy
    >>> sorted(lake.values(0, "agent"))
    [0, 1, 2, 3]
    """
    games, seed = require_count("games", games), pick_seed(seed)
    settings.update(exploration=exploration, discount=discount, update=update)
    chosen = read_settings("q_learning", Settings, settings | {"max_positions": max_positions})
    game = QPlay.of(env, seed, chosen.max_positions, chosen.fixed)
    if chosen.init is not None:
        game.table.start_from(policy_of(chosen.init))
    learner = QLearning(game, chosen, random.Random(seed))
    picture = ValuePicture(game.driver.env, game.table, opening, seed)

    # Points on the curve come closer together at first, when there is most to see.
    span = min(games, 20_000)
    tests = {ceil(span * (n / TESTS) ** 2) for n in range(1, TESTS + 1)} | {games}
    monitor = Monitor(
        "Q-learning",
        games,
        "games",
        show=show,
        picture=picture if picture.agent in game.learners else Curve.plot,
        checkpoints=chosen.checkpoints,
        callback=chosen.callback,
        snapshot=game.table.copy,
    )
    with monitor:
        for played in range(1, games + 1):
            learner.anneal(played, games)
            trajectories = game.play(learner.choose)
            for trajectory in trajectories:
                learner.learn(trajectory)
            met = (state for each in trajectories for state, _, _ in each.moves)
            game.index.look_ahead(met, played / games)
            if played in tests or (played > span and played % 5000 == 0):
                monitor.record(played, game.measure(games, learner.rng))
                if not monitor.running:
                    break
            elif played % 50 == 0 or chosen.checkpoints:
                monitor.advance(played)
    return monitor.result(game.table, score_in=None if chosen.fixed else game.driver.env)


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
