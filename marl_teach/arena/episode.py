"""An episode is a seed and a list of actions. Everything else about it can be replayed."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from marl_teach.arena.driver import Agent, drive
from marl_teach.arena.frames import Develop, Film, FilmTooLong, shoot, to_gif
from marl_teach.arena.policies import Players, Policies
from marl_teach.arena.timeline import NotReproducible, Timeline
from marl_teach.drawing.pictures import plain, to_picture
from marl_teach.runtime.arguments import pick_seed, require_between
from marl_teach.runtime.files import PathLike, write_atomically

FORMAT, VERSION = "marl_teach.episode", 1
MAX_FILE_BYTES = 200_000_000
ENDLESS = 1_000_000  # steps after which we suspect that an episode will never end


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
    _saved_film: Film | None = None

    def __len__(self) -> int:
        return len(self.actions)

    def __bool__(self) -> bool:
        return True  # even with no steps, so that `if mt.find_loss(...)` means what it says

    def __repr__(self) -> str:
        returns = {agent: round(total, 3) for agent, total in self.returns.items()}
        return f"<Episode of {len(self)} steps, seed {self.seed}, returns {returns}>"

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write a JSON file. It has the pictures too, if the episode can be watched."""
        try:
            film = recording_of(self) if self.env is not None else self._saved_film
        except (FilmTooLong, NotReproducible):
            film = None
        saved = {
            "format": FORMAT,
            "version": VERSION,
            "seed": int(self.seed),
            "actions": plain(self.actions),
            "returns": plain(list(self.returns.items())),  # pairs, since agents may be numbers
            "finished": self.finished,
            "film": film,
        }
        return write_atomically(path, json.dumps(saved, separators=(",", ":")), overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike, env: Any = None) -> Self:
        """Read a file that `save` wrote. Give `env` to step through it, as well as watch it."""
        path = Path(path)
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
        film = saved["film"]
        if film is not None and not (film["agents"] and film["frames"]):
            raise ValueError("Its film is empty.")
        seed, actions = int(saved["seed"]), list(saved["actions"])
        returns = {agent: float(total) for agent, total in saved["returns"]}
        return cls(env, seed, actions, returns, saved["finished"], _saved_film=film)

    def _attach(self, path: Path) -> None:
        """Play saved actions on `env`, to restore their types and to see that it is their game."""
        mismatch = f"{path} does not replay on this environment. Give the one it was recorded on."
        driver = drive(self.env)
        timeline = Timeline(driver, self.seed)
        try:
            for action in self.actions:
                timeline.step(driver.restore(action))
        except Exception as error:
            raise ValueError(mismatch) from error
        if not all(
            math.isclose(driver.returns.get(agent, math.nan), total, rel_tol=1e-5, abs_tol=1e-5)
            for agent, total in self.returns.items()
        ):
            raise ValueError(mismatch)
        self.actions, self._fingerprints = timeline.actions, timeline.fingerprints

    def save_gif(
        self, path: PathLike, *, fps: float = 2, size: int = 360, overwrite: bool = False
    ) -> Path:
        """Write an animated GIF, `size` pixels on its longer side."""
        return write_atomically(path, to_gif(recording_of(self), fps, size), overwrite=overwrite)


def recording_of(
    episode: Episode, seat: Agent | None = None, every: int = 1, develop: Develop = to_picture
) -> Film:
    """An episode's pictures: freshly taken if it has its environment, and otherwise as saved."""
    if episode.env is not None:
        driver, fingerprints = drive(episode.env), episode._fingerprints
        return shoot(driver, episode.seed, episode.actions, fingerprints, seat, every, develop)
    if episode._saved_film is None or seat is not None or every != 1:
        raise ValueError(
            "These pictures were not saved with the episode. "
            "Load it with its environment: mt.Episode.load(path, env)."
        )
    return episode._saved_film


def episode_of(timeline: Timeline) -> Episode:
    """The episode that has been played so far."""
    driver, actions = timeline.driver, timeline.actions[:]
    returns, finished = dict(driver.returns), not driver.acting
    return Episode(driver.env, timeline.seed, actions, returns, finished, timeline.fingerprints[:])


def record(
    env: Any, policies: Policies = None, seed: int | None = 0, *, max_steps: int | None = None
) -> Episode:
    """Play one episode of any Gymnasium, AEC or Parallel environment, or its first `max_steps`.

    `policies` is one policy for everybody or a dict by agent. Whoever has none plays at random.

    >>> import marl_teach as mt
    >>> record(mt.envs.TicTacToe(), {"player_1": mt.agents.Minimax(seed=0)}, seed=0).returns
    {'player_1': 1.0, 'player_2': -1.0}
    """
    seed = pick_seed(seed)
    if max_steps is not None:
        require_between("max_steps", max_steps, 0, math.inf)
    driver = drive(env)
    timeline = Timeline(driver, seed)
    players = Players(driver, policies, seed)
    while driver.acting and (max_steps is None or len(timeline.actions) < max_steps):
        if max_steps is None and len(timeline.actions) == ENDLESS:
            raise RuntimeError(
                f"The episode is still going after {ENDLESS:,} steps. If it is meant to have no "
                "end, say how much you want: mt.record(env, policies, max_steps=1000)."
            )
        timeline.step(players.action())
    return episode_of(timeline)
