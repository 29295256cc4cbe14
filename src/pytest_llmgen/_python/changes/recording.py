"""Runs the user's tests in a trial, and writes down their calls as code that stands alone.

It goes by what happens, not by the tests' text, so fixtures, tables and helpers make no difference. An object
that a call returned becomes a variable, and a later call that uses it brings the earlier ones along.
"""

import ast
import builtins
import dataclasses
import enum
import functools
import inspect
import itertools
import keyword
import linecache
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import BuiltinFunctionType, FrameType, FunctionType
from typing import Any

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.changes.running import MAX_VIOLATIONS, VersionJob
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.worker.project import Project
from pytest_llmgen._python.worker.values import Unwritable, Writer
from pytest_llmgen._python.worker.volatile import Volatile
from pytest_llmgen._sandbox.protocol import Sandbox

# Budgets. Calls and lines are counted, so that a heavy suite is sampled alike on every machine.
_CALLS = 600_000
_CALLS_PER_TEST = 40_000
_SECONDS_PER_TEST = 2.0
_RECORDED_PER_TEST = 200
_SCRIPTS_PER_TEST = 30
_STATEMENTS = 8
_LONGEST_STATEMENT = 1500
_ELEMENTS = 8

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_SIGNS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "and": "&",
    "or": "|",
}
_SIGNS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPERATORS = {
    **{f"__{name}__": f"{{0}} {sign} ({{1}})" for name, sign in _SIGNS.items()},
    **{
        f"__{name}__": f"{name}({{0}})"
        for name in ("len", "str", "repr", "bool", "int", "float", "iter", "next")
    },
    "__getitem__": "{0}[{1}]",
    "__setitem__": "{0}[{1}] = {2}",
    "__contains__": "({1}) in {0}",
}
_READS = frozenset(_OPERATORS) - {"__setitem__", "__next__"}


@dataclass(frozen=True)
class Entry:
    function: Function
    module: str
    name: str
    """With `module`, where a test imports the function or its class from."""


@dataclass(frozen=True)
class Recorded:
    nodeid: str
    scripts: tuple[tuple[str, frozenset[str]], ...]
    """Each a module with one test, and what its last call ran of the wanted functions: targets and lines."""


@dataclass(frozen=True)
class Record(VersionJob):
    """Yields a `Recorded` for each test that runs a wanted function."""

    nodeids: tuple[str, ...]
    entries: Mapping[tuple[str, int], Entry]
    """By path and first line."""
    wanted: Mapping[tuple[str, int], frozenset[str]]
    """Likewise, with the targets that each stands for."""

    def run(self, sandbox: Sandbox) -> Iterator[Recorded]:
        items = sandbox.collect_existing(self.nodeids)
        project = Project(self.version.subject)  # anew, since the tests may have imported more of it
        may_record = Volatile(project.credentials | self.version.secrets).may_record
        calls = violations = 0
        for item in items:
            if calls > _CALLS or violations >= MAX_VIOLATIONS:
                return
            recorder = _Recorder(self, project, may_record)
            project.clear_caches()
            run = sandbox.run(item, around=recorder, seconds=_SECONDS_PER_TEST)
            calls += recorder.calls
            violations += run.violation is not None and run.violation.reason is Rejection.TIMEOUT
            if scripts := recorder.scripts():
                yield Recorded(item.nodeid, scripts)


@dataclass(frozen=True)
class RunTests(VersionJob):
    """Yields each test that can be collected, and whether it passes."""

    nodeids: tuple[str, ...]

    def run(self, sandbox: Sandbox) -> Iterator[tuple[str, bool]]:
        for item in sandbox.collect_existing(self.nodeids):
            run = sandbox.run(item)
            yield item.nodeid, run.error is None or run.violation is not None


@dataclass(eq=False)
class _Call:
    code: str
    imports: set[str]
    uses: set["_Call"]
    """The calls that made the objects which it is given."""
    only_reads: bool
    ran: set[str] = dataclasses.field(default_factory=set)
    variable: str = ""
    raised: bool = False


class _Speller(Writer):
    """It also knows the objects that earlier calls made, and functions."""

    def __init__(self, objects: Mapping[int, tuple[str, _Call, object]], may_record: Callable[[str], bool]):
        super().__init__({}, may_record)
        self.uses: set[_Call] = set()
        self._objects = objects

    def write(self, value: Any, depth: int = 0) -> str:
        if known := self._objects.get(id(value)):
            self.uses.add(known[1])
            return known[0]
        if type(value) is FunctionType and value.__name__ == "<lambda>":
            return _lambda_code(value)
        if type(value) in (FunctionType, BuiltinFunctionType):
            return self._function(value)
        if type(value) in _SIMPLE_ITERATORS:
            _, (items,), *position = value.__reduce__()
            return f"iter({self.write(items[position[0] or 0 :] if position else items, depth + 1)})"
        if dataclasses.is_dataclass(value) and not isinstance(value, type) and depth < _ELEMENTS:
            names = [field.name for field in dataclasses.fields(value) if field.init]
            fields = (f"{name}={self.write(getattr(value, name), depth + 1)}" for name in names)
            return f"{self.name(type(value))}({', '.join(fields)})"
        return super().write(value, depth)

    def _function(self, function: Any) -> str:
        module, name = str(function.__module__).lstrip("_"), str(function.__name__)
        if getattr(sys.modules.get(module), name, None) is not function or "test" in module:
            raise Unwritable
        if module != "builtins":
            self.imports.add(f"from {module} import {name}")
        return name


_SIMPLE_ITERATORS = {type(iter([])), type(iter(())), type(iter(range(0))), type(iter(""))}


def _lambda_code(function: FunctionType) -> str:
    code = function.__code__
    found = _lambdas_in(code.co_filename).get(code.co_firstlineno, [])
    is_alone = (
        not code.co_freevars and not (set(code.co_names) - set(dir(builtins))) & function.__globals__.keys()
    )
    if len(found) != 1 or not is_alone:
        raise Unwritable
    return found[0]


@functools.cache
def _lambdas_in(file: str) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.Lambda):
            found.setdefault(node.lineno, []).append(ast.unparse(node))
    return found


class _Recorder:
    """A tracer for one test."""

    def __init__(self, job: Record, project: Project, may_record: Callable[[str], bool]) -> None:
        self._job, self._project, self._may_record = job, project, may_record
        self._history: list[_Call] = []
        self._inner: list[_Call] = []
        self._open: _Call | None = None
        self._paused: dict[FrameType, _Call] = {}
        self._objects: dict[int, tuple[str, _Call, object]] = {}
        self._variables: set[str] = set()
        self.calls = 0

    def __enter__(self) -> None:
        sys.settrace(self._enter)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def _enter(self, frame: FrameType, _event: str, _arg: object) -> Any:
        code = frame.f_code
        if (path := self._project.paths[code.co_filename]) is None:
            return None
        self.calls += 1
        if self.calls > _CALLS_PER_TEST:
            sys.settrace(None)
            return None
        place = (path, code.co_firstlineno)
        entry, wanted = self._job.entries.get(place), self._job.wanted.get(place, frozenset())
        if entry and entry.function.qualname.rpartition(".")[2] != code.co_name:
            entry = None  # a comprehension or a lambda on the line of the `def`
        is_resumed = code.co_flags & _RESUMABLE and frame.f_lineno > code.co_firstlineno
        if self._open:
            self._open.ran |= wanted
            # The function's own arguments are nearer to its changed lines than those of its callers.
            if entry and wanted and not is_resumed and len(self._inner) < _SCRIPTS_PER_TEST:
                if (inner := self._spell(frame, entry)) and not inner.uses:
                    inner.ran |= wanted
                    self._inner.append(inner)
            return self._line if wanted else None
        if is_resumed:
            call = self._paused.get(frame)
        elif entry and len(self._history) < _RECORDED_PER_TEST and (call := self._spell(frame, entry)):
            self._history.append(call)
        else:
            return None
        if call is None:
            return None
        if code.co_flags & _RESUMABLE:
            self._paused[frame] = call
        self._open = call
        call.ran |= wanted
        frame.f_trace_lines = bool(wanted)
        return self._leave

    def _line(self, frame: FrameType, event: str, _arg: object) -> Any:
        self.calls += 1
        if self._open and event == "line":
            self._open.ran.add(f"{frame.f_code.co_name} {frame.f_lineno}")
        frame.f_trace_lines = self.calls <= _CALLS_PER_TEST
        return self._line

    def _leave(self, frame: FrameType, event: str, value: object) -> Any:
        if event == "line":
            self._line(frame, event, value)
        elif (call := self._open) and event == "exception":
            call.raised = True
        elif call and event == "return":
            self._open = None
            call.raised &= value is None
            code = frame.f_code
            if code.co_name == "__init__" and code.co_argcount:
                self._remember(call, frame.f_locals.get(code.co_varnames[0]))
            elif not code.co_flags & _RESUMABLE:
                self._remember(call, value)
        return self._leave

    def _remember(self, call: _Call, result: object) -> None:
        parts = {"": result}
        if type(result) in (list, tuple):
            parts = {f"[{at}]": item for at, item in enumerate(result[:_ELEMENTS])}  # type: ignore[index]
        for access, part in parts.items():
            is_ours = self._project.owns(type(part).__module__) and not issubclass(type(part), enum.Enum)
            if is_ours and id(part) not in self._objects:
                call.variable = call.variable or self._new_variable(type(part).__name__ + "s" * bool(access))
                self._objects[id(part)] = call.variable + access, call, part

    def _new_variable(self, class_name: str) -> str:
        stem = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", class_name.strip("_")).lower()
        is_taken = keyword.iskeyword(stem) or hasattr(builtins, stem) or stem == class_name
        names = (f"{'my_' * is_taken}{stem}{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(each for each in names if each not in self._variables)
        self._variables.add(name)
        return name

    def _spell(self, frame: FrameType, entry: Entry) -> _Call | None:
        speller, name = _Speller(self._objects, self._may_record), frame.f_code.co_name
        with suppress(Exception):  # besides Unwritable, whatever a half-built object raises when it is read
            code = self._code(frame, entry, speller)
            if len(code) <= _LONGEST_STATEMENT:
                if frame.f_code.co_flags & inspect.CO_COROUTINE:
                    speller.imports.add("import asyncio")
                    code = f"asyncio.run({code})"
                return _Call(
                    code, speller.imports, speller.uses, name in _READS or entry.function.kind == "property"
                )
        return None

    def _code(self, frame: FrameType, entry: Entry, speller: _Speller) -> str:
        function, name = entry.function, frame.f_code.co_name
        if (live := self._project.function_of(frame.f_code)) is None or name == "__post_init__":
            raise Unwritable
        parameters = list(_signature(live).parameters.values())
        values = frame.f_locals
        if function.kind in ("function", "staticmethod") and name != "__new__":
            speller.imports.add(f"from {entry.module} import {entry.name}")
            callee = ".".join([entry.name, *function.qualname.split(".")[1:]])
            return f"{callee}({', '.join(_arguments(parameters, values, speller))})"
        first, *parameters = parameters
        receiver = values[first.name]
        owner = speller.name(type(receiver)) if name == "__init__" else speller.write(receiver)
        arguments = _arguments(parameters, values, speller)
        if name in ("__init__", "__new__", "__call__"):
            return f"{owner}({', '.join(arguments)})"
        if name in _OPERATORS:
            return _OPERATORS[name].format(owner, *(speller.write(values[each.name]) for each in parameters))
        if function.kind == "setter":
            return f"{owner}.{name} = {arguments[0]}"
        return f"{owner}.{name}" + ("" if function.kind == "property" else f"({', '.join(arguments)})")

    def scripts(self) -> tuple[tuple[str, frozenset[str]], ...]:
        found: dict[str, frozenset[str]] = {}
        for position, call in enumerate(self._history):
            if call.ran and len(found) < _SCRIPTS_PER_TEST:
                found[_script(_needed(self._history[:position], call))] = frozenset(call.ran)
        found |= {_script([call]): frozenset(call.ran) for call in self._inner}
        return tuple(found.items())


_signature = functools.cache(functools.partial(inspect.signature, follow_wrapped=False))


def _arguments(
    parameters: list[inspect.Parameter], values: Mapping[str, Any], speller: _Speller
) -> list[str]:
    """A default is left out, so that each version uses its own."""
    has_more = any(each.kind is each.VAR_POSITIONAL and values[each.name] for each in parameters)
    spelled: list[str] = []
    for parameter in parameters:
        value = values[parameter.name]
        is_required = parameter.default is parameter.empty
        if parameter.kind is parameter.VAR_POSITIONAL:
            spelled += map(speller.write, value)
        elif parameter.kind is parameter.VAR_KEYWORD:
            spelled += [f"{name}={speller.write(item)}" for name, item in value.items()]
        elif parameter.kind is parameter.POSITIONAL_ONLY or (
            parameter.kind is not parameter.KEYWORD_ONLY and (is_required or has_more)
        ):
            spelled.append(speller.write(value))
        elif value is not parameter.default:
            spelled.append(f"{parameter.name}={speller.write(value)}")
    return spelled


def _needed(earlier: list[_Call], last: _Call) -> list[_Call]:
    """The calls that made its objects, and the latest of those that may have changed them."""
    needed, makers = [last], set(last.uses)
    for call in reversed(earlier):
        may_change = call.uses & makers and not (call.only_reads or call.raised)
        if call in makers or (may_change and len(needed) < _STATEMENTS):
            needed.append(call)
            makers |= call.uses
    return needed[::-1]


def _script(calls: list[_Call]) -> str:
    used = {maker for call in calls for maker in call.uses}
    imports = sorted({line for call in calls for line in call.imports})
    body = (f"    {call.variable} = {call.code}" if call in used else f"    {call.code}" for call in calls)
    return "\n".join([*imports, "def test():", *body])
