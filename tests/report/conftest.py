from pathlib import Path

import pytest

from tests.report.browser import chromium, program


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright is open, no other test could start an event loop."""
    if not program():
        pytest.skip("Chromium is absent; put it on the PATH, or name it in ECPE_CHROMIUM")
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser):
    """Opens a report, offline. Any error, refusal or request that follows fails the test."""
    pages, problems = [], []

    def open_(path, **options):
        address = Path(path).resolve().as_uri()
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    open_.problems = problems
    yield open_
    for page in pages:
        page.close()
    assert problems == []
