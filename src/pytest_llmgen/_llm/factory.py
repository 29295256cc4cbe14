"""Opens the model that the settings name. Nothing heavy is imported here."""

import importlib.util
import re
import sys
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.model import Model
from pytest_llmgen._llm import command
from pytest_llmgen._llm.embedded.model import EmbeddedModel

_PROVIDER_MODELS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai/gpt-6.1-terra",
    "GEMINI_API_KEY": "gemini/gemini-flash-latest",
    "MISTRAL_API_KEY": "mistral/mistral-large-latest",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-flash",
    "GROQ_API_KEY": "groq/openai/gpt-oss-120b",
    "XAI_API_KEY": "xai/grok-4.3",
}
_LOCAL_MODULES = ("onnxruntime", "onnx", "safetensors")
# "7b" and "360M", but neither the active parameters in "30b-a3b" nor the experts in "8x3b".
_PARAMETER_COUNT = re.compile(r"(?<![a-z\d.])e?(\d+(?:\.\d+)?)([bm])(?![a-z\d])")
_SMALL_BILLIONS = 4.5
_SMALL_FAMILIES = ("smollm", "tinyllama")


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


def open_model(settings: Settings, say: Callable[[str], None] = _to_stderr) -> Model | None:
    """`say` shows the user a line."""
    if settings.model == "none":
        return None
    small = settings.model_size == "small" or (settings.model_size == "auto" and _looks_small(settings.model))
    is_command = settings.model.startswith(command.PREFIX)
    if settings.api_base is not None and (is_command or _is_local(settings.model)):
        what = "a command" if is_command else settings.model
        raise SettingsError(f"{what} needs no server: drop --llmgen-api-base, or name its model")
    if is_command:
        return command.CommandModel(settings, small)
    if _is_local(settings.model):
        if not local_is_installed():
            raise SettingsError(
                "the embedded model needs the `local` extra: run `pip install '.[local]'` in pytest-llmgen's "
                "folder, or `pip install 'pytest-llmgen[local] @ git+URL'` with the URL of its repository"
            )
        return EmbeddedModel(settings, small)
    if settings.api_base is not None:
        _check_url(settings.api_base)
    from pytest_llmgen._llm.served import ServedModel  # filelock and packaging are slow to import

    return ServedModel(settings, small, say)


def local_is_installed() -> bool:
    return all(importlib.util.find_spec(module) for module in _LOCAL_MODULES)


def model_from_provider_keys(environ: Mapping[str, str]) -> str | None:
    return next((model for key, model in _PROVIDER_MODELS.items() if environ.get(key, "").strip()), None)


def _is_local(name: str) -> bool:
    return name.partition("/")[0] == "local"


def _looks_small(name: str) -> bool:
    last_part = name.lower().rstrip("/").rpartition("/")[2]
    counts = _PARAMETER_COUNT.findall(last_part)
    billions = [float(number) / (1000 if unit == "m" else 1) for number, unit in counts]
    # A few million is the length of a context, as in "-1m".
    if billions := [count for count in billions if count > 0.02]:
        return max(billions) <= _SMALL_BILLIONS
    return _is_local(name) or any(family in last_part for family in _SMALL_FAMILIES)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        # Not quoted, since it may hold a password.
        raise SettingsError("--llmgen-api-base must be a URL such as http://127.0.0.1:8080/v1")
