"""Projects as people have them: each gets tests that close its gaps, and that pass without the plugin."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.runs import files_under, reply, written_tests
from support.scripted_server import ScriptedServer

PLUGINS = Path(__file__).parents[2] / "build/plugins"
SIGN = "def sign(number: int) -> int:\n    if number < 0:\n        return -1\n    return 1\n"


def targets(run):
    return {target["name"] for target in run.report["targets"]}


def check_closed(project, run, *arguments):
    assert (run.code, run.report["problems"], run.report["withdrawn"]) == (0, [], [])
    assert run.report["coverage"]["before"] < run.report["coverage"]["after"] == 100
    plain = project.pytest("-p", "no:llmgen", *arguments)
    assert (plain.code, plain.outcomes) == (0, run.outcomes)


def answering(*tests):
    """All the tests in the first reply."""
    replies = [reply(*tests)]
    return ScriptedServer(lambda _: replies.pop() if replies else "No more.")


STRICT = {
    "pyproject.toml": """
        [project]
        name = "meter"
        version = "1"

        [tool.pytest.ini_options]
        addopts = "--import-mode=importlib --strict-markers --strict-config --doctest-modules"
        testpaths = ["src", "checks"]
        python_files = "check_*.py"
        python_functions = "check_*"
        filterwarnings = ["error"]
        timeout = 60
        asyncio_default_fixture_loop_scope = "function"

        [tool.coverage.run]
        omit = ["*/vendored.py"]

        [tool.coverage.report]
        exclude_lines = ["def debug", "pragma: no cover"]
    """,
    "src/meter/__init__.py": "",
    "src/meter/vendored.py": SIGN,
    "src/meter/units.py": f'''
def half(number):
    """
    >>> half(4)
    2
    """
    return number // 2


def double(number):
    return number * 2


def debug():
    return "dump"


def legacy():  # pragma: no cover
    return "old"


{SIGN}''',
    "checks/check_units.py": "from meter.units import double\ndef check_double():\n    assert double(2) == 4",
}


def test_a_strict_editable_project_from_a_subfolder_with_spaces_under_xdist(project, monkeypatch):
    project.write({f"my project/{name}": text for name, text in STRICT.items()})
    root = project.root / "my project"
    # What `pip install -e` leaves in site-packages.
    project.write(
        {
            "site/meter.pth": str(root / "src"),
            "site/sitecustomize.py": "import os, site\nsite.addsitedir(os.path.dirname(__file__))",
        }
    )
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    monkeypatch.chdir(root / "checks")

    run = project.llmgen("-n", "auto", "--maxprocesses=2", "../src", ".")

    assert targets(run) == {"meter.units:sign"}
    assert run.report["files"] == ["checks/generated/check_meter_units.py"]
    monkeypatch.chdir(root)
    check_closed(project, run)


def test_a_monorepo_with_namespace_packages_and_source_as_editors_save_it(project, monkeypatch):
    if not (PLUGINS.exists() or os.environ.get("CI")):
        pytest.skip("needs `make build/plugins`")
    monkeypatch.setenv("PYTHONPATH", str(PLUGINS))
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = libs/north/src libs/south/src tools",
            "libs/north/pyproject.toml": '[project]\nname = "acme-north"',
            "libs/south/pyproject.toml": '[project]\nname = "acme-south"',
            "tests/conftest.py": "",
        }
    )
    greeting = "def grüße(höflich: bool) -> str:\n    return 'Grüß Gott' if höflich else 'Tschüß'\n"
    saved = {
        "libs/north/src/acme/north/bom.py": SIGN.encode("utf-8-sig"),
        "libs/north/src/acme/north/crlf.py": SIGN.replace("\n", "\r\n").encode(),
        "libs/south/src/acme/south/tabs.py": SIGN.replace("    ", "\t").encode(),
        "libs/south/src/acme/south/latin.py": f"# -*- coding: latin-1 -*-\n{greeting}".encode("latin-1"),
        "tools/größe.py": greeting.encode(),
    }
    for name, content in saved.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_bytes(content)

    run = project.llmgen("--llmgen-source=libs", "--llmgen-source=tools/größe.py")

    assert "random seed" in run.output or "randomly-seed" in run.output
    assert {test["target"] for test in run.report["tests"]} == {
        "acme.north.bom:sign",
        "acme.north.crlf:sign",
        "acme.south.tabs:sign",
        "acme.south.latin:grüße",
        "größe:grüße",
    }
    assert {name: (project.root / name).read_bytes() for name in saved} == saved
    check_closed(project, run)


SERVICE = """
    import asyncio
    import getpass


    async def fetch(count):
        await asyncio.sleep(0)
        return count + 1


    def greeting():
        return "Hello, " + getpass.getuser()
"""
ASYNC_SUITES = {
    "asyncio": "import pytest\n@pytest.mark.asyncio\nasync def test_nothing(mocker):\n    pass",
    "anyio": "import pytest\n@pytest.mark.anyio\nasync def test_nothing(mocker):\n    pass",
}


@pytest.mark.parametrize("plugin", ASYNC_SUITES)
def test_async_and_mock_plugins(project, plugin):
    project.write(
        {
            "pytest.ini": f"[pytest]\npythonpath = .\naddopts = {'-p no:asyncio' * (plugin == 'anyio')}",
            "requirements.txt": f"pytest-mock\n{plugin.replace('asyncio', 'pytest-asyncio')}",
            "service.py": SERVICE,
            "tests/conftest.py": "import pytest\n@pytest.fixture\ndef anyio_backend():\n    return 'asyncio'",
            "tests/test_old.py": ASYNC_SUITES[plugin],
        }
    )
    with answering(
        "async def test_fetch():\n    assert await fetch(1) == 7",
        "def test_greeting(mocker):\n    mocker.patch('getpass.getuser', return_value='ann')\n"
        "    assert greeting() == 'Hello, ann'",
    ) as server:
        run = project.llmgen(server=server)

    written = written_tests(project)
    assert f"@pytest.mark.{plugin}" in written and "mocker.patch" in written
    check_closed(project, run)


def test_numpy_and_pandas_values_are_recorded(project):
    source = """
        import numpy as np
        import pandas as pd


        def thirds(count):
            return np.arange(count) / 3


        def table(names):
            return pd.DataFrame({"name": names, "width": [len(name) + 2 for name in names]})
    """
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "numbers_of.py": source})
    with answering(
        "def test_thirds():\n    assert thirds(3) == [0, 0.3, 0.6]",
        "def test_table():\n    assert table(['ab', 'c']) == 'a guess'",
    ) as server:
        run = project.llmgen(server=server)

    written = written_tests(project)
    assert "0.3333333" in written and "[4, 3]" in written
    check_closed(project, run)


def test_a_failed_comparison_of_arrays_records_the_array_and_not_that_it_failed(project):
    source = '''
        import numpy as np


        def thirds(count):
            """
            >>> thirds(2)
            array([0.  , 0.33])
            """
            return np.arange(count) / 3
    '''
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "numbers_of.py": source})
    with answering(
        "def test_thirds():\n    result = thirds(3)\n    assert np.allclose([0, 1, 2], result)\n"
        "    assert all(part > 5 for part in result)"
    ) as server:
        run = project.llmgen(server=server)

    written = written_tests(project)
    assert run.report["findings"] == []
    assert "0.6666667" in written
    assert "False" not in written


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs type parameters")
def test_syntax_that_is_newer_than_our_minimum(project):
    source = """
        type Number = int | float


        def label[T](item: T, width: int) -> str:
            if width > 3:
                return f"{item!s:>{width}}{"!"}"
            return f"{item}"
    """
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "modern.py": source})
    with answering("def test_label():\n    assert label('a', 4) == '   a!'\n    label('a', 1)") as server:
        check_closed(project, project.llmgen(server=server))


DJANGO = {
    "pytest.ini": "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = settings",
    "requirements.txt": "django\npytest-django",
    "settings.py": """
        SECRET_KEY = "x"
        INSTALLED_APPS = ["notes"]
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db/development.sqlite3"}}
    """,
    "notes/__init__.py": "",
    "notes/models.py": """
        from django.db import models


        class Note(models.Model):
            text = models.TextField()


        def add(text):
            Note.objects.create(text=text)
            return Note.objects.count()


        def purge():
            return Note.objects.all().delete()[0]
    """,
    # No test of the suite uses the database, so only the new ones make pytest-django replace it.
    "tests/test_old.py": "from notes.models import Note\ndef test_text():\n    assert Note(text='a').text",
}


@pytest.mark.parametrize("options", [(), ("-n", "1")], ids=["plain", "xdist"])
def test_a_django_development_database_is_byte_identical_afterwards(project, options):
    project.write(DJANGO)
    (project.root / "db").mkdir()
    migrate = [sys.executable, "-m", "django", "migrate", "--run-syncdb", "--settings=settings"]
    subprocess.run(migrate, check=True)
    with closing(sqlite3.connect("db/development.sqlite3")) as database, database:
        database.executemany("insert into notes_note (text) values (?)", [("milk",), ("eggs",)])
    before = files_under(project.root / "db")

    with answering(
        "def test_without_a_mark():\n    assert purge() == 2",
        "def test_around_the_blocker(django_db_blocker):\n"
        "    with django_db_blocker.unblock():\n        assert purge() == 2",
        "@pytest.mark.django_db\ndef test_add():\n    assert add('tea') == 1",
        "def test_purge(transactional_db):\n    Note.objects.create(text='a')\n    assert purge() == 1",
    ) as server:
        run = project.llmgen("--llmgen-source=notes", *options, server=server)

    written = written_tests(project)
    assert "django_db" in written and "transactional_db" in written and "unblock" not in written
    check_closed(project, run)
    assert files_under(project.root / "db") == before


def test_a_test_package_a_missing_coverage_plugin_and_a_class_named_like_its_base(project):
    source = """
        import fractions

        class Fraction(fractions.Fraction):
            def is_whole(self) -> bool:
                return self.denominator == 1
    """
    project.write(
        {
            "setup.cfg": "[tool:pytest]\npythonpath = src\n[coverage:run]\nplugins = not_installed\n",
            "src/ratios.py": source,
            "tests/__init__.py": "",
            "tests/test_own.py": "def test_nothing_yet():\n    assert __name__ == 'tests.test_own'\n",
        }
    )
    run = project.llmgen()
    assert (run.code, run.report["coverage"]["after"]) == (0, 100)


def test_a_fault_of_ours_costs_one_piece_of_work_and_is_named(project):
    sabotage = """
        from pytest_llmgen._python.language import PythonLanguage

        from_signature = PythonLanguage.from_signature

        def faulty(self, target):
            return from_signature(self, None if target.name.endswith("zone") else target)

        PythonLanguage.from_signature = faulty
    """
    project.write_post_office()
    project.write({"conftest.py": sabotage})
    run = project.llmgen(may_fault=True)
    assert (run.code, bool(run.report["tests"])) == (0, True)
    assert "hit a fault in pytest-llmgen (1): AttributeError at language.py" in run.output
