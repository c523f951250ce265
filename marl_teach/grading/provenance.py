"""Which library calls an answer's data came from, found by reading the code that was run.

    table = learn.cfr(game).policy.table()
    def answer(hand): return table[hand]

When `answer` is checked, `table` is a plain dict, and nothing about it shows who made it. So we go
through the statements again without running them. In place of its value, each variable gets a set
of where the value came from: imported names, the results of calling those, and the learner's own
functions. This is taint analysis. It does not follow data through a file or the clipboard.
"""

import ast
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from marl_teach.grading.history import cells_run, statements_of
from marl_teach.runtime.blame import is_learners

MAX_CALLS = 2000  # of the learner's own functions that are followed
RUN_BY_A_CALL = ("__init__", "__call__", "forward")
KEEP_THEIR_ARGUMENTS = {"add", "append", "extend", "insert", "setdefault", "update"}
KEEP_THEIR_ARGUMENTS |= {"copy_", "load_state_dict"}
# Playing against the kit's agents, to see how good one's own is, takes nothing from them.
ONLY_MEASURE = {"evaluate", "exploitability", "find_loss", "len", "match", "round_robin"}

Place = tuple[Any, ...]  # a variable, and then any attributes and constant keys
Sources = frozenset[Any]  # of `Imported` and `_Function`
NOTHING: Sources = frozenset()


@dataclass(frozen=True)
class Imported:
    """Something of a library's, by its dotted name; or, if it `was_called`, what it returned."""

    name: str
    was_called: bool = False


@dataclass(eq=False)
class _Function:
    """One of the learner's functions."""

    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: "_Scope"
    is_method: bool
    cached: Sources = NOTHING  # what `functools.cache` has kept

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")


@dataclass(eq=False)
class _Scope:
    """The variables of a module, a class or a call: the sources of each part of each."""

    parent: "_Scope | None" = None
    is_class: bool = False
    variables: dict[str, dict[Place, Sources]] = field(default_factory=dict)
    not_local: set[str] = field(default_factory=set)
    returned: Sources = NOTHING

    def holder_of(self, name: str) -> "_Scope":
        return self if name in self.variables or not self.parent else self.parent.holder_of(name)

    def read(self, place: Place) -> Sources:
        """The sources of a place, of what it is part of, and of its own parts."""
        name, path = place[0], place[1:]
        found: set[Any] = set()
        for part, sources in self.holder_of(name).variables.get(name, {}).items():
            if part[: len(path)] == path[: len(part)]:
                found.update(_member(source, path[len(part) :]) for source in sources)
        return frozenset(found)

    def write(self, place: Place, sources: Sources, adding: bool = False) -> None:
        name, path = place[0], place[1:]
        is_local = not (path or adding or name in self.not_local)
        variables = (self if is_local else self.holder_of(name)).variables
        parts = variables.get(name, {})
        if adding:
            variables[name] = parts | {path: parts.get(path, NOTHING) | sources}
        else:
            others = {part: each for part, each in parts.items() if part[: len(path)] != path}
            variables[name] = others | {path: sources}


def may_mention(words: set[str], statements: Sequence[ast.stmt]) -> bool:
    """A quick look, to spare most answers the rest. A module of the learner's may say anything."""
    used = set().union(*map(_words_in, statements))
    return not used.isdisjoint(words) or any(map(_is_own_module, used & sys.modules.keys()))


def imports_behind(name: str, statements: Sequence[ast.stmt]) -> set[Imported]:
    """What the variable `name` can reach after these statements, through any functions too.

    >>> code = "import math\\nroot = math.sqrt(2)\\nother = math.exp(1)\\nf = lambda: root"
    >>> imports_behind("f", ast.parse(code).body)
    {Imported(name='math.sqrt', was_called=True)}
    """
    reader, scope = _Reader(), _Scope()
    reader.run(statements, scope)
    reader.reached = waiting = list(scope.read((name,)))
    seen = set()
    while waiting:
        if (source := waiting.pop()) not in seen:
            seen.add(source)
            if isinstance(source, _Function):
                waiting += source.cached
                reader.enter(source, [], {})
    return {source for source in seen if isinstance(source, Imported)}


class _Reader:
    """Goes through code as Python would, with sources in place of values."""

    def __init__(self) -> None:
        self.reached: list[Any] | None = None  # once set: note all that is read, and call nothing
        self._modules: dict[str, _Scope] = {}
        self._running: list[_Function] = []
        self._calls = 0

    def run(self, statements: Iterable[ast.AST], scope: _Scope) -> None:
        for node in statements:
            match node:
                case ast.Import() | ast.ImportFrom():
                    self._import(node, scope)
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    scope.write((node.name,), self._define(node, scope))
                case ast.ClassDef():
                    self.run(node.body, body := _Scope(scope, is_class=True))
                    members = [body.read((name,)) for name in body.variables]
                    scope.write((node.name,), self._all(node.bases, scope).union(*members))
                case ast.Assign():
                    for target in node.targets:
                        self._assign(target, node.value, scope)
                case ast.AnnAssign(value=ast.expr() as value):
                    self._assign(node.target, value, scope)
                case ast.AugAssign():
                    self._store(node.target, self._all([node.target, node.value], scope), scope)
                case ast.For():
                    self._store(node.target, self._value(node.iter, scope), scope)
                    self.run(node.body + node.orelse, scope)
                case ast.If():
                    self._value(node.test, scope)
                    self._either([node.body, node.orelse], scope)
                case ast.Try():
                    self._either([node.body + node.orelse, *(h.body for h in node.handlers)], scope)
                    self.run(node.finalbody, scope)
                case ast.Global() | ast.Nonlocal():
                    scope.not_local.update(node.names)
                case ast.Return(value=ast.expr() as value):
                    scope.returned |= self._value(value, scope)
                case ast.expr():
                    self._value(node, scope)
                case _:
                    self.run(ast.iter_child_nodes(node), scope)

    def enter(
        self, function: _Function, given: Sequence[Sources], named: dict[Any, Sources]
    ) -> _Scope:
        """Go through a function's body, and return its variables as it leaves them."""
        node, scope = function.node, _Scope(function.scope)
        positional = dict(zip(_parameters(function), given, strict=False))
        for name in (part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)):
            scope.write((name,), named.get(name, positional.get(name, NOTHING)))
        self._running.append(function)
        self.run([ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body, scope)
        self._running.pop()
        return scope

    def _either(self, branches: list[list[ast.stmt]], scope: _Scope) -> None:
        """We cannot tell which branch was taken, so a variable gets its sources from each."""
        before, merged = scope.variables, dict(scope.variables)
        for number, branch in enumerate(branches):
            scope.variables = dict(before)
            self.run(branch, scope)
            for name, parts in scope.variables.items():
                if (old := merged.get(name, {}) if number else {}) is not parts:
                    both = {part: old[part] | parts[part] for part in old.keys() & parts.keys()}
                    merged[name] = old | parts | both if old else parts
        scope.variables = merged

    def _import(self, node: ast.Import | ast.ImportFrom, scope: _Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                scope.write((alias.asname or module,), frozenset([Imported(module)]))
                if own := self._own_module(module):
                    scope.write((alias.asname or module,), NOTHING)
                    for name in own.variables:
                        scope.write((alias.asname or module, name), own.read((name,)))
                continue
            own, names = self._own_module(node.module or ""), [alias.name]
            if alias.name == "*":
                loaded = sys.modules.get(node.module or "")
                names = getattr(loaded, "__all__", dir(loaded))
            for name in names:
                sources = own.read((name,)) if own else {Imported(f"{node.module}.{name}")}
                scope.write((alias.asname or name,), frozenset(sources))

    def _own_module(self, name: str) -> _Scope | None:
        """The variables of a module of the learner's; None for a library."""
        if not _is_own_module(name):
            return None
        if name not in self._modules:
            self._modules[name] = scope = _Scope()
            self.run(statements_of(cells_run(vars(sys.modules[name]))[-1]), scope)
        return self._modules[name]

    def _define(self, node: Any, scope: _Scope) -> Sources:
        outer = scope.parent if scope.is_class and scope.parent else scope
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        return self._all(defaults, scope) | {_Function(node, outer, scope.is_class)}

    def _assign(self, target: ast.expr, value: ast.expr, scope: _Scope) -> None:
        """`a, b = x, y` and `d = {"a": x, "b": y}` keep their parts apart."""
        place = _place_of(target)
        match target, value:
            case ast.Tuple(left), ast.Tuple(right) if len(left) == len(right):
                values = [self._value(each, scope) for each in right]
                for each, sources in zip(left, values, strict=True):
                    self._store(each, sources, scope)
            case _, ast.Dict(keys, parts) if place and all(type(k) is ast.Constant for k in keys):
                values = [self._value(each, scope) for each in parts]
                scope.write(place, NOTHING)
                for key, sources in zip(keys, values, strict=True):
                    scope.write((*place, key.value), sources)  # type: ignore[union-attr]
            case _:
                self._store(target, self._value(value, scope), scope)

    def _store(self, target: Any, sources: Sources, scope: _Scope, adding: bool = False) -> None:
        if place := _place_of(target):
            scope.write(place, sources, adding)
        elif isinstance(target, ast.Tuple | ast.List):
            for each in target.elts:
                self._store(each, sources, scope, adding)
        elif isinstance(target, ast.Subscript | ast.Attribute | ast.Starred):
            self._store(target.value, sources, scope, adding=True)

    def _all(self, nodes: Iterable[ast.AST], scope: _Scope) -> Sources:
        return NOTHING.union(*(self._value(node, scope) for node in nodes))

    def _value(self, node: ast.AST, scope: _Scope) -> Sources:
        if place := _place_of(node):
            sources = scope.read(place)
            if self.reached is not None:
                self.reached += sources
            return sources
        match node:
            case ast.Call():
                return self._call(node, scope)
            case ast.Lambda():
                sources = self._define(node, scope)
                if self.reached is not None:
                    self.reached += sources
                return sources
            case ast.NamedExpr():
                self._store(node.target, sources := self._value(node.value, scope), scope)
                return sources
            case ast.Yield(value=ast.expr() as value):
                scope.returned |= self._value(value, scope)
                return NOTHING
        if loops := getattr(node, "generators", None):  # a comprehension
            scope = _Scope(scope)
            for loop in loops:
                self._store(loop.target, self._value(loop.iter, scope), scope)
        return self._all(ast.iter_child_nodes(node), scope)

    def _call(self, node: ast.Call, scope: _Scope) -> Sources:
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        if name in ("run_line_magic", "run_cell_magic") and node.args:  # as IPython writes %time
            magic, code = (getattr(node.args[n], "value", None) for n in (0, -1))
            if magic in ("time", "capture") and isinstance(code, str):
                self.run(statements_of(code), scope)
        callee = self._value(node.func, scope)
        given = [self._value(each, scope) for each in node.args]
        named = {each.arg: self._value(each.value, scope) for each in node.keywords}
        if self.reached is not None:
            return NOTHING
        functions = [each for each in callee if isinstance(each, _Function)]
        called = [each for each in functions if each.is_method and each.name == name] or [
            each for each in functions if not each.is_method or each.name in RUN_BY_A_CALL
        ]
        results = {Imported(each.name, True) for each in callee if isinstance(each, Imported)}
        result = frozenset([*results, *(each for each in functions if each.is_method)])
        for function in called:
            result |= self._follow(function, node, given, named, scope)
        if called and not results:
            return result

        # A library's function may call what it is given, and return or keep any of it.
        named.pop("key", None)  # which only chooses among the others
        arguments = NOTHING.union(*given, *named.values())
        for function in (each for each in arguments if isinstance(each, _Function)):
            if not function.is_method or function.name in RUN_BY_A_CALL:
                result |= self._follow(function, None, [], {}, scope)
        is_a_modules = any(isinstance(each, Imported) and not each.was_called for each in callee)
        if name in KEEP_THEIR_ARGUMENTS and not is_a_modules:  # `table.update`, but not `np.add`
            self._store(getattr(node.func, "value", None), arguments, scope, adding=True)
        kept = {each for each in arguments if _outlasts_a_call(each, name)}
        return NOTHING if name in ONLY_MEASURE else result | kept

    def _follow(
        self,
        function: _Function,
        call: ast.Call | None,
        given: list[Sources],
        named: dict[Any, Sources],
        scope: _Scope,
    ) -> Sources:
        """Call one of the learner's functions, which may also change what it is given."""
        self._calls += 1
        if function in self._running or self._calls > MAX_CALLS:
            return NOTHING
        arguments: list[Any] = list(call.args) if call else []
        if function.is_method:
            owner = getattr(call.func, "value", None) if call else None
            arguments, given = [owner, *arguments], [NOTHING, *given]
        left = self.enter(function, given, named)
        parameters = _parameters(function)
        for parameter, argument, before in zip(parameters, arguments, given, strict=False):
            if gained := left.read((parameter,)) - before:
                left.returned |= gained if function.name == "__init__" else NOTHING
                self._store(argument, gained, scope, adding=True)
        if any("cache" in ast.unparse(d) for d in getattr(function.node, "decorator_list", ())):
            function.cached |= left.returned
        return left.returned


@lru_cache(maxsize=10_000)
def _words_in(statement: ast.stmt) -> set[str]:
    fields = (value for node in ast.walk(statement) for value in vars(node).values())
    return set(re.findall(r"\w+", " ".join(value for value in fields if isinstance(value, str))))


def _is_own_module(name: str) -> bool:
    """Whether it is a file of the learner's. A package is taken for a library."""
    namespace = getattr(sys.modules.get(name), "__dict__", {})
    file = namespace.get("__file__")
    return bool(file) and is_learners(file) and "__path__" not in namespace


def _outlasts_a_call(source: Any, callee: str) -> bool:
    """A library's function that is passed to another, as in `help(learn.cfr)`, is not kept."""
    return callee == "partial" or not isinstance(source, Imported) or source.was_called


def _parameters(function: _Function) -> list[str]:
    return [each.arg for each in function.node.args.posonlyargs + function.node.args.args]


def _place_of(node: ast.AST | None) -> Place:
    """The place that an expression such as `a.b["c"]` names; empty for any other expression."""
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(whole, part) | ast.Subscript(whole, ast.Constant(part)):
            return (*place, part) if (place := _place_of(whole)) else ()
    return ()


def _member(source: Any, path: Place) -> Any:
    """`learn` and then `cfr` is `learn.cfr`. A part of anything else has the whole's source."""
    if path and isinstance(source, Imported) and not source.was_called:
        return Imported(".".join([source.name, *map(str, path)]))
    return source
