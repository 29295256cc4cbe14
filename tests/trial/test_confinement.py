import contextlib
import os
import socket
import sqlite3
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from trial_jobs import RunTests

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.records import Rejection
from pytest_llmgen._core.settings import Allowances
from pytest_llmgen._sandbox import kernel

PROJECT = {
    "data/precious.txt": "precious",
    "fine.py": "VALUE = 1",
    "raises.py": "raise ValueError('no settings\\nat all')",
    "exits.py": "import sys; sys.exit(2)",
    "dies.py": "import os; os._exit(3)",
    "writes.py": "try:\n    open('data/log', 'w')\nexcept BaseException:\n    pass",
}
NEIGHBOUR = "def test_neighbour():\n    pass"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a timer signal")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def candidate(body):
    imports = (
        "import asyncio, ctypes, multiprocessing, os, shutil, socket, sqlite3, subprocess, sys, tempfile"
    )
    return f"{imports}\ndef test_it(tmp_path):\n{textwrap.indent(textwrap.dedent(body), '    ')}"


def caught(body):
    return candidate(f"try:\n    {body}\nexcept BaseException:\n    pass")


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.01)
        yield server


@pytest.mark.parametrize(
    "body",
    [
        "open('data/precious.txt', 'a')",
        "os.open('data/new', os.O_CREAT)",
        "os.remove('data/precious.txt')",
        "shutil.rmtree('data')",
        "os.rename('data/precious.txt', tmp_path / 'mine')",
        "os.chmod('data/precious.txt', 0)",
        "os.truncate('data/precious.txt', 0)",
        "os.makedirs('data/a/b')",
        "sqlite3.connect('data/dev.sqlite3')",
        pytest.param(
            "os.symlink(os.path.abspath('data'), tmp_path / 'l'); open(tmp_path / 'l/new', 'w')",
            marks=posix_only,
        ),
        pytest.param("os.unlink('precious.txt', dir_fd=os.open('data', os.O_RDONLY))", marks=linux_only),
    ],
)
def test_a_write_is_stopped_and_counts_even_if_caught(shared, body):
    pool, root = shared
    seen, neighbour = pool.run(RunTests((caught(body), NEIGHBOUR))).results
    assert seen.violation.reason is Rejection.WRITE
    assert seen.violation.detail.endswith("in data (--llmgen-allow=write:data would allow it)")
    assert {path.name: path.read_text() for path in (root / "data").iterdir()} == {"precious.txt": "precious"}
    assert (neighbour.error, neighbour.violation) == (None, None)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("socket.socket().connect(('127.0.0.1', PORT))", Rejection.NETWORK),
        ("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', PORT))", Rejection.NETWORK),
        ("socket.getaddrinfo('127.0.0.1', PORT)", Rejection.NETWORK),
        ("subprocess.run([sys.executable, '-V'])", Rejection.SUBPROCESS),
        ("os.system('exit')", Rejection.SUBPROCESS),
        ("os.kill(os.getpid(), 15)", Rejection.SUBPROCESS),
        ("multiprocessing.get_context('spawn').Process(target=int).start()", Rejection.SUBPROCESS),
        pytest.param("os.fork()", Rejection.SUBPROCESS, marks=posix_only),
        ("input()", Rejection.STDIN),
        ("sys.stdin.buffer.read()", Rejection.STDIN),
        ("while True: print('x' * 5000)", Rejection.OUTPUT),
        ("os.write(2, b'x' * 2**21)", Rejection.OUTPUT),
        pytest.param("while True: pass", Rejection.TIMEOUT, marks=posix_only),
        pytest.param("__import__('time').sleep(60)", Rejection.TIMEOUT, marks=posix_only),
    ],
)
def test_other_violations_cost_the_neighbour_nothing(shared, listener, body, reason):
    source = caught(body.replace("PORT", str(listener.getsockname()[1])))
    seconds = 0.3 if reason is Rejection.TIMEOUT else None
    seen, neighbour = shared[0].run(RunTests((source, NEIGHBOUR), seconds=seconds)).results
    assert seen.violation.reason is reason
    assert (neighbour.error, neighbour.violation, neighbour.stdout) == (None, None, "")
    with pytest.raises(TimeoutError):
        listener.accept()


@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="needs Linux's scheduler statistics")
def test_waiting_for_a_core_does_not_count_against_the_time_limit(make_pool):
    pin = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    work = f"{pin}\nimport time\nend = time.process_time() + 0.2\nwhile time.process_time() < end: pass"
    pool = make_pool()
    pool.run(RunTests((NEIGHBOUR,)))
    with contextlib.ExitStack() as rivals:
        for _ in range(3):
            spin = [sys.executable, "-S", "-c", f"{pin}\nprint(flush=True)\nwhile True: pass"]
            rival = rivals.enter_context(
                subprocess.Popen(spin, stdout=subprocess.PIPE, start_new_session=True)
            )
            rivals.callback(rival.kill)
            rival.stdout.readline()
        (seen,) = pool.run(RunTests((candidate(work),), seconds=0.4)).results
    assert (seen.error, seen.violation) == (None, None)


@linux_only
def test_memory_is_limited(shared):
    seen, neighbour = shared[0].run(RunTests((candidate("bytearray(300 * 2**20)"), NEIGHBOUR))).results
    assert seen.violation.reason is Rejection.MEMORY
    assert neighbour.error is None


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (candidate("os._exit(0)"), Rejection.EXIT),
        (candidate("ctypes.string_at(0) if os.name == 'posix' else os.abort()"), Rejection.CRASH),
        (candidate("sum(__import__('itertools').repeat(0))"), Rejection.TIMEOUT),
        ("import sys; sys.exit(1)", Rejection.EXIT),
        (PROJECT["writes.py"], Rejection.WRITE),
    ],
    ids=["exit", "crash", "stuck_in_c", "exit_on_import", "write_on_import"],
)
def test_a_fault_keeps_earlier_results_and_the_pool_goes_on(shared, source, reason):
    trial = shared[0].run(RunTests((NEIGHBOUR, source, NEIGHBOUR), seconds=0.3))
    assert trial.fault.reason is reason
    assert [seen.name for seen in trial.results] == ["test_neighbour"]
    assert shared[0].run(RunTests((NEIGHBOUR,))).results[0].error is None


def test_innocent_acts_are_allowed(shared):
    body = """
        assert open("data/precious.txt").read() == "precious"
        os.makedirs("data", exist_ok=True)
        open(os.devnull, "w").close()
        sqlite3.connect(":memory:").execute("create table t (a)")
        sqlite3.connect(tmp_path / "db").execute("create table t (a)")
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile():
            os.makedirs(f"{folder}/a/b")
            shutil.copy2("data/precious.txt", f"{folder}/a/b")
            os.rename(f"{folder}/a/b", tmp_path / "b")
        asyncio.run(asyncio.sleep(0))
        # With another start method, a lock really starts a process: the resource tracker.
        multiprocessing.get_context("spawn" if os.name == "nt" else "fork").Lock()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
        sys.stdout.close()
        import fine
    """
    first, second = shared[0].run(RunTests((candidate(body),), times=2)).results
    assert (first.error, first.violation, second.error) == (None, None, None)


@pytest.mark.skipif(kernel.landlock_version() < 2, reason="needs Landlock")
def test_the_kernel_stops_writes_that_raise_no_audit_event(shared):
    pool, root = shared
    (seen,) = pool.run(
        RunTests((candidate("print(ctypes.CDLL(None).unlink(b'data/precious.txt'))"),))
    ).results
    assert seen.stdout == "-1\n"
    assert (root / "data/precious.txt").exists()


def test_probe_blames_the_right_modules(shared):
    assert shared[0].probe_imports(["raises", "exits", "fine", "dies", "writes", "json"]) == {
        "raises": "ValueError: no settings",
        "exits": "calls sys.exit() on import",
        "dies": "ended the interpreter with exit code 3",
        "writes": "writes a path in data (--llmgen-allow=write:data would allow it)",
    }


def test_probe_stops_an_import_that_hangs(make_pool):
    pool = make_pool({"hangs.py": "while True: pass"}, seconds=0.1)
    assert list(pool.probe_imports(["hangs", "json"])) == ["hangs"]


@pytest.mark.parametrize("fork", [True, False])
def test_allowances_open_what_they_name(make_pool, tmp_path, listener, fork):
    allow = Allowances(network=True, subprocess=True, write=(tmp_path / "data",))
    pool = make_pool(PROJECT, allow=allow, fork=fork)
    body = f"""
        with sqlite3.connect("data/test.db") as database:
            database.execute("create table t (a)")
        socket.create_connection(("127.0.0.1", {listener.getsockname()[1]})).close()
        print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid)
    """
    allowed, refused = pool.run(RunTests((candidate(body), candidate("open('new', 'w')")))).results
    assert (allowed.error, allowed.violation) == (None, None)
    assert refused.violation.reason is Rejection.WRITE
    listener.accept()[0].close()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/test.db")) as database:
        assert database.execute("select * from t").fetchall() == []
    if sys.platform == "linux":
        assert eventually(lambda: not is_running(int(allowed.stdout)))


def is_running(pid):
    with contextlib.suppress(OSError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def eventually(condition):
    deadline = time.monotonic() + 15
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


COORDINATOR = """
import pathlib, sys
sys.path[:0] = [{here!r}]
from conftest import build_pool
from trial_jobs import RunTests
from pytest_llmgen._core.settings import Allowances
root = pathlib.Path({root!r})
pool = build_pool(root, {{}}, fork={fork}, seconds=60, allow=Allowances(write=(root,)))
pool.run(RunTests(({source!r},)))
"""
SPIN = candidate("open('tmp', 'w').write(str(os.getpid())); os.rename('tmp', 'pid')\nwhile True: pass")


@linux_only
@pytest.mark.parametrize("fork", [True, False])
def test_nothing_outlives_a_killed_coordinator(tmp_path, fork):
    root, temp = tmp_path / "root", tmp_path / "temp"
    root.mkdir()
    temp.mkdir()
    script = COORDINATOR.format(here=str(Path(__file__).parent), root=str(root), fork=fork, source=SPIN)
    with subprocess.Popen([sys.executable, "-c", script], env={**os.environ, "TMPDIR": str(temp)}) as process:
        started = eventually((root / "pid").exists)
        process.kill()
    assert started
    assert eventually(lambda: not is_running(int((root / "pid").read_text())) and not os.listdir(temp))


@pytest.mark.parametrize("fork", [True, False])
def test_close_ends_a_running_job_and_leaves_nothing(make_pool, tmp_path, monkeypatch, fork):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    pool = make_pool(fork=fork, seconds=60, allow=Allowances(write=(tmp_path,)))
    pool.start()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(pool.run, RunTests((SPIN,)))
        assert eventually((tmp_path / "pid").exists)
        pool.close()
        with pytest.raises(WorkerError, match="closed"):
            running.result()
    assert not os.listdir(tmp_path / "temp")
    assert eventually(lambda: not is_running(int((tmp_path / "pid").read_text())))
    with pytest.raises(WorkerError, match="closed"):
        pool.run(RunTests((NEIGHBOUR,)))
