"""Debian's jars and Maven, as `make programs` has unpacked them, so that no test needs Maven Central."""

import os
import shutil
from pathlib import Path

from support import programs

EXAMPLE = Path(__file__).parents[2] / "examples/bikeshare"
# JaCoCo and the launcher are on every classpath. Else those of the machine would be taken, if it has any.
JACOCO = ("org.jacoco.core", "asm", "asm-commons", "asm-tree", "asm-analysis")
LAUNCHER = ("junit-platform-launcher", "junit-platform-engine", "junit-jupiter-engine")
JUNIT_5 = ("junit-jupiter-api", "junit-platform-commons", "opentest4j", *LAUNCHER, *JACOCO)
JUNIT_4 = ("junit4", "hamcrest", *JACOCO)
PARAMETERS = ("junit-jupiter-params", "univocity-parsers")
MOCKITO = ("mockito-core", "byte-buddy", "byte-buddy-agent", "objenesis")
_TOOLS_IN_POM = "".join(
    f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
    "<version>debian</version><scope>test</scope></dependency>"
    for group, artifact in (("org.jacoco", "org.jacoco.core"), ("org.junit.platform", LAUNCHER[0]))
)


def jars(*names):
    paths = tuple(_shared() / f"java/{name}.jar" for name in names)
    assert [path.name for path in paths if not path.exists()] == [], "add its package to fetch_programs.py"
    return paths


def classpath_option(*names):
    return "--llmgen-classpath=" + os.pathsep.join(map(str, jars(*names)))


def build_offline(project, repository):
    """Maven writes into its repository, so it gets one of its own. A pom.xml gets JaCoCo and the launcher."""
    shutil.copytree(_shared() / "maven-repo", repository, copy_function=os.symlink)
    surefire = max((repository / "org/apache/maven/plugins/maven-surefire-plugin").glob("2.2*")).name
    (project / ".mvn").mkdir()
    (project / ".mvn/maven.config").write_text(
        f"--offline\n-Dmaven.repo.local={repository}\n-Dsurefire.version={surefire}\n"
    )
    pom = project / "pom.xml"
    if pom.exists():
        pom.write_text(pom.read_text().replace("</dependencies>", f"{_TOOLS_IN_POM}</dependencies>", 1))


def newest_jdk():
    """The home folder of conda-forge's JDK 25."""
    return programs.fetched("newest-jdk") / "lib/jvm"


def _shared():
    programs.fetched("jdk")
    return programs.fetched("java-libraries") / "usr/share"
