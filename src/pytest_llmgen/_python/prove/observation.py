"""What a worker saw while it ran a test step by step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pytest_llmgen._core.records import Goal, Rejected
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._sandbox.consults import Consult, Kind

VALUE = "llmgen_value"
"""Stands for the described value in a Fact."""

MISTAKES = frozenset(
    {
        "AttributeError",
        "IndexError",
        "NameError",
        "RecursionError",
        "TypeError",
        "UnboundLocalError",
        "ZeroDivisionError",
    }
)
"""Where the code does not raise one of these on purpose, it has crashed, whatever a test expects."""


@dataclass(frozen=True)
class Fact:
    """Something that was true of a value."""

    path: str
    """The part that it is about, such as `llmgen_value.items[0]`."""
    test: str
    """An expression to assert, or a mock's `assert_` call."""
    imports: frozenset[str] = frozenset()
    weak: bool = False
    """Only a shape: worth asserting where nothing better about `path` is stable."""
    part_of: str = ""
    """The path of a whole that has an exact fact of its own."""


@dataclass(frozen=True)
class Raised:
    """An exception that left a step."""

    kind: str
    bases: frozenset[str]
    """The names of its class and that class's ancestors."""
    summary: str
    """Its class and message, without anything that varies."""
    spelling: str | None = None
    """How a test can name the class."""
    imports: frozenset[str] = frozenset()
    message: str = ""
    """The part of its message that is the project's own wording."""
    exit_code: int | None = None
    source: Literal["test", "deliberate", "injected", "accident"] = "test"
    """`test`: it never passed through the project. `injected`: the test's own double raised it."""
    place: Place | None = None
    """The last line under test that it passed through."""
    is_crash: bool = False
    """A programming error, on input that the type hints allow."""


@dataclass(frozen=True)
class Seen:
    """One step. An assertion's value is that of its subject."""

    facts: tuple[Fact, ...] = ()
    shown: str = ""
    evaluated: bool = False
    raised: Raised | None = None
    lazy: Literal["iterator", "endless", "coroutine"] | None = None
    entries: tuple[Place, ...] = ()
    """The first lines run by the functions under test that this step called directly."""
    is_ours: bool = False
    """The value is an instance of one of the project's classes."""


@dataclass(frozen=True)
class Dependency:
    """Something outside the test that its run consulted."""

    what: str
    pins: tuple[str, ...] = ()
    """The lines with which a test settles it."""
    firm: bool = True
    """It must be settled. Otherwise only if the code could do harm with another answer."""
    is_draw: bool = False
    """Whether a draw matters is found out by varying it."""
    is_made_up: bool = False
    """The run may have got a decoy, where the user's own run gets a real value."""
    consult: Consult | None = None
    """What was asked, where the test itself led to the question."""

    @property
    def is_a_place(self) -> bool:
        places = (Kind.WORKING_FOLDER, Kind.TEMP_FOLDER, Kind.FILE, Kind.PRIVATE_FILE)
        return self.consult is not None and self.consult.kind in places


@dataclass(frozen=True)
class Observation:
    steps: Mapping[int, Seen] = field(default_factory=dict)
    """By position in `steps(test)`; a step that never started is absent."""
    variables: Mapping[str, tuple[Fact, ...]] = field(default_factory=dict)
    """The test's local variables when it ended."""
    stdout: tuple[Fact, ...] = ()
    reached: frozenset[Goal] = frozenset()
    stopped_at: int | None = None
    """The step whose exception ended the test."""
    rejected: Rejected | None = None
    """Set where the test could not be watched to its end."""
    dependencies: tuple[Dependency, ...] = ()
    hints_allow_input: bool = False
    input_is_small: bool = False
    """So small that running out of time is a hang, not a big job."""
    input_is_modest: bool = False
    """Nothing that the hints forbid, and nothing so large that it asks for a deep recursion."""
    was_busy: bool = False
    """It ran so many lines that it cannot have been waiting for something."""

    @property
    def saw_a_decoy(self) -> bool:
        return any(each.is_made_up for each in self.dependencies)
