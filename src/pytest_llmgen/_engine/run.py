"""One run: what to work on, the search, and what is written down afterwards."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from pytest_llmgen._domain import (
    Estimate,
    Finding,
    Goal,
    KeptTest,
    Outcome,
    Request,
    Status,
    Target,
    TargetResult,
    Usage,
)
from pytest_llmgen._engine.asking import Asker, prompt_tokens
from pytest_llmgen._engine.keeping import Gatekeeper, finish
from pytest_llmgen._engine.language import Brief, Language, Rendering
from pytest_llmgen._engine.ledger import Attempt, Ledger, Open, Written
from pytest_llmgen._engine.model import Model, ReplyStore
from pytest_llmgen._engine.planning import Prompts, request_for, waves
from pytest_llmgen._engine.search import Progress, Search
from pytest_llmgen._engine.stock import Stock
from pytest_llmgen._errors import StorageError
from pytest_llmgen._files import ignored_folder, write_atomically
from pytest_llmgen._settings import Settings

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
    ) -> None:
        self._gatekeeper = gatekeeper
        self._settings, self._language, self._prompts = settings, language, prompts
        self._model, self._replies, self._progress = model, replies, progress
        self._ledger = self._load_ledger()
        allow = settings.allow
        choices = (prompts.identity, settings.mode, settings.context, settings.oracle, settings.rounds)
        limits = (
            sorted(settings.skip),
            sorted(settings.dismiss),
            settings.allow_private,
            settings.temperature,
        )
        allowed = (allow.network, allow.subprocess, len(allow.write))
        digest = hashlib.sha256(repr((choices, limits, allowed)).encode()).hexdigest()[:6]
        self._approach = f"{model.name if model else 'none'} {digest}"

    def plan(self, targets: Sequence[Target]) -> Outcome:
        """What a run would work on. Nothing is executed or written."""
        declined = self._ledger.declined()
        results = tuple(self._standing(target, declined) for target in targets)
        return Outcome(targets=results, findings=self._open_findings())

    def estimate(self, targets: Sequence[Target]) -> Estimate:
        planned = self._planned(targets, self.plan(targets))
        if self._model is None:
            return Estimate(len(planned), Usage())
        size = partial(self._language.brief_size, tokens=self._prompts.context_tokens)
        requests = sum(
            map(len, waves(planned, lambda target: target.goals, size, batched=not self._model.small))
        )
        empty = self._prompts.request([], [Brief("", "", "")], round_number=1, errors=())
        sent = requests * prompt_tokens(empty) + sum(map(size, planned))
        received = requests * min(_USUAL_REPLY_TOKENS, empty.max_tokens)
        # Prices step up for very long prompts, so a typical request is priced, not the sum.
        price = self._model.price(sent // requests, received // requests) if requests else 0.0
        return Estimate(
            len(planned), Usage(requests, sent, received, None if price is None else price * requests)
        )

    def first_request(self, target: Target) -> Request:
        return request_for(self._language, self._prompts, [(target, target.goals)])

    def run(self, targets: Sequence[Target]) -> Outcome:
        plan = self.plan(targets)
        planned = self._planned(targets, plan)
        if not planned:
            with self._writing():
                return plan
        prepared, problems = self._language.prepare(planned)
        work = [target for target in prepared if target.goals and not target.skip_reason]
        stock = Stock(self._language, plan.findings, self._ledger.deleted_cases())
        asker = (
            Asker(self._settings, self._model, self._replies, self._progress.sending) if self._model else None
        )
        search = Search(self._settings, self._language, self._prompts, asker, stock, self._progress)
        search.run(work)
        self._progress.stage("selecting and verifying tests", 0)
        with self._writing():
            written = {case for test in self._ledger.tests.values() for case in test.cases}
            choices, rendering = finish(self._language, stock, self._settings.max_tests, written)
            done = {goal for choice in choices for goal in choice.test.goals | choice.test.kills}
            results = {target.name: self._result(target, done, search) for target in prepared}
            self._write(rendering, work, results, stock.findings.values())
        return Outcome(
            targets=tuple(results.get(result.name, result) for result in plan.targets),
            tests=rendering.tests,
            files=tuple(rendering.files),
            findings=tuple(sorted(stock.findings.values(), key=lambda finding: (finding.target, finding.id))),
            overruled=tuple(stock.overruled),
            rejected=tuple(stock.rejected),
            problems=tuple(problems),
            usage=asker.usage if asker else Usage(),
            cached_replies=asker.cached_replies if asker else 0,
            mutants_killed=len({mutant for choice in choices for mutant in choice.test.kills}),
            effort=stock.effort,
            stopped=search.stopped,
            error=asker.error if asker else None,
        )

    def withdraw(self, outcome: Outcome, nodeids: Collection[str]) -> Outcome:
        """Take back tests that this run wrote."""
        gone = [test for test in outcome.tests if test.nodeid in nodeids]
        with self._writing():
            for path in {self._file_of(test) for test in gone}:
                names = [test.nodeid.partition("::")[2] for test in gone if self._file_of(test) == path]
                if (content := self._language.without(path, names)) is None:
                    path.unlink()
                else:
                    write_atomically(path, content)
            for test in gone:
                for name in self._ledger.tests.pop(self._ledger_key(test)).covers:
                    attempt = self._ledger.targets[name]
                    left = attempt.left + len(test.goals)
                    self._ledger.targets[name] = replace(attempt, status=Status.EXHAUSTED, left=left)
        kept = tuple(test for test in outcome.tests if test.nodeid not in nodeids)
        return replace(outcome, tests=kept, files=tuple(dict.fromkeys(map(self._file_of, kept))))

    def _load_ledger(self) -> Ledger:
        ledger = Ledger.load(self._settings.out)
        ledger.notice_deletions(self._language.tests_in)
        return ledger

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Another run may have written since this one began, so the ledger is read anew under the lock."""
        try:
            with FileLock(ignored_folder(self._settings.cache) / "write.lock"):
                self._ledger = self._load_ledger()
                yield
                self._ledger.save()
        except OSError as error:
            raise StorageError(f"the results cannot be written: {error}") from error

    def _open_findings(self) -> tuple[Finding, ...]:
        return tuple(
            entry.finding
            for entry in self._ledger.findings.values()
            if entry.finding.id not in self._settings.dismiss
            and all(self._language.fingerprint(name) == known for name, known in entry.fingerprints.items())
        )

    def _standing(self, target: Target, declined: Collection[tuple[str, str]]) -> TargetResult:
        result = partial(
            TargetResult, target.name, goals_before=len(target.goals), goals_after=len(target.goals)
        )
        if target.skip_reason:
            return result(Status.SKIPPED, reason=target.skip_reason)
        if (target.name, target.fingerprint) in declined:
            return result(Status.SKIPPED, reason="you deleted its generated test")
        if self._ledger.settles(target, self._approach):
            return result(self._ledger.targets[target.name].status, reason="tried in an earlier run")
        return result(Status.PLANNED)

    @staticmethod
    def _planned(targets: Sequence[Target], plan: Outcome) -> list[Target]:
        pairs = zip(targets, plan.targets, strict=True)
        return [target for target, result in pairs if result.status is Status.PLANNED]

    @staticmethod
    def _result(target: Target, done: set[Goal], search: Search) -> TargetResult:
        left = len(target.goals - done)
        if target.skip_reason:
            status = Status.SKIPPED
        elif left:
            status = Status.STOPPED if search.was_cut_short(target) else Status.EXHAUSTED
        else:
            status = Status.DONE
        return TargetResult(
            target.name, status, len(target.goals), left, target.skip_reason, search.usage_of(target)
        )

    def _write(
        self,
        rendering: Rendering,
        targets: Sequence[Target],
        results: dict[str, TargetResult],
        findings: Collection[Finding],
    ) -> None:
        """Tests first: after a crash in between, a ledger that was ahead would call them deleted."""
        for path, content in rendering.files.items():
            write_atomically(path, content)
        hashes = {path: self._language.tests_in(path) for path in rendering.files}
        owners = {goal: t for t in targets for goal in t.goals | self._language.mutants(t)}
        for test in rendering.tests:
            self._ledger.tests[self._ledger_key(test)] = Written(
                hashes[self._file_of(test)][test.nodeid.partition("::")[2]],
                test.target,
                {oracle.value: count for oracle, count in test.oracles.items()},
                test.cases,
                {owners[goal].name: owners[goal].fingerprint for goal in test.goals if goal in owners},
            )
        for target in targets:
            result = results[target.name]
            attempt = Attempt(target.fingerprint, result.status, result.goals_after, self._approach)
            self._ledger.targets[target.name] = attempt
        self._record_findings(findings)

    def _record_findings(self, findings: Collection[Finding]) -> None:
        standing = {finding.id for finding in findings}
        for key, entry in list(self._ledger.findings.items()):
            # One whose function is outside this run's source is not ours to settle.
            if key not in standing and self._language.fingerprint(entry.finding.target) is not None:
                del self._ledger.findings[key]
        for finding in findings:
            known = {name: self._language.fingerprint(name) for name in (finding.target, *finding.suspects)}
            self._ledger.findings[finding.id] = Open(finding, {name: fp for name, fp in known.items() if fp})

    def _file_of(self, test: KeptTest) -> Path:
        return (self._settings.root / test.nodeid.partition("::")[0]).resolve()

    def _ledger_key(self, test: KeptTest) -> str:
        file = self._file_of(test).relative_to(self._settings.out.resolve())
        return f"{file.as_posix()}::{test.nodeid.partition('::')[2]}"
