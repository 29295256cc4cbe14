"""Requests, made from template files."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from string import Template

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Message, Rejected, Rejection, Request
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import PromptContext

_TEMPLATES = resources.files("pytest_llmgen._llm") / "templates"
_SMALL_SUFFIX = "-small"
# Forms of a prompt that a run picks by itself: for a language, a mode or a size of model.
_VARIANT = re.compile(r"^(java-|spec|bugs)|-small$")
_PLACEHOLDERS = {"context", "feedback", "targets"}
_SYSTEM_END = "\n---\n"

# A small model loses its way in a long context, and is slow to read one.
_SMALL_CONTEXT_SHARE = 0.6
_REPLY_TOKENS, _SMALL_REPLY_TOKENS = 4096, 200
# At the same temperature, a later round would mostly get the same reply.
_RETRY_TEMPERATURE = 0.7
_ERRORS_SHOWN = 3
_CODE_SHOWN = 400
# These say nothing that a model could act on.
_UNHELPFUL = {
    Rejection.INTERNAL_ERROR,
    Rejection.REQUEST_FAILED,
    Rejection.DELETED,
    Rejection.CANNOT_FAIL,
    Rejection.FINDING,
}


@dataclass(frozen=True)
class _Prompt:
    system: Template
    user: Template
    small: bool
    """Its replies are to be short, and started for the model."""


class Prompter:
    def __init__(self, settings: Settings, *, small: bool) -> None:
        self._settings = settings
        self._temperature = settings.temperature
        self._conventions = settings.conventions.strip()
        self._for_small_model = small
        self.context_tokens = int(settings.context_tokens * (_SMALL_CONTEXT_SHARE if small else 1))
        text, _ = _read(settings, "python", small=small)
        self.identity = hashlib.sha256((text + self._conventions).encode()).hexdigest()
        self._prompt = cache(self._prompt_for)
        unknown = set(Template(text).get_identifiers()) - _PLACEHOLDERS
        if unknown or "context" not in Template(text).get_identifiers():
            problem = f"has the unknown placeholder ${min(unknown)}" if unknown else "lacks $context"
            raise SettingsError(
                f"--llmgen-prompt: {settings.prompt} {problem}. "
                "It may use $context, $feedback and $targets; write $$ for a dollar sign."
            )

    def _prompt_for(self, language: str) -> _Prompt:
        text, small = _read(self._settings, language, small=self._for_small_model)
        system, _, user = text.rpartition(_SYSTEM_END)
        return _Prompt(Template(system), Template(user), small)

    def request(
        self,
        targets: Sequence[str],
        contexts: Sequence[PromptContext],
        *,
        round_number: int,
        errors: Sequence[Rejected],
    ) -> Request:
        prompt = self._prompt(contexts[0].language.lower())
        values = {
            "context": "\n\n".join(each.context for each in contexts),
            "feedback": self._feedback(round_number, errors, small=prompt.small),
            "targets": ", ".join(targets),
        }
        user = prompt.user.safe_substitute(values).strip()
        if values["feedback"] and "feedback" not in prompt.user.get_identifiers():
            user += f"\n{values['feedback']}"
        system = prompt.system.safe_substitute(values).strip()
        if self._conventions:
            system = f"{system}\nThis project's conventions:\n{mask_secrets(self._conventions)}".strip()
        return Request(
            targets=tuple(targets),
            messages=(*([Message("system", system)] if system else []), Message("user", user)),
            temperature=self._temperature
            if round_number == 1
            else max(self._temperature, _RETRY_TEMPERATURE),
            max_tokens=_SMALL_REPLY_TOKENS if prompt.small else _REPLY_TOKENS,
            reply_start=contexts[0].reply_start if prompt.small else "",
            stop_on_repeat=prompt.small,
        )

    def _feedback(self, round_number: int, errors: Sequence[Rejected], *, small: bool) -> str:
        if round_number == 1:
            return ""
        lacking = MODES[self._settings.mode].shortfall
        lines = [f"\nAttempt {round_number}: earlier tests {lacking}. Use other inputs."]
        by_detail = {
            error.detail: error for error in errors if error.detail and error.reason not in _UNHELPFUL
        }
        helpful = sorted(by_detail.values(), key=lambda error: error.reason is Rejection.ADDS_NOTHING)
        for error in helpful[: 1 if small else _ERRORS_SHOWN]:
            # A small model copies any code that it is shown, mistakes included.
            if error.code and not small:
                lines.append(f"```\n{error.code.strip()[-_CODE_SHOWN:]}\n```")
            lines.append(f"Rejected ({error.reason.value}): {mask_secrets(error.detail, error.code)}")
        return "\n".join(lines)


def _read(settings: Settings, language: str, *, small: bool) -> tuple[str, bool]:
    """The template, and whether its replies are to be short and started for the model."""
    files = {file.name.removesuffix(".txt"): file for file in _TEMPLATES.iterdir()}
    names = sorted(name for name in files if not _VARIANT.search(name))
    if settings.prompt in names:
        name = settings.mode if settings.prompt == "guided" and settings.mode in files else settings.prompt
        name = f"{language}-{name}" if f"{language}-{name}" in files else name
        variant = files.get(name + _SMALL_SUFFIX) if small else None
        return (variant or files[name]).read_text(encoding="utf-8"), variant is not None
    try:
        return (settings.root / Path(settings.prompt)).read_text(encoding="utf-8-sig"), small
    except UnicodeDecodeError as error:
        raise SettingsError(
            f"--llmgen-prompt: {settings.prompt} is not UTF-8 text; save it as that."
        ) from error
    except OSError as error:
        raise SettingsError(
            f"--llmgen-prompt: {settings.prompt} is neither a built-in prompt ({', '.join(names)}) "
            f"nor a file that can be read ({error.strerror})."
        ) from error
