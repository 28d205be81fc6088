import os
import shutil

import pytest

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Open a report in a new tab of this test's browser profile. Any script error or request fails the test."""
    contexts, faults = [], []

    def open_tab(path, **options):
        if not contexts:
            # West of Greenwich, where a date read in the browser's own zone would slip back a day.
            contexts.append(browser.new_context(offline=True, timezone_id="America/Denver", **options))
        tab = contexts[0].new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
        tab.goto(path.as_uri())
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults
