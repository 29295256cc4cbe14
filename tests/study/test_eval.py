"""`llmgen eval` with a scripted model, through real pytest sessions."""

import csv
import json
import signal
import subprocess
import sysconfig
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.runs import files_under, processes_in, reply, wait_until
from support.scripted_server import CONTEXT_TOO_LONG, REFUSED_KEY, HttpError, ScriptedServer, Stall

LLMGEN = str(Path(sysconfig.get_path("scripts"), "llmgen"))
SUBJECTS = {
    "post/pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['checks']\n",
    "post/src/post/__init__.py": "",
    "post/src/post/rates.py": """
        def postage(grams):
            if grams > 100:
                return 5
            return 2
        """,
    "post/checks/conftest.py": "import pytest\n\n@pytest.fixture\ndef letter():\n    return 10\n",
    "post/checks/test_rates.py": """
        from post.rates import postage

        def test_only_the_reference_says_this(letter):
            assert postage(letter) == 2
        """,
    "zones/zones.py": """
        def zone(country):
            if country == "NL":
                return "home"
            return "abroad"
        """,
}
POST = '[[subjects]]\npath = "post"\nsource = "src"\ntests = "checks"\ndifficulty = "hard"\nlabel = "post"\n'
ZONES = '[[subjects]]\npath = "zones"\nsource = "zones.py"\nlabel = "zones"\n'
POSTAGE_TESTS = reply(
    "from post.rates import postage",
    "def test_light(letter):\n    assert postage(letter) == 2",
    "def test_heavy():\n    assert postage(500) == 99",
    "def test_made_up():\n    assert stamps(1) == 1",
)
ZONE_TESTS = reply(
    "from zones import zone",
    "def test_home():\n    assert zone('NL') == 'home'",
    "def test_abroad():\n    assert zone('FR') == 'abroad'",
)


def script(request):
    if request.targets == ("post.rates:postage",):
        return POSTAGE_TESTS
    return (
        ZONE_TESTS
        if "Attempt 2" in request.prompt or "maintainer" in request.prompt
        else "I would rather not."
    )


def study_file(server, top, *subjects, model="openai/scripted"):
    entry = f'[[models]]\nname = "{model}"\napi_base = "{server.url}"\n'
    return f'skip = ["seeds", "explore"]\nrounds = 2\n{top}\n{entry}{"".join(subjects)}'


def evaluate(folder, *options):
    done = subprocess.run(
        [LLMGEN, "eval", "study.toml", "--out", "out", *options], cwd=folder, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    return done


def rows_in(folder):
    with (folder / "out/results.csv").open(newline="") as stream:
        return list(csv.DictReader(stream))


def numbers(row, *names):
    return tuple(float(row[name]) for name in names)


@pytest.fixture(scope="module")
def study(tmp_path_factory, write):
    folder = write(tmp_path_factory.mktemp("study"), SUBJECTS)
    before = files_under(folder)
    with ScriptedServer(script) as server:
        top = 'prompts = ["baseline", "guided"]\nreply_tokens = 700'
        write(folder, {"study.toml": study_file(server, top, POST, ZONES)})
        done = evaluate(folder, "--jobs", "2")
        assert done.returncode == 0
        rows = {(row["subject"], row["prompt"], row["scoring"]): row for row in rows_in(folder)}
        yield SimpleNamespace(folder=folder, before=before, server=server, done=done, rows=rows)


def test_each_cell_is_scored_twice_and_the_reference_once(study):
    cells = [(s, p, k) for s in ("post", "zones") for p in ("baseline", "guided") for k in ("raw", "loop")]
    assert list(study.rows) == [*cells, ("post", "", "reference")]


def test_raw_reply_is_scored_as_it_stands(study):
    row = study.rows["post", "baseline", "raw"]
    assert numbers(row, "tests", "parse_rate", "execution_rate", "pass_rate") == (3, 100, 66.67, 33.33)
    # Of three lines and two branches, the passing test reaches two and one.
    assert numbers(row, "coverage", "passing_coverage") == (100, 60)


def test_loop_repairs_the_same_reply(study):
    raw, loop = (study.rows["post", "baseline", scoring] for scoring in ("raw", "loop"))
    assert numbers(loop, "passing_coverage", "pass_rate", "requests") == (100, 100, 2), (
        "one for tests, and one about the dispute"
    )
    assert float(loop["mutation_score"]) > float(raw["mutation_score"]) > 0
    assert int(loop["tokens"]) > int(raw["tokens"]) > 0, "the dispute counts for the loop only"


def test_later_round_counts_for_the_loop_only(study):
    raw, loop = (study.rows["zones", "baseline", scoring] for scoring in ("raw", "loop"))
    names = ("coverage", "generation_rate", "parse_rate", "execution_failure", "requests")
    assert numbers(raw, *names) == (0, 0, 0, 1, 1)
    assert numbers(loop, *names) == (100, 100, 50, 0, 2)
    assert numbers(study.rows["zones", "guided", "raw"], "unique_lines") == (3,)


def test_raw_scoring_costs_no_request(study):
    assert len(study.server.requests) == 5
    assert {request.body["max_tokens"] for request in study.server.requests} == {700}


def test_reference_is_scored_but_never_shown_to_the_model(study):
    row = study.rows["post", "", "reference"]
    assert numbers(row, "line_coverage", "branch_coverage", "tests") == (66.67, 50, 1)
    assert not any("only_the_reference" in request.prompt for request in study.server.requests)


def test_difficulty_is_given_or_estimated(study):
    tiers = {(row["subject"], row["difficulty"]) for row in study.rows.values()}
    assert tiers == {("post", "hard"), ("zones", "very easy")}


def test_subjects_are_left_as_they_were(study):
    after = files_under(study.folder)
    assert {name: after[name] for name in after if name.startswith(("post/", "zones/"))} == study.before


def test_terminal_shows_estimate_then_progress_then_the_best_setting(study):
    told = study.done.stderr
    assert told.index("Estimate for the first round: 4 requests") < told.index("[1/4]") < told.index("[4/4]")
    assert "Code is sent to: 127.0.0.1" in told
    assert "too few samples, so no verdict" in study.done.stdout
    assert "llmgen_model = openai/scripted" in study.done.stdout


def test_similarity_comes_from_real_embeddings(study):
    results = json.loads((study.folder / "out/results.json").read_text())
    raw = {(e["first"], e["second"]): e for e in results["similarity"] if e["scoring"] == "raw"}
    same, other = raw["baseline", "guided"], raw["baseline", "reference"]
    assert (same["euclidean"], same["cosine"]) == (0, 1)
    assert other["euclidean"] > 0.05
    assert 0.5 < other["dot"] < other["cosine"] < 1


def test_finished_study_makes_no_request_and_gives_the_same_files(study):
    before, asked = files_under(study.folder / "out"), len(study.server.requests)
    again = evaluate(study.folder)
    assert (again.returncode, again.stdout) == (0, study.done.stdout)
    assert files_under(study.folder / "out") == before
    assert len(study.server.requests) == asked


def test_interrupted_study_pays_for_no_reply_twice(tmp_path, write, monkeypatch):
    folder, patient = write(tmp_path, SUBJECTS), threading.Event()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    def stalling(request):
        return Stall() if "Attempt 2" in request.prompt and not patient.is_set() else script(request)

    with ScriptedServer(stalling) as server:
        top = 'prompts = ["baseline"]\nembedding_model = "none"'
        write(folder, {"study.toml": study_file(server, top, ZONES)})
        with subprocess.Popen([LLMGEN, "eval", "study.toml", "--out", "out"], cwd=folder) as process:
            assert wait_until(lambda: len(server.requests) == 2)
            process.send_signal(signal.SIGTERM)
        assert process.returncode == 130
        assert wait_until(lambda: not processes_in(scratch), 10)
        assert not list(scratch.glob("llmgen-study-*"))
        patient.set()
        assert evaluate(folder).returncode == 0
    # The first reply had no code, and even so it is not asked for again.
    assert ["Attempt 2" in request.prompt for request in server.requests] == [False, True, True]
    assert [numbers(row, "coverage", "requests") for row in rows_in(folder)] == [(0, 1), (100, 2)]


def test_budget_holds_over_cells_and_a_higher_one_goes_on(tmp_path, write):
    folder = write(tmp_path, SUBJECTS)
    with ScriptedServer(script) as server:

        def run(dollars):
            top = f'repeats = 2\nembedding_model = "none"\nmax_cost = {dollars}'
            write(folder, {"study.toml": study_file(server, top, ZONES, model="openai/gpt-4o")})
            return evaluate(folder)

        stopped = run(0.001)
        assert (stopped.returncode, len(server.requests)) == (0, 1)
        assert "Raise max_cost" in stopped.stderr
        assert 0 < float(rows_in(folder)[0]["cost"]) < 0.002
        assert not (folder / "out/results.html").exists()
        assert "2 cells, 1 to run" in run(1).stderr
    assert len(server.requests) == 2
    assert [row["repeat"] for row in rows_in(folder)] == ["1", "1", "2", "2"]


def test_refused_key_ends_the_study_with_its_cause(tmp_path, write):
    with ScriptedServer(lambda _: REFUSED_KEY) as server:
        done = evaluate(write(tmp_path, SUBJECTS | {"study.toml": study_file(server, "repeats = 3", ZONES)}))
    assert (done.returncode, len(server.requests)) == (1, 1)
    assert "LLMGEN_API_KEY" in done.stderr
    assert "Traceback" not in done.stderr


def test_cell_with_a_failed_request_counts_but_is_not_finished(tmp_path, write):
    faults = [CONTEXT_TOO_LONG, HttpError(400, "The filter refused this.")]
    with ScriptedServer(lambda _: faults.pop(0)) as server:
        folder = write(tmp_path, SUBJECTS | {"study.toml": study_file(server, "", ZONES)})
        done = evaluate(folder)
        assert done.returncode == 1
        assert "1 request failed" in done.stderr
        assert numbers(rows_in(folder)[1], "failed_requests", "coverage") == (2, 0)
        assert "1 to run" in evaluate(folder, "--dry-run").stderr


def test_context_and_retrieval_settings_reach_the_prompt(tmp_path, write):
    folder = write(
        tmp_path, SUBJECTS | {"zones/zones.md": "# zones.zone\n\n`zones.zone` knows the Frisian isles.\n"}
    )
    subprocess.run([LLMGEN, "index", "docs", "zones.md"], cwd=folder / "zones", check=True)
    with ScriptedServer(lambda _: "No.") as server:
        top = 'contexts = ["none"]\nretrieval = ["off", "basic:docs"]'
        write(folder, {"study.toml": study_file(server, top, ZONES).replace("rounds = 2", "rounds = 1")})
        assert "llmgen_context = none" in evaluate(folder).stdout
    assert ["Frisian" in request.prompt for request in server.requests] == [False, True]
    assert not any("abroad" in request.prompt for request in server.requests)
