"""What can be known about a project without running it.

`index` lists files and functions, from `outline` and `parsing`. `imports` follows a name to its definition,
and `exports` says under which name that is public. `gaps` sets coverage data against the index and gives
targets, without those that `reachability` rules out. `syntax` has the AST helpers.
"""
