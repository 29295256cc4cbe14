"""Sorts the inputs that differ into one group for each cause.

One edit makes hundreds of inputs differ, and an input may run several edits. The likeliest cause is the
statement on which the largest share of inputs differ. It takes its inputs, and the rest are sorted likewise.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_llmgen._python.changes.edits import Site
from pytest_llmgen._python.changes.examples import Sighting
from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.running import Seen

# Added to a statement's runs, so that two of two count for less than ninety of a hundred.
_DOUBT = 3
# The weight of a statement that only uses something that has changed.
_UNEDITED = 0.8


@dataclass(frozen=True)
class Group:
    target: str
    site: int | None
    """None where no changed statement ran, as when a class's default has changed."""
    sightings: Sequence[Sighting]
    """The best example first."""


class Evidence:
    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._tried: set[Input] = set()
        self._sightings: dict[Sighting, str] = {}
        """Each with the target that was being examined."""
        self._reached: set[int] = set()
        self._runs = Counter[int]()
        """Without those that fail on both sides, where a statement has no chance to make a difference."""
        self._inputs = Counter[str]()
        self._public: set[str] = set()
        """The targets with a changed statement that a public call has run."""
        self._working: set[int] = set()
        """The sites that some input got through without an error."""

    def __contains__(self, given: Input) -> bool:
        return given in self._tried

    def add(self, target: str, found: Iterable[Sighting], runs: Iterable[tuple[Input, Seen, Seen]]) -> None:
        self._sightings |= dict.fromkeys(found, target)
        for given, old, new in runs:
            sites = old.sites | new.sites
            targets = {self._sites[number].target for number in sites}
            self._tried.add(given)
            self._reached |= sites
            self._runs.update(() if old.ends_early and new.ends_early else sites)
            self._inputs.update(targets)
            self._public |= set() if given.is_private else targets
            self._working |= set() if new.ends_early else sites

    def inputs_for(self, target: str) -> int:
        return self._inputs[target]

    def unreached(self, target: str) -> list[Site]:
        """In the working tree."""
        sites = (site for number, site in enumerate(self._sites) if number not in self._reached)
        return [site for site in sites if site.target == target and not site.is_old]

    def groups(self) -> Iterator[Group]:
        counted = sorted(
            filter(self._counts, self._sightings), key=lambda each: (each.given.is_private, each.given.size)
        )
        for is_crash in (True, False):
            left = [each for each in counted if each.found.is_crash == is_crash]
            while differing := Counter(site for each in left for site in each.sites):
                site = max(sorted(differing), key=lambda number: self._suspicion(number, differing[number]))
                yield Group(self._sites[site].target, site, [each for each in left if site in each.sites])
                left = [each for each in left if site not in each.sites]
            for target in dict.fromkeys(self._sightings[each] for each in left):
                yield Group(target, None, [each for each in left if self._sightings[each] == target])

    def _suspicion(self, site: int, differing: int) -> float:
        share = differing / (max(self._runs[site], differing) + _DOUBT)
        return share if self._sites[site].is_edited else share * _UNEDITED

    def _counts(self, sighting: Sighting) -> bool:
        if sighting.found.is_doubtful and (sighting.sites <= self._working):
            return False
        # A private function may take on or hand over any part of the work, as long as its callers agree.
        targets = {self._sites[number].target for number in sighting.sites} or {self._sightings[sighting]}
        return not sighting.given.is_private or self._public.isdisjoint(targets)
