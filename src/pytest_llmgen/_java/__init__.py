"""The Language for Java: JUnit tests, tried in a warm JVM and measured by JaCoCo.

`codebase` builds the project and runs its own tests. `language` is what the engine calls. `from_reply` takes
a reply through `prove`, and what fails there through `rescue`. `explore` makes tests without a model, and
`write` lays them out. `programs` is the Java side, which `jvm` compiles and talks to: the `tools` compile and
instrument, and the `runner` runs tests under the `agent`.
"""
