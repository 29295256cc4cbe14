"""Each tool: its arguments checked, and the workspace's answer made short, with what matters most first."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._engine.verdicts import Judgement, Verdict
from pytest_llmgen._mcp import results
from pytest_llmgen._python.source.library import names_a_library
from pytest_llmgen._python.source.parsing import Unreadable, read_source
from pytest_llmgen._report.text import clipped, counted
from pytest_llmgen._workspace import answers
from pytest_llmgen._workspace.files import State
from pytest_llmgen._workspace.readings import merge_base
from pytest_llmgen._workspace.selecting import changed_tests, named_tests
from pytest_llmgen._workspace.workspace import Workspace

T = TypeVar("T")

# An agent pays for every token, and a broad test kills hundreds of mutants.
_LISTED, _QUOTED, _LINE_LENGTH = 20, 5, 160

_DISAGREEMENT = (
    "If the test expects what the docs or the name promise, report that the code disagrees; "
    "do not copy the code's result into the test."
)
_ADVICE = {
    Verdict.FAILS: f"Fix the test if it is wrong. {_DISAGREEMENT}",
    Verdict.UNSAFE: "Use a temporary folder or a fake, and undo changes. Only the user can allow more.",
    Verdict.UNSTABLE: "Fix what varies inside the test: the clock, the seed, the order or the variable.",
    Verdict.CHECKS_NOTHING: "Assert an exact result, error or effect of the code under test.",
    Verdict.REDUNDANT: "Remove it, unless it documents a case that a reader would look for.",
    Verdict.SKIPPED: "It did not run, so nothing is known about it.",
    Verdict.PROVED: "Keep it.",
}
"""The most urgent first."""


class Tools:
    """Pytest's options and ours are fixed with the workspace. No argument here becomes one."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace, self._folder = workspace, folder
        self._last: tuple[object, State, Any] | None = None

    def gaps(self, targets: list[str], diff: str | None, offset: int, limit: int) -> results.Gaps:
        self._check(targets, diff)
        question = ("gaps", targets, diff, merge_base(self._folder, diff))
        reading = self._paged(question, offset, lambda: self._workspace.gaps(targets, diff))
        answer = answers.of_gaps(reading)
        # Tests of public functions often cover the private ones.
        ranks = {each.name: (each.private, -len(each.goals)) for each in reading.survey.targets}
        gaps = sorted(answer["gaps"], key=lambda gap: ranks[gap["target"]])
        advice = "No gap is left. Call mutants to see whether the tests would notice a change."
        if gaps:
            advice = (
                "Call context for a target, write tests that run its missing lines, and call prove on them."
            )
        shown, page = _page(gaps, offset, limit, advice)
        return results.Gaps(
            coverage=round(answer["coverage"], 2),
            gaps=[results.Gap(**gap, missing=_missing(reading.root, gap)[:_QUOTED]) for gap in shown],
            notes=answer["notes"][:_LISTED],
            **page,
        )

    def context(self, target: str, offset: int, limit: int) -> results.Contexts:
        self._check([target], None)
        reading = self._paged(
            ("context", target), offset, lambda: self._workspace.requests(target, for_any_model=True)
        )
        contexts = [
            results.FunctionContext(
                each.name, request.messages[-1].content if request else f"Skipped: {each.skip_reason}"
            )
            for each, request in reading.requests
        ]
        advice = "Write tests that run the marked lines, in a new file or an existing one, and call prove."
        if not contexts:
            advice = f"The suite leaves no gap in {target}. Call mutants to see what it would not notice."
        shown, page = _page(contexts, offset, limit, advice)
        return results.Contexts(contexts=shown, **page)

    def prove(self, tests: list[str], diff: str | None, offset: int, limit: int) -> results.Verdicts:
        if not tests and diff is None:
            raise SettingsError("name the tests to prove, or pass diff for those that you have changed")
        self._check([], diff)
        for name in tests:
            self._check_place(name)
        found = named_tests(self._folder, tests) if tests else changed_tests(self._folder, diff or "")
        for name in found:  # one may be a link
            self._check_place(name)
        judgements = self._paged(("prove", tests, diff), offset, lambda: self._workspace.prove(tests, diff))
        order = list(_ADVICE)
        judgements = sorted(judgements, key=lambda each: order.index(each.verdict))
        if unsound := sum(not each.verdict.is_sound for each in judgements):
            advice = (
                f"Mend or remove {counted(unsound, 'test')}, as `next` says for each, and call prove again."
            )
        elif judgements:
            advice = "All are sound. Call mutants on the code that they test, or gaps for what is left."
        else:
            advice = "No test was added or changed."
        shown, page = _page(judgements, offset, limit, advice)
        counts = Counter(each.verdict.value for each in judgements)
        return results.Verdicts(counts=dict(counts), tests=list(map(_judged, shown)), **page)

    def mutants(self, targets: list[str], diff: str | None, offset: int, limit: int) -> results.Mutants:
        self._check(targets, diff)
        found = self._paged(
            ("mutants", targets, diff), offset, lambda: self._workspace.survivors(targets, diff)
        )
        # The function that is checked least comes first, and its survivors stay together.
        counts = Counter(each.target for each in found.alive)
        alive = sorted(found.alive, key=lambda each: (-counts[each.target], each.target, each.line))
        advice = "No mutant is known to survive."
        if alive:
            advice = (
                "For each diff that a caller could notice, write a test that passes now and would fail "
                "with it. Then call prove. Leave a diff that changes no result."
            )
        if found.undecided:
            advice += f" Outside a trial, the tests may kill {counted(len(found.undecided), 'more mutant')}."
        if found.not_run:
            advice += f" No usable test runs {counted(found.not_run, 'more mutant')}: call gaps."
        shown, page = _page(alive, offset, limit, advice)
        survivors = []
        for each in shown:
            before, after = _quoted(each.before), _quoted(each.after)
            diff = f"- {before}\n+ {after}"
            survivors.append(
                results.Survivor(each.id, each.target, each.path, each.line, before, after, diff)
            )
        return results.Mutants(
            killed=found.killed,
            survivors=survivors,
            undecided=len(found.undecided),
            not_run=found.not_run,
            unusable_tests=list(found.unusable_tests[:_LISTED]),
            **page,
        )

    def changes(self, diff: str, offset: int, limit: int) -> results.Changes:
        self._check([], diff)
        question = ("changes", diff, merge_base(self._folder, diff))
        comparison = self._paged(question, offset, lambda: self._workspace.changes(diff))
        changes = sorted(comparison.changes, key=lambda each: (each.verdict == "intended", not each.is_crash))
        notes = [*answers.not_compared(comparison), *comparison.notes]
        advice = "No input showed a difference. That is no proof, least of all for what `notes` names."
        if changes:
            advice = (
                "Did you mean each of these? If not, fix the code. "
                "If so, write a test of the new behaviour, and call prove."
            )
        elif not comparison.functions:
            advice = f"No function that was there at {diff} has changed."
        shown, page = _page(changes, offset, limit, advice)
        listed = [
            results.Change(each.target, each.call, each.before, each.after, each.verdict, each.reason)
            for each in shown
        ]
        return results.Changes(changes=listed, notes=notes[:_LISTED], **page)

    def _paged(self, question: object, offset: int, answer: Callable[[], T]) -> T:
        """A later page comes from the run that made the first, unless a file has changed since."""
        if not (offset and self._last and self._last[:2] == (question, self._workspace.state())):
            fresh = answer()
            # Afterwards, since a build tool writes into the project.
            self._last = question, self._workspace.state(), fresh
        found: T = self._last[2]
        return found

    def _check(self, targets: Sequence[str], diff: str | None) -> None:
        if diff is not None and (not diff.strip() or diff.startswith("-") or not diff.isprintable()):
            raise SettingsError(f"{diff!r} is no git reference")
        for target in targets:
            self._check_place(target)
            if names_a_library(target.strip(), self._workspace.root):
                raise SettingsError(f"{target} is in an installed library, and the tools stay in the project")

    def _check_place(self, name: str) -> None:
        """Before anything is looked for there, so that an error tells nothing about a file outside."""
        if not name.strip() or name.startswith("-") or not name.isprintable():
            raise SettingsError(f"{name!r} is no path or name; options are fixed when the server starts")
        path = name.strip().partition("::")[0]
        file, separator, _ = path.rpartition(".py:")
        for spelling in (path, *([f"{file}.py"] if separator else [])):
            # As the commands do, and as the system does: they differ on `..` after a link.
            for place in (os.path.abspath(self._folder / spelling), self._folder / spelling):
                if not Path(os.path.realpath(place)).is_relative_to(self._folder.resolve()):
                    raise SettingsError(f"{name} is outside the project, {self._folder}")


def _page(items: Sequence[T], offset: int, limit: int, advice: str) -> tuple[list[T], dict[str, Any]]:
    end = offset + limit
    if offset and offset >= len(items):
        advice = f"There are only {len(items):,} results now. Call again with offset 0."
    elif end < len(items):
        advice += f" For {len(items) - end:,} more, call again with offset {end}."
    page = {"total": len(items), "next_offset": end if end < len(items) else None, "next": advice}
    return list(items[offset:end]), page


def _missing(root: Path, gap: dict[str, Any]) -> list[str]:
    try:
        # Masked as a whole, since a key may span lines.
        code = dict(enumerate(mask_secrets(read_source(root / gap["path"])).split("\n"), 1))
    except Unreadable:
        code = {}
    return [f"{what}: {_quoted(code.get(line, '').strip())}" for line, what in sorted(_places(gap))]


def _places(gap: dict[str, Any]) -> Iterator[tuple[int, str]]:
    for line in gap["lines"]:
        yield line, f"line {line} never runs"
    for start, end in gap["branches"]:
        if start not in gap["lines"] and end not in gap["lines"]:
            way = f"goes to line {end}" if end > 0 else "leaves the function" if end else "goes both ways"
            yield start, f"line {start} never {way}"


def _judged(each: Judgement) -> results.Judged:
    lists = (list(goals[:_LISTED]) for goals in (each.new_lines, each.new_branches, each.kills))
    new_lines, new_branches, kills = lists
    reason, advice = mask_secrets(each.reason), _ADVICE[each.verdict]
    return results.Judged(
        each.nodeid, each.verdict.value, reason, each.line, new_lines, new_branches, kills, advice
    )


def _quoted(code: str) -> str:
    return clipped(mask_secrets(code), _LINE_LENGTH)
