"""litellm's own folder, filled by the real uv from a folder of tiny wheels."""

import os
import signal
import subprocess
import sys
import threading
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support.runs import PATIENCE

from pytest_llmgen._core.errors import ModelUnusable
from pytest_llmgen._core.records import Message, Request
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm import served
from pytest_llmgen._llm.factory import open_model
from pytest_llmgen._llm.hosted import packages
from pytest_llmgen._llm.hosted.packages import EXTRA, PINS, Packages, extra_is_installed
from pytest_llmgen._llm.hosted.pip_settings import for_uv

posix_only = pytest.mark.skipif(os.name != "posix", reason="a shell script stands in for uv")

# Just what our process needs to start and to answer. Its reply lists what else it could import.
LITELLM = """
from importlib.util import find_spec
from types import SimpleNamespace as Box

def get_llm_provider(model):
    return model, "openai", None, None

def get_model_info(model):
    return {"input_cost_per_token": 1.0, "output_cost_per_token": 2.0}

def completion(**_):
    found = [name for name in ("httpx", "pytest", "pydantic", "projects_own") if find_spec(name)]
    return Box(choices=[Box(message=Box(content=" ".join(found)), finish_reason="stop")])
"""
HTTPX = """
class Anything:
    def __init__(self, *_, **__): pass

Client = Timeout = Request = Response = SyncByteStream = Anything
"""


def write_wheel(folder, name, code):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        info = f"{name}-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def pins(tmp_path, monkeypatch):
    """A machine whose pip may install only from one folder."""
    write_wheel(tmp_path / "wheels", "litellm", LITELLM)
    write_wheel(tmp_path / "wheels", "httpx", HTTPX)
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "yes")
    monkeypatch.setenv("PIP_FIND_LINKS", f"missing {(tmp_path / 'gone').as_uri()} wheels")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    (tmp_path / "pins.txt").write_text("httpx==1.0\nlitellm==1.0\n")
    return tmp_path / "pins.txt"


@pytest.fixture
def opened(pins, monkeypatch, tmp_path):
    monkeypatch.setattr(served, "extra_is_installed", lambda: False)
    monkeypatch.setattr(served, "Packages", partial(Packages, pins=pins))
    settings = Settings(tmp_path, (), tmp_path, tmp_path, model="openai/x", api_base="http://unused.invalid")
    return lambda said: closing(open_model(settings, said.append))


def folders(beside):
    return [path.name for path in beside.folder.parent.iterdir() if path.is_dir()]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_they_are_installed_at_first_need_and_are_all_that_the_process_sees(opened, tmp_path, monkeypatch):
    (tmp_path / "projects_own.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    said = []
    with opened(said) as model:
        model.start()
        assert (said, (tmp_path / "my cache").exists()) == ([], False)
        assert model.price(1, 1) == 3
    (tmp_path / "wheels").rename(tmp_path / "elsewhere")
    with opened(said) as model:
        assert model.complete(Request((), (Message("user", "?"),), 0.0, 1)).text == "httpx"

    (line,) = said
    assert line.startswith(f"llmgen: installing litellm into {tmp_path / 'my cache'}")


def test_a_failure_names_its_cause_and_the_extra_and_is_not_repeated(opened, pins):
    pins.write_text("litellm==2.0\n")
    said = []
    with opened(said) as model:
        for _ in range(2):
            with pytest.raises(
                ModelUnusable, match=r"(?s)^cannot install litellm: .*litellm==2\.0.*`hosted`"
            ):
                model.price(1, 1)

    assert len(said) == 1
    assert folders(Packages(os.environ, print, pins)) == []


def test_the_projects_own_constraints_do_not_apply(pins, tmp_path, monkeypatch):
    (tmp_path / "old.txt").write_text("httpx<1\n")
    (tmp_path / "pyproject.toml").write_text('[tool.uv]\nconstraint-dependencies = ["httpx<1"]\n')
    monkeypatch.setenv("UV_CONSTRAINT", str(tmp_path / "old.txt"))
    ours = Packages(os.environ, print, pins)

    ours.install()

    assert (ours.folder / "httpx-1.0.dist-info").is_dir()


def test_other_pins_get_another_folder_and_an_emptied_one_is_filled_again(pins):
    first = Packages(os.environ, print, pins)
    (first.folder / "empty").mkdir(parents=True)
    first.install()
    pins.write_text("httpx==1.0\n")
    second = Packages(os.environ, print, pins)
    second.install()

    assert [(each.folder / "litellm.py").exists() for each in (first, second)] == [True, False]


def test_a_cache_that_cannot_be_written_is_named(pins, tmp_path):
    (tmp_path / "my cache").touch()

    with pytest.raises(ModelUnusable, match=r"my cache.*XDG_CACHE_HOME"):
        Packages(os.environ, print, pins).install()


@posix_only
def test_runs_at_once_install_once_and_uv_gets_no_providers_key(pins, tmp_path, monkeypatch):
    calls, real = tmp_path / "calls", packages._find_uv()
    spy = script(tmp_path / "uv", f'echo "key: $OPENAI_API_KEY" >> "{calls}"; exec "{real}" "$@"')
    monkeypatch.setattr(packages, "_find_uv", lambda: spy)
    monkeypatch.setenv("OPENAI_API_KEY", "production-secret")
    all_have_found_it_missing = threading.Barrier(4, timeout=PATIENCE)
    runs = [Packages(os.environ, lambda _: all_have_found_it_missing.wait(), pins) for _ in range(4)]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Packages.install, runs))

    assert calls.read_text() == "key: \n"
    assert folders(runs[0]) == [runs[0].folder.name]


@posix_only
def test_a_run_that_is_killed_meanwhile_leaves_nothing_that_is_used(pins, tmp_path):
    killing = script(tmp_path / "uv", f'"{packages._find_uv()}" "$@"; kill -KILL $PPID')
    program = (
        "import os, pathlib, sys\n"
        "from pytest_llmgen._llm.hosted import packages\n"
        "packages._find_uv = lambda: sys.argv[1]\n"
        "packages.Packages(os.environ, print, pathlib.Path(sys.argv[2])).install()"
    )
    assert subprocess.run([sys.executable, "-c", program, killing, pins]).returncode == -signal.SIGKILL
    ours = Packages(os.environ, print, pins)
    assert (len(folders(ours)), ours.are_ready) == (1, False)

    ours.install()

    assert (folders(ours), ours.are_ready) == ([ours.folder.name], True)


@pytest.mark.parametrize(
    ("changed", "usable"),
    [({}, True), ({"litellm": "1.83.0"}, False), ({"litellm": None}, False), ({"pydantic": "1.10"}, False)],
)
def test_the_environments_litellm_is_used_only_if_it_is_new_and_whole(monkeypatch, changed, usable):
    real = metadata.version

    def version(name):
        return changed.get(name) or real("no-such-package" if name in changed else name)

    monkeypatch.setattr(metadata, "version", version)

    assert extra_is_installed() is usable


def test_the_pins_the_extra_and_the_tests_agree_on_litellm():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    pinned = [Requirement(line) for line in PINS.read_text().splitlines() if not line.startswith("#")]
    (litellm,) = [str(pin) for pin in pinned if pin.name == "litellm"]

    assert {clause.operator for pin in pinned for clause in pin.specifier or [None]} == {"=="}
    assert project["project"]["optional-dependencies"]["hosted"] == [EXTRA]
    assert litellm.partition("==")[2] in Requirement(EXTRA).specifier
    assert litellm in project["dependency-groups"]["end-to-end"]


PIP_CONF = """\
[global]
index_url = https://general.invalid/simple
extra-index-url =
    https://me:pass@a.invalid/simple
    https://b.invalid/simple
cert = ca.pem
trusted-host = a.invalid
proxy = http://proxy.invalid:3128
default-timeout = 60.0
[install]
index-url = https://mirror.invalid/simple
[download]
no-index = true"""


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_pips_settings_reach_uv(tmp_path, saved):
    (tmp_path / "pip.conf").write_bytes(saved(PIP_CONF))

    options, variables = for_uv({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}, tmp_path)

    assert options == []
    assert variables.items() >= {
        ("UV_DEFAULT_INDEX", "https://mirror.invalid/simple"),
        ("UV_EXTRA_INDEX_URL", "https://me:pass@a.invalid/simple https://b.invalid/simple"),
        ("UV_INSECURE_HOST", "a.invalid"),
        ("UV_HTTP_TIMEOUT", "60"),
        ("SSL_CERT_FILE", str(tmp_path / "ca.pem")),
        ("HTTPS_PROXY", "http://proxy.invalid:3128"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
def test_the_users_file_yields_to_pips_variables_and_those_to_uvs(tmp_path):
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip/pip.conf").write_text("[install]\nindex-url = file")

    def index(**environ):
        return for_uv({"XDG_CONFIG_HOME": str(tmp_path), **environ}, tmp_path)[1].get("UV_DEFAULT_INDEX")

    assert index() == "file"
    assert index(PIP_INDEX_URL="variable") == "variable"
    assert index(PIP_CONFIG_FILE=os.devnull) is None
    assert index(UV_DEFAULT_INDEX="own") is index(UV_INDEX_URL="own") is None


def test_a_broken_pip_conf_is_named_and_not_quoted(tmp_path):
    (tmp_path / "pip.conf").write_text("index-url = https://me:hunter22@host")

    with pytest.raises(ModelUnusable, match=r"pip\.conf: MissingSectionHeaderError$"):
        for_uv({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}, tmp_path)
