"""Chains of callers, by which a test gets from a public name to a function."""

import ast
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from pytest_llmgen._python.frameworks.applications import Application, Entrance
from pytest_llmgen._python.source.exports import is_special
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function

Route = tuple[Function, ...]
"""From a caller down to the function."""

_MAX_VISITS = 300
_CALLERS_TRIED = 25
_COMMON_METHODS = frozenset(name for kind in (str, bytes, list, dict, set) for name in dir(kind))


def routes_to(index: SourceIndex, function: Function) -> Iterator[Route]:
    """Shortest first, starting with the function alone."""
    seen = {function.name}
    pending: deque[Route] = deque([(function,)])
    for _ in range(_MAX_VISITS):
        if not pending:
            return
        route = pending.popleft()
        yield route
        for caller in islice(_likely_callers(index, route[0]), _MAX_VISITS):
            if caller.name not in seen:
                seen.add(caller.name)
                pending.append((caller, *route))


def public_route(index: SourceIndex, function: Function) -> Route:
    """Where nothing public leads to it, the route starts at the nearest function that can be imported."""
    importable = None
    for route in routes_to(index, function):
        if not route[0].private:
            return route
        if importable is None and route[0].kind != "nested":
            importable = route
    return importable or (function,)


def entrances_to(
    index: SourceIndex, application: Application, function: Function
) -> Iterator[tuple[Entrance, Route]]:
    """The application's routes and commands that lead to a function, nearest first, and by which calls."""
    seen = set()
    for route in islice(routes_to(index, function), _CALLERS_TRIED) if application.entrances else ():
        for entrance in application.serving(route[0]):
            if id(entrance) not in seen:
                seen.add(id(entrance))
                yield entrance, route


def called_as(function: Function) -> str:
    """The name that a caller writes."""
    *owners, name = function.qualname.split(".")
    return owners[-1] if owners and is_special(name) and function.kind != "nested" else name


def sure_callers(index: SourceIndex, function: Function) -> list[Function]:
    """Callers are found by name, so there are none for a method that shares its name."""
    name = called_as(function)
    if "." not in function.qualname or function.qualname.endswith(tuple(CONSTRUCTORS)):
        return list(index.callers(function))
    if name in _COMMON_METHODS or sum(called_as(each) == name for each in index.functions.values()) > 1:
        return []
    return [each for each in index.callers(function) if f".{name}" in ast.unparse(index.node(each))]


def _likely_callers(index: SourceIndex, function: Function) -> list[Function]:
    callers = list(index.callers(function))
    *owners, name = function.qualname.split(".")
    if function.kind == "nested":
        return callers
    if owners and name not in CONSTRUCTORS:
        builders = index.users_of(owners[-1])
        names = {user.name for user in builders}
        prefix = f"{function.module}:{'.'.join(owners)}."
        close = [one for one in callers if one.name.startswith(prefix) or one.name in names]
        ambiguous = name in _COMMON_METHODS or is_special(name)
        # A method that nothing calls by name is a hook: whoever makes an instance sets it off.
        callers = close or ([] if ambiguous else callers) or list(builders)
    callers = callers or _through_tables(index, function, owners[0] if owners else name)
    return sorted(
        callers, key=lambda one: (one.path != function.path, one.last_line - one.first_line, one.name)
    )


def _through_tables(index: SourceIndex, function: Function, name: str) -> list[Function]:
    """The users of a module's variable that holds the function, such as a table of handlers."""
    assignments = re.finditer(r"^(\w+) *[:=].*(?:\n[ \t].*)*", index.text(function.path), re.MULTILINE)
    tables = [found[1] for found in assignments if re.search(rf"\b{name}\b", found[0])]
    return [user for table in tables for user in index.users_of(table) if user != function]
