"""Candidates that cost no request: made-up calls, and the examples in docs."""

import re

import pytest
from support.sources import index_of

from pytest_llmgen._python.seeds.examples import is_abbreviated
from pytest_llmgen._python.seeds.signature import calls_by_signature


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("return thing.upper()", ["'Hello world'"]),
        ("return thing - 1", ["3"]),
        ("return thing['a']", ["{'a': 1}"]),
        ("thing.append(1)", ["[3, 1, 2]"]),
        ("return print(thing)", ["'Hello world'"]),
        ("return thing.render()", []),
        ("return thing()", []),
    ],
)
def test_a_guess_suits_what_is_done_with_it(tmp_path, body, arguments):
    index = index_of(tmp_path, {"shop/odd.py": f"def use(thing):\n    {body}\n"})
    [function] = index.functions.values()
    assert re.findall(r"use\((.*)\)", calls_by_signature(index, function)) == arguments


def test_no_object_is_built_from_a_value_that_its_methods_cannot_use(tmp_path):
    source = "class View:\n    def __init__(self, page):\n        self.page = page\n\n"
    source += "    def title(self):\n        return self.page.heading\n"
    index = index_of(tmp_path, {"shop/odd.py": source})
    [title] = [function for function in index.functions.values() if function.qualname == "View.title"]
    assert calls_by_signature(index, title) == ""


@pytest.mark.parametrize(
    ("definition", "arguments"),
    [
        ("Thing = Literal['road', 'rail']", ["'road'", "'rail'"]),
        ("Thing: TypeAlias = bytes | None", ["b'data'", "None"]),
        ("Raw = bytes\nThing = Raw", ["b'data'"]),
        ("Thing = bytes | dict[str, 'Thing']", ["b'data'", "{'a': 'Hello world'}", "{}"]),
        ("class Thing:\n    def __init__(self, hook: Type[Thing]): ...", []),
    ],
)
def test_a_value_is_of_the_type_that_its_hint_names(tmp_path, definition, arguments):
    index = index_of(tmp_path, {"shop/odd.py": f"{definition}\n\ndef use(thing: Thing):\n    return thing\n"})
    calls = calls_by_signature(index, index.functions["shop.odd:use"])
    assert re.findall(r"use\((.*)\)", calls) == arguments


@pytest.mark.parametrize(
    ("stated", "actual", "agrees"),
    [
        ("np.float64(1.61)", "np.float64(1.6191294403531442)", True),
        ("array([[-0.67, 0.  ]])", "'array([[-0.66666667,  0.        ]])'", True),
        ("array([0.33, 0.67, 1.  ])", "array([0.33333333, 0.6...", True),
        ("array([0.33, 0.  ])", "array([0.33333333, 0.5])", False),
        ("array([0.33])", "array([0.33333333, 0.33333333])", False),
        ("array([1, 2])", "array([1.5, 2.5])", False),
        ("array([0.33])", "'a long text that was cut sh...", False),
        ("2.5", "2.549", False),
    ],
)
def test_only_an_array_may_be_documented_with_fewer_digits(stated, actual, agrees):
    assert is_abbreviated(stated, actual) is agrees
