"""29 Memory."""

from typing import Any

import numpy as np

from marl_teach.checks.support.errands import CUES, STAKE, CoinToss, Errands, histories
from marl_teach.checks.support.formulas import require_result
from marl_teach.checks.support.tensors import on_arrays, outputs_of
from marl_teach.checks.support.watches import fresh_gradients
from marl_teach.grading import Mistake, exercise

STEPS, TOSS_STEPS, TOLERANCE = 4000, 500, 0.6


@exercise(
    points=2,
    minutes=6,
    hints=[
        "First move, and then observe: the likelihood is about the next state.",
        "`belief @ transitions` is the belief after the move. Multiply that by the likelihood, and "
        "divide by the sum.",
    ],
)
def bayes_filter(answer: Any) -> None:
    rng = np.random.default_rng(0)
    for states in [2, 2, 2, 3, 3, 5]:
        belief, *rows = rng.multinomial(10, rng.dirichlet([3] * states, states + 1)) / 10
        transitions, likelihood = np.array(rows), (rng.permutation(9)[:states] + 1) / 10
        right = belief @ transitions * likelihood
        weights = {
            "no-move": (belief * likelihood, "The state may change before it is observed."),
            "transposed": (
                transitions @ belief * likelihood,
                "A row of `transitions` is the state before, and a column is the state after.",
            ),
            "observed-first": (
                belief * likelihood @ transitions,
                "The observation is of the next state, so apply the transitions first.",
            ),
        }
        slips = {tag: (each / each.sum(), why) for tag, (each, why) in weights.items()}
        slips["not-normalised"] = right, "A belief adds up to 1. Divide by the total."
        given = {"belief": belief, "transitions": transitions, "likelihood": likelihood}
        require_result(answer, given, right / right.sum(), slips)


def _stacks(observations: np.ndarray, first: np.ndarray, frames: int, fill: int = 0) -> np.ndarray:
    stacks, window = [], [observations[0] * fill] * frames
    for observation, is_first in zip(observations, first, strict=True):
        window = [*([observation * fill] * frames if is_first else window)[1:], observation]
        stacks.append(window)
    return np.array(stacks)  # [time, frame, number]


@exercise(
    points=3,
    minutes=10,
    hints=[
        "Keep a list of the last `frames` observations. What happens to it where `first` is true?",
        "At a first step, fill the list with zeros. Then, at every step, drop its oldest entry, "
        "add the observation, and `np.concatenate` it.",
    ],
)
def stack_frames(answer: Any) -> None:
    rng = np.random.default_rng(1)
    for steps, size, frames in [(2, 1, 2), (4, 1, 2), (5, 2, 3), (3, 2, 1), (3, 1, 5), (12, 3, 4)]:
        observations = rng.integers(1, 10, (steps, size)) / 1
        first = np.isin(np.arange(steps), [0, int(rng.integers(2, max(steps, 3))), 7, 8])
        right = _stacks(observations, first, frames)
        stacks = {
            "across-episodes": (
                _stacks(observations, np.arange(steps) == 0, frames),
                "An episode's first stacks hold frames from the episode before.",
            ),
            "newest-first": (right[:, ::-1], "The oldest frame comes first."),
            "repeats-first": (
                _stacks(observations, first, frames, fill=1),
                "Some libraries repeat the first frame. Here, use zeros for what came before it.",
            ),
        }
        slips = {tag: (each.reshape(steps, -1), why) for tag, (each, why) in stacks.items()}
        given = {"observations": observations, "first": first, "frames": frames}
        require_result(answer, given, right.reshape(steps, -1), slips)


class _Halving:
    """A recurrent cell that is simple enough to work by hand, on arrays or on tensors."""

    def __call__(self, inputs: Any, hidden: Any) -> Any:
        return hidden / 2 + inputs.sum(-1)[..., None]

    def __repr__(self) -> str:
        return "lambda x, h: h / 2 + x.sum(-1, keepdim=True)"


def _unrolled(inputs: Any, hidden: Any, first: Any) -> np.ndarray:
    states = []
    for now, is_first in zip(inputs, first, strict=True):
        hidden = _Halving()(now, hidden * ~is_first[:, None])
        states.append(hidden)
    return np.array(states)


@exercise(
    points=3,
    minutes=12,
    hints=[
        "Loop over time. In each step, first clear the rows that start an episode, and then call "
        "the cell.",
        "`hidden * ~first[t][:, None]` clears those rows, and changes nothing in place. Collect "
        "the states in a list, and `torch.stack` it.",
    ],
)
def unroll_memory(answer: Any) -> None:
    import torch

    rng = np.random.default_rng(2)
    for steps, rows, size in [(3, 1, 1)] * 4 + [(3, 2, 1)] * 4 + [(4, 2, 2), (6, 3, 4)] * 2:
        inputs = rng.integers(1, 5, (steps, rows, 1 + size // 2)) / 1
        hidden, first = 4.0 * rng.integers(1, 5, (rows, size)), rng.random((steps, rows)) < 0.35
        first[1, 0] = True
        late = np.vstack([np.zeros((1, rows), bool), first[:-1]])
        slips = {
            "never-cleared": (
                _unrolled(inputs, hidden, first & False),
                "Memory is carried from one episode into the next. Use `first`.",
            ),
            "cleared-late": (
                _unrolled(inputs, hidden, late),
                "Clear the state before the cell reads an episode's first input.",
            ),
            "starts-at-zero": (
                _unrolled(inputs, 0 * hidden, first),
                "A row may begin in the middle of an episode. Start from the `hidden` given.",
            ),
            "clears-all": (
                _unrolled(inputs, hidden, first | first.any(axis=1, keepdims=True)),
                "Clear only the rows that start an episode. The others go on.",
            ),
        }
        given = {"cell": _Halving(), "inputs": inputs, "hidden": hidden, "first": first}
        require_result(on_arrays(answer), given, _unrolled(inputs, hidden, first), slips)

    ones = torch.ones(3, 1, 1, requires_grad=True)
    last = answer(_Halving(), ones, torch.zeros(1, 1), torch.zeros(3, 1, dtype=torch.bool))[-1]
    if getattr(last, "requires_grad", False):
        last.sum().backward()
    if ones.grad is None or not ones.grad.all():
        raise Mistake(
            "The numbers are right, but the last state has no gradient with respect to the first "
            "input, so a network could not learn to remember. Do not detach the state.",
            tag="detached",
            credit=0.5,
        )


def _values(game: Errands, networks: Any, length: int) -> np.ndarray:
    """The agents' Q-values along every history of this length: [agent, time, cue, action]."""
    try:
        by_agent = dict(zip(game.possible_agents, networks, strict=True))
    except (TypeError, ValueError):
        raise Mistake("Return a list with a network for each agent.", tag="no-network") from None
    seen, values = histories(length), []
    for agent, network in by_agent.items():
        name = f"{agent}'s network"
        values.append(outputs_of(name, network, [seen], (length, CUES, CUES)))
        part = outputs_of(name, network, [seen[:2, 1:]], (2, CUES - 1, CUES))
        if abs(part - values[-1][:2, 1:]).max() > 1e-3:
            raise Mistake(
                f"The values that {name} gives a step depend on other episodes, on later steps or "
                "on an earlier call. Time is the first axis, and each call starts from zeros.",
                tag="leaks",
            )
    return np.array(values)


def _fault(game: Errands, q: np.ndarray, gamma: float) -> tuple[str, str] | None:
    """The tag and the description of what is wrong with these values, if anything is."""
    length, last = q.shape[1], q[:, -1]
    if np.ptp(last, axis=1).max() < 1e-6:
        return "no-memory", (
            "the last step's values are the same after every cue. Does the hidden state get from "
            "one step to the next?"
        )
    for seat, cue in np.argwhere(last.argmax(axis=2) != game.right):
        return "wrong-action", (
            f"after cue {cue}, agent_{seat} ends with action {last[seat, cue].argmax()} and not "
            f"{game.right[seat][cue]}. Does it explore? Does the gradient reach back to the first "
            "step? Do the values and the targets have the same shape?"
        )
    best = q.max(axis=3)
    team = best[0][:, :, None] + best[1][:, None, :]  # [time, one's cue, the other's]
    first = np.mean([2 * gamma ** (each - 1) for each in game.lengths])
    if abs(team[-1] - 2).max() > TOLERANCE:
        worst = team[-1].flat[abs(team[-1] - 2).argmax()]
        return "last-step", (
            f"the best joint action of the last step is valued at {worst:.2f}, though it pays 2. "
            "Its target is the team's reward, counted once, and nothing follows it. It is the "
            "sum of the agents' values that should meet that target."
        )
    if abs(team[0] - first).max() > TOLERANCE:
        worst = team[0].flat[abs(team[0] - first).argmax()]
        return "first-step", (
            f"the first of {length} steps is valued at {worst:.2f} and not {first:.2f}. A target "
            "adds `gamma` times the sum of the agents' best values one step later, which depend "
            "on the whole history, from its first step."
        )
    return None


def _require_fixed_targets(answer: Any) -> None:
    """An answer that has learnt little in so few steps gives both values alike, and is accepted."""
    networks = answer(CoinToss(TOSS_STEPS), TOSS_STEPS, 0.9)
    values = [outputs_of("a network", q, [CoinToss.histories], (2, 2, CUES)) for q in networks]
    won, lost = np.sum([each[1].max(axis=1) for each in values], axis=0)
    if lost - won > STAKE / 2:
        raise Mistake(
            f"In a game whose first step wins or loses {STAKE:g} by chance, the second step pays "
            f"nothing. But it is valued at {won:.1f} after a win and at {lost:.1f} after a loss. "
            "The loss has moved the targets towards the values of the step before. Detach them.",
            tag="gradient-in-target",
            credit=0.5,
        )


@exercise(
    points=6,
    minutes=35,
    hints=[
        "A network is an `nn.GRU` and an `nn.Linear`. The GRU takes `[time, episode, number]`, and "
        "returns a pair, whose first part has the hidden state of every step.",
        "Store an episode as tensors with time first. Its observations have one more step than its "
        "actions. `nn.utils.rnn.pad_sequence` joins episodes of different lengths, with zeros.",
        "Unroll once, for `q`. The played values come from `q[:-1]`, and the targets from `q[1:]`, "
        "detached. Pad a column of ones too, and multiply the errors by it to ignore the padding.",
    ],
    seconds=120,
)
def train_recurrent_vdn(answer: Any) -> None:
    for number, (lengths, gamma) in enumerate([((4,), 0.95), ((3, 4, 5), 0.4)]):
        game = Errands(number, STEPS, lengths)
        with fresh_gradients():
            networks = answer(game, STEPS, gamma)
        game.budget.require_play()
        for length in lengths:
            if fault := _fault(game, _values(game, networks, length), gamma):
                case = f"In game {number + 1}, with `gamma={gamma}` and {length} steps"
                message = f"{case}, {fault[1]}"
                raise Mistake(message, tag=fault[0], credit=0.5 * number)
        if number == 0:
            _require_fixed_targets(answer)
