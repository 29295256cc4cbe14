"""Which files --llmgen-diff takes for changed."""

import shutil

import pytest

from pytest_llmgen._engine.diff import changes_since

SETTINGS = {
    "diff.noprefix": "true",
    "diff.renames": "copies",
    "diff.external": "false",
    "diff.ignoreSubmodules": "all",
    "diff.orderFile": "no-such-file",
    "diff.submodule": "log",
    "core.quotePath": "true",
    "color.ui": "always",
    "status.showUntrackedFiles": "no",
    "submodule.recurse": "true",
}


def commit(git, folder):
    git("add", "-A", cwd=folder)
    git("commit", "-m", "Go on", cwd=folder)


@pytest.fixture
def nested(project, git):
    """A project with a submodule, which has one of its own."""
    root = project.root
    project.write(
        {"app.py": "a = 1\n", "lib/née.py": "b = 1\n", "lib/deep/c.py": "c = 1\n", "lib/same.py": "s"}
    )
    for folder in (root / "lib/deep", root / "lib"):
        git("init", cwd=folder)
        commit(git, folder)
    commit(git, root)
    git("tag", "base")
    return root


def changes(root):
    return changes_since("base", root, ".py", root.rglob("*.py"))


def test_submodules_are_compared_whatever_git_is_set_to(project, git, nested):
    project.write({"app.py": "a = 2\n", "lib/née.py": "b = 2\n"})
    commit(git, nested / "lib")
    commit(git, nested)
    git("update-index", "--assume-unchanged", "c.py", cwd=nested / "lib/deep")
    project.write({"lib/deep/c.py": "c = 2\n", "lib/new.py": "n = 1\n", "lib/same.py": "s"})
    for folder in (nested, nested / "lib"):
        for name, setting in SETTINGS.items():
            git("config", name, setting, cwd=folder)

    diff = changes(nested)

    expected = {
        "app.py": b"a = 1\n",
        "lib/née.py": b"b = 1\n",
        "lib/deep/c.py": b"c = 1\n",
        "lib/new.py": b"",
    }
    assert (diff.before, diff.deleted, diff.unseen) == (expected, (), {})


def test_an_untracked_repository_is_new(project, git, nested):
    project.write({"vendor/v.py": "v = 1\n"})
    git("init", cwd=nested / "vendor")
    commit(git, nested / "vendor")

    assert changes(nested).before == {"vendor/v.py": b""}


def test_an_ignored_repository_needs_the_reference_too(project, git, nested):
    project.write({"vendor/v.py": "v = 1\n", ".gitignore": "vendor\n"})
    git("init", cwd=nested / "vendor")
    commit(git, nested / "vendor")
    assert list(changes(nested).unseen) == ["vendor"]

    git("tag", "base", cwd=nested / "vendor")
    project.write({"vendor/v.py": "v = 2\n"})

    assert (changes(nested).before, changes(nested).unseen) == ({"vendor/v.py": b"v = 1\n"}, {})


def test_a_submodule_that_cannot_be_compared_is_named(project, git, nested):
    shutil.rmtree(nested / "lib/deep")
    (nested / "lib/deep").mkdir()
    assert changes(nested).unseen == {}

    git("update-index", "--cacheinfo", f"160000,{'1' * 40},deep", cwd=nested / "lib")
    assert "not checked out" in changes(nested).unseen["lib/deep"]

    shutil.rmtree(nested / "lib/.git")
    git("init", cwd=nested / "lib")
    assert "git -C lib fetch" in changes(nested).unseen["lib"]


def test_a_working_tree_that_only_variables_tie_to_its_repository(project, git, tmp_path, monkeypatch):
    project.write({"site/app.py": "a = 1\n"})
    commit(git, project.root)
    git("tag", "base")
    project.write({"site/app.py": "a = 2\n"})
    shutil.move(project.root / ".git", tmp_path / "store")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "store"))
    monkeypatch.setenv("GIT_WORK_TREE", ".")

    assert changes(project.root / "site").before == {"app.py": b"a = 1\n"}
