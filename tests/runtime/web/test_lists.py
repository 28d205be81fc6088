import base64
import csv
import io
import json
import random
import zipfile
from datetime import datetime, timedelta
from urllib.parse import urlencode

import pytest

from t3a.outputs.formats import Options, write_format
from t3a.outputs.review_priority import visits_to_review
from t3a.store import Results
from t3a.store.visits import CameraVisits
from t3a.web import orders, tables
from t3a.web.report import write_report
from tests.cards import frames_of
from tests.runtime.web.report.stores import CLASSES, START, Shot, data_of, hourly, make_store
from tests.runtime.web.serving import Client, served

CAMERAS = ("a/b & c", "gate", "é")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng = random.Random(0)

    def shot(number):
        label = rng.choice([*CLASSES, "deer", None])
        correction = rng.choice(CLASSES) if label and rng.random() < 0.2 else None
        source = "file" if number > 35 else "exif"
        return Shot(label, rng.randrange(12) * 20_000 + number, None, rng.random(), correction, source)

    folder = make_store(tmp_path_factory.mktemp("lists") / "r", {name: [*map(shot, range(40))] for name in CAMERAS})
    with Results.latest(folder) as results:
        results.row("UPDATE frames SET top = json_array(json_array(label, confidence)) WHERE label IS NOT NULL")
    return folder


@pytest.fixture(scope="module")
def client(folder):
    with served(folder) as url:
        yield Client(url)


def test_pages_add_up_to_just_what_a_filter_asks_for(folder, client, monkeypatch):
    monkeypatch.setattr("t3a.store.pages.STRIDE", 7)
    rng, frames, found = random.Random(1), frames_of(folder), 0
    with Results.open(folder) as results:
        visits = [visit for name in CAMERAS for visit in CameraVisits(results, name)]
    day = (START + timedelta(days=1)).date()
    choices = {
        "camera": CAMERAS, "label": CLASSES, "reviewed": (True, False), "since": [day], "until": [day],
        "min_confidence": [0.4], "max_confidence": [0.8],
    }  # fmt: skip
    for _ in range(20):
        asked = {key: rng.choice(among) for key, among in choices.items() if rng.random() < 0.25}

        def passes(first, reviewed, seen, asked=asked):
            if first.status != "ok":
                return asked.keys() <= {"camera"} and asked.get("camera", first.camera) == first.camera
            low, high, date = asked.get("min_confidence", 0), asked.get("max_confidence", 1), first.time.date()
            return (
                (asked.get("camera", first.camera), asked.get("reviewed", reviewed)) == (first.camera, reviewed)
                and (first.time_source == "exif" or not asked.keys() & {"since", "until"})
                and asked.get("since", date) <= date <= asked.get("until", date)
                and any(asked.get("label", one.label) == one.label and low <= one.confidence <= high for one in seen)
            )

        query = urlencode(asked | {"limit": rng.choice([9, 50, 10**6])})
        expected = [one.id for one in frames if passes(one, bool(one.correction), [one])]
        assert [one["id"] for one in client.all(f"/v1/frames?{query}")] == expected, query
        expected = [one.id for one in visits if passes(one.sightings[0].best, one.reviewed, one.sightings)]
        assert [one["id"] for one in client.all(f"/v1/visits?{query}")] == expected, query
        found += len(expected)
    assert found > 100


def test_an_order_keeps_its_pages_while_visits_are_reviewed(tmp_path, monkeypatch):
    shots = [Shot("fox" if hour % 3 else "deer", 3600 * hour, confidence=1 - hour / 50) for hour in range(25)]
    make_store(tmp_path, {"gate": shots, "pond": shots[:5]})
    with Results.open(tmp_path) as results:
        wanted = [(visit.id, drawn) for visit, drawn in visits_to_review(results, ["gate"])]
    with served(tmp_path) as url:
        client, path = Client(url), "/v1/visits?order=worth&camera=gate&limit=4"
        assert [(one["id"], one["drawn"]) for one in client.all(path)] == wanted
        assert {one["label"] for one in client.all(f"{path}&label=deer")} == {"deer"}
        assert len(client.all("/v1/visits?order=random&min_confidence=0.9")) == 11

        cursor = client.get(path)["next"]
        for id, _ in wanted[:5]:
            client("PUT", f"/v1/visits/{id}/label", {"label": "deer"})
        assert [one["id"] for one in client.get(f"{path}&cursor={cursor}")["items"]] == [id for id, _ in wanted[5:9]]
        monkeypatch.setattr(orders, "KEPT", 1)
        afresh = client.all(path)
        assert len(afresh) == 20
        assert client.get(f"{path}&cursor={cursor}")["items"] == afresh[:4]
        for query in ("order=doubt", "order=worth&reviewed=true", "order=worth&cursor=x", "order=worth&from=v1"):
            client.get(f"/v1/visits?{query}", 422)


def test_lists_and_rows_agree(client):
    assert [one["name"] for one in client.all("/v1/cameras?limit=2")] == list(CAMERAS)
    visits = client.all("/v1/visits")
    assert client.all(f"/v1/visits?limit=7&from={visits[20]['id']}") == visits[20:]
    opened = client.get(f"/page/visits/{visits[3]['id']}")
    assert opened["visit"] == client.get(f"/v1/visits/{visits[3]['id']}") == visits[3]
    rows = [row for row in client.all("/v1/frames") if row["visit"] == visits[3]["id"]]
    assert [row["id"] for row in opened["frames"]] == [row["id"] for row in rows] != []
    assert client.get(f"/v1/frames/{rows[0]['id']}") == rows[0]
    assert client.all("/v1/visits?camera=GATE&label=Deer") == client.all("/v1/visits?camera=gate&label=deer") != []
    assert client.get("/v1/frames?camera=%27+OR+1--") == {"items": [], "next": None}


@pytest.mark.parametrize(
    "query",
    [
        "limit=0", "limit=x", "reviewed=perhaps", "reviwed=true", "min_confidence=2", "min_confidence=nan", "since=May",
        "cursor=x", "cursor=ff", "cursor=" + b"0:99999999999999999999:a".hex(),
    ],
)  # fmt: skip
def test_a_bad_filter_is_named(client, query):
    for kind in ("frames", "visits"):
        assert query.partition("=")[0] in client.get(f"/v1/{kind}?{query}", 422)["error"]


def test_every_error_is_json(client, monkeypatch):
    assert "no route" in client.get("/results.sqlite", 404)["error"]
    assert "no route" in client("PUT", "/v1/cameras", status=405)["error"]
    assert "--model" in client("POST", "/v1/cameras/gate/frames", b"x", status=405)["error"]
    monkeypatch.setattr(Results, "cameras", None)
    assert "TypeError" in client.get("/v1/cameras", 500)["error"]


def test_the_schema_has_the_public_routes_alone(client):
    schema = client.get("/openapi.json")
    assert {path for path in schema["paths"] if not path.startswith("/v1/")} == {"/health", "/metrics"}
    assert set(schema["paths"]["/v1/visits/{id}/label"]) == {"put", "delete"}
    assert "#/$defs" not in json.dumps(schema)


def test_tables_are_those_of_the_command(folder, client, tmp_path):
    for format in tables.FILES.keys() - {"camtrap-dp"}:
        asked = {"camera": "gate"} | ({"unreviewed": "mark"} if format in ("record-table", "detection-history") else {})
        asked |= {"species": "deer", "occasion": 2} if format == "detection-history" else {}
        reply = client.send("POST", f"/page/tables/{format}", asked)
        with Results.open(folder) as results:
            write_format(results, format, tmp_path / format, Options(**asked))
        own = (tmp_path / format).read_bytes()
        assert ("understates effort" in reply.headers["T3A-Warnings"]) == (format in ("effort", "detection-history"))
        assert "--" not in reply.headers["T3A-Warnings"]
        if format == "megadetector":
            assert reply.json["images"] == json.loads(own)["images"]
        else:
            assert (reply.body, reply.headers["Content-Disposition"].endswith('.csv"')) == (own, True)
    client("POST", "/page/tables/copies", status=404)


def upload(text):
    return base64.b64encode(text.encode()).decode()


def test_uploaded_deployments_are_kept_for_the_charts_the_tables_and_the_report(tmp_path):
    def days():
        (camera,) = client.get("/page/charts")["cameras"]
        assert data_of(write_report(tmp_path))["cameras"][0]["days"] == camera["days"]
        return camera["days"]

    with served(make_store(tmp_path, {"gate": hourly("deer", "fox")})) as url:
        client, asked = Client(url), {"title": "Deer", "contact": "Us", "sampling_design": "targeted"}
        assert "--" not in client("POST", "/page/tables/camtrap-dp", {}, status=422)["error"]
        table = "camera;lat;lon;utc_offset;start;end\ngate;50;8;+01:00;2024-05-01;2024-05-10\n"
        assert client.send("POST", "/page/deployments", {"table": upload(table)}).status == 204
        assert (days(), client.get("/page/about")["deployments"]) == (10, "deployments.csv")
        refused = client("POST", "/page/deployments", {"table": upload("camera\npond\n")}, status=422)
        assert "a row in deployments.csv for the cameras gate" in refused["error"]
        assert (tmp_path / "deployments.csv").read_text() == table
        (tmp_path / "deployments.csv").write_text(table.replace("05-10", "05-20"))
        assert days() == 20

        asked["names"] = upload("label,scientificName\ndeer,Cervus elaphus\nfox,Vulpes vulpes\n")
        reply = client.send("POST", "/page/tables/camtrap-dp", asked)
        assert reply.status == 200, reply.body
        with zipfile.ZipFile(io.BytesIO(reply.body)) as package:
            rows = csv.DictReader(io.StringIO(package.read("observations.csv").decode()))
            assert "Cervus elaphus" in {row["scientificName"] for row in rows}


@pytest.mark.parametrize("time", [datetime(9999, 12, 31, 23, 59, 59), datetime(1, 1, 1)])
def test_a_stored_time_at_the_calendars_end_breaks_nothing(tmp_path, time):
    shots = [Shot(label, at, top=((label, 0.9),)) for label, at in [("deer", 0), ("deer", time), ("fox", time)]]
    make_store(tmp_path, {"gate": shots[:2], "pond": shots[2:]})
    assert len(data_of(write_report(tmp_path))["cameras"]) == 2
    with served(tmp_path) as url:
        client = Client(url)
        assert len(client.get("/page/charts")["cameras"]) == 2
        assert len(client.all("/v1/visits?until=9999-12-31&since=0001-01-01")) == 1
        assert [one["dated"] for one in client.all("/v1/visits")] == [True, False, False]
        client.get("/v1/visits?order=confirm")
        asked = {"detection-history": {"species": "deer", "unreviewed": "keep"}, "record-table": {"unreviewed": "keep"}}
        for format in tables.FILES.keys() - {"camtrap-dp"}:
            assert client.send("POST", f"/page/tables/{format}", asked.get(format, {})).status == 200, format
        places = "".join(f"{name},50,8,+01:00,2024-05-01,2024-05-09\n" for name in ("gate", "pond"))
        (tmp_path / "deployments.csv").write_text(f"camera,lat,lon,utc_offset,start,end\n{places}")
        names = upload("label,scientificName\ndeer,Cervus elaphus\nfox,Vulpes vulpes\n")
        about = {"title": "Deer", "contact": "Us", "sampling_design": "targeted", "names": names}
        assert (reply := client.send("POST", "/page/tables/camtrap-dp", about)).status == 200, reply.body
