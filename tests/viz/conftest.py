import os
import shutil

import matplotlib
import pytest
from matplotlib import pyplot
from playwright.sync_api import sync_playwright

matplotlib.use("agg")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        stop = pytest.fail if os.environ.get("GEOQUAD_REQUIRE_TEST_DATA") else pytest.skip
        stop("needs chromium on PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0  # as root, it won't start in its sandbox
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET, chromium_sandbox=not root)


@pytest.fixture
def visit(browser):
    """Open a report. Afterwards, check that it logged no error and asked for no other file."""
    page, faults, requests, opened = browser.new_page(), [], [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def go(path):
        opened.append(path.as_uri())
        page.goto(opened[-1])
        page.wait_for_selector("#count:not(:has-text('JavaScript'))", timeout=120_000)
        return page

    yield go
    page.close()
    assert faults == []
    assert requests == opened
