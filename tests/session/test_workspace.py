"""`llmgen gaps` and `mutants`, and the open project behind the commands."""

import json
import random
import subprocess
import sysconfig
from pathlib import Path

from support.runs import files_under, written_tests

from pytest_llmgen._workspace.workspace import Workspace

LLMGEN = (str(Path(sysconfig.get_path("scripts"), "llmgen")),)
NEW_TEST = """
    from post.rates import postage


    def test_heavy(price):
        assert (postage(500) - 0, price) == (5, 5)
"""
FIXTURE = """
    import pytest


    @pytest.fixture
    def price():
        return 5
"""


def answer(project, *arguments):
    run = project.pytest(*arguments, "--json", command=LLMGEN)
    return run.code, json.loads(str(run.result.stdout))


def test_gaps_go_down_to_lines_and_branches(project):
    project.write_post_office(ini="llmgen_report = unwanted.json")
    project.write({"conftest.py": "print('noise')"})
    before = files_under(project.root)

    code, found = answer(project, "gaps", "-s")
    text = project.pytest("gaps", "-p", "no:randomly", "postage", command=LLMGEN).result.stdout.lines

    assert (code, found["format"]) == (0, 1)
    assert [(gap["target"], gap["path"], gap["lines"], gap["branches"]) for gap in found["gaps"]] == [
        ("post.rates:postage", "src/post/rates.py", [3], [[2, 3]]),
        ("post.rates:zone", "src/post/rates.py", [8, 9, 10], [[8, 9], [8, 10]]),
    ]
    assert text[0] == "src/post/rates.py:1: postage: lines 3"
    assert files_under(project.root) == before


def test_each_survivor_is_a_small_diff(project):
    project.write_post_office()

    code, found = answer(project, "mutants")

    assert (code, found["killed"]) == (0, 2)
    assert [(each["target"], each["line"], each["before"], each["after"]) for each in found["survivors"]] == [
        ("post.rates:postage", 2, "if grams > 100:", "if grams >= 100:"),
        ("post.rates:postage", 2, "if grams > 100:", "if grams > 101:"),
    ]


def test_a_mutant_that_a_test_outside_a_trial_may_kill_is_no_survivor(project):
    project.write(
        {
            "sizes.py": """
                def is_big(size):
                    return size > 10

                def is_small(size):
                    return size < 3
            """,
            "test_sizes.py": """
                import subprocess
                import sys

                from sizes import is_big, is_small

                def test_far_from_the_limits():
                    assert (is_big(50), is_small(0)) == (True, True)

                def test_in_a_child():
                    code = "from sizes import is_big; assert (is_big(10), is_big(11)) == (False, True)"
                    subprocess.run([sys.executable, "-c", code], check=True)
            """,
        }
    )

    _, found = answer(project, "mutants")

    assert found["unusable_tests"] == ["test_sizes.py::test_in_a_child"]
    assert {each["target"] for each in found["undecided"]} == {"sizes:is_big"}
    assert {each["target"] for each in found["survivors"]} == {"sizes:is_small"}


def test_a_mutant_that_a_filled_cache_hides_is_no_survivor(project):
    project.write(
        {
            "units.py": """
                _TABLE = None

                def _build():
                    return {"dozen": 12}

                def amount(unit):
                    global _TABLE
                    if _TABLE is None:
                        _TABLE = _build()
                    return _TABLE[unit]

                def is_many(count):
                    return count > 10
            """,
            "test_units.py": """
                from units import amount, is_many

                def test_a_dozen():
                    assert (amount("dozen"), is_many(50)) == (12, True)
            """,
        }
    )

    _, found = answer(project, "mutants")

    assert {each["target"] for each in found["undecided"]} == {"units:_build", "units:amount"}
    assert {each["target"] for each in found["survivors"]} == {"units:is_many"}


def test_a_mutant_that_cannot_be_put_in_place_is_not_killed(project):
    project.write(
        {
            "steps.py": """
                import types

                def compiled(function):
                    code = function.__code__
                    return lambda *arguments: types.FunctionType(code, {})(*arguments)

                @compiled
                def following(number):
                    return number + 1
            """,
            "test_steps.py": """
                from steps import following

                def test_it_checks_nothing():
                    following(1)
            """,
        }
    )

    _, found = answer(project, "mutants", "following")

    assert found["not_run"] > 0
    assert found["killed"] == 0


def test_a_closure_takes_a_mutant_that_no_longer_uses_one_of_its_variables(project):
    project.write(
        {
            "orders.py": """
                def sorter(backwards):
                    def run(items):
                        return sorted(items, reverse=backwards)
                    return run

                descending = sorter(True)
            """,
            "test_orders.py": """
                from orders import descending

                def test_descending():
                    assert descending([1, 2]) == [2, 1]
            """,
        }
    )

    _, found = answer(project, "mutants")

    assert (found["killed"], found["survivors"]) == (3, [])


def test_the_time_that_tracing_adds_does_not_count_against_a_test(project):
    project.write(
        {
            # On any machine, it passes the limit of a second only while its lines are traced.
            "sums.py": """
                import sys
                import time

                def total(count):
                    result = 0
                    for number in range(count):
                        result += number
                    end = time.process_time() + (1.5 if is_traced() else 0.1)
                    while time.process_time() < end:
                        pass
                    return result

                def is_traced():
                    return sys.gettrace() is not None
            """,
            "test_sums.py": """
                from sums import total

                def test_many():
                    assert total(120_000) == 7_199_940_000
            """,
        }
    )

    _, found = answer(project, "prove", "test_sums.py", "--llmgen-trial-seconds=1", "--llmgen-skip=mutate")

    assert [each["verdict"] for each in found["tests"]] == ["proved"]


def test_a_guard_survives_unless_a_test_is_turned_away_by_it(project):
    project.write(
        {
            "doors.py": """
                def keyed(door):
                    return lambda key: door(key) if key else "locked"

                @keyed
                def front(key):
                    return "open"

                @keyed
                def back(key):
                    return "open"
            """,
            "test_doors.py": """
                from doors import back, front

                def test_doors():
                    assert (front(None), back("key")) == ("locked", "open")
            """,
        }
    )

    _, found = answer(project, "mutants", "front", "back")

    assert found["killed"] == 2
    assert [(each["target"], each["before"], each["after"]) for each in found["survivors"]] == [
        ("doors:back", "@keyed", "")
    ]


def test_a_diff_proves_only_the_tests_that_were_added_or_changed(project):
    project.write_post_office()
    for step in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m start"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)
    with (project.root / "tests/test_rates.py").open("a") as file:
        file.write("\n\n# A comment.\ndef test_heavy():\n    assert postage(500) == 5\n")

    code, found = answer(project, "prove", "--diff", "HEAD", "--llmgen-log", "run.log")

    assert code == 0
    assert "proved: tests/test_rates.py::test_heavy" in (project.root / "run.log").read_text()
    assert [(test["nodeid"], test["verdict"]) for test in found["tests"]] == [
        ("tests/test_rates.py::test_heavy", "proved")
    ]


def test_an_open_workspace_generates_from_the_code_as_it_is_now(project, model):
    project.write_post_office()
    # A plugin of the project's own must not be kept loaded either.
    with Workspace(project.root, model.flags) as workspace:
        assert len(workspace.gaps().survey.targets) == 2
        source = project.root / "src/post/rates.py"
        source.write_text(source.read_text().replace("return 5", "return 6"))

        report = workspace.generate(["postage"])

        assert [test["target"] for test in report["tests"]] == ["post.rates:postage"]
        assert "postage(500) == 6" in written_tests(project)
        assert [target.name for target in workspace.gaps().survey.targets] == ["post.rates:zone"]


def test_a_commit_changes_the_gaps_of_a_diff_though_no_file_changes(project, git):
    project.write_post_office()
    git("commit", "--allow-empty", "-m", "start")

    with Workspace(project.root) as workspace:
        first = workspace.gaps(diff="HEAD")
        assert len(first.survey.targets) == 2
        assert workspace.gaps(diff="HEAD") is first
        git("add", ".")
        git("commit", "-m", "rates")
        assert workspace.gaps(diff="HEAD").survey.targets == ()


def test_each_answer_of_an_open_workspace_equals_a_cold_runs(project):
    chance = random.Random(7)
    # pytest warns of a plugin that was imported before it began, as one could be for speed.
    project.write_post_office(ini="filterwarnings = error")
    project.write({"tests/conftest.py": FIXTURE, "tests/test_new.py": NEW_TEST})

    def verdicts(workspace):
        return workspace.prove(["tests/test_new.py"])

    def gaps(workspace):
        return workspace.gaps(["postage"]).survey

    # Each keeps the size of its file, and changes the answer to its question.
    edits = [
        ("src/post/rates.py", "return 5", f"return {chance.randrange(6, 10)}", verdicts),
        ("tests/conftest.py", "return 5", f"return {chance.randrange(1, 5)}", verdicts),
        ("tests/test_new.py", "- 0", f"- {chance.randrange(1, 10)}", verdicts),
        ("tests/test_rates.py", "(10) ", f"({chance.randrange(101, 999)})", gaps),
    ]
    with Workspace(project.root) as warm:
        for name, old, new, question in chance.sample(edits, len(edits)):
            before, file = question(warm), project.root / name
            file.write_text(file.read_text().replace(old, new))
            with Workspace(project.root, lasting=False) as cold:
                assert before != question(warm) == question(cold), name


def test_a_test_that_has_joined_the_suite_counts_without_a_run_of_the_others(project, tmp_path):
    project.write_post_office()
    runs = tmp_path / "runs"
    counts = f"def test_counts():\n    open({str(runs)!r}, 'a').write('.')"
    test = "from post.rates import *\ndef test_it():\n    assert {}"
    project.write({"tests/test_counts.py": counts})

    with Workspace(project.root) as workspace:
        workspace.gaps()
        project.write({"tests/test_a.py": test.format("zone('NL') == 'home'")})
        project.write({"tests/test_b.py": test.format("zone('FR') == 'abroad'")})
        (judgement,) = workspace.prove(["tests/test_b.py"])

    assert (judgement.new_lines, judgement.new_branches) == (
        ("src/post/rates.py:10",),
        ("src/post/rates.py:8>10",),
    )
    assert runs.read_text() == "."


def test_what_one_mutant_leaves_behind_decides_nothing_about_the_next(project):
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\n",
            "audit.py": """
                SEEN = []


                def note(loud):
                    if loud:
                        SEEN.append(loud)


                def count():
                    return len(SEEN)
            """,
            "tests/test_audit.py": """
                from audit import count, note


                def test_count():
                    assert count() == 0


                def test_note():
                    assert note(False) is None
            """,
        }
    )

    _, found = answer(project, "mutants")

    assert (found["killed"], [each["after"] for each in found["survivors"]]) == (1, ["if not loud:"])
