"""An `Endpoint` against a server on loopback that sends any provider's format.

Call `converse` in a process of its own: importing litellm changes logging and starts threads.
"""

import json
import os
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._llm import retries
from pytest_llmgen._llm.served_main import import_endpoint


@dataclass(frozen=True)
class Conversation:
    results: list
    """For each request, its reply or its error."""
    bodies: list
    retried: list
    """The kind and the stated wait of each fault that led to another attempt."""

    @property
    def limits(self):
        """The token limit of each attempt, wherever the provider's format has it."""
        names = ("max_tokens", "max_completion_tokens", "num_predict")
        flat = [body | body.get("options", {}) for body in self.bodies]
        return [next(body[name] for name in names if name in body) for body in flat]


def converse(model, answers, requests):
    """The server sends the answers in order, and the last one from then on."""
    os.environ.pop("LLMGEN_API_KEY", None)
    bodies, retried = [], []

    def no_pause(fault, attempts):
        retried.append((type(fault), getattr(fault, "seconds", None)))
        return 0

    retries._pause, retries._LONGEST_RETRY_AFTER = no_pause, float("inf")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/api/show":
                return self.send_error(404)
            answer = answers[min(len(bodies), len(answers) - 1)]
            bodies.append(body)
            streamed = isinstance(answer.body, tuple)
            self.send_response(answer.status)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            events = (
                [f"data: {json.dumps(event)}\n\n" for event in answer.body] if streamed else [answer.text]
            )
            return self.wfile.write("".join(events).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        endpoint = import_endpoint()(model, f"http://127.0.0.1:{server.server_port}", 60, 1)
        results = []
        for request in requests:
            try:
                results.append(endpoint.complete(request, threading.Event()))
            except LlmgenError as error:
                results.append(error)
        server.shutdown()
    return Conversation(results, bodies, retried)
