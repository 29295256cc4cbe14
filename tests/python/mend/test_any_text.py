from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.mending import ONE, bodies, in_test

from pytest_llmgen._python.rescue.limits import MAX_CASES, MAX_REPLY_CHARS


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
