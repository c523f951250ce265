"""01 The AEC loop."""

import itertools
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from marl_teach.arena.driver import drive
from marl_teach.arena.episode import record
from marl_teach.envs.coin_grab import CoinGrab
from marl_teach.envs.tictactoe import TicTacToe
from marl_teach.grading import Mistake, exercise


@exercise(
    points=1,
    minutes=2,
    hints=[
        "You want the positions of the ones, and not the ones themselves.",
        "`enumerate(mask)` gives each position with its value. So does `np.flatnonzero`.",
    ],
)
def legal_moves(answer: Any) -> None:
    rng = np.random.default_rng(0)
    small = [mask for n in (2, 3) for mask in itertools.product([1, 0], repeat=n)]
    for mask in [
        (1, 0, 0, 1),
        *small,
        *(rng.integers(2, size=n).tolist() for n in (7, 9, 9, 20, 50)),
    ]:
        expected = [action for action, allowed in enumerate(mask) if allowed]
        got = answer({"observation": np.zeros(1), "action_mask": np.array(mask, np.int8)})
        if got is None:
            tag, why = "no-return", "It returned `None`. Does it end with `return`?"
        elif not isinstance(got, list | tuple | np.ndarray) or np.ndim(got) != 1:
            tag, why = (
                "not-a-list",
                "Return one flat list. (`np.nonzero` returns a tuple of arrays.)",
            )
        elif list(got) == expected:
            continue
        elif list(got) in (list(mask), [1] * sum(mask)):
            tag, why = (
                "mask-values",
                "Those are the mask's values. The actions are their positions.",
            )
        elif list(got) == [action for action, allowed in enumerate(mask) if not allowed]:
            tag, why = "inverted", "Those are the illegal ones: 1 means allowed."
        else:
            tag, why = "wrong", "Action `n` is legal if `mask[n]` is 1. Count from 0."
        raise Mistake(f"The mask is `{list(mask)}`. {why}", tag=tag, expected=expected, got=got)


def _lean(observation: Any, agent: str) -> int:
    return int(observation[2] > 0)


class _Watched(gymnasium.Wrapper):
    """A CartPole, and a policy for it, that name each way of being driven wrongly."""

    def __init__(self, env: gymnasium.Env[Any, Any], seed: int) -> None:
        super().__init__(env)
        self._seed, self._ending = seed, ""
        self._latest: Any = None

    def seed(self, seed: int | None = None) -> None:
        raise Mistake("`env.seed` is gone. Give the seed to `reset`.", tag="old-seed")

    def reset(self, *unnamed: Any, seed: int | None = None, options: Any = None) -> Any:
        if unnamed:
            message = "Gymnasium takes the seed only by name: `env.reset(seed=seed)`."
            raise Mistake(message, tag="unnamed-seed")
        if seed != self._seed:
            raise Mistake(_UNSEEDED, tag="no-seed")
        self._latest, info = super().reset(seed=seed)
        return self._latest, info

    def policy(self, observation: Any, agent: str | None = None) -> int:
        if agent is None:
            message = 'A policy takes two arguments: `policy(observation, "agent")`.'
            raise Mistake(message, tag="no-agent")
        if isinstance(observation, tuple):
            raise Mistake(
                "The policy was given a tuple. `reset` returns two things now: "
                "`observation, info = env.reset(...)`.",
                tag="reset-pair",
            )
        if not np.array_equal(observation, self._latest):
            message = "The policy was not given the latest observation. Keep the one from `step`."
            raise Mistake(message, tag="stale-observation")
        return _lean(observation, agent)

    def step(self, action: Any) -> Any:
        if self._ending:
            raise Mistake(
                f"The episode was {self._ending}, but your loop took another step. "
                "It must stop when either flag is set.",
                tag=f"ignores-{self._ending}",
            )
        result = super().step(action)
        self._latest = result[0]
        self._ending = "terminated" if result[2] else "truncated" if result[3] else ""
        return result


_UNSEEDED = "This is not the episode that was asked for. Start with `env.reset(seed=seed)`."


@exercise(
    points=2,
    minutes=4,
    forbid=[record],
    hints=[
        "Three lines need to change. The table at the end of the lesson has them all.",
        "`reset` takes the seed and returns two values. `step` returns five.",
        "Set `done = terminated or truncated`.",
    ],
)
def gym_return(answer: Any) -> None:
    for seed, limit in [(0, 500), (1, 5), (2, 500), (3, 20), (4, 500)]:
        env = gymnasium.make("CartPole-v1", max_episode_steps=limit)
        env = gymnasium.wrappers.TransformReward(env, lambda reward: 0.5 * float(reward))
        expected = record(env, _lean, seed).returns["agent"]
        watched = _Watched(env, seed)
        got = answer(watched, watched.policy, seed)
        if not isinstance(got, int | float | np.number) or not np.isclose(got, expected):
            raise Mistake(
                f"On a CartPole that pays 0.5 a step, with seed {seed}, the total is wrong. "
                "Add up the reward of every step, the last included.",
                expected=expected,
                got=got,
            )


class _Turn(NamedTuple):
    agent: str
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    action: int | None


def _policy(salt: int) -> Any:
    """A policy that looks random, but always answers the same observation in the same way."""

    def some_policy(observation: Any, agent: str) -> int:
        legal = np.flatnonzero(observation["action_mask"]).tolist() or [0]
        return legal[
            zlib.crc32(observation["observation"].tobytes() + agent.encode(), salt)
            // 7
            % len(legal)
        ]

    return some_policy


def _games() -> Iterator[tuple[Any, int]]:
    yield TicTacToe(), 3
    for turns, seed in itertools.product([2, 4, 9], range(8)):
        yield CoinGrab(max_turns=turns), seed
    yield from ((TicTacToe(), seed) for seed in range(6))


def _turns(env: Any, policies: dict[str, Any], seed: int) -> list[_Turn]:
    driver, turns = drive(env, retire=False), []
    driver.reset(seed)
    while driver.acting:
        agent = driver.acting[0]
        observation, reward, terminated, truncated, _ = env.last()
        action = None if terminated or truncated else policies[agent](observation, agent)
        turns.append(_Turn(agent, observation, reward, terminated, truncated, action))
        driver.step(action)
    return turns


def _attempt(answer: Any, env: Any, policy: Any, seed: int, *more: Any, whole: bool = True) -> Any:
    """Call an answer, and name the slips that any of the three loops can make."""
    seeds, reset, agent_iter = [], env.reset, env.agent_iter

    def watched_iter(*args: Any, **kwargs: Any) -> Iterator[str]:
        for turn, agent in enumerate(agent_iter(*args, **kwargs)):
            if turn > 1000:  # far more than any of these games has
                raise Mistake(
                    f"It is `{agent}`'s turn for ever. Every pass through the loop must call "
                    "`step`, and for a finished agent that is `env.step(None)`.",
                    tag="never-steps",
                )
            yield agent

    env.agent_iter = watched_iter
    env.reset = lambda seed=None, options=None: (seeds.append(seed), reset(seed))[1]  # type: ignore[func-returns-value]
    try:
        got = answer(env, policy, seed, *more)
    except ValueError as error:
        if "step(None)" not in str(error):
            raise
        flag = "truncated" if env.truncations[env.agent_selection] else "terminated"
        raise Mistake(
            f"`{env.agent_selection}` was {flag}, and your loop gave it a real action. "
            "When either flag is set, the action must be `None`.",
            tag=f"ignores-{flag}",
        ) from None
    finally:
        del env.reset, env.agent_iter
    if seeds[-1:] != [seed]:
        raise Mistake(_UNSEEDED, tag="no-seed")
    if whole and env.agents:
        raise Mistake(
            f"Your loop stopped while `{env.agents}` were still in the game. One agent's ending is "
            "not everybody's: let `agent_iter` run out, with no `break`.",
            tag="stops-early",
        )
    return got


def _case(env: Any, seed: int) -> str:
    limit = f"max_turns={env.max_turns}" if isinstance(env, CoinGrab) else ""
    return f"In `{type(env).__name__}({limit})` with seed {seed}, replayed below,"


@exercise(
    points=3,
    minutes=6,
    forbid=[record, drive],
    hints=[
        "Start from the lesson's `narrate`, with a 0 for each of `env.possible_agents`.",
        "The reward from `last()` belongs to `agent`. Add it on every turn, even the closing one.",
    ],
)
def play_episode(answer: Any) -> None:
    for env, seed in _games():
        policies = {agent: _policy(seed + n) for n, agent in enumerate(env.possible_agents)}
        turns, episode = _turns(env, policies, seed), record(env, policies, seed)
        got = _attempt(answer, env, policies, seed)
        if isinstance(got, dict) and got == episode.returns:
            continue
        live = {
            a: sum(t.reward for t in turns if t.agent == a and t.action is not None)
            for a in policies
        }
        tag, why = (
            "wrong",
            (
                "Return a dict of all the agents. Read `last()` before `step`, add its reward "
                "to that agent's total, and let each agent use its own policy."
            ),
        )
        if isinstance(got, dict) and {**dict.fromkeys(policies, 0), **got} == live:
            tag, why = "skips-closing-turn", "A finished agent's closing turn has a reward too."
        elif isinstance(got, dict) and got == {turn.agent: turn.reward for turn in turns}:
            tag, why = (
                "last-reward-only",
                "You kept only each agent's last reward. Add them all up.",
            )
        message = f"{_case(env, seed)} the returns are wrong. {why}"
        raise Mistake(message, tag=tag, expected=episode.returns, got=got, episode=episode)


@exercise(
    points=2,
    minutes=5,
    hints=[
        "Each agent has exactly one turn on which `last()` sets a flag.",
        "Add to your list in the branch that plays `None`.",
    ],
)
def exit_order(answer: Any) -> None:
    for env, seed in _games():
        policy = _policy(seed)
        turns = _turns(env, dict.fromkeys(env.possible_agents, policy), seed)
        closing = [turn for turn in turns if turn.action is None]
        expected = [(t.agent, "terminated" if t.terminated else "truncated") for t in closing]
        got = _attempt(answer, env, policy, seed)
        is_pairs = isinstance(got, list | tuple) and all(isinstance(p, list | tuple) for p in got)
        pairs = [tuple(pair) for pair in got] if is_pairs else []
        if pairs == expected:
            continue
        tag, why = "wrong", "Return a list with one (name, reason) pair for each closing turn."
        if sorted(pairs) == sorted(expected):
            tag, why = "seat-order", "List the agents in the order of their closing turns."
        elif [pair[:1] for pair in pairs] == [pair[:1] for pair in expected]:
            tag, why = (
                "wrong-reason",
                "The order is right. Each reason is the name of the flag that is set.",
            )
        message = f"{_case(env, seed)} the list is wrong. {why}"
        raise Mistake(
            message, tag=tag, expected=expected, got=got, episode=record(env, policy, seed)
        )


@exercise(
    points=4,
    minutes=12,
    hints=[
        "When the learner acts, you know only the first two of the five things.",
        "Keep `(observation, action)` in a variable until the learner's next turn.",
        "On each of the learner's turns, the closing one too: first finish the waiting transition "
        "with what `last()` has just said, then start a new one.",
    ],
)
def collect_transitions(answer: Any) -> None:
    for env, seed in _games():
        policy = _policy(seed)
        turns = _turns(env, dict.fromkeys(env.possible_agents, policy), seed)
        for learner in env.possible_agents:
            got = _attempt(answer, env, policy, seed, learner, whole=False)
            if mistake := _compare([turn for turn in turns if turn.agent == learner], got):
                tag, why, shown = mistake
                message = f"{_case(env, seed)} with `{learner}` as the learner: {why}"
                raise Mistake(message, tag=tag, episode=record(env, policy, seed), **shown)


def _compare(mine: list[_Turn], got: Any) -> tuple[str, str, dict[str, Any]] | None:
    """The first thing wrong with a list of transitions: its tag, the words, and the values."""
    if not isinstance(got, list):
        return "wrong", f"return a list, and not a `{type(got).__name__}`.", {}
    if any(not isinstance(t, tuple | list) or len(t) != 5 or not np.isscalar(t[2]) for t in got):
        five = "(observation, action, reward, next_observation, terminated)"
        return "five-things", f"each transition must be `{five}`, in that order.", {}
    starts, ends = mine[:-1], mine[1:]
    if len(got) != len(starts):
        why = (
            "the count is wrong. There is one transition for each real action of the learner. "
            "The last is finished on its closing turn, which starts none of its own."
        )
        return "count", why, {"expected": len(starts), "got": len(got)}
    columns = [
        ("action", 1, [t.action for t in starts], "Keep the learner's own actions."),
        (
            "reward",
            2,
            [t.reward for t in ends],
            "An action's reward is what `last()` reports on the learner's next turn.",
        ),
        (
            "terminated",
            4,
            [t.terminated for t in ends],
            "Take it from the learner's next turn, and leave `truncated` out of it.",
        ),
    ]
    for name, index, expected, why in columns:
        if (values := [transition[index] for transition in got]) != expected:
            return name, f"`{name}` is wrong. {why}", {"expected": expected, "got": values}
    for name, index, source in [("observation", 0, starts), ("next_observation", 3, ends)]:
        for number, (transition, turn) in enumerate(zip(got, source, strict=True)):
            seen = transition[index]
            if not isinstance(seen, dict) or not np.array_equal(
                seen["observation"], turn.observation["observation"]
            ):
                when = "next turn, after the others have moved" if index else "turn, before it acts"
                why = (
                    f"`{name}` is wrong in transition {number}. "
                    f"It is the whole dict that `last()` gives on the learner's {when}."
                )
                return name, why, {}
    return None
