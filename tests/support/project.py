"""A small project on disk, and real pytest runs in it."""

import json
import os
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest

BARE_PYTEST = (str(Path(sysconfig.get_path("scripts"), "pytest")),)
PYTHON_M_PYTEST = (sys.executable, "-m", "pytest")

POSTAGE = """
    def postage(grams):
        if grams > 100:
            return 5
        return 2


    def zone(country):
        if country == "NL":
            return "home"
        return "abroad"
"""
LIGHT_LETTER_TEST = """
    from post.rates import postage


    def test_light_letter():
        assert postage(10) == 2
"""
REPLIES = {
    "post.rates:postage": [
        "```python\nfrom post.rates import postage\n\n"
        "def test_heavy_letter():\n    assert postage(500) == 5\n\n"
        "def test_postcard():\n    assert postage(5) == 2\n```"
    ],
    "post.rates:zone": [
        "```python\nfrom post.rates import zone\n\n"
        "def test_home():\n    assert zone('NL') == 'home'\n\n"
        "def test_abroad():\n    assert zone('FR') == 'abroad'\n```"
    ],
}


@dataclass(frozen=True)
class Run:
    result: pytest.RunResult
    report: dict | None

    @property
    def code(self):
        return self.result.ret

    @property
    def output(self):
        return f"{self.result.stdout}\n{self.result.stderr}"

    @property
    def outcomes(self):
        return {kind: n for kind, n in self.result.parseoutcomes().items() if not kind.startswith("warning")}


class Project:
    def __init__(self, root, *, plain_client=False):
        self.root = root
        self._plain_client = plain_client

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")

    def write_post_office(self, ini=""):
        """A src layout whose suite reaches 5 of its 12 lines and branches."""
        self.write(
            {
                "pytest.ini": f"[pytest]\npythonpath = src\n{ini}\n",
                "src/post/__init__.py": "",
                "src/post/rates.py": POSTAGE,
                "tests/test_rates.py": LIGHT_LETTER_TEST,
            }
        )

    def pytest(self, *args, command=BARE_PYTEST):
        environment = dict(os.environ)
        if self._plain_client and "--llmgen-model=openai/scripted" in args:
            args = ("-pplain_client", *args)
            folders = [str(Path(__file__).with_name("plugins")), os.environ.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        # Not `pytester.run`: it puts the folder on PYTHONPATH, which hides what bare pytest cannot import.
        done = subprocess.run(
            [*command, *args],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        print(done.stdout, done.stderr)
        return Run(
            pytest.RunResult(done.returncode, done.stdout.splitlines(), done.stderr.splitlines(), 0), None
        )

    def llmgen(self, *args, server=None, command=BARE_PYTEST, may_fault=False):
        """With a server, its replies are the only source of tests."""
        report = self.root / "report.json"
        report.unlink(missing_ok=True)
        ours = [
            "--llmgen",
            f"--llmgen-report={report}",
            *(scripted(server) if server else ["--llmgen-model=none"]),
        ]
        run = self.pytest(*ours, *args, command=command)
        text = report.read_text() if report.exists() else None
        assert may_fault or "internal_error" not in (text or "")
        return Run(run.result, text and json.loads(text))

    def generated(self):
        out = self.root / "tests/generated"
        files = sorted([*out.glob("*"), *out.glob("llmgen-ledger/*")])
        return {path.relative_to(out).as_posix(): path.read_bytes() for path in files if path.is_file()}


def scripted(server):
    return [
        "--llmgen-model=openai/scripted",
        f"--llmgen-api-base={server.url}",
        "--llmgen-skip=seeds,explore",
    ]
