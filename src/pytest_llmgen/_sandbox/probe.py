"""Finds what would keep any test from passing: a module that cannot be imported, or a fixture."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._sandbox.outside import Outside
from pytest_llmgen._sandbox.protocol import Job, Sandbox, Trial

if TYPE_CHECKING:
    from pytest_llmgen._sandbox.session import PytestSandbox

_MAX_DETAIL = 300
_VARYING = re.compile(r"0x[0-9a-fA-F]{6,}|[^\s'\"]*llmgen-\w{8}[^\s'\"]*")


def one_line(error: BaseException) -> str:
    """The error without addresses and temporary paths, which differ from run to run."""
    try:
        message = str(error).strip().partition("\n")[0]
    except Exception:
        message = ""
    return _VARYING.sub("...", f"{type(error).__name__}: {message}".removesuffix(": "))[:_MAX_DETAIL]


@dataclass(frozen=True)
class _Probe:
    modules: tuple[str, ...]

    def prepare(self) -> None:
        pass

    def run(self, sandbox: Sandbox) -> Iterator[str | None]:
        for module in self.modules:
            try:
                cast("PytestSandbox", sandbox).load(partial(importlib.import_module, module))
            except BaseException as error:  # after a fault, what is yielded is dropped
                _forget_orphans(module.partition(".")[0])
                yield one_line(error) + Outside.installed().substitute.advice()
            else:
                yield None


def _forget_orphans(top: str) -> None:
    """What a package had imported before it failed would seem importable without it."""
    for name in sorted(name for name in sys.modules if name.startswith(f"{top}.")):
        if name.rpartition(".")[0] not in sys.modules:
            del sys.modules[name]


def probe_imports(
    modules: Sequence[str], run: Callable[[Job[str | None]], Trial[str | None]]
) -> dict[str, str]:
    reasons: list[str | None] = []
    while len(reasons) < len(modules):
        trial = run(_Probe(tuple(modules[len(reasons) :])))
        reasons += trial.results
        if trial.fault:
            reasons.append(trial.fault.detail)
    return {module: reason for module, reason in zip(modules, reasons, strict=False) if reason}


@dataclass(frozen=True)
class Control:
    """Runs a test that does nothing. Yields why it does not pass, or None."""

    def prepare(self) -> None:
        pass

    def run(self, sandbox: Sandbox) -> Iterator[Rejected | None]:
        for item in sandbox.collect(cast("PytestSandbox", sandbox).control_source())[:1]:
            run = sandbox.run(item)
            failed = run.error and Rejected(Rejection.FAILED, one_line(run.error))
            yield run.violation or failed or None
