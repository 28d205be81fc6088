"""The accuracy, charts and tables of the page of `t3a serve`, in a real browser."""

import csv
import re
import zipfile

from playwright.sync_api import expect

from t3a.store import Results
from t3a.web import tables
from t3a.web.report import write_report
from tests.runtime.web.report.reviewing import (
    CHROMIUM_ONLY,
    MARKUP,
    is_at,
    press,
)
from tests.runtime.web.report.stores import hourly, make_store
from tests.runtime.web.serving import Client, served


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
