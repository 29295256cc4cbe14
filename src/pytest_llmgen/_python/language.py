"""Python, as the engine sees it."""

import ast
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from importlib.util import decode_source
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import (
    Finding,
    Goal,
    Problem,
    Rejected,
    Rejection,
    Reply,
    Source,
    Survivor,
    Target,
)
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import (
    Choice,
    PromptContext,
    Proven,
    Recorded,
    RefreshResult,
    Rendering,
    Results,
    StartingPoint,
)
from pytest_llmgen._python.context import ContextBuilder
from pytest_llmgen._python.explore.guide import Guide
from pytest_llmgen._python.explore.opening import opening_for
from pytest_llmgen._python.explore.seeds.documented import Documented
from pytest_llmgen._python.explore.seeds.guesser import Guesser
from pytest_llmgen._python.explore.seeds.snippets import Snippets
from pytest_llmgen._python.frameworks.applications import Applications
from pytest_llmgen._python.prove.as_written import AsWritten, nearest_tests
from pytest_llmgen._python.prove.case import Case, TestDef
from pytest_llmgen._python.prove.constraints import Constraints
from pytest_llmgen._python.prove.examine import Candidate, Examiner
from pytest_llmgen._python.prove.mutants import describe, is_mutant, mutants_of
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.specification import Specifier, contract, promise_of, reproduction
from pytest_llmgen._python.prove.survivors import SuiteReach, described, with_survivors
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.replies import Replies
from pytest_llmgen._python.rescue.mender import Mended, Mender
from pytest_llmgen._python.rescue.refresh import Refresher
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.orphans import is_gone
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.write import files
from pytest_llmgen._python.write.editing import read
from pytest_llmgen._python.write.habits import Habits
from pytest_llmgen._python.write.module import Renderer
from pytest_llmgen._python.write.naming import subject_name
from pytest_llmgen._python.write.trim import trim
from pytest_llmgen._sandbox.pool import Pool, default_size
from pytest_llmgen._sandbox.protocol import Launch

# Fresh processes that run the finished files, each with its own order, hash seed, clock and locale.
_VERIFICATIONS = 4
_EXISTING_TESTS = 3
_MUTANTS_SHOWN = 8


class PythonLanguage:
    def __init__(
        self, settings: Settings, index: SourceIndex, suite: Suite, launch: Launch, workers: int | None = None
    ) -> None:
        self._settings, self._index, self._suite, self._launch = settings, index, suite, launch
        self._workers = workers or default_size()
        self._pool = Pool(launch, self._workers)
        self._applications = Applications(index, suite, self._pool.run)
        self._contexts = ContextBuilder(index, suite, settings.context, self._applications)
        self._habits = Habits(index, suite)
        self._mode = MODES[settings.mode]
        self._hurried = threading.Event()
        self._mend = lru_cache(64)(self._mend_reply)

    @cached_property
    def _mender(self) -> Mender:
        allow_private, splits = not self._settings.no_private, not self._mode.precedes_code
        return Mender(self._index, self._suite, allow_private=allow_private, splits_replies=splits)

    def warm(self) -> None:
        self._pool.start(1)

    def prepare(self, targets: Sequence[Target]) -> tuple[list[Target], list[Problem]]:
        index = self._index
        self._pool.start(len(targets))
        if failure := self._pool.why_no_test_passes():
            raise LlmgenError(
                "not even an empty test passes in a trial, so no request was sent. "
                f"Look at the project's automatic fixtures: {failure.detail or failure.reason.value}"
            )
        modules = {index.module_of(target.path): target.path for target in targets}
        broken = {modules[name]: why for name, why in self._pool.probe_imports(sorted(modules)).items()}
        importable = sorted(name for name, path in modules.items() if path not in broken)

        def trials_in(pool: Pool) -> Trials:
            return Trials(pool, index, importable, self._suite.test_prefix, self._mender.oldest_python)

        self._trials = trials_in(self._pool)
        unsafe = self._trials.find_unsafe_modules()
        broken |= {path: f"it {unsafe[name]}" for name, path in modules.items() if name in unsafe}
        usable = [target for target in targets if target.path not in broken]
        if self._mode.kills_survivors:
            reach = SuiteReach(self._trials, self._suite.passed, self._workers)
            usable = with_survivors(usable, index, reach, self._workers)
        elif self._mode.checks_docs:
            usable = [replace(t, goals=frozenset({contract(index.functions[t.name])})) for t in usable]
        mutate = "mutate" not in self._settings.skip and not self._mode.checks_docs
        self._scope = Scope(index, usable, mutate=mutate)
        self._examiner = Examiner(self._settings, self._scope, self._trials, self._mender)
        nearest = nearest_tests(self._suite.passed, self._scope)
        constraints = Constraints(index, self._launch, trials_in, self._trials, nearest) if mutate else None
        as_written = AsWritten(self._scope, self._trials, self._suite, self._workers, constraints)
        self._replies = Replies(self._settings, self._mender, as_written, self._examiner, self._scope)
        self._specifier = Specifier(self._scope, self._trials, self._mender)
        # Not ours, or each run would feed on the one before. One set of parameters shows enough.
        generated = tuple(f"{os.path.relpath(out, self._settings.root)}/" for out in self._settings.outs)
        theirs = {
            each.partition("[")[0]: each for each in self._suite.passed if not each.startswith(generated)
        }
        watched = nearest_tests(list(theirs.values()), self._scope)
        self._guesser = Guesser(
            index, self._trials, self._mender, self._examiner, self._applications, watched
        )
        self._documented = Documented(
            self._scope, self._trials, self._mender, self._examiner, self._settings.dismiss
        )
        skipped = [
            replace(t, skip_reason="its module cannot be imported") for t in targets if t.path in broken
        ]
        return usable + skipped, [Problem(path, f"cannot be imported: {why}") for path, why in broken.items()]

    def close(self) -> None:
        self._pool.close()

    def hurry(self) -> None:
        self._hurried.set()

    def fingerprint(self, name: str) -> str | None:
        function = self._index.functions.get(name)
        return function.fingerprint if function else None

    def mutants(self, target: Target) -> frozenset[Goal]:
        return self._scope.unkilled[target.name]

    def survivors(self, targets: Sequence[Target]) -> tuple[Survivor, ...]:
        return described(self._index, targets)

    def context_for(self, target: Target, wanted: Collection[Goal], tokens: int) -> PromptContext:
        function = self._index.functions[target.name]
        gaps = [] if self._mode.checks_docs else [goal for goal in wanted if not is_mutant(goal)]
        context = self._contexts.build(function, gaps, tokens, hide_body=self._mode.precedes_code)
        text = context.text
        if any(map(is_mutant, wanted)):
            alive = [
                mutant
                for mutant in mutants_of(self._index.node(function), target.path)
                if mutant.id in wanted
            ]
            changes = "".join(f"\n- {describe(mutant)}" for mutant in alive[:_MUTANTS_SHOWN])
            text += f"\nThe existing tests miss each of these changes. Write tests that fail:{changes}"
        if self._mode.precedes_code:
            first_line = f"assert {context.call_opening}"
        elif self._mode.hunts_bugs and self._index.docstring(function):
            first_line = '# docs: "'
        else:
            first_line = f"result = {context.call_opening}"
        opening = f"def test_{subject_name(context.entry)}():\n    {first_line}"
        return PromptContext("Python", text, f"```python\n{context.import_line}\n\n\n{opening}")

    def context_size(self, target: Target, tokens: int) -> int:
        return self._contexts.estimate(self._index.functions[target.name], tokens) + 1

    def interface_of(self, name: str, tokens: int) -> str:
        function = self._index.functions.get(name)
        return self._contexts.build(function, (), tokens, hide_body=True).text if function else ""

    def definitions(self, target: Target, names: Sequence[str], tokens: int) -> str:
        # The user has chosen what is sent, or a body would give the implementation away.
        if self._settings.context != "analysis" or self._mode.precedes_code:
            return ""
        return self._contexts.definitions(self._index.functions[target.name], names, tokens)

    def from_docs(self, target: Target) -> Results:
        function = self._index.functions[target.name]
        if self._mode.precedes_code:
            return self._specify(
                self._documented.as_written(function), function, settles=self._settings.model == "none"
            )
        return self._gather(self._documented.try_calls(function, self._contexts.examples(function)))

    def from_snippets(self, target: Target, sources: Sequence[Source]) -> Results:
        if self._mode.precedes_code or self._settings.oracle != "observed":
            return Results()
        snippets = Snippets(self._scope, self._trials, self._mender, self._examiner)
        return self._gather(snippets.try_calls(self._index.functions[target.name], sources))

    def from_signature(self, target: Target) -> Results:
        function = self._index.functions[target.name]
        if self._mode.precedes_code:
            return Results()

        def parts() -> Iterator[Results]:
            for test in self._contexts.existing_tests(function, _EXISTING_TESTS):
                yield from map(
                    self._examiner.starting_point,
                    self._mender.adopt(test.path, test.name, function)[:_EXISTING_TESTS],
                )
            if self._settings.oracle == "observed":
                yield from self._guesser.try_calls(function)

        return self._gather(parts())

    def has_code(self, targets: Sequence[Target], reply: Reply) -> bool:
        mended = self._mend(targets[0].name, reply)
        return bool(mended.cases) or any(each.reason is not Rejection.NO_CODE for each in mended.rejected)

    def from_reply(self, targets: Sequence[Target], reply: Reply) -> Results:
        for target in targets:
            manual = self._contexts.documentation(self._index.functions[target.name])
            self._scope.documentation[target.name] = f"{target.documentation}\n\n{manual}".strip()
        function = self._index.functions[targets[0].name]
        if not self._mode.precedes_code:
            beside = self._habits.own_file(function.module) if self._settings.join else None
            names = [target.name for target in targets]
            return self._gather(self._replies.results(reply, function, names, beside))
        mended = self._mend(targets[0].name, reply)
        return Results.of(
            [Results(rejected=mended.rejected), self._specify(mended.cases, function, settles=True)]
        )

    def explore(
        self,
        target: Target,
        starting_points: Sequence[StartingPoint],
        wanted: frozenset[Goal],
        unreached: frozenset[Goal],
    ) -> Results:
        guide = Guide(self._scope, self._trials, self._examiner)
        return replace(self._gather(guide.explore(target, starting_points, wanted, unreached)), rejected=())

    def opening(self, target: Target, starting_points: Sequence[StartingPoint]) -> str:
        function = self._index.functions[target.name]
        return "" if self._mode.checks_docs else opening_for(function, starting_points)

    def without_observed(self, test: Proven) -> Results:
        candidate: Candidate = test.payload
        return (
            self._examiner.prove(candidate.unobserved, candidate.reached)
            if candidate.unobserved
            else Results()
        )

    def reproduce(self, finding: Finding) -> Results:
        function = self._index.functions.get(finding.target)
        # An earlier run's finding may be shown by a method, which stays in the report.
        if function is None or not isinstance(ast.parse(finding.reproduction).body[-1], TestDef):
            return Results()
        return Results(tests=(reproduction(finding, function),))

    def refresh(self, tests: Sequence[Recorded], implicated: Collection[str]) -> RefreshResult:
        if not tests:
            return RefreshResult()
        targets, _ = self.prepare(list({test.target: None for test in tests}))
        usable = [target for target in targets if target.name in self._scope.unkilled]
        # A change that breaks a documented example is a bug, and must not become the new expectation.
        findings = Results.of(map(self.from_docs, usable)).findings
        suspects = {*implicated, *(finding.target for finding in findings)}
        renderer = Renderer(replace(self._settings, style="pytest"), self._suite, self._scope, self._habits)
        refresher = Refresher(
            self._settings.root, self._scope, self._trials, self._examiner, renderer, suspects
        )
        return replace(
            refresher.refresh([test for test in tests if test.target in usable]), findings=findings
        )

    def is_gone(self, name: str) -> bool:
        return is_gone(self._index, name)

    def trim(self, choice: Choice) -> Choice | Rejected:
        return trim(choice, self._scope, self._trials)

    def module_of(self, choice: Choice) -> str:
        return self._index.functions[choice.test.payload.home].module

    def render(self, choices: Sequence[Choice]) -> Rendering:
        return Renderer(self._settings, self._suite, self._scope, self._habits).render(choices)

    def verify(self, rendering: Rendering) -> Mapping[str, Rejected]:
        texts = {path: decode_source(content) for path, content in rendering.files.items()}
        # The user's own tests in a joined file may need what confinement forbids.
        joined = [path for path in texts if not files.is_generated(path)]
        theirs = {f"{path.name}::{name}" for path in joined for name in files.tests_in(path)}
        without = frozenset(theirs - {test.nodeid.rpartition("/")[2] for test in rendering.tests})
        with ThreadPoolExecutor(self._workers, "llmgen-verify") as threads:
            runs = list(
                threads.map(partial(self._pool.verify, texts, without=without), range(_VERIFICATIONS))
            )
        failures: dict[str, Rejected] = {}
        for test in rendering.tests:
            file, _, name = test.nodeid.rpartition("/")[2].partition("::")
            found = [run.get(f"{file}::{name}") or run.get(file) for run in runs]
            if test.may_fail and not any(file in run for run in runs):
                # It must fail, or be an expected failure, in every run or in none.
                reasons = {failure.reason if failure else None for failure in found}
                tolerated = {Rejection.SKIPPED} if self._mode.hunts_bugs else {None, Rejection.FAILED}
                if len(reasons) == 1 and reasons <= tolerated:
                    continue
                found = found if any(found) else [Rejected(Rejection.UNSTABLE, "it does not fail")]
            if failure := next(filter(None, found), None):
                flaky = failure.reason is Rejection.FAILED and not all(found)
                failures[test.nodeid] = replace(failure, reason=Rejection.UNSTABLE) if flaky else failure
        return failures

    def tests_in(self, path: Path) -> Mapping[str, str]:
        return files.tests_in(path)

    def code_in(self, path: Path) -> Mapping[str, str]:
        return files.code_of(read(path))

    def specification(self, name: str) -> str:
        return promise_of(self._index.functions[name], self._scope)

    def without(self, path: Path, names: Collection[str]) -> bytes | None:
        return files.without(path, self._settings.root, names)

    def _specify(self, cases: Iterable[Case], function: Function, *, settles: bool) -> Results:
        return self._gather(self._specifier.examine(case, function, settles=settles) for case in cases)

    def _mend_reply(self, name: str, reply: Reply) -> Mended:
        return self._mender.mend(reply.text, self._index.functions[name], cut_off=reply.cut_off)

    def _gather(self, parts: Iterable[Results]) -> Results:
        """`parts` is lazy, so that a hurried run stops between two candidates."""
        done = []
        for results in parts:
            done.append(results)
            if self._hurried.is_set():
                break
        return Results.of(done)
