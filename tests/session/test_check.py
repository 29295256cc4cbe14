"""--llmgen-check passes only code that it has seen, and a run says what it cannot write tests for."""

import shlex
import sys

import pytest
from support.project import POSTAGE

BOTH_TESTED = """
    from post.rates import postage, zone


    def test_both():
        assert (postage(10), zone("NL")) == (2, "home")
"""
SCRIPT = """
    import sys

    limit = int(sys.argv[1])
    for grams in range(limit):
        print(grams)
"""


@pytest.fixture
def tested(project, git):
    project.write_post_office()
    project.write({"tests/test_rates.py": BOTH_TESTED, ".gitignore": "__pycache__\nreport.json\n"})
    git("add", ".")
    git("commit", "-m", "Begin")
    return project


def unchecked(run):
    return [line.split(": ")[0].strip() for line in (run.report["error"] or "").split("\n")[1:]]


def test_what_cannot_be_seen_fails_the_check(tested):
    rates = (tested.root / "src/post/rates.py").read_text()
    tested.write(
        {
            "src/post/broken.py": "def oops(:\n",
            "src/post/huge.py": "def big():\n    return 1\n" + "#" * 2_000_000,
            "src/post/my-tool.py": "def tool():\n    return 1\n",
            "src/post/needy.py": "import not_installed_anywhere\n\n\ndef needy():\n    return 1\n",
            "src/post/table.py": SCRIPT,
            "src/post/rates.py": rates + "\nif __name__ == '__main__':\n    print(1)\n    print(2)\n",
        }
    )

    for selection in ([], ["--llmgen-diff=HEAD"]):
        run = tested.llmgen("--llmgen-check", *selection)

        names = ["broken.py", "huge.py", "my-tool.py", "needy.py", "rates.py:13-14", "table.py:3-5"]
        assert (run.code, sorted(unchecked(run))) == (1, [f"src/post/{name}" for name in names])
        assert "no selected function is untested" not in run.output
    assert tested.llmgen("--llmgen-check", "--llmgen-target=post.rates:zone").code == 0


def test_changed_code_outside_functions_must_run(tested, git):
    tested.write({"src/post/broken.py": "def oops(:\n", "src/post/table.py": SCRIPT})
    git("add", ".")
    git("commit", "-m", "Add what no check of a later change is about")
    rates = (tested.root / "src/post/rates.py").read_text()
    ran = "\nLIMIT = 3\nif LIMIT > 5:  # pragma: no cover\n    LIMIT = 5\n"
    start = "if __name__ == '__main__':\n    print(zone('NL'))\n"
    tested.write({"src/post/rates.py": rates + ran + start, "src/post/table.py": f"    # A table.\n{SCRIPT}"})
    assert tested.llmgen("--llmgen-check", "--llmgen-diff=HEAD").code == 0

    tested.write({"src/post/rates.py": rates + ran.replace("# pragma: no cover", "")})
    run = tested.llmgen("--llmgen-check", "--llmgen-diff=HEAD")

    assert (run.code, unchecked(run)) == (1, ["src/post/rates.py:14"])


def test_a_change_that_cov_does_not_measure_fails_the_check(tested):
    tested.write({"src/parcels/__init__.py": POSTAGE})
    options = ("--llmgen-check", "--llmgen-diff=HEAD", "--cov=src/post")

    run = tested.llmgen(*options)

    assert (run.code, unchecked(run)) == (1, ["src/parcels/__init__.py"])
    assert tested.llmgen(*options, "--llmgen-source=src/post").code == 0


def test_a_check_runs_the_test_that_builds_a_name(tested):
    tested.write(
        {
            "src/post/kinds.py": "def price_of_card():\n    return 1\n",
            "tests/test_kinds.py": """
                from post import kinds


                def test_card():
                    assert getattr(kinds, "price_of_" + "card")() == 1
            """,
        }
    )

    assert tested.llmgen("--llmgen-check", "--llmgen-diff=HEAD").code == 0


def test_a_function_on_one_line_must_be_called(tested):
    tested.write(
        {
            "src/post/short.py": "FREE = 0\ndef called(): return 1\ndef only_defined(): return 2\n",
            "src/post/__main__.py": "from post.short import called\n\nraise SystemExit(called())\n",
            "tests/test_short.py": "from post.short import called\n\n\ndef test_it():\n    called()\n",
        }
    )

    run = tested.llmgen("--llmgen-check")

    assert (run.report["untested"], run.report["error"]) == (["post.short:only_defined"], None)


def test_a_script_is_told_what_to_do(project):
    project.write({"pytest.ini": "[pytest]\n", "post/__init__.py": "", "post/table.py": SCRIPT})

    run = project.llmgen()

    assert "no gap" not in run.output
    run.result.stdout.fnmatch_lines(
        ["*outside any function: post/table.py:3-5.", "*Move it into a function*"]
    )
    assert "outside any function" in project.llmgen("--llmgen-target=post/table.py").output


def test_a_hook_in_a_linked_worktree_checks_a_project_in_a_subfolder(project, git, tmp_path):
    project.write(
        {
            ".gitignore": "built.py\n",
            "backend/pytest.ini": "[pytest]\npythonpath = .\n",
            "backend/post/rates.py": POSTAGE,
            "backend/post/old.py": "def untested_long_ago():\n    return 1\n",
            "backend/tests/test_rates.py": BOTH_TESTED,
        }
    )
    git("add", ".")
    git("commit", "-m", "Begin")
    linked = tmp_path / "linked"
    git("worktree", "add", "-b", "feature", str(linked))
    log = tmp_path / "hook.log"
    check = f"{shlex.quote(sys.executable)} -m pytest --llmgen --llmgen-check --llmgen-diff=HEAD"
    hook = project.root / ".git/hooks/pre-commit"
    hook.write_text(
        f"#!/bin/sh\ncd backend\n{check} > {shlex.quote(str(log))} 2>&1\necho exit $? >> '{log}'\n"
    )
    hook.chmod(0o755)
    (linked / "backend/post/built.py").write_text("def ignored():\n    return 1\n")
    rates = linked / "backend/post/rates.py"
    rates.write_text(rates.read_text() + "\n\ndef weigh(parcel):\n    return len(parcel)\n")

    git("commit", "-am", "Weigh parcels", cwd=linked)

    told = log.read_text()
    assert "No test runs 1 selected function.\n  post.rates:weigh\n" in told
    assert told.endswith("exit 1\n")
