"""What `make programs` and the tests do on a machine where a program cannot be had."""

import os
import subprocess
import sys

import pytest
from support import fetch_programs, programs


@pytest.mark.parametrize(("ci", "code", "outcome"), [("", 0, pytest.skip), ("true", 1, pytest.fail)])
def test_a_missing_program_skips_with_the_reason_and_fails_under_ci(tmp_path, monkeypatch, ci, code, outcome):
    monkeypatch.setenv("PATH", os.fspath(tmp_path / "nothing"))
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(programs, "FOLDER", tmp_path)

    done = subprocess.run([sys.executable, "-P", fetch_programs.__file__, tmp_path], capture_output=True)

    assert done.returncode == code, done.stderr
    with pytest.raises(outcome.Exception, match="needs newest-jdk: there is no micromamba"):
        programs.fetched("newest-jdk")
    with pytest.raises(outcome.Exception, match="needs chromium: there is no apt-get"):
        programs.find("chromium")
