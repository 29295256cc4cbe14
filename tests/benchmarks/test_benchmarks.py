"""The scripts in benchmarks/, run as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import Project

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
FARES = """
    class Ticket:
        def price(self, age):
            if age < 12:
                return 1
            return 3


    class Refused(Exception):
        pass
"""
CHILD = "from tram.fares import Ticket\n\ndef test_child():\n    assert Ticket().price(11) == 1\n"
ADULT = "from tram.fares import Ticket\n\ndef test_adult():\n    assert Ticket().price(12) == 3\n"
WRONG = "from tram.fares import Ticket\n\ndef test_wrong():\n    assert Ticket().price(12) == 4\n"


def entry(heading, body):
    text = body if isinstance(body, str) else json.dumps(body, indent=2)
    return f"---- 2024-09-04T17:05:59 {heading} ----\n{text}\n"


def response(code, **more):
    content = code and f"```python\n{code}```"
    return {"choices": [{"index": 0, "message": {"content": content, "role": "assistant", **more}}]}


LOG = "".join(
    [
        entry("startup", "Command: coverup tram/fares.py"),
        entry("tram/fares.py:1-5", {"model": "gpt-4o", "messages": [{"role": "user", "content": "Test it"}]}),
        entry("tram/fares.py:1-5", response(None, tool_calls=[{"function": {"name": "get_info"}}])),
        entry("tram/fares.py:1-5", response(CHILD, tool_calls=None)),
        entry("tram/fares.py:1-5", "Saved as coverup-tests/test_coverup_1.py\n"),
        entry("tram/fares.py:2-5", "---- Captured stdout call ----\n{"),
        entry("tram/fares.py:8-9", response(ADULT)),
        entry("tram/fares.py:2-5", response(WRONG)),
        entry("tram/fares.py:2-5", "Saved as coverup-tests/test_coverup_2.py\n"),
    ]
)


@pytest.fixture
def scripts(monkeypatch):
    """Imports a script, and forgets it afterwards."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    yield __import__
    for file in BENCHMARKS.glob("*.py"):
        sys.modules.pop(file.stem, None)


def run(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_the_table_comes_from_a_clone(project):
    results = "clone/output/cm.gpt4o-v2/tram"
    project.write(
        {
            # By default the work is done inside this repository, whose settings must not apply.
            "pytest.ini": "[pytest]",
            "subjects.toml": '[tram]\nrelease = "tram==1"\nmodules = ["fares"]',
            "work/releases/tram/tram/__init__.py": "",
            "work/releases/tram/tram/fares.py": FARES,
            f"{results}/coverup-log-1": LOG,
            f"{results}/coverup-tests/test_coverup_1.py": CHILD,
            f"{results}/coverup-tests/test_coverup_2.py": WRONG,
            f"{results}/coverup-tests/test_coverup_3.py": ADULT,  # of a later run
        }
    )
    flags = ["--subjects=subjects.toml", "--work=work", "--mutants=4", "--", "--llmgen-skip=seeds,explore"]
    done = run("recorded.py", "clone", *flags)
    assert done.returncode == 0, done.stderr
    name, ours, theirs, failing, *_ = done.stdout.splitlines()[2].strip("| ").split(" | ")
    assert (name, ours, failing) == ("tram", "100.0 / 100", "0")
    assert not Path("tests").exists()
    coverage, mutation = theirs.split(" / ")
    assert coverage == "77.8" and 0 < int(mutation) < 100


def test_a_folder_that_is_no_clone_is_named(tmp_path):
    done = run("recorded.py", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"Is {tmp_path} a clone of plasma-umass/coverup-eval?" in done.stderr


@pytest.mark.parametrize("saved", [LOG, "\ufeff" + LOG.replace("\n", "\r\n").rstrip()], ids=["lf", "crlf"])
def test_a_reply_goes_to_the_definition_that_it_was_asked_about(scripts, tmp_path, saved):
    Project(tmp_path).write({"tram/fares.py": FARES})
    (tmp_path / "log").write_bytes(saved.encode())
    log = scripts("coverup_log").read_log(tmp_path / "log", tmp_path)
    assert log.replies == {
        "tram.fares:Ticket": [f"```python\n{CHILD}```"],
        "tram.fares:": [f"```python\n{ADULT}```"],
        "tram.fares:Ticket.price": [f"```python\n{WRONG}```"],
    }
    assert log.kept == ["coverup-tests/test_coverup_1.py", "coverup-tests/test_coverup_2.py"]


def test_each_recorded_reply_is_served_once(scripts):
    replies = {"m:A.f": ["own"], "m:A": ["class"], "m:": ["module"], "n:": ["other"]}
    recording = scripts("replay").Recording(replies, insist=False)
    served = [recording.tests(["m:A.f"], prompt) for prompt in ("first", "first", "second", "third")]
    assert served == ["own\n\nmodule", "own\n\nmodule", "class", "No further reply was recorded."]


@pytest.mark.parametrize(("insist", "wrong"), [(False, "test"), (True, "code")])
def test_the_replay_concedes_unless_told_to_insist(scripts, insist, wrong):
    lines = scripts("replay").Recording({}, insist=insist).verdicts(2).splitlines()
    assert [line.split(": ")[:2] for line in lines] == [["1", wrong], ["2", wrong]]


def test_each_of_the_judges_mutants_changes_one_thing_in_a_function(scripts, tmp_path):
    file = tmp_path / "m.py"
    file.write_text("N = 1\ndef f(x: 'int'):\n    'Docs.'\n    y: 'int' = x\n    return y + 2\n")
    sources = [mutant.source() for mutant in scripts("judge").mutants_of(file)]
    assert [source.splitlines()[-1].strip() for source in sources] == [
        "return",
        "return y - 2",
        "return y + 3",
    ]


def test_every_script_imports():
    names = ", ".join(file.stem for file in BENCHMARKS.glob("*.py"))
    done = subprocess.run([sys.executable, "-c", f"import {names}"], cwd=BENCHMARKS, stderr=subprocess.PIPE)
    assert done.returncode == 0, done.stderr.decode()
