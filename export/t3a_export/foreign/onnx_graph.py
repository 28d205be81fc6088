"""Brings somebody else's ONNX graph into a backbone's form: one normalised NCHW input, and constants folded."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, inliner, numpy_helper, shape_inference, version_converter

from t3a.base.errors import InputError
from t3a.model.featurizer.installation import CPU, import_onnxruntime
from t3a.model.featurizer.likeness import relative_error
from t3a_export import graphs
from t3a_export.foreign.facts import Facts
from t3a_export.graphs import NORMALISED, OPSET

log = logging.getLogger(__name__)

PREFIX = "net."  # before the file's own names, so that none is one of ours
LAYOUTS = {"nchw": (1, 2, 3), "nhwc": (3, 1, 2)}  # the axes of channel, height and width
OLDEST_OPSET = 7
# These turn matrix products into forms that int8 cannot use.
UNWANTED = ["MatMulAddFusion", "GemmSumFusion"]


@dataclass(frozen=True)
class ImageInput:
    name: str
    batch: int  # 0 for any
    size: tuple[int, int] | None
    channels_last: bool
    bgr: bool
    raw: bool  # it takes uint8 pixels

    def feed(self, normalised: np.ndarray) -> dict[str, np.ndarray]:
        """From one picture, float32 (height, width, 3) in RGB, to the graph's own input."""
        image = normalised[..., ::-1] if self.bgr else normalised
        image = image if self.channels_last else image.transpose(2, 0, 1)
        batch = np.repeat(image[None], self.batch or 1, 0)
        return {self.name: batch.round().astype(np.uint8) if self.raw else batch}


def load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf's, the checker's, or a missing side file's
        raise InputError(f"{path} cannot be read as an ONNX model: {error}") from None
    if not model.graph.node or _opset(model) < OLDEST_OPSET:
        raise InputError(f"{path} holds no graph of opset {OLDEST_OPSET} or later. Export the model to ONNX again.")
    return inliner.inline_local_functions(model) if model.functions else model


def _opset(model: onnx.ModelProto) -> int:
    return next((opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), 0)


def image_input(model: onnx.ModelProto, facts: Facts) -> ImageInput:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1:
        raise InputError(f"The model's inputs are {[value.name for value in inputs]}; expected one, the picture.")
    kind = inputs[0].type.tensor_type
    shape = [max(side.dim_value, 0) for side in kind.shape.dim] or [0] * 4
    if kind.elem_type not in (TensorProto.FLOAT, TensorProto.UINT8):
        found = TensorProto.DataType.Name(kind.elem_type).lower()
        raise InputError(f"The model takes {found}; expected float32 or uint8. Export it to ONNX at fp32.")
    shown = " x ".join(str(side or "any") for side in shape)
    possible = [name for name, axes in LAYOUTS.items() if len(shape) == 4 and shape[axes[0]] in (0, 3)]
    possible = [name for name in possible if facts.layout in (None, name)]
    possible = [name for name in possible if shape[LAYOUTS[name][0]]] or possible
    if not possible:
        raise InputError(f"The model's input is {shown}; expected RGB pictures, as {facts.layout or 'nchw or nhwc'}.")
    if len(possible) > 1:
        raise InputError(f"The model's input is {shown}, which does not show its layout. Give --layout nchw or nhwc.")
    height, width = (shape[axis] for axis in LAYOUTS[possible[0]][1:])
    size = (height, width) if height and width else None
    if size and facts.size not in (None, size):
        raise InputError(f"--size is {facts.size}, but the model takes only {height} x {width}. Leave --size out.")
    raw = kind.elem_type == TensorProto.UINT8
    return ImageInput(inputs[0].name, shape[0], size, possible[0] == "nhwc", bool(facts.bgr), raw)


def simplify(model: onnx.ModelProto, entry: ImageInput, size: tuple[int, int], scratch: Path) -> onnx.ModelProto:
    """Rewrite `model`, whose names gain `PREFIX`. It takes any batch, unless its layers insist on a batch of one."""
    _adapt_input(model, entry)
    noise = np.random.default_rng(0).uniform(0, 255 if entry.raw else 1, (3, 3, *size)).astype(np.float32)

    def attempt(batch: int | str) -> tuple[Path, Callable[[np.ndarray], np.ndarray]]:
        model.graph.input[0].CopyFrom(helper.make_tensor_value_info(NORMALISED, TensorProto.FLOAT, [batch, 3, *size]))
        return _optimised(model, scratch / f"batch-{batch}")

    reshapes = _free_reshapes(model.graph, entry.batch)
    try:
        path, run = attempt("batch")
        free = relative_error(run(noise)[-1:], run(noise[-1:])) < 1e-3
    except Exception:  # onnxruntime's errors share no narrower base
        free = False
    if not free:
        if entry.batch > 1:
            raise InputError(
                f"The model takes only batches of {entry.batch}. Export it with a batch of any size, or 1."
            )
        log.info("The model takes one picture at a time, so a GPU will run it without batches.")
        for node, shape in reshapes:
            node.input[1] = shape
        path, _ = attempt(1)
    # The weights stay on disk meanwhile, since these two steps cannot take a model of over 2 GiB.
    simple = onnx.load(path, load_external_data=False)
    if _opset(simple) < OPSET:
        with suppress(RuntimeError):  # at its own opset it still has its float forms
            simple = version_converter.convert_version(simple, OPSET)
    simple = shape_inference.infer_shapes(simple, data_prop=True)
    onnx.load_external_data_for_model(simple, str(path.parent))
    return simple


def _adapt_input(model: onnx.ModelProto, entry: ImageInput) -> None:
    graph = compose.add_prefix_graph(model.graph, PREFIX, inplace=True)
    steps: list[tuple[str, list[str], dict]] = []
    if entry.bgr:
        graph.initializer.append(numpy_helper.from_array(np.array([2, 1, 0], np.int64), "input.bgr"))
        steps.append(("Gather", ["input.bgr"], {"axis": 1}))
    if entry.channels_last:
        steps.append(("Transpose", [], {"perm": [0, 2, 3, 1]}))
    steps.append(("Cast", [], {"to": TensorProto.UINT8 if entry.raw else TensorProto.FLOAT}))
    names = [NORMALISED, *(f"input.{kind}" for kind, _, _ in steps[:-1]), PREFIX + entry.name]
    for at, (kind, more, options) in enumerate(steps):
        graph.node.insert(at, helper.make_node(kind, [names[at], *more], [names[at + 1]], f"input.{kind}", **options))
    del graph.input[1:], graph.value_info[:]  # old files list their weights as inputs, which keeps them from folding
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    model.ir_version = max(model.ir_version, 4)


def _free_reshapes(graph: onnx.GraphProto, batch: int) -> list[tuple[onnx.NodeProto, str]]:
    """Have each reshape to a fixed batch keep its input's. Returns the changed nodes, with the shapes that they had."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    moving, changed = {NORMALISED}, []
    for node in graph.node:
        if moving.intersection(graphs.names_read_by(node)):
            moving.update(node.output)
        shape = tensors.get(node.input[1]) if node.op_type == "Reshape" and node.input[0] in moving else None
        if shape is not None and shape.dims and (sides := numpy_helper.to_array(shape).tolist())[0] == (batch or 1):
            changed.append((node, node.input[1]))
            node.input[1] = f"{node.output[0]}.shape"
            graph.initializer.append(
                numpy_helper.from_array(np.array([0 if -1 in sides else -1, *sides[1:]]), node.input[1])
            )
    return changed


def _optimised(model: onnx.ModelProto, folder: Path) -> tuple[Path, Callable[[np.ndarray], np.ndarray]]:
    """Have onnxruntime fold constants and batch norms, in standard operators. Returns the file, and a way to run it."""
    ort = import_onnxruntime()
    folder.mkdir()
    graphs.save(graphs.Graph.of(model), folder / "adapted.onnx")
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC, 4
    options.optimized_model_filepath = str(folder / "simple.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "simple.data")
    session = ort.InferenceSession(str(folder / "adapted.onnx"), options, [CPU], disabled_optimizers=UNWANTED)

    def run(images: np.ndarray) -> np.ndarray:
        outputs = [value for value in session.run(None, {NORMALISED: images}) if isinstance(value, np.ndarray)]
        return np.hstack([value.reshape(len(images), -1) for value in outputs if value.dtype.kind == "f"])

    return folder / "simple.onnx", run
