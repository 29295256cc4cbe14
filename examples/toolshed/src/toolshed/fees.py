"""What members pay. All amounts are in cents."""

GRACE_DAYS = 2
DAILY_FEE = 50
MAX_FEE = 1500


def late_fee(days_late: int, power_tool: bool = False) -> int:
    """Return the fee for a late return. Power tools cost double, up to the same maximum."""
    if days_late <= GRACE_DAYS:
        return 0
    fee = (days_late - GRACE_DAYS) * DAILY_FEE
    if power_tool:
        fee *= 2
    return min(fee, MAX_FEE)


def format_cents(cents: int) -> str:
    """Return an amount as it is printed on a receipt."""
    if cents == 0:
        return "free"
    sign = "-" if cents < 0 else ""
    dollars, rest = divmod(abs(cents), 100)
    return f"{sign}${dollars}.{rest:02d}"
