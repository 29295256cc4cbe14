"""`llmgen mcp`, driven by the SDK's own client; and its tools on a workspace in memory."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support.project import POSTAGE
from support.runs import PATIENCE, files_under, processes_in, wait_until

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._engine.verdicts import Judgement, Verdict
from pytest_llmgen._mcp.commands import project_python
from pytest_llmgen._mcp.tools import Tools

LLMGEN = str(Path(sysconfig.get_path("scripts"), "llmgen"))
NEW_TESTS = """
    from post.rates import postage


    def test_heavy():
        print("noise from a test")
        assert postage(500) == 5


    def test_wrong():
        assert postage(500) == 4
"""
# Stands for an environment whose pins are too old for the SDK.
OLD_PINS = """
    import sys

    sys.modules.update(dict.fromkeys(["mcp", "mcp_types", "pydantic"]))
"""


def talk(project, conversation, *arguments):
    anyio, mcp = pytest.importorskip("anyio"), pytest.importorskip("mcp")

    async def main():
        server = mcp.StdioServerParameters(
            command=LLMGEN,
            args=["mcp", "--project", str(project.root), *arguments],
            env=dict(os.environ),
            cwd="/",
        )
        with open(os.devnull, "w") as errors, anyio.fail_after(PATIENCE):
            async with mcp.Client(mcp.stdio_client(server, errors)) as client:
                await conversation(client)

    anyio.run(main)


def test_an_agent_goes_from_a_gap_to_a_proved_test(project, tmp_path):
    project.write_post_office()
    project.write({"conftest.py": "import os\nos.write(1, b'noise from a conftest')"})
    project.write({tmp_path / "old/sitecustomize.py": OLD_PINS})
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}/old" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    for step in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m start"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)
    stages = []

    async def note(progress, total, message):
        stages.append(message)

    async def conversation(client):
        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments, progress_callback=note)
            return result.content[0].text if result.is_error else result.structured_content

        tools = (await client.list_tools()).tools
        names = [tool.name for tool in tools if tool.output_schema]
        assert names == ["gaps", "context", "prove", "mutants", "changes"]

        first = await call("gaps", limit=1)
        assert (first["total"], first["next_offset"], first["gaps"][0]["target"]) == (2, 1, "post.rates:zone")
        (gap,) = (await call("gaps", offset=1))["gaps"]
        assert (gap["path"], gap["lines"], gap["branches"]) == ("src/post/rates.py", [3], [[2, 3]])
        assert gap["missing"] == ["line 3 never runs: return 5"]
        assert "if grams > 100" in (await call("context", target=gap["target"]))["contexts"][0]["context"]
        assert "did you mean" in await call("gaps", targets=["postge"])

        project.write({"tests/test_new.py": NEW_TESTS})
        before = files_under(project.root)
        wrong, heavy = (await call("prove", tests=["tests/test_new.py"]))["tests"]
        assert (wrong["verdict"], wrong["line"]) == ("fails", 10)
        assert (heavy["verdict"], heavy["new_lines"]) == ("proved", ["src/post/rates.py:3"])

        survivors = (await call("mutants", targets=["postage"]))["survivors"]
        assert "- if grams > 100:\n+ if grams >= 100:" in [each["diff"] for each in survivors]
        assert files_under(project.root) == before

        project.write({"src/post/rates.py": POSTAGE.replace("> 100", ">= 100")})
        (change,) = (await call("changes"))["changes"]
        assert (change["call"], change["before"], change["after"]) == ("postage(100)", "2", "5")

    talk(project, conversation, "--python", str(python), "-s")

    assert {"running your tests", "proving the tests", "trying mutants"} <= set(stages)
    assert wait_until(lambda: not processes_in(project.root))


def test_a_cancelled_call_stops_its_tests_and_the_next_call_is_answered(project, tmp_path):
    anyio = pytest.importorskip("anyio")
    psutil = pytest.importorskip("psutil")
    project.write_post_office()
    started = tmp_path / "started"
    hangs = f"import os, time\ndef test_hangs():\n    os.symlink(str(os.getpid()), {str(started)!r})\n"
    project.write({"tests/test_hangs.py": hangs + "    time.sleep(9999)"})

    async def conversation(client):
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "gaps", {})
            while not started.is_symlink():
                await anyio.sleep(0.02)
            calls.cancel_scope.cancel()
        (project.root / "tests/test_hangs.py").unlink()
        assert (await client.call_tool("gaps", {})).structured_content["total"] == 2
        assert not psutil.pid_exists(int(os.readlink(started)))

    talk(project, conversation)


class FakeWorkspace:
    """It fails the test if a question gets through that it has no answer to."""

    def __init__(self, root):
        self.root, self.files, self.proofs = root, {}, 0

    def state(self):
        return self.files

    def prove(self, tests, diff):
        self.proofs += 1
        kills = tuple(map(str, range(500)))
        return [Judgement(verdict.value, verdict, "", 1, kills=kills) for verdict in Verdict]


@pytest.fixture
def workspace(tmp_path):
    for name in ("project/tests/test_a.py", "project/mixed/test_b.py", "beside/test_c.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "project/linked").symlink_to(tmp_path / "beside")
    (tmp_path / "project/mixed/test_c.py").symlink_to(tmp_path / "beside/test_c.py")
    return FakeWorkspace(tmp_path / "project")


@pytest.mark.parametrize(
    "name",
    [
        *("../beside", "../beside/test_c.py::test", "../missing.py", "{beside}/test_c.py", " ../beside"),
        *("linked/test_c.py", "linked/../beside", "mixed/test_c.py", "mixed/test_c.py:f"),
        *("--llmgen-allow=network", "-p", "", "a\0b"),
    ],
)
def test_a_call_names_nothing_outside_the_project_and_no_option(workspace, name):
    tools, name = Tools(workspace, workspace.root), name.format(beside=workspace.root.with_name("beside"))
    for tool in (tools.gaps, tools.prove, tools.mutants):
        with pytest.raises(SettingsError, match=r"outside the project|no path or name"):
            tool([name], None, 0, 20)
    with pytest.raises(SettingsError, match=r"outside the project|no path or name"):
        tools.context(name, 0, 20)


def test_a_library_a_link_in_a_folder_and_an_option_as_reference_are_refused(workspace):
    tools = Tools(workspace, workspace.root)
    with pytest.raises(SettingsError, match="installed library"):
        tools.mutants(["textwrap.dedent"], None, 0, 20)
    with pytest.raises(SettingsError, match="outside the project"):
        tools.prove(["mixed"], None, 0, 20)
    with pytest.raises(SettingsError, match="no git reference"):
        tools.gaps([], "--output=x", 0, 20)


def test_pages_are_short_begin_with_the_worst_and_come_from_one_run(workspace):
    tools = Tools(workspace, workspace.root)
    first, second = (tools.prove(["tests"], None, offset, 4) for offset in (0, 4))

    assert [test.verdict for test in first.tests] == ["fails", "unsafe", "unstable", "checks-nothing"]
    assert "do not copy the code's result" in first.tests[0].next
    assert (first.next_offset, second.next_offset, len(second.tests), workspace.proofs) == (4, None, 3, 1)
    assert len(second.tests[-1].kills) == 20

    workspace.files = {"edited": 1}
    tools.prove(["tests"], None, 4, 4)
    assert workspace.proofs == 2


def test_the_projects_own_environment_runs_its_tests_if_it_has_the_plugin(tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").touch()
    assert project_python(tmp_path) == sys.executable

    (tmp_path / ".venv/lib/python3.12/site-packages/pytest_llmgen-0.1.0.dist-info").mkdir(parents=True)
    assert project_python(tmp_path) == str(tmp_path / ".venv/bin/python")
