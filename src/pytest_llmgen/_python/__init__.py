"""Python, as a language of the engine. `language` joins the rooms.

`source/` reads the project, and `context/` tells a model about a function. `prove/` gives each test a
verdict, by jobs that run in `worker/`. `rescue/` mends what fails there, `explore/` makes tests without a
model, and `write/` lays out files.
"""
