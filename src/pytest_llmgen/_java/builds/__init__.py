"""The user's own build, which compiles the project and says how it runs the tests.

Nothing here interprets a build script. `maven` and `gradle` each run with a small program of ours inside,
which reports what the tool has worked out, as `built`. `build` chooses the tool, and gets our `jars` by it.
"""
