import ast

import pytest
from support.mending import ONE, in_test

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.records import Suite


@pytest.mark.parametrize(
    ("step", "reason", "hint"),
    [
        ("monkeypatch.setattr('depot.rates.cost', abs)", "PATCHES_TARGET", "code under test"),
        ("monkeypatch.setattr(rates, 'cost', abs)", "PATCHES_TARGET", "code under test"),
        ("rates.cost = abs", "PATCHES_TARGET", "code under test"),
        ("monkeypatch.setattr(sys, 'platform', 'win32')", "PATCHES_TARGET", "sys.platform"),
        ("monkeypatch.setitem(sys.modules, 'a', None)", "PATCHES_TARGET", "sys.modules"),
        ("importlib.reload(rates)", "PATCHES_TARGET", "reload"),
        ("monkeypatch.setattr('depot.rates', '_base', int)", "UNMERGEABLE", "_base"),
        ("crate = Crate()\nmonkeypatch.setattr(crate, '_check', int)", "UNMERGEABLE", "_check"),
        ("rates.LIMIT = 1", "LEAKS", "monkeypatch"),
        ("Crate.size = 1", "LEAKS", "monkeypatch"),
        ("exec('1')", "UNMERGEABLE", "exec"),
        ("time.sleep(2)", "UNMERGEABLE", "sleep"),
        (f"abs('{'a' * 2000}')", "UNMERGEABLE", "literal"),
        ("match 1:\n    case 1: abs(1)", "UNMERGEABLE", "Python 3.9"),
        ("tomllib.loads('')", "UNAVAILABLE_IMPORT", "Python 3.9"),
        ("import filelock\nfilelock.FileLock('a')", "UNAVAILABLE_IMPORT", "filelock"),
        ("from not_on_this_machine import go\ngo()", "UNAVAILABLE_IMPORT", "not_on_this_machine"),
        ("mocker.spy(rates, 'ticket')", "UNAVAILABLE_IMPORT", "unittest.mock"),
        ("database.clear()", "FAILED", "no fixture `database`"),
        ("Crate()._items.clear()", "PRIVATE", "_items"),
    ],
)
def test_rejects_with_advice(mend, step, reason, hint):
    mended = mend(in_test(f"{step}\nassert cost(1) == 5", "monkeypatch, database") + ONE, allow_private=False)
    assert [case.source for case in mended.cases] == [f"from depot.rates import cost\n\n{ONE}"]
    (rejected,) = mended.rejected
    assert rejected.reason is Rejection[reason]
    assert hint in rejected.detail


@pytest.mark.parametrize("reply", ["", "I can't help.", in_test("assert len(str(Path())) == 1")])
def test_a_reply_without_a_test_of_the_project(mend, reply):
    mended = mend(reply)
    assert mended.cases == ()
    assert [item.reason for item in mended.rejected] == [Rejection.NO_CODE]


def test_no_test_counts_on_running_out_of_memory(mend):
    mended = mend(in_test("with pytest.raises(MemoryError):\n    cost(10**12)"))
    assert (mended.cases, [item.reason for item in mended.rejected]) == ((), [Rejection.MEMORY])


def test_a_declared_dependency_is_available(mend):
    assert len(mend("from packaging.version import Version\n" + in_test("cost(Version('1'))")).cases) == 1


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from depot.rates import _base\ndef test_it(): _base()", True),
        ("def test_it(): patch('depot.rates._seen', [])", True),
        ("def test_it(crate): getattr(crate, '_items')", True),
        ("def test_it(row): row._asdict().__len__()", False),
        ("class Fake:\n    def _go(self): self._n = 1\ndef test_it(): Fake()._go(); Fake()._n", False),
    ],
)
def test_touches_private(index, source, expected):
    case = Case.of(ast.parse(source), "model")
    assert Mender(index, Suite(), allow_private=True).touches_private(case) is expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("test_light", ["assert cost(1) == 5"]),
        ("TestHeavy.test_light", ["assert cost(2) > 5", "assert cost(3) > 5"]),
        ("test_weighed", []),
        ("test_gone", []),
    ],
)
def test_adopts_one_test_of_the_suite(index, name, expected):
    mender = Mender(index, Suite(), allow_private=True)
    cases = mender.adopt(index.root / "tests/test_old.py", name, index.functions["depot.rates:cost"])
    assert [(case.source.splitlines()[-1].strip(), case.origin) for case in cases] == [
        (line, "suite") for line in expected
    ]


def test_prune_drops_only_what_is_unused_and_harmless():
    tree = ast.parse(
        "import os, json\nfrom a import f, g\nA = os.sep\nB = 2\ndef helper(): return B\n"
        "def test_it(tmp_path, database):\n    x = [A]\n    y = x\n    z = f()\n    assert helper()"
    )
    prune(tree)
    assert ast.unparse(tree) == (
        "from a import f\nB = 2\n\ndef helper():\n    return B\n\n"
        "def test_it(database):\n    z = f()\n    assert helper()"
    )


def test_a_docstring_is_no_input(mend):
    mended = mend(in_test("assert cost(cost.__doc__) == 5"))
    assert (mended.cases, [each.reason for each in mended.rejected]) == ((), [Rejection.UNMERGEABLE])
