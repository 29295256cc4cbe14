from pathlib import Path

TESTS = """
    import contextlib, subprocess, sys, threading

    def start():
        subprocess.run([sys.executable, "-c", "open('started', 'w')"])

    def test_starts():
        start()

    def test_catches():
        with contextlib.suppress(BaseException):
            start()
        assert False

    def test_waits_for_a_thread():
        threading.Thread(target=start).start()
        threading.Event().wait()

    def test_uses_git():
        subprocess.run(["git", "--version"], check=True)

    def test_fails():
        assert False
"""


def test_only_tests_that_start_a_process_are_skipped(project, monkeypatch):
    project.write({"test_some.py": TESTS})
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))

    run = project.pytest("-p", "support.fast_tier", "-n1")

    assert run.outcomes == {"skipped": 3, "passed": 1, "failed": 1}
    assert not (project.root / "started").exists()
