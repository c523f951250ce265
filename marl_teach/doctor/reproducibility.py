"""Experiments on one promise: a seed and a list of actions fix an episode, whatever else happens.

Several faults break it, and each experiment changes one thing so as to tell them apart: an earlier
episode, a second instance, a reset without a seed, a call of `render()`, a pickled copy, or another
process. Run as a module, this file is that other process.
"""

import inspect
import io
import os
import pickle
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium

from marl_teach.doctor import inspection
from marl_teach.doctor.blame import read_crash
from marl_teach.doctor.budget import Budget
from marl_teach.doctor.checked_env import CheckedEnv
from marl_teach.doctor.findings import SEED_RNG, Finding
from marl_teach.doctor.inspection import Generators, shared_state
from marl_teach.doctor.rollouts import Explorer, Instances
from marl_teach.doctor.trajectories import (
    Divergence,
    Trajectory,
    changed,
    difference,
    divergence,
    freeze,
    same,
    timestep_difference,
)
from marl_teach.runtime.blame import is_learners

# With any of these, a replay need not match, and so no further experiment means anything.
UNREPEATABLE = {"global-rng", "seed-ignored", "state-shared-between-instances", "reset-signature"}


def explain_divergence(instances: Instances, used: CheckedEnv, parted: Divergence) -> Finding:
    """Name the cause, given that a run on the instance `used` went otherwise on a new instance."""
    run, steps = parted.run, parted.step
    history = used.history[: used.history.index(run)]
    with instances.fresh() as first, instances.fresh() as second:
        before = shared_state(first.env, second.env)
        at_reset, drawn = _replay_noting_generators(first, run, steps)
        shared = changed(before, shared_state(first.env, second.env))
        unseeded = at_reset.differing(_replay_noting_generators(second, run, steps)[0])
    reference = first.run

    if ignored := [name for name in unseeded if name in drawn]:
        return _seed_ignored(run, ignored)
    if divergence(reference, second.run) or not instances.repeats(reference, steps, times=3):
        return _shared(parted, shared) if shared else _seed_ignored(run, unseeded)
    if history:
        finding = (
            _first_seed_ignored(instances, run, steps)
            or _leak(instances, history[-1:], reference)
            or _leak(instances, history, reference)
        )
        if finding:
            return finding
    # New instances agree with each other now, but not with the earlier one, which had no past.
    if not shared:
        with instances.fresh() as other:
            shared = changed(instances.shared_at_first, shared_state(used.env, other.env))
    return _shared(parted, shared) if shared else _seed_ignored(run, [])


def _replay_noting_generators(
    checked: CheckedEnv, run: Trajectory, steps: int
) -> tuple[Generators, list[str]]:
    """The generators as the reset leaves them, and the names of those that the steps draw from."""
    checked.begin(run.seed)
    at_reset = Generators(checked.env)
    checked.play_on(run, steps)
    return at_reset, at_reset.differing(Generators(checked.env))


def _first_seed_ignored(instances: Instances, run: Trajectory, steps: int) -> Finding | None:
    """Whether seeds make no difference to a first episode, though they fix every later one."""

    def after(resets: int, seed: int | None) -> Trajectory:
        with instances.fresh() as checked:
            for _ in range(resets):
                checked.begin(0)
            return checked.replay(replace(run, seed=seed), steps)

    if any(divergence(run, after(resets, run.seed)) for resets in (1, 2)):
        return None
    first, seeds = after(0, run.seed), range(1, 9)
    if any(divergence(first, after(0, seed)) for seed in seeds):
        return None
    if not any(divergence(run, after(1, seed)) for seed in seeds):
        return None
    summary = "The first reset() of a new instance ignores its seed, though later ones heed it."
    expected, actual = "other episodes for other seeds", "the same first episode for nine seeds"
    return Finding("seed-ignored", summary, expected, actual, seed=run.seed)


def _leak(instances: Instances, past: list[Trajectory], run: Trajectory) -> Finding | None:
    """Give new instances the same past, and see whether that makes a run go otherwise."""
    with instances.fresh() as used, instances.fresh() as unseeded, instances.fresh() as new:
        for checked in (used, unseeded):
            for earlier in past:
                checked.replay(earlier)
        new.begin(run.seed)
        new_state, as_new = inspection.state(new.env), Generators(new.env)
        unseeded.begin(None)
        continued = Generators(unseeded.env).states
        used.begin(run.seed)
        old_state, ours = inspection.state(used.env), Generators(used.env)
        parted = divergence(run, used.play_on(run, None))
    if parted is None:
        return None
    # A generator that is the same with and without the seed has simply carried on.
    if ignored := [n for n in as_new.differing(ours) if same(ours.states[n], continued.get(n))]:
        return _seed_ignored(run, ignored)

    left_over = {}  # by path, since a container and its parts all show the same change
    for name, value in old_state.items():
        change = difference(new_state.get(name), value, name)
        if change and change.path.split("[")[0] in new_state and "<" not in change.first:
            left_over[change.path] = f"{change.path} is {change.second}, not {change.first}"
    summary = "The same seed and actions give a different episode once another has been played."
    if left_over:
        summary += f" After reset(), {'; '.join(list(left_over.values())[:3])}."
    parted.run.past = past
    return parted.finding("state-leaks-across-reset", summary, "after an earlier episode")


def _seed_ignored(run: Trajectory, generators: list[str]) -> Finding:
    # No step or value is quoted: they would differ each time that the doctor is run.
    summary = f"reset(seed={run.seed}) and the same actions do not give the same episode twice."
    if generators:
        summary += f" The seed does not reach {generators[0]}."
    expected, actual = "the same episode both times", "two different episodes"
    return Finding("seed-ignored", summary, expected, actual, seed=run.seed)


def _shared(parted: Divergence, names: list[str]) -> Finding:
    summary = "Using one instance changes what another one does."
    if names:
        summary += f" They share {names[0]}."
    kind = "state-shared-between-instances"
    return parted.finding(kind, summary, "when another instance is in use")


def side_by_side(
    instances: Instances, run: Trajectory, explorer: Explorer, steps: int
) -> Finding | None:
    """Replay a run while a second instance is made and played between its steps."""
    explorer.start("uniform")
    with instances.fresh() as ours:
        ours.begin(run.seed)
        with instances.fresh() as other:
            before = shared_state(ours.env, other.env)
            shared: list[str] = []
            for step in ours.follow(run, steps):
                if not other.acting:
                    other.begin(explorer.random.randrange(2**31))
                if other.acting:
                    other.advance(explorer.choose(other))
                if not shared and step in (0, 1, 4, 16):
                    shared = changed(before, shared_state(ours.env, other.env))
            shared += Generators(ours.env).in_common(Generators(other.env))
    parted = divergence(run, ours.run)
    if parted is None:
        return None
    for _ in range(4):  # alone, it has to come out the same every time
        with instances.fresh() as alone:
            if again := divergence(run, alone.replay(run, parted.step)):
                return explain_divergence(instances, alone, again)
    return _unseeded_generator(instances, run, parted.step) or _shared(parted, shared)


def _unseeded_generator(instances: Instances, run: Trajectory, steps: int) -> Finding | None:
    """Blame a generator that these steps draw from, and that the same seed starts differently."""
    with instances.fresh() as first, instances.fresh() as second:
        at_reset, drawn = _replay_noting_generators(first, run, steps)
        second.begin(run.seed)
        ignored = [name for name in at_reset.differing(Generators(second.env)) if name in drawn]
    return _seed_ignored(run, ignored) if ignored else None


def without_a_seed(instances: Instances, run: Trajectory, steps: int) -> Finding | None:
    """Seed the first episode only, as trainers do. The rest must repeat, yet not be alike."""
    with instances.fresh() as ours, instances.fresh() as twin:
        ours.replay(run, steps)
        twin.replay(run, steps)
        starts: list[Generators] = []
        rewound = True  # every reset has replaced a generator, or moved it
        for _ in range(4):
            before = Generators(ours.env)
            start, later = _play(ours, None, run.seed, steps), ours.run
            for kind in later.findings.keys() & {"global-rng", "reset-fails"}:
                instances.locate(later.findings[kind])
                later.findings[kind].summary += " It was given no seed."
                return later.findings[kind]
            starts.append(start)
            replaced = start.in_common(before) != list(start.by_name)
            rewound &= replaced or bool(before.differing(start))
            if divergence(later, twin.replay(later)):
                return _unrepeatable_later(instances, run, len(later.actions))
        first, *others = ours.history[1:]
        if any(divergence(first, each) for each in others) or any(map(starts[0].differing, starts)):
            return None

        # The unseeded episodes were all alike. That is right if the game has no chance in it.
        starts += [_play(ours, seed, run.seed, steps) for seed in (1, 2, 3)]
    varied = sum(bool(divergence(first, seeded)) for seeded in ours.history[-3:])
    # If we saw no generator go back, the seed may be choosing a level that is then kept.
    if varied >= (1 if rewound else 2):
        summary = "Every reset() without a seed starts the random numbers from the same point."
        expected, actual = "a new episode each time", "the same episode four times running"
        return _restarted(run, summary, expected, actual, rewound)
    in_play = starts[-1].differing(Generators(ours.env))
    drawn = in_play + _used_since_seeding(starts[-1])
    if rewound and drawn and not any(map(starts[0].differing, starts)):
        summary = f"reset() starts {drawn[0]} from the same point, whatever the seed."
        expected, actual = "other episodes for other seeds", "the same episode for seeds 1, 2 and 3"
        # A generator that only reset uses may be laying out a level that is meant to be fixed.
        certain = bool(in_play) or "self.np_random" in drawn
        return Finding("seed-ignored", summary, expected, actual, certain)
    return None


def _play(checked: CheckedEnv, seed: int | None, action_seed: int | None, steps: int) -> Generators:
    """One short episode, with the same choices each time. Return the generators at its start."""
    chooser = Explorer(action_seed or 0)
    checked.begin(seed)
    start = Generators(checked.env)
    while checked.acting and len(checked.run.actions) < steps:
        checked.advance(chooser.choose(checked))
    checked.finish()
    return start


def _used_since_seeding(generators: Generators) -> list[str]:
    used = []
    for name, generator in generators.by_name.items():
        with suppress(AttributeError, TypeError):  # only NumPy's newer ones remember their seed
            bits = generator.bit_generator
            if not same(freeze(type(bits)(bits.seed_seq).state), freeze(bits.state)):
                used.append(name)
    return used


def _unrepeatable_later(instances: Instances, run: Trajectory, steps: int) -> Finding:
    """An unseeded episode differed between twins. Blame the reset only if seeded ones never do."""
    for seed in range(4):
        with instances.fresh() as first:
            _play(first, seed, run.seed, steps)
            if parted := divergence(instances.replay(first.run), first.run):
                return explain_divergence(instances, first, parted)
    summary = "After a seeded episode, reset() without a seed gives one that cannot be repeated."
    expected = "two instances that were seeded alike stay alike in later episodes"
    restarted = _restarted(run, summary, expected, "they differ", is_seen=True)
    return _unseeded_generator(instances, run, steps) or restarted


def _restarted(run: Trajectory, summary: str, expected: str, actual: str, is_seen: bool) -> Finding:
    """Only Gymnasium says that a reset without a seed carries on with the same generator."""
    finding = Finding("rng-restarted-on-reset", summary, expected, actual, is_seen, seed=run.seed)
    if run.api != "gymnasium":
        finding.certain, finding.cure = False, SEED_RNG
    return finding


EARLY = 20  # steps in which a leak is looked for
WINDOW_COST = 500  # in steps: "human" mode waits for the screen

Frames = dict[int, Any]  # frozen, by step


class Rendering:
    """Replays runs with `render()` called between the steps, on instances of their own."""

    def __init__(self, instances: Instances) -> None:
        self.instances = instances
        self._spent = 0.0  # in steps; a frame costs by its size

    def examine(self, run: Trajectory, steps: int, can_compare: bool) -> list[Finding]:
        """What the start of a run shows. It takes `can_compare` to blame any change on render()."""
        with self.instances.fresh() as checked:
            if not checked.renders:
                return []
            frames = self._replay(checked, run, steps)
            seen = checked.finish()
            found = [seen.findings.get(kind) for kind in ("render-mode", "global-rng")]
            if can_compare and not any(found):
                if parted := divergence(run, seen):
                    found.append(self._changes_game(run, parted))
                elif early := {n: f for n, f in frames.items() if n < EARLY and f is not None}:
                    found.append(self._leak(checked, seen, early))
        return [finding for finding in found if finding]

    def _replay(self, checked: CheckedEnv, run: Trajectory, steps: int) -> Frames:
        """Render the reset, and then as many steps as can be afforded."""
        frames, is_first = {}, not self._spent
        checked.begin(run.seed)
        for step in checked.follow(run, steps):
            share = 0.2 if step == len(run.actions) else 0.1  # keep some for the last frame
            is_due = step < 2 and is_first
            if not checked.run.broke and (is_due or self._spent <= share * checked.budget.spent):
                frames[step] = self._render(checked)
        return frames

    def _render(self, checked: CheckedEnv) -> Any:
        frame, is_shown = checked.render(), checked.env.render_mode == "human"
        self._spent += WINDOW_COST if is_shown else 0.25 + getattr(frame, "nbytes", 0) / 1000
        return freeze(frame)

    def _changes_game(self, run: Trajectory, parted: Divergence) -> Finding | None:
        """Blame render() only if, without it, the run comes out the same every time."""
        if not self.instances.repeats(run, parted.step, times=4):
            return None
        summary = "Calling render() changes what happens later in the episode."
        return parted.finding("render-changes-game", summary, "when render() is called")

    def _leak(self, used: CheckedEnv, seen: Trajectory, frames: Frames) -> Finding | None:
        """Start another episode on the same instance, then this one. Does it look the same?"""
        used.begin((seen.seed or 0) + 1)
        if not used.run.broke:
            self._render(used)
        parted = self._first_change(used, seen, frames)
        if parted is None:
            return None
        for _ in range(2):  # frames that differ anyway, as with a clock in them, prove nothing
            with self.instances.fresh() as new:
                if self._first_change(new, seen, frames):
                    return None
        summary = "The same episode is rendered differently once another has been played."
        parted.run.past = used.history[:-1]
        return parted.finding("state-leaks-across-reset", summary, "the second time")

    def _first_change(
        self, checked: CheckedEnv, run: Trajectory, frames: Frames
    ) -> Divergence | None:
        checked.begin(run.seed)
        for step in checked.follow(run, max(frames)):
            if checked.run.broke or timestep_difference(run.timesteps[step], checked.now):
                break  # the game itself went otherwise, which other experiments explain
            if step in frames:
                change = difference(frames[step], self._render(checked), "render()")
                if change:
                    return Divergence(step, change, checked.run)
        return None


def cannot_be_copied(instances: Instances, run: Trajectory | None) -> Finding | None:
    """Pickle a new instance and load it again. The copy must play the `run` as the original did."""
    with instances.fresh() as original:
        try:
            duplicate = _round_trip(original.env)
        except Exception as error:
            summary = "A new environment cannot be pickled and loaded again."
            culprits = [name for name, part in inspection.parts(original.env) if _refuses(part)]
            key = max(culprits[:20], key=len, default="")  # the innermost
            actual = read_crash(error).text
            return Finding("cannot-be-copied", summary, "a copy", actual, False, key=key)
    if run is None:
        return None
    parted = divergence(run, Instances(lambda: duplicate, instances.budget).replay(run, 20))
    if parted is None or not instances.repeats(run, 20, times=3):
        return None
    summary = "A pickled copy of a new environment does not play as the original does."
    path, expected, actual, _ = parted.difference
    return Finding("cannot-be-copied", summary, expected, f"{actual}, in the copy", False, key=path)


def _round_trip(env: Any) -> Any:
    """Loading a notebook's class would overwrite its methods, so classes are only ever dumped."""
    cloudpickle.dumps(env)
    classes: list[type] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, thing: Any) -> int | None:
            if not isinstance(thing, type):
                return None
            classes.append(thing)
            return len(classes) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> type:
            return classes[index]

    Pickler(file := io.BytesIO()).dump(env)
    return Unpickler(io.BytesIO(file.getvalue())).load()


def _refuses(part: Any) -> bool:
    try:
        cloudpickle.dumps(part)
    except Exception:
        return True
    return False


# Two names come out of a set in the same order half the time, so one other process is not enough.
HASH_SEEDS = range(1, 9)
AGREEING = 3  # this many are enough, if they agree with this process too
PROCESS_SECONDS = 30
IS_A_COPY = "MARL_TEACH_DOCTOR_COPY"  # set there, in case the game's file itself calls the doctor


def hash_order(
    instances: Instances, env: Any, runs: list[Trajectory], libraries: bool
) -> Finding | None:
    """Replay runs in new processes, which differ only in how they hash strings.

    A process takes a while to start, so none is unless the game's code makes a set or a hash.
    `libraries` says whether installed code is searched for that too.
    """
    codes = () if IS_A_COPY in os.environ else inspection.code_of(instances.make_env, env)
    if not any(inspection.uses_hashes(c) for c in codes if libraries or is_learners(c.co_filename)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        request = Path(folder, "request")
        with suppress(Exception):  # it cannot be made in another process, which proves nothing
            request.write_bytes(_dumps((_remade(instances.make_env, env), runs), env))
            first = _replay_elsewhere(request, HASH_SEEDS[0])
            for hash_seed in HASH_SEEDS[1 : None if _first_divergence(runs, first) else AGREEING]:
                if parted := _first_divergence(first, _replay_elsewhere(request, hash_seed)):
                    if _first_divergence(first, _replay_elsewhere(request, HASH_SEEDS[0])):
                        break  # processes differ even when their hashes agree
                    return _depends_on_hashes(parted, hash_seed)
    return None


def _depends_on_hashes(parted: Divergence, hash_seed: int) -> Finding:
    summary = "The same seed and actions give another episode in another Python process."
    finding = parted.finding("hash-order", summary, f"with PYTHONHASHSEED={hash_seed}")
    finding.expected = f"{parted.difference.first}, as with PYTHONHASHSEED={HASH_SEEDS[0]}"
    return finding


def _first_divergence(first: list[Trajectory], second: list[Trajectory]) -> Divergence | None:
    return next(filter(None, map(divergence, first, second)), None)


def _replay_elsewhere(request: Path, hash_seed: int) -> list[Trajectory]:
    path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
    subprocess.run(
        [sys.executable, "-m", __name__, request],
        env=os.environ | {"PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": path, IS_A_COPY: "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=PROCESS_SECONDS,
        check=True,
    )
    return pickle.loads(request.with_name("reply").read_bytes())


def _answer(request: Path) -> None:
    """The other process's half."""
    get_maker, runs = pickle.loads(request.read_bytes())
    instances = Instances(get_maker(), Budget(0, PROCESS_SECONDS, PROCESS_SECONDS))
    replayed = [instances.replay(run).first(len(run.actions)) for run in runs]
    request.with_name("reply").write_bytes(pickle.dumps(replayed))


def _remade(make_env: Callable[[], Any], env: Any) -> Callable[[], Any]:
    """A way to get `make_env` elsewhere. Its file is run again: the fault may be in that."""
    functions = [make_env, *getattr(make_env, "__dict__", {}).values()]  # a class's methods
    module = next((each.__globals__ for each in functions if inspect.isfunction(each)), {})
    file, name = module.get("__file__", ""), getattr(make_env, "__name__", "")
    is_plain_file = file and module["__name__"] != "__main__" and not module.get("__package__")
    if is_plain_file and module.get(name) is make_env:
        return lambda: runpy.run_path(file)[name]
    if getattr(make_env, "func", None) is gymnasium.make:  # its id may be registered only here
        spec = env.spec
        return lambda: partial(gymnasium.make, spec, disable_env_checker=True)
    return lambda: make_env


def _dumps(request: Any, env: Any) -> bytes:
    """Pickle, along with the code of any module of the game's that is not on the path."""
    names = {type(layer).__module__ for layer in inspection.layers(env)} & sys.modules.keys()
    unreachable = [
        sys.modules[name]
        for name in names - {"__main__"}
        if is_learners(getattr(sys.modules[name], "__file__", None) or "")
        and not PathFinder.find_spec(name.partition(".")[0])
    ]
    for module in unreachable:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(request)
    finally:
        for module in unreachable:
            cloudpickle.unregister_pickle_by_value(module)


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
