import json
import re
from dataclasses import replace
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_llmgen._domain import (
    Estimate,
    FileCoverage,
    Finding,
    KeptTest,
    Oracle,
    Outcome,
    Overruled,
    Problem,
    Rejected,
    Rejection,
    Status,
    Stop,
    TargetResult,
    Usage,
)
from pytest_llmgen._report.as_json import render_json
from pytest_llmgen._report.record import Measured, Report, Withdrawn
from pytest_llmgen._report.summary import summarize

REFERENCE = Path(__file__).parents[2] / "docs/reference.md"


def full_report(text="text"):
    root = Path("/project")
    outcome = Outcome(
        targets=(
            TargetResult("shop:total", Status.DONE, 4, 0),
            TargetResult("shop:_unused", Status.SKIPPED, 1, 1, "nothing refers to it"),
        ),
        tests=(
            KeptTest(
                "tests/test_shop.py::test_total", "shop:total", {Oracle.OBSERVED: 2}, (), frozenset(), ""
            ),
        ),
        files=(root / "tests/test_shop.py",),
        findings=(Finding("f1", "shop:tax", "example", text, text),),
        overruled=(
            Overruled("shop:total", text, "ValueError", "0", True),
            Overruled("shop:total", "x", "1", "2", False),
        ),
        rejected=(
            Rejected(Rejection.NETWORK, "--llmgen-allow=network would allow it"),
            Rejected(Rejection.FAILED, text),
            Rejected(Rejection.FAILED),
        ),
        problems=(Problem("old.py", text),),
        usage=Usage(3, 1000, 234, 0.021),
        mutants_killed=5,
        stopped=Stop.MAX_COST,
    )
    coverage = Measured({"shop.py": FileCoverage(1, 3)}, {"shop.py": FileCoverage(3, 3)})
    withdrawn = (Withdrawn("tests/test_shop.py::test_tax", text),)
    return Report(root, "openai/x", False, coverage, outcome=outcome, withdrawn=withdrawn, seconds=75)


def test_the_summary_puts_what_needs_a_person_first():
    assert [line.text for line in summarize(full_report())] == [
        "finding f1: shop:tax: code and docs disagree",
        "  text",
        "      text",
        "",
        "Fix the code or the docs. To dismiss a finding for good, "
        "add its id to the ini key: llmgen_dismiss = f1",
        "",
        "The code did the opposite of what the model expected. Is it right?",
        "  shop:total: text: expected ValueError, got 0",
        "",
        "coverage    33.3% -> 100.0% of lines and branches",
        "kept        1 test, killing 5 mutants",
        "            tests/test_shop.py (1)",
        "assertions  0 documented, 0 predicted, 2 observed",
        "withdrawn   tests/test_shop.py::test_tax fails after your suite: text",
        "rejected    2 failed",
        "            1 uses the network: --llmgen-allow=network would allow it",
        "functions   1 done",
        "skipped     old.py: text",
        "            shop:_unused: nothing refers to it",
        "model       openai/x: 3 requests, 1,234 tokens, $0.02",
        "time        1 min 15 s",
        "stopped     the cost budget is spent (--llmgen-max-cost); another run goes on from here",
    ]


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.text(st.characters() | st.sampled_from("\x1b\r\x07\x9b\u202e\ud800\n")))
def test_any_text_stays_text(text):
    report = full_report(text)

    shown = "".join(line.text for line in summarize(report))

    assert not re.search("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202e\ud800]", shown)
    assert json.loads(render_json(report).encode())["findings"][0]["message"] == text


def key_paths(value, prefix=""):
    if isinstance(value, dict) and value:
        return {
            path for key, inner in value.items() for path in key_paths(inner, f"{prefix}.{key}".lstrip("."))
        }
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return key_paths(value[0], f"{prefix}[]")
    return {prefix}


def test_the_reference_lists_exactly_the_keys_of_the_json_report():
    section = REFERENCE.read_text().partition("## JSON report")[2]
    keys, _, statuses = section.partition("| status of a target")
    documented = set()
    for names, meaning in re.findall(r"^\| (`.+?`) \| (.+) \|$", keys, re.MULTILINE):
        members = [] if names == "`stopped`" else re.findall(r"`([a-z_]+)`", meaning)
        for name in re.findall(r"`(.+?)`", names):
            documented |= {f"{name}.{member}" for member in members} or {name}

    report = replace(full_report(), estimate=Estimate(1, Usage()))

    assert documented == key_paths(json.loads(render_json(report)))
    assert all(f"`{stop.name.lower()}`" in keys for stop in Stop)
    assert re.findall(r"^\| `(\w+)`", statuses, re.MULTILINE) == [status.value for status in Status]
