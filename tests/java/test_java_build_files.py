"""What is read from a build without running it: its modules, and Surefire's configuration."""

import re
from pathlib import Path

import pytest
from support.project import Project

from pytest_llmgen._java.builds.surefire import task_of
from pytest_llmgen._java.source.layout import find_layout, maven_root

CLASS = "class A {}"


def modules(*names):
    return "<modules>" + "".join(f"<module>{name}</module>" for name in names) + "</modules>"


def found_in(root, *named):
    layout = find_layout(root, [root / each for each in named], [])
    outs = [out for _, out in layout.module_outs] or [layout.out]
    return [
        tuple(str(path.relative_to(root)) for path in pair) for pair in zip(layout.sources, outs, strict=True)
    ]


def test_the_modules_of_a_maven_build(tmp_path):
    folders = "<sourceDirectory>${project.basedir}/src</sourceDirectory>"
    folders += "<testSourceDirectory>test</testSourceDirectory>"
    optional = f"<profiles><profile>{modules('extra')}</profile></profiles>"
    Project(tmp_path).write(
        {
            "pom.xml": f"\ufeff<project>{modules('the libs', 'app/pom.xml', '.')}{optional}</project>",
            "the libs/pom.xml": f"<project>{modules('old')}<build>{folders}</build></project>",
            "the libs/old/pom.xml": "<project><parent/></project>",
            "the libs/old/src/A.java": CLASS,
            **{f"{name}/pom.xml": "<project>&oslash;</project>" for name in ("app", "extra")},
            **{f"{name}/src/main/java/A.java": CLASS for name in ("app", "extra")},
        }
    )
    old, app = ("the libs/old/src", "the libs/old/test"), ("app/src/main/java", "app/src/test/java")
    assert (found_in(tmp_path), found_in(tmp_path, "app")) == ([old, app], [app])
    assert [maven_root(tmp_path / name) for name in ("the libs/old", "extra")] == [
        tmp_path,
        tmp_path / "extra",
    ]


def test_the_modules_of_a_gradle_build_need_no_file_of_their_own(tmp_path):
    names = ("app", "libs/core", "buildSrc", "sample", "app/build/copy")
    files = {f"{name}/src/main/java/A.java": CLASS for name in names}
    Project(tmp_path).write({"settings.gradle.kts": "", "sample/settings.gradle": "", **files})
    assert found_in(tmp_path) == [(f"{name}/src/main/java", f"{name}/src/test/java") for name in names[:2]]


def task(xml, **properties):
    return task_of(f"<configuration>{xml}</configuration>", properties, Path("/shop"))


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        ("", "a.CartTest a.live.BankTest"),
        ("<excludes><exclude>**/live/**</exclude></excludes>", "a.CartTest"),
        ("<excludes><exclude>a.live.BankTest.java, Cart*</exclude></excludes>", ""),
        ("<excludes><exclude>%regex[.*/[A-Z][a-z]{2,3}Test.class]</exclude></excludes>", ""),
        ("<includes><include>**/*Spec.*</include></includes>", "a.CartSpec"),
        ("<includes><include>*, !Bank*</include></includes>", "a.CartTest a.CartSpec"),
        ("<excludes><exclude>CartTest#slow*</exclude></excludes>", "a.CartTest a.live.BankTest"),
    ],
)
def test_the_classes_that_surefire_runs(xml, expected):
    names = ("a.CartTest", "a.CartSpec", "a.live.BankTest")
    assert list(filter(task(xml).runs_class, names)) == expected.split()


def test_an_exclude_may_name_methods():
    (pattern,) = task("<excludes><exclude>CartTest#slow*+big</exclude></excludes>").left_out
    tests = ("a.CartTest#slowly", "a.CartTest#big", "a.CartTest#bigger", "a.BigCartTest#big")
    assert [test for test in tests if re.fullmatch(pattern, test)] == list(tests[:2])


def test_arg_line_keeps_what_changes_a_test_and_loses_jacocos_agent():
    line = (
        "@{argLine} ${unset} -XX:+UseG1GC\n --add-opens a/b=ALL-UNNAMED -javaagent:${agent} '-Dway=C:\\a b'"
    )
    jacoco = "-javaagent:/m2/org.jacoco.agent-0.8.15-runtime.jar=destfile=target/jacoco.exec -Xss4m"
    assert task(f"<argLine>{line}</argLine>", argLine=jacoco, agent="/m2/mockito.jar").options == (
        "-Xss4m",
        "--add-opens=a/b=ALL-UNNAMED",
        "-javaagent:/m2/mockito.jar",
        "-Dway=C:\\a b",
        "-Dbasedir=/shop",
    )
    assert task("", argLine="-Dmode=test").options[0] == "-Dmode=test"
