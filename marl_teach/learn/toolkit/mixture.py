"""A mixture of policies, which follows one of them for each episode."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from marl_teach.agents.choosing import Sampling
from marl_teach.arena.driver import SOLO, Agent
from marl_teach.arena.policies import Policy, name_of, reset_policy
from marl_teach.envs.base.turn import current_turn
from marl_teach.learn.toolkit.monitor import Curve
from marl_teach.learn.toolkit.storage import Arrays, SavablePolicy, Settings, as_name
from marl_teach.runtime.arguments import generator

UNTOLD = (
    "A mixture follows one member for a whole episode, but this one has not been told that an "
    "episode began. Call policy.reset() after each env.reset()."
)


class Mixture(Sampling, SavablePolicy):
    """Each agent draws one of its `members` by their `weights`, and follows it for an episode.

    The kit's tools tell it when an episode begins; in a loop of your own, call `reset()`. A member
    was trained alone in a Gymnasium environment, so it is called as `member(observation, "agent")`.

    >>> policy = Mixture({"hider": [(0.5, lambda *_: 0), (0.5, lambda *_: 1)]}, seed=0)
    >>> policy.reset()
    >>> len({policy(None, "hider") for move in range(20)})
    1
    """

    kind = "mixture"

    def __init__(
        self, drawn: Mapping[Agent, Iterable[tuple[float, Policy]]], seed: int | None = 0
    ) -> None:
        super().__init__(seed)
        pairs = {agent: list(each) for agent, each in drawn.items()}
        self.weights = {agent: [float(w) for w, _ in each] for agent, each in pairs.items()}
        self.members = {agent: [member for _, member in each] for agent, each in pairs.items()}
        self._following: dict[Agent, Policy] = {}
        self._episode: object = None  # which of the driver's it drew for; None in any other loop

    def reset(self, seed: int | None = None) -> None:
        """Draw the members for a new episode. With a `seed`, it is the same episode each time."""
        super().reset(seed)
        self._following = {agent: self._draw(agent) for agent in self.members}
        self._episode = _current_episode()
        for member in self._following.values():
            reset_policy(member, None if seed is None else int(self._rng.integers(2**31)))

    def drawn_by(self, agent: Agent) -> tuple[list[float], list[Any]]:
        """An agent's weights and members."""
        return self.weights[self._name(agent)], self.members[self._name(agent)]

    def draws(self, agent: Agent) -> list[Self]:
        """Each policy that an agent may follow for an episode, as a mixture of one."""
        pairs = zip(*self.drawn_by(agent), strict=True)
        return [type(self)({agent: [(1.0, member)]}) for weight, member in pairs if weight > 0]

    def another(self, seed: int | None) -> Self:
        """The same mixture, with draws of its own."""
        pairs = {a: zip(self.weights[a], self.members[a], strict=True) for a in self.members}
        return type(self)(pairs, seed)

    def __call__(self, observation: Any, agent: Agent) -> Any:
        """The action of the member that the agent is following."""
        name, episode = self._name(agent), _current_episode()
        if episode is not self._episode:
            if episode is None:  # what it drew for the driver is not for a loop of your own
                self._following, self._episode = {}, None
            elif self._episode is None and self._following:  # it was reset for this episode
                self._episode = episode
            else:  # it is inside a function, where no reset reaches it
                self.reset()
        if not self._following and len(self.members[name]) > 1:
            raise RuntimeError(UNTOLD)
        member = self._following.get(name, self.members[name][0])
        return _ask(member, observation, name_for(member, agent))

    @property
    def probabilities(self) -> Callable[[Any, Agent], dict[Any, float]]:
        """`probabilities(observation, agent)`: the members' own, if all have them, by weight.

        These are the chances before the draw. Drawing afresh by them at every move would be a
        different policy, except in a game of one move.
        """
        if not all(hasattr(m, "probabilities") for each in self.members.values() for m in each):
            raise AttributeError("Some member of this mixture has no probabilities().")
        return self._probabilities

    @property
    def recurrent(self) -> bool:
        """Whether any member has a hidden state."""
        return any(getattr(m, "recurrent", False) for each in self.members.values() for m in each)

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(each)} for {agent}" for agent, each in self.members.items())
        return f"<Mixture of policies: {counts}>"

    def _probabilities(self, observation: Any, agent: Agent) -> dict[Any, float]:
        total = defaultdict[Any, float](float)
        for weight, member in zip(*self.drawn_by(agent), strict=True):
            stated = _ask(member.probabilities, observation, name_for(member, agent))
            for action, probability in stated.items():
                total[action] += weight * probability
        return dict(total)

    def _name(self, agent: Agent) -> Agent:
        """An agent's key in `members`, which is plainer if the mixture came from a file."""
        name = agent if agent in self.members else as_name(agent)
        if name not in self.members:
            raise ValueError(f"This mixture learnt to play {list(self.members)}, not {agent!r}.")
        return name

    def _draw(self, agent: Agent) -> Policy:
        members = self.members[agent]
        return members[self._rng.choice(len(members), p=self.weights[agent])]

    def _pack(self) -> tuple[Settings, Arrays]:
        seats = []
        arrays: Arrays = {}
        for seat, (agent, members) in enumerate(self.members.items()):
            packed = []
            for n, member in enumerate(members):
                if not isinstance(member, SavablePolicy):
                    raise TypeError(
                        f"A mixture can be saved if its members can, and {name_of(member)} is not "
                        "one of the kit's policies. Save what your trainer learnt in your own way; "
                        "the policy's .members and .weights have it all."
                    )
                settings, own = member._pack()
                packed.append({"kind": member.kind, "settings": settings})
                arrays |= {f"{seat}.{n}.{name}": array for name, array in own.items()}
            name, weights = as_name(agent), self.weights[agent]
            seats.append({"agent": name, "weights": weights, "members": packed})
        return {"seats": seats}, arrays

    @classmethod
    def _unpack(cls, settings: Settings, arrays: Arrays, seed: int | None) -> Self:
        rng, drawn = generator(seed), {}
        for seat, saved in enumerate(settings["seats"]):
            weights, members = np.array(saved["weights"], float), []
            if not (weights.min() >= 0 and abs(weights.sum() - 1) < 1e-8):
                raise ValueError("its weights do not add up to 1")
            for n, member in enumerate(saved["members"]):
                mine = f"{seat}.{n}."
                own = {k.removeprefix(mine): v for k, v in arrays.items() if k.startswith(mine)}
                kind = cls.kinds[member["kind"]]
                members.append(kind._unpack(member["settings"], own, int(rng.integers(2**31))))
            drawn[as_name(saved["agent"])] = zip(weights, members, strict=True)
        return cls(drawn, seed)


def draw_population(curve: Curve, payoffs: np.ndarray, weights: Iterable[np.ndarray]) -> Any:
    """A chart of the curve, of what each member wins against each, and of each seat's mixture."""
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.ticker import MaxNLocator

    from marl_teach.drawing import COLORS
    from marl_teach.drawing.plots import chart

    figure, (progress, table, mixture) = chart(9.6, 3.1, ncols=3)
    curve.draw(progress)
    progress.axhline(0, color=COLORS["grid"], zorder=0)

    size, most = len(payoffs), np.abs(payoffs).max() or 1
    hues = [COLORS[name] for name in ("orange", "board", "blue")]
    cells = table.imshow(
        payoffs,
        cmap=LinearSegmentedColormap.from_list("seats", hues),
        vmin=-most,
        vmax=most,
        extent=(0.5, size + 0.5, size + 0.5, 0.5),
    )
    figure.colorbar(cells, label="what the first seat wins")
    table.set(xlabel="member in the second seat", ylabel="member in the first seat")

    for shift, name, each in zip((-0.2, 0.2), ("first", "second"), weights, strict=True):
        edges = (np.arange(1, size + 1)[:, None] + [shift - 0.2, shift + 0.2]).ravel()
        heights = np.column_stack([each, 0 * each]).ravel()[:-1]
        mixture.stairs(heights, edges, fill=True, label=f"{name} seat")  # bars, drawn in one go
    mixture.set(xlabel="member", ylabel="probability in the mixture")
    mixture.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    for axis in (progress.xaxis, table.xaxis, table.yaxis, mixture.xaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure


def _current_episode() -> object:
    turn = current_turn.get()
    return turn and turn.episode


def name_for(member: Policy, agent: Agent) -> Agent:
    """What a member calls an agent: by its name, if it has that among its own `agents`."""
    return agent if as_name(agent) in getattr(member, "agents", ()) else SOLO


def _ask(member: Callable[[Any, Agent], Any], observation: Any, agent: Agent) -> Any:
    """Call a member under the name that it trained with, so that it still finds the turn's mask."""
    turn = current_turn.get()
    token = current_turn.set(turn and turn._replace(agent=agent))
    try:
        return member(observation, agent)
    finally:
        current_turn.reset(token)
