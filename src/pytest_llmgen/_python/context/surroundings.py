"""Decides what goes on the page beside the function, and in which order.

A first pass gives a little of everything that a test cannot do without. A second pass spends what is left of
the budget on the fuller versions, and on what is only good to know.
"""

import ast
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from pytest_llmgen._python.context.documents import Documents, Passage
from pytest_llmgen._python.context.entrances import describe_entrance, fixtures_for, trace_of
from pytest_llmgen._python.context.excerpt import Excerpt
from pytest_llmgen._python.context.family import Family
from pytest_llmgen._python.context.names import Clues, Names
from pytest_llmgen._python.context.page import Page, Section, Shown
from pytest_llmgen._python.context.references import References
from pytest_llmgen._python.context.routes import Route, called_as, entrances_to, sure_callers
from pytest_llmgen._python.context.scaffolding import Helper
from pytest_llmgen._python.context.suite import ShownTest, SuiteReader
from pytest_llmgen._python.context.summaries import describe
from pytest_llmgen._python.context.symbols import Resolver, Symbol
from pytest_llmgen._python.frameworks.adapters import PACKAGES
from pytest_llmgen._python.frameworks.applications import Application, Applications
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.source.syntax import FunctionNode, parameter_nodes

_ENTRANCES = 4
_CALLERS = 3
_DEFINITIONS, _FIRST_DEFINITIONS, _FAMOUS_DEFINITIONS = 12, 5, 2
_FIRST_NAMES, _MORE_NAMES = 12, 18
_FIXTURES = 4
_FIXTURE_NAMES = 12
_HELPERS = 6
_PASSAGES = 2
_DECORATOR_CHARACTERS = 480
# A model knows these as well as the standard library.
_FAMOUS = {
    *PACKAGES,
    "werkzeug",
    "starlette",
    "pydantic",
    "sqlalchemy",
    "requests",
    "httpx",
    "numpy",
    "pandas",
}


class Surroundings:
    def __init__(
        self,
        index: SourceIndex,
        suite: Suite,
        resolver: Resolver,
        family: Family,
        applications: Applications | None,
    ) -> None:
        self._index, self._applications = index, applications
        self.tests = SuiteReader(index, suite)
        self._scaffolding = self.tests.scaffolding
        self._names = Names(index, resolver, family)
        self.documents = Documents(index)

    def passages(self, function: Function) -> list[Passage]:
        return self.documents.passages(function)[:_PASSAGES]

    def fill(
        self,
        page: Page,
        route: Route,
        references: References,
        definitions: Sequence[Shown],
        callers: Iterable[str],
        *,
        hide_body: bool,
    ) -> None:
        """`callers` are the versions of the text that shows `route`."""
        function = route[-1]
        application = self._applications.get() if self._applications else Application()
        entrances = list(islice(entrances_to(self._index, application, function), _ENTRANCES))
        nearest = self.tests.nearest(function, [trace_of(entrance) for entrance, _ in entrances])
        test = self.tests.show_test(nearest, called_as(route[0])) if nearest else ShownTest([], [], [])
        famous = [shown for shown in definitions if _is_famous(shown[0])]
        own = [shown for shown in definitions if not _is_famous(shown[0])][:_DEFINITIONS]
        taken = [name for entrance, _ in entrances[:1] for name in fixtures_for(entrance, application)]
        fixtures = self._fixtures(route[0], own, [*taken, *test.fixtures])
        files = [*self.tests.files_about(function), *([nearest.path] if nearest else [])]
        names = self._other_names(function, references, own, files)

        for entrance, calls in entrances:
            by_way_of = f", which calls it from `{calls[0].qualname}`" if len(calls) > 1 else ""
            page.offer(Section.ENTRANCES, f"- {describe_entrance(entrance)}{by_way_of}")
        page.offer(Section.CALLERS, *callers)
        for symbol in references.decorators():
            page.offer(Section.DECORATORS, *_decorator(symbol))
        for shown in own[:_FIRST_DEFINITIONS]:
            page.define(shown)
        for fixture in fixtures:
            page.offer(Section.FIXTURES, fixture.versions()[-1], key=fixture.name)
        if others := sorted(self._scaffolding.fixtures.keys() - {fixture.name for fixture in fixtures}):
            page.offer(Section.FIXTURES, f"# also: {', '.join(others[:_FIXTURE_NAMES])}")
        page.offer(Section.FIXTURES, self._scaffolding.from_plugins(references.module.text))
        for line in names[:_FIRST_NAMES]:
            page.offer(Section.NAMES, line)
        page.offer(Section.TEST, *test.versions[-1:], key="test")

        page.offer(Section.TEST, *test.versions, key="test")
        for shown in own[_FIRST_DEFINITIONS:]:
            page.define(shown)
        self._add_scaffolding(page, fixtures, test.helpers)
        for line in names[_FIRST_NAMES:_MORE_NAMES]:
            page.offer(Section.NAMES, line)
        for passage in self.passages(function) or self.passages(route[0]):
            page.offer(Section.DOCUMENTS, f"[{passage.path}]\n{passage.text}")
        for table in () if hide_body else self.documents.tables(ast.unparse(references.function)):
            page.offer(Section.TABLES, table)
        for line in names[_MORE_NAMES:]:
            page.offer(Section.NAMES, line)
        for shown in famous[:_FAMOUS_DEFINITIONS]:
            page.define(shown)

    def _fixtures(self, entry: Function, definitions: Sequence[Shown], taken: Sequence[str]) -> list[Helper]:
        words = {one.arg for one in parameter_nodes(self._index.node(entry))} - {"self", "cls"}
        words |= {entry.qualname.partition(".")[0], *(symbol.name for symbol, _ in definitions)}
        return self._scaffolding.fixtures_for(words, taken)[:_FIXTURES]

    def _other_names(
        self, function: Function, references: References, definitions: Sequence[Shown], files: Sequence[Path]
    ) -> list[str]:
        clues = Clues(
            home=references.module,
            needed=[*filter(None, [references.owner]), *references.taken()],
            used=[symbol for symbol, _ in definitions],
            callers=sure_callers(self._index, function)[:_CALLERS],
            helpers=self.tests.shared_helpers,
            imported=self.tests.imports_of(files),
            popular=self.tests.popular_imports,
        )
        return list(self._names.lines(clues))

    def _add_scaffolding(self, page: Page, fixtures: Sequence[Helper], of_the_test: Sequence[Helper]) -> None:
        scaffolding = self._scaffolding
        helpers = list(of_the_test)
        for fixture in fixtures:
            page.offer(Section.FIXTURES, *fixture.versions(), key=fixture.name)
            helpers += scaffolding.used_by(fixture.path, names_in(ast.unparse(fixture.node)))
        new = {helper.name: helper for helper in helpers if helper.name not in scaffolding.fixtures}
        for helper in islice(new.values(), _HELPERS):
            page.offer(Section.HELPERS, *helper.versions())
        for helper in (*fixtures, *of_the_test):
            for data in scaffolding.data_of(helper):
                page.offer(Section.HELPERS, data)


def _is_famous(symbol: Symbol) -> bool:
    return not symbol.module.is_own and symbol.module.name.partition(".")[0] in _FAMOUS


def _decorator(symbol: Symbol) -> list[str]:
    """What a decorator does is in its body."""
    if not isinstance(symbol.node, FunctionNode):
        return [describe(symbol)]
    excerpt = Excerpt(symbol.module.lines, symbol.node, symbol.node.lineno, {})
    return [excerpt.render((), _DECORATOR_CHARACTERS), describe(symbol)]
