"""The loop, budgets and selection. It knows a `Language` and a `Model`, and nothing of pytest.

`run` plans a run. `search` schedules units of `work`, with requests from `planning`, `context` and `asking`,
and merges their results into the `archive`. `keeping` takes a `selection` from that, and has it rendered and
verified (`drafting`). `harvest` has `storage` write the files and the `ledger`, through a `journal`.
"""
