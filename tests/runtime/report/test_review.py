"""Relabelling in a real browser, and the way back into the store."""

import csv

from playwright.sync_api import expect

from t3a.report import write_report
from t3a.store import Results
from tests.runtime.report.stores import Shot, hourly, make_store

MARKUP = '</script><img src="x" onerror="document.title=1">{{7*7}}&amp;'


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def card(tab, shot):
    return tab.locator(f'#pictures .card[data-id="{shot.id}"]')


def download(tab, path):
    with tab.expect_download() as started:
        tab.click("#download")
    started.value.save_as(path)
    tab.get_by_role("button", name="Done").click()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def corrections(folder):
    with Results.open(folder) as results:
        return [frame.correction for frame in results.frames()]


def test_marks_made_with_the_keyboard_reach_the_store(tmp_path, visit, cli):
    shots = hourly(*["deer"] * 7)
    shots[4].correction = "deer"
    folder = make_store(tmp_path / "results", {"gate": shots})
    page = write_report(folder)
    tab = visit(page)
    card(tab, shots[0]).click()
    press(tab, "3", "Enter")  # fox; confirmed
    press(tab, "1", "u", "ArrowRight")  # undone
    press(tab, "1", "ArrowLeft", "Delete", "ArrowRight")  # taken back
    press(tab, "Delete", "ArrowRight")  # a stored correction withdrawn
    press(tab, "/", *"EMP", "Enter")
    press(tab, "/", *"badger", "Enter")
    assert tab.inner_text("#download") == "Download 4 marks"  # a new species takes a second Enter
    press(tab, "Enter")

    tab.reload()
    assert card(tab, shots[0]).locator("b").inner_text() == "fox"
    labels = {0: "fox", 1: "deer", 4: "", 5: "empty", 6: "badger"}
    header, *rows = download(tab, tmp_path / "marks.csv")
    assert header == ["id", "camera", "file", "label"]
    assert sorted(rows) == sorted([shots[at].id, "gate", f"IMG_{at:04}.JPG", label] for at, label in labels.items())
    assert tab.text_content("#command") == "t3a correct results corrections.csv --new-species"

    cli("correct", folder, tmp_path / "marks.csv", "--new-species")
    assert corrections(folder) == ["fox", "deer", None, None, None, "empty", "badger"]

    # This page does not know that its marks were applied, so taking one back must still give a row.
    card(tab, shots[1]).click()
    press(tab, "Backspace")
    write_report(folder)
    tab.reload()
    assert card(tab, shots[0]).get_attribute("data-state") == "reviewed"
    assert download(tab, tmp_path / "marks.csv")[1:] == [[shots[1].id, "gate", "IMG_0001.JPG", ""]]


def test_marks_outlive_a_report_and_stay_with_their_folder(tmp_path, visit):
    shots = hourly("deer")
    folder = make_store(tmp_path / "a" / "results", {"gate": shots, "pond": hourly("fox")})
    twin = make_store(tmp_path / "b" / "results", {"gate": shots, "pond": hourly("fox")})  # the same frame ids
    page = write_report(folder, tmp_path / "report.html", cameras=["gate"])
    tab, other_tab = visit(page), visit(page)
    card(tab, shots[0]).click()
    press(tab, "3")
    expect(card(other_tab, shots[0]).locator("b")).to_have_text("fox")

    write_report(twin, page)
    tab.reload()
    assert tab.is_disabled("#download")

    write_report(folder, page, cameras=["pond"])
    tab.reload()
    assert download(tab, tmp_path / "marks.csv")[1:] == [[shots[0].id, "gate", "IMG_0000.JPG", "fox"]]

    tab.click("#download")
    tab.once("dialog", lambda question: question.accept())
    tab.click("#clear")
    tab.reload()
    assert tab.is_disabled("#download")


def test_the_keyboard_goes_on_through_a_long_gallery(tmp_path, visit):
    shots = hourly(*["deer"] * 20)
    tab = visit(write_report(make_store(tmp_path, {"gate": shots})))
    assert tab.locator("#pictures .card").count() == 12
    press(tab, "ArrowRight", "ArrowRight", "ArrowDown", "ArrowDown")
    assert tab.get_attribute(".selected", "data-id") == shots[13].id
    selected, panel = tab.locator(".selected").bounding_box(), tab.locator("#review").bounding_box()
    assert 0 < selected["y"] < selected["y"] + selected["height"] <= panel["y"]
    press(tab, "ArrowUp", "ArrowLeft")
    assert tab.get_attribute(".selected", "data-id") == shots[6].id
    press(tab, "Escape", "1")
    assert tab.is_hidden("#review")
    assert tab.is_disabled("#download")


def test_names_stay_text_on_a_phone_and_in_a_spreadsheet(tmp_path, visit, cli):
    classes = (MARKUP, '=1+1, "é"', "__proto__")
    camera = f"@{MARKUP} 森 100%#+"
    shots = [Shot(MARKUP, file=f"-{MARKUP}\n;.jpg"), Shot("__proto__", 900, plain=MARKUP), Shot(None, file=MARKUP)]
    folder = make_store(tmp_path / "r&amp;d's", {camera: shots, "x" * 200: []}, classes)
    tab = visit(write_report(folder), viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.locator("#cameras a").first.tap()
    expect(tab.locator("h1")).to_have_text(camera)
    card(tab, shots[0]).tap()
    tab.locator("#choices button").nth(1).tap()
    tab.tap("#confirm")
    tab.tap("#undo")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert tab.title() == "r&amp;d's · t3a report"
    assert tab.locator('img[src="x"]').count() == 0

    rows = download(tab, tmp_path / "marks.csv")
    assert rows[1:] == [[shots[0].id, f"'{camera}", f"'{shots[0].file}", f"'{classes[1]}"]]
    cli("correct", folder, tmp_path / "marks.csv")
    assert corrections(folder) == [classes[1], None, None]


def test_a_browser_that_cannot_keep_marks_says_so_and_still_downloads_them(tmp_path, visit):
    shots = hourly("deer")
    tab = visit(write_report(make_store(tmp_path, {"gate": shots})))
    tab.evaluate("""() => {
        for (let size = 1 << 23, key = 0; size; ) {
            try { localStorage.setItem(key++, "x".repeat(size)); } catch { size >>= 1; }
        }
    }""")
    assert tab.is_hidden("#unsaved")
    card(tab, shots[0]).click()
    press(tab, "Enter")
    assert tab.is_visible("#unsaved")
    assert download(tab, tmp_path / "marks.csv")[1][3] == "deer"
