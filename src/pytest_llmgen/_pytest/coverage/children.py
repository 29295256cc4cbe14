"""Measuring the processes that the user's suite starts or forks. `child.py` is their side of it."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from coverage import Coverage, CoverageData, CoverageException

from pytest_llmgen._pytest.coverage import child
from pytest_llmgen._pytest.coverage.child import CONFIG_NAME, PLAIN_CONFIG_NAME, VARIABLE, Ran

# Under `-W error` in a subprocess, any of these would end it.
_HARMLESS_WARNINGS = ["no-data-collected", "already-imported", "trace-changed", "no-ctracer"]
_REPLAY_SECONDS = 300


class Children:
    """Their data goes to a temporary folder, so the user's own figures and files stay as they are."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        """`options` are those of coverage's `[run]` section."""
        self._folder = Path(tempfile.mkdtemp(prefix="llmgen-coverage-"))
        self._lifeline = _remove_when_we_die(self._folder)
        self._config = self._folder / CONFIG_NAME
        self._pid = os.getpid()
        options = {
            **options,
            "data_file": str(self._folder / "data"),
            "parallel": True,
            "disable_warnings": _HARMLESS_WARNINGS,
        }
        _write_config(self._folder / PLAIN_CONFIG_NAME, {**options, "concurrency": ["thread"]})
        _write_config(self._config, {**options, "plugins": [child.__name__]})
        child.save_into(str(self._folder))
        # Where the user has set it, their subprocesses write their own data files.
        os.environ.setdefault(VARIABLE, str(self._config))

    def close(self) -> None:
        if os.getpid() != self._pid:  # a fork that leaves by an exception goes through pytest's clean-up too
            return
        child.save_into(None)
        if os.environ.get(VARIABLE) == str(self._config):
            del os.environ[VARIABLE]
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._lifeline:
            self._lifeline.close()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        is_ours = os.environ.get(VARIABLE) == str(self._config)
        if is_ours:
            del os.environ[VARIABLE]
        try:
            yield
        finally:
            if is_ours:
                os.environ[VARIABLE] = str(self._config)

    def run(self, arguments: Sequence[str], given: str, folder: Path, environment: Mapping[str, str]) -> bool:
        """Measure one run of Python, whatever the user's own variables say. Returns whether it succeeded."""
        kept = {name: value for name, value in environment.items() if not name.startswith("COVERAGE_PROCESS")}
        try:
            done = subprocess.run(
                [sys.executable, *arguments],
                input=given.encode(),
                cwd=folder,
                env={**kept, VARIABLE: str(self._config)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_REPLAY_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False
        return done.returncode == 0

    def ran(self) -> Iterator[Ran]:
        """So far, and also in those that are still running, such as a server."""
        child.ask_to_save(child.listeners())
        for file in sorted(self._folder.glob("*.json")):
            for part in json.loads(file.read_bytes()):
                yield {name: [_from_json(each) for each in ran] for name, ran in part.items()}
        yield from read_data_files(sorted(self._folder.glob("data.*")))


def _remove_when_we_die(folder: Path) -> IO[bytes] | None:
    """Even by SIGKILL. A detached shell waits for the returned pipe to close."""
    if not os.path.exists("/bin/sh"):
        return None
    script = 'exec 3<&0; (read -r _ <&3; rm -rf -- "$1") &'
    starter = subprocess.Popen(
        ["/bin/sh", "-c", script, "llmgen-clean-up", folder],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    starter.wait()
    return starter.stdin


def _write_config(file: Path, options: Mapping[str, Any]) -> None:
    # These values are the same in JSON and TOML. coverage.py would take a `$` for a variable.
    lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in options.items()]
    file.write_text("\n".join(["[tool.coverage.run]", *lines]).replace("$", "$$"), "utf-8")


def leave_outer_run() -> None:
    """An xdist worker starts as a measured subprocess of the controller. From here on it measures itself."""
    if os.environ.get(VARIABLE, "").endswith(CONFIG_NAME):
        del os.environ[VARIABLE]
    running = Coverage.current()
    if running and str(running.config.config_file).endswith(CONFIG_NAME):
        child.finish()
        child.save_into(None)
        running.stop()
        # At its exit, the controller may have removed the folder, and saving would make it again.
        running._auto_save = False


def read_data_file(file: Path) -> Ran:
    """Raises CoverageException or OSError where it is none."""
    with tempfile.TemporaryDirectory(prefix="llmgen-") as folder:
        # A copy, since coverage writes to a file that it finds empty.
        data = CoverageData(Path(folder, "data"))
        shutil.copyfile(file, data.data_filename())
        with contextlib.closing(data):
            data.read()
            return contents(data)


def read_data_files(files: Sequence[Path]) -> Iterator[Ran]:
    """Without those that cannot be read: a process may have been killed while it wrote."""
    for file in files:
        with contextlib.suppress(CoverageException, OSError):
            yield read_data_file(file)


def contents(data: CoverageData) -> Ran:
    read = data.arcs if data.has_arcs() else data.lines
    return {name: list(read(name) or ()) for name in sorted(data.measured_files())}


def _from_json(line_or_arc: int | list[int]) -> int | tuple[int, ...]:
    return line_or_arc if isinstance(line_or_arc, int) else tuple(line_or_arc)
