"""However a run ends, every file is whole, no reply is paid for twice, and the user's edits stand."""

import json
import os
import signal
import threading

import pytest
from support.project import REPLIES, scripted
from support.runs import PATIENCE, files_under, started, wait_until
from support.scripted_server import ScriptedServer, Stall

LEDGER = "tests/generated/llmgen-ledger/post.rates.ndjson"
TESTS = "tests/generated/test_post_rates.py"
# A small model is asked about one function at a time.
SINGLY = "--llmgen-model-size=small"
FULL_DISK = """
    import errno
    import os
    from pathlib import Path

    if Path("full").exists():
        sync = os.fsync

        def fsync(descriptor):
            for path in Path("tests/generated").glob(Path("full").read_text()):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        os.fsync = fsync
"""
DIES_BEFORE_THE_LEDGER = """
    import os
    from pathlib import Path

    if Path("die").exists():
        Path("die").unlink()
        replace = Path.replace
        Path.replace = lambda path, new: os._exit(9) if new.suffix == ".ndjson" else replace(path, new)
"""


def healthy(request):
    return "\n".join(REPLIES[target][0] for target in request.targets)


def cached_replies(project):
    return sorted((project.root / ".llmgen_cache").glob("*.json"))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_the_next_run_goes_on_from_a_stopped_one(project, name):
    project.write_post_office()
    cured = threading.Event()

    def script(request):
        return healthy(request) if cured.is_set() or request.targets == ("post.rates:zone",) else Stall()

    with ScriptedServer(script) as server:
        with started(*scripted(server), SINGLY) as process:
            assert wait_until(lambda: cached_replies(project) and len(server.requests) == 2)
            # A terminal signals the whole group.
            (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
            output, _ = process.communicate(timeout=PATIENCE)
        cured.set()
        run = project.llmgen(SINGLY, server=server)

    assert process.returncode == (-signal.SIGKILL if name == "SIGKILL" else pytest.ExitCode.INTERRUPTED)
    assert "Traceback" not in output
    assert [request.targets for request in server.requests[2:]] == [("post.rates:postage",)]
    assert (run.code, run.outcomes, run.report["coverage"]["after"]) == (0, {"passed": 4}, 100)


def test_tests_that_a_killed_run_wrote_get_their_ledger_from_the_next(project):
    project.write_post_office()
    project.write({"conftest.py": DIES_BEFORE_THE_LEDGER, "die": ""})
    with ScriptedServer(healthy) as server:
        with started(*scripted(server)) as process:
            process.communicate(timeout=PATIENCE)
        assert (process.returncode, (project.root / LEDGER).exists()) == (9, False)
        written = (project.root / TESTS).read_text()

        run = project.llmgen(server=server)

    assert (run.code, (project.root / TESTS).read_text()) == (0, written)
    assert (project.root / LEDGER).read_text().count('"section": "tests"') == written.count("def test_")


def test_a_full_disk_is_named_and_costs_no_file_and_no_reply(project):
    project.write_post_office()
    project.write({"conftest.py": FULL_DISK})
    with ScriptedServer(healthy) as server:
        project.llmgen("--llmgen-target=post.rates:zone", server=server)
        before = project.generated()

        project.write({"full": "*"})
        full = project.llmgen(server=server)
        assert full.code == 1
        assert "No space left" in full.report["error"]
        assert "Traceback" not in full.output
        assert project.generated() == before

        (project.root / "full").unlink()
        asked = len(server.requests)
        run = project.llmgen(server=server)

    assert len(server.requests) == asked
    assert (run.code, run.outcomes, run.report["coverage"]["after"]) == (0, {"passed": 4}, 100)


def test_an_edited_test_stays_and_a_deleted_one_does_not_come_back(project):
    project.write_post_office()
    tests, source = project.root / TESTS, project.root / "src/post/rates.py"
    with ScriptedServer(healthy) as server:
        project.llmgen(server=server)
    kept = [block for block in tests.read_text().split("\n\n\n") if "postage(" not in block]
    edited = "\n\n\n".join(kept).replace("FR", "DE").rstrip() + "  # as the tariff says\n"
    tests.write_bytes(edited.replace("\n", "\r\n").encode())
    source.write_text(source.read_text() + "\n\ndef stamps(price: int) -> int:\n    return price // 2\n")

    # Another approach, which would find other inputs for the same lines.
    run = project.llmgen()

    assert run.code == 0
    assert {test["target"] for test in run.report["tests"]} == {"post.rates:stamps"}
    after = tests.read_bytes().decode()
    assert "DE" in after and edited[edited.index("\n\n\n") :].replace("\n", "\r\n") in after
    assert "postage(" not in after


def test_a_damaged_cache_is_rebuilt(project):
    project.write_post_office()
    with ScriptedServer(healthy) as server:
        project.llmgen(server=server)
        files, asked = files_under(project.root), len(server.requests)
        for path in (project.root / TESTS, project.root / LEDGER):
            path.unlink()
        for path in cached_replies(project):
            path.write_bytes(path.read_bytes()[:20])

        run = project.llmgen(server=server)

    assert (run.code, len(server.requests)) == (0, 2 * asked)
    assert files_under(project.root) | {"report.json": b""} == files | {"report.json": b""}


def test_two_runs_at_once_write_each_test_once(project):
    project.write_post_office()
    both_ask = threading.Barrier(2, timeout=PATIENCE)

    def script(request):
        both_ask.wait()
        return healthy(request)

    with (
        ScriptedServer(script) as server,
        started(*scripted(server)) as first,
        started(*scripted(server)) as second,
    ):
        outputs = [process.communicate(timeout=2 * PATIENCE)[0] for process in (first, second)]

    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert project.pytest("-p", "no:llmgen").outcomes == {"passed": 4}
    entries = [json.loads(line) for line in (project.root / LEDGER).read_text().splitlines()]
    assert [entry["status"] for entry in entries if entry["section"] == "targets"] == ["done", "done"]
    assert len(entries) - 2 == (project.root / TESTS).read_text().count("def test_")


@pytest.mark.parametrize(
    ("ledger", "advice"),
    [
        ("<<<<<<< HEAD\n=======\n>>>>>>> main\n", "keep the lines of both sides"),
        ('{"format": 99}', "Upgrade pytest-llmgen"),
        ('{"format": 2, "sect', "Restore it from version control"),
    ],
    ids=["conflicted", "newer", "damaged"],
)
def test_a_ledger_that_cannot_be_used_says_what_to_do(project, ledger, advice):
    project.write_post_office()
    project.write({LEDGER: ledger})
    before = files_under(project.root)

    run = project.llmgen()

    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert advice in run.output
    assert "Traceback" not in run.output
    assert files_under(project.root) == before


def test_the_next_run_removes_what_a_killed_write_has_left(project):
    project.write_post_office()
    left = f"tests/generated/.test_post_gone.py.{'0' * 32}.partial"
    project.write({left: "def test_ha", "tests/generated/.notes.partial": "mine"})

    assert project.llmgen().code == 0

    assert [path.name for path in (project.root / "tests/generated").glob(".*")] == [".notes.partial"]
