"""What to look for, given a target and its gap."""

import ast
from collections.abc import Collection, Iterator

from pytest_llmgen._core.records import Goal, Target
from pytest_llmgen._python.prove.mutants import is_mutant
from pytest_llmgen._python.source.goals import place_of
from pytest_llmgen._python.source.imports import Home, package_of
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import Import, bound_name
from pytest_llmgen._retrieval.links import Alias
from pytest_llmgen._retrieval.records import Subject

_QUERY_LINES = 12


def named_subject(target: Target) -> Subject:
    """For any language, and for code without source."""
    module, _, qualname = target.name.partition("(")[0].rpartition(":")
    name = ".".join(filter(None, [module, qualname]))
    owners = (name.rpartition(".")[0],) if module and "." in qualname else ()
    return Subject(qualname, (name,), owners)


def python_subject(index: SourceIndex, target: Target, wanted: Collection[Goal], *, body: bool) -> Subject:
    """Without `body`, nothing that is retrieved depends on how the function is written."""
    function = index.functions.get(target.name)
    if function is None:
        return named_subject(target)
    names = _names(index, function)
    owners = tuple(name.rpartition(".")[0] for name in names) if "." in function.qualname else ()
    if owners and function.qualname.rpartition(".")[2] in CONSTRUCTORS:
        names, owners = owners, ()
    if not body:
        return Subject(f"{names[0]} {index.docstring(function)}", names, owners)
    places = (place_of(goal) for goal in wanted if not is_mutant(goal))
    lines = sorted({place.line for place in places if place.path == function.path})
    source = index.text(function.path).split("\n")
    code = [source[line - 1].strip() for line in lines[:_QUERY_LINES]]
    # A library's own page says more than those of its helpers.
    callees = () if _is_library(function) else tuple(dict.fromkeys(_callees(index, function, lines)))
    return Subject("\n".join([function.qualname, *code]), names, owners, callees)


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
    """Those on the missing lines first."""
    imported = dict(_imports(index.tree(function.path), function))
    calls = [node for node in ast.walk(index.node(function)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno not in lines, call.lineno, call.col_offset)):
        head, *rest = parts = ast.unparse(call.func).split(".")
        if head in imported and all(map(str.isidentifier, parts)):
            yield ".".join([imported[head], *rest])


def _imports(tree: ast.Module, function: Function) -> Iterator[tuple[str, str]]:
    package = package_of(function.module, function.path)
    for node in ast.walk(tree):
        if isinstance(node, Import):
            yield from (
                (bound_name(alias), Home.of_alias(node, alias, package).dotted) for alias in node.names
            )
