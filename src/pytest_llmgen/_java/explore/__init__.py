"""Tests that cost no request."""
