"""Makes a server's address safe to show."""

from urllib.parse import urlsplit


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
