import time

import pytest
from support.services import FakeGitHub, FakeStackExchange, Response, stack_error

TOKEN = "made-up-token-for-this-test"


@pytest.fixture
def github(llmgen, waits):
    with FakeGitHub(page_size=2) as server:
        for number in range(1, 6):
            server.add(number, f"quote_price fails, case {number}", "It fails.", [f"Same here, {number}."])
        server.index = lambda *more, code=0: llmgen(
            "index", "issues", "Acme/parcels", f"--api-url={server.url}", *more, code=code
        )
        yield server


@pytest.fixture
def stack(llmgen, waits):
    with FakeStackExchange(page_size=2) as server:
        for number in range(1, 6):
            server.add(number, f"Question {number}", "<p>About <code>quote_price</code></p>", "<p>So.</p>")
        server.index = lambda *more, code=0: llmgen(
            "index", "qa", "parcels", f"--api-url={server.url}", *more, code=code
        )
        yield server


def test_closed_issues_come_with_all_their_comments(llmgen, github):
    github.add(1, "quote_price is free", None, ["One.", None, "Three.<!-- hidden -->"])
    github.add(6, "quote_price, still open", "", state="open")
    github.add(7, "Mend quote_price", "", pull_request={"url": "elsewhere"})

    assert "issues 127.0.0.1/acme/parcels: 5 new" in github.index().out
    assert llmgen.documents("title, text, link, licence")[0] == (
        "quote_price is free",
        "Comment:\nOne.\n\nComment:\nThree.",
        "https://github.example/acme/parcels/issues/1",
        "MIT (the repository's)",
    )


def test_a_second_fetch_takes_only_what_is_new(llmgen, github):
    github.index()
    github.add(2, "quote_price fails, case 2", "Edited.", ["Later."], updated_at="2024-02-01T00:00:00Z")
    github.add(8, "quote_price in the same second as the last", "", updated_at="2024-01-01T00:05:00Z")
    github.requests.clear()

    assert "1 new, 1 changed" in github.index().out
    assert [asked.path for asked in github.requests if "comments" in asked.path] == [
        "/repos/acme/parcels/issues/2/comments"
    ]
    assert github.requests[1].query["since"] == "2024-01-01T00:04:59Z"
    assert "nothing new" in github.index().out


@pytest.mark.parametrize("failing", range(1, 10))
def test_a_failed_fetch_changes_nothing_and_resumes(llmgen, github, failing):
    llmgen("index", "docs", "parcels")
    before = llmgen.documents()
    github.faults = dict.fromkeys(range(failing, failing + 5), Response("<html>Bad gateway", 502))

    assert "GitHub: status 502, 5 times in a row" in github.index(code=1).err
    assert llmgen.documents() == before

    github.index()
    assert len(llmgen.documents()) == len(before) + 5
    answered = [asked.path for at, asked in enumerate(github.requests, 1) if at not in github.faults]
    assert len([path for path in answered if "comments" in path]) == 5


def test_an_interrupted_fetch_is_listed_and_resumes(llmgen, github, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(time, "sleep", interrupt)
    github.faults = {5: Response({"message": "Slow down"}, 429)}

    assert "goes on from where this one stopped" in github.index(code=130).err
    assert "an unfinished fetch has 2 documents" in llmgen("index", "list").out
    assert "5 new" in github.index().out
    assert "unfinished" not in llmgen("index", "list").out


def test_rate_limits_are_waited_out(github, waits):
    primary = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 900}
    secondary = Response({"message": "You have exceeded a secondary rate limit."}, 403)
    github.faults = {2: Response({}, 403, primary), 4: Response({}, 429, {"Retry-After": 7})}
    github.faults |= {6: secondary, 7: secondary}

    done = github.index()

    assert "5 new" in done.out
    assert "a token in GH_ENTERPRISE_TOKEN raises it" in done.err
    assert waits == [pytest.approx(900, abs=60), 7, 60, 120]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (
            Response({"message": f"Bad credentials {TOKEN}"}, 401),
            "the token in GH_ENTERPRISE_TOKEN was refused",
        ),
        (Response({"message": f"Not for {TOKEN}"}, 403), "status 403: Not for ***"),
        (Response({"message": "Not Found"}, 404), "acme/parcels or its issues were not found"),
        (Response({}, 429, {"Retry-After": 61}), "the wait of 1 min 1 s is over --max-wait"),
        (Response("<html>Sign in"), "is this the address of the REST API?"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_index(llmgen, github, waits, monkeypatch, response, message):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", TOKEN)
    github.faults = {2: response}

    done = github.index("--max-wait=60", code=1)

    assert message in done.err
    assert TOKEN not in done.err
    assert (len(github.requests), waits, llmgen.index.exists()) == (2, [], False)


def test_a_token_is_sent_only_to_its_own_server_and_never_stored(llmgen, github, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "made-up-token-for-another-server")
    github.index()
    assert {asked.headers["Authorization"] for asked in github.requests} == {None}

    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", f"{TOKEN}\n")
    github.add(9, "quote_price again", "")
    with FakeGitHub() as other:
        link = {"Link": f'<{other.url}/repos/acme/parcels/issues>; rel="next"'}
        github.faults = {len(github.requests) + 2: Response([], headers=link)}
        assert "the next page is on another server" in github.index(code=1).err
    github.index()

    assert other.requests == []
    assert github.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert not any(TOKEN.encode() in file.read_bytes() for file in llmgen.index.parent.iterdir())


def test_a_malformed_or_vanished_issue_is_named_and_skipped(github):
    github.issues[2]["title"] = 2
    github.faults = {3: Response({"message": "Gone"}, 410)}

    done = github.index()

    assert "3 new, 2 skipped" in done.out
    assert done.err.splitlines() == ["skipped issue 1: it is gone", "skipped issue 2: its title is not text"]


def test_questions_come_with_their_accepted_answers(llmgen, stack):
    answer = "<p>Pass grams:</p>\n<pre><code>if a &lt; b:\n    quote_price(10)\n</code></pre>"
    stack.add(1, "Why &quot;free&quot;?", "<p>See <code>quote_price</code>.</p>", answer)
    stack.add(6, "Unanswered, about quote_price", "<p>Anyone?</p>")

    assert "qa stackoverflow/parcels: 5 new" in stack.index().out
    assert llmgen.documents("title, text, link, licence")[0] == (
        'Why "free"?',
        "See `quote_price`.\n\nAccepted answer:\nPass grams:\n\n```\nif a < b:\n    quote_price(10)\n```",
        "https://stackoverflow.example/q/1",
        "CC BY-SA 3.0, CC BY-SA 4.0",
    )


def test_fetching_goes_past_the_last_page_that_needs_no_key(stack):
    for number in range(6, 56):
        stack.add(number, f"quote_price {number}", "", "<p>So.</p>", activity=2000 + number // 5)

    assert "55 new" in stack.index().out


def test_a_spent_quota_stops_the_fetch_and_the_next_goes_on(llmgen, stack):
    stack.quota = 3
    assert "today's quota is used up; a key in STACKEXCHANGE_KEY raises it" in stack.index(code=1).err
    assert (len(stack.requests), llmgen.documents()) == (3, [])

    stack.quota = 300
    assert "5 new" in stack.index().out
    stack.add(6, "quote_price at last", "", "<p>So.</p>")
    assert "1 new" in stack.index().out
    answers = [asked.path.removeprefix("/answers/") for asked in stack.requests if "answers" in asked.path]
    assert ";".join(answers) == "5001;5002;5003;5004;5005;5006"


def test_backoff_and_throttling_are_obeyed(stack, waits):
    stack.backoffs = {1: 10}
    stack.faults = {
        3: stack_error("throttle_violation", "too many requests, more requests available in 30 seconds"),
        5: stack_error("temporarily_unavailable", "Maintenance"),
    }

    assert "5 new" in stack.index().out
    assert waits == [10, 31, 1]


def test_a_refused_key_is_named_without_its_value(llmgen, stack, monkeypatch):
    monkeypatch.setenv("STACKEXCHANGE_KEY", TOKEN)
    stack.faults = {1: stack_error("bad_parameter", f"{TOKEN} is no known key")}

    assert stack.index(code=1).err == "llmgen: Stack Exchange: bad_parameter: *** is no known key\n"
    stack.index()
    assert stack.requests[-1].query["key"] == TOKEN
    assert TOKEN.encode() not in llmgen.index.read_bytes()


def test_an_unknown_tag_is_an_error(llmgen, stack):
    done = llmgen("index", "qa", "pracels", f"--api-url={stack.url}", code=1)

    assert "stackoverflow has no question with the tag pracels" in done.err
