"""Rendering and verifying, a few modules at a time and wherever the executor has room."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pytest_llmgen._core.records import Rejected
from pytest_llmgen._engine.intent import Comparer
from pytest_llmgen._engine.journal import digest_of
from pytest_llmgen._engine.language import Choice, Filer, Language, Rendering
from pytest_llmgen._engine.work import Draft, Drafting, Executor, InProcess

# Tests that are verified together, which shows whether one harms another. Each group starts new processes.
_TESTS_PER_GROUP = 1000


class Drafter:
    def __init__(self, language: Language, executor: Executor, threads: int) -> None:
        # Only this process knows the base of a diff, whose values are written beside the new ones.
        self._is_spread = isinstance(language, Filer) and not isinstance(language, Comparer)
        self._language, self._threads = language, threads
        self._executor = executor if self._is_spread else InProcess()
        # A module stays in its group, so a test that fails has only that group drafted again.
        self._group_of: dict[str, int] = {}
        self._drafts: dict[Drafting, Draft] = {}

    def draft(self, choices: Sequence[Choice]) -> tuple[Rendering, dict[str, Rejected]]:
        """All the files, and the failures by node id."""
        groups = self._groups(choices)
        while True:
            drafts = self._solve([Drafting(tuple(group)) for group in groups])
            uses = Counter(path for draft in drafts for path in draft.bases)
            # Two modules may have one file, as `a.b` and `a_b` do.
            clashing = [at for at, draft in enumerate(drafts) if any(uses[path] > 1 for path in draft.bases)]
            if not clashing:
                break
            joined = {choice for at in clashing for choice in groups[at]}
            groups = [group for at, group in enumerate(groups) if at not in clashing]
            groups.append([choice for choice in choices if choice in joined])
        files = {path: content for draft in drafts for path, content in draft.rendering.files.items()}
        tests = tuple(test for draft in drafts for test in draft.rendering.tests)
        failures = {nodeid: why for draft in drafts for nodeid, why in draft.failures.items()}
        return Rendering(files, tests), failures

    def _groups(self, choices: Sequence[Choice]) -> list[list[Choice]]:
        language = self._language
        if not (self._is_spread and isinstance(language, Filer)):
            return [list(choices)] if choices else []
        modules = [language.module_of(choice) for choice in choices]
        counts = Counter(modules)
        number, size = max(self._group_of.values(), default=0), 0
        for module in sorted(counts.keys() - self._group_of.keys()):
            if size and size + counts[module] > _TESTS_PER_GROUP:
                number, size = number + 1, 0
            self._group_of[module] = number
            size += counts[module]
        groups: dict[int, list[Choice]] = defaultdict(list)
        for choice, module in zip(choices, modules, strict=True):
            groups[self._group_of[module]].append(choice)
        return [groups[number] for number in sorted(groups)]

    def _solve(self, units: Sequence[Drafting]) -> list[Draft]:
        new = [unit for unit in units if unit not in self._drafts]
        with ThreadPoolExecutor(self._threads, "llmgen-draft") as threads:
            # A single one stays in this thread, where Ctrl-C ends it at once.
            solved = threads.map(self._up_to_date, new) if len(new) > 1 else map(self._up_to_date, new)
            self._drafts.update(zip(new, solved, strict=True))
        return [self._drafts[unit] for unit in units]

    def _up_to_date(self, unit: Drafting) -> Draft:
        """Another machine's checkout lacks what was edited or written here."""
        draft = self._executor.solve(unit, self._language)
        is_stale = any(digest_of(path) != base for path, base in draft.bases.items())
        return unit.solve(self._language) if is_stale else draft
