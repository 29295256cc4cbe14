"""Makes a test say what the code really does, under the oracle rules."""

import ast
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_llmgen._core import oracle
from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._python.prove.case import Case, checks, is_check, is_expectation, statements, test_of
from pytest_llmgen._python.prove.observation import MISTAKES, VALUE, Fact, Observation, Raised, Seen
from pytest_llmgen._python.prove.steps import (
    add_imports,
    assigned_name,
    has_call,
    is_final_value,
    steps,
    subject_of,
    substitute,
    uses,
)
from pytest_llmgen._python.rescue.assertions import asserting, expecting, stable
from pytest_llmgen._python.rescue.pruning import PASSIVE_FIXTURES, prune
from pytest_llmgen._python.source.syntax import expression

_MAX_OPTIONAL = 80
_SAMPLED_ITEMS = 5
# Whether a command failed, or what is in a file: another value there is another meaning.
_CONSEQUENTIAL = re.compile(r"exit_code|returncode|\.code\b|\bmain\(|read_text|read_bytes|exists\(")
# That `all(...)` is false says nothing about what the code should do.
_QUANTIFIERS = ("all", "any")
# These are called only for their text.
_SPELLINGS = ("repr", "str")
_IS_NONE = Fact(VALUE, f"{VALUE} is None")


@dataclass(frozen=True)
class Correction:
    step: int
    subject: str
    expected: str
    got: str
    reversed: bool


@dataclass(frozen=True)
class Repaired:
    result: Case | Rejected
    corrections: tuple[Correction, ...]


def drained(case: Case, observation: Observation) -> Case | None:
    """The case with `list()` or `asyncio.run()` around results that do nothing until then, if it has any."""
    tree = case.tree()
    test = test_of(tree)
    lazy = [(step, seen.lazy) for n, step in enumerate(steps(test)) if (seen := observation.steps.get(n))]
    for step, kind in lazy:
        if kind is None or (subject := subject_of(step)) is None:
            continue
        if kind == "coroutine":
            wrapper = f"await {VALUE}" if isinstance(test, ast.AsyncFunctionDef) else f"asyncio.run({VALUE})"
        else:
            wrapper = f"list({VALUE})" if kind == "iterator" else f"list(islice({VALUE}, {_SAMPLED_ITEMS}))"
        wrapped = expression(wrapper)
        substitute(step, subject, wrapped)
        substitute(wrapped, next(n for n in ast.walk(wrapped) if getattr(n, "id", "") == VALUE), subject)
    if not any(kind for _, kind in lazy):
        return None
    add_imports(tree, {"import asyncio", "from itertools import islice"})
    prune(tree)
    return case.edited(tree)


@dataclass(frozen=True)
class Callees:
    """What the source says about the functions that a step called."""

    docs: Callable[[Seen], str]
    gives_an_answer: Callable[[Seen], bool]


def repair(
    case: Case, first: Observation, second: Observation, callees: Callees, *, observe: bool
) -> Repaired:
    """The two observations come from differently set-up processes; only what they agree on is asserted.

    Without `observe`, wrong checks are only dropped.
    """
    return _Repair(case, first, second, callees, observe).run()


class _Repair:
    def __init__(
        self, case: Case, first: Observation, second: Observation, callees: Callees, observe: bool
    ) -> None:
        self._case, self._first, self._second, self._observe = case, first, second, observe
        self._callees = callees
        self._tree = case.tree()
        self._test = test_of(self._tree)
        self._steps = steps(self._test)
        self._checks = checks(self._test)
        self._numbers = {step: number for number, step in enumerate(self._steps)}
        self._names = {node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name)}
        self._imports = {"import pytest"}
        self._corrections: list[Correction] = []
        self._described: set[str] = set()
        self._unbound: set[str] = set()
        self._last_call: ast.stmt | None = None
        self._ended = False
        self._loss = Rejected(Rejection.NO_ASSERTION, "nothing in it checks a result of the code")

    def run(self) -> Repaired:
        body = self._test.body = self._edit(self._test.body)
        if self._observe and not self._ended:
            body += self._final_state()
        if self._observe and self._last_call and not checks(self._test):
            # All that can be said of a call that returns nothing, and changes nothing visible.
            subject = subject_of(self._last_call)
            assert subject is not None
            substitute(self._test, self._last_call, asserting(_IS_NONE, subject, optional=False))
        while body and not is_check(body[-1]) and not any(map(is_check, statements(body[-1]))):
            body.pop()
        if not body:
            return Repaired(self._loss, tuple(self._corrections))
        add_imports(self._tree, self._imports)
        prune(self._tree)
        # A name promises its author's checks, all of them and as they were.
        named = self._case.named and not self._ended and set(self._checks) <= set(checks(self._test))
        return Repaired(Case.of(self._tree, self._case.origin, named=named), tuple(self._corrections))

    def _edit(self, body: list[ast.stmt]) -> list[ast.stmt]:
        edited: list[ast.stmt] = []
        for step in body:
            if self._ended or any(uses(step, name) for name in self._unbound):
                continue
            if is_expectation(step):
                edited += self._expectation(step)
            elif isinstance(step, ast.With | ast.AsyncWith):
                step.body = self._edit(step.body)
                edited += [step] if step.body else []
            else:
                edited += self._check(step) if is_check(step) else self._action(step)
        return edited

    def _seen(self, step: ast.stmt) -> tuple[Seen, Seen]:
        number = self._numbers[step]
        return self._first.steps.get(number, Seen()), self._second.steps.get(number, Seen())

    def _end(self, reason: Rejection, detail: str) -> list[ast.stmt]:
        self._ended, self._loss = True, Rejected(reason, detail)
        return []

    def _correct(self, step: ast.stmt, subject: ast.AST, expected: str, got: str, *, flipped: bool) -> None:
        text = _line(subject)
        self._corrections.append(Correction(self._numbers[step], text, expected, got, flipped))
        reason = Rejection.FAILED if self._observe else Rejection.OBSERVED
        self._loss = Rejected(reason, f"`{text}`: expected {expected}, got {got}")

    def _action(self, step: ast.stmt) -> list[ast.stmt]:
        first, second = self._seen(step)
        if first.raised or second.raised:
            return self._raising(step, [step], "success")
        later = self._steps[self._numbers[step] + 1 :]
        subject = subject_of(step)
        if not self._observe or subject is None or not (first.entries or first.is_ours):
            return [step]
        is_checked_later = any(is_check(s) and not self._seen(s)[0].raised for s in later)
        if is_checked_later or not is_final_value(step, later, self._test):
            return [step]
        facts = stable(first.facts, second.facts)
        if facts == [_IS_NONE] and isinstance(step, ast.Expr) and not self._callees.gives_an_answer(first):
            self._last_call = step
            return [step]
        if isinstance(step, ast.Expr) and first.is_ours and later:
            return [step]  # a fluent call: the object is described at the end
        described = self._describe(subject, facts, assigned_name(step))
        if not described and _calls(subject, _SPELLINGS):
            return self._end(Rejection.UNSTABLE, f"`{_line(subject)}` varies between runs")
        return described or [step]

    def _describe(self, subject: ast.expr, facts: Sequence[Fact], name: str | None = None) -> list[ast.stmt]:
        if _calls(subject, _SPELLINGS):
            facts = [fact for fact in facts if not fact.test.startswith("isinstance(")]  # Python sees to that
        self._imports.update(*(fact.imports for fact in facts))
        if len(facts) == 1:
            self._described |= {name} if name else set()
            return [asserting(facts[0], subject, optional=False)]
        lines = []
        if facts and (name or has_call(subject)):
            name = name or self._fresh_name()
            lines.append(ast.Assign([ast.Name(name, ast.Store())], subject))
            subject = ast.Name(name, ast.Load())
        if isinstance(subject, ast.Name):
            self._described.add(subject.id)
        # Of a value that varies, its whole shape is asserted.
        shape = [fact for fact in facts if fact.weak and fact.path == VALUE]
        return [*lines, *(asserting(fact, subject, optional=fact not in shape) for fact in facts)]

    def _fresh_name(self) -> str:
        names = itertools.chain(["result", "outcome"], (f"result_{n}" for n in itertools.count(3)))
        self._names.add(name := next(name for name in names if name not in self._names))
        return name

    def _check(self, step: ast.stmt) -> list[ast.stmt]:
        first, second = self._seen(step)
        subject = subject_of(step) if isinstance(step, ast.Assert) else None
        if not (raised := first.raised or second.raised):
            return [_explicit(step, subject, first)]
        if raised.source != "test":
            return self._raising(step, [ast.Expr(subject)] if subject else [], _expected(step, subject))
        if subject is None or _calls(subject, _QUANTIFIERS) or not (first.evaluated and second.evaluated):
            self._loss = Rejected(Rejection.FAILED, f"`{_line(step)}` fails with {raised.summary}")
            return []
        if first.raised and first.shown == second.shown:
            expected = _expected(step, subject)
            flipped = first.shown in ("True", "False") or bool(_CONSEQUENTIAL.search(ast.unparse(subject)))
            self._correct(step, subject, expected, first.shown, flipped=flipped)
        else:
            self._loss = Rejected(Rejection.UNSTABLE, f"`{_line(subject)}` varies between runs")
        # A check is never made weaker to get it through, so a mere shape does not take the place of a value.
        facts = stable(first.facts, second.facts)
        is_as_strong = self._observe and not all(fact.weak for fact in facts)
        described = self._describe(subject, facts) if is_as_strong else []
        return described or ([ast.Expr(subject)] if first.entries and has_call(subject) else [])

    def _raising(self, step: ast.stmt, body: list[ast.stmt], expected: str) -> list[ast.stmt]:
        """`step` raised what the test did not expect. Nothing after it can be trusted."""
        first, second = self._seen(step)
        if not first.raised or not second.raised or first.raised.kind != second.raised.kind:
            return self._end(Rejection.UNSTABLE, f"`{_line(step)}` raises only sometimes")
        subject = subject_of(body[-1]) if body else None
        summary = first.raised.summary if first.raised.summary == second.raised.summary else first.raised.kind
        if subject is None or not first.raised.spelling or not self._is_intended(first, first.raised):
            return self._end(Rejection.FAILED, f"`{_line(step)}` raises {summary}")
        self._correct(step, subject, expected, summary, flipped=not expected.startswith("raises"))
        self._ended = True
        if not self._observe:
            return []
        self._imports |= first.raised.imports
        last = ast.Expr(subject) if assigned_name(body[-1]) and has_call(subject) else body[-1]
        return [*body[:-1], *expecting(first.raised, second.raised, [last])]

    def _is_intended(self, seen: Seen, raised: Raised) -> bool:
        docs = self._callees.docs(seen) if raised.source == "accident" else ""
        return oracle.may_record_error(raised.kind, docs, deliberate=raised.source == "deliberate")

    def _expectation(self, step: ast.With) -> list[ast.stmt]:
        first, second = self._seen(step)
        call = step.items[0].context_expr
        kind = ast.unparse(call.args[0]) if isinstance(call, ast.Call) and call.args else ""
        inner = [each for each in statements(step) if each in self._numbers]
        raiser = next((each for each in reversed(inner) if self._seen(each)[0].raised), None)
        passed = not first.raised and not second.raised
        if raiser is None and passed:
            return [step]
        if raiser is not None:
            seen = self._seen(raiser)[0]
            assert seen.raised is not None
            if passed and not any(map(oracle.is_broad, re.findall(r"\w+", kind))):
                # The rule on errors raised on purpose is for what we record. An author may expect others.
                is_sound = self._case.origin == "model" and seen.raised.kind not in MISTAKES
                if is_sound or seen.raised.source == "injected" or self._is_intended(seen, seen.raised):
                    return [step]
                detail = f"`{_line(raiser)}` raises {seen.raised.summary}, and not by a `raise` in the code"
                return self._end(Rejection.ACCIDENTAL_ERROR, detail)
        self._unbound |= {
            item.optional_vars.id for item in step.items if isinstance(item.optional_vars, ast.Name)
        }
        if len(step.items) > 1 or (raiser is not None and raiser not in step.body):
            return self._end(Rejection.FAILED, f"`{_line(step)}` does not hold")
        if raiser is not None:
            return self._raising(raiser, step.body[: step.body.index(raiser) + 1], f"raises {kind}")
        last = self._seen(inner[-1])[0]
        self._correct(
            step, subject_of(inner[-1]) or inner[-1], f"raises {kind}", last.shown or "no error", flipped=True
        )
        if not self._observe or oracle.documents(self._callees.docs(last), kind):
            # The docs speak of this error, so its absence may be a bug, which must not be recorded.
            self._ended = True
            return []
        return self._edit(step.body)

    def _final_state(self) -> list[ast.stmt]:
        """Optional checks of what the code may have made, changed or printed."""
        assignments = {assigned_name(step): self._seen(step)[0] for step in self._steps}
        made = ((assigned_name(step), subject_of(step)) for step in self._steps)
        makers = {name: ast.unparse(call.func) for name, call in made if isinstance(call, ast.Call)}
        fixtures = [argument.arg for argument in self._test.args.args]
        names = [node for node in ast.walk(self._test) if isinstance(node, ast.Name)]
        bound = {*fixtures, *(name.id for name in names if isinstance(name.ctx, ast.Store))}
        added = []
        for name, facts in self._first.variables.items():
            at_start = assignments.get(name)
            untouched = at_start and not at_start.entries and at_start.facts == facts
            if (
                name in bound - PASSIVE_FIXTURES - self._described
                and not name.startswith("_")
                and not untouched
            ):
                for fact in stable(facts, self._second.variables.get(name, ())):
                    if fact.test == f"isinstance({VALUE}, {makers.get(name)})":
                        continue  # as its constructor says
                    self._imports |= fact.imports
                    added.append(asserting(fact, ast.Name(name, ast.Load()), optional=True))
        printed = [fact for fact in stable(self._first.stdout, self._second.stdout) if not fact.weak]
        if printed and not {"capsys", "capfd"} & set(fixtures) and not self._test.decorator_list:
            self._test.args.args.append(ast.arg("capsys"))
            added.insert(0, asserting(printed[0], expression("capsys.readouterr().out"), optional=True))
        return added[:_MAX_OPTIONAL]


def _calls(subject: ast.expr, names: Sequence[str]) -> bool:
    return isinstance(subject, ast.Call) and ast.unparse(subject.func) in names


def _explicit(check: ast.stmt, subject: ast.expr | None, seen: Seen) -> ast.stmt:
    """`assert f(x)` says more, and fits a table, as `assert f(x) is True`."""
    if isinstance(check, ast.Assert) and isinstance(subject, ast.Call) and seen.entries:
        bare = check.test.operand if isinstance(check.test, ast.UnaryOp) else check.test
        exact = {fact.test for fact in seen.facts}
        for truth in (True, False):
            if bare is subject and f"{VALUE} is {truth}" in exact:
                check.test = ast.Compare(subject, [ast.Is()], [ast.Constant(truth)])
    return check


def _expected(check: ast.stmt, subject: ast.expr | None) -> str:
    match check:
        case ast.Assert(test=ast.Compare(ops=[ast.Eq() | ast.Is()], comparators=[value])) if (
            value is not subject
        ):
            return _line(value)
        case ast.Assert(test=ast.UnaryOp(operand=operand)) if operand is subject:
            return "a false value"
        case ast.Assert(test=test):
            return "a true value" if test is subject else _line(test)
    return _line(check)


def _line(node: ast.AST) -> str:
    text = ast.unparse(ast.fix_missing_locations(node)).partition("\n")[0]
    return text if len(text) <= 160 else f"{text[:160]}..."
