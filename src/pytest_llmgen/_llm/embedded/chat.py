"""One request as tokens: its prompt, the choice of each next token, and its reply."""

import dataclasses
import datetime
import json
import re
import zlib
from pathlib import Path
from typing import Any, NoReturn

import jinja2.sandbox
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from pytest_llmgen._core.errors import ContextTooLong, ModelUnusable, RequestFailed
from pytest_llmgen._core.records import Reply, Request, Usage
from pytest_llmgen._llm.repetition import before_repetition

_SHORTEST_REPLY = 64
# Tokens that are much less likely than the best one mostly break the code.
_LEAST_RELATIVE_CHANCE = 0.05
# Some templates tell the date, which would change the replies from day to day.
_TODAY = datetime.date(2025, 1, 1)
# transformers' own tag marks the text to train on. Jinja's `with` renders the same.
_TRAINING_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})")


class Chat:
    def __init__(self, folder: Path, window: int) -> None:
        self.window = window
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_truncation()
        self.vocabulary = self.tokenizer.get_vocab()
        config = _json(folder / "tokenizer_config.json")
        self._special = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token")
        }
        listed = _json(folder / "generation_config.json").get("eos_token_id")
        self.ends = {self.vocabulary.get(self._special.get("eos_token", ""))}
        self.ends.update(listed if isinstance(listed, list) else [listed])

        file = folder / "chat_template.jinja"
        template = file.read_text(encoding="utf-8") if file.exists() else config.get("chat_template")
        if isinstance(template, list):
            template = next((each["template"] for each in template if each["name"] == "default"), None)
        if not template:
            raise ModelUnusable("the model has no chat template: choose an instruction-tuned one")
        self._template = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        ).from_string(_TRAINING_TAG.sub(r"\1with", template))

    def prompt(self, request: Request) -> list[int]:
        text = self._template.render(
            messages=[dataclasses.asdict(message) for message in request.messages],
            add_generation_prompt=True,
            enable_thinking=False,
            raise_exception=_refuse,
            strftime_now=_TODAY.strftime,
            **self._special,
        )
        text = (text + request.reply_start).encode(errors="replace").decode()
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)


class Generation:
    def __init__(self, chat: Chat, request: Request) -> None:
        self._chat = chat
        self._request = request
        self.prompt = chat.prompt(request)
        self._prompt_size = len(self.prompt)
        self._limit = min(request.max_tokens, chat.window - self._prompt_size)
        if self._limit < min(request.max_tokens, _SHORTEST_REPLY):
            raise ContextTooLong(f"the prompt has {self._prompt_size} tokens; the window is {chat.window}")
        self._random = np.random.default_rng(zlib.crc32(repr(request).encode()))
        # Decoded along with the reply, since a token's spacing can depend on what precedes it.
        self._starting_point = self.prompt[-4:]
        self._skip = len(chat.tokenizer.decode(self._starting_point))
        self._first_choices: list[int] = []
        if request.reply_start:
            # A start that ends in `(` would rule out the token `("`, so its last token is chosen again.
            last = chat.tokenizer.id_to_token(self.prompt.pop()) or ""
            self._starting_point.pop()
            self._first_choices = sorted(i for token, i in chat.vocabulary.items() if token.startswith(last))
        self.tokens: list[int] = []

    def extend(self, logits: NDArray[np.float32]) -> Reply | None:
        """Choose the next token. Gives the reply once it is finished."""
        if self._first_choices and not self.tokens:
            token = self._first_choices[self._choose(logits[self._first_choices])]
        else:
            token = self._choose(logits)
        ended = token in self._chat.ends
        if not ended:
            self.tokens.append(token)
        text = (
            self._request.reply_start
            + self._chat.tokenizer.decode(self._starting_point + self.tokens)[self._skip :]
        )
        usage = Usage(1, self._prompt_size, len(self.tokens), 0.0)
        if self._request.stop_on_repeat and (kept := before_repetition(text)) is not None:
            return Reply(kept, True, usage)
        return Reply(text, not ended, usage) if ended or len(self.tokens) >= self._limit else None

    def _choose(self, logits: NDArray[np.float32]) -> int:
        if self._request.temperature <= 0:
            return int(logits.argmax())
        chances = np.exp((logits - logits.max()).astype(np.float64) / self._request.temperature)
        chances[chances < _LEAST_RELATIVE_CHANCE] = 0
        return int(self._random.choice(len(chances), p=chances / chances.sum()))


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _refuse(message: str) -> NoReturn:
    raise RequestFailed(f"the model's chat template refused the request: {message}")
