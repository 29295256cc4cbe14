import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.samples import seeded

from pytest_llmgen._report.as_patch import render_patch, snapshot
from pytest_llmgen._report.record import Report

NAMES = [
    "test_a.py",
    "__init__.py",
    "test b.py",
    "tést_界.py",
    'q"\\\t.py',
    "a/BTest.java",
    "llmgen-ledger.json",
    "llmgen-ledger/a.b-c.ndjson",
]
LINES = [
    b"x = 1\n",
    b"\n",
    b"y\r\n",
    b"\r",
    b"\x0c",
    b"\xff\n",
    b"end",
    b"-- a\n",
    b"++ b\n",
    b"@@\n",
    b"\\ No\n",
]
folders = st.dictionaries(st.sampled_from(NAMES), st.lists(st.sampled_from(LINES), max_size=12).map(b"".join))


def fill(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def patch_between(root, before, after):
    """Leaves the folder as it was before."""
    out = root / "tests/generated"
    fill(out, before)
    report = Report(root, "none", False, outs=(out,), originals=snapshot(out))
    fill(out, after)
    patch = render_patch(report)
    fill(out, before)
    return patch


def files_after_applying(patch, root, cwd):
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=cwd, check=True)
    out = root / "tests/generated"
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


@seeded
@given(folders, folders)
def test_git_turns_the_old_files_into_the_new_ones(before, after):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        patch = patch_between(root, before, after)

        assert (files_after_applying(patch, root, root) if patch else before) == after


@pytest.mark.parametrize("cwd", [".", "services/shop"])
def test_a_project_inside_a_larger_repository(tmp_path, cwd):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    root, after = tmp_path / "services/shop", {"test_a.py": b"new\n", "test_b.py": b"b\n"}
    patch = patch_between(root, {"test_a.py": b"old\n"}, after)

    assert files_after_applying(patch, root, tmp_path / cwd) == after


def test_what_else_appears_in_the_folder_is_left_out(tmp_path):
    litter = {"__pycache__/test_a.pyc": b"\0", "report.json": b"{}", ".venv/site.py": b"x\n"}

    assert patch_between(tmp_path, {"test_a.py": b"a\n"}, {"test_a.py": b"a\n"} | litter) == b""
