"""Statements that assert what was observed."""

import ast
import re
from collections.abc import Sequence

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._python.prove.case import Mark, is_assert_call, set_mark
from pytest_llmgen._python.prove.observation import VALUE, Fact, Raised
from pytest_llmgen._python.prove.steps import substitute
from pytest_llmgen._python.source.syntax import expression, statement

_MATCH_LENGTH = 50
_SHORTEST_MATCH = 4
# Cutting a message before its first special character beats backslashes, if this much is left.
_TELLING_MATCH = 14
_SPECIAL = re.compile(r"[.^$*+?{}\[\]\\|()]")


def stable(first: Sequence[Fact], second: Sequence[Fact]) -> list[Fact]:
    """What held in both runs, without what a stronger fact implies."""
    in_second = set(second)
    common = [fact for fact in first if fact in in_second]
    wholes = {fact.path for fact in common if not fact.weak and fact.part_of != fact.path}
    return [fact for fact in common if fact.part_of not in wholes and not (fact.weak and fact.path in wholes)]


def asserting(fact: Fact, subject: ast.expr, *, optional: bool) -> ast.stmt:
    check: ast.stmt = ast.Expr(expression(fact.test))
    if not is_assert_call(check):
        check = ast.Assert(expression(fact.test))
    for node in list(ast.walk(check)):
        if isinstance(node, ast.Name) and node.id == VALUE:
            substitute(check, node, subject)
    set_mark(check, Mark(Oracle.OBSERVED, optional=optional))
    return check


def expecting(first: Raised, second: Raised, body: list[ast.stmt]) -> list[ast.stmt]:
    """`with pytest.raises(...)` around `body`. Both runs raised a class that can be named."""
    pattern = _pattern(first.message, second.message)
    arguments = f"{first.spelling}, match={pattern!r}" if pattern else first.spelling
    has_code = first.exit_code is not None and first.exit_code == second.exit_code
    block = statement(f"with pytest.raises({arguments}){' as exit_info' if has_code else ''}: pass")
    assert isinstance(block, ast.With)
    block.body = body
    checks = [block, *([statement(f"assert exit_info.value.code == {first.exit_code}")] if has_code else [])]
    for check in checks:
        set_mark(check, Mark(Oracle.OBSERVED))
    return checks


def _pattern(first: str, second: str) -> str:
    same = next((at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]), None)
    text = min(first, second, key=len)[:same]
    if same is not None or len(text) > _MATCH_LENGTH:
        text = text[:_MATCH_LENGTH].rpartition(" ")[0]
    plain = _SPECIAL.split(text)[0]
    if len(plain) >= _TELLING_MATCH or plain == text.rstrip(".?"):
        text = plain
    for quote in "\"'":
        marks = [found.start() for found in re.finditer(rf"(?<!\w){quote}|{quote}(?!\w)", text)]
        text = text[: marks[-1]] if len(marks) % 2 else text
    text = text.rstrip(" :,;")
    return _SPECIAL.sub(r"\\\g<0>", text) if len(text) >= _SHORTEST_MATCH else ""
