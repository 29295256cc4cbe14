"""Reading one option from its flag or its ini key, with errors that name what the user wrote."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import OPTIONS

_BY_NAME = {option.name: option for option in OPTIONS}


class Value:
    """A flag replaces its ini key. Every reader returns None, or nothing, where neither is given."""

    def __init__(self, config: pytest.Config, name: str) -> None:
        option = self._option = _BY_NAME[name]
        self._raw: Any = getattr(config.known_args_namespace, option.key)
        self.label = option.flag
        self.base = config.invocation_params.dir
        if self._raw is None:
            try:
                self._raw = config.getini(option.key)
            except (TypeError, ValueError, pytest.UsageError) as error:
                raise SettingsError(f"{option.key}: {error}") from None
            self.label = option.key
            self.base = config.rootpath

    def error(self, message: str) -> SettingsError:
        return SettingsError(f"{self.label}: {message}")

    @property
    def is_given(self) -> bool:
        return self._raw is not None

    def read(self) -> object:
        """As the type of its field in `Settings` says."""
        option = self._option
        match option.kind:
            case "bool":
                return self.switch()
            case "int":
                return self.count()
            case "float":
                return self.number(zero=option.may_be_zero)
            case "args" if option.choices:
                return frozenset(self.one_of(word, option.choices) for word in self.words())
            case "args":
                return frozenset(self.words())
            case "string":
                return self.choice(option.choices) if option.choices else self.text()

    def switch(self) -> bool:
        return bool(self._raw)

    def text(self) -> str | None:
        return None if self._raw is None else self._filled(self._raw)

    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._filled(text) for text in self._raw or ()))

    def words(self) -> tuple[str, ...]:
        """Of a repeatable option whose values may also be separated by commas."""
        return tuple(word for text in self.texts() for word in text.replace(",", " ").split())

    def choice(self, allowed: Sequence[str]) -> str | None:
        text = self.text()
        return None if text is None else self.one_of(text, allowed)

    def one_of(self, text: str, allowed: Sequence[str]) -> str:
        if text not in allowed:
            raise self.error(f"{text!r} is not one of {', '.join(allowed)}")
        return text

    def number(self, *, zero: bool = False) -> float | None:
        if self._raw is None:
            return None
        try:
            number = float(self._raw)
        except ValueError:
            raise self.error(f"{self._raw!r} is not a number") from None
        if not math.isfinite(number) or number < 0 or (number == 0 and not zero):
            raise self.error(f"must be a number {'from 0 up' if zero else 'above 0'}, not {self._raw}")
        return number

    def count(self) -> int | None:
        number = self.number()
        if number is not None and not number.is_integer():
            raise self.error(f"must be a whole number, not {self._raw}")
        return None if number is None else int(number)

    def path(self, text: str) -> Path:
        return Path(os.path.abspath(self.base / os.path.expanduser(text)))

    def classpath(self) -> tuple[Path, ...]:
        """As for `java`, an entry that ends in `*` stands for the jars in its folder."""
        entries: list[Path] = []
        for text in filter(None, (self.text() or "").split(os.pathsep)):
            path = self.path(text)
            if not os.path.exists(path.parent if path.name == "*" else path):
                raise self.error(f"{text} does not exist")
            entries += sorted(path.parent.glob("*.[jJ][aA][rR]")) if path.name == "*" else [path]
        return tuple(entries)

    def writable(self, text: str, *, folder: bool) -> Path:
        """A file or folder that exists or can be made."""
        path = self.path(text)
        nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
        if nearest == path and not folder:
            if path.is_dir():
                raise self.error(f"{text} is a folder")
            nearest = path.parent
        if not nearest.is_dir():
            raise self.error(f"{nearest} is not a folder")
        if not os.access(nearest, os.W_OK):
            raise self.error(f"{nearest} is not writable")
        return path

    def _filled(self, text: object) -> str:
        if not str(text).strip():
            raise self.error("the value is empty")
        return str(text).strip()
