"""Which functions a diff affects, going by the two texts alone."""

import pytest
from changes.two_versions import edits_between, git

from pytest_llmgen._engine.diff import messages_since

RATES = """
from math import floor as rounded

BASE = 10
DOUBLE = BASE * 2
TABLE = {"a": 1}
TABLE.update(b=2)

def base(): return BASE
def double(): return DOUBLE
def lookup(key): return TABLE[key]
def whole(number): return rounded(number)
def with_default(amount=BASE): return amount

def total(prices: list):
    '''Adds up.'''
    if prices:
        print("adding")
        return sum(prices)

class Box:
    LIMIT = 3

    def fits(self, count): return count <= self.LIMIT
"""
FILES = {
    "shop/rates.py": RATES,
    "shop/named.py": "from shop.rates import BASE as START\ndef start(): return START\n",
    "shop/dotted.py": "from shop import rates\ndef twice(): return rates.DOUBLE\n",
    "shop/own.py": "BASE = 1\ndef own(): return BASE\n",
}


@pytest.mark.parametrize(
    ("old", "new", "affected"),
    [
        ("BASE = 10", "BASE = 11", "base double with_default start twice"),
        ("b=2", "b=3", "lookup"),
        ("floor", "ceil", "whole"),
        ("LIMIT = 3", "LIMIT = 4", "Box.fits"),
        ("class Box:", "class Box(dict):", "Box.fits"),
        ("        return sum", "    return sum", "total"),
        ("def total", "@staticmethod\ndef total", "total"),
        ("Adds up.", "Sums.", ""),
        ("prices: list", "prices: tuple", ""),
        ('print("adding")', "print(\n'adding',  # loudly\n)", ""),
        ("class Box", "def added(): return BASE\nclass Box", ""),
    ],
)
def test_an_edit_affects_what_depends_on_it(tmp_path, old, new, affected):
    edits = edits_between(tmp_path, FILES, {"shop/rates.py": RATES.replace(old, new)})

    assert {name.partition(":")[2] for name in edits.by_target} == set(affected.split())


def test_a_base_with_a_bom_and_crlf_is_no_edit(tmp_path):
    edits = edits_between(tmp_path, {"shop/rates.py": "\ufeff" + RATES.strip().replace("\n", "\r\n")}, FILES)

    assert (edits.by_target, edits.unreadable) == ({}, {})


def test_a_new_helper_is_a_part_of_its_caller(tmp_path):
    new = "def _half(n):\n    return n / 2\ndef split(n):\n    return _half(n)\n"

    edits = edits_between(tmp_path, {"shop/a.py": "def split(n):\n    return n / 2\n"}, {"shop/a.py": new})

    assert list(edits.by_target) == ["shop.a:split"]
    assert {site.lines[0] for site in edits.by_target["shop.a:split"].sites if not site.is_old} == {2, 4}


def test_a_removed_function_and_a_base_that_cannot_be_parsed_are_named(tmp_path):
    old = {"shop/a.py": "def gone(): return 1\ndef _helper(): return 2\n", "shop/b.py": "print 'old'\n"}

    edits = edits_between(tmp_path, old, {"shop/a.py": None, "shop/b.py": "def new(text): print(text)\n"})

    assert edits.notes == ["shop.a:gone was removed."]
    assert "syntax error on line 1" in edits.unreadable["shop/b.py"]


def test_the_messages_are_those_of_the_branch(tmp_path):
    edits_between(tmp_path, {}, {})
    git(tmp_path, "switch", "-c", "feature")
    for message in ("First\n\ncommit to it", "Second"):
        git(tmp_path, "commit", "--allow-empty", "-m", message)

    assert messages_since("main", tmp_path) == ["First\n\ncommit to it", "Second"]
