"""Proves an author's test as it stands. What does not prove itself may be rescued, but not here."""

import re
from dataclasses import dataclass, replace

from pytest_llmgen._core import oracle
from pytest_llmgen._core.log import log
from pytest_llmgen._core.records import Effort, Overruled, Rejected, Rejection
from pytest_llmgen._engine.language import Proven, Results
from pytest_llmgen._java.context import plain_docs
from pytest_llmgen._java.prove import checks, contradictions
from pytest_llmgen._java.prove.authored import Authored
from pytest_llmgen._java.prove.proof import CANNOT_FAIL, Prover
from pytest_llmgen._java.prove.replies import refusal
from pytest_llmgen._java.prove.runner import Run, Thrown
from pytest_llmgen._java.prove.trials import TRIAL_CLASS, Compiled, Trials, trial_source
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.imports import Imports
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project

# JUnit reads these files and clocks itself, where no trial watches.
_UNWATCHED = (
    (r"\bCsvFileSource\b", Rejected(Rejection.OUTSIDE, "it takes its rows from a file; use @CsvSource")),
    (
        r"\bTimeout\b|\bassertTimeout\w*|\btimeout\s*=",
        Rejected(Rejection.OUTSIDE, "it depends on the speed of the machine"),
    ),
)
_MOCK_FIELDS = re.compile(r"@(Mock|Spy|InjectMocks|Captor)\b")
_FILLS_MOCK_FIELDS = re.compile(
    r"\b(MockitoExtension|MockitoJUnit\w*|MockitoAnnotations|MockitoSettings|extends)\b"
)
_STATEMENTS = ("expression_statement", "local_variable_declaration", "assert_statement")


@dataclass(frozen=True)
class Verdict:
    results: Results
    is_final: bool
    """Mending would not change it."""
    hits: frozenset[str] = frozenset()
    """Of a run that passed."""


class Judge:
    def __init__(
        self, project: Project, probes: Probes, imports: Imports, trials: Trials, prover: Prover
    ) -> None:
        self._project, self._probes, self._imports = project, probes, imports
        self._trials, self._prover = trials, prover

    def verdict(self, test: Authored) -> Verdict:
        if why := _unfit(test):
            return _against(test, why, is_final=False)
        test = replace(test, imports=self._imports.of_class(test.junit_class, test.imports, test.method))
        with self._trials.compiled_as_written(test) as compiled:
            if isinstance(compiled, Rejected):
                return _against(test, compiled, is_final=False)
            verdict = self._tried(test, compiled)
        effort = Effort(candidates=1) + self._prover.take_effort()
        return replace(verdict, results=replace(verdict.results, effort=effort))

    def _tried(self, test: Authored, compiled: Compiled) -> Verdict:
        first = self._trials.run(compiled)
        if why := first.failure:
            is_final = first.stopped is not None or why.reason is Rejection.SKIPPED
            verdict = _against(test, why, is_final=is_final)
            return replace(
                verdict, results=replace(verdict.results, overruled=self._contradictions(test, first))
            )
        ran = self._probes.methods_in(first.hits)
        method = _subject(test, ran)
        quotes = _quotes(test, method)
        throws = checks.expects_an_error(test.test.node)
        proof = self._prover.prove(
            compiled, first, method.name, wanted=None, is_documented=bool(quotes and ran), throws=throws
        )
        if isinstance(proof, Rejected):
            return replace(_against(test, proof, is_final=True), hits=first.hits)
        # No mutant takes a `throw` away. That a certain exception came is evidence enough.
        is_sound = proof.was_noticed or throws
        if not is_sound and (proof.cannot_fail or not _checks_a_result(test, ran)):
            return _against(test, CANNOT_FAIL, is_final=False)
        lines = test.test.text.count("\n") + 1
        proven = Proven(
            key=test.key,
            goals=proof.goals,
            kills=proof.kills,
            runs=proof.runs,
            example_of=frozenset(),
            observed=False,
            private=False,
            cost=lines + len(test.test.text) / 200,
            code=test.test.text,
            payload=replace(test, method=method),
            authored=True,
            quotes=quotes,
        )
        return Verdict(Results(tests=(proven,)), is_final=True, hits=first.hits)

    def _contradictions(self, test: Authored, run: Run) -> tuple[Overruled, ...]:
        """A failed check is one, and so is an exception from the project. A mistake in the test is not."""
        found = []
        for thrown in (result.thrown for result in run.results if result.thrown):
            ran = self._probes.methods_in(run.hits, thrown.frames)
            is_the_projects = any(self._probes.method_at(name, line) for name, _, line in thrown.frames)
            if not ran or not (thrown.is_failed_check or is_the_projects):
                continue
            expected, got = contradictions.outcomes(thrown)
            if not oracle.is_rounding(expected, got):
                statements = _statements_until(test, thrown)
                method = contradictions.subject_of(statements, ran, test.method)
                reverses = not thrown.is_failed_check or expected in ("true", "false")
                subject = statements[-1].rstrip(";")
                found.append(
                    contradictions.overruled(
                        method, ran, subject, expected, got, reverses=reverses, test=test.shown
                    )
                )
        return tuple(found)


def _unfit(test: Authored) -> Rejected | None:
    """Why it is not even run."""
    code = test.source
    if refused := refusal(code, test.method):
        return refused
    for pattern, why in _UNWATCHED:
        if re.search(pattern, syntax.tokens(test.junit_class.node)):
            return why
    if _MOCK_FIELDS.search(code) and not _FILLS_MOCK_FIELDS.search(code):
        return Rejected(Rejection.FAILED, "nothing fills its @Mock fields")
    if re.fullmatch(r"(test)?_*\d*", test.name, re.IGNORECASE):
        return Rejected(Rejection.UNMERGEABLE, "its name says nothing")
    if not checks.has_real_check(test.junit_class.node):
        return Rejected(Rejection.NO_ASSERTION, "it checks no exact result")
    return None


def _against(test: Authored, why: Rejected, *, is_final: bool) -> Verdict:
    log.info("%s is not proved as written: %s", test.name, why.detail or why.reason.value)
    return Verdict(Results(rejected=(replace(why, code=test.shown),)), is_final)


def _checks_a_result(test: Authored, ran: list[Method]) -> bool:
    """A check reads a variable, or calls what ran."""
    for check in map(syntax.text, checks.checks_in(test.junit_class.node)):
        if contradictions.variables_in(f"{check};") or any(f"{method.called}(" in check for method in ran):
            return True
    return False


def _subject(test: Authored, ran: list[Method]) -> Method:
    """A model that is asked about one method may test its neighbour. It was compiled for one package."""
    near = [method for method in ran if method.package == test.method.package]
    if test.method in near and re.search(rf"\b{re.escape(test.method.called)}\b", test.test.text):
        return test.method
    statements = [syntax.text(each) for each in syntax.descendants(test.test.node, *_STATEMENTS)]
    return contradictions.subject_of(statements, near, test.method)


def _quotes(test: Authored, method: Method) -> frozenset[str]:
    comments = map(syntax.text, syntax.descendants(syntax.parse(test.test.text), *syntax.COMMENTS))
    quotes = (oracle.quoted_from(comment, plain_docs(method)) for comment in comments)
    return frozenset(f"{method.name} {oracle.words(quote)}" for quote in quotes if quote)


def _statements_until(test: Authored, thrown: Thrown) -> list[str]:
    """Those of the test, up to the one that failed. Where the stack does not tell, all of them."""
    compiled = syntax.parse(trial_source(test))
    method = next(
        node
        for node in syntax.descendants(compiled, "method_declaration")
        if syntax.field(node, "name") == test.name
        and syntax.modifiers(node) == syntax.modifiers(test.test.node)
    )
    lines = [line for name, member, line in thrown.frames if TRIAL_CLASS in name and member == test.name]
    statements = [
        syntax.text(node)
        for node in syntax.descendants(method, *_STATEMENTS)
        if not lines or node.start_point.row < lines[0]
    ]
    return statements or [test.name]
