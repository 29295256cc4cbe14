"""Correct, documented code. benchmarks/seeded_bugs.py puts the bugs of bugs.toml into a copy."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta


def nights(arrival: date, departure: date) -> int:
    """The number of nights between two dates.

    >>> nights(date(2024, 3, 1), date(2024, 3, 4))
    3
    """
    return (departure - arrival).days


def initials(name: str) -> str:
    """The first letter of each word.

    >>> initials("ada king lovelace")
    'AKL'
    """
    return "".join(word[0] for word in name.split()).upper()


def with_tax(price: float, rate: float) -> float:
    """
    >>> with_tax(80.0, 0.25)
    100.0
    """
    return price * (1 + rate)


def floors(rooms: list[int]) -> dict[int, list[int]]:
    """Rooms by floor.

    >>> floors([101, 204, 102])
    {1: [101, 102], 2: [204]}
    """
    found: dict[int, list[int]] = {}
    for room in rooms:
        found.setdefault(room // 100, []).append(room)
    return found


def is_weekend(day: date) -> bool:
    """
    >>> is_weekend(date(2024, 3, 2))  # returns True
    >>> is_weekend(date(2024, 3, 4))  # returns False
    """
    return day.weekday() >= 5


def room_number(text: str) -> int:
    """
    >>> room_number("0")
    Traceback (most recent call last):
    ValueError: no such room
    """
    if not text.isdigit() or int(text) < 1:
        raise ValueError("no such room")
    return int(text)


def days_of(first: date, count: int) -> Iterator[int]:
    """
    >>> list(days_of(date(2024, 2, 28), 3))
    [28, 29, 1]
    """
    for offset in range(count):
        yield (first + timedelta(days=offset)).day


def announce(guest: str) -> None:
    """
    >>> announce("Ada")
    Welcome, Ada!
    """
    print(f"Welcome, {guest}!")


async def quote(count: int) -> int:
    """
    >>> import asyncio
    >>> asyncio.run(quote(2))
    50
    """
    return 25 * count


@dataclass
class Dorm:
    beds: int
    taken: int = 0

    @property
    def free(self) -> int:
        """
        >>> Dorm(beds=8, taken=3).free
        5
        """
        return self.beds - self.taken

    @classmethod
    def of_bunks(cls, bunks: int) -> "Dorm":
        """
        >>> Dorm.of_bunks(3).beds
        6
        """
        return cls(beds=2 * bunks)

    def sign(self) -> str:
        """
        >>> Dorm(beds=4, taken=4).sign()
        'full'
        """
        return "full" if self.taken >= self.beds else "open"

    def check_in(self, guests: int) -> None:
        """Raises ValueError if there are more guests than empty beds."""
        if guests > self.beds - self.taken:
            raise ValueError("not enough beds")
        self.taken += guests

    def check_out(self, guests: int) -> None:
        """The number of taken beds never falls below zero."""
        self.taken = max(0, self.taken - guests)


def discount(stay: int) -> int:
    """Returns 10 for a stay of seven nights or more, and 0 for a shorter one."""
    return 10 if stay >= 7 else 0


def deposit(total: int) -> int:
    """Half of the total. The deposit is never more than 100."""
    return min(total // 2, 100)


def cheapest(prices: list[int]) -> int | None:
    """The lowest price. Returns None for an empty list."""
    return min(prices) if prices else None


def same_guest(first: str, second: str) -> bool:
    """Compares two names. Upper and lower case count as the same."""
    return first.lower() == second.lower()


def guest_list(names: list[str]) -> list[str]:
    """The names in alphabetical order. Each name appears only once."""
    return sorted(set(names))


def split_bill(total: int, guests: int) -> int:
    """Each guest's share. Raises ValueError if the number of guests is below one."""
    if guests < 1:
        raise ValueError("nobody pays")
    return total // guests


def is_adult(age: int) -> bool:
    """True from the age of 18.

    >>> is_adult(18)
    True
    """
    return age >= 18


def door_label(number: int) -> str:
    """The number, padded with zeros to three digits.

    >>> door_label(7)
    '007'
    """
    return f"{number:03}"


def per_night(total: float, stay: int) -> float:
    """Raises ValueError if the stay is not positive.

    >>> per_night(0.3, 3)
    0.1
    """
    if stay <= 0:
        raise ValueError("no nights")
    return total / stay


def amenities(text: str) -> set[str]:
    """
    >>> amenities("wifi, towels")
    {'wifi', 'towels'}
    """
    return {part.strip() for part in text.split(",")}


def shorten(note: str, width: int = 10) -> str:
    """A note that fits the width is returned unchanged. A longer one is cut off at the width."""
    return note if len(note) <= width else note[:width]


def late_fee(hours: int) -> int:
    """The first hour is free. Each hour after it costs 5."""
    return 5 * max(0, hours - 1)
