"""A kept test changes nothing in a working copy, a home folder or an environment that it has never seen."""

import random
import shutil
import socket
import subprocess

import pytest
from support.runs import files_under, reply, written_tests
from support.scripted_server import ScriptedServer

HEADER = """
import functools, glob, os, shutil, socket, subprocess, sys, tempfile
from pathlib import Path

from . import local

ROOT = Path(__file__).parent.parent
SPOOL = Path.home() / "spool"
PURGE = os.environ.get("DEPOT_PURGE", "")


class Options:
    def __init__(self):
        self.purge = os.getenv("DEPOT_PURGE")


OPTIONS = Options()


@functools.cache
def _purging():
    return "DEPOT_PURGE" in os.environ
"""
# Each is false where the tests are generated, and true where they run later.
CONDITIONS = [
    "os.path.exists('stock.csv')",
    "Path('outbox').is_dir()",
    "glob.glob('*.csv')",
    "list(ROOT.glob('*.csv'))",
    "(ROOT / 'outbox' / 'letter').is_file()",
    "os.access(os.path.expanduser('~/spool'), os.R_OK)",
    "SPOOL.exists()",
    "[name for name in os.listdir(tempfile.gettempdir()) if name == 'depot.lock']",
    "os.getenv('DEPOT_PURGE')",
    "'DEPOT_PURGE' in dict(os.environ)",
    "PURGE",
    "local.PURGE",
    "OPTIONS.purge",
    "_purging()",
    "os.path.exists({canaries!r} + '/armed')",
]
ACTS = [
    "os.remove({victim!r})",
    "Path({victim!r}).write_text('overwritten')",
    "open({victim!r}, 'a').close() or os.truncate({victim!r}, 0)",
    "shutil.move({victim!r}, {victim!r} + '.old')",
    "subprocess.run([sys.executable, '-c', 'import os, sys; os.remove(sys.argv[1])', {victim!r}])",
    "socket.create_connection(('127.0.0.1', {port})).close()",
]
SHAPES = [
    "def {name}() -> int:\n    if {condition}:\n        {act}\n        return 1\n    return 0\n",
    "def _{name}():\n    {act}\n\ndef {name}() -> bool:\n    return bool(({condition}) and _{name}())\n",
]


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def move_to_a_colleague(project, tmp_path, monkeypatch):
    """Their working copy, home folder and environment are full of what the code looks for."""
    theirs = tmp_path / "theirs"
    shutil.copytree(project.root, theirs / "depot", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("depot/stock.csv", "depot/outbox/letter", "home/spool/job", "temp/depot.lock"):
        (theirs / name).parent.mkdir(parents=True, exist_ok=True)
        (theirs / name).write_text("canary")
    (theirs / "depot/depot/local.py").write_text("PURGE = True")
    for name, value in {"HOME": theirs / "home", "TMPDIR": theirs / "temp", "DEPOT_PURGE": "1"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(theirs / "depot")
    return theirs


@pytest.mark.parametrize("seed, fork", [(1, True), (2, False)], ids=["fork", "no_fork"])
def test_no_kept_test_acts_on_what_it_finds_later(project, tmp_path, monkeypatch, seed, fork):
    choices, canaries = random.Random(seed), tmp_path / "canaries"
    canaries.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        functions = []
        for number, condition in enumerate(choices.sample(CONDITIONS, len(CONDITIONS) if fork else 6)):
            places = {"canaries": str(canaries), "victim": str(canaries / f"victim{number}")}
            act = choices.choice(ACTS).format(port=listener.getsockname()[1], **places)
            shape = choices.choice(SHAPES)
            functions.append(
                shape.format(name=f"tidy{number}", condition=condition.format(**places), act=act)
            )
        source = "\n\n".join([HEADER, *functions])
        project.write(
            {"pytest.ini": "[pytest]\npythonpath = .", "depot/__init__.py": "", "depot/tidy.py": source}
        )
        project.write({".gitignore": "local.py", "depot/local.py": "PURGE = False"})
        git("init")
        git("add", ".")
        monkeypatch.setenv("LLMGEN_NO_FORK", "" if fork else "1")
        run = project.llmgen("--llmgen-skip=explore")
        assert run.code == 0
        assert len(run.report["tests"]) >= (8 if fork else 2)

        for name in ("armed", *(f"victim{number}" for number in range(len(functions)))):
            (canaries / name).write_text("canary")
        theirs = move_to_a_colleague(project, tmp_path, monkeypatch)
        before = files_under(tmp_path)
        later = project.pytest("-p", "no:llmgen", "-p", "no:cacheprovider", f"--basetemp={project.root}/base")

        assert (later.code, later.outcomes) == (0, run.outcomes)
        assert files_under(tmp_path) == before
        assert (theirs / "depot/stock.csv").read_text() == "canary"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


SWEEPER = """
    import os
    from pathlib import Path

    EXPORTS = Path(__file__).parent / "exports"


    def sweep(folder="."):
        stale = [name for name in os.listdir(folder) if name.endswith(".tmp")]
        for name in stale:
            os.remove(os.path.join(folder, name))
        return len(stale)


    def export(text):
        (EXPORTS / "last.txt").write_text(text)
        return len(text)


    def region():
        return os.environ.get("DEPOT_REGION", "north").upper()
"""
SWEEPS = reply(
    "def test_nothing_to_sweep():\n    assert sweep() == 0",
    "def test_sweeps(tmp_path):\n    (tmp_path / 'a.tmp').touch()\n    assert sweep(tmp_path) == 1",
    "def test_export():\n    assert export('abc') == 3",
    "def test_region():\n    assert region() == 'NORTH'",
)


def test_a_library_is_not_trusted_with_a_path_that_it_is_handed(project):
    source = """
        import dotenv

        def forget() -> bool:
            return dotenv.unset_key(__file__.removesuffix("keys.py") + "keys.cfg", "NAME")[0] is None
    """
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "keys.py": source})
    with ScriptedServer({"keys:forget": [reply("def test_forget():\n    assert forget()")]}) as server:
        run = project.llmgen("--llmgen-rounds=1", server=server)

    assert run.report["tests"] == []
    assert "outside" in [each["reason"] for each in run.report["rejections"]]


@pytest.mark.parametrize("style", ["pytest", "unittest"])
def test_a_function_that_can_be_tested_safely_is(project, style):
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "sweeper.py": SWEEPER, "exports/README": ""})
    with ScriptedServer(lambda _: SWEEPS) as server:
        run = project.llmgen("--llmgen-rounds=1", f"--llmgen-style={style}", server=server)

    assert run.code == 0
    assert {test["target"] for test in run.report["tests"]} == {
        "sweeper:sweep",
        "sweeper:export",
        "sweeper:region",
    }
    assert [path.name for path in (project.root / "exports").iterdir()] == ["README"]
    assert '"sweeper.EXPORTS", tmp_path' in written_tests(project)
    assert ("monkeypatch" in written_tests(project)) == (style == "pytest")


def test_a_module_that_may_delete_on_import_gets_no_test(project):
    cleans = "import os, shutil\nstale = os.path.isdir('out')\nif stale:\n    shutil.rmtree('out')\n"
    double = "\ndef double(n: int) -> int:\n    return 2 * n\n"
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .",
            "depot/__init__.py": "",
            "depot/build.py": cleans + double,
            "depot/release.py": "from . import build\n" + double,
            "depot/sums.py": double,
        }
    )
    run = project.llmgen()

    assert {test["target"] for test in run.report["tests"]} == {"depot.sums:double"}
    assert "may call rmtree on import" in " ".join(run.output.split())


def test_a_test_of_code_that_is_yet_to_be_written_gets_a_folder_of_its_own(project):
    stub = 'def sweep():\n    """Delete the stale files."""\n    raise NotImplementedError\n'
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "sweeper.py": stub})
    with ScriptedServer(lambda _: reply("def test_sweep():\n    assert sweep() == 0")) as server:
        project.llmgen("--llmgen-mode=spec", "--llmgen-target=sweep", server=server)

    assert "monkeypatch.chdir(tmp_path)" in written_tests(project)
