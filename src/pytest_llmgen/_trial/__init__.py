"""Trial workers and their confinement."""
