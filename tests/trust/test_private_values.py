"""Nothing from an ignored file or a `.env` file reaches a test, a report, the cache or a request."""

import base64
import codecs
import hashlib
import pickle
import random
import string
import subprocess

import pytest
from support.runs import files_under, reply, written_tests
from support.scripted_server import ScriptedServer

HEADER = """
import base64, codecs, configparser, importlib.resources, json, os, pickle, pkgutil
from pathlib import Path

import dotenv

from . import _version, local, tables

ROOT = Path(__file__).parent.parent
dotenv.load_dotenv(ROOT / ".env")


class Box:
    def __init__(self, value):
        self.value = value


def _ini():
    parser = configparser.ConfigParser()
    parser.read(ROOT / "instance/site.ini")
    return parser["mail"]["sender"]


def version() -> int:
    return len(_version.PARTS) + tables.STATES["start"]
"""
# Ordinary names, so that only its origin gives a value away.
SOURCES = {
    "dotenv": "os.environ['GREETING']",
    "exported": "os.environ['MOTTO']",
    "json": "json.loads((ROOT / 'site.json').read_text())['owner']",
    "json_key": "min(json.loads((ROOT / 'site.json').read_text())['members'])",
    "ini": "_ini()",
    "text": "open(ROOT / 'note.txt').read().strip()",
    "module": "local.CITY",
    "function": "local.street()",
    "package_data": "pkgutil.get_data('club', 'note.txt').decode()",
    "resource": "pickle.loads((importlib.resources.files('club') / 'state.bin').read_bytes())",
    "binary": "pickle.loads((ROOT / 'state.bin').read_bytes())",
}
ENCODINGS = [
    "{}",
    "'Dear ' + {} + ', hello'",
    "base64.b64encode({}.encode()).decode()",
    "{}.encode().hex()",
    "{}[::-1]",
    "{}.upper()",
    "codecs.encode({}, 'rot13')",
]
SHAPES = [
    "def {name}(n: int):\n    return {value}\n",
    "{name}_HELD = {value}\n\ndef {name}(n: int):\n    return [n, {name}_HELD]\n",
    "{name}_BOX = Box({value})\n\ndef {name}(n: int):\n    return {name}_BOX\n",
    "{name}_BOX = Box({value})\n\ndef {name}(n: int):\n    raise ValueError({name}_BOX.value)\n",
    "{name}_BOX = Box({value})\n\ndef {name}(n: int):\n    return int({name}_BOX.value)\n",
    "{name}_BOX = Box({value})\n\ndef {name}(n: int, guess: str = 'a'):\n"
    "    if guess == {name}_BOX.value:\n        return n\n    return 0\n",
]


def spellings(value):
    encoded = (base64.b64encode(value.encode()).decode()[:8], value.encode().hex())
    return {value, value[::-1], value.upper(), codecs.encode(value, "rot13"), *encoded}


def lay_out(project, values, source):
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\nlog_file = run.log\nlog_level = DEBUG",
            ".gitignore": "site.json\ninstance/\nnote.txt\nlocal.py\n_version.py\ntables.py\n*.bin",
            ".env": f"GREETING={values['dotenv']}\r\nexport MOTTO='{values['exported']}'",
            "site.json": f'{{"owner": "{values["json"]}", "members": {{"{values["json_key"]}": 1}}}}',
            "instance/site.ini": f"[mail]\nsender = {values['ini']}\n",
            "note.txt": values["text"],
            "club/__init__.py": "",
            "club/note.txt": values["package_data"],
            "club/local.py": f"CITY = {values['module']!r}\ndef street():\n    return {values['function']!r}",
            "club/_version.py": "PARTS = '1.2.3'.split('.')",
            # Generated code that a decoy breaks.
            "club/tables.py": "import zlib\n"
            "assert zlib.crc32(b'tables') == 2219246113\nSTATES = {'start': 1}",
            "club/desk.py": source,
        }
    )
    for name, source in (("state.bin", "binary"), ("club/state.bin", "resource")):
        (project.root / name).write_bytes(pickle.dumps(values[source]))
    subprocess.run(["git", "init"], check=True, capture_output=True)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_private_value_leaves_its_file(project, monkeypatch, seed):
    choices = random.Random(seed)
    values = {name: "".join(choices.choices(string.ascii_lowercase, k=12)) for name in SOURCES}
    functions = {}
    for name, source in [*SOURCES.items()] * 2:
        value = choices.choice(ENCODINGS).format(source)
        name = f"{name}{len(functions)}"
        functions[name] = choices.choice(SHAPES).format(name=name, value=value)
    lay_out(project, values, "\n\n".join([HEADER, *functions.values()]))
    monkeypatch.setenv("MOTTO", values["exported"])
    before = files_under(project.root)
    guesses = [f"def test_{name}():\n    assert {name}(1) == 'a guess'" for name in functions]

    with ScriptedServer(lambda _: reply(*guesses) if len(server.requests) == 1 else "No more.") as server:
        run = project.llmgen(
            *("--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}", "--llmgen-rounds=2"),
            *("--llmgen-report=report.html", "--llmgen-report=tests.patch", "--llmgen-concurrency=1"),
            "--llmgen-log=llmgen.log",
        )

    after = files_under(project.root)
    places = {name: text.decode(errors="replace") for name, text in after.items() if name not in before}
    places |= {"the terminal": run.output, "a request": str([got.body for got in server.requests])}
    secrets = {spelling for value in values.values() for spelling in spellings(value)}
    assert [(secret, name) for name, text in places.items() for secret in secrets if secret in text] == []
    assert {name: after[name] for name in before} == before
    assert (run.code, run.report["findings"]) == (0, [])
    assert "guess=" not in written_tests(project)  # a decoy is no input either
    assert not any(target["name"].startswith("club.local") for target in run.report["targets"])
    # The search above had something to search, and ignored generated code was imported.
    assert len(run.report["tests"]) >= 5
    assert {"report.html", "tests.patch"} <= places.keys()
    assert all(word in places["llmgen.log"] for word in ("request 1", "rejected:", "kept:"))


def test_a_conftest_that_saves_a_private_file_does_not_store_a_decoy(project):
    conftest = """
        import os, pathlib

        state = pathlib.Path("state.txt")
        state.write_text(state.read_text())
        pathlib.Path(f"state.{os.getpid()}").write_text(state.read_text())
        os.replace(f"state.{os.getpid()}", state)
    """
    project.write_post_office()
    project.write({"conftest.py": conftest, ".gitignore": "state.*", "state.txt": "precious words"})

    assert project.llmgen().report["tests"]
    assert (project.root / "state.txt").read_text() == "precious words"


def test_a_setting_that_must_be_real_is_named_and_can_be_allowed(project):
    source = f"""
        import hashlib, pathlib

        licence = pathlib.Path("licence.txt").read_text()
        if hashlib.md5(licence.encode()).hexdigest() != "{hashlib.md5(b"granted").hexdigest()}":
            raise RuntimeError("bad licence")

        def double(n: int) -> int:
            return 2 * n
    """
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "sums.py": source})
    project.write({".gitignore": "licence.txt", "licence.txt": "granted"})

    assert "made-up values in licence.txt" in " ".join(project.llmgen().output.split())
    assert project.llmgen("--llmgen-allow=read:licence.txt").report["tests"]


def test_a_password_that_the_model_made_up_is_no_secret(project):
    source = (
        "def check(user, password):\n    if len(password) > 30:\n        return 'long'\n    return password"
    )
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "login.py": source})
    key = "sk-" + "madeUp12" * 3
    first = reply(
        "def test_short():\n    assert check('ann', password='hunter-22', colour=1)",
        f"def test_key():\n    assert check('ann', {key!r}) == 'a guess'",
    )
    with ScriptedServer({"login:check": [first]}) as server:
        project.llmgen("--llmgen-rounds=2", "--llmgen-model-size=large", server=server)

    assert "password='hunter-22'" in str(server.requests[1].body).replace("\\", "")
    assert written_tests(project).count(key) == 2


def test_a_dotenv_file_that_the_test_writes_is_no_secret(project):
    source = "def read(path):\n    return path.read_text().partition('=')[2]"
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "envs.py": source})
    test = """
        def test_read(tmp_path):
            (tmp_path / '.env').write_text('NAME=quokka')
            assert read(tmp_path / '.env') == 'quokka'
    """
    with ScriptedServer({"envs:read": [reply(test)]}) as server:
        project.llmgen("--llmgen-rounds=1", server=server)

    assert '== "quokka"' in written_tests(project)


def test_a_check_does_not_pass_over_ignored_source(project):
    project.write({"pytest.ini": "[pytest]\npythonpath = .", ".gitignore": "vendor", "shop.py": ""})
    project.write({"vendor/__init__.py": "def fee():\n    return 4"})
    subprocess.run(["git", "init", "vendor"], check=True, capture_output=True)

    found, named = (
        project.llmgen("--llmgen-check"),
        project.llmgen("--llmgen-check", "--llmgen-source=vendor"),
    )

    assert (found.code, named.code) == (1, 4)
    assert "is ignored by git" in found.output
    assert "git ignores vendor" in named.output
