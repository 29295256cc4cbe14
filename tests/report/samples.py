"""Reports made up for the tests, with something in every field."""

from dataclasses import replace
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st

from pytest_llmgen._core.changes import Change, Compared, Comparison
from pytest_llmgen._core.records import (
    Dispute,
    FileCoverage,
    Finding,
    KeptTest,
    Oracle,
    Outcome,
    Overruled,
    Problem,
    Refreshed,
    Rejected,
    Rejection,
    Retired,
    Status,
    Stop,
    Survivor,
    Target,
    TargetResult,
    Usage,
)
from pytest_llmgen._report.record import Measured, Report, UsedDocument, Withdrawn

SHOP = '''\
def total(prices, coupon):
    """Return what is due."""
    if not prices:
        return 0
    if coupon:
        return sum(prices) - 5
    return sum(prices)
'''
TEST = "def test_total():\n    assert total([], None) == 0  # observed\n"

MARKUP = (
    *(
        "`",
        "```",
        "~~~",
        "\n",
        "\n\n",
        "\r",
        "    ",
        "# ",
        "- ",
        "|",
        "**",
        "\\",
        "'",
        '"',
        "&amp;",
        "{{ 1 }}",
    ),
    *("<b>", "</details>", "</script>", "</pre>", "<!--", "<img src=x>", "[a](b)", "![a](b)", "@name", "#12"),
    *("https://example.org", "\x00", "\x1b[2J", "\x07", "\x9b", "\u202e", "\u2028", "\ud800", "é"),
)
awkward_text = st.lists(st.sampled_from(MARKUP) | st.characters(), min_size=1, max_size=12).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40, phases=[Phase.generate])


def full_report(text="", root=Path("/project")):
    """`text` ends every piece of text that can come from code, a model or a document."""
    total, nodeid = f"shop:total{text}", f"tests/test_shop.py::test_total{text}"
    reached = frozenset({"shop.py:3>4", "shop.py:4"})
    outcome = Outcome(
        targets=(
            TargetResult(
                total, Status.EXHAUSTED, 4, 2, f"no input takes the branch{text}", Usage(3, 1000, 234, 0.021)
            ),
            TargetResult(f"shop:_unused{text}", Status.SKIPPED, 1, 1, f"nothing refers to it{text}"),
        ),
        tests=(KeptTest(nodeid, total, {Oracle.OBSERVED: 2}, (), reached, TEST + text),),
        files=(root / "tests/test_shop.py",),
        findings=(Finding("f1", f"shop:tax{text}", "example", f"said 2, got 3{text}", f"tax(1){text}"),),
        disputes=(
            Dispute(total, f"total([2]){text}", f"3{text}", f"2{text}", f"assert total([2]) == 3{text}"),
            Dispute(total, "total([1])", "2", "1", "assert total([1]) == 2", (), "test", f"A sum.{text}"),
        ),
        overruled=(
            Overruled(total, f"total(None){text}", f"ValueError{text}", f"0{text}", True),
            Overruled(total, "total([1])", "2", "1", False),
        ),
        rejected=(
            Rejected(Rejection.NETWORK, f"--llmgen-allow=network would allow it{text}"),
            Rejected(Rejection.FAILED, f"NameError{text}", f"totl(){text}"),
            Rejected(Rejection.FAILED),
        ),
        problems=(Problem(f"old.py{text}", f"invalid syntax{text}"),),
        refreshed=(
            Refreshed(f"tests/test_shop.py::test_fee{text}", "assert fee() == 1", f"assert fee() == 2{text}"),
        ),
        orphans=(f"tests/test_shop.py::test_orphan{text}",),
        pruned=(f"tests/test_shop.py::test_pruned{text}",),
        retired=(Retired(f"tests/test_shop.py::test_retired{text}", f"assert fee(){text}", ()),),
        usage=Usage(3, 1000, 234, 0.021),
        mutants_killed=5,
        survivors=(Survivor("shop.py:3#1", total, "shop.py", 3, f"if a > 1:{text}", f"if a > 2:{text}"),),
        stopped=Stop.MAX_COST,
    )
    return Report(
        root,
        f"openai/x{text}",
        False,
        Measured({"shop.py": FileCoverage(6, 10)}, {"shop.py": FileCoverage(8, 10)}),
        gaps=(Target(total, "shop.py", 1, 7, "", False, reached | {"shop.py:5>6", "shop.py:6"}),),
        outcome=outcome,
        withdrawn=(Withdrawn(f"tests/test_shop.py::test_tax{text}", f"KeyError{text}"),),
        notes=(f"A note.{text}",),
        seconds=75,
        regressions=(f"tests/test_shop.py::test_regressed{text}",),
        red=(f"tests/test_shop.py::test_total[0]{text}",),
        untested=(f"shop:refund{text}",),
        comparison=Comparison(
            (
                Change("change-1", total, f"total([9]){text}", f"9{text}", f"4{text}", f"total([9]){text}"),
                Change(
                    "change-2",
                    total,
                    "total(0)",
                    "raises TypeError",
                    "0",
                    "",
                    False,
                    "unintended",
                    f"No.{text}",
                ),
            ),
            (
                Compared(total, 20),
                Compared(f"shop:fee{text}", 812, (f"shop.py{text}:8", f"shop.py{text}:9")),
                Compared(f"old:f{text}", problem=f"old cannot be imported{text}"),
            ),
            (f"shop:gone{text} was removed.",),
        ),
        documents=(
            UsedDocument(total, f"Coupons{text}", f"https://example.org/q/1{text}", f"CC BY-SA 4.0{text}"),
        ),
    )


def with_outcome(report, **facts):
    return replace(report, outcome=replace(report.outcome, **facts))


def large_report(root, modules=200, functions=10):
    """Each function has a gap and a new test, and one in ten has a finding. It writes the source too."""
    gaps, tests, results = [], [], []
    for module in range(modules):
        path = f"store/aisle_{module}.py"
        (root / "store").mkdir(exist_ok=True)
        (root / path).write_text("".join(SHOP.replace("total", f"total_{n}") for n in range(functions)))
        for n in range(functions):
            name, top = f"store.aisle_{module}:total_{n}", 7 * n
            reached = frozenset({f"{path}:{top + 3}>{top + 4}", f"{path}:{top + 4}"})
            missing = frozenset({f"{path}:{top + 5}>{top + 6}", f"{path}:{top + 6}"})
            nodeid = f"tests/test_aisle_{module}.py::test_total_{n}"
            gaps.append(Target(name, path, top + 1, top + 7, "", False, reached | missing))
            tests.append(KeptTest(nodeid, name, {Oracle.OBSERVED: 1}, (), reached, TEST))
            results.append(
                TargetResult(name, Status.EXHAUSTED, 4, 2, usage=Usage(1, 500 + module, 90 * n, 0.001))
            )
    outcome = Outcome(
        targets=tuple(results),
        tests=tuple(tests),
        findings=tuple(Finding(f"f{gap.path}", gap.name, "crash", "IndexError", TEST) for gap in gaps[::10]),
        rejected=tuple(Rejected(reason, gap.name, TEST) for gap in gaps for reason in list(Rejection)[5:8]),
        usage=sum((result.usage for result in results), Usage()),
    )
    before, after = ({gap.path: FileCoverage(n * functions, 10 * functions) for gap in gaps} for n in (6, 8))
    return Report(root, "openai/x", False, Measured(before, after), tuple(gaps), outcome)
