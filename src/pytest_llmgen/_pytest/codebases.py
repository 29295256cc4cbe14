"""A Codebase as a pytest session hosts it. Only this module knows which languages there are."""

import contextlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import FileCoverage, KeptTest, Problem
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.codebase import Codebase, Survey
from pytest_llmgen._engine.language import Language
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._pytest.history import History
from pytest_llmgen._pytest.late import LateItems
from pytest_llmgen._pytest.python_codebase import PythonCodebase
from pytest_llmgen._pytest.reading import PythonProject
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._pytest.xdist.executor import XdistExecutor
from pytest_llmgen._python.source.index import SourceIndex

if TYPE_CHECKING:
    from pytest_llmgen._java.modules import Modules

_JAVA_EXTRA = ("tree_sitter_java",)


class Hosted(Codebase, Protocol):
    """`run_new_tests` also reports the tests as items of the session."""

    @property
    def index(self) -> SourceIndex | None: ...

    @property
    def uses_pytest_suite(self) -> bool:
        """Whether its gaps come from the tests that pytest runs."""

    def names_that_reach(self) -> frozenset[str] | None:
        """A test that can run the selected code mentions one of these. None where any test may."""

    def has_news(self, ledger: Ledger) -> bool:
        """Whether it is already clear that selected code has not been tried as it is now."""

    def unchecked(self) -> Sequence[Problem]:
        """After the survey of a check: the selected code that it cannot call tested or untested."""

    def python_project(self) -> PythonProject | None:
        """After the survey."""

    def turn_to(self, out: Path) -> None:
        """From now on, `language` and what follows it are about this one of the output folders."""

    def warm(self) -> None:
        """Begin what the open Language will need, without waiting for it."""

    def writing(self) -> AbstractContextManager[object]:
        """Encloses the writing and running of new tests."""

    def advice(self) -> Sequence[str]:
        """What the user should know about the tests that were written."""


def open_codebase(
    start: Start, settings: Settings, history: History, late: LateItems, executor: XdistExecutor
) -> Hosted:
    """Before any test runs, so that a wrong target or reference is a usage error."""
    # The ini key says nothing about a run without a diff.
    wants_no_change = settings.fail_on_changes and (
        settings.diff or start.config.option.llmgen_fail_on_changes
    )
    if wants_no_change and (not settings.diff or start.sources.java is not None):
        raise SettingsError("--llmgen-fail-on-changes compares Python code, and needs --llmgen-diff=REF")
    if start.sources.java is None:
        return PythonCodebase(start, settings, history, late, executor)
    if not all(map(find_spec, _JAVA_EXTRA)):
        raise SettingsError(
            "Java needs the `java` extra: run `pip install '.[java]'` in pytest-llmgen's folder"
        )
    from pytest_llmgen._java.modules import Modules

    modules = Modules(settings, start.environment)
    start.config.add_cleanup(modules.close)
    return _Java(modules, late)


class _Java:
    """It has its own test runner."""

    index = None
    uses_pytest_suite = False

    def __init__(self, codebase: "Modules", late: LateItems) -> None:
        self._codebase, self._late = codebase, late
        self._unchecked: list[Problem] = []

    def survey(self) -> Survey:
        survey = self._codebase.survey()
        diff = self._codebase.diff
        folders = [Problem(*entry) for entry in diff.unseen.items()] if diff else []
        # A problem is about a file, or about a whole module.
        self._unchecked = [
            each
            for each in survey.problems
            if not diff or any(Path(path).is_relative_to(each.path) for path in diff.before)
        ]
        self._unchecked += folders
        return replace(survey, problems=(*survey.problems, *folders))

    def unchecked(self) -> Sequence[Problem]:
        return self._unchecked

    def language(self) -> AbstractContextManager[Language]:
        return self._codebase.language()

    def run_new_tests(self, tests: Sequence[KeptTest]) -> Mapping[str, str]:
        failures = self._codebase.run_new_tests(tests)
        self._late.report_passed([test.nodeid for test in tests if test.nodeid not in failures])
        return failures

    def measure(self) -> Mapping[str, FileCoverage]:
        return self._codebase.measure()

    def names_that_reach(self) -> None:
        return None

    def has_news(self, ledger: Ledger) -> bool:
        return False

    def python_project(self) -> None:
        return None

    def turn_to(self, out: Path) -> None:
        self._codebase.turn_to(out)

    def warm(self) -> None:
        pass

    def writing(self) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def advice(self) -> Sequence[str]:
        return self._codebase.advice()
