"""Serve recorded replies behind the OpenAI protocol, on loopback. It prints its base URL.

REPLIES has a JSON object on each line, with a `target` and its `replies`. Each reply is served once, so
start the server anew for each run.
"""

import argparse
import json
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_NOTHING_LEFT = "No further reply was recorded."
_CHARACTERS_A_TOKEN = 4


class Recording:
    def __init__(self, replies: Mapping[str, Sequence[str]], *, insist: bool) -> None:
        self._unused = {target: deque(texts) for target, texts in replies.items()}
        self._insist = insist
        self._answered: dict[str, str] = {}
        self._lock = threading.Lock()

    def verdicts(self, disputes: int) -> str:
        """No verdict was recorded. Conceding all gives the most tests, and insisting on all the fewest."""
        verdict = "code: I stand by my test" if self._insist else "test: I expected the wrong thing"
        return "\n".join(f"{number}: {verdict}" for number in range(1, disputes + 1))

    def tests(self, targets: Sequence[str], prompt: str) -> str:
        """The next reply for each target and for its module. A request that is sent again costs none."""
        request = json.dumps([targets, prompt])
        with self._lock:
            if request not in self._answered:
                modules = [target.partition(":")[0] + ":" for target in targets]
                names = dict.fromkeys([*map(self._nearest_with_replies, targets), *modules])
                texts = [self._unused[name].popleft() for name in names if self._unused.get(name)]
                self._answered[request] = "\n\n".join(texts) or _NOTHING_LEFT
            return self._answered[request]

    def _nearest_with_replies(self, target: str) -> str:
        """A small class was asked about as a whole, and a nested function with the one around it."""
        module, _, name = target.partition("#")[0].partition(":")
        while name and not self._unused.get(f"{module}:{name}"):
            name = name.rpartition(".")[0]
        return f"{module}:{name}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    recording: Recording


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = "\n".join(str(message["content"]) for message in body["messages"])
        if disputes := self.headers.get("X-Llmgen-Disputes"):
            text = self.server.recording.verdicts(int(disputes))
        else:
            names = self.headers.get("X-Llmgen-Target", "").split(",")
            text = self.server.recording.tests([unquote(name.strip()) for name in names], prompt)
        streams = bool(body.get("stream"))
        answer = json.dumps(_completion(body["model"], prompt, text, streams=streams))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {answer}\n\ndata: [DONE]\n\n" if streams else answer).encode())

    def log_message(self, *_: object) -> None:
        pass


def _completion(model: str, prompt: str, text: str, *, streams: bool) -> dict[str, Any]:
    sent, received = len(prompt) // _CHARACTERS_A_TOKEN, len(text) // _CHARACTERS_A_TOKEN
    message = {"delta" if streams else "message": {"role": "assistant", "content": text}}
    return {
        "id": "recorded",
        "object": "chat.completion.chunk" if streams else "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "finish_reason": "stop", **message}],
        "usage": {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received},
    }


def write_replies(file: Path, replies: Mapping[str, Sequence[str]]) -> None:
    lines = [json.dumps({"target": target, "replies": texts}) + "\n" for target, texts in replies.items()]
    file.write_text("".join(lines), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", metavar="REPLIES", type=Path)
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--insist", action="store_true", help="blame the code in every dispute, not the test")
    options = parser.parse_args()
    entries = [json.loads(line) for line in options.replies.read_bytes().splitlines() if line.strip()]
    with _Server(("127.0.0.1", options.port), _Handler) as server:
        replies = {entry["target"]: entry["replies"] for entry in entries}
        server.recording = Recording(replies, insist=options.insist)
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
