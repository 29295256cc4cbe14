package org.example.bikeshare;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class FaresTest {
    @Test
    void cityBikeCostsTenCentsAMinute() {
        assertEquals(120, Fares.fare(new Ride(Bike.CITY, 12), new Plan.PayAsYouGo()));
    }
}
