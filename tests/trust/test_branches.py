"""Real runs on several branches, which are then merged."""

import pytest
from support.branches import Repository, unpack

OUT = "tests/generated"
DOUBLE = "\n\ndef double(number: int) -> int:\n    return number * 2\n"


def append(project, name, text):
    with (project.root / name).open("a") as file:
        file.write(text)


def change(project, name, old, new):
    path = project.root / name
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


@pytest.mark.parametrize(("base", "how"), [("no ledger", "merge"), ("format 1", "rebase")])
def test_two_branches_merge_and_the_tests_of_both_are_refreshed(project, base, how):
    repository = Repository(project.root, crlf=base == "format 1")
    unpack("base", project.root)
    if base == "no ledger":
        for path in (project.root / OUT).iterdir():
            path.unlink()
    else:
        # The runs on both branches notice that a test is gone and a finding settled, in both modules.
        change(project, f"{OUT}/test_shop_stock.py", "def test_spare", "def was_spare")
        change(project, "shop/fees.py", "* 19", "* 21")
    repository.commit()
    repository.check_out_anew()
    for module in ("fees", "stock"):
        repository.branch(module)
        append(project, f"shop/{module}.py", DOUBLE)
        assert project.llmgen(f"--llmgen-target=shop.{module}:double").report["tests"]
        repository.commit()

    assert repository.join("fees", how) == []

    for module in ("fees", "stock"):
        change(project, f"shop/{module}.py", "number * 2", "number * 3")
    run = project.llmgen("--llmgen-refresh")
    assert (run.code, len(run.report["refreshed"]), run.report["problems"]) == (0, 2, [])


def test_a_branch_of_the_old_release_is_merged_later(project):
    repository = Repository(project.root)
    unpack("base", project.root)
    repository.commit()
    repository.branch("old")
    unpack("later", project.root)
    repository.commit()
    repository.git("switch", "main")
    change(project, "shop/fees.py", "return 40", "return 45")
    assert len(project.llmgen("--llmgen-refresh").report["refreshed"]) == 1
    repository.commit()

    assert repository.join("old") == []

    change(project, "shop/fees.py", "return 45", "return 50")
    assert "Regression: 1 generated test failed" in project.llmgen("--llmgen-dry-run").output
    change(project, "shop/stock.py", "boxes + 3", "boxes + 4")
    change(project, "shop/post.py", "+ 1", "+ 2")
    run = project.llmgen("--llmgen-refresh")
    assert (run.code, len(run.report["refreshed"]), run.report["problems"]) == (0, 3, [])
    report = project.llmgen("--llmgen-dry-run").report
    assert [finding["target"] for finding in report["findings"]] == ["shop.fees:tax"]
    reasons = {target["name"]: target["reason"] for target in report["targets"]}
    assert reasons["shop.fees:label"] == "you deleted its generated test"


def test_refresh_names_the_tests_that_one_side_of_the_ledger_does_not_describe(project):
    unpack("base", project.root)
    unpack("later", project.root)
    tests = {path: path.read_bytes() for path in project.root.rglob("*.py")}
    unpack("base", project.root)
    for path, content in tests.items():
        path.write_bytes(content)
    append(project, f"{OUT}/test_shop_fees.py", "\n\ndef make_order():\n    return 1\n")
    project.write({f"{OUT}/test_mine.py": "def test_mine():\n    pass\n"})

    run = project.llmgen("--llmgen-refresh")

    assert [(each["path"], each["message"]) for each in run.report["problems"]] == [
        (
            f"{OUT}/test_shop_post.py",
            "not refreshed, since not in the ledger (did a merge drop lines?): test_stamps",
        ),
        (f"{OUT}/test_shop_stock.py", "not refreshed, since changed by an edit or a merge: test_spare"),
    ]
    assert "drop lines?): test_stamps" in run.output


def test_a_run_that_its_budget_stops_leaves_the_files_of_other_modules_alone(project):
    unpack("base", project.root)
    for path in (project.root / OUT).iterdir():
        path.unlink()

    run = project.llmgen("--llmgen-max-tests=1")

    (test,) = run.report["tests"]
    assert {target["status"] for target in run.report["targets"] if "stock" in target["name"]} == {"stopped"}
    module = test["target"].partition(":")[0]
    assert [path.stem for path in (project.root / OUT / "llmgen-ledger").iterdir()] == [module]
