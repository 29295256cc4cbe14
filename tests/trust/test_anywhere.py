"""What a trial keeps of a check that is true here and now."""

import datetime
import os
import sys
import textwrap

import pytest

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._core.settings import Allowances
from pytest_llmgen._python.prove.case import Case, Mark
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Launch

HEADER = """
import numpy.random
import datetime as dt, getpass, json, logging, os, pickle, platform, random, secrets, socket, sys, time, uuid
from os import cpu_count
from pathlib import Path

IN_CI = "CI" in os.environ
LIMIT = int(os.environ.get("DESK_LIMIT", "7"))
STARTED = dt.date.today()
IS_NEW = sys.version_info >= (3, 13)
WHO = {"name": getpass.getuser()}
DATA = Path(__file__).parent / "rates.txt"

def modified():
    return DATA.stat().st_mtime

"""
# The body of a function, and a check of its result. All of these are refused.
FICKLE = {
    "rare_draw": ("return random.random() < 0.0001", "is False"),
    "narrow_draw": ("return 0.3 < random.random() < 0.3001", "is False"),
    "rare_choice": ("return random.choice(['x'] * 999 + ['y'])", "== 'x'"),
    "system_draw": ("return secrets.randbelow(10**5) == 7", "is False"),
    "bucket": ("return uuid.uuid4().int % 10**4 == 1", "is False"),
    "one_minute": ("now = dt.datetime.now()\nreturn (now.minute == 13) & (now.second == 59)", "is False"),
    "holiday": ("return {(2, 29): 'leap'}.get(dt.date.today().timetuple()[1:3])", "is None"),
    "deadline": ("return dt.date.today() > dt.date(YEAR + 9, 1, 1)", "is False"),
    "late_zone": ("return dt.datetime.fromtimestamp(36600).day", "== 1"),
    "started": ("return STARTED.year > 1999", "is True"),
    "set_order": ("return next(iter({'a', 'b', 'c', 'd', 'e', 'f'})) != 'c'", "is True"),
    "version": ("return sys.version_info.minor", f"== {sys.version_info.minor}"),
    "version_flag": (
        "return 'new' if IS_NEW else 'old'",
        f"== {'new' if sys.version_info >= (3, 13) else 'old'!r}",
    ),
    "pickled": ("return pickle.dumps(1)[1]", "== __import__('pickle').DEFAULT_PROTOCOL"),
    "wording": (
        "try:\n    json.loads('')\nexcept ValueError as e:\n    return str(e)",
        ".startswith('Expecting')",
    ),
    "rounding": ("return sum([0.1] * 10)", f"== {sum([0.1] * 10)!r}"),
    "system": ("return sys.platform + '!'", f"== {sys.platform + '!'!r}"),
    "processor": ("return len(platform.machine()) > 0", "is True"),
    "user_table": ("return bool(WHO['name'])", "is True"),
    "numpy_draw": ("return bool(numpy.random.rand() < 0.0001)", "is False"),
    "checkout": ("return DATA.parent.name", "== 'desk0'"),
    "environment": ("return os.path.basename(sys.prefix)", f"== {os.path.basename(sys.prefix)!r}"),
    "umask": ("os.umask(old := os.umask(0))\nreturn old >= 0", "is True"),
    "may_write": ("return os.access(__file__, os.W_OK)", "is True"),
    "machine_file": ("return os.path.exists('/etc/no-such-desk')", "is False"),
}
# These are kept, with this pin or none.
STEADY = {
    "user": ("return getpass.getuser()", "== 'alice'", "'getpass.getuser'"),
    "host": ("return socket.gethostname()", "== 'build-host'", "'socket.gethostname'"),
    "cores": ("return cpu_count()", "== 4", "'desk.cpu_count'"),
    "ci": ("return os.getenv('CI')", "is None", "delenv('CI'"),
    "ci_flag": ("return IN_CI", "is False", "'desk.IN_CI', False"),
    "limit": ("return LIMIT", "== 7", "'desk.LIMIT', 7"),
    "required": ("return os.environ['DESK_NAME']", "== 'example'", "setenv('DESK_NAME'"),
    "folder": ("return os.listdir()", "== []", "chdir(tmp_path)"),
    "own_data": ("return DATA.read_text()", "== '21'", None),
    "logs": ("logging.getLogger('desk').warning('hi')\nreturn 1", "== 1", None),
    "stamped": ("return {'at': dt.datetime.now(), 'id': uuid.uuid4().hex, 'n': 2}['n']", "== 2", None),
    "fresh": ("until = time.time() + 60\nreturn time.time() < until", "is True", None),
    "past": ("return dt.date(2001, 1, 1) < dt.date.today()", "is True", None),
    "adult": ("return dt.date.today().year - 1980 >= 18", "is True", None),
    "token": ("return len(secrets.token_hex(4))", "== 8", None),
    "own_seed": ("return random.Random(3).random() < 0.5", "is True", None),
    "sorted_set": ("return sorted({'b', 'a'})", "== ['a', 'b']", None),
    "shim": ("return 'abc'.removeprefix('a') if sys.version_info >= (3, 13) else 'abc'[1:]", "== 'bc'", None),
    "not_windows": ("return 1 if sys.platform == 'other' else 2", "== 2", None),
}


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    root = tmp_path_factory.mktemp("desk")
    bodies = {name: textwrap.indent(row[0], "    ") for name, row in (FICKLE | STEADY).items()}
    functions = "".join(f"\n\ndef {name}():\n{body}\n" for name, body in bodies.items())
    (root / "desk.py").write_text(f"{HEADER}YEAR = {datetime.date.today().year}\n{functions}")
    (root / "rates.txt").write_text("21")
    launch = Launch(
        root=root,
        cwd=root,
        args=(),
        ini_file=None,
        sys_path=(str(root), *sys.path),
        environment={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": "true", "TZ": "UTC"},
        out=root / "tests",
        allow=Allowances(),
        seconds=5,
        memory_mb=500,
    )
    pool = Pool(launch, 1)
    yield Trials(pool, SourceIndex(root, [root / "desk.py"]), ["desk"], "test_", oldest_python=11)
    pool.close()


def judged(trials, name, check):
    source = f"from desk import {name}\n\ndef test_it():\n    assert {name}() {check}\n"
    case, run = trials.settle(Case(source, (Mark(),), "model"))
    return case, run.rejected or trials.prove(case, (), run.reached)


@pytest.mark.parametrize("name", FICKLE)
def test_a_check_that_could_fail_elsewhere_is_refused(trials, name):
    _, verdict = judged(trials, name, FICKLE[name][1])

    assert isinstance(verdict, Rejected)
    assert verdict.reason in (Rejection.UNSTABLE, Rejection.OUTSIDE)


def test_the_date_of_a_tracked_file_differs_in_the_second_run(trials):
    case = Case("import desk\n\ndef test_it():\n    desk.modified()\n", (), "hints")

    first, second = (trials.observe(case, varied=varied).steps[0].shown for varied in (False, True))

    assert float(first) < float(second)


@pytest.mark.parametrize("name", STEADY)
def test_a_check_that_holds_anywhere_is_kept(trials, name):
    _, check, pin = STEADY[name]
    case, verdict = judged(trials, name, check)

    assert not isinstance(verdict, Rejected), verdict
    assert pin in case.source if pin else "monkeypatch" not in case.source
