"""GitHub's and Stack Exchange's APIs on loopback, as their documentation describes them."""

import gzip
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Asked:
    path: str
    query: dict
    headers: object


class Service:
    """`faults` maps a request's number, from 1, to the response that it gets instead."""

    prefix = ""

    def __init__(self):
        self.requests, self.faults = [], {}

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.service = self
        self.url = f"http://127.0.0.1:{self._http.server_port}{self.prefix}"
        self._thread = threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()


class FakeGitHub(Service):
    prefix = "/api/v3"

    def __init__(self, page_size=100):
        super().__init__()
        self.page_size, self.issues, self.comments = page_size, {}, {}

    def add(self, number, title, body, comments=(), **fields):
        self.comments[number] = [{"body": text} for text in comments]
        self.issues[number] = {
            "number": number,
            "title": title,
            "body": body,
            "state": "closed",
            "comments": len(comments),
            "url": f"https://api.github.example/repos/acme/parcels/issues/{number}",
            "html_url": f"https://github.example/acme/parcels/issues/{number}",
            "updated_at": f"2024-01-01T00:{number:02}:00Z",
            **fields,
        }

    def respond(self, asked):
        match asked.path.strip("/").split("/"):
            case ["repos", "acme", "parcels"]:
                return Response({"license": {"spdx_id": "MIT"}})
            case ["repos", "acme", "parcels", "issues"]:
                query = asked.query
                chosen = [
                    issue
                    for issue in self.issues.values()
                    if query.get("state", "open") in (issue["state"], "all")
                    and issue["updated_at"] > query.get("since", "")
                ]
                order = "updated_at" if query.get("sort") == "updated" else "number"
                chosen.sort(key=lambda issue: issue[order], reverse=query.get("direction") != "asc")
                return self._page(asked, chosen)
            case ["repos", "acme", "parcels", "issues", number, "comments"]:
                return self._page(asked, self.comments[int(number)])
        return Response({"message": "Not Found"}, 404)

    def _page(self, asked, items):
        if "page" in asked.query:
            return Response({"message": "Pagination with the page parameter is not supported"}, 422)
        start = int(asked.query.get("after", 0))
        end = start + min(int(asked.query.get("per_page", 30)), self.page_size)
        link = f'<{self.url}{asked.path}?{urlencode({**asked.query, "after": end})}>; rel="next"'
        return Response(items[start:end], headers={"Link": link} if end < len(items) else {})


class FakeStackExchange(Service):
    prefix = "/2.3"

    def __init__(self, page_size=100):
        super().__init__()
        self.page_size, self.questions, self.answers = page_size, {}, {}
        self.quota, self.backoffs = 300, {}

    def add(self, number, title, body, answer=None, activity=None):
        self.questions[number] = {
            "question_id": number,
            "title": title,
            "body": body,
            "tags": ["parcels"],
            "link": f"https://stackoverflow.example/q/{number}",
            "content_license": "CC BY-SA 3.0",
            "last_activity_date": activity or 1000 + number,
            **({"accepted_answer_id": 5000 + number} if answer else {}),
        }
        self.answers[5000 + number] = {
            "answer_id": 5000 + number,
            "question_id": number,
            "is_accepted": bool(answer),
            "body": answer or "<p>Nobody accepted this.</p>",
            "content_license": "CC BY-SA 4.0",
        }

    def respond(self, asked):
        query, page = asked.query, int(asked.query.get("page", 1))
        if "site" not in query:
            return stack_error("bad_parameter", "site is required")
        if page > 25 and "key" not in query:
            return stack_error("access_denied", "page above 25 requires access token or app key")
        if self.quota == 0:
            return stack_error("throttle_violation", "more requests available in 80000 seconds")
        self.quota -= 1
        if asked.path == "/questions":
            items = [
                question
                for question in self.questions.values()
                if query["tagged"] in question["tags"]
                and question["last_activity_date"] >= int(query.get("min", 0))
            ]
            items.sort(key=lambda each: each["last_activity_date"], reverse=query.get("order") != "asc")
        else:
            numbers = map(int, asked.path.removeprefix("/answers/").split(";"))
            items = [self.answers[number] for number in numbers if number in self.answers]
        if query.get("filter") != "withbody":
            items = [{name: value for name, value in item.items() if name != "body"} for item in items]
        size = min(int(query.get("pagesize", 30)), self.page_size)
        wrapper = {"items": items[(page - 1) * size : page * size], "has_more": len(items) > page * size}
        backoff = (
            {"backoff": self.backoffs[len(self.requests)]} if len(self.requests) in self.backoffs else {}
        )
        return Response({**wrapper, "quota_remaining": self.quota, **backoff})


def stack_error(name, message):
    return Response({"error_id": 400, "error_name": name, "error_message": message}, 400)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        service, url = self.server.service, urlsplit(self.path)
        asked = Asked(url.path.removeprefix(service.prefix), dict(parse_qsl(url.query)), self.headers)
        service.requests.append(asked)
        response = service.faults.get(len(service.requests)) or service.respond(asked)
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        content = gzip.compress(text.encode())
        self.send_response(response.status)
        headers = {"Content-Encoding": "gzip", "Content-Length": len(content), **response.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
