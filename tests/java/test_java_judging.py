"""`llmgen gaps`, `prove` and `mutants` on Java, through the workspace and the MCP server's tools."""

import json
import subprocess
from pathlib import Path

import pytest
from java.debian import JUNIT_4, JUNIT_5, MOCKITO, PARAMETERS, classpath_option
from support import programs

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._java.prove.empty import why_empty
from pytest_llmgen._java.source import syntax
from pytest_llmgen._mcp.tools import Tools
from pytest_llmgen._workspace.workspace import Workspace

RATES = "src/main/java/post/Rates.java"
SOURCE = """
    package post;

    import java.io.File;

    public class Rates {
        public static int sold = 0;

        public static int postage(int grams) {
            if (grams > 100) {
                return 5;
            }
            return 2;
        }

        public static String code(String country) {
            return country.toUpperCase();
        }

        public static boolean tidy(String name) {
            if (new File(name).exists()) {
                return new File(name).delete();
            }
            return false;
        }

        private static boolean isOpen;

        public static boolean opens() {
            boolean wasOpen = isOpen;
            isOpen = true;
            return !wasOpen;
        }
    }
"""
OLD = """
    package post;

    import static org.junit.jupiter.api.Assertions.*;

    import org.junit.jupiter.api.*;

    class RatesTest {
        @Test
        void light() {
            assertEquals(2, Rates.postage(10));
        }
        // more
    }
"""
NEW = """
    package post;

    import static org.junit.jupiter.api.Assertions.*;

    import java.util.*;
    import org.junit.jupiter.api.*;
    import org.junit.jupiter.params.*;
    import org.junit.jupiter.params.provider.*;

    class NewTest extends Base {
        @Test void runs() { Rates.postage(500); }
        @Test void heavy() { assertEquals(5, Rates.postage(500)); }
        @Test void heavyAgain() { assertEquals(5, Rates.postage(600)); }
        @ParameterizedTest @ValueSource(ints = {99, 100})
        void upToTheLimit(int grams) { assertEquals(2, Rates.postage(grams)); }
        @Test void wrong() {
            assertEquals(3, Rates.postage(10));
        }
        @Test @Disabled void later() { fail(); }
        @Test void inTurkish() { assertEquals("IT", Rates.code("it")); }
        @Test void withAnId() { assertEquals(36, Rates.code(UUID.randomUUID().toString()).length()); }
        @Test void atHome() { assertEquals("QUAY", Rates.code("" + System.getenv("POST_OFFICE"))); }
        @Test void byDefault() { assertEquals(2, Rates.postage(Integer.getInteger("post.grams", 1))); }
        @Test void deletes() { assertTrue(Rates.tidy("canary")); }
        @Test void mayDelete() { assertFalse(Rates.tidy("drafts")); }
        @Test void counts() { Rates.sold++; assertEquals(1, Rates.sold); }
        @Test void opensOnce() { assertTrue(Rates.opens()); }
        @Test void opensIfNeeded() { Rates.opens(); assertFalse(Rates.opens()); }
        @Nested class WithoutParcels {
            @Test void allAreCheap() {
                for (int grams : new int[0]) {
                    assertEquals(2, Rates.postage(grams));
                }
            }
        }
    }

    abstract class Base {
        @Test void inherited() { assertEquals(2, Rates.postage(1)); }
    }
"""


def files_of(root):
    found = (path for path in root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in found if ".llmgen_cache" not in path.parts}


def llmgen(*arguments):
    command = [programs.find("llmgen"), *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_each_verdict_and_no_file_changes(project, monkeypatch):
    monkeypatch.setenv("POST_OFFICE", "quay")
    tests = {"src/test/java/post/RatesTest.java": OLD, "src/test/java/post/NewTest.java": NEW}
    project.write({RATES: SOURCE, **tests, "canary": ""})
    before = files_of(project.root)

    code, answer = llmgen("prove", "src/test/java/post/NewTest.java", classpath_option(*JUNIT_5, *PARAMETERS))

    judged = {each["nodeid"].partition("::")[2]: each for each in answer["tests"]}
    assert {name: (each["verdict"], each["reason"]) for name, each in judged.items()} == {
        "inherited": ("redundant", "other tests run its lines and kill its mutants"),
        "runs": ("checks-nothing", "it has no check that can fail it"),
        "heavy": ("proved", "adds 1 line and 1 branch"),
        "heavyAgain": ("redundant", "other tests run its lines and kill its mutants"),
        "upToTheLimit": ("proved", "adds 1 killed mutant"),
        "wrong": ("fails", "AssertionFailedError: expected: <3> but was: <2>"),
        "later": ("skipped", "it is disabled, or an assumption of it does not hold"),
        "inTurkish": (
            "unstable",
            "with another date, draw, zone, locale or charset: "
            "AssertionFailedError: expected: <IT> but was: <İT>",
        ),
        "withAnId": ("proved", "adds 1 line"),
        "atHome": (
            "unstable",
            "as another user, without your variables: "
            "AssertionFailedError, after it used the environment variable POST_OFFICE",
        ),
        "byDefault": ("redundant", "other tests run its lines and kill its mutants"),
        "deletes": (
            "unsafe",
            "it writes canary; use a temporary folder (--llmgen-allow=write:PATH would allow it)",
        ),
        "mayDelete": (
            "unsafe",
            "it looks for drafts, and with other files there it may write; use a temporary folder",
        ),
        "counts": ("unsafe", "it changes the static field post.Rates.sold"),
        "opensOnce": ("unsafe", "it changes the static field post.Rates.isOpen on first use"),
        "opensIfNeeded": ("proved", "adds 3 lines and 2 branches"),
        "WithoutParcels.allAreCheap": ("checks-nothing", "its check on line 32 never runs"),
    }
    assert (code, judged["wrong"]["line"], judged["heavy"]["new_lines"]) == (1, 17, [f"{RATES}:10"])
    assert files_of(project.root) == before


def test_a_mutant_that_a_test_outside_a_trial_may_kill_is_no_survivor(project):
    tidies = '@Test void tidies() { new java.io.File("made").delete(); assertEquals(2, Rates.postage(100)); }'
    project.write({RATES: SOURCE, "src/test/java/post/RatesTest.java": OLD.replace("// more", tidies)})

    with Workspace(project.root, [classpath_option(*JUNIT_5)]) as workspace:
        found = workspace.survivors(["Rates.postage"])

    assert (found.alive, [each.line for each in found.undecided]) == ((), [9])


def test_an_agents_round_with_junit_4(project):
    """The gaps, the survivors, and a new test beside an old one that must still count."""
    file = "src/test/java/post/RatesTest.java"
    old = OLD.replace("jupiter.api.Assertions", "Assert").replace(".jupiter.api", "")
    old = old.replace("class", "public class").replace("void", "public void")
    tidies = (
        '@Test public void tidies() throws Exception { new java.io.File("made").delete(); Rates.code("a"); }'
    )
    project.write({RATES: SOURCE, file: old.replace("// more", f"{tidies}\n// more")})
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=Start"]):
        subprocess.run([*git, *arguments], capture_output=True, check=True)

    with Workspace(project.root, [classpath_option(*JUNIT_4, *MOCKITO)]) as workspace:
        tools = Tools(workspace, project.root)
        (gap,) = tools.gaps(["Rates.postage"], None, 0, 10).gaps
        assert (gap.target, gap.lines, gap.branches) == ("post:Rates.postage", [10], [])
        assert gap.missing == ["line 10 never runs: return 5;"]

        found = tools.mutants(["Rates.postage"], None, 0, 10)
        assert (found.killed, found.not_run, found.unusable_tests) == (2, 1, [f"{file}::tidies"])
        (survivor,) = found.survivors
        assert (survivor.line, survivor.before) == (9, "if (grams > 100) {")

        added = "\n".join(
            f"@Test public void {name}() {{ assertEquals(2, Rates.postage({grams})); }}"
            for name, grams in (("lighter", 5), ("limit", 100))
        )
        path = project.root / file
        path.write_text(path.read_text().replace("// more", added))
        judged = {Path(each.nodeid).name: each for each in tools.prove([], "HEAD", 0, 10).tests}
        assert {name: each.verdict for name, each in judged.items()} == {
            "RatesTest.java::lighter": "redundant",
            "RatesTest.java::limit": "proved",
        }
        assert survivor.id in judged["RatesTest.java::limit"].kills
        with pytest.raises(SettingsError, match="JUnit finds no test there"):
            workspace.prove([RATES])


NOTHING, ALWAYS, OWN = "no check that can fail it", "true whatever the code does", "only its own mocks"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("cart.total();", NOTHING),
        ("when(bank.pay()).thenReturn(true); cart.total();", NOTHING),
        ("try { assertEquals(1, cart.total()); } catch (AssertionError e) {}", NOTHING),
        ("idle();", NOTHING),
        ('cart.total(); assertTrue(true, "ran");', ALWAYS),
        ("assertEquals(cart.total(), cart.total());", ALWAYS),
        ("assertThat(cart.isEmpty());", ALWAYS),
        ("assertNotNull(new Cart());", ALWAYS),
        ("when(bank.pay()).thenReturn(true); assertTrue(bank.pay());", OWN),
        ("Cart fake = mock(Cart.class); int total = fake.total(); assertThat(total).isEqualTo(0);", OWN),
        ("assertNull(cart.find());", None),
        ("assertEquals(3, Cart.MOST);", None),
        ("assertThat(cart.total()).isZero();", None),
        ("int total = 0; total += cart.total(); assertEquals(0, total);", None),
        ("int[] sizes = {2, 1}; cart.sort(sizes); assertEquals(1, sizes[0]);", None),
        ("cart.total(); verify(bank, never()).pay();", None),
        ("try { cart.total(); fail(); } catch (IllegalStateException expected) {}", None),
        ("try { assertEquals(1, cart.total()); } catch (IOException e) {}", None),
        ("isSound(cart);", None),
        ("new EqualsTester().addEqualityGroup(cart).testEquals();", None),
    ],
)
def test_what_the_source_says_where_no_mutant_decides(body, expected):
    helpers = "void idle() {} void isSound(Cart it) { assertEquals(0, it.total()); }"
    root = syntax.parse(f"class CartTest {{ @Mock Bank bank; @Test void it() {{ {body} }} {helpers} }}")
    test = next(syntax.descendants(root, "method_declaration"))
    why = why_empty(test, {1}, runs_the_project=True)
    assert expected in (why or "") if expected else why is None
