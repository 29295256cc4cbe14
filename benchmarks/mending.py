"""What is each part of mending worth? A pytest plugin that works on every reply again without each part.

It prints the lines, branches and mutants that the replies' tests then no longer reach or kill.

    python benchmarks/subjects.py SUBJECTS --replies DIR -- -pmending --llmgen-skip=seeds,explore

The table is in each project's llmgen.log.
"""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pytest

from pytest_llmgen._engine.language import Results
from pytest_llmgen._python.language import PythonLanguage
from pytest_llmgen._python.prove.as_written import AsWritten
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.rescue import blocks, mender
from pytest_llmgen._python.rescue.imports import Importer


def nothing(*_: Any, **__: Any) -> None:
    return None


# Each part, with where it is called from and what does nothing in its place.
PARTS: dict[str, tuple[object, Callable[..., Any]]] = {
    "supply": (Importer, nothing),
    "corrected": (Importer, lambda _, node: node),
    "hoist_imports": (mender, lambda _: {}),
    "qualify_pytest": (mender, nothing),
    "flatten": (blocks, lambda *_: []),
    "drop_marks": (mender, nothing),
    "tidy": (mender, nothing),
    "expand": (mender, lambda test, _: [test]),
    "simplify_checks": (mender, nothing),
    "split": (mender, lambda test, **_: [test]),
    "replace_mocker": (mender, nothing),
    "fit_async": (mender, lambda test, _: test),
    "mend": (mender.Mender, lambda *_, **__: mender.Mended((), ())),
}

_from_reply = PythonLanguage.from_reply
_thread = threading.local()
_gains: dict[str, set[str]] = defaultdict(set)
_tests: dict[str, set[str]] = defaultdict(set)


def make_optional(name: str, holder: object, stand_in: Callable[..., Any]) -> None:
    real = getattr(holder, name)

    def either(*arguments: Any, **keywords: Any) -> Any:
        return (stand_in if getattr(_thread, "left_out", "") == name else real)(*arguments, **keywords)

    setattr(holder, name, either)


def remember_trials(examiner: Any) -> None:
    """Most candidates are the same with and without a part."""
    real, known = examiner.examine, {}

    def examine(self: object, candidate: Any, *rest: Any) -> Results:
        if candidate not in known:
            known[candidate] = real(self, candidate, *rest)
        return known[candidate]

    examiner.examine = examine


def from_reply(*arguments: Any) -> Results:
    for name in (*PARTS, ""):
        _thread.left_out = name
        results = _from_reply(*arguments)
        _gains[name].update(*(test.goals | test.kills for test in results.tests))
        _tests[name].update(test.key for test in results.tests)
    return results


def pytest_configure() -> None:
    for name, (holder, stand_in) in PARTS.items():
        make_optional(name, holder, stand_in)
    remember_trials(Examiner)
    remember_trials(AsWritten)
    PythonLanguage.from_reply = from_reply  # type: ignore[method-assign]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    whole = _gains[""]
    terminalreporter.write_line(f"| without | goals lost, of {len(whole)} | gained | tests that differ |")
    for name in PARTS:
        cells = (name, len(whole - _gains[name]), len(_gains[name] - whole), len(_tests[""] - _tests[name]))
        terminalreporter.write_line("| " + " | ".join(map(str, cells)) + " |")
