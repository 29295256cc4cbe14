"""The names and the lines of our own tests. No JVM runs here."""

import pytest

from pytest_llmgen._java.rescue.mend import mend
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import describe
from pytest_llmgen._java.write.files import Draft
from pytest_llmgen._java.write.naming import name_for
from pytest_llmgen._java.write.wrapping import line_length, wrapped

NEW, OF, _, ADD = describe(
    "",
    """class V {
        V(int a) {} static V of(int major, int minor) {} static V of(String s) {} void add(int n) {}
    }""",
).methods


@pytest.mark.parametrize(
    ("method", "code", "names"),
    [
        (OF, "assertEquals(-2, V.of(3, 5));", ["ofReturnsMinus2", "ofWithMinorReturnsMinus2"]),
        (OF, "assertEquals(2.5, V.of(3, -1));", ["ofHandlesNegativeMinor"]),
        (OF, 'assertEquals("", V.of(0, 0));', ["ofReturnsEmptyForZeroMajorAndZeroMinor"]),
        (OF, "assertTrue(V.of(3, 3));", ["ofReturnsTrueForEqualArguments"]),
        (OF, "assertEquals(Kind.PAY_LATER, V.of(1L, 2));", ["ofReturnsPayLater"]),
        (
            OF,
            "V result = V.of(3, 5); assertEquals(3, result.getMajor()); assertEquals(5, result.getMinor());",
            ["ofReturnsV", "ofWithMinorReturnsV", "ofWithIntReturnsV", "ofReturnsVFor3And5"],
        ),
        (OF, "assertThrows(Odd.class, () -> V.of(null, 1));", ["ofThrowsForNullMajor"]),
        (
            ADD,
            "V v = new V(1); assertThrows(Odd.class, () -> v.add(-1)); v.add(0); assertTrue(v.isOdd());",
            ["addThrowsForNegativeInput"],
        ),
        (OF, "assertEquals(3, V.of(3, 5).major);", ["ofReturnsValue"]),
        (OF, "assertThrows(Odd.class, () -> V.of(7, 1));", ["ofThrowsOdd"]),
        (NEW, "assertEquals(5, new V(5).getMajor());", ["constructorSetsMajor", "constructorSetsMajorFor5"]),
        (
            ADD,
            "V v = new V(1); v.add(2); assertEquals(1, v.count()); assertTrue(v.isOdd());",
            ["addSetsCountAndOdd", "addSetsCountAndOddFor2"],
        ),
    ],
)
def test_a_name_says_the_outcome_and_what_is_special_about_the_input(method, code, names):
    (case,) = mend(code, method, []).cases
    assert [name_for(case, names[:count]) for count in range(len(names))] == names


@pytest.mark.parametrize(
    ("other", "ending"),
    [("v", "Itself"), ("new V(1, 2)", "SameValues"), ("new V(1, 3)", "OtherMinor"), ('"v"', "OtherType")],
)
def test_a_test_of_equals_is_named_for_what_it_compares(other, ending):
    methods = describe("", "class V { V(int major, int minor) {} boolean equals(Object it) {} }").methods
    (case,) = mend(f"V v = new V(1, 2); assertFalse(v.equals({other}));", methods[1], []).cases
    assert name_for(case, [], methods) == f"equalsReturnsFalseFor{ending}"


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


def test_a_break_further_in_is_indented_further():
    assert wrapped('assertEquals(54, fare(ride("cargo", 3), monthlyPlan));', 40).split("\n") == [
        "assertEquals(54,",
        '        fare(ride("cargo", 3),',
        "                monthlyPlan));",
    ]


@pytest.mark.parametrize(
    ("name", "text", "length"),
    [
        (".editorconfig", "\ufeff[*]\r\nmax_line_length = 90\r\n[*.md]\r\nmax_line_length = 70", 90),
        (".editorconfig", "[*]\nmax_line_length=90\n[*.{kt,java}]\nmax_line_length=120\n", 120),
        (".editorconfig", "[*]\nmax_line_length = off\n", 100),
        ("checkstyle.xml", '<module name="LineLength">\n<property name="max" value="110"/></module>', 110),
        ("checkstyle.xml", '<module name="LineLength"/>', 80),
        ("pom.xml", '<checkstyleRules><module name="LineLength"/></checkstyleRules>', 80),
        ("pom.xml", "<configLocation>${basedir}/site/rules.xml</configLocation>", 160),
        ("pom.xml", "<configLocation>gone.xml</configLocation>", 100),
        ("checkstyle.xml", '<!-- <module name="LineLength"/> -->', 100),
    ],
)
def test_the_projects_line_length(tmp_path, name, text, length):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/rules.xml").write_text(
        '<module name="LineLength"><property name="max" value="160"/></module>'
    )
    (tmp_path / name).write_bytes(text.encode())
    assert line_length(tmp_path, tmp_path / "core") == length


@pytest.mark.parametrize(
    ("head", "unit", "notice"),
    [
        (
            "/*\n * Licensed under the MIT licence.\n */\n\n",
            "  ",
            "/*\n * Licensed under the MIT licence.\n */\n",
        ),
        ("// Copyright 2020\n// Acme\n", "\t", "// Copyright 2020\n// Acme\n"),
        ("/* Versions. */\n", "    ", ""),
        ("/* Copyright 2020. Generated code, do not edit. */\n", "    ", ""),
    ],
)
def test_a_new_file_has_the_licence_and_indentation_of_its_subject(tmp_path, head, unit, notice):
    subject = f"{head}package p;\nclass V {{\n{unit}void add() {{}}\n}}"
    draft = Draft(tmp_path / "VGeneratedTest.java", describe("", subject).methods[0], subject)
    draft.add_members(["void a() {\n    f();\n}"], [], public=False)
    assert draft.source.startswith(f"{notice}package p;")
    assert f"\n{unit}void a() {{\n{unit * 2}f();\n{unit}}}\n" in draft.source
