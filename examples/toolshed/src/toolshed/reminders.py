"""Messages to members whose tools are due."""

from typing import Protocol

from toolshed.shed import Loan


class Mailer(Protocol):
    async def send(self, member: str, text: str) -> None:
        """Deliver a message, or raise ConnectionError."""


def reminder_text(label: str, days_late: int) -> str:
    """Return the message for a tool that is due today or overdue."""
    if days_late == 0:
        return f"{label} is due today."
    if days_late == 1:
        return f"{label} was due yesterday."
    return f"{label} is {days_late} days overdue."


async def send_reminders(loans: list[Loan], mailer: Mailer, today: int) -> list[str]:
    """Remind each member whose tool is due, and return those who could not be reached."""
    unreached = []
    for loan in loans:
        if loan.due_day > today:
            continue
        try:
            await mailer.send(loan.member, reminder_text(loan.label, loan.days_late(today)))
        except ConnectionError:
            unreached.append(loan.member)
    return unreached
