import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm import factory
from pytest_llmgen._llm.factory import model_from_provider_keys, open_model


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(factory, "_LOCAL_MODULES", ())
    return lambda name, **more: open_model(Settings(tmp_path, (), tmp_path, tmp_path, model=name, **more))


def test_none_is_no_model(model):
    assert model("none") is None


@pytest.mark.parametrize(
    "name",
    ["local", "openai/smollm2", "ollama/qwen2.5-coder:1.5b", "ollama/gemma3n:e4b", "local/org/LM-360M"],
)
def test_small_names(model, name):
    assert model(name).small
    assert not model(name, model_size="large").small


@pytest.mark.parametrize(
    "name", ["gpt-4o-mini", "ollama/qwen3:30b-a3b", "x/mixtral-8x7b", "x/chat-1m", "local/org/LM-7B-4bit"]
)
def test_large_names(model, name):
    assert not model(name).small
    assert model(name, model_size="small").small


def test_concurrency(model):
    assert [model(name).concurrency for name in ("gpt-4o", "openai/smollm2", "local")] == [8, 4, 4]
    assert model("gpt-4o", concurrency=2).concurrency == 2


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://host", "http://", "http://host:port", "http://["])
def test_bad_api_base(model, url):
    with pytest.raises(SettingsError, match="must be a URL"):
        model("openai/x", api_base=url)


def test_bad_local_models(model, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(SettingsError, match=r"has no config\.json"):
        model("local/empty")
    with pytest.raises(SettingsError, match="neither a folder nor"):
        model("local/./missing")
    with pytest.raises(SettingsError, match="needs no server"):
        model("local", api_base="http://127.0.0.1/v1")


def test_missing_extra_names_the_command(model, monkeypatch):
    monkeypatch.setattr(factory, "_LOCAL_MODULES", ("not_installed",))
    with pytest.raises(SettingsError, match=r"pip install '\.\[local\]'"):
        model("local")


def test_model_from_provider_keys():
    assert model_from_provider_keys({"ANTHROPIC_API_KEY": " ", "OPENAI_API_KEY": "k"}).startswith("openai/")
    assert model_from_provider_keys({"PATH": "/bin"}) is None
