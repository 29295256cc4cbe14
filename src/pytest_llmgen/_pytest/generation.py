"""From the gaps to new tests that have run in this session, in whichever language."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_llmgen._core.errors import LlmgenError, SettingsError
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import KeptTest, Rejected, Request, Status, Stop, Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.codebase import Survey
from pytest_llmgen._engine.context import ContextProvider
from pytest_llmgen._engine.intent import Comparer
from pytest_llmgen._engine.language import Language
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._engine.run import Engine
from pytest_llmgen._engine.work import Executor
from pytest_llmgen._pytest import packages
from pytest_llmgen._pytest.codebases import Hosted
from pytest_llmgen._pytest.console import Console
from pytest_llmgen._pytest.guards import own_work, sigterm_as_interrupt
from pytest_llmgen._pytest.hooks import Hooks
from pytest_llmgen._pytest.proposer import Proposer
from pytest_llmgen._pytest.reading import JavaProject, Reader, Reading
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._report import wording
from pytest_llmgen._report.as_patch import contents_of, snapshot
from pytest_llmgen._report.record import Measured, Report, Withdrawn

if TYPE_CHECKING:
    from pytest_llmgen._retrieval.augmenting import Retrieval

_RETRIEVAL_INDEX = "index.sqlite3"


class Generation:
    """Made before any test runs, so that wrong settings are found then. `report` is always up to date."""

    def __init__(self, start: Start, settings: Settings, console: Console, executor: Executor) -> None:
        self._executor = executor
        self._start, self._settings, self._console = start, settings, console
        self._hooks = Hooks(start.config)
        self._proposer = Proposer(start, settings, self._hooks, console)
        self._retrieval = _open_retrieval(settings) if self._proposer.is_needed else None
        if self._retrieval:
            start.config.add_cleanup(self._retrieval.close)
        self._review = _open_review(console, at_terminal=start.at_terminal) if settings.review else None
        self._wants_patch = any(path.suffix.lower() == ".patch" for path in settings.reports)
        self.report = Report(
            settings.root,
            self._proposer.name,
            settings.dry_run,
            mode=settings.mode,
            outs=tuple(settings.outs),
            originals=snapshot(*settings.outs) if self._wants_patch else {},
        )

    def tell(self, **facts: Any) -> None:
        self.report = replace(self.report, **facts)

    def note(self, *texts: str) -> None:
        self.tell(notes=(*self.report.notes, *texts))

    def fail(self, message: str) -> None:
        self.tell(outcome=replace(self.report.outcome, error=message))

    def refuse(self, message: str) -> None:
        self.tell(refusal=message)

    def may_change(self, files: Sequence[Path]) -> None:
        """A patch must also show what happens to the user's files that we join."""
        if self._wants_patch:
            self.tell(originals={**contents_of(files), **self.report.originals})

    def anticipate(self, codebase: Hosted, ledgers: Sequence[Ledger]) -> None:
        """Load the model's client while the user's tests are collected and run."""
        if self._retrieval:
            self._retrieval.use_source(codebase.index)
        if all(map(codebase.has_news, ledgers)) and not self._settings.dry_run:
            self._proposer.start_early()

    def run(self, codebase: Hosted) -> None:
        with self._guarded():
            self._run(codebase)

    def read(self, codebase: Hosted, reader: Reader, failed: Sequence[str]) -> None:
        """In place of `run`."""
        with self._guarded(), self._own_work():
            java = JavaProject(self._settings, self._start.environment) if self._start.sources.java else None
            survey = Survey((), {}) if java and not reader.builds_java else codebase.survey()
            survey = replace(survey, targets=tuple(self._hooks.targets(survey.targets)))
            requests = self._first_requests(codebase, survey) if reader.wants_requests else ()
            notes = (*self.report.notes, *survey.notes)
            python = codebase.python_project()
            reader.reading = Reading(
                self._settings.root, survey, notes, tuple(failed), python, requests, java
            )

    def _first_requests(self, codebase: Hosted, survey: Survey) -> tuple[tuple[Target, Request | None], ...]:
        requests: list[tuple[Target, Request | None]] = []
        for out in self._settings.outs:
            if targets := [each for each in survey.targets if self._settings.out_for(each.path) == out]:
                codebase.turn_to(out)
                with codebase.language() as language:
                    engine = self._engine(language, asking=False)
                    requests += [
                        (each, None if each.skip_reason else engine.first_request(each)) for each in targets
                    ]
        return tuple(requests)

    def find_orphans(self, codebase: Hosted) -> None:
        """For a run that generates nothing, perhaps since an orphan's import has broken its file."""
        with self._guarded(), self._own_work(), codebase.language() as language:
            orphans = self._engine(language, asking=False).plan(()).orphans
            self.tell(outcome=replace(self.report.outcome, orphans=orphans))

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            with sigterm_as_interrupt(), contextlib.chdir(self._start.config.invocation_params.dir):
                yield
        except KeyboardInterrupt:
            self.tell(outcome=replace(self.report.outcome, stopped=Stop.INTERRUPTED))
        except LlmgenError as error:
            self.fail(str(error))
        except OSError as error:
            self.fail(f"{error.filename or 'a system call failed'}: {error.strerror or error}")
        finally:
            self._console.erase_progress()
            documents = self._retrieval.documents if self._retrieval else ()
            self.tell(seconds=time.monotonic() - began, model=self._proposer.name, documents=documents)

    def _run(self, codebase: Hosted) -> None:
        settings = self._settings
        with self._own_work():
            targets = self._survey(codebase)
        if settings.check and not settings.fail_on_changes:
            return
        for out in settings.outs:
            earlier, began = self.report, time.monotonic()
            self.report = packages.blank(earlier)
            try:
                codebase.turn_to(out)
                self._run_folder(codebase, [each for each in targets if settings.out_for(each.path) == out])
                left = packages.after_spending(
                    self._proposer.settings, self.report.outcome, time.monotonic() - began
                )
            finally:
                self.report = packages.joined(earlier, self.report)
            later = settings.outs[settings.outs.index(out) + 1 :]
            if not later or self.report.outcome.stopped or self.report.outcome.error:
                return
            self._proposer.close()
            self._proposer = Proposer(
                self._start, replace(left, model=settings.model, out=later[0]), self._hooks, self._console
            )

    def _run_folder(self, codebase: Hosted, targets: Sequence[Target]) -> None:
        with contextlib.ExitStack() as stack:
            with self._own_work():
                language = stack.enter_context(codebase.language())
                if self._settings.check or self._settings.dry_run:
                    self.tell(comparison=self._engine(language, asking=False).compare())
                if self._settings.check:
                    return
                if self._settings.dry_run:
                    self._plan(language, targets)
                    return
                engine = self._prepare(codebase, language, targets)
                stack.enter_context(codebase.writing())
                self.tell(outcome=engine.run(targets), comparison=engine.comparison)
                self._proposer.close()
            if self.report.outcome.tests:
                self.tell(coverage=replace(self.report.coverage, after=None))
                if self.report.outcome.stopped is not Stop.INTERRUPTED:
                    self._run_new_tests(codebase, engine)
        if self.report.outcome.tests:
            self.note(*codebase.advice())

    def _survey(self, codebase: Hosted) -> list[Target]:
        survey = codebase.survey()
        targets = self._hooks.targets(survey.targets)
        self.tell(source_problems=survey.problems)
        self.note(*survey.notes)
        # During upkeep the generated tests have not run yet, so the figure would mislead.
        if not (self._settings.refresh or self._settings.prune):
            coverage = survey.coverage or None  # native code, or a diff without a function
            if MODES[self._settings.mode].precedes_code:
                coverage = None  # any call covers a stub
            self.tell(coverage=Measured(coverage, coverage, survey.branch), gaps=tuple(targets))
        if self._settings.check:
            names = (target.name for target in targets if not target.skip_reason)
            self.tell(untested=tuple(name for name in names if name in survey.never_run))
            if unchecked := codebase.unchecked():
                self.fail(wording.unchecked(unchecked))
        return targets

    def _plan(self, language: Language, targets: Sequence[Target]) -> None:
        engine = self._engine(language, asking=False)
        self.tell(outcome=engine.plan(targets), estimate=engine.estimate(targets))

    def _prepare(self, codebase: Hosted, language: Language, targets: Sequence[Target]) -> Engine:
        """Loading a model takes seconds, and a run with nothing to ask does without."""
        engine = self._engine(language, asking=False)
        if any(target.status is Status.PLANNED for target in engine.plan(targets).targets):
            codebase.warm()
        elif not (isinstance(language, Comparer) and language.has_edits):
            return engine
        self.note(*self._proposer.get_ready(lambda: engine.estimate(targets)))
        return self._engine(language, asking=True)

    def _engine(self, language: Language, *, asking: bool) -> Engine:
        proposer = self._proposer
        prompts = proposer.prompts(self._retrieval.identity if self._retrieval else "")
        replies = proposer.replies() if asking else None
        providers: list[ContextProvider] = (
            [self._retrieval, self._hooks] if self._retrieval else [self._hooks]
        )
        return Engine(
            proposer.settings,
            language,
            prompts,
            proposer.model,
            replies,
            self._console,
            self._gate,
            providers=providers,
            executor=self._executor,
        )

    def _gate(self, test: KeptTest) -> Rejected | None:
        return self._hooks.veto(test) or (self._review(test) if self._review else None)

    def _run_new_tests(self, codebase: Hosted, engine: Engine) -> None:
        self._console.clear()
        tests = self.report.outcome.tests
        failures = dict(codebase.run_new_tests(tests))
        red = [test.nodeid for test in tests if test.may_fail and failures.pop(test.nodeid, None) is not None]
        self.tell(red=tuple(red))
        with self._own_work():
            if failures:
                self.tell(
                    outcome=engine.withdraw(self.report.outcome, list(failures)),
                    withdrawn=tuple(Withdrawn(*failure) for failure in failures.items()),
                )
            after = self.report.coverage.before
            if self.report.outcome.tests and not MODES[self._settings.mode].precedes_code:
                after = codebase.measure() or None
                if failures:
                    self.note("This session's coverage also counts what the withdrawn tests reached.")
            self.tell(coverage=replace(self.report.coverage, after=after))

    def _own_work(self) -> contextlib.AbstractContextManager[None]:
        return own_work(self._start.measurement)


def _open_retrieval(settings: Settings) -> "Retrieval | None":
    asked_for = settings.retrieval or settings.documents
    if settings.retrieval == "off" or not (asked_for or (settings.cache / _RETRIEVAL_INDEX).is_file()):
        return None
    from pytest_llmgen._retrieval.augmenting import Retrieval

    return Retrieval(settings)


def _open_review(console: Console, *, at_terminal: bool) -> Callable[[KeptTest], Rejected | None]:
    if not at_terminal:
        raise SettingsError("--llmgen-review needs a terminal; elsewhere, read --llmgen-report=new.patch")
    from pytest_llmgen._pytest.review import Review

    return Review(console)
