import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, report_directory):
    """Any error, alert or request outside the report's directory fails the test."""
    context = browser.new_context(offline=True)
    page, errors = context.new_page(), []
    report_url = report_directory.as_uri()
    local_prefixes = report_url, "data:", "blob:"
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
    page.on("console", lambda message: errors.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(local_prefixes) or errors.append(request)
    )

    def open_route(route):
        page.goto("about:blank")
        page.goto(f"{report_url}/index.html#/{route}")
        page.wait_for_selector("h1")

    page.open_route = open_route
    yield page
    context.close()
    assert errors == []
