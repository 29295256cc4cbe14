"""The Language for Python."""
