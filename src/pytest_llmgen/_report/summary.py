"""The summary at the end of a run: first what needs a person, then the figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_llmgen._domain import Finding, Rejection, Status
from pytest_llmgen._report.record import Report, percent
from pytest_llmgen._report.text import counted, dollars, duration, printable, spending

# The JSON report has the rest.
_LISTED = 5
_LISTED_GAPS = 10
_REPRODUCTION_LINES = 12
_LINE_LENGTH = 300

_CONFINEMENT = (Rejection.WRITE, Rejection.NETWORK, Rejection.SUBPROCESS)
_HEADLINES = {
    "example": "code and docs disagree",
    "statement": "code and docs disagree",
    "crash": "crashes on input that its type hints allow",
    "hang": "hangs on input that its type hints allow",
}

Tone = Literal["red", "yellow", "green"]


@dataclass(frozen=True)
class Line:
    text: str = ""
    tone: Tone | None = None


def summarize(report: Report) -> list[Line]:
    lines = [*_findings(report), *_reversed_predictions(report), *_coverage(report)]
    if report.refusal:
        lines.append(Line(report.refusal, "yellow"))
    elif report.estimate:
        lines += [*_largest_gaps(report), *_skipped(report), *_estimate(report)]
    elif report.coverage.before is not None:
        lines += [*_kept(report), *_rejected(report), *_targets(report), *_skipped(report), *_spent(report)]
    lines += _rows("note", report.notes, most=len(report.notes))
    if report.outcome.error:
        lines.append(Line(f"error: {report.outcome.error}", "red"))
    elif report.outcome.stopped:
        lines += _rows(
            "stopped", [f"{report.outcome.stopped.value}; another run goes on from here"], "yellow"
        )
    return [Line(printable(line.text), line.tone) for line in lines]


def _findings(report: Report) -> Iterator[Line]:
    findings = report.outcome.findings
    for finding in findings:
        yield from _finding(finding)
    if findings:
        yield Line(
            "Fix the code or the docs. To dismiss a finding for good, "
            f"add its id to the ini key: llmgen_dismiss = {findings[0].id}"
        )
        yield Line()


def _finding(finding: Finding) -> Iterator[Line]:
    yield Line(f"finding {finding.id}: {finding.target}: {_HEADLINES[finding.kind]}", "yellow")
    yield Line(f"  {_one_line(finding.message)}")
    code = finding.reproduction.strip("\n").split("\n")
    for line in code[:_REPRODUCTION_LINES]:
        yield Line(f"      {line[:_LINE_LENGTH]}".rstrip())
    if len(code) > _REPRODUCTION_LINES:
        yield Line("      ...")
    yield Line()


def _reversed_predictions(report: Report) -> Iterator[Line]:
    texts = [
        f"{each.target}: {each.subject}: expected {each.expected}, got {each.got}"
        for each in report.outcome.overruled
        if each.reversed
    ]
    if texts:
        yield Line("The code did the opposite of what the model expected. Is it right?", "yellow")
        yield from (Line(f"  {text}") for text in _first(list(dict.fromkeys(texts)), _LISTED))
        yield Line()


def _coverage(report: Report) -> Iterator[Line]:
    before, after = percent(report.coverage.before), percent(report.coverage.after)
    if before is None:
        return
    kind = "lines and branches" if report.coverage.branch else "lines"
    if report.outcome.tests and after is not None:
        yield from _rows("coverage", [f"{before:.1f}% -> {after:.1f}% of {kind}"], "green")
    else:
        yield from _rows("coverage", [f"{before:.1f}% of {kind}"])


def _kept(report: Report) -> Iterator[Line]:
    tests = report.outcome.tests
    if tests:
        files = Counter(test.nodeid.partition("::")[0] for test in tests)
        killed = report.outcome.mutants_killed
        total = counted(len(tests), "test") + (f", killing {counted(killed, 'mutant')}" if killed else "")
        by_file = [f"{path} ({count})" for path, count in sorted(files.items())]
        yield from _rows("kept", [total], "green")
        yield from _rows("", by_file)
        sources = ", ".join(f"{count} {kind.value}" for kind, count in report.oracles.items())
        yield from _rows("assertions", [sources])
    elif not report.outcome.error:
        yield from _rows("kept", ["no new test" if report.gaps else "no new test: there is no gap to fill"])
    withdrawn = [f"{test.nodeid} fails after your suite: {test.reason}" for test in report.withdrawn]
    yield from _rows("withdrawn", withdrawn, "yellow")


def _rejected(report: Report) -> Iterator[Line]:
    rows = []
    for reason, count in report.rejections:
        details = sorted(each.detail for each in report.outcome.rejected if each.reason is reason)
        hint = f": {details[-1]}" if reason in _CONFINEMENT and details[-1] else ""
        rows.append(f"{count} {reason.value}{hint}")
    yield from _rows("rejected", rows, most=len(rows))


def _targets(report: Report) -> Iterator[Line]:
    statuses = Counter(target.status for target in report.outcome.targets)
    words = {Status.DONE: "done", Status.EXHAUSTED: "with a gap left", Status.STOPPED: "not finished"}
    if parts := [f"{statuses[status]} {word}" for status, word in words.items() if statuses[status]]:
        yield from _rows("functions", [", ".join(parts)])


def _skipped(report: Report) -> Iterator[Line]:
    by_reason: dict[str, list[str]] = {}
    for target in report.outcome.targets:
        if target.status is Status.SKIPPED:
            by_reason.setdefault(target.reason or "no reason given", []).append(target.name)
    rows = [f"{problem.path}: {problem.message}" for problem in report.problems]
    for reason, names in by_reason.items():
        rows.append(f"{names[0]}{f' and {len(names) - 1:,} more' if names[1:] else ''}: {reason}")
    yield from _rows("skipped", rows)


def _spent(report: Report) -> Iterator[Line]:
    outcome = report.outcome
    if report.model != "none":
        spent = spending(outcome.usage) if outcome.usage.requests else "no request"
        cached = f"; {outcome.cached_replies:,} from the cache" if outcome.cached_replies else ""
        yield from _rows("model", [f"{report.model}: {spent}{cached}"])
    yield from _rows("time", [duration(report.seconds)])


def _largest_gaps(report: Report) -> Iterator[Line]:
    planned = {target.name for target in report.outcome.targets if target.status is Status.PLANNED}
    gaps = sorted((gap for gap in report.gaps if gap.name in planned), key=lambda g: (-len(g.goals), g.name))
    width = len(str(len(gaps[0].goals))) if gaps else 0
    rows = [f"{len(gap.goals):>{width}} missing in {gap.name} ({gap.path}:{gap.first_line})" for gap in gaps]
    yield from _rows("gaps", rows or ["none to work on"], most=_LISTED_GAPS)
    yield from _targets(report)


def _estimate(report: Report) -> Iterator[Line]:
    assert report.estimate
    usage = report.estimate.usage
    text = counted(report.estimate.targets, "function")
    if usage.requests:
        model = "" if report.model == "none" else f" with {report.model}, {dollars(usage.cost)}"
        text += f"; first round: {counted(usage.requests, 'request')}, about {usage.tokens:,} tokens{model}"
    yield from _rows("estimate", [text])
    yield Line("This was a dry run: nothing was sent, and no test was written.")


def _rows(label: str, texts: Sequence[str], tone: Tone | None = None, most: int = _LISTED) -> Iterator[Line]:
    for position, text in enumerate(_first(texts, most)):
        yield Line(f"{'' if position else label:<12}{text}", tone)


def _first(texts: Sequence[str], most: int) -> list[str]:
    rest = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return [*map(_one_line, texts[:most]), *rest]


def _one_line(text: str) -> str:
    text = text.replace("\n", " ")
    return text if len(text) <= _LINE_LENGTH else text[: _LINE_LENGTH - 3] + "..."
