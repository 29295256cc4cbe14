import sys

import pytest
from support.sources import write_files

from pytest_llmgen._python.source.layout import default_sources, module_name, resolve_source

CLUTTER = [
    *("pyproject.toml", "setup.py", "conftest.py", "noxfile.py", "test_it.py", "tests/helper.py"),
    *("docs/conf.py", "examples/demo.py", "scripts/release.py", "build/lib/shop/__init__.py"),
    *("env3/pyvenv.cfg", "env3/lib/module.py", ".tox/py/module.py", "assets/logo.svg"),
]


@pytest.mark.parametrize(
    ("file", "source", "name"),
    [
        ("src/shop/cart.py", "src/shop", "shop.cart"),
        ("shop/__init__.py", "shop", "shop"),
        ("postage.py", "postage.py", "postage"),
        ("src/postage.py", "src/postage.py", "postage"),
        ("acme/billing/__init__.py", "acme", "acme.billing"),
        ("src/acme/billing/__init__.py", "src/acme", "acme.billing"),
    ],
)
def test_layouts(tmp_path, file, source, name):
    root = tmp_path / "my project"
    write_files(root, dict.fromkeys([*CLUTTER, file], ""))
    assert default_sources(root) == (root / source,)
    assert module_name(root / file) == name


def test_monorepo(tmp_path):
    files = ["libs/a-lib/pyproject.toml", "libs/a-lib/src/alpha/__init__.py", "libs/a-lib/tests/util.py"]
    write_files(tmp_path, dict.fromkeys([*files, "api/setup.py", "api/beta/__init__.py"], ""))
    assert default_sources(tmp_path) == (tmp_path / "api/beta", tmp_path / "libs/a-lib/src/alpha")
    assert module_name(tmp_path / "api/beta/__init__.py") == "beta"


def test_the_nearest_folder_on_the_path_names_the_module(tmp_path, monkeypatch):
    write_files(tmp_path, dict.fromkeys(["pyproject.toml", "backend/ledgers/__init__.py"], ""))
    monkeypatch.syspath_prepend(tmp_path / "backend")
    monkeypatch.syspath_prepend(tmp_path)
    assert module_name(tmp_path / "backend/ledgers/__init__.py") == "ledgers"


def test_resolve_source_imports_nothing(tmp_path, monkeypatch):
    write_files(
        tmp_path, {"site/loud/__init__.py": "raise SystemExit", "site/loud/part.py": "", "src/own.py": ""}
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert resolve_source("loud.part", tmp_path) == tmp_path / "site/loud/part.py"
    assert resolve_source("loud", tmp_path) == tmp_path / "site/loud"
    assert (
        resolve_source("own", tmp_path) == resolve_source("./src/own.py", tmp_path) == tmp_path / "src/own.py"
    )
    assert "loud" not in sys.modules


@pytest.mark.parametrize("name", ["nowhere_at_all", "no/such.py", "json.nothing", "a..b", "sys"])
def test_unknown_source(tmp_path, name):
    assert resolve_source(name, tmp_path) is None
