"""Candidates that cost no request: made-up calls, and the examples in docs."""

import re

import pytest
from support.sources import index_of

from pytest_llmgen._python.explore.seeds.examples import is_abbreviated
from pytest_llmgen._python.explore.seeds.signature import calls_by_signature


def calls_for(index, function, **options):
    return calls_by_signature(index, function, lambda construction: True, **options)


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("return thing.upper()", ["'Hello world'"]),
        ("return thing - 1", ["3"]),
        ("return thing % 2", ["3"]),
        ("return float(thing)", ["3"]),
        ("return float(thing) if thing.isdigit() else 0", ["'Hello world'"]),
        ("return thing in (1, 2)", ["3"]),
        ("thing[len(OTHERS)] = 1", ["[3, 1, 2]", "{'a': 1}"]),
        ("return isinstance(thing, (date, bytes))", ["date(2024, 1, 31)", "b'data'", "'Hello world'"]),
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
    assert re.findall(r"use\((.*)\)", calls_for(index, function)) == arguments


def test_no_object_is_built_from_a_value_that_its_methods_cannot_use(tmp_path):
    source = "class View:\n    def __init__(self, page):\n        self.page = page\n\n"
    source += "    def title(self):\n        return self.page.heading\n"
    index = index_of(tmp_path, {"shop/odd.py": source})
    [title] = [function for function in index.functions.values() if function.qualname == "View.title"]
    assert calls_for(index, title) == ""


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
    calls = calls_for(index, index.functions["shop.odd:use"])
    assert re.findall(r"use\((.*)\)", calls) == arguments


@pytest.mark.parametrize(
    ("method", "line"),
    [
        ("__setitem__(self, key, count)", "box['abc'] = 3"),
        ("__delitem__(self, key)", "del box['abc']"),
        ("__contains__(self, key)", "result = 'abc' in box"),
        ("__rmul__(self, count)", "3 * box"),
        ("__repr__(self)", "repr(box)"),
        ("__call__(self, count)", "box(3)"),
        ("__le__(self, other)", "result = box <= other"),
        ("__getitem__(self, row, column)", None),
        ("__getstate__(self)", None),
    ],
)
def test_a_special_method_is_called_as_people_spell_it(tmp_path, method, line):
    index = index_of(tmp_path, {"shop/odd.py": f"class Box:\n    def {method}:\n        return 1\n"})
    [function] = index.functions.values()
    first = calls_for(index, function).removesuffix("\n```").partition("\n\n")[0]
    assert (first.rpartition("\n    ")[2] or None) == line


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


DESK = """
    class Desk:
        def __init__(self, rooms: list[str]):
            self.rooms, self.guests = rooms, {}

        def check_in(self, room: str, guest: str, nights: int):
            self.guests[room] = guest

        def check_out(self, room: str):
            return self.guests.pop(room)


    def sign(room: str):
        return room
"""


def first_call(tmp_path, name, files):
    index = index_of(tmp_path, {"shop/desk.py": DESK, **files})
    reply = calls_for(index, index.functions[f"shop.desk:{name}"])
    return [line.strip() for line in reply.removesuffix("\n```").partition("\n\n")[0].splitlines()[2:]]


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_desk.py": "def test_a(desk):\n    desk.check_out('B-12')\n"},
        {"tests/test_desk.py": "ROOM = 'B-12'\ndef test_a(desk):\n    desk.check_out(room=ROOM)\n"},
        {"tests/test_desk.py": "@mark.parametrize('n, r', [(1, 'B-12')])\ndef test_a(n, r):\n    sign(r)\n"},
        {"tests/conftest.py": "def desk():\n    return Desk(['B-12'])\n"},
        {"README.md": b"\xef\xbb\xbf# Desk\r\n\r\n```python\r\nsign('B-12')\r\n```"},
        {"docs/use.rst": "Like so::\n\n    sign('B-12')\n"},
        {"shop/keys.py": '"""\n>>> sign("B-12")\n"""\n'},
        {"shop/keys.py": '"""Each key opens a room, such as `B-12`."""\n'},
    ],
)
def test_a_value_is_one_that_the_project_uses(tmp_path, files):
    assert first_call(tmp_path, "sign", files) == ["sign('B-12')"]


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "test_mine.py\n", "tests/test_mine.py": "sign('B-12')\n"},
        {".gitignore": "notes/\n", "notes/use.md": "```\nsign('B-12')\n```\n"},
        {"tests/test_desk.py": '"""Tests for shop, generated by pytest-llmgen."""\nsign("B-12")\n'},
        {"tests/test_desk.py": "with pytest.raises(KeyError):\n    sign('B-12')\n"},
        {"tests/test_desk.py": "password = 'Xk29-wq77'\nsign(password)\n"},
        {"tests/test_desk.py": "sign('B-12'\n"},
    ],
)
def test_no_value_is_taken_that_is_private_or_ours_or_refused(tmp_path, files):
    assert first_call(tmp_path, "sign", files) == ["sign('Hello world')"]


def test_a_method_first_gets_something_to_work_on(tmp_path):
    files = {"tests/test_desk.py": "Desk(['B-12']).check_in('B-12', 'Noor', nights=2)\n"}
    assert first_call(tmp_path, "Desk.check_out", files) == [
        "desk = Desk(['B-12'])",
        "desk.check_in('B-12', 'Noor', 2)",
        "desk.check_out('B-12')",
    ]


@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        ("def use(city: str, street: str, text: str): ...", ["'city', 'street', 'Hello world'"]),
        ("def use(weight):\n    ':type weight: float'", ["2.5"]),
        ("def use(weight):\n    'Args:\\n    weight (float): In kilos.'", ["2.5"]),
        ("class Crate: ...\ndef use(crate): ...", ["Crate()"]),
        ("def use(engine, context, registry): ...", []),
    ],
)
def test_a_call_makes_sense_or_is_not_made(tmp_path, source, arguments):
    index = index_of(tmp_path, {"shop/odd.py": source + "\n"})
    assert re.findall(r"use\((.*)\)", calls_for(index, index.functions["shop.odd:use"]))[:1] == arguments
