import io
import math
import shutil
from contextlib import closing
from datetime import timedelta

import av
import numpy as np
import pytest
from PIL import Image

from t3a.media import playback
from t3a.media.clips import Clip
from t3a.media.visit_picture import kept_of
from t3a.store import pictures
from t3a.store.writer import Writer
from tests.cards import NOON, frames_of, ingest, write_clip, write_still
from tests.models import colour_of, picture_of
from tests.runtime.web.report.stores import CLASSES, Shot, hourly, make_store
from tests.runtime.web.serving import Client, served

SCENES = [picture_of(label) for label in ("empty", "fox", "deer") for _ in range(10)]


@pytest.fixture(scope="module")
def card(model, tmp_path_factory):
    card = tmp_path_factory.mktemp("pictures") / "card"
    for number, name in enumerate(["a.jpg", "b.jpg", "c.jpg", "d.jpg", "e.tif"]):
        write_still(card / name, "deer", None if name == "e.tif" else NOON + timedelta(hours=number), number)
    write_clip(card / "old.avi", SCENES, codec="mjpeg")
    write_clip(card / "new.mp4", SCENES[::-1], codec="libx264")
    (card / "notes.jpg").write_text("private")
    ingest(model, card, card.with_name("results"))
    return card, {(row.file.path, row.number): row.id for row in frames_of(card.with_name("results"))}


@pytest.fixture(scope="module")
def client(card):
    with served(card[0].with_name("results")) as url:
        yield Client(url)


def opened(reply):
    assert (reply.status, reply.headers["Content-Type"]) == (200, "image/jpeg")
    return np.asarray(Image.open(io.BytesIO(reply.body), formats=["JPEG"]))


def looks_like(pixels, label):
    return np.abs(pixels.mean((0, 1)) - colour_of(label)).max() < 35


def described(client, id):
    return next(row for row in client.get(f"/page/visits/v{id[1:]}")["frames"] if row["id"] == id)


def test_a_still_is_served_as_it_is_or_as_a_jpeg(card, client):
    folder, ids = card
    reply = client.send("GET", f"/v1/frames/{ids['a.jpg', None]}/picture")
    assert (reply.body, reply.headers["T3A-Picture"]) == ((folder / "a.jpg").read_bytes(), "original")
    assert described(client, ids["a.jpg", None])["picture"] == "original"
    assert opened(client.send("GET", f"/v1/frames/{ids['a.jpg', None]}/picture?width=32")).shape == (24, 32, 3)
    assert looks_like(opened(client.send("GET", f"/v1/frames/{ids['e.tif', None]}/picture")), "deer")
    client.get(f"/v1/frames/{ids['notes.jpg', None]}/picture", 404)
    client.get(f"/page/frames/{ids['a.jpg', None]}/clip", 404)


def test_a_file_that_is_gone_or_is_another_gives_way_to_the_thumbnail(card, client, tmp_path):
    folder, ids = card
    for name in ("b.jpg", "d.jpg"):
        (folder / name).unlink()
    write_still(folder / "c.jpg", "fox")  # the next card
    (folder / "d.jpg").symlink_to(write_still(tmp_path / "other.jpg", "fox"))
    for id in (ids[name, None] for name in ("b.jpg", "c.jpg", "d.jpg")):
        reply = client.send("GET", f"/v1/frames/{id}/picture")
        assert reply.body == client.send("GET", f"/page/frames/{id}/thumbnail").body
        assert looks_like(opened(reply), "deer")
        assert reply.headers["T3A-Picture"] == described(client, id)["picture"] == "thumbnail"


def test_a_live_visit_shows_its_kept_picture_before_its_thumbnail(tmp_path):
    make_store(tmp_path, {"gate": (shots := [Shot("deer", 0), Shot("deer", 1)])})
    kept = kept_of(picture_of("deer", size=(480, 640)), None)
    with closing(Writer(tmp_path)) as writer, writer.transaction():
        pictures.save(writer.results, {shots[0].id: kept})
    with served(tmp_path) as url:
        client, address = Client(url), f"/v1/frames/{shots[0].id}/picture"
        reply = client.send("GET", address)
        assert (reply.body, reply.headers["T3A-Picture"]) == (kept.jpeg, "kept")
        assert opened(client.send("GET", f"{address}?width=320")).shape == (240, 320, 3)
        assert [described(client, shot.id)["picture"] for shot in shots] == ["kept", "thumbnail"]


def test_a_clip_gives_each_frame_and_plays(card, client):
    folder, ids = card
    for number, label in [(0, "empty"), (10, "fox"), (20, "deer")]:
        assert looks_like(opened(client.send("GET", f"/v1/frames/{ids['old.avi', number]}/picture")), label)
    row = described(client, ids["old.avi", 20])
    assert (row["clip"], row["seconds"]) == (True, 2)
    with av.open(io.BytesIO(client.send("GET", f"/page/frames/{row['id']}/clip").body)) as played:
        frames = list(played.decode(video=0))
        assert (played.streams.video[0].codec_context.name, len(frames)) == ("h264", 30)
        assert frames[20].time == pytest.approx(2) and looks_like(frames[20].to_ndarray(format="rgb24"), "deer")
    part = client.send("GET", f"/page/frames/{ids['new.mp4', 0]}/clip", None, {"Range": "bytes=4-99"})
    assert (part.status, part.body) == (206, (folder / "new.mp4").read_bytes()[4:100])
    shutil.copy(folder / "new.mp4", folder / "old.avi")
    client.get(f"/page/frames/{row['id']}/clip", 404)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "libx264"), ("a.avi", "mjpeg"), ("a.ts", "mpeg2video")]
)
def test_seeking_finds_the_frame_that_was_classified(tmp_path, name, codec):
    path = write_clip(tmp_path / name, [picture_of(n // 40 % 3, seed=n) for n in range(300)], 25, codec)
    for number, seconds, pixels in Clip(path, math.inf, only=(101, 177, 299)):
        assert np.array_equal(playback.frame_at(path, number, round(seconds, 3)), pixels)
    assert number == 299


def test_no_people(tmp_path):
    shots = [
        Shot("deer", 0), Shot("person", 5), Shot("deer", 1000, plain="person"), Shot("deer", 2000),
        Shot("fox", 3000, source="file"), Shot("person", 3001, source="file"), Shot("deer", 9000, source="file"),
    ]  # fmt: skip
    with served(make_store(tmp_path, {"gate": shots}), people=False) as url:
        client = Client(url)

        def shown():
            paths = ("/v1/frames/{}/picture", "/page/frames/{}/thumbnail")
            statuses = [{client.send("GET", path.format(shot.id)).status for path in paths} for shot in shots]
            assert all(one in ({200}, {403}) for one in statuses)
            return [at for at, one in enumerate(statuses) if one == {200}]

        assert shown() == [3, 6]
        assert [one["hidden"] for one in client.all("/v1/visits")] == [True, True, False, True, True, False]
        assert described(client, shots[0].id)["picture"] == "hidden"
        client.get(f"/page/frames/{shots[0].id}/clip", 403)
        client("PUT", f"/v1/frames/{shots[3].id}/label", {"label": "deer", "also": {"Human": 1}, "new_species": True})
        assert shown() == [6]


def test_a_withheld_visit_cannot_be_brought_into_view(tmp_path):
    shots = hourly("deer", "deer", "deer", "deer", "vehicle")
    shots += [Shot("deer", 10), Shot("deer", 20)]
    shots[0].correction, shots[1].correction = "person", "ranger"  # which has no kind
    with served(make_store(tmp_path, {"gate": shots}, (*CLASSES, "vehicle")), people=False) as url:
        client = Client(url)
        person, ranger, third, fourth, _ = visits = client.all("/v1/visits")
        assert [one["hidden"] for one in visits] == [True, True, False, False, True]
        part = f"visits/v{shots[-1].id[1:]}-1"  # of the first, cut with a gap of one second
        for path in (f"visits/{person['id']}", f"visits/{ranger['id']}", f"frames/{shots[0].id}", part):
            client("PUT", f"/v1/{path}/label", {"label": "deer"}, status=403)
            client("DELETE", f"/v1/{path}/label", status=403)
        client("PUT", f"/v1/visits/{third['id']}/label", {"label": "Ranger", "kind": "animal"}, status=403)
        assert not client("PUT", f"/v1/visits/{third['id']}/label", {"label": "lynx", "kind": "animal"})["hidden"]

        mark = {"target": fourth["id"], "version": fourth["version"], "animals": {"hunter": None}}
        done = client("POST", "/page/marks", {"marks": [mark], "kind": "person"})
        for revision in (1, *done["revisions"]):
            client("POST", "/page/undo", {"revisions": [revision]}, status=403)
        assert [one["hidden"] for one in client.all("/v1/visits")] == [True, True, False, True, True]
