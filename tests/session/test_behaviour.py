"""A pull request with an intended change, a regression in covered lines, and a refactoring."""

import re

import pytest

BASE = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    ".gitignore": "__pycache__\nreport.*\n",
    "shop/__init__.py": "",
    "shop/orders.py": """
        FREE_FROM = 50


        def shipping(total):
            return 0 if total >= FREE_FROM else 5


        def ordinal(number):
            suffixes = {1: "st", 2: "nd", 3: "rd"}
            is_teen = number % 100 in (11, 12, 13)
            return f"{number}{'th' if is_teen else suffixes.get(number % 10, 'th')}"


        def slug(title):
            words = []
            for word in title.split():
                words.append(word.lower())
            return "-".join(words)


        def points(total: int) -> int:
            return total // 10
    """,
    "tests/test_orders.py": """
        from shop.orders import ordinal, shipping, slug


        def test_shipping():
            assert (shipping(49), shipping(50)) == (5, 0)


        def test_ordinal():
            assert [ordinal(n) for n in (1, 2, 111)] == ["1st", "2nd", "111th"]


        def test_slug():
            assert slug("Green Tea") == "green-tea"
    """,
}
LOOP = """words = []
    for word in title.split():
        words.append(word.lower())
    return "-".join(words)"""


@pytest.fixture
def edit(project, git):
    project.write(BASE)
    git("add", ".")
    git("commit", "-m", "Begin")
    git("switch", "-c", "feature")

    def replace(old, new, path="shop/orders.py"):
        file = project.root / path
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    return replace


def test_a_pull_request_shows_its_changes_and_the_regression_is_a_finding(project, git, edit, model):
    edit("FREE_FROM = 50", "FREE_FROM = 40")
    edit("shipping(49), shipping(50)", "shipping(39), shipping(40)", "tests/test_orders.py")
    edit("(11, 12, 13)", "(11, 13)")
    edit(LOOP, 'return "-".join(word.lower() for word in title.split())')
    edit("total // 10", "total // 20")
    git("commit", "-am", "Ship free from 40")
    reply = "```python\nfrom shop.orders import points\ndef test_points():\n    assert points(60) > 0\n```"
    model.answer({"disputes": "code: the message is about shipping", "shop.orders:points": [reply]})

    run = project.llmgen(*model.flags[:2], "--llmgen-diff=main", "--llmgen-fail-on-findings")

    assert run.code == 1
    run.result.stdout.fnmatch_lines(
        [
            "*= llmgen =*",
            "3 behaviour changes since the merge base:",
            '  ordinal(12): was "12th", now "12nd"',
            "    in shop.orders:ordinal; unintended: the message is about shipping",
            "  points(*): was *, now *",
            "    in shop.orders:points; unintended: *",
            "  shipping(4?): was 5, now 0",
            "    in shop.orders:shipping; intended: tests/test_orders.py::test_shipping checks it",
            "No difference:",
            "  shop.orders:slug, in * inputs",
        ],
        consecutive=True,
    )
    findings = {each["target"]: each["reproduction"] for each in run.report["findings"]}
    assert findings.keys() == {"shop.orders:ordinal", "shop.orders:points"}
    assert 'assert ordinal(12) == "12th"' in findings["shop.orders:ordinal"]
    assert "-    return total // 10\n+    return total // 20" in str(
        next(each["prompt"] for each in model.requests if each["targets"] == ["shop.orders:points"])
    )
    assert b"observed" not in project.generated().get("test_shop_orders.py", b"")

    edit("(11, 13)", "(11, 12, 13)")
    edit("total // 20", "total // 10")
    fixed = project.llmgen("--llmgen-diff=main", "--llmgen-fail-on-findings", "--llmgen-target=shop/*.py")
    assert (fixed.code, [each["verdict"] for each in fixed.report["changes"]]) == (0, ["intended"])


def test_where_nobody_can_judge_a_recorded_value_carries_the_old_one(project, edit):
    edit("total // 10", "total // 2 + 1")

    run = project.llmgen("--llmgen-diff=main", "--llmgen-fail-on-changes")

    assert (run.code, run.report["findings"]) == (1, [])
    assert [each["verdict"] for each in run.report["changes"]] == ["open"]
    tests = project.generated()["test_shop_orders.py"].decode()
    total, now, was = map(
        int, re.search(r"points\((\d+)\) == (\d+)  # observed; was (\d+)\n", tests).groups()
    )
    assert (now, was) == (total // 2 + 1, total // 10)


def test_a_refactoring_passes_the_check(project, edit):
    edit(LOOP, 'return "-".join(title.lower().split())')

    run = project.llmgen("--llmgen-diff=main", "--llmgen-dry-run", "--llmgen-fail-on-changes")

    assert (run.code, run.report["changes"], project.generated()) == (0, [], {})
    assert run.report["compared"][0]["inputs"] > 100


def test_the_check_needs_a_base(project, edit):
    run = project.llmgen("--llmgen-fail-on-changes")

    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "needs --llmgen-diff" in run.output
