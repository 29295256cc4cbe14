"""Both versions really run. One diff holds most of the cases, since each comparison starts four workers."""

import re
import subprocess
import sys

import pytest
from changes.two_versions import compared, git

from pytest_llmgen._python.changes import comparer

# `«old¦new»` marks an edit.
CHANGED = '''
import asyncio
from dataclasses import dataclass

FREE_FROM = «50¦60»
API_KEY = "«hunter2-Zx81kQ77aa¦hunter2-Pp40mV19bb»"


def ordinal(number):
    if number % 100 in «(11, 12, 13)¦(11, 13)»:
        return f"{number}th"
    return f"{number}" + {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def shipping(total: int) -> int:
    return 0 if total >= FREE_FROM else 5


def pad(text: str, width: int = «8¦9») -> str:
    return text.ljust(width)


def _tax(amount):
    return amount * «20¦21» // 100


def gross(amount: int) -> int:
    return amount + _tax(amount)


def mean(values: list[int]) -> float:
    «if not values: return 0.0¦pass»
    return sum(values) / len(values)


def smallest(values: list[int]) -> int:
    «values = sorted(values)¦values.sort()»
    return values[0] if values else 0


def greet(name: str) -> None:
    print(«"Hello"¦"Hi"», name)


def check_age(age: int) -> int:
    if age < 0:
        raise «ValueError¦TypeError»("negative")
    return age


def countdown(start: int):
    yield from range(min(start, 5), «0¦-1», -1)


async def fetch(number: int) -> int:
    await asyncio.sleep(0)
    return number + «1¦2»


def digits(number: int) -> int:
    count = 0
    while number «> 0¦!= 0»:
        number //= 10
        count += 1
    return count


def headers(token: str = "") -> dict:
    return {"key": API_KEY, "version": «1¦2»}


def discount(total: int, is_member: bool) -> int:
    if is_member:
        return total - «5¦7»
    if total «>= 100¦> 100»:
        return total - 1
    return total


def label(size: int) -> str:
    """
    >>> label(3)
    «'small'¦'S'»
    """
    return «"small"¦"S"» if size < 10 else "large"


def shouting(function):
    def wrapper(*arguments):
        return function(*arguments).«upper¦title»()
    return wrapper


@shouting
def motto(word: str) -> str:
    return word + " wins"


class Cart:
    def __init__(self):
        self._prices = []

    def add(self, price):
        self._prices.append(price)

    def total(self):
        if len(self._prices) > 2:
            return sum(self._prices) - «min¦max»(self._prices)
        return sum(self._prices)


def rarely(code: str) -> int:
    if hash(code) == 12345:
        return «1¦2»
    return 0


def remove_cache(name: str) -> str:
    «open("erased.txt", "w").close()¦pass»
    return name
'''
REFACTORED = """
import random
import time
import uuid
from collections import defaultdict


def area(width: float, height: float) -> float:
    return «width * height / 3¦height / 3 * width»


def evens(values: list[int]):
    return «(each for each in values if each % 2 == 0)¦filter(lambda each: not each % 2, values)»


def tally(words: list[str]) -> dict:
    counts = «dict.fromkeys(sorted(words), 0)¦defaultdict(int)»
    for word in words:
        counts[word] += 1
    return counts


def receipt(total: int) -> dict:
    return {"id": uuid.uuid4().hex, "at": time.time(), "total": «total * 2¦total + total»}


def toss(name: str) -> bool:
    return «random.random() < 0.5¦random.random() >= 0.5»


def first_of(words: list[str]) -> list:
    return «list(set(words))¦[*{*reversed(words)}]»


def tag(name):
    return «"#" + name.strip()¦f"#{name.strip()}"»


def price_of(name: str) -> int:
    prices = {"tea": 2}
    «if name not in prices: raise KeyError(name)¦pass»
    return prices[name]


def _cents(amount):
    return «amount * 100¦amount»


def in_cents(amount: int) -> int:
    return «_cents(amount)¦_cents(amount) * 100»


class Counter:
    def __init__(self, start: int):
        self.«_count¦_value» = start
        «pass¦self.start = start»

    def bump(self) -> int:
        self.«_count¦_value» += 1
        return self.«_count¦_value»


def «slugify¦make_slug»(title: str) -> str:
    return title.strip().lower().replace(" ", "-")
"""
TESTS = """
import pytest
from shop.changed import Cart, discount, ordinal


@pytest.fixture
def cart():
    cart = Cart()
    for price in (4, 4, 4):
        cart.add(price)
    return cart


def test_third_is_free(cart):
    assert cart.total() == 8


@pytest.mark.parametrize("number", [1, 4, 111])
def test_ordinal(number):
    assert ordinal(number).startswith(str(number))


def test_members():
    assert discount(20, True) == «15¦13»


def test_others_get_a_number():
    assert discount(100, False) > «0¦1»
"""
NODEIDS = [
    f"tests/test_shop.py::test_{name}"
    for name in ("third_is_free", "ordinal", "members", "others_get_a_number")
]
WRAP = "def wrap(text: str) -> str:\n    return '«[¦(»' + text\n"


def versions(files):
    return [
        {name: re.sub(r"«(.*?)¦(.*?)»", side, text) for name, text in files.items()}
        for side in (r"\1", r"\2")
    ]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("two versions")


@pytest.fixture(scope="module")
def comparison(root):
    files = {"shop/changed.py": CHANGED, "shop/same.py": REFACTORED, "tests/test_shop.py": TESTS}
    old, new = versions(files | {"shop/wrap.py": WRAP})
    new |= {"shop/text.py": new["shop/wrap.py"], "shop/wrap.py": None}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(comparer, "_EXECUTIONS", 120)
        return compared(root, old, new, NODEIDS)


def changes_of(comparison, name):
    return [change for change in comparison.changes if change.target.partition(":")[2] == name]


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("ordinal", r'ordinal\(1?12\): was "1?12th", now "1?12nd"'),
        ("shipping", r"shipping\(5\d\): was 0, now 5"),
        ("pad", r'pad\(".?"\): was ".{8}", now ".{9}"'),
        ("_tax", r"gross\(-?\d+\): was -?\d+, now -?\d+"),
        ("mean", r"mean\(\[\]\): was 0.0, now raises ZeroDivisionError: division by zero"),
        ("smallest", r"argument = (\[\d, \d\]); smallest\(argument\); argument: was \1, now \[\d, \d\]"),
        ("greet", r'greet\("(.?)"\): printed "Hello \1\\n", now prints "Hi \1\\n"'),
        ("check_age", r"check_age\(-1\): raised ValueError: negative, now raises TypeError: negative"),
        ("countdown", r"list\(countdown\(0\)\): was \[\], now \[0\]"),
        ("fetch", r"asyncio.run\(fetch\(0\)\): was 1, now 2"),
        ("digits", r"digits\(-1\): was 0, now does not return"),
        ("headers", r'headers\(\)\["version"\]: was 1, now 2'),
        ("shouting", r'motto\("(.?)"\): was "\1 WINS", now "\1 Wins"'),
        ("Cart.total", r"cart = Cart\(\); (cart.add\(\d\); ){3}cart.total\(\): was \d+, now \d+"),
        ("wrap", r'wrap\("(.?)"\): was "\[\1", now "\(\1"'),
    ],
)
def test_each_change_is_shown_once_with_a_small_public_call(comparison, name, sentence):
    (change,) = changes_of(comparison, name)

    assert re.fullmatch(sentence, change.sentence)


def test_refactorings_show_no_difference_though_they_ran(comparison):
    assert [change.sentence for change in comparison.changes if "same" in change.target] == []
    tried = {each.target: each.inputs for each in comparison.functions if "same" in each.target}
    assert len(tried) == 12
    assert all(tried.values())
    assert not any(each.problem for each in comparison.functions)


def test_only_what_the_diffs_tests_and_docs_state_is_intended(comparison):
    verdicts = {change.call: (change.verdict, change.reason) for change in changes_of(comparison, "discount")}

    assert verdicts == {
        "discount(0, True)": ("intended", "tests/test_shop.py::test_members checks it"),
        "discount(100, False)": ("open", ""),
    }
    judged = {change.target: change.verdict for change in comparison.changes if change.verdict != "open"}
    assert judged == {
        "shop.changed:discount": "intended",
        "shop.changed:label": "intended",
        "shop.changed:mean": "unintended",
        "shop.changed:digits": "unintended",
    }


def test_what_could_not_be_seen_is_named(comparison, root):
    functions = {each.target.partition(":")[2]: each for each in comparison.functions}
    line = CHANGED.lstrip().split("\n").index("        return «1¦2»") + 1

    assert (functions["rarely"].inputs, functions["rarely"].unreached) == (0, (f"shop/changed.py:{line}",))
    assert set(comparison.notes) == {
        "shop.wrap:wrap is now shop.text:wrap.",
        "shop.changed:pad took (text, width=8), and now takes (text, width=9).",
        "shop.same:slugify is now shop.same:make_slug.",
    }


def test_the_base_is_confined_and_nothing_is_touched(comparison, root):
    assert changes_of(comparison, "remove_cache") == []
    assert git(root, "status", "--short").decode().split("\n")[:-1] == [
        " M shop/changed.py",
        " M shop/same.py",
        " D shop/wrap.py",
        " M tests/test_shop.py",
        "?? shop/text.py",
    ]
    assert "hunter2" not in repr(comparison)


def test_each_reproduction_passes_on_the_base_and_fails_now(comparison, root, tmp_path):
    changes = [
        each for each in comparison.changes if each.target not in ("shop.text:wrap", "shop.changed:digits")
    ]
    git(root, "worktree", "add", "--detach", tmp_path / "base")
    for number, change in enumerate(changes):
        (tmp_path / f"test_{number}.py").write_text(change.reproduction)

    def outcome(folder):
        command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "--disable-plugin-autoload"]
        files = sorted(tmp_path.glob("test_*.py"))
        return subprocess.run([*command, *files], cwd=folder, capture_output=True, text=True).stdout

    assert f"\n{len(changes)} passed in" in outcome(tmp_path / "base")
    assert f"\n{len(changes)} failed in" in outcome(root)


def test_a_base_that_cannot_be_imported_is_named_and_a_new_conftest_is_no_obstacle(tmp_path):
    old, new = versions(
        {
            "shop/broken.py": "«import not_installed¦»\ndef one():\n    return «1¦2»\n",
            "shop/fine.py": "«¦RATE = 2»\ndef double(number: int):\n    return number * «2¦3»\n",
            "conftest.py": "«¦from shop.fine import RATE»\n",
        }
    )

    comparison = compared(tmp_path, old, new)

    assert [change.sentence for change in comparison.changes] == ["double(1): was 2, now 3"]
    assert comparison.functions[0].problem == (
        "shop.broken cannot be imported on the base: ModuleNotFoundError: No module named 'not_installed'"
    )


def test_a_module_cannot_be_imported_without_its_package(tmp_path):
    old, new = versions(
        {
            "shop/__init__.py": "from shop.sums import one\n«import not_installed¦»\n",
            "shop/sums.py": "def one():\n    return «1¦2»\n",
        }
    )

    [function] = compared(tmp_path, old, new).functions

    assert function.problem.startswith("shop.sums cannot be imported on the base: ModuleNotFoundError")
