"""`t3a watch --check` passes what can start, and fails what cannot, in the words of a real start."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import t3a
from t3a.base.errors import T3AError
from t3a.sources.live.config import read_config
from t3a.sources.live.watch import Watch
from t3a.web.watch_port import serving
from t3a_cli.watch_check import check
from tests.cards import write_still
from tests.cli.watch.rig import PASSWORD, HttpCamera, assert_no_password
from tests.models import make_model, picture_of
from tests.released.conftest import RELEASED
from tools.benchmarks.camera_rig import free_port, wait_for


def test_check_tries_every_camera_and_writes_nothing(cli, model, rtsp, visits, tmp_path, cleanup):
    server, _ = rtsp
    wait_for(lambda: "is publishing" in server.log.read_text() or "online" in server.log.read_text(), "the feeder")
    silent, at = cleanup.enter_context(HttpCamera("silent")), f"127.0.0.1:{server.port}"
    closed = cleanup.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    (tmp_path / "notes.mp4").write_text("no video")
    top, config = f"model = '{model}'\nout = 'results'\n[cameras]\n", tmp_path / "watch.toml"
    good = f"""
        typed = {{ url = "rtsp://viewer:{PASSWORD.replace("%", "%25")}@{at}/gate", crop = "bottom=30", timeout = 60 }}
        udp = {{ url = "rtsp://viewer:${{SECRET}}@{at}/gate", transport = "UDP", timeout = 60 }}
        opencv = {{ webcam = '{visits}', timeout = 60 }}
        uploads = {{ folder = "." }}
    """
    bad = f"""
        locked = {{ url = "rtsp://viewer:wr0ng@{at}/gate", timeout = 60 }}
        lost = {{ url = "rtsp://viewer:${{SECRET}}@{at}/nothing", timeout = 60 }}
        off = {{ url = "rtsp://viewer:${{SECRET}}@127.0.0.1:{closed.getsockname()[1]}/gate" }}
        silent = {{ url = "rtsp://viewer:${{SECRET}}@{silent.place}/gate", timeout = 1 }}
        notes = {{ file = "notes.mp4" }}
        gone = {{ folder = "gone" }}
        unplugged = {{ webcam = '{tmp_path}/video9' }}
        cropped = {{ file = '{visits}', crop = "top=500" }}
    """
    config.write_text(top + good + bad)
    done = cli("watch", config, "--check", status=1, env=os.environ | {"SECRET": PASSWORD})
    found = {line.split()[2]: line for line in done.stdout.splitlines() if line.split()[1] == "camera"}
    expected = {
        "typed": ("ok", "320 x 150"),
        "udp": ("ok", "320 x 180"),
        "opencv": ("ok", "256 x 192"),
        "uploads": ("ok", "listed"),
        "locked": ("FAILED", "wrong user name or password"),
        "lost": ("FAILED", "no stream at that path"),
        "off": ("FAILED", "refused"),
        "silent": ("FAILED", "does not answer"),
        "notes": ("FAILED", "cannot be played"),
        "gone": ("FAILED", "No such file"),
        "unplugged": ("FAILED", "cannot be opened"),
        "cropped": ("FAILED", "leaves nothing"),
    }
    assert found.keys() == expected.keys()
    for name, (verdict, words) in expected.items():
        assert found[name].startswith(verdict) and words in found[name], found[name]
    assert "with UDP" in server.log.read_text() and "with TCP" in server.log.read_text()
    assert_no_password(done.stdout, done.stderr)
    assert not (tmp_path / "results").exists()

    config.write_text(top + good)
    assert "FAILED" not in cli("watch", config, "--check", env=os.environ | {"SECRET": PASSWORD}).stdout


class Site:
    """A config that starts, on a results folder that has been used. Each method spoils it in one way."""

    def __init__(self, folder, model, cleanup):
        self.folder, self.model, self.cleanup = folder, model, cleanup
        self.out, self.top, self.camera, self.port = "results", "", "", free_port()
        self.store = folder / "results/results.sqlite"
        write_still(folder / "uploads/a.jpg")
        with t3a.Runtime(model, state=folder / "results", precision="fp32") as runtime:
            runtime.stream("gate", adjuster="t3a").classify(picture_of("deer"))

    def config(self):
        text = f"model = '{self.model}'\nout = '{self.out}'\n{self.top}\n[metrics]\nport = {self.port}\n"
        (self.folder / "watch.toml").write_text(f"{text}[cameras.gate]\nfolder = 'uploads'\n{self.camera}")
        return read_config(self.folder / "watch.toml")

    def files(self):
        listed = (path for path in self.folder.rglob("*") if path.name != "results.sqlite-shm")  # readers mark it
        return {path: path.is_file() and path.read_bytes() for path in listed}

    def change(self, statement):
        with closing(sqlite3.connect(self.store, isolation_level=None)) as connection:
            connection.execute(statement)

    def hold(self):
        self.cleanup.enter_context(t3a.Runtime(self.model, state=self.folder / "results"))

    def take_port(self):
        self.cleanup.enter_context(socket.create_server(("127.0.0.1", self.port)))

    def dangle(self):
        (self.folder / "link").symlink_to("unmounted/results")
        self.out = "link"


def setting(**values):
    return lambda site: vars(site).update(values)


@pytest.fixture
def site(tmp_path, model, cleanup):
    return Site(tmp_path, model, cleanup)


@pytest.mark.parametrize(
    ("spoil", "subject", "words"),
    [
        (setting(out="uploads/a.jpg"), "results", "cannot make"),
        (setting(out="uploads/a.jpg/results"), "results", "cannot make"),
        (setting(out="new/" + "x" * 300), "results", "too long"),
        (Site.dangle, "results", "cannot make"),
        (lambda site: site.store.write_bytes(b""), "results", "is damaged"),
        (lambda site: site.store.write_bytes(b"notes" * 2000), "results", "is damaged"),
        (lambda site: site.change("PRAGMA user_version = 99"), "results", "Upgrade t3a"),
        (lambda site: setting(model=make_model(site.folder / "other", seed=9))(site), "results", "another model"),
        (setting(top="precision = 'int8'"), "results", "made at the precision fp32"),
        (setting(camera="adjuster = 'none'"), "camera", "has been using the adjuster 't3a'"),
        (lambda site: site.change("DELETE FROM states"), "camera", "damaged"),
        (Site.take_port, "metrics", "already in use"),
        (setting(model="gone"), "model", "gone"),
        (setting(top="events.ignore = 'wolf'"), "model", "no class 'wolf'"),
        (setting(out="new", top="device = 'cuda'\nprecision = 'int8'"), "model", "CUDA"),
    ],
)
def test_what_cannot_start_fails_for_the_same_cause(site, spoil, subject, words):
    spoil(site)
    config, before = site.config(), site.files()
    (failed,) = (finding for finding in check(config) if not finding.ok)
    assert failed.subject.startswith(subject) and words in failed.detail, failed
    assert site.files() == before
    with pytest.raises((T3AError, OSError), match=words):
        Watch(config, print, serving)


@pytest.mark.parametrize("out", ["results", "new/deep", "released"])
def test_what_can_start_passes_and_is_left_as_it_was(site, out):
    site.out = out
    if out == "released":  # which a start would migrate
        shutil.copytree(RELEASED / "results", site.folder / out, ignore=shutil.ignore_patterns("writer.lock"))
        site.model = RELEASED / "model"
    config, before = site.config(), site.files()
    assert [finding.ok for finding in check(config)] == [True] * 4
    assert site.files() == before
    Watch(config, print, serving).close()


@pytest.mark.parametrize(("free", "ok", "words"), [(10**5, False, "only 0.1 MB"), (10**8, True, "only 100 MB")])
def test_a_disk_that_is_smaller_than_max_size_is_named(site, monkeypatch, free, ok, words):
    site.out, usage = "new", shutil.disk_usage(site.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=free))
    assert [finding.ok for finding in check(site.config()) if words in finding.detail] == [ok]


def test_a_crop_that_leaves_nothing_of_the_uploads_fails(site):
    site.camera = "crop = 'top=5000'"
    (site.folder / "uploads/0.jpg").write_text("half an upload")
    assert ["leaves nothing" in finding.detail for finding in check(site.config()) if not finding.ok] == [True]


def test_a_missing_extra_is_named(site):
    site.config()
    code = "import sys; sys.modules['prometheus_client'] = None; from t3a_cli.main import main; main()"
    command = [sys.executable, "-c", code, "watch", site.folder / "watch.toml", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "its [live] extra" in done.stderr


def test_it_passes_beside_the_watch_that_it_is_to_replace(site):
    site.hold()
    site.take_port()
    findings = list(check(site.config()))
    assert all(finding.ok for finding in findings), findings
    assert [finding.subject.split()[0] for finding in findings if "in use" in finding.detail] == ["results", "metrics"]
