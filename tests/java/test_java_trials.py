"""Contexts, repair and confinement, on one project in one pair of JVMs."""

import re
import threading
from dataclasses import replace

import pytest
from java.debian import JUNIT_5, MOCKITO, PARAMETERS, jars
from java.open_project import opened
from support.project import Project

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._engine.context import Contexts
from pytest_llmgen._engine.language import Choice
from pytest_llmgen._engine.planning import request_for
from pytest_llmgen._engine.selection import select
from pytest_llmgen._llm.prompts import Prompter

SOURCES = {
    "src/main/java/shop/base/Counter.java": """
        package shop.base;

        public class Counter<T> {
            protected long seen;

            public T same(T value) { return value; }
        }
    """,
    "src/main/java/shop/Mailer.java": "package shop; public interface Mailer { void send(String text); }",
    "src/main/java/shop/Tally.java": """
        package shop;

        public class Tally {
            private int count, sum;

            public void add(int number) { sum = count++ == 0 ? number : sum + number; }

            public int count() { return count; }

            public int sum() { return sum; }
        }
    """,
    "src/main/java/shop/Box.java": """
        package shop;

        import java.util.*;

        public class Box<T> {
            public final int width, height, depth;
            private final List<T> items = new ArrayList<>();

            public Box(int width, int height, int depth) {
                this.width = width;
                this.height = height;
                this.depth = depth;
            }

            public void put(T item) { items.add(item); }

            public void list(Appendable out) throws java.io.IOException { out.append("in it: " + items); }

            public static boolean isBlank(String label) { return "".equals(label); }

            public static int least(int... sizes) { return Arrays.stream(sizes).min().orElse(0); }

            public static double third(double kilos) { return kilos / 3; }

            public static int pages(long bytes) { return bytes >> 12 == 1 ? 1 : 2; }

            @Override
            public boolean equals(Object other) { return other instanceof Box<?> box && box.width == width; }

            @Override
            public int hashCode() { return width; }
        }
    """,
    "src/main/java/shop/Order.java": """
        package shop;

        public class Order {
            private String buyer;
            private boolean gift;

            private Order() {}

            public static Builder builder() { return new Builder(); }

            public String getBuyer() { return buyer; }

            public boolean isGift() { return gift; }

            @Deprecated
            public String buyer() { return buyer; }

            public static class Builder {
                private final Order order = new Order();

                public Builder gift(boolean gift) { order.gift = gift; return this; }

                public Order build() { return order; }
            }
        }
    """,
    "src/main/java/shop/Till.java": """
        package shop;

        import static java.lang.Math.max;

        import java.math.BigDecimal;
        import java.util.*;

        public class Till extends shop.base.Counter<String> {
            static final double FLOOR = 0.5;
            static int opened;
            private final List<String> items = new ArrayList<>();

            public record Line(String name, int count) {
                int doubled() { return 2 * count; }
            }

            public static Till empty() { return new Till(); }

            public double weigh(double kilos, Line line) {
                seen++;
                items.add(same(line.name()));
                return max(kilos, FLOOR) + max(line.doubled(), 1);
            }

            public void add(String item) { items.add(item); }

            public boolean isFull() { return items.size() > 1; }

            public List<String> getItems() { return items; }

            /** Rounds up to the next even number. {@code even(3)} returns {@code 4}. */
            public static int even(int number) { return number - number % 2; }

            public static int share(int total, int people) {
                if (people < 0) {
                    throw new IllegalArgumentException("negative");
                }
                if (total == 4711) {
                    return -1;
                }
                return total / people;
            }

            public static int length(String text) { return text.length(); }

            public static int parse(String text, int people) {
                if (text.isEmpty()) {
                    return 0;
                }
                return Integer.parseInt(text) / people;
            }

            public static int digits(int number) {
                int count = 0;
                while (number > 0) {
                    number = number / 10;
                    count++;
                }
                return count;
            }

            public static BigDecimal price(long cents) { return BigDecimal.valueOf(cents, 2); }

            public static Line line(String name) { return new Line(name, 1); }

            public static void greet(Mailer mailer) { mailer.send("hello"); }

            public static int open() { return ++opened; }

            public static int year() { return java.time.LocalDate.now().getYear(); }

            public static String describe(Object it) { return "it is " + it; }

            public static int act(Runnable action) { action.run(); return 1; }
        }
    """,
    "src/test/java/shop/TillTest.java": """
        package shop;

        class TillTest {
            @org.junit.jupiter.api.Test
            void shares() { Till.share(4, 2); }

            @org.junit.jupiter.api.Test
            void isNew() { org.junit.jupiter.api.Assertions.assertFalse(Till.class.isEnum()); }
        }
    """,
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    root = tmp_path_factory.mktemp("a shop")
    Project(root).write(SOURCES)
    with opened(root, jars(*JUNIT_5, *MOCKITO, *PARAMETERS, "hamcrest"), "Till") as shop:
        yield shop


def test_gaps_are_what_the_projects_tests_leave(shop):
    context = shop.context("share")
    assert 'throw new IllegalArgumentException("negative");  // not run' in context
    assert "if (people < 0) {  // a branch here is not run" in context
    assert "return total / people;\n" in context
    assert {"shop:Till.share", "shop:Till.even"} & shop.survey.never_run == {"shop:Till.even"}


def test_context_resolves_overloads_inheritance_static_imports_and_nested_types(shop):
    lines = shop.context("weigh").split("\n")
    for expected in (
        "- double java.lang.Math.max(double, double)",
        "- int java.lang.Math.max(int, int)",
        "- boolean java.util.List.add(E)",
        "- T shop.base.Counter.same(T)",
        "- int shop.Till.Line.doubled()",
        "- long Counter.seen",
        "- List<String> Till.items",
        "- double Till.FLOOR = 0.5",
        "class Till: new Till(); Till.empty()",
        "record Till.Line: new Till.Line(String name, int count)",
    ):
        assert expected in lines
    assert not any("share(" in line for line in lines)


def test_context_names_what_a_test_can_call_and_shows_a_test_of_the_project(shop):
    context = shop.context("line")
    assert "Till.Line has: doubled name count\n" in context
    assert {"isFull", "same"} <= set(re.search("Till has: (.*)", context)[1].split())
    assert "void isNew()" in context
    assert "isGift; and deprecated, so not to be called: buyer\n" in shop.context("Order.isGift")


@pytest.mark.parametrize(("style", "part"), [("analysis", "Till has:"), ("file", "static int opened;")])
def test_a_request_about_neighbours_says_what_they_share_once(shop, monkeypatch, style, part):
    project = shop.codebase.project
    monkeypatch.setattr(project, "settings", replace(project.settings, context=style))
    wanted = [(shop.targets[name], ()) for name in ("add", "isFull")]
    request = request_for(Contexts(shop.language), Prompter(project.settings, small=False), wanted)
    prompt = request.messages[-1].content
    assert (prompt.count(part), prompt.count("Test Till.")) == (1, 2)


@pytest.mark.parametrize(
    ("name", "code", "kept"),
    [
        ("length", 'assertEquals(2, Till.length("ab"));', ['assertEquals(2, Till.length("ab"));']),
        ("length", 'assertEquals(9, length("ab"));', ['assertEquals(2, Till.length("ab")); // observed']),
        (
            "length",
            'String s = Till.length("ab"); assertTrue(s > 1);',
            ['int s = Till.length("ab");', "assertTrue(s > 1);"],
        ),
        (
            "price",
            "Till.price(12345678901);",
            ['assertEquals(new BigDecimal("123456789.01"), Till.price(12345678901L)); // observed'],
        ),
        (
            "share",
            "Till.share(1, -1);",
            ["assertThrows(IllegalArgumentException.class, () -> Till.share(1, -1)); // observed"],
        ),
        (
            "share",
            "assertThrows(Exception.class, () -> Till.share(1, -1));",
            ["assertThrows(IllegalArgumentException.class, () -> Till.share(1, -1)); // observed"],
        ),
        (
            "share",
            "var e = assertThrows(IllegalArgumentException.class, () -> Till.share(1, -1));"
            'assertEquals("negative", e.getMessage());',
            [
                "IllegalArgumentException error = "
                "assertThrows(IllegalArgumentException.class, () -> Till.share(1, -1));",
                'assertEquals("negative", error.getMessage());',
            ],
        ),
        (
            "add",
            'Till till = new Till(); till.add("tea");',
            [
                "Till till = new Till();",
                'till.add("tea");',
                'assertEquals(List.of("tea"), till.getItems()); // observed',
            ],
        ),
        (
            "line",
            'Till.line("tea");',
            [
                'Till.Line result = Till.line("tea");',
                'assertEquals("tea", result.name()); // observed',
                "assertEquals(1, result.count()); // observed",
            ],
        ),
        (
            "greet",
            'Mailer mailer = mock(Mailer.class); Till.greet(mailer); verify(mailer).send("hello");',
            ["Mailer mailer = mock(Mailer.class);", "Till.greet(mailer);", 'verify(mailer).send("hello");'],
        ),
        (
            "greet",
            "Mailer mailer = mock(Mailer.class); Till.greet(mailer);",
            [
                "Mailer mailer = mock(Mailer.class);",
                "Till.greet(mailer);",
                'verify(mailer).send("hello"); // observed',
            ],
        ),
    ],
)
def test_repair(shop, name, code, kept):
    assert shop.bodies(name, code) == [kept]


def test_an_overruled_prediction_is_told(shop):
    (told,) = shop.reply(
        "share", "assertThrows(ArithmeticException.class, () -> Till.share(4711, 0));"
    ).overruled
    assert (told.expected, told.got, told.reversed) == ("ArithmeticException", "no exception", True)


def test_a_test_that_does_not_compile_costs_no_neighbour(shop):
    results = shop.reply(
        "length",
        """@Test void wrong() { assertEquals(1, Till.lenght("a")); }
        @Test void foreign() { assertEquals(1, Till.length(org.apache.commons.Text.of("a"))); }
        @Test void right() { assertEquals(1, Till.length("a")); }""",
    )
    assert [test.payload.name for test in results.tests] == ["right"]
    assert "symbol: method lenght(java.lang.String)" in results.rejected[0].detail
    assert results.rejected[1].reason is Rejection.UNAVAILABLE_IMPORT


@pytest.mark.parametrize(
    ("name", "code", "kind"),
    [
        ("even", '// docs: "Rounds up to the next even number"\nassertEquals(6, Till.even(5));', "statement"),
        ("share", "Till.share(1, 0);", "crash"),
    ],
)
def test_a_finding_is_never_recorded(shop, name, code, kind):
    results = shop.reply(name, code)
    assert ([finding.kind for finding in results.findings], results.tests) == ([kind], ())


def test_an_invented_quote_is_no_finding(shop):
    results = shop.reply("even", '// docs: "Always returns six exactly"\nassertEquals(6, Till.even(5));')
    assert (results.findings, len(results.tests)) == ((), 1)


def test_a_contradicted_example_is_a_finding(shop):
    results = shop.language.from_docs(shop.targets["even"])
    assert [finding.message for finding in results.findings] == [
        "the docs have an example, but `Till.even(3)` gives 2, not 4"
    ]
    assert not results.tests


FINE = "assertEquals(2, Till.price(5).scale());"


@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [
        ("length", "Till.length(null);", Rejection.ACCIDENTAL_ERROR),
        ("length", 'Till.length("a"); assertEquals(2, Math.abs(-2));', Rejection.ADDS_NOTHING),
        ("share", "Till.share(6, 3);", Rejection.ADDS_NOTHING),
        ("open", "Till.open();", Rejection.LEAKS),
        ("year", "Till.year();", Rejection.OUTSIDE),
        ("describe", "Till.describe(new Object());", Rejection.NO_ASSERTION),
        ("act", "Till.act(() -> System.exit(0));", Rejection.EXIT),
        ("act", "Till.act(() -> { while (true) {} });", Rejection.TIMEOUT),
        ("act", "Till.act(() -> Arrays.fill(new long[100_000_000], 1));", Rejection.MEMORY),
        ("act", 'Till.act(() -> new File("src/main/java/shop/Till.java").delete());', Rejection.WRITE),
        (
            "act",
            'Till.act(() -> { try { new ProcessBuilder("true").start(); } catch (Exception e) {} });',
            Rejection.SUBPROCESS,
        ),
        (
            "act",
            "Till.act(() -> { try { new ServerSocket(0, 1, InetAddress.getLoopbackAddress()); } "
            "catch (Exception e) {} });",
            Rejection.NETWORK,
        ),
        ("act", "Till.act(() -> new Scanner(System.in).hasNext());", Rejection.STDIN),
        ("act", 'Till.act(() -> System.setProperty("shop", "open"));', Rejection.LEAKS),
    ],
)
def test_a_bad_candidate_costs_only_itself(shop, name, code, reason):
    results = shop.reply(name, f"@Test void test() {{ {code} }}\n@Test void fine() {{ {FINE} }}")
    assert [each.reason for each in results.rejected] == [reason]
    assert [test.payload.name for test in results.tests if test.authored] == ["fine"]
    assert (shop.root / "src/main/java/shop/Till.java").exists()


def test_exploring_finds_the_constant_that_guards_a_branch(shop):
    target = shop.targets["share"]
    starting_points = shop.reply("share", "Till.share(6, 3);").starting_points
    tests = shop.language.explore(target, starting_points, target.goals, target.goals).tests
    assert target.goals <= {goal for test in tests for goal in test.goals}
    assert any("assertEquals(-1, Till.share(4711, 3));" in test.code for test in tests)


def test_exploring_tries_the_power_of_two_of_a_shift(shop):
    target = shop.targets["Box.pages"]
    starting_points = shop.reply("Box.pages", "Box.pages(3L);").starting_points
    tests = shop.language.explore(target, starting_points, target.goals, target.goals).tests
    assert "assertEquals(1, Box.pages(4096L));" in [test.payload.body for test in tests]


@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("Box.isBlank", ['assertFalse(Box.isBlank("abc"));', 'assertTrue(Box.isBlank(""));']),
        ("Box.least", ["assertEquals(3, Box.least(5, 3, 8));"]),
        ("Box.third", ["assertEquals(0.833333333, Box.third(2.5), 1e-9);"]),
        ("Box.new", ["assertEquals(3, result.width);", "assertEquals(8, result.depth);"]),
        ("Box.list", ['box.put("abc");', 'assertEquals("in it: [abc]", out.toString());']),
        ("Box.equals", ["assertTrue(box.equals(new Box<>(3, 5, 8)));", 'assertFalse(box.equals("abc"));']),
        ("Order.Builder.gift", ["assertTrue(builder.gift(true).build().isGift());"]),
        ("Order.getBuyer", ["Order order = Order.builder().build();"]),
    ],
)
def test_seeds_write_what_a_person_would(shop, name, checks):
    chosen = select(shop.language.from_signature(shop.targets[name]).tests)
    lines = [line for choice in chosen for line in choice.test.payload.body.split("\n")]
    assert [check for check in checks if check not in lines] == [], lines


def test_seeds_record_no_hash_code(shop):
    assert shop.language.from_signature(shop.targets["Box.hashCode"]).tests == ()


@pytest.mark.parametrize(
    ("name", "call", "kept"),
    [
        ("Box.new", "new Box<String>(3, 3, 3);", "new Box<String>(3, 4, 5)"),
        ("share", "Till.share(-1, -1);", "Till.share(-1, -2)"),
    ],
)
def test_equal_inputs_are_made_distinct(shop, name, call, kept):
    (choice,) = select(shop.reply(name, call).tests)
    assert kept in shop.language.trim(choice).test.code


def test_seeds_fill_an_object_and_watch_a_mock(shop):
    greeting, *_ = shop.language.from_signature(shop.targets["greet"]).tests
    assert 'verify(mailer).send("hello"); // observed' in greeting.code
    tests = shop.language.from_signature(shop.targets["isFull"]).tests
    assert any(
        'till.add("abc");' in test.code and "assertTrue(till.isFull());" in test.code for test in tests
    )


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("share", "void testShare() {\n    Till.share("),
        ("add", "    Till till = new Till();\n    till.add("),
        ("getItems", "    Till till = new Till();\n    till"),
    ],
)
def test_a_reply_is_started_up_to_the_first_choice(shop, name, ending):
    assert shop.language.context_for(shop.targets[name], (), 900).reply_start.endswith(ending)


def test_a_run_of_calls_is_cut_where_its_duty_is_done(shop):
    calls = 'Till till = new Till(); till.isFull(); till.add("a"); till.isFull(); till.isFull();'
    (test,) = shop.reply("isFull", calls).tests
    kept_for = frozenset(goal for goal in test.goals & shop.targets["isFull"].goals if ">" not in goal)
    trimmed = shop.language.trim(Choice(test, kept_for)).test
    assert (trimmed.key, trimmed.payload.body) == (
        test.key,
        "Till till = new Till();\nassertFalse(till.isFull());",
    )


def test_needless_calls_go_and_every_changed_accessor_stays(shop, monkeypatch):
    calls = " ".join(f"tally.add({number});" for number in (5, 3, 8, 1))
    [test] = shop.reply("Tally.add", f"Tally tally = new Tally(); {calls}").tests
    # The engine trims after it has hurried the search.
    monkeypatch.setattr(shop.language, "_hurried", threading.Event())
    shop.language.hurry()
    trimmed = shop.language.trim(Choice(test, test.goals))
    assert [line.strip() for line in trimmed.test.code.split("\n")[3:-1]] == [
        "tally.add(5);",
        "tally.add(3);",
        "assertEquals(2, tally.count()); // observed",
        "assertEquals(8, tally.sum()); // observed",
    ]


def test_helpers_and_imports_that_clash_share_a_file(shop):
    replies = (
        (
            "length",
            "import java.util.Date; @Test void a() { assertEquals(1, Till.length(text(new Date(0)))); }",
            '"a"',
        ),
        (
            "describe",
            "import java.sql.Date; @Test void a() { "
            'assertEquals("it is b", Till.describe(text(new Date(0)))); }',
            '"b"',
        ),
    )
    tests = [
        test
        for name, code, value in replies
        for test in shop.reply(
            name, code.replace("; @", ";\n@") + f"\nString text(Date d) {{ return {value}; }}", started=True
        ).tests
    ]
    rendering = shop.language.render(select(tests))
    assert [test.nodeid.rpartition("::")[2] for test in rendering.tests] == ["a", "a2"]
    assert shop.language.verify(rendering) == {}
    ((path, content),) = rendering.files.items()
    broken = replace(rendering, files={path: content.replace(b'"it is b"', b'"it is c"')})
    assert list(shop.language.verify(broken)) == [rendering.tests[1].nodeid]


def test_only_a_method_that_is_nowhere_is_gone(shop):
    assert shop.language.is_gone("shop:Till.close")
    assert not shop.language.is_gone("shop:Till.add#int")


AUTHORS_CLASS = """\
class TillTest {
    @Mock
    private Mailer mailer;
    private Till till;

    @BeforeEach
    void openTheTill() {
        MockitoAnnotations.initMocks(this);
        till = Till.empty();
    }

    /** Two is the limit. */
    @Test
    @DisplayName("a till is full with two items")
    void isFullWithTwo() {
        fill(2); // no more
        assertTrue(till.isFull(), "two items");
    }

    @Test
    void greetsByMail() {
        Till.greet(mailer);
        verify(mailer).send("hello");
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({"tea, 3", "milk, 4"})
    void measuresNames(String name, int letters) {
        Assertions.assertEquals(letters, length(name));
    }

    @Nested
    class Prices {
        @Test
        void haveTwoDecimals() {
            assertThat(Till.price(250).toString(), is("2.50"));
        }
    }

    private void fill(int count) {
        IntStream.range(0, count).forEach(number -> till.add("tea"));
    }
}"""


def test_an_authors_class_is_written_as_it_came_and_ours_go_beside_it(shop):
    imports = "import static org.hamcrest.MatcherAssert.*;\nimport org.mockito.*;"
    results = shop.reply("isFull", f"{imports}\n{AUTHORS_CLASS}")
    assert ([test.authored for test in results.tests], results.rejected) == ([True] * 4, ())
    ours = shop.reply("line", 'Till.line("tea");').tests
    choices = [shop.language.trim(choice) for choice in select([*results.tests, *ours])]
    rendering = shop.language.render(choices)
    assert shop.language.verify(rendering) == {}
    files = {path.name: content.decode() for path, content in rendering.files.items()}
    lines = AUTHORS_CLASS.replace("TillTest", "TillGeneratedTest").split("\n")
    assert sorted(files["TillGeneratedTest.java"].split("\n")[-len(lines) - 1 : -1]) == sorted(lines)
    assert "@BeforeEach" not in files["TillGenerated2Test.java"]


def test_an_error_that_the_author_expects_may_come_from_the_jdk(shop):
    test = '@Test\nvoid needsSomeone() { assertThrows(ArithmeticException.class, () -> Till.parse("7", 0)); }'
    results = shop.reply("parse", test)
    assert ([each.code for each in results.tests], results.findings) == ([test], ())


def test_a_test_that_quotes_the_docs_is_kept_for_that(shop):
    code = '@Test void a() {\n// docs: "Rounds up to the next even number"\nassertEquals(4, Till.even(4)); }'
    (test,) = shop.reply("even", code).tests
    assert test.quotes == {"shop:Till.even rounds up to the next even number"}


@pytest.mark.parametrize(
    ("body", "name", "observed"),
    [
        ('String s = Till.length("ab"); assertEquals(2, s);', "countsLetters", False),
        ('assertEquals(3, Till.length("ab"));', "", True),
        ('assertEquals(2, Till.length("ab")); assertNotEquals(1, Till.length("a"));', "", True),
        ('assertEquals(2, Till.length("ab")); assertEquals(1, Till.lenght("a"));', "", True),
        ('assertNotNull(Till.length("ab"));', "", True),
    ],
)
def test_a_mended_test_keeps_its_name_only_with_all_its_checks(shop, body, name, observed):
    (test,) = shop.reply("length", f"@Test void countsLetters() {{ {body} }}").tests
    assert (test.authored, test.payload.name, test.observed) == (False, name, observed)
    assert [each for each in shop.language.without_observed(test).tests if each.observed] == []


@pytest.mark.parametrize(
    ("test", "about", "expected", "got"),
    [
        ('@Test void a() { assertEquals(3, Till.length("ab")); }', "length", "3", "2"),
        ('@Test void a() { assertSame(3, Till.length("ab")); }', "length", "3", "2"),
        (
            "@Test void a() { int n = Till.share(1, -1); assertEquals(0, n); }",
            "share",
            "no exception",
            "Illegal",
        ),
        ("@Test void a() { assertEquals(0, Till.length(null)); }", "length", "0", "NullPointerException"),
        (
            "@Test void a() {"
            " var e = assertThrows(IllegalArgumentException.class, () -> Till.share(1, -1));"
            ' assertEquals("too few", e.getMessage()); }',
            "share",
            'the message "too few"',
            '"negative"',
        ),
        (
            '@ParameterizedTest @MethodSource("all") void a(String s) { assertEquals(9, Till.length(s)); }\n'
            'static List<String> all() { return List.of("ab"); }',
            "length",
            "9",
            "2",
        ),
    ],
)
def test_every_contradicted_expectation_is_told_with_its_test(shop, test, about, expected, got):
    results = shop.reply("price", test)
    (told,) = results.overruled
    assert (told.target, told.expected, told.got[: len(got)]) == (f"shop:Till.{about}", expected, got)
    assert test.partition("\n")[0] in told.reproduction
    assert [each for each in results.tests if not each.observed] == []


def test_a_wrong_result_casts_suspicion_on_what_else_ran(shop):
    code = '@Test void a() { Till till = new Till(); till.add("tea"); assertTrue(till.isFull()); }'
    (told,) = shop.reply("isFull", code).overruled
    assert (told.target, told.suspects) == ("shop:Till.isFull", ("shop:Till.add",))


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        ('@BeforeEach void start() { new File("notes.txt").delete(); }', Rejection.WRITE),
        (
            '@AfterEach void end() { assertFalse(new File("dist").exists()); }',
            Rejection.OUTSIDE,
        ),
        ("@BeforeAll static void start() { assertTrue(System.nanoTime() != 0); }", Rejection.OUTSIDE),
        ('@BeforeEach void start() { System.setProperty("shop", "open"); }', Rejection.LEAKS),
        ("@BeforeEach void start() { Till.opened = 7; }", Rejection.LEAKS),
        ("@Spy Till till;", Rejection.PATCHES_TARGET),
        ("@Disabled", Rejection.SKIPPED),
    ],
)
def test_an_authors_set_up_is_watched_too(shop, member, reason):
    results = shop.reply("length", f'{member}\n@Test void counts() {{ assertEquals(1, Till.length("a")); }}')
    assert ([each.reason for each in results.rejected], results.tests) == ([reason], ())


def test_tests_that_pass_alone_but_spoil_what_they_share_are_not_both_written(shop):
    tests = shop.reply(
        "add",
        """static Till till;
        @BeforeAll static void start() { till = new Till(); }
        @Test void holdsTea() { till.add("tea"); assertEquals(List.of("tea"), till.getItems()); }
        @Test void isNotFull() { till.add("tea"); assertFalse(till.isFull()); }""",
    ).tests
    rendering = shop.language.render(select(tests))
    assert (len(rendering.tests), len(shop.language.verify(rendering))) == (2, 1)


@pytest.mark.parametrize(
    "body",
    [
        'int n = Till.length("a"); assertTrue(n == n);',
        'int n = Till.length("a"); assertTrue(n > 0 || n <= 0);',
    ],
)
def test_a_check_that_no_mutant_fails_is_not_kept(shop, body):
    results = shop.reply("length", f"@Test void counts() {{ {body} }}")
    assert ([each.reason for each in results.rejected], results.tests) == ([Rejection.CANNOT_FAIL], ())


def test_a_mutant_that_loops_for_ever_is_killed_without_a_new_jvm(shop, monkeypatch):
    monkeypatch.setattr("pytest_llmgen._java.prove.runner.Runner.close", pytest.fail)
    (test,) = shop.reply("digits", "@Test void hasThree() { assertEquals(3, Till.digits(100)); }").tests
    assert test.kills == shop.language.mutants(shop.targets["digits"])
