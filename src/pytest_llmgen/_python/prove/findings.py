"""Signs that the code is wrong, which must be reported and never repaired away."""

import ast
import re
from collections.abc import Collection, Iterator
from typing import Literal

from pytest_llmgen._core import oracle
from pytest_llmgen._core.records import Finding, Rejection
from pytest_llmgen._python.context.family import is_abstract
from pytest_llmgen._python.prove.case import Case, is_check, is_expectation, mark_of, statements, test_of
from pytest_llmgen._python.prove.observation import MISTAKES, Observation, Seen
from pytest_llmgen._python.prove.pins import is_pin, makes_up_a_value
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import steps, subject_of
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode, called_name, stores, walk
from pytest_llmgen._python.write.naming import subject_name
from pytest_llmgen._python.write.tidying import inline_single_uses

# With a double or a changed attribute, a crash may be the test's own doing.
_TAMPERING = re.compile(r"mock|patch|setattr|__new__|__dict__", re.IGNORECASE)
_TEMPLATES = {"format", "fmt", "template"}


def finding(
    scope: Scope,
    function: Function,
    kind: Literal["example", "statement", "crash", "hang"],
    about: str,
    message: str,
    case: Case,
    last_step: int,
    ran: set[str],
) -> Finding:
    """`about` tells this finding from others in the same function; it is the same for any input."""
    tree = case.tree()
    test = test_of(tree)
    ordered = steps(test)
    called = scope.called(tree, ran)
    holder = next(s for s in test.body if ordered[last_step] in (s, *statements(s)))
    before = [s for s in test.body[: test.body.index(holder)] if not is_check(s) or _calls(s, called)]
    test.body = [*before, holder]
    if kind in ("crash", "hang") and is_expectation(holder):
        test.body[-1:] = holder.body
    if kind in ("crash", "hang") and (last := subject_of(test.body[-1])) and _calls(last, called):
        test.body[-1] = ast.Expr(last)  # what the author expected of it is beside the point
    test.name = f"test_{subject_name([function, *scope.called(tree, ran).values()][-1])}"
    calls = tuple(dict.fromkeys(_calls(test, called)))
    inline_single_uses(test)
    prune(tree)
    return Finding(
        id=oracle.finding_id(function.name, kind, about),
        target=function.name,
        kind=kind,
        message=message,
        reproduction=ast.unparse(ast.fix_missing_locations(tree)) + "\n",
        calls=calls,
        suspects=oracle.suspects(kind, function.name, ran),
    )


def _calls(node: ast.AST, names: Collection[str]) -> list[str]:
    return [
        ast.unparse(call)
        for call in ast.walk(node)
        if isinstance(call, ast.Call) and called_name(call) in names
    ]


def find_hang(scope: Scope, case: Case, run: Observation) -> Iterator[Finding]:
    timed_out = run.rejected is not None and run.rejected.reason is Rejection.TIMEOUT and run.was_busy
    if not (timed_out and run.steps and _is_fair(case)):
        return
    if which := _why_input_is_fair(case, run):
        number = max(run.steps)
        for function in scope.entered(run.steps[number].entries)[-1:]:
            if not function.private:
                message = f"it does not return for {which}"
                yield finding(scope, function, "hang", "", message, case, number, _ran(scope, run))


def _why_input_is_fair(case: Case, run: Observation) -> str | None:
    if case.origin == "docs":
        return "an example of its docs"
    if run.hints_allow_input and run.input_is_small:
        return "input that its type hints allow"
    return "ordinary input" if _is_ordinary(case, run) else None


def _is_ordinary(case: Case, run: Observation) -> bool:
    """A model meant it to work. A made-up or explored input may lie outside what the function is for."""
    return case.origin == "model" and "pytest.raises" not in case.source and run.input_is_modest


def find_faults(scope: Scope, case: Case, first: Observation, second: Observation) -> Iterator[Finding]:
    """Crashes on allowed input, and failed checks that quote the docs."""
    if first.saw_a_decoy:
        return
    ordered = steps(test_of(case.tree()))
    for number, seen in first.steps.items():
        again = second.steps.get(number)
        if not (seen.raised and again and again.raised and seen.shown == again.shown):
            continue
        if contradiction := _contradiction(scope, case, ordered, number, first):
            yield contradiction
        elif _is_a_crash(case, ordered, number, first) and (place := seen.raised.place) and _is_fair(case):
            entered, crashed = scope.entered(seen.entries), scope.index.at(place.path, place.line)
            if not crashed or not entered or entered[-1].private:
                continue
            if _is_a_wrong_template(scope.index.node(crashed), place.line, seen.raised.summary):
                continue
            if _is_left_to_subclasses(scope.class_of(crashed), seen.raised.summary):
                continue
            if not any(
                oracle.documents(scope.docs_of(each), seen.raised.kind) for each in (entered[-1], crashed)
            ):
                line = scope.index.text(place.path).split("\n")[place.line - 1].strip()
                message = f"{seen.raised.summary}, at {place.goal}"
                about = f"{seen.raised.kind} {line}"
                yield finding(scope, crashed, "crash", about, message, case, number, _ran(scope, first))


def _is_a_crash(case: Case, ordered: list[ast.stmt], number: int, run: Observation) -> bool:
    raised = run.steps[number].raised
    assert raised
    if raised.kind == "RecursionError" and _is_ordinary(case, run):
        return True
    around = [
        step for step in ordered[:number] if is_expectation(step) and ordered[number] in statements(step)
    ]
    is_expected = any(raised.kind in ast.unparse(step.items[0]) for step in around)
    # A KeyError, say, that an author expects is the way in which the code refuses that input.
    is_sound = case.origin == "model" and is_expected and raised.kind not in MISTAKES
    return raised.is_crash and not is_sound


def _is_a_wrong_template(function: FunctionNode, line: int, error: str) -> bool:
    """A hint of `str` cannot say which placeholders a caller's template must have."""
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    for node in ast.walk(function):
        match node:
            case ast.BinOp(left=ast.Name(id=name), op=ast.Mod()) if "format" in error:
                pass
            case ast.Attribute(value=ast.Name(id=name), attr="format") if error.startswith(("Key", "Index")):
                pass
            case _:
                continue
        if node.lineno == line and (name in parameters or parameters & _TEMPLATES):
            return True
    return False


def _is_left_to_subclasses(owner: ast.ClassDef | None, error: str) -> bool:
    """A mixin that is made on its own lacks what it expects of its subclasses."""
    missing = re.match(
        r"AttributeError: (?:type object )?'(\w+)'(?: object)? has no attribute '(\w+)'", error
    )
    if owner is None or missing is None or missing[1] != owner.name:
        return False
    declared = [ast.unparse(each.target) for each in owner.body if isinstance(each, ast.AnnAssign)]
    is_set = any(getattr(each, "attr", "") == missing[2] for each in stores(walk(owner)))
    return not is_set and (missing[2] in declared or is_abstract(owner))


def _ran(scope: Scope, run: Observation) -> set[str]:
    return set(scope.by_function(run.reached))


def _is_fair(case: Case) -> bool:
    tree = ast.parse(case.source)
    test = test_of(tree)
    test.body = [step for step in test.body if not is_pin(step)]
    test.args.args = [each for each in test.args.args if each.arg != "monkeypatch"]
    stores = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.ClassDef))
    changes_objects = any(
        isinstance(node, ast.ClassDef) or not isinstance(node.ctx, ast.Load) for node in stores
    )
    return not changes_objects and not makes_up_a_value(case) and not _TAMPERING.search(ast.unparse(tree))


def _contradiction(
    scope: Scope, case: Case, ordered: list[ast.stmt], number: int, run: Observation
) -> Finding | None:
    step = ordered[number]
    # A call that raises never gets to the check after it, which holds the quote.
    check = next((each for each in ordered[number:] if is_check(each)), None)
    inside_check = any(step in statements(other) for other in ordered[:number] if is_expectation(other))
    if check is None or inside_check or not (outcome := _outcome(step, ordered, run)):
        return None
    ran = _ran(scope, run)
    for function in (
        *scope.called(case.tree(), ran).values(),
        *map(scope.index.functions.get, sorted(ran)),
    ):
        if function and (quote := oracle.quoted_from(mark_of(check).quote, scope.docs_of(function))):
            message = f'the docs say "{quote}", but {outcome}'
            return finding(
                scope, function, "statement", oracle.words(quote), message, case, ordered.index(check), ran
            )
    return None


def _outcome(step: ast.stmt, ordered: list[ast.stmt], run: Observation) -> str | None:
    """What happened instead; None where the test itself is broken."""
    seen = run.steps[ordered.index(step)]
    assert seen.raised is not None
    if is_expectation(step):
        last = step.body[-1]
        inner = run.steps.get(ordered.index(last), Seen()) if last in ordered else Seen()
        call = f"`{ast.unparse(subject_of(last) or last)}`"
        if inner.raised is None:
            return f"{call} raises nothing" if inner.entries and not inner.lazy else None
        expected = set(re.findall(r"\w+", ast.unparse(step.items[0].context_expr).partition("match=")[0]))
        if inner.raised.source == "test" or expected & inner.raised.bases:
            return None  # only the message differs
        return f"{call} raises {inner.raised.summary}"
    if (subject := subject_of(step)) is None:
        return None
    if seen.raised.source == "deliberate" or seen.raised.is_crash:
        return f"`{ast.unparse(subject)}` raises {seen.raised.summary}"
    failed = seen.evaluated and seen.raised.kind == "AssertionError" and not _is_rounding(step, seen)
    return f"`{ast.unparse(subject)}` is {seen.shown}, so `{ast.unparse(step)}` fails" if failed else None


def _is_rounding(step: ast.stmt, seen: Seen) -> bool:
    match step:
        case ast.Assert(test=ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant(float(expected))])):
            return oracle.is_rounding(repr(expected), seen.shown)
    return False
