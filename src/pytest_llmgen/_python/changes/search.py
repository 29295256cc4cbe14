"""Varies inputs inside a trial, to run one version's changed statements in many different ways.

An input that takes a new path, or comes out differently in a comparison, is varied further. Those that run a
changed statement get most of the turns. Nothing here reads a clock: the same job finds the same inputs.
"""

import ast
import enum
import inspect
import itertools
import random
import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from types import FrameType, FunctionType

from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.running import MAX_VIOLATIONS, Runner, VersionJob
from pytest_llmgen._python.changes.variations import edits_of, likeliest, types_in
from pytest_llmgen._python.explore import variations
from pytest_llmgen._python.explore.operands import Operands, Replacement, watch_comparisons
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.hints import arguments_clash, arguments_conform
from pytest_llmgen._python.worker.project import Patch, load
from pytest_llmgen._python.worker.values import Unwritable, Writer
from pytest_llmgen._sandbox.protocol import Sandbox

# So that slow code gets fewer tries.
_LINES_PER_EXECUTION = 500
_TURN, _SHORT_TURN = 16, 4
_GUIDED_EDITS = 40
_OTHER_EDITS = 400
_PLAIN = (type(None), bool, int, float, Decimal, str, bytes, list, tuple, set, dict)
_MAX_BITS = 256
# Of the inputs that run a changed statement in no new way: two edits may do what one does not.
_SHARE_VARIED_ANYWAY = 0.03


@dataclass(frozen=True)
class Search(VersionJob):
    """Yields the seeds that are fit to compare, and each other input that ran one of the `wanted` sites."""

    seeds: tuple[Input, ...]
    wanted: frozenset[int]
    focus: tuple[Place, ...]
    """Lines in the functions whose comparisons guide the search."""
    constants: tuple[object, ...]
    """Those of the code under test, the changed ones first."""
    executions: int

    def prepare(self) -> None:
        super().prepare()
        for place in self.focus:
            load(self.version.subject).file(place.path)

    def run(self, sandbox: Sandbox) -> Iterator[Input]:
        return _Search(self, Runner(self.version, sandbox)).run()


@dataclass(frozen=True)
class _Parent:
    edits: Iterator[Input]
    runs_a_site: bool


class _Search:
    def __init__(self, job: Search, runner: Runner) -> None:
        self._job, self._runner = job, runner
        self._operands, self._chance = Operands(), random.Random(0)
        self._features: set[Hashable] = set()
        self._tried: set[Input] = set()
        self._parents: deque[_Parent] = deque()
        self._unreached = set(job.wanted)
        self._seed_values: dict[tuple[str, int], dict[str, object]] = defaultdict(dict)
        self._seed_types: dict[tuple[str, int], set[tuple[int, type]]] = defaultdict(set)
        self._lines = 0
        self._hints_allow = self._hints_forbid = False

    def run(self) -> Iterator[Input]:
        with self._operands, self._runner.project.patched(self._watching()):
            for seed in self._job.seeds:
                if self._runner.violations < MAX_VIOLATIONS and (kept := self._try(seed, is_seed=True)):
                    yield kept
            self._lines, limit = 0, len(self._tried) + self._job.executions
            for given in self._turns():
                is_spent = (
                    len(self._tried) >= limit or self._lines >= self._job.executions * _LINES_PER_EXECUTION
                )
                if is_spent or self._runner.violations >= MAX_VIOLATIONS:
                    return
                if given not in self._tried and (kept := self._try(given, is_seed=False)):
                    yield kept

    def _watching(self) -> Patch:
        project = self._runner.project
        shells: dict[tuple[str, int], ast.stmt] = {}
        for place in self._job.focus:
            file = project.file(place.path)
            functions = [each for each in file.scopes(place.line) if not isinstance(each, ast.ClassDef)]
            if functions:
                shells[place.path, functions[0].lineno] = file.outermost(place.line)
        patches = (project.patch(path, watch_comparisons(shell)) for (path, _), shell in shells.items())
        return tuple(itertools.chain(*patches))

    def _turns(self) -> Iterator[Input]:
        while self._parents:
            parent = self._parents.popleft()
            if parent.runs_a_site or self._unreached:
                turn = list(itertools.islice(parent.edits, _TURN if parent.runs_a_site else _SHORT_TURN))
                if turn:
                    self._parents.append(parent)
                yield from turn

    def _try(self, given: Input, *, is_seed: bool) -> Input | None:
        self._tried.add(given)
        self._operands.reset()
        self._hints_allow, self._hints_forbid = True, False
        if (traced := self._runner.trace(given, None if given.is_trusted else self._check_hints)) is None:
            return None
        tracer, error = traced
        self._lines += tracer.steps
        if not tracer.steps or self._hints_forbid:
            return None
        given = replace(given, is_trusted=given.is_trusted or self._hints_allow)
        if is_seed:
            for number, value in enumerate(self._runner.values(given) or ()):
                self._seed_values[given.shape, number][given.values[number]] = value
                self._seed_types[given.shape, number] |= types_in(value)
        sites = self._runner.sites(tracer) & self._job.wanted
        paths = {(path, arc) for path, arcs in tracer.arcs.items() for arc in arcs}
        # What only a failing or a private call has shown is still new when another shows it.
        circumstances = (type(error), bool(sites), given.is_private)
        features: set[Hashable] = {
            (each, circumstances) for each in (given.shape, *paths, *self._operands.features)
        }
        is_new = not features <= self._features
        is_nonsense = not is_seed and isinstance(error, TypeError | AttributeError)
        if (is_new or (sites and self._chance.random() < _SHARE_VARIED_ANYWAY)) and not is_nonsense:
            parent = _Parent(self._edits(given, tuple(self._operands.replacements)), bool(sites))
            (self._parents.appendleft if sites & self._unreached else self._parents.append)(parent)
        self._features |= features
        self._unreached -= sites
        return given if sites or is_seed else None

    def _check_hints(self, frame: FrameType) -> None:
        function = self._runner.project.function_of(frame.f_code)
        if function is None or frame.f_lineno > frame.f_code.co_firstlineno:  # a generator that goes on
            self._hints_allow &= function is not None
            return
        arguments = dict(frame.f_locals)
        self._hints_allow &= arguments_conform(function, arguments)
        self._hints_forbid |= arguments_clash(function, arguments) or _is_none_unasked(function, arguments)

    def _edits(self, parent: Input, replacements: tuple[Replacement, ...]) -> Iterator[Input]:
        """First those that the code's comparisons suggest, then the others in random order."""
        constants, chance = self._job.constants, self._chance
        values = self._runner.values(parent) or []
        is_secret = self._runner.is_secret
        distinct = {repr(pair): pair for pair in replacements if all(map(_is_plain, pair))}
        public = [pair for text, pair in distinct.items() if not is_secret(text)]
        guided: list[tuple[int, object]] = []
        others: list[tuple[int, object]] = []
        for number, value in enumerate(values):
            suggested = variations.guided(value, public)
            guided += [(number, new) for new in itertools.islice(suggested, _OTHER_EDITS)]
            news = [*itertools.islice(edits_of(value, constants, chance), 5 * _OTHER_EDITS)]
            news += self._seed_values[parent.shape, number].values()
            chance.shuffle(news)
            news = [*likeliest(value), *news]
            # Each value gets a fair share, or a switch would be lost among the edits of a long text.
            others += [(rank * len(values) + number, new) for rank, new in enumerate(news[:_OTHER_EDITS])]
        chance.shuffle(guided)
        others = [(place % len(values), new) for place, new in sorted(others, key=lambda each: each[0])]
        for number, new in filter(
            None, itertools.chain(*itertools.zip_longest(guided[:_GUIDED_EDITS], others))
        ):
            if child := self._child(parent, number, new):
                yield child

    def _child(self, parent: Input, number: int, value: object) -> Input | None:
        writer = Writer(self._runner.namespace(parent.shape), lambda text: not self._runner.is_secret(text))
        known = self._seed_types[parent.shape, number]
        with suppress(Unwritable):
            code = writer.write(value)
            if not writer.imports:
                return parent.with_value(
                    number, code, is_trusted=parent.is_trusted and types_in(value) <= known
                )
        return None


def _is_plain(value: object) -> bool:
    """`isinstance` is given any object, whose `repr` may do anything. Python prints no huge number."""
    if type(value) in (list, tuple, set, dict):
        return len(value) <= _TURN and all(kind in _PLAIN for _, kind in types_in(value))  # type: ignore[arg-type]
    if type(value) is int:
        return value.bit_length() < _MAX_BITS
    return type(value) in _PLAIN or isinstance(value, enum.Enum)


def _is_none_unasked(function: FunctionType, arguments: dict[str, object]) -> bool:
    """None is passed where the hint is a plain class and the default something else."""
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    return any(
        arguments.get(name, ...) is None
        and parameter.default is not None
        and parameter.annotation is not parameter.empty
        and not re.search("None|Optional|Any|object", str(parameter.annotation))
        for name, parameter in parameters.items()
    )
