"""The tests that made-up calls become, as a maintainer would read them."""

import pytest

SOURCE = """
    import datetime
    import socket


    class Shelf:
        def __init__(self, size):
            if size < 5:
                raise ValueError("too small")
            self.room, self._items = size, {}

        def __setitem__(self, key, value):
            self._items[key] = value

        def __contains__(self, key):
            return key in self._items

        def __eq__(self, other):
            return self.room == other.room

        def __iadd__(self, other):
            self.room += other.room
            return self

        def fetch(self, key):
            if key in self._items:
                return self._items[key]
            return "missing"


    def tripled(func):
        def wrapper(*args):
            return 3 * func(*args)

        return wrapper


    def due(days: int) -> datetime.date:
        if days > 5:
            return datetime.date(2024, 3, 7)
        return datetime.date(2023, 1, 2)


    def rate(currency: str, offline: bool = False) -> int:
        if not offline:
            socket.create_connection(("127.0.0.1", 9))
        return len(currency) + 1


    def label(count: int, template: str = "%d items") -> str:
        if not template:
            count += 1
        return template % count
"""


@pytest.fixture
def written(project):
    def generate(name):
        project.write({"depot.py": SOURCE, "pytest.ini": "[pytest]\npythonpath = .\n"})
        run = project.llmgen(f"--llmgen-target=depot:{name}")
        assert (run.code, run.report["findings"]) == (0, [])
        return project.generated().get("test_depot_generated.py", b"").decode()

    return generate


def test_methods_are_tried_on_an_object_that_can_be_built_and_holds_something(written):
    code = written("Shelf")
    assert 'assert shelf.fetch("abc") == "Hello world"' in code
    assert 'assert "abc" in shelf  # observed' in code
    assert "assert shelf == other  # observed" in code
    assert "shelf += other\n    assert shelf.room == 20" in code


def test_a_decorator_decorates(written):
    assert "assert double(3) == 18" in written("tripled")


def test_a_date_is_one_cell_of_a_table(written):
    code = written("due")
    assert "(6, date(2024, 3, 7))" in code
    assert "assert due(days) == expected" in code


def test_a_switch_is_turned_where_the_plain_call_is_stopped(written):
    assert 'assert rate("USD", offline=True) == 4' in written("rate")


def test_a_remainder_that_crashes_is_a_bug(project):
    project.write({"odd.py": "def is_odd(number: int | None) -> bool:\n    return number % 2 == 1\n"})
    [finding] = project.llmgen("-o", "pythonpath=.").report["findings"]
    assert "unsupported operand" in finding["message"]


def test_a_template_without_its_placeholder_is_no_bug(written):
    assert ' items"  # observed' in written("label")


UNFINISHED = """
    from collections.abc import Callable


    class Greeting:
        word: str

        def __init__(self, name: str | None = None):
            self.text = self.word + (name or "")


    class Buffer:
        def __init__(self):
            self.sink, self._waiting = None, 0

        def flush(self):
            if self._waiting > 0:
                self.sink.write()


    def shout(word: str) -> str:
        return word.upper()


    def framed(word: str, style: Callable[[str], str]) -> str:
        \"\"\"
        >>> framed("hi", style=shout)
        '[HI]'
        \"\"\"
        return f"[{style(word)}]"
"""


def test_calls_that_show_nothing_make_no_test_and_a_mixin_alone_no_finding(project):
    project.write({"parts.py": UNFINISHED, "pytest.ini": "[pytest]\npythonpath = .\n"})

    run = project.llmgen()

    assert run.report["findings"] == []
    assert ".flush()" not in project.generated()["test_parts_generated.py"].decode()
    assert "parts:framed" in [test["target"] for test in run.report["tests"]]
