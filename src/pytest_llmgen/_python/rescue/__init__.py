"""Makes something of a test that does not prove itself as it is.

`mender` turns a reply into single, self-contained cases without running anything. `repair` then fits a case
to what was observed, under the oracle rules. `refresh` does that again for tests that an earlier run wrote.
"""
