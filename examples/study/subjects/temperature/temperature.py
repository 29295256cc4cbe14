def to_fahrenheit(celsius: float) -> float:
    """Convert a temperature, to one decimal."""
    return round(celsius * 9 / 5 + 32, 1)
