"""Uses the installed wheel, without torch, on real stills, clips and an RTSP stream: python check_install.py MODEL.

MODEL was trained on the sample of PACS without its photos, whose folders are their labels.
"""

import csv
import io
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from PIL import Image

import t3a

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tools.benchmarks.camera_rig import Program, encode_clip, feeder, rtsp_server, wait_for

T3A = str(Path(sys.executable).with_name("t3a"))
MODEL = Path(sys.argv[1]).resolve()
DATA = Path(os.environ["T3A_TEST_DATA"]).resolve()
PHOTOS = DATA / "pacs-sample/PACS/photo"


def rows(results: Path) -> list[dict[str, str]]:
    table = subprocess.run([T3A, "results", results], capture_output=True, encoding="utf-8-sig").stdout
    return list(csv.DictReader(io.StringIO(table)))


def classify(source: Path, results: Path) -> list[dict[str, str]]:
    subprocess.run([T3A, "run", MODEL, source, "--camera", source.name, "--out", results], check=True)
    return rows(results)


def check_package() -> None:
    package = Path(t3a.__file__).parent
    assert package.is_relative_to(sys.prefix), f"t3a came from {package}"
    assert (package / "py.typed").is_file()
    assert find_spec("torch") is None


def check_stills(work: Path) -> None:
    right = [row["label"] == row["file"].split("/")[0] for row in classify(PHOTOS, work / "stills")]
    print(f"stills: {sum(right)} of {len(right)} right")
    assert len(right) == 140
    assert sum(right) >= 70  # chance is 20


def check_clips(work: Path) -> None:
    found = classify(DATA / "field-files/videos", work / "clips")
    frames = Counter(row["file"] for row in found if row["label"])
    print(f"clips: {dict(frames)}")
    assert {row["status"] for row in found} == {"ok"}
    assert len(frames) == 5
    assert min(frames.values()) >= 15  # the shortest lasts 15 s


def check_stream(work: Path) -> None:
    houses = (Image.open(file).convert("RGB") for file in sorted((PHOTOS / "house").iterdir()))
    clip = encode_clip(work / "houses.mp4", houses, (224, 224), 10, 5)
    with ExitStack() as cleanup:
        server = rtsp_server("mediamtx", work, "secret")
        cleanup.callback(server.kill)
        cleanup.callback(feeder("ffmpeg", clip, server, "gate").kill)
        url = f"rtsp://viewer:secret@127.0.0.1:{server.port}/gate"
        config = f"model = '{MODEL}'\nout = 'stream'\ncommit_seconds = 1\n[cameras.gate]\nurl = '{url}'\nfps = 10\n"
        (work / "watch.toml").write_text(config, encoding="utf-8")
        watch = Program([T3A, "watch", "watch.toml"], work / "watch.log")
        cleanup.callback(lambda: print(watch.log.read_text(encoding="utf-8")))
        cleanup.callback(watch.kill)
        wait_for(lambda: len(rows(work / "stream")) >= 20, "20 frames of the stream")
        watch.process.terminate()
        assert watch.process.wait(30) == 0
    labels = Counter(row["source_label"] for row in rows(work / "stream"))
    print(f"stream: {dict(labels)}")
    assert labels["house"] > labels.total() / 2


if __name__ == "__main__":
    check_package()
    with tempfile.TemporaryDirectory() as folder:
        for check in (check_stills, check_clips, check_stream):
            check(Path(folder))
    print(f"all on Python {sys.version.split()[0]}, without torch")
