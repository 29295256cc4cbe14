"""How `llmgen context` gets the requests out of the pytest session that it drives."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_llmgen._domain import Request, Target
from pytest_llmgen._tokens import count_tokens

REQUESTS_FILE = "LLMGEN_REQUESTS_FILE"
"""Where this variable is set, a dry run writes its first requests to that file."""


def write_requests(path: str, targets: Sequence[Target], request_for: Callable[[Target], Request]) -> None:
    parts = [
        f"===== {target.name}: nothing would be sent: {target.skip_reason}\n"
        if target.skip_reason
        else _shown(target, request_for(target))
        for target in targets
    ]
    Path(path).write_text(json.dumps(parts))


def read_requests(path: Path) -> list[str]:
    parts: list[str] = json.loads(path.read_text())
    return parts


def _shown(target: Target, request: Request) -> str:
    sections = [(message.role, message.content) for message in request.messages]
    start = [("start of the reply", request.reply_start)] if request.reply_start else []
    tokens = sum(count_tokens(text) for _, text in (*sections, *start))
    body = "".join(f"----- {title}\n{text}\n" for title, text in (*sections, *start))
    return f"===== {target.name}: about {tokens:,} tokens\n{body}"
