"""Tests that say what the code should do, and so may fail: those of the `spec` and `bugs` modes."""

import ast
import builtins
import hashlib
import re
import textwrap
from collections.abc import Mapping
from dataclasses import replace

from pytest_llmgen._core.oracle import quoted_from
from pytest_llmgen._core.records import Effort, Finding, Goal, Oracle, Rejected, Rejection
from pytest_llmgen._engine.language import Proven, Results
from pytest_llmgen._python.prove.case import Case, checks, is_check, mark_of, set_mark, test_of
from pytest_llmgen._python.prove.examine import Candidate
from pytest_llmgen._python.prove.observation import Observation, Seen
from pytest_llmgen._python.prove.pins import pinned, pins_for
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import add_imports, subject_of
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.index import CONSTRUCTORS
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import expression
from pytest_llmgen._python.write.naming import names_for, subject_name
from pytest_llmgen._python.write.tidying import inline_single_uses
from pytest_llmgen._sandbox.consults import Consult, Kind

# Whatever the code comes to do, a test that raises one of these by itself stays red.
_OWN_MISTAKES = {"NameError", "ImportError"}
_ABOUT_FILES = re.compile(r"(?<![a-z])(files?|folders?|director(y|ies)|dirs?|disk)(?![a-z])", re.IGNORECASE)
_REASON_LENGTH = 160
_PROMISES = {
    "example": "matches_its_documented_example",
    "statement": "does_what_its_docs_say",
    "crash": "does_not_crash",
    "hang": "returns",
}


def contract(function: Function) -> Goal:
    """Stands for "it was held against its docs". It has the form of a branch, and no run reaches it."""
    return Place(function.path, function.last_line, function.last_line + 1_000_000).goal


def promise_of(function: Function, scope: Scope) -> str:
    """A hash of its signature and docs. Writing the body, or wrapping the docs anew, leaves it as it is."""
    node = scope.index.node(function)
    owner = scope.class_of(function) if node.name in CONSTRUCTORS else None
    docs = [ast.get_docstring(each) or "" for each in (node, owner) if each]
    signature = [ast.unparse(each) for each in (node.args, node.returns) if each]
    return hashlib.sha256(ascii([*signature, *" ".join(docs).split()]).encode()).hexdigest()[:12]


class Specifier:
    """In place of the Examiner. It asks only that a test is sound, stable and confined."""

    def __init__(self, scope: Scope, trials: Trials, mender: Mender) -> None:
        self._scope, self._trials, self._mender = scope, trials, mender

    def examine(self, case: Case, function: Function, *, settles: bool) -> Results:
        """With `settles`, a good test means that the model need not be asked again."""
        case = self._tidied(case, function)
        if _ABOUT_FILES.search(f"{function.qualname} {self._scope.docs_of(function)}"):
            # The code is yet to be written, so no trial can show where it will look.
            case = pinned(
                case, [*pins_for(Consult(Kind.WORKING_FOLDER)), *pins_for(Consult(Kind.VARIABLE, "HOME"))]
            )
        case, first = self._trials.settle(case)
        if isinstance(verdict := self._judge(case, first, function), Rejected):
            code = ast.unparse(test_of(case.tree()))
            return Results(rejected=(replace(verdict, code=code),), effort=Effort(candidates=1))
        test = test_of(case.tree())
        # Two tests that make the same calls are one, and the documented one is cheaper.
        same_input = "\n".join(ast.unparse(subject_of(step) or step) for step in test.body)
        names = names_for(case, function, frozenset(), frozenset(), self._scope)
        goals = {f"{function.name} {same_input}", *([contract(function)] if settles else [])}
        cost = len(test.body) + (case.origin != "docs")
        proven = unproved(case.key, case, function, names, goals, cost)
        proven = replace(proven, payload=replace(proven.payload, given_name=_given_name(case, function)))
        return Results(tests=(proven,), effort=Effort(candidates=1))

    def _judge(self, case: Case, first: Observation, function: Function) -> Rejected | None:
        if not case.marks:
            return Rejected(Rejection.NO_ASSERTION, "assert what the docs promise")
        if self._mender.touches_private(case) and not function.private:
            return Rejected(Rejection.PRIVATE, "use only public names")
        if first.rejected:
            return first.rejected
        if first.saw_a_decoy:  # it is meant to fail, and pytest would then print the real value
            return Rejected(Rejection.OUTSIDE, "it consults this machine's settings; use monkeypatch")
        for seen in first.steps.values():
            if seen.raised and seen.raised.source == "test" and not _may_be_the_codes_fault(first, seen):
                return Rejected(Rejection.FAILED, f"the test itself raises {seen.raised.summary}")
        entered = self._scope.entered(place for seen in first.steps.values() for place in seen.entries)
        stopped_in_a_stub = entered and first.stopped_at is not None
        runs_it = function in entered or function.name in self._scope.by_function(first.reached)
        if not runs_it and not stopped_in_a_stub:
            return Rejected(Rejection.ADDS_NOTHING, f"it never calls `{function.qualname}`")
        second = self._trials.observe(case, varied=True)
        if second.rejected or _failures(first) != _failures(second):
            return second.rejected or Rejected(Rejection.UNSTABLE, "it fails only sometimes")
        return None

    def _tidied(self, case: Case, function: Function) -> Case:
        """A check that quotes the docs counts as documented."""
        tree = case.tree()
        test = test_of(tree)
        while case.marks and not is_check(test.body[-1]) and isinstance(test.body[-1], ast.Expr):
            test.body.pop()
        for check in checks(test):
            if quoted_from(mark_of(check).quote, self._scope.docs_of(function)):
                set_mark(check, replace(mark_of(check), oracle=Oracle.DOCUMENTED))
        inline_single_uses(test)
        prune(tree)
        return case.edited(tree)


def _given_name(case: Case, function: Function) -> str:
    """Unless it says no more than a number, or than which function is tested."""
    name = test_of(case.tree()).name.removeprefix("test").lstrip("_")
    words = set(re.findall("[a-z]{2,}", name.lower())) - {"case", *subject_name(function).split("_")}
    return name if case.named and words else ""


def _may_be_the_codes_fault(run: Observation, seen: Seen) -> bool:
    """A stub returns None, so anything that a test does with the result may raise."""
    assert seen.raised
    has_called = any(step.entries for step in run.steps.values())
    return has_called and not seen.raised.bases & _OWN_MISTAKES


def _failures(run: Observation) -> Mapping[int, str]:
    return {number: seen.raised.kind for number, seen in run.steps.items() if seen.raised}


def reproduction(finding: Finding, function: Function) -> Proven:
    """A strict xfail: the suite stays green, and once the bug is fixed pytest asks for the mark to go."""
    tree = ast.parse(finding.reproduction)
    reason = textwrap.shorten(finding.message, _REASON_LENGTH, placeholder=" ...")
    error = re.split("[:,]", finding.message)[0]
    options = {
        "crash": f"raises={error}, " if hasattr(builtins, error) else "",
        "hang": "run=False, ",  # or it would hang the suite
    }.get(finding.kind, "")
    mark = expression(f"pytest.mark.xfail(strict=True, {options}reason={reason!r})")
    test_of(tree).decorator_list.append(mark)
    add_imports(tree, {"import pytest"})
    for check in checks(test_of(tree)):
        set_mark(check, replace(mark_of(check), oracle=Oracle.DOCUMENTED))
    subject = test_of(tree).name.removeprefix("test_")
    names = (f"{subject}_{_PROMISES[finding.kind]}", subject)
    key = f"finding-{finding.id}"
    return unproved(key, Case.of(tree, "model"), function, names, {key, contract(function)}, 1)


def unproved(
    key: str, case: Case, function: Function, names: tuple[str, ...], goals: set[Goal], cost: float
) -> Proven:
    return Proven(
        key=key,
        goals=frozenset(goals),
        kills=frozenset(),
        runs=frozenset(),
        example_of=frozenset(),
        observed=False,
        private=False,
        cost=cost,
        code=case.source,
        payload=Candidate(case, frozenset(), {}, names=names, home=function.name, may_fail=True),
    )
