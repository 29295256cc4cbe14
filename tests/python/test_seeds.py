"""Calls made up from type hints, or from what is done with a parameter."""

import re

import pytest
from support.sources import index_of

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
