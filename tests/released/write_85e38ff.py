"""Wrote the folder 85e38ff: a sample of each stored format, with what that release answered about it.

It runs against a checkout of that release alone, and works in /tmp/survey, since some formats record paths:

    PYTHONPATH=$OLD:$OLD/runtime:$OLD/training:$OLD/export:$OLD/tools python write_85e38ff.py NEW_FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np

import t3a
from tests.cards import NOON, blend, write_card, write_clip, write_still
from tests.models import make_model, picture_of
from tests.training.pictures import make_folders

HOME = Path("/tmp/survey")
BACKBONE = {
    "architecture": "test_resnet",
    "model_args": {"stem_width": 4, "channels": [4, 4, 2, 8]},
    "pretrained_cfg": {"input_size": [3, 32, 32], "mean": [0.5] * 3, "std": [0.5] * 3, "num_classes": 0},
}
RECIPE = {"pretrained": False, "steps": 40, "batch_size": 6, "validate_every": 20, "augment": False}
TRAIN = (
    "train stripes --backbone local-dir:backbone --no-pretrained --steps 40 --batch-size 6 --validate-every 20 "
    "--no-augment --target west --learning-rate 0.02"
)
SWEEP = """datasets = "stripes"
backbones = "local-dir:backbone"
targets = "west"
methods = ["t3a", "guarded"]
engines = ["pytorch", "runtime"]
precision = "fp32"

[training]
""" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in RECIPE.items())


def cli(words, *more):
    command = [sys.executable, "-m", "t3a_cli", *words.split(), *more]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def write_states():
    """Each adjuster sees 60 rows and is saved. The rest of the rows show how it goes on."""
    Path("states").mkdir()
    random = np.random.default_rng(0)
    means = random.normal(0, 1, (3, 8))
    source_labels, labels = np.arange(60) % 3, np.repeat(random.integers(0, 3, 30), 3)
    source = (means[source_labels] + random.normal(0, 0.6, (60, 8))).astype(np.float32)
    rows = (means[labels] + random.normal(0, 0.5, 8) + random.normal(0, 0.6, (90, 8))).astype(np.float32)
    times = 1.7e9 + np.cumsum(np.tile([900.0, 1, 1], 30))
    weight, bias = means.astype(np.float32), (-(means**2).sum(1) / 2).astype(np.float32)
    given = {"weight": weight, "bias": bias, "source": source, "source_labels": source_labels}
    np.savez("states/inputs.npz", **given, rows=rows, labels=labels, times=times)
    heads = {
        "bare": t3a.Head(weight, bias),
        "full": t3a.Head(weight, bias, t3a.SourceStats.fit(source, source_labels), 0),
    }
    np.savez("states/head.npz", **heads["full"].to_arrays())
    answers, about = {}, {}
    for kind, limit in (("T3A", 10), ("T3A", None), ("GuardedT3A", 10), ("GuardedT3A", None)):
        for inputs, head in heads.items():
            name, full = f"{kind}-{limit or 'none'}-{inputs}".lower(), inputs == "full"
            adjuster = getattr(t3a, kind)(head, limit)
            adjuster.step(rows[:60], times[:60] if full else None, ids=np.arange(60) if full else None)
            for frame in (7, 31, 44) if full else ():
                adjuster.correct(frame, rows[frame], int(labels[frame] + (frame == 31)) % 3)
            adjuster.withdraw(44)
            adjuster.save(f"states/{name}.npz")
            about[name] = {
                "kind": kind, "max_supports": limit, "full": full, "drift": adjuster.drift(),
                "support_counts": adjuster.support_counts(), "support_ids": adjuster.support_ids(),
            }  # fmt: skip
            answers[name] = np.concatenate([adjuster.step(row[None]) for row in rows[60:]])
    np.savez("answers/states.npz", **answers)
    Path("answers/states.json").write_text(json.dumps(about) + "\n")


def write_results():
    make_model("model")
    write_card(Path("cards/north"), 12)
    write_card(Path("cards/Rivière/100EK113"), 8, first=50)
    write_still(Path("cards/north/undated.png"), "fox")
    write_clip(Path("cards/north/CLIP_0001.mp4"), [picture_of("deer", seed=seed // 10) for seed in range(30)],
               metadata={"creation_time": "2024-05-04T13:00:00Z"})  # fmt: skip
    Path("cards/north/BROKEN.JPG").write_bytes(b"not a picture")
    write_card(Path("later/pond"), 6, first=100)
    cli("run model cards --out results --precision fp32 --min-confidence 0.9")
    cli("streams results save north spring")
    cli("run model later --out results --adjuster t3a --crop bottom=8%")
    cli("streams results save pond first")
    cli("streams results freeze Rivière")
    with t3a.Runtime("model", state="results") as runtime:
        gate = runtime.stream("gate")
        seen = [gate.classify(blend(200 + n), time=NOON + timedelta(seconds=30 * n)) for n in range(6)]
        gate.correct(seen[2], "fox")
    write_clip(Path("feeder.mp4"), [picture_of("fox", seed=seed // 5) for seed in range(20)])
    Path("watch.toml").write_text(
        'model = "model"\nout = "results"\n\n[cameras.feeder]\nfile = "feeder.mp4"\nloop = false\nfps = 2\n'
    )
    cli("watch watch.toml")
    for correction in ("0001.JPG fox", "0002.JPG empty", "0003.JPG badger --new-species", "0004.JPG deer"):
        cli(f"correct results north/IMG_{correction}")
    cli("correct results north/IMG_0004.JPG --withdraw")
    Path("answers/streams.json").write_bytes(cli("streams results --json"))
    Path("answers/events.csv").write_bytes(cli("results results --format events"))
    # What a copy of the folder makes of one more card.
    shutil.copytree("results", "more-results")
    write_card(Path("more/pond/second"), 6, first=300)
    cli("run model more --out more-results --crop bottom=8%")
    shutil.move("more-results/predictions.csv", "answers/more.csv")
    shutil.rmtree("more-results")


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
    Path("sweep.toml").write_text(SWEEP)
    cli("sweep sweep.toml")
    for pattern in ("*.pdf", "*.png", "*.lock"):  # figures are drawn again each time
        for path in Path("sweep").rglob(pattern):
            path.unlink()


def main(out):
    (HOME / "answers").mkdir(parents=True)
    os.chdir(HOME)
    write_states()
    write_results()
    write_runs()
    shutil.move(HOME, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
