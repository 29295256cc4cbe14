"""Errors that users see as one message, without a traceback."""


class LlmgenError(Exception):
    """The message names the cause and, where there is one, the fix."""

    exit_code = 1
    """Of the `llmgen` command."""


class SettingsError(LlmgenError):
    """A flag, ini key or path is wrong."""


class ModelUnusable(LlmgenError):
    """No request can succeed: a refused key, no quota, an unreachable server."""


class RequestFailed(LlmgenError):
    """One request failed for good, but others may succeed."""


class ContextTooLong(RequestFailed):
    """The prompt does not fit the model's window."""


class WorkerError(LlmgenError):
    """A trial worker could not start or broke. It says nothing about any candidate."""


class StorageError(LlmgenError):
    """The ledger or a test file cannot be read or written."""
