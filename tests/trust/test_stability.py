"""Whatever the model proposes, what is kept passes elsewhere and later, and beside the user's suite."""

import datetime

import pytest
from support.runs import reply
from support.scripted_server import ScriptedServer

SOURCE = """
    import datetime
    import locale
    import os
    import random
    import tempfile
    import time

    REGISTRY = []


    def year():
        return datetime.date.today().year


    def hour(stamp):
        return time.localtime(stamp).tm_hour


    def in_hash_order(text):
        return "".join(set(text))


    def draw(limit):
        return random.randrange(limit)


    def encoding():
        return locale.setlocale(locale.LC_CTYPE)


    def beside(name):
        return os.path.abspath(name)


    def spool(name):
        return os.path.join(tempfile.gettempdir(), name)


    def neighbours():
        return sorted(os.listdir())


    def register(name):
        REGISTRY.append(name)
        return len(REGISTRY)


    def double(number):
        return 2 * number
"""
UNSTABLE = {
    "clock": f"year() == {datetime.date.today().year}",
    "zone": "hour(0) == 0",
    "hash_seed": "in_hash_order('abcdefgh') == 'abcdefgh'",
    "random_seed": "draw(10**9) == 4",
    "locale": "encoding() == 'a guess'",
    "folder": "beside('a') == 'a guess'",
    "temp_folder": "spool('a') == 'a guess'",
    "working_folder": "neighbours() == ['a guess']",
    "leak": "register('a') == 1",
}
ELSEWHERE = """
    import random
    import time

    import time_machine

    random.seed(77)
    time_machine.travel(time.time() + 1000 * 86400).start()


    def pytest_collection_modifyitems(items):
        items.reverse()
"""


@pytest.mark.parametrize("fork", [True, False], ids=["fork", "no_fork"])
def test_kept_tests_pass_at_another_time_and_place(project, monkeypatch, tmp_path, fork):
    project.write(
        {
            "here/pytest.ini": "[pytest]\npythonpath = .",
            "here/moods.py": SOURCE,
            "here/tests/test_zero.py": "import moods\ndef test_registry():\n    assert not moods.REGISTRY",
        }
    )
    tests = [f"def test_{name}():\n    assert {check}" for name, check in UNSTABLE.items()]
    text = reply(*tests, "def test_double():\n    assert double(4) == 8")
    monkeypatch.setenv("LLMGEN_NO_FORK", "" if fork else "1")
    monkeypatch.chdir("here")
    with ScriptedServer(lambda _: text if len(server.requests) == 1 else "No more.") as server:
        run = project.llmgen("--llmgen-rounds=1", server=server)

    assert run.code == 0
    assert "moods:double" in [test["target"] for test in run.report["tests"]]
    assert run.report["withdrawn"] == []

    monkeypatch.chdir(project.root)
    (project.root / "here").rename(project.root / "there")
    project.write({"there/conftest.py": ELSEWHERE, "newcomer.txt": ""})
    for name, value in {"TZ": "XXX-7", "LC_ALL": "POSIX", "PYTHONHASHSEED": "77", "TMPDIR": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    again = project.pytest("-p", "no:llmgen", "there")
    assert (again.code, again.outcomes) == (0, run.outcomes)


def test_the_order_of_a_folders_files_is_not_recorded(project):
    source = "import os\n\ndef names(folder):\n    return [entry.name for entry in os.scandir(folder)]\n"
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "moods.py": source})
    files = (
        "def test_{0}(tmp_path):\n    (tmp_path / 'a').touch()\n    (tmp_path / 'b').touch()\n    assert {1}"
    )
    checks = {"ab": "names(tmp_path) == ['a', 'b']", "ba": "names(tmp_path) == ['b', 'a']"}
    with ScriptedServer(
        {"moods:names": [reply(*(files.format(*check) for check in checks.items()))]}
    ) as server:
        run = project.llmgen("--llmgen-rounds=1", "--llmgen-skip=seeds", server=server)

    assert run.report["tests"] == run.report["disputes"] == []
    assert "unstable" in [each["reason"] for each in run.report["rejections"]]


def test_settings_that_were_built_from_this_users_environment_are_not_recorded(project, monkeypatch):
    source = """
        import os

        from pydantic_settings import BaseSettings

        class Settings(BaseSettings):
            ci: bool = False
            desk_region: str = "north"
            desk_size: int = 3

        settings = Settings()
        TABLE = {"floor": os.environ.get("DESK_FLOOR", "ground")}

        def in_ci() -> bool:
            return settings.ci

        def region() -> str:
            return settings.desk_region

        def floor() -> str:
            return TABLE["floor"]

        def size() -> int:
            return settings.desk_size
    """
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "desk.py": source})
    monkeypatch.setenv("DESK_REGION", "south")
    monkeypatch.setenv("DESK_FLOOR", "attic")

    assert [test["target"] for test in project.llmgen().report["tests"]] == ["desk:size"]
