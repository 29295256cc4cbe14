"""The examples in a docstring, whether or not they are valid doctests."""

import ast
import doctest
import re
from dataclasses import dataclass

_STATED = re.compile(r"#\s*(?:returns?:?|->|=>|→)\s*(.+?)\s*$", re.IGNORECASE)
_SPELLINGS = {"true": "True", "false": "False", "none": "None"}
# These show the gist of an output, not the output.
_INEXACT = re.compile(r"\.\.\.|0x[0-9a-fA-F]{4}")
_ARRAY = re.compile(r"\b(np\.float\d+|array|tensor|Array)\(")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.(\d*))?")
_EXCEPTION = re.compile(r"(?:\w+\.)*(\w+)")


@dataclass(frozen=True)
class Example:
    setup: tuple[str, ...]
    """The statements before it in the docstring."""
    source: str
    output: str = ""
    """What the docs say that it gives; empty where they say nothing."""
    error: str = ""
    """The name of the exception that the docs say it raises."""


def examples_in(docstring: str) -> list[Example]:
    try:
        parsed = doctest.DocTestParser().get_examples(docstring)
    except ValueError:
        return []
    examples = []
    setup: list[str] = []
    for example in parsed:
        try:
            body = ast.parse(example.source).body
        except (SyntaxError, ValueError):
            continue
        if not body or example.options.get(doctest.SKIP):
            continue
        source = "\n".join(map(ast.unparse, body))
        if example.exc_msg is not None:
            if error := _EXCEPTION.match(example.exc_msg):
                examples.append(Example(tuple(setup), source, error=error[1]))
            continue
        if len(body) == 1 and isinstance(body[0], ast.Expr):
            examples.append(Example(tuple(setup), source, _output(example)))
        elif example is parsed[-1]:
            examples.append(Example(tuple(setup), source))
        setup.append(source)
    return examples


def _output(example: doctest.Example) -> str:
    if want := example.want.partition("```")[0].strip():
        return "" if _INEXACT.search(want) or example.options else want.replace("<BLANKLINE>", "")
    if stated := _STATED.search(example.source):
        # A remark may follow the value, as in `# returns False (no digits)`.
        for text in (stated[1], stated[1].partition(" (")[0].rstrip(".")):
            try:
                return repr(ast.literal_eval(_SPELLINGS.get(text, text)))
            except (SyntaxError, ValueError, TypeError):
                continue
    return ""


def is_abbreviated(output: str, actual: str) -> bool:
    """Whether the docs show these arrays with fewer digits, as numerical libraries set their doctests to."""
    stated, got = list(_NUMBER.finditer(output)), list(_NUMBER.finditer(actual))
    decimals = max((len(number[1] or "") for number in stated), default=0)
    if actual.endswith("..."):  # cut short, perhaps within its last number
        got = got[:-1]
        stated = stated[: len(got)]
    return bool(decimals and _ARRAY.search(output) and 0 < len(stated) == len(got)) and all(
        abs(float(one[0]) - float(other[0])) < 10**-decimals for one, other in zip(stated, got, strict=True)
    )
