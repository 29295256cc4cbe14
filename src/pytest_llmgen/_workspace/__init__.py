"""One open project, which answers questions about its tests without a model.

`workspace` is the way in. It has the user's suite run in a pytest of its own (`suite`, `child`), which gives
the gaps and the way to start trial workers. Both are kept until a file of the project changes (`stamps`).
`commands` is the `llmgen` command's side of it, and `answers` the text and JSON that those commands print.
"""
