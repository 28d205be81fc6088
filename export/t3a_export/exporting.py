"""A network to a model folder: three precisions, each checked, and the head with what the adjusters need."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from t3a.adjusters import Head, SourceStats, Tuning, tune
from t3a.cores import ordered_map, usable_cores
from t3a.errors import InputError
from t3a.featurizer.installation import import_onnxruntime
from t3a.featurizer.likeness import relative_error
from t3a.featurizer.session import FrameByFrame, open_session
from t3a.model import Manifest, Model, Variant
from t3a.model.manifest import HEAD, PROBES, SOURCE, graph_name
from t3a.model.writing import check_replaceable, drafting, seal
from t3a.progress import Progress, silent
from t3a_export import graphs, half
from t3a_export.int8 import to_int8
from t3a_export.network import Network
from t3a_export.parity import compare
from t3a_export.pictures import FEWEST_COMPARED, Pictures, choose_pictures
from t3a_export.roles import assign_roles

log = logging.getLogger(__name__)

BATCH = 8
PROBE_COUNT = 2  # every start-up runs them
FP32_ERROR = 1e-3  # rounding alone gives about 1e-6
RANGE_PICTURES = 16


def export_run(
    run: Path,
    out: Path,
    *,
    calibrate: Path | None = None,
    image_root: Path | None = None,
    roles: Mapping[str, Sequence[str]] | None = None,
    progress: Progress = silent,
) -> Model:
    """Write the model folder `out` from a run folder. `roles` names the classes of a role, in place of the usual."""
    check_replaceable(out)
    ort = import_onnxruntime()
    from t3a_export.checkpoint import read_run

    network = read_run(run)
    class_roles = assign_roles(network.classes, roles or {})
    pictures = choose_pictures(network, calibrate, image_root, progress)
    with drafting(out) as draft:
        log.info("Exporting %s to ONNX.", network.provenance["backbone"])
        backbone = network.trace()
        bench = _Bench(network, pictures, class_roles, draft, progress)
        variants = _write_variants(backbone, bench)
        archives = {PROBES: {"pixels": pictures.compared[bench.probes], "features": bench.reference[bench.probes]}}
        if pictures.samples:
            archives[SOURCE] = _source_sample(bench)
        head, tuning = _fit_head(network, class_roles, archives.get(SOURCE))
        provenance = network.provenance | {
            "t3a": version("t3a"),
            "onnx": onnx.__version__,
            "onnxruntime": ort.__version__,
            "int8_calibration": {"images": len(pictures.calibration), "from": "--calibrate" if calibrate else "source"},
        }
        manifest = Manifest(network.classes, class_roles, network.preprocessing, tuning, variants, provenance)
        seal(draft, manifest, archives | {HEAD: head.to_arrays()})
    return Model.open(out)


class _Bench:
    """The original network's features on the compared pictures, and the means to hold a graph to them."""

    def __init__(self, network: Network, pictures: Pictures, roles: dict[str, str], draft: Path, progress: Progress):
        self.network, self.pictures, self.draft, self.progress = network, pictures, draft, progress
        self.head = Head(network.weight, network.bias)
        self.width = network.weight.shape[1]
        self.reference = self._features(network.reference, pictures.compared, "running the original", workers=1)
        if not np.isfinite(self.reference).all():
            raise InputError("The network's features hold NaN or infinity. Did training diverge? Train it again.")
        names = [sample.label for sample in pictures.samples[: len(self.reference)]]
        self.labels = np.full(len(self.reference), -1)
        self.labels[: pictures.validation] = [network.classes.index(name) for name in names[: pictures.validation]]
        # Probes travel with the model, so they should show nobody. Where there are no labels, the head's serve.
        names = names or [network.classes[label] for label in self.head.logits(self.reference).argmax(1)]
        self.probes = np.argsort([roles.get(name) in ("person", "vehicle") for name in names], kind="stable")
        self.probes = self.probes[:PROBE_COUNT]

    def add(self, precision: str, graph: onnx.ModelProto, count: int, rejected: str | None = None) -> Variant:
        """Save a variant, and compare it with the original on the first `count` pictures."""
        files = graphs.save(graph, self.draft / graph_name(precision))
        rows = np.union1d(np.arange(len(self.reference))[:count], self.probes)
        features = self.run(precision, self.pictures.compared[rows], f"checking {precision}")
        parity, worse = compare(self.head, features, self.reference[rows], self.labels[rows])
        error = relative_error(features, self.reference[rows])
        if precision == "fp32" and not error < FP32_ERROR:
            raise InputError(
                f"The ONNX graph does not reproduce the network: its features differ by {error:.2%}; expected under "
                f"{FP32_ERROR:.1%}. Upgrade torch and onnxscript, or train with another --backbone."
            )
        probe_error = relative_error(features[np.searchsorted(rows, self.probes)], self.reference[self.probes])
        return Variant(files, round(probe_error, 6) if np.isfinite(error) else 0.0, worse or rejected, asdict(parity))

    def run(self, precision: str, pixels: np.ndarray, stage: str) -> np.ndarray:
        engine = FrameByFrame(open_session(self.draft / graph_name(precision)), self.width)
        return self._features(engine, pixels, stage, usable_cores())

    def _features(
        self, function: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray, stage: str, workers: int
    ) -> np.ndarray:
        parts = [np.empty((0, self.width), np.float32)]
        for part in ordered_map(function, (pixels[at : at + BATCH] for at in range(0, len(pixels), BATCH)), workers):
            parts.append(part)
            self.progress(stage, sum(map(len, parts)), len(pixels))
        return np.concatenate(parts)


def _write_variants(backbone: onnx.ModelProto, bench: _Bench) -> dict[str, Variant]:
    preprocessing, calibration = bench.network.preprocessing, bench.pictures.calibration
    fp32 = graphs.to_fp32(backbone, preprocessing, bench.width)

    # The float variants differ from the original by rounding alone, which few pictures show. int8 gets them all.
    def add_fp16() -> Variant:
        risk = half.overflow_risk(half.largest_value(fp32, calibration[:RANGE_PICTURES]))
        return bench.add("fp16", half.to_fp16(fp32), FEWEST_COMPARED, risk)

    def add_int8() -> Variant:
        int8 = to_int8(backbone, preprocessing, bench.width, calibration, bench.progress)
        return bench.add("int8", int8, len(bench.reference))

    variants = {"fp32": bench.add("fp32", fp32, FEWEST_COMPARED)}
    for precision, add in {"fp16": add_fp16, "int8": add_int8}.items():
        try:
            variants[precision] = add()
        except OSError:
            raise
        except Exception as error:  # an unusual graph can fail in many ways, and fp32 alone is a usable model
            log.warning("This network has no %s form, so fp32 takes its place: %s", precision, error)
            for path in bench.draft.glob(f"{graph_name(precision)}*"):
                path.unlink()
    return variants


def _source_sample(bench: _Bench) -> dict[str, np.ndarray]:
    """Labelled source features in capture order, from which statistics and temperatures derive."""
    pictures, samples = bench.pictures, bench.pictures.samples
    rest = bench.run("fp32", pictures.source[len(bench.reference) :], "computing source features")
    order = np.array(pictures.capture_order)
    return {
        "features": np.concatenate([bench.reference, rest])[order],
        "labels": np.array([bench.network.classes.index(sample.label) for sample in samples], np.int64)[order],
        "validation": order < pictures.validation,
        "domains": np.unique([sample.domain for sample in samples], return_inverse=True)[1].astype(np.int64)[order],
    }


def _fit_head(network: Network, roles: dict[str, str], source: dict[str, np.ndarray] | None) -> tuple[Head, Tuning]:
    counts = Counter(sample.label for sample in network.samples)
    empties = sorted((name for name, role in roles.items() if role == "empty"), key=lambda name: -counts[name])
    empty = network.classes.index(empties[0]) if empties else None
    if source is None:
        return Head(network.weight, network.bias, empty=empty), Tuning()
    head = Head(network.weight, network.bias, SourceStats.fit(source["features"], source["labels"]), empty)
    return head, tune(head, source["features"], source["labels"], source["validation"], source["domains"])
