"""A difference in words, and as a test that passes on the base."""

import ast
import hashlib
import io
import itertools
import re
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_llmgen._core.changes import ID_PREFIX, Change
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._python.changes.differences import Difference, is_steady
from pytest_llmgen._python.changes.facts import Key, expression_for
from pytest_llmgen._python.changes.inputs import SLOT, Input
from pytest_llmgen._python.changes.running import ARGUMENT, STDOUT, Seen
from pytest_llmgen._python.prove.case import statements, test_of
from pytest_llmgen._python.prove.steps import add_imports, steps, subject_of, substitute
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import statement
from pytest_llmgen._python.write.naming import subject_name
from pytest_llmgen._python.write.tidying import inline_single_uses

# A longer value is not shown whole, but only the part of it that differs.
_SHORT_VALUE = 60
_LONGEST_VALUE = 160
_LEAD = 30
_HANGS = "does not return"


@dataclass(frozen=True)
class _Outcome:
    """What one version gave."""

    words: str
    check: str
    """A statement about `{}` that holds."""
    imports: frozenset[str] = frozenset()


def describe(
    function: Function, given: Input, found: Difference, olds: Sequence[Seen], news: Sequence[Seen]
) -> Change:
    """The first run of each side has its values spelled."""
    old, new = olds[0], news[0]
    if found.key is None:
        key: Key = (found.step,)
        for each in (old, new):
            if each.deferred and each.ends_early and each.last_step == found.step:
                key = (found.step, each.deferred)
        before, after = (_ending(each, key) for each in (old, new))
    else:
        key = _widest(found.key, olds, news)
        before, after = (_value(each, key) for each in (old, new))
    tree, subject = _up_to(given, key)
    test = test_of(tree)
    test.name = f"test_{subject_name(function)}"
    inline_single_uses(test)
    shown = [ast.unparse(each) for each in test.body if not (key[0] == STDOUT and each is test.body[-1])]
    words = _side_by_side(double_quoted(before.words), double_quoted(after.words))
    if key[0] == STDOUT:
        words = (f"prints {words[0]}", f"prints {words[1]}")
    _check(tree, subject, before)
    call = mask_secrets(double_quoted(_one_line(shown)))
    identity = f"{function.name} change {call} {words[0]} {words[1]}"
    return Change(
        id=ID_PREFIX + hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:8],
        target=function.name,
        call=call,
        before=mask_secrets(words[0]),
        after=mask_secrets(words[1]),
        reproduction=mask_secrets(double_quoted(ast.unparse(ast.fix_missing_locations(tree)))) + "\n",
        is_crash=found.is_crash,
    )


def old_value(seen: Seen, step: int) -> str | None:
    """What a step gave, if that can be said in a few words."""
    spelling = seen.spellings.get((step,))
    if spelling is None:
        return f"raised {seen.failures[step]}" if step in seen.failures else None
    if spelling.code and len(spelling.code) <= _SHORT_VALUE:
        return f"was {mask_secrets(double_quoted(spelling.code))}"
    return None


def _widest(key: Key, olds: Sequence[Seen], news: Sequence[Seen]) -> Key:
    """The largest value around the fact that is short on both sides, and in which nothing varies."""
    for length in range(1, len(key)):
        outer = key[:length]
        spellings = [runs[0].spellings.get(outer) for runs in (olds, news)]
        is_short = all(each and each.code and len(each.code) <= _SHORT_VALUE for each in spellings)
        inner = ((each, runs) for runs in (olds, news) for each in runs[0].facts if each[:length] == outer)
        if is_short and all(itertools.starmap(is_steady, inner)):
            return outer
    return key


def _value(seen: Seen, key: Key) -> _Outcome:
    spelling, fact = seen.spellings.get(key), seen.facts.get(key)
    if spelling is None:  # as for a loop, which has no value
        return _Outcome("no error", "{}")
    if spelling.code is None:
        is_literal = isinstance(fact, str) and not fact.startswith("<")
        if is_literal or isinstance(fact, float):
            return _Outcome(str(fact), f"assert repr({{}}) == {str(fact)!r}")
        words = "an iterator" if fact == "<iterator>" else f"a {spelling.type_name} object"
        return _Outcome(words, f"assert type({{}}).__name__ == {spelling.type_name!r}")
    if spelling.code in ("None", "True", "False"):
        return _Outcome(spelling.code, f"assert {{}} is {spelling.code}")
    return _Outcome(spelling.code, f"assert {{}} == {spelling.code}", spelling.imports)


def _ending(seen: Seen, key: Key) -> _Outcome:
    if seen.last_step != key[0] or not seen.ends_early:
        return _value(seen, key if key in seen.spellings else key[:1])
    if (raised := seen.raised) is None:
        return _Outcome(_HANGS, "{}")
    pattern = re.escape(raised.message).replace("\\ ", " ") + "$" * raised.summary.endswith(raised.message)
    matching = f", match={pattern!r}" if raised.message and raised.kind != "KeyError" else ""
    check = f"with pytest.raises({raised.spelling or 'Exception'}{matching}):\n    {{}}"
    return _Outcome(f"raises {raised.summary}", check, raised.imports | {"import pytest"})


def _up_to(given: Input, key: Key) -> tuple[ast.Module, ast.stmt]:
    """The input as far as the fact, and the statement at its end that has the fact's value."""
    root = key[0]
    if isinstance(root, str) and root.startswith(ARGUMENT):
        given, root = _with_variable(given, int(root.removeprefix(ARGUMENT))), "argument"
    tree = given.tree()
    test = test_of(tree)
    if isinstance(root, int):
        step = steps(test)[root]
        for holder in (test, *statements(test)):
            body: list[ast.stmt] = getattr(holder, "body", [])
            ends = [at for at, each in enumerate(body) if each is step or step in statements(each)]
            del body[ends[0] + 1 if ends else len(body) :]
        if (value := subject_of(step)) is None or (isinstance(step, ast.Assign) and not _is_variable(step)):
            return tree, step
        last = statement(expression_for(key, f"({ast.unparse(value)})"))
        substitute(test, step, last)
        return tree, last
    if root == STDOUT:
        root = "capsys.readouterr().out"
        test.args.args += [] if "capsys" in given.fixtures else [ast.arg("capsys")]
    test.body.append(statement(expression_for(key, root)))
    return tree, test.body[-1]


def _is_variable(assignment: ast.Assign) -> bool:
    return isinstance(assignment.targets[0], ast.Name)


def _with_variable(given: Input, number: int) -> Input:
    tree = ast.parse(given.shape.replace(f"{SLOT}({number})", "argument"))
    test_of(tree).body.insert(0, statement(f"argument = {given.values[number]}"))
    return Input(ast.unparse(tree), given.values)


def _check(tree: ast.Module, subject: ast.stmt, outcome: _Outcome) -> None:
    """Puts a check in place of the statement."""
    if isinstance(subject, ast.Expr):
        check = statement(outcome.check.replace("{}", "_", 1))
        blank = next(node for node in ast.walk(check) if isinstance(node, ast.Name) and node.id == "_")
        substitute(check, blank, subject.value)
    elif outcome.check.startswith("with"):
        check = statement(outcome.check.removesuffix("{}") + "pass")
        check.body = [subject]  # type: ignore[attr-defined]
    else:
        check = subject
    substitute(tree, subject, check)
    add_imports(tree, {*outcome.imports, "import asyncio", "import itertools"})
    prune(tree)


def _side_by_side(before: str, after: str) -> tuple[str, str]:
    """Long values start shortly before the first character in which they differ."""
    if max(len(before), len(after)) <= _LONGEST_VALUE:
        return before, after
    alike = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))
    start = max(len(list(alike)) - _LEAD, 0)
    parts = ((text, text[start : start + _LONGEST_VALUE]) for text in (before, after))
    one, other = (
        "..." * bool(start) + part + "..." * (start + len(part) < len(text)) for text, part in parts
    )
    return one, other


def _one_line(lines: Sequence[str]) -> str:
    return re.sub(r"\n\s*", "; ", re.sub(r":\n\s*", ": ", "\n".join(lines)))


def double_quoted(code: str) -> str:
    """With the quotes that a formatter would give its strings."""
    if code.startswith("raises "):
        return code
    lines = code.split("\n")
    try:
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            (row, start), (_, end) = token.start, token.end
            if token.type == tokenize.STRING and re.fullmatch(r"""b?'[^'"\n]*'""", token.string):
                line = lines[row - 1]
                lines[row - 1] = line[:start] + token.string.replace("'", '"') + line[end:]
    except (tokenize.TokenError, SyntaxError):
        return code
    return "\n".join(lines)
