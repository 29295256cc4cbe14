"""Tries the calls that are made up for a function: through the application if it can, and else directly."""

import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._engine.language import Results
from pytest_llmgen._python.context.routes import entrances_to
from pytest_llmgen._python.explore.samples import add_arguments
from pytest_llmgen._python.explore.seeds.signature import as_reply, calls_by_signature
from pytest_llmgen._python.frameworks.applications import Application, Applications
from pytest_llmgen._python.frameworks.rows import plain_call, tables_for, with_rows
from pytest_llmgen._python.frameworks.visitor import Visitor
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.exports import is_private
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.worker.arguments import WatchArguments

# A helper that every route uses is tried through this many.
_MAX_ENTRANCES = 6
_WATCHED_TESTS = 40
_CODE_BLOCK = re.compile(r"(?<=```python\n).*(?=\n```)", re.DOTALL)


class Guesser:
    def __init__(
        self,
        index: SourceIndex,
        trials: Trials,
        mender: Mender,
        examiner: Examiner,
        applications: Applications | None = None,
        tests: Sequence[str] = (),
    ) -> None:
        """`tests` are the node ids of the user's tests, nearest first."""
        self._index, self._trials, self._mender, self._examiner = index, trials, mender, examiner
        self._applications = applications
        self._visitor = Visitor(index, trials, examiner)
        self._working: dict[tuple[str, str], bool] = {}
        self._unwatched = tuple(tests[:_WATCHED_TESTS])
        self._lock = threading.Lock()

    def try_calls(self, function: Function) -> Iterator[Results]:
        application = self._applications.get() if self._applications else Application()
        is_served = False
        for entrance, _ in islice(entrances_to(self._index, application, function), _MAX_ENTRANCES):
            results = self._visitor.visit(entrance, application)
            is_served |= function in entrance.functions and any(
                function.name in test.runs for test in results.tests
            )
            yield results
        # No one calls a view, its dependencies or a command's function directly.
        if not is_served and _is_meant_to_be_called(function):
            yield from self._call_directly(function, application)

    def _call_directly(self, function: Function, application: Application) -> Iterator[Results]:
        self._watch_the_suite()
        node = self._index.node(function)
        tables = tables_for(application.tables, function.qualname, node)
        # A row takes the place of an object that could not be built by itself.
        works = partial(self._works, function) if not tables else lambda _: True
        # Exploring needs a call that runs, and one such as `offline=True` may be the only kind.
        for switched in (False, True):
            calls = calls_by_signature(self._index, function, works, switched=switched)
            if tables:
                calls = calls or ("" if switched else as_reply([plain_call(function, node)]))
                calls = _CODE_BLOCK.sub(lambda code: with_rows(code[0], node, tables), calls)
            has_leads = is_stopped = False
            for case in self._cases(calls, function):
                results = self._examiner.examine(replace(case, named=False))
                has_leads |= bool(results.starting_points)
                is_stopped |= any(each.reason is Rejection.NETWORK for each in results.rejected)
                yield replace(results, rejected=())  # a guess that fails is no news to anyone
            if has_leads and not is_stopped:
                return

    def _watch_the_suite(self) -> None:
        """Once. A value counts only if a second process, with other decoys, clock and chance, has it too."""
        with self._lock:
            if self._unwatched:
                job = partial(WatchArguments, paths=frozenset(), nodeids=self._unwatched)
                first, second = (
                    [each for test in self._trials.run(job, varied=varied).results for each in test]
                    for varied in (False, True)
                )
                add_arguments(self._index, filter(set(second).__contains__, first))
                self._unwatched = ()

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


def _is_meant_to_be_called(function: Function) -> bool:
    """Many projects keep nearly all their code in underscored modules, under ordinary names."""
    is_internal = is_private(function.module) and not is_private(function.qualname)
    return function.kind != "nested" and (is_internal or not function.private)
