"""Whether a test compiles, passes, is stable and can fail.

An `authored` test is judged `as_written`. A `case` is ours to change, and goes to `examine`. Both end in the
same `proof`, which sends `trials` of the code and of its `mutants` to a confined `runner`.
"""
