import os
import shutil

import matplotlib
import pytest
from matplotlib import pyplot
from playwright.sync_api import sync_playwright

matplotlib.use("agg")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SCREENS = {"desktop": {"width": 1280, "height": 720}, "phone": {"width": 375, "height": 667}}


@pytest.fixture(autouse=True)
def _close_figures():
    pyplot.close("all")  # the manual's examples leave theirs open
    yield
    pyplot.close("all")


@pytest.fixture(scope="package")
def browser():
    """Chromium, or with GEOQUAD_TEST_BROWSER=firefox-esr (or firefox), that."""
    name = os.environ.get("GEOQUAD_TEST_BROWSER", "chromium")
    program = shutil.which(name)
    if program is None:
        stop = pytest.fail if os.environ.get("GEOQUAD_REQUIRE_TEST_DATA") else pytest.skip
        stop(f"needs {name} on PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0  # as root, it won't start in its sandbox
    with sync_playwright() as driver:
        if "firefox" in name:
            started = driver.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            how = {"args": QUIET, "chromium_sandbox": not root}
            started = driver.chromium.launch(executable_path=program, **how)
        yield started
        started.close()


@pytest.fixture(scope="package")
def tab(browser):
    """One for all tests, since a new one takes longer than most of them."""
    page, faults, requests = browser.new_page(), [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.set_default_timeout(20_000)
    return page, faults, requests


@pytest.fixture
def screen():
    return "desktop"


@pytest.fixture
def visit(tab, screen):
    """Open a report. Afterwards, check that it logged no error and asked for no other file."""
    (page, faults, requests), opened = tab, set()
    del faults[:], requests[:]
    page.set_viewport_size(SCREENS[screen])

    def go(path, address=""):
        opened.add(path.as_uri())
        if page.url.partition("#")[0] == path.as_uri():  # or the page would not load again
            page.goto("about:blank")
        page.goto(path.as_uri() + address)
        page.wait_for_selector("#count:not(:has-text('JavaScript'))", timeout=120_000)
        return page

    yield go
    assert faults == []
    asked = {url.partition("#")[0] for url in requests}
    assert {url for url in asked - opened if not url.startswith(("blob:", "data:"))} == set()
