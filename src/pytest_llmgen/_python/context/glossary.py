"""The definitions that go with a function, grouped by module and class."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_llmgen._python.context.summaries import describe, describe_class
from pytest_llmgen._python.context.symbols import Symbol
from pytest_llmgen._python.source.index import SourceIndex


@dataclass
class _Entry:
    symbol: Symbol
    members: list[Symbol] = field(default_factory=list)


def render_glossary(index: SourceIndex, home: str, symbols: Sequence[tuple[Symbol, Sequence[Symbol]]]) -> str:
    """Each symbol comes with the members to show. `home` is the module of the function under test."""
    entries: dict[tuple[str, int], _Entry] = {}
    for symbol, members in symbols:
        known = entries.setdefault(symbol.key, _Entry(symbol)).members
        known.extend([one for one in members if all(one.key != other.key for other in known)])
    modules: dict[str, list[str]] = {}
    for entry in entries.values():
        symbol = entry.symbol
        if isinstance(symbol.node, ast.ClassDef):
            code = describe_class(symbol.node, entry.members)
            module = index.public_name(symbol.module.name, symbol.name)[0]
        else:
            code, module = describe(symbol), symbol.module.name
        modules.setdefault(module, []).append(code)
    if list(modules) == [home]:
        return "\n".join(modules[home])
    return "\n".join(line for module, codes in modules.items() for line in (f"# {module}", *codes))
