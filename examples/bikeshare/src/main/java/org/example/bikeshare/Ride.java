package org.example.bikeshare;

public record Ride(Bike bike, int minutes) {
    public Ride {
        if (minutes < 0) {
            throw new IllegalArgumentException("minutes must not be negative");
        }
    }
}
