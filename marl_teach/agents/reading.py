"""For an agent that was given no game: reading tic-tac-toe or Connect Four from an observation."""

import random
from contextlib import suppress
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from marl_teach.agents.choosing import NO_MOVE
from marl_teach.agents.simulator import Simulator
from marl_teach.arena.driver import notes_on
from marl_teach.envs.base.turn import current_turn
from marl_teach.envs.boards import ConnectFourPosition, Position, TicTacToePosition, read_position
from marl_teach.envs.offers import offers_its_state, own_state, without_checks

BOARDS = (TicTacToePosition, ConnectFourPosition)


def position_to_play(observation: Any) -> Position:
    """The position in an observation, which must still have a move to make."""
    position = read_position(observation)
    if position.outcome() is not None:
        raise ValueError(NO_MOVE)
    return position


def refuse_a_lookalike(name: str) -> None:
    """Stop the search called `name`, if the game being played only looks like one of the two."""
    turn = current_turn.get()
    if turn is None or not isinstance(turn.env, AECEnv):
        return
    env, notes = turn.env, notes_on(turn.env)
    if "keeps the rules" not in notes:
        notes["keeps the rules"] = True  # unless it can be copied, and shown not to
        with suppress(Exception):
            notes["keeps the rules"] = _is_the_board_itself(env) or _plays_as_it_looks(env)
    if not notes["keeps the rules"]:
        raise ValueError(
            f"{type(env.unwrapped).__name__} looks like tic-tac-toe or Connect Four, but its rules "
            f"differ, so {name} would be playing the wrong game. Give it this one: "
            f"agents.{name}(game=env)."
        )


def _is_the_board_itself(env: Any) -> bool:
    """Whether it offers the state of one of the two, and not of a subclass with other rules."""
    return offers_its_state(env) and type(own_state(env)) in BOARDS


def _plays_as_it_looks(env: Any, games: int = 20) -> bool:
    """Whether random games on a copy go as they would on the board that its observations show."""
    simulator, rng = Simulator(without_checks(env)), random.Random(0)
    with simulator.running(0):
        for seed in range(games):
            state, margin = simulator.new_game(seed), 0.0
            try:
                position = read_position(state.observation())
            except ValueError:
                return True  # it looks like neither, so a policy is translating for the search
            first = state.player()
            while not state.is_over():
                if position.outcome() is not None or read_position(state.observation()) != position:
                    return False
                moves = [move for move in state.moves() if move in position.moves()]
                if not moves:
                    return False
                mover, move = state.player(), rng.choice(moves)
                state, position = state.play(move), position.play(move)
                margin += 2 * state.rewards()[first] - sum(state.rewards())
            outcome = position.outcome()
            if outcome is None or (outcome and np.sign(margin) != (1 if mover == first else -1)):
                return False
    return True
