"""One module before and after the engine's work: its own tests, their gaps and worth, and the new tests."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError, StorageError
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import FileCoverage, Goal, KeptTest, Problem, Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.codebase import Changes, Survey
from pytest_llmgen._engine.verdicts import Judgement, Survivors
from pytest_llmgen._java.builds.build import Build
from pytest_llmgen._java.language import JavaLanguage
from pytest_llmgen._java.prove.judging import Judge
from pytest_llmgen._java.prove.mutants import Mutants
from pytest_llmgen._java.prove.runner import Run, Runner
from pytest_llmgen._java.prove.survivors import Suite
from pytest_llmgen._java.prove.trials import selector
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.index import JavaIndex, Method
from pytest_llmgen._java.source.junit_files import JUnitFile
from pytest_llmgen._java.source.project import Project, one_line
from pytest_llmgen._java.source.selecting import left_out, selected
from pytest_llmgen._java.write import files
from pytest_llmgen._java.write.verify import class_name


def open_codebase(
    settings: Settings, changes: Changes | None, environment: Mapping[str, str]
) -> "JavaCodebase":
    """Of a module by itself."""
    refuse_options(settings)
    return JavaCodebase(settings, changes, environment)


def refuse_options(settings: Settings) -> None:
    for_python = {
        f"--llmgen-mode={settings.mode}": MODES[settings.mode].checks_docs,
        f"--llmgen-style={settings.style}": settings.style == "unittest",
        "--llmgen-join": settings.join,
        "--llmgen-refresh": settings.refresh,
        "--llmgen-coverage": settings.coverage_file is not None,
    }
    for option in (option for option, is_given in for_python.items() if is_given):
        raise SettingsError(f"{option} is for Python only, and the source is Java. Leave it out.")
    if not settings.out.is_relative_to(settings.root):
        raise SettingsError(f"--llmgen-out: for Java it must lie within the project, {settings.root}.")


class JavaCodebase:
    """It is asked for one of `survey`, `survivors` and `prove`. Each builds it and runs its tests."""

    def __init__(
        self,
        settings: Settings,
        changes: Changes | None,
        environment: Mapping[str, str],
        build: Build | None = None,
    ) -> None:
        """With a `build`, which it shares with other modules, a target may be one of theirs."""
        self._settings = settings
        index = JavaIndex(settings.root, settings.sources, without=settings.out)
        self.patterns = [each for each in settings.targets if build is None or _matches(index, each)]
        self.methods = (
            selected(index, self.patterns, changes) if self.patterns or not settings.targets else []
        )
        self._left_out = left_out(index, self.patterns)
        self.project = Project(settings, index, environment, build)
        self._runner = Runner(self.project, confined=False, held_back=())
        self.probes: Probes | None = None
        self.advice: list[str] = []
        """About the new tests."""
        self._hits: set[str] = set()
        self._suite_runs: dict[str, Run] = {}

    def survey(self) -> Survey:
        problems = tuple(self.project.index.problems)
        # A test of a method that is gone keeps the project from compiling, so pruning builds nothing.
        if self._settings.prune or not self.project.index.files:
            return Survey((), {}, problems=problems)
        try:
            self.project.build()
        except SettingsError as error:
            if not self._settings.dry_run or self._settings.check:
                raise
            # A context can be shown from the source alone.
            whole = (self._target(m, frozenset([f"{m.path}:{m.first_line}"])) for m in self.methods)
            note = f"Every method counts as untested, since {error}"
            return Survey(tuple(whole), {}, problems=problems, notes=(note,))
        probes = self.probes = Probes(self.project)
        notes = self._run_suite()
        reached, ran = probes.reached(self._hits), probes.ran(self._hits)
        targets = [self._target(m, frozenset(probes.of[m.name] - reached)) for m in self.methods]
        if MODES[self._settings.mode].fills_gaps:
            gaps = tuple(target for target in targets if target.goals)
        else:
            gaps = tuple(target for target in targets if probes.of[target.name])
        coverage = self.measure()
        unbuilt = {m.path for m in self.methods if m.path not in coverage}
        problems += tuple(
            Problem(path, "the build makes no class with line numbers of it") for path in sorted(unbuilt)
        )
        never_run = frozenset(t.name for t in gaps if t.name not in ran and not t.skip_reason)
        return Survey(gaps, coverage, never_run, problems=problems, notes=notes)

    @contextlib.contextmanager
    def language(self) -> Iterator[JavaLanguage]:
        with contextlib.closing(JavaLanguage(self.project, self.probes, self._suite_runs)) as language:
            yield language

    def run_new_tests(self, tests: Sequence[KeptTest]) -> Mapping[str, str]:
        """Unconfined and from the files on disk, as the project's own build will run them."""
        failures = {}
        folder = self.project.folder / "written"
        classes = {}
        for file in dict.fromkeys(test.nodeid.partition("::")[0] for test in tests):
            path = self._settings.root / file
            source = files.read(path)
            for _, line, message in self.project.tools.ask("compile", path.stem, source, folder)["errors"]:
                raise StorageError(f"{file}:{line} does not compile: {one_line(message)}")
            classes[file] = class_name(path, source)
        self.advice = self._unseen_by_the_build(list(classes.values()))
        for test in tests:
            file, _, name = test.nodeid.partition("::")
            run = self._runner.run(
                [folder], [selector(classes[file], name)], seconds=self._settings.trial_seconds
            )
            if run.failure:
                failures[test.nodeid] = run.failure.detail or run.failure.reason.value
            else:
                self._hits |= run.hits
        return failures

    def measure(self) -> Mapping[str, FileCoverage]:
        return self.probes.measure(self._hits) if self.probes else {}

    def survivors(self) -> Survivors:
        self.project.build()
        probes = Probes(self.project)
        mutants = Mutants(self.project, probes)
        self._run_suite()
        with contextlib.closing(Suite(self.project, probes, mutants, self._suite_runs)) as suite:
            all_mutants = [mutant for method in self.methods for mutant in mutants.of(method.name)]
            tried = list(filter(suite.runs, all_mutants))
            alive = list(filter(suite.lets_live, tried))
            unusable = list(dict.fromkeys(suite.unusable))
        may_kill = unusable if alive else []
        hits = {hit for selector in may_kill for hit in self._runner.run([], [selector]).hits}
        their_lines = probes.reached(frozenset(hits))
        return Survivors(
            killed=len(tried) - len(alive),
            alive=tuple(mutants.described(each) for each in alive if each.line_goal not in their_lines),
            not_run=len(all_mutants) - len(tried),
            unusable_tests=tuple(map(self._nodeid, unusable)),
            undecided=tuple(mutants.described(each) for each in alive if each.line_goal in their_lines),
        )

    def has_source(self, file: Path) -> bool:
        sources = self._settings.sources
        return any(map(file.is_relative_to, sources)) and not file.is_relative_to(self._settings.out)

    def prove(self, wanted: Mapping[Path, Sequence[str]]) -> list[Judgement]:
        """By file: the names of tests, or an empty one for all. These tests never run unconfined."""
        project, named = self.project, [JUnitFile(path) for path in wanted]
        project.build(suspects=wanted)
        named = [file for file in named if any(map(file.path.is_relative_to, project.test_roots))]
        probes = Probes(project, [file.source_name for file in named])
        mutants = Mutants(project, probes)
        with contextlib.closing(Judge(project, probes, mutants)) as judge:
            tests = [test for file in named for test in judge.tests_in(file, wanted[file.path])]
            if not tests:
                return []
            held_back = [test.selector for test in tests if test.selector]
            whole = {test.file.class_name for test in tests if test.fault or "" in wanted[test.file.path]}
            self._runner = Runner(project, confined=False, held_back=held_back)
            self._run_suite(without=whole)
            with contextlib.closing(Suite(project, probes, mutants, self._suite_runs, held_back)) as rest:
                return judge.judge(tests, probes.reached(self._hits), rest)

    def rest(self) -> None:
        """Ends its JVMs. They start again when they are needed."""
        self._runner.close()
        self.project.rest()

    def close(self) -> None:
        self._runner.close()
        self.project.close()

    def _nodeid(self, selector: str) -> str:
        """The selector itself, where no file has its class's name."""
        name = f"{selector.partition('#')[0].partition('$')[0].replace('.', '/')}.java"
        for path in (root / name for root in self.project.test_roots if (root / name).is_file()):
            return f"{self._shown(path)}::{JUnitFile(path).name_of(selector) or ''}".removesuffix("::")
        return selector

    def _shown(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._settings.root)).as_posix()

    def _unseen_by_the_build(self, classes: Sequence[str]) -> list[str]:
        built, out = self.project.built, self._settings.out.resolve()
        if built.test_sources and not any(out.is_relative_to(each.resolve()) for each in built.test_sources):
            fix = f"--llmgen-out={self._shown(built.test_sources[0])}"
            return [
                f"Your build does not compile {self._shown(out)}. Move the tests, and pass {fix} from now on."
            ]
        if built.task.tags:
            return ["Your build runs only tests with certain tags or categories, and the new ones have none."]
        unrun = [name for name in classes if not built.task.runs_class(name)]
        return [f"Your build will not run {unrun[0]}. Include *Generated*Test in its tests."] if unrun else []

    def _target(self, method: Method, goals: frozenset[Goal]) -> Target:
        is_hidden = method.private and not self.project.index.callers(method)
        reason = (
            "it is private, and no visible method of its file calls it"
            if is_hidden
            else self._left_out.get(method.name)
        )
        place = (method.path, method.first_line, method.last_line)
        return Target(method.name, *place, method.fingerprint, method.private, goals, reason)

    def _run_suite(self, without: Collection[str] = ()) -> tuple[str, ...]:
        """The classes that the build would run, each on its own, so that one cannot end the others."""
        built = self.project.built
        names = sorted(
            ".".join(file.relative_to(folder).with_suffix("").parts)
            for folder in (built.test_classes, *built.other_test_classes)
            for file in folder.rglob("*.class")
            if file.stem.isidentifier()  # not a nested class, or `module-info`
        )
        runs = self._suite_runs = {
            name: self._runner.run([], [name])
            for name in names
            if name not in without and built.task.runs_class(name)
        }
        self._hits = {hit for run in runs.values() for hit in run.hits}
        notes = [
            f"{name} ends the JVM, so what it covers counts as a gap."
            for name, run in runs.items()
            if run.stopped
        ]
        failed = [
            f"{name}.{result.name}"
            for name, run in runs.items()
            for result in run.results
            if result.status == "failed"
        ]
        if failed:
            notes.append(
                f"Of the project's own JUnit tests, {len(failed)} failed here, the first being {failed[0]}."
            )
        return tuple(notes)


def _matches(index: JavaIndex, pattern: str) -> bool:
    try:
        selected(index, [pattern], None)
    except SettingsError:
        return False
    return True
