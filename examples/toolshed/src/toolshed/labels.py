"""The labels that are stuck on tools, such as `DRL-042`."""


def format_label(category: str, number: int) -> str:
    """Return the label of a tool.

    >>> format_label("drl", 42)
    'DRL-042'
    """
    if not 1 <= number <= 999:
        raise ValueError("number must be from 1 to 999")
    return f"{category.upper()}-{number:03d}"


def parse_label(label: str) -> tuple[str, int]:
    """Split a label, as a volunteer types it, into its category and number."""
    category, dash, number = label.strip().partition("-")
    if not dash:
        raise ValueError("a label needs a dash")
    if len(category) != 3 or not number.isdecimal():
        raise ValueError("a label is three letters and a number")
    return category.upper(), int(number)
