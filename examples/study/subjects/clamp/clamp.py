def clamp(value: int, low: int, high: int) -> int:
    """The nearest number to `value` from `low` to `high`."""
    if value < low:
        return low
    if value > high:
        return high
    return value
