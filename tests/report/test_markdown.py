from dataclasses import replace

import pytest
from hypothesis import given
from markdown_it import MarkdownIt
from report.samples import awkward_text, full_report, large_report, seeded, with_outcome

from pytest_llmgen._core.records import Finding
from pytest_llmgen._report.as_markdown import MAX_BYTES, render_markdown
from pytest_llmgen._report.record import UsedDocument

FORGE = MarkdownIt("gfm-like")


def tokens(report):
    return [token for block in FORGE.parse(render_markdown(report)) for token in block.children or [block]]


def outside_code(report):
    return [
        (token.type, "" if token.type in ("code_inline", "fence") else token.content)
        for token in tokens(report)
    ]


def test_findings_come_first_and_every_fact_is_told():
    text = render_markdown(full_report())
    expected = [
        "## llmgen: 2 behaviour changes, 1 finding, 1 open dispute, 1 regression, 1 untested function",
        "`shop:total`: **not judged**\n\n```diff\n  total([9])\n- 9\n+ 4\n```",
        "No difference:\n\n- `shop:fee, in 812 inputs`",
        "`shop:tax`: **code and docs disagree** (id `f1`)\n\n```python\n# said 2, got 3\ntax(1)\n```",
        "`shop:total`\n\n```python\n# total([2]): expected 3, got 2\nassert total([2]) == 3\n```",
        "`tests/test_shop.py::test_regressed`",
        "`shop:refund`",
        "red until the code is right",
        "expected ValueError, got 0",
        "`tests/test_shop.py::test_orphan`",
        "`tests/test_shop.py::test_pruned`",
        "```diff\n-assert fee() == 1\n+assert fee() == 2\n```",
        "- **Coverage:** 60.0% → 80.0% of lines and branches",
        "3 requests, 1,234 tokens, $0.02",
        "- `shop.py`: 60.0% → 80.0%",
        "- `Coupons` ([source](<https://example.org/q/1>)), `CC BY-SA 4.0`",
    ]

    assert sorted(expected, key=text.index) == expected


@seeded
@given(awkward_text)
def test_no_text_becomes_markup_a_mention_or_a_link(text):
    awkward, plain = (with_outcome(full_report(each), error=f"refused{each}") for each in (text, ""))

    assert outside_code(awkward) == outside_code(plain)


@pytest.mark.parametrize("link", ["javascript:alert(1)", "data:text/html,x", "docs/guide.md", None])
def test_only_a_web_address_becomes_a_link(link):
    report = replace(full_report(), documents=(UsedDocument("shop:total", "Guide", link),))

    assert "link_open" not in [token.type for token in tokens(report)]
    assert "Guide" in [token.content for token in tokens(report)]


def test_a_document_that_gave_inputs_is_credited_with_its_place_and_licence():
    guide = UsedDocument("shop:total", "Guide", "docs/guide.md", "MIT", "inputs")

    text = render_markdown(replace(full_report(), documents=(guide,)))

    assert "Documents that gave inputs</summary>\n\n- `Guide` (`docs/guide.md`), `MIT`" in text
    assert "Documents in the prompts" not in text


def test_two_thousand_functions_make_a_short_comment(tmp_path):
    text = render_markdown(large_report(tmp_path))

    assert len(text) < 8_000
    assert "and 190 more" in text
    assert "and 1,970 more" in text


def test_huge_findings_leave_the_figures_and_no_open_fence():
    huge = Finding("f", "shop:tax", "crash", "é" * 10_000, ("界" * 1_000 + "\n") * 1_000)
    report = with_outcome(full_report(), findings=(huge,) * 50)

    assert len(render_markdown(report).encode()) <= MAX_BYTES
    assert ("text", "Results") in outside_code(report)
    assert outside_code(report)[-2][1].startswith("Some of this report was left out")
