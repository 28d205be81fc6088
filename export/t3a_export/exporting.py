"""A network to a model folder: up to three precisions, each checked, and the head with what the adjusters need."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import onnx

from t3a.base.errors import InputError
from t3a.base.progress import Progress, silent
from t3a.model import PRECISIONS, Manifest, Model, Variant
from t3a.model.featurizer.installation import import_onnxruntime
from t3a.model.folder import checksum
from t3a.model.manifest import HEAD, PROBES, SHORTCUT, SOURCE, graph_name
from t3a.model.writing import check_replaceable, drafting, seal
from t3a_export import graphs, half
from t3a_export.bench import Bench
from t3a_export.detector import read_detector, write_detector
from t3a_export.foreign.facts import Facts
from t3a_export.int8 import to_int8
from t3a_export.labelling import is_labelled, with_labelled
from t3a_export.network import Network
from t3a_export.pictures import FEW, FEWEST_COMPARED, Pictures, choose_pictures
from t3a_export.reading import read_source
from t3a_export.roles import assign_roles
from t3a_export.shortcut import fit_shortcut
from t3a_export.source_sample import fit_head, source_sample

log = logging.getLogger(__name__)

RANGE_PICTURES = 16
DETAIL = 3  # see `Fit`


def export_model(
    source: Path,
    out: Path,
    *,
    facts: Facts | None = None,
    keep: Sequence[str] = (),
    calibrate: Path | None = None,
    image_root: Path | None = None,
    roles: Mapping[str, Sequence[str]] | None = None,
    precisions: Sequence[str] | None = None,
    detector: str | None = None,
    detection_threshold: float | None = None,
    progress: Progress = silent,
) -> Model:
    """Write the model folder `out`, with just `precisions` or else with all that the network can have.

    `roles` names the classes of a role, in place of the usual. `detector` is an ONNX file, or the name of ours.
    """
    for name in precisions or ():
        if name not in PRECISIONS:
            raise InputError(f"--precision is {name!r}; expected one or more of {', '.join(PRECISIONS)}.")
    check_replaceable(out)
    ort = import_onnxruntime()
    given = read_detector(detector, detection_threshold) if detector else None
    network = read_source(source, facts or Facts())
    if network.detector and not given:
        given = read_detector(network.detector, detection_threshold, ours=True)
    if detection_threshold is not None and not given:
        raise InputError("--detection-threshold goes with --detector.")
    if keep:
        network = network.keeping(keep)
    class_roles = assign_roles(network.classes, roles or {})
    has_sources = network.samples and (image_root or any(sample.path.is_file() for sample in network.samples))
    if calibrate and not has_sources and is_labelled(calibrate, network.classes):
        network, calibrate, image_root = with_labelled(network, calibrate, image_root), None, None
    pictures = choose_pictures(network, calibrate, image_root, progress)
    if not len(pictures.calibration):  # only real pictures show which ranges the two lesser precisions must hold
        if lesser := sorted(set(precisions or ()) - {"fp32"}):
            raise InputError(f"--precision {lesser[0]} needs real pictures. Give a folder of them as --calibrate.")
        precisions = ["fp32"]
    with drafting(out) as draft:
        log.info("Exporting %s to ONNX.", network.provenance["backbone"])
        bench, variants, work = _write_variants(network, pictures, class_roles, precisions, draft, progress)
        archives = {PROBES: bench.probes}
        if sample := source_sample(bench):
            archives[SOURCE] = sample
        head, tuning = fit_head(network, class_roles, sample)
        if network.cells and sample and (shortcut := fit_shortcut(head, tuning, sample)):
            archives[SHORTCUT] = shortcut._asdict()
        provenance = network.provenance | {
            "t3a": version("t3a"),
            "onnx": onnx.__version__,
            "onnxruntime": ort.__version__,
            "int8_calibration": {"images": len(pictures.calibration), "from": "--calibrate" if calibrate else "source"},
        }
        sensitive = "int8" in variants and variants["int8"].parity["sensitive"]
        preprocessing = replace(network.preprocessing, oversample=2 if sensitive else 1)
        manifest = Manifest(
            network.classes,
            class_roles,
            preprocessing,
            tuning,
            variants,
            provenance,
            cells=network.cells,
            second_size=network.second_size,
            detail=DETAIL if network.cells else 0,
            multiply_adds=work,
            detector=write_detector(given, bench, precisions or PRECISIONS) if given else None,
        )
        if precisions and "fp32" not in precisions:
            manifest = _without_fp32(manifest, draft)
        seal(draft, manifest, archives | {HEAD: head.to_arrays()})
    return Model.open(out)


def _without_fp32(manifest: Manifest, draft: Path) -> Manifest:
    """It is always made, since the others derive from it and it proves the trace."""
    variants = dict(manifest.variants)
    paths = [draft / name for name in variants.pop("fp32").files]
    checksums = tuple(map(checksum, paths))
    for path in paths:
        path.unlink()
    return replace(manifest, variants=variants, fp32_checksums=checksums)


def _write_variants(
    network: Network,
    pictures: Pictures,
    roles: dict[str, str],
    named: Sequence[str] | None,
    draft: Path,
    progress: Progress,
) -> tuple[Bench, dict[str, Variant], int]:
    looks = [
        (graphs.Graph.of(network.trace(size)), replace(network.preprocessing, size=size), width)
        for size, width in network.widths.items()
    ]
    fp32, wanted = [graphs.to_fp32(*look) for look in looks], named or PRECISIONS

    def save(precision: str, forms: Iterable[graphs.Graph]) -> tuple[str, ...]:
        saved = (graphs.save(graph, draft / graph_name(precision, at)) for at, graph in enumerate(forms))
        return tuple(name for names in saved for name in names)

    files = save("fp32", fp32)
    bench = Bench(network, pictures, roles, draft, progress)
    calibration = bench.calibration() if set(wanted) - {"fp32"} else []
    # The float variants differ from the original by rounding alone, which few pictures show. int8 gets them all.
    few = FEW // 4 if network.detector else FEWEST_COMPARED // 4 if network.cells else FEWEST_COMPARED
    variants = {"fp32": bench.check("fp32", files, few)}

    def add_fp16() -> Variant:
        peak = max(map(half.largest_value, fp32, (pixels[: RANGE_PICTURES // len(fp32)] for pixels in calibration)))
        return bench.check("fp16", save("fp16", map(half.to_fp16, fp32)), few, half.overflow_risk(peak))

    def add_int8() -> Variant:
        trial = None if network.detector else pictures.compared  # float layers would cost those networks too much time
        int8 = to_int8(*looks[0], calibration[0], trial, progress, locates=network.cells > 0)
        second = [to_int8(*looks[1], calibration[1], None, progress).graph] if network.second_size else []
        variant = bench.check("int8", save("int8", [int8.graph, *second]), len(bench.reference))
        return replace(
            variant, parity=variant.parity | {"float_layers": int8.float_layers, "sensitive": int8.sensitive}
        )

    for precision, add in {"fp16": add_fp16, "int8": add_int8}.items():
        try:
            if precision in wanted:
                variants[precision] = add()
        except OSError:
            raise
        except Exception as error:  # an unusual graph can fail in many ways, and fp32 alone is a usable model
            if named:
                raise InputError(f"This network has no {precision} form: {error}. Name another --precision.") from error
            log.warning("This network has no %s form, so fp32 takes its place: %s", precision, error)
            for path in draft.glob(f"*.{precision}.onnx*"):
                path.unlink()
    return bench, variants, graphs.multiply_adds(looks[0][0])
