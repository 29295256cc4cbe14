"""A chosen test, cut down to what it is kept for and tidied for reading."""

import ast
from collections import Counter
from dataclasses import replace

from pytest_llmgen._core.records import Goal, Rejected
from pytest_llmgen._engine.language import Choice
from pytest_llmgen._python.frameworks.recording import is_recorded, named_by
from pytest_llmgen._python.prove.case import Case, TestDef, checks, is_check, mark_of, test_of
from pytest_llmgen._python.prove.examine import Candidate
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import steps
from pytest_llmgen._python.prove.strength import checks_only_a_plain_type, tells_a_value
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.write.naming import names_for
from pytest_llmgen._python.write.tidying import (
    assert_comparisons_directly,
    drop_checks,
    import_by_name,
    inline_single_uses,
)


def trim(choice: Choice, scope: Scope, trials: Trials) -> Choice | Rejected:
    candidate: Candidate = choice.test.payload
    if choice.test.authored or candidate.may_fail:
        return choice
    tree = candidate.case.tree()
    test = test_of(tree)
    drop_checks(test, _needless_checks(test, candidate, choice.kept_for))
    inline_single_uses(test)
    assert_comparisons_directly(test)
    import_by_name(tree, scope.index)
    prune(tree)
    case = candidate.case.edited(tree)
    reached = candidate.reached
    if case.source != candidate.case.source:
        proof = trials.prove(case, (), reached)
        if isinstance(proof, Rejected):
            return replace(proof, code=case.source)
        reached = proof.reached
    home = _home(case, choice, scope)
    names = names_for(case, home, choice.kept_for, reached, scope)
    if is_recorded(case):
        names = (test.name.removeprefix("test_"), *names)
    payload = replace(candidate, case=case, names=names, home=home.name)
    goals = choice.test.goals & reached
    return Choice(replace(choice.test, goals=goals, code=case.source, payload=payload), choice.kept_for)


def _needless_checks(test: TestDef, candidate: Candidate, kept_for: frozenset[Goal]) -> list[ast.stmt]:
    ordered = steps(test)
    optional = {number for number, step in enumerate(ordered) if is_check(step) and mark_of(step).optional}
    only_optional = {m: noticing for m, noticing in candidate.noticed_by.items() if noticing <= optional}
    open_kills = [noticing for mutant, noticing in only_optional.items() if mutant in kept_for]
    kept: set[int] = set()

    def best(kills: list[frozenset[int]]) -> int:
        counts = Counter(number for noticing in kills for number in noticing)
        return max(optional - kept, key=lambda n: (counts[n], tells_a_value(ordered[n]), -n))

    while open_kills:
        kept.add(best(open_kills))
        open_kills = [noticing for noticing in open_kills if not noticing & kept]
    required = [check for check in checks(test) if not mark_of(check).optional]
    has_required = not all(checks_only_a_plain_type(check, test) for check in required)
    if optional and not any(tells_a_value(ordered[number]) for number in kept) and not has_required:
        kept |= {best(list(candidate.noticed_by.values()))} if optional - kept else set()
    # A test that ends in a call whose result nothing checks looks unfinished.
    last_action = max((number for number, step in enumerate(ordered) if not is_check(step)), default=0)
    closing = set(range(last_action + 1, len(ordered)))
    if closing and closing <= optional - kept:
        kept.add(max(closing, key=lambda number: (tells_a_value(ordered[number]), -number)))
    return [ordered[number] for number in optional - kept]


def _home(case: Case, choice: Choice, scope: Scope) -> Function:
    """Of the functions that the test names, the last that acts; else the one that it serves most."""
    tree = case.tree()
    named = scope.called(tree, choice.test.runs)
    # A function that is handed to another is that one's input.
    handed = {node.id for node in _arguments_in(tree) if isinstance(node, ast.Name)}
    called = [function for name, function in named.items() if name not in handed] or list(named.values())
    if is_recorded(case):
        ran = [scope.index.functions[name] for name in sorted(choice.test.runs)]
        # A view often has the name of the function that does its work.
        ran.sort(key=lambda function: not scope.index.node(function).decorator_list)
        if view := named_by(test_of(tree).name, ran):
            return view
    purposes = {name: len(goals) for name, goals in scope.by_function(choice.kept_for).items()}

    def claim(function: Function) -> tuple[bool, bool, int]:
        acts = function.kind != "property" and not function.qualname.endswith(("__init__", "__post_init__"))
        served = function.name in purposes or (acts and not purposes.keys() <= {each.name for each in called})
        return served, acts, called.index(function)

    # A special method is called without being named, as in `len(cart)`.
    special = [name for name in purposes if name.endswith("__") and not name.endswith("init__")]
    if called and (claim(best := max(called, key=claim))[0] or not special):
        return best
    served = special or purposes or sorted(choice.test.runs)
    return scope.index.functions[max(served, key=lambda name: purposes.get(name, 0))]


def _arguments_in(tree: ast.Module) -> list[ast.expr]:
    calls = [node for node in ast.walk(test_of(tree)) if isinstance(node, ast.Call)]
    return [value for call in calls for value in (*call.args, *(each.value for each in call.keywords))]
