"""The Markdown report, for a pull-request comment or a job summary.

Text from code and models appears only in code spans and fences. Escaping would not do: forges turn
`@name`, `#12` and addresses into mentions and links after they have read the Markdown.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence

from pytest_llmgen._core.log import HOW_TO_LOG
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import FileCoverage, Finding, Rejection
from pytest_llmgen._report import wording
from pytest_llmgen._report.record import Report
from pytest_llmgen._report.text import clipped, counted, duration, percentage, printable, web_address

# GitHub refuses a comment of more than 65,536 characters; a workflow may want to add a few lines.
MAX_BYTES = 60_000

_LISTED = 10
_LINE_LENGTH = 300
_CODE_LINES = 30
_WRAP = 96
_CUT = "Some of this report was left out for its length. The HTML and JSON reports have all of it."


def render_markdown(report: Report) -> str:
    title, figures = f"## llmgen: {wording.headline(report)}", list(_figures(report))
    blocks = [
        title,
        *_changes(report),
        *_findings(report),
        *_disputes(report),
        *_trouble(report),
        *_refreshed(report),
        *figures,
        *_details(report),
    ]
    # Each block is complete in itself, so leaving one out leaves no fence or tag open.
    always = [title, *figures]
    fitting, room = [], MAX_BYTES - sum(map(_size, [*always, _CUT]))
    for block in blocks:
        if (size := 0 if block in always else _size(block)) <= room:
            fitting.append(block)
            room -= size
    return "\n\n".join(fitting if fitting == blocks else [*fitting, _CUT]) + "\n"


def _size(block: str) -> int:
    return len(block.encode()) + len("\n\n")


def _changes(report: Report) -> Iterator[str]:
    changes, others = report.changes, wording.beside_changes(report)
    if changes or others:
        yield "### Behaviour"
    for change in changes[: 2 * _LISTED]:
        title = f"{code_span(change.target)}: **{wording.verdict(change)}**"
        reason = f", {code_span(change.reason)}" if change.reason else ""
        lines = [f"  {change.call}", f"- {change.before}", f"+ {change.after}"]
        yield f"{title}{reason}\n\n{fence(lines, 'diff')}"
    yield from _more(changes, 2 * _LISTED)
    for heading, rows in others.items():
        yield f"{heading}:\n\n{_list(rows)}"


def _findings(report: Report) -> Iterator[str]:
    findings = report.findings
    if findings:
        yield "### Findings"
        yield from map(_finding, findings[:_LISTED])
        yield from _more(findings, _LISTED)
        yield (
            f"{wording.HOW_TO_SETTLE} `llmgen_dismiss`." + f" {wording.XFAIL}" * MODES[report.mode].hunts_bugs
        )


def _finding(finding: Finding) -> str:
    title = f"{code_span(finding.target)}: **{wording.finding_kind(finding)}** (id {code_span(finding.id)})"
    return f"{title}\n\n{_reproduction(finding.message, finding.reproduction)}"


def _disputes(report: Report) -> Iterator[str]:
    if disputes := report.open_disputes:
        yield "### Open disputes"
        for each in disputes[:_LISTED]:
            test = _reproduction(wording.disagreement(each), each.reproduction)
            yield f"{code_span(each.target)}\n\n{test}"
        yield from _more(disputes, _LISTED)
        yield wording.HOW_TO_DECIDE


def _reproduction(message: str, test: str) -> str:
    # In a code span, a long sentence would be hard to read.
    comment = textwrap.wrap(clipped(message, 3 * _LINE_LENGTH), _WRAP, break_on_hyphens=False)
    return fence([*(f"# {line}" for line in comment), *test.strip("\n").split("\n")], "python")


def _trouble(report: Report) -> Iterator[str]:
    for title, text in (("The run failed.", report.outcome.error), ("Nothing was done.", report.refusal)):
        if text:
            lines = [part for line in text.split("\n") for part in textwrap.wrap(line, _WRAP)]
            yield f"**{title}**\n\n{fence(lines)}"
    for notice in wording.notices(report):
        yield f"**{notice.title}** {_with_flags(notice.advice)}".rstrip() + f"\n\n{_list(notice.items)}"


def _refreshed(report: Report) -> Iterator[str]:
    if refreshed := report.outcome.refreshed:
        yield f"**{wording.refresh_title(report)}**"
        for each in refreshed[:_LISTED]:
            yield f"{code_span(each.nodeid)}\n\n{fence(wording.change(each), 'diff')}"
        yield from _more(refreshed, _LISTED)


def _figures(report: Report) -> Iterator[str]:
    searched = report.searched
    figures = {
        "Coverage": (wording.coverage(report) or "").replace("->", "→"),
        "Kept": searched and wording.kept(report),
        "Assertions": report.outcome.tests and wording.assertions(report),
        "Disputes": wording.disputes(report),
        "Functions": wording.functions(report),
        "Estimate": report.estimate and f"{code_span(wording.estimate(report))}. {wording.DRY_RUN}",
        "Model": searched
        and report.model != "none"
        and f"{code_span(report.model)}, {wording.spent(report)}",
        "Time": searched and duration(report.seconds),
        "Stopped": _with_flags(wording.stopped(report) or ""),
    }
    if rows := [f"- **{label}:** {text}" for label, text in figures.items() if text]:
        yield "### Results\n\n" + "\n".join(rows)


def _details(report: Report) -> Iterator[str]:
    tests = [test.nodeid for test in report.outcome.tests]
    advice = {Rejection.INTERNAL_ERROR: f": {_with_flags(HOW_TO_LOG)}"}
    rejected = [
        f"- {reason.value} ({count:,}){advice.get(reason, '')}" for reason, count in report.rejections
    ]
    sections = {
        "Largest gaps": _list(wording.largest_gaps(report)),
        "Gaps left": _list(wording.gaps_left(report)),
        "Coverage by file": _gains(report),
        counted(len(tests), "new test"): _list(tests, most=3 * _LISTED),
        "Withdrawn": _list(wording.withdrawn(report)),
        counted(len(report.outcome.rejected), "rejected candidate"): "\n".join(rejected),
        "Skipped": _list(wording.skipped(report)),
        "Documents in the prompts": _credits(report, "prompt"),
        "Documents that gave inputs": _credits(report, "inputs"),
        "Notes": _list(report.notes),
    }
    for title, body in sections.items():
        if body:
            yield f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _gains(report: Report) -> str:
    before, after = report.coverage.before or {}, report.coverage.after or {}
    gains = {path: after[path].covered - file.covered for path, file in before.items() if path in after}
    rows = [
        f"- {code_span(path)}: {_share(before[path])} → {_share(after[path])}"
        for path in sorted(gains, key=lambda path: (-gains[path], path))
        if gains[path] > 0 and before[path].total
    ]
    return first_rows(rows, _LISTED)


def _share(file: FileCoverage) -> str:
    return percentage(100 * file.covered / file.total)


def _credits(report: Report, use: str) -> str:
    rows = []
    for credit in report.credits(use):
        title, address = code_span(credit.title), web_address(credit.link)
        licence = f", {code_span(credit.licence)}" if credit.licence else ""
        place = f"[source](<{address}>)" if address else credit.link and code_span(credit.link)
        rows.append(f"- {title}{f' ({place})' if place else ''}{licence}")
    return first_rows(rows, 3 * _LISTED)


def _list(texts: Sequence[str], most: int = _LISTED) -> str:
    return first_rows([f"- {code_span(text)}" for text in texts], most)


def first_rows(rows: Sequence[str], most: int) -> str:
    return "\n".join([*rows[:most], *(f"- {line}" for line in _more(rows, most))])


def _more(items: Sequence[object], most: int) -> list[str]:
    return [f"and {len(items) - most:,} more"] if len(items) > most else []


def _with_flags(own_text: str) -> str:
    return re.sub(r"--llmgen[a-z-]*", r"`\g<0>`", own_text)


def code_span(text: str) -> str:
    text = clipped(printable(text).replace("\n", " "), _LINE_LENGTH).strip() or " "
    ticks = "`" * (_longest_ticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def fence(lines: Sequence[str], language: str = "text") -> str:
    shown = [clipped(printable(line), _LINE_LENGTH) for line in lines[:_CODE_LINES]]
    text = "\n".join([*shown, *(["..."] if lines[_CODE_LINES:] else [])])
    ticks = "`" * max(3, _longest_ticks(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
