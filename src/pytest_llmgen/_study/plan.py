"""The cells of a study, and what they will cost."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.asking import prompt_tokens
from pytest_llmgen._engine.language import PromptContext
from pytest_llmgen._engine.model import Model
from pytest_llmgen._llm.factory import open_model
from pytest_llmgen._llm.prompts import Prompter
from pytest_llmgen._python.context import ContextBuilder
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._study.records import Budget
from pytest_llmgen._study.study_file import ModelEntry, Setting, read_study
from pytest_llmgen._study.subject import Subject

# As for a single run.
_DEFAULT_MAX_COST, _DEFAULT_MAX_TOKENS = 2.0, 2_000_000
_USUAL_REPLY_TOKENS = 350


@dataclass(frozen=True)
class Cell:
    subject: Subject
    setting: Setting
    repeat: int


@dataclass(frozen=True)
class Quote:
    estimate: Usage
    """Of the first round, if every function is asked about by itself."""
    budget: Budget
    costs_money: bool
    destinations: list[str]


class Plan:
    """Making one checks all that can be checked without a request."""

    def __init__(self, file: Path, results: Path) -> None:
        self.file, self.folder, self.results = file, file.resolve().parent, results.resolve()
        self.study = study = read_study(file)
        self._models: dict[ModelEntry, Model | None] = {}
        self._prompters: dict[tuple[ModelEntry, str], Prompter] = {}
        for number, entry in enumerate(study.models, 1):
            with self._blaming(f"models[{number}]: "):
                self._models[entry] = model = open_model(entry.settings(self.folder))
            for prompt in study.prompts:
                with self._blaming("prompts: "):
                    settings = replace(entry.settings(self.folder), prompt=prompt)
                    self._prompters[entry, prompt] = Prompter(settings, small=bool(model and model.small))
        with self._blaming(""):
            self.subjects = [
                Subject(entry, f"subjects[{number}]", self.folder, results)
                for number, entry in enumerate(study.subjects, 1)
            ]
            for subject in self.subjects:
                if set(study.retrieval) != {"off"} and not subject.index_file.is_file():
                    raise SettingsError(f"retrieval: {subject.root} has no index; run `llmgen index` there")
        self.cells = [
            Cell(subject, setting, repeat)
            for subject in self.subjects
            for setting in study.settings
            for repeat in range(1, study.repeats + 1)
        ]

    def key(self, cell: Cell) -> object:
        """Changes with all that decides the cell's result."""
        study, setting, subject = self.study, cell.setting, cell.subject
        prompt = self._prompters[setting.model, setting.prompt].identity
        index = None if setting.retrieval == "off" else subject.index_file.stat().st_mtime_ns
        return [
            [subject.digest, cell.repeat, setting.model.model_dump(exclude={"label", "request_timeout"})],
            [prompt, setting.context, setting.retrieval, index],
            study.model_dump(include={"rounds", "temperature", "reply_tokens", "skip", "allow"}),
        ]

    def options(self, setting: Setting) -> dict[str, str]:
        """For `pytest --llmgen`, by the flag's name."""
        study, template = self.study, self.folder / setting.prompt
        return {
            "model": setting.model.name,
            "prompt": str(template) if os.path.isfile(template) else setting.prompt,
            "context": setting.context,
            **setting.retrieval_options,
            "rounds": str(study.rounds),
            "temperature": str(study.temperature),
            **{key: " ".join(given) for key in ("skip", "allow") if (given := getattr(study, key))},
        }

    def quote(self, cells: Sequence[Cell]) -> Quote:
        models = list(filter(None, self._models.values()))
        try:
            estimate = sum(map(self._estimate, cells), Usage())
            prices = {model.name: model.price(1, 1) for model in models}
            destinations = sorted({model.destination for model in models})
        finally:
            for model in models:
                model.close()
        unpriced = [name for name, price in prices.items() if price is None]
        max_cost, max_tokens = self.study.max_cost, self.study.max_tokens
        if unpriced and max_cost is not None:
            raise SettingsError(
                f"{self.file}: max_cost cannot be kept, since the price of {unpriced[0]} is unknown; "
                "use max_tokens"
            )
        budget = Budget(
            _DEFAULT_MAX_COST if max_cost is None else max_cost,
            max_tokens or (_DEFAULT_MAX_TOKENS if unpriced else None),
        )
        return Quote(estimate, budget, any(prices.values()), destinations)

    def _estimate(self, cell: Cell) -> Usage:
        setting, index = cell.setting, cell.subject.index
        if (model := self._models[setting.model]) is None:
            return Usage()
        prompter, contexts = (
            self._prompters[setting.model, setting.prompt],
            ContextBuilder(index, Suite(), setting.context),
        )
        empty = prompter.request([], [PromptContext("Python", "", "")], round_number=1, errors=())
        fixed = prompt_tokens(empty) + (0 if setting.retrieval == "off" else Settings.retrieval_tokens or 0)
        received = min(filter(None, (_USUAL_REPLY_TOKENS, empty.max_tokens, self.study.reply_tokens)))
        sizes = (
            fixed + contexts.estimate(index.functions[target.name], prompter.context_tokens)
            for target in cell.subject.targets
        )
        return sum((Usage(1, sent, received, model.price(sent, received)) for sent in sizes), Usage())

    @contextlib.contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except SettingsError as error:
            message = str(error).removeprefix("--llmgen-prompt: ").replace("--llmgen-api-base", "api_base")
            raise SettingsError(f"{self.file}: {key}{message}") from None
