package org.example.bikeshare;

import java.io.IOException;

/** The payment provider, which is reached over the network. */
public interface Payments {
    boolean charge(String rider, int cents) throws IOException;
}
