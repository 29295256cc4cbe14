"""One set of circumstances, put on for one run of rewired code."""

import builtins
import collections
import contextlib
import dis
import functools
import itertools
import marshal
import math
import operator
import os
import pickle
import platform
import random
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import BuiltinMethodType
from typing import Any, Literal, TypeVar
from unittest import mock

import time_machine

from pytest_llmgen._python.worker.raised import PROBE
from pytest_llmgen._python.worker.rewire import STAGE, SYS_PLACES

T = TypeVar("T")

_VersionInfo = collections.namedtuple("_VersionInfo", "major minor micro releaselevel serial")
# The result of these follows the order of a set that they are given.
_CONSUMERS = (iter, list, tuple, enumerate, zip, map, filter, sorted, min, max, collections.deque)
_MORE_CONSUMERS = (collections.Counter, functools.reduce, itertools.chain, itertools.islice, itertools.cycle)
_CONSUMING_METHODS = ("join", "extend", "fromkeys")
_OPAQUE = (marshal.dumps, zlib.compress)


@dataclass(frozen=True)
class Circumstances:
    """The defaults are those of this machine."""

    seed: int = 0
    clock: float | None = None
    zone: str | None = None
    draws: Literal["lowest", "highest"] | None = None
    order: int | None = None
    """Which order sets have: sorted, backwards if it is odd, and rotated by half of it."""
    python: int | None = None
    """The minor version."""
    other_build: bool = False
    """What Python leaves open is different: its messages, formats, rounding and the name of the system."""
    argv: tuple[str, ...] | None = None


class Stage:
    def __init__(self, circumstances: Circumstances, is_project: Callable[[str], bool]) -> None:
        self._now, self._is_project = circumstances, is_project
        self.largest_set = 0
        self.asked_version = False
        self.operands: dict[tuple[str, bool, int], object] = {}
        """The first value at each comparison: by its place, whether it compares order, and the position."""
        self._substitutes = {id(real): other for real, other in self._other_functions()}

    @contextlib.contextmanager
    def set_up(self) -> Iterator[None]:
        now = self._now
        with contextlib.ExitStack() as stack:
            setattr(builtins, STAGE, self)
            stack.callback(delattr, builtins, STAGE)
            if now.argv:
                stack.enter_context(mock.patch.object(sys, "argv", list(now.argv)))
            if now.zone and sys.platform != "win32":
                stack.callback(time.tzset)
                stack.enter_context(mock.patch.dict(os.environ, TZ=now.zone))
                time.tzset()
            if now.clock:
                stack.enter_context(time_machine.travel(now.clock))
            if now.draws:
                stack.enter_context(_extreme_draws(highest=now.draws == "highest"))
            yield

    def callee(self, function: Any) -> Any:
        return self._substitutes.get(id(function)) or self._in_order(function)

    def operand(self, value: T, site: str, orders: bool, position: int) -> T:
        self.operands.setdefault((site, orders, position), value)
        return value

    def ordered(self, value: Any) -> Any:
        """A set whose order depends on the hash seed, as a list in the order of the day."""
        if self._now.order is None or type(value) not in (set, frozenset) or len(value) < 2:
            return value
        if all(type(item) in (int, float, bool) for item in value):
            return value
        self.largest_set = max(self.largest_set, len(value))
        items = sorted(value, key=_rank, reverse=self._now.order % 2 == 1)
        turn = self._now.order // 2 % len(items)
        return items[turn:] + items[:turn]

    def printed(self, value: Any) -> Any:
        items = self.ordered(value)
        return value if items is value or type(value) is not set else _Printed(items)

    def fact(self, value: Any, name: str) -> Any:
        if value is not getattr(sys, name):
            return value
        if name == "platform":
            return self._system(value)
        if name in SYS_PLACES:
            return f"{value}-elsewhere" if self._now.other_build else value
        self.asked_version = True
        if (minor := self._now.python) is None:
            return value
        others = {"version": f"3.{minor}.0 (main)", "hexversion": 0x030000F0 | minor << 16}
        return others.get(name, _VersionInfo(3, minor, 0, "final", 0))

    def caught(self, error: BaseException) -> None:
        """Python rewords its own errors from one version to the next."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if not (self._now.other_build and last and error.args and type(error.args[0]) is str):
            return
        frame = last.tb_frame
        by_raise = frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        in_python = package in sys.stdlib_module_names and package != "unittest"
        by_python = in_python or (
            not by_raise and (self._is_project(frame.f_code.co_filename) or PROBE in frame.f_globals)
        )
        if by_python and not isinstance(error, KeyError):
            error.args = ("(as another version words it)", *error.args[1:])

    def _system(self, name: str) -> str:
        """Still the same system to `startswith`, which is how one asks. A test must not record the name."""
        return _SameSystem(name) if self._now.other_build else name

    def _other_functions(self) -> Iterator[tuple[object, Callable[..., object]]]:
        yield platform.python_version, lambda: self.fact(sys.version, "version").split()[0]
        yield (
            platform.python_version_tuple,
            lambda: tuple(map(str, self.fact(sys.version_info, "version_info")[:3])),
        )
        if not self._now.other_build:
            return
        yield platform.system, lambda: self._system(platform.system())
        yield sum, _other_sum
        yield sys.getsizeof, lambda *values: sys.getsizeof(*values) + 8
        yield pickle.dumps, _other_pickle
        for encode in _OPAQUE:
            yield encode, functools.partial(_with_trailer, encode)

    def _in_order(self, function: Any) -> Any:
        if self._now.order is None:
            return function
        if (
            type(function) is BuiltinMethodType
            and function.__name__ == "pop"
            and type(function.__self__) is set
        ):
            return functools.partial(self._pop, function.__self__)
        if function is str or function is repr:
            return lambda *values, **options: function(*map(self.printed, values), **options)
        is_method = type(function) is BuiltinMethodType and function.__name__ in _CONSUMING_METHODS
        if is_method or any(function is each for each in (*_CONSUMERS, *_MORE_CONSUMERS)):
            return lambda *values, **options: function(*map(self.ordered, values), **options)
        return function

    def _pop(self, members: set[Any]) -> Any:
        if (items := self.ordered(members)) is members:
            return members.pop()
        members.remove(first := items[0])
        return first


class _Printed:
    def __init__(self, items: list[object]) -> None:
        self._items = items

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, self._items)) + "}"


class _SameSystem(str):
    """Another text, which compares as the real one does."""

    _real: str

    def __new__(cls, real: str) -> "_SameSystem":
        name = super().__new__(cls, f"{real}2")
        name._real = real
        return name

    def __eq__(self, other: object) -> bool:
        return self._real == other

    def __ne__(self, other: object) -> bool:
        return self._real != other

    def __hash__(self) -> int:
        return hash(self._real)

    def lower(self) -> str:
        return _SameSystem(self._real.lower())


def _rank(item: object) -> str:
    """An object's own `repr` is the project's code, and may do anything."""
    return (
        repr(item)
        if type(item).__module__ in ("builtins", "enum")
        else f"{getattr(item, '_name_', '')} {id(item)}"
    )


def _other_sum(numbers: Any, /, start: Any = 0) -> Any:
    """From 3.12 on, `sum` compensates for rounding."""
    numbers = list(numbers)
    result = sum(numbers, start)
    if type(result) is not float or not math.isfinite(result):
        return result
    is_compensated = sys.version_info >= (3, 12)
    return functools.reduce(operator.add, numbers, start) if is_compensated else math.fsum([start, *numbers])


def _other_pickle(value: object, protocol: int | None = None, **options: Any) -> bytes:
    return pickle.dumps(value, pickle.DEFAULT_PROTOCOL - 1 if protocol is None else protocol, **options)


def _with_trailer(encode: Callable[..., bytes], *values: object, **options: object) -> bytes:
    """Its decoder ignores the extra byte, so only a test that records the encoding notices."""
    return encode(*values, **options) + b"\0"


@contextlib.contextmanager
def _extreme_draws(*, highest: bool) -> Iterator[None]:
    """For the shared generator and the system's. One that the code seeds itself is no matter of chance."""
    fraction = math.nextafter(1, 0) if highest else 0.0
    shared = vars(random)["_inst"]
    with (
        mock.patch.object(random, "random", lambda: fraction),
        mock.patch.object(shared, "random", lambda: fraction),
        mock.patch.object(shared, "_randbelow", lambda limit: limit - 1 if highest else 0),
        mock.patch.object(random.SystemRandom, "random", lambda _: fraction),
        mock.patch.object(random.SystemRandom, "_randbelow", lambda _, limit: limit - 1 if highest else 0),
    ):
        yield
