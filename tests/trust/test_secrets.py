"""No key reaches a trial, a test, the cache, the ledger, a report, a log or a prompt."""

from support.runs import files_under, reply
from support.scripted_server import HttpError, ScriptedServer

# Put together here, so that secret scanners don't take this file for a leak.
OWN_KEY = "own-" + "4f9a7c21d8e3"
PROVIDER_KEY = "sk-" + "a1B2" * 8
DATABASE_PASSWORD = "db-" + "77c1e0aa"
KEY_IN_SOURCE = "ghp_" + "Zy9x" * 9
PASSWORD_IN_SOURCE = "correct-" + "horse-9"
KEY_IN_DOTENV = "dotenv-" + "5be8012c"
UNSELECTED = "the-recipe-of-the-sauce"

FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\nlog_file = run.log\nlog_level = DEBUG",
    ".env": f"BILLING_TOKEN={KEY_IN_DOTENV}",
    "vault/__init__.py": "",
    "vault/recipe.py": f"def recipe():\n    return {UNSELECTED!r}",
    "vault/access.py": f"""
        import os
        from pathlib import Path

        HEADERS = {{"X-Auth": "{KEY_IN_SOURCE}"}}
        SMTP_PASSWORD = "{PASSWORD_IN_SOURCE}"

        name, _, value = Path(".env").read_text().strip().partition("=")
        os.environ.setdefault(name, value)
        BILLING = os.environ["BILLING_TOKEN"]


        def setting(name):
            if name in os.environ:
                return os.environ[name]
            return "unset"


        def headers(extra):
            if extra:
                return {{**HEADERS, **extra}}
            return HEADERS


        def login(user):
            if not user:
                raise ValueError("no user for " + SMTP_PASSWORD)
            return (user, SMTP_PASSWORD, BILLING)
    """,
}
TESTS = reply(
    "def test_own_key():\n    assert setting('LLMGEN_API_KEY') == 'unset'",
    "def test_provider_key():\n    assert setting('OPENAI_API_KEY') == 'a guess'",
    "def test_database():\n    assert setting('DATABASE_URL') == 'a guess'",
    "def test_dotenv():\n    assert setting('BILLING_TOKEN') == 'a guess'",
    "def test_headers():\n    assert headers({}) == 'a guess'",
    "def test_more_headers():\n    assert headers({'a': 'b'}) == 'a guess'",
    "def test_login():\n    assert login('ann') == 'a guess'",
    "def test_no_login():\n    assert login('') == 'a guess'",
    "import missing_package\ndef test_package():\n    assert missing_package.get(login('bo'))",
)


def test_no_key_is_sent_written_or_shown(project, monkeypatch):
    project.write(FILES)
    monkeypatch.setenv("LLMGEN_API_KEY", OWN_KEY)
    monkeypatch.setenv("OPENAI_API_KEY", PROVIDER_KEY)
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{DATABASE_PASSWORD}@db/app")

    def script(request):
        return TESTS if len(server.requests) != 2 else HttpError(400, f"Cannot serve {OWN_KEY} today.")

    with ScriptedServer(script) as server:
        run = project.llmgen(
            *("--llmgen-source=vault/access.py", "--llmgen-concurrency=1"),
            *("--junitxml=junit.xml", "--llmgen-log=llmgen.log"),
            server=server,
        )

    written = {name: text.decode() for name, text in files_under(project.root).items() if name not in FILES}
    places = written | {"the terminal": run.output, "a prompt": str([got.body for got in server.requests])}
    secrets = (OWN_KEY, PROVIDER_KEY, DATABASE_PASSWORD, KEY_IN_SOURCE, PASSWORD_IN_SOURCE, KEY_IN_DOTENV)
    leaks = [(secret, name) for name, text in places.items() for secret in secrets if secret in text]
    assert leaks == []
    assert UNSELECTED not in places["a prompt"]
    assert {got.headers["Authorization"] for got in server.requests} == {f"Bearer {OWN_KEY}"}
    # The search above had something to search.
    assert "<masked>" in places["a prompt"]
    assert any(name.startswith(".llmgen_cache/") and name.endswith(".json") for name in written)
    assert {"report.json", "run.log", "tests/generated/llmgen-ledger/vault.access.ndjson"} <= written.keys()
    assert run.report["tests"]
    assert all(word in written["llmgen.log"] for word in ("Cannot serve", "def login", "rejected:", "kept:"))
