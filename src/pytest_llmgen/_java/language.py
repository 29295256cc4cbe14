"""Java, as the engine sees it."""

import contextlib
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Goal, Problem, Rejected, Reply, Survivor, Target
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._engine.language import (
    Choice,
    PromptContext,
    Proven,
    Rendering,
    Results,
    StartingPoint,
)
from pytest_llmgen._java import context
from pytest_llmgen._java.explore import seeds
from pytest_llmgen._java.explore.variations import variations
from pytest_llmgen._java.from_reply import ParsedReply
from pytest_llmgen._java.prove.as_written import Judge
from pytest_llmgen._java.prove.case import Case, outcomes
from pytest_llmgen._java.prove.examine import Examiner, without_observed
from pytest_llmgen._java.prove.mutants import Mutants
from pytest_llmgen._java.prove.proof import Prover
from pytest_llmgen._java.prove.runner import Run
from pytest_llmgen._java.prove.survivors import Suite
from pytest_llmgen._java.prove.trials import Trials
from pytest_llmgen._java.rescue.mend import opening_name
from pytest_llmgen._java.source.examples import Examples
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.imports import Imports
from pytest_llmgen._java.source.index import Method, describe, java_files, read
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._java.write import files, printing, render, verify
from pytest_llmgen._java.write.trim import trim

_POINTS_EXPLORED = 3
_MUTANTS_SHOWN = 8
# The class's header, a few signatures, the names of methods and a test.
_USUAL_SURROUNDINGS = 300


class JavaLanguage:
    def __init__(self, project: Project, probes: Probes | None, suite_runs: Mapping[str, Run]) -> None:
        """Without probes the project has not been built, and only contexts can be made."""
        self._project, self._probes, self._methods = project, probes, project.index.methods
        self._suite_runs = suite_runs
        self._examples = Examples(project)
        self._alive: dict[str, frozenset[Goal]] = {}
        """By target: the mutants that the project's own tests are known not to kill."""
        self._tried: dict[str, set[str]] = {}
        """By target: the keys of the variations that have been explored."""
        self._run_by_replies: set[str] = set()
        self._parsed = lru_cache(64)(self._read)
        # There is one JVM. Work that takes turns by the batch wastes no time limit on waiting.
        self._turn = threading.Lock()
        self._hurried = threading.Event()

    @cached_property
    def _imports(self) -> Imports:
        return Imports(self._project)

    @cached_property
    def _trials(self) -> Trials:
        return Trials(self._project, self._imports)

    @cached_property
    def _mutants(self) -> Mutants:
        assert self._probes
        return Mutants(self._project, self._probes)

    def prepare(self, targets: Sequence[Target]) -> tuple[list[Target], list[Problem]]:
        project, probes = self._project, self._probes
        assert probes
        project.resolve({target.path for target in targets})
        mutates = "mutate" not in project.settings.skip
        if MODES[project.settings.mode].kills_survivors:
            mutates = True
            with contextlib.closing(Suite(project, probes, self._mutants, self._suite_runs)) as suite:
                self._alive = {target.name: suite.survivors(target.name) for target in targets}
            targets = [replace(target, goals=self._alive[target.name]) for target in targets]
        elif mutates:
            for target in targets:
                unreached = (each for each in self._mutants.of(target.name) if each.line_goal in target.goals)
                self._alive[target.name] = frozenset(each.id for each in unreached)
        aims = frozenset(goal for target in targets for goal in target.goals | self.mutants(target))
        prover = Prover(probes, self._trials, self._mutants if mutates else None, aims)
        self._examiner = Examiner(project, probes, self._imports, self._trials, prover)
        self._judge = Judge(project, probes, self._imports, self._trials, prover)
        return list(targets), []

    def mutants(self, target: Target) -> frozenset[Goal]:
        return self._alive.get(target.name, frozenset())

    def survivors(self, targets: Sequence[Target]) -> tuple[Survivor, ...]:
        alive = (
            each for target in targets for each in self._mutants.of(target.name) if each.id in target.goals
        )
        return tuple(map(self._mutants.described, alive))

    def close(self) -> None:
        if "_trials" in vars(self):
            self._trials.close()

    def hurry(self) -> None:
        self._hurried.set()

    def fingerprint(self, name: str) -> str | None:
        return self._methods[name].fingerprint if name in self._methods else None

    def is_gone(self, name: str) -> bool:
        """While an overload is left, it may be the same method with a new parameter."""
        return self._everywhere is not None and name.partition("#")[0] not in self._everywhere

    @cached_property
    def _everywhere(self) -> set[str] | None:
        found = [describe("", read(file)) for file in java_files(self._project.source_roots)]
        if any(file.has_error for file in found):
            return None
        return {method.name.partition("#")[0] for file in found for method in file.methods}

    def context_for(self, target: Target, wanted: Collection[Goal], tokens: int) -> PromptContext:
        method, entry = self._methods[target.name], self._entry(target)
        marks = self._probes.marks(target.name, wanted) if self._probes else {}
        opening = printing.opening(self._project, opening_name(entry), throws=False)
        first_lines = printing.indented("\n".join(seeds.SeedWriter(self._project, entry).opening()))
        built = context.build(self._project, method, entry, marks, tokens, self._examples.for_class_of(entry))
        text = built.context
        if not self.mutants(target).isdisjoint(wanted):
            alive = self.survivors([replace(target, goals=frozenset(wanted))])
            changes = "".join(f"\n- {each.after}" for each in alive[:_MUTANTS_SHOWN])
            text += mask_secrets(
                f"\nThe existing tests miss each of these changes. Write tests that fail:{changes}"
            )
        return replace(built, context=text, reply_start=f"```java\n{opening}\n{first_lines}")

    def interface_of(self, name: str, tokens: int) -> str:
        return context.interface(self._methods[name], tokens)

    def context_size(self, target: Target, tokens: int) -> int:
        if self._project.settings.context == "file":
            return count_tokens(self._project.index.files[target.path].text)
        return min(tokens, count_tokens(self._methods[target.name].source) + _USUAL_SURROUNDINGS)

    def from_docs(self, target: Target) -> Results:
        method = self._methods[target.name]
        # Much that looks like an example is a formula, which does not compile.
        return replace(self._examine([] if method.private else seeds.documented(method)), rejected=())

    def from_signature(self, target: Target) -> Results:
        if self._project.settings.oracle == "predicted":
            return Results()
        assert self._probes
        method, wanted = self._methods[target.name], target.goals | self.mutants(target)
        is_untested = self._probes.of[target.name] <= target.goals and target.name not in self._run_by_replies
        if is_untested and method.parameters:
            wanted |= outcomes(method)
        return self._examine(seeds.SeedWriter(self._project, self._entry(target)).calls(), wanted)

    def has_code(self, targets: Sequence[Target], reply: Reply) -> bool:
        return self._parsed(tuple(targets), reply).has_code

    def from_reply(self, targets: Sequence[Target], reply: Reply) -> Results:
        parsed = self._parsed(tuple(targets), reply)
        with self._turn:
            results = parsed.prove(self._judge, self._examiner, self._hurried.is_set)
            self._run_by_replies.update(*(test.runs for test in results.tests))
        return results

    def explore(
        self,
        target: Target,
        starting_points: Sequence[StartingPoint],
        wanted: frozenset[Goal],
        unreached: frozenset[Goal],
    ) -> Results:
        method = self._methods[target.name]
        near = [point for point in starting_points if point.payload.method.package == method.package]
        near.sort(key=lambda point: (f"{method.called}(" not in point.payload.body, point.cost))
        tried = self._tried.setdefault(target.name, set())
        cases = variations(self._project, method, [point.payload for point in near[:_POINTS_EXPLORED]], tried)
        tried.update(case.key for case in cases)
        return self._examine(cases, wanted)

    def without_observed(self, test: Proven) -> Results:
        with self._turn:
            return self._examiner.prove([without_observed(test.payload)])

    def trim(self, choice: Choice) -> Choice | Rejected:
        with self._turn:
            return trim(choice, self._examiner)

    def render(self, choices: Sequence[Choice]) -> Rendering:
        return render.render(self._project, self._imports, self._trials, choices)

    def verify(self, rendering: Rendering) -> Mapping[str, Rejected]:
        return verify.verify(self._project, rendering)

    def tests_in(self, path: Path) -> Mapping[str, str]:
        return files.tests_in(path)

    def without(self, path: Path, names: Collection[str]) -> bytes | None:
        return files.without(path, names)

    def _entry(self, target: Target) -> Method:
        method = self._methods[target.name]
        return next(iter(self._project.index.callers(method)), method)

    def _read(self, targets: tuple[Target, ...], reply: Reply) -> ParsedReply:
        return ParsedReply.read(self._project, reply, [self._entry(target) for target in targets])

    def _examine(self, cases: Sequence[Case], wanted: Collection[Goal] | None = None) -> Results:
        if not cases:
            return Results()
        with self._turn:
            return self._examiner.examine(cases, wanted=wanted, is_hurried=self._hurried.is_set)
