"""The study file, checked in full before anything runs."""

import difflib
import itertools
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import Settings, Step
from pytest_llmgen._retrieval.records import DEFAULT_EMBEDDING_MODEL
from pytest_llmgen._study.difficulty import Tier

FACTORS = ("model", "prompt", "context", "retrieval")
REFERENCE = "reference"
"""What a subject's own tests are called, among the settings and among the scorings."""

_MOST_CELLS = 20_000
_RETRIEVAL = re.compile(r"off|(basic|api)(:(docs|issues|qa)(\+(docs|issues|qa))*)?")


def _retrieval(text: str) -> str:
    if not _RETRIEVAL.fullmatch(text):
        raise ValueError("should be off, basic or api, or one with its documents, as in api:docs+qa")
    return text


_Text = Annotated[str, Field(min_length=1)]
_Count = Annotated[int, Field(ge=1)]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Context = Literal["analysis", "file", "none"]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, str_strip_whitespace=True)


class ModelEntry(_Table):
    name: _Text
    api_base: _Text | None = None
    size: Literal["auto", "small", "large"] = "auto"
    request_timeout: Annotated[_Amount, Field(gt=0)] = Settings.request_timeout
    label: _Text | None = None

    @property
    def title(self) -> str:
        return self.label or self.name

    def settings(self, folder: Path) -> Settings:
        """Enough to open it. The folder of a local model starts from `folder`."""
        return Settings(
            folder,
            (),
            out=folder,
            cache=folder,
            model=self.name,
            api_base=self.api_base,
            model_size=self.size,
            request_timeout=self.request_timeout,
        )


class SubjectEntry(_Table):
    path: _Text
    source: _Text
    tests: _Text | None = None
    difficulty: Tier | None = None
    label: _Text | None = None

    @property
    def title(self) -> str:
        return self.label or Path(self.path, self.source).as_posix()


class Study(_Table):
    models: list[ModelEntry] = Field(min_length=1)
    subjects: list[SubjectEntry] = Field(min_length=1)
    prompts: list[_Text] = Field(default=["guided"], min_length=1)
    contexts: list[_Context] = Field(default=["analysis"], min_length=1)
    retrieval: list[Annotated[str, AfterValidator(_retrieval)]] = Field(default=["off"], min_length=1)
    repeats: _Count = 1
    rounds: _Count = Settings.rounds
    temperature: _Amount = Settings.temperature
    reply_tokens: _Count | None = None
    skip: list[Step] = []
    allow: list[Literal["network", "subprocess"]] = []
    max_cost: _Amount | None = None
    max_tokens: _Count | None = None
    embedding_model: _Text = DEFAULT_EMBEDDING_MODEL

    @property
    def settings(self) -> list["Setting"]:
        levels = itertools.product(self.models, self.prompts, self.contexts, self.retrieval)
        return list(itertools.starmap(Setting, levels))

    @property
    def varied(self) -> list[str]:
        """The factors that have more than one level."""
        counts = (len(self.models), len(self.prompts), len(self.contexts), len(self.retrieval))
        return [factor for factor, count in zip(FACTORS, counts, strict=True) if count > 1]

    def title_of(self, setting: "Setting") -> str:
        return " / ".join(setting.levels[factor] for factor in self.varied or ["model"])


@dataclass(frozen=True)
class Setting:
    model: ModelEntry
    prompt: str
    context: _Context
    retrieval: str

    @property
    def levels(self) -> dict[str, str]:
        return dict(zip(FACTORS, (self.model.title, self.prompt, self.context, self.retrieval), strict=True))

    @property
    def retrieval_options(self) -> dict[str, str]:
        mode, _, documents = self.retrieval.partition(":")
        return {"retrieval": mode} | ({"documents": documents.replace("+", " ")} if documents else {})


def read_study(path: Path) -> Study:
    try:
        study = Study.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as that") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise SettingsError("\n".join(f"{path}: {_fault(each)}" for each in error.errors())) from None
    for key in ("prompts", "contexts", "retrieval"):
        _refuse_twins(path, key, getattr(study, key), "")
    _refuse_twins(path, "models", (model.title for model in study.models), "; give one a label")
    _refuse_twins(path, "subjects", (subject.title for subject in study.subjects), "; give one a label")
    if REFERENCE in (*study.prompts, *(model.title for model in study.models)):
        raise SettingsError(f"{path}: no prompt or model may be called {REFERENCE}; subjects' own tests are")
    if (cells := len(study.settings) * len(study.subjects) * study.repeats) > _MOST_CELLS:
        raise SettingsError(
            f"{path}: with these repeats it has {cells:,} cells; the limit is {_MOST_CELLS:,}"
        )
    return study


def _refuse_twins(path: Path, key: str, names: Iterable[str], advice: str) -> None:
    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        raise SettingsError(f"{path}: {key} lists {name} more than once{advice}")


def _fault(error: Any) -> str:
    """Never with the value, which may be a URL with a password."""
    place = error["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "model_type":
        return f"{key} should be a table, written as [[{place[0]}]]"
    if error["type"] != "extra_forbidden":
        return f"{key}: {error['msg'].removeprefix('Value error, ').removeprefix('Input ')}"
    tables: dict[str, type[_Table]] = {"models": ModelEntry, "subjects": SubjectEntry}
    known = list(tables.get(place[0], Study).model_fields)
    if place[-1] in Study.model_fields:
        return f"{key} belongs at the top of the file, above the first [[table]]"
    if close := difflib.get_close_matches(place[-1], known, n=1):
        return f"{key} is no key; did you mean {close[0]}?"
    return f"{key} is no key; there are {', '.join(known)}"
