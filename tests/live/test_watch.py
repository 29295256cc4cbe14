"""`llmgen watch`, through a pseudo-terminal. Each step waits for what it expects to see, and for no clock."""

import os
import re
import select
import subprocess
import sysconfig
from pathlib import Path

import pytest
from support.runs import PATIENCE, processes_in, wait_until, written_tests

termios = pytest.importorskip("termios")

LLMGEN = str(Path(sysconfig.get_path("scripts"), "llmgen"))
REDRAW = "\x1b[J"
DOCUMENTED = '''

def double(n):
    """
    >>> double(2)
    4
    """
    return 2 * n
'''


class Screen:
    def __init__(self, *arguments):
        self._keyboard, self.terminal = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.terminal)
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "LINES": "40"}
        self.process = subprocess.Popen([LLMGEN, "watch", *arguments], env=environment, **streams)
        self._unread = ""

    def press(self, keys):
        os.write(self._keyboard, keys.encode())

    def wait_for(self, pattern):
        while not (found := re.search(pattern, self._unread)):
            assert select.select([self._keyboard], [], [], PATIENCE)[0], self._unread
            self._unread += os.read(self._keyboard, 4096).decode(errors="replace")
        self._unread = self._unread[found.end() :]
        return found[0]

    def view(self, text):
        """The next finished view that holds the text."""
        while True:
            view = self.wait_for(r"(?s).*?watching .*?\n").rpartition(REDRAW)[2]
            if text in view:
                return view

    def close(self):
        self.process.terminate()
        self.process.wait()
        os.close(self._keyboard)
        os.close(self.terminal)


def git(*arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def save(file, old, new):
    """As editors do, so that no half of it is ever seen."""
    copy = file.with_name(file.name + "~")
    copy.write_text(file.read_text().replace(old, new))
    copy.replace(file)


@pytest.fixture
def screen(project):
    project.write_post_office()
    writes = "def test_log():\n    open('run.log', 'a').write('.')\n"
    project.write({"tests/test_log.py": writes, "tests/conftest.py": "# fixtures\n"})
    for step in ("init --initial-branch=main", "add .", "commit -m start"):
        git(*step.split())
    screen = Screen("--llmgen-model=none", "--llmgen-skip=explore,mutate")
    yield screen
    screen.close()


def test_a_day_of_edits(project, screen, tmp_path):
    source, conftest = project.root / "src/post/rates.py", project.root / "tests/conftest.py"
    assert "no function changed since HEAD" in screen.view("green: 2 passed")

    save(source, "return 2", "return 3")
    view = screen.view("red: 1 failed, 0 passed")
    assert "tests/test_rates.py::test_light_letter: assert 3 == 2" in view
    assert "src/post/rates.py:1: postage: lines 3" in view
    assert re.search(r"postage\(-?\d+\): was 2, now 3", view)
    screen.press("d")
    screen.wait_for(r"where 3 = postage\(10\)")

    save(source, "return 3", "return (")
    assert "green" not in screen.view("src/post/rates.py: syntax error")

    git("checkout", "--force", "-b", "other")
    screen.view("green: 1 passed; 1 other file not run again")

    save(conftest, "# fixtures", "import missing_package")
    screen.view("No module named 'missing_package'")

    started = tmp_path / "started"
    save(conftest, "import missing_package", f"import time; open({str(started)!r}, 'w'); time.sleep(9999)")
    assert wait_until(started.exists)
    save(conftest, "import time", "# import time")
    screen.view("green: 2 passed")

    save(source, 'return "abroad"\n', 'return "abroad"\n' + DOCUMENTED)
    screen.view("double: lines")
    assert written_tests(project) == ""
    screen.press("r")
    screen.wait_for("Keep it")
    screen.press("a\n")
    screen.view("no function changed since HEAD")
    assert "double(2) == 4" in written_tests(project)

    screen.press("q")
    assert screen.process.wait(PATIENCE) == 0
    assert termios.tcgetattr(screen.terminal)[3] & termios.ECHO
    assert wait_until(lambda: not processes_in(project.root))


def test_without_git_or_a_terminal_and_among_logs_it_comes_to_rest(project):
    project.write_post_office()
    project.write({"conftest.py": "import os\nos.system('echo started >> server.log')"})
    log = project.root / "watch.log"
    with log.open("w") as output:
        process = subprocess.Popen([LLMGEN, "watch"], stdin=subprocess.DEVNULL, stdout=output)
    try:
        assert wait_until(lambda: "watching" in log.read_text())
    finally:
        process.terminate()
        process.wait()

    last_turn = log.read_text().rpartition("tests  ")[2]
    assert re.search(
        r"green: 1 passed.*2 functions in the project.*unwatched.*server.log", last_turn, re.DOTALL
    )
    assert "\x1b" not in last_turn and "watch.log" not in last_turn
