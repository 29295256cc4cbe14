"""`pytest --llmgen` on Java projects, as a user runs it."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from java.debian import EXAMPLE, JUNIT_4, JUNIT_5, build_offline, classpath_option, jars
from support.scripted_server import ScriptedServer

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._java.builds.build import Build

CHECKOUT_REPLY = """```java
public class CheckoutTest {
    @Mock Payments payments;
    @InjectMocks Checkout checkout;

    @Test
    void chargesTheFare() {
        when(payments.charge("ana", 180)).thenReturn(true);
        String receipt = checkout.finish("ana", new Ride(Bike.CARGO, 10), new Plan.PayAsYouGo());
        assertEquals("Rider: ana, paid 1.80", receipt);
        verify(payments).charge("ana", 180);
    }

    @Test
    void usesAMethodThatDoesNotExist() {
        assertTrue(checkout.isOpen());
    }

    @Test
    void aDeclinedPaymentIsAnError() {
        assertThrows(IllegalStateException.class,
            () -> checkout.finish("ana", new Ride(Bike.ELECTRIC, 5), new Plan.Member(2)));
    }
}
```"""
FARES_REPLY = """```java
private Ride ride;

@BeforeEach
void rideTenMinutes() {
    ride = new Ride(Bike.CARGO, 10);
}

@Nested
class WithoutAPlan {
    // Each minute costs the same.
    @Test
    void aCargoBikeCosts18CentsAMinute() {
        assertEquals(180, Fares.fare(ride, new Plan.PayAsYouGo()), "ten minutes");
    }
}
```"""
SCALE = """
    package lab;

    import java.util.*;

    public class Scale {
        public static double grams(double kilos) {
            if (kilos < 0) {
                throw new IllegalArgumentException("negative");
            }
            return kilos * 1000;
        }

        public static Integer boxed(int number) { return number; }

        public static List<String> both(String text) { return Arrays.asList(text, text); }
    }
"""


def test_the_maven_example_then_mvn_test(project, tmp_path):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    build_offline(project.root, tmp_path / "repository")
    replies = {
        "org.example.bikeshare:Checkout.finish": CHECKOUT_REPLY,
        "org.example.bikeshare:Fares.fare": FARES_REPLY,
    }
    with ScriptedServer(
        lambda asked: "\n".join(replies.get(name, "No.") for name in asked.targets)
    ) as server:
        options = [
            "--llmgen-source=src/main/java",
            "--llmgen-model=openai/scripted",
            f"--llmgen-api-base={server.url}",
        ]
        run = project.llmgen(*options)
        asked = len(server.requests)
        again = project.llmgen(*options)
        assert (len(server.requests), again.report["tests"]) == (asked, [])
    kept = len(run.report["tests"])
    assert (run.code, run.outcomes) == (0, {"passed": kept})
    assert run.report["coverage"]["before"] < 40
    assert run.report["coverage"]["after"] == again.report["coverage"]["before"]
    # Debian's JaCoCo counts the default branch that javac adds to an exhaustive switch.
    left = {each["name"]: each["missing_after"] for each in run.report["targets"] if each["missing_after"]}
    assert left == {"org.example.bikeshare:Fares.rate": 1}
    prompts = [
        each.prompt for each in server.requests if "org.example.bikeshare:Checkout.finish" in each.targets
    ]
    assert "boolean org.example.bikeshare.Payments.charge(String, int) throws IOException" in prompts[0]
    assert "cannot find symbol; symbol: method isOpen()" in str(run.report["rejections"])
    written = "".join(path.read_text() for path in (project.root / "src/test/java").rglob("*Generated*.java"))
    assert textwrap.indent(FARES_REPLY.removeprefix("```java").removesuffix("```"), "    ") in written
    assert "chargesTheFare" not in written
    assert 'assertEquals("Rider: ana\\nPaid: 1.80", receipt); // observed' in written

    maven = subprocess.run(["mvn", "--batch-mode", "test"], capture_output=True, text=True, check=False)
    assert maven.returncode == 0, maven.stdout
    assert f"Tests run: {kept + 1}, Failures: 0, Errors: 0, Skipped: 0" in maven.stdout


def test_junit_4_without_mockito_or_a_build_tool(project):
    project.write({"src/main/java/lab/Scale.java": SCALE})
    run = project.llmgen(classpath_option(*JUNIT_4))
    written = (project.root / "src/test/java/lab/ScaleGeneratedTest.java").read_text()
    assert (run.code, run.outcomes) == (0, {"passed": 5})
    assert "assertEquals(2500.0, Scale.grams(2.5), 0.0);" in written
    assert "assertEquals(Integer.valueOf(3), Scale.boxed(3));" in written
    assert "import org.junit.Test;" in written
    assert not re.search("jupiter|mockito", written)

    project.write({"src/main/java/lab/Scale.java": re.sub("public static Integer boxed.*", "", SCALE)})
    pruning = project.llmgen(classpath_option(*JUNIT_4), "--llmgen-prune")
    left = (project.root / "src/test/java/lab/ScaleGeneratedTest.java").read_text()
    assert (pruning.code, "boxed" in left, left.count("@Test")) == (0, False, 4)


def test_the_mutants_mode_kills_what_the_projects_tests_let_live(project):
    source = """
        package lab;

        public class Gate {
            public static boolean admits(int age) {
                return age >= 18;
            }

            public static int atLeastOne(int count) {
                return count < 1 ? 1 : count;
            }

            public static void close(boolean wipes) {
                if (wipes) {
                    new java.io.File("canary").delete();
                }
            }
        }
    """
    own = """
        package lab;

        import static org.junit.Assert.*;

        public class GateTest {
            @org.junit.Test public void works() {
                assertTrue(Gate.admits(40) && !Gate.admits(4));
                assertEquals(6, Gate.atLeastOne(5) + Gate.atLeastOne(-5));
                Gate.close(false);
            }
        }
    """
    project.write(
        {"src/main/java/lab/Gate.java": source, "src/test/java/lab/GateTest.java": own, "canary": ""}
    )
    run = project.llmgen(classpath_option(*JUNIT_4), "--llmgen-mode=mutants")
    assert (run.code, run.outcomes) == (0, {"passed": 1})
    written = (project.root / "src/test/java/lab/GateGeneratedTest.java").read_text()
    assert "assertTrue(Gate.admits(18)); // observed" in written
    survivors = [(each["target"], each["after"].partition("// ")[2]) for each in run.report["survivors"]]
    assert survivors == [
        ("lab:Gate.atLeastOne", "a comparison goes the other way for equal values"),
        ("lab:Gate.close", "delete() is not called"),
    ]
    assert (project.root / "canary").exists()


def test_a_missing_library_stops_a_run_but_not_a_context(project):
    uses_it = (
        "public static int size(String text) { return Math.abs(org.gone.Sizes.of(text)) + text.length(); }"
    )
    project.write({"src/main/java/lab/Scale.java": f"package lab;\npublic class Scale {{\n{uses_it}\n}}"})
    run = project.llmgen(classpath_option(*JUNIT_5))
    assert run.code != 0
    assert "src/main/java/lab/Scale.java:3: package org.gone does not exist" in run.output
    assert "Add the missing library to --llmgen-classpath." in run.output
    assert not (project.root / "src/test").exists()

    command = [os.path.join(os.path.dirname(sys.executable), "llmgen"), "context", "Scale.size"]
    shown = subprocess.run([*command, classpath_option(*JUNIT_5)], capture_output=True, text=True, check=True)
    assert "- int java.lang.String.length()" in shown.stdout
    assert "- of(...) (not resolved)" in shown.stdout


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        ([], {"JAVA_HOME": "/nowhere"}, "Java needs a JDK, and JAVA_HOME (/nowhere) has no bin/javac"),
        ([], {}, "there is no pom.xml"),
        (["--llmgen-classpath=."], {}, "the project has no JUnit"),
        (["--llmgen-mode=bugs"], {}, "--llmgen-mode=bugs is for Python only"),
    ],
)
def test_bad_input_gets_one_message(project, monkeypatch, options, variables, message):
    project.write({"src/main/java/lab/Scale.java": SCALE})
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    run = project.llmgen("--llmgen-source=src/main/java", *options)
    assert run.code != 0
    assert " ".join(run.output.split()).count(message) == 1
    assert "Traceback" not in run.output


def test_a_maven_project_that_does_not_compile(project, tmp_path):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    build_offline(project.root, tmp_path / "repository")
    project.write({"src/main/java/Broken.java": 'class Broken { int size = "big"; }'})
    run = project.llmgen()
    assert run.code != 0
    assert "Make `mvn test-compile` pass" in run.output
    assert run.output.count("Broken.java:[1,27] incompatible types") == 1


def test_a_launcher_of_the_projects_version_is_fetched_through_maven(project, tmp_path):
    repository = tmp_path / "repository"
    build_offline(project.root, repository)
    shutil.copy(EXAMPLE / "pom.xml", project.root)
    settings = Settings(project.root, (), project.root, project.root / "cache")
    ours = Build(settings, os.environ).jars(project.root)
    api = tmp_path / "junit-jupiter-api-5.99.0.jar"
    with pytest.raises(
        SettingsError, match=r"cannot fetch org\.junit\.platform:junit-platform-launcher:1\.99\.0"
    ):
        ours.junit_launcher([api])
    published = []
    for group, name, version in (("platform", "launcher", "1.99.0"), ("jupiter", "engine", "5.99.0")):
        artifact = f"junit-{group}-{name}"
        folder = repository / "org/junit" / group / artifact / version
        folder.mkdir(parents=True)
        published.append(shutil.copy(*jars(artifact), folder / f"{artifact}-{version}.jar"))
    assert ours.junit_launcher([api]) == published
