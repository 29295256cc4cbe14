"""Where tests find the programs that `make programs` has fetched, and what a test does without one."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "build/programs"


def environment():
    """The variables that put the clone's programs before the machine's."""
    path = [str(FOLDER / "bin"), os.environ.get("PATH", os.defpath)]
    variables = {"PATH": os.pathsep.join(path)}
    if (FOLDER / "jdk/home").exists():
        variables["JAVA_HOME"] = str((FOLDER / "jdk/home").resolve())
    if library := next(FOLDER.glob("libatomic/**/libatomic.so.1"), None):
        folders = [str(library.parent), os.environ.get("LD_LIBRARY_PATH")]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    return variables


def search_path():
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])


def unavailable(reason):
    """CI has everything, so a skip there would hide a broken set-up."""
    __tracebackhide__ = True
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def fetched(name):
    """The folder of one step of fetch_programs.py."""
    __tracebackhide__ = True
    if not (FOLDER / f"{name}.done").exists():
        _missing(name)
    return FOLDER / name


def find(name, *other_names):
    __tracebackhide__ = True
    for each in (name, *other_names):
        if path := shutil.which(each, path=search_path()):
            return path
    return _missing(name)


def _missing(name):
    __tracebackhide__ = True
    note = FOLDER / f"{name}.failed"
    reason = note.read_text(encoding="utf-8") if note.exists() else "run `make programs`"
    unavailable(f"needs {name}: {reason}")
