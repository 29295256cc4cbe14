"""--llmgen-log. tests/trust searches the log of real runs for secrets."""

import logging
import os
import re

import pytest
from support.project import REPLIES
from support.scripted_server import ScriptedServer

from pytest_llmgen._core.log import log, logging_to

PROJECT_LOGGING = """
    import logging.config

    import pytest

    make_record = logging.getLogRecordFactory()


    def spy(name, *args, **kwargs):
        with open("records.txt", "a") as records:
            print(name, file=records)
        return make_record(name, *args, **kwargs)


    @pytest.fixture(autouse=True)
    def configured():
        logging.config.dictConfig({"version": 1, "disable_existing_loggers": True})
        logging.setLogRecordFactory(spy)
        logging.getLogger("project").error("seen")
        logging.disable()
"""
FAULT = """
    from pytest_llmgen.{module} import {owner}


    def broken(*args, **kwargs):
        note = "a local " + "variable"
        raise RuntimeError("it " + "broke")


    {owner}.{method} = broken
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs/llmgen.log"


def test_values_of_the_environment_are_hidden_whenever_they_were_set(path, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "otter9")
    monkeypatch.setenv("SHOP_HOME", "/srv/the shop")
    with logging_to(path):
        monkeypatch.delenv("SHOP_PASSWORD")
        monkeypatch.setenv("SHOP_MOTTO", "always (open)")
        log.info("%s in %s", "otter9", "/srv/the shop/till.py", exc_info=KeyError("always (open)"))
        log.info("sk-" + "a1B2" * 8)

    lines = path.read_text().splitlines()
    assert lines[1].endswith(" INFO <masked> in ${SHOP_HOME}/till.py")
    assert lines[2] == "    KeyError: '${SHOP_MOTTO}'"
    assert lines[3].endswith(" INFO <masked>")


def test_any_reply_stays_one_record_that_a_terminal_can_show(path):
    with logging_to(path):
        log.info("reply\n%s", "100% é\r\n\x1b[2J\ud800\rkept: no")

    assert path.read_text("utf-8").splitlines()[2:] == ["    100% é", r"    \x1b[2J\ud800\rkept: no"]


def test_no_record_reaches_other_handlers_or_the_terminal(path, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "pytest_llmgen")
    with logging_to(path):
        log.error("with a file")
    log.error("without")

    assert (caplog.records, capsys.readouterr().err) == ([], "")
    assert path.read_text().endswith("with a file\n")


def test_an_earlier_log_is_replaced_but_no_other_file(path):
    for text in ("first run", "second run"):
        with logging_to(path):
            log.info(text)
    assert "first run" not in path.read_text()

    path.write_text("def test_mine(): ...")
    with pytest.raises(OSError, match="no log of pytest-llmgen"), logging_to(path):
        pass
    assert path.read_text() == "def test_mine(): ..."


def test_a_full_disk_is_told_once_and_shows_no_record(path, mocker, capsys):
    with logging_to(path):
        full = OSError(28, "No space left on device")
        mocker.patch.object(log.handlers[0], "stream", **{"write.side_effect": full})
        log.info("one")
        log.info("two")

    assert capsys.readouterr().err == "llmgen: the log ends early: [Errno 28] No space left on device\n"


def test_a_run_is_logged_once_under_xdist_whatever_the_project_does_to_logging(project):
    project.write_post_office("llmgen_log = logs/llmgen.log")
    project.write({"conftest.py": PROJECT_LOGGING + "\n\n    logging.disable()"})
    with ScriptedServer(REPLIES) as server:
        run = project.llmgen("-n1", server=server)

    text = (project.root / "logs/llmgen.log").read_text()
    records = re.findall(r"^\S+ \S+ INFO (.*)", text, re.MULTILINE)
    assert text.startswith("pytest-llmgen log: ") and "\0" not in text
    assert "stage: round 1: public functions (2)" in records
    assert sum(record.startswith("request ") for record in records) == len(server.requests)
    assert "    def test_heavy_letter():" in text
    kept = [record.removeprefix("kept: ") for record in records if record.startswith("kept: ")]
    assert sorted(kept) == sorted(test["nodeid"] for test in run.report["tests"]) != []


def test_a_fault_advises_a_log_and_the_next_run_logs_it(project):
    fault = FAULT.format(module="_python.language", owner="PythonLanguage", method="from_signature")
    project.write_post_office()
    project.write({"conftest.py": PROJECT_LOGGING, "tests/conftest.py": fault})

    assert "run again with --llmgen-log" in project.llmgen(may_fault=True).output
    project.llmgen("--llmgen-log=llmgen.log", "--showlocals", may_fault=True)

    text = (project.root / "llmgen.log").read_text()
    assert f'{os.sep}conftest.py", line 6, in broken' in text and "RuntimeError: it broke" in text
    assert "a local variable" not in text
    assert "pytest_llmgen" not in (project.root / "records.txt").read_text()


@pytest.mark.parametrize("method", ["run", "tell"], ids=["in_the_test_loop", "at_the_end"])
def test_a_fault_that_ends_pytest_is_logged(project, method):
    project.write_post_office()
    fault = FAULT.format(module="_pytest.generation", owner="Generation", method=method)
    project.write({"conftest.py": fault})

    project.llmgen("--llmgen-log=llmgen.log", "--showlocals")

    text = (project.root / "llmgen.log").read_text()
    assert "controller.py" in text and "RuntimeError: it broke" in text
    assert "a local variable" not in text


def test_only_a_fault_of_ours_is_called_one(project):
    project.write_post_office()
    project.write(
        {"conftest.py": FAULT.format(module="_pytest.generation", owner="Generation", method="run")}
    )
    assert "run again with --llmgen-log" in project.llmgen().output

    project.write({"conftest.py": "def pytest_runtest_logstart():\n    raise RuntimeError('theirs')"})
    run = project.llmgen()
    assert run.code == pytest.ExitCode.INTERNAL_ERROR
    assert "--llmgen-log" not in run.output
