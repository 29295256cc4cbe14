"""From a reply to proved tests: prove first, and rescue second.

Each test is tried as it stands, and one that proves itself stays its author's. Only the others are mended and
repaired. What comes of that is ours, unless its meaning is still the same.
"""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_llmgen._core import oracle
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Rejection, Reply
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Proven, Results
from pytest_llmgen._python.prove.as_written import AsWritten
from pytest_llmgen._python.prove.authored import AuthoredTest
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.observation import MISTAKES
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.rescue.limits import MAX_CASES
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import called_name, mentions

_STARTING_POINTS_PER_TEST = 4
# No rescue gets round these, and one would only drop the author's mark, or run into the limit again.
_FINAL = (Rejection.SKIPPED, Rejection.MEMORY)


class Replies:
    def __init__(
        self, settings: Settings, mender: Mender, as_written: AsWritten, examiner: Examiner, scope: Scope
    ) -> None:
        self._settings, self._mender, self._scope = settings, mender, scope
        self._as_written, self._examiner = as_written, examiner

    def results(
        self, reply: Reply, function: Function, asked_about: Collection[str], beside: Path | None
    ) -> Iterator[Results]:
        """Lazily, so that a hurried run can stop between two tests. They will join the file `beside`."""
        found = {}
        if not reply.started and not MODES[self._settings.mode].checks_docs:
            found = self._mender.as_written(reply.text, function, cut_off=reply.cut_off, beside=beside)
        authored = {place: test for place, test in found.items() if self._may_stand(test)}
        room = MAX_CASES
        distinct: dict[str, AuthoredTest] = {}
        for test in authored.values():
            distinct.setdefault(test.key, test)
        for test in distinct.values():
            cases = self._mender.mend(test.source, function).cases[:room]
            room -= len(cases)
            yield self._prove_or_rescue(test, cases, asked_about)
        rest = self._mender.mend(reply.text, function, cut_off=reply.cut_off, leaving_out=list(authored))
        yield Results(rejected=rest.rejected)
        yield from map(self._examiner.examine, rest.cases[:room])

    def _may_stand(self, test: AuthoredTest) -> bool:
        if self._settings.style == "unittest":
            return test.owner is not None and "TestCase" in test.owner.header and "pytest" not in test.source
        return True

    def _prove_or_rescue(
        self, test: AuthoredTest, cases: Sequence[Case], asked_about: Collection[str]
    ) -> Results:
        expected = _expected_errors(test)
        is_broad = any(map(oracle.is_broad, expected))
        rescued = None
        if cases and (is_broad or expected & MISTAKES):
            # It may pin a crash, or pass for any error at all. Only watching it step by step can tell.
            rescued = Results.of(map(self._examiner.examine, cases))
            is_accident = any(each.reason is Rejection.ACCIDENTAL_ERROR for each in rescued.rejected)
            if rescued.findings or is_accident or is_broad:
                return rescued
        results = self._as_written.examine(test, asked_about)
        reason = results.rejected[0].reason if results.rejected else None
        if reason in (None, Rejection.ADDS_NOTHING):
            is_done = any(map(self._leaves_nothing_to_explore, results.tests))
            starts = () if is_done or not self._can_be_explored(test) else cases[:_STARTING_POINTS_PER_TEST]
            return Results.of([results, *map(self._examiner.starting_point, starts)])
        if reason in _FINAL:
            return results
        rescued = rescued or Results.of(map(self._examiner.examine, cases))
        if rescued.overruled or rescued.findings:  # they tell of the same failure, with its values
            return replace(rescued, effort=rescued.effort + results.effort)
        if rescued.tests and reason is not Rejection.FAILED:
            return rescued
        return Results.of([results, replace(rescued, rejected=())])

    def _can_be_explored(self, test: AuthoredTest) -> bool:
        """Exploring takes a plain function. A method of a framework's class would lose what that sets up."""
        has_a_base = test.owner is not None and "(" in test.owner.header
        is_plain = not has_a_base or any(
            line.endswith("unittest") or "unittest import TestCase" in line for line in test.imports
        )
        return is_plain and "explore" not in self._settings.skip

    def _leaves_nothing_to_explore(self, test: Proven) -> bool:
        done = test.goals | test.kills
        return all(self._scope.wanted_in(name) <= done for name in test.runs)


def _expected_errors(test: AuthoredTest) -> set[str]:
    """A broad one counts only where no message narrows it."""
    names = set()
    for node in ast.walk(test.function_in(ast.parse(test.source))):
        if isinstance(node, ast.Call) and called_name(node) in ("raises", "assertRaises") and node.args:
            names |= {
                name for name in mentions(node.args[0]) if not (node.keywords and oracle.is_broad(name))
            }
    return names
