"""The test files and the ledger, which change together and under a lock."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from pytest_llmgen._domain import Finding, Goal, KeptTest, Oracle, Refreshed, Status, Target
from pytest_llmgen._engine.language import Language, Recorded, Rendering
from pytest_llmgen._engine.ledger import Ledger, Open, Written
from pytest_llmgen._errors import StorageError
from pytest_llmgen._files import ignored_folder, remove_partial_files, write_atomically
from pytest_llmgen._settings import Settings


class Books:
    """Methods that change something are called within `writing()`."""

    def __init__(self, settings: Settings, language: Language) -> None:
        self._settings, self._language = settings, language
        self.ledger = self._load()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Another run may have written since this one began, so the ledger is read anew under the lock."""
        try:
            with FileLock(ignored_folder(self._settings.cache) / "write.lock"):
                # A killed run may have left part of a file that this one has no reason to write.
                for folder, _, _ in os.walk(self._settings.out):
                    remove_partial_files(Path(folder))
                self.ledger = self._load()
                yield
                self.ledger.save()
        except OSError as error:
            raise StorageError(f"the results cannot be written: {error}") from error

    def open_findings(self) -> tuple[Finding, ...]:
        return tuple(
            entry.finding
            for entry in self.ledger.findings.values()
            if entry.finding.id not in self._settings.dismiss
            and all(self._language.fingerprint(name) == known for name, known in entry.fingerprints.items())
        )

    def add(self, rendering: Rendering, dropped: Iterable[KeptTest], owners: Mapping[Goal, Target]) -> None:
        """Tests first: after a crash in between, a ledger that was ahead would call them deleted."""

        def covers(test: KeptTest) -> dict[str, str]:
            return {owners[goal].name: owners[goal].fingerprint for goal in test.goals if goal in owners}

        hashes = self._write(rendering.files)
        for test in rendering.tests:
            self.ledger.tests[self._key(test)] = Written.of(test, hashes[self._key(test)], covers(test))
        for test in dropped:
            self.ledger.deleted[f"{self._key(test)}@{test.cases[0]}"] = Written.of(test, "", covers(test))

    def record_findings(self, findings: Collection[Finding]) -> None:
        standing = {finding.id for finding in findings}
        for key, entry in list(self.ledger.findings.items()):
            # One whose function is outside this run's source is not ours to settle.
            if key not in standing and self._language.fingerprint(entry.finding.target) is not None:
                del self.ledger.findings[key]
        for finding in findings:
            known = {name: self._language.fingerprint(name) for name in (finding.target, *finding.suspects)}
            self.ledger.findings[finding.id] = Open(finding, {name: fp for name, fp in known.items() if fp})

    def withdraw(self, tests: Sequence[KeptTest]) -> None:
        for test, written in zip(tests, self._remove([self._key(test) for test in tests]), strict=True):
            for name in written.covers:
                attempt = self.ledger.targets[name]
                left = attempt.left + len(test.goals)
                self.ledger.targets[name] = replace(attempt, status=Status.EXHAUSTED, left=left)

    def orphans(self) -> tuple[str, ...]:
        """Node ids of the tests whose function is gone."""
        return tuple(map(self._nodeid, self._orphaned()))

    def prune(self) -> tuple[str, ...]:
        keys = self._unedited(self._orphaned())
        self._remove(keys)
        ledger, is_gone = self.ledger, self._language.is_gone
        ledger.targets = {name: attempt for name, attempt in ledger.targets.items() if not is_gone(name)}
        ledger.deleted = {key: test for key, test in ledger.deleted.items() if not is_gone(test.target)}
        ledger.findings = {
            key: one for key, one in ledger.findings.items() if not is_gone(one.finding.target)
        }
        return tuple(map(self._nodeid, keys))

    def refresh(self, targets: Sequence[Target]) -> tuple[Refreshed, ...]:
        by_name = {target.name: target for target in targets}
        tests = self.ledger.tests
        keys = [
            k for k, test in tests.items() if test.target in by_name and test.oracles.get(Oracle.OBSERVED)
        ]
        recorded = {
            Recorded(*self._place(key), by_name[tests[key].target], tests[key].oracle_sources()): key
            for key in self._unedited(keys)
        }
        findings = self.open_findings()
        result = self._language.refresh(list(recorded), {finding.target for finding in findings})
        hashes = self._write(result.files)
        refreshed = []
        for renewal in result.renewals:
            old = tests.pop(key := recorded[renewal.old])
            for test in renewal.tests:
                tests[self._key(test)] = Written.of(test, hashes[self._key(test)], old.covers)
            after = "\n\n\n".join(test.code for test in renewal.tests)
            refreshed.append(Refreshed(self._nodeid(key), renewal.before, after))
        self.record_findings([*findings, *result.findings])
        return tuple(refreshed)

    def file_of(self, test: KeptTest) -> Path:
        return (self._settings.root / test.nodeid.partition("::")[0]).resolve()

    def _load(self) -> Ledger:
        ledger = Ledger.load(self._settings.out)
        ledger.notice_deletions(self._language.tests_in)
        return ledger

    def _write(self, files: Mapping[Path, bytes]) -> dict[str, str]:
        """Returns the hash of each test in them, by its key in the ledger."""
        for path, content in files.items():
            write_atomically(path, content)
        return self._hashes(files)

    def _hashes(self, paths: Iterable[Path]) -> dict[str, str]:
        out = self._settings.out.resolve()
        return {
            f"{path.resolve().relative_to(out).as_posix()}::{name}": digest
            for path in paths
            for name, digest in self._language.tests_in(path).items()
        }

    def _orphaned(self) -> list[str]:
        return sorted(key for key, test in self.ledger.tests.items() if self._language.is_gone(test.target))

    def _unedited(self, keys: Sequence[str]) -> list[str]:
        hashes = self._hashes({self._place(key)[0] for key in keys})
        return [key for key in keys if hashes.get(key) == self.ledger.tests[key].hash]

    def _remove(self, keys: Sequence[str]) -> list[Written]:
        names: dict[Path, list[str]] = defaultdict(list)
        for path, name in map(self._place, keys):
            names[path].append(name)
        for path in names:
            if (content := self._language.without(path, names[path])) is None:
                path.unlink()
            else:
                write_atomically(path, content)
        return [self.ledger.tests.pop(key) for key in keys]

    def _place(self, key: str) -> tuple[Path, str]:
        file, _, name = key.partition("::")
        return self._settings.out / file, name

    def _key(self, test: KeptTest) -> str:
        file = self.file_of(test).relative_to(self._settings.out.resolve())
        return f"{file.as_posix()}::{test.nodeid.partition('::')[2]}"

    def _nodeid(self, key: str) -> str:
        path, name = self._place(key)
        return f"{Path(os.path.relpath(path, self._settings.root)).as_posix()}::{name}"
