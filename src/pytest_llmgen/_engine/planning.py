"""Which targets are asked about first, and which together."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from enum import Enum
from typing import Protocol

from pytest_llmgen._core.records import Goal, Rejected, Request, Target
from pytest_llmgen._engine.context import Contexts
from pytest_llmgen._engine.language import PromptContext

# A gap of a line or two, with its branches. Most gaps in a mature suite are like this.
_SMALL_GAP = 4
_BATCH = 4


class Wave(Enum):
    """In this order, since tests of public functions often cover the private ones."""

    PUBLIC = "public"
    PRIVATE = "private"


class Prompts(Protocol):
    def request(
        self,
        targets: Sequence[str],
        contexts: Sequence[PromptContext],
        *,
        round_number: int,
        errors: Sequence[Rejected],
    ) -> Request: ...

    @property
    def context_tokens(self) -> int: ...

    @property
    def identity(self) -> str:
        """Changes when the wording does."""


def batches_of(
    wave: Wave,
    targets: Sequence[Target],
    missing: Callable[[Target], Collection[Goal]],
    size: Callable[[Target], int],
    *,
    batched: bool,
) -> list[tuple[Target, ...]]:
    """Most gain per token first."""
    chosen = [target for target in targets if target.private == (wave is Wave.PRIVATE) and missing(target)]
    limit = _SMALL_GAP if batched else 0
    small = [target for target in chosen if len(missing(target)) <= limit]
    batches: list[tuple[Target, ...]] = [(target,) for target in chosen if len(missing(target)) > limit]
    for _, in_file in itertools.groupby(small, key=lambda target: target.path):
        neighbours = tuple(in_file)
        batches += [neighbours[at : at + _BATCH] for at in range(0, len(neighbours), _BATCH)]
    return sorted(batches, key=lambda batch: -sum(len(missing(t)) for t in batch) / sum(map(size, batch)))


def shares_of(tokens: int, count: int) -> list[int]:
    """Neighbours in a file share their fixtures, tests and names, so only the first gets room for those."""
    return [tokens, *[tokens // 3] * (count - 1)]


def request_for(
    contexts: Contexts,
    prompts: Prompts,
    wanted: Sequence[tuple[Target, Collection[Goal]]],
    *,
    round_number: int = 1,
    errors: Sequence[Rejected] = (),
    shrink: int = 1,
    needs: Sequence[str] = (),
) -> Request:
    tokens = prompts.context_tokens // shrink
    shares = shares_of(tokens, len(wanted))
    built = [contexts.build(*each, share) for each, share in zip(wanted, shares, strict=True)]
    if definitions := contexts.definitions(wanted[0][0], needs, tokens):
        built[-1] = replace(built[-1], context=f"{built[-1].context}\n{definitions}")
    return prompts.request(
        [target.name for target, _ in wanted], _said_once(built), round_number=round_number, errors=errors
    )


def _said_once(contexts: Sequence[PromptContext]) -> list[PromptContext]:
    said: set[str] = set()
    shorter = []
    for each in contexts:
        text = each.context
        for part in (part for part in each.shared if part in said):
            text = text.replace(part, "", 1)
        said.update(each.shared)
        shorter.append(replace(each, context=text))
    return shorter
