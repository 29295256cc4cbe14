"""What the user's suite has run, in this process and in those that it starts.

`measurement` is the entry. `children` and `child` are the two sides of measuring subprocesses. `early`
recovers what ran before measuring began, and `recorded` reads a data file from another run.
"""
