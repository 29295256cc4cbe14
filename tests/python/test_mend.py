import ast
import sys
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_llmgen._domain import Rejection
from pytest_llmgen._python.case import Case
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._python.mend import Mender, prune
from pytest_llmgen._python.mend.limits import MAX_CASES, MAX_REPLY_CHARS
from pytest_llmgen._python.source import Suite

FILES = {
    "pyproject.toml": '[project]\nname = "depot"\nrequires-python = ">=3.9"\ndependencies = ["packaging>=20"]\n',
    "depot/__init__.py": "from depot._units import grams\n",
    "depot/_units.py": "def grams(kg):\n    return kg * 1000\n",
    "depot/errors.py": "class TooHeavy(Exception):\n    pass\n",
    "depot/rates.py": """
        from decimal import Decimal

        from depot.errors import TooHeavy

        LIMIT = 30
        _seen = []

        def _base():
            return 5

        def cost(kg):
            if kg > LIMIT:
                raise TooHeavy("too heavy")
            return _base() * kg

        def ticket():
            _seen.append(1)
            return len(_seen)

        async def fetch(kg):
            return cost(kg)

        class Crate:
            def __init__(self):
                self._items = []

            def put(self, item):
                self._items.append(item)
                return len(self._items)
    """,
    "tests/test_old.py": """
        import pytest
        from depot.rates import cost
        from .helpers import weigh

        def test_light():
            assert cost(1) == 5

        def test_weighed():
            assert cost(weigh()) == 5

        class TestHeavy:
            @pytest.mark.parametrize("kg", [2, 3])
            def test_light(self, kg):
                assert cost(kg) > 5
    """,
}
ONE = "def test_cost():\n    assert cost(1) == 5\n"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(dedent(text))
    return SourceIndex(root, [root / "depot"])


@pytest.fixture(scope="module")
def mend(index):
    def mend(text, *, target="cost", cut_off=False, allow_private=True, **suite):
        mender = Mender(index, Suite(**suite), allow_private=allow_private)
        return mender.mend(text, index.functions[f"depot.rates:{target}"], cut_off=cut_off)

    return mend


def bodies(mended):
    return ["\n".join(map(ast.unparse, case.tree().body[-1].body)) for case in mended.cases]


def in_test(body, args=""):
    return f"def test_it({args}):\n" + "".join(f"    {line}\n" for line in body.splitlines())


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
        f"import sys, os\nsys.path.insert(0, '..')\n{ONE}test_cost()\nif __name__ == '__main__':\n    main()\n",
        f"def cost(kg):\n    return 5\n\n{ONE}",
        "def test_cost():\n    from depot.rates import cost\n    print('hi')\n    assert 5 == cost(1), 'no'\n",
        f"@pytest.fixture(autouse=True)\ndef around():\n    yield\n\n@pytest.mark.skip\n@pytest.mark.slow\n{ONE}",
        "class TestCost(unittest.TestCase):\n    def test_cost(self):\n        self.assertEqual(cost(1), 5)\n",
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
        (
            "Decimal = Decimal(1)\nassert cost(Decimal)",
            ["the_Decimal = Decimal(1)\nassert cost(the_Decimal)"],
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
    body = "if expected is None:\n    cost(kg)\nelif isinstance(expected, int):\n    assert cost(kg) == expected\n"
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


@pytest.mark.parametrize(
    ("step", "reason", "hint"),
    [
        ("monkeypatch.setattr('depot.rates.cost', abs)", "PATCHES_TARGET", "code under test"),
        ("monkeypatch.setattr(rates, 'cost', abs)", "PATCHES_TARGET", "code under test"),
        ("rates.cost = abs", "PATCHES_TARGET", "code under test"),
        ("monkeypatch.setattr(sys, 'platform', 'win32')", "PATCHES_TARGET", "sys.platform"),
        ("monkeypatch.setitem(sys.modules, 'a', None)", "PATCHES_TARGET", "sys.modules"),
        ("importlib.reload(rates)", "PATCHES_TARGET", "reload"),
        ("monkeypatch.setattr('depot.rates', '_base', int)", "UNMERGEABLE", "_base"),
        ("rates.LIMIT = 1", "LEAKS", "monkeypatch"),
        ("Crate.size = 1", "LEAKS", "monkeypatch"),
        ("exec('1')", "UNMERGEABLE", "exec"),
        ("time.sleep(2)", "UNMERGEABLE", "sleep"),
        (f"abs('{'a' * 2000}')", "UNMERGEABLE", "literal"),
        ("match 1:\n    case 1: abs(1)", "UNMERGEABLE", "Python 3.9"),
        ("tomllib.loads('')", "UNAVAILABLE_IMPORT", "Python 3.9"),
        ("import filelock\nfilelock.FileLock('a')", "UNAVAILABLE_IMPORT", "filelock"),
        ("from not_on_this_machine import go\ngo()", "UNAVAILABLE_IMPORT", "not_on_this_machine"),
        ("mocker.spy(rates, 'ticket')", "UNAVAILABLE_IMPORT", "unittest.mock"),
        ("database.clear()", "FAILED", "no fixture `database`"),
        ("Crate()._items.clear()", "PRIVATE", "_items"),
    ],
)
def test_rejects_with_advice(mend, step, reason, hint):
    mended = mend(in_test(f"{step}\nassert cost(1) == 5", "monkeypatch, database") + ONE, allow_private=False)
    assert [case.source for case in mended.cases] == [f"from depot.rates import cost\n\n{ONE}"]
    (rejected,) = mended.rejected
    assert rejected.reason is Rejection[reason]
    assert hint in rejected.detail


@pytest.mark.parametrize("reply", ["", "I can't help.", in_test("assert len(str(Path())) == 1")])
def test_a_reply_without_a_test_of_the_project(mend, reply):
    mended = mend(reply)
    assert mended.cases == ()
    assert [item.reason for item in mended.rejected] == [Rejection.NO_CODE]


def test_a_declared_dependency_is_available(mend):
    assert len(mend("from packaging.version import Version\n" + in_test("cost(Version('1'))")).cases) == 1


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from depot.rates import _base\ndef test_it(): _base()", True),
        ("def test_it(): patch('depot.rates._seen', [])", True),
        ("def test_it(crate): getattr(crate, '_items')", True),
        ("def test_it(row): row._asdict().__len__()", False),
        ("class Fake:\n    def _go(self): self._n = 1\ndef test_it(): Fake()._go(); Fake()._n", False),
    ],
)
def test_touches_private(index, source, expected):
    case = Case.of(ast.parse(source), "model")
    assert Mender(index, Suite(), allow_private=True).touches_private(case) is expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("test_light", ["assert cost(1) == 5"]),
        ("TestHeavy.test_light", ["assert cost(2) > 5", "assert cost(3) > 5"]),
        ("test_weighed", []),
        ("test_gone", []),
    ],
)
def test_adopts_one_test_of_the_suite(index, name, expected):
    mender = Mender(index, Suite(), allow_private=True)
    cases = mender.adopt(index.root / "tests/test_old.py", name, index.functions["depot.rates:cost"])
    assert [(case.source.splitlines()[-1].strip(), case.origin) for case in cases] == [
        (line, "suite") for line in expected
    ]


def test_prune_drops_only_what_is_unused_and_harmless():
    tree = ast.parse(
        "import os, json\nfrom a import f, g\nA = os.sep\nB = 2\ndef helper(): return B\n"
        "def test_it(tmp_path, database):\n    x = [A]\n    y = x\n    z = f()\n    assert helper()"
    )
    prune(tree)
    assert ast.unparse(tree) == (
        "from a import f\nB = 2\n\ndef helper():\n    return B\n\n"
        "def test_it(database):\n    z = f()\n    assert helper()"
    )


def test_limits(mend):
    (refusal,) = mend(ONE + " " * MAX_REPLY_CHARS).rejected
    assert "longer than" in refusal.detail
    many = mend(in_test("\n".join(f"assert cost({n})" for n in range(MAX_CASES + 1))))
    assert len(many.cases) == MAX_CASES
    assert "only the first" in many.rejected[0].detail
    for deep in ("[" * 90 + "]" * 90, "(" * 5000, "1" + "+1" * 20000, "0x" + "f" * 9000):
        assert bodies(mend(in_test(f"assert cost({deep})") + ONE)) == ["assert cost(1) == 5"]


LINES = [
    *("```python", "```", "<think>", "</think>", "Here's why:", '"""', "(", "# docs: x", "", "pass"),
    *(
        "def test_a():",
        "def test_b(self, kg, mocker):",
        "async def test_c(kg=1):",
        "def kg():",
        "def setUp(self):",
    ),
    *("class TestA:", "class TestB(TestA):", "@pytest.fixture(autouse=True)", "@patch('m.x')", "@patch"),
    *("@pytest.mark.parametrize('kg', [1, [], (2, 3)])", "@pytest.mark.parametrize", "for kg in [1, 2]:"),
    *("try:", "except TooHeavy as e:", "finally:", "else:", "if kg:", "with pytest.raises(TooHeavy):"),
    *("assert cost(kg) == 5", "assert cost(1) and kg", "assert False", "kg = cost(1)", "kg += 1", "del kg"),
    *(
        "await fetch(1)",
        "yield",
        "return",
        "global kg",
        "nonlocal kg",
        "print(f'{cost(kg)}')",
        "self.x = cost(1)",
    ),
    *("self.assertEqual(self.x, 1)", "self.assertRaises()", "mocker.patch('a.b')", "import your_module"),
    *("from . import cost", "from depot import *", "import os.path", "cost(*kg, **kg)", "kg: int"),
]
INDENTED = st.builds(lambda depth, line: "    " * depth + line, st.integers(0, 2), st.sampled_from(LINES))


@st.composite
def nested_code(draw):
    """Mostly valid Python, which gets further than random indentation does."""
    depth, lines = 0, []
    for line in draw(st.lists(st.sampled_from(LINES[9:]), max_size=14)):
        lines.append("    " * depth + line)
        depth = depth + 1 if line.endswith(":") else max(depth - draw(st.sampled_from([0, 0, 1])), 0)
    return draw(st.sampled_from(["", "def test_a(kg=1):\n"])) + "\n".join(lines)


@settings(
    derandomize=True, database=None, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)
@given(text=st.text() | st.lists(INDENTED).map("\n".join) | nested_code(), cut_off=st.booleans())
def test_any_text_is_survived(mend, text, cut_off):
    mended = mend(text, cut_off=cut_off)
    assert mended.cases or mended.rejected
    assert mended == mend(text, cut_off=cut_off)
    for case in mended.cases:
        compile(case.tree(), "case", "exec")
