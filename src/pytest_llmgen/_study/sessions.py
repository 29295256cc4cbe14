"""Runs one cell: `pytest --llmgen` in a scratch copy, with none of the subject's own tests."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._engine.asking import NONE_SUCCEEDED
from pytest_llmgen._study.plan import Cell, Plan
from pytest_llmgen._study.records import ORDER_VARIABLE, OVER_BUDGET, Budget, Exchange, Order
from pytest_llmgen._study.store import Shelf
from pytest_llmgen._study.subject import CACHE

_OUTPUT_LINES_SHOWN = 15


class BudgetSpent(LlmgenError):
    """Its message is the key of the study file."""


@dataclass(frozen=True)
class Generated:
    exchanges: list[Exchange]
    """A function's first reply comes before its later ones."""
    files: list[str]
    """The text of the tests that the loop kept."""
    findings: int
    seconds: float


class Sessions:
    """`run` may be called from many threads."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self._plan, self._budget = plan, budget
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    def run(self, cell: Cell) -> Generated:
        plan, subject = self._plan, cell.subject
        with subject.scratch_copy() as copy:
            report_file, transcript = copy.parent / "report.json", copy.parent / "transcript"
            transcript.mkdir()
            if cell.setting.retrieval != "off":
                (copy / CACHE).mkdir()
                shutil.copy(subject.index_file, copy / CACHE)
            order = Order(
                cell.setting.model,
                cell.repeat,
                plan.study.reply_tokens,
                self._budget,
                plan.folder,
                plan.results,
                transcript,
            )
            began = time.monotonic()
            output = self._pytest(cell, copy, report_file, order)
            seconds = time.monotonic() - began
            if (transcript / OVER_BUDGET).exists():
                raise BudgetSpent((transcript / OVER_BUDGET).read_text())
            report = json.loads(report_file.read_bytes()) if report_file.exists() else None
            if why := _failure(report, output):
                raise LlmgenError(f"{subject.title}, {plan.study.title_of(cell.setting)}: {why}")
            assert report
            written = map(Shelf(transcript, Exchange).get, itertools.count())
            exchanges = [exchange for exchange in itertools.takewhile(bool, written) if exchange]
            return Generated(
                exchanges,
                [(copy / path).read_text(encoding="utf-8-sig") for path in report["files"]],
                len(report["findings"]),
                seconds + sum(exchange.seconds for exchange in exchanges if exchange.replayed),
            )

    def stop(self) -> None:
        """End the sessions that are running, and start no other."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                process.terminate()

    def _pytest(self, cell: Cell, copy: Path, report: Path, order: Order) -> str:
        subject = cell.subject
        options = self._plan.options(cell.setting)
        options |= {
            "source": str(subject.source),
            "out": str(subject.out),
            "cache": CACHE,
            "report": str(report),
        }
        # The only path to collect is the empty output folder.
        command = [sys.executable, "-m", "pytest", str(subject.out), f"--rootdir={copy}", "-q", "--llmgen"]
        command += [f"--llmgen-{name}={value}" for name, value in options.items()]
        path = [*subject.import_roots(copy), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
        if cell.setting.model.name != "none":
            # No provider has this name, so nothing can be sent past the plugin and its budget.
            command += ["-p", "pytest_llmgen._study.cell_plugin", "--llmgen-model=study"]
            environment[ORDER_VARIABLE] = TypeAdapter(Order).dump_json(order).decode()
        with self._lock:
            if self._stopped:
                raise LlmgenError("the study was stopped")
            process = subprocess.Popen(
                command,
                cwd=copy,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            self._running.add(process)
        output, _ = process.communicate()
        with self._lock:
            self._running.remove(process)
        return output.decode(errors="replace")


def _failure(report: dict[str, object] | None, output: str) -> object:
    if report is None:
        return "pytest ended without a report:\n" + "\n".join(
            output.strip().splitlines()[-_OUTPUT_LINES_SHOWN:]
        )
    if report["dry_run"]:
        return "its configuration sets llmgen_dry_run"
    # The study has the failed requests in its transcript. It counts them, and goes on to the next cell.
    error = None if str(report["error"]).startswith(NONE_SUCCEEDED) else report["error"]
    return error or report["refused"] or (report["stopped"] == "interrupted" and "interrupted")
