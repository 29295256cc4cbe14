"""One resolver follows imports for the index, the context and the mender. Python itself is the reference."""

import importlib
import random
import sys

import pytest
from support.project import Project as Files

from pytest_llmgen._python.context.symbols import Resolver
from pytest_llmgen._python.rescue.project import Project
from pytest_llmgen._python.source.exports import is_private
from pytest_llmgen._python.source.imports import Home
from pytest_llmgen._python.source.index import SourceIndex


def index_of(root, files):
    Files(root).write({f"depot/{name}.py": text for name, text in ({"__init__": ""} | files).items()})
    return SourceIndex(root, [root / "depot"])


def answers(index):
    """A function that asks all three where a module's name is defined."""
    resolver, project = Resolver(index), Project(index)

    def ask(module, name):
        symbol, home = resolver.lookup(resolver.module(module), name), project.origin(module, name)
        return {
            index.origin(module, name),
            symbol and (symbol.module.name, symbol.name),
            home and (home.module, home.name),
        }

    return ask


def random_package(chance):
    """Each module imports from earlier ones: by name, under another name, or with a star."""
    files, offered, names = {}, {}, []
    for number in range(8):
        own = [f"f{number}", f"g{number}", f"_h{number}"]
        lines, has = [], set(own)
        for source in chance.sample(sorted(offered), min(len(offered), 2)):
            everything, starred = offered[source]
            spelled = chance.choice([f".{source}", f"depot.{source}"])
            if chance.random() < 0.5:
                lines.append(f"from {spelled} import *")
                has |= starred
            else:
                name = chance.choice(sorted(everything))
                alias = name if name not in has and chance.random() < 0.5 else f"as{number}{source}_{name}"
                lines.append(f"from {spelled} import {name} as {alias}")
                has.add(alias)
        starred = {name for name in has if not name.startswith("_")}
        if chance.random() < 0.4:
            starred = set(chance.sample(sorted(has), 2))
            lines.append(f"__all__ = {sorted(starred)}")
        files[f"m{number}"] = "\n".join([*lines, *(f"def {name}(): pass" for name in own)])
        offered[f"m{number}"] = has, starred
        names += has
    return files, sorted(set(names))


@pytest.mark.parametrize("seed", range(10))
def test_every_reader_finds_what_python_finds(tmp_path, monkeypatch, request, seed):
    files, names = random_package(random.Random(seed))
    index = index_of(tmp_path, files)
    ask = answers(index)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: [sys.modules.pop(name, None) for name in index.modules])
    for module in index.modules:
        for name in names:
            real = getattr(importlib.import_module(module), name, None)
            assert ask(module, name) == {real and (real.__module__, real.__name__)}, (module, name)


def test_cycles_end_and_a_long_chain_is_followed(tmp_path):
    chain = {f"m{number}": f"from .m{number + 1} import *" for number in range(30)}
    ask = answers(index_of(tmp_path, chain | {"m30": "from .m0 import *\ndef load(): pass"}))
    assert ask("depot.m0", "load") == {("depot.m30", "load")}
    assert ask("depot.m0", "absent") == {None}


def test_a_function_hides_the_submodule_that_it_is_named_after(tmp_path):
    files = {"__init__": "from .load import load", "load": "def load(): pass", "use": "from . import load"}
    assert answers(index_of(tmp_path, files))("depot.use", "load") == {("depot.load", "load")}


def test_a_submodule_is_found_through_its_package(tmp_path):
    index = index_of(
        tmp_path, {"__init__": "from . import load", "load": "", "use": "from depot import load"}
    )
    resolver = Resolver(index)
    assert resolver.lookup(resolver.module("depot.use"), "load").module.name == "depot.load"
    assert Project(index).origin("depot.use", "load") == Home("depot", "load")


def test_a_computed_all_hides_nothing_from_the_mender(tmp_path):
    files = {"base": "__all__ = ['a']\n__all__ += list('b')\na = b = 1", "use": "from .base import *"}
    assert Project(index_of(tmp_path, files)).origin("depot.use", "b") == Home("depot.base", "b")


def test_of_alternative_imports_each_reader_takes_one_that_it_can_use(tmp_path):
    compat = "try:\n    from absent_library import load\nexcept ImportError:\n    from ._slow import load"
    index = index_of(tmp_path, {"compat": compat, "_slow": "def load(): pass"})
    # A test must import it as the project does, while a prompt can show the one that has source.
    assert answers(index)("depot.compat", "load") == {("depot._slow", "load"), ("depot.compat", "load")}


@pytest.mark.parametrize("name", ["_a", "a._b.c", "__a", "_a__", "_"])
def test_private_names(name):
    assert is_private(name)
    assert not is_private(name.replace("_", "") + ".__call__")
