"""One model's contest: make every contender's form of it, check each one's features, and race them."""

import json
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.photos import card_of
from benchmarks.speed.race import race
from benchmarks.stored_runs import number_of
from benchmarks.visits import classify, make_cards, read_rows, t3a
from t3a.base.atomic import replacing
from t3a.domain.records import FrameRecord
from t3a.model.featurizer.likeness import cosines
from t3a.store import Results

FOLD = "1"
START = "start"  # in place of a backbone: the model that `t3a start` makes of the cards, which has no rival here
OURS = {"t3a": "t3a_cli", "stages": "benchmarks.speed.stages"}  # with their modules
LADDER = ("default", "float0", "float25", "float100", "fp32")  # the quickest first
SLACK = 0.01  # a rival is as accurate if it is within this of our plain head
COMPARED = 12  # full-size photos on which features are compared


class Contest:
    """Each figure is kept in HOME/figures.json as it arrives, and is not measured again."""

    def __init__(self, home: Path, backbone: str, data: Path, originals: Path) -> None:
        self._photos = partial(card_of, data=data, originals=originals, work=home.parent)
        self.home, self.backbone, self.data, self._file = home, backbone, data, home / "figures.json"
        self._done = json.loads(self._file.read_text()) if self._file.exists() else {}
        rows = read_rows(data / "night-sites/labels.csv")
        self.source, self.target = ([row for row in rows if (row["fold"] == FOLD) == out] for out in (False, True))

    def forget(self) -> None:
        """All but the rivals' forms and features."""
        self._done = {key: value for key, value in self._done.items() if "t3a" not in key and "race" not in key}

    def prepare(self) -> dict[str, dict]:
        """Return each contender's fidelity. OpenVINO enters as NNCF makes it, in float, and as accurate as t3a."""
        command, images = shlex.join([sys.executable, "-m", "t3a_cli"]), self.data / "night-sites"
        if self.backbone == START:
            if not (self.home / "results/predictions.csv").exists():
                make_cards(self.target, images, self.home / "cards")
                species = ",".join(sorted({row["label"] for row in self.source}))
                t3a(command, "start", self.home / "cards", "--species", species, "--out", self.home)
            return {"t3a": self._accuracies(self.home / "results")}
        if not (self.home / "results").exists():
            options = ["--freeze-backbone", "--backbone", self.backbone]
            classify(command, self.source, self.target, images, self.home, options)
        self._form("plain")
        found = {name: self._check(name) for name in ("eager", "tutorial", "t3a")}
        forms = ["default", "float100", *["ours"] * self.backbone.startswith("resnet18")]
        for form in LADDER:
            if self._check(f"openvino:{form}")["accuracy"] >= found["t3a"]["plain"] - SLACK:
                forms.append(form)
                break
        return found | {f"openvino:{form}": self._check(f"openvino:{form}") for form in forms}

    def measure(self, count: int, rounds: int) -> dict[str, Any]:
        fidelity = self.prepare()
        names = [*fidelity] if self.backbone == START else [*fidelity, "bare", "stages"]
        first = self._race("first", names, 1)
        # The first round's turns are from a guess, and each later one's from the round before.
        expected, laps = {name: 4.0 if name in ("eager", "tutorial") else 1.0 for name in names}, []
        for number in range(rounds):
            laps.append(self._race(f"{count}/{number}", names, count, expected))
            expected = {name: lap["wall"] for name, lap in laps[-1].items()}
        return {"photos": count, "frames": len(self.target), "fidelity": fidelity, "first": first, "rounds": laps}

    def _race(self, key: str, names: list[str], count: int, expected: dict[str, float] | None = None) -> dict:
        def run() -> dict:
            photos, found = self._photos(count), {}
            for name, lap in race({name: self._command(name, photos) for name in names}, expected).items():
                said = json.loads(lap.output) if name == "stages" or name not in OURS else {}
                answers = self._stored(self._results(name))[0] if name in OURS else said.pop("labels")
                if len(answers) != count:
                    raise SystemExit(f"{name} classified {len(answers)} of {count} photos")
                found[name] = asdict(lap) | {"output": said}
            return found

        return self._once(f"race {key}", run)

    def _check(self, name: str) -> dict[str, float]:
        """The accuracy on the cards of the sites left out, and the mean cosine to eager PyTorch on full-size photos."""

        def run(photos: Path) -> tuple[list[str], np.ndarray]:
            out = self.home / f"{name}.npy"
            (lap,) = race({name: [*self._command(name, photos), *([] if name in OURS else [out])]}).values()
            if name in OURS:
                return [], self._stored(self._results(name))[1]
            return json.loads(lap.output)["labels"], np.load(out)

        def check() -> dict[str, float]:
            if name.startswith("openvino:"):
                self._form(name.removeprefix("openvino:"))
            if name in OURS:
                found = self._accuracies(self.home / "results")
            else:
                found = {"accuracy": self._accuracy(run(self.home / "cards")[0])}
            features = run(self._photos(COMPARED))[1]
            return found | {"cosine": float(cosines(features, np.load(self.home / "eager.npy")).mean())}

        return self._once(f"check {name}", check)

    def _accuracy(self, labels: Sequence[str | None]) -> float:
        return float(np.mean([label == row["label"] for label, row in zip(labels, self.target, strict=True)]))

    def _accuracies(self, folder: Path) -> dict[str, float]:
        frames = self._stored(folder)[0]
        adapted, plain = [one.label for one in frames], [one.source_label for one in frames]
        return {"accuracy": self._accuracy(adapted), "plain": self._accuracy(plain)}

    def _results(self, name: str) -> Path:
        return self.home / f"results-{name}"

    def _command(self, name: str, photos: Path) -> list[object]:
        if name not in OURS:
            return [sys.executable, "-m", "benchmarks.speed.rivals", name, self.home, photos]
        shutil.rmtree(self._results(name), ignore_errors=True)
        return [sys.executable, "-m", OURS[name], "run", self.home / "model", photos, "--out", self._results(name)]

    def _stored(self, folder: Path) -> tuple[list[FrameRecord], np.ndarray]:
        with Results.open(folder) as results:
            frames = sorted(results.frames(), key=number_of)
            features = (results.features(one.id) for one in frames)
            return frames, np.array([one for one in features if one is not None])

    def _form(self, form: str) -> None:
        self._once(
            f"form {form}",
            lambda: bool(race({form: [sys.executable, "-m", "benchmarks.speed.forms", self.home, form]})),
        )

    def _once(self, key: str, measure: Callable[[], Any]) -> Any:
        if key not in self._done:
            print(f"{self.home.name}: {key}", file=sys.stderr)
            self._done[key] = measure()
            with replacing(self._file) as draft:
                draft.write_text(json.dumps(self._done))
        return self._done[key]
