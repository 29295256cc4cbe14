"""`llmgen mcp`: the workspace as tools for a coding agent.

There are two processes. `server` speaks the protocol, and is the only module that needs the SDK. `host` holds
the workspace, and runs with the project's own Python, whose pins may be too old for the SDK. They exchange
lines of JSON. `tools` checks a call's arguments, and ranks and pages the answer into one of the `results`.
"""
