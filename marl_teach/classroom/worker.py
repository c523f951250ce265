"""The program that a `Process` runs: it holds one submission, and does as it is asked.

A request `{"do": "run", ...}` calls the method `on_run(...)`, and what that returns is the reply.
The submission finds stand-ins for what Jupyter would give it, since nobody is looking.
"""

import __future__

import ast
import base64
import builtins
import dataclasses
import inspect
import linecache
import math
import os
import pickle
import random
import shlex
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from json import dumps, loads
from pathlib import Path
from time import process_time, sleep
from types import ModuleType
from typing import Any

import numpy as np
import psutil

import marl_teach
from marl_teach.arena.actions import as_action, why_illegal
from marl_teach.arena.policies import PolicyError, reset_policy
from marl_teach.drawing.pictures import data_url, to_picture
from marl_teach.envs.base.turn import Turn, current_turn
from marl_teach.grading.catalog import exercises_in
from marl_teach.grading.judging import is_stub, judge
from marl_teach.grading.result import Result, by_caption, figure_png
from marl_teach.runtime.blame import explain, learners_line
from marl_teach.runtime.seeds import seed_global_generators
from marl_teach.runtime.watchdog import is_importing

Reply = dict[str, Any]
LONGEST_REPLAY = 100  # frames in a page of feedback
_FOR_THE_EYES = ("check", "hint", "progress", "play", "watch", "step_through")
_entropy = random.Random(0)


class _Worker:
    """One submission's variables, and the things that can be done with them."""

    def __init__(self) -> None:
        self.own_module = sys.modules["__main__"]  # kept alive, though it gives up its name
        sys.modules["__main__"] = module = ModuleType("__main__")
        self.namespace = vars(module)
        self.trees: dict[str, ast.Module] = {}
        self.flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self.checks: dict[tuple[str, str], Any] = {}
        self.result: Result | None = None
        self.policy: Any = None

    def on_greet(self) -> Reply:
        """Show that Python has started."""
        return {}

    def on_load(
        self, cells: dict[str, str], folders: list[str], checks: list[str], script: str
    ) -> Reply:
        """Take the code, and import the checks before any of it can get in their way."""
        for file in checks:
            self.checks |= {(file, each.name): each for each in exercises_in(Path(file))}
        for cell, source in cells.items():
            self.trees[cell] = ast.parse(source)
            linecache.cache[cell] = (len(source), None, source.splitlines(keepends=True), cell)
        sys.path += [os.getcwd(), *folders]  # last, so that a student's random.py hides nothing
        sys.argv = [script]
        if script:
            self.namespace["__file__"] = os.path.abspath(script)
        _install_stand_ins(self.namespace)
        return {}

    def on_run(self, cell: str, index: int) -> Reply:
        """Run one top-level statement."""
        alone = ast.Module([self.trees[cell].body[index]], [])
        code = compile(alone, cell, "exec", self.flags, dont_inherit=True)
        self.flags |= code.co_flags & __future__.annotations.compiler_flag
        threads = threading.active_count()
        outcome = eval(code, self.namespace)
        if inspect.iscoroutine(outcome):  # Jupyter allows `await` outside a function
            import asyncio

            asyncio.run(outcome)
        # A thread that it left busy would use up the checks' time. It uses this statement's.
        while threading.active_count() > threads and _is_busy():
            pass
        return {}

    def on_check(self, file: str, name: str) -> Reply:
        """Judge one answer, as `mt.check` does. Its time is kept from outside."""
        if name not in self.namespace:
            return {"missing": True}
        _reseed(0)
        exercise = dataclasses.replace(self.checks[file, name], seconds=math.inf)
        self.result = result = judge(exercise, self.namespace[name])
        return {
            "score": float(result.score),
            "status": result.status,
            "message": result.message[:5000],
            "tag": str(result.tag),
            "illustrated": result.picture is not None or result.episode is not None,
        }

    def on_illustrate(self) -> Reply:
        """The latest result's pictures by caption, each as a list of frames."""
        from marl_teach.arena.episode import recording_of  # slow to load, and seldom needed

        assert self.result is not None
        frames = {}
        for caption, each in by_caption(self.result.picture).items():
            png = figure_png(each)
            frames[caption] = [{"image": data_url(png)} if png else to_picture(each)]
        if (episode := self.result.episode) is not None:
            recording = recording_of(episode, every=len(episode) // LONGEST_REPLAY + 1)
            frames["The game"] = [frame["picture"] for frame in recording["frames"]]
        return {"frames": frames}

    def on_enter(self, names: list[str]) -> Reply:
        """Take the first of these names that is a finished policy."""
        for name in names:
            policy = self.namespace.get(name)
            if callable(policy) and not is_stub(policy):
                self.policy = policy() if inspect.isclass(policy) else policy
                return {"name": name}
        return {"name": None}

    def on_move(self, turn: str, seed: int, is_new_game: bool) -> Reply:
        """Ask the policy for a move."""
        _reseed(seed)
        if is_new_game:
            reset_policy(self.policy, seed)
        observation, agent, space, mask = pickle.loads(base64.b64decode(turn))
        current_turn.set(Turn(None, agent, space, mask))  # its mask may not be in the observation
        action = self.policy(observation, agent)
        if reason := why_illegal(space, mask, action):
            shown = action.item() if isinstance(action, np.generic) else action
            return {"illegal": f"returned {shown!r:.80}, but {reason}"}
        return {"action": as_action(space, action)}


def _is_busy() -> bool:
    """Whether this process goes on computing while this thread sleeps."""
    before = process_time()
    sleep(0.2)
    return process_time() - before > 0.005


def _serve(parent: int) -> None:
    """Answer requests until the parent has no more, or has gone."""
    # The pipes move out of the way, so that nothing printed is ever taken for a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(nowhere, standard)
    lock, own_pid = threading.Lock(), os.getpid()

    def send(line: str) -> None:
        with lock:
            replies.write(line.encode() + b"\n")
            replies.flush()

    worker = _Worker()
    threading.Thread(target=_keep_watch, args=(parent, worker, send), daemon=True).start()
    for line in requests:
        request = loads(line)
        try:
            result = getattr(worker, f"on_{request.pop('do')}")(**request)
            reply = dumps(result, default=lambda array: array.tolist())
        except BaseException as error:
            reply = dumps({"error": explain(error), "kind": _kind_of(error)})
        if os.getpid() != own_pid:  # the submission forked, and this is the copy
            os._exit(0)
        send(reply)
    _end_all()


def _kind_of(error: BaseException) -> str:
    """An error's name. A stub is still a stub when it is a match that calls it."""
    is_a_stub = isinstance(error, PolicyError) and isinstance(error.__cause__, NotImplementedError)
    return type(error.__cause__ if is_a_stub else error).__name__


def _keep_watch(parent: int, worker: _Worker, send: Callable[[str], None]) -> None:
    """Say now and then which line is running, and do not outlive the grader."""
    with suppress(psutil.Error, OSError):
        grader = psutil.Process(parent)
        while grader.is_running() and grader.status() != psutil.STATUS_ZOMBIE:
            sleep(0.25)
            stacks = map(traceback.extract_stack, sys._current_frames().values())
            own = [frame for stack in stacks for frame in stack if frame.filename in worker.trees]
            send(dumps({"working": learners_line(own)[:200], "importing": is_importing()}))
    _end_all()


def _end_all() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(0)


class _Nothing:
    """Stands in for a viewer or a result: whatever is asked of it, it does nothing."""

    def __call__(self, *args: Any, **kwargs: Any) -> "_Nothing":
        return self

    def __getattr__(self, name: str) -> "_Nothing":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __format__(self, spec: str) -> str:
        return ""


class _Shell(_Nothing):
    """What `get_ipython()` returns. `!shell` lines and nearly all magics do nothing."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.user_ns = namespace

    def run_line_magic(self, name: str, line: str) -> Any:
        """`%run` and `%time` run their code."""
        if name == "run":
            file = Path(line.split()[-1]).resolve()
            self.user_ns["__file__"] = str(file)
            exec(compile(file.read_bytes(), line, "exec"), self.user_ns)
        elif name == "time":
            try:
                code = compile(line, "<%time>", "eval")
            except SyntaxError:
                code = compile(line, "<%time>", "exec")
            return eval(code, self.user_ns)
        return None

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        """`%%writefile` writes its file, if that is within the submission's folder."""
        if name in ("writefile", "file"):
            *options, target = shlex.split(line)
            path = Path(target).resolve()
            if path.is_relative_to(Path.cwd().resolve()):
                with path.open("a" if options else "w", encoding="utf-8") as file:
                    file.write(cell)


def _install_stand_ins(namespace: dict[str, Any]) -> None:
    """Put the stand-ins in place, and make every generator of random numbers repeat itself."""
    shell = _Shell(namespace)
    namespace["get_ipython"] = lambda: shell
    vars(builtins)["display"] = _Nothing()
    for name in _FOR_THE_EYES:
        setattr(marl_teach, name, _Nothing())

    # A generator that is given no seed takes one from the system. Now it takes one from us:
    # NumPy and Gymnasium by way of `random._urandom`, and `random` by way of `seed`.
    seed = random.Random.seed

    def seed_repeatably(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, _entropy.getrandbits(64) if a is None else a, version)

    vars(random)["_urandom"] = _entropy.randbytes
    random.Random.seed = seed_repeatably  # type: ignore[method-assign]
    random.seed = vars(random)["_inst"].seed
    _reseed(0)


def _reseed(seed: int) -> None:
    """Start the shared generators afresh, so that what ran before makes no difference."""
    _entropy.seed(seed + 1)
    seed_global_generators(seed)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
