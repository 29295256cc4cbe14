"""What is recorded, what is reported, and what is never kept."""

import pytest
from support.runs import reply
from support.scripted_server import ScriptedServer

SHOP = """
    import time


    class OutOfStock(Exception):
        pass


    class Receipt:
        def __init__(self, item, count):
            self.item = item
            self.total = count * 4


    def double(number):
        return number * 2


    def third(number):
        return number / 3


    def buy(item, count):
        if count > 9:
            raise OutOfStock(f"only 9 of {item} are left")
        return Receipt(item, count)


    def greet(name):
        print("Hello,", name)


    def stamp(label):
        return f"{label}-{time.time_ns():025}"


    def first(items):
        return items[0]


    def countdown(start):
        while start > 0:
            yield start
            start -= 1
"""
WRONG_OR_SILENT = {
    "shop:double": [reply("def test_double():\n    assert double(21) == 41")],
    "shop:third": [reply("def test_third():\n    assert third(1) == 0.3")],
    "shop:buy": [
        reply(
            "def test_buy():\n    buy('tea', 2)", "def test_many():\n    assert buy('tea', 50).total == 200"
        )
    ],
    "shop:greet": [reply("def test_greet():\n    greet('Ada')")],
    "shop:stamp": [
        reply("def test_stamp():\n    stamp('a')", "def test_exact():\n    assert stamp('bc') == 'bc-1'")
    ],
    "shop:first": [reply("def test_empty():\n    with pytest.raises(IndexError):\n        first([])")],
    "shop:countdown": [reply("def test_countdown():\n    countdown(3)")],
}

FEES = '''
    def fee(days: int) -> int:
        """Two coins a day.

        >>> fee(3)
        6
        """
        if days > 30:
            return 60
        return days * 2 + 1


    def average(numbers: list[int]) -> float:
        return sum(numbers) / len(numbers)


    def clamp(value: int, limit: int) -> int:
        """The result is never above the limit."""
        if value > limit:
            return limit + 1
        return value


    def square(number: int) -> int:
        """
        >>> square(4)
        16
        """
        return number * number
'''
FIXED_FEES = (
    FEES.replace("* 2 + 1", "* 2")
    .replace("limit + 1", "limit")
    .replace("sum(numbers) / len(numbers)", "sum(numbers) / len(numbers) if numbers else 0.0")
)
ABOUT_FEES = {
    "fees:fee": [reply("def test_week():\n    fee(7)", "def test_cap():\n    assert fee(40) == 60")],
    "fees:average": [reply("def test_empty():\n    assert average([]) == 0")],
    "fees:clamp": [
        reply(
            'def test_high():\n    # docs: "never above the limit"\n    assert clamp(9, 5) == 5',
            "def test_higher():\n    assert clamp(20, 7) == 7",
        )
    ],
}


def start(project, name, source):
    project.write({f"{name}.py": source, "pytest.ini": "[pytest]\npythonpath = .\n", "tests/conftest.py": ""})


def written(project):
    return b"".join(text for name, text in project.generated().items() if name.endswith(".py")).decode()


def test_wrong_and_missing_expectations_become_what_a_person_would_write(project):
    start(project, "shop", SHOP)
    with ScriptedServer(WRONG_OR_SILENT) as server:
        run = project.llmgen("--llmgen-rounds=1", server=server)
    code = written(project)
    assert run.code == 0
    for expected in (
        "assert double(21) == 42  # observed",
        "assert third(1) == pytest.approx(0.3333333)",
        'pytest.raises(OutOfStock, match="only 9 of tea are left")',
        "assert result.total == 8",
        'assert capsys.readouterr().out == "Hello, Ada\\n"',
        "assert len(result) == 27",
        "assert list(countdown(3)) == [3, 2, 1]",
    ):
        assert expected in code
    assert "IndexError" not in code
    assert "bc" not in code, "a check of a value must not become one of its length"
    assert "double(21)" in str(run.report["overruled"])


@pytest.mark.parametrize("flag", ["--llmgen-oracle=predicted", "--llmgen-skip=repair"])
def test_without_observing_a_wrong_expectation_is_only_dropped(project, flag):
    start(project, "shop", SHOP)
    replies = {"shop:double": [reply("def test_a():\n    assert double(2) == 5\n    assert double(3) == 6")]}
    with ScriptedServer(replies) as server:
        project.llmgen("--llmgen-target=shop:double", flag, server=server)
    assert "assert double(3) == 6" in written(project)
    assert "double(2)" not in written(project)


def test_bugs_are_findings_and_no_kept_test_fails_once_they_are_fixed(project):
    start(project, "fees", FEES)
    with ScriptedServer(ABOUT_FEES) as server:
        flags = ["--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}", "--llmgen-rounds=1"]
        run = project.llmgen(*flags)
    kinds = {finding["target"]: finding["kind"] for finding in run.report["findings"]}
    assert kinds == {"fees:fee": "example", "fees:average": "crash", "fees:clamp": "statement"}
    assert "assert fee(40) == 60" in written(project)
    assert "assert square(4) == 16" in written(project)
    assert not any(test["oracles"]["observed"] for test in run.report["tests"])

    project.write({"fees.py": FIXED_FEES})
    assert project.pytest("-p", "no:llmgen").outcomes.keys() == {"passed"}


def test_a_made_up_quote_is_no_finding_and_a_dismissed_one_stays_away(project):
    start(project, "fees", FEES)
    test = 'def test_square():\n    # docs: "always returns a positive number"\n    assert square(0) > 0'
    with ScriptedServer({"fees:square": [reply(test)]}) as server:
        run = project.llmgen("--llmgen-target=fees:square", "--llmgen-target=fees:fee", server=server)
    [finding] = run.report["findings"]
    assert finding["target"] == "fees:fee"

    run = project.llmgen("--llmgen-target=fees:fee", f"--llmgen-dismiss={finding['id']}")
    assert run.report["findings"] == []
    assert "fee(" in written(project)


def test_a_getters_none_is_checked_and_a_text_with_an_address_gets_no_test(project):
    source = """
        class Shelf:
            def __init__(self):
                self.books = []

            def __repr__(self):
                return hex(id(self))

            def first(self):
                if self.books:
                    return self.books[0]

            def tidy(self):
                if self.books:
                    self.books.sort()
    """
    start(project, "shelf", source)
    run = project.llmgen()
    assert "assert shelf.first() is None" in written(project)
    assert "repr(" not in written(project)
    assert run.report["findings"] == []
