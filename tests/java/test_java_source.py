"""Reading Java, and choosing methods. No JVM runs here."""

import random

import javalang
import pytest
from java.debian import EXAMPLE

from pytest_llmgen._core.errors import SettingsError, StorageError
from pytest_llmgen._engine.codebase import Changes
from pytest_llmgen._java.explore.seeds import documented
from pytest_llmgen._java.source.index import JavaIndex, describe
from pytest_llmgen._java.source.layout import find_layout
from pytest_llmgen._java.source.selecting import left_out, selected
from pytest_llmgen._java.write import files

CART = """package com.acme;

public class Cart<T> {
    /** Adds it. */
    public void add(int count, String name) { log("é"); }

    public void add(final java.util.List<T> all, @Nullable Object @Nullable ... rest) {}

    private void log(String text) {}

    private void orphan() {}

    static class Line {
        Line(int sizes[]) {}
    }
}
"""


def index_of(folder, content):
    (folder / "Cart.java").write_bytes(content)
    return JavaIndex(folder, [folder])


def test_modern_syntax_is_read():
    index = JavaIndex(EXAMPLE, [EXAMPLE / "src/main/java"])
    assert not index.problems
    assert sorted(name.partition(":")[2] for name in index.methods) == [
        *(
            "Checkout.finish",
            "Checkout.new",
            "Fares.euros",
            "Fares.fare",
            "Fares.new",
            "Fares.rate",
            "Ride.new",
        )
    ]
    assert index.methods["org.example.bikeshare:Ride.new"].parameters == (
        ("Bike", "bike"),
        ("int", "minutes"),
    )


def test_overloads_have_names_that_fit_a_header_and_a_glob():
    assert [method.name for method in describe("", CART).methods] == [
        "com.acme:Cart.add#int-String",
        "com.acme:Cart.add#java.util.List-ObjectArray",
        "com.acme:Cart.log",
        "com.acme:Cart.orphan",
        "com.acme:Cart.Line.new",
    ]


@pytest.mark.parametrize("saved", [CART.replace("\n", "\r\n").encode(), CART.encode("utf-8-sig")])
def test_windows_files_read_like_clean_ones(tmp_path, saved):
    assert index_of(tmp_path, saved).methods == index_of(tmp_path, CART.encode()).methods


def test_a_broken_file_is_reported(tmp_path):
    index = index_of(tmp_path, b"class Cart { void f( }")
    assert [(problem.path, problem.message) for problem in index.problems] == [
        ("Cart.java", "it cannot be parsed as Java")
    ]


def test_a_private_method_is_reached_through_its_caller(tmp_path):
    index = index_of(tmp_path, CART.encode())
    assert [each.name for each in index.callers(index.methods["com.acme:Cart.log"])] == [
        "com.acme:Cart.add#int-String"
    ]
    assert index.callers(index.methods["com.acme:Cart.orphan"]) == []


def random_class(chance, name, depth=0):
    kinds = ["int", "String", "java.util.Map<String, int[]>", "double[][]", "T"]
    members = []
    for number in range(chance.randint(1, 7)):
        access, kind = (
            chance.choice(["", "public ", "private ", "@Deprecated protected "]),
            chance.choice(kinds),
        )
        listed = [
            f"{chance.choice(['', 'final '])}{chance.choice(kinds)} p{n}" for n in range(chance.randint(0, 3))
        ]
        body = chance.choice(
            ['{ String s = "} void no() {"; }', "{ /* int no; */ }", "{ Runnable r = () -> {}; }"]
        )
        choices = [
            f"{access}{kind} f{number}, g{number}[] = null;",
            f"{access}<U> {kind} m{number % 3}({', '.join(listed)}) throws Exception {body}",
            f"{access}{name}({', '.join(listed)}) {body}",
            f"Object o{number} = new Object() {{ int hidden; void hidden() {{}} }};",
            *([random_class(chance, f"{name}N{number}", depth + 1)] if depth < 2 else []),
        ]
        members.append(chance.choice(choices))
    return f"class {name}<T> {{\n" + "\n".join(members) + "\n}"


def by_javalang(node, around=""):
    name = f"{around}{node.name}"
    methods = [(name, each.name, [p.name for p in each.parameters]) for each in node.methods]
    methods += [(name, "new", [p.name for p in each.parameters]) for each in node.constructors]
    fields = [f"{name}.{each.name}" for declaration in node.fields for each in declaration.declarators]
    for inner in (each for each in node.body if isinstance(each, javalang.tree.ClassDeclaration)):
        more = by_javalang(inner, f"{name}.")
        methods, fields = methods + more[0], fields + more[1]
    return sorted(methods), sorted(fields)


def test_javalang_finds_the_same_methods_and_fields():
    chance = random.Random(7)
    for _ in range(60):
        source = random_class(chance, "Top")
        file = describe("", source)
        methods = sorted((m.owner, m.member, [name for _, name in m.parameters]) for m in file.methods)
        assert (methods, sorted(file.fields)) == by_javalang(javalang.parse.parse(source).types[0]), source


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("Cart.java", 5),
        ("com.acme:Cart.add", 2),
        ("com.acme.Cart.add#int-*", 1),
        ("Cart.Line", 1),
        ("lo?", 1),
    ],
)
def test_targets(tmp_path, pattern, count):
    assert len(selected(index_of(tmp_path, CART.encode()), [pattern], None)) == count


@pytest.mark.parametrize(
    ("old", "new", "pattern", "members"),
    [
        ("/** Adds it. */", "@Deprecated", "Cart", ["add", "log"]),
        ("/** Adds it. */", "/** Adds it.\n * @deprecated use put */", "Cart.add", ["add", "log"]),
        ("/** Adds it. */", "@Deprecated", "Cart.add#int-*", ["log"]),
        ("/** Adds it. */", "/** Adds a @deprecated item, generated by us. */", "Cart", []),
        ("static class", '@javax.annotation.Generated("x") static class', "Cart.java", ["new"]),
        (
            "package",
            "// Generated by a tool. DO NOT EDIT!\npackage",
            None,
            ["add", "add", "log", "orphan", "new"],
        ),
        ("package", "// Generated by a tool. DO NOT EDIT!\npackage", "Cart.java", []),
        ("package", "/* DO NOT ALTER OR REMOVE COPYRIGHT NOTICES */ package", None, []),
    ],
)
def test_deprecated_and_generated_code_is_left_out_unless_named(tmp_path, old, new, pattern, members):
    index = index_of(tmp_path, CART.replace(old, new).encode())
    assert [index.methods[name].member for name in left_out(index, [pattern] if pattern else [])] == members


def test_a_mistyped_target_gets_a_suggestion(tmp_path):
    with pytest.raises(SettingsError, match=r"did you mean com\.acme:Cart\.orphan"):
        selected(index_of(tmp_path, CART.encode()), ["Cart.orphen"], None)


def test_a_diff_chooses_changed_code_and_not_changed_layout(tmp_path):
    index = index_of(tmp_path, CART.encode())
    before = CART.replace('log("é");', "").replace("orphan() {}", "orphan() {\n // soon\n }")
    chosen = selected(index, [], Changes({"Cart.java": before.encode()}, ()))
    assert [method.name for method in chosen] == ["com.acme:Cart.add#int-String"]
    assert selected(index, [], Changes({"Cart.java": b""}, (CART.encode(),))) == []


def test_tests_go_into_the_module_of_the_source(tmp_path):
    source = tmp_path / "core/src/main/java"
    source.mkdir(parents=True)
    (source / "Cart.java").touch()
    (tmp_path / "core/pom.xml").touch()
    assert find_layout(tmp_path, [source], []).out == tmp_path / "core/src/test/java"


@pytest.mark.parametrize(
    ("docs", "claims"),
    [
        ("{@code half(4)} returns {@code 2}.", [("M.half(4)", "2")]),
        ("<pre>M.half(-2); // returns -1\n half(0) == 0</pre>", [("M.half(-2)", "-1"), ("M.half(0)", "0")]),
        ("{@code half(4)} is 4 / 2.", []),
        ("{@code Other.half(4)} returns {@code 3}.", []),
    ],
)
def test_examples_in_javadoc(docs, claims):
    (method,) = describe(
        "", f"class M {{ /** {docs} */ static int half(int n) {{ return n / 2; }} }}"
    ).methods
    assert [(case.steps[0].subject, case.steps[0].expected) for case in documented(method)] == claims


def test_a_generated_file_keeps_its_edits_and_its_newlines(tmp_path):
    method = describe("", CART).methods[0]
    path = next(files.files_for(method, tmp_path))
    path.parent.mkdir(parents=True)

    def extended(test, line):
        draft = files.Draft(path, method)
        draft.add_members([test], [line], public=False)
        return draft.content()

    first = extended("@Test\nvoid a() {}", "org.junit.Test")
    edited = b"\xef\xbb\xbf" + first.replace(b"a() {}", "a() {} // für später".encode()).replace(
        b"\n", b"\r\n"
    )
    path.write_bytes(edited)
    path.write_bytes(extended("@Test\nvoid b() { List.of(); }", "java.util.List"))
    assert list(files.tests_in(path)) == ["a", "b"]
    assert files.without(path, ["b"]) == edited
    assert files.without(path, ["a", "b"]) is None
    path.write_text("class Broken { generated by pytest-llmgen")
    with pytest.raises(StorageError, match="not valid Java"):
        files.tests_in(path)


def test_a_file_of_the_users_is_never_chosen(tmp_path):
    (tmp_path / "com/acme").mkdir(parents=True)
    (tmp_path / "com/acme/CartGeneratedTest.java").write_text("class CartGeneratedTest {}")
    assert next(files.files_for(describe("", CART).methods[0], tmp_path)).name == "CartGenerated2Test.java"
