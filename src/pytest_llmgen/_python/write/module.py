"""The chosen tests, laid out as one file for each source module."""

import itertools
import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_llmgen._core.records import KeptTest
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Choice, Rendering
from pytest_llmgen._python.prove.case import test_of
from pytest_llmgen._python.prove.examine import Candidate
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import add_imports
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.write import as_unittest, files, tables
from pytest_llmgen._python.write.namespace import Namespace
from pytest_llmgen._python.write.naming import subject_name
from pytest_llmgen._python.write.printing import print_code, print_subtests, print_table, print_test


class Renderer:
    def __init__(self, settings: Settings, suite: Suite, scope: Scope) -> None:
        self._settings, self._suite, self._scope = settings, suite, scope
        self._unittest = settings.style == "unittest"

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

    def test(self, path: Path, namespace: Namespace, members: Sequence[Choice], name: str = "") -> KeptTest:
        """One function for these cases, which have one shape. `name` is one that it has already."""
        candidates: list[Candidate] = [choice.test.payload for choice in members]
        cases = [candidate.case for candidate in candidates]
        tree, table = cases[0].tree(), None
        if len(cases) > 1:
            called = self._scope.called(tree, {candidates[0].home, *members[0].test.runs})
            table = tables.tabulate(cases, self._scope.nodes(called))
            tree = table.tree
            add_imports(tree, {"import pytest"})
        namespace.admit(tree, itertools.chain(*table.rows) if table else ())
        test = test_of(tree)
        names = _names(candidates, table, subject_name(self._scope.index.functions[candidates[0].home]))
        test.name = name or namespace.claim(self._suite.test_prefix + each for each in names)
        if table:
            code = print_subtests(table, cases) if self._unittest else print_table(table, cases)
        else:
            code = print_test(test, as_unittest.as_method if self._unittest else None)
        return KeptTest(
            nodeid=f"{Path(os.path.relpath(path, self._settings.root)).as_posix()}::{test.name}",
            target=candidates[0].home,
            oracles=Counter(mark.oracle for case in cases for mark in case.marks),
            cases=tuple(choice.test.key for choice in members),
            goals=frozenset().union(*(choice.kept_for for choice in members)),
            code=code,
            may_fail=candidates[0].may_fail,
            sources=tuple(tuple(mark.oracle for mark in case.marks) for case in cases),
        )

    def _order(self, choice: Choice) -> tuple[str, int, bool]:
        """As in the source, with errors last. Within that, the broadest test stays first."""
        function = self._scope.index.functions[choice.test.payload.home]
        return function.path, function.first_line, "pytest.raises" in choice.test.code

    def _file(self, path: Path, choices: list[Choice]) -> tuple[bytes, list[KeptTest]]:
        namespace = Namespace(files.parse(path), self._scope.index)
        kept = [self.test(path, namespace, members) for members in groups(choices)]
        blocks, imports = [test.code for test in kept], namespace.imports
        if self._unittest:
            kept, blocks = self._in_classes(kept, namespace)
            needed = {"import unittest", *as_unittest.imports_for("\n".join(blocks))}
            imports = [line for line in imports if line != "import pytest"]
            imports += sorted(line for line in needed if line.split()[-1] not in namespace)
        module = self._scope.index.functions[kept[0].target].module
        blocks = [*map(print_code, namespace.helpers), *blocks]
        content = files.extended(path, self._settings.root, module, imports, blocks, runnable=self._unittest)
        return content, kept

    def _in_classes(self, tests: list[KeptTest], namespace: Namespace) -> tuple[list[KeptTest], list[str]]:
        """One for each function or class under test."""

        def owner(test: KeptTest) -> str:
            function = self._scope.index.functions[test.target]
            top = function.qualname.partition(".")[0]
            return top.strip("_") if "." in function.qualname else subject_name(function).title()

        kept, blocks = [], []
        for subject, group in itertools.groupby(tests, owner):
            methods = list(group)
            name = namespace.claim(_numbered("Test" + subject.replace("_", ""), ""))
            body = "\n\n".join(textwrap.indent(test.code, "    ") for test in methods)
            blocks.append(f"class {name}(unittest.TestCase):\n{body}")
            kept += [replace(test, nodeid=test.nodeid.replace("::", f"::{name}::")) for test in methods]
        return kept, blocks


def groups(choices: Iterable[Choice]) -> Iterator[list[Choice]]:
    """Those that become one function."""
    for _, same_home in itertools.groupby(choices, key=lambda choice: choice.test.payload.home):
        members = list(same_home)
        for positions in tables.group([choice.test.payload.case for choice in members]):
            yield [members[position] for position in positions]


def _names(candidates: list[Candidate], table: tables.Table | None, subject: str) -> Iterator[str]:
    """For a table, only names that are true of every row."""
    true = [name for name in candidates[0].names if all(name in other.names for other in candidates)]
    shared, spare = true[: true.index(subject)], true[true.index(subject) + 1 :]
    raising = "pytest.raises" in candidates[0].case.source
    inputs = [name for name in table.columns if not tables.is_result(name)] if table else []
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
    yield from spare
    yield from _numbered((names or [subject])[0], "_")


def _numbered(name: str, separator: str) -> Iterator[str]:
    yield name
    yield from (f"{name}{separator}{number}" for number in itertools.count(2))
