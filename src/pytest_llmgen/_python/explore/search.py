"""Finds inputs that reach a function's missing goals, by editing a call that works. It runs inside a trial.

The goal is a test that a person might have written, so the nearest input matters more than the fastest
search. There are five passes:

1. Grow a corpus from the starting call, one small edit at a time. An input joins it only if it does
   something new: takes a new arc, or meets a comparison in a new way. Edits that the code's own comparisons
   suggest are few and mostly pay, so they go first; blind edits get the rest of the budget. An input that
   crashes does not join, but gets suggested edits too, since it may be one edit away from working.
2. For the missing lines and branches, choose from the corpus: calls that succeed before those that raise,
   and among those the fewest edits first.
3. Shrink each choice, by undoing edits and dropping parts, for as long as it reaches what it was chosen for.
4. For each mutant, look for an input that behaves otherwise under it, first among those already chosen.
5. Shorten each call's test, by dropping the statements that play no part.

What holds throughout:

- Every input in the corpus ran to its end, or to an error that the project raises on purpose.
- Budgets count executions and lines, never time, and sampling is seeded. The same job finds the same inputs.
- Nothing found here is trusted. It goes back as a call without checks, and is proved like any other test.
"""

import ast
import itertools
import random
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import pytest

from pytest_llmgen._core.records import Goal, Rejected
from pytest_llmgen._python.explore import variations
from pytest_llmgen._python.explore.operands import (
    SITES_PER_FUNCTION,
    Operands,
    Replacement,
    watch_comparisons,
)
from pytest_llmgen._python.explore.shortening import shorter_forms
from pytest_llmgen._python.explore.skeleton import SLOTS, Input, Slots, slots_in
from pytest_llmgen._python.prove.case import Case, test_of
from pytest_llmgen._python.prove.mutants import is_mutant, line_of
from pytest_llmgen._python.prove.steps import add_imports, substitute
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.syntax import FunctionNode, expression
from pytest_llmgen._python.worker.instrument import instrument
from pytest_llmgen._python.worker.jobs import MutatingJob, collect_one
from pytest_llmgen._python.worker.probe import Probe
from pytest_llmgen._python.worker.project import Patch, Project, load
from pytest_llmgen._python.worker.raised import PROBE
from pytest_llmgen._python.worker.tracer import Tracer
from pytest_llmgen._python.worker.values import Unwritable, Writer
from pytest_llmgen._python.worker.volatile import Volatile
from pytest_llmgen._sandbox.outside import Outside
from pytest_llmgen._sandbox.protocol import Sandbox

# Budgets. Lines are counted as well as executions, so that slow code gets fewer tries.
_EXECUTIONS = 600
_LINES = 400_000
_LINES_PER_RUN = 30_000
_INPUTS_PER_MUTANT = 25
_SHRINK_EXECUTIONS = 60
_SHORTENING_EXECUTIONS = 400
# So that one long input does not use up the budget before any promising edit is edited further.
_EDITS_PER_INPUT = 150
_MAX_EDITS = 3
# The share of the executions after which blind edits go first, so that they always get their turn.
_SUGGESTED_SHARE = 0.6
# Runs that confinement stops are slow, and say that this function is not for exploring.
_MAX_VIOLATIONS = 3
_SECONDS_PER_RUN = 1.0
# Runs that take more CPU time than this, as where a fixture builds an app, divide the budgets by this
# much. Counting lines or calls would miss a hashed password. A plain call takes a twentieth of that time.
_SLOW_SECONDS, _SLOW_DIVISOR = 0.02, 20


@dataclass(frozen=True)
class Found:
    case: Case
    gains: frozenset[Goal]
    """Empty for an input that crashes or hangs."""
    shorter: tuple[Case, ...] = ()
    """Forms with fewer statements that seem to gain the same, shortest first."""


@dataclass(frozen=True)
class Material:
    constants: tuple[object, ...]
    """Those of the code under test."""
    examples: Mapping[int, tuple[object, ...]]
    """By slot: the whole inputs that other tests have in such a place."""
    edits_for_a_mutant: int
    texts: tuple[str, ...] = ()
    """The project's own, in which its patterns may find real matches."""
    word: str = "abc"
    """For the places where any word will do."""
    nearby: tuple[Place, ...] = ()
    """A line in each function whose comparisons may bar the way into the focus, or out of it."""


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
    nearby: tuple[Replacement, ...]
    well_typed: bool = True
    raises: bool = True
    behaviour: Hashable = None


class _Search:
    def __init__(self, job: Explore, sandbox: Sandbox, project: Project) -> None:
        self._job, self._sandbox, self._project = job, sandbox, project
        self._probe = Probe(project, Volatile(project.credentials))
        self._operands = Operands(job.material.texts, job.material.word)
        self._random = random.Random(0)
        self._features: set[Hashable] = set()
        self._faults: dict[Place | None, Input] = {}
        self._lines = self._violations = self.executions = 0
        self._slow_runs = 0

    def _share(self, budget: int) -> int:
        # A missing line is worth the whole budget if any run is quick, and a mutant only if most are.
        quick_runs = self.executions - self._slow_runs
        is_affordable = quick_runs > (0 if self._job.wanted else self._slow_runs)
        return budget if is_affordable else 1 + budget // _SLOW_DIVISOR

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
        with self._operands, self._project.patched(self._watching()):
            corpus = self._grow()
        corpus.sort(key=lambda result: (not result.well_typed, result.raises, result.edits))
        found: list[tuple[Input, set[Goal]]] = []
        chosen: list[_Result] = []
        missing = set(self._job.wanted)
        for result in corpus:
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
        finds = []
        for values, gains in [*found, *((values, set()) for values in self._faults.values())]:
            with suppress(Unwritable):
                finds.append(Found(self._case(values), frozenset(gains)))
        # Last, since it loads other tests in place of the skeleton.
        for find in finds:
            self._violations = 0  # these inputs had none
            limit = self.executions + self._share(_SHORTENING_EXECUTIONS)
            outcome = partial(self._outcome, find.gains, limit)
            yield replace(find, shorter=shorter_forms(find.case, outcome)) if find.gains else find

    def _outcome(self, gains: frozenset[Goal], limit: int, case: Case) -> Hashable | None:
        """What its last step gives and what it asks of its surroundings, if it still has these gains."""
        if self.executions >= limit or self._violations >= _MAX_VIOLATIONS or not self._load(case.tree()):
            return None
        mutants = set(filter(is_mutant, gains))
        with Outside.installed().watching() as notes:
            result = self._judge({}, 0)
        consulted = frozenset(consult.kind for consult in notes.consults)
        if result is None or not self._probe.steps or not gains - mutants <= result.reached:
            return None
        last = self._probe.steps[max(self._probe.steps)]
        if all(self._differs(result, self._project.mutant_patch(mutant)) for mutant in sorted(mutants)):
            return last.facts, last.raised and last.raised.summary, consulted
        return None

    def _watching(self) -> Patch:
        patch: Patch = ()
        watched = set()
        for number, place in enumerate((self._job.focus, *self._job.material.nearby)):
            file = self._project.file(place.path)
            outermost = next(scope for scope in file.scopes(place.line) if isinstance(scope, FunctionNode))
            if outermost not in watched:
                watched.add(outermost)
                shell = watch_comparisons(file.outermost(place.line), number * SITES_PER_FUNCTION)
                patch += self._project.patch(place.path, shell)
        return patch

    def _execute(self, values: Input, *, describe: bool) -> Tracer | None:
        """None where the input is of no use in a test."""
        self._slots.input = values
        self._probe.reset(describe=describe)
        self._operands.reset(suggests=describe)
        self._project.clear_caches()
        tracer = Tracer(self._project, step_limit=_LINES_PER_RUN, on_entry=self._probe.entered)
        began = time.process_time()
        run = self._sandbox.run(self._item, around=tracer, seconds=_SECONDS_PER_RUN)
        self.executions += 1
        self._lines += tracer.steps
        self._slow_runs += time.process_time() - began > _SLOW_SECONDS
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
        return replace(
            self._suggestions(values, edits),
            reached=self._project.goals(tracer.arcs),
            well_typed=well_typed,
            raises=bool(raised),
            behaviour=self._behaviour(),
        )

    def _suggestions(self, values: Input, edits: int) -> _Result:
        """The input that has just run, with only what its comparisons suggest."""
        operands = self._operands
        return _Result(values, edits, frozenset(), tuple(operands.replacements), tuple(operands.nearby))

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
        first = start or self._suggestions({}, 0)
        # The inputs that wait for each kind of edit.
        suggested, blind = deque([first]), deque([first])
        tried: set[str] = set()
        missing = set(self._job.wanted)
        while suggested or blind:
            is_blinds_turn = blind and (not suggested or self.executions > _SUGGESTED_SHARE * _EXECUTIONS)
            parent = blind.popleft() if is_blinds_turn else suggested.popleft()
            edits = self._blind_edits(parent) if is_blinds_turn else self._suggested_edits(parent, missing)
            for values in edits:
                if self._is_spent() or not (missing or self._job.mutants):
                    return corpus
                key = repr(sorted(values.items()))
                if key in tried:
                    continue
                tried.add(key)
                if not self._is_new(values):
                    continue
                result = self._judge(values, parent.edits + 1)
                if result is None:
                    # Its repair completes this edit, so the two count as one.
                    if missing and not self._retyped(values):
                        suggested.append(self._suggestions(values, parent.edits))
                    continue
                corpus.append(result)
                deepest = _MAX_EDITS if missing else self._job.material.edits_for_a_mutant
                if result.well_typed and result.edits < deepest:
                    # What has just reached new code is the likeliest to lead on.
                    for queue in (suggested, blind):
                        queue.insert(0 if missing & result.reached else len(queue), result)
                missing -= result.reached
        return corpus

    def _is_spent(self) -> bool:
        return (
            self.executions >= self._share(_EXECUTIONS)
            or self._lines >= _LINES
            or self._violations >= _MAX_VIOLATIONS
        )

    def _suggested_edits(self, parent: _Result, missing: set[Goal]) -> Iterator[Input]:
        if not parent.input:
            borrowed: list[Input] = [
                {slot: example}
                for slot, value in self._slots.originals.items()
                for example in self._job.material.examples.get(slot, ())
                if type(example) is type(value) and repr(example) != repr(value)
            ]
            yield from self._sample(borrowed, _EDITS_PER_INPUT // 3)
        own = partial(variations.guided, replacements=parent.replacements)
        yield from self._edits(parent, own, _EDITS_PER_INPUT // 2)
        if missing:
            nearby = partial(variations.guided, replacements=parent.nearby)
            yield from self._edits(parent, nearby, _EDITS_PER_INPUT // 3)

    def _blind_edits(self, parent: _Result) -> Iterator[Input]:
        constants = self._job.material.constants
        # Where None gets past an error, it has dodged a check, and is no input that anyone would pass.
        similar = partial(variations.similar, constants=constants, nulls=not parent.raises)
        yield from self._edits(parent, similar, _EDITS_PER_INPUT)
        if not parent.input:
            retyped = partial(variations.other_types, constants=constants)
            yield from self._edits(parent, retyped, _EDITS_PER_INPUT // 2)

    def _edits(self, parent: _Result, vary: Callable[[object], Iterator[object]], limit: int) -> list[Input]:
        """Each changes one slot."""
        edits: list[Input] = []
        for slot, value in {**self._slots.originals, **parent.input}.items():
            distinct = {repr(new): new for new in itertools.islice(vary(value), 10 * limit)}
            distinct.pop(repr(value), None)
            edits += [{**parent.input, slot: new} for new in distinct.values()]
        return self._sample(edits, limit)

    def _sample(self, edits: list[Input], limit: int) -> list[Input]:
        """In their order."""
        kept = self._random.sample(range(len(edits)), min(limit, len(edits)))
        return [edits[at] for at in sorted(kept)]

    def _shrink(self, result: _Result, still_works: Callable[[_Result], bool]) -> _Result:
        limit = self.executions + self._share(_SHRINK_EXECUTIONS)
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
        for result in [result for result in candidates if line in result.reached][
            : self._share(_INPUTS_PER_MUTANT)
        ]:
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
