"""Errors that users see as one message, without a traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_llmgen._core.records import Usage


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


class Declined(RequestFailed):
    """The model refused to answer, or a filter blocked the prompt or the reply. That may still be billed."""

    def __init__(self, message: str, usage: "Usage | None" = None) -> None:
        super().__init__(message)
        self.usage = usage


class WorkerError(LlmgenError):
    """A trial worker could not start or broke. It says nothing about any candidate."""


class StorageError(LlmgenError):
    """The ledger or a test file cannot be read or written."""
