"""A Java project before and after the engine's work: its own tests, their gaps, and the new tests."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence

from pytest_llmgen._core.errors import SettingsError, StorageError
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import FileCoverage, Goal, KeptTest, Problem, Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.codebase import Changes, Survey
from pytest_llmgen._java.language import JavaLanguage
from pytest_llmgen._java.prove.runner import Run, Runner
from pytest_llmgen._java.prove.trials import selector
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.index import JavaIndex, Method, java_files, read
from pytest_llmgen._java.source.project import Project, one_line
from pytest_llmgen._java.source.selecting import left_out, selected
from pytest_llmgen._java.write import files
from pytest_llmgen._java.write.verify import class_name

_SUREFIRE_NAMES = re.compile(r"Test.*|.*(Tests?|TestCase)")


def open_codebase(
    settings: Settings, changes: Changes | None, environment: Mapping[str, str]
) -> "JavaCodebase":
    """Whatever can be refused is refused here, before anything is built."""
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
    return JavaCodebase(settings, changes, environment)


class JavaCodebase:
    def __init__(self, settings: Settings, changes: Changes | None, environment: Mapping[str, str]) -> None:
        self._settings = settings
        index = JavaIndex(settings.root, settings.sources, without=settings.out)
        self._methods = selected(index, settings.targets, changes)
        self._left_out = left_out(index, settings.targets)
        self.project = Project(settings, index, environment)
        self._runner = Runner(self.project, confined=False)
        self.probes: Probes | None = None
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
            whole = (self._target(m, frozenset([f"{m.path}:{m.first_line}"])) for m in self._methods)
            note = f"Every method counts as untested, since {error}"
            return Survey(tuple(whole), {}, problems=problems, notes=(note,))
        probes = self.probes = Probes(self.project)
        notes = self._run_suite()
        reached, ran = probes.reached(self._hits), probes.ran(self._hits)
        targets = [self._target(m, frozenset(probes.of[m.name] - reached)) for m in self._methods]
        if MODES[self._settings.mode].fills_gaps:
            gaps = tuple(target for target in targets if target.goals)
        else:
            gaps = tuple(target for target in targets if probes.of[target.name])
        coverage = self.measure()
        unbuilt = {m.path for m in self._methods if m.path not in coverage}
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

    def close(self) -> None:
        self._runner.close()
        self.project.close()

    def _target(self, method: Method, goals: frozenset[Goal]) -> Target:
        is_hidden = method.private and not self.project.index.callers(method)
        reason = (
            "it is private, and no visible method of its file calls it"
            if is_hidden
            else self._left_out.get(method.name)
        )
        place = (method.path, method.first_line, method.last_line)
        return Target(method.name, *place, method.fingerprint, method.private, goals, reason)

    def _run_suite(self) -> tuple[str, ...]:
        """The classes that Surefire runs by default, each on its own, so that one cannot end the others."""
        runs = self._suite_runs = {
            name: self._runner.run([], [name])
            for file in java_files(self.project.test_roots)
            if _SUREFIRE_NAMES.fullmatch(file.stem) and (name := class_name(file, read(file)))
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
