import os
import sqlite3
import time
from contextlib import closing

import pytest
from trial_jobs import RunTests

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.records import Rejection

ALL_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}


def errors(pool, *sources, **options):
    trial = pool.run(RunTests(sources, **options))
    assert trial.fault is None
    return [seen and (seen.violation or seen.error) for seen in trial.results]


def test_no_credential_reaches_a_trial(make_pool):
    secrets = {
        "OPENAI_API_KEY": "hunter2",
        "GITHUB_TOKEN": "hunter2",
        "AWS_SECRET_ACCESS_KEY": "hunter2",
        "PGPASSWORD": "hunter2",
        "SECRET_KEY": "hunter2",
        "HARMLESS": "sk-hunter2hunter2hunter2",
        "DATABASE_URL": "postgres://app:hunter2@db/app",
    }
    needed = {"TEST_DB_PASSWORD": "needed", "KEYBOARD": "dvorak"}
    pool = make_pool(env=secrets | needed, keep_env=("TEST_DB_PASSWORD",))
    source = f"""
import os
def test_it():
    assert "hunter2" not in repr(os.environ)
    assert os.environ["SECRET_KEY"] and os.environ["DATABASE_URL"] == "postgres://app@db/app"
    assert {needed!r}.items() <= os.environ.items()
"""
    assert errors(pool, source) == [None]


def test_shaken_workers_have_another_clock_and_hash_seed_from_the_first_import(make_pool):
    pool = make_pool({"conftest.py": "import clock", "clock.py": "import time\nNOW = time.time()"})
    job = RunTests(("import clock\ndef test_it(): print(clock.NOW, hash('a'))",))
    plain, varied = (pool.run(job, varied=varied).results[0].stdout.split() for varied in (False, True))
    assert abs(float(plain[0]) - time.time()) < 3600
    assert float(varied[0]) - time.time() > 366 * 86400
    assert plain[1] != varied[1]


def test_the_users_options_do_no_harm_and_async_and_mock_plugins_work(make_pool, tmp_path):
    ini = """
        [pytest]
        asyncio_default_fixture_loop_scope = function
        filterwarnings = error
        log_file = run.log
        addopts = -n 2 --cov=. --cov-report=xml --junitxml=junit.xml -k nothing -x --lf --basetemp=keep
            --import-mode=importlib --strict-markers --strict-config --doctest-modules --debug
    """
    files = {"pytest.ini": ini, "keep/file": "", "run.log": "mine"}
    pool = make_pool(files, env=ALL_PLUGINS | {"PYTEST_ADDOPTS": "--sw"}, args=("--cache-clear",))
    source = """
import asyncio, os, pytest

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.mark.asyncio
async def test_asyncio():
    await asyncio.sleep(0)

@pytest.mark.anyio
async def test_anyio():
    await asyncio.sleep(0)

def test_mock(mocker, tmp_path):
    mocker.patch("os.getcwd", return_value="here")
    assert os.getcwd() == "here"
"""
    assert errors(pool, source, times=2, leaks=True) == [None] * 7
    # Installed plugins must not take the fast path away from a plain function.
    assert errors(pool, "import sys\ndef test_it(): assert '_pytest' not in str(sys._getframe(1))") == [None]
    assert pool.verify({tmp_path / "tests/generated/test_a.py": source}, 1) == {}
    pool.close()
    assert sorted(os.listdir(tmp_path)) == ["keep", "pytest.ini", "run.log"]
    assert os.listdir(tmp_path / "keep") == ["file"]
    assert (tmp_path / "run.log").read_text() == "mine"


def test_the_hooks_of_a_conftest_see_every_run(make_pool):
    conftest = """
        import pytest

        def pytest_runtest_setup():
            print("hook")

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item, call):
            setattr(item, f"{call.when}_report", (yield))
            return getattr(item, f"{call.when}_report")

        @pytest.fixture
        def reporting(request):
            yield
            print(request.node.call_report.outcome)
    """
    source = "def test_plain(): pass\ndef test_fails(reporting): assert False"
    trial = make_pool({"tests/conftest.py": conftest}).run(RunTests((source,), times=2))
    assert [seen.stdout for seen in trial.results] == ["hook\n"] * 2 + ["hook\nfailed\n"] * 2


def test_a_project_whose_import_starts_a_thread_is_not_forked(make_pool):
    text = "import os, threading\nPID = os.getpid()\nthreading.Timer(600, int).start()"
    source = "import os, busy\ndef test_it(): assert busy.PID == os.getpid()"
    assert errors(make_pool({"busy.py": text}), source, imports=("busy",), leaks=True) == [None, None]


def test_a_broken_conftest_is_explained(make_pool):
    with pytest.raises(WorkerError, match="no database here"):
        make_pool({"conftest.py": "raise RuntimeError('no database here')"}).run(RunTests(()))


DJANGO = {
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings",
    "settings.py": """
        import os
        SECRET_KEY = os.environ["SECRET_KEY"]
        INSTALLED_APPS = ["notes"]
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        DATABASES = {
            name: {"ENGINE": "django.db.backends.sqlite3", "NAME": f"db/{name}", "TEST": {"DEPENDENCIES": []}}
            for name in ("default", "archive")
        }
    """,
    "notes/__init__.py": "",
    "notes/models.py": "from django.db import models\nclass Note(models.Model):\n    pass",
}
USES_DATABASE = """
import pytest
from notes.models import Note

@pytest.mark.django_db(transaction=True, databases=[{name!r}])
def test_{name}():
    assert Note.objects.using({name!r}).count() == 0
    Note.objects.using({name!r}).create()
"""


@pytest.mark.parametrize("fork", [True, False])
def test_django_tests_never_touch_the_development_database(make_pool, tmp_path, fork):
    pytest.importorskip("pytest_django")
    (tmp_path / "db").mkdir()
    for name in ("default", "archive"):
        with closing(sqlite3.connect(tmp_path / "db" / name)) as database:
            database.executescript("create table notes_note (id); insert into notes_note values (1)")
    before = {path: path.read_bytes() for path in (tmp_path / "db").iterdir()}
    pool = make_pool(DJANGO, fork=fork, env={"SECRET_KEY": "real"}, args=("-p", "pytest_django.plugin"))
    sources = [USES_DATABASE.format(name=name) for name in ("default", "archive")]
    for _ in range(2):
        assert errors(pool, "def test_none(): pass", *sources, times=2, leaks=True) == [None] * 7
    assert pool.verify({tmp_path / "tests/generated/test_notes.py": "".join(sources)}, 0) == {}
    bypass = """
from notes.models import Note
def test_it(django_db_blocker):
    with django_db_blocker.unblock():
        Note.objects.all().delete()
"""
    fresh = make_pool(DJANGO, fork=fork, env={"SECRET_KEY": "real"}, args=("-p", "pytest_django.plugin"))
    assert errors(fresh, bypass)[0].reason is Rejection.WRITE
    assert {path: path.read_bytes() for path in (tmp_path / "db").iterdir()} == before


def test_a_database_in_memory_is_set_up_once_and_each_trial_gets_a_clean_copy(make_pool):
    pytest.importorskip("pytest_django")
    noting = "import os\nfrom django.db.models.signals import post_migrate\nSET_UP_BY = set()\n"
    noting += "post_migrate.connect(lambda **_: SET_UP_BY.add(os.getpid()), weak=False)"
    files = DJANGO | {"notes/__init__.py": noting}
    pool = make_pool(files, env={"SECRET_KEY": "real"}, args=("-p", "pytest_django.plugin"))
    source = """
import os, notes, pytest
from notes.models import Note
@pytest.mark.django_db(transaction=True, databases=[{name!r}])
def test_it():
    Note.objects.using({name!r}).create()
    assert Note.objects.using({name!r}).count() == 1
    assert (os.getpid() in notes.SET_UP_BY) is {here}
"""
    plain = source.replace(", databases=[{name!r}]", "")

    for here in (True, False, False):
        assert errors(pool, plain.format(name="default", here=here)) == [None]
    assert errors(pool, source.format(name="archive", here=True)) == [None]
