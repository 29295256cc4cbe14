"""The changes that the diff's own tests and docstrings state."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import decode_source

from pytest_llmgen._core.changes import Change
from pytest_llmgen._engine.diff import Diff
from pytest_llmgen._python.changes.edits import Edit
from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.parts import Parts
from pytest_llmgen._python.changes.recording import Recorded, RunTests
from pytest_llmgen._python.changes.seeds import input_of
from pytest_llmgen._python.changes.sides import Side
from pytest_llmgen._python.explore.seeds.examples import Example, examples_in
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source


def by_tests(
    index: SourceIndex, diff: Diff, base: Side, recorded: Sequence[Recorded], passed: Sequence[str]
) -> Iterator[tuple[Input, frozenset[str], str]]:
    """The calls of each test in a changed file that passes now and fails on the base, and what they ran.

    A test that passes on both makes the call, but does not say what it should give.
    """
    green = set(passed)
    tests = [
        each for each in recorded if each.nodeid in green and each.nodeid.partition("::")[0] in diff.before
    ]
    job = RunTests(base.version, tuple(each.nodeid for each in tests))
    passes = dict(base.pool.run(job).results) if tests else {}
    for test in tests:
        # A file that imports a new name cannot be collected there, whatever its other tests would do.
        fails = not passes[test.nodeid] if test.nodeid in passes else _is_edited(index, diff, test.nodeid)
        for code, ran in test.scripts if fails else ():
            if given := input_of(code):
                yield given, ran, f"{test.nodeid} checks it"


def _is_edited(index: SourceIndex, diff: Diff, nodeid: str) -> bool:
    path, *names = nodeid.partition("[")[0].split("::")
    try:
        texts = (decode_source(diff.before[path]), read_source(index.root / path))
        old, new = (Parts(path, parse(text)).routines.get((".".join(names), 0)) for text in texts)
    except (Unreadable, SyntaxError, UnicodeError, LookupError):
        return True
    return old is None or new is None or ast.dump(old.node) != ast.dump(new.node)


def new_examples(edit: Edit) -> list[Example]:
    """Those that state a result which the old docstring did not."""
    old, new = (examples_in(ast.get_docstring(each.node) or "") for each in (edit.old, edit.new))
    known = {(each.source, each.output, each.error) for each in old}
    stating = (each for each in new if each.output or each.error)
    return [each for each in stating if (each.source, each.output, each.error) not in known]


def agrees(example: Example, change: Change) -> bool:
    """`change` is that of the example's own call."""
    if example.error:
        return _error_of(change) == example.error
    with suppress(SyntaxError, ValueError):
        if change.after.startswith("prints "):
            return bool(ast.literal_eval(change.after.removeprefix("prints ")).strip() == example.output)
        return ast.dump(ast.parse(change.after)) == ast.dump(ast.parse(example.output))
    return False


def names_the_error(edit: Edit, change: Change) -> bool:
    """Whether the docstring has come to mention the error that is now raised."""
    old, new = (re.findall(r"\w+", ast.get_docstring(each.node) or "") for each in (edit.old, edit.new))
    return new.count(_error_of(change)) > old.count(_error_of(change))


def _error_of(change: Change) -> str:
    return found[1] if (found := re.match(r"raises (\w+)", change.after)) else ""
