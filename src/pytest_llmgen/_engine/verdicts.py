"""What `llmgen prove` and `llmgen mutants` answer, in any language."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from pytest_llmgen._core.log import log
from pytest_llmgen._core.records import Goal, Rejected, Rejection, Survivor


class Verdict(StrEnum):
    PROVED = "proved"
    REDUNDANT = "redundant"
    SKIPPED = "skipped"
    FAILS = "fails"
    UNSTABLE = "unstable"
    UNSAFE = "unsafe"
    CHECKS_NOTHING = "checks-nothing"

    @property
    def is_sound(self) -> bool:
        return self in (Verdict.PROVED, Verdict.REDUNDANT, Verdict.SKIPPED)


_VERDICTS = {
    Rejection.SKIPPED: Verdict.SKIPPED,
    Rejection.FAILED: Verdict.FAILS,
    Rejection.UNSTABLE: Verdict.UNSTABLE,
}
"""Whatever else a trial holds against a test is something that confinement forbids."""
_LIMITS = {Rejection.TIMEOUT: "--llmgen-trial-seconds", Rejection.MEMORY: "--llmgen-trial-memory"}


@dataclass(frozen=True)
class Judgement:
    nodeid: str
    verdict: Verdict
    reason: str
    line: int
    """Of the failure where there is one, and else of the test."""
    new_lines: tuple[Goal, ...] = ()
    """Lines that the rest of the suite does not run."""
    new_branches: tuple[Goal, ...] = ()
    kills: tuple[Goal, ...] = ()
    """The mutants that it was seen to notice. Most that an earlier test has killed are not tried again."""


@dataclass(frozen=True)
class Survivors:
    killed: int
    alive: tuple[Survivor, ...]
    not_run: int
    """Mutants that no test runs in a trial."""
    unusable_tests: tuple[str, ...]
    """Those that pass in the user's session but not confined, and so could kill nothing."""
    undecided: tuple[Survivor, ...] = ()
    """They live in a trial, but an unusable test runs their line, or a filled cache may hide them."""


def judgement_against(nodeid: str, rejected: Rejected, line: int) -> Judgement:
    reason = rejected.detail or rejected.reason.value
    if flag := _LIMITS.get(rejected.reason):
        reason += f" ({flag} sets the limit)"
    return Judgement(nodeid, _VERDICTS.get(rejected.reason, Verdict.UNSAFE), reason, line)


def weighed(
    judgements: Sequence[Judgement],
    survivors: Callable[[list[Goal]], Collection[Goal]],
    other_kills: Callable[[Judgement], Sequence[Goal]] = lambda _: (),
) -> list[Judgement]:
    """A proved test is redundant where the rest of the suite and the tests before it have all that it has.

    `survivors` are those of some mutants that the rest lets live. `other_kills` are mutants that cost more
    to try, and that the rest lets live too. Each is asked only if all before it has shown no gain.
    """
    done: set[Goal] = set()
    results = []
    for judgement in judgements:
        if judgement.verdict is Verdict.PROVED:
            lines = tuple(goal for goal in judgement.new_lines if goal not in done)
            branches = tuple(goal for goal in judgement.new_branches if goal not in done)
            judgement = replace(judgement, new_lines=lines, new_branches=branches)
            kills = 0
            if not lines and not branches:
                kills = len(survivors([mutant for mutant in judgement.kills if mutant not in done]))
            if not lines and not branches and not kills:
                others = [mutant for mutant in other_kills(judgement) if mutant not in done]
                judgement, kills = replace(judgement, kills=(*judgement.kills, *others)), len(others)
            judgement = _with_gains(judgement, kills)
            done.update(lines, branches, judgement.kills)
        log.info("%s: %s: %s", judgement.verdict, judgement.nodeid, judgement.reason)
        results.append(judgement)
    return results


def _with_gains(judgement: Judgement, kills: int) -> Judgement:
    gains = (
        (len(judgement.new_lines), "line", "lines"),
        (len(judgement.new_branches), "branch", "branches"),
        (kills, "killed mutant", "killed mutants"),
    )
    if told := [f"{count} {one if count == 1 else many}" for count, one, many in gains if count]:
        return replace(judgement, reason=f"adds {' and '.join(told)}")
    reason = "it kills no mutant, and adds no line"
    if judgement.kills:
        reason = "other tests run its lines and kill its mutants"
    return replace(judgement, verdict=Verdict.REDUNDANT, reason=reason)
