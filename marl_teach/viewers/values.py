"""`mt.watch_values`: values and policies on a game's grid, one snapshot at a time."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from marl_teach.arena.action_names import action_label
from marl_teach.arena.driver import drive
from marl_teach.drawing import Circle, Line, Rect, Scene, Shape, Text
from marl_teach.drawing.pictures import to_picture, to_png
from marl_teach.envs.base.makers import as_instance
from marl_teach.envs.state_grid import STAY, Cell, StateGrid, state_grid_of
from marl_teach.learn.toolkit.tables import Columns, Snapshot, ValueTraining
from marl_teach.viewers.base import Viewer, script
from marl_teach.viewers.modules import pack

MOST_SNAPSHOTS = 200
MOST_CELLS = 20_000  # in all the snapshots together
USAGE = (
    "mt.watch_values takes the result of learn.value_iteration, minimax_q or joint_action_q. Or "
    "give it an environment and a list of snapshots, as in mt.watch_values(env, [V0, V1]), where "
    "V0[state] is a number, or a value for each action."
)


def watch_values(
    source: Any,
    values: Any = None,
    policies: Any = None,
    *,
    step: str = "Sweep",
    start: int = -1,
) -> "ValuesView":
    """Replay how values and policies changed, on the game's grid. They are the first agent's.

    `source` is the result of `learn.value_iteration`, `minimax_q` or `joint_action_q`. Or it is an
    environment, and `values` is your own snapshot, a dict or an array by state, or a list or an
    array of them. A state has a number, or else a value for each action, of which the best is
    shown. `policies` matches that, with an action or a list of probabilities for each state. `step`
    names what the snapshots count, and `start` is the one to show first.

    `Soccer` and `GridWorld` have more states than cells, so they show those that differ from their
    present one in where the first agent is. Hover over a cell to read it exactly.

    >>> import marl_teach as mt
    >>> watch_values(mt.learn.value_iteration("FrozenLake-v1"))
    <ValuesView: ...>
    """
    is_result = isinstance(source, ValueTraining)
    if not (values is None if is_result else isinstance(values, Collection)):
        raise TypeError(USAGE)
    driver = drive(source.env if is_result else as_instance(source))
    agent = driver.agents[0]
    columns = Columns(driver.action_space(agent), agent)
    q_shape = getattr(driver.observation_space(agent), "n", None), len(columns.numbers)
    if isinstance(values, Mapping) or (
        isinstance(values, np.ndarray) and (values.ndim == 1 or values.shape == q_shape)
    ):
        values, policies = [values], None if policies is None else [policies]  # just one
    snapshots = source.history if is_result else _own(values, policies, step, columns)
    if not snapshots:
        raise ValueError("There is no snapshot to show. A table of over 5,000 states keeps none.")

    grid = state_grid_of(driver.game, list(snapshots[-1].values))
    last = snapshots[-1].values
    if not (shown := [last[state] for state in grid.states.values() if state in last]):
        example = next(iter(grid.states.values()), None)
        raise ValueError(f"No state on the grid, such as {example!r:.60}, has a value. {USAGE}")
    scale = max((abs(value) for value in shown if np.isfinite(value)), default=0) or 1
    names = [action_label(driver, agent, columns.action(number)) for number in columns.numbers]
    count = min(len(snapshots), MOST_SNAPSHOTS, MOST_CELLS // len(grid.states))
    kept = [snapshots[n] for n in np.linspace(len(snapshots) - 1, 0, count).round().astype(int)]
    frames = [
        {"title": each.title, "picture": to_picture(draw_snapshot(grid, each, names, scale))}
        for each in reversed(kept)
    ]
    return ValuesView(frames, start % len(frames))


class ValuesView(Viewer):
    """The widget that `watch_values` returns. It needs no kernel once it is shown."""

    _esm = script("values")

    def __init__(self, frames: list[dict[str, Any]], start: int) -> None:
        super().__init__()
        self._last_picture = frames[-1]["picture"]
        self.view = {"frames": pack(frames), "start": start}

    def _still(self) -> bytes:
        left, _, right, _ = self._last_picture["view"]
        return to_png(self._last_picture, size=round(min(800, 85 * (right - left))))


def _own(
    values: Sequence[Any], policies: Sequence[Any] | None, step: str, columns: Columns
) -> list[Snapshot]:
    """A learner's own lists as snapshots."""
    if policies is not None and len(policies) != len(values):
        raise ValueError(
            f"There are {len(values)} snapshots of values, but {len(policies)} policies."
        )
    snapshots, every = [], np.array(columns.numbers)
    for number, table in enumerate(values):
        best, strategies = {}, {}
        try:
            for state, entry in _by_state(table).items():
                row = np.array(entry, float).reshape(every.shape if np.ndim(entry) else ())
                best[state] = float(row.max())
                if row.ndim and np.ptp(row):
                    strategies[state] = (row == row.max()) / (row == row.max()).sum()
            for state, entry in _by_state({} if policies is None else policies[number]).items():
                mix = np.reshape(entry, every.shape) if np.ndim(entry) else every == entry
                strategies[state] = mix.astype(float)
        except (TypeError, ValueError) as error:
            raise TypeError(f"Snapshot {number} cannot be read ({error!s:.80}). {USAGE}") from None
        snapshots.append(Snapshot(f"{step} {number} of {len(values) - 1}", best, strategies))
    return snapshots


def _by_state(table: Any) -> Mapping[Hashable, Any]:
    return table if isinstance(table, Mapping) else dict(enumerate(table))


# One snapshot on a grid. A cell's tint and number are its value, and its arrows are the policy.

RARE = 0.01  # an action that is less likely than this is not drawn


def draw_snapshot(grid: StateGrid, snapshot: Snapshot, names: Sequence[str], scale: float) -> Scene:
    """`names` are the actions', and `scale` is the size of value that gets the deepest tint."""
    shapes: list[Shape] = []
    for (y, x), state in grid.states.items():
        box = x + 0.03, y + 0.03, 0.94, 0.94
        shapes.append(Rect(*box, corner=0.1, color="board"))
        if state not in snapshot.values:
            continue  # a learner has not been there yet
        value = snapshot.values[state]
        played = {n: p for n, p in enumerate(snapshot.strategies.get(state, ())) if p >= RARE}
        mix = "".join(f", {names[action]} {p:.0%}" for action, p in played.items())
        tint = {"color": "sky" if value >= 0 else "red", "label": f"{state}: {value:.4g}{mix}"}
        depth = 0.55 * min(1, abs(value) / scale) if np.isfinite(value) else 0
        shapes.append(Rect(*box, corner=0.1, opacity=depth, **tint))  # type: ignore[arg-type]
        shapes.append(Text(x + 0.5, y + 0.5, _short(value, scale), size=0.19, bold=True))
        shapes += _strategy(x + 0.5, y + 0.5, played, grid.moves, names)
    shapes += grid.shapes
    left, top, right, bottom = Scene(shapes).view()
    if grid.caption:
        shapes.append(Text((left + right) / 2, bottom, grid.caption, size=0.2, color="muted"))
    return Scene(shapes, (left, top, right, bottom + 0.2 * bool(grid.caption)))


def _short(value: float, scale: float) -> str:
    if not 0.05 < scale < 10_000:
        return f"{value:.2g}"
    decimals = 2 if scale < 3 else 1 if abs(value) < 10 else 0
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def _strategy(
    x: float, y: float, played: dict[int, float], moves: Sequence[Cell | None], names: Sequence[str]
) -> list[Shape]:
    """Even shares are only a tie, so they are left to the arrows. Uneven ones are written out."""
    shapes: list[Shape] = []
    is_uneven = len(played) > 1 and np.ptp(list(played.values())) > 1e-6
    words = []
    for action, probability in played.items():
        move = moves[action] if action < len(moves) else None
        share, stroke = f"{probability:.0%}" if is_uneven else "", 0.015 + 0.03 * probability
        if move is None:
            words.append(f"{names[action]} {share}".strip())
            continue
        if move == STAY:
            shapes.append(Circle(x, y, 0.27, stroke=stroke / 2))
            beside = -0.25, -0.36
        else:
            shapes += _arrow(x, y, move, stroke)
            beside = 0.34 * move[1] - 0.24 * move[0], 0.36 * move[0] + 0.17 * move[1]
        if share:
            shapes.append(Text(x + beside[0], y + beside[1], share, size=0.14))
    text = ", ".join(words) if len(words) <= 2 else f"any of {len(words)}"
    return [*shapes, Text(x, y + 0.3, text, size=min(0.16, 1.6 / len(text)))] if words else shapes


def _arrow(x: float, y: float, move: Cell, stroke: float) -> list[Shape]:
    dy, dx = (np.array(move) / np.hypot(*move)).tolist()
    tip = x + 0.44 * dx, y + 0.42 * dy
    tail = x + 0.29 * dx, y + 0.2 * dy
    barbs = [(tip[0] - 0.08 * (dx + s * dy), tip[1] - 0.08 * (dy - s * dx)) for s in (-1, 1)]
    return [Line(*end, *tip, stroke=stroke) for end in (tail, *barbs)]
