"""t3a through its Python API, and its stages alone. The headline is not here: it is the `t3a run` command itself."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import t3a
from benchmarks.speed.job import photos_in, seconds, typical_seconds
from t3a.cores import ordered_map, usable_cores
from t3a.featurizer import Featurizer
from t3a.media import prepare
from t3a.model import Model
from t3a.pipeline import Pipeline
from t3a.store import CameraRecord

SEASONED = 2000  # frames that a camera has seen, which fills its supports


def first_answer(home: str, photos: str, device: str) -> dict:
    with t3a.Runtime(Path(home, "model"), device=device) as runtime:
        return {"label": runtime.stream("camera").classify(photos_in(photos)[0]).label, "precision": runtime.precision}


def bare_pipeline(home: str, photos: str, device: str) -> dict:
    """Our decoder, featurizer and head, without adjuster or store."""
    model, paths = Model.open(Path(home, "model")), photos_in(photos)
    with Featurizer(model, device=device, threads=1) as featurizer:

        def classify(path: Path) -> int:
            return int(model.head.logits(featurizer(prepare(path, model.fit).pixels[None])).argmax())

        return {"photos": len(paths), "loop": seconds(lambda: list(ordered_map(classify, paths, featurizer.workers)))}


def stages(home: str, photos: str) -> dict:
    """Seconds for each photo, on one thread. Decoding and the featurizer make the ceiling."""
    model, paths = Model.open(Path(home, "model")), photos_in(photos)
    featurizer, adjuster = Featurizer(model, device="cpu", threads=1), t3a.GuardedT3A(model.head)
    pictures = [prepare(path, model.fit) for path in paths]
    features = featurizer(np.stack([picture.pixels for picture in pictures]))
    pictures[0].thumbnail()
    adjuster.step(_source_stream(model))
    work = {
        "decoding": lambda: [prepare(path, model.fit) for path in paths],
        "featurizer": lambda: [featurizer(picture.pixels[None]) for picture in pictures],
        "thumbnail": lambda: [picture.thumbnail() for picture in pictures],
        "adjuster": lambda: [adjuster.step(row[None]) for row in features],
    }
    return {stage: seconds(function) / len(paths) for stage, function in work.items()}


def classify_frames(home: str, device: str, batches: list[int], times: int) -> dict:
    """Seconds for each batch of decoded frames, each from another camera, with the guarded adjuster."""
    frames = np.load(Path(home, "frames.npy"))
    with t3a.Runtime(Path(home, "model"), device=device) as runtime:
        items = [(runtime.stream(f"camera{at}"), frames[at % len(frames)]) for at in range(max(batches))]
        one = partial(items[0][0].classify, items[0][1])
        return {
            str(batch): typical_seconds(one if batch == 1 else partial(runtime.classify_many, items[:batch]), times)
            for batch in batches
        }


def many_cameras(home: str, device: str, cameras: int, frames: int, seasoned: bool) -> dict:
    """Cameras take turns, one decoded frame each, which is the worst order for unloading them. Commits are timed."""
    pixels, model = np.load(Path(home, "frames.npy")), Model.open(Path(home, "model"))
    names = [f"camera{at}" for at in range(cameras)]
    with (
        tempfile.TemporaryDirectory(dir=home) as folder,
        Pipeline(model, Path(folder, "results"), device=device, threads=1) as pipeline,
    ):
        if seasoned:
            _season(pipeline, names)
        for name in names:
            pipeline.cameras.open(name, None)
        pipeline.cameras.commit()
        streams = [t3a.Stream(name, pipeline, 0.0, None) for name in names]
        items = [(streams[at % cameras], pixels[at % len(pixels)]) for at in range(frames)]

        def classify(share: list) -> None:
            for stream, frame in share:
                stream.classify(frame)

        workers = max(pipeline.observer.workers, usable_cores())
        start, used = time.perf_counter(), time.process_time()
        list(ordered_map(classify, (items[at::workers] for at in range(workers)), workers))
        pipeline.cameras.commit()
        return {"rate": frames / (time.perf_counter() - start), "cpu_per_frame": (time.process_time() - used) / frames}


def _season(pipeline: Pipeline, names: list[str]) -> None:
    """Store every camera with the state of one that has seen many frames, without classifying millions."""
    adjuster = t3a.GuardedT3A(pipeline.model.head)
    adjuster.step(_source_stream(pipeline.model))
    for name in names:
        record = CameraRecord(name, pipeline.model.id, adjuster.name, adjuster.max_supports, next_seq=SEASONED)
        with pipeline.cameras.writing() as writer, writer.transaction():
            writer.save_camera(record, adjuster.state(), None)


def _source_stream(model: Model) -> np.ndarray:
    rng, features = np.random.default_rng(0), model.arrays("source.npz")["features"]
    rows = features[rng.integers(len(features), size=SEASONED)]
    return rows * rng.uniform(0.8, 1.2, rows.shape).astype(np.float32)


def adjuster_step(steps: int) -> dict:
    """Seconds for one T3A step with 10 classes, 2,048 features and 100 supports in every class."""
    import torch

    from t3a_training.reference import ReferenceT3A

    rng = np.random.default_rng(0)
    weight = rng.normal(0, 0.02, (10, 2048)).astype(np.float32)
    stream = rng.normal(0, 1, (3000 + 20 * steps, 2048)).astype(np.float32)
    ours, reference = t3a.T3A(t3a.Head(weight, np.zeros(10))), ReferenceT3A(torch.tensor(weight), torch.zeros(10))
    ours.step(stream[:3000])
    reference.step(torch.tensor(stream[:3000]))
    assert ours.support_counts() == [100] * 10
    rows = stream[3000:, None]
    return {
        "ours": seconds(lambda: [ours.step(row) for row in rows]) / len(rows),
        "reference": seconds(lambda: [reference.step(row) for row in torch.tensor(rows[:steps])]) / steps,
    }
