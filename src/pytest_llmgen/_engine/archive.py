"""All that a run has proved and learned so far."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from pytest_llmgen._core.log import log
from pytest_llmgen._core.records import Dispute, Effort, Finding, Goal, Rejected, Rejection
from pytest_llmgen._engine.disputes import finding_of
from pytest_llmgen._engine.language import Proven, Prover, Results, StartingPoint


class Archive:
    def __init__(self, language: Prover, findings: Iterable[Finding], deleted: Collection[str]) -> None:
        self._language = language
        self._deleted = deleted
        self._with_example: set[str] = set()
        self._starting_points: dict[str, dict[tuple[bool, frozenset[Goal]], StartingPoint]] = defaultdict(
            dict
        )
        self._seen: set[str] = set()
        self.tests: dict[str, Proven] = {}
        self.written: dict[str, Proven] = {}
        """Those that earlier parts of this run have kept, without their payloads."""
        self.written_goals: set[Goal] = set()
        self._written_publicly: set[Goal] = set()
        self.findings = {finding.id: finding for finding in findings}
        self.disputes: list[Dispute] = []
        self.rejected: list[Rejected] = []
        self.effort = Effort()
        self.reached: set[Goal] = set()
        """Goals and mutants."""
        self.reached_publicly: set[Goal] = set()
        self.implicated: set[str] = set()
        """The functions of which no observed result may be kept."""
        self._reconsider()

    def add(self, results: Results) -> None:
        for why in results.rejected:
            self.reject(why)
        self.effort += results.effort
        for point in results.starting_points:
            for name, goals in point.reach.items():
                rival = self._starting_points[name].get((point.private, goals))
                if rival is None or (point.cost, point.key) < (rival.cost, rival.key):
                    self._starting_points[name][point.private, goals] = point
        with_example = {name for test in results.tests for name in test.example_of}
        self._with_example |= with_example
        new = [finding for finding in results.findings if self._note(finding)]
        for finding in new:
            log.info("finding %s, in %s: %s", finding.id, finding.target, finding.message)
        if new or with_example & self.implicated:
            self._reconsider()
        for test in results.tests:
            if test.key not in self._seen:
                self._seen.add(test.key)
                log.info("proved: reaches %d, kills %d\n%s", len(test.goals), len(test.kills), test.code)
                self._admit(test)

    def add_disputes(self, disputes: Iterable[Dispute]) -> None:
        """Once the model has had its say. A function gets no second finding for a judgement."""
        for dispute in disputes:
            log.info("dispute in %s about %s: %s", dispute.target, dispute.subject, dispute.verdict)
            self.disputes.append(dispute)
            is_reported = any(finding.target == dispute.target for finding in self.findings.values())
            if dispute.verdict == "code" and not is_reported:
                self._note(finding_of(dispute))
        self._reconsider()

    def is_disputed(self, name: str) -> bool:
        return any(each.target == name and each.verdict != "test" for each in self.disputes)

    def starting_points(self, name: str) -> list[StartingPoint]:
        return sorted(self._starting_points[name].values(), key=lambda point: (point.cost, point.key))

    def discard(self, key: str, why: Rejected) -> None:
        del self.tests[key]
        self.reject(why)

    def reject(self, why: Rejected) -> None:
        detail = f": {why.detail}" if why.detail else ""
        log.info("rejected: %s%s\n%s", why.reason.value, detail, why.code)
        self.rejected.append(why)

    def keep_only(self, tests: Iterable[Proven]) -> None:
        """In place of all that was proved."""
        self.tests = {test.key: test for test in tests if test.key not in self._deleted}

    def close_part(self, kept: Iterable[Proven], names: Iterable[str]) -> None:
        """These are written, and those targets are done with. The rest of what was proved is forgotten."""
        self.tests = {}
        for name in names:
            self._starting_points.pop(name, None)
        self.written |= {test.key: replace(test, payload=None) for test in kept}
        self._count_written()

    def doubted(self) -> set[str]:
        """The keys of written tests that would not be admitted now."""
        return {
            key
            for key, test in self.written.items()
            if test.runs & self.implicated and (test.observed or self._repeats_a_finding(test))
        }

    def take_back(self, keys: Iterable[str]) -> set[Goal]:
        """Written tests that were removed again. Returns the goals that only they had."""
        before = self.written_goals
        for key in keys:
            self.reject(
                Rejected(Rejection.FINDING, "it runs a function in doubt", self.written.pop(key).code)
            )
        self._count_written()
        return before - self.written_goals

    def _count_written(self) -> None:
        tests = self.written.values()
        self.written_goals = {goal for test in tests for goal in test.goals | test.kills}
        self._written_publicly = {
            goal for test in tests if not test.private for goal in test.goals | test.kills
        }
        self._reconsider()

    def _note(self, finding: Finding) -> bool:
        """Whether it is news. Of two reproductions of one finding, the shorter stays."""
        if known := self.findings.get(finding.id):
            self.findings[finding.id] = min(known, finding, key=lambda each: len(each.reproduction))
            return self.findings[finding.id] is not known
        same_calls = (
            finding.calls and (other.target, other.calls) == (finding.target, finding.calls)
            for other in self.findings.values()
        )
        if any(same_calls):
            return False
        self.findings[finding.id] = finding
        return True

    def _reconsider(self) -> None:
        """A bug may be in any function that its reproduction ran, unless that one's own example holds."""
        doubts: list[Finding | Dispute] = [*self.findings.values()]
        doubts += [dispute for dispute in self.disputes if dispute.verdict != "test"]
        suspects = {name for doubt in doubts for name in doubt.suspects}
        self.implicated = {doubt.target for doubt in doubts} | (suspects - self._with_example)
        tests, self.tests = self.tests, {}
        self.reached, self.reached_publicly = set(self.written_goals), set(self._written_publicly)
        for test in tests.values():
            self._admit(test)

    def _repeats_a_finding(self, test: Proven) -> bool:
        return any(
            finding.calls and all(call in test.code for call in finding.calls)
            for finding in self.findings.values()
            if finding.target in test.runs and not test.example_of
        )

    def _admit(self, test: Proven) -> None:
        if test.key in self._deleted:
            self.reject(Rejected(Rejection.DELETED, code=test.code))
        elif self._repeats_a_finding(test):
            self.reject(Rejected(Rejection.FINDING, "it repeats a finding's input", test.code))
        elif test.observed and test.runs & self.implicated:
            unobserved = self._language.without_observed(test).tests
            if not unobserved:
                detail = f"it records what {min(test.runs & self.implicated)} does"
                self.reject(Rejected(Rejection.FINDING, detail, test.code))
            for other in unobserved:
                self._admit(other)
        else:
            self.tests[test.key] = test
            self.reached |= test.goals | test.kills
            if not test.private:
                self.reached_publicly |= test.goals | test.kills
