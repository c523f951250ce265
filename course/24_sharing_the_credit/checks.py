"""24 Sharing the credit."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from marl_teach.checks.support.forks import STATES, Forks
from marl_teach.checks.support.formulas import require_result
from marl_teach.checks.support.tensors import against_exact, on_arrays, outputs_of
from marl_teach.checks.support.values import shown
from marl_teach.checks.support.watches import TargetWatch, fresh_gradients
from marl_teach.grading import Mistake, exercise

STEPS, TOLERANCE = 1200, 0.6


def _nearest_sum(payoffs: np.ndarray) -> np.ndarray:
    """The least-squares fit of a value for each agent's action."""
    joint = np.indices(payoffs.shape).reshape(payoffs.ndim, -1)
    one_hot = np.hstack([np.eye(n)[own] for n, own in zip(payoffs.shape, joint, strict=True)])
    return (one_hot @ np.linalg.lstsq(one_hot, payoffs.ravel())[0]).reshape(payoffs.shape)


@exercise(
    points=2,
    minutes=8,
    hints=[
        "For two agents it is the row's mean, plus the column's mean, minus the whole table's.",
        "`payoffs.mean(axis=others, keepdims=True)` takes a tuple of axes, and gives a shape that "
        "broadcasts against the table.",
    ],
)
def best_additive_fit(answer: Any) -> None:
    rng = np.random.default_rng(0)
    for shape in [(2, 2), (2, 3), (2, 2, 2), (3, 2, 4), (2, 3, 2, 2)]:
        payoffs = rng.integers(9, size=shape) / 1
        right, mean, agents = _nearest_sum(payoffs), payoffs.mean(), len(shape)
        slips = {
            "mean-too-often": (
                right + (agents - 1) * mean,
                "Each agent's means include the whole table's mean, so it is counted too often.",
            ),
            "two-agents": (
                right + (agents - 2) * mean,
                "That suits two agents. Take the whole table's mean from every agent's means.",
            ),
            "not-effects": (
                right + agents * mean,
                "A main effect is the action's mean minus the whole table's.",
            ),
            "no-mean": (right - mean, "Those are the main effects. Add the whole table's mean."),
        }
        advice = "An action's mean payoff is over all the other agents' axes at once."
        require_result(answer, {"payoffs": payoffs}, right, slips, advice=advice)


def _tables() -> Iterator[np.ndarray]:
    rng = np.random.default_rng(1)
    for shape in [(2, 2)] * 30 + [(2, 3), (3, 2), (3, 3), (4, 5), (12, 12)] * 8:
        table = rng.integers(3, size=shape).cumsum(0).cumsum(1)
        if rng.random() < 0.6:
            table[tuple(rng.integers(shape))] += rng.choice([-3, 3])
        yield rng.permutation(rng.permutation(table), axis=1) / 1


def _has_an_order(table: np.ndarray) -> bool:
    return all((a >= b).all() or (a <= b).all() for a, b in combinations(table, 2))


def _why_no_order_is_found(answer: Any, table: np.ndarray) -> tuple[str, str]:
    """Ask again about the table with its ties broken, and then with it sorted too."""
    rows, columns = table.sum(axis=1).argsort(), table.sum(axis=0).argsort()
    untied = table + (rows.argsort()[:, None] + columns.argsort())
    if answer(untied.copy()):
        return "ties", "There is an order. Equal payoffs are fine, so one cell cannot rank a row."
    if answer(untied[rows][:, columns]):
        return "order", "You may reorder both the rows and the columns."
    return "wrong", f"In the order `{shown(table[rows][:, columns])}`, the payoffs never fall."


@exercise(
    points=2,
    minutes=10,
    hints=[
        "Take any two rows. What must be true of them, if one is to go above the other?",
        "If an order exists, sorting the rows by their sums finds it. So too for the columns.",
    ],
)
def is_monotonic_game(answer: Any) -> None:
    for table in _tables():
        rows, columns = _has_an_order(table), _has_an_order(table.T)
        right, got = rows and columns, answer(table.copy())
        if isinstance(got, bool | np.bool_) and got == right:
            continue
        if not isinstance(got, bool | np.bool_):
            tag, advice = "not-a-bool", "Return `True` or `False`."
        elif not right:
            tag = "one-agent" if rows or columns else "wrong"
            advice = f"Which {'column' if rows else 'row'} is better depends on the other agent."
        else:
            tag, advice = _why_no_order_is_found(answer, table)
        message = f"For `{shown(table)}` the result is wrong. {advice}"
        raise Mistake(message, tag=tag, expected=right, got=got)


def _require_no_fall(q: np.ndarray, agent: int, total: np.ndarray, rise: np.ndarray) -> None:
    """`rise` is what the team's value, `total`, gains when 1 is added to this agent's."""
    row = rise.argmin()
    if rise[row] < -1e-4 * (1 + abs(total).max()):
        values = q[row].astype(float).round(2).tolist()
        raise Mistake(
            f"The mixer is not monotonic. With Q-values `{values}`, adding 1 to agent "
            f"{agent}'s lowers the team's by {-rise[row]:.2g}. Both layers' weights need `abs`, "
            "after the hypernetwork has made them. The Q-values themselves do not.",
            tag="not-monotonic",
        )


def _terms_in(mixer: Any, agents: int, state: np.ndarray) -> set[str]:
    """Which of b1, W2 and b2 a mixer has, by what its parameters do as the Q-values grow.

    Those of W1 do nothing where the Q-values are 0. Of the rest, b2's always have the same effect,
    W2's have one that grows without limit, and b1's have one that changes and then levels off.
    """
    import torch

    parameters = [each for each in mixer.parameters() if each.requires_grad]
    totals, gradients = [], []
    for q in (0.0, -1e3, 1e3, 1e4):
        total = mixer(torch.full((1, agents), q), torch.tensor(state[None]).float()).sum()
        if not (parameters and total.requires_grad):
            return set()
        parts = torch.autograd.grad(total, parameters, materialize_grads=True)
        gradients.append(torch.cat([part.flatten() for part in parts]).numpy())
        totals.append(total.item())
    effects = np.array(gradients)[:, gradients[0] != 0]  # [q, parameter]
    is_steady = np.isclose(effects, effects[0], rtol=1e-4, atol=0).all(axis=0)
    levels_off = abs(effects[3]) <= 3 * abs(effects[2])
    is_bounded = totals[3] - totals[0] < 3 * (totals[2] - totals[0])  # then W2's effect is, too
    found = {"b1": not is_steady.all(), "b2": is_steady.any()}
    found["W2"] = is_bounded or not levels_off.all()
    return {term for term, is_there in found.items() if is_there}


def _require_every_term(terms: set[str]) -> None:
    for term, tag, problem in [
        ("b1", "no-first-bias", "Where all the Q-values are 0, the hidden units are always 0"),
        ("W2", "no-second-layer", "The hidden units are added up with no weights"),
        ("b2", "no-last-bias", "No parameter moves the team's value equally for all Q-values"),
    ]:
        if term not in terms:
            raise Mistake(f"{problem}, so the formula's {term} is missing.", tag=tag, credit=0.5)


@exercise(
    points=4,
    minutes=15,
    hints=[
        "Make four `nn.Linear` layers that read the state, one for each of W1, b1, W2 and b2. "
        "W1's has `agents * hidden` outputs.",
        "Reshape W1 to `[batch, agent, hidden]`. Then `(q_values[:, :, None] * w1).sum(dim=1)` "
        "multiplies each row by its own matrix.",
        "Take `.abs()` of both W1 and W2. When you add b2, both terms must be `[batch]`.",
    ],
)
def StateMixer(answer: Any) -> None:
    import torch

    rng = np.random.default_rng(2)
    bends = reads_state = weighs_agents = False
    terms: set[str] = set()
    for agents, size in [(2, 3), (3, 2), (5, 4)] * 3:
        mixer = answer(agents, size)
        if not isinstance(mixer, torch.nn.Module):
            raise Mistake("`StateMixer` must inherit from `nn.Module`.", tag="no-network")
        for parameter in mixer.parameters():
            parameter.data.normal_(0, 0.7)

        def mix(q: np.ndarray, states: np.ndarray, mixer: Any = mixer) -> np.ndarray:
            return outputs_of("the mixer", mixer, [q, states], (len(q),))

        q, states = rng.normal(0, 2, (50, agents)).round(1), rng.normal(size=(50, size)).round(1)
        total = mix(q, states)
        rounding = 1e-4 * (1 + abs(total).max())
        if abs(mix(q[:1], states[:1]) - total[:1]) > rounding:
            message = "A row's result depends on the other rows. Which axis did you sum over?"
            raise Mistake(message, tag="mixes-rows")
        weighs_agents |= abs(mix(np.roll(q, 1, axis=1), states) - total).max() > rounding
        terms |= _terms_in(mixer, agents, states[0])
        for agent, step in enumerate(np.eye(agents)):
            rise = mix(q + step, states) - total
            _require_no_fall(q, agent, total, rise)
            bends |= abs(rise - (total - mix(q - step, states))).max() > rounding
            reads_state |= abs(mix(q + step, -states) - mix(q, -states) - rise).max() > rounding
    if not bends:
        raise Mistake(
            "The team's value is a straight line in each agent's, so this is only a weighted sum. "
            "Put an ELU between the two layers.",
            tag="linear",
        )
    if not reads_state:
        raise Mistake(
            "An agent counts for the same in every state. Compute the weights from `states`, by "
            "layers that are attributes of the module.",
            tag="ignores-state",
        )
    if not weighs_agents:
        message = "All the agents always count the same. W1 needs a row of weights for each."
        raise Mistake(message, tag="equal-agents")
    _require_every_term(terms)


class _BentMixer:
    """A monotonic mixer that is simple enough to work by hand, on arrays or on tensors."""

    def __call__(self, q_values: Any, states: Any) -> Any:
        total = q_values.sum(-1)
        return total + total.clip(min=0) + states[..., 0]

    def __repr__(self) -> str:
        return "lambda q, s: q.sum(-1) + q.sum(-1).relu() + s[:, 0]"


@exercise(
    points=2,
    minutes=8,
    hints=[
        "The mixer is monotonic, so the best joint action is each agent's own best legal one.",
        "Mask with `-torch.inf`, take the maximum over the action axis, mix, and only then "
        "remove the future of the rows that have terminated.",
    ],
)
def team_td_targets(answer: Any) -> None:
    rng, mixer = np.random.default_rng(3), _BentMixer()
    for shape in [(1, 2, 2)] * 20 + [(2, 2, 3), (4, 3, 2), (6, 4, 5)] * 2:
        gamma = 0.75 if shape[0] > 2 else 0.5
        rewards, q = rng.integers(4, size=shape[0]) / 1, rng.integers(-5, 5, shape) / 1
        masks = rng.permuted((rng.random(shape) < 0.5) | (np.arange(shape[2]) == 0), axis=2)
        states, ended = rng.integers(1, 5, (shape[0], 1)) / 1, rng.random(shape[0]) < 0.3
        best, mix = np.where(masks, q, -np.inf).max(2), partial(mixer, states=states)
        futures = {
            "past-the-end": (mix(best), "After `terminated` there is only the reward."),
            "zeros-mixed": (
                mix(best * ~ended[:, None]),
                "The mixer makes something even of zeros. Apply the ending after mixing.",
            ),
            "illegal-max": (mix(q.max(2)) * ~ended, "Each agent's action must be legal."),
            "mask-times": (
                mix((q * masks).max(2)) * ~ended,
                "Times the mask, an illegal action is worth 0, which beats any negative value.",
            ),
            "summed": (best.sum(1) * ~ended, "That is VDN's target. Use the mixer."),
            "fixed-discount": (mix(best) * ~ended * 0.5 / gamma, "Use the `gamma` that is given."),
        }
        slips = {tag: (rewards + gamma * ahead, why) for tag, (ahead, why) in futures.items()}
        given: dict[str, Any] = {"rewards": rewards, "next_q": q, "next_masks": masks}
        given |= {"next_states": states, "terminated": ended, "mixer": mixer, "gamma": gamma}
        require_result(on_arrays(answer), given, rewards + gamma * mix(best) * ~ended, slips)


def _team_values(game: Forks, trained: Any) -> tuple[np.ndarray, np.ndarray]:
    """Q_tot[state, each agent's action], and the agents' own values[state, agent, action]."""
    agents, states = len(game.possible_agents), np.eye(len(STATES))
    try:
        networks, mixer = trained
        by_agent = dict(zip(game.possible_agents, networks, strict=True))
    except (TypeError, ValueError):
        message = "Return `(networks, mixer)`, with one network in the list for each agent."
        raise Mistake(message, tag="no-network") from None
    own = np.stack(
        [outputs_of(f"{a}'s network", q, [states], (len(STATES), 2)) for a, q in by_agent.items()],
        1,
    )
    state, *joint = np.indices(game.payoffs.shape).reshape(1 + agents, -1)
    played = np.stack([own[state, n, actions] for n, actions in enumerate(joint)], 1)
    total = outputs_of("the mixer", mixer, [played, states[state]], state.shape)
    _require_a_qmix_mixer(mixer, played, states[state])
    return total.reshape(game.payoffs.shape), own


def _require_a_qmix_mixer(mixer: Any, played: np.ndarray, states: np.ndarray) -> None:
    """It must be monotonic, at the agents' values and around them, and must read the state."""
    q, states = np.tile(played, (20, 1)), np.tile(states, (20, 1))
    q[len(played) :] += np.random.default_rng(0).normal(0, 3, q[len(played) :].shape)

    def mix(q: np.ndarray, states: np.ndarray) -> np.ndarray:
        return outputs_of("the mixer", mixer, [q, states], (len(q),))

    total = mix(q, states)
    for agent, step in enumerate(np.eye(q.shape[1])):
        _require_no_fall(q, agent, total, mix(q + step, states) - total)
    if (mix(q, np.roll(states, 1, axis=1)) == total).all():
        message = "The mixer gives the same values in every state. Compute its weights from it."
        raise Mistake(message, tag="ignores-state")


def _likely_bug(game: Forks, total: np.ndarray, gamma: float) -> tuple[str, str]:
    """Read from the tables first, since the start's values are built on theirs."""
    tables, start = game.payoffs[1:], total[0].reshape(2, -1).mean(axis=1)
    if abs(total[1:] / len(game.possible_agents) - tables).max() < TOLERANCE:
        return "summed-rewards", "Everybody is paid the team's reward. Take one, and not their sum."
    if (total[1:] - tables).mean() > 2 * TOLERANCE:
        return (
            "past-the-end",
            "The last step is worth more than it pays. Nothing follows an ending.",
        )
    if abs(total[1:] - [_nearest_sum(table) for table in tables]).max() < TOLERANCE:
        return "additive", (
            "Your tables are the best that a sum can do. Can the mixer bend, and are its "
            "parameters in the optimiser?"
        )
    if abs(total[1:] - tables).max() > TOLERANCE:
        return "wrong", (
            "This is the last step, whose target is just the reward. Is exploration uniform? Is "
            "every parameter in the optimiser? Do the values and targets have the same shape?"
        )
    if abs(start - gamma * tables.reshape(2, -1).mean(axis=1)).max() < TOLERANCE:
        return "on-policy", "The start has the value of random play. Take each agent's `max`."
    return "first-step", (
        "The last step is right, so the mistake is in the first step's target. That is `gamma` "
        "times the mix of each agent's best next value, with the next state, by target networks "
        "that are updated regularly."
    )


@exercise(
    points=6,
    minutes=30,
    hints=[
        "Start from your DQN. A transition has every agent's observation and action, and the state "
        "before and after. Read the next state before you reset.",
        "Gather each agent's value of its own action, stack them into `[batch, agent]`, and mix. "
        "The loss is the squared gap between that and the target of exercise 4.",
        "`torch.optim.Adam([*networks.parameters(), *mixer.parameters()])` needs the networks in "
        "an `nn.ModuleList`. `copy.deepcopy((networks, mixer))` freezes them all.",
    ],
    seconds=120,
)
def train_qmix(answer: Any) -> None:
    for number, (agents, gamma) in enumerate([(2, 0.9), (3, 0.7)]):
        game = Forks(number, STEPS, agents)
        with fresh_gradients(), TargetWatch() as watch:
            trained = answer(game, STEPS, gamma)
        (total, own), exact = _team_values(game, trained), game.solve(gamma)
        game.budget.require_play()
        errors = abs(total - exact)
        if errors.max() > TOLERANCE:
            if errors[1:].max() > TOLERANCE:
                errors[0] = 0  # show the cause, and not what follows from it
            worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
            tag, advice = _likely_bug(game, total, gamma)
            raise Mistake(
                f"With {agents} agents and `gamma={gamma}`, at {STATES[worst[0]]}, the value of "
                f"the joint action {worst[1:]} is wrong by {errors.max():.2f}. {advice}",
                tag=tag,
                expected=round(float(exact[worst]), 2),
                got=round(float(total[worst]), 2),
                picture=against_exact(total.ravel(), exact.ravel(), TOLERANCE),
                credit=0.5 * number,
            )
        for name, values, greedy in zip(STATES, exact, own.argmax(axis=2).tolist(), strict=True):
            if values[tuple(greedy)] < values.max():
                raise Mistake(
                    f"With {agents} agents the team's values are right, but at {name} the agents' "
                    f"own best actions, {greedy}, are not the team's.",
                    tag="not-greedy",
                    credit=0.5 * number,
                )
        watch.require_target_network()
