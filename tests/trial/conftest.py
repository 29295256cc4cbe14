import os
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_llmgen._core.settings import Allowances
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Launch

HERE = str(Path(__file__).parent)
sys.path.insert(0, HERE)


def build_pool(root, files, *, fork=True, env=None, size=1, **changes):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text), encoding="utf-8")
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "LLMGEN_NO_FORK": "" if fork else "1"}
    launch = Launch(
        root=root,
        cwd=root,
        args=(),
        ini_file=root / "pytest.ini" if "pytest.ini" in files else None,
        sys_path=(str(root), HERE, *sys.path),
        environment=environment | (env or {}),
        out=root / "tests" / "generated",
        allow=Allowances(),
        seconds=5,
        memory_mb=200,
    )
    return Pool(replace(launch, **changes), size)


@pytest.fixture
def make_pool(tmp_path):
    pools = []

    def make(files=None, **options):
        pools.append(build_pool(tmp_path, files or {}, **options))
        return pools[-1]

    yield make
    for pool in pools:
        pool.close()


@pytest.fixture(scope="module", params=["fork", "in_place"])
def shared(request, tmp_path_factory):
    """A pool on the module's PROJECT, and its root."""
    root = tmp_path_factory.mktemp("a project")
    pool = build_pool(root, request.module.PROJECT, fork=request.param == "fork")
    yield pool, root
    pool.close()
