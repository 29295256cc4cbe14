"""Shows that a test holds on any day, for any draw, in any order of a set and on any supported Python.

Plain pytest cannot pin these, so they are varied. Two runs always happen, and tell what the test consults;
only that is then varied widely. Samples alone would miss `random() < 0.001` or a single minute of the day, so
the operands of every comparison are watched too: one that moves with the clock or a draw is a decision that
could go the other way, whatever the samples said.
"""

import ast
import calendar
import datetime
import functools
import itertools
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.inherited import Inherited
from pytest_llmgen._python.worker.project import Arcs, Patch, Project
from pytest_llmgen._python.worker.rewire import rewired
from pytest_llmgen._python.worker.stage import Circumstances, Stage
from pytest_llmgen._sandbox.outside import Outside

_FIRST = Circumstances(seed=1, order=0, other_build=True, argv=("pytest",))
_SECOND = Circumstances(seed=2, order=1, argv=("pytest", "-x", "tests"))
_BUILT_INS = {
    **dict.fromkeys(("time", "time_ns", "now", "utcnow", "today", "gmtime", "ctime", "asctime"), "clock"),
    **dict.fromkeys(("localtime", "strftime", "fromtimestamp", "astimezone", "mktime", "timestamp"), "clock"),
    **dict.fromkeys(("random", "getrandbits", "urandom"), "draw"),
    "seed": "seed",
}
# A check that passes by luck four times in five survives this many seeds once in a thousand.
_SEEDS = 30
# A quick test is run on each day of a leap year. In steps of 17 days, the first 24 already have every month,
# weekday and hour, and must do for a test that makes more calls than this.
_DAYS, _DAY_STEP, _FEW_DAYS, _QUICK_CALLS = 366, 17, 24, 2000
# A test that takes more CPU time than this, as one that hashes a password, gets fewer days and seeds.
_SLOW_SECONDS, _FEWEST = 0.05, 8
_DAY = 86400
# A test that counts on 2030 being the future is a time bomb. One that counts on 2099 is not.
_LIFETIME_YEARS = 30
_ZONES = ("AAA-14", "BBB12", "CET-1CEST,M3.5.0,M10.5.0/3")
_SET_ORDERS = 24
_NEWEST_PYTHON = 15
# The time that a call took differs by less than this, and is no matter of the date.
_JITTER = 0.5
# A longer text that varies is an id, which never meets the constant that it is compared with.
_SHORT_TEXT = 10


@dataclass(frozen=True)
class Outcome:
    failure: Rejected | None
    by_check: bool = False
    """A check was false. Otherwise something raised, or ran on and on."""


Attempt = Callable[[Patch, Any, int], Outcome]
"""Runs the test once: with this code, inside this context manager, with this seed."""


def rewiring(project: Project, places: Iterable[Place]) -> Patch:
    """For the outermost function at each place. Ask before the fork, and every trial inherits it."""
    starts = set()
    for place in places:
        scopes = project.file(place.path).scopes(place.line)
        functions = [scope for scope in scopes if not isinstance(scope, ast.ClassDef)]
        starts |= {(place.path, function.body[0].lineno) for function in functions[:1]}
    return tuple(pair for start in sorted(starts) for pair in _rewiring(project, *start))


def on_another_build() -> AbstractContextManager[None]:
    """For rewired code only: the rest runs as ever."""
    return Stage(Circumstances(order=1, other_build=True), Outside.installed().askers.is_project).set_up()


@functools.cache
def _rewiring(project: Project, path: str, line: int) -> Patch:
    return project.patch(path, rewired(project.file(path).outermost(line), path))


class Anywhere:
    def __init__(
        self, project: Project, inherited: Inherited, arcs: Arcs, attempt: Attempt, oldest_python: int
    ) -> None:
        self._inherited, self._attempt, self._oldest_python = inherited, attempt, oldest_python
        self._askers = Outside.installed().askers
        lines = (Place(path, line) for path, pairs in arcs.items() for _, line in pairs if line > 0)
        self._patch = rewiring(project, lines)
        self._consulted: set[str] = set()
        self._calls = 0
        self._quickest = math.inf
        self._strict = True

    def check(self, *, strict: bool = True) -> Rejected | None:
        """Without `strict`, only a run that fails counts against the test, and no moving comparison."""
        self._strict = strict
        stage, outcome = self._run(_FIRST, profile=True)
        if _has_drawn_from_numpy(_FIRST.seed):
            self._consulted.add("draw")
        if not outcome.failure:
            _, outcome = self._run(_SECOND)
        if outcome.failure and (rejected := self._blame(outcome.failure)):
            return rejected

        orders = [Circumstances(order=order) for order in range(2, min(2 * stage.largest_set, _SET_ORDERS))]
        rejected = self._sweep("the order of a set", orders)
        if not rejected and "clock" in self._consulted:
            rejected = self._sweep("the clock or the time zone", self._moments())
        if not rejected and "draw" in self._consulted:
            rejected = self._draws()
        if not rejected and (stage.asked_version or self._uses_version_globals()):
            rejected = self._versions()
        return rejected

    def _blame(self, failure: Rejected) -> Rejected | None:
        """Why one of the first two runs failed. Nothing, if the rewiring alone is the cause."""
        if failure.reason is not Rejection.FAILED:
            return failure
        if not self._run(Circumstances())[1].failure:
            return _unstable("a random draw, the order of a set, sys.argv or the build of Python")
        self._patch = ()
        repeats = (self._run(Circumstances(seed), profile=True)[1].failure for seed in (1, 2))
        return Rejected(Rejection.UNSTABLE, "it fails when it is run again") if any(repeats) else None

    def _sweep(self, what: str, variants: Sequence[Circumstances]) -> Rejected | None:
        stages = []
        for variant in variants:
            stage, outcome = self._run(variant)
            if outcome.failure:
                return _unstable(what) if outcome.failure.reason is Rejection.FAILED else outcome.failure
            stages.append(stage)
        site = _moving_decision(stages) if self._strict and stages and variants[0].order is None else None
        return _unstable(f"{what}, through the comparison at {site.rpartition(':')[0]}") if site else None

    def _moments(self) -> list[Circumstances]:
        """In the order of time."""
        this_year = time.gmtime().tm_year
        leap_year = next(year for year in itertools.count(this_year + 1) if calendar.isleap(year))
        start = calendar.timegm((leap_year, 1, 1, 0, 0, 0))
        count = self._fewer_if_slow(_DAYS if self._calls <= _QUICK_CALLS else _FEW_DAYS)
        days = [start + n * _DAY_STEP % _DAYS * _DAY + n % 24 * 3600 + n * 7 % 60 * 61 for n in range(count)]
        # A month that is out of step shows that months go round, where years only grow.
        late = calendar.timegm((this_year + _LIFETIME_YEARS, 1, 31, 12, 0, 0))
        moments = [Circumstances(clock=clock) for clock in (*sorted(days), late)]
        return moments + [
            Circumstances(clock=late + n * 100 * _DAY, zone=zone) for n, zone in enumerate(_ZONES, 1)
        ]

    def _fewer_if_slow(self, count: int) -> int:
        return _FEWEST if self._quickest > _SLOW_SECONDS else count

    def _draws(self) -> Rejected | None:
        seeds = range(3, self._fewer_if_slow(_SEEDS))
        if rejected := self._sweep("a random draw", [Circumstances(seed) for seed in seeds]):
            return rejected
        # Code that draws again until it gets something new never ends with one constant draw.
        extremes = (self._run(Circumstances(draws=end))[1] for end in ("lowest", "highest"))
        is_a_matter_of_luck = "seed" not in self._consulted and any(map(_is_telling, extremes))
        return _unstable("a random draw") if is_a_matter_of_luck else None

    def _versions(self) -> Rejected | None:
        """Code for another version may well raise on this one. Only a different result counts."""
        minors = range(self._oldest_python, max(_NEWEST_PYTHON, sys.version_info.minor + 1) + 1)
        outcomes = (self._run(Circumstances(python=minor))[1] for minor in minors)
        return _unstable("the version of Python") if any(map(_is_telling, outcomes)) else None

    def _uses_version_globals(self) -> bool:
        names = {name for _, name in self._inherited.by_version}
        return any(names.intersection(code.co_names) for _, code in self._patch)

    def _run(self, circumstances: Circumstances, *, profile: bool = False) -> tuple[Stage, Outcome]:
        stage = Stage(circumstances, self._askers.is_project)

        @contextmanager
        def around() -> Iterator[None]:
            with stage.set_up(), ExitStack() as stack:
                if circumstances.python:
                    self._recompute_globals(stack)
                if profile:
                    sys.setprofile(self._profile)
                    stack.callback(sys.setprofile, None)
                yield

        began = time.process_time()
        outcome = self._attempt(self._patch, around(), circumstances.seed)
        self._quickest = min(self._quickest, time.process_time() - began)
        return stage, outcome

    def _recompute_globals(self, stack: ExitStack) -> None:
        """Such as `PY312 = sys.version_info >= (3, 12)`, and its copies in other modules."""
        namespaces = [
            vars(sys.modules[module]) for module in self._inherited.modules if module in sys.modules
        ]
        for (module, name), expression in self._inherited.by_version.items():
            home = vars(sys.modules[module])
            before = home.get(name)
            try:
                after = eval(compile(ast.Expression(rewired(expression, module)), module, "eval"), home)
            except Exception:
                continue
            for namespace in (each for each in namespaces if name in each and each[name] is before):
                stack.callback(namespace.__setitem__, name, before)
                namespace[name] = after

    def _profile(self, _frame: FrameType, event: str, function: Any) -> None:
        """The clock and the generator are built in, so only a profiler sees every way to them."""
        if event == "call":
            self._calls += 1
        elif event == "c_call" and (source := _BUILT_INS.get(function.__name__)):
            if function.__qualname__.startswith(("date.strftime", "datetime.strftime")):
                return
            if source not in self._consulted and self._askers.find(about_files=False):
                self._consulted.add(source)


def _has_drawn_from_numpy(seed: int) -> bool:
    """Its methods are invisible to a profiler, but its position has moved since it was seeded."""
    if (generator := sys.modules.get("numpy.random")) is None:
        return False
    return bool(generator.get_state()[2] != generator.RandomState(seed).get_state()[2])


def _unstable(what: str) -> Rejected:
    return Rejected(Rejection.UNSTABLE, f"it depends on {what}; pass that in, or patch it")


def _is_telling(outcome: Outcome) -> bool:
    harmless = (Rejection.FAILED, Rejection.TIMEOUT)
    return outcome.by_check or (outcome.failure is not None and outcome.failure.reason not in harmless)


def _moving_decision(stages: list[Stage]) -> str | None:
    """The place of a comparison in which one operand differs from run to run, and the others stand still."""
    moving: dict[tuple[str, bool], list[list[Any]]] = {}
    for key in sorted(stages[0].operands):
        values: list[Any] = [stage.operands[key] for stage in stages if key in stage.operands]
        if _moves(values):
            moving.setdefault(key[:2], []).append(values)
    for (site, orders), operands in moving.items():
        values = operands[0]
        is_an_id = type(values[0]) is str and len(values[0]) > _SHORT_TEXT
        # What only grows with time was tried at both of its ends.
        is_steady = orders and values in (sorted(values), sorted(values, reverse=True))
        if len(operands) == 1 and not is_an_id and not is_steady:
            return site
    return None


def _moves(values: list[Any]) -> bool:
    kind = type(values[0])
    if any(type(value) is not kind for value in values):
        return False
    if kind is float:
        return bool(max(values) - min(values) > _JITTER)
    if kind is datetime.timedelta:
        return bool((max(values) - min(values)).total_seconds() > _JITTER)
    return kind in (int, str, datetime.date, datetime.datetime, datetime.time) and len(set(values)) > 1
