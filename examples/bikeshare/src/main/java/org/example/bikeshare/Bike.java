package org.example.bikeshare;

public enum Bike {
    CITY,
    CARGO,
    ELECTRIC
}
