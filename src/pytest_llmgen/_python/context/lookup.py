"""The definitions that a model asks for by name."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice

from pytest_llmgen._python.context.page import fenced
from pytest_llmgen._python.context.suite import SuiteReader
from pytest_llmgen._python.context.summaries import clip, describe, describe_class
from pytest_llmgen._python.context.symbols import Module, Resolver, Symbol, bindings
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import Import, expression, start_line

_NAMESAKES = 2


class Lookup:
    def __init__(self, index: SourceIndex, resolver: Resolver, tests: SuiteReader) -> None:
        self._index, self._resolver, self._tests = index, resolver, tests

    def definitions(self, home: Module, names: Sequence[str], characters: int) -> str:
        """A name means what it does in `home`. Otherwise the project is searched, and then its tests."""
        share = characters // len(names)
        parts = []
        for name in names:
            symbols = {symbol.key: symbol for symbol in self._symbols(home, name)}
            found = [_source(symbol, share) for symbol in islice(symbols.values(), _NAMESAKES)]
            parts += found or self._among_the_tests(name, share) or [f"# {name}: no definition was found"]
        return fenced("The definitions that you asked for:", "\n".join(parts))

    def _symbols(self, home: Module, name: str) -> Iterator[Symbol]:
        if symbol := self._resolve(home, name):
            yield symbol
            return
        module, _, rest = name.rpartition(".")
        path = rest if module in self._index.modules else name.removeprefix("self.")
        top = path.partition(".")[0]
        defines = re.compile(rf"(?m)^(?:(?:async )?def |class )?{re.escape(top)}\b")
        places = [
            (each, path)
            for each, file in self._index.modules.items()
            if defines.search(self._index.text(file))
        ]
        methods = (each for each in self._index.functions.values() if each.qualname.endswith(f".{path}"))
        places += [(each.module, each.qualname) for each in methods]
        for each, qualname in sorted(places, key=lambda place: place[0] not in (module, home.name)):
            if (holder := self._resolver.module(each)) and (symbol := self._resolve(holder, qualname)):
                yield symbol

    def _resolve(self, module: Module, name: str) -> Symbol | None:
        try:
            symbol = self._resolver.resolve(module, expression(name), {})
        except SyntaxError:  # a keyword
            return None
        return symbol if symbol and symbol.node else None

    def _among_the_tests(self, name: str, characters: int) -> list[str]:
        scaffolding = self._tests.scaffolding
        helpers = [scaffolding.fixtures[name]] if name in scaffolding.fixtures else []
        paths = {*self._tests.files_naming(name), *(each.path for each in scaffolding.fixtures.values())}
        helpers += [helper for path in sorted(paths) for helper in scaffolding.used_by(path, {name})]
        return [clip(ast.unparse(helper.node), characters) for helper in helpers[:1]]


def _source(symbol: Symbol, characters: int) -> str:
    """Whole where it fits. Of a long class, and of a library, the signatures."""
    node = symbol.node
    assert node is not None
    code = textwrap.dedent("\n".join(symbol.module.lines[start_line(node) - 1 : node.end_lineno]))
    if isinstance(node, ast.ClassDef) and (len(code) > characters or not symbol.module.is_own):
        members = [(name, each) for name, each in bindings(node.body).items() if not isinstance(each, Import)]
        code = describe_class(node, [Symbol(symbol.module, name, each, symbol) for name, each in members])
    elif not symbol.module.is_own:
        code = describe(symbol)
    owner = f", class {symbol.owner.name}" if symbol.owner else ""
    return f"# in {symbol.module.name}{owner}\n{clip(code, characters)}"
