"""The names and the lines of our own tests. No JVM runs here."""

import pytest

from pytest_llmgen._java.rescue.mend import mend
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import describe
from pytest_llmgen._java.write.naming import name_for
from pytest_llmgen._java.write.wrapping import line_length, wrapped

NEW, OF, _, ADD = describe(
    "", "class V { V(int a) {} static V of(int a, int b) {} static V of(String s) {} void add(int n) {} }"
).methods


@pytest.mark.parametrize(
    ("method", "code", "names"),
    [
        (
            OF,
            "assertEquals(-2.5, V.of(3, -1));",
            ["ofReturnsMinus2Point5", "ofReturnsMinus2Point5For3AndMinus1"],
        ),
        (OF, 'assertEquals(List.of(1, 2), V.of(0, ""));', ["ofFor0AndEmpty", "ofWithInt", "ofFor0AndEmpty2"]),
        (
            OF,
            "assertEquals(Kind.PAY_LATER, V.of(1L, 2));",
            ["ofReturnsPayLater", "ofReturnsPayLaterFor1And2"],
        ),
        (
            OF,
            "V result = V.of(3, 5); assertEquals(3, result.getMajor()); assertEquals(5, result.getMinor());",
            ["ofReturnsV", "ofReturnsVFor3And5"],
        ),
        (OF, "assertThrows(Odd.class, () -> V.of(null, 1));", ["ofThrowsOdd", "ofThrowsOddForNullAnd1"]),
        (NEW, "assertEquals(5, new V(5).getMajor());", ["constructorSetsMajor", "constructorSetsMajorFor5"]),
        (
            ADD,
            "V v = new V(1); v.add(2); assertEquals(1, v.count()); assertTrue(v.isOdd());",
            ["addSetsCountAndOdd", "addSetsCountAndOddFor2", "addSetsCountAndOdd2"],
        ),
    ],
)
def test_a_name_says_the_outcome_and_then_the_input(method, code, names):
    (case,) = mend(code, method, []).cases
    assert [name_for(case, names[:count]) for count in range(len(names))] == names


@pytest.mark.parametrize("width", [50, 60, 72])
@pytest.mark.parametrize(
    "code",
    [
        'assertEquals("a, (b) = c", Fares.receipt(new Ride(Bike.CARGO, 3), new Member(2), \',\', "ana"));',
        "assertThrows(IllegalArgumentException.class, () -> Fares.fare(new int[] {1, 2, 3}, (short) 7));",
        "Map<String, List<Integer>> result = Index.of(Arrays.asList(1, 2), Locale.US, Duration.ZERO);",
    ],
)
def test_a_wrapped_statement_fits_and_means_the_same(code, width):
    result = wrapped(code, width)
    assert max(map(len, result.split("\n"))) <= width
    assert syntax.tokens(syntax.parse(result)) == syntax.tokens(syntax.parse(code))


def test_a_line_is_broken_between_the_outermost_arguments():
    assert wrapped('assertEquals(54, fare(ride("cargo", 3), plan));', 40).split("\n") == [
        "assertEquals(54,",
        '        fare(ride("cargo", 3), plan));',
    ]


@pytest.mark.parametrize(
    ("name", "text", "length"),
    [
        (".editorconfig", "\ufeff[*]\r\nmax_line_length = 90\r\n[*.md]\r\nmax_line_length = 70", 90),
        (".editorconfig", "[*]\nmax_line_length=90\n[*.{kt,java}]\nmax_line_length=120\n", 120),
        (".editorconfig", "[*]\nmax_line_length = off\n", 100),
        ("checkstyle.xml", '<module name="LineLength">\n<property name="max" value="110"/></module>', 110),
        ("checkstyle.xml", '<module name="LineLength"/>', 80),
        ("checkstyle.xml", '<!-- <module name="LineLength"/> -->', 100),
    ],
)
def test_the_projects_line_length(tmp_path, name, text, length):
    (tmp_path / name).write_bytes(text.encode())
    assert line_length(tmp_path, tmp_path / "core") == length
