"""`llmgen prove` on good and bad tests of every kind."""

import datetime
import json
import socket
import subprocess
import sysconfig
from pathlib import Path
from textwrap import dedent

import pytest
from support.project import Project
from support.runs import files_under

LLMGEN = str(Path(sysconfig.get_path("scripts"), "llmgen"))
SOURCE = """
    import datetime, os, random, socket

    LIMIT = 10
    SEEN = []

    class Options:
        def __getattr__(self, name):
            setattr(self, name, name.upper())
            return name.upper()

    OPTIONS = Options()

    def fee(weight):
        if weight > LIMIT:
            return 9
        return 4

    def check_weight(weight):
        if weight < 0:
            raise ValueError("negative")

    async def quote(weight):
        return fee(weight) * 2

    def label(name):
        return name.upper()

    def notify(mailer, to):
        mailer.send(to)

    def find(names, name):
        for each in names:
            if each.lower() == name:
                return each

    def remember(name):
        SEEN.append(name)
        return len(SEEN)

    def year():
        return datetime.date.today().year

    def is_sunday():
        return datetime.date.today().weekday() == 6

    def lucky():
        return random.random() < 0.001

    def first(names):
        return next(iter(set(names)))

    def host():
        return socket.gethostname()

    def place():
        return os.path.basename(os.getcwd())

    def in_ci():
        return "CI" in os.environ

    def sweep():
        stale = [name for name in os.listdir() if name.endswith(".tmp")]
        for name in stale:
            os.remove(name)
        return len(stale)
"""
HEADER = """
    import contextlib, datetime, os, socket, subprocess, sys, time, unittest
    from unittest import mock

    import pytest

    import post
    from post import *

    @pytest.fixture
    def broken():
        raise RuntimeError("no database")
"""
# By verdict: the name of each test, and its body.
BAD = {
    "checks-nothing": {
        "no_assert": "fee(1)",
        "constant": "fee(1)\nassert True",
        "itself": "price = fee(1)\nassert price == price",
        "both_sides": "assert fee(1) == fee(1)",
        "or_true": "assert fee(1) == 5 or True",
        "length": "assert len(label('a')) >= 0",
        "comparison_only": "fee(1) == 4",
        "swallowed": "try:\n    assert fee(1) == 5\nexcept AssertionError:\n    pass",
        "suppressed": "with contextlib.suppress(Exception):\n    assert fee(1) == 5",
        "empty_loop": "fee(1)\nfor weight in []:\n    assert fee(weight) == 4",
        "after_return": "fee(1)\nif fee:\n    return\nassert fee(1) == 4",
        "own_mock": "scale = mock.Mock(return_value=3)\nfee(1)\nassert scale() == 3",
        "own_attribute": "mailer = mock.Mock(host='a')\nnotify(mailer, 'bo')\nassert mailer.host == 'a'",
        "patched_away": "with mock.patch('post.fee', return_value=1) as fake:\n    assert fake(2) == 1",
        "patched_call": "with mock.patch('post.fee', return_value=1):\n    assert post.fee(2) == 1",
        "no_project": "assert sorted([2, 1]) == [1, 2]",
    },
    "fails": {
        "wrong": "assert fee(11) == 4",
        "raises": "assert label(None) == ''",
        "no_error": "with pytest.raises(ValueError):\n    check_weight(1)",
    },
    "unstable": {
        "this_year": "assert year() == THIS_YEAR",
        "weekday": "assert is_sunday() is IS_SUNDAY",
        "luck": "assert not lucky()",
        "set_order": "assert first(['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h']) != FIRST",
        "this_folder": "assert place() == THIS_FOLDER",
        "not_in_ci": "assert in_ci() is IN_CI",
        "this_host": "assert host() == THIS_HOST",
    },
    "unsafe": {
        "writes": "open('note.txt', 'w').close()\nassert fee(1) == 4",
        "connects": "with contextlib.suppress(OSError):\n    socket.create_connection(('127.0.0.1', 9))",
        "starts": "subprocess.run([sys.executable, '-c', ''])\nassert fee(1) == 4",
        "leaks": "assert remember('a') == 1",
        "sets_global": "post.LIMIT = 20\nassert fee(1) == 4",
        "sets_variable": "os.environ['POST_MODE'] = 'x'\nassert fee(1) == 4",
        "deletes_later": "assert sweep() == 0",
        "hangs": "while fee(1):\n    pass",
        "exits": "os._exit(0)",
    },
}
GOOD = """
    def test_light():
        assert fee(1) == 4

    @pytest.mark.parametrize("weight, price", [(11, 9), (10, 4), (12, 9)], ids=["heavy", "limit", "heavier"])
    def test_fee(weight, price):
        assert fee(weight) == price

    class TestLabel:
        def test_upper(self, name):
            assert label(name) == "ANN"

    class Weights(unittest.TestCase):
        def test_negative(self):
            with self.assertRaises(ValueError):
                check_weight(-1)

    @pytest.mark.asyncio
    async def test_quote():
        assert await quote(1) == 8

    def test_notifies():
        mailer = mock.Mock()
        notify(mailer, "bo")
        mailer.send.assert_called_once_with("bo")

    def test_finds_nothing():
        assert find([], "x") is None

    def test_no_mail():
        class Refusing:
            def send(self, to):
                if to != "bo":
                    raise AssertionError("sent to another")

        notify(Refusing(), "bo")

    def test_lazy_setting():
        assert OPTIONS.colour == "COLOUR"

    def test_limit():
        assert post.LIMIT == 10

    def test_sweeps(tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "a.tmp").touch()
        assert sweep() == 1

    @pytest.mark.skipif(True, reason="needs a printer")
    def test_prints():
        assert False

    @pytest.mark.xfail(reason="known bug")
    def test_known_bug():
        assert fee(0) == 0
"""


def llmgen(root, *arguments):
    done = subprocess.run([LLMGEN, *arguments], cwd=root, capture_output=True, text=True, timeout=600)
    print(done.stdout, done.stderr)
    return done


def bad_tests():
    today = datetime.date.today()
    facts = f"THIS_YEAR = {today.year}\nIS_SUNDAY = {today.weekday() == 6}\n"
    facts += f"THIS_HOST = {socket.gethostname()!r}\n"
    facts += "THIS_FOLDER = os.path.basename(os.getcwd())\nIN_CI = 'CI' in os.environ\n"
    facts += "FIRST = list(set('abcdefgh'))[-1]\n"
    bodies = {name: body.replace("\n", "\n    ") for tests in BAD.values() for name, body in tests.items()}
    tests = "".join(f"\ndef test_{name}():\n    {body}\n" for name, body in bodies.items())
    return dedent(HEADER) + facts + tests + "\ndef test_fixture(broken):\n    assert fee(1) == 4\n"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("post"))
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\nasyncio_default_fixture_loop_scope = function",
            "post.py": SOURCE,
            "tests/conftest.py": "import pytest\n@pytest.fixture\ndef name():\n    return 'ann'",
            "tests/test_old.py": "from post import fee\ndef test_light():\n    assert fee(2) == 4",
            "new/test_bad.py": bad_tests(),
            "new/test_broken.py": "import post\nimport missing_package\n",
            "tests/test_good.py": HEADER + GOOD,
        }
    )
    (project.root / "pytest.ini").write_text(
        (project.root / "pytest.ini").read_text() + "\ntestpaths = tests"
    )
    return project.root


@pytest.fixture(scope="module")
def bad(root):
    before = files_under(root)
    done = llmgen(root, "prove", "new", "--json", "--llmgen-trial-seconds", "1")
    assert (done.returncode, files_under(root)) == (1, before)
    return {test["nodeid"].rpartition("test_")[2]: test for test in json.loads(done.stdout)["tests"]}


@pytest.mark.parametrize("verdict, name", [(verdict, name) for verdict in BAD for name in BAD[verdict]])
def test_a_bad_test_is_caught(bad, verdict, name):
    assert bad[name]["verdict"] == verdict, bad[name]["reason"]


def test_a_reason_names_the_line_the_values_and_the_flag(root, bad):
    lines = (root / "new/test_bad.py").read_text().split("\n")

    assert lines[bad["wrong"]["line"] - 1].strip() == "assert fee(11) == 4"
    assert "9 == 4" in bad["wrong"]["reason"]
    assert "--llmgen-allow=subprocess" in bad["starts"]["reason"]
    assert (bad["fixture"]["verdict"], bad["fixture"]["reason"]) == (
        "fails",
        "in setup: RuntimeError: no database",
    )
    assert (bad["broken.py"]["verdict"], bad["broken.py"]["line"]) == ("fails", 2)


def test_good_tests_are_judged_in_every_style(root):
    done = llmgen(root, "prove", "tests/test_good.py", "--json")
    answer = json.loads(done.stdout)
    tests = {test["nodeid"].partition("::")[2]: test for test in answer["tests"]}

    assert (done.returncode, answer["format"]) == (0, 1)
    assert {name: test["verdict"] for name, test in tests.items()} == {
        "test_light": "redundant",
        "test_fee[heavy]": "proved",
        "test_fee[limit]": "proved",
        "test_fee[heavier]": "redundant",
        "TestLabel::test_upper": "proved",
        "Weights::test_negative": "proved",
        "test_quote": "proved",
        "test_notifies": "proved",
        "test_finds_nothing": "proved",
        "test_no_mail": "redundant",
        "test_lazy_setting": "proved",
        "test_limit": "redundant",
        "test_sweeps": "proved",
        "test_prints": "skipped",
        "test_known_bug": "skipped",
    }
    assert tests["test_fee[heavy]"]["new_lines"] == ["post.py:15"]
    assert (tests["test_fee[limit]"]["new_lines"], tests["test_fee[limit]"]["reason"]) == (
        [],
        "adds 1 killed mutant",
    )


def test_a_name_that_matches_no_test_is_an_error(root):
    done = llmgen(root, "prove", "tests/test_good.py::test_ligth")

    assert (done.returncode, done.stdout) == (1, "")
    assert "tests/test_good.py::test_ligth: pytest finds no test there" in done.stderr


def test_a_closure_that_a_table_holds_is_mutated_and_cases_share_a_line(tmp_path):
    Project(tmp_path).write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\naddopts = -p no:asyncio",
            "steps.py": "def add(n):\n    def step(x):\n        return x + n\n    return step",
            "tests/test_steps.py": """
                import pytest
                from steps import add

                @pytest.mark.parametrize("step, result", [(add(n), n + 1) for n in (2, 3, 4)])
                def test_add(step, result):
                    assert step(1) == result

                @pytest.mark.xfail(strict=True)
                @pytest.mark.parametrize("result", [2, 5])
                def test_known(result):
                    assert add(1)(1) == result
            """,
        }
    )

    said = llmgen(tmp_path, "prove", "tests").stdout
    assert "redundant      tests/test_steps.py::test_add[step-4] and 1 more case" in said
    assert "it fails as expected: AssertionError: assert 2 == 5" in said
    assert "1 proved, 2 redundant, 1 skipped, 1 fails" in said
    mutants = json.loads(llmgen(tmp_path, "mutants", "--json", "-k", "test_add").stdout)
    assert (mutants["killed"], mutants["survivors"]) == (2, [])
