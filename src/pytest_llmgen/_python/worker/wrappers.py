"""Taking a decorator off a function that has been decorated already.

By the time of a trial, a framework holds the decorator's wrapper in its tables, so there is no name left to
rebind. The wrapper is given other code instead, which only calls what it wraps.
"""

import ast
import contextlib
import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType

from pytest_llmgen._python.prove.mistakes import name_of

_KINDS = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# Python lets a function take only code of its own kind, with as many free variables.
_BYPASS = """
def outer({cells}):
    {define} bypass(*args, **kwargs):
        if False:
            [{cells}]
        inner = "inner"
        return ({verb} inner(*args, **kwargs))
"""
_WORDS = {
    0: ("def", ""),
    inspect.CO_COROUTINE: ("async def", "await"),
    inspect.CO_GENERATOR: ("def", "yield from"),
}


@dataclass(frozen=True)
class Layer:
    wrapper: FunctionType
    inner: FunctionType

    def bypass(self) -> CodeType | None:
        """Code for the wrapper. None where its callers could not use what the inner function returns."""
        code = self.wrapper.__code__
        kind = code.co_flags & _KINDS
        if kind not in _WORDS or kind not in (0, self.inner.__code__.co_flags & _KINDS):
            return None
        define, verb = _WORDS[kind]
        cells = ", ".join(f"cell{number}" for number in range(len(code.co_freevars)))
        module = compile(_BYPASS.format(cells=cells, define=define, verb=verb), "<bypass>", "exec")
        bypass = _first_nested(_first_nested(module))
        constants = tuple(self.inner if each == "inner" else each for each in bypass.co_consts)
        return bypass.replace(co_consts=constants)


class Wrappers:
    """Which of these live functions wrap which."""

    def __init__(self, functions: Iterable[FunctionType]) -> None:
        self._declared: dict[FunctionType, list[FunctionType]] = defaultdict(list)
        self._holding: dict[FunctionType, list[FunctionType]] = defaultdict(list)
        for function in functions:
            if type(inner := getattr(function, "__wrapped__", None)) is FunctionType:
                self._declared[inner].append(function)
                continue
            # Not every decorator uses `functools.wraps`.
            for cell in function.__closure__ or ():
                with contextlib.suppress(ValueError):  # an empty cell
                    if type(inner := cell.cell_contents) is FunctionType and inner is not function:
                        self._holding[inner].append(function)

    def is_wrapped(self, function: FunctionType) -> bool:
        return function in self._declared or function in self._holding

    def by_decorator(self, function: FunctionType, decorators: Sequence[ast.expr]) -> dict[ast.expr, Layer]:
        """The layer that each of the function's decorators made, where that can be told."""
        layers = list(self._around(function))[::-1]
        if len(layers) == len(decorators):
            return dict(zip(decorators, layers, strict=True))
        # Some decorator made no wrapper, or several. A wrapper is mostly defined inside its decorator.
        return {
            decorator: layer
            for decorator in decorators
            for layer in layers
            if name_of(decorator) in layer.wrapper.__code__.co_qualname.split(".")[:-1]
        }

    def _around(self, inner: FunctionType) -> Iterator[Layer]:
        """Innermost first."""
        seen = {inner}
        while len(found := self._declared.get(inner) or self._holding.get(inner, [])) == 1:
            if found[0] in seen:
                return
            yield Layer(found[0], inner)
            inner = found[0]
            seen.add(inner)


def _first_nested(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if isinstance(each, CodeType))
