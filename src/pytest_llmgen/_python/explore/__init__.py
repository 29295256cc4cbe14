"""Tests that cost no request.

`seeds/` makes calls from docstrings and signatures. `guide` then varies working calls, by a `search` in the
sandbox, to reach what is still missing. Both take their values from the project where they can: `samples`
gathers those, by `reading` its tests, docs and source.
"""
