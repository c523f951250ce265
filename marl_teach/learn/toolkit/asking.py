"""Finding out what strategy a policy plays, by asking it about every decision in a game.

A policy may remember, so before a question it is reset and shown the turns that lead there.
A *choice* is a place in the list of a question's legal actions.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from marl_teach.agents.choosing import Sampling
from marl_teach.arena.actions import copy_of, why_illegal
from marl_teach.arena.driver import Agent
from marl_teach.arena.policies import Policies, PolicyError, name_of, require_policy, reset_policy
from marl_teach.envs.base.turn import Turn, current_turn
from marl_teach.learn.toolkit.game_tree import START, GameTree, Seat
from marl_teach.learn.toolkit.mixture import Mixture, name_for
from marl_teach.learn.toolkit.tables import Columns, hashable
from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.blame import explain
from marl_teach.runtime.notebook import progress_bar

CALLS = 24_000  # shared among the decisions, to see whether a policy always answers in one way
RESET_COSTS = 5  # as much time as so many calls
MOST_REPLAYS = 2_000  # of one history, for a policy to make the choices in it by chance
CHECKS = 300  # episodes, to see that a policy with a memory plays as it was read
ESTIMATE = (
    "Or pass samples=1000, to estimate from that many calls for each decision: the noise makes a "
    "policy look more exploitable than it is."
)


class Question:
    """One decision, among the actions that have these `numbers`. An error says `where` it is."""

    def __init__(
        self, agent: Agent, observation: Any, columns: Columns, numbers: Sequence[int], where: Any
    ) -> None:
        self.agent, self.observation, self.where = agent, observation, where
        self.columns, self.numbers, self.mask = columns, numbers, columns.mask(numbers)
        self.legal = [columns.name(number) for number in numbers]


History = Sequence[tuple[Question, int]]  # an agent's earlier turns, each with its choice


def by_agent(policies: Policies, agents: Sequence[Agent]) -> list[Any]:
    """Each agent's policy, or None for random play."""
    given = dict(policies) if isinstance(policies, Mapping) else dict.fromkeys(agents, policies)
    for agent, policy in given.items():
        require_policy(policy)
        if agent not in agents:
            raise ValueError(f"There is a policy for {agent!r}, but the agents are {list(agents)}.")
    return [given.get(agent) for agent in agents]


def read_strategies(
    env: Any, tree: GameTree, policies: Policies, samples: int | None = None
) -> list[np.ndarray]:
    """Each seat's strategy, wherever its own play can lead."""
    decisions = sum(len(seat.sets) for seat in tree.seats)

    def read(seat: Seat, policy: Any, agent: Agent) -> np.ndarray:
        if policy is None:
            return seat.uniform
        if not isinstance(policy, Mixture):
            return Asker(env, policy, samples, decisions).strategy(seat, agent)
        weights, members = policy.drawn_by(agent)
        return seat.mix([read(seat, each, name_for(each, agent)) for each in members], weights)

    seated = zip(tree.seats, by_agent(policies, [seat.agent for seat in tree.seats]), strict=True)
    return [read(seat, policy, seat.agent) for seat, policy in seated]


class Asker:
    """Puts questions to one policy. There will be about so many `decisions`.

    A policy with no `probabilities` is called `samples` times for each. Without `samples` it must
    not choose at random: a best response would exploit the noise of the count, and so overstate
    what can be gained.
    """

    def __init__(self, env: Any, policy: Any, samples: int | None, decisions: int) -> None:
        self.env, self.policy, self.calls = env, policy, CALLS // max(1, decisions)
        self.samples = samples if samples is None else require_count("samples", samples)
        self.states_probabilities = hasattr(policy, "probabilities")
        resets_only_its_dice = getattr(type(policy), "reset", None) is Sampling.reset
        says_not = not all(getattr(policy, name, True) for name in ("has_memory", "recurrent"))
        self.may_remember = not (says_not or resets_only_its_dice)
        self.resets = self.may_remember and callable(getattr(policy, "reset", None))
        # Whether it can be told what it played, so that it is never asked to choose.
        self.follows = self.states_probabilities and callable(getattr(policy, "follow", None))
        self._episode: object = None
        self._seeds = random.Random(0)
        reset_policy(policy, 0)

    def strategy(self, seat: Seat, agent: Agent) -> np.ndarray:
        """The policy in every information set that its own play can reach."""
        if self.follows or not (self.resets and self.states_probabilities):
            return self._read(seat, agent, 1)
        # It cannot be told what it played, so a history is replayed until it plays that by chance.
        # Where it does not, the answer is still right if it remembers only what it has seen.
        with suppress(PolicyError):
            strategy = self._read(seat, agent, max(1, self.calls // RESET_COSTS))
            if self._plays(strategy, seat, agent):
                return strategy
        strategy = self._read(seat, agent, MOST_REPLAYS)
        if self._plays(strategy, seat, agent):
            return strategy
        if not self.samples:
            raise PolicyError(
                f"The probabilities of {name_of(self.policy)} depend on more than what {agent} has "
                "seen and done, or on choices too rare to replay. For the second, give it a method "
                f"follow(observation, agent, action), which tells it what it played. {ESTIMATE}"
            )
        self.states_probabilities = False
        return self._read(seat, agent, 1)

    def answer(self, question: Question, history: History | None = None, tries: int = 1) -> Any:
        """The probability of each choice: as the policy states it, or as counted."""
        choices = len(question.legal)
        if self.policy is None:
            return [1 / choices] * choices
        if self.states_probabilities:
            if history is not None and self.resets:
                any(self._replay(history) for _ in range(tries))
            return self._stated(question)

        # A plain function may have a policy with a memory inside it.
        history = history if self.may_remember else None
        cost = 1 if history is None else 2 + len(history) + RESET_COSTS * self.resets
        counts = Counter[int | None]()
        for _ in range(self.samples or max(3, self.calls // cost)):
            arrived = history is None or self._replay(history)
            counts[self._choice(question) if arrived else None] += 1
        if not self.samples and (len(counts) > 1 or None in counts):
            raise self._error(
                question,
                "chooses at random, so calling it cannot show its exact strategy. Give it a method "
                "probabilities(observation, agent) that returns {action: probability}. " + ESTIMATE,
            )
        total = counts.total() - counts[None]
        return [counts[choice] / total if total else 1 / choices for choice in range(choices)]

    def _read(self, seat: Seat, agent: Agent, tries: int) -> np.ndarray:
        strategy = np.zeros(seat.legal.shape)
        strategy[:, 0] = 1  # where its own play never leads, any answer will do
        reached: dict[int, History] = {START: []}  # by sequence
        with progress_bar(f"Asking {seat.agent}", len(seat.sets), "decisions", delay=3) as bar:
            for row, each in enumerate(seat.sets):
                bar.update()
                if each.parent not in reached:
                    continue
                question, history = _question(seat, row, agent), reached[each.parent]
                for choice, share in enumerate(self.answer(question, history, tries)):
                    strategy[row, choice] = share
                    if share > 0:
                        reached[row * seat.width + choice] = [*history, (question, choice)]
        return strategy

    def _plays(self, strategy: np.ndarray, seat: Seat, agent: Agent) -> bool:
        """Whether the policy states these probabilities in episodes of its own choosing."""
        children = defaultdict(list)
        for row, each in enumerate(seat.sets):
            children[each.parent].append(row)
        for _ in range(CHECKS):
            self._replay([])
            sequence = START
            while sequence in children:
                row = self._seeds.choice(children[sequence])
                question = _question(seat, row, agent)
                shares = self._stated(question)
                if np.abs(strategy[row, : len(shares)] - shares).max() > 1e-6:
                    return False
                sequence = row * seat.width + self._choice(question)
        return True

    def _replay(self, history: History) -> bool:
        """Begin an episode, and show the policy these turns. True if it made those choices."""
        self._episode, is_faithful = object(), True
        if self.resets:
            reset_policy(self.policy, None if self.follows else self._seeds.getrandbits(31))
        for question, choice in history:
            if self.follows:
                action = question.columns.action(question.numbers[choice])
                self._call(question, self.policy.follow, action)
            elif self._choice(question) != choice:
                is_faithful = False
                if not self.states_probabilities:
                    break
        return is_faithful

    def _stated(self, question: Question) -> list[float]:
        stated = self._call(question, self.policy.probabilities)
        try:
            shares = [float(stated.get(action, 0)) for action in question.legal]
            totals = sum(shares), sum(abs(share) for share in stated.values())
        except (AttributeError, TypeError, ValueError):
            shares, totals = [], (0, 0)
        if not all(math.isclose(total, 1, abs_tol=1e-4) for total in totals):
            raise self._error(
                question,
                f"gave the probabilities {stated!r:.120}. They must be {{action: probability}}, "
                f"with none negative, adding up to 1 over the legal actions {question.legal}.",
            )
        return [share / totals[0] for share in shares]

    def _choice(self, question: Question) -> int:
        action, legal = self._call(question, self.policy), question.legal
        if type(action) is int and action in legal:
            return legal.index(action)
        reason = why_illegal(question.columns.space, question.mask, action)
        if reason or hashable(action) not in legal:
            reason = reason or f"the legal actions are {legal!s:.200}."
            raise self._error(question, f"returned {action!r:.80}, but {reason}")
        return legal.index(hashable(action))

    def _call(self, question: Question, function: Callable[..., Any], *more: Any) -> Any:
        turn = Turn(self.env, question.agent, question.columns.space, question.mask, self._episode)
        token = current_turn.set(turn)
        try:
            return function(copy_of(question.observation), question.agent, *more)
        except Exception as error:
            raise self._error(question, f"raised {explain(error)}") from error
        finally:
            current_turn.reset(token)

    def _error(self, question: Question, problem: str) -> PolicyError:
        who = f"The policy for {question.agent} ({name_of(self.policy)})"
        return PolicyError(f"{who}, given {question.where!s:.200}, {problem}")


def _question(seat: Seat, row: int, agent: Agent) -> Question:
    each = seat.sets[row]
    where = seat.label(row) if each.name is None else each.name
    return Question(agent, each.observation, seat.columns, each.legal, where)
