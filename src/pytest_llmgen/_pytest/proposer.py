"""The model of a run, from choosing it to closing it."""

from collections.abc import Callable
from dataclasses import replace

from pytest_llmgen._core.records import Estimate
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.model import Model
from pytest_llmgen._llm.cache import ReplyCache
from pytest_llmgen._llm.command import CommandModel
from pytest_llmgen._llm.factory import open_model
from pytest_llmgen._llm.prompts import Prompter
from pytest_llmgen._pytest.console import Console
from pytest_llmgen._pytest.hooks import Hooks
from pytest_llmgen._pytest.settings import models
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._report.text import counted, spending


class Proposer:
    model: Model | None = None
    settings: Settings
    """With the model's name and, once it is ready, the budget that follows from its price."""

    def __init__(self, start: Start, settings: Settings, hooks: Hooks, console: Console) -> None:
        self._given, self._console = settings, console
        self.is_needed = not (settings.check or settings.refresh or settings.prune)
        start.config.add_cleanup(self.close)
        wanted = self.is_needed and settings.model != "none"
        if supplied := hooks.model(settings.model or None) if wanted else None:
            self._open(models.Choice(supplied.name), supplied)
        else:
            name = settings.model if wanted else "none"
            self._open(models.choose(name, start.environment, at_terminal=start.at_terminal))

    @property
    def name(self) -> str:
        return self._choice.name

    def prompts(self, salt: str = "") -> Prompter:
        """`salt` stands for whatever else shapes a request."""
        prompter = Prompter(self.settings, small=bool(self.model and self.model.small))
        prompter.identity += salt
        return prompter

    def replies(self) -> ReplyCache | None:
        model = self.model
        return ReplyCache(self.settings.cache, f"{model.name} at {model.destination}") if model else None

    def start_early(self) -> None:
        """Not the embedded model, which may be a long download that no gap turns out to need."""
        if self.model and self.name.partition("/")[0] != "local":
            self.model.start()

    def get_ready(self, estimate: Callable[[], Estimate]) -> list[str]:
        """Returns notes for the user."""
        if self._choice.needs_consent and not self._agreed(estimate()):
            self.close()
            self._open(models.without_keys())
        if self.model is None:
            return [] if self._given.model else [models.HOW_TO_GET_A_MODEL]
        self.model.start()
        self.settings = models.with_default_budget(self.settings, self.model)
        return []

    def close(self) -> None:
        model, self.model = self.model, None
        if model:
            model.close()

    def _open(self, choice: models.Choice, supplied: Model | None = None) -> None:
        self.model = supplied or open_model(replace(self._given, model=choice.name), self._console.say)
        if isinstance(self.model, CommandModel):
            choice = replace(choice, name=self.model.name)  # without the keys in its command line
        self._choice = choice
        self.settings = replace(self._given, model=choice.name)
        self.prompts()  # a wrong template is a usage error
        models.check_cost_cap(self.settings, self.model)

    def _agreed(self, estimate: Estimate) -> bool:
        assert self.model
        budget = models.with_default_budget(self.settings, self.model)
        limit = f"{budget.max_tokens:,} tokens" if budget.max_cost is None else f"${budget.max_cost:g}"
        self._console.say(
            f"llmgen: your environment has a key for {self.model.name}. "
            f"The first round for {counted(estimate.targets, 'function')} is about "
            f"{spending(estimate.usage)}; the run stops at {limit}."
        )
        return self._console.confirm(f"Use that key, and send code to {self.model.destination}?")
