"""The stages that fill the archive: documented examples, then rounds of asking and exploring.

Work overlaps, yet the result does not depend on timing: results are merged in the order of the plan, and
each piece of work is planned when the one that is a fixed number of places before it has been merged.
"""

import itertools
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn, Protocol

from pytest_llmgen._core.errors import ContextTooLong
from pytest_llmgen._core.log import log
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import (
    Dispute,
    Goal,
    Overruled,
    Rejected,
    Rejection,
    Reply,
    Stop,
    Target,
    Usage,
)
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.archive import Archive
from pytest_llmgen._engine.asking import Answer, Asker
from pytest_llmgen._engine.context import Contexts
from pytest_llmgen._engine.disputes import dispute_of, settle
from pytest_llmgen._engine.language import Explorer, Language, Opener, Results, SnippetReader, mutants_of
from pytest_llmgen._engine.model import Model
from pytest_llmgen._engine.needs import needs_in, without_needs
from pytest_llmgen._engine.planning import Prompts, Wave, batches_of, request_for, shares_of
from pytest_llmgen._engine.reasons import Dialogue
from pytest_llmgen._engine.selection import select
from pytest_llmgen._engine.work import (
    Describing,
    Executor,
    Exploration,
    FromDocs,
    FromReply,
    FromSignature,
    FromSnippets,
    Work,
    contained,
)

# Pieces of work under way. More keeps a hosted model busy; fewer wastes less on gaps that others close.
_WINDOW = 16
# What exploring finds is explored in turn, this often.
_EXPLORE_PASSES = 3
# A target is given up after this many replies in a row that brought it nothing.
_FRUITLESS_REPLIES = 2

Batch = tuple[Target, ...]
Start = Callable[[Batch], "Future[_Done] | None"]


class Progress(Protocol):
    def sending(self, model: Model) -> None: ...

    def stage(self, name: str, total: int) -> None: ...

    def advance(self, target: str, usage: Usage, proved: int) -> None: ...


@dataclass(frozen=True)
class _Done:
    results: Results = field(default_factory=Results)
    answer: Answer | None = None


class _Halt(Exception):
    pass


class Search:
    def __init__(
        self,
        settings: Settings,
        language: Language,
        executor: Executor,
        contexts: Contexts,
        prompts: Prompts,
        asker: Asker | None,
        archive: Archive,
        progress: Progress,
    ) -> None:
        self._settings, self._language, self._prompts = settings, language, prompts
        self._executor, self._contexts = executor, contexts
        self._asker, self._archive, self._progress = asker, archive, progress
        self._deadline = None if settings.max_time is None else time.monotonic() + settings.max_time
        self._dialogues: dict[str, Dialogue] = defaultdict(Dialogue)
        self._explored: dict[str, set[str]] = defaultdict(set)
        self._window = max(_WINDOW, 2 * (asker.model.concurrency if asker else settings.concurrency or 0))
        # Room beyond the window for exploring, so that it does not queue behind the wait for replies.
        self._solvers = ThreadPoolExecutor(3 * self._window, "llmgen-solve")
        self._halted: Stop | None = None
        self._targets: dict[str, Target] = {}
        self._reached_by_replies: set[Goal] = set()
        self._undecided: list[Dispute] = []
        self.overruled: dict[Overruled, None] = {}

    @property
    def stopped(self) -> Stop | None:
        return self._halted or (self._asker.stopped if self._asker else None)

    @property
    def is_halted(self) -> bool:
        return self._halted is not None

    def interrupt(self) -> None:
        self._halted = Stop.INTERRUPTED

    def usage_of(self, target: Target) -> Usage:
        return self._dialogues[target.name].usage

    def dialogue_of(self, target: Target) -> Dialogue:
        return self._dialogues[target.name]

    def was_cut_short(self, target: Target) -> bool:
        dialogue = self._dialogues[target.name]
        return self._halted is not None or dialogue.interrupted or dialogue.faulted

    def run(self, targets: Sequence[Target], open_disputes: Sequence[Dispute] = ()) -> None:
        """Once for each part of a run, until one is halted. `open_disputes` are those of earlier runs."""
        self._targets |= {target.name: target for target in targets}
        self._undecided += open_disputes
        try:
            self._settle_disputes()
            self._stages(targets)
        except KeyboardInterrupt:
            self.interrupt()
        except _Halt:
            pass

    def close(self) -> None:
        """Ends the work that is under way. Only then is the archive complete."""
        self._language.hurry()
        self._executor.hurry()
        if self._asker:
            self._asker.close()
        self._solvers.shutdown(cancel_futures=True)
        undecided, self._undecided = self._undecided, []
        self._archive.add_disputes(undecided)

    def _stages(self, targets: Sequence[Target]) -> None:
        singly = [(target,) for target in targets]
        self._stage("checking documented examples", singly, self._start_docs, self._window)
        rounds = range(1, self._settings.rounds + 1) if self._asker else ()
        if self._asker is None or self._asker.model.small:
            # A small model takes far longer than these, so it is asked only where they are stuck.
            self._try_seeds(singly)
            self._explore(singly)
            for round_number, wave in itertools.product(rounds, Wave):
                self._ask(targets, round_number, [wave])
                self._explore(singly)
            return
        for round_number in rounds:
            self._ask(targets, round_number, list(Wave))
            self._settle_disputes()
            # After a large model: its inputs read better, and its predictions can reveal a bug.
            if round_number == 1:
                self._try_seeds(singly)
            self._explore(singly)

    def _try_seeds(self, singly: Sequence[Batch]) -> None:
        if "seeds" not in self._settings.skip:
            shown = singly if self._contexts.has_snippets else []
            self._stage("trying calls from documents", shown, self._start_snippets, self._window // 4)
            self._stage("calling by signature", singly, self._start_signature, self._window // 4)

    def _explore(self, singly: Sequence[Batch]) -> None:
        for _ in range(0 if "explore" in self._settings.skip else _EXPLORE_PASSES):
            unexplored = [batch for batch in singly if self._exploration(batch[0])]
            self._stage("exploring inputs", unexplored, self._start_exploring, self._window // 4)

    def _stage(
        self,
        name: str,
        batches: Sequence[Batch],
        start: Start,
        window: int,
        *,
        explore_meanwhile: bool = False,
    ) -> None:
        """With `explore_meanwhile`, the wait for replies is spent on the mutants of covered targets."""
        if batches:
            log.info("stage: %s (%d)", name, len(batches))
            self._progress.stage(name, len(batches))
        under_way: deque[tuple[Batch, Future[_Done]]] = deque()
        sidelines: deque[Future[_Done]] = deque()

        def merge_oldest() -> None:
            batch, future = under_way.popleft()
            self._merge(batch, future)
            for target in batch if explore_meanwhile else ():
                if not self._missing(target) and (exploring := self._start_exploring((target,))):
                    sidelines.append(exploring)
            while len(sidelines) > (window if under_way else 0):
                self._merge((), sidelines.popleft())

        for batch in batches:
            if len(under_way) >= window:
                merge_oldest()
            if future := start(batch):
                under_way.append((batch, future))
            else:
                self._advance(batch)
        while under_way:
            merge_oldest()

    def _merge(self, batch: Batch, future: "Future[_Done]") -> None:
        try:
            done = future.result(self._time_left())
        except TimeoutError:
            self._halt(Stop.MAX_TIME)
        before = len(self._archive.reached)
        missing = [len(self._missing(target)) for target in batch]
        if batch:
            log.info("results for %s", ", ".join(target.name for target in batch))
        self._archive.add(done.results)
        if done.results.sources:
            self._contexts.credit(batch[0], done.results.sources)
        if done.answer:
            self._reached_by_replies.update(*(test.goals for test in done.results.tests))
            self._note_disagreements(done.results.overruled)
        for target in batch:
            self._dialogues[target.name].rejected += done.results.rejected
        if done.answer:
            self._note_answer(batch, missing, done.answer, done.results)
        if batch:
            self._advance(batch)
        if self._asker and self._asker.stopped is Stop.MODEL_ERROR and done.answer and not done.answer.reply:
            self._halt(Stop.MODEL_ERROR)
        limit = self._settings.max_tests
        if limit is not None and len(self._archive.reached) > before:
            if len(select(self._archive.tests.values())) >= limit:
                self._halt(Stop.MAX_TESTS)

    def _note_disagreements(self, predictions: Sequence[Overruled]) -> None:
        """A small model is asked for calls, and not for expectations, so its mistakes say nothing."""
        if self._asker is None or self._asker.model.small:
            return
        for prediction in predictions:
            dispute = dispute_of(prediction)
            if prediction not in self.overruled and dispute.id not in self._settings.dismiss:
                self._undecided.append(dispute)
            self.overruled[prediction] = None

    def _settle_disputes(self) -> None:
        if not self._undecided:
            return
        asker, disputes = self._asker, list(dict.fromkeys(self._undecided))
        if asker and not asker.model.small:
            log.info("stage: asking about disputes (%d)", len(disputes))
            self._progress.stage("asking who is wrong where a test and the code disagree", 0)
            disputes = settle(disputes, asker, self._describe, self._time_left)
        self._undecided = []
        self._archive.add_disputes(disputes)
        # Told what the code gave, a model would expect just that in its next test.
        unsettled = {dispute.got for dispute in disputes if dispute.verdict != "test"}
        for dialogue in self._dialogues.values():
            dialogue.errors = tuple(
                error for error in dialogue.errors if not any(got in error.detail for got in unsettled)
            )

    def _describe(self, name: str) -> str:
        return self._contexts.interface_of(name, self._targets.get(name), self._prompts.context_tokens // 2)

    def _time_left(self) -> float | None:
        return None if self._deadline is None else max(0, self._deadline - time.monotonic())

    def _halt(self, why: Stop) -> NoReturn:
        self._halted = why
        raise _Halt

    def _advance(self, batch: Batch) -> None:
        self._progress.advance(
            batch[0].name, self._asker.usage if self._asker else Usage(), len(self._archive.tests)
        )

    def _missing(self, target: Target) -> frozenset[Goal]:
        return target.goals - self._archive.reached

    def _solve(self, work: Work[Results]) -> Results:
        return contained(lambda: self._executor.solve(work, self._language))

    def _solving(self, work: Work[Results]) -> "Future[_Done]":
        return self._solvers.submit(lambda: _Done(self._solve(work)))

    def _start_docs(self, batch: Batch) -> "Future[_Done]":
        # Even without seeds, a result that contradicts the docs must not be recorded.
        return self._solving(FromDocs(batch[0], findings_only="seeds" in self._settings.skip))

    def _start_snippets(self, batch: Batch) -> "Future[_Done] | None":
        wanted = batch[0].goals - self._archive.reached_publicly
        if not wanted or not isinstance(self._language, SnippetReader):
            return None
        sources = self._contexts.snippets_for(batch[0])
        return self._solving(FromSnippets(batch[0], sources)) if sources else None

    def _start_signature(self, batch: Batch) -> "Future[_Done] | None":
        wanted = batch[0].goals - self._archive.reached_publicly
        return self._solving(FromSignature(batch[0])) if wanted else None

    def _exploration(self, target: Target) -> Exploration | None:
        if not isinstance(self._language, Explorer):
            return None
        archive = self._archive
        wanted = (target.goals | mutants_of(self._language, target)) - archive.reached_publicly
        if not wanted or target.name in archive.implicated or self._settings.oracle == "predicted":
            return None
        starting_points = tuple(
            point
            for point in archive.starting_points(target.name)
            if point.key not in self._explored[target.name] and not point.reach.keys() & archive.implicated
        )
        return (
            Exploration(target, starting_points, wanted, wanted - archive.reached)
            if starting_points
            else None
        )

    def _start_exploring(self, batch: Batch) -> "Future[_Done] | None":
        if (work := self._exploration(batch[0])) is None:
            return None
        self._explored[work.target.name] |= {point.key for point in work.starting_points}
        return self._solving(work)

    def _ask(self, targets: Sequence[Target], round_number: int, waves: Sequence[Wave]) -> None:
        if (asker := self._asker) is None:
            return
        small = asker.model.small
        batched = not small and not MODES[self._settings.mode].checks_docs
        hopeful = [
            target
            for target in targets
            if self._dialogues[target.name].fruitless < _FRUITLESS_REPLIES
            and (round_number == 1 or not self._archive.is_disputed(target.name))
        ]
        missing = self._missing if small or round_number > 1 else self._missing_in_first_round
        size = partial(self._contexts.size, tokens=self._prompts.context_tokens)
        for wave in waves:
            batches = batches_of(wave, hopeful, missing, size, batched=batched)
            name = f"round {round_number}: {wave.value} functions"
            window = asker.model.concurrency + 1 if small else self._window
            # A small model mostly runs on this machine, and leaves no core idle.
            meanwhile = not small and "explore" not in self._settings.skip
            start: Start = partial(self._start_asking, asker, round_number, missing)
            if self._executor.has_helpers:
                start = self._foreseeing(start, batches, missing, window)
            self._stage(name, batches, start, window, explore_meanwhile=meanwhile)

    def _foreseeing(
        self,
        start: Start,
        batches: Sequence[Batch],
        missing: Callable[[Target], frozenset[Goal]],
        window: int,
    ) -> Start:
        """Has the helpers build the contexts of the next requests. One whose gaps change is built anew."""
        upcoming = iter(batches)

        def foresee(batch: Batch) -> None:
            if targets := [target for target in batch if missing(target)]:
                shrink = max(self._dialogues[target.name].shrink for target in targets)
                shares = shares_of(self._prompts.context_tokens // shrink, len(targets))
                work = Describing(tuple(zip(targets, map(missing, targets), shares, strict=True)))
                self._contexts.foresee(work, self._solvers.submit(self._executor.solve, work, self._language))

        def start_and_look_ahead(batch: Batch) -> "Future[_Done] | None":
            for later in itertools.islice(upcoming, window if batch is batches[0] else 1):
                foresee(later)
            return start(batch)

        return start_and_look_ahead

    def _missing_in_first_round(self, target: Target) -> frozenset[Goal]:
        """A large model's test of a public function is better than our own, so ours do not pre-empt it."""
        if target.private or not MODES[self._settings.mode].fills_gaps:
            return self._missing(target)
        return target.goals - self._reached_by_replies

    def _start_asking(
        self, asker: Asker, round_number: int, missing: Callable[[Target], frozenset[Goal]], batch: Batch
    ) -> "Future[_Done] | None":
        targets = tuple(target for target in batch if missing(target))
        if not targets:
            return None
        dialogues = [self._dialogues[target.name] for target in targets]
        request = request_for(
            self._contexts,
            self._prompts,
            [(target, missing(target)) for target in targets],
            round_number=round_number,
            errors=list(dict.fromkeys(error for dialogue in dialogues for error in dialogue.errors)),
            shrink=max(dialogue.shrink for dialogue in dialogues),
            needs=list(dict.fromkeys(name for dialogue in dialogues for name in dialogue.needs)),
        )
        if request.reply_start and isinstance(self._language, Opener):
            opening = self._language.opening(targets[0], self._archive.starting_points(targets[0].name))
            request = replace(request, reply_start=opening or request.reply_start)
        documented = tuple(map(self._contexts.documented, targets))
        asked = asker.ask(request, partial(self._is_usable, targets))

        def solve() -> _Done:
            answer = asked.result()
            if answer.reply:
                text = without_needs(answer.reply.text)
                reply = replace(answer.reply, text=text, started=bool(request.reply_start))
                return _Done(self._solve(FromReply(documented, reply)), answer)
            failures = [Rejected(Rejection.REQUEST_FAILED, str(answer.failure))] if answer.failure else []
            return _Done(Results(rejected=tuple(failures)), answer)

        return self._solvers.submit(solve)

    def _is_usable(self, targets: Batch, reply: Reply) -> bool:
        return bool(needs_in(reply.text)) or self._language.has_code(targets, reply)

    def _note_answer(self, batch: Batch, missing: Sequence[int], answer: Answer, results: Results) -> None:
        if answer.reply and not answer.cached:
            self._dialogues[batch[0].name].usage += answer.reply.usage
        for target, before in zip(batch, missing, strict=True):
            dialogue = self._dialogues[target.name]
            too_long = isinstance(answer.failure, ContextTooLong)
            dialogue.shrink *= 2 if too_long else 1
            dialogue.interrupted = answer.reply is None and not too_long
            if answer.reply:
                dialogue.errors = results.rejected
                new = [name for name in needs_in(answer.reply.text) if name not in dialogue.needs]
                dialogue.needs = (*new, *dialogue.needs)
                has_gained = bool(new) or len(self._missing(target)) < before
                dialogue.fruitless = 0 if has_gained else dialogue.fruitless + 1
