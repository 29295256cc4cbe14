"""Raw replies, and the confined trials that score them."""

from textwrap import dedent

import pytest

from pytest_llmgen._core.records import Reply
from pytest_llmgen._study.normalising import normalised_tests
from pytest_llmgen._study.raw import code_of, first_replies
from pytest_llmgen._study.records import Exchange
from pytest_llmgen._study.scoring import scorer_for
from pytest_llmgen._study.sessions import Generated
from pytest_llmgen._study.study_file import SubjectEntry
from pytest_llmgen._study.subject import Subject

TEST = "def test_a():\n    assert f(1)\n"


@pytest.mark.parametrize(
    ("text", "cut_off", "code"),
    [
        (f"Here:\n```python\n{TEST}```\nRun it:\n```sh\npytest -q\n```", False, TEST),
        (f"<think>```python\n(\n```</think>\n```\n{TEST}```".replace("\n", "\r\n"), False, TEST),
        ("```py\nimport a\n```\nand\n  ```py\n  x = 1\n  ```", False, "import a\n\nx = 1"),
        (TEST, False, TEST),
        ("I cannot help with that.", False, None),
        ("", False, None),
        (f"```python\n{TEST}    assert f(\n```", False, None),
        (f"```python\n{TEST}    assert f(2", True, TEST),
        (f"```python\n{TEST}def test_b():\n    x = [\n  1,", True, TEST),
        (f"```python\n{TEST}@mark(\n  1,\n  2", True, TEST),
        (f"```python\n{TEST}```\nThis tes", True, TEST),
        (f"```python\nimport (\n{TEST}    assert f(2", True, None),
    ],
)
def test_code_of_a_reply(text, cut_off, code):
    found = code_of(Reply(text, cut_off))
    assert (found and found.strip()) == (code and code.strip())


def test_first_reply_of_each_function():
    said = [(("b",), None), (("b",), Reply("1")), (("a", "c"), Reply("2")), (("a", "b"), Reply("3"))]
    first = first_replies(Exchange(targets, reply, 0) for targets, reply in said)
    assert [exchange.reply.text for exchange in first] == ["2", "1"]


def test_normalising_keeps_only_the_shape():
    code = '''
        class TestShop:
            def test_total(self, cart, tmp_path):
                """Adds up."""
                with pytest.raises(KeyError, match=f"no {cart}"):
                    total = shop.total(cart.items, 2.5, tax=True)  # fails
                assert price("tea", None) == -3
        '''
    assert normalised_tests(dedent(code)) == [
        "def test(self, parameter, tmp_path):\n"
        "    with pytest.raises(variable, keyword=STRING):\n"
        "        variable = variable.method(variable.attribute, FLOAT, keyword=BOOLEAN)\n"
        "    assert function(STRING, None) == -INTEGER"
    ]


def test_test_too_deep_to_normalise_costs_no_other():
    assert len(normalised_tests(f"def test_deep():\n    x = {'1 + ' * 600}1\n{TEST}")) == 1


@pytest.fixture(scope="module")
def scorer(tmp_path_factory, write):
    source = "def sign(x):\n    if x < 0:\n        return -1\n    return 1\n"
    folder = write(tmp_path_factory.mktemp("scoring"), {"signs.py": source})
    subject = Subject(SubjectEntry(path=".", source="signs.py"), "subject", folder, folder / "out")
    with scorer_for(subject, []) as scorer:
        yield scorer


def score(scorer, code):
    exchange = Exchange(("signs:sign",), Reply("from signs import sign\n" + dedent(code)), 0)
    return scorer.raw(Generated([exchange], [], 0, 0)).score


def test_calls_without_checks_cover_but_kill_nothing(scorer):
    found = score(scorer, "def test_it():\n    sign(-1)\n    sign(1)")
    assert (set(found.reached), found.mutants_killed) == (scorer.subject.goals, 0)


def test_exact_checks_kill_every_mutant(scorer):
    code = """
        import pytest
        @pytest.mark.parametrize("x, y", [(-1, -1), (0, 1)])
        def test_it(x, y):
            assert sign(x) == y
        """
    found = score(scorer, code)
    assert (found.passed, found.mutants_killed, len(scorer.subject.mutants)) == (2, 6, 6)


def test_test_that_passes_only_once_kills_nothing(scorer):
    found = score(scorer, "left = [1]\ndef test_it():\n    sign(1)\n    assert left.pop()")
    assert (found.passed, found.mutants_killed) == (1, 0)


def test_module_that_fails_on_import_loses_its_tests(scorer):
    found = score(scorer, "assert sign(1) == 7\ndef test_a(): pass\ndef test_b(): pass")
    assert (found.tests, found.executed, len(found.reached), found.reached_passing) == (2, 0, 3, ())


def test_raw_tests_are_confined_and_one_that_dies_costs_no_other(scorer, tmp_path):
    code = f"""
        import os
        def test_exits():
            os._exit(1)
        def test_writes():
            open({str(tmp_path / "outside")!r}, "w")
        def test_good():
            assert sign(1) == 1
        """
    found = score(scorer, code)
    assert (found.tests, found.executed, found.passed) == (3, 1, 1)
    assert not (tmp_path / "outside").exists()
