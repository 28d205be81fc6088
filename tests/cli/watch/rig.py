"""A running `t3a watch`, seen from outside, and the servers that it talks to."""

import base64
import getpass
import io
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from t3a.store import Results
from t3a.store.visits import CameraVisits
from tests.models import picture_of
from tools.benchmarks.camera_rig import Program, free_port, wait_for

PASSWORD = "s3cr@t/pa#ssw%41 rd+?"  # without a colon, which mediamtx refuses
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
BASIC = "Basic " + base64.b64encode(f"viewer:{PASSWORD}".encode()).decode()


def assert_no_password(*texts):
    forms = ("s3cr", quote(PASSWORD, safe=""), BASIC[6:26], "wr0ng")
    assert [form for form in forms for text in texts if form in text] == []


def jpeg_of(label, seed=0, size=(96, 128)):
    file = io.BytesIO()
    Image.fromarray(picture_of(label, size=size, seed=seed)).save(file, "JPEG")
    return file.getvalue()


class Watcher:
    def __init__(self, folder, model, text, stdout=subprocess.PIPE):
        self.out, self.config, self.port = folder / "results", folder / "watch.toml", free_port()
        self.config.write_text(f"model = '{model}'\nout = 'results'\n{text}\n[metrics]\nport = {self.port}\n")
        self.lines, self.log = [], []
        self.process = subprocess.Popen(
            [sys.executable, "-m", "t3a_cli", "watch", str(self.config)],
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | {"SECRET": PASSWORD, "no_proxy": "127.0.0.1"},
        )
        pipes = ((self.process.stdout or (), self.lines), (self.process.stderr, self.log))
        self._readers = [threading.Thread(target=self._read, args=pair) for pair in pipes]
        for reader in self._readers:
            reader.start()

    @staticmethod
    def _read(pipe, lines):
        for line in pipe:
            lines.append(line)

    @property
    def events(self):
        return [json.loads(line) for line in self.lines]

    def said(self, *words):
        return sum(all(word in line for word in words) for line in self.log)

    def until(self, condition, what):
        def met():
            found = condition()
            assert found or self.process.poll() is None, "t3a watch has ended:\n" + "".join(self.log)
            return found

        try:
            return wait_for(met, what)
        except TimeoutError as error:
            raise AssertionError(f"{error}:\n" + "".join(self.log)) from None

    def until_said(self, *words, times=1):
        self.until(lambda: self.said(*words) >= times, f"the log to say {words}")

    def until_more(self, name, label, more=3):
        """Wait for a counter to rise."""
        before = self.metric(name, label)
        self.until(lambda: self.metric(name, label) >= before + more, f"{name} of {label} to rise")

    def until_frames(self, *cameras):
        for camera in cameras:
            self.until_more("t3a_frames_total", camera)

    def get(self, path):
        def answer():
            try:
                with DIRECT.open(f"http://127.0.0.1:{self.port}{path}", timeout=60) as reply:
                    return reply.status, reply.read().decode()
            except urllib.error.HTTPError as reply:
                return reply.code, reply.read().decode()
            except OSError:
                return None

        return self.until(answer, "the metrics server")

    def metric(self, name, label=None):
        (value,) = (
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and (label is None or label in sample.labels.values())
        )
        return value

    def stop(self, number=signal.SIGTERM, status=0):
        self.process.send_signal(number)
        self.wait(status)

    def wait(self, status=0):
        self.process.wait(90)
        self.kill()
        assert (self.process.returncode, self.said("Traceback")) == (status, 0), "".join(self.log)

    def kill(self):
        self.process.kill()
        self.process.wait()
        for reader in self._readers:
            reader.join()

    def visits(self, camera):
        with Results.open(self.out) as results:
            return list(CameraVisits(results, camera))

    def rows(self, camera):
        with Results.open(self.out) as results:
            return list(results.frames(camera))


class HttpCamera(ThreadingHTTPServer):
    """MJPEG at 10 frames a second or snapshots, behind any `authorization`. Tests change `label` and `mode`."""

    daemon_threads = True

    def __init__(self, mode="stream", authorization=None, certificate=None):
        super().__init__(("127.0.0.1", 0), _Mjpeg)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.mode, self.authorization, self.label, self.size = mode, authorization, "deer", (96, 128)
        self.paths, self.closed = [], threading.Event()
        self.place = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Mjpeg(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):
            if self.server.mode == "silent":
                self.server.paths.append(None)
                self.server.closed.wait()
            else:
                super().handle()

    def do_GET(self):
        camera = self.server
        camera.paths.append(self.path)
        if camera.authorization and self.headers["Authorization"] != camera.authorization:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        self.send_response(200)
        if camera.mode in ("snapshot", "unsized", "cut"):
            jpeg = jpeg_of(camera.label, len(camera.paths), camera.size)
            jpeg = jpeg[:-400] if camera.mode == "cut" else jpeg
            self.send_header("Content-Type", "image/jpeg")
            if camera.mode != "unsized":
                self.send_header("Content-Length", str(len(jpeg)))
            self.end_headers()
            self.wfile.write(jpeg)
            return
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        while not camera.closed.wait(0.1) and camera.mode != "end":
            if camera.mode == "stall":
                camera.closed.wait()
            jpeg = jpeg_of(camera.label, size=camera.size)
            self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg))
            self.wfile.write(jpeg + b"\r\n")

    def log_message(self, *arguments):
        pass


def self_signed(find, folder, name="IP:127.0.0.1"):
    """Return a certificate's file and its key's."""
    folder.mkdir(exist_ok=True)
    cert, key = folder / "cert.pem", folder / "key.pem"
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=device"
    making += f" -addext subjectAltName={name}"
    subprocess.run([find("openssl"), *making.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    return cert, key


def mosquitto(find, folder, *, tls_port=None):
    """Start a broker that wants the user `box` and PASSWORD, and keeps its sessions when it is stopped politely."""
    port, passwords = free_port(), folder / "passwords"
    subprocess.run([find("mosquitto_passwd"), "-c", "-b", passwords, "box", PASSWORD], check=True)
    lines = [
        f"user {getpass.getuser()}",
        f"password_file {passwords}",
        "persistence true",
        f"persistence_location {folder}/",
        "autosave_on_changes true",
        "autosave_interval 1",
        f"listener {port} 127.0.0.1",
    ]
    if tls_port:
        cert, key = self_signed(find, folder)
        lines += [f"listener {tls_port} 127.0.0.1", f"cafile {cert}", f"certfile {cert}", f"keyfile {key}"]
        lines += ["require_certificate true"]
    (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    return Program([find("mosquitto"), "-c", str(folder / "mosquitto.conf")], folder / "mosquitto.log", port)


class Listener:
    """Hears every topic. Its session outlasts a restart of the broker."""

    def __init__(self, broker, name="listener"):
        self.heard, subscribed = [], threading.Event()
        self.client = client = Client(CallbackAPIVersion.VERSION2, client_id=name, clean_session=False)
        client.username_pw_set("box", PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, message: self.heard.append((message.topic, message.payload))
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        wait_for(subscribed.is_set, "the listener to subscribe")

    def on(self, topic):
        return [payload for heard, payload in list(self.heard) if heard == topic]

    def last(self, topic):
        return (self.on(topic) or [None])[-1]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.disconnect()
        self.client.loop_stop()
