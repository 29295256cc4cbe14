"""Warm, confined workers that run picklable jobs.

A `Pool` (`pool`) starts workers (`process`). Each is a pytest of its own with the project's configuration
(`worker`), and forks for each job (`server`). The child is confined by the kernel where that is possible
(`kernel`), and by an audit hook everywhere (`guard`, `policy`). A job sees it as a `Sandbox` (`protocol`,
`session`). `outside` and its watchers note what a test asks of the machine, `private` serves decoys, and
`leaks` finds what a test leaves behind. Finished files run in a new worker, or a warm one's `spare`.
"""
