import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from http.client import HTTPResponse
from urllib.parse import quote, unquote

import pytest

import t3a
from t3a.store import Results
from t3a.web import intake, messages
from tests.cards import NOON, blend, frames_of
from tests.models import picture_of
from tests.runtime.web.serving import Client, encoded, running, served

FOX = encoded(picture_of("fox"))


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with running(tmp_path_factory.mktemp("serve") / "results", model=model) as (url, site):
        yield Client(url), site


@pytest.fixture
def client(server):
    return server[0]


def begin(client, camera, size, more=""):
    """Send the head of a request, and none of its body."""
    connection = socket.create_connection(client.address, timeout=30)
    length = f"Content-Length: {size}" if size else "Transfer-Encoding: chunked"
    connection.sendall(
        f"POST /v1/cameras/{camera}/frames HTTP/1.1\r\nHost: localhost\r\n{length}\r\n{more}\r\n".encode()
    )
    return connection


def answer_on(connection):
    with closing(HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.headers, response.read()


def test_posted_frames_are_answered_and_learned_from_exactly_as_by_a_stream(model, tmp_path):
    shots = [(encoded(blend(seed)), NOON + timedelta(seconds=40 * seed)) for seed in range(60)]
    with (
        t3a.Runtime(model, state=tmp_path / "embedded", threads=1) as runtime,
        served(tmp_path / "a", model=model) as url,
    ):
        client, stream = Client(url), runtime.stream("north/gate é")
        for number, (picture, time) in enumerate(shots):
            own = stream.classify(picture, time=time)
            seen = client("POST", f"/v1/cameras/north%2Fgate%20%C3%A9/frames?time={time.isoformat()}", picture)
            assert seen == {name: getattr(own, name) for name in seen} | {
                "time": time.isoformat(),
                "box": list(own.box),
                "animals": [],
            }
            assert set(seen) == {name for name in vars(own) if name[0] != "_"}
            if number % 20 == 5:  # at once, before any commit is due
                stream.correct(own, "fox")
                assert client("PUT", f"/v1/frames/{own.id}/label", {"label": "Fox"})["label"] == "fox"
    assert frames_of(tmp_path / "a") == frames_of(tmp_path / "embedded")
    assert any(row.model_label != row.source_label for row in frames_of(tmp_path / "a"))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2024-05-04T12:00:00", "2024-05-04T12:00:00"),
        ("2024-05-04%2012:00", "2024-05-04T12:00:00"),
        ("2024-05-04T12:00:00+02:00", "2024-05-04T12:00:00+02:00"),
        ("2024-05-04T12:00:00.5%2B02:00", "2024-05-04T12:00:00.500000+02:00"),
        ("2024-05-04T12:00:00Z", "2024-05-04T12:00:00+00:00"),
        ("1714824000.25", "2024-05-04T12:00:00.250000+00:00"),
    ],
)
def test_times_as_clients_write_them(client, typed, meant):
    seen = client("POST", f"/v1/cameras/clock/frames?time={typed}", FOX)
    assert seen["time"] == client.get(f"/v1/frames/{seen['id']}")["time"] == meant


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("bad/frames", b"", "empty"),
        ("bad/frames", b"/etc/hostname", "not a JPEG"),
        ("bad/frames", FOX[:200], "truncated"),
        ("bad/frames?time=soon", FOX, "not a date"),
        ("bad/frames?time=01/02/2024", FOX, "could be"),
        ("bad/frames?time=nan", FOX, "not a date"),
        ("bad/frames?time=9999-12-31T23:59:59", FOX, "year"),
        ("bad/frames?time=0001-01-01T00:00:00%2B02:00", FOX, "year"),
        ("bad/frames?tiem=2024-01-01", FOX, "tiem"),
        ("bad%00/frames", FOX, "printable"),
        (f"bad{'x' * 200}/frames", FOX, "1 to 200"),
    ],
    ids=range(11),
)
def test_a_frame_that_is_refused_leaves_nothing(client, path, body, cause):
    assert cause in client("POST", f"/v1/cameras/{path}", body, status=422)["error"]
    assert not [camera for camera in client.all("/v1/cameras") if camera["name"].startswith("bad")]


def test_a_form_is_told_what_to_send(client):
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    assert "--data-binary" in client("POST", "/v1/cameras/bad/frames", b"--x\r\n" + FOX, form, status=415)["error"]


def test_a_key_gives_one_answer_and_one_lesson_at_once_later_and_after_a_restart(model, tmp_path):
    def post(camera="gate", picture=FOX, **options):
        return client("POST", f"/v1/cameras/{camera}/frames", picture, {"Idempotency-Key": "k1"}, **options)

    with served(tmp_path, model=model) as url, ThreadPoolExecutor(8) as pool:
        client = Client(url)
        post(picture=b"broken", status=422)  # which does not use the key up
        first, *others = pool.map(lambda _: post(), range(16))
        assert others == [first] * 15
        assert "another picture" in post(picture=encoded(picture_of("deer")), status=422)["error"]
        assert post("yard")["camera"] == "yard"
        client("PUT", f"/v1/frames/{first['id']}/label", {"label": "deer"})
        assert post() == first
    with served(tmp_path, model=model) as url:
        client = Client(url)
        assert post() == first
        assert [camera["frames"] for camera in client.all("/v1/cameras")] == [1, 1]


def test_a_key_is_found_while_its_commit_is_under_way(model, tmp_path, monkeypatch):
    from t3a.store.writer import Writer

    writing, go_on, add_frames = threading.Event(), threading.Event(), Writer.add_frames
    monkeypatch.setattr(Writer, "add_frames", lambda *args: (writing.set(), go_on.wait(30), add_frames(*args)))
    with served(tmp_path, model=model) as url, ThreadPoolExecutor(1) as pool:
        client = Client(url)
        first = client("POST", "/v1/cameras/gate/frames", FOX, {"Idempotency-Key": "k"})
        listing = pool.submit(client.all, "/v1/frames")
        assert writing.wait(30)
        again = client("POST", "/v1/cameras/gate/frames", FOX, {"Idempotency-Key": "k"})
        go_on.set()
        assert (again, len(listing.result())) == (first, 1)


def test_a_camera_keeps_its_crop(model, tmp_path):
    picture = picture_of("deer")
    picture[16:] = picture_of("fox")[16:]
    with t3a.Runtime(model, state=tmp_path) as runtime:
        runtime.stream("cropped", crop="bottom=32")
    with served(tmp_path, model=model) as url:
        answers = [Client(url)("POST", f"/v1/cameras/{name}/frames", encoded(picture)) for name in ("cropped", "new")]
    assert [one["label"] for one in answers] == ["deer", "fox"]
    with Results.open(tmp_path) as results:
        assert results.camera("cropped").settings["crop"] == "bottom=32"


def test_a_camera_keeps_its_threshold_and_is_found_by_any_name(model, tmp_path, cli):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        runtime.stream("Gate é", min_confidence=1).classify(encoded(blend(1)))
    cli("streams", tmp_path, "rename", "Gate é", "north")
    with served(tmp_path, model=model) as url:
        client = Client(url)
        for name in map(quote, ("north", " NORTH", "gate  e\u0301")):
            seen = client("POST", f"/v1/cameras/{name}/frames", encoded(blend(1)))
            assert (seen["camera"], seen["uncertain"]) == ("north", True)
            assert client.all(f"/v1/frames?camera={name}")[-1]["id"] == seen["id"]
            assert client.all(f"/v1/visits?camera={name}&order=worth")
            assert client.get(f"/page/about?camera={name}")["visits"]
            assert client.get(f"/page/charts?camera={name}")["cameras"][0]["name"] == "north"
            assert b"north" in client.send("POST", "/page/tables/visits", {"camera": unquote(name)}).body
        assert b't3a_frames_total{camera="north"} 3.0' in client.send("GET", "/metrics").body
    with Results.open(tmp_path) as results:
        assert [(one.name, one.settings["min_confidence"]) for one in results.cameras()] == [("north", 1)]


def test_a_mark_on_a_growing_visit_settles_what_was_seen(client):
    for _ in range(3):
        client("POST", "/v1/cameras/growing/frames", FOX)
    for label in ("deer", "person"):
        (visit,) = client.all("/v1/visits?camera=growing")
        client("POST", "/v1/cameras/growing/frames", FOX)
        now = client("PUT", f"/v1/visits/{visit['id']}/label", {"label": label}, {"If-Match": visit["version"]})
        assert now["label"] == label
        said = [row["reviewed"] and row["label"] for row in client.all("/v1/frames?camera=growing")]
        assert said == [label] * visit["frames"] + [False]


def test_an_oversized_body_is_refused_before_it_is_sent(client):
    with begin(client, "big", 10**12, "Expect: 100-continue\r\n") as connection:
        assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 413"
        assert b"the limit is 33,554,432" in answer_on(connection)[2]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_it_all_the_same_still_reads_why(client, chunked):
    body = (bytes(1 << 20) for _ in range(40)) if chunked else bytes(40 << 20)
    assert "limit" in client("POST", "/v1/cameras/big/frames", body, {"Connection": "close"}, status=413)["error"]


def test_a_full_queue_says_when_to_come_back_and_loses_nothing_that_it_took(server):
    client, site = server
    with ExitStack() as stack:
        held = []
        while site.intake.waiting < site.intake.room:
            held.append(stack.enter_context(begin(client, "queue", len(FOX), "Expect: 100-continue\r\n")))
            assert b" 100 " in held[-1].recv(1000)
        full = client.send("POST", "/v1/cameras/queue/frames", FOX)
        assert (full.status, full.headers["Retry-After"], "queue is full" in full.json["error"]) == (503, "1", True)
        assert client.get("/health")["status"] == "ok"
        held.pop().close()  # one that leaves gives its place back
        for connection in held:
            connection.sendall(FOX)
        assert {answer_on(connection)[0] for connection in held} == {200}
    assert len(client.all("/v1/frames?camera=queue")) == len(held) >= intake.MAX_WAITING - 1
    metrics = client.send("GET", "/metrics").body.decode()
    assert f't3a_frames_total{{camera="queue"}} {len(held)}.0' in metrics
    assert "t3a_frames_waiting 0.0" in metrics


def test_a_body_that_stalls_gives_up_its_place(server, monkeypatch):
    monkeypatch.setattr(messages, "STALL_SECONDS", 0.05)
    with begin(server[0], "slow", 100) as connection:
        assert answer_on(connection)[0] == 408
    assert server[1].intake.waiting == 0
