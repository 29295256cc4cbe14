import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from report.samples import awkward_text, full_report, large_report, seeded, with_outcome

from pytest_llmgen._core.records import Estimate, FileCoverage, Finding, Outcome, Status, TargetResult, Usage
from pytest_llmgen._report import wording
from pytest_llmgen._report.formats import FORMATS
from pytest_llmgen._report.record import Measured, Report
from pytest_llmgen._report.summary import summarize

HALF = {"shop.py": FileCoverage(1, 2)}
QUIET = Report(Path("/project"), "none", False, Measured(HALF, HALF))


def shown(report):
    return [line.text for line in summarize(report)]


def test_what_needs_a_person_comes_first():
    assert shown(full_report()) == [
        "2 behaviour changes since the merge base:",
        "  total(0): raised TypeError, now 0",
        "    in shop:total; unintended: No.",
        "  total([9]): was 9, now 4",
        "    in shop:total; not judged",
        "No difference:",
        "  shop:fee, in 812 inputs",
        "Not compared:",
        "  shop:fee: no input ran shop.py:8, 9",
        "  old:f: old cannot be imported",
        "Names and signatures:",
        "  shop:gone was removed.",
        "",
        "finding f1: shop:tax: code and docs disagree",
        "  said 2, got 3",
        "      tax(1)",
        "",
        "Fix the code or the docs. To dismiss a finding for good, "
        "add its id to the ini key: llmgen_dismiss = f1",
        "",
        "open dispute: shop:total",
        "  total([2]): expected 3, got 2",
        "      assert total([2]) == 3",
        "",
        wording.HOW_TO_DECIDE,
        "",
        "Regression: 1 generated test failed.",
        "  tests/test_shop.py::test_regressed",
        "If you meant to change the behaviour, --llmgen-refresh records observed values anew.",
        "",
        "No test runs 1 selected function.",
        "  shop:refund",
        "Write tests, or run again without --llmgen-check to generate some.",
        "",
        "Red for now: 1 new test from the specification.",
        "  tests/test_shop.py::test_total[0]",
        "These tests are red until the code is right. Check that they say what you meant.",
        "",
        "The code did the opposite of what the model expected. Is it right?",
        "  shop:total: total(None): expected ValueError, got 0",
        "",
        "No test notices 1 change to the code.",
        "  shop.py:3: if a > 1: -> if a > 2:",
        "Some may change nothing that a caller could see.",
        "",
        "The function is gone for 1 generated test.",
        "  tests/test_shop.py::test_orphan",
        "--llmgen-prune removes such tests.",
        "",
        "Removed 1 test whose function is gone.",
        "  tests/test_shop.py::test_pruned",
        "",
        "Retired 1 test of an earlier specification.",
        "  tests/test_shop.py::test_retired: assert fee()",
        "",
        "Recorded the values of 1 test anew. Are they right?",
        "  tests/test_shop.py::test_fee",
        "    -assert fee() == 1",
        "    +assert fee() == 2",
        "",
        "coverage    60.0% -> 80.0% of lines and branches",
        "kept        1 test, killing 5 mutants",
        "            tests/test_shop.py (1)",
        "assertions  0 documented, 0 predicted, 2 observed",
        "disputes    1 open, 1 against the test",
        "withdrawn   tests/test_shop.py::test_tax fails after your suite: KeyError",
        "rejected    failed (2)",
        "            uses the network (1): --llmgen-allow=network would allow it",
        "functions   1 with a gap left",
        "gaps left   2 in shop:total: no input takes the branch",
        "skipped     old.py: invalid syntax",
        "            shop:_unused: nothing refers to it",
        "documents   1 in the prompts for 1 function",
        "model       openai/x: 3 requests, 1,234 tokens, $0.02",
        "time        1 min 15 s",
        "note        A note.",
        "stopped     the cost budget is spent (--llmgen-max-cost); another run goes on from here",
    ]


@pytest.mark.parametrize("suffix", [None, ".md", ".html", ".json"])
def test_findings_are_ranked_by_evidence_and_come_before_open_disputes(suffix):
    kinds = ["judgement", "hang", "statement"]
    findings = tuple(Finding(kind, f"shop:by_{kind}", kind, "wrong", "f()") for kind in kinds)
    report = with_outcome(full_report(), findings=findings)

    text = FORMATS[suffix](report).decode() if suffix else "\n".join(shown(report))

    places = [text.index(part) for part in ("by_statement", "by_hang", "by_judgement", "total([2])")]
    assert places == sorted(places)
    assert ("A sum." in text) == (suffix == ".json")


def test_the_largest_gaps_that_are_left_are_explained():
    left = [TargetResult(f"shop:f{n}", Status.EXHAUSTED, 9, n, f"reason {n}") for n in range(1, 6)]

    lines = shown(with_outcome(QUIET, targets=tuple(left)))

    assert lines[lines.index("gaps left   5 in shop:f5: reason 5") + 1 :][:3] == [
        "            4 in shop:f4: reason 4",
        "            3 in shop:f3: reason 3",
        "            and 2 more",
    ]


def test_a_dry_run_lists_the_gaps_and_the_estimate():
    planned = Outcome(targets=(TargetResult("shop:total", Status.PLANNED, 4, 4),))
    estimate = Estimate(1, Usage(1, 900, 600, 0.02))
    report = replace(QUIET, model="openai/x", gaps=full_report().gaps, outcome=planned, estimate=estimate)

    assert shown(report) == [
        "coverage    50.0% of lines and branches",
        "gaps        4 missing in shop:total (shop.py:1)",
        "estimate    1 function; first round: 1 request, about 1,500 tokens with openai/x, $0.02",
        "This was a dry run: nothing was sent, and no test was written.",
    ]


def test_a_check_that_passes_says_nothing_of_generating():
    assert shown(replace(QUIET, untested=())) == [
        "coverage    50.0% of lines and branches",
        "check       no selected function is untested",
    ]


def test_a_refresh_with_nothing_to_do_says_so():
    assert shown(replace(QUIET, coverage=Measured())) == [
        "There was nothing to do: no test was added, changed or removed."
    ]


def test_a_bug_hunt_leads_with_the_number_of_findings():
    assert shown(replace(QUIET, mode="bugs"))[0] == "findings    none"
    assert wording.XFAIL in shown(replace(full_report(), mode="bugs"))


def test_a_failed_bug_hunt_does_not_claim_that_there_is_no_finding():
    report = with_outcome(replace(QUIET, mode="bugs"), error="the key was refused")

    assert shown(report) == [
        "coverage    50.0% of lines and branches",
        "time        0.0 s",
        "error: the key was refused",
    ]


@pytest.mark.parametrize(
    ("covered", "share"), [(0, "0.0%"), (1, "0.1%"), (9_999, "99.9%"), (10_000, "100.0%")]
)
def test_rounding_hides_neither_the_last_gap_nor_the_first_line(covered, share):
    report = replace(QUIET, coverage=Measured({"shop.py": FileCoverage(covered, 10_000)}, branch=False))

    assert shown(report)[0] == f"coverage    {share} of lines"


@pytest.mark.parametrize(
    ("facts", "headline"),
    [
        ({}, "no new test"),
        ({"mode": "bugs"}, "no finding"),
        ({"untested": ()}, "no untested function"),
        ({"untested": ("a", "b")}, "2 untested functions"),
        ({"refusal": "Why not."}, "nothing was generated"),
        ({"estimate": Estimate(3, Usage())}, "3 functions to work on"),
        ({"mode": "bugs", "outcome": Outcome(error="no quota")}, "the run failed"),
    ],
)
def test_the_headline(facts, headline):
    assert wording.headline(replace(QUIET, **facts)) == headline


def test_two_thousand_functions_fit_on_a_few_screens(tmp_path):
    lines = shown(large_report(tmp_path))

    assert len(lines) < 100
    assert "and 190 more findings, which --llmgen-report=report.html shows" in lines
    assert "kept        2,000 tests" in lines


@seeded
@given(awkward_text)
def test_no_text_can_steer_the_terminal(text):
    assert not re.search("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202e\u2028\ud800]", "".join(shown(full_report(text))))
