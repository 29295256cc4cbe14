"""What a test's own pytest runs can do without. Each generating run starts pytest five times."""

import functools
import re
from pathlib import Path

TESTS = Path(__file__).parents[1]
# Plugins of the development environment, each with the words that show a test file to have a use for it.
_PLUGINS = {
    "anyio": "anyio|async",
    "asyncio": "async",
    "django": "django",
    "huggingface_hub": "huggingface",
    "hypothesispytest": "hypothesis",
    "pytest_cov": r"--cov|pytest.cov|no.cov",
    "pytest_mock": r"mocker|pytest.mock",
    "timeout": r"--timeout|pytest.timeout|mark\.timeout|timeout = ",
    "typeguard": "typeguard",
    "xdist": r"xdist|[\"' ]-n|--numprocesses|--dist|--tx|support\.machines",
}
_PLUGINS["xdist.looponfail"] = _PLUGINS["xdist"]
# A test file that takes its project or its commands from another file may need any of them.
_FROM_ELSEWHERE = re.compile(r"""["/](examples|docs)\b|import samples|\.ya?ml""")
# These are about what becomes of a reply, and not about how it is fetched.
_WITH_PLAIN_CLIENT = (
    "engine/test_oracles.py",
    "engine/test_search.py",
    "engine/test_workflows.py",
    "java/test_java_canaries.py",
    "java/test_java_sessions.py",
    "retrieval/test_runs.py",
    "trust/test_faults.py",
    "trust/test_harm.py",
    "trust/test_projects.py",
    "trust/test_stability.py",
)


@functools.cache
def unused_plugins(test_file):
    """As options. A test file spells out its projects, replies and flags, so it names all that it needs."""
    text = test_file.read_text(encoding="utf-8")
    if _FROM_ELSEWHERE.search(text):
        return ""
    unused = [name for name, words in _PLUGINS.items() if not re.search(words, text, re.IGNORECASE)]
    return " ".join(f"-p no:{name}" for name in unused)


def can_use_plain_client(test_file):
    return test_file in {TESTS / name for name in _WITH_PLAIN_CLIENT}
