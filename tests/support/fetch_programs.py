"""Fetches the programs that tests use into a folder, without root. `make programs` runs it.

    python fetch_programs.py FOLDER

Each step fills FOLDER/NAME, links its commands into FOLDER/bin and leaves NAME.done. A step that cannot be
done leaves its reason in NAME.failed, for the tests that it makes skip, and is tried again the next time.
"""

import ctypes.util
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from functools import cached_property
from pathlib import Path
from xml.sax.saxutils import escape

JAVA_PACKAGES = (
    "junit4",
    "junit5",
    "libjacoco-java",
    "liblombok-java",
    "libmaven-compiler-plugin-java",
    "libmaven-dependency-plugin-java",
    "libmaven-resources-plugin-java",
    "libmockito-java",
    "libsurefire-java",
    "maven",
)
# The example's pom.xml names the versions of this release, and its JaCoCo reads no later JDK's classes.
DEBIAN_RELEASE, JDK = "bookworm", 17
NEWEST_JDK = 25
GRADLE = "9.3.1"
JARS = Path(__file__).resolve().parents[2] / "src/pytest_llmgen/_java/builds/jars.py"
# Read from the source, since this script also runs where the package is not installed.
FETCHED_BY_MAVEN = re.findall(r'"([\w.]+):([\w.-]+):([\d.]+)"', JARS.read_text(encoding="utf-8"))
ANY_VERSION_WILL_DO = ("chromium", "jq", "ip", "unshare", "actionlint", "shellcheck")
MANIFEST = "META-INF/MANIFEST.MF"


class Unavailable(Exception):
    """The message says why."""


def run(*command, **options):
    if not shutil.which(command[0]):
        raise Unavailable(f"there is no {command[0]} on this machine")
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    if done.returncode:
        last_lines = (done.stderr or done.stdout).strip().splitlines()[-3:]
        raise Unavailable(f"{Path(command[0]).name} failed: {' '.join(last_lines)}")
    return done.stdout


class Apt:
    """The machine's package sources, with lists of our own: its lists may be stale, and belong to root."""

    def __init__(self, state):
        self._state = state
        (state / "lists/partial").mkdir(parents=True)

    def needed_for(self, *packages, on_bare_system=False):
        """These packages, and their dependencies as far as they are not installed."""
        status = ["-o", f"Dir::State::status={os.devnull}"] if on_bare_system else []
        plan = run(*self._apt_get, *status, "install", "--simulate", "--no-install-recommends", *packages)
        return {*packages, *(line.split()[1] for line in plan.splitlines() if line.startswith("Inst "))}

    def unpack(self, packages, root):
        with tempfile.TemporaryDirectory(dir=self._state) as downloads:
            run(*self._apt_get, "download", *sorted(packages), cwd=downloads)
            for archive in sorted(Path(downloads).glob("*.deb")):
                run("dpkg", "--extract", archive, root)
        # Packages link to each other's files by absolute paths, which would lead out of the folder.
        for link in [path for path in root.rglob("*") if path.is_symlink()]:
            target = link.readlink()
            if target.is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))

    @cached_property
    def _apt_get(self):
        config = self._state / "apt.conf"
        config.write_text(
            f'Dir::State::lists "{self._state}/lists"; Dir::Cache "{self._state}";\n'
            'Dir::State::extended_states "/dev/null"; Acquire::Retries "3";\n'
            # The machine's hooks look after its own lists.
            "#clear APT::Update::Pre-Invoke;\n"
            "#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )
        command = ["apt-get", "--config-file", config, "--quiet"]
        try:
            run(*command, "update", "--error-on=any")
        except Unavailable:
            # One dead source of a third party does not matter.
            if not any((self._state / "lists").glob("*_Packages*")):
                raise
        return command


class Steps:
    """Each public method fills the folder that it is given."""

    def __init__(self, folder, scratch):
        self._bin, self._scratch = folder / "bin", scratch
        self._apt = Apt(scratch / "apt")

    def jdk(self, root):
        home = _installed_jdk()
        if home is None:
            self._apt.unpack([f"openjdk-{JDK}-jdk-headless", f"openjdk-{JDK}-jre-headless"], root)
            home = next(root.glob("usr/lib/jvm/*/bin/javac")).resolve().parents[1]
            # What the package does when it is installed. It halves the time that a JVM takes to start.
            run(home / "bin/java", "-Xshare:dump")
        (root / "home").symlink_to(home)
        for name in ("java", "javac"):
            self._link(home / "bin" / name)

    def java_libraries(self, root):
        """Maven among them. All of them are fetched, so that those which are installed make no difference."""
        if _debian_release() != DEBIAN_RELEASE:
            raise Unavailable(f"the Java tests are written for the jars of Debian {DEBIAN_RELEASE}")
        everything = self._apt.needed_for(*JAVA_PACKAGES, on_bare_system=True)
        runtime = self._apt.needed_for("default-jre-headless", on_bare_system=True)
        self._apt.unpack(everything - runtime, root)
        for jar in root.rglob("*.jar"):
            if not jar.is_symlink():
                _drop_class_path(jar)
        _keep_maven_offline(root)
        self._link(root / "usr/share/maven/bin/mvn")

    def newest_jdk(self, root):
        self._from_conda_forge(f"openjdk={NEWEST_JDK}", root)

    def gradle(self, root):
        """Without a JDK of its own."""
        self._from_conda_forge(f"gradle={GRADLE}", root, "--no-deps")
        self._link(root / "bin/gradle")

    def chromium(self, root):
        self._apt.unpack(self._apt.needed_for("chromium", "fonts-dejavu-core"), root)
        fonts = root / "fonts.conf"
        fonts.write_text(
            '<fontconfig><dir prefix="relative">usr/share/fonts</dir>'
            '<cachedir prefix="xdg">fontconfig</cachedir>'
            '<include ignore_missing="yes">/etc/fonts/conf.d</include></fontconfig>\n'
        )
        self._wrap(root / "usr/lib/chromium/chromium", root, FONTCONFIG_FILE=fonts)

    def libatomic(self, root):
        """Playwright's own Node.js needs it, and a minimal system lacks it."""
        if sys.platform == "linux" and not ctypes.util.find_library("atomic"):
            self._apt.unpack(["libatomic1"], root)

    def jq(self, root):
        self._from_debian("jq", "jq", root)

    def ip(self, root):
        self._from_debian("ip", "iproute2", root)

    def unshare(self, root):
        self._from_debian("unshare", "util-linux", root)

    def actionlint(self, root):
        self._from_conda_forge("actionlint", root)
        self._link(root / "bin/actionlint")

    def shellcheck(self, root):
        self._from_conda_forge("shellcheck", root)
        self._link(root / "bin/shellcheck")

    def _from_debian(self, command, package, root):
        self._apt.unpack(self._apt.needed_for(package), root)
        self._wrap(next(root.glob(f"**/bin/{command}")), root)

    def _from_conda_forge(self, package, root, *more):
        root.rmdir()
        cache = str(self._scratch / "conda")
        # Left alone, micromamba keeps its downloads in the home folder.
        private = dict.fromkeys(("MAMBA_ROOT_PREFIX", "CONDA_PKGS_DIRS", "XDG_CACHE_HOME"), cache)
        variables = os.environ | private
        options = ("--quiet", "--yes", "--override-channels", "--channel=conda-forge", f"--prefix={root}")
        run("micromamba", "create", *options, *more, package, env=variables)

    def _link(self, program):
        (self._bin / program.name).unlink(missing_ok=True)
        (self._bin / program.name).symlink_to(program)

    def _wrap(self, program, root, **variables):
        """A script that starts the program with the libraries that were unpacked beside it."""
        libraries = sorted({str(library.parent) for library in root.rglob("lib*.so*")})
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(libraries)
        command = shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()), str(program)])
        script = self._bin / program.name
        script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        script.chmod(0o755)


def _debian_release():
    try:
        return platform.freedesktop_os_release().get("VERSION_CODENAME")
    except OSError:
        return None


def _installed_jdk():
    javac = shutil.which("javac")
    if javac is None:
        return None
    home = Path(javac).resolve().parents[1]
    release = home / "release"
    if release.exists() and f'JAVA_VERSION="{JDK}' in release.read_text():
        return home
    return None


def _drop_class_path(jar):
    """Debian's manifests name jars in /usr/share/java. Where those exist, they would hide a missing one."""
    with zipfile.ZipFile(jar) as archive:
        if MANIFEST not in archive.namelist() or b"\nClass-Path:" not in archive.read(MANIFEST):
            return
        entries = {name: archive.read(name) for name in archive.namelist()}
    # The JVM ignores an attribute that it doesn't know.
    entries[MANIFEST] = entries[MANIFEST].replace(b"\nClass-Path:", b"\nUnused:")
    with zipfile.ZipFile(jar, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def _keep_maven_offline(root):
    """No test reaches Maven Central or ~/.m2. Where llmgen has Maven fetch a tool, it gets Debian's."""
    repository = root / "usr/share/maven-repo"
    (root / "etc/maven/settings.xml").write_text(
        f"<settings><offline>true</offline><localRepository>{escape(str(repository))}</localRepository></settings>"
    )
    for group, artifact, version in FETCHED_BY_MAVEN:
        folder = repository.joinpath(*group.split("."), artifact, version)
        if folder.exists():
            continue
        folder.mkdir(parents=True)
        (folder / f"{artifact}-{version}.pom").write_text(
            f"<project><modelVersion>4.0.0</modelVersion><groupId>{group}</groupId>"
            f"<artifactId>{artifact}</artifactId><version>{version}</version><distributionManagement>"
            "<relocation><version>debian</version></relocation></distributionManagement></project>"
        )


def take_step(name, step, folder):
    done, failed, root = folder / f"{name}.done", folder / f"{name}.failed", folder / name
    # Links and scripts hold the folder's path, so a clone that has moved needs new ones.
    recipe = hashlib.sha256(
        repr((Path(__file__).read_bytes(), folder, FETCHED_BY_MAVEN)).encode()
    ).hexdigest()
    failed.unlink(missing_ok=True)
    if done.exists() and done.read_text() == recipe:
        return
    if name in ANY_VERSION_WILL_DO and shutil.which(name):
        return
    print(f"Setting up {name}", flush=True)
    done.unlink(missing_ok=True)
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    try:
        step(root)
    except Unavailable as error:
        failed.write_text(str(error), encoding="utf-8")
        print(f"  It cannot be had: {error}", flush=True)
    else:
        done.write_text(recipe)


def main(folder):
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        steps = Steps(folder, Path(scratch))
        for name in vars(Steps):
            if not name.startswith("_"):
                take_step(name.replace("_", "-"), getattr(steps, name), folder)
    if os.environ.get("CI") and any(folder.glob("*.failed")):
        sys.exit("CI needs every program.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
