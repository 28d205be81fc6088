"""onnxruntime as its tutorials write it: default settings, Pillow, and one picture after another."""

from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from benchmarks.speed.job import MEAN, SIZE, STD, photos_in, seconds


def _session(path: Path, device: str) -> onnxruntime.InferenceSession:
    provider = "CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"
    if device == "cuda":
        onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(path, providers=[provider])
    if provider not in session.get_providers():
        raise SystemExit(f"{provider} did not start; run `t3a doctor`")
    return session


def classify_photos(home: str, photos: str, device: str) -> dict:
    session, head = _session(Path(home, "plain.onnx"), device), dict(np.load(Path(home, "linear.npz")))
    mean, std = np.array(MEAN, np.float32), np.array(STD, np.float32)

    def classify(path: Path) -> int:
        pixels = np.asarray(Image.open(path).convert("RGB").resize(SIZE, Image.Resampling.BILINEAR), np.float32)
        (features,) = session.run(None, {"normalised": ((pixels / 255 - mean) / std).transpose(2, 0, 1)[None]})
        return int((features @ head["weight"].T + head["bias"]).argmax())

    paths = photos_in(photos)
    classify(paths[0])
    return {"photos": len(paths), "loop": seconds(lambda: [classify(path) for path in paths])}


def first_answer(home: str, photos: str, device: str) -> dict:
    """The least that any program must do: load our graph, and put one photo through it with scaled decoding."""
    session = _session(Path(home, "model", f"featurizer.{'fp16' if device == 'cuda' else 'int8'}.onnx"), device)
    image = Image.open(photos_in(photos)[0])
    image.draft("RGB", SIZE)
    (features,) = session.run(None, {"pixels": np.asarray(image.resize(SIZE, Image.Resampling.BILINEAR))[None]})
    head = np.load(Path(home, "linear.npz"))
    return {"label": int((features @ head["weight"].T + head["bias"]).argmax())}
