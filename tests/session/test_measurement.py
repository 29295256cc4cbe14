"""Code that the suite runs is no gap, wherever and whenever it runs."""

import importlib.util
import os
import shutil
import sys
import venv
from pathlib import Path
from types import SimpleNamespace

import coverage
import pytest
from support.project import LIGHT_LETTER_TEST

from pytest_llmgen._pytest.coverage import child

COVERAGE = (sys.executable, "-m", "coverage")
PLACES = [
    "on_import",
    "in_thread",
    "after_a_debugger",
    "in_subprocess",
    "in_own_environment",
    "in_spawned_pool",
    "in_killed_process",
    "in_server",
    *(["in_fork", "in_forked_pool", "before_exec"] if hasattr(os, "fork") else []),
]
WORK = "".join(
    f"def {name}(n):\n    if n:\n        return 'some'\n    return 'none'\n\n\n"
    for name in [*PLACES, "never"]
)
EVERYWHERE = {
    "pytest.ini": "[pytest]\npythonpath = .\naddopts = -p depot.plugin\n",
    "depot/__init__.py": "",
    "depot/work.py": WORK,
    "depot/plugin.py": "from depot.work import on_import\n\nLABELS = on_import(0), on_import(1)\n",
    "tests/conftest.py": """
        import subprocess
        import sys
        from concurrent.futures import ThreadPoolExecutor

        import pytest

        POOL = ThreadPoolExecutor(1)
        POOL.submit(int).result()
        SERVERS = []


        @pytest.fixture
        def old_thread():
            return POOL


        @pytest.fixture
        def servers():
            return SERVERS


        def pytest_unconfigure():
            for server in SERVERS:
                server.communicate()
    """,
    "tests/test_work.py": """
        import multiprocessing
        import os
        import subprocess
        import sys

        import pytest

        from depot import work

        forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")


        def python(name, then=""):
            calls = f"from depot.work import {name} as f; print(f(0), f(1), flush=True); {then}"
            return [sys.executable, "-W", "error", "-c", f"import os, sys; {calls}"]


        def start(name):
            process = subprocess.Popen(python(name, "sys.stdin.read()"), stdin=-1, stdout=-1)
            assert process.stdout.readline().split() == [b"none", b"some"]
            return process


        def test_a_debugger_leaves():
            if "COVERAGE_RUN" not in os.environ and "--cov" not in sys.argv:
                sys.settrace(None)


        def test_thread(old_thread):
            assert list(old_thread.map(work.in_thread, [0, 1])) == ["none", "some"]


        def test_after_a_debugger():
            assert (work.after_a_debugger(0), work.after_a_debugger(1)) == ("none", "some")


        def test_subprocess():
            done = subprocess.run(python("in_subprocess"), capture_output=True, check=True)
            assert done.stderr == b""


        def test_own_environment(tmp_path):
            environment = {"PYTHONPATH": os.getcwd(), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
            subprocess.run(python("in_own_environment"), cwd=tmp_path, env=environment, check=True)


        def test_killed():
            with start("in_killed_process") as process:
                process.kill()
            assert process.returncode != 0


        def test_server(servers):
            servers.append(start("in_server"))


        def test_spawned_pool():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(work.in_spawned_pool, [0, 1]) == ["none", "some"]


        @forks
        def test_forked_pool():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map(work.in_forked_pool, [0, 1]) == ["none", "some"]


        @forks
        def test_fork():
            if (pid := os.fork()) == 0:
                os._exit(len(work.in_fork(0) + work.in_fork(1)))
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 8


        @forks
        def test_exec():
            subprocess.run(python("before_exec", "os.execvp('true', ['true'])"), check=True)
    """,
}
posix_only = pytest.mark.skipif(os.name != "posix", reason="a process is asked to save with a signal")


def gaps(run):
    return [target["name"] for target in run.report["targets"]]


def data_files(project):
    return sorted(path.name for path in project.root.rglob(".coverage*") if path.name != ".coveragerc")


@posix_only
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ([], ""),
        (["-n2"], ""),
        (["--llmgen-target=depot/work.py"], ""),
        (
            [],
            "patch = subprocess, _exit\nconcurrency = multiprocessing\nparallel = true\nsigterm = true\n"
            "relative_files = true\ndynamic_context = test_function\ncore = pytrace",
        ),
    ],
    ids=["no settings", "xdist", "a target", "many settings"],
)
def test_only_code_that_never_ran_is_a_gap(project, options, settings):
    project.write({**EVERYWHERE, ".coveragerc": f"[run]\n{settings}\n"})

    run = project.llmgen("--llmgen-dry-run", *options)

    assert (run.code, gaps(run), data_files(project)) == (0, ["depot.work:never"], [])


@pytest.mark.parametrize(("collectors", "answers"), [([], False), (["measuring"], True)])
def test_a_process_does_not_answer_while_coverage_saves_on_its_way_out(
    monkeypatch, tmp_path, collectors, answers
):
    with monkeypatch.context() as patch:
        patch.setattr(child, "_folder", str(tmp_path))
        patch.setattr(child, "Collector", SimpleNamespace(_collectors=collectors))
        child._answer(0, None)
        assert child._has_answered(os.getpid()) is answers


@posix_only
@pytest.mark.parametrize(
    ("command", "options"),
    [((sys.executable, "-m", "pytest"), ["--cov"]), ((*COVERAGE, "run", "-m", "pytest"), [])],
    ids=["--cov", "coverage run"],
)
def test_the_users_own_figures_stay_as_they_are(project, command, options):
    project.write({**EVERYWHERE, ".coveragerc": "[run]\nsource = depot\nbranch = true\n"})
    project.pytest(*options, command=command)
    alone = project.pytest("report", "-m", command=COVERAGE).output

    run = project.llmgen("--llmgen-dry-run", *options, command=command)

    assert (run.code, gaps(run), data_files(project)) == (0, ["depot.work:never"], [".coverage"])
    assert project.pytest("report", "-m", command=COVERAGE).output == alone


@pytest.mark.parametrize("options", [[], ["--cov"], ["--cov", "-n1"]], ids=" ".join)
def test_a_script_that_runs_under_the_subprocess_patch_is_covered(project, options):
    project.write(
        {
            "pyproject.toml": "[tool.coverage.run]\nsource = ['depot']\npatch = ['subprocess']\n",
            "depot/__init__.py": "",
            "depot/stock.py": "def main():\n    print(3)\n\n\nif __name__ == '__main__':\n    main()\n",
            "tests/test_stock.py": """
                import subprocess
                import sys


                def test_stock():
                    assert int(subprocess.check_output([sys.executable, "-m", "depot.stock"])) == 3
            """,
        }
    )

    run = project.llmgen("--llmgen-check", *options)

    assert (run.code, run.report["untested"], run.report["coverage"]["before"]) == (0, [], 100)
    assert data_files(project) == [".coverage"] * bool(options)


@pytest.mark.skipif(not importlib.util.find_spec("greenlet"), reason="greenlet is not installed")
def test_greenlets_need_no_setting(project):
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\n",
            "relay/__init__.py": "",
            "relay/first.py": """
                from greenlet import greenlet

                from relay.second import answer


                def ask():
                    waiting = greenlet(answer)
                    reply = waiting.switch()
                    if reply:
                        return reply.upper()
                    return None
            """,
            "relay/second.py": """
                from greenlet import getcurrent

                REPLIES = ["", "yes"]


                def answer():
                    getcurrent().parent.switch(REPLIES.pop())
            """,
            "tests/test_relay.py": """
                from relay.first import ask


                def test_ask():
                    assert (ask(), ask()) == ("YES", None)
            """,
        }
    )

    assert gaps(project.llmgen("--llmgen-dry-run")) == []


@pytest.mark.parametrize("options", [[], ["--cov=depot"]], ids=" ".join)
def test_what_an_installed_plugin_and_django_run_at_the_start_is_no_gap(project, monkeypatch, options):
    monkeypatch.delenv("PYTEST_ADDOPTS")
    monkeypatch.setenv("PYTHONPATH", str(project.root), prepend=os.pathsep)
    project.write(
        {
            "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = depot.settings\n",
            "depot-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: depot\nVersion: 1\n",
            "depot-1.dist-info/entry_points.txt": "[pytest11]\ndepot = depot.plugin\n",
            "depot/__init__.py": "",
            "depot/plugin.py": "def pytest_addoption(parser):\n    parser.addoption('--shelf')\n",
            "depot/settings.py": "def apps():\n    return ['depot']\n\n\nINSTALLED_APPS = apps()\n",
            "depot/apps.py": """
                from django.apps import AppConfig


                class Depot(AppConfig):
                    name = "depot"

                    def ready(self):
                        self.is_ready = True
            """,
            "tests/test_nothing.py": "def test_nothing():\n    pass\n",
        }
    )

    run = project.llmgen("--llmgen-check", *options)

    assert (run.code, run.report["coverage"]["before"]) == (0, 100)


@posix_only
def test_another_python_with_coverage_is_measured_without_our_plugin(project, tmp_path):
    other = tmp_path / "other"
    venv.create(other, symlinks=True)
    [packages] = other.glob("lib/*/site-packages")
    package = Path(coverage.__file__).parent
    (packages / "coverage").symlink_to(package)
    (packages / "coverage.pth").write_text("import coverage; coverage.process_startup()\n")
    project.write(
        {
            "pytest.ini": "[pytest]\n",
            "depot/count.py": "def count():\n    return 3\n",
            "tests/test_count.py": f"""
                import subprocess


                def test_count():
                    command = ["{other}/bin/python", "-c", "from depot.count import count; print(count())"]
                    done = subprocess.run(command, capture_output=True)
                    assert (done.stdout, done.stderr) == (b"3\\n", b"")
            """,
        }
    )

    assert project.llmgen("--llmgen-check").code == 0


def test_the_settings_are_read_where_coverage_reads_them(project, monkeypatch):
    """From the working folder, with what a plugin of coverage.py adds."""
    project.write_post_office()
    project.write(
        {
            "src/post/old.py": "def old():\n    return 1\n",
            "src/other/__init__.py": "def other():\n    return 1\n",
            "tests/omitting.py": """
                import coverage


                class Omitting(coverage.CoveragePlugin):
                    def configure(self, config):
                        config.set_option("report:omit", ["*/old.py"])


                def coverage_init(registry, options):
                    registry.add_configurer(Omitting())
            """,
            "tests/.coveragerc": """
                [run]
                include = */post/*
                plugins = omitting
                [report]
                exclude_also = return 5
                partial_branches = if grams
            """,
        }
    )
    monkeypatch.chdir(project.root / "tests")

    run = project.llmgen("--llmgen-dry-run", command=(sys.executable, "-m", "pytest"))

    assert gaps(run) == ["post.rates:zone"]


def test_an_installed_copy_counts_where_paths_says_so(project, monkeypatch, tmp_path):
    project.write_post_office()
    project.write(
        {
            "pytest.ini": "[pytest]\n",
            ".coveragerc": "[paths]\nsource =\n  src\n  */site-packages\n",
            "tests/test_rates.py": LIGHT_LETTER_TEST,
        }
    )
    shutil.copytree(project.root / "src", tmp_path / "site-packages")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))

    run = project.llmgen("--llmgen-check")

    assert (run.report["untested"], run.report["error"]) == (["post.rates:zone"], None)


@pytest.mark.parametrize("how", ["decorator", "plugin"])
def test_a_function_that_typeguard_recompiles_gets_its_test(project, model, how):
    decorator = "@typechecked" if how == "decorator" else ""
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\n",
            "depot/__init__.py": "",
            "depot/shelves.py": f"""
                from typeguard import typechecked


                {decorator}
                def shelf(height: int) -> str:
                    if height > 30:
                        return "floor"
                    return "rack"
            """,
            "tests/test_shelves.py": """
                from depot.shelves import shelf


                def test_small_box():
                    assert shelf(5) == "rack"
            """,
        }
    )
    reply = "from depot.shelves import shelf\n\ndef test_tall_box():\n    assert shelf(31) == 'floor'"
    model.answer({"depot.shelves:shelf": [f"```python\n{reply}\n```"]})

    run = project.llmgen(*model.flags, *["--typeguard-packages=depot"] * (how == "plugin"))

    assert (run.code, run.report["coverage"]["after"]) == (0, 100)
    assert run.report["coverage"]["before"] == (75 if decorator else 71.43)
    assert b'shelf(31) == "floor"' in b"".join(project.generated().values())
    assert "killing" in run.output
