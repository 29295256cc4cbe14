"""Tests that cost no request.

`seeds/` makes calls from docstrings and signatures. `guide` then varies working calls, by a `search` in the
sandbox, to reach what is still missing.
"""
