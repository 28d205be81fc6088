"""One model's contest: make every contender's form of it, check each one's features, and race them."""

import csv
import json
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.race import race
from benchmarks.visits import classify
from t3a.base.atomic import replacing
from t3a.model import Model
from t3a.model.featurizer.likeness import cosines
from t3a.store import Results

STILLS = ("african_elephants", "american_black_bear", "blank", "blank2", "domestic_cattle", "domestic_dog", "ocelot")
BURST = 5  # with the stills, twelve photos
FOLD = "1"
OURS = {"t3a": "t3a_cli", "stages": "benchmarks.speed.stages"}  # with their modules
LADDER = ("default", "float0", "float1", "float10", "float25", "float50", "float100", "fp32")  # the quickest first
SLACK = 1.1  # a rival is as faithful if its distance from the reference is within this factor of ours


class Contest:
    """Each figure is kept in HOME/figures.json as it arrives, and is not measured again."""

    def __init__(self, home: Path, backbone: str, data: Path) -> None:
        self.home, self.backbone, self.data, self._file = home, backbone, data, home / "figures.json"
        self._done = json.loads(self._file.read_text()) if self._file.exists() else {}
        with (data / "night-sites/labels.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        self.source, self.target = ([row for row in rows if (row["fold"] == FOLD) == out] for out in (False, True))

    def forget(self) -> None:
        """All but the rivals' forms and features."""
        self._done = {key: value for key, value in self._done.items() if "t3a" not in key and "race" not in key}

    def prepare(self) -> dict[str, dict]:
        """Return each contender's fidelity. OpenVINO enters as NNCF makes it, in float, and last as faithful as t3a."""
        command, options = (
            shlex.join([sys.executable, "-m", "t3a_cli"]),
            ["--freeze-backbone", "--backbone", self.backbone],
        )
        if not (self.home / "results").exists():
            classify(command, self.source, self.target, self.data / "night-sites", self.home, options)
        self._form("plain")
        names = ["eager", "compiled", "tutorial", "t3a", "openvino:default:1"]
        self._form("default")
        found = {name: self._check(name, "photos") | self._check(name, "cards") for name in names}
        for form, oversample in product(LADDER, sorted({1, Model.open(self.home / "model").fit.oversample})):
            self._form(form)
            name = f"openvino:{form}:{oversample}"
            if all(1 - self._check(name, on)[on] <= SLACK * (1 - found["t3a"][on]) for on in ("photos", "cards")):
                break
        names = ["openvino:float100:1", name] if form == "fp32" else [name]
        return found | {name: self._check(name, "photos") | self._check(name, "cards") for name in names}

    def measure(self, count: int, rounds: int) -> dict[str, Any]:
        fidelity = self.prepare()
        names = [*fidelity, "bare", "stages"]
        first = self._race("first", names, 1)
        # The first round's turns are from a guess, and each later one's from the round before.
        expected, laps = {name: 4.0 if name in ("eager", "compiled", "tutorial") else 1.0 for name in names}, []
        for number in range(rounds):
            laps.append(self._race(f"{count}/{number}", names, count, expected))
            expected = {name: lap["wall"] for name, lap in laps[-1].items()}
        return {"photos": count, "frames": len(self.target), "fidelity": fidelity, "first": first, "rounds": laps}

    def _race(self, key: str, names: list[str], count: int, expected: dict[str, float] | None = None) -> dict:
        def run() -> dict:
            photos, found = self._photos(count), {}
            for name, lap in race({name: self._command(name, photos) for name in names}, expected).items():
                said = json.loads(lap.output) if name == "stages" or name not in OURS else {}
                if (answers := len(self._stored(name)[0] if name in OURS else said.pop("labels"))) != count:
                    raise SystemExit(f"{name} classified {answers} of {count} photos")
                found[name] = asdict(lap) | {"output": said}
            return found

        return self._once(f"race {key}", run)

    def _check(self, name: str, on: str) -> dict[str, float]:
        """The mean cosine to eager PyTorch on the twelve `photos`, or on the `cards` of the sites left out."""

        def check() -> dict[str, float]:
            photos, out = self.home / on if on == "cards" else self._photos(12), self.home / f"{name}-{on}.npy"
            (lap,) = race({name: [*self._command(name, photos), *([] if name in OURS else [out])]}).values()
            labels, features = self._stored(name) if name in OURS else (json.loads(lap.output)["labels"], np.load(out))
            found = {on: float(cosines(features, np.load(self.home / f"eager-{on}.npy")).mean())}
            if on == "cards":
                found["accuracy"] = float(np.mean(np.array(labels) == [row["label"] for row in self.target]))
            return found

        return self._once(f"check {name} {on}", check)

    def _command(self, name: str, photos: Path) -> list[object]:
        if name not in OURS:
            return [sys.executable, "-m", "benchmarks.speed.rivals", name, self.home, photos]
        shutil.rmtree(out := self.home / f"results-{name}", ignore_errors=True)
        return [sys.executable, "-m", OURS[name], "run", self.home / "model", photos, "--out", out]

    def _stored(self, name: str) -> tuple[list[str], np.ndarray]:
        with Results.open(self.home / f"results-{name}") as results:
            frames = {Path(one.file.path).name: one for one in results.frames() if one.file}
            ordered = [frames[file] for file in sorted(frames)]
            return [one.label or "" for one in ordered], np.array([results.features(one.id) for one in ordered])

    def _form(self, form: str) -> None:
        self._once(
            f"form {form}",
            lambda: bool(race({form: [sys.executable, "-m", "benchmarks.speed.forms", self.home, form]})),
        )

    def _photos(self, count: int) -> Path:
        """A folder of links that go round twelve full-size photos."""
        files, folder = self.data / "field-files", self.home / f"photos-{count}"
        originals = [files / f"stills/{name}.jpg" for name in STILLS] + sorted(files.glob("reconyx-burst/*"))[:BURST]
        folder.mkdir(exist_ok=True)
        for number in range(count):
            if (path := folder / f"IMG_{number:05}.JPG").exists():
                continue
            if number < len(originals):
                shutil.copyfile(originals[number], path)
            else:
                path.hardlink_to(folder / f"IMG_{number % len(originals):05}.JPG")
        return folder

    def _once(self, key: str, measure: Callable[[], Any]) -> Any:
        if key not in self._done:
            print(f"{self.home.name}: {key}", file=sys.stderr)
            self._done[key] = measure()
            with replacing(self._file) as draft:
                draft.write_text(json.dumps(self._done))
        return self._done[key]
