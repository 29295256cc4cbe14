"""The start of a small model's reply, where made-up calls have got into a function but not through it.

Such a model seldom builds an object rightly, but it continues a pattern well. So it is handed the set-up that
works, and writes only what exploring could not: a realistic text, a double or a sequence of calls.
"""

import ast
from collections.abc import Sequence

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._engine.language import StartingPoint
from pytest_llmgen._python.explore.skeleton import skeleton_of
from pytest_llmgen._python.prove.case import test_of
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.write.naming import subject_name

_LONGEST = 700


def opening_for(function: Function, starting_points: Sequence[StartingPoint]) -> str:
    """The set-up of the public call that gets furthest. Empty where no call needs any."""
    public = [point for point in starting_points if not point.private]
    for point in sorted(public, key=lambda point: -len(point.reach[function.name])):
        if (skeleton := skeleton_of(point.payload, {})) is None:
            continue
        tree = skeleton.tree()
        test = test_of(tree)
        test.name, test.body = f"test_{subject_name(function)}", test.body[:-1]
        if (test.body or test.args.args) and len(skeleton.source) <= _LONGEST:
            return mask_secrets(f"```python\n{ast.unparse(tree)}\n   ")
    return ""
