"""--llmgen-target, -diff, -review and regressions: the plugin at the terminal."""

import os
import re
import subprocess

import pytest
from support.project import BARE_PYTEST, POSTAGE, REPLIES

RATES = "src/post/rates.py"
INSURANCE = "\n\ndef insurance(value):\n    return value // 10\n"


def planned(run):
    return [target["name"] for target in run.report["targets"]]


def append(path, text):
    path.write_text(path.read_text() + text)


def test_a_target_runs_only_the_tests_that_can_reach_it(project, model):
    project.write_post_office()
    project.write(
        {
            "src/post/counter.py": """
                from post.rates import zone as region


                def label(country):
                    return region(country).upper()
            """,
            "tests/conftest.py": """
                import pytest

                from post.counter import label


                @pytest.fixture
                def dutch_label():
                    return label("NL")
            """,
            "tests/test_counter.py": """
                def test_through_a_fixture(dutch_label):
                    assert dutch_label == "HOME"


                def test_unrelated():
                    assert False
            """,
        }
    )

    run = project.llmgen(*model.flags, "--llmgen-target=zone")

    assert (run.code, run.outcomes) == (0, {"passed": 2, "deselected": 2})
    assert model.asked == {"post.rates:zone"}
    assert (run.report["coverage"]["before"], run.report["coverage"]["after"]) == (60, 100)
    assert run.report["notes"] == ["2 tests of yours did not run: they cannot reach the selected code."]


@pytest.mark.parametrize(
    ("ini", "options"),
    [("llmgen_target = zone", []), ("", ["--llmgen-target=zone", "--cov=src"])],
    ids=["target in the ini file", "under --cov"],
)
def test_the_whole_suite_runs_where_it_is_expected_to(project, ini, options):
    project.write_post_office(ini)

    run = project.llmgen("--llmgen-dry-run", *options)

    assert (run.outcomes, planned(run)) == ({"passed": 1}, ["post.rates:zone"])


def test_a_diff_holds_new_and_edited_functions_but_no_move_or_comment(project, git):
    project.write_post_office()
    project.write({"src/post/old.py": POSTAGE, "src/post/loose.py": POSTAGE, "src/post/kept.py": POSTAGE})
    git("add", ".")
    git("commit", "-m", "Begin")
    git("switch", "-c", "feature")
    git("mv", "src/post/old.py", "src/post/renamed.py")
    append(project.root / "src/post/renamed.py", INSURANCE)
    git("commit", "-am", "Rename")
    git("switch", "main")
    append(project.root / "src/post/kept.py", INSURANCE)
    git("commit", "-am", "Go on without the branch")
    git("switch", "feature")
    (project.root / "src/post/loose.py").rename(project.root / "src/post/moved.py")
    project.write(
        {
            RATES: POSTAGE.replace('"abroad"', '"world"').replace("return 2", "return 2  # cheap"),
            "src/post/née.py": "def weigh(parcel):\n    return len(parcel)\n",
        }
    )

    run = project.llmgen("--llmgen-diff=main", "--llmgen-dry-run")

    assert planned(run) == ["post.née:weigh", "post.rates:zone", "post.renamed:insurance"]
    assert (run.code, run.outcomes) == (0, {"deselected": 1})


def test_a_diff_without_changes_runs_nothing_and_passes(project, git, model):
    project.write_post_office()
    git("add", ".")
    git("commit", "-m", "Begin")

    run = project.llmgen(*model.flags, "--llmgen-diff=HEAD")

    assert (run.code, run.outcomes, model.requests) == (0, {"deselected": 1}, [])


def test_a_shallow_clone_is_told_what_to_fetch(project, git, tmp_path, monkeypatch):
    project.write_post_office()
    git("add", ".")
    git("commit", "-m", "Begin")
    git("switch", "-c", "feature")
    append(project.root / RATES, INSURANCE)
    git("commit", "-am", "Insure")
    git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")

    refused = project.llmgen("--llmgen-diff=origin/main", "--llmgen-dry-run")
    assert refused.code == pytest.ExitCode.USAGE_ERROR
    git(*re.search(r"run `git (fetch .+?)`", refused.output)[1].split(), cwd=tmp_path / "clone")

    assert planned(project.llmgen("--llmgen-diff=origin/main", "--llmgen-dry-run")) == [
        "post.rates:insurance"
    ]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_review_keeps_and_drops_and_remembers(project, model):
    project.write_post_office()
    ours, theirs = os.openpty()
    command = [*BARE_PYTEST, "--llmgen", "--llmgen-review", "--color=no", *model.flags]
    shown, answers = "", ["what?", "n", "y"]
    with (
        subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process,
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        asked = 0
        while chunk := read_or_nothing(screen):
            shown += chunk.decode(errors="replace")
            if shown.count("Keep it?") > asked:
                os.write(ours, f"{answers[min(asked, 2)]}\n".encode())
                asked += 1

    assert process.returncode == 0, shown
    assert "tests post.rates:postage; adds 2 lines and branches" in shown
    assert "assert postage(500) == 5" in shown
    written = project.generated()["test_post_rates.py"]
    assert (b"postage(" in written, b"zone(" in written) == (False, True)

    again = project.llmgen(*model.flags, "--llmgen-rounds=2")
    assert (again.report["tests"], again.report["targets"][0]["status"]) == ([], "skipped")


def read_or_nothing(screen):
    try:
        return screen.read(4096)
    except OSError:  # how Linux says that the other end is closed
        return b""


def test_a_failing_generated_test_is_a_regression_and_a_removed_function_leaves_orphans(project, model):
    project.write_post_office()
    model.answer(REPLIES)
    project.llmgen(*model.flags)
    files = project.generated()
    project.write({RATES: POSTAGE.replace("return 5", "return 6")})

    changed = project.llmgen(*model.flags)

    assert changed.code == 1
    assert [nodeid.partition("::")[0] for nodeid in changed.report["regressions"]] == [
        "tests/generated/test_post_rates.py"
    ]
    assert "Regression: 1 generated test failed" in changed.output
    assert project.generated()["test_post_rates.py"] == files["test_post_rates.py"]

    project.write({RATES: POSTAGE.partition("def zone")[0]})
    broken = project.llmgen(*model.flags)
    assert broken.code == pytest.ExitCode.INTERRUPTED
    assert broken.report["orphans"]

    pruned = project.llmgen("--llmgen-prune", "-n2")
    assert (pruned.code, pruned.outcomes) == (0, {"passed": 2})
    assert pruned.report["pruned"] == broken.report["orphans"]
