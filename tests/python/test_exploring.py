"""The inputs that a function's own comparisons suggest."""

import ast
import random
import re

import pytest

from pytest_llmgen._python.explore.operands import Operands, watch_comparisons
from pytest_llmgen._python.explore.patterns import passages_matching, samples_matching
from pytest_llmgen._python.explore.variations import guided, rounder, similar


def suggested(condition, text, texts=()):
    function = ast.parse(f"def f(text):\n    return {condition}").body[0]
    namespace = {"re": re}
    exec(compile(ast.Module([watch_comparisons(function)], []), "<watched>", "exec"), namespace)
    with Operands(texts, "kiwi") as operands:
        namespace["f"](text)
    return list(guided(text, operands.replacements))


@pytest.mark.parametrize(
    ("condition", "text", "wanted"),
    [
        (r"re.search(r'^\[fruit\]$', text, re.M)", "ripe pear", "ripe pear\n[fruit]\nripe pear"),
        (r"re.search(r'^(fruit|nuts):$', text, re.M)", "fruit:\n  pear", "nuts:\n  pear"),
        (r"re.fullmatch(r'[a-z]+=\d{2}', text)", "pear", "kiwi=11"),
        ("text.split(';')", "ripe pear", "ripe; pear"),
        ("text.split(';')", "pear", "pear;kiwi"),
        ("text.partition('-')[2].isdigit()", "lot-x", "lot-42"),
    ],
)
def test_a_text_is_made_of_the_codes_literals_and_its_own_words(condition, text, wanted):
    assert wanted in suggested(condition, text)


def test_a_real_match_comes_before_a_spelt_one():
    assert suggested(r"re.fullmatch(r'[A-Z]{2}\d+', text)", "pear", ("a plum", "NL204"))[:2] == [
        "NL204",
        "AA1",
    ]


def test_a_passage_is_the_lines_from_the_match_to_the_end_of_the_paragraph():
    page = "Settings\n\n[fruit]\npear = 2\n\nThat is all."
    assert passages_matching(r"^\[\w+\]$", re.MULTILINE, (page,)) == ("[fruit]\npear = 2",)


def test_every_sample_matches_its_pattern():
    chance = random.Random(0)
    parts = [r"\d", r"\w", r"\s", "[a-f]", "[^,]", "(x|yz)", "-", ".", r"\b"]
    found = 0
    for _ in range(200):
        pieces = (chance.choice(parts) + chance.choice(["", "+", "*", "?", "{2,5}"]) for _ in range(4))
        pattern = "^" + "".join(pieces) + "$"
        samples = samples_matching(pattern, 0, "kiwi")
        assert all(re.search(pattern, sample) for sample in samples)
        found += bool(samples)
    assert found > 100


@pytest.mark.parametrize("text", ["ripe pear", "fruit:\n  ripe pear"])
def test_a_blind_edit_brings_in_no_word_of_ours(text):
    words = {word.lower() for edit in similar(text, ()) for word in re.findall(r"\w+", edit)}
    assert all(word in text for word in words)


def test_a_made_up_fraction_is_rounded_and_a_short_one_is_left():
    assert list(rounder(-0.8691588959983346)) == [0.0, -1.0, -0.9, -0.87]
    assert list(rounder(2.5)) == []
