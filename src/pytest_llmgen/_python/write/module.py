"""The chosen tests, laid out as one file for each source module."""

import ast
import itertools
import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pytest_llmgen._core.records import KeptTest, Oracle
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Choice, Rendering
from pytest_llmgen._python.prove.as_written import Kept
from pytest_llmgen._python.prove.authored import AuthoredTest, Owner, affects_every_test
from pytest_llmgen._python.prove.case import test_of
from pytest_llmgen._python.prove.checks import count_checks
from pytest_llmgen._python.prove.examine import Candidate
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import add_imports
from pytest_llmgen._python.source.imports import package_around
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.write import as_unittest, files, tables
from pytest_llmgen._python.write.case_classes import CaseClass, class_for
from pytest_llmgen._python.write.editing import read
from pytest_llmgen._python.write.habits import UNITTEST, Habits
from pytest_llmgen._python.write.namespace import Namespace
from pytest_llmgen._python.write.naming import subject_name
from pytest_llmgen._python.write.printing import print_code, print_subtests, print_table, print_test
from pytest_llmgen._python.write.shared_file import SharedFile

Key = TypeVar("Key")


@dataclass
class _Plan:
    """Of one file."""

    module: str
    file: SharedFile
    authored: list[KeptTest] = field(default_factory=list)
    ours: list[Choice] = field(default_factory=list)


class Renderer:
    def __init__(self, settings: Settings, suite: Suite, scope: Scope, habits: Habits) -> None:
        self._settings, self._suite, self._scope, self._habits = settings, suite, scope, habits

    def render(self, choices: Sequence[Choice]) -> Rendering:
        functions = self._scope.index.functions
        by_module: dict[str, list[Choice]] = defaultdict(list)
        ordered = sorted(choices, key=self._order)
        for choice in ordered:
            # A class of tests stays together, in the module that most of them are about.
            owner = _owner_of(choice)
            peers = [each for each in ordered if _owner_of(each) == owner] if owner else [choice]
            modules = Counter(functions[each.test.payload.home].module for each in peers)
            by_module[modules.most_common(1)[0][0]].append(choice)
        plans: dict[Path, _Plan] = {}
        for module, chosen in by_module.items():
            # Those with nothing around them come first, and so get the file with the plain name.
            for choice in sorted(chosen, key=_has_surroundings):
                self._place(choice, module, plans)
        rendered = {
            path: self._file(path, plan) for path, plan in plans.items() if plan.ours or plan.authored
        }
        return Rendering(
            {path: content for path, (content, _) in rendered.items()},
            tuple(test for _, tests in rendered.values() for test in tests),
        )

    def _place(self, choice: Choice, module: str, plans: dict[Path, _Plan]) -> None:
        """In the first of the module's files that it fits."""
        payload = choice.test.payload
        for path in self._files_for(module):
            if path not in plans:
                is_the_users = bool(read(path)) and not files.is_generated(path)
                shared = SharedFile(files.parse(path), self._scope.index, package_around(path), is_the_users)
                plans[path] = _Plan(module, shared)
            plan = plans[path]
            if isinstance(payload, Kept):
                if plan.file.fits(payload.test):
                    plan.authored.append(self._authored(path, choice, *plan.file.add(payload.test)))
                    return
            elif plan.file.takes_our_own(payload.case.tree()):
                plan.ours.append(choice)
                return

    def _files_for(self, module: str) -> Iterator[Path]:
        if self._settings.join and (own := self._habits.own_file(module)):
            yield own
        for name in _numbered(module, "."):
            yield files.file_for(name, self._settings.out, self._suite)

    def _authored(self, path: Path, choice: Choice, name: str, text: str) -> KeptTest:
        test: AuthoredTest = choice.test.payload.test
        count = max(1, count_checks(test.function_in(ast.parse(test.source))))
        return KeptTest(
            nodeid=f"{self._relative(path)}::{name}",
            target=choice.test.payload.home,
            oracles={Oracle.PREDICTED: count},
            cases=(choice.test.key,),
            goals=choice.kept_for,
            code=textwrap.dedent(text) + "\n",
            sources=((Oracle.PREDICTED,) * count,),
        )

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._settings.root)).as_posix()

    def test(
        self, path: Path, namespace: Namespace, members: Sequence[Choice], name: str = "", *, as_method: bool
    ) -> KeptTest:
        """One function for these cases, which have one shape. `name` is one that it has already."""
        candidates: list[Candidate] = [choice.test.payload for choice in members]
        cases = [candidate.case for candidate in candidates]
        tree, table = cases[0].tree(), None
        if len(cases) > 1:
            called = self._scope.called(tree, {candidates[0].home, *members[0].test.runs})
            table = tables.tabulate(cases, self._scope.nodes(called))
            tree = table.tree
            add_imports(tree, {"import pytest"})
        cells = list(itertools.chain(*table.rows)) if table else []
        home = self._scope.index.functions[candidates[0].home]
        if self._settings.style == "auto":
            self._habits.import_alike(tree, cells, home)
        namespace.admit(tree, cells)
        test = test_of(tree)
        names = _names(candidates, table, subject_name(home))
        test.name = name or namespace.claim(self._suite.test_prefix + each for each in names)
        # No run vouches for a test of the specification, so its reader must know what the docs leave open.
        marked = Oracle.PREDICTED if candidates[0].may_fail else Oracle.OBSERVED
        if table:
            code = (print_subtests if as_method else print_table)(table, cases, marked)
        else:
            code = print_test(test, as_unittest.as_method if as_method else None, marked)
        return KeptTest(
            nodeid=f"{self._relative(path)}::{test.name}",
            target=candidates[0].home,
            oracles=Counter(mark.oracle for case in cases for mark in case.marks),
            cases=tuple(choice.test.key for choice in members),
            goals=frozenset().union(*(choice.kept_for for choice in members)),
            code=code,
            may_fail=candidates[0].may_fail,
            sources=tuple(tuple(mark.oracle for mark in case.marks) for case in cases),
        )

    def _order(self, choice: Choice) -> tuple[str, int, int]:
        """As in the source, with errors last. Within that, the broadest test stays first.

        An author's tests keep their order.
        """
        function = self._scope.index.functions[choice.test.payload.home]
        if isinstance(choice.test.payload, Kept):
            return function.path, function.first_line, choice.test.payload.test.position
        return function.path, function.first_line, "pytest.raises" in choice.test.code

    def _file(self, path: Path, plan: _Plan) -> tuple[bytes, list[KeptTest]]:
        namespace, authored = plan.file.namespace, plan.file.blocks()
        kept: list[KeptTest] = []
        blocks: list[str] = []
        for owner, chosen in _grouped(plan.ours, self._class_of):
            tests = [self.test(path, namespace, each, as_method=bool(owner)) for each in groups(chosen)]
            if owner:
                block, tests = owner.around(tests, namespace, self._suite.test_prefix)
            blocks += [block] if owner else [test.code for test in tests]
            kept += tests
        for line in sorted(as_unittest.imports_for("\n".join(blocks))):
            namespace.add_import(line)
        runnable = self._settings.style == "unittest" and not read(path)
        if runnable:
            namespace.add_import(UNITTEST)
        blocks = [*authored, *map(print_code, namespace.helpers), *blocks]
        has_pytest = any("pytest" in block for block in blocks)
        imports = [line for line in namespace.imports if has_pytest or line != "import pytest"]
        content = files.extended(path, self._settings.root, plan.module, imports, blocks, runnable=runnable)
        return content, [*plan.authored, *kept]

    def _class_of(self, choice: Choice) -> CaseClass | None:
        candidate: Candidate = choice.test.payload
        # Only a function can be marked as an expected failure.
        style = "pytest" if candidate.may_fail and self._settings.style == "auto" else self._settings.style
        function = self._scope.index.functions[candidate.home]
        return class_for(candidate.case, function, style, self._habits, self._suite)


def _owner_of(choice: Choice) -> Owner | None:
    payload = choice.test.payload
    return payload.test.owner if isinstance(payload, Kept) else None


def _grouped(choices: Iterable[Choice], key: Callable[[Choice], Key]) -> Iterable[tuple[Key, list[Choice]]]:
    alike: dict[Key, list[Choice]] = defaultdict(list)
    for choice in choices:
        alike[key(choice)].append(choice)
    return alike.items()


def _has_surroundings(choice: Choice) -> bool:
    payload = choice.test.payload
    return isinstance(payload, Kept) and any(
        map(affects_every_test, ast.parse("\n".join(payload.test.helpers)).body)
    )


def groups(choices: Iterable[Choice]) -> Iterator[list[Choice]]:
    """Those that become one function."""
    for _, members in _grouped(choices, lambda each: (each.test.payload.home, each.test.payload.given_name)):
        for positions in tables.group([choice.test.payload.case for choice in members]):
            yield [members[position] for position in positions]


def _names(candidates: list[Candidate], table: tables.Table | None, subject: str) -> Iterator[str]:
    """For a table, only names that are true of every row."""
    yield from filter(None, [candidates[0].given_name])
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
