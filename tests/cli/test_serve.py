import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from tests.cards import current_rows, frames_of, write_card
from tests.models import picture_of
from tests.runtime.web.serving import Client, encoded
from tests.runtime.web.test_intake import answer_on, begin
from tools.benchmarks.camera_rig import wait_for

FOX = encoded(picture_of("fox"))


@contextmanager
def serving(*arguments, token=""):
    command = [sys.executable, "-m", "t3a_cli", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"T3A_TOKEN": token}) as process:
        try:
            yield process, Client(re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0], token)
        finally:
            process.kill()


def test_review_while_cards_are_read(cli, model, tmp_path):
    card, out = tmp_path / "card", tmp_path / "results"
    write_card(card, 3)
    cli("run", model, card, "--out", out)
    with serving(out) as (process, client):
        write_card(card, 5)
        cli("run", model, card, "--out", out)
        rows, table = client.all("/v1/frames"), (out / "predictions.csv").stat()
        assert len(rows) == 5
        client("PUT", f"/v1/frames/{rows[4]['id']}/label", {"label": "fox"})
        assert (out / "predictions.csv").stat().st_mtime_ns == table.st_mtime_ns
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert [row["reviewed"] for row in current_rows(out)] == ["false"] * 4 + ["true"]


def test_posted_frames_are_kept_within_a_size(model, tmp_path):
    noise = encoded(np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8))
    with serving(tmp_path, "--model", model, "--max-size", "1MB") as (_, client):
        ids = [client("POST", f"/v1/cameras/gate/frames?time={1e9 + 99 * at:.0f}", noise)["id"] for at in range(150)]
        wait_for(lambda: client.send("GET", f"/v1/frames/{ids[0]}").status == 404, "the oldest frame to go")
        assert client.get(f"/v1/frames/{ids[-1]}")["id"] == ids[-1]


def test_sigterm_finishes_what_was_accepted(model, tmp_path):
    with serving(tmp_path, "--model", model, token="s3cret") as (process, client):
        client("POST", "/v1/cameras/gate/frames", FOX)
        client("POST", "/v1/cameras/gate/frames", FOX, {"Authorization": ""}, status=401)
        with begin(client, "gate", len(FOX), "Expect: 100-continue\r\nAuthorization: Bearer s3cret\r\n") as connection:
            assert b" 100 " in connection.recv(1000)
            with socket.create_connection(client.address, timeout=60) as idle:
                client.get("/health")
                process.terminate()
                assert idle.recv(1) == b""  # it has begun to stop
            connection.sendall(FOX)
            assert answer_on(connection)[0] == 200
        assert process.wait(60) == 0
    assert [row.label for row in frames_of(tmp_path)] == ["fox", "fox"]


def test_frames_that_are_posted_during_an_upgrade_are_all_answered(cli, model, other, tmp_path):
    def post():
        while not upgraded.wait(0.01):
            ids.append(client("POST", "/v1/cameras/gate/frames", FOX)["id"])
        return client("POST", "/v1/cameras/gate/frames", FOX)

    with serving(tmp_path, "--model", model) as (_, client), ThreadPoolExecutor() as pool:
        ids, upgraded = [client("POST", "/v1/cameras/gate/frames", FOX)["id"]], threading.Event()
        client("PUT", f"/v1/frames/{ids[0]}/label", {"label": "deer"})
        posting = pool.submit(post)
        try:
            said = cli("upgrade", tmp_path, other, "--reclassify").stdout
        finally:
            upgraded.set()
        assert "hare" in (last := posting.result())["probabilities"]
        assert [row["id"] for row in client.all("/v1/frames")] == [*ids, last["id"]]
    assert "originals cannot be reached: 1 of gate" in said and "keep their answer" in said


def test_what_keeps_it_from_starting(cli, model, tmp_path):
    environment = os.environ | {"T3A_TOKEN": ""}
    # It is refused before it listens.
    open_to_all = cli("serve", tmp_path, "--model", model, "--host", "0.0.0.0", "--port", 0, status=1, env=environment)
    assert "T3A_TOKEN" in open_to_all.stderr
    assert "not a results folder" in cli("serve", tmp_path, "--port", 0, status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", tmp_path, "--model", model, "--port", taken.getsockname()[1], status=1).stderr
    assert not list(tmp_path.iterdir())
