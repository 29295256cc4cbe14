from dataclasses import replace

import pytest

from pytest_llmgen._core.records import Message, Reply, Request, Usage
from pytest_llmgen._llm.cache import ReplyCache

REQUEST = Request(("shop:total",), (Message("user", "Write tests."),), 0.0, 100)


def test_stored_reply_is_free(tmp_path):
    ReplyCache(tmp_path, "m").put(REQUEST, Reply("é\r\n\ud800", True, Usage(1, 2, 3, 0.5)))
    assert ReplyCache(tmp_path, "m").get(replace(REQUEST, temperature=0)) == Reply(
        "é\r\n\ud800", True, Usage()
    )
    assert (tmp_path / ".gitignore").read_text() == "*\n"


def test_a_reply_of_format_1_is_found(tmp_path):
    """A new field of `Request` would change every name, and users would pay for their replies again."""
    (tmp_path / "5c4fbf25d75fd5cf92b3526ef09aad08.json").write_text(
        '{"format": 1, "text": "text", "cut_off": false, "checksum": "3f8b9153453e97f4005c4fd8a225a1c7"}'
    )
    assert ReplyCache(tmp_path, "m").get(REQUEST) == Reply("text")


def test_another_request_or_model_is_a_miss(tmp_path):
    cache = ReplyCache(tmp_path, "m")
    cache.put(REQUEST, Reply("text"))
    assert cache.get(replace(REQUEST, temperature=0.5)) is None
    assert cache.get(replace(REQUEST, reply_start="def")) is None
    assert ReplyCache(tmp_path, "other").get(REQUEST) is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:20],
        lambda content: content.replace(b"reply", b"other"),
        lambda content: content.replace(b'"format": 1', b'"format": 2'),
        lambda _: b"\xff\x00",
        lambda _: b"[]",
        lambda _: b"[" * 100_000,
    ],
)
def test_damaged_entry_is_a_miss_and_is_rebuilt(tmp_path, damage):
    cache = ReplyCache(tmp_path, "m")
    cache.put(REQUEST, Reply("reply"))
    (entry,) = tmp_path.glob("*.json")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get(REQUEST) is None
    cache.put(REQUEST, Reply("reply"))
    assert cache.get(REQUEST) == Reply("reply")


def test_full_disk_loses_only_the_entry(tmp_path, mocker):
    mocker.patch("os.fsync", side_effect=OSError(28, "No space left on device"))
    cache = ReplyCache(tmp_path, "m")
    cache.put(REQUEST, Reply("reply"))
    assert cache.get(REQUEST) is None
    assert list(tmp_path.iterdir()) == []


def test_identity_is_not_stored(tmp_path):
    ReplyCache(tmp_path, "m http://me:hunter22@host").put(REQUEST, Reply("reply"))
    assert not any("hunter22" in path.name + path.read_text() for path in tmp_path.iterdir())
