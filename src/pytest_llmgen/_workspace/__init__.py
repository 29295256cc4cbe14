"""One open project, which answers questions about its tests, and generates more.

`workspace` is the way in. The project's code never runs in this process, where it would go stale: each
pytest run (`sessions`) gets a fresh one (`launcher`, `child`). What a run has shown, and the trial workers,
are kept for as long as the project's `files` allow (`readings`).
`reaching` tells which tests an edit concerns.

`commands` is the `llmgen` command's side of it, and `answers` the text and JSON that those commands print.
`watch` shows a `view` on the `terminal` after each of the user's `saves`. `skill` is for coding agents.
"""
