"""An episode is a seed and a list of actions. Everything else about it can be replayed.

Only for a game that does not repeat itself is each step kept as well.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import marl_teach
from marl_teach.arena.driver import Agent, Driver, drive
from marl_teach.arena.frames import (
    Encode,
    KeptTimeline,
    Recording,
    ReplayTooLong,
    Step,
    agents_in,
    render_replay,
    render_steps,
    steps_in,
    to_gif,
)
from marl_teach.arena.policies import Players, Policies, PolicyError
from marl_teach.arena.timeline import (
    NotReproducible,
    Timeline,
    history_of,
    muted,
    repeats,
    repeats_at_random,
    replay,
)
from marl_teach.drawing.pictures import plain, to_picture
from marl_teach.runtime.arguments import pick_seed, require_between
from marl_teach.runtime.files import PathLike, write_atomically

FORMAT, VERSION = "marl_teach.episode", 1
MAX_FILE_BYTES = 200_000_000
REPLAY_TRIES = 8  # for a game that was taken to repeat itself, and does so only mostly


@dataclass(eq=False, repr=False)
class Episode:
    """One game, as `mt.record` made it. `mt.watch` and `mt.step_through` replay it.

    >>> import marl_teach as mt
    >>> episode = mt.record(mt.envs.TicTacToe(), mt.agents.Minimax(seed=0), seed=0)
    >>> len(episode.actions), episode.returns
    (9, {'player_1': 0.0, 'player_2': 0.0})
    """

    env: Any  # replaying resets it; None for an episode that was loaded without one
    seed: int
    actions: list[Any]  # what each env.step was given, without AEC's closing step(None) turns
    returns: dict[Agent, float] = field(default_factory=dict)  # each agent's total reward
    finished: bool = True  # False if it was cut short
    _fingerprints: list[int] = field(default_factory=list)
    _saved_film: Recording | None = None  # the frames in the file that it was loaded from
    kept: Sequence[Step] = ()  # each step as it was seen, if the game does not repeat itself

    def __len__(self) -> int:
        return len(self.actions)

    def __bool__(self) -> bool:
        return True  # even with no steps, so that `if mt.find_loss(...)` means what it says

    def __repr__(self) -> str:
        returns = {  # a tiny return keeps its digits, but rounding error does not
            agent: round(total, 3) or float(f"{round(total, 12):z.3g}")
            for agent, total in self.returns.items()
        }
        return f"<Episode of {len(self)} steps, seed {self.seed}, returns {returns}>"

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write a JSON file, with the pictures too if the episode can be watched.

        A name that ends in .html or .gif gets that kind of file instead.
        """
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm"):
            return self.save_html(path, overwrite=overwrite)
        if suffix == ".gif":
            return self.save_gif(path, overwrite=overwrite)
        recording = self._saved_film
        if self.env is not None or self.kept:
            with suppress(ReplayTooLong, NotReproducible):
                recording = recording_of(self)
        saved = {
            "format": FORMAT,
            "version": VERSION,
            "seed": int(self.seed),
            "actions": plain(self.actions),
            "returns": plain(list(self.returns.items())),  # pairs, since agents may be numbers
            "finished": self.finished,
            "film": recording,
        }
        return write_atomically(path, json.dumps(saved, separators=(",", ":")), overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike, env: Any = None) -> Self:
        """Read a file that `save` wrote. Give `env` to branch from it, as well as watch it."""
        path = Path(path).expanduser()
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB: too big an episode.")
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] != FORMAT:
                raise ValueError(f"Its format is {saved['format']!r:.80}.")
            episode = cls._from_json(saved, env) if int(saved["version"]) <= VERSION else None
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ValueError(
                f"{path} is damaged, or is not an episode. Make one with episode.save(path)."
            ) from error
        if episode is None:
            raise ValueError(f"{path} was saved by a newer marl_teach. Upgrade to open it.")
        if env is not None:
            episode._attach(path)
        return episode

    @classmethod
    def _from_json(cls, saved: dict[str, Any], env: Any) -> Self:
        recording = saved["film"]
        if recording is not None and not (recording["agents"] and steps_in(recording)):
            raise ValueError("It has no frames.")
        seed, actions = int(saved["seed"]), list(saved["actions"])
        returns = {agent: float(total) for agent, total in saved["returns"]}
        return cls(env, seed, actions, returns, saved["finished"], _saved_film=recording)

    def _attach(self, path: Path) -> None:
        """Play saved actions on `env`, to restore their types and to see that it is their game."""
        mismatch = f"{path} does not replay on this environment. Give the one it was recorded on."
        driver = drive(self.env)
        try:
            with muted(driver):
                timeline = Timeline(driver, self.seed)
                for action in self.actions:
                    timeline.step(driver.restore(action))
        except Exception as error:
            if repeats_at_random(driver) or not self._fall_back_on_frames(driver):
                raise ValueError(mismatch) from error
            return
        pays_the_same = all(
            math.isclose(driver.returns.get(agent, math.nan), total, rel_tol=1e-5, abs_tol=1e-5)
            for agent, total in self.returns.items()
        )
        if not repeats(timeline) and self._fall_back_on_frames(driver):
            return
        if not pays_the_same:
            raise ValueError(mismatch)
        self.actions, self._fingerprints = timeline.actions, timeline.fingerprints

    def _fall_back_on_frames(self, driver: Driver) -> bool:
        """For a game that does not repeat itself: use the saved frames, if they may be its own."""
        if self._saved_film is not None and all(map(driver.may_have, self.returns)):
            self.kept = steps_in(self._saved_film)
        return bool(self.kept)

    def save_html(self, path: PathLike, *, overwrite: bool = False, **how: Any) -> Path:
        """Write one web page that replays the episode, with no network and no Python.

        It takes the options of `mt.watch`, such as `seat` and `every`.
        """
        viewer = marl_teach.watch(self, **how)  # by its public name, which loads it on first use
        try:
            return viewer.save_html(path, overwrite=overwrite)
        finally:
            viewer.close()

    def save_gif(
        self, path: PathLike, *, fps: float = 2, size: int = 360, overwrite: bool = False
    ) -> Path:
        """Write an animated GIF, `size` pixels on its longer side."""
        return write_atomically(path, to_gif(recording_of(self), fps, size), overwrite=overwrite)


def recording_of(
    episode: Episode, seat: Agent | None = None, every: int = 1, encode: Encode = to_picture
) -> Recording:
    """An episode's frames: as they were kept, or else rendered afresh, or else as saved."""
    if episode.kept and (seat is None or episode._saved_film is None):
        return render_steps(episode.kept, seat, every)
    if episode.env is not None and not episode.kept:
        return _render_afresh(episode, seat, every, encode)
    if episode._saved_film is None or seat is not None:
        raise ValueError(
            "These pictures were not saved with the episode. If its game repeats itself, "
            "load it with its environment: mt.Episode.load(path, env)."
        )
    if every != 1:
        return render_steps(steps_in(episode._saved_film), every=every)
    return episode._saved_film


def _render_afresh(episode: Episode, seat: Agent | None, every: int, encode: Encode) -> Recording:
    driver, fingerprints = drive(episode.env), episode._fingerprints
    played = driver, episode.seed, episode.actions
    for _ in range(REPLAY_TRIES):
        with suppress(NotReproducible):
            return render_replay(*played, fingerprints, seat, every, encode)
    # A game whose observation is its screen may be changed by being drawn. If it never differs
    # while it is not drawn, it is still the same episode.
    with muted(driver):
        for _ in range(REPLAY_TRIES // 2):
            list(replay(*played, fingerprints))
    return render_replay(*played, (), seat, every, encode)


def fixed_steps(episode: Episode) -> Sequence[Step]:
    """The steps of an episode that can be shown but not played again; none if it can be."""
    if episode.kept:
        return episode.kept
    # With no fingerprints it is a list of actions to try, and no record of what they led to.
    if episode.env is not None and not (episode._fingerprints and history_of(episode.env).differed):
        return ()
    return steps_in(recording_of(episode))


def episode_of(timeline: Timeline) -> Episode:
    """The episode that has been played so far."""
    driver = timeline.driver
    return Episode(
        driver.env,
        timeline.seed,
        timeline.actions[:],
        dict(driver.returns),
        not driver.acting,
        timeline.fingerprints[:],
        kept=timeline.steps[:] if isinstance(timeline, KeptTimeline) else (),
    )


def episode_from(
    steps: Sequence[Step], seed: int, actions: Sequence[Any], env: Any = None
) -> Episode:
    """An unfinished episode that shows what was seen at its reset and after each action."""
    returns = Counter(dict.fromkeys(agents_in(steps), 0.0))
    for step in steps:
        returns.update(step.rewards)
    return Episode(env, seed, list(actions), dict(returns), finished=False, kept=steps)


def record(
    env: Any, policies: Policies = None, seed: int | None = 0, *, max_steps: int | None = None
) -> Episode:
    """Play one episode of any Gymnasium, AEC or Parallel environment, or its first `max_steps`.

    `policies` is one policy for everybody or a dict by agent. Whoever has none plays at random.

    A new environment is replayed, to see whether the seed and the actions are enough to bring the
    episode back. If not, the policies play again, and this time the frames are kept.

    >>> import marl_teach as mt
    >>> record(mt.envs.TicTacToe(), {"player_1": mt.agents.Minimax(seed=0)}, seed=0).returns
    {'player_1': 1.0, 'player_2': -1.0}
    """
    seed = pick_seed(seed)
    if max_steps is not None:
        require_between("max_steps", max_steps, 0, math.inf)
    driver = drive(env)

    def with_frames() -> Episode:
        return episode_of(_play_on(KeptTimeline(driver, seed), policies, max_steps))

    if history_of(env).differed:
        return with_frames()
    timeline = _play_on(Timeline(driver, seed), policies, max_steps)
    episode = episode_of(timeline)
    if repeats(timeline):
        return episode
    try:
        return with_frames()
    except PolicyError as error:
        if not isinstance(error.__cause__, StopIteration | IndexError):
            raise
    # The policy read its moves from a list, and has used them up. They are still known.
    timeline = KeptTimeline(driver, seed)
    for action in episode.actions:
        if driver.acting:
            timeline.step(action)
    return episode_of(timeline)


def _play_on(timeline: Timeline, policies: Policies, max_steps: int | None) -> Timeline:
    for action in Players(timeline.driver, policies, timeline.seed).actions(max_steps):
        timeline.step(action)
    return timeline
