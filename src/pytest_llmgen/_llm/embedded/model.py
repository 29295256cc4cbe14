"""A model that runs on this machine, in a process of its own."""

import re
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import Reply, Request
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.process import ModelProcess

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
# Four replies at once cost about as much as one and a half alone.
_SLOTS = 4
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class EmbeddedModel:
    destination = "this machine"

    def __init__(self, settings: Settings, small: bool) -> None:
        wanted = settings.model.partition("/")[2] or DEFAULT_REPOSITORY
        self.name = f"local/{wanted}"
        self.small = small
        self.concurrency = settings.concurrency or _SLOTS
        self._process = ModelProcess(
            "pytest_llmgen._llm.embedded.main",
            {"source": _source(wanted, settings.root), "concurrency": self.concurrency},
        )

    def start(self) -> None:
        self._process.start()

    def price(self, prompt_tokens: int, completion_tokens: int) -> float:
        return 0.0

    def complete(self, request: Request) -> Reply:
        return self._process.complete(request)

    def close(self) -> None:
        self._process.close()


def _source(wanted: str, root: Path) -> str:
    folder = root / Path(wanted).expanduser()
    if folder.is_dir():
        for name in ("config.json", "tokenizer.json"):
            if not (folder / name).is_file():
                raise SettingsError(f"the model folder {folder} has no {name}")
        return str(folder.resolve())
    if not _REPOSITORY.fullmatch(wanted):
        raise SettingsError(f"local/{wanted} names neither a folder nor a hub repository (local/OWNER/NAME)")
    return wanted
