import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from trial_jobs import RunTests

from pytest_llmgen._core.records import Rejection

LINUX = sys.platform == "linux"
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


WHO_AM_I = "import os\ndef test_it():\n    print(os.getsid(0))"


@pytest.mark.skipif(not LINUX, reason="only there does a worker fork")
def test_a_warm_worker_verifies_as_if_it_were_new(make_pool, tmp_path):
    pool = make_pool(PROJECT | {"shop/__init__.py": "", "shop/tax.py": "RATE = 9"})
    (warm,) = pool.run(RunTests((WHO_AM_I,), imports=("shop.tax",))).results
    text = f"""if True:
        import os, shop
        def test_no_process_was_started(): assert os.getsid(0) == {warm.stdout}
        def test_leans_on_an_import_of_another(): assert shop.tax.RATE == 9
        def test_dies(): os._exit(1)
    """
    for _ in range(2):
        failures = pool.verify({tmp_path / "tests/generated/test_a.py": text}, 0)
        expected = ["test_a.py::test_dies", "test_a.py::test_leans_on_an_import_of_another"]
        assert sorted(failures) == expected
    (after,) = pool.run(RunTests(("import shop\ndef test_it(): assert shop.tax.RATE",))).results
    assert after.error is None


@pytest.mark.skipif(not LINUX, reason="only there does a worker fork")
def test_a_new_worker_verifies_when_the_spare_has_died(make_pool, tmp_path):
    pool = make_pool()
    (warm,) = pool.run(RunTests((WHO_AM_I,))).results
    worker = int(warm.stdout)
    for child in psutil.Process(worker).children():
        with contextlib.suppress(psutil.NoSuchProcess):  # the trial, which is on its way out
            child.kill()
    files = {tmp_path / "tests/generated/test_a.py": "def test_good(): pass\ndef test_bad(): assert 0"}
    assert list(pool.verify(files, 0)) == ["test_a.py::test_bad"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sessions")
@pytest.mark.parametrize(("patience", "workers"), [(600, 1), (0, 2)])
def test_a_second_worker_starts_only_when_jobs_have_waited(make_pool, monkeypatch, patience, workers):
    monkeypatch.setattr("pytest_llmgen._sandbox.pool._PATIENCE_SECONDS", patience)
    pool = make_pool(size=2)
    with ThreadPoolExecutor(2) as threads:
        trials = list(threads.map(pool.run, [RunTests((WHO_AM_I,))] * 2))
    assert len({trial.results[0].stdout for trial in trials}) == workers


def test_a_test_that_breaks_later_ones_is_blamed_in_place_of_its_victims(make_pool, tmp_path):
    fixture = "import pytest\n@pytest.fixture(scope='session')\ndef shelf():\n    return ['book']"
    pool = make_pool({"conftest.py": fixture})
    reading = [f"def test_{n}(shelf):\n    assert shelf\n" for n in range(5)]
    emptying = "def test_emptying(shelf):\n    shelf.clear()\n"
    text = "".join([*reading[:3], emptying, *reading[3:]])

    failures = pool.verify({tmp_path / "tests/generated/test_shelf.py": text}, 0)

    assert {key: each.detail for key, each in failures.items()} == {
        "test_shelf.py::test_emptying": "makes test_3 fail after it"
    }
