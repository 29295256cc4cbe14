"""pip's index, certificates and proxy, in uv's terms. uv reads none of pip's settings by itself.

The files and their order are those of https://pip.pypa.io/en/stable/topics/configuration/. We read them
ourselves, since many environments have no pip.
"""

import configparser
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.request import url2pathname

from pytest_llmgen._core.errors import ModelUnusable

_SYNONYMS = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = ("1", "on", "t", "true", "y", "yes")


def for_uv(environ: Mapping[str, str], working_folder: Path) -> tuple[list[str], dict[str, str]]:
    """Options and variables. URLs may hold passwords, so they are never options, which `ps` shows."""
    pip = _read(environ)

    def listed(name: str) -> list[str]:
        return pip.get(name, "").split()

    def absolute(path: str | None) -> str:
        return str(working_folder / os.path.expanduser(path)) if path else ""

    def locations(name: str) -> list[str]:
        given = [each if "://" in each else absolute(each) for each in listed(name)]
        return [each for each in given if not _is_missing(each)]

    ours = {
        "UV_DEFAULT_INDEX": "" if environ.get("UV_INDEX_URL") else pip.get("index-url", ""),
        "UV_EXTRA_INDEX_URL": " ".join(locations("extra-index-url")),
        # As pip does, look in the next index if the first has a package, but not in the pinned version.
        "UV_INDEX_STRATEGY": "unsafe-first-match" if listed("extra-index-url") else "",
        "UV_FIND_LINKS": ",".join(locations("find-links")),
        "UV_INSECURE_HOST": " ".join(listed("trusted-host")),
        "UV_HTTP_TIMEOUT": pip.get("timeout", "").partition(".")[0],
        "UV_KEYRING_PROVIDER": "subprocess" if pip.get("keyring-provider") == "subprocess" else "",
        # pip trusts the system's certificates too.
        "UV_SYSTEM_CERTS": "true",
    }
    # What the user has told uv itself comes first.
    variables = {name: value for name, value in ours.items() if not environ.get(name)}
    bundle = pip.get("cert") or environ.get("REQUESTS_CA_BUNDLE") or environ.get("CURL_CA_BUNDLE")
    variables["SSL_CERT_DIR" if os.path.isdir(absolute(bundle)) else "SSL_CERT_FILE"] = absolute(bundle)
    variables["SSL_CLIENT_CERT"] = absolute(pip.get("client-cert"))
    variables["HTTP_PROXY"] = variables["HTTPS_PROXY"] = pip.get("proxy", "")
    options = ["--no-index"] if pip.get("no-index", "").lower() in _TRUE else []
    return options, {name: value for name, value in variables.items() if value}


def _is_missing(location: str) -> bool:
    """pip passes over a folder that is not there, and uv stops at it."""
    if location.startswith("file://"):
        return not os.path.exists(url2pathname(location.removeprefix("file:")))
    return "://" not in location and not os.path.exists(location)


def _read(environ: Mapping[str, str]) -> dict[str, str]:
    """What `pip install` would use. `[install]` in any file beats `[global]` in all."""
    parser = configparser.RawConfigParser()
    for file in _files(environ):
        try:
            parser.read(file, encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError) as error:
            # Its own words quote a line, which may hold a password.
            raise ModelUnusable(f"cannot read pip's settings in {file}: {type(error).__name__}") from None
    items = [item for name in ("global", "install") if name in parser for item in parser.items(name)]
    items += [(name[4:], value) for name, value in environ.items() if name.startswith("PIP_")]
    settings = {}
    for name, value in items:
        name = name.lower().replace("_", "-").removeprefix("--")
        if value:
            settings[_SYNONYMS.get(name, name)] = value
    return settings


def _files(environ: Mapping[str, str]) -> list[Path]:
    """A later one overrides an earlier one."""
    chosen = environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    home, name = Path(os.path.expanduser("~")), "pip.conf"
    if sys.platform == "win32":
        name = "pip.ini"
        system = [Path(environ.get("PROGRAMDATA", "C:/ProgramData"), "pip")]
        user = [home / "pip", Path(environ.get("APPDATA", home), "pip")]
    elif sys.platform == "darwin":
        system = [Path("/Library/Application Support/pip")]
        user = [home / ".pip", home / ".config/pip", home / "Library/Application Support/pip"]
    else:
        shared = (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
        system = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
        user = [home / ".pip", Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip")]
    if os.path.exists(chosen):
        return [*(folder / name for folder in [*system, Path(sys.prefix)]), Path(chosen)]
    return [folder / name for folder in [*system, *user, Path(sys.prefix)]]
