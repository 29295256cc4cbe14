"""One run: what to work on, the search, and what is written down afterwards."""

import contextlib
import hashlib
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_llmgen._core.changes import ID_PREFIX, Comparison
from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.log import log
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import (
    Dispute,
    Estimate,
    Goal,
    Outcome,
    Request,
    Status,
    Survivor,
    Target,
    TargetResult,
    Usage,
)
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.archive import Archive
from pytest_llmgen._engine.asking import Asker, prompt_tokens
from pytest_llmgen._engine.context import ContextProvider, Contexts
from pytest_llmgen._engine.harvest import Harvest, parts_of
from pytest_llmgen._engine.intent import Comparer, Review, finding_of
from pytest_llmgen._engine.keeping import Gatekeeper, Kept, finish
from pytest_llmgen._engine.language import Language, Mutator, PromptContext, Reproducer, Results
from pytest_llmgen._engine.model import Model, ReplyStore
from pytest_llmgen._engine.planning import Prompts, Wave, batches_of, request_for
from pytest_llmgen._engine.reasons import why_left
from pytest_llmgen._engine.search import Progress, Search
from pytest_llmgen._engine.storage import Storage
from pytest_llmgen._engine.work import Executor, InProcess

# The mean length of recorded GPT-4o replies, for estimates.
_USUAL_REPLY_TOKENS = 350


class Engine:
    def __init__(
        self,
        settings: Settings,
        language: Language,
        prompts: Prompts,
        model: Model | None,
        replies: ReplyStore | None,
        progress: Progress,
        gatekeeper: Gatekeeper | None = None,
        *,
        providers: Sequence[ContextProvider] = (),
        executor: Executor | None = None,
    ) -> None:
        self._mode = MODES[settings.mode]
        self._contexts = Contexts(language, providers)
        self._executor = executor or InProcess()
        self._gatekeeper = gatekeeper
        self._settings, self._language, self._prompts = settings, language, prompts
        self._model, self._replies, self._progress = model, replies, progress
        self._storage = Storage(settings, language)
        self.comparison: Comparison | None = None
        """After a run with --llmgen-diff."""
        allow = settings.allow
        choices = (prompts.identity, settings.mode, settings.context, settings.oracle, settings.rounds)
        limits = (
            sorted(settings.skip),
            sorted(settings.dismiss),
            not settings.no_private,
            settings.temperature,
            "unittest" if settings.style == "unittest" else "pytest",  # the others keep the same tests
        )
        allowed = (allow.network, allow.subprocess, len(allow.write) + len(allow.read))
        digest = hashlib.sha256(repr((choices, limits, allowed)).encode()).hexdigest()[:6]
        self._approach = f"{model.name if model else 'none'} {digest}"

    def plan(self, targets: Sequence[Target]) -> Outcome:
        """What a run would work on. Nothing is executed or written."""
        declined = self._storage.ledger.declined()
        results = () if self._is_upkeep else tuple(self._standing(target, declined) for target in targets)
        return Outcome(
            targets=results,
            findings=self._storage.open_findings(),
            disputes=self._storage.open_disputes(),
            orphans=self._storage.orphans(),
        )

    def estimate(self, targets: Sequence[Target]) -> Estimate:
        planned = self._planned(targets, self.plan(targets))
        if self._model is None:
            return Estimate(len(planned), Usage())
        size = partial(self._contexts.size, tokens=self._prompts.context_tokens)
        if self._mode.fills_gaps:
            batched = not self._model.small
            requests = sum(
                len(batches_of(w, planned, lambda t: t.goals, size, batched=batched)) for w in Wave
            )
        else:
            requests = len(planned)
        empty = self._prompts.request([], [PromptContext("", "", "")], round_number=1, errors=())
        sent = requests * prompt_tokens(empty) + sum(map(size, planned))
        received = requests * min(_USUAL_REPLY_TOKENS, empty.max_tokens)
        # Prices step up for very long prompts, so a typical request is priced, not the sum.
        price = self._model.price(sent // requests, received // requests) if requests else 0.0
        return Estimate(
            len(planned), Usage(requests, sent, received, None if price is None else price * requests)
        )

    def first_request(self, target: Target) -> Request:
        return request_for(self._contexts, self._prompts, [(target, target.goals)])

    def run(self, targets: Sequence[Target]) -> Outcome:
        log.info("run: mode %s, approach %s", self._settings.mode, self._approach)
        try:
            outcome = self._upkeep(targets) if self._is_upkeep else self._compare_and_generate(targets)
        except (LlmgenError, OSError):  # the user sees only the message of these
            log.exception("an error ended the run")
            raise
        for result in outcome.targets:
            reason = f" ({result.reason})" if result.reason else ""
            log.info("%s: %s%s, goals left: %d", result.status, result.name, reason, result.goals_after)
        if outcome.stopped:
            log.info("stopped: %s", outcome.stopped.value)
        return outcome

    def compare(self, asker: Asker | None = None) -> Comparison | None:
        """What changed in behaviour, if the language knows the base. Nothing is written."""
        if not isinstance(self._language, Comparer):
            return None
        review = Review(self._settings, self._language, self._contexts, self._prompts, asker, self._progress)
        return review.run(self._storage.open_findings())

    def _record_changes(self, comparison: Comparison) -> None:
        """In place of the findings of earlier comparisons, which were about another diff."""
        compared = {each.target for each in comparison.functions}
        with self._storage.writing():
            findings = self._storage.ledger.findings
            for id, entry in list(findings.items()):
                if id.startswith(ID_PREFIX) and (
                    entry.finding.target in compared or not self._settings.targets
                ):
                    del findings[id]
            unintended = [each for each in comparison.changes if each.verdict == "unintended"]
            self._storage.record_findings([finding_of(each) for each in unintended])

    def _compare_and_generate(self, targets: Sequence[Target]) -> Outcome:
        """The two share one budget."""
        settings, began = self._settings, time.monotonic()
        asker = Asker(settings, self._model, self._replies, self._progress.sending) if self._model else None
        try:
            self.comparison = self.compare(asker)
            if self.comparison:
                self._record_changes(self.comparison)
                if settings.max_time is not None:
                    settings = replace(
                        settings, max_time=max(0, settings.max_time + began - time.monotonic())
                    )
            outcome = self._generate(targets, settings, asker)
        finally:
            if asker:
                asker.close()
        if asker is None:
            return outcome
        return replace(
            outcome,
            usage=asker.usage,
            cached_replies=asker.cached_replies,
            stopped=outcome.stopped or asker.stopped,
            error=asker.error,
        )

    def _generate(self, targets: Sequence[Target], settings: Settings, asker: Asker | None) -> Outcome:
        storage, language = self._storage, self._language
        plan = self.plan(targets)
        planned = self._planned(targets, plan)
        if not planned:
            with storage.writing():
                return plan
        self._executor.start(planned)
        prepared, problems = language.prepare(planned)
        work = [target for target in prepared if target.goals and not target.skip_reason]
        archive = Archive(language, plan.findings, storage.ledger.deleted_cases())
        search = Search(
            settings, language, self._executor, self._contexts, self._prompts, asker, archive, self._progress
        )
        result_of = partial(self._result, search=search, archive=archive)
        harvest = Harvest(language, storage, archive, work, self._approach, result_of)
        with contextlib.closing(search):
            try:
                self._work_through(work, plan.disputes, search, harvest, settings)
            except KeyboardInterrupt:
                if not harvest.tests:
                    raise
                search.interrupt()  # the earlier parts are written, and the user must be told of them
        results = {target.name: harvest.result(target) for target in prepared}
        renewed = {case for test in harvest.tests for case in test.cases}
        retired = harvest.retired
        return Outcome(
            targets=tuple(results.get(result.name, result) for result in plan.targets),
            tests=tuple(harvest.tests),
            files=tuple(dict.fromkeys([*harvest.files, *(self._file_of(each.nodeid) for each in retired)])),
            findings=tuple(
                sorted(archive.findings.values(), key=lambda finding: (finding.target, finding.id))
            ),
            disputes=tuple(archive.disputes),
            overruled=tuple(each for each in search.overruled if each.target not in archive.implicated),
            rejected=tuple(archive.rejected),
            problems=(*problems, *harvest.edited),
            retired=tuple(each for each in retired if not renewed.issuperset(each.cases)),
            orphans=plan.orphans,
            mutants_killed=len({mutant for test in archive.written.values() for mutant in test.kills}),
            survivors=self._survivors(work, harvest.done),
            effort=archive.effort,
            stopped=search.stopped,
        )

    def _work_through(
        self,
        work: Sequence[Target],
        disputes: Sequence[Dispute],
        search: Search,
        harvest: Harvest,
        settings: Settings,
    ) -> None:
        language, archive = self._language, harvest.archive

        def keep() -> Kept:
            written = {case for test in self._storage.ledger.tests.values() for case in test.cases}
            return finish(language, self._executor, archive, settings, written, self._gatekeeper)

        # The best few tests, and the findings of a hunt, are known only at the very end.
        is_whole = settings.max_tests is not None or self._mode.hunts_bugs
        parts = [list(work)] if is_whole else parts_of(work)
        while parts:
            part = parts.pop(0)
            search.run(part, disputes)
            disputes = ()
            while parts and search.is_halted:
                part += parts.pop(0)
            if not parts:
                search.close()
            if self._mode.hunts_bugs and isinstance(language, Reproducer):
                archive.keep_only(Results.of(map(language.reproduce, archive.findings.values())).tests)
            log.info("stage: selecting and verifying tests")
            self._progress.stage("selecting and verifying tests", 0)
            finished = [
                each for each in part if each.goals <= archive.reached or not search.was_cut_short(each)
            ]
            harvest.write(part, finished, keep, has_model=self._model is not None)

    def _survivors(self, targets: Sequence[Target], done: set[Goal]) -> tuple[Survivor, ...]:
        if not (self._mode.kills_survivors and isinstance(self._language, Mutator)):
            return ()
        return self._language.survivors([replace(target, goals=target.goals - done) for target in targets])

    def withdraw(self, outcome: Outcome, nodeids: Collection[str]) -> Outcome:
        """Take back tests that this run wrote."""
        for nodeid in nodeids:
            log.info("withdrawn: %s", nodeid)
        with self._storage.writing():
            self._storage.withdraw([test for test in outcome.tests if test.nodeid in nodeids])
        kept = tuple(test for test in outcome.tests if test.nodeid not in nodeids)
        return replace(outcome, tests=kept, files=tuple(dict.fromkeys(map(self._storage.file_of, kept))))

    @property
    def _is_upkeep(self) -> bool:
        return self._settings.prune or self._settings.refresh

    def _upkeep(self, targets: Sequence[Target]) -> Outcome:
        storage = self._storage
        with storage.writing():
            pruned = storage.prune() if self._settings.prune else ()
            refreshed = storage.refresh(targets) if self._settings.refresh else ()
            problems = storage.left_out_of_refresh(targets) if self._settings.refresh else ()
        paths = map(self._file_of, (*pruned, *(one.nodeid for one in refreshed)))
        return replace(
            self.plan(targets),
            pruned=pruned,
            refreshed=refreshed,
            problems=problems,
            files=tuple(dict.fromkeys(paths)),
        )

    def _file_of(self, nodeid: str) -> Path:
        return self._settings.root / nodeid.partition("::")[0]

    def _standing(self, target: Target, declined: Collection[tuple[str, str]]) -> TargetResult:
        result = partial(
            TargetResult, target.name, goals_before=len(target.goals), goals_after=len(target.goals)
        )
        if target.skip_reason:
            return result(Status.SKIPPED, reason=target.skip_reason)
        if (target.name, target.fingerprint) in declined:
            return result(Status.SKIPPED, reason="you deleted its generated test")
        # In the other modes a target's goals are not its gaps, so their number says nothing.
        with_gaps = target if self._mode.fills_gaps else replace(target, goals=frozenset())
        ledger = self._storage.ledger
        if ledger.settles(with_gaps, self._approach):
            return result(ledger.targets[target.name].status, reason="tried in an earlier run")
        return result(Status.PLANNED)

    @staticmethod
    def _planned(targets: Sequence[Target], plan: Outcome) -> list[Target]:
        names = {result.name for result in plan.targets if result.status is Status.PLANNED}
        return [target for target in targets if target.name in names]

    def _result(self, target: Target, done: set[Goal], search: Search, archive: Archive) -> TargetResult:
        left = len(target.goals - done)
        reason = target.skip_reason
        if target.skip_reason:
            status = Status.SKIPPED
        elif left:
            status = Status.STOPPED if search.was_cut_short(target) else Status.EXHAUSTED
            reason = why_left(target, archive, search.dialogue_of(target), search.stopped, self._model)
        else:
            status = Status.DONE
        return TargetResult(target.name, status, len(target.goals), left, reason, search.usage_of(target))
