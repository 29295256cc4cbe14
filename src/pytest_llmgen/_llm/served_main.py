"""The process that talks to a model server."""

import dataclasses
import gc
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from pytest_llmgen._core.errors import LlmgenError, RequestFailed
from pytest_llmgen._core.garbage import seldom_collecting
from pytest_llmgen._core.records import Reply, Request
from pytest_llmgen._llm.channel import Channel

if TYPE_CHECKING:
    from pytest_llmgen._llm.endpoint import Endpoint

# A server may answer by order of arrival, so each request gets this long to leave before the next one does,
_DEPARTURE_SECONDS = 2.0
# and the server this long to take it in.
_ARRIVAL_SECONDS = 0.005


def reply_or_error(ask: Callable[[], Reply]) -> Reply | LlmgenError:
    """Whatever goes wrong, a request gets its answer: the run would wait for it forever."""
    try:
        return ask()
    except LlmgenError as error:
        return error
    except Exception as error:
        # Its words may hold a key.
        return RequestFailed(f"the model's client failed with {type(error).__name__}")


def import_endpoint() -> "type[Endpoint]":
    # Otherwise the import loads a .env file and fetches a price list.
    os.environ.update(
        LITELLM_MODE="PRODUCTION", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true"
    )
    with seldom_collecting():
        from pytest_llmgen._llm.endpoint import Endpoint

        gc.freeze()
    return Endpoint


def main() -> None:
    channel = Channel()
    config = channel.config
    endpoint = import_endpoint()(
        config["model"], config["api_base"], config["timeout"], config["concurrency"]
    )

    def answer(number: int, request: Request, sent: threading.Event) -> None:
        channel.answer(number, reply_or_error(lambda: endpoint.complete(request, sent)))
        sent.set()

    while True:
        number, request = channel.receive()
        if request is None:
            prices = endpoint.prices and dataclasses.asdict(endpoint.prices)
            channel.answer(number, {"destination": endpoint.destination, "prices": prices})
            continue
        sent = threading.Event()
        threading.Thread(target=answer, args=[number, request, sent], daemon=True).start()
        sent.wait(_DEPARTURE_SECONDS)
        time.sleep(_ARRIVAL_SECONDS)


if __name__ == "__main__":
    main()
