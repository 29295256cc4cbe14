"""The summary at the end of a run: first what needs a person, then the figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Finding, Rejection
from pytest_llmgen._report import wording
from pytest_llmgen._report.record import Report
from pytest_llmgen._report.text import clipped, counted, duration, printable
from pytest_llmgen._report.wording import Tone

# The JSON report has the rest.
_LISTED = 5
_LISTED_GAPS = 10
_LISTED_LEFT = 3
_LISTED_FINDINGS = 10
_LISTED_CHANGES = 20
_REPRODUCTION_LINES = 12
_LINE_LENGTH = 300

_EXPLAINED = (
    Rejection.WRITE,
    Rejection.NETWORK,
    Rejection.SUBPROCESS,
    Rejection.LEAKS,
    Rejection.INTERNAL_ERROR,
)
_VERDICT_TONES: dict[str, Tone] = {"unintended": "red", "open": "yellow"}
_DIFF_TONES: dict[str, Tone] = {"-": "red", "+": "green"}


@dataclass(frozen=True)
class Line:
    text: str = ""
    tone: Tone | None = None


def summarize(report: Report) -> list[Line]:
    lines = [
        *_changes(report),
        *_findings(report),
        *_disputes(report),
        *_notices(report),
        *_refreshed(report),
        *_result(report),
    ]
    if report.refusal:
        lines.append(Line(report.refusal, "yellow"))
    elif report.estimate:
        lines += _plan(report)
    elif report.searched:
        lines += [*_kept(report), *_rejected(report), *_targets(report), *_spent(report)]
    elif report.outcome.problems:
        skipped = wording.skipped(report)
        lines += _rows("skipped", skipped, "yellow", most=len(skipped))
    elif not lines and not (report.outcome.error or report.outcome.stopped):
        lines.append(Line("There was nothing to do: no test was added, changed or removed."))
    lines += _rows("note", report.notes, most=len(report.notes))
    if report.outcome.error:
        lines.append(Line(f"error: {report.outcome.error}", "red"))
    elif stopped := wording.stopped(report):
        lines += _rows("stopped", [stopped], "yellow")
    return [Line(printable(line.text), line.tone) for line in lines]


def _changes(report: Report) -> Iterator[Line]:
    if changes := report.changes:
        yield Line(f"{wording.changes_title(report)}:")
    for change in changes[:_LISTED_CHANGES]:
        yield Line(f"  {_one_line(change.sentence, 2 * _LINE_LENGTH)}", _VERDICT_TONES.get(change.verdict))
        reason = f": {change.reason}" if change.reason else ""
        yield Line(f"    {_one_line(f'in {change.target}; {wording.verdict(change)}{reason}')}")
    yield from _more(changes[_LISTED_CHANGES:], "change")
    others = wording.beside_changes(report)
    for heading, rows in others.items():
        yield Line(f"{heading}:")
        yield from (Line(f"  {text}") for text in _first(rows, _LISTED))
    if changes or others:
        yield Line()


def _findings(report: Report) -> Iterator[Line]:
    findings = report.findings
    for finding in findings[:_LISTED_FINDINGS]:
        yield from _finding(finding)
    yield from _more(findings[_LISTED_FINDINGS:], "finding")
    if findings:
        yield Line(f"{wording.HOW_TO_SETTLE}: llmgen_dismiss = {findings[0].id}")
        if MODES[report.mode].hunts_bugs:
            yield Line(wording.XFAIL)
        yield Line()


def _finding(finding: Finding) -> Iterator[Line]:
    kind = wording.finding_kind(finding)
    yield Line(f"finding {finding.id}: {_one_line(finding.target)}: {kind}", "yellow")
    yield Line(f"  {_one_line(finding.message)}")
    yield from _reproduction(finding.reproduction)


def _disputes(report: Report) -> Iterator[Line]:
    disputes = report.open_disputes
    for dispute in disputes[:_LISTED]:
        yield Line(f"open dispute: {_one_line(dispute.target)}", "yellow")
        yield Line(f"  {_one_line(wording.disagreement(dispute))}")
        yield from _reproduction(dispute.reproduction)
    yield from _more(disputes[_LISTED:], "open dispute")
    if disputes:
        yield Line(wording.HOW_TO_DECIDE)
        yield Line()


def _more(rest: Sequence[object], noun: str) -> Iterator[Line]:
    if rest:
        yield Line(
            f"and {counted(len(rest), f'more {noun}')}, which --llmgen-report=report.html shows", "yellow"
        )


def _reproduction(test: str) -> Iterator[Line]:
    code = test.strip("\n").split("\n")
    for line in code[:_REPRODUCTION_LINES]:
        yield Line(f"      {line[:_LINE_LENGTH]}".rstrip())
    if len(code) > _REPRODUCTION_LINES:
        yield Line("      ...")
    yield Line()


def _notices(report: Report) -> Iterator[Line]:
    for notice in wording.notices(report):
        yield Line(notice.title, notice.tone)
        yield from (Line(f"  {text}") for text in _first(notice.items, _LISTED))
        if notice.advice:
            yield Line(notice.advice)
        yield Line()


def _refreshed(report: Report) -> Iterator[Line]:
    """Every change, however many: each may be a bug that a test has just accepted."""
    if report.outcome.refreshed:
        yield Line(wording.refresh_title(report), "yellow")
        for refreshed in report.outcome.refreshed:
            yield Line(f"  {_one_line(refreshed.nodeid)}")
            for line in wording.change(refreshed):
                yield Line(f"    {line}".rstrip(), _DIFF_TONES.get(line[:1]))
        yield Line()


def _result(report: Report) -> Iterator[Line]:
    if wording.hunted(report):
        findings = report.outcome.findings
        yield from _rows("findings", [str(len(findings) or "none")], "yellow" if findings else None)
    elif coverage := wording.coverage(report):
        yield from _rows("coverage", [coverage], "green" if report.outcome.tests else None)
    if wording.passed_check(report):
        yield from _rows("check", ["no selected function is untested"], "green")


def _kept(report: Report) -> Iterator[Line]:
    if report.outcome.tests:
        yield from _rows("kept", [wording.kept(report)], "green")
        yield from _rows("", wording.kept_by_file(report))
        yield from _rows("assertions", [wording.assertions(report)])
    elif not report.outcome.error:
        yield from _rows("kept", [wording.kept(report)])
    if wording.hunted(report) and (coverage := wording.coverage(report)):
        yield from _rows("coverage", [coverage])
    if disputes := wording.disputes(report):
        yield from _rows("disputes", [disputes])
    yield from _rows("withdrawn", wording.withdrawn(report), "yellow")


def _rejected(report: Report) -> Iterator[Line]:
    rows = []
    for reason, count in report.rejections:
        details = sorted(each.detail for each in report.outcome.rejected if each.reason is reason)
        hint = f": {details[-1]}" if reason in _EXPLAINED and details[-1] else ""
        if reason is Rejection.REQUEST_FAILED:
            causes = [f"{reason.value} ({n:,}): {cause}" for cause, n in Counter(details).most_common()]
            rows += _first(causes, _LISTED)
        else:
            rows.append(f"{reason.value} ({count:,}){hint}")
    yield from _rows("rejected", rows, most=len(rows))


def _targets(report: Report) -> Iterator[Line]:
    if functions := wording.functions(report):
        yield from _rows("functions", [functions])
    yield from _rows("gaps left", wording.gaps_left(report), most=_LISTED_LEFT)
    yield from _rows("skipped", wording.skipped(report))


def _spent(report: Report) -> Iterator[Line]:
    uses = []
    for use, served in (("prompt", "in the prompts for"), ("inputs", "with inputs for")):
        if credits := report.credits(use):
            functions = counted(len({name for names in credits.values() for name in names}), "function")
            uses.append(f"{len(credits):,} {served} {functions}")
    yield from _rows("documents", uses)
    if report.model != "none":
        yield from _rows("model", [f"{report.model}: {wording.spent(report)}"])
    yield from _rows("time", [duration(report.seconds)])


def _plan(report: Report) -> Iterator[Line]:
    yield from _rows("gaps", wording.largest_gaps(report) or ["none to work on"], most=_LISTED_GAPS)
    yield from _targets(report)
    yield from _rows("estimate", [wording.estimate(report)])
    yield Line(wording.DRY_RUN)


def _rows(label: str, texts: Sequence[str], tone: Tone | None = None, most: int = _LISTED) -> Iterator[Line]:
    for position, text in enumerate(_first(texts, most)):
        yield Line(f"{'' if position else label:<12}{text}", tone)


def _first(texts: Sequence[str], most: int) -> list[str]:
    rest = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return [*map(_one_line, texts[:most]), *rest]


def _one_line(text: str, length: int = _LINE_LENGTH) -> str:
    return clipped(text.replace("\n", " "), length)
