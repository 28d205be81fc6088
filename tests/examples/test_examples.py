import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest

from tests.cards import frames_of, write_clip, write_still
from tests.models import make_model, picture_of

ROOT = Path(__file__).parents[2]


def run(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def test_opencv_loop(model, tmp_path):
    clip = write_clip(tmp_path / "a.avi", [picture_of(label) for label in ("empty", "fox", "deer")], codec="mjpeg")
    printed = run(tmp_path, ROOT / "examples/opencv_loop.py", model, clip)
    assert [line.split()[0] for line in printed.splitlines()] == ["empty", "fox", "deer"]
    assert len(frames_of(tmp_path / "results")) == 3


def test_web_service(model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def call(method, path, body):
        request = Request(f"http://127.0.0.1:{port}/cameras/{path}", body, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return json.loads(response.read() or "null")

    photo, seen = write_still(tmp_path / "a.jpg", "fox").read_bytes(), None
    server = subprocess.Popen([sys.executable, ROOT / "examples/web_service.py", model, str(port)], cwd=tmp_path)
    try:
        for _ in range(600):
            try:
                seen = call("POST", "gate", photo)
                break
            except URLError:
                time.sleep(0.1)
        assert seen["label"] == "fox"
        call("PUT", f"gate/frames/{seen['id']}", b"deer")
        with pytest.raises(HTTPError, match="400"):
            call("POST", "gate", b"not a picture")
    finally:
        server.terminate()
        server.wait(30)
    assert [(row.id, row.label) for row in frames_of(tmp_path / "results")] == [(seen["id"], "deer")]


def test_own_features(test_data, tmp_path):
    fold = dict(np.load(test_data / "features/pacs-frozen/cartoon.npz"))
    order = np.random.default_rng(0).permutation(len(fold["labels"]))
    np.savez(tmp_path / "fold.npz", **fold | {"features": fold["features"][order], "labels": fold["labels"][order]})
    printed = run(tmp_path, ROOT / "examples/own_features.py", "fold.npz")
    accuracy = {name: float(value) for name, value in map(str.split, printed.splitlines())}
    assert min(accuracy["t3a"], accuracy["guarded"]) > accuracy["plain"] + 0.02


def test_the_readmes_example(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    make_model(tmp_path / "model", ("empty", "deer", "bobcat"))
    write_still(tmp_path / "photo.jpg", "deer")
    assert run(tmp_path, "-c", code).startswith("deer")
    assert [row.label for row in frames_of(tmp_path / "results")] == ["bobcat"]
