"""The process that holds the workspace. It reads a call from each line, and writes progress and a result.

It ends at the end of its input, or at SIGTERM, which is how a call is cancelled.
"""

import contextlib
import dataclasses
import json
import os
import select
import signal
import sys
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.log import HOW_TO_LOG, log
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._mcp.tools import Tools
from pytest_llmgen._workspace.commands import opened
from pytest_llmgen._workspace.launcher import Cancelled

# pytest's output ends with what went wrong.
_LONGEST_ERROR = 3000


def main() -> None:
    # The pipes move out of the way of whatever else reads or prints.
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", 1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def reply(**message: object) -> None:
        replies.write(json.dumps(message) + "\n")

    def server_has_gone() -> bool:
        """No call comes during another, so a readable pipe is a closed one."""
        return sys.platform != "win32" and bool(select.select([calls], [], [], 0)[0])

    how = {"progress": lambda stage: reply(progress=stage), "is_cancelled": server_has_gone}
    try:
        with opened(sys.argv[1:], **how) as workspace:
            tools = Tools(workspace, Path.cwd())
            for line in calls:
                reply(**_answer(tools, **json.loads(line)))
    except LlmgenError as error:
        reply(error=str(error))


def _answer(tools: Tools, tool: str, arguments: dict[str, object]) -> dict[str, object]:
    try:
        return {"result": dataclasses.asdict(getattr(tools, tool)(**arguments))}
    except LlmgenError as error:
        return {"error": mask_secrets(str(error))[-_LONGEST_ERROR:]}
    except (Cancelled, BrokenPipeError):
        raise
    except Exception as error:
        log.exception("a fault ended the call of %s", tool)
        return {"error": mask_secrets(f"{error!r}. If no file changed during the call, {HOW_TO_LOG}.")}


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, Cancelled, BrokenPipeError):
        main()
