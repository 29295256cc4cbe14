import random

import pytest

from pytest_llmgen._llm.repetition import before_repetition

HEAD = "def test_f():\n"


def lines(pattern, count=40):
    return "".join(pattern(n) if callable(pattern) else pattern.format(n=n) for n in range(1, count + 1))


LOOPS = {
    "same assert": ("    assert f('a') == 1\n", 1),
    "same call": ("    f('a')\n", 1),
    "two asserts": ("    assert f('a')\n    assert f('b')\n", 1),
    "counter in names": ("    # Case {n}\n    result{n} = f('a')\n    assert result{n} == 1\n", 1),
    "renamed test": ("    assert f('a')\n\n\ndef test_f_again{n}():\n", None),
    "counting inputs": ("    assert f({n}) == {n}\n", 11),
    "growing inputs": (lambda n: f"    assert f('{'ab' * n}') == 1\n", 11),
}


@pytest.mark.parametrize(("pattern", "kept"), LOOPS.values(), ids=LOOPS)
def test_loop_is_cut(pattern, kept):
    expected = lines(pattern, kept) if kept else "    assert f('a')\n\n\n"
    assert before_repetition(HEAD + lines(pattern)) == HEAD + expected


@pytest.mark.parametrize("tail", ["\\t" * 200, "hello world " * 30, ", ".join(map(str, range(200)))])
def test_line_without_end_is_dropped(tail):
    assert before_repetition(f"{HEAD}    assert f('a')\n    assert f('{tail}") == f"{HEAD}    assert f('a')\n"


@pytest.mark.parametrize(
    "text",
    [
        lines(lambda n: f"    assert f({n * n}) == {n % 3}\n"),
        lines(lambda n: f"    assert f('{chr(64 + n)}') is True\n", 26),
        lines("    assert roman({n}) == 'I'\n", 10),
        lines(lambda n: f"    cart.add({n * n})\n    assert cart.is_open\n"),
        lines(lambda n: f"    assert f('a')\n\ndef test_{n}():\n    f({n**3})\n"),
        lines(lambda n: f"    assert sha{n**3}('a')\n"),
        lines("    stack.pop()\n", 4),
        lines(lambda n: f"    f(x)\n\n@pytest.mark.parametrize('x', [{n**3}])\ndef test_{n}(x):\n"),
        lines(lambda n: f"    assert f(\n        {n**3},\n    ) == 1\n"),
    ],
)
def test_similar_tests_with_other_inputs_are_kept(text):
    assert before_repetition(HEAD + text) is None


def test_verdict_does_not_depend_on_how_the_stream_is_split():
    chance = random.Random(0)
    pieces = [HEAD, "    assert f(1)\n", "    assert f(2)\n", "    x1 = 3\n", "\n", "ab" * 60, "class T:\n"]
    cut = 0
    for _ in range(200):
        text = "".join(chance.choices(pieces, k=30))
        if (early := before_repetition(text[: chance.randrange(len(text))])) is not None:
            cut += 1
            assert before_repetition(text) == early
    assert cut > 10
