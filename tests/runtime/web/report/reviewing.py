"""What a reviewer does in the browser."""

import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from t3a.store import Results
from tests.runtime.web.report.stores import Shot
from tests.runtime.web.serving import Client

MARKUP = '</script><img src="x" onerror="document.title=1">{{7*7}}&amp;'
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
CHROMIUM_ONLY = pytest.mark.skipif(
    bool(os.environ.get("T3A_FIREFOX")), reason="Playwright neither taps nor sees downloads in a stock Firefox"
)


def glance(tab, button="#confirm"):
    """Let the moment pass in which a new picture takes no mark."""
    tab.wait_for_selector(button)
    for _ in range(2000):
        if tab.get_attribute(button, "aria-disabled") == "false":
            return
        tab.clock.fast_forward(200)
    raise AssertionError("the page takes no marks")


def press(tab, *keys):
    for key in keys:
        glance(tab)
        tab.keyboard.press(key)


def type_label(tab, text, *keys):
    press(tab, "/")
    tab.keyboard.type(text)
    for key in keys:
        tab.keyboard.press(key)


@contextmanager
def stopped_clock(tab):
    tab.clock.pause_at(tab.evaluate("Date.now()") / 1000 + 30)
    yield
    tab.clock.resume()


def corrections(folder):
    with Results.open(folder) as results:
        return [frame.correction for frame in results.frames()]


def bursts(*labels):
    return [Shot(label, 3600 * hour + at) for hour, label in enumerate(labels) for at in range(3)]


def stored(tab, url):
    """Return what reviewers have said of each visit, once the page has had its answer."""
    glance(tab, "#confirm" if tab.is_visible("#review") else "#confirm-all")
    visits = Client(url).all("/v1/visits")
    return [{one["label"]: one["count"] for one in visit["sightings"] if one["reviewed"]} for visit in visits]


def choice(tab, text):
    return tab.locator("#choices button", has_text=text)


def is_at(tab, time):
    expect(tab.locator("#review[open] #title")).to_contain_text(time)
