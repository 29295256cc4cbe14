"""The modules of a build, as one codebase. They take turns, each with its own classpath and ledger."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import FileCoverage, KeptTest, Problem
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.codebase import Survey
from pytest_llmgen._engine.diff import changes_since
from pytest_llmgen._engine.verdicts import Judgement, Survivors
from pytest_llmgen._java.builds.build import Build
from pytest_llmgen._java.codebase import JavaCodebase, refuse_options
from pytest_llmgen._java.language import JavaLanguage
from pytest_llmgen._java.source.index import JavaIndex
from pytest_llmgen._java.source.layout import module_of
from pytest_llmgen._java.source.project import NoTests
from pytest_llmgen._java.source.selecting import selected

T = TypeVar("T")


class Modules:
    def __init__(self, settings: Settings, environment: Mapping[str, str]) -> None:
        """Whatever can be refused is refused here, before anything is built."""
        refuse_options(settings)
        files = (file for source in settings.sources for file in (source, *source.rglob("*.java")))
        self.diff = changes_since(settings.diff, settings.root, ".java", files) if settings.diff else None
        self._root, self._build = settings.root, Build(settings, environment)
        self._problems: list[Problem] = []
        self._coverage: dict[str, FileCoverage] = {}
        self._by_out: dict[Path, JavaCodebase] = {}
        with contextlib.ExitStack() as stack:
            stack.callback(self.close)
            for each in _of_each_module(settings):
                self._by_out[each.out] = JavaCodebase(each, self.diff, environment, self._build)
            matched = {pattern for module in self._by_out.values() for pattern in module.patterns}
            if unmatched := [pattern for pattern in settings.targets if pattern not in matched]:
                selected(JavaIndex(settings.root, settings.sources, settings.out), unmatched, None)  # raises
            stack.pop_all()
        self._current = self._by_out[settings.out]

    def close(self) -> None:
        for module in self._by_out.values():
            module.close()

    def survey(self) -> Survey:
        surveys = self._in_turn(self._selected(), JavaCodebase.survey)
        self._coverage = {path: file for each in surveys for path, file in each.coverage.items()}
        problems = [each for module in self._by_out.values() for each in module.project.index.problems]
        problems += [each for survey in surveys for each in survey.problems if each not in problems]
        return Survey(
            tuple(target for each in surveys for target in each.targets),
            dict(self._coverage),
            frozenset(name for each in surveys for name in each.never_run),
            problems=(*problems, *self._problems),
            notes=tuple(dict.fromkeys(note for each in surveys for note in each.notes)),
        )

    def turn_to(self, out: Path) -> None:
        """From now on, `language` and what follows it are about the module with this folder for its tests."""
        if self._current is not self._by_out[out]:
            self._current.rest()
            self._current = self._by_out[out]

    def language(self) -> AbstractContextManager[JavaLanguage]:
        return self._current.language()

    def run_new_tests(self, tests: Sequence[KeptTest]) -> Mapping[str, str]:
        return self._current.run_new_tests(tests)

    def measure(self) -> Mapping[str, FileCoverage]:
        self._coverage |= self._current.measure()
        return dict(self._coverage)

    def advice(self) -> Sequence[str]:
        return self._current.advice

    def survivors(self) -> Survivors:
        found = self._in_turn(self._selected(), JavaCodebase.survivors)
        return Survivors(
            sum(each.killed for each in found),
            tuple(survivor for each in found for survivor in each.alive),
            sum(each.not_run for each in found),
            tuple(test for each in found for test in each.unusable_tests),
            tuple(mutant for each in found for mutant in each.undecided),
        )

    def prove(self, names: Sequence[str]) -> list[Judgement]:
        """`names` are absolute paths, with the rest of a node id. Those that name no test are ignored."""
        modules = {module.project.module: module for module in self._by_out.values()}
        wanted: dict[JavaCodebase, dict[Path, list[str]]] = defaultdict(lambda: defaultdict(list))
        for path, _, name in sorted(each.partition("::") for each in names):
            file = Path(path)
            module = next((modules[folder] for folder in file.parents if folder in modules), None)
            if module and file.suffix == ".java" and not module.has_source(file):
                wanted[module][file].append(name)
        found = self._in_turn(list(wanted), lambda module: module.prove(wanted[module]))
        return [judgement for each in found for judgement in each]

    def _selected(self) -> list[JavaCodebase]:
        modules = list(self._by_out.values())
        return modules if len(modules) == 1 else [module for module in modules if module.methods]

    def _in_turn(self, modules: Sequence[JavaCodebase], work: Callable[[JavaCodebase], T]) -> list[T]:
        self._build.modules = [module.project.module for module in modules]
        results, refusals = [], []
        for module in modules:
            try:
                results.append(work(module))
            except NoTests as error:
                refusals.append(error)
                self._problems.append(
                    Problem(module.project.module.relative_to(self._root).as_posix(), str(error))
                )
            if len(modules) > 1:
                module.rest()
        if refusals and not results:
            raise refusals[0]
        return results


def _of_each_module(settings: Settings) -> list[Settings]:
    sources: dict[Path, list[Path]] = defaultdict(list)
    for source in settings.sources:
        sources[module_of(settings.root, source)].append(source)
    if settings.classpath or len(sources) == 1:
        return [settings]
    outs = dict(settings.package_outs)
    if len(set(outs.values())) < len(sources):
        raise SettingsError(
            "each module needs a folder of its own for the tests. "
            "Leave out --llmgen-out, or name one module with --llmgen-source."
        )
    return [
        replace(settings, sources=tuple(sources[each]), out=outs[each], package_outs=()) for each in sources
    ]
