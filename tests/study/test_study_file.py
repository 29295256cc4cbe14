"""What is checked before any request, and what decides that a cell runs again."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest
from support.scripted_server import ScriptedServer

from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import PromptContext
from pytest_llmgen._llm.prompts import Prompter
from pytest_llmgen._study.difficulty import TIERS, estimate_tier
from pytest_llmgen._study.plan import Plan
from pytest_llmgen._study.study_file import ModelEntry, Study, SubjectEntry

ROOT = Path(__file__).parents[2]
MODEL = '[[models]]\nname = "openai/scripted"\napi_base = "URL"\n'
SUBJECT = '[[subjects]]\npath = "shop"\nsource = "shop.py"\n'
GOOD = MODEL + SUBJECT


@pytest.fixture(scope="module")
def server():
    with ScriptedServer({}) as server:
        yield server


@pytest.fixture
def save(tmp_path, write, server):
    files = {"shop/shop.py": "def price():\n    return 1\n", "shop/broken.py": "def (", "shop/docs/a.md": ""}
    write(tmp_path, files)
    return lambda text: write(tmp_path, {"study.toml": text.replace("URL", server.url)}) / "study.toml"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUBJECT, "models is missing"),
        ("prompts = [\n" + GOOD, "not valid TOML"),
        ('promts = ["rich"]\n' + GOOD, "promts is no key; did you mean prompts?"),
        (GOOD + "repeats = 2", "subjects[1].repeats belongs at the top"),
        (GOOD + "colour = 2", "subjects[1].colour is no key; there are path"),
        ('prompts = "rich"\n' + GOOD, "prompts: should be a valid list"),
        ("prompts = []\n" + GOOD, "prompts: List should have at least 1"),
        ('prompts = ["poor"]\n' + GOOD, "prompts: poor is neither a built-in prompt"),
        ('prompts = ["rich", "rich"]\n' + GOOD, "prompts lists rich more than once"),
        ('contexts = ["file", "all"]\n' + GOOD, "contexts[2]: should be 'analysis'"),
        ('retrieval = ["api:blogs"]\n' + GOOD, "retrieval[1]: should be off"),
        ('retrieval = ["off", "api"]\n' + GOOD, "has no index"),
        ("repeats = 0\n" + GOOD, "repeats: should be greater"),
        ("repeats = true\n" + GOOD, "repeats: should be a valid integer"),
        ("repeats = 999999999\n" + GOOD, "the limit is 20,000"),
        ("max_cost = nan\n" + GOOD, "max_cost: should be a finite"),
        ("max_cost = 1\n" + GOOD, "max_cost cannot be kept"),
        ('models = ["local"]\n' + SUBJECT, "models[1] should be a table, written as [[models]]"),
        (MODEL + GOOD, "models lists openai/scripted more than once; give one a label"),
        (GOOD.replace("URL", "nowhere"), "models[1]: api_base must be a URL"),
        (GOOD + 'difficulty = "tough"', "subjects[1].difficulty: should be 'very easy'"),
        (GOOD + SUBJECT.replace('"shop"', '"mall"'), "subjects[2].path: mall is no folder"),
        (GOOD.replace("shop.py", "../study.toml"), "subjects[1].source: there is no ../study.toml inside"),
        (GOOD.replace("shop.py", "broken.py"), "subjects[1].source: broken.py holds no Python function"),
        (GOOD + 'tests = "docs"', "subjects[1].tests: docs holds no test_"),
    ],
)
def test_bad_file_is_refused_by_its_key(llmgen, save, server, tmp_path, text, message):
    code, told = llmgen("eval", save(text))
    assert message in told
    assert (code, server.requests) == (2, [])
    assert not (tmp_path / "study-results").exists()


def test_dry_run_of_a_file_from_notepad(llmgen, save, server, tmp_path):
    file = save('prompts = ["baseline", "rich"]\ncontexts = ["file", "none"]\nrepeats = 3\n' + GOOD)
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    code, told = llmgen("eval", file, "--dry-run")
    assert "12 cells" in told
    assert "12 requests" in told
    assert (code, server.requests) == (0, [])
    assert not (tmp_path / "study-results").exists()


def test_cell_runs_again_only_when_its_result_could_change(save, tmp_path, write):
    def key(top=""):
        plan = Plan(save(f'prompts = ["own.txt"]\n{top}\n{GOOD}'), tmp_path / "out")
        return repr(plan.key(plan.cells[0]))

    write(tmp_path, {"own.txt": "Test $context"})
    keys = [key(), key("rounds = 1")]
    assert key("max_tokens = 5\nrepeats = 2") == keys[0]
    for name in ("own.txt", "shop/conftest.py"):
        write(tmp_path, {name: "# Test $context well"})
        keys.append(key())
    assert len(set(keys)) == 4


def test_docs_name_every_key():
    documented = set(re.findall(r"`(?:\[\[)?(\w+)", (ROOT / "docs/studies.md").read_text(encoding="utf-8")))
    assert {*Study.model_fields, *ModelEntry.model_fields, *SubjectEntry.model_fields} <= documented


def test_example_has_three_subjects_with_tests_in_each_tier(tmp_path):
    plan = Plan(ROOT / "examples/study/study.toml", tmp_path)
    assert Counter(subject.tier for subject in plan.subjects if subject.test_files) == dict.fromkeys(TIERS, 3)
    assert sum(len(cell.subject.targets) for cell in plan.cells) == 65


@pytest.mark.parametrize(
    ("code", "tier"),
    [
        ("def f(x):\n return 1 if x and x.y else 2", "very easy"),
        ("def f(x):\n return 1 if x and x.y or x.z else 2", "easy"),
        ("class A:\n def __init__(self):\n  self.x = 1", "very easy"),
        ("class A:\n def add(self):\n  self.x += 1", "medium"),
        ("import math\ndef f(x):\n return x", "very easy"),
        ("from math import sqrt as root\ndef f(x):\n return root(x)", "medium"),
        ("import numpy as np\ndef f(x):\n return np.sum(open(x))", "hard"),
    ],
)
def test_estimated_difficulty(code, tier):
    assert estimate_tier([ast.parse(code)]) == tier


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("baseline", "Import it"),
        ("rich", "arrange"),
        ("few-shot", "def test_"),
        ("chain-of-thought", "Step 3"),
    ],
)
def test_study_prompts_hold_the_context(tmp_path, prompt, words):
    prompter = Prompter(Settings(tmp_path, (), tmp_path, tmp_path, prompt=prompt), small=True)
    request = prompter.request(
        ["a:b"], [PromptContext("Python", "THE CODE", "def")], round_number=1, errors=()
    )
    system, user = (message.content for message in request.messages)
    assert user.startswith("THE CODE")
    assert words in system + user
    assert not request.reply_start
