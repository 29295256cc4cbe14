"""What each of a module's own tests is worth, as it is written. This is `llmgen prove` for Java."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_llmgen._core.records import Goal, Rejected, Rejection
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._engine.verdicts import Judgement, Verdict, judgement_against, weighed
from pytest_llmgen._java.prove.empty import why_empty
from pytest_llmgen._java.prove.mutants import Fate, Mutant, Mutants
from pytest_llmgen._java.prove.proof import variations
from pytest_llmgen._java.prove.runner import PRIVATE, Run, Runner
from pytest_llmgen._java.prove.survivors import Suite
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.junit_files import JUnitFile
from pytest_llmgen._java.source.project import Project

# So that one broad test does not take minutes. Those on lines that only it runs come first.
_MUTANTS_PER_TEST = 200
_ALLOWANCES = {
    Rejection.WRITE: "write:PATH",
    Rejection.NETWORK: "network",
    Rejection.SUBPROCESS: "subprocess",
}


@dataclass(frozen=True)
class Listed:
    file: JUnitFile
    name: str = ""
    """Empty for a file whose tests cannot be listed."""
    selector: str = ""
    fault: Rejected | None = None
    fault_line: int = 0


class Judge:
    def __init__(self, project: Project, probes: Probes, mutants: Mutants) -> None:
        self._project, self._probes, self._mutants = project, probes, mutants
        self._runner = Runner(project, confined=True)
        self._stranger = Runner(project, confined=True, as_a_stranger=True)
        self._seconds = project.settings.trial_seconds
        self._killed: dict[Goal, Mutant] = {}

    def close(self) -> None:
        self._runner.close()
        self._stranger.close()

    def tests_in(self, file: JUnitFile, names: Sequence[str]) -> list[Listed]:
        """Those with these names, or in the nested classes with these names. An empty name is all of them."""
        if error := self._project.broken.get(file.path):
            why = Rejected(Rejection.FAILED, f"it does not compile: {error[1]}")
            return [Listed(file, fault=why, fault_line=error[0])]
        if not (self._project.built.test_classes / file.source_name).with_suffix(".class").exists():
            return []
        listing = self._runner.tests_of(file.class_name, self._seconds)
        if fault := listing.stopped or self._failure(listing):
            return [Listed(file, fault=fault, fault_line=file.line(""))]
        found = (Listed(file, file.name_of(each.name) or "", each.name) for each in listing.results)
        chosen = [
            test
            for test in found
            if test.name and any(not name or f"{test.name}.".startswith(f"{name}.") for name in names)
        ]
        return sorted(chosen, key=lambda test: (file.line(test.name), test.name))

    def judge(self, tests: Sequence[Listed], reached: frozenset[Goal], rest: Suite) -> list[Judgement]:
        """`reached` is what the `rest` of the suite runs."""
        judgements = [self._judgement(test, reached) for test in tests]
        judgements = weighed(
            judgements, lambda ids: [each for each in ids if rest.lets_live(self._killed[each])]
        )
        runs_class = self._project.built.task.runs_class
        return [
            replace(each, reason=f"{each.reason}; your build does not run its class")
            if each.verdict is Verdict.PROVED and not runs_class(test.file.class_name)
            else each
            for test, each in zip(tests, judgements, strict=True)
        ]

    def _judgement(self, test: Listed, reached: frozenset[Goal]) -> Judgement:
        path = Path(os.path.relpath(test.file.path, self._project.settings.root)).as_posix()
        if test.fault:
            return judgement_against(path, test.fault, test.fault_line)
        nodeid, line = f"{path}::{test.name}", test.file.line(test.name)
        first = self._run(test)
        if objection := self._objection(test, first):
            return judgement_against(nodeid, objection[0], _failing_line(test, objection[1]) or line)
        goals = self._probes.reached(first.hits)
        runs = self._mutate(test, first, reached)
        if first.outside and any(
            each.stopped and each.stopped.reason is Rejection.WRITE for each in runs.values()
        ):
            place = "a file outside the project" if first.dependency else first.outside[0].name
            reason = f"it looks for {place}, and with other files there it may write; use a temporary folder"
            return Judgement(nodeid, Verdict.UNSAFE, reason, line)
        fates = {mutant: Fate.of(run) for mutant, run in runs.items()}
        if Fate.NOTICED not in fates.values() and (method := test.file.method(test.name)):
            lines = self._probes.lines_of_tests(first.hits, test.file.source_name)
            if why := why_empty(method, lines, runs_the_project=bool(goals)):
                return Judgement(nodeid, Verdict.CHECKS_NOTHING, why, line)
        kills = {each.id: each for each, fate in fates.items() if fate.is_killed and not each.is_coarse}
        self._killed |= kills
        new = sorted(goals - reached, key=_place)
        return Judgement(
            nodeid,
            Verdict.PROVED,
            "",
            line,
            new_lines=tuple(goal for goal in new if ">" not in goal),
            new_branches=tuple(goal for goal in new if goal in self._probes.branches),
            kills=tuple(kills),
        )

    def _objection(self, test: Listed, first: Run) -> tuple[Rejected, Run] | None:
        """With the run that shows it."""
        if first.stopped:
            return _with_allowance(first.stopped), first
        if first.dependency == PRIVATE:
            return Rejected(Rejection.UNSTABLE, "it uses what comes from a file that git ignores"), Run()
        if present := [path for path in first.outside if os.path.isfile(path)]:
            name = "a file" if first.dependency else present[0].name
            return Rejected(Rejection.UNSTABLE, f"it reads {name}, which is not the project's"), Run()
        if failure := self._failure(first):
            repeats = self._repeats(test, first) if first.uses_conventions or first.dependency else ()
            for change, run in repeats:
                if not (run.stopped or self._failure(run)):
                    return Rejected(Rejection.UNSTABLE, f"it passes only {change}: {failure.detail}"), first
            return failure, first
        if all(result.status == "skipped" for result in first.results):
            return Rejected(Rejection.SKIPPED, "it is disabled, or an assumption of it does not hold"), Run()
        if first.leak and not (first.leak.endswith("on first use") and self._passes_twice(test)):
            return Rejected(Rejection.LEAKS, first.leak), first
        for change, run in self._repeats(test, first):
            if run.stopped:
                return _with_allowance(run.stopped), run
            if failure := self._failure(run):
                return Rejected(Rejection.UNSTABLE, f"{change}: {failure.detail}"), run
        return None

    def _passes_twice(self, test: Listed) -> bool:
        """The second time, it meets what it has left behind."""
        run = self._runner.run([], [test.selector] * 2, seconds=2 * self._seconds, portable=False)
        return not (run.stopped or self._failure(run))

    def _repeats(self, test: Listed, first: Run) -> Iterator[tuple[str, Run]]:
        """A test may ask the machine what it likes, as long as other answers do not fail it."""
        for variation in variations(every=first.uses_conventions or bool(first.dependency)):
            yield "with another date, draw, zone, locale or charset", self._run(test, variation)
        if first.dependency:
            run = self._stranger.run([], [test.selector], seconds=self._seconds, portable=False)
            yield "as another user, without your variables", run

    def _failure(self, run: Run) -> Rejected | None:
        thrown = next((each.thrown for each in run.results if each.status == "failed"), None)
        if thrown is None:
            return None
        # The message may quote a variable, or a value that the build has from the user's settings.
        given = {each[2:].partition("=")[0] for each in self._project.built.task.options}
        if run.dependency == PRIVATE:
            return Rejected(Rejection.FAILED, thrown.kind)
        if "environment" in run.dependency or run.dependency.removeprefix("the system property ") in given:
            return Rejected(Rejection.FAILED, f"{thrown.kind}, after it used {run.dependency}")
        return Rejected(Rejection.FAILED, mask_secrets(thrown.summary))

    def _mutate(self, test: Listed, first: Run, reached: frozenset[Goal]) -> dict[Mutant, Run]:
        """Once a check has failed, only those mutants are tried that no earlier test has killed."""
        mutants = self._mutants.reached_by(first.hits)
        mutants.sort(key=lambda each: (each.is_coarse or each.id in self._killed, each.line_goal in reached))
        runs, was_noticed = {}, False
        for mutant in mutants[:_MUTANTS_PER_TEST]:
            if was_noticed and not first.outside and (mutant.is_coarse or mutant.id in self._killed):
                break
            run = runs[mutant] = self._run(test, 0, mutant, first.turns_for_a_mutant)
            was_noticed = was_noticed or Fate.of(run) is Fate.NOTICED
        return runs

    def _run(self, test: Listed, variation: int = 0, mutant: Mutant | None = None, turns: int = 0) -> Run:
        folders = [self._mutants.folder(mutant)] if mutant else []
        return self._runner.run(
            folders, [test.selector], variation, self._seconds, most_turns=turns, portable=False
        )


def _with_allowance(stop: Rejected) -> Rejected:
    if stop.reason not in _ALLOWANCES:
        return stop
    what = stop.detail or f"it {stop.reason.value}"
    return replace(stop, detail=f"{what} (--llmgen-allow={_ALLOWANCES[stop.reason]} would allow it)")


def _failing_line(test: Listed, run: Run) -> int | None:
    failed = (result.thrown for result in run.results if result.status == "failed" and result.thrown)
    frames = (frame for thrown in failed for frame in thrown.frames)
    return next((line for name, _, line in frames if name.partition("$")[0] == test.file.class_name), None)


def _place(goal: Goal) -> tuple[str, int, str]:
    path, _, rest = goal.rpartition(":")
    line, _, way = rest.partition(">")
    return path, int(line), way
