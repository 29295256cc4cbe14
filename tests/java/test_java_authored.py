"""An author's tests, taken out of a reply and put into a file. No JVM runs here."""

import random
import textwrap

import pytest

from pytest_llmgen._java.prove import checks
from pytest_llmgen._java.prove.authored import authored_tests
from pytest_llmgen._java.prove.contradictions import subject_of
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import describe
from pytest_llmgen._java.write import files

CART = describe(
    "",
    """package p; class Cart {
        Cart() {} void add(int n) {} int size() { return 0; } static int tax(int n) { return n; }
    }""",
).methods
NEW, ADD, SIZE, TAX = CART
CLASS = """\
/** What a cart does. */
class CartTest {
    private static final int TEA = 3; // in cents
    private Cart cart;

    @BeforeEach
    void start() { cart = new Cart(); }

    // One is enough: «é»
    @Test
    void holdsTea() {
        cart.add(TEA);
        assertEquals(1, cart.size(), "one item");
    }

    @ParameterizedTest
    @MethodSource("prices")
    void taxes(int price) { assertEquals(price, Cart.tax(price)); }

    static IntStream prices() { return IntStream.of(1, 2); }

    @Nested
    class WhenFull {
        @BeforeEach
        void fill() { cart.add(many()); }

        @Test
        void isNotEmpty() { assertTrue(cart.size() > 0); }

        @Test
        void grows() { cart.add(1); assertEquals(2, cart.size()); }
    }

    private int many() { return 9; }
}"""


def authored(reply, **options):
    return authored_tests(reply, ADD, ["Cart"], junit=5, **options)


def written(folder, *replies):
    """Adds each test to the first file that it fits, and returns the names by file."""
    names = {}
    for test in (test for reply in replies for test in authored(reply)):
        for path in files.files_for(ADD, folder):
            draft = files.Draft(path, ADD)
            if name := draft.add_test(test.junit_class, test.imports):
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(draft.content())
                names.setdefault(path.stem, []).append(name)
                break
    return names


def test_a_test_takes_along_what_it_uses_and_nothing_else():
    found = {
        test.test.name: test.junit_class.declared - {"CartTest", "cart", "start"} for test in authored(CLASS)
    }
    assert found == {
        "holdsTea": {"holdsTea", "TEA"},
        "taxes": {"taxes", "prices"},
        "WhenFull.isNotEmpty": {"WhenFull", "fill", "isNotEmpty", "many"},
        "WhenFull.grows": {"WhenFull", "fill", "grows", "many"},
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_all_the_tests_of_a_class_make_that_class_again(tmp_path, newline):
    written(tmp_path, f"Here:\n```java\n{CLASS}\n```".replace("\n", newline))
    (path,) = tmp_path.rglob("*.java")
    lines = CLASS.replace("CartTest", "CartGeneratedTest").split("\n")
    assert sorted(path.read_text(encoding="utf-8").split("\n")[-len(lines) - 1 : -1]) == sorted(lines)
    assert list(files.tests_in(path)) == ["holdsTea", "taxes", "WhenFull.isNotEmpty", "WhenFull.grows"]


def test_a_removed_test_takes_along_what_only_it_used(tmp_path):
    written(tmp_path, f"import java.util.stream.IntStream;\n{CLASS}")
    (path,) = tmp_path.rglob("*.java")
    edited = path.read_text(encoding="utf-8").replace("Cart cart;", "Cart cart;\n    int usersOwn;")
    path.write_text(edited, encoding="utf-8")
    hashes = files.tests_in(path)
    path.write_bytes(files.without(path, ["taxes", "WhenFull.isNotEmpty", "WhenFull.grows"]))
    left = path.read_text(encoding="utf-8")
    assert [word for word in ("prices", "IntStream", "WhenFull", "many") if word in left] == []
    assert [word for word in ("usersOwn", "// in cents", "«é»", "void start") if word not in left] == []
    assert files.tests_in(path) == {"holdsTea": hashes["holdsTea"]}


PLAIN = "@Test void a() { assertEquals(1, Cart.tax(one())); }\nint one() { return 1; }"


@pytest.mark.parametrize(
    ("other", "names"),
    [
        (PLAIN.replace("(1,", "(1L,"), [["a", "a2"]]),
        (PLAIN.replace("return 1", "return 2 - 1"), [["a"], ["a"]]),
        (f"@BeforeEach void start() {{}}\n{PLAIN}", [["a"], ["a"]]),
        (f"@Mock Clock clock;\n{PLAIN}", [["a"], ["a"]]),
        (f"@ExtendWith(Own.class) class T {{ {PLAIN} }}", [["a"], ["a"]]),
        (f'@DisplayName("carts") class T {{ {PLAIN} }}', [["a", "a2"]]),
        (f"import java.sql.Date;\n{PLAIN}", [["a"], ["a"]]),
        (
            "@ParameterizedTest @MethodSource void a(int n) { f(n); } static int[] a() { return null; }",
            [["a"]] * 2,
        ),
    ],
)
def test_tests_share_a_file_only_if_they_run_alike_in_it(tmp_path, other, names):
    assert list(written(tmp_path, f"import java.util.Date;\n{PLAIN}", other).values()) == names


def test_blocks_share_their_helpers_and_set_up():
    (test,) = authored(
        "```java\nCart cart;\n@BeforeEach void start() { cart = new Cart(); }\n```\nand (then);\n"
        "```java\n@Test void a() { assertEquals(0, new Fake().of(cart)); }\n```\n"
        "```java\nclass Fake { int of(Cart it) { return it.size(); } }\nclass Cart { int x; }\n```"
    )
    assert test.junit_class.declared == {"GeneratedTest", "cart", "start", "a", "Fake"}
    assert "static class Fake" in test.source


@pytest.mark.parametrize("wrap", [str, lambda code: f"class T {{\n{textwrap.indent(code, '  ')}"])
def test_a_test_that_was_cut_off_is_not_whole(wrap):
    code = f"{PLAIN}\n@Test void b() {{\nassertEquals(1, Cart.tax(1));\nassertEquals(2, Cart"
    assert [test.name for test in authored(wrap(code), cut_off=True)] == ["a"]


def test_any_damaged_reply_gives_only_valid_classes():
    chance = random.Random(5)
    for _ in range(150):
        start = chance.randrange(len(CLASS))
        noise = chance.choice(["", "}", "{", '"', "(", ";", "```", "é", "/*", "class X"])
        damaged = CLASS[:start] + noise + CLASS[start + chance.randrange(60) :]
        for test in authored(
            damaged[: chance.randrange(start, len(damaged) + 1)], cut_off=chance.random() < 0.5
        ):
            assert not syntax.parse(test.source).has_error, damaged
            assert (len(test.junit_class.tests), len(test.key)) == (1, 12)


@pytest.mark.parametrize(
    ("body", "is_real"),
    [
        ("assertEquals(1, f());", True),
        ("assertThat(f()).isNotNull().hasSize(1);", True),
        ("assertThrows(NumberFormatException.class, () -> f());", True),
        ("try { f(); fail(); } catch (IOException expected) {}", True),
        ("verify(mailer).send();", True),
        ("f();", False),
        ("assertNotNull(f());", False),
        ("assertThat(f()).isNotNull();", False),
        ("assertEquals(f(), f());", False),
        ("assertThrows(Exception.class, () -> f());", False),
    ],
)
def test_a_real_check(body, is_real):
    assert checks.has_real_check(syntax.parse(f"void a() {{ {body} }}")) is is_real


@pytest.mark.parametrize(
    ("code", "asked", "about"),
    [
        ("Cart c = new Cart(); c.add(1); assertEquals(2, c.size());", ADD, ADD),
        ("Cart c = new Cart(); c.add(1); assertEquals(2, c.size());", SIZE, SIZE),
        ("Cart c = new Cart(); c.add(1); assertEquals(2, c.size());", TAX, ADD),
        ("Cart c = new Cart(); c.add(1); assertEquals(2, Cart.tax(1));", ADD, TAX),
        ("int due = Cart.tax(1); assertEquals(2, due);", ADD, TAX),
        ("assertEquals(2, new Cart().size());", ADD, SIZE),
    ],
)
def test_a_failed_check_is_about_the_method_that_made_its_value(code, asked, about):
    assert subject_of([f"{each};" for each in code.split(";")[:-1]], CART, asked) == about
