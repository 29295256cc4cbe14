"""The tools as the protocol shows them, and the handle on the process that answers them."""

import contextlib
import itertools
import json
import subprocess
from collections.abc import AsyncIterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import Field, TypeAdapter

from pytest_llmgen._mcp import results

T = TypeVar("T")

_INSTRUCTIONS = """\
These tools judge the tests of this Python or Java project by running them. You write the tests.
Call gaps, then context for a target; write tests; call prove; then mutants for what they still miss.
After you edit the code, call changes to see what behaves differently.
Take expected values from the docs and the names. Where the code disagrees, tell the user, \
and do not record its result."""
# A client may give up on a call that is silent for long.
_HEARTBEAT_SECONDS = 10
_GOODBYE_SECONDS = 10
_LONGEST_LINE = 64_000_000

Targets = Annotated[
    Sequence[str],
    Field(
        description="Files, folders, or names such as pkg.mod:Class.method, with globs. Default: all code."
    ),
]
Tests = Annotated[
    Sequence[str], Field(description="Paths or node ids (PATH::name), from the project's folder.")
]
Diff = Annotated[
    str | None, Field(description="Only what has changed since this git reference, such as HEAD.")
]
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the page before.")]
Limit = Annotated[int, Field(ge=1, le=100, description="Results on a page.")]


def build(folder: Path, python: str, options: Sequence[str]) -> MCPServer[None]:
    host = _Host(folder, python, options)

    @contextlib.asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await host.close()

    server = MCPServer(
        "llmgen",
        instructions=_INSTRUCTIONS,
        version=version("pytest-llmgen"),
        log_level="WARNING",
        lifespan=lifespan,
    )
    # Not "read only": each runs the project's suite, which may do anything.
    tool = server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))

    @tool
    async def gaps(
        ctx: Context, targets: Targets = (), diff: Diff = None, offset: Offset = 0, limit: Limit = 20
    ) -> results.Gaps:
        """The lines and branches that no test runs, by function. The largest public gaps come first."""
        return await host.call(
            ctx, "gaps", results.Gaps, targets=targets, diff=diff, offset=offset, limit=limit
        )

    @tool
    async def context(
        ctx: Context,
        target: Annotated[str, Field(description="A `target` from gaps, or a file.")],
        offset: Offset = 0,
        limit: Limit = 3,
    ) -> results.Contexts:
        """For testing a function: its code with the gaps marked, its types, callees and fixtures."""
        return await host.call(ctx, "context", results.Contexts, target=target, offset=offset, limit=limit)

    @tool
    async def prove(
        ctx: Context, tests: Tests = (), diff: Diff = None, offset: Offset = 0, limit: Limit = 20
    ) -> results.Verdicts:
        """Runs tests as they are written, confined, repeatedly and against mutants, and judges each.

        The verdict is proved, redundant, skipped, fails, unstable, unsafe or checks-nothing.
        The worst come first.
        """
        return await host.call(
            ctx, "prove", results.Verdicts, tests=tests, diff=diff, offset=offset, limit=limit
        )

    @tool
    async def mutants(
        ctx: Context, targets: Targets = (), diff: Diff = None, offset: Offset = 0, limit: Limit = 20
    ) -> results.Mutants:
        """Small changes to the code that no test notices, as diffs. Name targets: all code is slow."""
        return await host.call(
            ctx, "mutants", results.Mutants, targets=targets, diff=diff, offset=offset, limit=limit
        )

    @tool
    async def changes(
        ctx: Context,
        diff: Annotated[str, Field(description="The git reference to compare with.")] = "HEAD",
        offset: Offset = 0,
        limit: Limit = 20,
    ) -> results.Changes:
        """What your edits change in behaviour: calls that give something else than at a git reference."""
        return await host.call(ctx, "changes", results.Changes, diff=diff, offset=offset, limit=limit)

    return server


class _Host:
    """It starts with the first call, and again after one that was cancelled."""

    def __init__(self, folder: Path, python: str, options: Sequence[str]) -> None:
        self._folder, self._python, self._options = folder, python, options
        self._running: tuple[Process, BufferedByteReceiveStream] | None = None
        self._one_at_a_time = anyio.Lock()

    async def call(self, ctx: Context, tool: str, kind: type[T], **arguments: object) -> T:
        async with self._one_at_a_time:
            try:
                reply = await self._exchange(ctx, {"tool": tool, "arguments": arguments})
            except (OSError, anyio.IncompleteRead, anyio.BrokenResourceError) as error:
                await self.close()
                raise ToolError(
                    f"The process that runs the tests has ended ({error or 'no reply'}). "
                    f"It needs pytest-llmgen in the environment of {self._python}; "
                    "`llmgen mcp --python` chooses another."
                ) from None
            except BaseException:
                await self.close()
                raise
        if "error" in reply:
            raise ToolError(reply["error"])
        return TypeAdapter(kind).validate_python(reply["result"])

    async def _exchange(self, ctx: Context, call: dict[str, object]) -> dict[str, Any]:
        process, lines = await self._started()
        assert process.stdin
        await process.stdin.send(json.dumps(call).encode() + b"\n")
        message: dict[str, Any] = {"progress": "starting"}
        steps = itertools.count(1)
        while "progress" in message:
            await ctx.report_progress(next(steps), message=message["progress"])
            with anyio.move_on_after(_HEARTBEAT_SECONDS):
                message = json.loads(await lines.receive_until(b"\n", _LONGEST_LINE))
        return message

    async def _started(self) -> tuple[Process, BufferedByteReceiveStream]:
        if self._running and self._running[0].returncode is not None:
            await self.close()
        if self._running is None:
            command = [self._python, "-P", "-m", "pytest_llmgen._mcp.host", *self._options]
            process = await anyio.open_process(command, cwd=self._folder, stdin=subprocess.PIPE, stderr=None)
            assert process.stdout
            self._running = process, BufferedByteReceiveStream(process.stdout)
        return self._running

    async def close(self) -> None:
        running, self._running = self._running, None
        if running is None:
            return
        process = running[0]
        with anyio.move_on_after(_GOODBYE_SECONDS, shield=True):
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.aclose()  # kills it when the time is up
