"""What to look for, given a target and its gap."""

import ast
import re
from collections.abc import Collection, Iterator

from pytest_llmgen._core.records import Goal, Target
from pytest_llmgen._python.explore.seeds.snippets import used_as
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.source.imports import Home, package_of
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import Import, bound_name, walk
from pytest_llmgen._retrieval.clues import Clues, clues_in, errors_among
from pytest_llmgen._retrieval.links import Alias
from pytest_llmgen._retrieval.records import Subject

_QUERY_LINES = 12
_QUOTED = re.compile(r'"([^"\\\n]*)"')


def named_subject(target: Target, source: str | None = None) -> Subject:
    """For any language. `source` is the function's text, where only what bears on it is wanted."""
    module, _, qualname = target.name.partition("(")[0].rpartition(":")
    name = ".".join(filter(None, [module, qualname]))
    owners = (name.rpartition(".")[0],) if module and "." in qualname else ()
    if source is None:
        return Subject(qualname, (name,), owners)
    texts = _QUOTED.findall(source)
    values = tuple(dict.fromkeys(text for text in texts if text.isidentifier()))
    clues = Clues(qualname.rpartition(".")[2], values=values, errors=errors_among(texts))
    return Subject(qualname, (name,), owners, clues=clues)


def python_subject(index: SourceIndex, target: Target, wanted: Collection[Goal], *, body: bool) -> Subject:
    """Without `body`, nothing that is retrieved depends on how the function is written."""
    function = index.functions.get(target.name)
    if function is None:
        return named_subject(target)
    names = api_names(index, function)
    is_member = "." in function.qualname and not _is_constructor(function)
    owners = tuple(name.rpartition(".")[0] for name in names) if is_member else ()
    if not body:
        return Subject(f"{names[0]} {index.docstring(function)}", names, owners)
    lines = sorted({place.line for place in map(line_of, wanted) if place.path == function.path})
    source = index.text(function.path).split("\n")
    clues = clues_in(index.node(function), used_as(function), source, lines)
    code = [*dict.fromkeys([*clues.lines, *(source[line - 1].strip() for line in lines)])][:_QUERY_LINES]
    # A library's own page says more than those of its helpers.
    callees = () if _is_library(function) else tuple(dict.fromkeys(_callees(index, function, lines)))
    return Subject("\n".join([function.qualname, *code]), names, owners, callees, clues)


def api_names(index: SourceIndex, function: Function) -> tuple[str, ...]:
    """The public one first, and that of its definition last. A constructor goes by its class."""
    names = _names(index, function)
    return tuple(name.rpartition(".")[0] for name in names) if _is_constructor(function) else names


def docstrings_of(index: SourceIndex, function: Function) -> str:
    """Its own; for a constructor, its class's too."""
    texts = [index.docstring(function)]
    if _is_constructor(function):
        classes = [node for node in walk(index.tree(function.path)) if isinstance(node, ast.ClassDef)]
        texts += [ast.get_docstring(node) or "" for node in classes if node.name == used_as(function)]
    return "\n\n".join(texts)


def _is_constructor(function: Function) -> bool:
    return "." in function.qualname and function.qualname.rpartition(".")[2] in CONSTRUCTORS


def project_aliases(index: SourceIndex) -> Iterator[Alias]:
    for function in index.functions.values():
        names, method = _names(index, function), "." in function.qualname
        for name in names if function.kind != "nested" else ():
            yield Alias(name, names[0], method)
            if method:
                yield Alias(name.rpartition(".")[0], names[0].rpartition(".")[0], method=False)


def _is_library(function: Function) -> bool:
    return not {"..", "site-packages", "dist-packages"}.isdisjoint(function.path.split("/"))


def _names(index: SourceIndex, function: Function) -> tuple[str, ...]:
    public = ".".join([*index.public_import(function), *function.qualname.split(".")[1:]])
    return tuple(dict.fromkeys([public, f"{function.module}.{function.qualname}"]))


def _callees(index: SourceIndex, function: Function, lines: Collection[int]) -> Iterator[str]:
    """Those on the missing lines."""
    imported = dict(_imports(index.tree(function.path), function))
    calls = [node for node in ast.walk(index.node(function)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        head, *rest = parts = ast.unparse(call.func).split(".")
        if call.lineno in lines and head in imported and all(map(str.isidentifier, parts)):
            yield ".".join([imported[head], *rest])


def _imports(tree: ast.Module, function: Function) -> Iterator[tuple[str, str]]:
    package = package_of(function.module, function.path)
    for node in ast.walk(tree):
        if isinstance(node, Import):
            yield from (
                (bound_name(alias), Home.of_alias(node, alias, package).dotted) for alias in node.names
            )
