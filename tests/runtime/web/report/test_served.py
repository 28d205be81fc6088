"""Reviewing in the page of `t3a serve`, in a real browser and against a real server."""

import re

import pytest
from playwright.sync_api import expect

from t3a.base.errors import InputError
from t3a.base.names import NO_LABELS, checked_label
from t3a.base.tables import MISSING
from tests.runtime.web.report.reviewing import (
    MARKUP,
    bursts,
    choice,
    corrections,
    glance,
    is_at,
    press,
    stopped_clock,
    stored,
    type_label,
)
from tests.runtime.web.report.stores import hourly, make_store
from tests.runtime.web.serving import Client, served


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
