"""Closed issues with their comments, through GitHub's REST API."""

import contextlib
import dataclasses
import re
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx

from pytest_llmgen._retrieval.records import Malformed
from pytest_llmgen._retrieval.sources import threads
from pytest_llmgen._retrieval.sources.service import Again, Manners, Service, body_of
from pytest_llmgen._retrieval.sources.threads import Record
from pytest_llmgen._retrieval.updating import Update

PUBLIC_URL = "https://api.github.com"

_REPOSITORY = re.compile(r"(?:https://github\.com/)?(\w[\w-]*/(?!\.+/?$)[\w.-]+?)(?:\.git)?/?", re.ASCII)
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_PAGE = 100
# What GitHub asks for after a secondary limit that names no time. It doubles with each failure.
_SECONDARY_SECONDS = 60
_TIME = "%Y-%m-%dT%H:%M:%SZ"


class _Gone(Exception):
    pass


def repository_in(text: str) -> str | None:
    match = _REPOSITORY.fullmatch(text)
    return match[1].lower() if match else None


class GitHub:
    def __init__(self, repository: str, url: str, environment: Mapping[str, str], manners: Manners) -> None:
        is_public = url.rstrip("/") == PUBLIC_URL
        # As with `gh`, a token for github.com goes to no other server.
        variables = ["GH_TOKEN", "GITHUB_TOKEN"] if is_public else ["GH_ENTERPRISE_TOKEN"]
        # Where GitHub Actions runs on an Enterprise server, it sets both of these for that server.
        if not is_public and environment.get("GITHUB_API_URL") == url:
            variables.append("GITHUB_TOKEN")
        self._variable = next((name for name in variables if environment.get(name, "").strip()), variables[0])
        token = environment.get(self._variable, "").strip()
        headers = {**_HEADERS, **({"Authorization": f"Bearer {token}"} if token else {})}
        self._service = Service("GitHub", url, token, headers, manners)
        self._repository, self._manners, self._has_token = repository, manners, bool(token)
        self.name = repository if is_public else f"{self._service.url.host}/{repository}"

    def fetch(self, update: Update) -> None:
        """The least recently changed first, so that one time says how far it has come."""
        query = {"state": "closed", "sort": "updated", "direction": "asc", "per_page": _PAGE}
        if update.cursor:
            # Others may have changed in the same second.
            query["since"] = (datetime.fromisoformat(update.cursor) - timedelta(seconds=1)).strftime(_TIME)
        with contextlib.closing(self._service):
            try:
                licence = self._licence()
                for item in self._items(f"repos/{self._repository}/issues", query):
                    try:
                        self._take(threads.as_record(item), update, licence)
                    except (Malformed, _Gone) as error:
                        number = item.get("number") if isinstance(item, dict) else "?"
                        self._manners.skipped(f"issue {number}: {error}")
            except _Gone:
                raise self._service.error(
                    f"{self._repository} or its issues were not found; "
                    f"a private repository needs a token in {self._variable}"
                ) from None

    def _licence(self) -> str | None:
        match body_of(self._get(f"repos/{self._repository}", None)):
            case {"license": {"spdx_id": str(name)}} if name != "NOASSERTION":
                return f"{name} (the repository's)"
        return None

    def _take(self, record: Record, update: Update, licence: str | None) -> None:
        if not threads.is_closed_issue(record):
            return
        document, number = threads.issue(record), threads.field(record, int, "number")
        try:
            cursor = datetime.fromisoformat(document.revision).astimezone(UTC).strftime(_TIME)
        except ValueError:
            raise Malformed("its updated_at is not a time") from None
        if update.revision(document.key) == document.revision:
            return
        if record.get("comments"):
            comments = self._items(f"repos/{self._repository}/issues/{number}/comments", {"per_page": _PAGE})
            document = threads.issue({**record, "comments": list(comments)})
        update.set_aside([dataclasses.replace(document, licence=licence)], cursor)
        self._manners.advance()

    def _items(self, url: str, query: Mapping[str, Any] | None) -> Iterator[object]:
        """Follows the links, since GitHub refuses high page numbers."""
        home, seen = self._service.url, set()
        while url not in seen:
            seen.add(url)
            response = self._get(url, query)
            if not isinstance(page := body_of(response), list):
                raise self._service.error(f"{home.host} sent no list; is this the address of the REST API?")
            yield from page
            if not (link := response.links.get("next", {}).get("url")):
                return
            following = response.url.join(link)
            if (following.scheme, following.netloc) != (home.scheme, home.netloc):
                raise self._service.error(f"the next page is on another server, {following.host}")
            url, query = str(following), None
        raise self._service.error("its pages link in a circle")

    def _get(self, url: str, query: Mapping[str, Any] | None) -> httpx.Response:
        response = self._service.get(url, query, self._limit)
        if response.status_code in (404, 410):
            raise _Gone("it is gone")
        if response.status_code == 401:
            problem = "the token in {} was refused" if self._has_token else "a token is needed in {}"
            raise self._service.error(problem.format(self._variable))
        if not response.is_success:
            raise self._service.error(f"status {response.status_code}: {_message(response)}")
        return response

    def _limit(self, response: httpx.Response, failures: int) -> Again | None:
        if response.status_code not in (403, 429):
            return None
        headers = response.headers
        cause = "rate limit reached" + (
            "" if self._has_token else f" (a token in {self._variable} raises it)"
        )
        if headers.get("retry-after", "").isdecimal():
            return Again(cause, int(headers["retry-after"]))
        if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
            return Again(cause, max(int(headers["x-ratelimit-reset"]) - time.time() + 1, 2**failures))
        # Any other 403 is about permissions.
        if response.status_code == 429 or "rate limit" in _message(response).lower():
            return Again(cause, _SECONDARY_SECONDS * 2**failures)
        return None


def _message(response: httpx.Response) -> str:
    body = body_of(response)
    return str(body.get("message")) if isinstance(body, dict) else response.reason_phrase
