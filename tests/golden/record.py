"""Makes `stored/`. Run it in the environment of a checkout of the release, commit c759b7e:

    PYTHONPATH=RELEASE/tests:tests RELEASE/.venv/bin/python tests/golden/record.py

Never run it with later code to make a test pass: the files stand for what users have on their disks.
"""

import contextlib
import io
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from golden import samples
from report.samples import full_report
from support.scripted_server import ScriptedServer

from pytest_llmgen._core.records import Estimate, Usage
from pytest_llmgen._java.source.index import describe
from pytest_llmgen._report.formats import FORMATS
from pytest_llmgen._retrieval import actions
from pytest_llmgen.cli import main


def store(folder, *patterns):
    paths = [path for pattern in patterns for path in Path().glob(pattern)]
    samples.write(samples.STORED / folder, {f"{path}.txt": path.read_text("utf-8") for path in paths})


def llmgen(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(arguments) == 0
    return printed.getvalue()


def record_run():
    samples.write(Path(), samples.BAKERY)
    command = [sys.executable, "-m", "pytest", "--llmgen", "--llmgen-report=report.json", *samples.OPTIONS]
    subprocess.run(command, check=True)
    store("run", "report.json", ".llmgen_cache/*.json", "tests/generated/*.py", "tests/generated/*.json")


def record_report():
    report = json.loads(FORMATS[".json"](replace(full_report(), estimate=Estimate(1, Usage()))))
    Path("keys").write_text("\n".join([*sorted(samples.key_paths(report)), ""]))
    store("report", "keys")


def record_java():
    fingerprints = {each.name: each.fingerprint for each in describe("Till.java", samples.JAVA).methods}
    Path("fingerprints.json").write_text(json.dumps(fingerprints, indent=1) + "\n")
    store("java", "fingerprints.json")


def record_index():
    samples.write(Path(), samples.MANUAL)
    actions.SentenceEmbedder = samples.Embedder
    llmgen("index", "docs", "flour")
    llmgen("index", "issues", "issues.json")
    llmgen("index", "embed")
    Path("answers").write_text("".join(llmgen(*search) for search in samples.SEARCHES))
    with contextlib.closing(sqlite3.connect(".llmgen_cache/index.sqlite3")) as database:
        [version] = database.execute("pragma user_version").fetchone()
        Path("index.sql").write_text(
            "\n".join([f"pragma user_version = {version};", *database.iterdump(), ""])
        )
    store("index", "answers", "index.sql")


def record_study():
    with ScriptedServer(lambda _: samples.STUDY_REPLY) as server:
        samples.write(Path(), samples.STUDY | {"study.toml": samples.STUDY_FILE.format(url=server.url)})
        llmgen("eval", "study.toml", "--out=out")
    store("study", "study.toml", "out/results.csv", "out/*/*.json")


if __name__ == "__main__":
    shutil.rmtree(samples.STORED, ignore_errors=True)
    for record in (record_run, record_report, record_java, record_index, record_study):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            record()
