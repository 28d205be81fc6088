"""The page of `t3a serve` on a small touch screen."""

import av
from PIL import Image
from playwright.sync_api import expect

from tests.models import make_model, scene_of
from tests.runtime.web.report.reviewing import (
    CHROMIUM_ONLY,
    PHONE,
    bursts,
    choice,
    glance,
    stored,
)
from tests.runtime.web.report.stores import make_store
from tests.runtime.web.serving import served


def test_on_a_small_upright_phone_the_labels_are_in_sight(tmp_path, visit):
    make_store(tmp_path, {"gate": bursts("deer")}, ("empty", "deer", "fox", "person", "boar", "hare", "stoat"))
    with served(tmp_path) as url:
        tab = visit(url, viewport={"width": 360, "height": 620}, has_touch=True)
        tab.click("#start")
        glance(tab)
        last = choice(tab, "unknown").bounding_box()
        assert last["y"] + last["height"] <= tab.locator("#deciding").bounding_box()["y"] < 620
        assert tab.locator("#picture").bounding_box()["height"] > 150


@CHROMIUM_ONLY
def test_on_a_phone_originals_fill_the_width_and_clips_play(tmp_path, visit, cli):
    (cards := tmp_path / "cards" / "gate").mkdir(parents=True)
    scene = scene_of(("deer", (0.5, 0.5, 0.25, 0.25)), size=(1200, 1600))
    for number in range(2):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2001:05:01 06:30:0{number}"
        Image.fromarray(scene + number).save(cards / f"{number}.jpg", exif=exif)
    with av.open(str(cards / "2.avi"), "w") as clip:
        stream = clip.add_stream("mpeg4", rate=5, width=160, height=120)
        for _ in range(10):
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(scene[::10, ::10].copy(), "rgb24")))
        clip.mux(stream.encode())
    cli("run", make_model(tmp_path / "model", looks=2), cards.parent, "--out", folder := tmp_path / "results")
    with served(folder) as url:
        tab = visit(url, **PHONE)
        tab.tap("#start")
        glance(tab)
        picture, box = tab.locator("#picture").bounding_box(), tab.locator(".box").bounding_box()
        assert (picture["x"], picture["width"], picture["height"]) == (0, 360, 270)
        assert box["x"] < 0.625 * 360 < box["x"] + box["width"] < box["x"] + 200
        tab.tap("#zoom")
        expect(tab.locator("#picture")).to_have_js_property("naturalWidth", 1600)
        assert tab.locator("#picture").bounding_box()["width"] > 2 * 360
        tab.tap("#zoom")
        dark = tab.locator("#stage").screenshot(path=tmp_path / "dark.png")
        tab.tap("#brighten")
        assert tab.locator("#stage").screenshot(path=tmp_path / "light.png") != dark
        assert Image.open(tmp_path / "light.png").getpixel((20, 20))[0] > 128 + 40

        tab.tap("#earlier")
        touch = tab.context.new_cdp_session(tab)
        for kind, points in [("Start", [300]), ("Move", [200]), ("Move", [100]), ("End", [])]:
            fingers = [{"x": x, "y": 150} for x in points]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
            tab.wait_for_timeout(150)  # a quicker swipe is a fling, and the next tap would only stop that
        expect(tab.locator("#position")).to_have_text("2 / 2")
        tab.locator("#choices button", has_text="fox").tap()
        expect(tab.locator("#about")).to_contain_text("2.avi")
        glance(tab)
        tab.tap("#play")
        expect(tab.locator("#clip")).to_have_js_property("videoWidth", 160)
        assert stored(tab, url) == [{"fox": None}, {}]
