"""What the terminal, the Markdown report and the page all say, in the same words."""

import difflib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_llmgen._core.changes import ID_PREFIX, Change
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Dispute, Finding, Problem, Refreshed, Status
from pytest_llmgen._report.record import Report, percent
from pytest_llmgen._report.text import counted, dollars, percentage, spending

Tone = Literal["red", "yellow", "green"]

_FINDING_KINDS = {
    "example": "code and docs disagree",
    "statement": "code and docs disagree",
    "crash": "crashes on input that its type hints allow",
    "hang": "hangs on input that its type hints allow",
    "judgement": "the model judges the code wrong",
}
_STATUSES = {
    Status.DONE: "done",
    Status.EXHAUSTED: "with a gap left",
    Status.STOPPED: "not finished",
    Status.SKIPPED: "skipped",
    Status.PLANNED: "planned",
}
_EXHAUSTED = {
    "mutants": "with a mutant left",
    "spec": "without a usable test",
    "bugs": "without a usable test",
}
_UNCHECKED_LISTED = 20
HOW_TO_SETTLE = "Fix the code or the docs. To dismiss a finding for good, add its id to the ini key"
HOW_TO_DECIDE = (
    "Decide whether the code or the test is right. No result of such a function is recorded until then."
)
XFAIL = "A finding's test is a strict xfail: once the bug is fixed, pytest asks you to remove the mark."
DRY_RUN = "This was a dry run: nothing was sent, and no test was written."


@dataclass(frozen=True)
class Notice:
    """Something for a person to look at. Only `items` holds text from code or models."""

    title: str
    items: Sequence[str]
    advice: str = ""
    tone: Tone | None = "yellow"


def headline(report: Report) -> str:
    """The result in a few words. It holds no text from code or models."""
    outcome = report.outcome
    counts = {
        "behaviour change": len(report.changes),
        "finding": len(outcome.findings),
        "open dispute": len(report.open_disputes),
        "regression": len(report.regressions),
        "untested function": len(report.untested or ()),
        "new test": len(outcome.tests),
        "refreshed test": len(outcome.refreshed),
        "pruned test": len(outcome.pruned),
        "retired test": len(outcome.retired),
    }
    parts = [
        *(["the run failed"] if outcome.error else []),
        *(["no behaviour change found"] if report.is_unchanged and same(report) else []),
        *(["no finding"] if hunted(report) and not outcome.findings else []),
        *(counted(count, noun) for noun, count in counts.items() if count),
        *([f"{len(report.red):,} red for now"] if report.red else []),
    ]
    if report.estimate:
        parts.append(f"{counted(report.estimate.targets, 'function')} to work on")
    if passed_check(report):
        parts.append("no untested function")
    return ", ".join(parts) or ("nothing was generated" if report.refusal else "no new test")


def passed_check(report: Report) -> bool:
    return report.untested == () and not report.outcome.error


def unchecked(problems: Sequence[Problem]) -> str:
    rows = [f"  {problem.path}: {problem.message}" for problem in problems[:_UNCHECKED_LISTED]]
    if rest := problems[_UNCHECKED_LISTED:]:
        rows.append(f"  and {len(rest):,} more")
    return "\n".join(["--llmgen-check cannot tell that this code is tested:", *rows])


def hunted(report: Report) -> bool:
    """Whether a bug hunt ran, so that having no finding says something."""
    return MODES[report.mode].hunts_bugs and report.searched and not report.outcome.error


def finding_kind(finding: Finding) -> str:
    return (
        "an unintended change in behaviour"
        if finding.id.startswith(ID_PREFIX)
        else _FINDING_KINDS[finding.kind]
    )


def changes_title(report: Report) -> str:
    return f"{counted(len(report.changes), 'behaviour change')} since the merge base"


def verdict(change: Change) -> str:
    """It holds no text from code or models."""
    return "not judged" if change.verdict == "open" else change.verdict


def same(report: Report) -> list[str]:
    """The functions without a change, each with how hard it was tried."""
    changed = {change.target for change in report.changes}
    return [
        f"{each.target}, in {counted(each.inputs, 'input')}"
        for each in (report.comparison.functions if report.comparison else ())
        if each.inputs and each.target not in changed
    ]


def unseen(report: Report) -> list[str]:
    """What the comparison says nothing about."""
    rows = []
    for each in report.comparison.functions if report.comparison else ():
        if each.problem:
            rows.append(f"{each.target}: {each.problem}")
        elif not each.inputs:
            places = f" ({_places(each.unreached)})" if each.unreached else ""
            rows.append(f"{each.target}: no input that both versions take ran its changed lines{places}")
        elif each.unreached:
            rows.append(f"{each.target}: no input ran {_places(each.unreached)}")
    return rows


def _places(places: Sequence[str]) -> str:
    """As in `shop.py:3, 4, 9`."""
    by_file = itertools.groupby(places, key=lambda place: place.rpartition(":")[0])
    return "; ".join(
        f"{path}:" + ", ".join(each.rpartition(":")[2] for each in group) for path, group in by_file
    )


def beside_changes(report: Report) -> dict[str, Sequence[str]]:
    """The rest of the comparison, by heading."""
    lists = {
        "No difference": same(report),
        "Not compared": unseen(report),
        "Names and signatures": report.comparison.notes if report.comparison else (),
    }
    return {heading: rows for heading, rows in lists.items() if rows}


def disagreement(dispute: Dispute) -> str:
    return f"{dispute.subject}: expected {dispute.expected}, got {dispute.got}"


def disputes(report: Report) -> str:
    counts = Counter[str](dispute.verdict for dispute in report.outcome.disputes)
    labels = {"code": "against the code", "open": "open", "test": "against the test"}
    return ", ".join(f"{counts[verdict]:,} {label}" for verdict, label in labels.items() if verdict in counts)


def notices(report: Report) -> list[Notice]:
    """The most urgent first."""
    return [notice for notice in _notices(report) if notice.items]


def _notices(report: Report) -> Iterator[Notice]:
    outcome = report.outcome
    yield Notice(
        f"Regression: {counted(len(report.regressions), 'generated test')} failed.",
        report.regressions,
        "If you meant to change the behaviour, --llmgen-refresh records observed values anew.",
        "red",
    )
    yield Notice(
        f"No test runs {counted(len(report.untested or ()), 'selected function')}.",
        report.untested or (),
        "Write tests, or run again without --llmgen-check to generate some.",
        "red",
    )
    yield Notice(
        f"Red for now: {counted(len(report.red), 'new test')} from the specification.",
        report.red,
        "These tests are red until the code is right. Check that they say what you meant.",
    )
    disputed = {(each.target, each.subject) for each in outcome.disputes}
    reversals = (
        f"{each.target}: {each.subject}: expected {each.expected}, got {each.got}"
        for each in outcome.overruled
        if each.reversed and (each.target, each.subject) not in disputed
    )
    yield Notice(
        "The code did the opposite of what the model expected. Is it right?", list(dict.fromkeys(reversals))
    )
    yield Notice(
        f"No test notices {counted(len(outcome.survivors), 'change')} to the code.",
        [f"{each.path}:{each.line}: {each.before} -> {each.after}" for each in outcome.survivors],
        "Some may change nothing that a caller could see.",
        tone=None,
    )
    yield Notice(
        f"The function is gone for {counted(len(outcome.orphans), 'generated test')}.",
        outcome.orphans,
        "--llmgen-prune removes such tests.",
    )
    yield Notice(
        f"Removed {counted(len(outcome.pruned), 'test')} whose function is gone.", outcome.pruned, tone=None
    )
    yield Notice(
        f"Retired {counted(len(outcome.retired), 'test')} of an earlier specification.",
        [f"{each.nodeid}: {_without_header(each.code)}" for each in outcome.retired],
        tone=None,
    )


def _without_header(code: str) -> str:
    lines = (line.strip() for line in code.split("\n"))
    return " ".join(line for line in lines if not line.startswith(("def ", "async def ")))


def refresh_title(report: Report) -> str:
    return f"Recorded the values of {counted(len(report.outcome.refreshed), 'test')} anew. Are they right?"


def change(refreshed: Refreshed) -> list[str]:
    """As the lines of a diff, without its headers."""
    before, after = (text.strip("\n").split("\n") for text in (refreshed.before, refreshed.after))
    lines = list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]
    return [" ..." if line.startswith("@@") else line for line in lines]


def coverage(report: Report) -> str | None:
    before, after = percent(report.coverage.before), percent(report.coverage.after)
    if before is None:
        return None
    gain = f" -> {percentage(after)}" if report.outcome.tests and after is not None else ""
    return f"{percentage(before)}{gain} of {'lines and branches' if report.coverage.branch else 'lines'}"


def kept(report: Report) -> str:
    tests, killed = report.outcome.tests, report.outcome.mutants_killed
    if not tests:
        if report.gaps or report.outcome.targets or report.problems:
            return "no new test"
        if percent(report.coverage.before) in (None, 100):
            return "no new test: there is no gap to fill"
        return "no new test: all that is untested is outside any function"
    return counted(len(tests), "test") + (f", killing {counted(killed, 'mutant')}" if killed else "")


def kept_by_file(report: Report) -> list[str]:
    files = Counter(test.nodeid.partition("::")[0] for test in report.outcome.tests)
    return [f"{path} ({count})" for path, count in sorted(files.items())]


def assertions(report: Report) -> str:
    return ", ".join(f"{count:,} {kind.value}" for kind, count in report.oracles.items())


def status(report: Report, kind: Status) -> str:
    return _EXHAUSTED.get(report.mode, _STATUSES[kind]) if kind is Status.EXHAUSTED else _STATUSES[kind]


def functions(report: Report) -> str:
    counts = Counter(target.status for target in report.outcome.targets)
    tried = (Status.DONE, Status.EXHAUSTED, Status.STOPPED)
    return ", ".join(f"{counts[kind]:,} {status(report, kind)}" for kind in tried if counts[kind])


def spent(report: Report) -> str:
    outcome = report.outcome
    cached = f"; {outcome.cached_replies:,} from the cache" if outcome.cached_replies else ""
    return (spending(outcome.usage) if outcome.usage.requests else "no request") + cached


def estimate(report: Report) -> str:
    assert report.estimate
    usage = report.estimate.usage
    text = counted(report.estimate.targets, "function")
    if usage.requests:
        model = "" if report.model == "none" else f" with {report.model}, {dollars(usage.cost)}"
        text += f"; first round: {counted(usage.requests, 'request')}, about {usage.tokens:,} tokens{model}"
    return text


def largest_gaps(report: Report) -> list[str]:
    planned = {target.name for target in report.outcome.targets if target.status is Status.PLANNED}
    gaps = sorted((gap for gap in report.gaps if gap.name in planned), key=lambda g: (-len(g.goals), g.name))
    width = len(str(len(gaps[0].goals))) if gaps else 0
    return [f"{len(gap.goals):>{width}} missing in {gap.name} ({gap.path}:{gap.first_line})" for gap in gaps]


def gaps_left(report: Report) -> list[str]:
    """Why each gap is still there, the largest first."""
    left = [
        target
        for target in report.outcome.targets
        if target.status in (Status.EXHAUSTED, Status.STOPPED) and target.goals_after and target.reason
    ]
    left.sort(key=lambda target: (-target.goals_after, target.name))
    return [f"{target.goals_after:,} in {target.name}: {target.reason}" for target in left]


def withdrawn(report: Report) -> list[str]:
    return [f"{test.nodeid} fails after your suite: {test.reason}" for test in report.withdrawn]


def skipped(report: Report) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for target in report.outcome.targets:
        if target.status is Status.SKIPPED:
            by_reason.setdefault(target.reason or "no reason given", []).append(target.name)
    rows = [f"{problem.path}: {problem.message}" for problem in report.problems]
    for reason, names in by_reason.items():
        rows.append(f"{names[0]}{f' and {len(names) - 1:,} more' if names[1:] else ''}: {reason}")
    return rows


def stopped(report: Report) -> str | None:
    stop = report.outcome.stopped
    return f"{stop.value}; another run goes on from here" if stop and not report.outcome.error else None
