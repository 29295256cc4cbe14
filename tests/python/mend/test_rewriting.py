import ast
import sys
from textwrap import dedent

import pytest
from support.mending import ONE, bodies, in_test


@pytest.mark.parametrize(
    "reply",
    [
        ONE,
        f"Here's a test:\n```python\n{ONE}```\nIt's short.",
        f"Sure! ```py\n{ONE}",
        f"````markdown\n```python\n{ONE}```\n````",
        f"~~~\n{ONE}~~~",
        f"```python\n{ONE.rstrip()}```",
        f"Here's the test, with no fence:\n\n{ONE}\nThat's all.",
        "1. Write this:\n\n    def test_cost():\n        assert cost(1) == 5\n\n2. Run it.",
        f"<think>\n```python\ndef test_draft():\n    assert cost(9) == 0\n```\n</think>\n{ONE}",
        f"def test_draft():\n    assert cost(9) == 0\n</think>\n{ONE}",
        f"<think>Let me see.\n```python\n{ONE}```",
        f"```bash\npip install depot\n```\n```python\n{ONE}```",
        "\ufeff" + ONE.replace("\n", "\r\n"),
        f"from your_module import cost\n{ONE}",
        f"from depot.errors import cost\n{ONE}",
        f"from rates import *\n{ONE}",
        f"import sys, os\nsys.path.insert(0, '..')\n{ONE}test_cost()\n"
        "if __name__ == '__main__':\n    main()\n",
        f"def cost(kg):\n    return 5\n\n{ONE}",
        "def test_cost():\n    from depot.rates import cost\n    print('hi')\n"
        "    assert 5 == cost(1), 'no'\n",
        "@pytest.fixture(autouse=True)\ndef around():\n    yield\n\n"
        f"@pytest.mark.skip\n@pytest.mark.slow\n{ONE}",
        "class TestCost(unittest.TestCase):\n    def test_cost(self):\n"
        "        self.assertEqual(cost(1), 5)\n",
    ],
)
def test_finds_the_same_test_in_any_wrapping(mend, reply):
    mended = mend(reply)
    assert [case.source for case in mended.cases] == [f"from depot.rates import cost\n\n{ONE}"]
    assert mended.rejected == ()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assert cost(1) == True", ["assert cost(1) is True"]),
        ("assert None != cost(1)", ["assert cost(1) is not None"]),
        ("assert 3 < cost(1)", ["assert cost(1) > 3"]),
        ("x = cost(1)\nassert x > 1 and x < 9\nassert x > 1", ["x = cost(1)\nassert x > 1\nassert x < 9"]),
        ("x = cost(1)\nn = 2\nassert True\nassert x == x\nassert n == 2", ["x = cost(1)"]),
        ("input = cost(1)\nassert input == 5", ["input = cost(1)\nassert input == 5"]),
        ("print(cost(1))", ["cost(1)"]),
        ("assert cost(1) == cost(1)", ["cost(1)"]),
        ("assert Crate() == Crate()", ["assert Crate() == Crate()"]),
        (
            "try:\n    cost(99)\n    assert False\nexcept TooHeavy as e:\n    assert str(e) == 'x'",
            ["with pytest.raises(TooHeavy) as excinfo:\n    cost(99)\nassert str(excinfo.value) == 'x'"],
        ),
        ("try:\n    cost(1)\nexcept Exception:\n    pytest.fail('no')", ["cost(1)"]),
        ("r = cost(1)\nr = cost(2)\nr = cost(1)", ["r = cost(1)", "r = cost(2)"]),
        (
            "a = 1\nb = 2\nassert cost(a) == 5\nassert cost(b) == 10",
            ["a = 1\nassert cost(a) == 5", "b = 2\nassert cost(b) == 10"],
        ),
        (
            "for kg, price in [(1, 5), (2, 9)]:\n    assert cost(kg) == price",
            ["assert cost(1) == 5", "assert cost(2) == 9"],
        ),
        ("x = cost(1)\nassert x == 5\nassert x == invented", ["x = cost(1)\nassert x == 5"]),
    ],
)
def test_rewrites(mend, body, expected):
    assert bodies(mend(in_test(body))) == expected


@pytest.mark.parametrize(
    "body",
    [
        "crate = Crate()\nassert crate.put(1) == 1\nassert crate.put(1) == 2",
        "assert ticket() == 1\nassert ticket() == 2",
        "random.seed(1)\nassert cost(1) == 5\nassert cost(2) == 10",
        "items = [1]\nassert cost(items) == 5\nassert cost(items) == 6",
        "monkeypatch.setenv('A', '1')\nassert cost(1) == 5\nassert cost(2) == 10",
    ],
)
def test_keeps_a_stateful_sequence_whole(mend, body):
    mended = mend(in_test(body, "monkeypatch"))
    assert bodies(mended) == [body]
    assert mended.cases[0].named


def test_a_split_test_loses_its_name(mend):
    mended = mend(in_test("assert cost(1) == 5\nassert cost(2) == 10"))
    assert [case.named for case in mended.cases] == [False, False]


def test_loose_statements_become_tests(mend):
    assert bodies(mend("assert cost(1) == 5\nprint(cost(2))\n")) == ["assert cost(1) == 5", "cost(2)"]


@pytest.mark.parametrize(
    "end", ["assert cost(3) == 1", "assert cost(", "with pytest.raises(TooHeavy):\n", "x = [\n1,\n"]
)
def test_a_cut_off_reply_keeps_its_whole_statements(mend, end):
    mended = mend(f"```python\n{ONE}def test_more():\n    assert cost(2) == 10\n    {end}", cut_off=True)
    assert bodies(mended) == ["assert cost(1) == 5", "assert cost(2) == 10"]
    assert mended.rejected == ()


@pytest.mark.parametrize(
    ("rest", "cut_off", "call"),
    [
        ("2 kg 30 g)\n```", False, "cost('2 kg 30 g')"),
        ("2 * 30)\n```", False, "cost(2 * 30)"),
        ("[1, 2, 3, 4, 5, 6", True, "cost([1, 2, 3])"),
        ("5, [[1, 2], [3, 4], [5, 6], [7, 8], [9,", True, "cost(5, [[1, 2], [3, 4], [5, 6]])"),
        ('[\n  {"a": ")"},  # (\n  {"a": ","},\n  {"a": "[', True, "cost([{'a': ')'}, {'a': ','}])"),
        ("[1, 2, 3, 4])\n    result = cost([5, 6", True, "cost([1, 2, 3, 4])"),
        ('"a text that never en', True, None),
    ],
)
def test_the_call_that_a_reply_was_started_with_is_made_whole(mend, rest, cut_off, call):
    start = "```python\nfrom depot.rates import cost\n\n\ndef test_cost():\n    result = cost("
    assert bodies(mend(start + rest, cut_off=cut_off)) == ([f"result = {call}"] if call else [])


def test_a_syntax_error_costs_no_neighbour(mend):
    mended = mend(
        f"def test_bad():\n    assert cost('1) == 5\n{ONE}"
        "class TestMore:\n    def test_worse(self):\n        cost(1 2)\n"
        "    def test_fine(self):\n        assert cost(2) == 10\n"
    )
    assert bodies(mended) == ["assert cost(1) == 5", "assert cost(2) == 10"]
    assert [item.detail.split(":")[0] for item in mended.rejected] == [
        "SyntaxError in test_bad",
        "SyntaxError in test_worse",
    ]


def test_blocks_keep_their_own_helpers_and_borrow_the_rest(mend):
    blocks = [
        f"{start}def test_it():\n    assert cost(KG) > {n}\n"
        for n, start in enumerate(["KG = 1\n", "KG = 2\n", ""])
    ]
    mended = mend("".join(f"```python\n{block}```\n" for block in blocks))
    assert [ast.unparse(case.tree().body[1]) for case in mended.cases] == ["KG = 1", "KG = 2", "KG = 2"]


def test_a_fence_and_a_bad_escape_inside_a_string_are_kept(mend, recwarn):
    mended = mend('```python\ndef test_it():\n    assert cost("""\\d\n```\n""") == 1\n```')
    assert bodies(mended) == ["assert cost('\\\\d\\n```\\n') == 1"]
    assert not recwarn


def test_imports_come_from_their_real_homes(mend):
    reply = "from depot.rates import Decimal\nfrom depot._units import grams\nimport your_module\n" + in_test(
        "with patch('your_module.LIMIT', 1):\n    assert your_module.cost(grams(Decimal(1))) == Path('a')"
    )
    (case,) = mend(reply, allow_private=False).cases
    assert case.source == dedent("""\
        from decimal import Decimal
        from depot import grams, rates
        from pathlib import Path
        from unittest.mock import patch

        def test_it():
            with patch('depot.rates.LIMIT', 1):
                assert rates.cost(grams(Decimal(1))) == Path('a')
    """)
    assert "depot" not in sys.modules


def test_rows_are_inlined_and_their_conditions_decided(mend):
    table = "@pytest.mark.parametrize('kg, expected', [(1, 5), pytest.param(99, TooHeavy), (2, None)])\n"
    body = "if expected is None:\n    cost(kg)\n"
    body += "elif isinstance(expected, int):\n    assert cost(kg) == expected\n"
    body += "else:\n    with pytest.raises(expected):\n        cost(kg)"
    assert bodies(mend(table.replace("TooHeavy", "KeyError") + in_test(body, "kg, expected"))) == [
        "assert cost(1) == 5",
        "with pytest.raises(KeyError):\n    cost(99)",
        "cost(2)",
    ]


def test_a_unittest_class_becomes_functions(mend):
    reply = """
        class TestCrate(unittest.TestCase):
            def setUp(self):
                super().setUp()
                self.crate = Crate()
            def tearDown(self):
                self.crate = None
            def fill(self, item):
                return self.crate.put(item)
            def test_put(self):
                self.assertEqual(self.fill(1), 1)
                with self.assertRaisesRegex(TypeError, "missing") as caught:
                    self.crate.put()
                self.assertIn("item", str(caught.exception))
    """
    assert bodies(mend(reply, target="Crate.put")) == [
        "def fill(item):\n    return crate.put(item)\ncrate = Crate()\nassert fill(1) == 1\n"
        "with pytest.raises(TypeError, match='missing') as caught:\n    crate.put()\n"
        "assert 'item' in str(caught.value)"
    ]


def test_a_helper_class_is_not_named_like_a_test(mend):
    (case,) = mend("class TestBox:\n    kg = 1\n" + in_test("assert cost(TestBox) == 'a TestBox'")).cases
    assert "class SampleBox" in case.source
    assert "cost(SampleBox) == 'a SampleBox'" in case.source


def test_an_autouse_fixture_is_requested_by_name(mend):
    fixture = "@pytest.fixture(autouse=True)\ndef region(monkeypatch):\n    monkeypatch.setenv('R', 'eu')\n"
    (case,) = mend(fixture + ONE).cases
    assert "@pytest.fixture\ndef region(monkeypatch)" in case.source
    assert "def test_cost(region)" in case.source


@pytest.mark.parametrize(
    ("mark", "ending"),
    [
        ("asyncio", "@pytest.mark.asyncio\nasync def test_it():\n    assert await fetch(1) == 5\n"),
        ("anyio", "@pytest.mark.anyio\nasync def test_it():\n    assert await fetch(1) == 5\n"),
        ("auto", "\n\nasync def test_it():\n    assert await fetch(1) == 5\n"),
        (None, "\n\ndef test_it():\n    assert asyncio.run(fetch(1)) == 5\n"),
    ],
)
def test_async_follows_the_project(mend, mark, ending):
    reply = "@pytest.mark.asyncio\nasync " + in_test("assert await fetch(1) == 5")
    (case,) = mend(reply, target="fetch", async_mark=mark).cases
    assert case.source.endswith(ending)


def test_awaits_on_one_object_share_a_loop(mend):
    reply = "async " + in_test("crate = Crate()\nawait fetch(crate)\nassert await fetch(crate) == 5")
    (body,) = bodies(mend(reply, target="fetch"))
    assert body.startswith("async def scenario():")
    assert body.endswith("\nasyncio.run(scenario())")


def test_mocker_is_replaced_only_where_it_is_missing(mend):
    body = "now = mocker.patch('time.time', mocker.Mock())\nassert cost(1) == now()"
    assert bodies(mend(in_test(body, "mocker"), plugin_fixtures=frozenset({"mocker"}))) == [body]
    assert bodies(mend(in_test(body, "mocker"))) == [
        "with patch('time.time', Mock()) as now:\n    assert cost(1) == now()"
    ]


def test_quotes_follow_their_checks(mend):
    reply = in_test(
        '"""About cost."""\n# docs: "Five a kilo."\nx = cost(1)\nassert x == 5\nassert x > 0\n'
        'assert cost(2) == 10  # beside\nassert cost(3) == 15, "message"\n'
        "# above\nwith pytest.raises(TooHeavy):\n    cost(99)"
    )
    assert [mark.quote for case in mend(reply).cases for mark in case.marks] == [
        'docs: "Five a kilo."',
        'docs: "Five a kilo."',
        "beside",
        "About cost.\nmessage",
        "above",
    ]


def test_a_suite_that_has_annotated_the_parsers_shared_nodes_does_no_harm(mend, monkeypatch):
    comparison = ast.parse("a == b", mode="eval").body
    monkeypatch.setattr(comparison.ops[0], "parent", comparison, raising=False)
    assert len(mend(ONE).cases) == 1
