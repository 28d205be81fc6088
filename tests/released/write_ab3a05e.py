"""Wrote the folder ab3a05e: a sample of each stored format, with what that release answered about it.

It runs against a checkout of that release alone, and works in /tmp/survey, since some formats record paths:

    PYTHONPATH=$OLD:$OLD/runtime:$OLD/training:$OLD/export:$OLD/tools python write_ab3a05e.py NEW_FOLDER

Sweeps are as in 85e38ff, so there is none here.
"""

import csv
import io
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import surface
from PIL import Image
from typer.testing import CliRunner
from write_85e38ff import BACKBONE, HOME, RECIPE, TRAIN, write_states

import t3a
from t3a.store.retention import Retention
from t3a.store.writer import Writer
from t3a_cli.main import build
from tests.cards import NOON, write_card, write_clip, write_still
from tests.models import make_model, picture_of, scene_of
from tests.training.pictures import make_folders

OLD = Path(t3a.__file__).parents[2]
VISITS = {  # of the camera north, an hour apart, with a still for each label
    "reviewed": ["empty", "deer", "deer", "deer", "empty"],
    "two-species": ["deer", "deer", "deer"],
    "one-frame": ["deer", "deer", "deer", "deer"],
    "withdrawn": ["fox", "fox"],
    "new-species": ["fox", "fox"],
    "confirmed": ["fox", "empty"],
    "blank": ["empty", "empty"],
    "untouched": ["empty", "fox", "fox"],
}
GRAMMAR = "command argument takes repeats is a at by name no value 0 1 2 3 4 __init__ __enter__ __exit__"
WATCH = """model = "model"
out = "live"
commit_seconds = 0.25

[cameras.feeder]
file = "feeder.mp4"
loop = {loop}
fps = 10

[cameras.yard]
folder = "uploads"
"""


def cli(words, *more):
    ran = CliRunner().invoke(build(), [*words.split(), *more], catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    return ran.stdout_bytes


@contextmanager
def running(words):
    with subprocess.Popen([sys.executable, "-m", "t3a_cli", *words.split()], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def query(folder, sql):
    with closing(sqlite3.connect(f"{folder}/results.sqlite")) as store:
        return store.execute(sql).fetchall()


def write_answers(folder):
    """Asked of a copy, so that the sample stays as its last writer left it."""
    shutil.copytree(folder, "copy")
    (answers := Path("answers", folder)).mkdir()
    for name, format in {"frames": "csv", "visits": "visits", "events": "events"}.items():
        (answers / f"{name}.csv").write_bytes(cli(f"results copy --format {format}"))
    (answers / "streams.json").write_bytes(cli("streams copy --json"))
    shutil.rmtree("copy")


def write_cards():
    make_model("model", precisions=("fp32",))
    for hour, (name, labels) in enumerate(VISITS.items()):
        for at, label in enumerate(labels):
            taken = NOON + timedelta(hours=hour, seconds=2 * at)
            write_still(Path(f"cards/north/{name}-{at}.JPG"), label, taken, seed=10 * hour + at)
    write_still(Path("cards/north/undated.jpg"), "fox", seed=99)
    write_clip(Path("cards/north/CLIP_0001.mp4"), [picture_of("deer", seed=seed // 10) for seed in range(30)],
               metadata={"creation_time": "2024-05-05T13:00:00Z"})  # fmt: skip
    Path("cards/north/BROKEN.JPG").write_bytes(b"not a picture")
    write_card(Path("cards/gate"), 6, first=100)
    write_card(Path("cards/pond"), 4, first=200)
    write_card(Path("later/Pond"), 3, first=300)  # apart from `pond`, for disks that ignore case
    cli("run model cards --out results --min-confidence 0.9")
    cli("run model later --out results --adjuster t3a")
    cli("streams results rename gate Rivière")
    cli("streams results clock pond +1h")
    cli("streams results clock Rivière -30m --from IMG_0003.JPG")
    visit = {row["file"]: row["visit"] for row in csv.DictReader(io.StringIO(cli("results results").decode()))}
    cli("correct results", visit["north/reviewed-0.JPG"], "fox")
    cli("correct results", visit["north/two-species-0.JPG"], *["deer", "--count", "3", "--also", "fox=1"])
    cli("correct results north/withdrawn-0.JPG deer")
    cli("streams results save north spring")
    cli("correct results north/withdrawn-0.JPG --withdraw")
    cli("correct results north/one-frame-1.JPG fox")
    cli("correct results", visit["north/new-species-0.JPG"], "badger", "--new-species")
    cli("correct results", visit["north/confirmed-0.JPG"], "fox")
    cli("correct results", visit["north/blank-0.JPG"], "empty")
    cli("correct results gate/IMG_0001.JPG deer")
    cli("streams results freeze Rivière")
    cli("streams results export north north.npz")
    write_answers("results")

    cli("learn model results --out learned --force")
    cli("run model cards --out upgraded")
    cli("correct upgraded north/new-species-0.JPG badger --new-species")
    cli("correct upgraded north/one-frame-1.JPG fox")
    cli("streams upgraded save north before")
    cli("upgrade upgraded learned --reclassify")
    cli("run learned later --out upgraded")
    write_answers("upgraded")


def write_boxes():
    make_model("two-looks", looks=2, precisions=("fp32",))
    left, right = [0.1, 0.2, 0.25, 0.3], [0.6, 0.5, 0.25, 0.3]
    scenes = [
        [("deer", left)],
        [("deer", left), ("deer", right)],
        [("deer", left), ("fox", right)],
        [],
        [("fox", right)],
    ]
    Path("scenes/ridge").mkdir(parents=True)
    images = []
    for at, animals in enumerate(scenes):
        Image.fromarray(scene_of(*animals)).save(Path("scenes", file := f"ridge/20240504_1{at}0000.jpg"))
        category = "2" if at == 4 else "1"  # a person
        boxes = [{"category": category, "conf": 0.9, "bbox": box} for _, box in animals]
        images.append({"file": file, "detections": boxes})
    categories = {"1": "animal", "2": "person", "3": "vehicle"}
    Path("detections.json").write_text(json.dumps({"images": images, "detection_categories": categories}) + "\n")
    cli("run model scenes --out boxes --detections detections.json")
    cli("run two-looks scenes --out looked")
    write_answers("boxes")
    write_answers("looked")


def watch_until(sql):
    """The broker is away: its port is held, and nothing listens there. A kill leaves the saved state behind."""
    with socket.socket() as away:
        away.bind(("127.0.0.1", 0))
        broker = f'\n[mqtt]\nhost = "127.0.0.1"\nport = {away.getsockname()[1]}\n'
        Path("watch.toml").write_text(WATCH.format(loop="true") + broker)
        with running("watch watch.toml") as watch:
            assert watch.stdout.readline()
            while not query("live", sql)[0][0]:
                assert watch.poll() is None
                time.sleep(0.1)
            watch.kill()
    Path("watch.toml").write_text(WATCH.format(loop="false"))


def write_live():
    stays = ["empty", "fox", "empty", "deer"]
    write_clip(Path("feeder.mp4"), [picture_of(stays[at // 10], seed=at // 5) for at in range(40)])
    for at in range(24):
        taken = NOON + timedelta(hours=at // 6, seconds=at)
        write_still(Path(f"uploads/IMG_{at:04}.JPG"), ["deer", "fox"][at // 6 % 2], taken, seed=400 + at)
    watch_until("SELECT count(*) = 24 FROM frames WHERE camera = 'yard'")
    cli("correct live IMG_0008.JPG deer")

    view = np.kron(np.random.default_rng(0).integers(40, 220, (6, 8, 3)), np.ones((8, 8, 1))).astype(np.uint8)
    receipts = {}
    with running("serve live --model model --port 0") as serve:
        url = serve.stdout.readline().split()[-1].decode().rstrip("/")
        for at in range(22):  # its view goes black
            Image.fromarray(view * (at < 8)).save(picture := io.BytesIO(), "JPEG")
            path = f"/v1/cameras/porch/frames?time={(NOON + timedelta(minutes=at)).isoformat()}"
            headers = {"Content-Type": "image/jpeg"} | ({"Idempotency-Key": f"porch-{at}"} if at < 2 else {})
            with urlopen(Request(url + path, picture.getvalue(), headers)) as response:
                if at < 2:
                    Path("posted.jpg").write_bytes(picture.getvalue())
                    receipts[f"porch-{at}"] = {"path": path, "answer": json.load(response)}
    Path("answers/receipts.json").write_text(json.dumps(receipts) + "\n")

    with closing(Writer(Path("live"))) as writer:  # the step that a far larger folder would reach by itself
        retention = Retention(writer, 10**6)
        with writer.transaction():
            retention._thin("yard", 0)
            retention._thin("feeder", 0)
    [(seen,)] = query("live", "SELECT next_seq FROM cameras WHERE name = 'feeder'")
    watch_until(f"SELECT behind AND next_seq > {seen + 45} FROM cameras WHERE name = 'feeder'")
    tables = ("packs", "pictures", "receipts", "outbox", "faults", "thinned_events", "cameras WHERE behind")
    counts = {table: query("live", f"SELECT count(*) FROM {table}")[0][0] for table in tables}
    assert all(counts.values()), counts
    write_answers("live")


def write_runs():
    from t3a.data.labelled import read_labelled
    from t3a_training.config import Options
    from t3a_training.trainer import train

    def interrupt(stage, done, total):
        if Path("unfinished-run/resume.safetensors").exists():
            raise KeyboardInterrupt

    make_folders(Path("stripes"), each=4)
    Path("backbone").mkdir()
    Path("backbone/config.json").write_text(json.dumps(BACKBONE) + "\n")
    Path("answers/train.txt").write_bytes(cli(TRAIN, "--out", "run"))
    options = Options(backbone="local-dir:backbone", target="west", learning_rate=0.02, **RECIPE)
    with suppress(KeyboardInterrupt):
        train(read_labelled([Path("stripes")]), Path("unfinished-run"), options, progress=interrupt)
    cli("export run --out exported")
    with t3a.Runtime("exported", precision="fp32") as runtime:
        plain = runtime.stream("plain", adjuster="none")
        answers = {
            path.as_posix(): plain.classify(path).probabilities for path in sorted(Path().glob("stripes/west/*/*"))
        }
    Path("answers/exported.json").write_text(json.dumps(answers) + "\n")


def write_documented():
    """Keep the facts of the surface whose every name occurs in the code that the user docs show."""
    pages = [OLD / "README.md", *(page for page in OLD.glob("docs/*.md") if page.stem != "architecture")]
    code = " ".join(span for page in pages for span in re.findall(r"(?s)```.*?```|`[^`]+`", page.read_text()))
    known = {*re.findall(r"[\w-]+", code), *GRAMMAR.split()}
    surface.CONFIGS["watch"] = ("t3a.live.config", "Config")
    facts = (fact for fact in surface.describe() if known.issuperset(re.findall(r"[\w-]+", fact.split(" needs ")[0])))
    Path("answers/documented.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))


def main(out):
    (HOME / "answers").mkdir(parents=True)
    os.chdir(HOME)
    for write in (write_states, write_cards, write_boxes, write_live, write_runs, write_documented):
        write()
    shutil.move(HOME, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
