"""Chosen tests, trimmed and laid out as files."""
