"""What commit c759b7e stored still opens, and the same inputs still get the same names.

A failure here means that users would lose something on an upgrade. It needs a migration, not new files.
"""

import contextlib
import csv
import json
import sqlite3
from dataclasses import replace

import faiss  # noqa: F401  # pytester forgets what a test imports, and loading faiss twice crashes
import pytest
from golden import samples
from report.samples import full_report

from pytest_llmgen._core.records import Estimate, Usage
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._java.source.index import describe
from pytest_llmgen._report.formats import FORMATS
from pytest_llmgen._retrieval import actions
from pytest_llmgen.cli import main

RUN = samples.stored("run")
REPORT = json.loads(RUN["report.json"])
OUT = "tests/generated"


def only(files, folder):
    return {name: text for name, text in files.items() if name.startswith(folder)}


def finding_ids(report):
    return {(each["target"], each["kind"]): each["id"] for each in report["findings"]}


def fingerprints(root):
    return {name: attempt.fingerprint for name, attempt in Ledger.load(root / OUT).targets.items()}


def test_a_new_run_finds_the_stored_replies_and_gives_the_same_ids_and_fingerprints(project, tmp_path):
    samples.write(project.root, samples.BAKERY | only(RUN, ".llmgen_cache"))
    samples.write(tmp_path, only(RUN, OUT))

    run = project.llmgen(*samples.OPTIONS)

    # The one new request is about a dispute, which the release did not ask about.
    assert (run.report["usage"]["requests"], run.report["usage"]["cached_replies"]) == (1, 3)
    assert [each["target"] for each in run.report["disputes"]] == ["bakery:Oven.minutes"]
    assert finding_ids(run.report) == finding_ids(REPORT)
    assert {kind for _, kind in finding_ids(REPORT)} == {"example", "statement", "crash", "hang"}
    assert fingerprints(project.root) == fingerprints(tmp_path)


def test_a_stored_project_is_not_worked_on_again_and_its_tests_can_be_refreshed(project):
    samples.write(project.root, samples.BAKERY | only(RUN, OUT))

    run = project.llmgen(*samples.OPTIONS)
    assert (run.code, run.report["usage"]["requests"], run.report["tests"]) == (0, 0, [])
    assert finding_ids(run.report) == finding_ids(REPORT)

    samples.write(
        project.root, {"bakery.py": samples.BAKERY["bakery.py"].replace("grams / 20", "grams / 100")}
    )
    run = project.llmgen("--llmgen-refresh")
    assert (run.code, len(run.report["refreshed"]), run.report["problems"]) == (0, 1, [])


def test_java_fingerprints():
    methods = describe("Till.java", samples.JAVA).methods

    expected = json.loads(samples.stored("java")["fingerprints.json"])
    assert {method.name: method.fingerprint for method in methods} == expected


def test_the_json_report_has_lost_no_key():
    report = json.loads(FORMATS[".json"](replace(full_report(), estimate=Estimate(1, Usage()))))

    assert set(samples.stored("report")["keys"].split()) - samples.key_paths(report) == set()
    assert report["format"] == REPORT["format"]


def test_a_stored_index_gives_the_same_answers_and_needs_no_new_vectors(project, monkeypatch, capsys):
    stored = samples.stored("index")
    samples.write(project.root, samples.MANUAL | {".llmgen_cache/.gitignore": "*\n"})
    with contextlib.closing(sqlite3.connect(project.root / ".llmgen_cache/index.sqlite3")) as database:
        database.executescript(stored["index.sql"])
    monkeypatch.setattr(actions, "SentenceEmbedder", samples.Embedder)
    monkeypatch.setattr(samples.Embedder, "passages", lambda *_: pytest.fail("it was embedded again"))

    assert [main(search) for search in samples.SEARCHES] == [0, 0, 0]
    assert capsys.readouterr().out == stored["answers"]


def test_a_stored_study_is_finished_and_gives_the_same_rows(project, capsys, mocker):
    stored = samples.stored("study")
    expected = list(csv.DictReader(stored.pop("out/results.csv").splitlines()))
    samples.write(project.root, samples.STUDY | stored)
    mocker.patch("signal.signal")

    # First without sending, since the server that the study names is gone.
    assert main(["eval", "study.toml", "--out=out", "--dry-run"]) == 0
    assert "1 cell, 0 to run" in capsys.readouterr().err
    assert main(["eval", "study.toml", "--out=out"]) == 0

    rows = csv.DictReader((project.root / "out/results.csv").read_text("utf-8").splitlines())
    assert [{column: row[column] for column in expected[0]} for row in rows] == expected
