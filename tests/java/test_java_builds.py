"""Maven and Gradle builds of several modules, as they are. Each is green under its own tool afterwards."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from java.debian import JACOCO, JUNIT_5, build_offline, jars
from support import programs

# `app` needs `core`, which needs Lombok. `names` has no JUnit.
SOURCES = {
    "core/src/main/java/post/Parcel.java": """
        package post;

        @lombok.Value
        public class Parcel {
            int grams;

            public int stamps() {
                return getGrams() > 100 ? 5 : 2;
            }
        }
    """,
    "names/src/main/java/post/Names.java": "package post; public class Names { int one() { return 1; } }",
    "app/src/main/java/desk/Desk.java": """
        package desk;

        import post.Parcel;

        public class Desk {
            public static int price(int grams) {
                return 10 * new Parcel(grams).stamps();
            }

            public static String greeting() {
                return "hello";
            }
        }
    """,
    "app/src/test/java/desk/DeskTest.java": """
        package desk;

        import static org.junit.jupiter.api.Assertions.assertEquals;

        import org.junit.jupiter.api.*;

        class DeskTest {
            @Test
            void greetsWithTheOptionsOfTheBuild() throws Exception {
                String.class.getDeclaredField("value").setAccessible(true);
                assertEquals("two words", System.getProperty("desk.sign"));
                var copies = getClass().getClassLoader().getResources("desk/Desk.class");
                assertEquals(1, java.util.Collections.list(copies).size());
                assertEquals("hello", Desk.greeting());
            }

            @Test
            @Tag("slow")
            void isLeftOutByItsTag() {
                new java.io.File("canary").delete();
            }
        }
    """,
    "app/src/test/java/desk/LiveTest.java": """
        package desk;

        class LiveTest {
            @org.junit.jupiter.api.Test
            void isLeftOutByItsName() {
                new java.io.File("canary").delete();
            }
        }
    """,
    "app/canary": "",
}
BROKEN = {"app/src/test/java/desk/NewTest.java": "package desk;\nclass NewTest { int size = Desk.size(); }"}
POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>post</groupId><artifactId>{}</artifactId><version>1</version>{}
</project>
"""
PARENT = """
  <packaging>pom</packaging>
  <modules><module>app</module><module>core</module><module>names</module></modules>
  <properties><maven.compiler.release>17</maven.compiler.release><argLine/></properties>
  <build><pluginManagement><plugins>
    <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
    <plugin><artifactId>maven-dependency-plugin</artifactId><version>3.5.0</version></plugin>
    <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
    <plugin>
      <artifactId>maven-surefire-plugin</artifactId><version>${surefire.version}</version>
      <configuration>
        <argLine>@{argLine} ${opens} -XX:+UseParallelGC -Ddesk.sign="two words"</argLine>
        <excludes><exclude>**/Live*.java</exclude></excludes>
        <excludedGroups>slow</excludedGroups>
      </configuration>
    </plugin>
  </plugins></pluginManagement></build>
  <profiles><profile>
    <id>modules</id><activation><jdk>[9,)</jdk></activation>
    <properties><opens>--add-opens java.base/java.lang=ALL-UNNAMED</opens></properties>
  </profile></profiles>
"""
GRADLE_BUILD = """
    subprojects {
        apply plugin: 'java-library'
        repositories { flatDir { dirs rootProject.file('tools') } }
    }
    configure([project(':core'), project(':app')]) {
        dependencies { testImplementation fileTree(rootProject.file('lib')) }
        test {
            useJUnitPlatform { excludeTags 'slow' }
            jvmArgs '--add-opens', 'java.base/java.lang=ALL-UNNAMED', '-XX:+UseParallelGC'
            systemProperty 'desk.sign', 'two words'
            exclude '**/Live*'
        }
    }
    project(':core').dependencies {
        compileOnly ':lombok'
        annotationProcessor ':lombok'
    }
    project(':app').dependencies { implementation project(':core') }
"""


def module_pom(name, *needs):
    parent = "<parent><groupId>post</groupId><artifactId>office</artifactId><version>1</version></parent>"
    entry = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    listed = "".join(entry.format(*each.split(":")) for each in needs)
    return POM.format(name, f"{parent}<dependencies>{listed}</dependencies>")


def wrapper(program):
    """Without the permission to run it, as in an archive."""
    return f'echo >> "$(dirname "$0")/wrapper.log"\nexec {programs.find(program)} "$@"\n'


def check_generating(project):
    """Returns the number of tests that the build must run afterwards."""
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    run = project.llmgen()
    kept = [test["nodeid"].partition("::")[0] for test in run.report["tests"]]
    assert (run.code, run.outcomes) == (0, {"passed": len(kept)})
    assert set(kept) == {
        "app/src/test/java/desk/DeskGeneratedTest.java",
        "core/src/test/java/post/ParcelGeneratedTest.java",
    }
    # `greeting` is covered only where the project's test has got the build's options.
    gaps = {target["name"]: target["missing_after"] for target in run.report["targets"]}
    assert gaps == {"desk:Desk.price": 0, "post:Parcel.stamps": 0}
    assert re.search(r"names\W+the project has no JUnit", run.output)
    assert (project.root / "wrapper.log").exists()
    assert all((project.root / name / "src/test/java/llmgen-ledger").is_dir() for name in ("app", "core"))
    assert {path: path.read_bytes() for path in before} == before
    return len(kept) + 1


def check_judging_beside_a_test_that_does_not_compile(project):
    project.write(BROKEN)
    command = [programs.find("llmgen"), "prove", "--json", *BROKEN, "app/src/test/java/desk/DeskTest.java"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    judged = {Path(each["nodeid"]).name: each for each in json.loads(done.stdout)["tests"]}
    assert {name: each["verdict"] for name, each in judged.items()} == {
        "DeskTest.java::greetsWithTheOptionsOfTheBuild": "proved",
        "DeskTest.java::isLeftOutByItsTag": "unsafe",
        "NewTest.java": "fails",
    }
    assert (judged["NewTest.java"]["line"], "size()" in judged["NewTest.java"]["reason"]) == (2, True)
    assert (project.root / "app/canary").exists()


def passed_in(root, pattern):
    suites = [ElementTree.parse(report).getroot() for report in root.glob(pattern)]
    assert {suite.get(kind) for suite in suites for kind in ("failures", "errors", "skipped")} == {"0"}
    return sum(int(suite.get("tests")) for suite in suites)


def test_a_maven_build_of_several_modules_from_its_root(project, tmp_path):
    junit = (
        "org.junit.jupiter:junit-jupiter-engine:debian",
        "org.junit.platform:junit-platform-launcher:debian",
    )
    project.write(
        {
            **SOURCES,
            "mvnw": wrapper("mvn"),
            "pom.xml": POM.format("office", PARENT),
            "core/pom.xml": module_pom("core", *junit, "org.projectlombok:lombok:debian"),
            "names/pom.xml": module_pom("names"),
            "app/pom.xml": module_pom("app", "post:core:1"),
        }
    )
    build_offline(project.root, tmp_path / "repository")
    tests = check_generating(project)

    maven = subprocess.run(["mvn", "--batch-mode", "test"], capture_output=True, text=True, check=False)
    assert maven.returncode == 0, maven.stdout
    assert passed_in(project.root, "*/target/surefire-reports/TEST-*.xml") == tests
    check_judging_beside_a_test_that_does_not_compile(project)


@pytest.fixture
def gradle(project, tmp_path, monkeypatch):
    """With a home and a daemon of its own. The daemon compiles the scripts once for all runs."""
    program = programs.fetched("gradle") / "bin/gradle"
    home = tmp_path / "gradle"
    home.mkdir()
    (home / "gradle.properties").write_text(
        "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\norg.gradle.daemon.idletimeout=120000\n"
    )
    monkeypatch.setenv("GRADLE_USER_HOME", str(home))
    yield program
    subprocess.run([program, "--stop"], capture_output=True, check=False)


def test_a_gradle_build_of_several_modules_with_no_edit(project, gradle):
    project.write(
        {
            **SOURCES,
            "gradlew": wrapper("gradle"),
            "settings.gradle": "include 'app', 'core', 'names'",
            "build.gradle": GRADLE_BUILD,
            "gradle.properties": "org.gradle.configuration-cache=true",
        }
    )
    # JaCoCo is only in the build's repository, from where it must be fetched.
    for folder, names in {"lib": set(JUNIT_5) - set(JACOCO), "tools": {"lombok", *JACOCO}}.items():
        (project.root / folder).mkdir()
        for jar in jars(*names):
            shutil.copy(jar, project.root / folder)
    tests = check_generating(project)

    done = subprocess.run([gradle, "test"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert passed_in(project.root, "*/build/test-results/test/TEST-*.xml") == tests
    check_judging_beside_a_test_that_does_not_compile(project)
