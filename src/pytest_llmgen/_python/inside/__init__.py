"""Code that runs inside trial workers."""
