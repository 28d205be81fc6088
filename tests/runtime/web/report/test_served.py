"""The page of `t3a serve`, in a real browser and against a real server."""

import csv
import re
import zipfile

import av
import pytest
from PIL import Image
from playwright.sync_api import expect

from t3a.base.errors import InputError
from t3a.base.names import NO_LABELS, checked_label
from t3a.base.tables import MISSING
from t3a.store import Results
from t3a.web import tables
from t3a.web.report import write_report
from tests.models import make_model, scene_of
from tests.runtime.web.report.reviewing import (
    CHROMIUM_ONLY,
    MARKUP,
    PHONE,
    corrections,
    glance,
    press,
    stopped_clock,
    type_label,
)
from tests.runtime.web.report.stores import Shot, hourly, make_store
from tests.runtime.web.serving import Client, served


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


def test_visits_are_reviewed_by_keyboard(tmp_path, visit):
    make_store(tmp_path, {"gate": bursts(*["deer"] * 6)})
    with served(tmp_path) as url:
        tab = visit(url)
        expect(tab.locator("#progress-text")).to_have_text("0 of 6 visits reviewed")
        tab.keyboard.press("Enter")
        press(tab, "Enter", "3")  # confirmed; fox
        press(tab, "+", "+", "a", "3", "Enter")  # three deer, and a fox
        press(tab, "1", "u")
        expect(tab.locator("#status")).to_have_text("Undone.")
        is_at(tab, "09:30")
        press(tab, "ArrowLeft", "ArrowLeft", "f", "1", "c", "1", "2", "Enter")  # its first frame is empty; twelve deer
        type_label(tab, "badger", "Enter", "1")  # an animal
        is_at(tab, "11:30")
        wanted = [{"deer": None}, {"fox": None}, {"deer": 3, "fox": None}, {"deer": 12}, {"badger": None}, {}]
        assert stored(tab, url) == wanted
        assert corrections(tmp_path)[9:12] == ["empty", "deer", "deer"]
        expect(tab.locator("#so-far")).to_have_text("5 of 6 visits reviewed")
        assert "original is no longer where it was read" in tab.inner_text("#caption")

        press(tab, "ArrowUp")
        is_at(tab, "10:30")
        tab.reload()
        is_at(tab, "10:30")
        press(tab, "Delete")
        assert stored(tab, url)[4] == {}
        tab.go_back()
        expect(tab.locator("#review")).to_be_hidden()


def test_only_what_was_typed_and_seen_is_marked(tmp_path, visit):
    make_store(tmp_path, {"gate": hourly(*["deer"] * 6)}, ("deer", "cattle", "fox"))
    with served(tmp_path) as url:
        tab = visit(url)
        tab.click("#start")
        type_label(tab, "Fox")
        tab.click("#confirm")
        type_label(tab, "cat", "Enter", "Enter")
        expect(tab.locator("#status")).to_contain_text("Choose what “cat” is")
        choice(tab, "An animal").click()
        type_label(tab, "NA", "Enter", "Enter")
        expect(tab.locator("#status")).to_contain_text("missing value")
        tab.click("#confirm")
        press(tab, "Escape")
        type_label(tab, "cattle")
        with stopped_clock(tab):
            tab.keyboard.press("Enter")
            expect(tab.locator("#about")).to_contain_text("IMG_0003.JPG")
            expect(tab.locator("#picture")).to_be_visible()
            tab.keyboard.press("Enter")
            expect(tab.locator("#status")).to_contain_text("not marked")
        glance(tab)
        tab.click("#confirm")
        glance(tab)
        tab.dispatch_event("#confirm", "click", {"detail": 2})  # however slow, the second click of a double one
        assert [[*said] for said in stored(tab, url)] == [["fox"], ["cat"], ["cattle"], ["deer"], [], []]


def test_a_label_that_tables_take_for_missing_is_refused_unless_it_is_a_class():
    assert MISSING - {""} <= NO_LABELS
    for label in NO_LABELS:
        with pytest.raises(InputError, match="missing value"):
            checked_label(f" {label}", ["deer"], new_species=True)
    assert checked_label("NA", ["deer", "NA"], new_species=False) == "NA"


def test_counts_and_details_go_with_the_label_and_each_review_has_its_maker(tmp_path, visit):
    make_store(tmp_path, {"gate": bursts("deer", "deer")})
    with served(tmp_path) as url:
        tab = visit(url)
        tab.fill("#by", "Ana")
        tab.reload()
        tab.click("#start")
        glance(tab)
        tab.get_by_label("Sex").select_option("female")
        tab.get_by_label("Comment").fill(MARKUP)
        tab.get_by_label("Count of deer").fill("3")
        tab.click("#next")
        expect(tab.locator("#status")).to_contain_text("is not saved")
        tab.get_by_label("Count of deer").click()
        choice(tab, "fox").click()
        assert stored(tab, url) == [{"fox": 3}, {}]
        (seen,) = Client(url).all("/v1/visits")[0]["sightings"]
        assert (seen["by"], seen["details"]) == ("Ana", {"sex": "female", "observationComments": MARKUP})

        press(tab, "ArrowUp")
        expect(tab.locator("#state")).to_have_text("Reviewed by Ana")
        tab.get_by_label("Count of fox").fill("")
        tab.get_by_label("Comment").fill("")
        press(tab, "Shift+Enter")
        assert stored(tab, url) == [{"fox": None}, {}]
        said = [re.compile(r"Ana, \d{4}-.*: fox \(female\)$"), re.compile(r"Ana, .*: fox \u00d7 3 \(female, </script>")]
        expect(tab.locator("#history p")).to_have_text(said)


def test_nothing_is_marked_unseen_or_over_another_reviewers_mark(tmp_path, visit):
    shots = hourly("deer", "deer", "deer")
    make_store(tmp_path, {"gate": shots})
    with served(tmp_path) as url:
        tab, other = visit(url), Client(url)
        tab.route(f"**/{shots[2].id}/picture", lambda route: route.abort())
        tab.click("#start")
        tab.route("**/page/marks", lambda route: route.abort())
        press(tab, "+", "3")
        expect(tab.locator("#status")).to_have_text("Not saved: the server does not answer.")
        tab.unroute("**/page/marks")
        press(tab, "3")
        is_at(tab, "07:30")

        other("PUT", f"/v1/visits/v{shots[1].id[1:]}/label", {"label": "person", "by": "Bo"})
        press(tab, "3")
        expect(tab.locator("#status")).to_contain_text("has changed, and is now person, by Bo")
        assert stored(tab, url) == [{"fox": 2}, {"person": None}, {}]
        press(tab, "3")
        expect(tab.locator("#caption")).to_have_text("The picture could not be loaded.")
        assert corrections(tmp_path) == ["fox", "fox", None]
        tab.clock.fast_forward(5000)
        tab.keyboard.press("Enter")
        expect(tab.locator("#status")).to_contain_text("picture is not on the screen")

        tab.keyboard.press("u")
        is_at(tab, "07:30")
        assert stored(tab, url) == [{"fox": 2}, {"person": None}, {}]


def test_a_new_species_in_an_empty_visit_is_on_the_frame_on_show_and_moves_no_digit(tmp_path, visit):
    shots = bursts("empty", "deer")
    make_store(tmp_path, {"gate": shots})
    with served(tmp_path) as url:
        tab = visit(url)
        tab.click("#start")
        press(tab, "ArrowRight", "ArrowRight")
        expect(tab.locator("#picture")).to_have_attribute("src", re.compile(shots[2].id))
        before = tab.locator("#choices button").all_text_contents()
        assert before[-1] == "6unknown"
        type_label(tab, "wolf", "Enter", "1")
        assert stored(tab, url) == [{"wolf": None}, {}]
        assert corrections(tmp_path)[:3] == ["unknown", "unknown", "wolf"]
        type_label(tab, "angler", "Enter", "2")
        expect(tab.locator("[name=label] option", has_text="angler")).to_be_attached()
        assert {"name": "angler", "kind": "person"} in Client(url).get("/page/about")["labels"]
        tab.reload()
        expect(tab.locator("#choices button")).to_have_text([*before, "7wolf", "8angler"])


def test_a_grid_confirms_and_undoes_just_what_is_on_the_screen(tmp_path, visit):
    shots = hourly("fox", *["deer"] * 29)
    shots[-1].confidence = 0.4
    make_store(tmp_path, {"gate": shots, "pond": hourly("deer")})
    with served(tmp_path) as url:
        tab, other = visit(url, viewport={"width": 1100, "height": 720}), Client(url)
        tab.select_option("[name=label]", "deer")
        expect(tab.locator("#confirm-all")).to_contain_text("Confirm 8 as deer")
        tab.locator(".tile input").nth(1).click()
        other("PUT", f"/v1/frames/{shots[3].id}/label", {"label": "fox"})
        glance(tab, "#confirm-all")
        tab.click("#confirm-all")
        expect(tab.locator("#notice")).to_contain_text("Nothing was saved")
        glance(tab, "#confirm-all")
        tab.dblclick("#confirm-all")
        deer = {"deer": None}
        assert stored(tab, url) == (saved := [{}, deer, {}, {"fox": None}, *[deer] * 5, *[{}] * 22])
        tab.click("#undo-all")
        expect(tab.locator(".tile .reviewed")).to_have_count(7)
        assert stored(tab, url) == saved
        tab.click("#undo-all")
        assert [said for said in stored(tab, url) if said] == [{"fox": None}]

        tab.focus("[name=since]")
        tab.keyboard.type("05022024", delay=30)
        expect(tab.locator(".tile").first).to_contain_text("2024-05-02")
        expect(tab.locator("[name=since]")).to_have_value("2024-05-02")
        tab.fill("[name=max_confidence]", "50")
        tab.locator("[name=max_confidence]").blur()
        expect(tab.locator(".tile")).to_have_count(1)
        tab.goto(f"{url}#camera=gate&reviewed=true")
        expect(tab.locator(".tile b")).to_have_text(["fox"])
        expect(tab.locator(".tile img")).to_have_css("opacity", "1")


def test_the_worthiest_visit_comes_first_and_the_sample_gives_the_accuracy(tmp_path, visit):
    shots, few = hourly(*["deer"] * 12), hourly("deer", "deer")
    shots[7].confidence, shots[2].plain = 0.3, "fox"
    for shot in shots[:2] + shots[3:7] + shots[8:]:
        shot.correction = "deer"
    make_store(tmp_path, {"gate": shots, "pond": few})
    with Results.latest(tmp_path) as results:
        results.row("INSERT INTO faults VALUES (1, 'fogged', '2024-05-01T09:30:00', 3, NULL)")
    with served(tmp_path) as url:
        (fault,) = Client(url).all("/v1/cameras")[0]["faults"]
        assert fault == {"kind": "fogged", "since": "2024-05-01T09:30:00", "until": None, "frame": shots[3].id}
        tab = visit(url)
        expect(tab.locator("#view-faults")).to_contain_text("gate: fogged since 2024-05-01 09:30")
        tab.select_option("[name=order]", "worth")
        expect(tab.locator(".tile").first).to_contain_text("13:30")
        tab.keyboard.press("n")
        press(tab, "3", "Escape")  # a fox
        tab.get_by_role("button", name="Accuracy").click()
        gate, pond = tab.locator(".standing").first, tab.locator(".standing").last
        expect(pond).to_contain_text("It takes 2 more reviews")
        tab.locator("#species").get_by_role("button", name="Review the sample").click()
        expect(tab.locator(".tile")).to_have_count(3)
        tab.click("#start")
        expect(tab.locator("#state")).to_contain_text("Drawn at random")
        press(tab, "Enter", "Enter", "Enter", "Escape")
        tab.get_by_role("button", name="Accuracy").click()
        expect(gate).to_contain_text(re.compile("Fogged since.*92% right.*83% without.*mended 1 and spoiled 0"))
        expect(pond).to_contain_text("100% right")
        deer = tab.locator("#species tr", has_text="deer").locator("td")
        expect(deer).to_have_text(["deer", "13", "93%", "100%", "13 (13 to 13)"])

    tab.goto(write_report(tmp_path, cameras=["gate"]).as_uri())
    expect(tab.locator(".standing")).to_contain_text(re.compile("Fogged since.*92% right"))


@CHROMIUM_ONLY
def test_a_table_of_guesses_is_refused_until_its_presences_are_confirmed(tmp_path, visit):
    shots = hourly("deer", "deer", "deer", *["empty"] * 22, "deer")
    shots[0].confidence, shots[1].confidence = 0.99, 0.95
    make_store(tmp_path, {"gate": shots})
    with served(tmp_path) as url:
        tab = visit(f"{url}#view=tables")
        form = tab.locator(".table", has_text="Detection history")

        def ask():
            form.get_by_label("Species").select_option("deer")
            form.get_by_label("Download").click()

        def row(started):
            return started.value.path().read_text(encoding="utf-8-sig").splitlines()[1].split(",")[-2:]

        ask()
        expect(form.locator(".note")).to_contain_text("2 reviews would settle it")
        with tab.expect_download() as started:
            form.get_by_role("button", name="Leave the guesses out").click()
        assert row(started) == ["0", "0"]
        ask()
        form.get_by_role("button", name="Review them").click()
        tab.click("#start")
        is_at(tab, "05-01 06:30")
        press(tab, "3")  # the surest is a fox, so the next surest of its day is needed
        is_at(tab, "05-01 07:30")
        press(tab, "Enter")
        is_at(tab, "05-02 07:30")
        press(tab, "Enter", "Escape")
        tab.get_by_role("button", name="Tables").click()
        with tab.expect_download() as started:
            ask()
        assert row(started) == ["1", "1"]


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


@CHROMIUM_ONLY
def test_charts_and_tables_behind_a_token_with_names_as_text_and_people_left_out(tmp_path, visit):
    shots = hourly(MARKUP, "People")
    make_store(tmp_path, {MARKUP: shots}, ("empty", MARKUP, "People"))
    with served(tmp_path, "secret", people=False) as url:
        tab = visit(url)
        tab.fill("input", "secret")
        tab.keyboard.press("Enter")
        expect(tab.locator(".tile b")).to_have_text([MARKUP, "People"])
        assert tab.locator(".tile img").count() == tab.locator(".tile .withheld").count() == 1
        tab.click("#start")
        press(tab, "Enter")
        expect(tab.locator("#so-far")).to_have_text("1 of 2 visits reviewed")
        press(tab, "Escape")

        tab.get_by_role("button", name="Charts").click()
        expect(tab.locator(".sighting h3")).to_have_count(2)
        assert sorted(tab.locator(".hours li").all_text_contents()) == ["06:00: 1 (1 reviewed)", "07:00: 1"]
        assert tab.locator('img[src="x"]').count() == 0

        tab.get_by_role("button", name="Tables").click()
        expect(tab.locator(".table")).to_have_count(len(tables.FILES) + 1)
        with tab.expect_download() as started:
            tab.get_by_label("Download Visits").click()
        assert started.value.suggested_filename == "visits.csv"
        with started.value.path().open(encoding="utf-8-sig", newline="") as file:
            assert [(row["label"], row["reviewed"]) for row in csv.DictReader(file)] == [
                (MARKUP, "true"),
                ("People", "false"),
            ]

        package = tab.locator(".table", has_text="Camtrap DP")
        package.get_by_label("Download").click()
        expect(package.locator(".note")).to_contain_text("could not be written")
        with (dates := tmp_path / "dates.csv").open("w", newline="") as file:
            header = ["camera", "latitude", "longitude", "utc_offset", "start", "end", "label", "scientificName"]
            rows = [[MARKUP, 52, 5, "+02:00", "2024-05-01", "2024-05-02", MARKUP, "Meles meles"]]
            csv.writer(file).writerows([header, *rows, [*[""] * 6, "People", "Homo sapiens"]])
        tab.get_by_label("Deployments").set_input_files(dates)
        expect(tab.locator(".table").first).to_contain_text("deployments.csv is in use")
        package.locator("[name=title]").fill("Spring")
        package.get_by_label("Contact").fill("The field station")
        package.get_by_label("Sampling design").select_option("targeted")
        with tab.expect_download() as started:
            package.get_by_label("Download").click()
        assert "observations.csv" in zipfile.ZipFile(started.value.path()).namelist()
