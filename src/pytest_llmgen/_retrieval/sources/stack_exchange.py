"""Questions with their accepted answers, through the Stack Exchange API."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import httpx

from pytest_llmgen._retrieval.records import Document, Malformed
from pytest_llmgen._retrieval.sources import threads
from pytest_llmgen._retrieval.sources.service import Again, Manners, Service, body_of
from pytest_llmgen._retrieval.sources.threads import Record
from pytest_llmgen._retrieval.updating import Update

_KEY_VARIABLE = "STACKEXCHANGE_KEY"
# Also the most ids that one request may name.
_PAGE = 100
# More than 30 requests a second get an address banned.
_PAUSE = Again("pausing between requests", 0.05)
_THROTTLED_SECONDS = 60


class StackExchange:
    def __init__(
        self, tag: str, site: str, url: str, environment: Mapping[str, str], manners: Manners
    ) -> None:
        self._key = environment.get(_KEY_VARIABLE, "").strip()
        self._service = Service("Stack Exchange", url, self._key, {}, manners)
        self._tag, self._site, self._manners = tag.lower(), site, manners
        self._pause, self._quota_is_spent = Again("", 0), False
        self.name = f"{site}/{self._tag}"

    def fetch(self, update: Update) -> None:
        """Moves the earliest time instead of the page number, which ends at 25 without a key."""
        since, page = int(update.cursor or 0), 1
        query = {"tagged": self._tag, "sort": "activity", "order": "asc"}
        with contextlib.closing(self._service):
            while True:
                questions, has_more = self._get("questions", {**query, "min": since, "page": page})
                if not questions and not update.cursor:
                    raise self._service.error(f"{self._site} has no question with the tag {self._tag}")
                times = (each.get("last_activity_date") for each in questions)
                latest = max([since, *(each for each in times if isinstance(each, int))])
                update.set_aside(self._documents(questions, update), str(latest))
                if not has_more or not questions:
                    return
                since, page = latest, 1 if latest > since else page + 1

    def _documents(self, questions: Sequence[Record], update: Update) -> list[Document]:
        wanted, documents = {}, []
        for record in questions:
            try:
                accepted = threads.field(record, int, "accepted_answer_id")
                if accepted and update.revision(str(record.get("question_id"))) != threads.question_revision(
                    record
                ):
                    wanted[accepted] = record
            except Malformed as error:
                self._manners.skipped(f"question {record.get('question_id')}: {error}")
        answers = self._get(f"answers/{';'.join(map(str, wanted))}", {})[0] if wanted else []
        by_id = {str(answer.get("answer_id")): answer for answer in answers}
        for accepted, record in wanted.items():
            try:
                if str(accepted) not in by_id:
                    raise Malformed("its accepted answer is gone")
                documents.append(threads.question(record, by_id[str(accepted)]))
                self._manners.advance()
            except Malformed as error:
                self._manners.skipped(f"question {record.get('question_id')}: {error}")
        return documents

    def _get(self, method: str, query: Mapping[str, Any]) -> tuple[list[Record], bool]:
        service = self._service
        if self._quota_is_spent:
            hint = "" if self._key else f"; a key in {_KEY_VARIABLE} raises it"
            raise service.error(f"today's quota is used up{hint}")
        service.wait(self._pause)
        common = {"site": self._site, "filter": "withbody", "pagesize": _PAGE}
        response = service.get(
            method, {**query, **common, **({"key": self._key} if self._key else {})}, _judge
        )
        match body := body_of(response):
            case {"error_name": name}:
                raise service.error(f"{name}: {body.get('error_message')}")
            case {"items": list(items)} if response.is_success:
                backoff = body.get("backoff")
                self._pause = Again("asked to back off", backoff) if isinstance(backoff, int) else _PAUSE
                self._quota_is_spent = body.get("quota_remaining") == 0
                return [item for item in items if isinstance(item, dict)], bool(body.get("has_more"))
        raise service.error(f"status {response.status_code} without items; is this the address of the API?")


def _judge(response: httpx.Response, failures: int) -> Again | None:
    """Errors come with status 400, whatever they are."""
    match None if response.is_success else body_of(response):
        case {"error_name": "throttle_violation", "error_message": str(message)}:
            named = re.search(r"(\d{1,9}) seconds", message)
            return Again(message, int(named[1]) + 1 if named else _THROTTLED_SECONDS * 2**failures)
        case {"error_name": "internal_error" | "temporarily_unavailable" as name}:
            return Again(name, 2**failures)
    return (
        Again("too many requests", _THROTTLED_SECONDS * 2**failures) if response.status_code == 429 else None
    )
