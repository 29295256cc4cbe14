"""A chosen test, cut down to what it is kept for and tidied for reading."""

import ast
from collections import Counter
from dataclasses import replace

from pytest_llmgen._domain import Goal, Rejected
from pytest_llmgen._engine.language import Choice
from pytest_llmgen._python.case import Case, TestDef, checks, is_check, mark_of, statements, test_of
from pytest_llmgen._python.examine import Candidate
from pytest_llmgen._python.mend import prune
from pytest_llmgen._python.render.naming import names_for
from pytest_llmgen._python.scope import Scope
from pytest_llmgen._python.source import Function
from pytest_llmgen._python.steps import assigned_name, is_literal, steps, subject_of, substitute, uses
from pytest_llmgen._python.trials import Trials

# A longer value is easier to read with a name.
_INLINE_LENGTH = 50


def trim(choice: Choice, scope: Scope, trials: Trials) -> Choice | Rejected:
    candidate: Candidate = choice.test.payload
    tree = candidate.case.tree()
    test = test_of(tree)
    _drop(test, _needless_checks(test, candidate, choice.duty))
    _inline_single_uses(test)
    prune(tree)
    case = candidate.case.edited(tree)
    # It runs alone here, in a process that no other test has touched.
    proof = trials.prove(case, (), candidate.reached)
    if isinstance(proof, Rejected):
        return replace(proof, code=case.source)
    home = _home(case, choice, scope)
    names = names_for(case, home, choice.duty, proof.reached, scope)
    payload = replace(candidate, case=case, names=names, home=home.name)
    goals = choice.test.goals & proof.reached
    return Choice(replace(choice.test, goals=goals, code=case.source, payload=payload), choice.duty)


def _needless_checks(test: TestDef, candidate: Candidate, duty: frozenset[Goal]) -> list[ast.stmt]:
    ordered = steps(test)
    optional = {number for number, step in enumerate(ordered) if is_check(step) and mark_of(step).optional}
    only_optional = {m: noticing for m, noticing in candidate.noticed_by.items() if noticing <= optional}
    open_kills = [noticing for mutant, noticing in only_optional.items() if mutant in duty]
    kept: set[int] = set()

    def best(kills: list[frozenset[int]]) -> int:
        counts = Counter(number for noticing in kills for number in noticing)
        return max(optional - kept, key=lambda n: (counts[n], _tells_a_value(ordered[n]), -n))

    while open_kills:
        kept.add(best(open_kills))
        open_kills = [noticing for noticing in open_kills if not noticing & kept]
    has_required = len(checks(test)) > len(optional)
    if optional and not any(_tells_a_value(ordered[number]) for number in kept) and not has_required:
        kept |= {best(list(candidate.noticed_by.values()))} if optional - kept else set()
    return [ordered[number] for number in optional - kept]


def _tells_a_value(check: ast.stmt) -> bool:
    text = ast.unparse(check)
    return not text.startswith(("assert isinstance(", "assert len(")) and not text.endswith(" is None")


def _drop(test: TestDef, needless: list[ast.stmt]) -> None:
    for holder in (test, *statements(test)):
        if isinstance(holder, TestDef | ast.With | ast.AsyncWith):
            holder.body = [step for step in holder.body if step not in needless] or [ast.Pass()]
    # A result that nothing looks at any more needs no name.
    for at, step in enumerate(test.body):
        name, value = assigned_name(step), subject_of(step)
        if name and isinstance(value, ast.Call | ast.Await) and not uses(test, name):
            test.body[at] = ast.Expr(value)


def _inline_single_uses(test: TestDef) -> None:
    """`x = 3; result = f(x); assert result == 4` is `assert f(3) == 4`."""
    stores = Counter(n.id for n in ast.walk(test) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    for step in list(test.body):
        name, value = assigned_name(step), subject_of(step)
        later = test.body[test.body.index(step) + 1 :]
        if not name or value is None or stores[name] != 1 or uses(test, name) != 1 or not later:
            continue
        use = next(
            n for n in ast.walk(test) if isinstance(n, ast.Name) and n.id == name and n is not _target(step)
        )
        if is_literal(value):
            user = next((each for each in steps(test) if use in ast.walk(each)), None)
            simple = isinstance(user, ast.Assert | ast.Assign | ast.Expr | ast.With)
            fits = (
                simple and len(ast.unparse(value)) <= _INLINE_LENGTH and _is_argument_or_expected(test, use)
            )
        else:
            fits = isinstance(later[0], ast.Assert) and subject_of(later[0]) is use and len(later) == 1
        if fits:
            test.body.remove(step)
            substitute(test, use, value)


def _target(step: ast.stmt) -> ast.expr:
    assert isinstance(step, ast.Assign | ast.AnnAssign)
    return step.targets[0] if isinstance(step, ast.Assign) else step.target


def _is_argument_or_expected(test: TestDef, use: ast.Name) -> bool:
    for node in ast.walk(test):
        if isinstance(node, ast.Lambda | ast.GeneratorExp | ast.ListComp) and use in ast.walk(node):
            return False
    return any(
        (isinstance(node, ast.Call) and use in node.args)
        or (isinstance(node, ast.keyword) and node.value is use)
        or (isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq) and use in node.comparators)
        for node in ast.walk(test)
    )


def _home(case: Case, choice: Choice, scope: Scope) -> Function:
    """Of the functions that the test names, the last that acts; else the one that it serves most."""
    called = list(scope.called(test_of(case.tree()), choice.test.runs).values())
    duties = {name: len(goals) for name, goals in scope.by_function(choice.duty).items()}

    def claim(function: Function) -> tuple[bool, bool, int]:
        acts = function.kind != "property" and not function.qualname.endswith(("__init__", "__post_init__"))
        served = function.name in duties or (acts and not duties.keys() <= {each.name for each in called})
        return served, acts, called.index(function)

    if called and (claim(best := max(called, key=claim))[0] or not duties):
        return best
    return scope.index.functions[
        max(duties or dict.fromkeys(sorted(choice.test.runs), 0), key=lambda n: duties.get(n, 0))
    ]
