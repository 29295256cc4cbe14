import pickle
import subprocess

import pytest

from pytest_llmgen._core.secrets import PrivateFiles

FILES = {
    ".gitignore": "*.key\r\ninstance/\r\n.venv/\r\nforced.key\r\n__pycache__/",
    "app/code.py": "",
    "app/new/notes.txt": "",
    "app/new/päß word.key": "",
    "app/__pycache__/code.pyc": "",
    "instance/deep/config.py": "",
    "forced.key": "",
    ".venv/lib/site-packages/library.py": "",
    "vendor/.gitignore": "own.txt",
    "vendor/own.txt": "",
    "vendor/code.py": "",
    ".env": "",
    ".env.production": "",
    "deploy/prod.env": "",
    ".env.example": "",
}
PRIVATE = {
    "app/new/päß word.key",
    "instance/deep/config.py",
    "vendor/own.txt",
    ".env",
    ".env.production",
    "deploy/prod.env",
}


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def lay_out(root):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    git(root / "vendor", "init")


def private(root, start=None):
    files = pickle.loads(pickle.dumps(PrivateFiles(start or root)))
    return {name for name in FILES if root / name in files}


@pytest.mark.parametrize("start", [".", "app"])
def test_ignored_and_dotenv_files_are_private(tmp_path, monkeypatch, start):
    lay_out(tmp_path)
    git(tmp_path, "init")
    git(tmp_path, "add", "--force", "forced.key", ".env", "app/code.py")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "vendor/.git"))  # as in a hook

    assert private(tmp_path, tmp_path / start) == PRIVATE


def test_a_gitignore_counts_without_a_repository(tmp_path):
    lay_out(tmp_path)

    assert private(tmp_path) == PRIVATE | {"forced.key"}


def test_a_project_in_an_ignored_folder_is_judged_by_itself(tmp_path):
    git(tmp_path, "init")
    (tmp_path / ".gitignore").write_text("build/")
    lay_out(tmp_path / "build/demo")

    assert private(tmp_path / "build/demo") == PRIVATE | {"forced.key"}


def test_a_link_to_a_private_file_is_private(tmp_path):
    lay_out(tmp_path)
    (tmp_path / "shortcut").symlink_to(tmp_path / "instance/deep/config.py")

    assert tmp_path / "shortcut" in PrivateFiles(tmp_path)
