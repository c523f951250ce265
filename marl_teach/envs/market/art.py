"""The market as a picture and as text: everything laid out along one ruler of prices."""

from collections.abc import Mapping, Sequence

from marl_teach.drawing import AGENT_COLORS, Circle, Line, Rect, Scene, Shape, Text
from marl_teach.envs.hub.events import State
from marl_teach.envs.market.auction import MAX_PRICE

RULER = 62  # the y of the ruler; x is the price itself
CLICK_STEP = 5  # prices between one clickable piece of the ruler and the next


def draw_market(state: State, limits: Mapping[str, int], paid: Sequence[int]) -> Scene:
    """Buyers above the ruler and sellers below it. Only those in `limits` are drawn."""
    heading = f"Round {state['round']}   price {state['price']}   trades {len(paid)}"
    shapes: list[Shape] = [Text(0, 6, heading, size=7, anchor="start", bold=True)]
    shapes += [
        Rect(price - CLICK_STEP / 2, RULER - 6, CLICK_STEP, 12, color="board", action=price,
             label=f"quote {price}")
        for price in range(CLICK_STEP, MAX_PRICE + 1, CLICK_STEP)
    ]  # fmt: skip
    shapes += [Text(x, RULER, str(x), size=5.5, color="muted") for x in range(25, MAX_PRICE, 25)]
    shapes += [Line(x, RULER - 6, x, RULER + 6, stroke=1, color="green") for x in paid]
    shapes += [
        Rect(172, 0, 30, 12, corner=3, color="board", action=0, label="pass"),
        Text(187, 6, "pass", size=6),
    ]
    for side, quote, limit, color, way in [
        ("buyer", "bid", "value", AGENT_COLORS[0], -1),
        ("seller", "ask", "cost", AGENT_COLORS[1], +1),
    ]:
        if best := state[f"best {quote}"]:
            x = best[0]
            shapes += [
                Line(x, RULER + 6 * way, x, RULER + 13 * way, stroke=1.5, color=color, key=quote),
                Text(x, RULER + 18 * way, f"{quote} {x}", size=6, key=f"{quote} label"),
            ]
        shown = {agent: x for agent, x in limits.items() if agent.startswith(side)}
        for agent, x in shown.items():
            has_traded = state[f"stock of {agent}"] == (1 if side == "buyer" else 0)
            label = f"{agent}: {limit} {x}" + (", has traded" if has_traded else "")
            ring = 0.8 if has_traded else 0.0
            shapes.append(Circle(x, RULER + 29 * way, 2.6, color=color, stroke=ring, label=label))
        if shown:
            caption = f"{side}s' {limit}s"
            if len(limits) == 1:
                (x,) = shown.values()
                caption = f"your {limit} is {x}: you gain {'below' if way < 0 else 'above'} it"
                left, width = (0, x) if way < 0 else (x, MAX_PRICE - x)
                shapes.append(Rect(left, RULER + 29 * way - 4, width, 8, color=color, opacity=0.2))
            shapes.append(Text(100, RULER + 39 * way, caption, size=6, color="muted"))
    return Scene(shapes, bounds=(-10, -4, MAX_PRICE + 12, 108), keys={"p": 0})


def describe_market(state: State, paid: Sequence[int]) -> str:
    """What anybody on the floor can see."""
    lines = [f"round {state['round']}, price {state['price']}, trades at {list(paid)}"]
    for name in ("best bid", "best ask"):
        lines.append(f"{name}: " + ("{} from {}".format(*state[name]) if state[name] else "none"))
    return "\n".join(lines)
