"""How the modes differ. Other code asks for a trait, and does not compare names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    fills_gaps: bool = False
    """Its goals are the lines and branches that the suite misses. The other modes take covered code too."""
    kills_survivors: bool = False
    """Its goals are the mutants that the suite lets live."""
    checks_docs: bool = False
    """Its tests say what the docs promise. They may fail, so coverage and mutants say nothing about them."""
    precedes_code: bool = False
    """The function may be a stub, so no model sees its body."""
    hunts_bugs: bool = False
    """Only the reproductions of findings are kept."""
    shortfall: str = "did not reach the marked code"
    """What a later round tells the model about its earlier tests."""


MODES = {
    "coverage": Mode(fills_gaps=True),
    "mutants": Mode(kills_survivors=True),
    "spec": Mode(checks_docs=True, precedes_code=True, shortfall="could not be used"),
    "bugs": Mode(checks_docs=True, hunts_bugs=True, shortfall="showed no disagreement with the docs"),
}
