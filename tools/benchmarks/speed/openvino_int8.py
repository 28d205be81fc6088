"""OpenVINO at its best: quantised by its own NNCF, with asynchronous requests, its model cache and our decoder."""

import sys
from pathlib import Path
from types import ModuleType

import numpy as np

from benchmarks.speed.job import MEAN, SIZE, STD, photos_in, seconds
from t3a.cores import ordered_map, usable_cores
from t3a.media import prepare


def _import_openvino() -> ModuleType:
    # OpenVINO and NNCF report their use on import. Without this package they use their own silent stand-ins.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def quantise(home: str) -> dict:
    ov = _import_openvino()
    import nncf

    frames = ((np.load(Path(home, "frames.npy")) / 255 - MEAN) / STD).astype(np.float32).transpose(0, 3, 1, 2)
    model = ov.Core().read_model(Path(home, "plain.onnx"))
    model.reshape([1, 3, *SIZE])
    model = nncf.quantize(model, nncf.Dataset(list(frames[:, None])), subset_size=len(frames))
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    scaling = steps.input().preprocess().convert_element_type(ov.Type.f32)
    scaling.mean([255 * value for value in MEAN]).scale([255 * value for value in STD])
    ov.save_model(steps.build(), Path(home, "openvino.xml"), compress_to_fp16=False)
    return {}


def classify_photos(home: str, photos: str) -> dict:
    ov = _import_openvino()
    options = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(usable_cores()), "CACHE_DIR": f"{home}/openvino"}
    requests = ov.AsyncInferQueue(
        ov.Core().compile_model(Path(home, "openvino.xml"), "CPU", options), 2 * usable_cores()
    )
    head, paths, labels = dict(np.load(Path(home, "linear.npz"))), photos_in(photos), []
    requests.set_callback(
        lambda request, _: labels.append((request.get_output_tensor().data @ head["weight"].T + head["bias"]).argmax())
    )

    def classify(some: list[Path]) -> None:
        for picture in ordered_map(lambda path: prepare(path, SIZE), some, usable_cores()):
            requests.start_async(picture.pixels[None])
        requests.wait_all()

    classify(paths[: len(requests)])
    labels.clear()
    loop = seconds(lambda: classify(paths))
    return {"photos": len(labels), "loop": loop}
