"""Downloads and converts a model once, into the user's Hugging Face cache folder."""

import hashlib
import shutil
import sys
from pathlib import Path

import filelock
import huggingface_hub
from huggingface_hub.constants import HF_ASSETS_CACHE
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError
from tqdm import tqdm  # type: ignore[import-untyped]

from pytest_llmgen._core.errors import ModelUnusable
from pytest_llmgen._llm.embedded.architecture import Architecture
from pytest_llmgen._llm.embedded.conversion import convert

_FORMAT = 1
_SMALL_FILES = (
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)


def converted_folder(source: str) -> Path:
    """`source` is a hub repository or an absolute path. The folder exists only once it is complete."""
    identity: list[object] = [source]
    if Path(source).is_absolute():
        identity += [
            (p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in sorted(Path(source).glob("*.*"))
        ]
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
    home = Path(HF_ASSETS_CACHE, "pytest-llmgen")
    return home / f"{Path(source).name}-{digest}-v{_FORMAT}"


def prepare(source: str) -> Path:
    """Shows its progress on standard error."""
    folder = converted_folder(source)
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            _build(Path(source) if Path(source).is_absolute() else _download(source), folder)
    return folder


def _download(repository: str) -> Path:
    print(f"llmgen: downloading {repository} (first use only)", file=sys.stderr)
    try:
        # Refuse a model that cannot run before fetching gigabytes of it.
        Architecture.read(Path(huggingface_hub.hf_hub_download(repository, "config.json")))
        patterns = [*_SMALL_FILES, "model*.safetensors"]
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=patterns))
    except GatedRepoError:
        raise ModelUnusable(
            f"{repository} is gated: accept its terms on huggingface.co and set HF_TOKEN"
        ) from None
    except RepositoryNotFoundError:
        raise ModelUnusable(f"{repository} is neither a folder nor a model on huggingface.co") from None
    except LocalEntryNotFoundError:
        raise ModelUnusable(
            f"cannot download {repository}: huggingface.co is out of reach or refused"
        ) from None


def _build(checkpoint: Path, folder: Path) -> None:
    layers = Architecture.read(checkpoint / "config.json").layers
    print(f"llmgen: converting the model into {folder} (first use only)", file=sys.stderr)
    partial = Path(f"{folder}.partial")
    partial.mkdir(exist_ok=True)
    try:
        for name in _SMALL_FILES:
            if (checkpoint / name).exists():
                shutil.copyfile(checkpoint / name, partial / name)
        with tqdm(total=layers, unit="layer", leave=False, disable=None) as bar:
            convert(checkpoint, partial, bar.update)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
