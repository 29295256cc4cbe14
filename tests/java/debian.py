"""Debian's jars, so that no test needs Maven Central."""

import os
import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/bikeshare"
INSTALL = (
    "apt-get install default-jdk-headless maven junit5 junit4 libmockito-java libjacoco-java "
    "libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java "
    "libmaven-dependency-plugin-java"
)
JUNIT_5 = ("junit-jupiter-api", "junit-platform-commons", "opentest4j")
JUNIT_4 = ("junit4", "hamcrest")
MOCKITO = ("mockito-core", "byte-buddy", "byte-buddy-agent", "objenesis")


def jars(*names):
    paths = tuple(Path(f"/usr/share/java/{name}.jar") for name in names)
    if not all(path.exists() for path in paths):
        pytest.fail(f"The Java tests need: {INSTALL}")
    return paths


def classpath_option(*names):
    return "--llmgen-classpath=" + os.pathsep.join(map(str, jars(*names)))


def build_offline(project, repository):
    """Maven writes into its repository, so it gets one of its own."""
    jars("surefire-junit-platform")
    shutil.copytree("/usr/share/maven-repo", repository, copy_function=os.symlink)
    surefire = max((repository / "org/apache/maven/plugins/maven-surefire-plugin").glob("2.2*")).name
    (project / ".mvn").mkdir()
    (project / ".mvn/maven.config").write_text(
        f"--offline\n-Dmaven.repo.local={repository}\n-Dsurefire.version={surefire}\n"
    )
