"""What the page shows, in a real browser."""

from datetime import datetime, timedelta, timezone

from playwright.sync_api import expect

from t3a.web.report import write_report
from tests.runtime.web.report.reviewing import CHROMIUM_ONLY, MARKUP, PHONE
from tests.runtime.web.report.stores import Shot, hourly, make_store


def bars(tab, label, kind):
    """The numbers that a chart lists."""
    row = tab.locator(".sighting", has=tab.get_by_role("heading", name=label, exact=True))
    return row.locator(f".{kind} li").all_text_contents()


def test_sightings_are_charted_by_day_and_hour_for_all_cameras_and_for_each(tmp_path, visit):
    night = datetime(2024, 5, 3, 23, 50, tzinfo=timezone(timedelta(hours=2)))
    gate = [
        *(Shot("deer", at) for at in range(3)),
        Shot("deer", 600),
        Shot("empty", 7200, correction="fox"),
        Shot(None),
    ]
    tab = visit(write_report(make_store(tmp_path, {"gate": gate, "north/pond 1": [Shot("deer", night)]})))
    assert tab.locator(".figures b").all_inner_texts() == ["4", "1", "2", "6", "0", "1"]
    assert tab.locator(".subtitle").inner_text() == "1 May 2024 to 3 May 2024 · 2 cameras"
    assert bars(tab, "deer", "time") == ["1 May 2024: 2", "3 May 2024: 1"]
    assert bars(tab, "deer", "hours") == ["06:00: 2", "23:00: 1"]
    assert bars(tab, "fox", "hours") == ["08:00: 1 (1 reviewed)"]
    heights = tab.eval_on_selector_all(
        ".hours u", "all => all.map((one) => one.offsetHeight / one.parentNode.offsetHeight)"
    )
    assert heights == [0, 0, 1]
    hours = tab.locator(".hours").first
    hours.locator(".bars span").nth(6).click()
    assert hours.locator("output").inner_text() == "06:00: 2"
    tab.keyboard.press("ArrowRight")
    assert hours.locator("output").inner_text() == "07:00: 0"
    assert "UTC+02:00" in tab.inner_text("#sightings")

    tab.get_by_role("link", name="north/pond 1").click()
    expect(tab.locator("h1")).to_have_text("north/pond 1")
    assert bars(tab, "deer", "hours") == ["23:00: 1"]

    tab.select_option("#camera", label="gate")
    expect(tab.locator("h1")).to_have_text("gate")
    assert tab.locator("#errors td").all_inner_texts() == ["IMG_0005.JPG", "Damaged. the <b>file</b> is empty"]
    assert tab.locator("#supports .card").count() == 0
    tab.click("#supports summary")
    expect(tab.locator("#supports .card")).to_have_count(5)
    assert tab.evaluate("Promise.all([...document.querySelectorAll('.card img')].map(i => i.decode().then(() => 1)))")


def test_visits_per_100_camera_days_count_the_camera_that_took_no_photo(tmp_path, visit):
    make_store(tmp_path, {"gate": [*hourly("deer", "deer", "deer"), Shot("deer", 40 * 86400)], "pond": hourly("fox")})
    (dates := tmp_path / "deployments.csv").write_text(
        "camera,start,end\ngate,2024-05-01,2024-05-20\npond,2024-05-01,2024-05-10\nmute,2024-05-01,2024-05-20\n"
    )
    tab = visit(write_report(tmp_path))
    assert tab.locator(".rate").all_inner_texts() == ["6 per 100 camera days", "2 per 100 camera days"]
    assert "over 50 camera days, and leave out 1 visit " in tab.inner_text("#sightings")
    tab.select_option("#camera", label="gate")
    expect(tab.locator(".rate")).to_have_text("15 per 100 camera days")
    dates.unlink()
    assert "frames stand in for the deployments' dates" in visit(write_report(tmp_path)).inner_text("#sightings")


def test_a_camera_counts_for_a_species_only_where_it_has_a_visit(tmp_path, visit):
    slip = [Shot("fox" if at == 2 else "deer", at, confidence=0.6) for at in range(5)]
    tab = visit(write_report(make_store(tmp_path, {"gate": slip, "pond": hourly("fox")})))
    expect(tab.locator(".sighting", has_text="fox")).to_contain_text("2 frames · 1 camera")


def test_times_that_would_mislead_are_explained_and_not_charted(tmp_path, visit):
    cameras = {
        "copied": [Shot("deer", 0, source="file"), Shot("deer", 900, source="clock")],
        "idle": [],
        "reset": [*hourly("fox"), Shot("fox", datetime(1970, 1, 1)), Shot("fox", 10**7, source="file")],
    }
    tab = visit(write_report(make_store(tmp_path, cameras)))
    assert "3 frames have no capture time" in tab.inner_text("#sightings")
    assert "skip the gap between 1 Jan 1970 and 1 May 2024" in tab.inner_text("#sightings")
    assert bars(tab, "fox", "time") == ["1 Jan 1970: 1", "1 May 2024: 1"]
    assert bars(tab, "deer", "hours") == []

    tab.select_option("#camera", label="copied")
    expect(tab.locator("#sightings")).to_contain_text("there are no charts")
    assert tab.locator(".chart").count() == 0
    assert "2024" not in tab.inner_text("#view")

    tab.select_option("#camera", label="idle")
    expect(tab.locator("#sightings")).to_contain_text("No frame has been classified yet")
    tab.goto(write_report(make_store(tmp_path / "empty", {})).as_uri())
    assert tab.inner_text("h1") == "No results yet"


def test_galleries_say_what_they_leave_out_among_many_classes(tmp_path, visit):
    classes = ("deer", "fox", "person", *(f"bird {number}" for number in range(997)))
    shots = hourly(*["deer"] * 100, "fox", "fox", "fox", "person", "person", *classes[3:23])
    shots[100].pictured = False
    for week, shot in enumerate(shots):
        shot.time = 7 * 86400 * week
    tab = visit(write_report(make_store(tmp_path, {"gate": shots}, classes)))
    deer, fox, person, *_ = tab.locator("#pictures .coverage").all_inner_texts()
    assert deer == "A selection of 24 of 100 frames."
    assert fox == "2 of 3 frames. 1 no longer has a picture."
    assert person == "0 of 2 frames. 2 withheld for privacy."
    assert bars(tab, "deer", "time")[:2] == ["May 2024: 5", "Jun 2024: 4"]

    assert tab.locator(".sighting").count() == 10
    tab.click("#sightings .more")
    assert tab.locator(".sighting").count() == 23
    tab.fill("#pictures .find", "Bird 19")
    assert tab.locator("#pictures h3").all_inner_texts() == ["bird 19"]


@CHROMIUM_ONLY
def test_names_stay_text_on_a_phone(tmp_path, visit):
    camera = f"@{MARKUP} 森 100%#+"
    shots = [Shot(MARKUP, file=f"-{MARKUP}\n;.jpg"), Shot("__proto__", 900, plain=MARKUP), Shot(None, file=MARKUP)]
    folder = make_store(tmp_path / "r&amp;d's", {camera: shots, "x" * 200: []}, (MARKUP, "__proto__"))
    tab = visit(write_report(folder), **PHONE)
    tab.locator("#cameras a").first.tap()
    expect(tab.locator("h1")).to_have_text(camera)
    assert sorted(tab.locator("#pictures .card b").all_text_contents()) == [MARKUP, "__proto__"]
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert tab.title() == "r&amp;d's · t3a report"
    assert tab.locator('img[src="x"]').count() == 0
