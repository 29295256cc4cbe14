"""The ways into an application: its routes, commands and database tables.

`adapters` read them off the running app, behind the small `protocol` that a user's plugin can implement too.
That happens in the sandbox, in the job of `discovery`; `applications` starts it and maps what it finds to the
source. A model is told of them by `context`. Without a model, `requests`, `commands` and `rows` make up
calls, `visitor` tries those, and `outcomes` says which parts of a result are worth a check.
"""
