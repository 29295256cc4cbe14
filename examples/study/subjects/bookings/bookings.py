def free_slots(
    busy: list[tuple[int, int]], opens: int, closes: int, shortest: int = 1
) -> list[tuple[int, int]]:
    """The gaps between bookings within opening hours that last at least `shortest`."""
    if opens >= closes:
        raise ValueError("the room never opens")
    slots = []
    cursor = opens
    for start, end in sorted(busy):
        if start >= end:
            raise ValueError("a booking must end after it starts")
        if end <= cursor:
            continue
        if start >= closes:
            break
        if start - cursor >= shortest:
            slots.append((cursor, start))
        cursor = end
    if closes - cursor >= shortest:
        slots.append((cursor, closes))
    return slots
