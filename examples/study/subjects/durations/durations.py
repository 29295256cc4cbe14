SECONDS = {"h": 3600, "m": 60, "s": 1}


def parse_duration(text: str) -> int:
    """Seconds in a text such as "1h 30m". Units go from large to small."""
    total, digits, previous = 0, "", None
    for char in text.replace(" ", ""):
        if char in "0123456789":
            digits += char
            continue
        if char not in SECONDS:
            raise ValueError(f"unknown unit {char}")
        if not digits:
            raise ValueError(f"no number before {char}")
        if previous is not None and SECONDS[char] >= previous:
            raise ValueError("units are out of order")
        total += int(digits) * SECONDS[char]
        digits, previous = "", SECONDS[char]
    if digits:
        raise ValueError("the last number has no unit")
    if previous is None:
        raise ValueError("no duration given")
    return total
