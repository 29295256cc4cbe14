"""A real browser for the tests of HTML pages."""

import contextlib
import subprocess

from playwright.sync_api import sync_playwright
from support import programs


@contextlib.contextmanager
def chromium():
    path = programs.find("chromium", "chromium-browser", "google-chrome")
    # `make check` skips a test at its first process. Inside Playwright, that breaks its event loop.
    subprocess.run([path, "--version"], check=True, capture_output=True)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
