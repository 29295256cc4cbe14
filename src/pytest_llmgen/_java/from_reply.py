"""A model's reply, from its text to proven tests: prove first, rescue second.

Each whole test runs as it stands. Only one that does not prove itself is taken apart and mended.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pytest_llmgen._core.records import Rejection, Reply
from pytest_llmgen._engine.language import Results
from pytest_llmgen._java.prove.as_written import Judge, Verdict
from pytest_llmgen._java.prove.authored import Authored, authored_tests
from pytest_llmgen._java.prove.case import Case, Origin, Step
from pytest_llmgen._java.prove.examine import Examiner
from pytest_llmgen._java.rescue.mend import Mended, mend
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project


@dataclass(frozen=True)
class ParsedReply:
    """A reply, read in both ways. Nothing has run yet."""

    authored: tuple[Authored, ...]
    mended: Mended

    @classmethod
    def read(cls, project: Project, reply: Reply, entries: Sequence[Method]) -> "ParsedReply":
        """`entries` are the methods that the model was asked to call."""
        first = entries[0]
        own_types = [name for each in entries for name in project.index.files[each.path].types]

        def asked_about(code: str) -> Method:
            return next((method for method in entries if f"{method.called}(" in code), first)

        authored = []
        if not reply.started:
            found = authored_tests(reply.text, first, own_types, junit=project.junit, cut_off=reply.cut_off)
            authored = [replace(test, method=asked_about(test.test.text)) for test in found]
        mended = mend(reply.text, first, own_types, cut_off=reply.cut_off)
        cases = tuple(_calling(replace(case, method=asked_about(case.body))) for case in mended.cases)
        rejected = tuple(
            each for each in mended.rejected if not authored or each.reason is not Rejection.NO_CODE
        )
        return cls(tuple(authored), Mended(cases, rejected))

    @property
    def has_code(self) -> bool:
        is_refused = any(each.reason is not Rejection.NO_CODE for each in self.mended.rejected)
        return bool(self.authored or self.mended.cases or is_refused)

    def prove(self, judge: Judge, examiner: Examiner, is_hurried: Callable[[], bool]) -> Results:
        verdicts = [(test, judge.verdict(test)) for test in self.authored if not is_hurried()]
        parts = [Results(rejected=self.mended.rejected)]
        unsettled = {test.name: test for test, verdict in verdicts if not verdict.is_final}
        settled = {test.name: verdict for test, verdict in verdicts if test.name not in unsettled}
        cases = []
        for case in self.mended.cases:
            assert case.origin
            if verdict := settled.get(case.origin.name):
                parts.append(Results(starting_points=examiner.starting_points(case, verdict.hits)))
            elif test := unsettled.get(case.origin.name):
                cases.append(replace(case, origin=Origin(test.name, test.shown)))
            else:
                cases.append(case)
        rescued = examiner.examine(cases, is_hurried=is_hurried)
        mended = {case.origin.name for case in cases if case.origin}
        for test, verdict in verdicts:
            parts.append(self._still_to_tell(test, verdict, rescued, was_mended=test.name in mended))
        return Results.of([*parts, rescued])

    def _still_to_tell(
        self, test: Authored, verdict: Verdict, rescued: Results, *, was_mended: bool
    ) -> Results:
        """Mending says more exactly what went wrong. But it cannot read every test, and may lose a check."""
        results = verdict.results
        if verdict.is_final:
            return results
        is_told = any(each.reproduction == test.shown for each in rescued.overruled)
        reported = {finding.target for finding in rescued.findings}
        overruled = tuple(each for each in results.overruled if not is_told and each.target not in reported)
        refused = {(each.reason, each.detail) for each in self.mended.rejected}
        rejected = tuple(each for each in results.rejected if (each.reason, each.detail) not in refused)
        if was_mended:
            return Results(overruled=overruled)
        return replace(results, overruled=overruled, rejected=rejected)


def _calling(case: Case) -> Case:
    """A small model may prepare an object until its reply ends, and never ask it anything."""
    method = case.method
    receiver = next((step.variable for step in case.steps if step.type == method.owner), None)
    if case.name or method.parameters or method.static or not receiver or f"{method.called}(" in case.body:
        return case
    return case.with_steps([*case.steps, Step("call", subject=f"{receiver}.{method.member}()")])
