"""Relabelling in the report, in a real browser, and the way back into the store."""

import csv

import pytest
from playwright.sync_api import expect

from t3a.base.errors import InputError
from t3a.base.names import NO_LABELS, checked_label
from t3a.base.tables import MISSING
from t3a.web.report import page as page_module
from t3a.web.report import write_report
from tests.runtime.web.report.reviewing import MARKUP, PHONE, corrections, glance, press, stopped_clock, type_label
from tests.runtime.web.report.stores import Shot, hourly, make_store


def card(tab, shot):
    return tab.locator(f'#pictures .card[data-id="{shot.id}"]')


def download(tab, path):
    if tab.is_visible("#review"):
        tab.click("#close")
    with tab.expect_download() as started:
        tab.click("#download")
    started.value.save_as(path)
    tab.get_by_role("button", name="Done").click()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_marks_made_with_the_keyboard_reach_the_store(tmp_path, visit, cli):
    shots = hourly(*["deer"] * 7)
    shots[4].correction = "deer"
    folder = make_store(tmp_path / "results", {"gate": shots})
    page = write_report(folder)
    tab = visit(page)
    tab.click("#start")
    press(tab, "3", "Enter")  # fox; confirmed
    press(tab, "1", "u", "ArrowRight")  # undone
    press(tab, "1", "ArrowLeft", "ArrowLeft", "Delete", "ArrowRight")  # on past the reviewed one, and taken back
    press(tab, "Delete", "ArrowRight")  # a stored correction withdrawn
    type_label(tab, "EMP", "Tab", "Enter")
    type_label(tab, "badger", "Enter")
    assert tab.text_content("#download") == "Download 4 marks"  # a new species takes a second Enter
    press(tab, "Enter")
    expect(tab.locator("#about")).to_contain_text("IMG_0002.JPG")  # the first that was skipped

    tab.reload()
    assert card(tab, shots[0]).locator("b").inner_text() == "fox"
    labels = {0: "fox", 1: "deer", 4: "", 5: "empty", 6: "badger"}
    header, *rows = download(tab, tmp_path / "marks.csv")
    assert header == ["id", "camera", "file", "label", "report_revision", "replaces"]
    wanted = [[shots[at].id, "gate", f"IMG_{at:04}.JPG", label, "1", ""] for at, label in labels.items()]
    assert sorted(rows) == sorted(wanted)
    assert tab.text_content("#command") == "t3a correct results corrections.csv --new-species"

    cli("correct", folder, tmp_path / "marks.csv", "--new-species")
    assert corrections(folder) == ["fox", "deer", None, None, None, "empty", "badger"]

    # This page does not know that its marks were applied, so taking one back must still give a row.
    card(tab, shots[1]).click()
    press(tab, "Backspace")
    write_report(folder)
    tab.reload()
    assert card(tab, shots[0]).get_attribute("data-state") == "reviewed"
    assert [row[:4] for row in download(tab, tmp_path / "marks.csv")[1:]] == [[shots[1].id, "gate", "IMG_0001.JPG", ""]]
    cli("correct", folder, tmp_path / "marks.csv")
    assert corrections(folder)[:2] == ["fox", None]


def test_only_what_was_typed_and_seen_is_marked(tmp_path, visit):
    shots = hourly(*["deer"] * 6)
    tab = visit(write_report(make_store(tmp_path, {"gate": shots}, ("deer", "cattle", "fox"))))
    tab.click("#start")
    type_label(tab, "Fox")
    tab.click("#confirm")
    type_label(tab, "cat", "Enter", "Enter")
    type_label(tab, "NA", "Enter", "Enter")
    expect(tab.locator("#status")).to_contain_text("missing value")
    tab.click("#confirm")
    press(tab, "Escape")
    type_label(tab, "cattle")
    with stopped_clock(tab):
        tab.keyboard.press("Enter")
        expect(tab.locator("#about")).to_contain_text("IMG_0003.JPG")
        tab.keyboard.press("Enter")
        expect(tab.locator("#status")).to_contain_text("not marked")
    glance(tab)
    tab.click("#confirm")
    glance(tab)
    tab.dispatch_event("#confirm", "click", {"detail": 2})  # however slow, the second click of a double one
    rows = download(tab, tmp_path / "marks.csv")[1:]
    assert [(row[0], row[3]) for row in rows] == [
        (shot.id, label) for shot, label in zip(shots, ["fox", "cat", "cattle", "deer"], strict=False)
    ]


def test_a_label_that_tables_take_for_missing_is_refused_unless_it_is_a_class():
    assert MISSING - {""} <= NO_LABELS
    for label in NO_LABELS:
        with pytest.raises(InputError, match="missing value"):
            checked_label(f" {label}", ["deer"], new_species=True)
    assert checked_label("NA", ["deer", "NA"], new_species=False) == "NA"


def test_old_marks_neither_hide_nor_undo_a_later_correction(tmp_path, visit, cli, monkeypatch):
    monkeypatch.setattr(page_module, "LATEST_CORRECTIONS", 1)
    shots = hourly("deer", "deer", "deer")
    shots[1].correction = "fox"
    folder = make_store(tmp_path / "results", {"gate": shots})
    tab = visit(write_report(folder))
    card(tab, shots[0]).click()
    press(tab, "3", "3", "ArrowRight", "Delete")
    download(tab, marks := tmp_path / "marks.csv")
    for shot in shots[:2]:
        cli("correct", folder, shot.id, "person")

    cli("correct", folder, marks)
    assert corrections(folder) == ["person", "person", "fox"]
    write_report(folder)
    tab.reload()
    assert [card(tab, shot).locator("b").inner_text() for shot in shots] == ["person", "person", "fox"]
    assert "IMG_0000.JPG: now person; yours: fox" in tab.inner_text("#problems")
    assert tab.is_disabled("#download")

    tab.get_by_role("button", name="Use mine").click()
    download(tab, marks)
    cli("correct", folder, marks)
    assert corrections(folder) == ["fox", None, "fox"]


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
    assert download(tab, tmp_path / "marks.csv")[1:] == [[shots[0].id, "gate", "IMG_0000.JPG", "fox", "0", ""]]

    tab.click("#download")
    tab.once("dialog", lambda question: question.accept())
    tab.click("#clear")
    tab.reload()
    assert tab.is_disabled("#download")


def test_names_stay_text_on_a_phone_and_in_a_spreadsheet(tmp_path, visit, cli):
    classes = (MARKUP, '=1+1, "é"', "__proto__")
    camera = f"@{MARKUP} 森 100%#+"
    shots = [Shot(MARKUP, file=f"-{MARKUP}\n;.jpg"), Shot("__proto__", 900, plain=MARKUP), Shot(None, file=MARKUP)]
    folder = make_store(tmp_path / "r&amp;d's", {camera: shots, "x" * 200: []}, classes)
    tab = visit(write_report(folder), **PHONE)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.locator("#cameras a").first.tap()
    expect(tab.locator("h1")).to_have_text(camera)
    card(tab, shots[0]).tap()
    glance(tab)
    tab.locator("#choices button").nth(1).tap()
    expect(tab.locator("#animals")).to_have_text("__proto__")
    glance(tab)
    tab.tap("#confirm")
    tab.tap("#undo")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert tab.title() == "r&amp;d's · t3a report"
    assert tab.locator('img[src="x"]').count() == 0

    rows = download(tab, tmp_path / "marks.csv")
    assert rows[1:] == [[shots[0].id, f"'{camera}", f"'{shots[0].file}", f"'{classes[1]}", "0", ""]]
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
    assert tab.is_hidden("#unkept")
    card(tab, shots[0]).click()
    press(tab, "Enter")
    assert tab.is_visible("#unkept")
    assert download(tab, tmp_path / "marks.csv")[1][3] == "deer"
