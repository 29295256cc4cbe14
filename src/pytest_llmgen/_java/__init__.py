"""The Language for Java: JUnit tests, tried in a warm JVM and measured by JaCoCo.

`modules` has a `codebase` for each module, which gets its classes from the user's `builds`, and runs and
judges its own tests. `language` is what the engine calls. `from_reply` takes a reply through `prove`, and
what fails there through `rescue`. `explore` makes tests without a model, and `write` lays them out.
`programs` is the Java side, which `jvm` compiles and talks to: the `tools` compile and instrument, and the
`runner` runs tests under the `agent`.
"""
