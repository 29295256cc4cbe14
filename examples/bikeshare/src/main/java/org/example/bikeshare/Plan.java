package org.example.bikeshare;

/** How a rider pays. */
public sealed interface Plan {
    record PayAsYouGo() implements Plan {}

    record Member(int freeMinutes) implements Plan {}
}
