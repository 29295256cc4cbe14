"""From the archive to files that are known to pass."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from pytest_llmgen._core.log import log
from pytest_llmgen._core.records import Goal, KeptTest, Rejected, Rejection
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.archive import Archive
from pytest_llmgen._engine.drafting import Drafter
from pytest_llmgen._engine.language import Choice, Language, Proven, Rendering
from pytest_llmgen._engine.selection import select
from pytest_llmgen._engine.work import Executor, Trimming

_TRIMMERS = 8

Gatekeeper = Callable[[KeptTest], Rejected | None]
"""Asked once about each verified test, from the main thread. A DROPPED one is remembered in the ledger."""


@dataclass(frozen=True)
class Kept:
    choices: list[Choice]
    rendering: Rendering
    dropped: list[KeptTest]
    done: set[Goal]
    """What they reach and kill, with what the cases that were written already do."""


def finish(
    language: Language,
    executor: Executor,
    archive: Archive,
    settings: Settings,
    written: Collection[str],
    gatekeeper: Gatekeeper | None,
) -> Kept:
    """Select, trim, render and verify. A test that fails makes room for the next best, until none does.

    `written` are the keys of cases that are in the files already.
    """
    theirs = {
        goal for key, test in archive.tests.items() if key in written for goal in test.goals | test.kills
    }
    theirs |= archive.written_goals
    threads = max(_TRIMMERS, settings.concurrency or 0)
    drafter = Drafter(language, executor, threads)
    trimmed: dict[Choice, Choice | Rejected] = {}
    admitted: set[str] = set()
    dropped: list[KeptTest] = []
    while True:
        new = [
            _beyond(archive.written_goals, test)
            for key, test in archive.tests.items()
            if key not in written and not test.goals | test.kills | test.quotes <= theirs
        ]
        choices = select(new, settings.max_tests)
        fresh = [choice for choice in choices if choice not in trimmed]
        with ThreadPoolExecutor(threads, "llmgen-trim") as trimmers:
            shortened = trimmers.map(lambda choice: executor.solve(Trimming(choice), language), fresh)
            trimmed.update(zip(fresh, shortened, strict=True))
        results = {choice.test.key: trimmed[choice] for choice in choices}
        failures = {key: result for key, result in results.items() if isinstance(result, Rejected)}
        kept = [result for result in results.values() if isinstance(result, Choice)]
        if not failures:
            rendering, failed = drafter.draft(kept)
            for test in rendering.tests if gatekeeper and not failed else ():
                if not admitted.issuperset(test.cases) and gatekeeper and (why := gatekeeper(test)):
                    failed[test.nodeid] = why
                    dropped += [test] if why.reason is Rejection.DROPPED else []
                admitted.update(test.cases)
            failures = {
                key: replace(failed[test.nodeid], code=test.code)
                for test in rendering.tests
                if test.nodeid in failed
                for key in test.cases
            }
            if not failures:
                for key, spare in archive.tests.items():
                    if key not in results:
                        archive.reject(Rejected(Rejection.ADDS_NOTHING, code=spare.code))
                for test in rendering.tests:
                    log.info("kept: %s\n%s", test.nodeid, test.code)
                done = theirs.union(*(choice.test.goals | choice.test.kills for choice in kept))
                return Kept(kept, rendering, dropped, done)
        for key, why in failures.items():
            archive.discard(key, why)
        if dropped:  # whoever drops a test does not want to be shown its near-copies next
            archive.keep_only([test for key, test in archive.tests.items() if key in admitted])


def _beyond(done: set[Goal], test: Proven) -> Proven:
    return replace(test, goals=test.goals - done, kills=test.kills - done)
