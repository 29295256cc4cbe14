"""Calls that no document shows, on the objects that one makes.

A signature seldom says how to make a graph or a parser, and a guide does. Its variable serves as the receiver
of its class's methods, and as the argument for a parameter of the same name.
"""

import ast
import sys
from collections.abc import Iterator, Mapping

from pytest_llmgen._python.explore.seeds.excerpts import Step, in_order
from pytest_llmgen._python.explore.seeds.values import Maker, call_of
from pytest_llmgen._python.explore.skeleton import positional_names
from pytest_llmgen._python.source.exports import is_special
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import assigned, bindings, callee, statement


class Borrower:
    def __init__(self, index: SourceIndex, function: Function) -> None:
        self._index, self._function, self._node = index, function, index.node(function)
        self._owner, _, self._name = function.qualname.rpartition(".")
        self._needs_receiver = function.kind in ("method", "property")
        names = positional_names(self._node)
        self._required = names[: max(len(names) - len(self._node.args.defaults), 0)]
        self._is_callable = function.kind not in ("setter", "nested") and not (
            function.private or is_special(self._name)
        )

    @property
    def signs(self) -> list[str]:
        """Texts by which to find a document that makes such an object."""
        if not self._is_callable:
            return []
        return [f"{self._owner}("] if self._needs_receiver else [f"{name} = " for name in self._required[:1]]

    def calls(self, objects: Mapping[str, frozenset[Step]]) -> Iterator[list[Step]]:
        makers = {name: maker for name, steps in objects.items() if (maker := _maker_of(name, steps))}
        passed = [name for name in self._required if name in makers]
        if not self._is_callable:
            receivers = []
        elif self._needs_receiver:
            receivers = [name for name, maker in makers.items() if self._owner in maker.split(".")]
        else:
            receivers = [self._owner] if passed else []
        if not receivers or (row := self._arguments(passed)) is None:
            return
        for receiver in receivers:
            name = f"{receiver}.{self._name}".lstrip(".")
            use = name if self._function.kind == "property" else call_of(name, row)
            needs = {step for each in (receiver, *passed) for step in objects.get(each, ())}
            yield [*in_order(needs), Step(sys.maxsize, statement(use))]

    def _arguments(self, passed: list[str]) -> tuple[str, ...] | None:
        """The others are made up."""
        if passed == self._required:
            return tuple(passed)
        is_bound = bool(self._owner) and self._function.kind != "staticmethod"
        for row in Maker(self._index, self._function.module).arguments(self._node, method=is_bound)[:1]:
            names = [*self._required, *[""] * len(row)]
            return tuple(name if name in passed else value for name, value in zip(names, row, strict=False))
        return None


def _maker_of(name: str, steps: frozenset[Step]) -> str:
    """What was called to make it. Nothing for plain data, which can be made up."""
    made = [step.node for step in in_order(steps) if name in bindings(*assigned(step.node))]
    value = getattr(made[-1], "value", None) if made else None
    return callee(value) if isinstance(value, ast.Call) else ""
