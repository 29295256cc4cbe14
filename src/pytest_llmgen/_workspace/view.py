"""The lines of `llmgen watch`."""

from collections.abc import Sequence

from pytest_llmgen._core.changes import Comparison
from pytest_llmgen._pytest.reading import Reading
from pytest_llmgen._report.summary import Line
from pytest_llmgen._report.text import counted
from pytest_llmgen._report.wording import Tone
from pytest_llmgen._workspace import answers
from pytest_llmgen._workspace.terminal import PENDING
from pytest_llmgen._workspace.workspace import Tested

KEYS = "g generate, r generate and review, d details, Enter run all, q quit"

_LISTED = 3
_LABEL_WIDTH = 10


class View:
    """Each turn starts with a new one, so nothing that it shows is of earlier code."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._parts: dict[str, tuple[list[str], Tone | None]] = {label: ([PENDING], None) for label in labels}
        self.output = ""
        """What pytest printed about a failure."""

    def lines(self, *, in_full: bool = False) -> list[Line]:
        lines = []
        for label, ((title, *items), tone) in self._parts.items():
            if len(items) > _LISTED + 1 and not in_full:
                items[_LISTED:] = [f"and {len(items) - _LISTED:,} more"]
            lines.append(Line(f"{label:<{_LABEL_WIDTH}}{title}", tone))
            lines += (Line(f"{'':<{_LABEL_WIDTH}}  {item}") for item in items)
        return lines

    def tell(self, label: str, title: str, items: Sequence[str] = (), tone: Tone | None = None) -> None:
        self._parts[label] = [title, *items], tone

    def give_up(self, label: str, title: str, error: str) -> None:
        """The parts that are still open get no answer either."""
        for other, (texts, _) in self._parts.items():
            if texts == [PENDING]:
                self.tell(other, "not known")
        lines = error.strip().splitlines()
        telling = [line[1:].strip() for line in lines if line.startswith("E  ")]
        telling = telling or [line for line in lines if "error: " in line] or lines
        self.tell(label, title, telling[-1:], "red")
        self.output += f"\n{error}"

    def tests(self, tested: Tested) -> None:
        passed = f"{tested.passed:,} passed"
        if tested.failures:
            items = [f"{each.nodeid}: {each.message}" for each in tested.failures]
            self.tell("tests", f"red: {len(items):,} failed, {passed}", items, "red")
            self.output = tested.output
        elif tested.passed:
            others = counted(tested.files_left_out, "other file")
            rest = f"; {others} not run again" if tested.files_left_out else ""
            self.tell("tests", f"green: {passed}{rest}", tone="green")
        elif tested.files_left_out:
            self.tell("tests", "green: no test had to run again", tone="green")
        else:
            self.tell("tests", "none ran", tone="yellow")

    def gaps(self, reading: Reading, reference: str | None) -> None:
        answer = answers.of_gaps(reading)
        where = f"changed since {reference}" if reference else "in the project"
        title = f"{counted(len(answer['gaps']), 'function')} {where}"
        if not answer["gaps"]:
            title = f"no function {where}"
        items = [*map(answers.gap_as_text, answer["gaps"])]
        items += (f"{problem.path}: {problem.message}" for problem in reading.survey.problems)
        if reading.failed and not self.output:
            items += (f"{nodeid} fails when it is measured" for nodeid in reading.failed)
        self.tell("untested", title, items, "yellow" if items else None)

    def changes(self, comparison: Comparison | None, reference: str | None) -> None:
        if comparison is None:
            self.tell("changed", "not known, since there is no commit to compare with")
            return
        items = [each.sentence + " (intended)" * (each.verdict == "intended") for each in comparison.changes]
        title = f"{counted(len(items), 'difference') if items else 'no difference'} found from {reference}"
        items += answers.not_compared(comparison)
        self.tell("changed", title, items, "yellow" if items else None)
