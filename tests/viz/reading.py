"""What a reader does with a report's page."""

import numpy as np

SAVED = """async (button) => {
  const made = URL.createObjectURL;
  const blob = await new Promise((resolve) => {
    URL.createObjectURL = (given) => { resolve(given); return made(given); };
    document.getElementById(button).click();
  });
  URL.createObjectURL = made;
  return [...new Uint8Array(await blob.arrayBuffer())];
}"""


def headings(page):
    return page.locator("th").all_text_contents()


def cells(page, heading):
    at = headings(page).index(heading) + 1
    return page.locator(f"td:nth-child({at})").all_text_contents()


def enter(page, field, words):
    page.fill(field, words)
    page.keyboard.press("Enter")


def search(page, words):
    enter(page, "#search", words)


def pick(page, heading, label):
    page.select_option("#add", label=heading)
    page.select_option(".filter:last-child select", label=label)


def choose(page, line=1):
    page.click(f"tbody tr:nth-child({line}) td")


def key(page):
    return page.locator("#chosen div").all_text_contents()


def view(page):
    """What the map shows, in metres from the corner of the whole map."""
    return np.array(page.evaluate("report.chart.painter.view.map((x) => x * report.data.metres)"))


def downloaded(page, button):
    """The bytes of a download. Playwright cannot follow one in a stock Firefox."""
    assert page.is_visible(f"#{button}")
    if page.context.browser.browser_type.name == "firefox":
        return bytes(page.evaluate(SAVED, button))
    with page.expect_download() as saving:
        page.click(f"#{button}")
    assert saving.value.suggested_filename.endswith(f".{button}")
    return saving.value.path().read_bytes()
