import os
import subprocess
import sys

from pytest_llmgen._core.files import write_atomically

DIES_WHILE_WRITING = """
import os, pathlib, sys
from pytest_llmgen._core.files import write_atomically
os.fsync = lambda descriptor: os._exit(9)
write_atomically(pathlib.Path(sys.argv[1]), b"new")
"""


def test_a_killed_write_keeps_the_old_file_and_the_next_clears_up(tmp_path):
    path = tmp_path / "test_[a].py"
    path.write_bytes(b"old")
    assert subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, path]).returncode == 9
    assert (path.read_bytes(), len(os.listdir(tmp_path))) == (b"old", 2)

    write_atomically(path, b"newer")

    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"newer", [path.name])


def test_overlapping_writes_both_succeed(tmp_path, monkeypatch):
    path = tmp_path / "reply.json"

    def overtake(descriptor):
        monkeypatch.undo()
        write_atomically(path, b"second")

    monkeypatch.setattr(os, "fsync", overtake)
    write_atomically(path, b"first")

    assert path.read_bytes() in (b"first", b"second")
    assert os.listdir(tmp_path) == [path.name]
