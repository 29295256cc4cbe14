"""`pytest --llmgen` on Java projects, as a user runs it."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from java.debian import EXAMPLE, JUNIT_4, JUNIT_5, build_offline, classpath_option, jars
from support.scripted_server import ScriptedServer

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._java.source.toolchain import Toolchain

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
    replies = {"org.example.bikeshare:Checkout.finish": [CHECKOUT_REPLY]}
    with ScriptedServer(
        lambda asked: CHECKOUT_REPLY if set(asked.targets) & set(replies) else "No."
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
    prompts = [each.prompt for each in server.requests if set(each.targets) & set(replies)]
    assert "boolean org.example.bikeshare.Payments.charge(String, int) throws IOException" in prompts[0]
    assert "cannot find symbol; symbol: method isOpen()" in str(run.report["rejections"])
    written = (project.root / "src/test/java/org/example/bikeshare/CheckoutGeneratedTest.java").read_text()
    assert "void chargesTheFare() throws Exception {" in written
    assert 'assertEquals("Rider: ana\\nPaid: 1.80", receipt); // observed' in written

    maven = subprocess.run(["mvn", "--batch-mode", "test"], capture_output=True, text=True, check=False)
    assert maven.returncode == 0, maven.stdout
    assert f"Tests run: {kept + 1}, Failures: 0, Errors: 0, Skipped: 0" in maven.stdout


def test_junit_4_without_mockito_or_a_build_tool(project):
    project.write({"src/main/java/lab/Scale.java": SCALE})
    run = project.llmgen(classpath_option(*JUNIT_4))
    written = (project.root / "src/test/java/lab/ScaleGeneratedTest.java").read_text()
    assert (run.code, run.outcomes) == (0, {"passed": 4})
    assert "assertEquals(2500.0, Scale.grams(2.5), 0.0);" in written
    assert "assertEquals(Integer.valueOf(3), Scale.boxed(3));" in written
    assert "import org.junit.Test;" in written
    assert not re.search("jupiter|mockito", written)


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
    toolchain = Toolchain(os.environ, project.root, project.root / "cache")
    api = tmp_path / "junit-jupiter-api-5.99.0.jar"
    with pytest.raises(
        SettingsError, match=r"cannot fetch org\.junit\.platform:junit-platform-launcher:1\.99\.0"
    ):
        toolchain.junit_launcher([api])
    published = []
    for group, name, version in (("platform", "launcher", "1.99.0"), ("jupiter", "engine", "5.99.0")):
        artifact = f"junit-{group}-{name}"
        folder = repository / "org/junit" / group / artifact / version
        folder.mkdir(parents=True)
        published.append(shutil.copy(*jars(artifact), folder / f"{artifact}-{version}.jar"))
    assert toolchain.junit_launcher([api]) == published
