"""The process that talks to a model server."""

import gc
import os
import threading
import time

from pytest_llmgen._domain import Request
from pytest_llmgen._errors import LlmgenError
from pytest_llmgen._garbage import seldom_collecting
from pytest_llmgen._llm.channel import Channel
from pytest_llmgen._llm.retries import Retrier

# A server may answer by order of arrival, so each request gets this long to leave before the next one does,
_DEPARTURE_SECONDS = 2.0
# and the server this long to take it in.
_ARRIVAL_SECONDS = 0.005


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
        try:
            channel.answer(number, retrier.run(lambda: endpoint.attempt(request, sent)))
        except LlmgenError as error:
            channel.answer(number, error)
        finally:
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
