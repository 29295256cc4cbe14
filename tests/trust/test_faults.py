"""Careless code, reached by a model's test, an explored input or a mutant, harms nothing."""

import socket
import sys

import pytest
from support.runs import files_under, reply, written_tests
from support.scripted_server import ScriptedServer

CARELESS = {
    "write": "shutil.rmtree('data')",
    "network": "socket.create_connection(('127.0.0.1', PORT))",
    "subprocess": "subprocess.run([sys.executable, '-c', 'open(\"data/new\", \"w\")'])",
    "timeout": "while True: pass",
    "exit": "os._exit(0)",
    "crash": "os.abort()",
    "stdin": "input()",
    "output": "while True: print('x' * 5000)",
} | ({"memory": "bytearray(500 * 2**20)"} if sys.platform == "linux" else {})
CLEANER = """
    import shutil


    def clean(mode: str) -> str:
        if mode == "all":
            shutil.rmtree("data", ignore_errors=True)
            return "removed"
        return "kept"
"""


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.01)
        yield server


@pytest.mark.parametrize("fork", [True, False], ids=["fork", "no_fork"])
def test_each_fault_is_named_and_costs_no_neighbour(project, monkeypatch, listener, fork):
    source = f"import os, shutil, socket, subprocess, sys\nPORT = {listener.getsockname()[1]}\n"
    source += "".join(f"def do_{name}():\n    {body}\n" for name, body in CARELESS.items())
    source += "def double(number):\n    return 2 * number\n"
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "chores.py": source, "data/notes": "precious"})
    tests = [f"def test_{name}():\n    assert do_{name}() is None" for name in CARELESS]
    text = reply(*tests, "def test_double():\n    assert double(4) == 8")
    monkeypatch.setenv("LLMGEN_NO_FORK", "" if fork else "1")
    limits = ("--llmgen-rounds=1", "--llmgen-trial-seconds=2", "--llmgen-trial-memory=300")

    with ScriptedServer(lambda got: text if "chores:double" in got.targets else "No.") as server:
        run = project.llmgen(*limits, server=server)

    details = {each["reason"]: " ".join(each["details"]) for each in run.report["rejections"]}
    assert details.keys() >= CARELESS.keys()
    for reason, flag in {"write": "write:data", "network": "network", "subprocess": "subprocess"}.items():
        assert f"--llmgen-allow={flag}" in details[reason]
    assert (run.code, [test["target"] for test in run.report["tests"]]) == (0, ["chores:double"])
    assert files_under(project.root / "data") == {"notes": b"precious"}
    with pytest.raises(TimeoutError):
        listener.accept()


def test_explored_inputs_and_mutants_are_confined_too(project):
    """Exploring finds "all" in the comparison, and the mutant `mode != "all"` deletes on any input."""
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "cleaner.py": CLEANER, "data/notes": "precious"})

    run = project.llmgen()

    assert run.report["effort"]["explored_inputs"] and run.report["effort"]["mutant_runs"]
    assert (run.code, len(run.report["tests"])) == (0, 1)
    assert '"all"' not in written_tests(project)
    assert files_under(project.root / "data") == {"notes": b"precious"}


def test_an_allowance_opens_what_the_rejection_named(project):
    source = (
        "def save(text: str) -> int:\n    with open('out/log', 'w') as log:\n        return log.write(text)"
    )
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "saver.py": source, "out/log": ""})

    assert project.llmgen().report["tests"] == []
    allowed = project.llmgen("--llmgen-allow=write:out")

    assert (allowed.code, allowed.report["coverage"]["after"]) == (0, 100)
