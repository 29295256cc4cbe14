import json
import subprocess
import sys

import coverage
import pytest
from support.sources import gaps_without_tests, index_of

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._python.source.gaps import Gaps, check_patterns, select
from pytest_llmgen._python.source.goals import Place, place_of

PROJECT = {
    "shop/__init__.py": "",
    "shop/cart.py": """
        import contextlib

        class Cart:
            def add(self, count):
                if (count <
                        0):
                    raise ValueError(
                        count)
                if count > 99:  # pragma: no cover
                    count = 99
                if count:  # pragma: no branch
                    self.count = count
                with contextlib.suppress(KeyError):
                    if count == 1:
                        return 1
                debug_only()

        def outer(items):
            def inner(item):
                return item
            for item in items:
                inner(item)

        def done():
            return 1
    """,
    "shop/never.py": "def f(x):\n    '''Doc.'''\n    if x:\n        return 1\n    else:\n        return 2\n",
    "scripts/use.py": "from shop.cart import *\nCart().add(1); outer([]); done()",
}


def measure(root, settings):
    config = f"[run]\nsource = shop\n{settings}\n[report]\nexclude_also = debug_only"
    index = index_of(root, {**PROJECT, ".coveragerc": config})
    for command in (["run", "-m", "scripts.use"], ["json", "-q"]):
        subprocess.run([sys.executable, "-m", "coverage", *command], cwd=root, check=True)
    cov = coverage.Coverage(data_file=root / ".coverage", config_file=root / ".coveragerc")
    cov.load()
    return Gaps(index, cov), json.loads((root / "coverage.json").read_text())["files"]


@pytest.mark.parametrize(
    "settings", ["branch = True", "branch = False", "branch = True\nrelative_files = True"]
)
def test_gaps_agree_with_the_report_of_coverage(tmp_path, settings):
    gaps, report = measure(tmp_path, settings)
    report = {path.replace("\\", "/"): file for path, file in report.items()}
    expected = {
        f"{path[:-3].replace('/', '.')}:{name}": {Place(path, line).goal for line in region["missing_lines"]}
        | {Place(path, *arc).goal for arc in region.get("missing_branches", ())}
        for path, file in report.items()
        for name, region in file["functions"].items()
        if name
    }
    assert gaps.branch == ("branch = True" in settings)
    assert {target.name: target.goals for target in gaps.targets(covered_too=True)} == expected
    assert "shop.cart:done" not in [target.name for target in gaps.targets()]
    for path, counted in gaps.by_file().items():
        summary = report[path]["summary"]
        assert counted.covered == summary["covered_lines"] + summary.get("covered_branches", 0)
        assert counted.total == summary["num_statements"] + summary.get("num_branches", 0)


def test_the_estimate_has_the_exact_lines_of_ordinary_code(tmp_path):
    gaps = gaps_without_tests(index_of(tmp_path, PROJECT))
    lines = [{goal for goal in target.goals if ">" not in goal} for target in gaps.targets()]
    assert [target.goals for target in gaps.targets(exact=False)] == lines


def target_f(root, code):
    files = {"m.py": code, "compat.py": "import sys\nAMIGA = sys.platform.startswith('amiga')"}
    return next(one for one in gaps_without_tests(index_of(root, files)).targets() if one.name.endswith("f"))


OPTIONAL = "try:\n import absent_lib\nexcept ImportError:\n absent_lib = None\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import sys\nif sys.platform == 'amiga':\n def f():\n  g()", "another platform"),
        ("from compat import AMIGA\nif AMIGA:\n def f():\n  g()", "another platform"),
        (
            "from sys import version_info as v\nif v[:2] >= (3, 0): pass\nelse:\n def f():\n  g()",
            "version of",
        ),
        ("import typing as t\nif t.TYPE_CHECKING:\n def f():\n  g()", "type checkers"),
        ("if __name__ == '__main__':\n def f():\n  g()", "as a script"),
        ("import absent_lib\ndef f():\n g()", "needs absent_lib"),
        ("def f():\n from absent_lib import g\n g()", "needs absent_lib"),
        (OPTIONAL + "if absent_lib is not None:\n def f():\n  g()", "needs absent_lib"),
        (
            "import abc\nclass A:\n @abc.abstractmethod\n def f(self):\n  raise NotImplementedError",
            "abstract",
        ),
        ("class A(Protocol[T]):\n def f(self):\n  pass", "protocol"),
        ("@overload\ndef f():\n pass", "overload"),
        ("def _f():\n g()", "nothing refers"),
        ("class A(Base):\n def __f(self):\n  g()", "nothing refers"),
        ("class _A:\n def f(self):\n  g()", "nothing refers"),
    ],
)
def test_gaps_that_cost_no_request(tmp_path, code, reason):
    assert reason in target_f(tmp_path, code).skip_reason


@pytest.mark.parametrize(
    "code",
    [
        "def _f():\n g()\nTABLE = {1: _f}",
        "@register\ndef _f():\n g()",
        "class A(fields.Field):\n def _f(self):\n  g()",
        "class A:\n def __f(self):\n  g()\nA()._A__f()",
        "class A:\n def _on_f(self):\n  g()\n def run(self, kind):\n  getattr(self, f'_on_{kind}')()",
        "class A:\n def _f(self):\n  g()\n def run(self, kind):\n  getattr(self, '_' + kind)()",
        "class A:\n @abstractmethod\n def f(self):\n  return g()",
        OPTIONAL + "def f():\n g()",
        "import sys\ndef f(sys):\n if sys.platform == 'amiga':\n  g()",
        "import os\nON = os.name == 'amiga'\ndef turn():\n global ON\n ON = 1\ndef f():\n if ON:\n  g()",
    ],
)
def test_code_that_only_looks_unreachable_keeps_its_goals(tmp_path, code):
    target = target_f(tmp_path, code)
    assert target.skip_reason is None
    assert f"m.py:{target.last_line}" in target.goals


def test_only_the_unreachable_part_is_dropped(tmp_path):
    code = """
        import sys
        def f(x):
            if x and sys.platform == "amiga":
                return 1
            if sys.version_info >= (3,):
                return 2
            return 3
    """
    target = target_f(tmp_path, code)
    assert {place_of(goal)[1:] for goal in target.goals} == {(3, None), (3, 5), (5, None), (5, 6), (6, None)}


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("shop/never.py", "f"),
        ("never.py", "f"),
        ("./shop/", "Cart.add outer outer.inner done f"),
        ("shop.cart", "Cart.add outer outer.inner done"),
        ("shop.cart:Cart", "Cart.add"),
        ("shop.cart.Cart.add", "Cart.add"),
        ("shop/cart.py::Cart::add", "Cart.add"),
        ("shop.*:[df]*", "done f"),
        ("add", "Cart.add"),
        ("outer", "outer outer.inner"),
    ],
)
def test_select(tmp_path, pattern, names):
    index = index_of(tmp_path, PROJECT)
    check_patterns(index, [pattern])
    chosen = select(gaps_without_tests(index).targets(), [pattern], tmp_path)
    assert [target.name.partition(":")[2] for target in chosen] == names.split()


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("shop.cart:Cart.ad", "did you mean shop.cart:Cart.add"),
        ("shop/bad.py", "syntax error"),
        ("", "give a file"),
    ],
)
def test_a_pattern_that_matches_nothing(tmp_path, pattern, hint):
    with pytest.raises(SettingsError, match=hint):
        check_patterns(index_of(tmp_path, {**PROJECT, "shop/bad.py": "def ("}), [pattern])
