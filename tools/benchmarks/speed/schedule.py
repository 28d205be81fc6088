"""Runs the contenders in turn, round after round, and keeps each figure as it arrives."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from t3a.atomic import replacing
from t3a.cores import usable_cores

TOOLS = Path(__file__).resolve().parents[2]
STILLS = ("african_elephants", "american_black_bear", "blank", "blank2", "domestic_cattle", "domestic_dog", "ocelot")
BURST = 5  # with the stills, twelve photos
PACKAGES = ("t3a", "onnxruntime", "onnxruntime-gpu", "openvino", "nncf", "torch", "timm", "pillow", "numpy")
TUNED_BATCH = 8
STARTS = 3  # in each round, because they are short and noisy


@dataclass(frozen=True)
class Sizes:
    """Numbers of photos are multiples of twelve, so that everyone gets the same mix."""

    photos: int = 2400
    repeat: int = 480  # `t3a run`, after its first round
    fast: int = 180
    slow: int = 96
    few: int = 48
    cameras: int = 1000
    frames: int = 20

    @classmethod
    def scaled(cls, scale: float) -> "Sizes":
        return cls(
            **{name: max(round(size * scale), 3 if name == "frames" else 8) for name, size in asdict(cls()).items()}
        )


class Schedule:
    def __init__(self, work: Path, device: str, sizes: Sizes, *, unscaled: bool) -> None:
        self.work, self.device, self.sizes, self.unscaled = work, device, sizes, unscaled
        self._file = work / f"{device}-{sizes.photos}{'-unscaled' if unscaled else ''}.json"
        self._done: dict[str, dict] = json.loads(self._file.read_text()) if self._file.exists() else {}

    def forget(self) -> None:
        self._done.clear()
        self._file.unlink(missing_ok=True)

    def prepare(self, backbone: str, data: Path) -> None:
        """Make the photos and models, and fill the rivals' compile caches. Each step is done once."""
        originals = self.work / "originals"
        originals.mkdir(parents=True, exist_ok=True)
        stills = [data / "field-files/stills" / f"{name}.jpg" for name in STILLS]
        for path in (*stills, *sorted((data / "field-files/reconyx-burst").iterdir())[:BURST]):
            if not (originals / path.name).exists():
                shutil.copyfile(path, originals / path.name)
        home, some = self.work / backbone, self._photos(TUNED_BATCH)
        home.mkdir(exist_ok=True)
        steps: dict[str, tuple[str, dict]] = {
            "built": ("models.build", {"data": data, "photos": originals}),
            f"compiled-{self.device}": (
                "pytorch.classify_photos",
                {"photos": some, "device": self.device, "form": "compiled", "batch": TUNED_BATCH, "workers": 0},
            ),
        }
        if self.device == "cpu":
            steps["quantised"] = ("openvino_int8.quantise", {})
            steps["cached"] = ("openvino_int8.classify_photos", {"photos": some})
        for name, (function, arguments) in steps.items():
            if not (home / f"{name}.done").exists():
                print(f"preparing {backbone}: {function}", file=sys.stderr)
                self._process(_job(function, home=home, **arguments))
                (home / f"{name}.done").touch()
        self._process(_job("models.refit", home=home))

    def measure(self, backbones: list[str], rounds: int) -> dict[str, Any]:
        for number in range(rounds):
            for backbone in backbones:
                self._round(backbone, number)
            if self.device == "cpu":
                self._once(f"all/step/{number}", _job("ours.adjuster_step", steps=5 * self.sizes.frames))
        for name, cameras in {"one": 1, "new": self.sizes.cameras, "seasoned": self.sizes.cameras}.items():
            options = {"cameras": cameras, "frames": self.sizes.cameras, "seasoned": name != "new"}
            job = _job("ours.many_cameras", home=self.work / backbones[0], device=self.device, **options)
            self._once(f"{backbones[0]}/cameras {name}/0", job)
        runs: dict[str, dict[str, list[dict]]] = {}
        for key, figures in self._done.items():
            backbone, name, _ = key.split("/")
            runs.setdefault(backbone, {}).setdefault(name, []).append(figures)
        about = {"device": self.device, "backbones": backbones, "rounds": rounds, "sizes": asdict(self.sizes)}
        return about | {"machine": _machine(self.device), "runs": runs}

    def _round(self, backbone: str, number: int) -> None:
        sizes, home, device, cores = self.sizes, self.work / backbone, self.device, usable_cores()

        def run(name: str, function: str, count: int | None = None, *, key: object = number, **options: Any) -> dict:
            photos = {} if count is None else {"photos": self._photos(count)}
            return self._once(f"{backbone}/{name}/{key}", _job(function, home=home, **photos, **options))

        def race(name: str, function: str, count: int, **options: Any) -> None:
            run(name, function, sizes.photos if self.unscaled or device == "cuda" else count, **options)

        run("likeness", "models.likeness", len(STILLS) + BURST, key=0, device=device)
        settings = [[1, 0], [TUNED_BATCH, 0], [TUNED_BATCH, max(1, cores // 2)], [TUNED_BATCH, cores], [24, cores]]
        tried = sizes.photos if device == "cuda" else sizes.few
        rates = run("settings", "pytorch.try_settings", tried, key=0, device=device, settings=settings)["rates"]
        batch, workers, _ = max(rates, key=lambda rate: rate[2])
        tuned_workers = max((rate for rate in rates if rate[0] == TUNED_BATCH), key=lambda rate: rate[2])[1]

        for start in range(STARTS):
            run("start bare", "plain_onnxruntime.first_answer", 1, key=f"{number}.{start}", device=device)
            run("start runtime", "ours.first_answer", 1, key=f"{number}.{start}", device=device)
            self._t3a_run(f"{backbone}/start run/{number}.{start}", home, 1)
        torch = {"device": device, "batch": TUNED_BATCH, "workers": tuned_workers}
        race("eager", "pytorch.classify_photos", sizes.slow, form="eager", device=device, batch=batch, workers=workers)
        self._t3a_run(f"{backbone}/t3a/{number}", home, sizes.repeat if number and not self.unscaled else sizes.photos)
        if device == "cpu":
            race("openvino", "openvino_int8.classify_photos", sizes.fast)
            run("stages", "ours.stages", sizes.fast)
        race("bare", "ours.bare_pipeline", sizes.fast, device=device)
        race("onnxruntime", "plain_onnxruntime.classify_photos", sizes.few, device=device)
        race("channels-last", "pytorch.classify_photos", sizes.few, form="channels-last", **torch)
        race("compiled", "pytorch.classify_photos", sizes.few, form="compiled", **torch)
        batches = [1, 16, 32, 64, 128] if device == "cuda" else [1]
        frames: dict[str, Any] = {"device": device, "batches": batches, "times": sizes.frames}
        run("frames eager", "pytorch.classify_frames", **frames)
        run("frames t3a", "ours.classify_frames", **frames)

    def _t3a_run(self, key: str, home: Path, count: int) -> None:
        with tempfile.TemporaryDirectory(dir=self.work) as out:
            command = ["-m", "t3a_cli", "run", home / "model", self._photos(count), "--out", Path(out, "results")]
            self._once(key, [*command, "--device", self.device], Path(out, "results/predictions.csv"), count)

    def _once(self, key: str, command: list, predictions: Path | None = None, photos: int = 0) -> dict:
        if key not in self._done:
            output, figures = self._process(command)
            if predictions is None:
                figures |= json.loads(output.splitlines()[-1])
            elif (classified := predictions.read_text(encoding="utf-8").count(",ok,")) != photos:
                raise SystemExit(f"t3a run classified {classified} of {photos} photos")
            else:
                figures["photos"] = photos
            self._done[key] = figures
            print(f"{key}: {figures['wall']:.1f} s", file=sys.stderr)
            with replacing(self._file) as draft:
                draft.write_text(json.dumps(self._done))
        return self._done[key]

    def _process(self, arguments: list) -> tuple[str, dict]:
        """Run Python with every library's own choice of threads. Returns what it printed, and what it cost."""
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or a checkout would be compiled at every start
        environment |= {"TORCHINDUCTOR_CACHE_DIR": str(self.work / "inductor"), "ORT_DISABLE_TELEMETRY": "1"}
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            command = [sys.executable, *map(str, arguments)]
            process = subprocess.Popen(command, cwd=TOOLS, env=environment, stdout=output, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            for file in (output, errors):
                file.seek(0)
            if process.returncode:
                raise SystemExit(f"{' '.join(command)} failed:\n{errors.read()}")
            return output.read(), {
                "wall": wall,
                "cpu": usage.ru_utime + usage.ru_stime,
                "memory": usage.ru_maxrss * 1024,
            }

    def _photos(self, count: int) -> Path:
        """A folder of links that go round the twelve photos."""
        folder, originals = self.work / f"photos-{count}", sorted((self.work / "originals").iterdir())
        folder.mkdir(exist_ok=True)
        for number in range(count):
            if not (link := folder / f"IMG_{number:05}.JPG").exists():
                link.hardlink_to(originals[number % len(originals)])
        return folder


def _job(function: str, **arguments: Any) -> list:
    return ["-m", "benchmarks.speed.job", function, json.dumps(arguments, default=str)]


def _machine(device: str) -> dict[str, Any]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {name.strip(): value.strip() for name, _, value in lines}
    flags = [
        flag
        for flag in ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16")
        if flag in cpu.get("flags", "").split()
    ]
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    return {
        "processor": cpu.get("model name", platform.machine()),
        "flags": flags,
        "cores": usable_cores(),
        "gpu": subprocess.check_output(query, text=True).splitlines()[0] if device == "cuda" else None,
        "versions": {"Python": platform.python_version()}
        | {name: wheel.version for name in PACKAGES for wheel in distributions(name=name)},
    }
