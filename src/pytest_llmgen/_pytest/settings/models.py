"""Which model is used, and the budgets that follow from its price."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.model import Model
from pytest_llmgen._llm.factory import local_is_installed, model_from_provider_keys
from pytest_llmgen._pytest.settings.configuration import NO_MODEL_NAMED

DEFAULT_MAX_COST = 2.0
DEFAULT_MAX_TOKENS = 2_000_000

HOW_TO_GET_A_MODEL = (
    "No model was used. For more tests, pass --llmgen-model=NAME, "
    "or install the `local` extra for the embedded one."
)


@dataclass(frozen=True)
class Choice:
    name: str
    needs_consent: bool = False
    """The key was merely found in the environment, and may be meant for production."""


def choose(named: str, environment: Mapping[str, str], *, at_terminal: bool) -> Choice:
    if named != NO_MODEL_NAMED:
        return Choice(named)
    if at_terminal and (found := model_from_provider_keys(environment)):
        return Choice(found, needs_consent=True)
    return without_keys()


def without_keys() -> Choice:
    return Choice("local" if local_is_installed() else "none")


def check_cost_cap(settings: Settings, model: Model | None) -> None:
    if model and settings.max_cost is not None and not _has_price(model):
        raise SettingsError(
            f"--llmgen-max-cost cannot be kept, since the price of {model.name} is unknown; "
            "use --llmgen-max-tokens"
        )


def with_default_budget(settings: Settings, model: Model) -> Settings:
    if not _has_price(model):
        return replace(settings, max_tokens=settings.max_tokens or DEFAULT_MAX_TOKENS)
    return replace(settings, max_cost=DEFAULT_MAX_COST) if settings.max_cost is None else settings


def _has_price(model: Model) -> bool:
    return model.price(1, 1) is not None
