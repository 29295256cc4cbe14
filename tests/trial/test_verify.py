import sys
import time

import pytest

from pytest_llmgen._core.records import Rejection

PROJECT = {
    "pytest.ini": "[pytest]\nfilterwarnings = error\naddopts = --strict-markers",
    "state.py": "ITEMS = []",
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef answer():\n    return 42",
}
MIXED = """
import os, warnings, pytest, state

def test_good(answer):
    assert answer == 42

def test_leaks():
    state.ITEMS.append(1)

def test_victim_of_the_leak():
    assert not state.ITEMS

@pytest.mark.parametrize("n", [1, 2])
def test_table(n):
    assert n == 1

def test_dies():
    os._exit(1)

def test_swells():
    raise MemoryError

def test_writes():
    open("new", "w")

def test_skips():
    pytest.skip("no")

def test_warns():
    warnings.warn("old")
"""


def test_each_failure_costs_only_its_own_test(shared):
    pool, root = shared
    out = root / "tests/generated"
    files = {
        out / "test_mixed.py": MIXED,
        out / "test_broken.py": "import absent",
        out / "test_marked.py": "import pytest\n@pytest.mark.unknown\ndef test_it(): pass",
    }
    assert {key: failure.reason for key, failure in pool.verify(files, 0).items()} == {
        "test_broken.py": Rejection.FAILED,
        "test_marked.py": Rejection.FAILED,
        "test_mixed.py::test_dies": Rejection.EXIT,
        "test_mixed.py::test_swells": Rejection.MEMORY,
        "test_mixed.py::test_leaks": Rejection.LEAKS,
        "test_mixed.py::test_skips": Rejection.SKIPPED,
        "test_mixed.py::test_table": Rejection.FAILED,
        "test_mixed.py::test_warns": Rejection.FAILED,
        "test_mixed.py::test_writes": Rejection.WRITE,
    }
    assert not out.exists()


def test_a_hang_costs_only_its_own_test(make_pool, tmp_path):
    text = "def test_hangs():\n    while True: pass\ndef test_next(): pass"
    failures = make_pool(seconds=0.5).verify({tmp_path / "tests/generated/test_a.py": text}, 0)
    assert {key: value.reason for key, value in failures.items()} == {
        "test_a.py::test_hangs": Rejection.TIMEOUT
    }


FRAGILE = """
import datetime, os, sys, tempfile, time
def test_first(): test_first.ran = True
def test_order(): assert test_first.ran
def test_clock(): assert abs(datetime.datetime.now().timestamp() - {now}) < 86400
def test_zone(): assert time.timezone == 0
def test_hash(): assert sys.flags.hash_randomization == 0
def test_folder(): assert tempfile.gettempdir().endswith("tmp")
def test_locale(): assert os.environ.get("LC_ALL") != "C"
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reads TZ differently")
def test_a_variation_shakes_out_what_the_plain_run_lets_pass(make_pool, tmp_path):
    pool = make_pool(PROJECT, env={"TZ": "UTC", "LC_ALL": "C.UTF-8"})
    files = {tmp_path / "tests/generated/test_a.py": FRAGILE.format(now=time.time())}
    assert pool.verify(files, 0) == {}
    assert [key.removeprefix("test_a.py::test_") for key in pool.verify(files, 1)] == [
        "clock", "folder", "hash", "locale", "order", "zone",
    ]  # fmt: skip
