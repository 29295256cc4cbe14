"""Works through the cells that are not finished yet."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from pytest_llmgen._report.text import duration
from pytest_llmgen._study.plan import Cell, Plan
from pytest_llmgen._study.records import Budget, Scored
from pytest_llmgen._study.scoring import Scorer, scorer_for
from pytest_llmgen._study.sessions import Generated, Sessions
from pytest_llmgen._study.store import Purse, Shelf
from pytest_llmgen._study.subject import Subject


class Runner:
    def __init__(self, plan: Plan, say: Callable[[str], None]) -> None:
        self._plan, self._say = plan, say
        self._cells = Shelf(plan.results / "cells", dict[str, Scored])
        self._references = Shelf(plan.results / "cells", Scored)
        self.cells = {cell: stored for cell in plan.cells if (stored := self._cells.get(plan.key(cell)))}
        """Each finished cell's results, by scoring."""
        self.references = {
            subject: reference
            for subject in plan.subjects
            if (reference := self._references.get(self._reference_key(subject)))
        }
        self.faults: list[str] = []
        """Of failed requests. Their cells count for now, but are not stored."""

    @property
    def waiting(self) -> list[Cell]:
        return [cell for cell in self._plan.cells if cell not in self.cells]

    def run(self, budget: Budget, jobs: int) -> None:
        plan, waiting = self._plan, self.waiting
        sessions = Sessions(plan, budget)
        with ThreadPoolExecutor(jobs, "llmgen-cell") as threads:
            try:
                generated = _ahead(threads, sessions.run, waiting, jobs)
                for subject in plan.subjects:
                    cells = [cell for cell in waiting if cell.subject is subject]
                    if cells or self._lacks_reference(subject):
                        with scorer_for(subject, plan.study.allow) as scorer:
                            self._score_reference(scorer)
                            for cell in cells:
                                self._score(scorer, cell, next(generated))
            finally:
                sessions.stop()

    def _lacks_reference(self, subject: Subject) -> bool:
        return bool(subject.test_files) and subject not in self.references

    def _reference_key(self, subject: Subject) -> object:
        return [subject.digest, [file.as_posix() for file in subject.test_files], self._plan.study.allow]

    def _score_reference(self, scorer: Scorer) -> None:
        if self._lacks_reference(scorer.subject):
            self.references[scorer.subject] = reference = scorer.reference()
            self._references.put(self._reference_key(scorer.subject), reference)

    def _score(self, scorer: Scorer, cell: Cell, generated: Generated) -> None:
        plan = self._plan
        results = {} if cell.setting.model.name == "none" else {"raw": scorer.raw(generated)}
        self.cells[cell] = results = results | {"loop": scorer.loop(generated)}
        faults = [exchange.fault for exchange in generated.exchanges if exchange.fault]
        self.faults += faults
        if not faults:
            self._cells.put(plan.key(cell), results)
        shares = ", ".join(
            f"{scoring} {len(scored.score.reached) / len(cell.subject.goals):.0%}"
            for scoring, scored in results.items()
        )
        repeat = f", repeat {cell.repeat}" if plan.study.repeats > 1 else ""
        self._say(
            f"[{len(self.cells)}/{len(plan.cells)}] {cell.subject.title}, "
            f"{plan.study.title_of(cell.setting)}{repeat}: {shares} in {duration(generated.seconds)} "
            f"({Purse(plan.results).spent().tokens:,} tokens so far)"
        )


def _ahead(
    threads: ThreadPoolExecutor, run: Callable[[Cell], Generated], cells: Sequence[Cell], jobs: int
) -> Iterator[Generated]:
    """In order, and never far ahead: after a failure few more are begun."""
    upcoming = (threads.submit(run, cell) for cell in cells)
    under_way: deque[Future[Generated]] = deque(itertools.islice(upcoming, 2 * jobs - 1))
    while under_way:
        generated = under_way.popleft().result()
        under_way.extend(itertools.islice(upcoming, 1))
        yield generated
