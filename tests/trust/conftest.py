import pytest
from support.runs import processes_in, wait_until


@pytest.fixture(autouse=True)
def nothing_is_left_behind(request, tmp_path_factory, monkeypatch):
    """However a test's runs end, no process of theirs lives on, and their temporary folders are gone."""
    if "project" not in request.fixturenames:
        yield
        return
    root = request.getfixturevalue("project").root
    temporary = tmp_path_factory.mktemp("temporary")
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(temporary))
    yield
    wait_until(lambda: not processes_in(root), 60)
    assert processes_in(root) == []
    assert [path.name for path in temporary.iterdir() if not path.name.startswith("pytest-of-")] == []
