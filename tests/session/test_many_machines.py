"""Generating on xdist workers."""

import re
import shutil
import sys

import pytest
from support import machines, programs
from support.project import BARE_PYTEST, LIGHT_LETTER_TEST, POSTAGE

FIRST_WORKER_WITH_A_REPLY_DIES = """
    import os


    def pytest_configure(config):
        if hasattr(config, "workerinput"):
            from pytest_llmgen._python.language import PythonLanguage

            from_reply = PythonLanguage.from_reply

            def die_once(*arguments):
                try:
                    os.mkdir({marker!r})
                except FileExistsError:
                    return from_reply(*arguments)
                os._exit(1)

            PythonLanguage.from_reply = die_once
"""


@pytest.fixture(scope="module")
def namespaces():
    if sys.platform != "linux":
        pytest.skip("needs Linux's network namespaces")
    programs.find("unshare")
    programs.find("ip")
    if refusal := machines.refusal():
        programs.unavailable(f"needs network namespaces: {refusal}")


def checkouts(project, folder):
    return [shutil.copytree(project.root, folder / name) for name in ("first", "elsewhere/second")]


def shares(run):
    note = next((note for note in run.report["notes"] if note.startswith("Pieces of work")), "")
    return {name: int(count) for name, count in re.findall(r"(gw\d) (\d+)", note)}


def losses(run):
    return [note for note in run.report["notes"] if note.startswith("Others took over")]


@pytest.mark.usefixtures("namespaces")
def test_socket_workers_with_their_own_checkouts_give_the_same_files_as_one_process(project, model, tmp_path):
    # A flat layout, since xdist's copy of pytest then lies among the source.
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\n",
            "post/__init__.py": "",
            "post/rates.py": POSTAGE,
            "post/freight.py": POSTAGE.replace("(grams)", "(grams: int)").replace("100", "9000"),
            "tests/test_rates.py": LIGHT_LETTER_TEST,
        }
    )
    with_every_step = model.flags[:2]
    folders = checkouts(project, tmp_path)
    alone = project.llmgen(*with_every_step)
    files = project.generated()
    for folder in ("tests/generated", ".llmgen_cache"):
        shutil.rmtree(project.root / folder)

    spread = project.llmgen(*with_every_step, command=machines.command(folders, BARE_PYTEST))

    assert (spread.code, spread.outcomes) == (0, alone.outcomes)
    assert {"test_post_rates.py", "test_post_freight.py"} < set(files)
    assert project.generated() == files
    assert spread.report["coverage"] == alone.report["coverage"]
    assert (set(shares(spread)), losses(spread)) == ({"gw0", "gw1"}, [])
    assert not any((folder / "tests/generated").exists() for folder in folders)


@pytest.mark.usefixtures("namespaces")
def test_neither_a_death_nor_another_version_of_the_source_costs_a_test(project, model, tmp_path):
    project.write_post_office()
    project.write({"tests/conftest.py": FIRST_WORKER_WITH_A_REPLY_DIES.format(marker=str(tmp_path / "died"))})
    folders = checkouts(project, tmp_path)
    project.write({folders[1] / "src/post/rates.py": POSTAGE.replace("return 5", "return 6")})

    run = project.llmgen(*model.flags, command=machines.command(folders, BARE_PYTEST))

    assert (run.code, run.outcomes, run.report["coverage"]["after"]) == (0, {"passed": 4}, 100)
    assert ["it died" in losses(run)[0], "is not the controller's" in losses(run)[1]] == [True, True]


def test_the_other_worker_takes_over_from_one_that_dies(project, model, tmp_path):
    project.write_post_office()
    project.write({"tests/conftest.py": FIRST_WORKER_WITH_A_REPLY_DIES.format(marker=str(tmp_path / "died"))})

    run = project.llmgen(*model.flags, "-n2", "--llmgen-target=zone")

    assert (run.code, run.outcomes, run.report["coverage"]["after"]) == (0, {"passed": 2}, 100)
    assert len(losses(run)) == 1
    assert "1 test of yours did not run" in run.output
