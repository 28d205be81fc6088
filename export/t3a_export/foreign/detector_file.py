"""An end-to-end ONNX detector in the layout of MegaDetector v6, wrapped so that it reads and writes as ours does."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from t3a.base.errors import InputError
from t3a.model.featurizer.detector import FOUND
from t3a.model.featurizer.session import INPUT, OUTPUT, open_session
from t3a.model.manifest import usual_role
from t3a_export import graphs
from t3a_export.foreign.class_names import parse_names

THRESHOLD = 0.2  # MegaDetector's usual one
OPEN_SIDE = 1280  # where the file leaves the size open
MOST_ROWS = 1000
LAYOUT = (
    "expected an end-to-end detector, such as MegaDetector v6: one RGB input (1, 3, height, width) from 0 to 1, and "
    "one output (1, boxes, 6) of x1, y1, x2, y2 in pixels, a score and a class"
)


def read_detector_file(path: Path) -> tuple[graphs.Graph, tuple[int, int]]:
    """Return the wrapped graph, and the height and width of its input."""
    if not path.is_file():
        raise InputError(f"--detector {path} does not exist; expected an ONNX file, or the word owlvit.")
    try:
        model = onnx.compose.add_prefix(onnx.load(path), "detector.")
    except Exception as error:  # protobuf's and onnx's errors share no narrower base
        raise InputError(f"--detector {path} is not an ONNX model: {error}") from None
    inner = graphs.Graph.of(model)
    inputs, outputs = [one for one in model.graph.input if one.name not in inner.constants], model.graph.output
    shapes = [[side.dim_value for side in one.type.tensor_type.shape.dim] for one in (*inputs, *outputs)]
    if (len(inputs), len(outputs)) != (1, 1) or len(shapes[0]) != 4 or shapes[0][0] > 1 or shapes[0][1] not in (0, 3):
        raise InputError(f"--detector {path} has inputs and outputs of the shapes {shapes}; {LAYOUT}.")
    height, width = (side or OPEN_SIDE for side in shapes[0][2:])
    roles, node = _roles(model, path), helper.make_node
    nodes = [
        node("Cast", [INPUT], ["real"], to=TensorProto.FLOAT),
        node("Div", ["real", "white"], ["unit"]),
        node("Transpose", ["unit"], ["planes"], perm=[0, 3, 1, 2]),
        node("Cast", ["planes"], [inputs[0].name], to=inputs[0].type.tensor_type.elem_type),
        *inner.bare.graph.node,
        node("Cast", [outputs[0].name], ["raw"], to=TensorProto.FLOAT),
        node("Div", ["raw", "units"], ["shares"]),
        node("Gather", ["shares", "five"], ["boxes"], axis=-1),
        node("Gather", ["shares", "sixth"], ["classes"], axis=-1),
        node("Cast", ["classes"], ["indices"], to=TensorProto.INT64),
        node("Gather", ["roles", "indices"], ["found"]),
        node("Concat", ["boxes", "found"], [OUTPUT], axis=-1),
    ]
    constants = {
        "white": np.float32(255),
        "units": np.array([width, height, width, height, 1, 1], np.float32),
        "five": np.arange(5),
        "sixth": np.array([5]),
        "roles": np.array(roles, np.float32),
    }
    pixels = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, height, width, 3])
    graph = helper.make_graph(
        nodes, "detector", [pixels], [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, None)]
    )
    facts = {"opset_imports": model.opset_import, "ir_version": max(model.ir_version, 4), "functions": model.functions}
    wrapped = graphs.Graph(
        helper.make_model(graph, **facts), inner.constants | {k: np.asarray(v) for k, v in constants.items()}
    )
    _try(wrapped, (height, width), path)
    return wrapped, (height, width)


def _roles(model: onnx.ModelProto, path: Path) -> list[int]:
    """Each class's index in `FOUND`: by the names that the file gives, or else in MegaDetector's order."""
    named = next((one.value for one in model.metadata_props if one.key == "names"), None)
    names = parse_names(named, str(path)) if named else FOUND
    roles = [usual_role(name) or name.lower().removesuffix("s") for name in names]
    if others := [name for name, role in zip(names, roles, strict=True) if role not in FOUND]:
        raise InputError(f"--detector {path} has the class {others[0]!r}; expected only {', '.join(FOUND)}.")
    return [FOUND.index(role) for role in roles]


def _try(graph: graphs.Graph, size: tuple[int, int], path: Path) -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (1, *size, 3), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        graphs.save(graph, Path(folder, "detector.onnx"))
        try:
            (rows,) = open_session(Path(folder, "detector.onnx")).run([OUTPUT], {INPUT: pixels})
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"--detector {path} does not run as one: {LAYOUT}. ({error})") from None
    if rows.size > 6 * MOST_ROWS:
        raise InputError(f"--detector {path} gives {rows.size // 6:,} boxes, which are raw candidates; {LAYOUT}.")
    if not ((rows[..., 4] >= 0) & (rows[..., 4] <= 1)).all():
        raise InputError(f"--detector {path} gives scores outside 0 to 1; {LAYOUT}.")
