import os

import pytest
from support import lean, programs
from support.project import Project


def pytest_configure():
    os.environ.update(programs.environment())


@pytest.fixture
def project(pytester, monkeypatch, request):
    """An empty project, in an environment that names no model and holds no key."""
    for name in list(os.environ):
        if name.startswith(("LLMGEN_", "COVERAGE_", "PYTEST_XDIST_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "160")
    monkeypatch.setenv("PYTEST_ADDOPTS", lean.unused_plugins(request.path))
    return Project(pytester.path, plain_client=lean.can_use_plain_client(request.path))
