"""Cameras behind TLS, which each FFmpeg treats differently if it is left to."""

import os
import threading
from contextlib import closing
from functools import partial

import pytest

from t3a.base.errors import InputError
from t3a.sources.live.config import read_config
from t3a.sources.live.feeds.source import Dropout
from t3a.sources.live.reconnect import make_source
from t3a.sources.live.tls import Verifier
from tests.cli.watch.rig import HttpCamera, self_signed
from tools.benchmarks.camera_rig import feeder, free_port, rtsp_server, wait_for


def look(folder, url, keys=""):
    config = folder / "watch.toml"
    config.write_text(f"model = 'model'\nout = 'results'\n[cameras.gate]\nurl = '{url}'\ntimeout = 60\n{keys}")
    source = make_source(read_config(config).cameras["gate"])
    with closing(source.shots(threading.Event())) as shots:
        return next(shots).frame()


@pytest.fixture(params=["https", "rtsps"])
def serve(request, program, visits, tmp_path, cleanup):
    """Start a camera with a certificate, and return its URL."""

    def start(certificate):
        if request.param == "https":
            return f"https://{cleanup.enter_context(HttpCamera(certificate=certificate)).place}/video"
        port = free_port()
        server = rtsp_server(program("mediamtx"), tmp_path, "secret", tls=(port, *certificate))
        cleanup.callback(server.kill)
        cleanup.callback(feeder(program("ffmpeg"), visits, server, "gate").kill)
        wait_for(lambda: "is publishing" in server.log.read_text(), "the feeder")
        return f"rtsps://viewer:secret@127.0.0.1:{port}/gate"

    return start


def test_a_self_signed_camera_is_refused_until_it_is_trusted(serve, program, tmp_path, monkeypatch):
    certificate = self_signed(program, tmp_path)
    self_signed(program, tmp_path / "other")
    gate = partial(look, tmp_path, serve(certificate))
    for keys in ("", "ca_file = 'other/cert.pem'"):
        with pytest.raises(Dropout, match=r"not trusted \(self.signed certificate\); set ca_file.*verify = false"):
            gate(keys)
    assert gate("ca_file = 'cert.pem'").shape == gate("verify = false").shape
    monkeypatch.setenv("SSL_CERT_FILE", os.fspath(certificate[0]))  # the system's own
    assert gate().ndim == 3


def test_a_trusted_certificate_must_name_the_camera(serve, program, tmp_path):
    gate = partial(look, tmp_path, serve(self_signed(program, tmp_path, "DNS:camera.example")))
    with pytest.raises(Dropout, match=r"mismatch.*127\.0\.0\.1.*the name that it bears"):
        gate("ca_file = 'cert.pem'")
    assert gate("verify = false").ndim == 3


def test_ffmpeg_checks_its_own_connection_too(program, tmp_path, cleanup, monkeypatch):
    camera = cleanup.enter_context(HttpCamera(certificate=self_signed(program, tmp_path)))
    monkeypatch.setattr(Verifier, "shake_hands", lambda *_: None)
    with pytest.raises(Dropout):
        look(tmp_path, f"https://viewer:secret@{camera.place}/video")
    assert camera.paths == []


def test_a_port_without_tls_is_named(tmp_path, cleanup):
    with pytest.raises(Dropout, match="does not speak TLS"):
        look(tmp_path, f"https://{cleanup.enter_context(HttpCamera()).place}/video")


@pytest.mark.parametrize(
    ("scheme", "keys", "words"),
    [
        ("rtsp", "verify = true", "verify goes with a url that starts with https:// or rtsps://"),
        ("https", "verify = false\nca_file = 'cert.pem'", "ca_file has no effect"),
        ("https", "ca_file = 'gone.pem'", "cannot load the ca_file .*gone.pem: No such file"),
        ("rtsps", "ca_file = 'watch.toml'", "Expected a PEM file"),
    ],
)
def test_keys_that_cannot_work_are_refused_before_connecting(tmp_path, scheme, keys, words):
    with pytest.raises(InputError, match=words):
        look(tmp_path, f"{scheme}://127.0.0.1:{free_port()}/gate", keys)
