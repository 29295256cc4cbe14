"""What a diff changes in behaviour: the same inputs, run on the merge base and on the working tree.

    from pytest_llmgen._python.changes.comparer import compare
    comparison = compare(index, launch, "origin/main", tests=passed, pool=pool)

`index` is a `SourceIndex`. `launch` and the node ids in `tests` are those of `Reading.python`. `pool` has
the warm workers of the working tree; without one, workers are started for the call. The result is a
`Comparison` (`_core/changes.py`). No model is asked, and no file of the project is written.

1. `edits` reads which statements differ (`parts`), and which functions they affect.
2. `sides` starts workers for the base. They import the old text in place of the new (`overlay`).
3. `seeds` collects `inputs` from docstrings, signatures, a model, and the suite's calls (`recording`).
4. `search` varies them on each side (`variations`), to reach that side's changed statements.
5. `running` replays all of them on both sides, and notes what a caller could see (`facts`).
6. `differences` says which of those count, and `blame` groups the inputs that differ by cause.
7. `examples` makes one of each group small (`shrinking`), confirms it, and has it worded (`describing`).
8. `stated` finds the changes that the diff's own tests and docstrings ask for.
"""
