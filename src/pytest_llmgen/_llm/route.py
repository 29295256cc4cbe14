"""Where litellm sends a model's requests, with which key, and what it knows of the model."""

import contextlib
import os
import re
from collections.abc import Mapping
from typing import Any

import litellm

_OWN_KEY = "LLMGEN_API_KEY"
# These give each customer a URL, so their keys are meant for the URL that the user names.
_OWN_ENDPOINTS = ("azure", "bedrock", "databricks", "litellm_proxy", "sagemaker", "vertex_ai")
_CLAUDE_HOSTS = ("anthropic", "bedrock", "openrouter", "vertex_ai")
_DEFAULT_URLS = {
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "ollama_chat": "http://localhost:11434",
    "openai": "https://api.openai.com",
    "openrouter": "https://openrouter.ai",
}


class Route:
    def __init__(self, name: str, api_base: str | None) -> None:
        # "ollama/" reports a reply that was cut off as complete.
        self.model = re.sub("^ollama/", "ollama_chat/", name)
        self.api_base = api_base
        self.problem: str | None = None
        self.provider, url = self._provider()
        if not self.provider and api_base:
            self.model = f"openai/{name}"
            self.provider, url = self._provider()
        if not self.provider:
            self.problem = (
                f"no provider is known for the model {name}: write PROVIDER/NAME, as in openai/{name}"
            )
        prefix = self.provider.removesuffix("_chat").upper()
        configured = os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
        self.url = api_base or url or configured or _DEFAULT_URLS.get(self.provider, "")
        self.info = self._info()
        if self.provider == "ollama_chat":
            # litellm also asks the server about its model, at times without the address that it was given.
            os.environ["OLLAMA_API_BASE"] = self.url

        self.key = os.environ.get(_OWN_KEY, "").strip() or None
        self.key_advice = f"check {_OWN_KEY if self.key else f'{prefix}_API_KEY'}"
        if self.key is None and api_base and not self.provider.startswith(_OWN_ENDPOINTS):
            # Without a stand-in, litellm would send the provider's key to somebody else's server.
            self.key = "no-key"
            self.key_advice = f"set {_OWN_KEY} ({prefix}_API_KEY is never sent to --llmgen-api-base)"
        elif self.key is None and self.provider:
            self._require_provider_key(name)

    @property
    def needs_cache_mark(self) -> bool:
        """Claude caches only what is marked. Others cache by themselves, and Gemini bills for a mark."""
        return self.provider in _CLAUDE_HOSTS and "claude" in self.model.lower()

    def _provider(self) -> tuple[str, str | None]:
        try:
            _, provider, _, url = litellm.get_llm_provider(self.model)
        except litellm.exceptions.BadRequestError:
            return "", None
        return provider, url

    def _info(self) -> Mapping[str, Any]:
        # For Ollama this would be a request to its default port.
        if self.provider != "ollama_chat":
            with contextlib.suppress(Exception):  # A model that it doesn't know raises a bare Exception.
                return litellm.get_model_info(self.model)
        return {}

    def _require_provider_key(self, name: str) -> None:
        for variable in [variable for variable in os.environ if variable.endswith("_API_KEY")]:
            # A pasted key may end in a newline, and a CI secret that is not set is empty.
            if key := os.environ.pop(variable).strip():
                os.environ[variable] = key
        report = litellm.validate_environment(self.model)
        missing = [variable for variable in report["missing_keys"] if variable.endswith("_API_KEY")]
        # Cloud providers have other ways to sign in.
        if missing and not report["keys_in_environment"] and not self.provider.startswith(_OWN_ENDPOINTS):
            self.problem = f"{name} needs a key: set {' or '.join(missing)}"
