"""25 Critics and language."""

from collections.abc import Callable
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from marl_teach.checks.support.formulas import Slips, find_slip, require_result
from marl_teach.checks.support.values import alike
from marl_teach.checks.support.watches import TargetWatch, fresh_gradients
from marl_teach.grading import Mistake, exercise

NEAR = 0.25  # the root mean square distance from the equilibrium that counts as having found it


@exercise(
    points=2,
    minutes=8,
    hints=[
        "Take one meaning, m. It is understood if the sender says some word w, and the receiver "
        "then picks m. Add that up over the words.",
        "For one pair, `(sender @ receiver)[m, m]` is that sum. Weight it by `prior[m]`.",
        "`[[prior @ np.diag(s @ r) for r in receivers] for s in senders]`, as an array.",
    ],
)
def cross_play_table(answer: Any) -> None:
    rng = np.random.default_rng(25)

    def tenths(*shape: int) -> np.ndarray:
        return rng.multinomial(10, rng.dirichlet(np.ones(shape[-1]), shape[:-1])) / 10

    for speakers, hearers, meanings, words in [(1, 1, 2, 2)] * 3 + [(2, 2, 2, 2), (3, 4, 5, 7)] * 2:
        senders, receivers = tenths(speakers, meanings, words), tenths(hearers, words, meanings)
        prior = tenths(meanings)
        by_meaning = np.einsum("imw,jwm->ijm", senders, receivers)
        expected = by_meaning @ prior
        slips = {
            "no-prior": (by_meaning.mean(axis=2), "Weight each meaning by its `prior`."),
            "transposed": (expected.T, "Rows are senders, and columns are receivers."),
            "any-guess": (np.ones(expected.shape), "That counts every guess. Count the right one."),
        }
        arguments = {"senders": senders, "receivers": receivers, "prior": prior}
        require_result(answer, arguments, expected, slips)


def _tensor(values: Any, gradient: bool = False) -> Any:
    import torch

    return torch.tensor(values, dtype=torch.float32, requires_grad=gradient)


def _numbers(result: Any, shape: tuple[int, ...], advice: str = "") -> np.ndarray:
    """The answer's tensor as an array, if it has this shape."""
    import torch

    if not isinstance(result, torch.Tensor) or result.shape != shape:
        found = f"shape {tuple(result.shape)}" if isinstance(result, torch.Tensor) else result
        message = f"Return a tensor of shape {shape}. {advice}".strip()
        raise Mistake(message, tag="wrong-shape", got=found)
    return result.detach().double().numpy()


def _gradient(value: Any, of: Any) -> np.ndarray:
    """The gradient of one number, which is 0 where none gets through."""
    import torch

    if not value.requires_grad:
        return np.zeros(of.shape)
    return torch.autograd.grad(value, of, retain_graph=True, materialize_grads=True)[0].numpy()


def _require(got: np.ndarray, expected: np.ndarray, slips: Slips, problem: str) -> None:
    if not alike(got, expected, 1e-3):
        tag, advice = find_slip(got, slips) or ("wrong", "Compare your code with the formula.")
        raise Mistake(f"{problem} {advice}", tag=tag, expected=expected.round(3), got=got.round(3))


@exercise(
    points=3,
    minutes=12,
    hints=[
        "Make both: `soft`, the softmax, and `hard`, a one-hot of its largest entry.",
        "`x - x.detach()` is always 0, and yet it has the gradient of `x`.",
        "Return `hard + soft - soft.detach()`.",
    ],
)
def straight_through(answer: Any) -> None:
    rng = np.random.default_rng(25)

    def one_hot(scores: np.ndarray) -> np.ndarray:
        return np.eye(scores.shape[1])[scores.argmax(axis=1)]

    def softmax(scores: np.ndarray) -> np.ndarray:
        return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)

    def through_softmax(scores: np.ndarray, worth: np.ndarray) -> np.ndarray:
        p = softmax(scores)
        return p * (worth - (p * worth).sum(axis=1, keepdims=True))

    for shape, heat in product([(1, 3), (1, 3), (2, 3), (20, 5)], [1.0, 0.5, 2.0]):
        logits, worth = rng.normal(size=(2, *shape)).round(1)
        noise = rng.gumbel(size=shape).round(1) + 0.01 * np.arange(shape[1])  # so there are no ties
        scores, given = (logits + noise) / heat, _tensor(logits, gradient=True)
        result = answer(given * 1, _tensor(noise), heat)
        case = f"With `temperature={heat}` and logits of shape {shape}, "
        slips = {
            "soft": (softmax(scores), "That is the blurred draw. The value must be a one-hot."),
            "no-noise": (
                one_hot(logits),
                "Is the noise added? Do the softmax and the `argmax` each run along a row?",
            ),
        }
        _require(_numbers(result, shape), one_hot(scores), slips, f"{case}the value is wrong.")
        slips = {
            "no-gradient": (0 * logits, "None reaches the logits: `argmax` does not have one."),
            "no-temperature": (
                through_softmax(logits + noise, worth),
                "Divide by the temperature before the softmax.",
            ),
            "noise-not-divided": (
                through_softmax(logits / heat + noise, worth) / heat,
                "Add the noise first, and then divide.",
            ),
            "clean-softmax": (
                through_softmax(logits / heat, worth) / heat,
                "The softmax takes the noise too.",
            ),
            "identity": (worth, "It must pass through the softmax."),
        }
        got = _gradient((result * _tensor(worth)).sum(), given)
        problem = f"{case}the value is right, but its gradient is wrong."
        _require(got, through_softmax(scores, worth) / heat, slips, problem)


class _Networks:
    """Small random actors and a critic, in which every input matters, and steps to try them on."""

    def __init__(self, rng: np.random.Generator, rows: int, agents: int) -> None:
        self.weights = _tensor(rng.normal(size=(agents, 3, 1)) / 2, gradient=True)
        self._mix = _tensor(rng.normal(size=(4 * agents, 6)) / 2, gradient=True)
        self.actors = [self._actor(n) for n in range(agents)]
        self.seen = _tensor(rng.normal(size=(rows, agents, 3)).round(1))
        self.actions = _tensor(rng.uniform(-1, 1, (rows, agents)).round(1))

    def _actor(self, n: int) -> Callable[[Any], Any]:
        return lambda seen: (seen @ self.weights[n]).tanh()

    def critic(self, observations: Any, actions: Any) -> Any:
        if observations.shape != self.seen.shape or actions.shape != self.actions.shape:
            raise Mistake(
                "The critic takes everybody's observations[row, agent, number] and actions[row, "
                f"agent], but was given shapes {tuple(observations.shape)} and "
                f"{tuple(actions.shape)}.",
                tag="critic-inputs",
            )
        split = observations[0].numel()
        hidden = observations.flatten(1) @ self._mix[:split] + actions @ self._mix[split:]
        return hidden.tanh().sum(dim=1)

    def q(self, anew: dict[int, int]) -> Any:
        """Q[row], where each agent in `anew` chooses again, by the actor that it is mapped to."""
        actions = self.actions.clone()
        for agent, actor in anew.items():
            actions[:, agent] = self.actors[actor](self.seen[:, agent])[:, 0]
        return self.critic(self.seen, actions)


@exercise(
    points=3,
    minutes=12,
    hints=[
        "First the next joint action: each target actor on its own agent's next observations, "
        "joined with `torch.cat(..., dim=1)`.",
        "`~terminated` is 1 where the game goes on. Check the shapes: [row] plus [row, 1] is "
        "[row, row], with no error.",
        "Inside `with torch.no_grad():`, return `rewards[:, i] + gamma * ~terminated * "
        "target_critic(next_observations, next_actions)`.",
    ],
)
def maddpg_targets(answer: Any) -> None:
    rng = np.random.default_rng(25)
    for (rows, agents), gamma in product([(2, 2), (3, 2), (8, 4)], [0.5, 0.9]):
        for i in range(agents):
            nets, rewards = _Networks(rng, rows, agents), rng.normal(size=(rows, agents)).round(1)
            ended = rng.permutation(rows) % 2 == 1
            arguments = _tensor(rewards), nets.seen.clone(), _tensor(ended).bool(), gamma
            result = answer(i, nets.actors, nets.critic, *arguments)
            got = _numbers(result, (rows,), "A [row] and a [row, 1] add up to a [row, row].")
            own = rewards[:, i]
            future = nets.q({n: n for n in range(agents)}).detach().numpy()
            by_one = nets.q(dict.fromkeys(range(agents), i)).detach().numpy()
            later = gamma * ~ended * future
            slips = {
                "past-the-end": (own + gamma * future, "Nothing follows a row that terminated."),
                "backwards": (own + gamma * ended * future, "`terminated` is true at the end."),
                "undiscounted": (own + ~ended * future, "Multiply the next value by `gamma`."),
                "last-reward-lost": (~ended * own + later, "The last reward counts too."),
                "team-reward": (rewards.sum(axis=1) + later, "Use agent i's own reward."),
                "mean-reward": (rewards.mean(axis=1) + later, "Use agent i's own reward."),
                "one-actor": (own + gamma * ~ended * by_one, "Each agent has its own actor."),
            }
            case = (
                f"For agent {i}, with `rewards={rewards.tolist()}`, `terminated={ended.tolist()}`"
            )
            _require(got, own + later, slips, f"{case} and `gamma={gamma}`, the targets are wrong.")
            if result.requires_grad:
                raise Mistake(
                    "The numbers are right, but they carry a gradient, so a loss would pull the "
                    "target towards the guess. Use `torch.no_grad()` or `.detach()`.",
                    tag="carries-gradient",
                )


@exercise(
    points=3,
    minutes=12,
    hints=[
        "Only column i of the actions changes. The others stay as they were in the buffer.",
        "Work on `actions.clone()`. Assigning to a column of it keeps the gradient.",
        "`joint[:, i] = actors[i](observations[:, i])[:, 0]`, and then return "
        "`-critic(observations, joint).mean()`.",
    ],
)
def maddpg_actor_loss(answer: Any) -> None:
    rng = np.random.default_rng(25)
    for rows, agents in [(2, 2), (3, 2), (8, 4)]:
        for i in range(agents):
            nets = _Networks(rng, rows, agents)
            actions = nets.actions.clone()
            result = answer(i, nets.actors, nets.critic, nets.seen.clone(), actions)
            got, loss = _numbers(result, (), "Take the mean over the rows."), -nets.q({i: i}).mean()
            slips: Slips = {
                "sign": (-loss.item(), "An optimiser goes downhill, and Q should go up."),
                "sum": (rows * loss.item(), "Take the mean over the rows, and not the sum."),
                "replayed": (
                    -nets.q({}).mean().item(),
                    "That values the action in the buffer, which no actor can change any more.",
                ),
                "everybody-anew": (
                    -nets.q({n: n for n in range(agents)}).mean().item(),
                    "Only agent i chooses anew. The others do what they did in the buffer.",
                ),
            }
            case = f"For agent {i} of {agents}, "
            _require(got, np.array(loss.item()), slips, f"{case}the loss is wrong.")
            expected = _gradient(loss, nets.weights)[i, :, 0]
            slips = {
                "no-gradient": (
                    0 * expected,
                    "None reaches the actor. `.detach()`, `torch.no_grad()`, `torch.tensor(...)` "
                    "and NumPy all cut the path from the critic.",
                )
            }
            problem = f"{case}the loss is right, but its gradient is wrong."
            _require(_gradient(result, nets.weights)[i, :, 0], expected, slips, problem)
            if not actions.equal(nets.actions):
                raise Mistake(
                    "The loss is right, but `actions` was changed, and the next agent needs the "
                    "same minibatch. Work on a `.clone()`.",
                    tag="changes-input",
                    credit=0.5,
                )


@exercise(
    points=6,
    minutes=40,
    hints=[
        "Get the play right first: `reset`, then two steps, each added to the buffer with its "
        "observations, actions, rewards, next observations and `terminated`.",
        "Exercises 3 and 4 take a critic as a function of two tensors. A small `nn.Module` whose "
        "`forward` joins `observations.flatten(1)` and `actions` will do.",
        "For each agent in turn: a step on the critic's squared TD error, a step on the actor's "
        "loss, and then `soft_update` of both target networks.",
        "If the prices are right and the watering is not, the autumn's reward is not reaching the "
        "spring. Does each critic read everybody's observations? Do the target networks move?",
    ],
    seconds=90,
)
def my_maddpg(answer: Any) -> None:
    from marl_teach.checks.support.orchard import Orchard
    from marl_teach.checks.support.probes import require_noise_and_joint_actions

    for seed, agents in enumerate([2, 3]):
        game = Orchard(250 + seed, agents)
        playable = SimpleNamespace(
            n_observations=game.n_observations,
            max_cycles=game.max_cycles,
            n_agents=agents,
            reset=game.reset,
            step=game.step,
        )
        for attempt in (seed, seed + 100):
            with fresh_gradients(), TargetWatch() as watch:
                actors = answer(playable, attempt)
            soil, watering, prices = _choices(game, actors)
            best = [each.numpy() for each in game.best_choices(soil)]
            misses = np.sqrt(np.mean(np.square([watering - best[0], prices - best[1]]), axis=1))
            if (misses > NEAR).sum() != 1:  # one grower, in one season, may have been unlucky
                break
        if not (misses <= NEAR).all():
            tag, advice = _why_it_missed(misses, watering, prices, best)
            raise Mistake(
                f"With {agents} growers, the watering misses the equilibrium by up to "
                f"{misses[0].max():.2f} and the prices by {misses[1].max():.2f}, where {NEAR} is "
                f"allowed. {advice}",
                tag=tag,
                picture=_choices_picture(soil[:, 0].numpy(), [watering, prices], best),
            )
        watch.require_target_network()
        if seed == 0:
            require_noise_and_joint_actions(answer)


def _choices(game: Any, actors: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """The soils, and the actors' watering and prices on them."""
    try:
        soil, watering, prices = game.choices(actors)
        if prices.shape == soil.shape:
            return soil, watering.numpy(), prices.numpy()
    except (TypeError, RuntimeError, IndexError, AttributeError):
        pass
    raise Mistake(
        f"Return a list of {game.n_agents} actors. Each takes its own agent's observations[row, "
        "3], and gives actions[row, 1].",
        tag="not-actors",
        got=actors,
    )


def _why_it_missed(
    misses: np.ndarray, watering: np.ndarray, prices: np.ndarray, best: list[np.ndarray]
) -> tuple[str, str]:
    """`misses` is [season, agent], and the others, with each season's `best`, are [soil, agent]."""
    found = misses <= NEAR
    if not np.isfinite(misses).all():
        return "not-finite", "The actions are NaN. Try a smaller learning rate."
    if np.mean(abs(prices) > 0.9) > 0.7:
        return "saturated", (
            "The prices stay at a bound. Is the actor's loss minus Q, and does its step leave the "
            "critic unchanged? Is there noise in play, for the critic to learn from?"
        )
    if not np.ptp(watering, axis=1).any():
        return "shared-actor", (
            "All the actors give exactly the same actions. Each grower needs its own network: "
            "`[network] * n` is one network, n times."
        )
    slopes = (prices * best[0]).mean(axis=0) / np.square(best[0]).mean(axis=0)
    if found[0].all() and slopes.min() > 0.25:
        return "past-the-end", (
            "The watering is right, but each price follows the soil, as if it were a watering for "
            "one more autumn. Where `terminated` is true, the target is only the reward."
        )
    if (~found).sum() == 1 and misses.max() < 2.2 * NEAR:
        return "nearly", (
            "Only one grower is wrong, and in only one season. That can be bad luck: train for "
            "longer, and use `nn.SiLU()` in the hidden layers, since a ReLU can stay at 0."
        )
    if found.all(axis=0).any() and not found.any(axis=0).all():
        return "one-agent", (
            f"Agent {found.all(axis=0).argmax()} has learnt, but another has not. The actions do "
            "not show why. Compare what your code does for each agent: the reward, the "
            "observations, the networks and the optimisers must all be that agent's."
        )
    if found[1].all():
        return "no-watering", (
            "The prices are right, so the critics have learnt what a price earns. Watering pays "
            "only a step later, through the target, and needs all of these: a critic that reads "
            "everybody's observations, the next value in the target, and target networks that "
            "follow the trained ones."
        )
    if (prices - best[1]).mean(axis=0).min() > NEAR and watering.std(axis=0).min() > NEAR:
        return "colluding", (
            "The prices are all too high, as if the growers were a team. Each critic must learn "
            "its own agent's reward."
        )
    return "not-learnt", (
        "The actions do not show the cause. Is there noise in play? Does each row of the buffer "
        "hold what was seen and played at that step? Does each actor get enough gradient steps? "
        "Is the target network the first argument of `soft_update`?"
    )


def _choices_picture(soil: np.ndarray, chosen: list[np.ndarray], best: list[np.ndarray]) -> Any:
    from marl_teach.drawing.plots import chart

    figure, panels = chart(height=2.6, ncols=2, sharey=True)
    for axes, title, got, exact in zip(panels, ["watering", "price"], chosen, best, strict=True):
        axes.plot(soil, got)
        axes.set_prop_cycle(color=[line.get_color() for line in axes.lines])
        axes.plot(soil, exact, "--")
        axes.set(xlabel="soil", title=title)
    figure.suptitle("Each grower's actor (solid), and the equilibrium (dashed)", fontsize=10)
    return figure
