"""The process that talks to a model server."""

import gc
import os
import threading
import time
from collections.abc import Callable

from pytest_llmgen._core.errors import LlmgenError, RequestFailed
from pytest_llmgen._core.garbage import seldom_collecting
from pytest_llmgen._core.records import Reply, Request
from pytest_llmgen._llm.channel import Channel
from pytest_llmgen._llm.retries import Retrier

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


def main() -> None:
    channel = Channel()
    # Otherwise the import loads a .env file and fetches a price list.
    os.environ.update(
        LITELLM_MODE="PRODUCTION", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true"
    )
    with seldom_collecting():
        from pytest_llmgen._llm.endpoint import Endpoint

        gc.freeze()
    config = channel.config
    endpoint = Endpoint(config["model"], config["api_base"], config["timeout"])
    retrier = Retrier(config["concurrency"], config["timeout"])

    def answer(number: int, request: Request, sent: threading.Event) -> None:
        channel.answer(number, reply_or_error(lambda: retrier.run(lambda: endpoint.attempt(request, sent))))
        sent.set()

    while True:
        number, request = channel.receive()
        if request is None:
            channel.answer(number, {"destination": endpoint.destination, "prices": endpoint.prices})
            continue
        sent = threading.Event()
        threading.Thread(target=answer, args=[number, request, sent], daemon=True).start()
        sent.wait(_DEPARTURE_SECONDS)
        time.sleep(_ARRIVAL_SECONDS)


if __name__ == "__main__":
    main()
