import json
import re
from dataclasses import replace
from pathlib import Path

from hypothesis import given
from report.samples import awkward_text, full_report, seeded

from pytest_llmgen._core.records import Estimate, Rejection, Status, Stop, Usage
from pytest_llmgen._report.formats import FORMATS
from pytest_llmgen._report.record import Report

MANUAL = Path(__file__).parents[2] / "docs/reports.md"


def parsed(report):
    return json.loads(FORMATS[".json"](report))


def key_paths(value, prefix=""):
    if isinstance(value, dict) and value:
        return {
            path for key, inner in value.items() for path in key_paths(inner, f"{prefix}.{key}".lstrip("."))
        }
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return key_paths(value[0], f"{prefix}[]")
    return {prefix}


def test_the_manual_lists_exactly_the_keys_and_their_values():
    section = MANUAL.read_text(encoding="utf-8").partition("## JSON")[2]
    keys, _, rest = section.partition("| status of a target")
    statuses, _, reasons = rest.partition("| reason for a rejection")
    documented = set()
    for names, meaning in re.findall(r"^\| (`.+?`) \| (.+) \|$", keys, re.MULTILINE):
        members = [] if names in ("`stopped`", "`mode`") else re.findall(r"`([a-z_]+)`", meaning)
        for name in re.findall(r"`(.+?)`", names):
            documented |= {f"{name}.{member}" for member in members} or {name}

    assert documented == key_paths(parsed(replace(full_report(), estimate=Estimate(1, Usage()))))
    assert all(f"`{stop.name.lower()}`" in keys for stop in Stop)
    assert re.findall(r"^\| `(\w+)`", statuses, re.MULTILINE) == [status.value for status in Status]
    assert set(re.findall(r"`(\w+)`", reasons)) == {reason.name.lower() for reason in Rejection}


def test_the_facts_of_the_daily_workflows():
    document = parsed(full_report())

    assert document["coverage"] == {
        "before": 60,
        "after": 80,
        "branch": True,
        "files": [{"path": "shop.py", "total": 10, "before": 60, "after": 80}],
    }
    assert document["stopped"] == "max_cost"
    assert document["regressions"] == ["tests/test_shop.py::test_regressed"]
    assert document["red"] == ["tests/test_shop.py::test_total[0]"]
    assert document["untested"] == ["shop:refund"]
    assert document["orphans"] == ["tests/test_shop.py::test_orphan"]
    assert document["pruned"] == ["tests/test_shop.py::test_pruned"]
    assert document["refreshed"][0]["after"] == "assert fee() == 2"
    assert document["documents"] == [
        {
            "target": "shop:total",
            "title": "Coupons",
            "link": "https://example.org/q/1",
            "licence": "CC BY-SA 4.0",
            "use": "prompt",
        }
    ]


def test_a_run_that_never_started_has_every_report():
    report = Report(Path("/project"), "none", False)

    assert parsed(report).keys() == parsed(full_report()).keys()
    assert parsed(report)["coverage"]["before"] is None
    assert FORMATS[".md"](report) == b"## llmgen: no new test\n"
    assert b"<h1>No new test</h1>" in FORMATS[".html"](report)
    assert FORMATS[".patch"](report) == b""


@seeded
@given(awkward_text)
def test_any_text_comes_back_unchanged(text):
    assert parsed(full_report(text))["findings"][0]["message"] == f"said 2, got 3{text}"
