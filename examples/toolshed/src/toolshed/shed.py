"""Who has which tool. Days are counted from the opening of the shed."""

from dataclasses import dataclass

from toolshed.fees import late_fee

LOAN_DAYS = 7
MAX_LOANS = 2


class LoanError(Exception):
    """A tool cannot be lent or returned."""


@dataclass
class Loan:
    label: str
    member: str
    due_day: int

    def days_late(self, today: int) -> int:
        """Return how many days the tool is overdue, or 0."""
        return max(0, today - self.due_day)


class Shed:
    """The tools of the library, and their loans."""

    def __init__(self, labels: list[str]) -> None:
        self.labels = set(labels)
        self.loans: dict[str, Loan] = {}

    def available(self) -> list[str]:
        """Return the labels of the tools that are on the shelf, sorted."""
        return sorted(self.labels - self.loans.keys())

    def lend(self, label: str, member: str, today: int) -> Loan:
        """Lend a tool for a week. Raises LoanError if the member cannot have it."""
        if label not in self.labels:
            raise LoanError(f"there is no tool {label}")
        if label in self.loans:
            raise LoanError(f"{label} is already lent")
        if sum(loan.member == member for loan in self.loans.values()) >= MAX_LOANS:
            raise LoanError(f"{member} has too many tools")
        self.loans[label] = Loan(label, member, today + LOAN_DAYS)
        return self.loans[label]

    def take_back(self, label: str, today: int) -> int:
        """End a loan and return the late fee in cents. Raises LoanError if there is no loan."""
        if label not in self.loans:
            raise LoanError(f"{label} is not lent")
        return late_fee(self.loans.pop(label).days_late(today))
