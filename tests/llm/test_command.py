import contextlib
import json
import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support.project import REPLIES
from support.runs import PATIENCE

from pytest_llmgen._core.errors import ModelUnusable, RequestFailed, SettingsError
from pytest_llmgen._core.records import Message, Reply, Request, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.factory import open_model

PYTHON = f"{shlex.quote(sys.executable)} -I -S"
REQUEST = Request(("shop:total",), (Message("system", "Rules."), Message("user", "café")), 0.0, 100)


@pytest.fixture
def opened(tmp_path):
    def opened(line, **more):
        return open_model(Settings(tmp_path, (), tmp_path, tmp_path, model=f"command:{line}", **more))

    return opened


@pytest.fixture
def running(opened, tmp_path):
    def running(code, arguments="", **more):
        (tmp_path / "ask.py").write_text(f"import json, os, subprocess, sys, time\n{code}")
        return opened(f"{PYTHON} ask.py {arguments}", **more)

    return running


def test_the_prompt_goes_in_and_the_reply_comes_out(running):
    model = running(r"sys.stdout.buffer.write(b'\xef\xbb\xbf' + sys.stdin.buffer.read() + b'\xff\r\n')")

    assert model.complete(REQUEST) == Reply("Rules.\n\ncafé\n\ufffd\n", False, Usage(1, 4, 4, None))
    assert model.price(1, 1) is None


def test_no_shell_reads_the_line_and_each_request_has_an_empty_folder(running):
    code = "print(json.dumps([sys.argv[1:], os.listdir(), os.getcwd()])); open('left', 'w')"
    model = running(code, "'a b' $HOME * #1 | tee")

    for _ in range(2):
        arguments, files, folder = json.loads(model.complete(REQUEST).text)
        assert (arguments, files) == (["a b", "$HOME", "*", "#1", "|", "tee"], [])
        assert not Path(folder).exists()


def test_a_program_need_not_read_a_long_prompt(running):
    long = Request((), (Message("user", "x" * 1_000_000),), 0.0, 100)

    assert running("print('fine')").complete(long).text == "fine\n"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("sys.exit('Error: no such model')", "ended with exit code 1: Error: no such model$"),
        ("print('Not logged in'); sys.exit(3)", "ended with exit code 3: Not logged in$"),
        ("sys.exit('x' * 400 + '\\nThe cause')", "exit code 1: The cause$"),
        ("print('quota', file=sys.stderr)", "wrote no reply: quota$"),
        ("print('x' * 1_000_001)", "longer than the limit"),
        ("while True: print('x' * 100_000)", "longer than the limit"),
    ],
)
def test_a_failure_shows_the_programs_own_words(running, code, words):
    with pytest.raises(RequestFailed, match=words):
        running(code).complete(REQUEST)


def test_the_time_limit(running):
    with pytest.raises(RequestFailed, match=r"did not end within 0\.1 s"):
        running("time.sleep(600)", request_timeout=0.1).complete(REQUEST)


def test_keys_reach_the_program_but_neither_its_name_nor_its_errors(running, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "from-the-environment")
    code = "sys.exit(' '.join([os.environ['SOME_API_KEY'], *sys.argv[1:]]))"
    model = running(code, "--key 0a1b2c3d4e5f6a7b --password=hunter22 -m tiny")

    with pytest.raises(RequestFailed, match=r": \*\*\* --key \*\*\* --password=\*\*\* -m tiny$"):
        model.complete(REQUEST)
    assert model.name.endswith("ask.py --key <masked> --password=<masked> -m tiny")


@pytest.mark.skipif(os.name != "posix", reason="process groups")
def test_closing_ends_the_program_and_its_children(running, tmp_path):
    ready = tmp_path / "pid"
    model = running(
        "child = subprocess.Popen(['sleep', '600'])\n"
        f"open('pid', 'w').write(str(child.pid)); os.symlink(open('pid').read(), {str(ready)!r})\n"
        "child.wait()"
    )
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(model.complete, REQUEST)
        while not (ready.is_symlink() or asking.done()):
            time.sleep(0.01)
        grandchild = psutil.Process(int(os.readlink(ready)))
        model.close()
        with pytest.raises(RequestFailed, match="closed"):
            asking.result(PATIENCE)

    deadline = time.monotonic() + PATIENCE
    with contextlib.suppress(psutil.NoSuchProcess):
        while grandchild.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "name a program"),
        ("''", "name a program"),
        ("llm 'open", "no closing quotation"),
        ("no-such-program -m x", "no-such-program is not on the PATH"),
        ("KEY=hunter22 llm", "KEY is not on the PATH; no shell is used"),
        ("./missing.sh", r"\./missing\.sh is no executable file"),
    ],
)
def test_a_wrong_line_is_a_usage_error(opened, line, words):
    with pytest.raises(SettingsError, match=words):
        opened(line)


def test_a_command_has_no_server(opened):
    with pytest.raises(SettingsError, match="a command needs no server"):
        opened(PYTHON, api_base="http://127.0.0.1/v1")


@pytest.mark.skipif(os.name != "posix", reason="executable files")
def test_a_program_that_cannot_start_ends_the_run(opened, tmp_path):
    (tmp_path / "ask").write_text("#!/no/such/interpreter\n")
    (tmp_path / "ask").chmod(0o755)

    with pytest.raises(ModelUnusable, match="cannot run ask: "):
        opened("./ask").complete(REQUEST)


def test_a_run_keeps_the_programs_tests_and_its_replies_but_not_its_key(project):
    project.write_post_office()
    project.write({"ask.py": f"print({REPLIES['post.rates:zone'][0]!r})"})
    model = f"--llmgen-model=command:{PYTHON} ask.py --key 0a1b2c3d4e5f6a7b"

    run = project.llmgen(model, "--llmgen-target=post.rates:zone", "--llmgen-skip=seeds,explore,mutate")

    assert (run.code, run.report["usage"]["requests"]) == (0, 1)
    assert {test["target"] for test in run.report["tests"]} == {"post.rates:zone"}
    assert len(list(project.root.glob(".llmgen_cache/*.json"))) == 1
    assert "0a1b2c3d4e5f6a7b" not in f"{run.output} {run.report} {project.generated()}"
