import json

from hypothesis import given
from report.samples import awkward_text, full_report, seeded
from support.project import Project

from pytest_llmgen._report.as_markdown import render_markdown
from pytest_llmgen._report.pull_request import comment


def write(folder, text, report):
    tests = [
        {"nodeid": f"t{n}{text}", "verdict": each, "reason": text}
        for n, each in enumerate(["proved", "fails"])
    ]
    survivors = [{"path": "a.py", "line": line, "before": f"b{line}{text}", "after": text} for line in (3, 4)]
    (folder / "report.md").write_text(report, "utf-8")
    (folder / "prove.json").write_text(json.dumps({"tests": tests}))
    mutants = {"survivors": survivors, "undecided": [{"path": "a.py", "line": 5}], "not_run": 0}
    (folder / "mutants.json").write_text(json.dumps(mutants))


def test_what_needs_a_look_comes_first_and_only_changed_lines_count(tmp_path):
    write(tmp_path, "", render_markdown(full_report()))

    text = comment(tmp_path, {("a.py", 4)})

    parts = ["### Behaviour", "1 fails, 1 proved", "**fails** `t1`", "**proved** `t0`", "`b4`", "### Results"]
    assert sorted(parts, key=text.index) == parts
    assert "b3" not in text
    assert "Undecided" not in text


def test_an_undecided_mutant_does_not_pass_for_a_killed_one(tmp_path):
    write(tmp_path, "", render_markdown(full_report()))

    assert "None is known to survive.\n\nUndecided: 1 mutant " in comment(tmp_path, {("a.py", 5)})


def test_a_run_that_left_nothing_still_has_a_comment(tmp_path):
    Project(tmp_path).write({"prove.json": ""})

    text = comment(tmp_path, set())

    assert text.startswith("## llmgen: the run failed")
    assert text.count("gave no answer") == 2


@seeded
@given(text=awkward_text)
def test_it_fits_a_comment_whatever_the_tests_say(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("reports")
    write(folder, text * 300, "## llmgen: long\n\n" + "x" * 64_500)

    assert len(comment(folder, {("a.py", 3)}).encode()) <= 65_000
