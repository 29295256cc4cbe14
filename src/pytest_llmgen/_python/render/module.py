"""The chosen tests, laid out as one file for each source module."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_llmgen._domain import KeptTest
from pytest_llmgen._engine.language import Choice, Rendering
from pytest_llmgen._python.case import test_of
from pytest_llmgen._python.examine import Candidate
from pytest_llmgen._python.render import files, tables
from pytest_llmgen._python.render.namespace import Namespace
from pytest_llmgen._python.render.printing import print_code, print_table, print_test
from pytest_llmgen._python.scope import Scope
from pytest_llmgen._python.source import Suite
from pytest_llmgen._python.steps import add_imports
from pytest_llmgen._settings import Settings


class Renderer:
    def __init__(self, settings: Settings, suite: Suite, scope: Scope) -> None:
        self._settings, self._suite, self._scope = settings, suite, scope

    def render(self, choices: Sequence[Choice]) -> Rendering:
        functions = self._scope.index.functions
        by_file: dict[Path, list[Choice]] = defaultdict(list)
        paths: dict[str, Path] = {}
        for choice in sorted(choices, key=self._order):
            module = functions[choice.test.payload.home].module
            if module not in paths:
                paths[module] = files.file_for(module, self._settings.out, self._suite)
            by_file[paths[module]].append(choice)
        rendered = {path: self._file(path, chosen) for path, chosen in by_file.items()}
        return Rendering(
            {path: content for path, (content, _) in rendered.items()},
            tuple(test for _, tests in rendered.values() for test in tests),
        )

    def _order(self, choice: Choice) -> tuple[str, int, bool]:
        """As in the source, with errors last. Within that, the broadest test stays first."""
        function = self._scope.index.functions[choice.test.payload.home]
        return function.path, function.first_line, "pytest.raises" in choice.test.code

    def _file(self, path: Path, choices: list[Choice]) -> tuple[bytes, list[KeptTest]]:
        namespace = Namespace(files.parse(path))
        relative = Path(os.path.relpath(path, self._settings.root)).as_posix()
        helpers: list[str] = []
        kept = []
        for members in _groups(choices):
            candidates: list[Candidate] = [choice.test.payload for choice in members]
            cases = [candidate.case for candidate in candidates]
            tree, table = cases[0].tree(), None
            if len(cases) > 1:
                called = self._scope.called(test_of(tree), members[0].test.runs)
                table = tables.tabulate(cases, self._scope.nodes(called))
                tree = table.tree
                add_imports(tree, {"import pytest"})
            helpers += map(print_code, namespace.admit(tree))
            test = test_of(tree)
            wishes = (self._suite.test_prefix + name for name in _names(candidates, table))
            test.name = next(name for name in wishes if name not in namespace)
            namespace.reserve(test.name)
            kept.append(
                KeptTest(
                    nodeid=f"{relative}::{test.name}",
                    target=candidates[0].home,
                    oracles=Counter(mark.oracle for case in cases for mark in case.marks),
                    cases=tuple(choice.test.key for choice in members),
                    goals=frozenset().union(*(choice.duty for choice in members)),
                    code=print_table(table, cases) if table else print_test(test),
                )
            )
        module = self._scope.index.functions[kept[0].target].module
        blocks = [*helpers, *(test.code for test in kept)]
        return files.extended(path, self._settings.root, module, namespace.imports, blocks), kept


def _groups(choices: list[Choice]) -> Iterator[list[Choice]]:
    for _, same_home in itertools.groupby(choices, key=lambda choice: choice.test.payload.home):
        members = list(same_home)
        for positions in tables.group([choice.test.payload.case for choice in members]):
            yield [members[position] for position in positions]


def _names(candidates: list[Candidate], table: tables.Table | None) -> Iterator[str]:
    """For a table, only names that are true of every row."""
    *shared, subject = (
        name for name in candidates[0].names if all(name in other.names for other in candidates)
    )
    raising = "pytest.raises" in candidates[0].case.source
    inputs = [name for name in table.columns if not name.startswith(("expected", "message"))] if table else []
    by_input = (
        [f"{subject}_rejects_invalid_{inputs[0] if len(inputs) == 1 else 'input'}"]
        if table and raising
        else []
    )
    names = [*(name for name in shared if "_when_" in name), *by_input, *shared] if table else shared
    yield from names
    yield from [] if raising else [subject]
    if table and inputs:
        yield f"{subject}_by_{'_and_'.join(inputs)}"
    yield from (f"{(names or [subject])[0]}_{number}" for number in itertools.count(2))
