"""With random weights, and with the real SmolLM2-135M-Instruct, which is downloaded on first use (270 MB)."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_llmgen._core.errors import ContextTooLong, ModelUnusable
from pytest_llmgen._core.records import Message, Request
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.factory import local_is_installed, open_model

pytestmark = pytest.mark.skipif(not local_is_installed(), reason="needs the local extra")
SMALLEST = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
VOICE = {
    "pytest.ini": "[pytest]\npythonpath = .",
    "voice.py": "def shout(text):\n    return text.upper() + '!'",
}


def opened(name):
    here = Path.cwd()
    return closing(open_model(Settings(here, (), here, here, model=name)))


def request(prompt, max_tokens=24, **fields):
    return Request((), (Message("user", prompt),), 0.0, max_tokens, **fields)


@pytest.fixture(scope="module")
def real_model():
    with opened(SMALLEST) as model:
        try:
            model.complete(request("Hello", 1))
        except ModelUnusable as error:
            if "cannot download" not in str(error):
                raise
            pytest.skip(str(error))
        yield model


@pytest.fixture(scope="module")
def random_model(random_checkpoints, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", str(tmp_path_factory.mktemp("assets")))
        opening = opened(f"local/{random_checkpoints / 'llama'}")
    with opening as model:
        yield model


@pytest.fixture(params=["random_model", "real_model"])
def model(request):
    return request.getfixturevalue(request.param)


def test_real_model_answers_and_stops(real_model):
    reply = real_model.complete(request("What is the capital of France? Answer in one word.", 300))
    assert "Paris" in reply.text
    assert not reply.cut_off
    assert reply.usage.cost == 0


def test_real_model_continues_a_started_test(real_model):
    start = "```python\ndef test_shout():\n    assert shout("
    prompt = "Write a pytest test for:\n\ndef shout(text: str) -> str:\n    return text.upper()"
    reply = real_model.complete(request(prompt, 6, reply_start=start))
    assert reply.text.startswith((start + '"', start + "'"))
    assert (reply.cut_off, reply.usage.completion_tokens) == (True, 6)


def test_reply_goes_on_from_its_start_until_the_limit(random_model):
    reply = random_model.complete(request("Write a test.", 6, reply_start="assert shout("))
    assert reply.text.startswith("assert shout(")
    assert (reply.cut_off, reply.usage.completion_tokens, reply.usage.cost) == (True, 6, 0)


def test_replies_depend_on_nothing_but_their_request(model):
    requests = [
        replace(request(f"Tell a story about {'very ' * size}old cats.", 8 + size), temperature=1.0)
        for size in (9, 0, 14, 3, 6, 20)
    ]
    alone = [model.complete(each) for each in requests]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(model.complete, requests)) == alone


@pytest.mark.usefixtures("real_model")
def test_real_model_closes_a_gap_through_pytest(project):
    project.write(VOICE)

    # Without seeds, only the model can supply a call.
    run = project.llmgen(f"--llmgen-model={SMALLEST}", "--llmgen-skip=seeds", "--llmgen-rounds=2")

    assert (run.code, run.report["coverage"]["after"]) == (0, 100)
    assert run.report["usage"]["completion_tokens"] > 0
    assert "this machine" in run.output
    assert project.pytest("-p", "no:llmgen").outcomes == run.outcomes


def test_model_in_a_folder_is_asked_through_pytest(project, random_checkpoints, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    project.write(VOICE)

    run = project.llmgen(
        f"--llmgen-model=local/{random_checkpoints / 'qwen3'}", "--llmgen-skip=seeds", "--llmgen-rounds=1"
    )

    assert run.report["usage"]["completion_tokens"] > 0
    assert "this machine" in run.output


def test_prompt_past_the_window_is_refused(model):
    with pytest.raises(ContextTooLong, match="the window is 4096"):
        model.complete(request("word " * 5000))


def test_unsupported_model_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    (tmp_path / "tokenizer.json").write_text("{}")
    with (
        opened(f"local/{tmp_path}") as model,
        pytest.raises(ModelUnusable, match=r"'gpt2'.*--llmgen-api-base"),
    ):
        model.complete(request("Hello"))


def test_hub_out_of_reach_is_named(tmp_path, monkeypatch):
    for name in ("HF_ASSETS_CACHE", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with opened(SMALLEST) as model, pytest.raises(ModelUnusable, match=r"cannot download .* out of reach"):
        model.complete(request("Hello"))
