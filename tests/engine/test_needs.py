"""A model asks for definitions, and gets them in the next turn."""

import pytest
from engine.fakes import FakeCache, FakeLanguage, FakeModel, proven, results, run, target

from pytest_llmgen._engine.needs import needs_in, without_needs


class Describing(FakeLanguage):
    def interface_of(self, name, tokens):
        return ""

    def definitions(self, target, names, tokens):
        return f"here are {' and '.join(names)}"


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("# need: Cart", ("Cart",)),
        ("  #Need: `Cart.total()`, shop.tax, Cart.total\r", ("Cart.total", "shop.tax")),
        ("# need: a cart with two items", ()),
        ("x = 1  # need: Cart", ()),
    ],
)
def test_only_names_are_asked_for_and_only_such_a_line_is_taken_out(line, names):
    reply = f"{line}\ndef test_it(): ..."

    assert needs_in(reply) == names
    assert without_needs(reply) == ("def test_it(): ..." if names else reply)


def test_asking_is_no_fruitless_turn_and_is_cached(tmp_path):
    language, cache = Describing(tmp_path), FakeCache()
    language.replies["a test"] = results(proven("test_f", "f1"))
    model = FakeModel({"f": ["# need: Cart", "# need: Tax", "a test"]})

    outcome = run(language, [target("f")], model, cache=cache)

    assert [test.cases for test in outcome.tests] == [("test_f",)]
    told = [request.messages[0].content.partition("here are ")[2] for request in model.requests]
    assert told == ["", "Cart", "Tax and Cart"]
    assert all(map(cache.get, model.requests))
