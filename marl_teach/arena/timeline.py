"""Rewinding any environment, by playing its seed and its actions again.

Copying an environment would be quicker, but many lose their state when they are copied.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any

from marl_teach.arena.driver import SEE_DOCTOR, Agent, Driver, notes_on
from marl_teach.arena.policies import Players, Policies, PolicyError

TRIAL_STEPS = 50  # of random play, to see whether a game repeats itself
ENOUGH_REPLAYS = 12  # that came out the same, for an environment to be trusted

DOES_NOT_REPEAT = "the same seed and actions give this game a different episode each time"


class NotReproducible(RuntimeError):
    """The same seed and the same actions gave something else the second time."""

    def __init__(self, step: int) -> None:
        place = f"step {step}" if step else "the reset"
        super().__init__(
            f"This environment is not reproducible: with the same seed and the same actions, "
            f"{place} came out differently, so it cannot be rewound or replayed. {SEE_DOCTOR}"
        )


class Timeline:
    """One episode in play, which remembers how it got here and can go back."""

    def __init__(self, driver: Driver, seed: int) -> None:
        self.driver, self.seed = driver, seed
        driver.reset(seed)
        self.actions: list[Any] = []
        self.fingerprints = [driver.fingerprint()]
        self._intact = True

    def step(self, action: Any) -> None:
        """Play an action, and remember it."""
        self._intact = False  # a step that raises may leave the environment half changed
        self.driver.step(action)
        self.actions.append(action)
        self.fingerprints.append(self.driver.fingerprint())
        self._intact = True

    def rewind(self, steps: int, before_step: Callable[[], None] = lambda: None) -> None:
        """Go back to when only this many steps had been played, by playing those again."""
        self._intact, kept = False, self.actions[:steps]
        try:
            with muted(self.driver):
                for so_far in replay(self.driver, self.seed, kept, self.fingerprints):
                    if len(so_far.actions) < steps:
                        before_step()
        except NotReproducible:
            history_of(self.driver.env).differed = True
            raise
        del self.actions[steps:], self.fingerprints[steps + 1 :]
        self._intact = True

    def rewind_with(self, policies: Policies, steps: int, person: Agent | None = None) -> Players:
        """Go back, and return players whose policies know nothing of the steps taken back.

        Each policy is reset and shown its earlier turns again, unless it says that it has no
        memory, as a search does. No policy is asked about the seat of a `person`.
        """
        players = Players(self.driver, policies, self.seed)
        played = iter(self.actions[:steps])

        def remind() -> None:
            for agent, choice in self.driver.split(next(played)).items():
                if not self.driver.is_finished(agent) and players.tell(agent, choice):
                    continue
                policy = players.policy(agent)
                can_forget = policy is None or hasattr(policy, "reset")
                is_asked = agent != person and not self.driver.is_finished(agent)
                if is_asked and can_forget and getattr(policy, "has_memory", True):
                    with suppress(PolicyError):  # its answer is not played
                        players.choose(agent)

        self.rewind(steps, remind)
        return players

    def resume(self) -> None:
        """Bring the environment back to where we left it, if another cell has used it since."""
        # Looking again at a noisy observation would pass for a disturbance.
        look_again = not history_of(self.driver.env).differed
        if not (self._intact and self.driver.is_undisturbed(look_again)):
            episode = self.driver.episode
            self.rewind(len(self.actions))
            self.driver.episode = episode  # to the policies it is the same one


def replay(
    driver: Driver, seed: int, actions: Sequence[Any], fingerprints: Sequence[int] = ()
) -> Iterator[Timeline]:
    """Play the actions again, yielding the episode so far after the reset and after each step."""
    timeline = Timeline(driver, seed)
    for step in range(len(actions) + 1):
        if step < len(fingerprints) and timeline.fingerprints[step] != fingerprints[step]:
            raise NotReproducible(step)
        yield timeline
        if step < len(actions):
            if not driver.acting:
                raise NotReproducible(step)
            timeline.step(actions[step])


@dataclass
class ReplayHistory:
    """What replaying has shown of one environment."""

    agreed: int = 0  # how many replays came out the same
    differed: bool = False


def history_of(env: Any) -> ReplayHistory:
    """What is known so far about whether an environment repeats itself."""
    return notes_on(env).setdefault("replays", ReplayHistory())


def repeats(played: Timeline) -> bool:
    """Whether an episode comes out the same when it is played again."""
    history = history_of(played.driver.env)
    # A short episode may turn on one toss of a coin, so at first it is replayed several times.
    tries = 4 if not history.agreed and len(played.actions) <= TRIAL_STEPS // 2 else 1
    for _ in range(tries):
        if history.differed or history.agreed >= ENOUGH_REPLAYS:
            break
        try:
            with muted(played.driver):
                list(replay(played.driver, played.seed, played.actions, played.fingerprints))
            history.agreed += 1
        except Exception:  # a move that was legal the first time may not be now
            history.differed = True
    return not history.differed


def repeats_at_random(driver: Driver) -> bool:
    """Whether a little random play repeats itself. It resets the game, so ask before playing."""
    history = history_of(driver.env)
    if not (history.agreed or history.differed):
        with muted(driver), suppress(Exception):  # a crash is for the real episode to show
            trial = Timeline(driver, 0)
            for action in Players(driver, None, 0).actions(TRIAL_STEPS):
                trial.step(action)
            repeats(trial)
    return not history.differed


@contextmanager
def render_mode(game: Any, mode: str | None) -> Iterator[None]:
    """Lend a game another render mode. Some keep a copy of it in an object that they hold."""
    held = [each for each in vars(game).values() if not isinstance(each, type)]
    owners = [game, *(each for each in held if "render_mode" in getattr(each, "__dict__", ()))]
    before = [getattr(owner, "render_mode", None) for owner in owners]

    def assign(modes: Sequence[str | None]) -> None:
        for owner, each in zip(owners, modes, strict=True):
            with suppress(AttributeError):  # it is a property that reads another's
                owner.render_mode = each

    try:
        assign([mode] * len(owners))
        yield
    finally:
        assign(before)


@contextmanager
def muted(driver: Driver) -> Iterator[None]:
    """For play that nobody asked to see: nothing is printed, and no window is drawn."""
    with redirect_stdout(io.StringIO()):
        if getattr(driver.game, "render_mode", None) == "human":
            with render_mode(driver.game, None):
                yield
        else:
            yield
