import textwrap

import pytest
from trial_jobs import Broken, RunTests

from pytest_llmgen._core.errors import WorkerError

PROJECT = {
    "pytest.ini": "[pytest]\nfilterwarnings = error\n",
    "conftest.py": """
        import pytest

        @pytest.fixture
        def outer():
            return []
    """,
    "tests/conftest.py": """
        import time
        import pytest

        @pytest.fixture
        def inner(outer):
            return outer

        @pytest.fixture(scope="session")
        def slow_to_build():
            time.sleep(0.6)
    """,
    "tests/unit/conftest.py": "import pytest\n@pytest.fixture\ndef local():\n    return 3\n",
    "tests/unit/test_old.py": """
        import pytest

        @pytest.mark.parametrize("n", [1, 2])
        def test_old(n, local, inner):
            print(n * local)

        def test_older():
            pass
    """,
}


def run(shared, source, **options):
    trial = shared[0].run(RunTests((textwrap.dedent(source),), **options))
    assert trial.fault is None
    return trial.results


def test_every_run_gets_fresh_fixtures(shared):
    source = """
        import logging, os

        def test_it(inner, tmp_path, capsys, caplog, monkeypatch):
            assert inner == [] and not os.listdir(tmp_path) and not caplog.records
            inner.append(GIVEN)
            monkeypatch.chdir(tmp_path)
            (tmp_path / "made").write_text("x")
            print("hello")
            logging.getLogger("x").warning("careful")
            assert capsys.readouterr().out == "hello\\n"
            assert caplog.messages == ["careful"]

        def test_descriptors(capfd):
            os.write(1, b"low")
            assert capfd.readouterr().out == "low"

        class TestInstance:
            def test_it(self):
                assert not vars(self)
                self.used = True
    """
    *runs, leak = run(shared, source, times=3, leaks=True)
    assert [(seen.error, seen.violation) for seen in runs] == [(None, None)] * 9
    assert leak is None


@pytest.mark.parametrize(
    ("body", "error", "skipped"),
    [
        ("assert 1 == 2", "AssertionError: ", False),
        ("raise SystemExit(3)", "SystemExit: 3", False),
        ("raise KeyboardInterrupt", "KeyboardInterrupt: ", False),
        ("import warnings; warnings.warn('old')", "UserWarning: old", False),
        ("import pytest; pytest.skip('no')", "Skipped: no", True),
    ],
)
def test_first_and_later_runs_report_the_same_error(shared, body, error, skipped):
    runs = run(shared, f"def test_it():\n    print('out')\n    {body}", times=2)
    assert [(r.error, r.phase, r.skipped, r.stdout) for r in runs] == [(error, "call", skipped, "out\n")] * 2


def test_fixture_errors_name_their_phase_every_time(shared):
    source = """
        import pytest

        class Halt(BaseException): pass

        @pytest.fixture
        def early(inner):
            raise Halt("early")

        @pytest.fixture
        def late(inner):
            assert not inner
            inner.append(1)
            yield
            raise Halt("late")

        def test_early(early): pass
        def test_late(late): pass
    """
    runs = run(shared, source, times=2)
    assert [(r.error, r.phase) for r in runs] == [("Halt: early", "setup")] * 2 + [
        ("Halt: late", "teardown")
    ] * 2


def test_marks_parameters_dataclasses_and_unittest(shared):
    source = """
        from __future__ import annotations
        import dataclasses, typing, unittest, warnings, pytest

        pytestmark = pytest.mark.filterwarnings("ignore:old")

        @dataclasses.dataclass
        class Node:
            next: Node

        @pytest.mark.parametrize("n", [1, 2])
        def test_n(n):
            warnings.warn("old")
            assert typing.get_type_hints(Node) == {"next": Node}
            print(n)

        class TestOld(unittest.TestCase):
            def test_it(self):
                self.assertEqual(1, 2)
    """
    runs = run(shared, source, times=2)
    assert [r.stdout or r.error for r in runs] == ["1\n", "1\n", "2\n", "2\n"] + [
        "AssertionError: 1 != 2"
    ] * 2


def test_fixtures_of_one_candidate_do_not_reach_the_next(shared):
    first = "import pytest\n@pytest.fixture(autouse=True)\ndef loud(): print('loud')\ndef test_a(): pass"
    trial = shared[0].run(RunTests((first, "def test_a(): pass")))
    assert [seen.stdout for seen in trial.results] == ["loud\n", ""]


def test_random_is_seeded_for_each_run(shared):
    first, second = run(shared, "import random\ndef test_it(): print(random.random())", times=2)
    assert first.stdout == second.stdout != ""


def test_a_slow_session_fixture_is_not_the_tests_time(shared):
    (seen,) = run(shared, "def test_it(slow_to_build): pass", seconds=0.4)
    assert (seen.error, seen.violation) == (None, None)


def test_existing_tests_run_under_their_own_conftest(shared):
    wanted = ("tests/unit/test_old.py::test_old", "tests/unit/test_old.py::gone", "tests/gone.py::test_x")
    runs = run(shared, "", existing=wanted)
    assert [(r.name, r.error, r.stdout) for r in runs] == [
        ("test_old[1]", None, "3\n"),
        ("test_old[2]", None, "6\n"),
    ]


@pytest.mark.parametrize(
    ("where", "message"), [("prepare", "a bug in prepare"), ("run", "a bug in run"), ("worker", "last words")]
)
def test_our_own_bugs_are_no_faults_and_the_pool_goes_on(shared, where, message):
    with pytest.raises(WorkerError, match=message):
        shared[0].run(Broken(where))
    assert run(shared, "def test_it(): pass")[0].error is None
