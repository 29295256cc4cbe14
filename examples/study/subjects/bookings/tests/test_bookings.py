"""Model-written reference tests."""

import pytest
from bookings import free_slots


def test_gaps_around_overlapping_bookings():
    assert free_slots([(11, 13), (10, 12), (11, 12)], 9, 17) == [(9, 10), (13, 17)]


def test_bookings_outside_opening_hours_are_ignored():
    assert free_slots([(6, 9), (18, 19)], 9, 17) == [(9, 17)]


def test_short_gaps_are_left_out():
    assert free_slots([(10, 16)], 9, 17, shortest=2) == []


def test_room_must_open():
    with pytest.raises(ValueError, match="never opens"):
        free_slots([], 9, 9)


def test_booking_must_last():
    with pytest.raises(ValueError, match="must end after"):
        free_slots([(10, 10)], 9, 17)
