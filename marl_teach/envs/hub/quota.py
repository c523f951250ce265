"""A rule for what an action costs."""

from collections.abc import Callable

from marl_teach.envs.hub.events import Action, State
from marl_teach.runtime.arguments import require_count


class Quota:
    """A rule for a `Hub`: each agent has `allowance` to spend, and every action has a `cost`.

    `cost` is a whole number, or a function from an action to one. A refused action costs nothing.
    What is left is kept in the hub's state, under "quota of AGENT", where agents cannot change it.
    The environment can: `hub.override({"quota of ada": 5})`.

    >>> from marl_teach.envs import Hub
    >>> hub = Hub(rules=[Quota(8, cost=lambda action: len(action.content))])
    >>> hub.publish("ada", "chat", "hello"), hub.state
    (<accepted>, {'quota of ada': 3})
    >>> hub.publish("ada", "chat", "again")
    <refused by Quota(8): it costs 5, and ada has 3 left>
    """

    def __init__(
        self, allowance: int, cost: int | Callable[[Action], int] = 1, *, name: str = "quota"
    ) -> None:
        self.allowance = require_count("allowance", allowance, 0)
        self.cost = cost if callable(cost) else require_count("cost", cost, 0)
        self._prefix = f"{name} of "  # a hub with several quotas needs a name for each

    def __call__(self, action: Action, state: State) -> str | None:
        """The reason to refuse this action, or None to accept it. The hub calls this."""
        if action.kind == "change" and action.topic.startswith(self._prefix):
            return "only the environment may change a quota"
        cost, left = self._cost(action), self._left(action, state)
        return f"it costs {cost}, and {action.agent} has {left} left" if cost > left else None

    def effects(self, action: Action, state: State) -> State:
        """The charge for an action that every rule has accepted. The hub calls this."""
        return {self._prefix + action.agent: self._left(action, state) - self._cost(action)}

    def _cost(self, action: Action) -> int:
        return require_count("A cost", self.cost(action), 0) if callable(self.cost) else self.cost

    def _left(self, action: Action, state: State) -> int:
        return state.get(self._prefix + action.agent, self.allowance)

    def __repr__(self) -> str:
        return f"Quota({self.allowance})"
