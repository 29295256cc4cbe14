"""Tries the calls that are made up for a function."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_llmgen._engine.language import Results
from pytest_llmgen._python.explore.seeds.signature import as_reply, calls_by_signature
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function


class Guesser:
    def __init__(self, index: SourceIndex, trials: Trials, mender: Mender, examiner: Examiner) -> None:
        self._index, self._trials, self._mender, self._examiner = index, trials, mender, examiner
        self._working: dict[tuple[str, str], bool] = {}

    def try_calls(self, function: Function) -> Iterator[Results]:
        # Exploring needs a call that runs, and one such as `offline=True` may be the only kind.
        for switched in (False, True):
            calls = calls_by_signature(
                self._index, function, partial(self._works, function), switched=switched
            )
            has_leads = False
            for case in self._cases(calls, function):
                results = self._examiner.examine(replace(case, named=False))
                has_leads |= bool(results.starting_points)
                yield replace(results, rejected=())  # a guess that fails is no news to anyone
            if has_leads:
                return

    def _cases(self, reply: str, function: Function) -> tuple[Case, ...]:
        return self._mender.mend(reply, function, origin="hints").cases

    def _works(self, function: Function, construction: str) -> bool:
        """Tried once for all the methods of a class."""
        key = function.module, construction
        if key not in self._working:
            runs = (
                self._trials.settle(case)[1] for case in self._cases(as_reply([[construction]]), function)
            )
            self._working[key] = not any(run.rejected or run.stopped_at is not None for run in runs)
        return self._working[key]
