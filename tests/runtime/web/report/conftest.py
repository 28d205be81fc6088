import os
import shutil

import pytest

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
FIREFOX = os.environ.get("T3A_FIREFOX")  # its path, to run these tests in it, with Playwright 1.60


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium or FIREFOX):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        if FIREFOX:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)
        else:
            yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Open a report, or a server's address, in a new tab of this test's browser profile.

    A script error, a breach of the page's policy or a request to anywhere else fails the test.
    """
    contexts, faults = [], []

    def open_tab(page, **options):
        address = page if isinstance(page, str) else page.as_uri()
        if not contexts:
            # West of Greenwich, where a date read in the browser's own zone would slip back a day.
            offline = address.startswith("file:")
            contexts.append(browser.new_context(offline=offline, timezone_id="America/Denver", **options))
            contexts[0].clock.install()  # it runs, but a test can put it forward
        own = (address.partition("#")[0], "file:", "data:", "blob:")

        def hear(message):
            if message.type == "error" and not message.text.startswith("Failed to load resource"):
                faults.append(message.text)

        tab = contexts[0].new_page()
        tab.on("pageerror", lambda error: faults.append(error))  # older Playwrights refuse a built-in
        tab.on("console", hear)
        tab.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        tab.goto(address)
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults
