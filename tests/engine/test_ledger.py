"""The ledger under real git merges. A stand-in for the language keeps them quick."""

import dataclasses
import json
import random
from dataclasses import replace

import pytest
from support.branches import FORMAT_1, Repository, unpack
from support.runs import files_under

from pytest_llmgen._core.errors import StorageError
from pytest_llmgen._core.records import Finding, Status
from pytest_llmgen._engine import journal
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._engine.ledger_entries import Attempt, Open, Written
from pytest_llmgen._engine.ledger_format_1 import SECTIONS

OLD_FILE, FOLDER = "llmgen-ledger.json", "llmgen-ledger"
GOLDEN = (FORMAT_1 / f"base/tests/generated/{OLD_FILE}.txt").read_text()
# The start of a function's name: three Python modules, and two Java classes of one package.
UNITS = ("shop:", "shop.fees:", "shop.fees_2:Fee.", "org.shop:Cart.", "org.shop:Till.")


def entries(ledger, unit=""):
    def is_of_unit(name, entry):
        return (
            entry.finding.target if isinstance(entry, Open) else getattr(entry, "target", name)
        ).startswith(unit)

    return {
        section: {name: entry for name, entry in getattr(ledger, section).items() if is_of_unit(name, entry)}
        for section in SECTIONS
    }


def as_format_1(ledger):
    def fields(entry):
        return {name: value for name, value in dataclasses.asdict(entry).items() if name != "spec"}

    parts = ['"format": 1']
    for section, named in entries(ledger).items():
        rows = [
            f"  {json.dumps(name)}: {json.dumps(fields(named[name]), sort_keys=True)}"
            for name in sorted(named)
        ]
        parts.append(f'"{section}": {{\n' + ",\n".join(rows) + "\n}" if rows else f'"{section}": {{}}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


class Checkout:
    """A unit's source has a line `name fingerprint` for each function, and its tests one of `name hash`."""

    def __init__(self, root):
        self.root = root

    def tests_in(self, path):
        return dict(map(str.split, path.read_text().splitlines())) if path.exists() else {}

    def fingerprint(self, name):
        return self.tests_in(self._file(name[:-2], "source")).get(name)

    def load(self):
        return Ledger.load(self.root, self)

    def generate(self, ledger, function, version, name="test_it"):
        unit = function[:-2]
        self._set(self._file(unit, "source"), function, version)
        self._set(self._file(unit, "tests"), name, version)
        ledger.targets[function] = Attempt(version, Status.DONE, 0, "none")
        written = Written(version, function, {"observed": 1}, (version,), {function: version}, ("o",))
        ledger.tests[f"{self._file(unit, 'tests').name}::{name}"] = written

    def remove_test(self, key):
        file, _, name = key.partition("::")
        self._set(self.root / file, name, None)

    def work(self, unit, chance, *, old_release=False):
        """A run that does some random things to one unit, and then perhaps a deletion by the user."""
        ledger = self.load()
        for _ in range(chance.randint(1, 3)):
            function, version = f"{unit}f{chance.randrange(3)}", f"{chance.getrandbits(40):x}"
            tests = sorted(entries(ledger, unit)["tests"])
            action = chance.choice(["generate", "generate", "find", "prune"])
            if action == "prune" and tests:
                self.remove_test(key := chance.choice(tests))
                ledger.targets.pop(ledger.tests.pop(key).target, None)
            elif action == "find" and (known := self.fingerprint(function)):
                ledger.findings[version] = Open(
                    Finding(version, function, "crash", "", ""), {function: known}
                )
            else:
                self.generate(ledger, function, version, f"test_{chance.randrange(5)}")
        if old_release:
            (self.root / OLD_FILE).write_bytes(as_format_1(ledger).encode())
        else:
            ledger.save()
            assert self.load().tests == ledger.tests
            assert self.load().targets == ledger.targets
        tests = sorted(entries(ledger, unit)["tests"])
        if tests and chance.random() < 0.5:
            self.remove_test(chance.choice(tests))

    def _file(self, unit, kind):
        return self.root / f"{kind}{UNITS.index(unit)}"

    def _set(self, path, name, value):
        pairs = self.tests_in(path) | {name: value}
        path.write_bytes("".join(f"{key} {pairs[key]}\n" for key in sorted(pairs) if pairs[key]).encode())


def start(root, chance, base):
    repository, checkout = Repository(root, crlf=chance.random() < 0.5), Checkout(root)
    for release in base:
        for unit in UNITS:
            checkout.work(unit, chance, old_release=release == "old")
    repository.commit()
    repository.check_out_anew()
    return repository, checkout


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("base", [(), ("old",), ("new",), ("old", "new")], ids=str)
def test_branches_on_different_modules_merge_and_lose_nothing(tmp_path, base, seed):
    chance = random.Random(f"{base}{seed}")
    repository, checkout = start(tmp_path, chance, base)
    expected = {unit: entries(checkout.load(), unit) for unit in UNITS}
    units = chance.sample(UNITS, 4)
    for number, unit in enumerate(units):
        repository.branch(f"b{number}")
        for _ in range(2):
            checkout.work(unit, chance, old_release=number == 0 and "new" not in base)
            repository.commit()
        expected[unit] = entries(checkout.load(), unit)

    first, *others = chance.sample(range(len(units)), len(units))
    repository.git("switch", f"b{first}")
    how = chance.choice(["merge", "rebase"])
    for number in others:
        assert repository.join(f"b{number}", how) == []

    assert {unit: entries(checkout.load(), unit) for unit in UNITS} == expected


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("base", "releases"),
    [
        ((), "new new"),
        (("new",), "new new"),
        (("old",), "new new"),
        (("old",), "old new"),
        ((), "old old"),
        (("old",), "old old"),
    ],
    ids=str,
)
def test_keeping_both_sides_of_a_conflict_keeps_every_test(tmp_path, base, releases, seed):
    chance = random.Random(f"{base}{releases}{seed}")
    repository, checkout = start(tmp_path, chance, base)
    unit, sides = chance.choice(UNITS), []
    for number, release in enumerate(releases.split()):
        repository.branch(f"b{number}")
        for _ in range(2):
            checkout.work(unit, chance, old_release=release == "old")
        repository.commit()
        sides.append(checkout.load())

    readings = []
    for ours, theirs in (("b0", "b1"), ("b1", "b0")):
        repository.git("checkout", "--force", "--detach", ours)
        conflicts = repository.join(theirs)
        repository.keep_both_sides(conflicts)
        # The user settles the source and the tests the same way both times.
        repository.git("checkout", "b1", "--", "source*", "tests*")
        readings.append(checkout.load())

    assert entries(readings[0]) == entries(readings[1])
    assert readings[0].tests == sides[1].tests


def test_the_attempt_for_the_code_as_it_is_counts_and_then_the_one_that_tries_again_sooner(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.generate(ledger := checkout.load(), "shop:f0", "now")
    ledger.save()
    path = tmp_path / FOLDER / "shop.ndjson"
    attempt = json.loads(path.read_text().splitlines()[0])
    rivals = [{"fingerprint": "earlier", "left": 0}, {"left": 10}, {"left": 2}]
    path.write_text("\n".join(json.dumps(attempt | each) for each in rivals))

    assert checkout.load().targets == {"shop:f0": Attempt("now", Status.DONE, 2, "none")}


def test_a_check_is_observed_only_where_both_sides_say_so(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.generate(ledger := checkout.load(), "shop:f0", "now")
    ledger.save()
    path = tmp_path / FOLDER / "shop.ndjson"
    text = path.read_text()
    path.write_text(text + text.replace("observed", "predicted").replace('["o"]', '["p"]'))

    assert [test.sources for test in checkout.load().tests.values()] == [("p",)]


def test_a_deleted_test_that_is_put_back_is_known_again(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.generate(ledger := checkout.load(), "shop:f0", "one")
    ledger.save()
    checkout.remove_test("tests0::test_it")
    checkout.generate(later := checkout.load(), "shop:f1", "two", "test_other")
    later.save()
    assert Ledger.load(tmp_path).declined() == {("shop:f0", "one")}

    (tmp_path / "tests0").write_text("test_it one\ntest_other two\n")

    assert (checkout.load().tests, checkout.load().deleted) == (ledger.tests | later.tests, {})


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.rstrip().encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=4, sort_keys=True).encode(),
        lambda text: json.dumps(json.loads(text)).encode(),
    ],
    ids=["as written", "CRLF and BOM", "UTF-16", "formatted", "one line"],
)
def test_a_ledger_of_format_1_opens_whole_and_is_retired_whole(tmp_path, saved):
    (tmp_path / OLD_FILE).write_bytes(saved(GOLDEN))
    assert all(entries(Ledger.load(tmp_path)).values())
    assert as_format_1(Ledger.load(tmp_path)) == GOLDEN

    retire(tmp_path)

    assert list(files_under(tmp_path)) == [f"{FOLDER}/shop.fees.ndjson", f"{FOLDER}/shop.stock.ndjson"]
    assert as_format_1(Ledger.load(tmp_path)) == GOLDEN


def retire(out):
    (out / FOLDER).mkdir(exist_ok=True)
    (out / OLD_FILE).rename(out / FOLDER / OLD_FILE)
    Ledger.load(out).save()


@pytest.mark.parametrize("retired", [False, True])
def test_an_old_branch_brings_its_changes_but_nothing_that_was_removed_since(tmp_path, retired):
    repository, out = Repository(tmp_path, crlf=True), tmp_path / "tests/generated"
    unpack("base", tmp_path)
    repository.commit()
    repository.branch("old")
    unpack("later", tmp_path)
    repository.commit()
    expected = Ledger.load(out)
    repository.git("switch", "main")
    if retired:
        retire(out)
    ledger = Ledger.load(out)
    for each in (ledger, expected):
        each.deleted, each.findings = {}, {}
        del each.tests["test_shop_stock.py::test_shelves"]
    ledger.save()
    repository.commit()

    # git leaves the other side's file in place, which is the right answer to its conflict.
    assert repository.join("old") == [f"tests/generated/{OLD_FILE}"] * retired

    class AsMerged:
        def fingerprint(self, name):
            return expected.targets[name].fingerprint

        def tests_in(self, path):
            tests = expected.tests.items()
            return {key.partition("::")[2]: test.hash for key, test in tests if key.startswith(path.name)}

    assert "test_shop_post.py::test_stamps" in expected.tests
    assert entries(Ledger.load(out, AsMerged())) == entries(expected)


def test_an_old_release_cannot_turn_a_pruned_test_into_a_deleted_one(tmp_path):
    (tmp_path / OLD_FILE).write_text(GOLDEN)
    old, new = Ledger.load(tmp_path), Ledger.load(tmp_path)
    gone = new.tests.pop(key := "test_shop_stock.py::test_spare")
    new.save()

    old.deleted[f"{key}@{gone.hash}"] = old.tests.pop(key)
    (tmp_path / OLD_FILE).write_text(as_format_1(old))

    assert entries(Ledger.load(tmp_path)) == entries(new)


@pytest.mark.parametrize("files_written", [0, 1])
def test_a_crash_while_the_old_file_is_split_up_loses_nothing(tmp_path, monkeypatch, files_written):
    (tmp_path / OLD_FILE).write_text(GOLDEN)
    write, written = journal.write_atomically, []

    def write_or_die(path, content):
        if len(written) == files_written:
            raise KeyboardInterrupt
        written.append(write(path, content))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(journal, "write_atomically", write_or_die)
        retire(tmp_path)
    assert as_format_1(Ledger.load(tmp_path)) == GOLDEN

    Ledger.load(tmp_path).save()
    assert as_format_1(Ledger.load(tmp_path)) == GOLDEN
    assert list(tmp_path.rglob(OLD_FILE)) == []


def test_a_file_as_an_editor_saved_it_reads_the_same_and_keeps_its_newlines(tmp_path):
    (tmp_path / OLD_FILE).write_text(GOLDEN)
    retire(tmp_path)
    path = tmp_path / FOLDER / "shop.fees.ndjson"
    path.write_bytes("\r\n\r\n".join(reversed(path.read_text().splitlines())).encode("utf-8-sig"))
    before = files_under(tmp_path)

    (ledger := Ledger.load(tmp_path)).save()
    assert (as_format_1(ledger), files_under(tmp_path)) == (GOLDEN, before)

    ledger.findings = {}
    ledger.save()
    assert path.read_bytes().count(b"\r\n") == path.read_bytes().count(b"\n") > 0


def test_lines_in_a_file_of_another_name_count_and_go_home(tmp_path):
    (tmp_path / OLD_FILE).write_text(GOLDEN)
    retire(tmp_path)
    path = tmp_path / FOLDER / "shop.fees.ndjson"
    path.rename(path.with_stem("a copy"))

    ledger = Ledger.load(tmp_path)
    ledger.findings = {}
    ledger.save()

    assert entries(Ledger.load(tmp_path)) == entries(ledger)
    assert len(ledger.targets) == 5


@pytest.mark.parametrize(
    "name", ["../up:f", ":Bare.f", "界" * 200 + ":f", "a:B.c#java.util.List-int[]", "X:f"]
)
def test_any_function_gets_a_file_in_the_folder(tmp_path, name):
    ledger = Ledger.load(tmp_path)
    ledger.targets[name] = Attempt("f", Status.DONE, 0, "none")
    ledger.targets["x:f"] = replace(ledger.targets[name], left=1)
    ledger.save()

    assert Ledger.load(tmp_path).targets == ledger.targets
    assert [path.name for path in tmp_path.iterdir()] == [FOLDER]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (f"{FOLDER}/a.ndjson", "<<<<<<< HEAD\n=======\n>>>>>>> main\n", "keep the lines of both sides"),
        (f"{FOLDER}/a.ndjson", '{"format": 3}', "has format 3.*Upgrade"),
        (f"{FOLDER}/a.ndjson", '\n{"format": 2, "sect', "a.ndjson, line 2, is damaged"),
        (f"{FOLDER}/a.ndjson", '{"format": 2, "section": "tests", "name": 1}', "damaged"),
        (f"{FOLDER}/a.ndjson", "[]", "damaged"),
        (OLD_FILE, GOLDEN[: GOLDEN.index('"deleted"')], "damaged"),
        (OLD_FILE, GOLDEN[: GOLDEN.index('"target"')], "damaged"),
        (OLD_FILE, "", "damaged"),
    ],
    ids=[
        "marks",
        "newer",
        "cut off",
        "no entry",
        "no object",
        "old, cut at a line",
        "old, cut off",
        "old, empty",
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, name, text, message):
    (tmp_path / FOLDER).mkdir()
    (tmp_path / name).write_text(text)

    with pytest.raises(StorageError, match=message):
        Ledger.load(tmp_path)
