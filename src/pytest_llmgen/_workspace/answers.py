"""What the commands print: JSON for programs, and lines for people."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pytest_llmgen._core.changes import Comparison
from pytest_llmgen._core.records import Request, Target
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._engine.verdicts import Judgement, Survivors, Verdict
from pytest_llmgen._pytest.reading import Reading
from pytest_llmgen._report.record import percent
from pytest_llmgen._report.text import counted, percentage

Answer = dict[str, Any]

_FORMAT = 1


def of_gaps(reading: Reading) -> Answer:
    notes = [f"{problem.path}: {problem.message}" for problem in reading.survey.problems]
    notes += reading.notes
    if reading.failed:
        notes.append(
            f"{counted(len(reading.failed), 'test')} failed, and may have stopped short of some code."
        )
    gaps = [_gap(target) for target in reading.survey.targets if target.goals]
    gaps.sort(key=lambda gap: (gap["path"], gap["line"]))
    return {"format": _FORMAT, "coverage": percent(reading.survey.coverage), "gaps": gaps, "notes": notes}


def _gap(target: Target) -> Answer:
    places = [goal.rpartition(":")[2].partition(">") for goal in target.goals]
    lines = sorted(int(line) for line, _, end in places if not end)
    jumps = [[int(start), int(end)] for start, _, end in places if end.lstrip("-").isdigit()]
    # In Java it is only known that some way through a line is not taken.
    partly_run = {int(line) for line, _, end in places if end and not end.lstrip("-").isdigit()}
    jumps += [[line, 0] for line in partly_run.difference(lines)]
    return {
        "target": target.name,
        "path": target.path,
        "line": target.first_line,
        "lines": lines,
        "branches": sorted(jumps),
    }


def gaps_as_text(answer: Answer) -> Iterator[str]:
    yield from map(gap_as_text, answer["gaps"])
    functions = counted(len(answer["gaps"]), "function")
    yield f"{functions} with a gap; coverage is {percentage(answer['coverage'])}"
    yield from answer["notes"]


def gap_as_text(gap: Answer) -> str:
    # A branch from or to a missing line says nothing more.
    jumps = [jump for jump in gap["branches"] if not set(jump) & set(gap["lines"])]
    parts = [f"lines {_ranges(gap['lines'])}"] if gap["lines"] else []
    arrows = [f"{start}->{end if end > 0 else 'exit'}" if end else str(start) for start, end in jumps]
    parts += [f"branches {', '.join(arrows)}"] if arrows else []
    return f"{gap['path']}:{gap['line']}: {gap['target'].partition(':')[2]}: {'; '.join(parts)}"


def _ranges(numbers: Sequence[int]) -> str:
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def of_judgements(judgements: Iterable[Judgement]) -> Answer:
    return {"format": _FORMAT, "tests": list(map(asdict, judgements))}


def judgements_as_text(answer: Answer) -> Iterator[str]:
    """What needs attention comes last, where it stays on the screen."""
    order = list(Verdict)
    alike: dict[tuple[str, str, str], list[Answer]] = defaultdict(list)
    for test in sorted(answer["tests"], key=lambda test: order.index(test["verdict"])):
        place = "" if Verdict(test["verdict"]).is_sound or not test["line"] else f"line {test['line']}: "
        alike[test["verdict"], test["nodeid"].partition("[")[0], place + test["reason"]].append(test)
    for (verdict, _, reason), (first, *others) in alike.items():
        more = f" and {counted(len(others), 'more case')}" if others else ""
        yield f"{verdict:<15}{first['nodeid']}{more}"
        yield f"{'':<15}  {reason}"
    counts = Counter(test["verdict"] for test in answer["tests"])
    yield (
        ", ".join(f"{counts[each]} {each}" for each in order if counts[each])
        or "No test was added or changed."
    )


def of_survivors(survivors: Survivors) -> Answer:
    return {
        "format": _FORMAT,
        "killed": survivors.killed,
        "survivors": list(map(asdict, survivors.alive)),
        "undecided": list(map(asdict, survivors.undecided)),
        "not_run": survivors.not_run,
        "unusable_tests": list(survivors.unusable_tests),
    }


def survivors_as_text(answer: Answer) -> Iterator[str]:
    for key, remark in (("undecided", " (undecided)"), ("survivors", "")):
        for each in answer[key]:
            yield f"{each['path']}:{each['line']}: {each['target'].partition(':')[2]}{remark}"
            yield f"  - {each['before']}"
            yield f"  + {each['after']}"
    yield f"{counted(answer['killed'], 'mutant')} killed, {len(answer['survivors']):,} survived"
    unusable = answer["unusable_tests"]
    if unusable:
        yield (
            f"Left out: {counted(len(unusable), 'test')} that cannot be repeated in a trial, "
            f"such as {unusable[0]}; `llmgen prove` says why."
        )
    if answer["undecided"]:
        undecided = counted(len(answer["undecided"]), "mutant")
        yield f"Undecided: {undecided} that your tests may kill outside a trial."
    if answer["not_run"]:
        other = "other " if unusable else ""
        yield f"Not tried: {counted(answer['not_run'], 'mutant')} that no {other}test runs."


def not_compared(comparison: Comparison) -> Iterator[str]:
    """Where finding no change says nothing."""
    for each in comparison.functions:
        if each.problem:
            yield f"{each.target} was not compared: {each.problem}"
        elif each.unreached:
            yield f"{each.target}: no input reached {', '.join(each.unreached[:3])}"


def requests_as_text(reading: Reading) -> Iterator[str]:
    for target, request in reading.requests:
        yield (
            _shown(target, request)
            if request
            else f"===== {target.name}: nothing would be sent: {target.skip_reason}\n"
        )


def _shown(target: Target, request: Request) -> str:
    sections = [(message.role, message.content) for message in request.messages]
    start = [("start of the reply", request.reply_start)] if request.reply_start else []
    tokens = sum(count_tokens(text) for _, text in (*sections, *start))
    body = "".join(f"----- {title}\n{text}\n" for title, text in (*sections, *start))
    return f"===== {target.name}: about {tokens:,} tokens\n{body}"
