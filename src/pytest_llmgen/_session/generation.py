"""From the gaps to new tests that have run in this session."""

import contextlib
import gc
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from pytest_llmgen._domain import FileCoverage, Problem, Status, Stop, Target
from pytest_llmgen._engine.model import Model
from pytest_llmgen._engine.run import Engine
from pytest_llmgen._errors import LlmgenError
from pytest_llmgen._llm.cache import ReplyCache
from pytest_llmgen._llm.factory import open_model
from pytest_llmgen._llm.prompts import Prompter
from pytest_llmgen._python.gaps import Gaps, select
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._python.language import PythonLanguage
from pytest_llmgen._report.record import Measured, Report, Withdrawn
from pytest_llmgen._report.requests import REQUESTS_FILE, write_requests
from pytest_llmgen._report.text import counted, spending
from pytest_llmgen._session import arguments, models
from pytest_llmgen._session.configuration import configured_test_paths
from pytest_llmgen._session.console import Console
from pytest_llmgen._session.guards import sigterm_as_interrupt, without_warnings
from pytest_llmgen._session.history import History
from pytest_llmgen._session.imports import Importability
from pytest_llmgen._session.late import LateItems
from pytest_llmgen._session.start import Start
from pytest_llmgen._session.suite import describe_suite
from pytest_llmgen._trial.protocol import Launch

# With these, a trial worker would write data files into the user's measurement.
_COVERAGE_VARIABLES = ("COVERAGE_PROCESS_START", "COVERAGE_PROCESS_CONFIG")


class Generation:
    """Made before any test runs, so that wrong settings are found then. `report` is always up to date."""

    def __init__(self, config: pytest.Config, start: Start, console: Console) -> None:
        self._config = config
        self._start = start
        self._console = console
        self._choice = models.choose(start.settings.model, start.environment, at_terminal=start.at_terminal)
        self._settings = start.settings
        self._model: Model | None = None
        self.report = Report(start.settings.root, self._choice.name, start.settings.dry_run)
        config.add_cleanup(self._close_model)
        self._open_model()

    def note(self, text: str) -> None:
        self._tell(notes=(*self.report.notes, text))

    def fail(self, message: str) -> None:
        self._tell(outcome=replace(self.report.outcome, error=message))

    def refuse(self, message: str) -> None:
        self._tell(refusal=message)

    def run(self, session: pytest.Session, index: SourceIndex, history: History, late: LateItems) -> None:
        began = time.monotonic()
        try:
            with sigterm_as_interrupt(), contextlib.chdir(self._config.invocation_params.dir):
                self._run(session, index, history, late)
        except KeyboardInterrupt:
            self._tell(outcome=replace(self.report.outcome, stopped=Stop.INTERRUPTED))
        except LlmgenError as error:
            self.fail(str(error))
        except OSError as error:
            self.fail(f"{error.filename or 'a system call failed'}: {error.strerror or error}")
        finally:
            self._console.clear()
            self._tell(seconds=time.monotonic() - began)

    def _run(self, session: pytest.Session, index: SourceIndex, history: History, late: LateItems) -> None:
        with contextlib.ExitStack() as stack:
            with self._own_work():
                importability = Importability(index, self._start.sys_path_with_conftests)
                targets = self._find_gaps(index, importability)
                suite = describe_suite(late.nearest_folder(session), history)
                language = PythonLanguage(self._settings, index, suite, self._launch(importability))
                stack.callback(self._close, language)
                if self._settings.dry_run:
                    self._plan(language, targets)
                    return
                engine = self._prepare(language, targets)
                conftest = stack.enter_context(importability.conftest(self._settings.out))
                self._tell(outcome=engine.run(targets))
                self._close_model()
            if self.report.outcome.tests:
                self._tell(coverage=replace(self.report.coverage, after=None))
                if self.report.outcome.stopped is not Stop.INTERRUPTED:
                    self._run_new_tests(session, late, engine, index)
        if self.report.outcome.tests:
            self._note_how_they_run(conftest is not None)

    def _find_gaps(self, index: SourceIndex, importability: Importability) -> list[Target]:
        settings, scope = self._settings, self._start.scope
        gaps = Gaps(index, self._start.measurement.snapshot())
        found = gaps.targets(exact=not settings.dry_run, covered_too=settings.mode == "mutants")
        before = self._measured(gaps)
        problems = {}
        targets = []
        for target in select(found, settings.targets, settings.root):
            top = index.module_of(target.path).partition(".")[0]
            if target.path not in before:
                problems[target.path] = f"{scope.owner} does not measure it"
            elif top in importability.elsewhere:
                problems[top] = (
                    f"Python imports it from {importability.elsewhere[top]}, not from this project; "
                    "if that is an installed copy, use `pip install -e .`"
                )
            else:
                targets.append(target)
        self._tell(
            coverage=Measured(before, before, gaps.branch),
            gaps=tuple(targets),
            source_problems=(*index.problems, *(Problem(*problem) for problem in problems.items())),
        )
        if problems and not targets:
            self.refuse("Nothing was generated, since the selected code is not measured.")
            raise LlmgenError("{}: {}".format(*next(iter(problems.items()))))
        if not gaps.branch:
            self.note(f"{scope.owner} measures lines only; with branches, more gaps are found.")
        return targets

    def _measured(self, gaps: Gaps) -> dict[str, FileCoverage]:
        files = gaps.by_file(exact=not self._settings.dry_run)
        root, scope = self._settings.root, self._start.scope
        return {path: file for path, file in files.items() if scope.measures(root / path)}

    def _launch(self, importability: Importability) -> Launch:
        settings, start = self._settings, self._start
        return Launch(
            root=settings.root,
            cwd=self._config.invocation_params.dir,
            args=arguments.pytest_options(self._config, start.parser),
            ini_file=self._config.inipath,
            sys_path=(*map(str, importability.missing_roots), *start.sys_path),
            environment={k: v for k, v in start.environment.items() if k not in _COVERAGE_VARIABLES},
            out=settings.out,
            allow=settings.allow,
            seconds=settings.trial_seconds,
            memory_mb=settings.trial_memory_mb,
            keep_env=settings.keep_env,
        )

    def _plan(self, language: PythonLanguage, targets: Sequence[Target]) -> None:
        engine = self._engine(language)
        if path := os.environ.get(REQUESTS_FILE):
            write_requests(path, targets, engine.first_request)
        else:
            self._tell(outcome=engine.plan(targets), estimate=engine.estimate(targets))

    def _prepare(self, language: PythonLanguage, targets: Sequence[Target]) -> Engine:
        """Loading a model takes seconds, and a run with nothing to ask does without."""
        engine = self._engine(language)
        if not any(target.status is Status.PLANNED for target in engine.plan(targets).targets):
            return engine
        if self._choice.needs_consent and not self._agreed(engine, targets):
            self._choice = models.without_keys()
            self._close_model()
            self._open_model()
        if self._model:
            self._model.start()
            self._settings = models.with_default_budget(self._settings, self._model)
        elif not self._start.settings.model:
            self.note(models.HOW_TO_GET_A_MODEL)
        return self._engine(language)

    def _agreed(self, engine: Engine, targets: Sequence[Target]) -> bool:
        assert self._model
        estimate = engine.estimate(targets)
        budget = models.with_default_budget(self._settings, self._model)
        limit = f"{budget.max_tokens:,} tokens" if budget.max_cost is None else f"${budget.max_cost:g}"
        self._console.say(
            f"llmgen: your environment has a key for {self._model.name}. "
            f"The first round for {counted(estimate.targets, 'function')} is about "
            f"{spending(estimate.usage)}; the run stops at {limit}."
        )
        return self._console.confirm(f"Use that key, and send code to {self._model.destination}?")

    def _run_new_tests(
        self, session: pytest.Session, late: LateItems, engine: Engine, index: SourceIndex
    ) -> None:
        self._console.clear()
        failures = late.run(session, [test.nodeid for test in self.report.outcome.tests])
        with self._own_work():
            if failures:
                self._tell(
                    outcome=engine.withdraw(self.report.outcome, list(failures)),
                    withdrawn=tuple(Withdrawn(*failure) for failure in failures.items()),
                )
            after = self.report.coverage.before
            if self.report.outcome.tests:
                after = self._measured(Gaps(index, self._start.measurement.snapshot()))
                if failures:
                    self.note("This session's coverage also counts what the withdrawn tests reached.")
            self._tell(coverage=replace(self.report.coverage, after=after))

    def _note_how_they_run(self, wrote_conftest: bool) -> None:
        out = self._settings.out
        shown = self.report.relative(out)
        if wrote_conftest:
            self.note(f"{shown}/conftest.py was written too: it lets the tests import your source.")
        test_paths = configured_test_paths(self._config)
        if test_paths and not any(out.is_relative_to(path) for path in test_paths):
            self.note(f"Add {shown} to pytest's testpaths, or a plain `pytest` will not run these tests.")

    def _engine(self, language: PythonLanguage) -> Engine:
        model = self._model
        replies = ReplyCache(self._settings.cache, f"{model.name} at {model.destination}") if model else None
        return Engine(self._settings, language, self._prompter, model, replies, self._console)

    def _open_model(self) -> None:
        self._settings = replace(self._start.settings, model=self._choice.name)
        self._tell(model=self._choice.name)
        self._model = open_model(self._settings)
        self._prompter = Prompter(self._settings, small=bool(self._model and self._model.small))
        models.check_cost_cap(self._settings, self._model)

    def _close_model(self) -> None:
        model, self._model = self._model, None
        if model:
            model.close()

    def _close(self, language: PythonLanguage) -> None:
        with self._own_work():
            language.close()

    @contextlib.contextmanager
    def _own_work(self) -> Iterator[None]:
        with without_warnings(), self._start.measurement.paused():
            yield
            # Else a finaliser of ours could warn during one of the user's tests.
            gc.collect()

    def _tell(self, **facts: Any) -> None:
        self.report = replace(self.report, **facts)
