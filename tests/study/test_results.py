"""The tables and the page, from made-up cells: seven subjects, two models and two prompts."""

import configparser
import csv
import json
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from support.browser import chromium

from pytest_llmgen._core.errors import LlmgenError, StorageError
from pytest_llmgen._core.records import Reply, Usage
from pytest_llmgen._study import similarity
from pytest_llmgen._study.output import write_results
from pytest_llmgen._study.plan import Plan
from pytest_llmgen._study.records import Score, Scored
from pytest_llmgen._study.running import Runner
from pytest_llmgen._study.store import Shelf

HOSTILE = "=<script>alert(1)</script>$x^$"
TIERS = ["very easy", "easy", "easy", "medium", "medium", "hard", "hard"]
STUDY = f"""
prompts = ["baseline", "rich"]
[[models]]
name = "openai/weak"
label = "{HOSTILE}"
[[models]]
name = "openai/strong"
api_base = "http://user:hunter22@127.0.0.1:1/v1?key=hunter22"
""" + "".join(
    f'[[subjects]]\npath = "."\nsource = "a.py"\ndifficulty = "{tier}"\nlabel = "s{number}"\n'
    for number, tier in enumerate(TIERS)
)


class CountingEmbedder:
    """A test's vector is how often it has each of three words."""

    def __init__(self, name):
        pass

    def passages(self, texts):
        return np.array([[text.count(word) for word in ("def", "assert", "raises")] for text in texts])


def scored(subject, lines, code, tokens=None):
    reached = tuple(sorted(subject.goals)[:lines])
    usage = tokens and Usage(1, tokens, 0, tokens / 1e6)
    return Scored(Score(2, 2, 1, reached, reached, 0, (f"def test_it():\n    {code}",)), usage=usage)


def made_up_study(folder, write):
    write(folder, {"study.toml": STUDY, "a.py": "def f():\n" + "    print()\n" * 50})
    plan = Plan(folder / "study.toml", folder / "out")
    runner = Runner(plan, print)
    for cell in plan.cells:
        number, strong = plan.subjects.index(cell.subject), cell.setting.model.name == "openai/strong"
        lines = 24 - 3 * number + (8 + number) * strong + (cell.setting.prompt == "rich")
        code = "assert f()" if strong else "f()"
        runner.cells[cell] = {
            "raw": scored(cell.subject, lines, code, 500 + 900 * strong),
            "loop": scored(cell.subject, lines + 10, "assert f()", 900 + 1200 * strong),
        }
        runner.references[cell.subject] = scored(cell.subject, 48, "assert pytest.raises(E)")
    return plan, runner


@pytest.fixture(scope="module")
def results(tmp_path_factory, write):
    plan, runner = made_up_study(tmp_path_factory.mktemp("results"), write)
    with mock.patch.object(similarity, "SentenceEmbedder", CountingEmbedder):
        text = write_results(plan, runner, Path("out"))
    document = json.loads((plan.results / "results.json").read_text())
    compared = {each["title"]: each for each in document["comparisons"]}
    return SimpleNamespace(out=plan.results, text=text, json=document, compared=compared)


def test_summary_is_over_subjects(results):
    [best] = [
        s for s in results.json["summary"] if (s["setting"], s["scoring"]) == ("openai/strong / rich", "loop")
    ]
    # 43, 41, ... 31 of 50 lines.
    assert best["metrics"]["coverage"] == {
        "count": 7,
        "mean": 74,
        "median": 74,
        "deviation": pytest.approx(8.641, abs=0.001),
    }
    assert {tier: each["mean"] for tier, each in best["tiers"].items()} == {
        "very easy": 86,
        "easy": 80,
        "medium": 72,
        "hard": 64,
    }


def test_settings_and_each_factor_are_compared(results):
    assert results.compared["Coverage by setting, loop"]["kendall_w"] == pytest.approx(1)
    by_model = results.compared["Coverage by model, raw"]
    assert (by_model["samples"], by_model["pairs"][0]["second_wins"]) == (7, 7)
    assert by_model["pairs"][0]["wilcoxon"]["p"] == pytest.approx(2 / 2**7)
    assert results.json["difficulty"]["loop"]["verdict"] == "too few samples"


def test_similarity_has_three_measures_and_its_statistics(results):
    found = {
        (each["first"], each["second"]): (each["euclidean"], each["cosine"], each["dot"])
        for each in results.json["similarity"]
        if (each["factor"], each["scoring"], each["subject"]) == ("model", "raw", "s0")
    }
    # The vectors are (1, 0, 0), (1, 1, 0) and, for the reference, (1, 1, 1).
    assert found == {
        (HOSTILE, "openai/strong"): pytest.approx((1, 2**-0.5, 1)),
        (HOSTILE, "reference"): pytest.approx((2**0.5, 3**-0.5, 1)),
        ("openai/strong", "reference"): pytest.approx((1, 2 / 6**0.5, 2)),
    }
    closer = results.compared["Distance of each model's tests, raw"]["treatments"][0]
    assert (closer["name"], closer["wins"]) == ("to each other", 7)


def test_labels_stay_text_in_a_spreadsheet_and_no_password_is_written(results):
    with (results.out / "results.csv").open(newline="") as stream:
        assert next(csv.DictReader(stream))["model"] == "'" + HOSTILE
    written = [path.read_text() for path in results.out.rglob("*") if path.is_file()]
    assert not any("hunter22" in text for text in (*written, results.text))


def test_unfinished_subject_and_missing_embeddings_are_told(tmp_path, write):
    plan, runner = made_up_study(tmp_path, write)
    del runner.cells[plan.cells[-1]]
    with mock.patch.object(similarity, "SentenceEmbedder", side_effect=LlmgenError("no such model")):
        text = write_results(plan, runner, Path("out"))
    assert "Means over 6 subjects" in text
    assert "Left out until all its cells are finished: 1 subject" in text
    assert "Similarity is left out: no such model" in text


@pytest.mark.parametrize(("content", "message"), [("{", "damaged"), ('{"format": 2}', "another version")])
def test_stored_record_that_cannot_be_read_is_named(tmp_path, content, message):
    shelf = Shelf(tmp_path, Usage)
    shelf.put("key", Usage())
    [file] = tmp_path.iterdir()
    file.write_text(content)
    with pytest.raises(StorageError, match=f"{file.name} is .*{message}"):
        shelf.get("key")


def test_reply_with_half_a_character_is_stored_and_read(tmp_path):
    shelf = Shelf(tmp_path, Reply)
    shelf.put("key", Reply("\ud83d"))
    assert shelf.get("key") == Reply("\ud83d")


def test_page_in_chromium(results):
    url, requested, errors = (results.out / "results.html").as_uri(), [], []
    with chromium() as browser:
        page = browser.new_context(offline=True).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(url)
        assert page.inner_text("h1") == "Best setting: openai/strong / rich"
        assert page.locator("#standings td").first.inner_text() == f"{HOSTILE} / baseline"
        assert page.locator("script").count() == 0
        assert (
            page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True] * 5
        )
        assert (
            "differ\topenai/strong / rich\tFriedman" in page.locator("#statistics table").first.inner_text()
        )
        assert not page.locator("#statistics details table").first.is_visible()
        page.locator("#statistics summary").first.click()
        assert "mean rank" in page.locator("#statistics details table").first.inner_text()
        ini = configparser.ConfigParser()
        ini.read_string(page.locator("main > :last-child pre").inner_text())
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert dict(ini["pytest"]) == {
        "llmgen_model": "openai/strong",
        "llmgen_prompt": "rich",
        "llmgen_context": "analysis",
        "llmgen_retrieval": "off",
        "llmgen_api_base": "http://127.0.0.1:1/v1",
    }
    assert ([each for each in requested if not each.startswith("data:")], errors) == ([url], [])
