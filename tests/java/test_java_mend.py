"""From a reply to single tests. No JVM runs here."""

import random

import pytest

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._java.rescue.mend import mend
from pytest_llmgen._java.source.index import describe

(HALF,) = describe("", "package p; class M { static int half(int n) { return n / 2; } }").methods
TEST = "@Test\nvoid halvesFour() {\n    assertEquals(2, M.half(4));\n}"
WHOLE_CLASS = """
package wrong;
import org.junit.jupiter.api.*;
@ExtendWith(MockitoExtension.class)
public class WrongName {
    @Mock private Store store;
    @InjectMocks private Shop shop;
    private int price;
    private String unused = "x";

    @BeforeEach
    void prepare() { this.price = 4; }

    @Test
    public void halvesThePrice() {
        Mockito.when(store.price()).thenReturn(price);
        Assertions.assertEquals(2, twice(shop.half()), "half");
    }

    private int twice(int n) { return 2 * n; }
    private int never() { return 0; }
}
class M { static int half(int n) { return 0; } }
"""


def bodies(reply, **options):
    return [case.body for case in mend(reply, HALF, ["M"], **options).cases]


@pytest.mark.parametrize(
    "reply",
    [
        TEST,
        f"Here it is (at last):\n```java\n{TEST}\n```\nThat's all; enjoy (really).",
        f"```\nimport a.B;\nclass Any {{\n{TEST}\n}}\n```",
        f"<think>assertEquals(3, M.half(4));</think>\n{TEST}\n}}\n}}\n```",
        f"class Outer {{ @Nested class Inner {{ {TEST} }} }}",
        TEST.replace("\n", "\r\n"),
        "assertEquals(M.half(4), 2);",
        'assertEquals("half of 4", 2, M.half(4));',
        "assertThat(M.half(4)).isEqualTo(2);",
        "try { assertEquals(2, M.half(4)); } catch (Exception e) { e.printStackTrace(); }",
    ],
)
def test_any_shape_gives_the_same_test(reply):
    assert bodies(reply) == ["assertEquals(2, M.half(4));"]


def test_fields_and_set_up_move_into_the_test():
    (case,) = mend(WHOLE_CLASS, HALF, ["M"]).cases
    assert case.body.split("\n") == [
        "Store store = mock(Store.class);",
        "Shop shop = new Shop(store);",
        "int price = 4;",
        "when(store.price()).thenReturn(price);",
        "assertEquals(2, twice(shop.half()));",
    ]
    assert (case.name, [name for name, _ in case.helpers]) == ("halvesThePrice", ["twice"])


def test_a_started_reply_falls_into_its_calls():
    reply = """```java
@Test
void testHalf() {
    M.half(4);
    int result = M.half(5);
    System.out.println(result);
    int n = 6;
    result = M.half(n);
    System.out.println("got " + M.half(4));
    for (int each : new int[] {7, 8}) { M.half(each); }
    M.half(1"""
    assert sorted(bodies(reply, cut_off=True)) == [
        "M.half(4);",
        "M.half(5);",
        "int each = 7;\nM.half(each);",
        "int each = 8;\nM.half(each);",
        "int n = 6;\nM.half(n);",
    ]


@pytest.mark.parametrize(
    "test",
    [
        "@Test void a() { assertThrows(Odd.class, () -> M.half(3)); }",
        "@Test void a() { assertThrows(Odd.class, () -> { M.half(3); }); }",
        "@Test(expected = Odd.class) public void a() { M.half(3); }",
        '@Test void a() { try { M.half(3); fail("no"); } catch (Odd e) {} }',
    ],
)
def test_each_way_to_expect_an_exception(test):
    (case,) = mend(test, HALF, ["M"]).cases
    assert [(step.kind, step.subject, step.expected) for step in case.steps] == [
        ("throws", "M.half(3)", "Odd")
    ]


def test_an_exact_exception_is_not_widened_to_its_subclasses():
    check = "assertThrowsExactly(Odd.class, () -> M.half(3));"
    assert bodies(check) == [check]


def test_a_parameterized_test_gives_a_test_for_each_row():
    reply = (
        '@ParameterizedTest @CsvSource({"4, 2", "6, 3"}) void h(int n, int e) { assertEquals(e, M.half(n)); }'
    )
    assert [body.split("\n")[:2] for body in bodies(reply)] == [
        ["int n = 4;", "int e = 2;"],
        ["int n = 6;", "int e = 3;"],
    ]


def test_a_method_that_does_not_parse_costs_no_neighbour():
    reply = f"@Test void bad() {{ int = ) M.half(; }}\n{TEST}"
    assert "assertEquals(2, M.half(4));" in bodies(reply)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("I cannot help with that.", Rejection.NO_CODE),
        ("@Test void a() { assertTrue(true); }", Rejection.NO_CODE),
        ("@Test void a() { M m = mock(M.class); assertEquals(0, m.half(2)); }", Rejection.PATCHES_TARGET),
        ("@Test void a() { method.setAccessible(true); }", Rejection.PRIVATE),
        ("@Test void a() { Thread.sleep(5); M.half(2); }", Rejection.UNMERGEABLE),
    ],
)
def test_refusals(reply, reason):
    mended = mend(reply, HALF, ["M"])
    assert (mended.cases, [each.reason for each in mended.rejected]) == ((), [reason])


def test_any_damaged_reply_gives_tests_or_a_reason():
    chance = random.Random(3)
    for _ in range(400):
        start = chance.randrange(len(WHOLE_CLASS))
        noise = chance.choice(["", "}", "{", '"', "(", ";", "```", "é", "try {", "for (int a : b)"])
        damaged = WHOLE_CLASS[:start] + noise + WHOLE_CLASS[start + chance.randrange(60) :]
        mended = mend(
            damaged[: chance.randrange(start, len(damaged) + 1)], HALF, ["M"], cut_off=chance.random() < 0.5
        )
        assert mended.cases or mended.rejected
