"""The one comment of the GitHub Action: the Markdown report, with what `prove` and `mutants` answered.

It is run as a module, with the folder that holds their files, and the git reference of the base.
"""

import difflib
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._engine.diff import changes_since
from pytest_llmgen._report.as_markdown import code_span, fence, first_rows
from pytest_llmgen._report.text import counted

# GitHub refuses more than 65,536 characters, and the Action adds a line.
_MAX_BYTES = 65_000
_LISTED = 10
_SOUND = ("proved", "redundant", "skipped")
_RESULTS = "\n\n### Results\n\n"
_NO_ANSWER = "It gave no answer. The job's log says why."
_CUT = "More was left out for its length. The job's artifact has all of it."


def comment(folder: Path, changed: set[tuple[str, int]]) -> str:
    """`changed` has the path and number of each line that the pull request added or edited."""
    report = _text(folder / "report.md") or "## llmgen: the run failed\n\nThe job's log says why."
    # Code in a fence may hold this heading too, but the real one is the last.
    above, results, below = report.strip().rpartition(_RESULTS)
    above, below = (above, results + below) if results else (below, "")
    blocks = [
        _verdicts(_answer(folder / "prove.json")),
        _survivors(_answer(folder / "mutants.json"), changed),
        *_proposed(_text(folder / "tests.patch")),
    ]
    fitting: list[str] = []
    for block in blocks:
        if len("\n\n".join([above, *fitting, block, _CUT, below]).encode()) <= _MAX_BYTES:
            fitting.append(block)
    return "\n\n".join([above, *fitting, *([] if fitting == blocks else [_CUT])]) + below + "\n"


def changed_lines(reference: str, root: Path) -> set[tuple[str, int]]:
    lines = set()
    for path, old in changes_since(reference, root, ".py").before.items():
        matcher = difflib.SequenceMatcher(
            None, old.splitlines(), (root / path).read_bytes().splitlines(), False
        )
        for kind, _, _, start, end in matcher.get_opcodes():
            lines |= {(path, number + 1) for number in range(start, end) if kind != "equal"}
    return lines


def _verdicts(answer: dict[str, Any] | None) -> str:
    title = "### The tests in this pull request"
    if not answer or not answer["tests"]:
        return f"{title}\n\n{'No test was added or changed.' if answer else _NO_ANSWER}"
    tests = sorted(answer["tests"], key=lambda test: (test["verdict"] in _SOUND, test["verdict"] == "proved"))
    counts = ", ".join(
        f"{count:,} {verdict}" for verdict, count in Counter(t["verdict"] for t in tests).items()
    )
    rows = [
        f"- **{test['verdict']}** {code_span(test['nodeid'])}: {code_span(test['reason'])}" for test in tests
    ]
    return f"{title}\n\n{counts}.\n\n{first_rows(rows, _LISTED)}"


def _survivors(answer: dict[str, Any] | None, changed: set[tuple[str, int]]) -> str:
    title = "### Mutants of the changed lines"
    if not answer:
        return f"{title}\n\n{_NO_ANSWER}"
    rows = []
    for each in answer["survivors"]:
        if (each["path"], each["line"]) in changed:
            place = code_span(f"{each['path']}:{each['line']}")
            rows.append(f"- {place}: {code_span(each['before'])} → {code_span(each['after'])}")
    undecided = sum((each["path"], each["line"]) in changed for each in answer["undecided"])
    if rows:
        text = f"No test notices {counted(len(rows), 'mutant')}:\n\n{first_rows(rows, _LISTED)}"
    else:
        text = "None is known to survive." if undecided else "None survives."
    if undecided:
        text += f"\n\nUndecided: {counted(undecided, 'mutant')} that the tests may kill outside a trial."
    if answer["not_run"]:
        untried = counted(answer["not_run"], "mutant")
        text += f"\n\nNot tried: {untried} of the changed functions that no test runs in a trial."
    return f"{title}\n\n{text}"


def _proposed(patch: str) -> Iterator[str]:
    files = re.findall(r"^\+\+\+ b/(.+\.py)\t?\n((?:[-+ @\\].*\n)*)", patch, re.MULTILINE)
    yield "### Proposed tests" + ("" if files else "\n\nNone.")
    for path, hunks in files[:_LISTED]:
        added = [line[1:] for line in hunks.split("\n") if line.startswith("+")]
        yield f"{code_span(path)}\n\n{fence(added, 'python')}"


def _answer(file: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(_text(file)))
    except ValueError:
        return None


def _text(file: Path) -> str:
    return file.read_text("utf-8", errors="replace") if file.is_file() else ""


if __name__ == "__main__":
    edited: set[tuple[str, int]] = set()
    with suppress(LlmgenError):  # the report tells of a reference that git lacks
        edited = changed_lines(sys.argv[2], Path.cwd())
    sys.stdout.buffer.write(comment(Path(sys.argv[1]), edited).encode())
