"""What a project does in each of its test runs is no reason to refuse a candidate."""

import socket
import sqlite3
from contextlib import closing

import pytest
from trial_jobs import RunTests

from pytest_llmgen._core.records import Rejection


def outcome(pool, body, parameters="", **options):
    trial = pool.run(RunTests((f"def test_it({parameters}):\n    {body}",), leaks=True, **options))
    seen, leak = trial.results or (None, None)
    return trial.fault or seen.violation or seen.error or leak


def session_fixture(body):
    head = "import os, pytest, sqlite3, subprocess, sys\n"
    head += "@pytest.fixture(scope='session', autouse=True)\n"
    return {"conftest.py": f"{head}def around():\n    " + "\n    ".join(body)}


def test_a_session_fixture_may_write_and_start_things_but_the_candidate_may_not(make_pool, tmp_path):
    start = "subprocess.run([sys.executable, '-c', ''])"
    pool = make_pool(
        session_fixture(["open('run.log', 'w').close()", start, "yield", "os.remove('run.log')"])
    )

    assert pool.why_no_test_passes() is None
    assert outcome(pool, "pass") is None
    assert outcome(pool, "open('run.log', 'w')").reason is Rejection.WRITE
    assert (tmp_path / "run.log").exists()
    pool.close()
    assert not (tmp_path / "run.log").exists()


def test_what_any_fixture_writes_to_a_file_of_its_own_is_dropped(make_pool, tmp_path):
    files = session_fixture(["with open('run.log', 'a') as log:", "    yield log.write('began')"])
    pool = make_pool({"conftest.py": files["conftest.py"].replace("session", "function")})

    assert outcome(pool, "pass") is None
    assert outcome(pool, "open('run.log', 'a')").reason is Rejection.WRITE
    assert not (tmp_path / "run.log").exists()


def test_it_may_not_hand_the_candidate_a_real_database(make_pool, tmp_path):
    pool = make_pool(session_fixture(["yield sqlite3.connect('dev.db')"]))

    assert "opens as a database" in pool.why_no_test_passes().detail
    assert not (tmp_path / "dev.db").exists()


LEFT_OPEN = """
    import logging, socket, sqlite3, pytest
    DATABASE = sqlite3.connect("dev.db", isolation_level=None, timeout=0)
    DATABASE.executescript("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS item (name)")
    SERVER = socket.create_connection(("127.0.0.1", {port}))
    LOG = open("run.log", "a", buffering=1)

    @pytest.fixture
    def pooled():
        return DATABASE, SERVER, LOG
"""


@pytest.mark.parametrize("fork", [True, False])
def test_what_a_conftest_left_open_leads_nowhere(make_pool, tmp_path, fork):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pool = make_pool({"conftest.py": LEFT_OPEN.format(port=listener.getsockname()[1])}, fork=fork)

        assert outcome(pool, "pooled[2].write('a line\\n')", "pooled") is None
        assert outcome(pool, "pooled[1].sendall(b'DROP'); assert not pooled[1].recv(9)", "pooled") is None
        stopped = outcome(pool, "pooled[0].execute('INSERT INTO item VALUES (1)')", "pooled")
        pool.close()
        with listener.accept()[0] as connection:
            assert connection.recv(9) == b""

    assert "--llmgen-allow=write:." in stopped.detail
    assert (tmp_path / "run.log").read_text() == ""
    with closing(sqlite3.connect(tmp_path / "dev.db")) as database:
        assert database.execute("SELECT * FROM item").fetchall() == []


def test_a_conftest_gets_a_stand_in_for_a_key(make_pool):
    files = session_fixture(["return os.environ['SHOP_API_KEY']"])
    pool = make_pool(files, env={"SHOP_API_KEY": "hunter2"})

    assert pool.why_no_test_passes() is None
    assert outcome(pool, "assert 'hunter2' not in around", "around") is None


@pytest.mark.parametrize("method", [None, "spawn"])
def test_shared_memory_can_be_made_on_import(make_pool, method):
    source = f"import multiprocessing\nSEEN = multiprocessing.get_context({method!r}).Value('i', 0)"
    pool = make_pool({"counter.py": source})

    assert pool.probe_imports(["counter"]) == {}
    assert outcome(pool, "import counter; assert counter.SEEN.value == 0", imports=("counter",)) is None


def test_gevent_does_not_stall_a_worker_or_look_like_a_thread(make_pool):
    pytest.importorskip("gevent")
    pool = make_pool({"conftest.py": "from gevent import monkey\nmonkey.patch_all()"})

    assert outcome(pool, "pass") is None


def test_a_library_that_crashes_after_a_fork_is_tried_without_one(make_pool):
    native = "import os\nOWNER = os.getpid()\ndef use():\n    if os.getpid() != OWNER:\n        os.abort()"
    pool = make_pool({"native.py": native})

    assert outcome(pool, "import os; os.abort()").reason is Rejection.CRASH
    assert outcome(pool, "import native; native.use()", imports=("native",)) is None
    assert (
        outcome(pool, "import native; assert native.OWNER == native.os.getpid()", imports=("native",)) is None
    )


def test_a_failed_subtest_fails_its_test(make_pool):
    source = "import unittest\nclass Rows(unittest.TestCase):\n    def test_it(self):\n"
    source += "        with self.subTest(row=1):\n            self.assertEqual(1, 2)"

    (seen,) = make_pool().run(RunTests((source,))).results

    assert seen.error
