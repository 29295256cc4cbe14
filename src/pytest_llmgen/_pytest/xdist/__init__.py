"""Generating on xdist's workers.

`worker` reports a worker's share of the suite. It then stays, and `solver` takes units of work from the
controller's `executor`.
"""
