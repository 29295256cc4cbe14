"""The only code that knows the user's pytest run.

`activation` starts measuring (`coverage/`) before the first conftest, and `settings/` reads the options.
After the user's tests, `controller` hands over to `generation`, which runs the engine on a codebase
(`codebases`). `late` then runs the new tests as items of the same session. With xdist, the workers solve
the engine's units of work (`xdist/`).
"""
