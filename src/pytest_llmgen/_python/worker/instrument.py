"""Rewrites a test so that it reports each step to a probe, and goes on past a failed check."""

import ast

from pytest_llmgen._python.prove.case import is_check, is_expectation, test_of
from pytest_llmgen._python.prove.steps import is_block, is_final_value, steps, subject_of, substitute
from pytest_llmgen._python.source.syntax import expression, statement
from pytest_llmgen._python.worker.raised import PROBE


def instrument(tree: ast.Module, test_prefix: str, *, watch_values: bool) -> str:
    """The source to run. `tree` is used up."""
    test = test_of(tree)
    test.name = f"{test_prefix}candidate"
    ordered = steps(test)
    numbers = {step: number for number, step in enumerate(ordered)}

    def watched(step: ast.stmt) -> None:
        if (subject := subject_of(step)) is not None and not _is_mock_assertion(step):
            final = is_final_value(step, ordered[numbers[step] + 1 :], test)
            call = expression(f"{PROBE}.see({numbers[step]}, {final})")
            assert isinstance(call, ast.Call)
            substitute(step, subject, call)
            call.args.append(subject)

    def guarded(body: list[ast.stmt], *, expected: bool = False) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for step in body:
            if isinstance(step, ast.With | ast.AsyncWith):
                step.body = guarded(step.body, expected=expected or is_expectation(step))
            forgiving = is_check(step) and not expected
            if is_block(step) or not (watch_values or forgiving):
                result.append(step)
                continue
            number = numbers[step]
            if watch_values:
                watched(step)
                result.append(statement(f"{PROBE}.begin({number})"))
            handling = [statement(f"{PROBE}.failed({number})"), *([] if forgiving else [ast.Raise()])]
            handler = ast.ExceptHandler(expression(f"{PROBE}.catchable"), None, handling)
            result.append(ast.Try([step], [handler], [], []))
        return result

    test.body = guarded(test.body)
    if watch_values:
        test.body = [ast.Try(test.body, [], [], [statement(f"{PROBE}.end()")])]
    return ast.unparse(ast.fix_missing_locations(tree))


def _is_mock_assertion(step: ast.stmt) -> bool:
    return isinstance(step, ast.Expr) and is_check(step)
