"""Why a gap is left, and what the user can do about it."""

from collections import Counter
from dataclasses import dataclass, field

from pytest_llmgen._core.records import Rejected, Rejection, Stop, Target, Usage
from pytest_llmgen._engine.archive import Archive
from pytest_llmgen._engine.model import Model

# These explain a gap only where nothing else does.
_ORDINARY = {Rejection.ADDS_NOTHING, Rejection.NO_CODE, Rejection.NO_ASSERTION, Rejection.FAILED}
_DETAIL_CHARACTERS = 160


@dataclass
class Dialogue:
    """How the work on one target has gone."""

    errors: tuple[Rejected, ...] = ()
    """Of its latest reply."""
    rejected: list[Rejected] = field(default_factory=list)
    """Of all its candidates."""
    needs: tuple[str, ...] = ()
    """The definitions that its model has asked for, the latest first."""
    fruitless: int = 0
    shrink: int = 1
    usage: Usage = field(default_factory=Usage)
    interrupted: bool = False

    @property
    def faulted(self) -> bool:
        """A fault of ours cost some of its work, so a later run must try it again."""
        return any(each.reason is Rejection.INTERNAL_ERROR for each in self.rejected)


def why_left(
    target: Target, archive: Archive, dialogue: Dialogue, stopped: Stop | None, model: Model | None
) -> str:
    if target.name in archive.implicated:
        return "its results are not recorded while a finding or a dispute is open; fix or dismiss that"
    if stopped:
        return stopped.value
    telling = [each for each in dialogue.rejected if each.reason not in _ORDINARY]
    if telling:
        return _commonest(telling)
    if model is None:
        return "no made-up input reaches it; name a model with --llmgen-model"
    failed = [
        each for each in dialogue.rejected if each.reason not in (Rejection.ADDS_NOTHING, Rejection.NO_CODE)
    ]
    if failed:
        return _commonest(failed)
    return "no proposed test reaches it; try more --llmgen-rounds, or a larger model"


def _commonest(rejected: list[Rejected]) -> str:
    reason = Counter(each.reason for each in rejected).most_common(1)[0][0]
    detail = next((each.detail for each in rejected if each.reason is reason and each.detail), "")
    told = f"its tests were rejected ({reason.value})"
    return f"{told}: {detail[:_DETAIL_CHARACTERS]}" if detail else told
