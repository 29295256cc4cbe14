"""The search itself, inside a trial.

It is breadth first, one small edit at a time, from inputs that did something new. So the first input that
reaches a goal is also the nearest one to what the model or the docs wrote, and needs little shrinking.
Nothing here reads a clock: the same job finds the same inputs.
"""

import ast
import itertools
import random
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import pytest

from pytest_llmgen._core.records import Goal, Rejected
from pytest_llmgen._python.explore import variations
from pytest_llmgen._python.explore.operands import Operands, Replacement, watch_comparisons
from pytest_llmgen._python.explore.skeleton import SLOTS, Input, Slots, slots_in
from pytest_llmgen._python.prove.case import Case, test_of
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.prove.steps import add_imports, substitute
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.syntax import expression
from pytest_llmgen._python.worker.instrument import instrument
from pytest_llmgen._python.worker.jobs import MutatingJob, collect_one
from pytest_llmgen._python.worker.probe import Probe
from pytest_llmgen._python.worker.project import Patch, Project, load
from pytest_llmgen._python.worker.raised import PROBE
from pytest_llmgen._python.worker.tracer import Tracer
from pytest_llmgen._python.worker.values import Unwritable, Writer
from pytest_llmgen._python.worker.volatile import Volatile
from pytest_llmgen._sandbox.protocol import Sandbox

# Budgets. Lines are counted as well as executions, so that slow code gets fewer tries.
_EXECUTIONS = 600
_LINES = 400_000
_LINES_PER_RUN = 30_000
_INPUTS_PER_MUTANT = 25
_SHRINK_EXECUTIONS = 60
# So that one long input does not use up the budget before any promising edit is edited further.
_EDITS_PER_INPUT = 150
_MAX_EDITS = 3
# Runs that confinement stops are slow, and say that this function is not for exploring.
_MAX_VIOLATIONS = 3
_SECONDS_PER_RUN = 1.0


@dataclass(frozen=True)
class Found:
    case: Case
    gains: frozenset[Goal]
    """Empty for an input that crashes or hangs."""


@dataclass(frozen=True)
class Material:
    constants: tuple[object, ...]
    """Those of the code under test."""
    examples: tuple[object, ...]
    """Whole inputs of other tests."""
    edits_for_a_mutant: int


@dataclass(frozen=True)
class Explore(MutatingJob):
    """Yields what it finds, then the number of executions."""

    skeleton: Case
    focus: Place
    """A line in the function whose comparisons guide the search."""
    wanted: frozenset[Goal]
    material: Material

    def run(self, sandbox: Sandbox) -> Iterator[Found | int]:
        search = _Search(self, sandbox, load(self.subject))
        yield from search.run()
        yield search.executions


@dataclass(frozen=True)
class _Result:
    input: Input
    edits: int
    reached: frozenset[Goal]
    replacements: tuple[Replacement, ...]
    well_typed: bool
    behaviour: Hashable


class _Search:
    def __init__(self, job: Explore, sandbox: Sandbox, project: Project) -> None:
        self._job, self._sandbox, self._project = job, sandbox, project
        self._probe = Probe(project, Volatile(project.credentials))
        self._operands = Operands()
        self._random = random.Random(0)
        self._features: set[Hashable] = set()
        self._faults: dict[Place | None, Input] = {}
        self._lines = self._violations = self.executions = 0

    def _load(self, tree: ast.Module) -> bool:
        self._slots = Slots(test_of(tree))
        source = instrument(tree, self._job.subject.test_prefix, watch_values=True)
        item = collect_one(self._sandbox, source, {PROBE: self._probe, SLOTS: self._slots})
        if isinstance(item, Rejected):
            return False
        self._item: pytest.Item = item
        return True

    def run(self) -> Iterator[Found]:
        if not self._load(self._job.skeleton.tree()):
            return
        focus = self._job.focus
        watching = watch_comparisons(self._project.file(focus.path).outermost(focus.line))
        with self._operands, self._project.patched(self._project.patch(focus.path, watching)):
            corpus = self._grow()
        found: list[tuple[Input, set[Goal]]] = []
        chosen: list[_Result] = []
        missing = set(self._job.wanted)
        for result in sorted(corpus, key=lambda result: not result.well_typed):
            if gains := missing & result.reached:
                missing -= gains
                chosen.append(self._shrink(result, lambda other, gains=gains: gains <= other.reached))  # type: ignore[misc]
                found.append((chosen[-1].input, gains))
        for mutant in self._job.mutants:
            if killer := self._killer(mutant, chosen, corpus):
                if killer not in chosen:
                    chosen.append(killer)
                    found.append((killer.input, set()))
                found[chosen.index(killer)][1].add(mutant)
        for values, gains in [*found, *((values, set()) for values in self._faults.values())]:
            with suppress(Unwritable):
                yield Found(self._case(values), frozenset(gains))

    def _execute(self, values: Input, *, describe: bool) -> Tracer | None:
        """None where the input is of no use in a test."""
        self._slots.input = values
        self._probe.reset(describe=describe)
        self._operands.reset()
        self._project.clear_caches()
        tracer = Tracer(self._project, step_limit=_LINES_PER_RUN, on_entry=self._probe.entered)
        run = self._sandbox.run(self._item, around=tracer, seconds=_SECONDS_PER_RUN)
        self.executions += 1
        self._lines += tracer.steps
        self._violations += run.violation is not None
        return None if run.violation or run.skipped else tracer

    def _judge(self, values: Input, edits: int) -> _Result | None:
        """Run it with every value described. Crashes and hangs are set aside for the findings."""
        tracer, probe = self._execute(values, describe=True), self._probe
        if tracer is None:
            return None
        raised = [seen.raised for seen in probe.steps.values() if seen.raised]
        # A value of another type may sit inside an argument, where no hint judges it.
        retyped = self._retyped(values)
        if tracer.exceeded:
            if probe.hints_allow_input and probe.input_is_small and not retyped:
                self._faults.setdefault(None, values)
            return None
        if raised and raised[0].source != "deliberate":
            if raised[0].is_crash and not retyped:
                self._faults.setdefault(raised[0].place, values)
            return None
        well_typed = not retyped or probe.hints_allow_input
        if probe.hints_forbid_input and not raised and any(value is not None for value in retyped):
            return None  # nonsense that the code happens to accept
        reached = self._project.goals(tracer.arcs)
        replacements = tuple(self._operands.replacements)
        return _Result(values, edits, reached, replacements, well_typed, self._behaviour())

    def _retyped(self, values: Input) -> list[object]:
        return [
            value for slot, value in values.items() if type(value) is not type(self._slots.originals[slot])
        ]

    def _behaviour(self) -> Hashable:
        seen = tuple((step.facts, step.raised and step.raised.summary) for step in self._probe.steps.values())
        return seen, tuple(self._probe.variables.items())

    def _is_new(self, values: Input) -> bool:
        if (tracer := self._execute(values, describe=False)) is None:
            return False
        errors = tuple(map(type, self._probe.errors.values()))
        features: set[Hashable] = {(path, arc) for path, arcs in tracer.arcs.items() for arc in arcs}
        features |= self._operands.features
        # What only a failing input has shown is still new when a working one shows it.
        features = {(feature, errors, tracer.exceeded) for feature in features}
        new = not features <= self._features
        self._features |= features
        return new

    def _grow(self) -> list[_Result]:
        self._is_new({})
        start = self._judge({}, 0)
        corpus = [start] if start else []
        # A call that fails may still be one edit away from working.
        queue = deque([start or _Result({}, 0, frozenset(), tuple(self._operands.replacements), True, None)])
        tried: set[str] = set()
        missing = set(self._job.wanted)
        while queue:
            parent = queue.popleft()
            for values in self._edits(parent):
                spent = self.executions >= _EXECUTIONS or self._lines >= _LINES
                if spent or self._violations >= _MAX_VIOLATIONS or not (missing or self._job.mutants):
                    return corpus
                if (key := repr(sorted(values.items()))) in tried:
                    continue
                tried.add(key)
                if self._is_new(values) and (result := self._judge(values, parent.edits + 1)):
                    corpus.append(result)
                    deepest = _MAX_EDITS if missing else self._job.material.edits_for_a_mutant
                    if result.well_typed and result.edits < deepest:
                        (queue.appendleft if missing & result.reached else queue.append)(result)
                    missing -= result.reached
        return corpus

    def _edits(self, parent: _Result) -> Iterator[Input]:
        current = {**self._slots.originals, **parent.input}
        constants, examples = self._job.material.constants, self._job.material.examples

        def each(vary: Callable[[object], Iterator[object]], limit: int) -> list[Input]:
            edits = [
                {**parent.input, slot: new}
                for slot, value in current.items()
                for new in itertools.islice(vary(value), 10 * limit)
                if type(new) is not type(value) or new != value
            ]
            kept = self._random.sample(range(len(edits)), min(limit, len(edits)))
            return [edits[at] for at in sorted(kept)]

        if not parent.edits:
            yield from each(
                lambda value: (e for e in examples if type(e) is type(value)), _EDITS_PER_INPUT // 3
            )
        yield from each(lambda value: variations.guided(value, parent.replacements), _EDITS_PER_INPUT // 2)
        yield from each(lambda value: variations.similar(value, constants), _EDITS_PER_INPUT)
        if not parent.edits:
            yield from each(lambda value: variations.other_types(value, constants), _EDITS_PER_INPUT // 2)

    def _shrink(self, result: _Result, still_works: Callable[[_Result], bool]) -> _Result:
        limit = self.executions + _SHRINK_EXECUTIONS
        while True:
            current = {**self._slots.originals, **result.input}
            undone = ({k: v for k, v in result.input.items() if k != slot} for slot in result.input)
            shorter = (
                {**result.input, slot: new}
                for slot, value in current.items()
                for new in variations.simpler(value)
            )
            rounder = (
                {**result.input, slot: new}
                for slot, value in result.input.items()
                for new in variations.rounder(value)
            )
            for values in itertools.chain(undone, shorter, rounder):
                if self.executions >= limit:
                    return result
                if (other := self._judge(values, result.edits)) and still_works(other):
                    result = other
                    break
            else:
                return result

    def _killer(self, mutant: Goal, chosen: list[_Result], corpus: list[_Result]) -> _Result | None:
        patch, line = self._project.mutant_patch(mutant), line_of(mutant).goal
        if not patch or self._violations >= _MAX_VIOLATIONS:
            return None
        near = self._job.material.edits_for_a_mutant
        candidates = [*chosen, *(result for result in corpus if result.well_typed and result.edits <= near)]
        for result in [result for result in candidates if line in result.reached][:_INPUTS_PER_MUTANT]:
            if self._differs(result, patch) and not self._differs(result, ()):
                return result if result in chosen else self._shrink(result, lambda r: self._differs(r, patch))
        return None

    def _differs(self, result: _Result, patch: Patch) -> bool:
        with self._project.patched(patch):
            return (
                self._execute(result.input, describe=True) is not None
                and self._behaviour() != result.behaviour
            )

    def _case(self, values: Input) -> Case:
        tree = self._job.skeleton.tree()
        test = test_of(tree)
        writer = Writer(self._item.module.__dict__, lambda _: True)  # type: ignore[attr-defined]
        slots = slots_in(test)
        for number, value in values.items():
            substitute(test, slots[number], expression(writer.write(value)))
        add_imports(tree, writer.imports)
        return Case.of(tree, "explored")
