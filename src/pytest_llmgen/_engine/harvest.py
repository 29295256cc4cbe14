"""What a run keeps. A large one is searched and written in parts, so its memory and its losses stay small."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_llmgen._core.records import Goal, KeptTest, Problem, Retired, Status, Target, TargetResult
from pytest_llmgen._engine.archive import Archive
from pytest_llmgen._engine.keeping import Kept
from pytest_llmgen._engine.language import Language, mutants_of
from pytest_llmgen._engine.ledger_entries import Attempt
from pytest_llmgen._engine.storage import Storage

# Within a part, the most promising requests go first, and no test repeats another. So parts are large.
_TARGETS_PER_PART = 500
# Each reads the whole ledger anew.
_MOST_PARTS = 16


def parts_of(targets: Sequence[Target]) -> list[list[Target]]:
    """Of whole modules. Private ones come last, since the tests of the others often cover them."""
    size = max(_TARGETS_PER_PART, -(-len(targets) // _MOST_PARTS))
    if len(targets) <= size:
        return [list(targets)]
    modules = [list(in_file) for _, in_file in itertools.groupby(targets, lambda target: target.path)]
    parts: list[list[Target]] = [[]]
    for module in sorted(modules, key=lambda module: all(target.private for target in module)):
        if len(parts[-1]) >= size:
            parts.append([])
        parts[-1] += module
    return parts


@dataclass
class Harvest:
    language: Language
    storage: Storage
    archive: Archive
    targets: Sequence[Target]
    approach: str
    result_of: Callable[[Target, set[Goal]], TargetResult]
    """Given all the goals that are done."""
    tests: list[KeptTest] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    retired: list[Retired] = field(default_factory=list)
    edited: list[Problem] = field(default_factory=list)
    done: set[Goal] = field(default_factory=set)
    _results: dict[str, TargetResult] = field(default_factory=dict)

    def write(
        self, part: Sequence[Target], finished: Sequence[Target], keep: Callable[[], Kept], *, has_model: bool
    ) -> None:
        """`finished` are the targets whose search came to its end. `keep` is called under the lock."""
        storage, archive = self.storage, self.archive
        self._withdraw_doubted()
        with storage.writing(), storage.retiring(finished, has_model=has_model) as (retired, edited):
            kept = keep()
            done = self.done | kept.done
            results = {target.name: self.result_of(target, done) for target in part}
            for target in part:
                result = results[target.name]
                # It settles nothing, and would change the files of modules that the run never reached.
                if result.status is Status.STOPPED and result.goals_after == result.goals_before:
                    continue
                attempt = Attempt(target.fingerprint, result.status, result.goals_after, self.approach)
                storage.ledger.targets[target.name] = attempt
            storage.record_findings(archive.findings.values())
            storage.record_disputes(archive.disputes)
            storage.add(kept.rendering, kept.dropped, self._owners())
        self.done = done
        self._results |= results
        self.tests += kept.rendering.tests
        self.files += kept.rendering.files
        self.retired += retired
        self.edited += edited
        archive.close_part([choice.test for choice in kept.choices], [target.name for target in part])

    def result(self, target: Target) -> TargetResult:
        """As when its part was written, unless a later part has changed what is left of it."""
        earlier = self._results.get(target.name)
        if earlier and earlier.goals_after == len(target.goals - self.done):
            return earlier
        return self.result_of(target, self.done)

    def _owners(self) -> dict[Goal, Target]:
        return {goal: each for each in self.targets for goal in each.goals | mutants_of(self.language, each)}

    def _withdraw_doubted(self) -> None:
        """A later part may find a bug in a function whose results an earlier one has recorded."""
        keys = self.archive.doubted()
        doubted = [test for test in self.tests if not keys.isdisjoint(test.cases)]
        if not doubted:
            return
        with self.storage.writing():
            self.storage.withdraw(doubted)
        self.tests = [test for test in self.tests if keys.isdisjoint(test.cases)]
        self.files = list(dict.fromkeys(map(self.storage.file_of, self.tests)))
        self.done -= self.archive.take_back({key for test in doubted for key in test.cases})
