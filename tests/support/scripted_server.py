"""A scripted model behind the OpenAI protocol, on loopback.

    with ScriptedServer({"shop.cart:total": ["first reply", RateLimit(), "second reply"]}) as server:
        pytester.runpytest("--llmgen", "--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}")
    assert server.requests[0].targets == ("shop.cart:total",)

A request gets the next unused entry of each target in its X-Llmgen-Target header. An identical request gets
the same text again; a fault is served once. A callable in place of the dict gets each `Received`.
Every dispute gets the same `verdict`, which concedes it by default.
"""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

NO_MORE_REPLIES = "I have nothing to add."


@dataclass(frozen=True)
class Received:
    headers: Message
    body: dict
    targets: tuple[str, ...]

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body["messages"])


@dataclass(frozen=True)
class Answer:
    """A reply with more control than a plain string gives. `Answer(None)` has null content."""

    text: str | None
    finish_reason: str = "stop"
    usage: bool = True


@dataclass(frozen=True)
class HttpError:
    status: int = 500
    message: str = "The server had an error."
    code: str | None = None
    headers: dict = field(default_factory=dict)


def RateLimit(retry_after=0):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return HttpError(429, "Too many requests.", "rate_limit_exceeded", headers)


SERVER_ERROR = HttpError()
REFUSED_KEY = HttpError(401, "That key is not valid.", "invalid_api_key")
NO_QUOTA = HttpError(429, "The quota is used up.", "insufficient_quota")
UNKNOWN_MODEL = HttpError(404, "There is no such model.", "model_not_found")
CONTEXT_TOO_LONG = HttpError(
    400, "This model's maximum context length is 8 tokens.", "context_length_exceeded"
)


class Stall:
    """Sends nothing until the server closes."""


@dataclass(frozen=True)
class Drop:
    """Closes the connection: at once, or in a stream after sending `after`."""

    after: str = ""


class MalformedJson:
    pass


class EmptyChoices:
    pass


@dataclass(frozen=True)
class Endless:
    """A reply that repeats `text` until the client hangs up."""

    text: str = "x" * 65536


class ScriptedServer:
    def __init__(self, replies, delay=0.0, verdict="test: I misread the code"):
        self.verdict = verdict
        self.disputes = []
        self.requests = []
        self.most_in_flight = 0
        self.delay = delay
        self._script = replies if callable(replies) else _ByTarget(replies)
        self._in_flight = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.scripted = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self._thread = threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()

    def _respond(self, request):
        if count := int(request.headers.get("X-Llmgen-Disputes", 0)):
            self.disputes.append(request)
            return Answer("\n".join(f"{number}: {self.verdict}" for number in range(1, count + 1)))
        with self._lock:
            self.requests.append(request)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            response = self._script(request)
            self._closing.wait(None if isinstance(response, Stall) else self.delay)
        finally:
            with self._lock:
                self._in_flight -= 1
        return Answer(response) if response is None or isinstance(response, str) else response


class _ByTarget:
    def __init__(self, replies):
        self._unused = {target: list(entries) for target, entries in replies.items()}
        self._answered = {}
        self._lock = threading.Lock()

    def __call__(self, request):
        key = (request.targets, json.dumps(request.body, sort_keys=True))
        with self._lock:
            if key not in self._answered:
                queues = [self._unused[target] for target in request.targets if self._unused.get(target)]
                for queue in queues:
                    if isinstance(queue[0], Answer):
                        return self._answered.setdefault(key, queue.pop(0))
                    if not isinstance(queue[0], str):
                        return queue.pop(0)
                self._answered[key] = "\n\n".join(q.pop(0) for q in queues) if queues else NO_MORE_REPLIES
            return self._answered[key]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        names = self.headers.get("X-Llmgen-Target", "").split(",")
        self.received = Received(self.headers, body, tuple(unquote(name.strip()) for name in names if name))
        response = self.server.scripted._respond(self.received)
        with contextlib.suppress(ConnectionError):
            if isinstance(response, HttpError):
                error = {"message": response.message, "type": "error", "code": response.code}
                self._begin("application/json", response.status, response.headers)
                self._write(json.dumps({"error": error}))
            elif isinstance(response, Stall) or response == Drop():
                return
            elif body.get("stream"):
                self._stream(response)
            else:
                self._whole(response)

    def _whole(self, response):
        if isinstance(response, Drop):
            return
        self._begin("application/json")
        match response:
            case Answer(text, finish_reason):
                choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
                self._write(self._completion("chat.completion", [choice], self._usage(response)))
            case EmptyChoices():
                self._write(self._completion("chat.completion", []))
            case MalformedJson():
                self._write('{"choices": [{"mess')
            case Endless(text):
                self._write('{"choices": [{"message": {"content": "')
                while not self.server.scripted._closing.is_set():
                    self._write(json.dumps(text)[1:-1])

    def _stream(self, response):
        self._begin("text/event-stream")
        match response:
            case Answer(text, finish_reason):
                step = max(16, len(text or "") // 20)
                for offset in range(0, len(text or ""), step):
                    self._delta(text[offset : offset + step])
                self._event([{"delta": {}, "finish_reason": finish_reason}], self._usage(response))
            case EmptyChoices():
                self._event([])
            case MalformedJson():
                self._write('data: {"choices": [{"del\n\n')
            case Drop(after):
                self._delta(after)
                return
            case Endless(text):
                while not self.server.scripted._closing.wait(0.001):
                    self._delta(text)
        self._write("data: [DONE]\n\n")

    def _usage(self, answer):
        counts = {
            "prompt_tokens": len(self.received.prompt) // 4,
            "completion_tokens": len(answer.text or "") // 4,
        }
        return {**counts, "total_tokens": sum(counts.values())} if answer.usage else None

    def _completion(self, kind, choices, usage=None):
        choices = [{"index": 0, **choice} for choice in choices]
        head = {"id": "scripted", "object": kind, "created": 0, "model": self.received.body["model"]}
        return json.dumps({**head, "choices": choices, **({"usage": usage} if usage else {})})

    def _delta(self, text):
        self._event([{"delta": {"role": "assistant", "content": text}, "finish_reason": None}])

    def _event(self, choices, usage=None):
        self._write(f"data: {self._completion('chat.completion.chunk', choices, usage)}\n\n")

    def _begin(self, content_type, status=200, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()

    def _write(self, text):
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
