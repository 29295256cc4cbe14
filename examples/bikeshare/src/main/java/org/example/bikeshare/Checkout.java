package org.example.bikeshare;

import java.io.IOException;

public class Checkout {
    private final Payments payments;

    public Checkout(Payments payments) {
        this.payments = payments;
    }

    /**
     * Charges the rider, and returns the receipt.
     *
     * @throws IllegalStateException if the payment is declined
     */
    public String finish(String rider, Ride ride, Plan plan) throws IOException {
        int cents = Fares.fare(ride, plan);
        if (cents == 0) {
            return "Free ride";
        }
        if (!payments.charge(rider, cents)) {
            throw new IllegalStateException("payment declined");
        }
        return """
                Rider: %s
                Paid: %s""".formatted(rider, Fares.euros(cents));
    }
}
