"""What every kept test must show, whoever wrote it: that it adds something, is stable, and can fail."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_llmgen._core.records import Effort, Goal, Rejected, Rejection
from pytest_llmgen._java.prove.mutants import Fate, Mutant, Mutants
from pytest_llmgen._java.prove.runner import Run
from pytest_llmgen._java.prove.trials import Compiled, Trials
from pytest_llmgen._java.source.gaps import Probes

# Each has its own clock, time zone, locale and charset. A test that takes such a default must pass with all
# that `Variation.java` lists.
_VARIATIONS, _ALL_VARIATIONS = 3, 10
# A test that runs much code would otherwise cost seconds.
_MOST_MUTANTS = 40

ADDS_NOTHING = Rejected(Rejection.ADDS_NOTHING, "it runs only code that other tests run")
CANNOT_FAIL = Rejected(Rejection.CANNOT_FAIL, "its checks pass however the code that it runs is changed")


@dataclass(frozen=True)
class Proof:
    goals: frozenset[Goal]
    kills: frozenset[Goal]
    runs: frozenset[str]
    was_noticed: bool
    """A mutant has made one of its checks fail."""
    cannot_fail: bool


class Prover:
    def __init__(
        self, probes: Probes, trials: Trials, mutants: Mutants | None, aims: frozenset[Goal]
    ) -> None:
        """`aims` are the lines and branches that the suite misses, and the mutants that it lets live."""
        self._probes, self._trials, self._mutants, self._aims = probes, trials, mutants, aims
        self._effort = Effort()

    def take_effort(self) -> Effort:
        """What was spent on mutants since the last call."""
        effort, self._effort = self._effort, Effort()
        return effort

    def may_gain(self, run: Run, wanted: Collection[Goal] | None) -> bool:
        """It reaches one of these lines or branches, or the line of one of these mutants. None is any aim."""
        wanted = self._aims if wanted is None else wanted
        mutants = {mutant.id for mutant in self._reached(run)}
        return not (self._probes.reached(run.hits) | mutants).isdisjoint(wanted)

    def prove(
        self,
        test: Compiled,
        first: Run,
        about: str,
        *,
        wanted: Collection[Goal] | None,
        is_documented: bool,
        throws: bool,
    ) -> Proof | Rejected:
        """`first` is a run that passed. It must gain some of `wanted`, unless it checks what the docs say."""
        wanted = self._aims if wanted is None else wanted
        goals = self._probes.reached(first.hits) & self._aims
        mutants = self._reached(first)
        if throws and self._mutants:
            # JaCoCo does not see the lines that ran just before an exception came up through them.
            mutants += [each for each in self._mutants.of(about) if each not in mutants]
        mutants.sort(key=lambda mutant: mutant.target != about)
        fates: dict[Mutant, Fate] = {}
        if goals.isdisjoint(wanted) and not is_documented:
            self._try(test, first, [each for each in mutants if each.id in wanted], fates)
            if not any(fate.is_killed for fate in fates.values()):
                return ADDS_NOTHING
        for variation in variations(every=first.uses_conventions):
            again = self._trials.run(test, variation)
            if again.failure:
                detail = "its result depends on the locale, the time zone, the charset or a hash's order"
                return Rejected(Rejection.UNSTABLE, detail)
            goals &= self._probes.reached(again.hits)
        self._try(test, first, [each for each in mutants if each.id in self._aims], fates)
        # The suite kills the others already. One of them is enough to show that this test can fail.
        untried = [mutant for mutant in mutants if mutant not in fates]
        for mutant in sorted(untried, key=lambda each: not each.is_coarse)[:_MOST_MUTANTS]:
            if Fate.NOTICED not in fates.values():
                self._try(test, first, [mutant], fates)
        return Proof(
            goals=goals,
            kills=self._aims & {mutant.id for mutant, fate in fates.items() if fate.is_killed},
            runs=self._probes.ran(first.hits) | {each.target for each in fates if fates[each].is_killed},
            was_noticed=Fate.NOTICED in fates.values(),
            cannot_fail=_cannot_fail(fates, about),
        )

    def _reached(self, run: Run) -> list[Mutant]:
        return self._mutants.reached_by(run.hits) if self._mutants else []

    def _try(self, test: Compiled, first: Run, mutants: Sequence[Mutant], fates: dict[Mutant, Fate]) -> None:
        for mutant in mutants[:_MOST_MUTANTS]:
            if self._mutants and mutant not in fates:
                mutated = replace(test, folders=(self._mutants.folder(mutant), *test.folders))
                run = self._trials.run(mutated, most_turns=first.turns_for_a_mutant)
                fates[mutant] = Fate.of(run)
                self._effort += Effort(mutant_runs=1, mutant_seconds=run.seconds)


def variations(*, every: bool) -> range:
    """Those that follow the first run."""
    return range(1, _ALL_VARIATIONS if every else _VARIATIONS)


def _cannot_fail(fates: Mapping[Mutant, Fate], about: str) -> bool:
    """No check has failed, although its method gave a wrong result, or went through every change unseen.

    Mutants cannot settle the other cases. A result that is made null crashes a sound check as well.
    """
    if Fate.NOTICED in fates.values():
        return False
    own = {mutant: fate for mutant, fate in fates.items() if mutant.target == about}
    missed = [mutant for mutant, fate in own.items() if fate is Fate.SURVIVED]
    return any(mutant.changes_a_result for mutant in missed) or 0 < len(missed) == len(own)
