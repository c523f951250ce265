"""Experiments on one promise: a seed and a list of actions fix an episode, whatever else happens.

Five faults break it, and each experiment changes one thing so as to tell them apart.
"""

from contextlib import suppress
from typing import Any

from marl_teach.doctor import innards, interface
from marl_teach.doctor.clinic import Clinic
from marl_teach.doctor.findings import Finding
from marl_teach.doctor.runs import Divergence, Run, divergence
from marl_teach.doctor.strategies import Explorer
from marl_teach.doctor.values import difference, same
from marl_teach.doctor.visit import Visit

# With any of these, a replay need not match, and so no further experiment means anything.
UNREPEATABLE = {"global-rng", "seed-ignored", "state-shared-between-instances", "reset-signature"}

Start = tuple[dict[str, Any], dict[str, Any]]  # the generators after a reset, and their states


def explain_divergence(clinic: Clinic, used: Visit, run: Run, parted: Divergence) -> Finding:
    """Name the cause, given that `run` on the instance `used` went otherwise on a new instance."""
    steps = parted.step
    history = used.history[: next(i for i, each in enumerate(used.history) if each is run)]
    with clinic.fresh() as first, clinic.fresh() as second:
        shared = innards.shared_state(first.env, second.env)
        at_reset, reference = _replay_noting_generators(clinic, first, run, steps)
        drawn = _changed(at_reset, innards.generator_states(first.env))
        shared_names = _changed(shared, innards.shared_state(first.env, second.env))
        other_reset, again = _replay_noting_generators(clinic, second, run, steps)
    unseeded = _changed(at_reset, other_reset)
    tries = [again] + [clinic.replay_fresh(run, steps) for _ in range(3)]
    is_repeatable = not any(divergence(reference, each) for each in tries)

    if ignored := [name for name in unseeded if name in drawn]:
        return _seed_ignored(run, ignored)
    if not is_repeatable:
        return _shared(run, parted, shared_names) if shared_names else _seed_ignored(run, unseeded)
    for past in (history[-1:], history) if history else ():
        if finding := _leak(clinic, past, run, reference):
            return finding
    # New instances agree with each other now, but not with the earlier one, which had no past.
    names = shared_names or _changed_since_first_made(clinic, used)
    return _shared(run, parted, names) if names else _seed_ignored(run, [])


def _changed_since_first_made(clinic: Clinic, used: Visit) -> list[str]:
    with clinic.fresh() as other:
        return _changed(clinic.shared_at_first, innards.shared_state(used.env, other.env))


def _replay_noting_generators(
    clinic: Clinic, visit: Visit, run: Run, steps: int
) -> tuple[dict[str, Any], Run]:
    at_reset: dict[str, Any] = {}
    for step in clinic.follow(visit, run, steps):
        if step == 0:
            at_reset = innards.generator_states(visit.env)
    return at_reset, visit.finish()


def _changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [name for name in after if name in before and not same(before[name], after[name])]


def _leak(clinic: Clinic, past: list[Run], run: Run, reference: Run) -> Finding | None:
    """Give new instances the same past, and see whether that is what makes the difference."""
    steps = len(reference.actions)
    with clinic.fresh() as seeded, clinic.fresh() as unseeded, clinic.fresh() as new:
        for visit in (seeded, unseeded):
            for earlier in past:
                clinic.replay(visit, earlier)
        new.begin(run.seed)
        new_state, new_generators = innards.state(new.env), innards.generator_states(new.env)
        unseeded.begin(None)
        continued = innards.generator_states(unseeded.env)
        old_state: dict[str, Any] = {}
        for step in clinic.follow(seeded, reference, steps):
            if step == 0:
                old_state, ours = innards.state(seeded.env), innards.generator_states(seeded.env)
        parted = divergence(reference, seeded.finish())
    if parted is None:
        return None
    # A generator that is the same with and without the seed has simply carried on.
    if ignored := [n for n in _changed(new_generators, ours) if same(ours[n], continued.get(n))]:
        return _seed_ignored(run, ignored)

    changes = [d for n in old_state if (d := difference(new_state.get(n), old_state[n], n))]
    changes = [c for c in changes if c.path.split("[")[0] in new_state and "<" not in c.first]
    changes = list({change.path: change for change in changes}.values())
    summary = "The same seed and actions give a different episode once another has been played."
    if changes:
        seen = [f"{c.path} is {c.second}, not {c.first}" for c in changes[:3]]
        summary += f" After reset(), {'; '.join(seen)}."
    finding = _parted("state-leaks-across-reset", summary, run, parted, "after an earlier episode")
    finding._past = past
    return finding


def _parted(kind: str, summary: str, run: Run, parted: Divergence, when: str) -> Finding:
    path, first, second, _ = parted.difference
    finding = Finding(kind, summary, f"{first}, as on a new instance alone", f"{second}, {when}")
    finding.key, finding.seed, finding.step = path, run.seed, parted.step
    finding._actions = run.actions
    return finding


def _seed_ignored(run: Run, generators: list[str]) -> Finding:
    # No step or value is quoted: they would differ each time that the doctor is run.
    summary = f"reset(seed={run.seed}) and the same actions do not give the same episode twice."
    if generators:
        summary += f" The seed does not reach {generators[0]}."
    expected, actual = "the same episode both times", "two different episodes"
    return Finding("seed-ignored", summary, expected, actual, seed=run.seed)


def _shared(run: Run, parted: Divergence, names: list[str]) -> Finding:
    summary = "Using one instance changes what another one does."
    if names:
        summary += f" They share {names[0]}."
    kind = "state-shared-between-instances"
    return _parted(kind, summary, run, parted, "when another instance is in use")


def side_by_side(clinic: Clinic, run: Run, explorer: Explorer, steps: int) -> Finding | None:
    """Replay a run while a second instance is made and played between its steps."""
    explorer.start("uniform")
    with clinic.fresh() as ours:
        replaying = clinic.follow(ours, run, steps)
        next(replaying)
        with clinic.fresh() as other:
            shared = innards.shared_state(ours.env, other.env)
            names: list[str] = []
            while True:
                clinic.visit = other
                if not other.acting:
                    other.begin(explorer.random.randrange(2**31))
                if other.acting:
                    other.advance(explorer.choose(other))
                if not names and len(ours.run.actions) in (0, 1, 4, 16):
                    names = _changed(shared, innards.shared_state(ours.env, other.env))
                if next(replaying, None) is None:
                    break
            theirs = innards.generators(other.env)
            names += [n for n, g in innards.generators(ours.env).items() if theirs.get(n) is g]
    parted = divergence(run, ours.run)
    if parted is None:
        return None
    for _ in range(4):  # alone, it has to come out the same every time
        with clinic.fresh() as alone:
            if again := divergence(run, clinic.replay(alone, run, parted.step)):
                return explain_divergence(clinic, alone, alone.run, again)
    with clinic.fresh() as first, clinic.fresh() as second:
        at_reset, _ = _replay_noting_generators(clinic, first, run, parted.step)
        drawn = _changed(at_reset, innards.generator_states(first.env))
        unseeded = _changed(at_reset, _replay_noting_generators(clinic, second, run, 0)[0])
    if ignored := [name for name in unseeded if name in drawn]:
        return _seed_ignored(run, ignored)
    return _shared(run, parted, names)


def without_a_seed(clinic: Clinic, run: Run, steps: int) -> Finding | None:
    """Seed the first episode only, as trainers do. The rest must repeat, yet not be alike."""
    with clinic.fresh() as ours, clinic.fresh() as twin:
        for visit in (ours, twin):
            clinic.replay(visit, run, steps)
        starts: list[Start] = []
        rewound = True
        for _ in range(4):
            before = innards.generators(ours.env), innards.generator_states(ours.env)
            later = _play(clinic, ours, None, run.seed, steps, starts)
            rewound &= _was_restarted(*before, *starts[-1])
            if divergence(later, clinic.replay(twin, later)):
                return _unrepeatable_later(clinic, run, ours, later)
        if any(divergence(ours.history[1], each) for each in ours.history[2:]):
            return None

        # The unseeded episodes were all alike. That is right if the game has no chance in it.
        seeded = [_play(clinic, ours, seed, run.seed, steps, starts) for seed in (1, 2, 3)]
    generators_agree = [not _changed(starts[0][1], states) for _, states in starts]
    if not all(generators_agree[:4]):
        return None
    varied = sum(bool(divergence(ours.history[1], each)) for each in seeded)
    # If we saw no generator go back, the seed may be choosing a level that is then kept.
    if varied >= (1 if rewound else 2):
        summary = "Every reset() without a seed starts the random numbers from the same point."
        expected, actual = "a new episode each time", "the same episode four times running"
        return Finding("rng-restarted-on-reset", summary, expected, actual, rewound, seed=run.seed)
    if rewound and all(generators_agree) and (drawn := _drawn_from(starts[-1], ours)):
        summary = f"reset() starts {drawn[0]} from the same point, whatever the seed."
        expected, actual = "other episodes for other seeds", "the same episode for seeds 1, 2 and 3"
        # A generator that only reset uses may be laying out a level that is meant to be fixed.
        in_play = bool(_changed(starts[-1][1], innards.generator_states(ours.env)))
        certain = in_play or "self.np_random" in drawn
        return Finding("seed-ignored", summary, expected, actual, certain)
    return None


def _play(
    clinic: Clinic,
    visit: Visit,
    seed: int | None,
    action_seed: int | None,
    steps: int,
    starts: list[Start],
) -> Run:
    """One short episode, with the same choices each time. Its generators are added to `starts`."""
    chooser = Explorer(action_seed or 0)
    clinic.visit = visit
    visit.begin(seed)
    starts.append((innards.generators(visit.env), innards.generator_states(visit.env)))
    while visit.acting and len(visit.run.actions) < steps:
        visit.advance(chooser.choose(visit))
    return visit.finish()


def _was_restarted(
    generators: dict[str, Any], states: dict[str, Any], new: dict[str, Any], after: dict[str, Any]
) -> bool:
    """Whether a reset replaced any generator, or moved it."""
    replaced = any(generators.get(name) is not generator for name, generator in new.items())
    return replaced or bool(_changed(states, after))


def _drawn_from(start: Start, visit: Visit) -> list[str]:
    """The generators that have been used since they were seeded."""
    generators, states = start
    drawn = _changed(states, innards.generator_states(visit.env))
    for name, generator in generators.items():
        with suppress(AttributeError, TypeError):  # only NumPy's newer ones remember their seed
            bits = generator.bit_generator
            if type(bits)(bits.seed_seq).state != bits.state:
                drawn.append(name)
    return drawn


def _unrepeatable_later(clinic: Clinic, run: Run, ours: Visit, later: Run) -> Finding:
    """An unseeded episode differed between twins. Blame the reset only if seeded ones never do."""
    for seed in range(4):
        with clinic.fresh() as first:
            probe = _play(clinic, first, seed, run.seed, len(later.actions), [])
            if parted := divergence(probe, clinic.replay_fresh(probe)):
                return explain_divergence(clinic, first, probe, parted)
    with clinic.fresh() as first, clinic.fresh() as second:
        starts = [_replay_noting_generators(clinic, v, run, 0)[0] for v in (first, second)]
        clinic.replay(first, run, len(later.actions))
        drawn = _changed(starts[0], innards.generator_states(first.env))
    if ignored := [name for name in _changed(*starts) if name in drawn]:
        return _seed_ignored(run, ignored)
    summary = "After a seeded episode, reset() without a seed gives one that cannot be repeated."
    expected = "two instances that were seeded alike stay alike in later episodes"
    return Finding("rng-restarted-on-reset", summary, expected, "they differ", seed=run.seed)


def same_instance(first: Any, second: Any) -> Finding | None:
    if interface.core(first) is not interface.core(second):
        return None
    summary = "make_env returns the same environment every time. Create a new one inside it."
    return Finding("state-shared-between-instances", summary, "a new object", "the same object")
