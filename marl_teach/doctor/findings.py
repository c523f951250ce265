"""What the doctor hands back: a report, and the findings in it.

At the end is every kind of finding: the harm that it does, its cure, and what else it can cause.
"""

import re
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from marl_teach.arena.episode import Episode

FORMAT, VERSION = "marl_teach.doctor", 1


@dataclass(repr=False)
class Finding:
    """One fault, or with `certain` false, one suspicion. `message` is all of it as text.

    >>> import gymnasium, marl_teach as mt
    >>> class Empty(gymnasium.Env): ...
    >>> [(finding.kind, finding.certain) for finding in mt.diagnose(Empty).findings]
    [('missing-method', True), ('missing-space', True)]
    """

    kind: str
    summary: str  # what is wrong, in a sentence
    expected: str
    actual: str
    certain: bool = True
    agent: Any = None
    key: str = ""  # the part at fault, such as "observation['position'][2]"
    seed: int | None = None  # what reset was given
    step: int | None = None  # how many actions had been played; 0 is the reset
    line: str = ""  # the learner's own line
    consequences: list[str] = field(default_factory=list)  # other symptoms that it would explain
    cure: str = ""  # given if this case has a better one than its kind's
    closing_turns: int = 0  # AEC: how many step(None) calls came between `step` and the fault
    _run: Any = field(default=None, compare=False)  # the `Trajectory` in which it was made
    _make_env: Callable[[], Any] | None = field(default=None, compare=False)
    _repeats: bool = field(default=True, compare=False)  # a replay would go the same way

    @property
    def harm(self) -> str:
        """What this kind of fault does to training."""
        return KINDS[self.kind].harm

    @property
    def fix(self) -> str:
        """How to mend it."""
        return self.cure or KINDS[self.kind].fix

    @property
    def episode(self) -> Episode | None:
        """The play that led to the fault, on a new environment; None if it took no play.

        If the game does not repeat itself, the episode holds what the doctor saw instead.
        """
        if self._make_env is None or self._run is None or self.seed is None:
            return None
        return self._run.as_episode(self._make_env(), self.step, self._repeats)

    @property
    def details(self) -> dict[str, str]:
        """Everything but the summary, under the headings that a reader sees."""
        places = [
            "" if self.agent is None else f"agent {self.agent}",
            self.key,
            "" if self.step is None else f"step {self.step}" if self.step else "at reset",
            "" if self.seed is None else f"seed {self.seed}",
        ]
        details = {
            "Where": ", ".join(place for place in places if place),
            "Code": self.line,
            "Expected": self.expected,
            "Actual": self.actual,
            "Explains": " ".join(self.consequences),
            "Harm": self.harm,
            "Fix": self.fix,
        }
        return {heading: text for heading, text in details.items() if text}

    @property
    def message(self) -> str:
        """The summary and the details, as text."""
        rows = [f"  {heading + ':':<10}{text}" for heading, text in self.details.items()]
        return "\n".join([self.summary, *rows])

    def __str__(self) -> str:
        return f"{'Fault' if self.certain else 'Suspicion'} [{self.kind}] {self.message}"

    def __repr__(self) -> str:
        return f"<Finding {self.kind}{'' if self.certain else '?'}: {self.summary}>"


class FindingsByKind(dict[str, Finding]):
    """What has been found so far: the first of each kind, or the first certain one."""

    def is_news(self, finding: Finding) -> bool:
        """Whether this one would be kept."""
        known = self.get(finding.kind)
        return known is None or finding.certain > known.certain

    def add(self, finding: Finding | None) -> None:
        """Keep a finding if it is news."""
        if finding is not None and self.is_news(finding):
            self[finding.kind] = finding


class Fault(Exception):
    """A finding after which the episode cannot go on, and the agent that it is about."""

    def __init__(self, finding: Finding, agent: Any = None) -> None:
        super().__init__(finding.summary)
        self.finding, self.agent = finding, agent


@dataclass(repr=False)
class Report:
    """The findings, certain ones first, and how much play they rest on.

    >>> import marl_teach as mt
    >>> report = mt.diagnose(mt.envs.TicTacToe, steps=500)
    >>> report.healthy, report.findings
    (True, [])
    """

    name: str
    api: str  # "gymnasium", "aec" or "parallel"; "" if no environment could be made
    findings: list[Finding]
    episodes: int = 0
    steps: int = 0
    longest: int = 0  # steps in the longest episode
    cut_short: str = ""  # why less was played than planned, if it was
    _find_traits: Callable[[], dict[str, Any] | None] | None = field(default=None, compare=False)

    @property
    def traits(self) -> dict[str, Any] | None:
        """What `mt.traits` says, as plain data; None for a game that is broken or too slow.

        That may take more play, so it is worked out when it is first asked for.
        """
        return self._find_traits() if self._find_traits else None

    @property
    def healthy(self) -> bool:
        """True if no finding is certain."""
        return not any(finding.certain for finding in self.findings)

    @property
    def verdict(self) -> str:
        """The first line, as in "Nim: 1 fault, 2 suspicions"."""
        faults = sum(finding.certain for finding in self.findings)
        suspicions = len(self.findings) - faults
        verdict = f"{self.name}: {_count(faults, 'fault') if faults else 'no faults found'}"
        return f"{verdict}, {_count(suspicions, 'suspicion')}" if suspicions else verdict

    @property
    def coverage(self) -> str:
        """How much was played, in a sentence."""
        played = f"Played {_count(self.steps, 'step')} in {_count(self.episodes, 'episode')}"
        return f"{played}; the longest had {self.longest:,}. {self.cut_short}".strip()

    def to_json(self) -> dict[str, Any]:
        """Plain data, as `marl-teach doctor --json` prints it."""
        fields = ["kind", "certain", "message", "summary", "key", "step", "seed", "line"]
        fields += ["expected", "actual", "harm", "fix"]
        findings = [
            {name: getattr(finding, name) for name in fields}
            | {"agent": None if finding.agent is None else str(finding.agent)}
            for finding in self.findings
        ]
        report = {name: value for name, value in vars(self).items() if name != "_find_traits"}
        report |= {"findings": findings, "traits": self.traits}
        return {"format": FORMAT, "version": VERSION} | report

    def __repr__(self) -> str:
        traits = [self.traits["summary"]] if self.traits else []
        return "\n\n".join([f"{self.verdict}.", *map(str, self.findings), *traits, self.coverage])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def brief(value: Any) -> str:
    """A short repr, without NumPy's wrapping, that is the same on every run."""
    if isinstance(value, np.number | np.bool_):
        return str(value)
    if isinstance(value, np.ndarray):
        text = np.array2string(value, separator=", ", threshold=12, edgeitems=2, precision=4)
    elif isinstance(value, dict) and not any(isinstance(item, dict) for item in value.values()):
        text = "{" + ", ".join(f"{key!r}: {brief(item)}" for key, item in value.items()) + "}"
    else:
        text = reprlib.repr(value)
    text = " ".join(without_addresses(text).split())
    return text if len(text) <= 100 else f"{text[:97]}..."


def without_addresses(text: str) -> str:
    """Text without the " at 0x7f3a..." of a default repr."""
    return re.sub(r"(?: at )?(?:\.\.\.\w*|0x)[0-9a-fA-F]{8,}", "", text)


def describe(value: Any) -> str:
    """A value together with what sort of thing it is."""
    if value is None:
        return "None"
    if isinstance(value, np.ndarray):
        return f"an array of dtype {value.dtype} and shape {value.shape}"
    return f"the {type(value).__name__} {brief(value)}"


class Kind(NamedTuple):
    """What is true of every finding of one kind."""

    harm: str
    fix: str
    method: str = ""  # the method to point at when no single line is to blame
    clues: tuple[str, ...] = ()  # patterns that the line to blame may match, the best first


_MAKES_MASK = (r"mask\w* = ", r"mask.?[:=]")  # in a variable, or else straight into a dict

SEED_RNG = (
    "Make self.rng in __init__, and in reset write "
    "`if seed is not None: self.rng = np.random.default_rng(seed)`."
)

KINDS = {
    "observation-dtype": Kind(
        "Buffers and networks are built from the space, so values are cast silently or refused.",
        "Build the observation with the space's dtype, as in np.array(values, dtype=np.float32).",
    ),
    "observation-shape": Kind(
        "A network's first layer is sized from the space, and cannot take anything else.",
        "Make the observation and the space agree, in reset and on every branch of step.",
    ),
    "observation-bounds": Kind(
        "Wrappers scale by the bounds and tables index by them. One NaN ruins a whole network.",
        "Keep the value within the bounds (np.clip), or widen the space to all that can happen.",
    ),
    "observation-aliased": Kind(
        "Stored observations all turn into the latest one, so the agent learns from a false past.",
        "Return a copy, as in self.state.copy(). A slice such as self.state[:] is not a copy.",
    ),
    "observation-constant": Kind(
        "The agent cannot tell one state from another, so it can learn only one action for all.",
        "Build the observation from the state as it is after the step, not from the starting one. "
        "Ignore this if the game is meant to be played blind.",
        "step",
    ),
    "info-aliased": Kind(
        "Stored infos all turn into the latest one, and so do the logs and masks taken from them.",
        "Build a new dict in every call, and copy any list or array that goes into it.",
    ),
    "info-type": Kind(
        "Wrappers and trainers look things up in each agent's info, and stop if it is no dict.",
        "Give each agent a dict of its own: {agent: {} for agent in self.agents}.",
        "reset",
        clues=(r"infos\b.* = ", r"^\s*return "),
    ),
    "state-outside-space": Kind(
        "A centralised critic is built from state_space, and is then fed something else.",
        "Make state() and state_space agree in shape, dtype and bounds, at every step.",
        "state",
    ),
    "hash-order": Kind(
        "Python hashes strings anew in each process, so tomorrow's run, or a parallel worker's, "
        "is another game.",
        "Never loop over, list or pop a set of strings: use sorted(...), a list or a dict. "
        "In place of hash(text), use zlib.crc32(text.encode()).",
        "reset",
    ),
    "render-changes-game": Kind(
        "The episode that you watch is not the one that was trained on or scored.",
        "Let render only read the state. Draw on a copy, and give decoration its own generator.",
        "render",
    ),
    "reward-overflow": Kind(
        "The best outcomes are paid as the worst, and the agent learns to avoid them.",
        "Convert before the arithmetic, as in int(count) * int(price), or hold the numbers as "
        "np.int64. Ignore this if they are meant to wrap round.",
        "step",
    ),
    "cannot-be-copied": Kind(
        "SuperSuit and RLlib copy an environment by pickling it, and stop here.",
        "Create locks, files and windows on first use, or inherit gymnasium.utils.EzPickle and "
        "pass it all the constructor's arguments. Ignore this if you make each copy yourself.",
        "__init__",
    ),
    "reset-signature": Kind(
        "Wrappers and trainers call reset(seed=..., options=...), and will stop at once.",
        "Write def reset(self, seed=None, options=None), and seed your generator with the seed.",
        "reset",
    ),
    "reset-return": Kind(
        "Callers write `observation, info = env.reset()`, which fails or splits the observation.",
        "End reset with `return observation, {}`. In a Parallel game both are dicts by agent.",
    ),
    "reset-fails": Kind(
        "No episode can start.", "Mend reset so that it sets up a new episode every time.", "reset"
    ),
    "make-fails": Kind(
        "There is no environment to train on.",
        "Mend the constructor. If it needs arguments, pass a function: lambda: MyEnv(size=5).",
    ),
    "old-step-api": Kind(
        "Callers unpack five values, and need to tell a true ending from a time limit.",
        "Return observation, reward, terminated, truncated, info from every branch of step.",
    ),
    "step-return": Kind(
        "Callers unpack five values and rely on the type of each.",
        "Return observation, reward, terminated, truncated, info from every branch of step. "
        "info is a dict, and in a Parallel game all five are dicts by agent.",
    ),
    "seed-ignored": Kind(
        "No run can be repeated, so neither a result nor a bug can be reproduced.",
        "Draw everything from one generator that reset seeds. In Gymnasium, call "
        "super().reset(seed=seed) first and use self.np_random. In PettingZoo, write "
        "`if seed is not None: self.rng = np.random.default_rng(seed)`; `if seed:` misses 0.",
        "reset",
    ),
    "global-rng": Kind(
        "The whole program shares that generator, so the agent and the environment disturb each "
        "other's random numbers, and a seed no longer fixes an episode.",
        "Use a generator of the environment's own: self.np_random in Gymnasium, or an "
        "np.random.default_rng(seed) that reset makes when it is given a seed.",
    ),
    "rng-restarted-on-reset": Kind(
        "Trainers seed only the first reset. Later episodes are then unrepeatable, or all alike.",
        "Replace the generator only `if seed is not None`. "
        "Gymnasium's reset does that, if yours begins with super().reset(seed=seed).",
        "reset",
    ),
    "state-leaks-across-reset": Kind(
        "Later episodes are a different game from the first, which is the one that you tested.",
        "In reset, give a new value to everything that step changes. Copy lists and arrays.",
        "reset",
    ),
    "state-shared-between-instances": Kind(
        "Training runs several copies side by side, and each corrupts the others' episodes.",
        "Create the state in __init__ or reset: not in the class body, the module or a default "
        "argument. Copy any template before changing it.",
        "__init__",
    ),
    "dead-agent-not-removed": Kind(
        "Loops run while env.agents is not empty, so they never end, or keep playing a dead agent.",
        "AEC: begin step with `if self.terminations[agent] or self.truncations[agent]: return "
        "self._was_dead_step(action)`. Parallel: end step by dropping it from self.agents.",
        "step",
    ),
    "agent-removed-early": Kind(
        "The agent never sees its last reward or its ending, so it cannot learn what wins.",
        "AEC: only set the flag, and let _was_dead_step remove the agent. Parallel: build all five "
        "dicts, with the agent's flag True, before dropping it from self.agents.",
        "step",
        clues=(r"\.agents( =|\.remove|\.pop|\.clear)",),
    ),
    "rewards-not-accumulated": Kind(
        "Agents learn from last(), so this reward teaches them nothing.",
        "In every step, zero the mover's _cumulative_rewards first, then set self.rewards, then "
        "call self._accumulate_rewards(), also on a branch that returns early.",
        "step",
    ),
    "cumulative-reward-not-cleared": Kind(
        "An early reward is counted again on every later turn, so returns are inflated.",
        "When an agent moves, set self._cumulative_rewards[agent] = 0 before accumulating.",
        "step",
    ),
    "reward-mismatch": Kind(
        "Some trainers read env.rewards and others last(), and they would see different games.",
        "Put each step's pay in self.rewards, leave it there, and accumulate it exactly once.",
        "step",
    ),
    "stale-rewards": Kind(
        "An agent is paid for moves that earned nothing, and credits the wrong actions.",
        "Zero the rewards at the start of every step (AEC: self._clear_rewards()). If the pay is "
        "meant to recur, assign it afresh in each step.",
        "step",
    ),
    "turn-not-advanced": Kind(
        "The other agents do not get their moves, so they have nothing to learn from.",
        "Assign self.agent_selection a live agent on every branch of step, as in "
        "self.agent_selection = self.selector.next(). Ignore this if the rules give extra turns.",
        "step",
    ),
    "mask-dtype": Kind(
        "action_space.sample(mask) accepts only an int8 array of 0 and 1.",
        "Build the mask with np.array(allowed, dtype=np.int8), and declare it int8 in the space.",
        clues=_MAKES_MASK,
    ),
    "mask-shape": Kind(
        "Entry n of the mask stands for action n, so masked sampling fails or picks wrongly.",
        "Give the mask one entry for each action. action_masks() is flat: a MultiDiscrete's parts "
        "end to end, and (off, on) for each MultiBinary switch. For space.sample, give a tuple of "
        "the parts' masks, or an array of the MultiBinary's own shape.",
        clues=_MAKES_MASK,
    ),
    "mask-empty": Kind(
        "Masked sampling falls back on action 0, and a masked softmax gives NaN.",
        "Check the mask's conditions. If there really is no move, end the game or add a pass.",
        clues=_MAKES_MASK,
    ),
    "mask-allows-illegal": Kind(
        "An agent that obeys the mask is still punished, or stops the run.",
        "Compute the mask and judge a move with one and the same function.",
        "step",
    ),
    "space-not-constant": Kind(
        "Networks are sized from a space once, and seeding a throwaway space does nothing.",
        "Build each space once, in __init__, and return that object. Use a mask for what varies.",
        "action_space",
    ),
    "never-ends": Kind(
        "A trainer that waits for whole episodes waits for ever, and never sees another start.",
        "Check that the ending can come true and that the step counter rises. For a task with no "
        "end, add gymnasium.wrappers.TimeLimit or register it with max_episode_steps.",
        "step",
    ),
    "step-hangs": Kind(
        "Training freezes, with no error, the first time that it reaches this state.",
        "Give the loop a way out when what it looks for does not exist. "
        "If a step really takes this long, give the doctor more `patience`.",
    ),
    "reward-type": Kind(
        "Arrays broadcast in the loss and give wrong gradients; other types stop the run.",
        "Give one plain number on every branch, as in float(reward).",
        clues=(r"\b\w*reward\w*(\[.*\])? *[-+*]?= ",),
    ),
    "reward-not-finite": Kind(
        "One such reward turns every weight of a network into NaN.",
        "Guard the division, logarithm or root, and use a finite number for a penalty.",
        clues=(r"\b\w*reward\w*(\[.*\])? *[-+*]?= ",),
    ),
    "flag-type": Kind(
        "Trainers test and negate the flags. An array cannot be tested, and ~1 is -2, not False.",
        "Wrap the condition in bool(...), and reduce an array with .all() or .any() first.",
        clues=(r"(terminat|truncat|done)\w*(\[.*\])? *= ",),
    ),
    "missing-agent-key": Kind(
        "Trainers look up every agent that took part in a step, and stop with a KeyError.",
        "Give every dict an entry for each agent in play, including one that has just finished.",
        "step",
    ),
    "unknown-agent-key": Kind(
        "What is filed under that key reaches no agent, and trainers have no policy for it.",
        "Use exactly the names in possible_agents as keys.",
        "step",
    ),
    "render-mode": Kind(
        "Video recorders and viewers rely on the type that each mode promises.",
        "Return a uint8 array of shape (height, width, 3) for rgb_array, a str for ansi, "
        "and None for human.",
        "render",
    ),
    "crashes-on-legal-action": Kind(
        "An exploring agent tries every action sooner or later, and then the run stops.",
        "Handle this action in this state, or rule it out with a smaller space or a mask.",
    ),
    "action-changed-in-place": Kind(
        "The trainer stores that same object, so it learns about an action that it never chose.",
        "Work on a copy: `action = action * 2` makes one, and `action *= 2` does not.",
    ),
    "missing-method": Kind(
        "Every training loop calls it.", "Define the method, and check the spelling of its name."
    ),
    "missing-attribute": Kind(
        "PettingZoo's loop and wrappers read it.",
        "In reset, set agents. An AEC game also sets agent_selection, rewards, "
        "_cumulative_rewards, terminations, truncations and infos.",
        "reset",
    ),
    "missing-space": Kind(
        "Trainers build their networks from the spaces, before the first reset.",
        "Gymnasium: set self.observation_space and self.action_space in __init__. "
        "PettingZoo: define observation_space(self, agent) and action_space(self, agent).",
        "__init__",
    ),
    "wrong-base-class": Kind(
        "Wrappers, registries and trainers check the class, and refuse any other.",
        "Inherit from gymnasium.Env, pettingzoo.AECEnv or pettingzoo.ParallelEnv.",
    ),
    "wrong-metadata": Kind(
        "Trainers, searches and scores believe what a game declares, and so treat rivals as a "
        "team, or a team as rivals.",
        "Correct the declaration, or the rewards if they are what is wrong. With no declaration, "
        "mt.traits works it out from play.",
    ),
    "old-gym-habit": Kind(
        "Today's libraries ignore or refuse what the old `gym` package used.",
        "Import gymnasium, seed through reset(seed=...), take render_mode in __init__, and list "
        "the modes in metadata['render_modes'].",
    ),
}

# A wrapper takes apart what the game returns, so the first will make it raise, and the second may.
BREAKS_API = {"old-step-api", "reset-return", "reset-signature", "step-return"}
BREAKS_API |= {"missing-agent-key", "agent-removed-early", "missing-attribute", "info-type"}
BAD_VALUES = {"observation-shape", "observation-dtype", "observation-bounds", "space-not-constant"}
BAD_VALUES |= {"reward-type", "flag-type", "mask-shape", "mask-dtype", "mask-empty"}
BAD_VALUES |= {"unknown-agent-key", "dead-agent-not-removed", "turn-not-advanced"}

# What may follow once a game is in a state that it should never have reached.
WRONG_STATE = {"observation-bounds", "mask-empty", "crashes-on-legal-action", "step-hangs"}

# Once the first has happened in an episode, the others prove nothing for the rest of it.
SPOILS_EPISODE = {
    "observation-bounds": {"reward-not-finite", "mask-empty", "crashes-on-legal-action"},
    "reward-not-finite": WRONG_STATE,
    "mask-empty": {"mask-allows-illegal", "crashes-on-legal-action"},
    "info-type": {"crashes-on-legal-action"},
    "reward-type": {"crashes-on-legal-action"},
    "flag-type": {"crashes-on-legal-action", "step-return"},
    "mask-allows-illegal": WRONG_STATE,
    "old-step-api": {"dead-agent-not-removed", "agent-removed-early"},
}

# If the first is found anywhere, the others are reported as its likely consequences.
EXPLAINS = {
    "global-rng": {"seed-ignored", "rng-restarted-on-reset", "state-shared-between-instances"},
    "rewards-not-accumulated": {
        "cumulative-reward-not-cleared",
        "reward-mismatch",
        "stale-rewards",
    },
    "cumulative-reward-not-cleared": {"reward-mismatch"},
    "stale-rewards": {"reward-mismatch"},
    "mask-allows-illegal": {"never-ends", "turn-not-advanced"},
    "agent-removed-early": {"missing-agent-key", "turn-not-advanced"},
    "dead-agent-not-removed": {"never-ends", "turn-not-advanced"},
    "unknown-agent-key": {"missing-agent-key"},
    "space-not-constant": {
        "observation-shape",
        "observation-bounds",
        "mask-shape",
        "state-leaks-across-reset",
    },
    "turn-not-advanced": {"never-ends", "observation-constant"},
    "reward-not-finite": {"reward-overflow"},
}
