"""Runs the commands that a user would, one after another, and shows each."""

import logging
import shlex
import shutil
from pathlib import Path

from t3a.base.errors import InputError
from t3a.data.labelled import read_labelled
from t3a.model import Model
from t3a.sources.evaluation.evaluate import evaluate
from t3a.store import Results
from t3a_cli.demo.cameras import NEW, SOURCES, photograph
from t3a_cli.main import build
from t3a_cli.table import table

log = logging.getLogger(__name__)

MARK = "t3a-demo.txt"
MADE = ("sources", "card", "run", "model", "results")
STEPS = 400
RECIPE = ("--backbone", "test_resnet", "--no-pretrained", "--image-size", 32, "--no-augment")
TITLES = {"none": "without adaptation", "t3a": "T3A, as published", "guarded": "guarded T3A (the default)"}


def run_demo(folder: Path, *, steps: int = STEPS, digits: int | None = None) -> None:
    _claim(folder)
    labels, run, model, results = (folder / name for name in ("labels.csv", "run", "model", "results"))
    known = ", ".join(camera.name for camera in SOURCES)
    log.info("Simulating four cameras that see handwritten digits. We train on %s, and never on %s.", known, NEW.name)
    photograph(folder, digits)
    _call("train", labels, "--target", NEW.name, *RECIPE, "--steps", steps, "--out", run)
    _call("export", run, "--out", model)
    _call("run", model, folder / "card", "--out", results)
    _call("report", results)

    with Results.open(results) as stored:  # the run chose its precision by the clock
        result = evaluate(Model.open(model), read_labelled([labels]), NEW.name, precision=stored.model.precision)
    plain = result.scores["none"].accuracy
    rows = [
        [TITLES[name], f"{scores.accuracy:.1%}", "" if name == "none" else f"{100 * (scores.accuracy - plain):+.1f}"]
        for name, scores in result.scores.items()
    ]
    print(f"\nAccuracy on the unseen camera: {sum(result.counts):,} frames, {result.precision} on {result.device}.\n")
    print(table(rows, right=(1, 2)))
    print("\nThe adjusters saw none of this camera's labels. Its shift (haze, blur, noise and tilt) is synthetic, so")
    print("these figures say nothing of your cameras; `t3a eval` measures that.")
    print(f"{results / 'report.html'} is a page to share. To look through the frames and correct them, run:\n")
    print(f"    t3a serve {shlex.quote(str(results))}")


def _call(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    log.info("\n$ t3a %s", shlex.join(words))
    build((words[0],))(words, standalone_mode=False)


def _claim(folder: Path) -> None:
    """Make `folder` ready, deleting only what an earlier demo made."""
    if (folder / MARK).is_file():
        for name in MADE:
            shutil.rmtree(folder / name, ignore_errors=True)
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not from `t3a demo`, so it is left as it is. Name a new folder with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).write_text(f"`t3a demo` made this folder, and replaces labels.csv, {', '.join(MADE)} each time.\n")
