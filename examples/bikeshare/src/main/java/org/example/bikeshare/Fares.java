package org.example.bikeshare;

import static java.lang.Math.max;

public final class Fares {
    static final int DAILY_CAP = 2400;

    private Fares() {}

    /** The fare in cents. No ride costs more than the daily cap. */
    public static int fare(Ride ride, Plan plan) {
        int minutes = ride.minutes();
        if (plan instanceof Plan.Member member) {
            minutes = max(0, minutes - member.freeMinutes());
        }
        return Math.min(minutes * rate(ride.bike()), DAILY_CAP);
    }

    /** For example, {@code euros(1250)} returns {@code "12.50"}. */
    public static String euros(int cents) {
        int rest = cents % 100;
        return cents / 100 + (rest < 10 ? ".0" : ".") + rest;
    }

    private static int rate(Bike bike) {
        return switch (bike) {
            case CITY -> 10;
            case CARGO -> 18;
            case ELECTRIC -> 25;
        };
    }
}
