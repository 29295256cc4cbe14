"""Candidates that cost no request."""
