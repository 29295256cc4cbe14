"""A Language and a Model in memory, and an Engine on them. A goal is any word; `f1` belongs to `shop:f`."""

import threading
from collections import defaultdict
from dataclasses import replace

from pytest_llmgen._core.records import Finding, KeptTest, Message, Reply, Request, Target, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import PromptContext, Proven, Rendering, Results
from pytest_llmgen._engine.run import Engine

FILE = "generated/test_shop.txt"


def target(name, goals=1, **fields):
    numbered = frozenset(f"{name}{number}" for number in range(1, goals + 1))
    plain = Target(f"shop:{name}", f"{name}.py", 1, 2, "print", name.startswith("_"), numbered)
    return replace(plain, **fields)


def proven(key, goals, *, observed=False, runs=None, **fields):
    """Unless told otherwise, it runs the functions whose goals it reaches."""
    names = [goal.rstrip("0123456789") for goal in goals.split()] if runs is None else runs.split()
    plain = Proven(
        key=key,
        goals=frozenset(goals.split()),
        kills=frozenset(),
        runs=frozenset(f"shop:{name}" for name in names),
        example_of=frozenset(),
        observed=observed,
        private=False,
        cost=1,
        code=key,
        payload=None,
    )
    return replace(plain, **fields)


def finding(name, kind="example", **fields):
    return replace(Finding(f"{name}-{kind}", f"shop:{name}", kind, "it is wrong", f"{name}()"), **fields)


def results(*parts):
    """Of tests, findings, predictions, starting points and rejections, in any order."""
    by_type = defaultdict(tuple)
    for part in parts:
        by_type[type(part).__name__] += (part,)
    kinds = ("Proven", "StartingPoint", "Finding", "Overruled", "Rejected")
    return Results(*(by_type[kind] for kind in kinds))


class FakeLanguage:
    """Each source of tests is a dictionary of results. A test file has one test's key on each line."""

    def __init__(self, root):
        self.path = root / FILE
        self.docs, self.signatures, self.explorations = {}, {}, {}  # by target name
        self.replies = {}  # by the reply's text
        self.unobserved, self.untrimmable, self.failing = {}, {}, {}  # by the test's key
        self.fingerprints = defaultdict(lambda: "print")
        self.explored = []

    def prepare(self, targets):
        return list(targets), []

    def fingerprint(self, name):
        return self.fingerprints[name]

    def mutants(self, target):
        return frozenset()

    def context_for(self, target, wanted, tokens):
        return PromptContext("Fake", f"{' '.join(sorted(wanted))} in {tokens} tokens", "")

    def context_size(self, target, tokens):
        return 10

    def from_docs(self, target):
        return _looked_up(self.docs, target.name)

    def from_signature(self, target):
        return _looked_up(self.signatures, target.name)

    def has_code(self, targets, reply):
        return reply.text in self.replies

    def from_reply(self, targets, reply):
        return _looked_up(self.replies, reply.text)

    def explore(self, target, starting_points, wanted, unreached):
        self.explored += [point.key for point in starting_points]
        return _looked_up(self.explorations, target.name)

    def without_observed(self, test):
        return _looked_up(self.unobserved, test.key)

    def reproduce(self, finding):
        return results(proven(f"reproduces_{finding.id}", finding.id))

    def is_gone(self, name):
        return False

    def trim(self, choice):
        return self.untrimmable.get(choice.test.key, choice)

    def render(self, choices):
        tests = [choice.test for choice in choices]
        kept = [KeptTest(f"{FILE}::{t.key}", min(t.runs), {}, (t.key,), t.goals, t.code) for t in tests]
        lines = [*self.tests_in(self.path), *(test.key for test in tests)]
        return Rendering({self.path: "\n".join(lines).encode()} if tests else {}, tuple(kept))

    def verify(self, rendering):
        return {t.nodeid: self.failing[t.cases[0]] for t in rendering.tests if t.cases[0] in self.failing}

    def tests_in(self, path):
        return dict.fromkeys(path.read_text().split() if path.exists() else (), "hash")

    def without(self, path, names):
        return "\n".join(name for name in self.tests_in(path) if name not in names).encode() or None

    def hurry(self):
        pass


def _looked_up(parts, name):
    found = parts.get(name, Results())
    return found() if callable(found) else found


class FakeModel:
    """`script` has each target's replies in order: texts, errors to raise, or functions that give a text."""

    name, destination, small = "fake", "memory", False

    def __init__(self, script, concurrency=1):
        self._script = {f"shop:{name}": list(replies) for name, replies in script.items()}
        self.concurrency = concurrency
        self.requests = []
        self.closed = threading.Event()

    def price(self, prompt_tokens, completion_tokens):
        return 0.0

    def complete(self, request):
        self.requests.append(request)
        replies = self._script.get("shop:disputes" if request.disputes else request.targets[0])
        reply = replies.pop(0) if replies else "No."
        if isinstance(reply, Exception):
            raise reply
        return Reply(reply() if callable(reply) else reply, usage=Usage(1, 60, 40, 0.25))

    def close(self):
        self.closed.set()

    @property
    def asked(self):
        return [" ".join(name.removeprefix("shop:") for name in each.targets) for each in self.requests]


class FakePrompts:
    context_tokens, identity = 800, "fake"

    def request(self, targets, contexts, *, round_number, errors):
        lines = [f"round {round_number}", *(b.context for b in contexts), *(error.detail for error in errors)]
        return Request(tuple(targets), (Message("user", "; ".join(lines)),), 0, 100)


class FakeCache:
    def __init__(self):
        self._replies = {}

    def get(self, request):
        return self._replies.get(request)

    def put(self, request, reply):
        self._replies[request] = reply


class NoProgress:
    def sending(self, model):
        pass

    def stage(self, name, total):
        pass

    def advance(self, target, usage, proved):
        pass


def run(language, targets, model=None, *, cache=None, gatekeeper=None, executor=None, **settings):
    root = language.path.parents[1]
    settings = Settings(root, (), language.path.parent, root / "cache", **settings)
    parts = (language, FakePrompts(), model, cache, NoProgress(), gatekeeper)
    return Engine(settings, *parts, executor=executor).run(targets)
