"""The literal values in one file of source or of docs, and what they are passed to."""

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.secrets.credentials import is_credential
from pytest_llmgen._python.explore.seeds.examples import examples_in
from pytest_llmgen._python.prove.steps import assigned_name, is_literal
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._python.source.syntax import called_name

_Known = Mapping[str, list[ast.expr]]
"""The literals that each variable may hold."""

_LONGEST_VALUE = 120
_LONGEST_TEXT = 1_000
_FENCED = re.compile(r"^ *```.*\n((?s:.*?))^ *```", re.MULTILINE)
_INDENTED = re.compile(r"::.*\n\n((?:(?: +.*)?\n)+)")
# "The labels that are stuck on tools, such as `DRL-042`."
_MENTION = re.compile(
    r"""([^.\n]{0,80})(?:such as|e\.g\.,?|for example,?|like)\s+(`+|"|')([^`"'\n]{1,40})\2"""
)
# `rows.append(1)` says nothing about an `append` of the project's.
_BUILTIN_METHODS = {name for kind in (str, list, dict) for name in dir(kind)}


@dataclass
class Reading:
    arguments: list[tuple[str, int | str, str]] = field(default_factory=list)
    """The name called, the argument's position or keyword, and its value as source."""
    mentions: list[tuple[str, str]] = field(default_factory=list)
    """A name, and a value that prose gives as an example of it."""
    texts: list[str] = field(default_factory=list)


def read_python(source: str) -> Reading:
    reading = Reading()
    _add_code(reading, source)
    return reading


def read_docs(page: str) -> Reading:
    reading = Reading()
    for block in (*_FENCED.findall(page), *_INDENTED.findall(page)):
        text = textwrap.dedent(block).strip("\n")
        _add_code(reading, text)
        _add_text(reading, text)
    _add_prose(reading, page)
    return reading


def _add_prose(reading: Reading, prose: str) -> None:
    for example in examples_in(prose) if ">>>" in prose else ():
        if not example.error:
            _add_code(reading, example.source)
    for before, _, value in _MENTION.findall(prose):
        for word in re.findall(r"[a-z_]{3,}", before.lower()):
            if _is_usable(word, ast.Constant(value)):
                reading.mentions.append((word, repr(value)))


def _add_text(reading: Reading, text: str) -> None:
    if 2 < len(text) <= _LONGEST_TEXT and "\\" not in text and mask_secrets(text) == text:
        reading.texts.append(text)


def _add_code(reading: Reading, source: str) -> None:
    try:
        tree, masked = parse(source), mask_secrets(source)
        calls = list(_calls(tree, {}))
    except (Unreadable, RecursionError):
        return
    # A credential may be known only by the name that it is stored under, so the whole source is masked too.
    hidden = set(_strings(tree)) - set(_strings_in(masked)) if masked != source else set()
    for call, known in calls:
        for slot, value in _arguments(call, known):
            if _is_usable(str(slot), value) and hidden.isdisjoint(_strings(value)):
                reading.arguments.append((called_name(call), slot, ast.unparse(value)))
                # A pattern often matches its own source, which is no example of what it is for.
                if not ast.unparse(call.func).startswith("re."):
                    for text in _strings(value):
                        _add_text(reading, text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            if docstring := ast.get_docstring(node):
                _add_text(reading, docstring)
                _add_prose(reading, docstring)


def _arguments(call: ast.Call, known: _Known) -> Iterator[tuple[int | str, ast.expr]]:
    slots: list[tuple[int | str, ast.expr]] = [*enumerate(call.args)]
    slots += [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg]
    for slot, argument in slots:
        for value in known.get(argument.id, []) if isinstance(argument, ast.Name) else [argument]:
            yield slot, value


def _strings(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _strings_in(source: str) -> Iterator[str]:
    try:
        return _strings(parse(source))
    except Unreadable:
        return iter(())


def _calls(node: ast.AST, known: _Known) -> Iterator[tuple[ast.Call, _Known]]:
    """Those that are meant to succeed."""
    if isinstance(node, ast.Raise) or _expects_an_error(node):
        return
    if isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef):
        known = {**known, **_variables(node)}
    if isinstance(node, ast.Call) and called_name(node):
        if not (isinstance(node.func, ast.Attribute) and node.func.attr in _BUILTIN_METHODS):
            yield node, known
    for child in ast.iter_child_nodes(node):
        yield from _calls(child, known)


def _expects_an_error(node: ast.AST) -> bool:
    calls = [item.context_expr for item in node.items] if isinstance(node, ast.With) else [node]
    return any(isinstance(each, ast.Call) and "raises" in called_name(each).lower() for each in calls)


def _variables(scope: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, list[ast.expr]]:
    found: dict[str, list[ast.expr]] = {}
    for decorator in getattr(scope, "decorator_list", ()):
        match decorator:
            case ast.Call(args=[names, ast.List(elts=rows) | ast.Tuple(elts=rows), *_]):
                if called_name(decorator) == "parametrize":
                    found |= _columns(re.findall(r"\w+", " ".join(_strings(names))), rows)
    for statement in scope.body:
        if (name := assigned_name(statement)) and (value := getattr(statement, "value", None)):
            found[name] = [value]
    return found


def _columns(names: list[str], rows: list[ast.expr]) -> dict[str, list[ast.expr]]:
    columns: dict[str, list[ast.expr]] = {name: [] for name in names}
    for row in rows:
        if isinstance(row, ast.Call) and called_name(row) == "param":
            cells = row.args
        else:
            cells = getattr(row, "elts", []) if len(names) > 1 else [row]
        for name, cell in zip(names, cells, strict=False):
            columns[name].append(cell)
    return columns


def _is_usable(name: str, node: ast.expr) -> bool:
    """An ordinary value. Exploring tries the empty ones and the flags by itself."""
    if not is_literal(node) or len(text := ast.unparse(node)) > _LONGEST_VALUE:
        return False
    value = ast.literal_eval(node)
    if isinstance(value, bool) or value is ... or (not value and value != 0):
        return False
    return not (isinstance(value, str) and is_credential(name, value)) and mask_secrets(text) == text
