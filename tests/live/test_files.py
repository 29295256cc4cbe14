"""What the workspace knows of the project's files, and what it concludes from an edit. Nothing runs."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_llmgen._workspace.files import ProjectFiles, changed, edited
from pytest_llmgen._workspace.reaching import Reaching
from pytest_llmgen._workspace.readings import Readings
from pytest_llmgen._workspace.sessions import Failure, Read, Session

SHOP = {
    "shop/fees.py": "RATE = 2\n\ndef fee(n):\n    return n * RATE\n\ndef refund(n):\n    return -n\n",
    "shop/cart.py": "from shop.fees import fee\n\nclass Cart:\n    def total(self):\n        return fee(1)\n",
    "tests/conftest.py": "import pytest\nfrom shop import cart\n\n"
    "@pytest.fixture\ndef basket():\n    return cart.Cart()\n",
    "tests/test_fee.py": "from shop.fees import fee\n\ndef test_fee():\n    assert fee(1) == 2\n",
    "tests/test_refund.py": "from shop.fees import refund\n\ndef test_refund():\n    assert refund(1) < 0\n",
    "tests/test_total.py": "def test_total(basket):\n    assert basket.total() == 2\n",
    "tests/test_plain.py": "def test_plain():\n    assert 1\n",
}
EVERY_TEST = {"fee", "refund", "total", "plain"}


class Shop:
    def __init__(self, root, files=SHOP):
        self.root, self.files = root, ProjectFiles(root)
        for name, text in files.items():
            self.write(name, text)
        paths = frozenset(str(root / name) for name in files)
        tests = frozenset(path for path in paths if Path(path).name.startswith("test_"))
        self.session = Session(0, root, len(tests), (), tests, ("test_*.py",), paths, frozenset(), None)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def edit(self, name, old, new):
        text = (self.root / name).read_text() if old else ""
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def names(self, paths):
        return {os.path.relpath(path, self.root) for path in paths}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "project")


def test_an_edit_that_keeps_size_and_date_is_seen_and_its_bytecode_goes(shop):
    shop.write("shop/__pycache__/fees.cpython-311.pyc", "")
    file, before = shop.root / "shop/fees.py", shop.files.look()
    status = file.stat()
    shop.edit("shop/fees.py", "2", "3")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert shop.names(edited(before, shop.files.look())) == {"shop/fees.py"}
    assert not list(shop.root.rglob("*.pyc"))


def test_what_editors_and_tools_leave_is_no_change(shop):
    shop.write("env/pyvenv.cfg", "")
    before = shop.files.look()
    for name in ("shop/.fees.py.swp", "shop/fees.py~", ".coverage.host.1", ".git/index", "env/bin/tool"):
        shop.write(name, "x")
    assert not changed(before, shop.files.look())


def test_a_file_that_the_tests_write_changes_only_when_something_else_writes_it(shop):
    before = shop.files.look()
    shop.write("run.log", "one")
    shop.files.overlook([str(shop.root / "run.log")])
    assert not changed(before, shop.files.look())

    shop.write("run.log", "edited")
    assert shop.names(changed(before, shop.files.look())) == {"run.log"}


@pytest.mark.parametrize("seen_as", ["library/rates.py", "project/linked/rates.py"])
def test_imported_code_outside_the_project_is_followed(shop, tmp_path, seen_as):
    shop.write("../library/rates.py", "RATE = 1")
    (shop.root / "linked").symlink_to(tmp_path / "library")
    shop.files.look()
    shop.files.follow([str(tmp_path / seen_as)])
    before = shop.files.look()

    shop.write("../library/rates.py", "RATE = 2")
    assert changed(before, shop.files.look()) == {str(tmp_path / seen_as)}


NEW_TEST = "def test_new():\n    assert fee(2) == 4\n\ndef test_fee"
FEE, NEW = "tests/test_fee.py", "tests/test_new.py"
ALL = None


@pytest.mark.parametrize(
    ("edit", "held_back", "runs"),
    [
        ((NEW, "", "def test_new(): pass"), NEW, set()),
        ((FEE, "def test_fee", NEW_TEST), f"{FEE}::test_new", set()),
        ((FEE, "== 2", "== 2  # a comment"), None, set()),
        ((NEW, "", "def test_new(): pass"), None, {NEW}),
        ((FEE, "def test_fee", NEW_TEST), None, {FEE}),
        ((FEE, "import fee\n\ndef test_fee", f"import fee, refund\n{NEW_TEST}"), f"{FEE}::test_new", {FEE}),
        ((FEE, "def test_fee", f"@pytest.mark.skipif(fee(0))\n{NEW_TEST}"), f"{FEE}::test_new", ALL),
        ((FEE, "def test_fee", "class TestNew:\n    def test_a(self): pass\ndef test_fee"), None, {FEE}),
        ((FEE, "def test_fee", NEW_TEST), FEE, ALL),
        ((FEE, "fee(1)", "fee(2)"), None, ALL),
        ((FEE, "== 2", "== 2\ndef test_fee(): pass"), None, ALL),
        ((FEE, "def test_fee", "from other import fee\ndef test_fee"), None, ALL),
        ((FEE, "def test_fee", "pytestmark = pytest.mark.skip\ndef test_fee"), None, ALL),
        ((FEE, "def test_fee", "@pytest.fixture(autouse=True)\ndef test_db(): ...\ndef test_fee"), None, ALL),
        ((FEE, "", SHOP[FEE]), f"{FEE}::test_fee[1]", ALL),
        ((FEE, "== 2", "== ("), f"{FEE}::test_fee", ALL),
        (("tests/new/conftest.py", "", "import shop"), "tests/new/conftest.py", ALL),
        (("shop/fees.py", "RATE = 2", "# moves every line\nRATE = 2"), None, ALL),
    ],
)
def test_how_much_of_the_suite_must_run_again(shop, edit, held_back, runs):
    readings = Readings(shop.root)
    readings.keep(Read(()), shop.files.look(), shop.session)
    shop.edit(*edit)

    found = readings.find(Read((), (f"{shop.root}/{held_back}",) if held_back else ()), shop.files.look())
    assert (found and shop.names(found.grown)) == runs


def red_candidates(shop, edit, session=None):
    reaching = Reaching()
    reaching.record(shop.files.look(), frozenset(), session or shop.session)
    shop.edit(*edit)
    left_out = reaching.still_green(shop.files.look())
    return {Path(path).stem.removeprefix("test_") for path in shop.session.green_files - left_out}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("shop/fees.py", "-n", "n"), {"refund"}),
        (("shop/fees.py", "n * RATE", "n"), {"fee", "total"}),
        (("shop/fees.py", "def refund", "def renamed"), {"refund"}),
        (("shop/fees.py", "RATE = 2", "RATE = 3"), {"fee", "refund", "total"}),
        (("shop/cart.py", "fee(1)", "0"), {"total"}),
        (("shop/fees.py", "-n", "-n  # a comment"), set()),
        (("shop/fees.py", "", SHOP["shop/fees.py"].replace("\n", "\r\n")), set()),
        (("tests/test_plain.py", "1", "0"), {"plain"}),
        (("shop/fees.py", "-n", "(-n"), EVERY_TEST),
        (("shop/fees.py", "def refund", "@app.route('/')\ndef refund"), EVERY_TEST),
        (("tests/conftest.py", "Cart()", "Cart"), EVERY_TEST),
        (("shop/page.html", "", "<p>"), EVERY_TEST),
    ],
)
def test_only_tests_that_cannot_reach_an_edit_are_left_out(shop, edit, expected):
    assert red_candidates(shop, edit) == expected


@pytest.mark.parametrize(
    "use",
    [
        "@pytest.fixture(autouse=True)\ndef paid():\n    refund(1)",
        "def pytest_configure():\n    refund(1)",
        "refund(1)",
    ],
)
def test_what_a_conftest_runs_unasked_concerns_every_test(tmp_path, use):
    shop = Shop(tmp_path, SHOP | {"tests/conftest.py": f"from shop.fees import refund\n{use}\n"})
    assert red_candidates(shop, ("shop/fees.py", "-n", "n")) == EVERY_TEST


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("urlpatterns = [path('x', fees.refund)]", EVERY_TEST),
        ("HANDLERS = ['shop.fees.refund']", EVERY_TEST),
        ("STEPS = [fees.refund]\ndef undo():\n    return STEPS[0](1)", {"refund"}),
        ("__all__ = ['refund']", {"refund"}),
    ],
)
def test_a_table_that_only_a_framework_reads_concerns_every_test(tmp_path, table, expected):
    shop = Shop(tmp_path, SHOP | {"shop/urls.py": table})
    assert red_candidates(shop, ("shop/fees.py", "-n", "n")) == expected


def test_callers_are_found_though_only_xdists_workers_imported_them(shop):
    session = replace(shop.session, imported=frozenset(), is_distributed=True)
    assert red_candidates(shop, ("shop/fees.py", "n * RATE", "n"), session) == {"fee", "total"}


def test_a_file_that_failed_runs_again(shop):
    green = frozenset(path for path in shop.session.green_files if "plain" not in path)
    session = replace(shop.session, green_files=green, failures=(Failure("tests/test_plain.py::t", ""),))
    assert red_candidates(shop, ("shop/fees.py", "-n", "n"), session) == {"refund", "plain"}
