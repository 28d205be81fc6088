import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from datetime import datetime

import pytest

import t3a
from t3a.domain.reviews import Correction
from t3a.store import Results, adjuster_state
from t3a.store.visits import CameraVisits
from t3a.store.writer import Writer
from t3a.web.folder import Folder
from tests.cards import frames_of
from tests.models import picture_of
from tests.reviews import review
from tests.runtime.store.test_migrations import RELEASED
from tests.runtime.web.report.stores import Shot, make_store
from tests.runtime.web.serving import Client, served

BURSTS = [("deer", "empty", "deer"), ("fox", "deer"), ("empty", "empty"), ("fox",)]


@pytest.fixture
def folder(tmp_path):
    shots = [Shot(label, 3600 * hour + at) for hour, burst in enumerate(BURSTS) for at, label in enumerate(burst)]
    return make_store(tmp_path / "results", {"gate": [*shots, Shot(None)]})


@pytest.fixture
def client(folder):
    with served(folder) as url:
        yield Client(url)


def progress(client, label=""):
    about = client.get(f"/page/about?label={label}")
    return about["visits"], about["reviewed"]


def words(folder):
    return [Correction.on(frame) for frame in frames_of(folder)]


@pytest.mark.parametrize("locked", [False, True])
def test_a_label_is_on_disk_and_has_taught_when_it_is_answered(model, tmp_path, locked):
    def taught():
        with Results.open(tmp_path) as results:
            adjuster, _ = adjuster_state.load_adjuster(results, results.camera("gate"))
            return adjuster.predict(results.features(id)[None])[0, 2]  # how much the frame looks like a fox

    with t3a.Runtime(model, state=tmp_path) as runtime:
        id = runtime.stream("gate").classify(picture_of("deer")).id
    before = taught()
    with t3a.Runtime(model, state=tmp_path) if locked else nullcontext(), served(tmp_path) as url:
        client = Client(url)
        row = client("PUT", f"/v1/frames/{id}/label", {"label": " FOX "})
        assert (row["label"], row["model_label"], row["reviewed"]) == ("fox", "deer", True)
        assert (frames_of(tmp_path)[0].correction, taught() > before) == ("fox", True)
        assert client("DELETE", f"/v1/frames/{id}/label")["label"] == "deer"
        assert (frames_of(tmp_path)[0].correction, taught()) == (None, pytest.approx(before))


def test_a_visit_takes_a_second_species_and_counts(folder, client):
    id = client.all("/v1/visits")[0]["id"]
    visit = client("PUT", f"/v1/visits/{id}/label", {"label": "deer", "count": 3, "also": {"fox": None}})
    assert [(one["label"], one["count"]) for one in visit["sightings"]] == [("deer", 3), ("fox", None)]
    assert [one["id"] for one in client.all("/v1/visits?reviewed=true")] == [id]
    assert [frame.correction for frame in frames_of(folder)[:3]] == ["deer", "unknown", "deer"]
    visit = client("DELETE", f"/v1/visits/{id}/label")
    assert (visit["reviewed"], visit["count"], len(visit["sightings"])) == (False, None, 1)


def test_what_cannot_be_a_label_is_refused_with_its_cause(folder, client):
    before, frames, visit = words(folder), client.all("/v1/frames"), client.all("/v1/visits")[0]
    for path in (f"/v1/frames/{frames[0]['id']}/label", f"/v1/visits/{visit['id']}/label"):
        for body, cause in [
            ({"label": "dear"}, "Did you mean 'deer'"),
            ({"label": ""}, "printable"),
            ({"label": None}, "label"),
            ({"lable": "fox"}, "lable"),
            ({"label": "fox", "count": 0}, "whole number"),
            ({"label": "fox", "count": True}, "count"),
            ({"label": "empty", "count": 2}, "nothing is there"),
            ({"label": "fox", "also": [["deer"]]}, "also"),
            ({"label": "fox", "details": {"sex": "both"}}, "female"),
            ({"label": "fox", "details": {"colour": "red"}}, "colour"),
            ({"label": "lynx", "kind": "cat"}, "animal"),
            ({"label": "fox", "by": "\0"}, "printable"),
            (b"fox", "JSON"),
            (b'{"label": "\\ud800"}', "JSON"),
            (b'{"also":' + b"[" * 50_000, "JSON"),
            (b"", "label"),
        ]:
            assert cause in client("PUT", path, body, status=422)["error"]
        client("PUT", path, {"label": "x" * 100_000}, status=413)
    assert (
        "could not be read"
        in client("PUT", f"/v1/frames/{frames[-1]['id']}/label", {"label": "fox"}, status=422)["error"]
    )
    for path in ("frames/f0", "visits/v0", f"visits/{frames[0]['id']}", "frames/%C3%A9%00"):
        client("PUT", f"/v1/{path}/label", {"label": "fox"}, status=404)
    assert words(folder) == before

    name, path = "<b>=1+1</b> é", f"/v1/visits/{visit['id']}/label"
    assert client("PUT", path, {"label": name, "new_species": True})["label"] == name
    assert {"name": name, "kind": None} in client.get("/page/about")["labels"]
    client("PUT", path, {"label": name, "kind": "animal"})
    assert {"name": name, "kind": "animal"} in client.get("/page/about")["labels"]


def test_a_review_records_who_when_and_what(folder, client):
    path = f"/v1/visits/{client.all('/v1/visits')[0]['id']}"
    details = {"sex": "female", "lifeStage": "adult", "behavior": "grazing", "observationComments": "=limps"}
    client("PUT", f"{path}/label", {"label": "deer", "count": 2, "by": "Ana", "details": details})
    (seen,) = client("PUT", f"{path}/label", {"label": "deer", "by": "Bo", "details": {"sex": ""}})["sightings"]
    assert (seen["by"], seen["count"], seen["details"].keys()) == ("Bo", 2, details.keys() - {"sex"})
    (seen,) = client("PUT", f"{path}/label", {"label": "deer", "complete": True})["sightings"]
    assert (seen["by"], seen["count"], seen["details"]) == (None, None, {})
    assert client("PUT", f"{path}/label", {"label": "unknown"})["label"] == "unknown"
    client("DELETE", f"{path}/label?by=Cy")
    history = client.get(f"{path}/reviews")
    assert [(one["by"], *one["animals"]) for one in history] == [
        ("Ana", "deer"), ("Bo", "deer"), (None, "deer"), (None, "unknown"), ("Cy",),
    ]  # fmt: skip
    assert history[0]["details"] == details
    assert datetime.fromisoformat(history[0]["time"]).tzinfo
    assert client.get(f"/v1/visits/{client.all('/v1/visits')[1]['id']}/reviews") == []


def test_an_animal_stays_on_the_frame_where_it_was_found(folder, client):
    visit, frames = client.all("/v1/visits")[2], client.all("/v1/frames")
    path, other = f"/v1/visits/{visit['id']}/label", next(row for row in frames[5:7] if row["id"] != visit["best_id"])
    client("PUT", path, {"label": "fox", "shown": frames[0]["id"]}, status=422)
    for body in ({"shown": other["id"]}, {"count": 2}):
        assert client("PUT", path, {"label": "fox"} | body)["best_id"] == other["id"]
        assert [row["id"] for row in client.all("/v1/frames?label=fox&reviewed=true")] == [other["id"]]


@pytest.mark.parametrize("kind", ["frames", "visits"])
def test_of_reviewers_who_saw_the_same_only_one_changes_it(client, kind):
    path = f"/v1/{kind}/{client.all(f'/v1/{kind}')[0]['id']}"
    seen = {"If-Match": client.send("GET", path).headers["ETag"]}
    labels = ["fox", "deer", "person", "empty"]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda label: client.send("PUT", f"{path}/label", {"label": label}, seen), labels))
    assert sorted(reply.status for reply in replies) == [200, 412, 412, 412]
    winner = client.get(path)
    assert all((one.json if one.status == 200 else one.json[kind][0]) == winner for one in replies)
    client("DELETE", f"{path}/label", None, seen, status=412)
    assert client("PUT", f"{path}/label", {"label": winner["label"]}, seen) == winner  # its answer was lost
    other = next(label for label in labels if label != winner["label"])
    tags = {"If-Match": f'{seen["If-Match"]}, W/"{winner["version"]}"'}
    assert client("PUT", f"{path}/label", {"label": other}, tags)["label"] == other
    assert client("PUT", f"{path}/label", {"label": winner["label"]})["label"] == winner["label"]


@pytest.mark.parametrize("versioned", [True, False])
def test_another_process_that_gets_in_after_the_reading(folder, client, monkeypatch, versioned):
    visit, change = client.all("/v1/visits")[0], Folder.change

    def overtaken(self, command):
        monkeypatch.undo()
        review(folder, [(frames_of(folder)[1].id, "person")])
        return change(self, command)

    monkeypatch.setattr(Folder, "change", overtaken)
    reply = client.send(
        "PUT", f"/v1/visits/{visit['id']}/label", {"label": "fox"}, versioned and {"If-Match": visit["version"]}
    )
    expected = (412, [None, "person", None]) if versioned else (200, ["fox", "unknown", "fox"])
    assert (reply.status, [frame.correction for frame in frames_of(folder)[:3]]) == expected


def test_a_grid_is_saved_whole_or_not_at_all(folder, client):
    visits = client.all("/v1/visits")
    marks = [{"target": one["id"], "version": one["version"], "animals": [["fox", None]]} for one in visits]
    client("PUT", f"/v1/visits/{visits[1]['id']}/label", {"label": "deer"})
    before = words(folder)
    refused = client("POST", "/page/marks", {"marks": marks}, status=412)
    assert ([one["reviewed"] for one in refused["visits"]], words(folder)) == ([False, True, False, False], before)
    done = client("POST", "/page/marks", {"marks": marks[:1] + marks[2:]})
    assert [(one["label"], one["reviewed"]) for one in done["visits"]] == [("fox", True)] * 3
    client("PUT", f"/v1/visits/{visits[0]['id']}/label", {"label": "deer"})
    client("POST", "/page/undo", {"revisions": done["revisions"]}, status=412)


def test_any_marks_can_be_repeated_and_undone_exactly_and_progress_follows(folder, client):
    rng, history = random.Random(0), []
    for _ in range(30):
        kind = rng.choice(["visit", "frame"])
        target = rng.choice(client.all(f"/v1/{kind}s?max_confidence=1&since=2000-01-01"))
        species = rng.sample(["deer", "fox", "person", "lynx"], rng.choice([0, 1, 1, 2]))
        animals = {"empty": None} if rng.random() < 0.2 else {name: rng.choice([None, None, 2, 5]) for name in species}
        asked = {
            "marks": [{"target": target["id"], "version": target["version"], "animals": animals}],
            "kind": "animal",
        }
        before = words(folder)
        history.append((before, {"revisions": client("POST", "/page/marks", asked)["revisions"]}))
        after = words(folder)
        client("POST", "/page/marks", asked)
        assert words(folder) == after
        with Results.open(folder) as results:
            foxes = [visit.reviewed for visit in CameraVisits(results, "gate") if "fox" in visit.labels]
        assert progress(client, "fox") == (len(foxes), sum(foxes))
    for before, step in reversed(history):
        client("POST", "/page/undo", step)
        client("POST", "/page/undo", step)
        assert words(folder) == before
    assert progress(client) == (4, 0)


def test_a_visit_that_has_grown_is_not_confirmed_unseen(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        for time in (1000, 1100):
            runtime.stream("gate").classify(picture_of("deer"), time=time)
    with served(tmp_path) as url:
        client = Client(url)
        visit, _ = client.all("/v1/visits")
        assert progress(client)[0] == 2
        with t3a.Runtime(model, state=tmp_path) as runtime:
            runtime.stream("gate").classify(picture_of("fox"), time=1050)
        path, seen = f"/v1/visits/{visit['id']}/label", {"If-Match": visit["version"]}
        assert client("PUT", path, {"label": "deer"}, seen, status=412)["visits"][0]["frames"] == 3
        assert progress(client)[0] == 1


def test_a_folder_of_the_first_format_is_reviewed(tmp_path):
    shutil.copytree(RELEASED / "85e38ff" / "results", tmp_path, dirs_exist_ok=True)
    before = {frame.id: frame.label for frame in frames_of(tmp_path)}
    with served(tmp_path) as url:
        client = Client(url)
        assert {row["id"]: row["label"] for row in client.all("/v1/frames")} == before
        visit = client.all("/v1/visits?reviewed=false")[0]
        assert client("PUT", f"/v1/visits/{visit['id']}/label", {"label": visit["label"]})["reviewed"]


def test_a_writer_can_start_while_marks_keep_coming(folder, client):
    id, stop = client.all("/v1/frames")[0]["id"], threading.Event()

    def keep_marking():
        while not stop.is_set():
            client("PUT", f"/v1/frames/{id}/label", {"label": "fox"})

    with ThreadPoolExecutor(1) as pool:
        marking = pool.submit(keep_marking)
        try:
            for _ in range(20):
                Writer(folder).close()
                stop.wait(0.013)
        finally:
            stop.set()
        marking.result()


def test_a_writer_that_does_not_answer_keeps_the_mark_queued(folder, client, monkeypatch):
    monkeypatch.setattr("t3a.engine.cameras.submitting.PATIENCE", 0.1)
    frame = client.all("/v1/frames")[0]
    request = "PUT", f"/v1/frames/{frame['id']}/label", {"label": "fox"}, {"If-Match": frame["version"]}
    with closing(Writer(folder)):
        busy = client.send(*request)
        assert (busy.status, busy.headers["Retry-After"], "queued" in busy.json["error"]) == (503, "1", True)
    assert client(*request)["label"] == "fox"
