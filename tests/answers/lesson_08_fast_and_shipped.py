import copy
import pickle

import numpy as np

from tests.answers import right, wrong


def collector(keep, stops=any):
    def collect(env, actions, seed):
        seen, flags = [keep(env.reset(seed=seed)[0])], (False, False)
        while actions and not stops(flags):
            observation, _, *flags, _ = env.step(actions.pop(0))
            seen += [keep(observation)]
        return seen

    return collect


right("collect_safely")(collector(lambda value: pickle.loads(pickle.dumps(value))))
wrong("collect_safely", "view")(collector(lambda value: value[:]))
wrong("collect_safely", "shallow")(collector(copy.copy))
wrong("collect_safely", "length")(collector(copy.deepcopy, stops=lambda flags: flags[0]))


@wrong("collect_safely", "with-info")
def keeps_the_pair(env, actions, seed):
    first, *rest = collector(copy.deepcopy)(env, actions, seed)
    return [(first, {}), *rest]


@wrong("fast_nearest", "axes")
def least_over_the_arms(tips, centres, radii):
    return (np.linalg.norm(tips[:, None] - centres, axis=2) - radii).min(0).clip(0)


@right("fast_nearest")
def with_complex_numbers(tips, centres, radii):
    distances = abs(np.subtract.outer(tips @ [1, 1j], centres @ [1, 1j]))
    return np.maximum(np.min(distances - radii, axis=-1), 0)


@wrong("fast_nearest", "loops")
def one_arm_at_a_time(tips, centres, radii):
    return np.apply_along_axis(lambda tip: with_complex_numbers(tip, centres, radii), 1, tips)


@wrong("fast_nearest", "nearest-centre")
def picks_by_centre(tips, centres, radii):
    distances = np.linalg.norm(tips[:, None] - centres, axis=2)
    return np.maximum(distances.min(1) - radii[distances.argmin(1)], 0)


@wrong("fast_nearest", "inside")
def goes_negative(tips, centres, radii):
    return (np.linalg.norm(tips[:, None] - centres, axis=2) - radii).min(1)


@right("clone_env")
def with_a_memo(env):
    return copy.deepcopy(env, {id(env.window): None, id(env.terrain): env.terrain})


@right("clone_env")
def puts_them_back(env):
    window, terrain, env.window, env.terrain = env.window, env.terrain, None, None
    twin = copy.deepcopy(env)
    env.window, env.terrain, twin.terrain = window, terrain, terrain
    return twin


@wrong("clone_env", "shares")
def shallow(env):
    twin = copy.copy(env)
    twin.window = None
    return twin


@wrong("clone_env", "harms-original")
def shuts_the_window(env):
    env.window = None
    return copy.deepcopy(env, {id(env.terrain): env.terrain})


@wrong("clone_env", "terrain")
def copies_the_terrain(env):
    return copy.deepcopy(env, {id(env.window): None})


def bookkeeper(skips_resets=True, ends=np.logical_or):
    def count(envs, policy, steps, seed):
        observations, finished = envs.reset(seed=seed)[0], []
        running = [[] for _ in observations]
        for _ in range(steps):
            observations, rewards, *flags, _ = envs.step(policy(observations))
            for n, ended in enumerate(ends(*flags)):
                running[n] = [] if running[n] is None else [*running[n], rewards[n]]
                if ended:
                    finished.insert(0, [sum(running[n]), len(running[n])])
                    running[n] = None if skips_resets else []
        return finished

    return count


right("episode_returns")(bookkeeper())
wrong("episode_returns", "reset-step")(bookkeeper(skips_resets=False))
wrong("episode_returns", "count")(bookkeeper(ends=lambda terminated, truncated: terminated))
wrong("episode_returns", "seed")(lambda e, policy, n, seed: bookkeeper()(e, policy, n, None))
wrong("episode_returns", "swapped")(lambda *args: [pair[::-1] for pair in bookkeeper()(*args)])


@wrong("episode_returns", "stale")
def never_looks_again(envs, policy, steps, seed):
    observations, _ = envs.reset(seed=seed)
    for _ in range(steps):
        envs.step(policy(observations))


PYPROJECT = """
[project]
name = "NAME"
version = "1"
dependencies = ["numpy", "Gymnasium"]
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
"""
INIT = """
import gymnasium
from .game import Game
gymnasium.register(__name__ + "/Game-v0", Game, max_episode_steps=50)
gymnasium.register(__name__ + "/Game-v1", lambda: Game(hard=True), max_episode_steps=200)
"""


def packer(pyproject=PYPROJECT, init=INIT, hyphen="_", encoding="utf-8"):
    def pack(folder, name, code):
        inner = folder / "src" / name.replace("-", hyphen)
        inner.mkdir(parents=True)
        (inner / "game.py").write_text(code, encoding=encoding)
        (inner / "__init__.py").write_bytes(init.encode())
        (folder / "pyproject.toml").write_bytes(pyproject.replace("NAME", name).encode())

    return pack


right("write_package")(packer())
wrong("write_package", "layout")(packer(hyphen="-"))
wrong("write_package", "not-registered")(packer(init=""))
wrong("write_package", "settings")(packer(init=INIT.replace("hard=True", "")))
wrong("write_package", "pyproject")(packer(pyproject=PYPROJECT.replace('"1"', "1.0")))
wrong("write_package", "encoding")(packer(encoding=None))
