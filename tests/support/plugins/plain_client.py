"""Asks the scripted server from inside the pytest run. Importing litellm takes half as long as the run."""

import json
import urllib.request
from urllib.parse import quote

from pytest_llmgen import Model, Reply


class PlainClient(Model):
    def __init__(self, name, url, concurrency):
        self.name, self.destination, self.concurrency = name, url, concurrency

    def complete(self, request):
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        body = {"model": "scripted", "messages": messages, "temperature": request.temperature}
        if request.disputes:
            headers = {"X-Llmgen-Disputes": str(request.disputes)}
        else:
            headers = {"X-Llmgen-Target": ",".join(map(quote, request.targets))}
        post = urllib.request.Request(
            f"{self.destination}/chat/completions", json.dumps(body).encode(), headers
        )
        without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxies.open(post) as response:
            (choice,) = json.load(response)["choices"]
        return Reply(choice["message"]["content"] or "", cut_off=choice["finish_reason"] == "length")


def pytest_llmgen_model(config, name):
    options = config.option
    # Only the real client lets a small model continue a reply.
    if name != "openai/scripted" or options.llmgen_model_size == "small":
        return None
    return PlainClient(name, options.llmgen_api_base, int(options.llmgen_concurrency or 8))
