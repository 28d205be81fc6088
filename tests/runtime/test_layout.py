"""The rules of docs/architecture.md, read from the source."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import t3a

ROOT = Path(t3a.__file__).parent
LAYERS = ["web", "sources", "outputs", "engine", "store", "domain", "model data", "adjusters media", "base"]
NAMED_TUPLE = {"_fields", "_replace", "_asdict", "_make"}  # public, despite their names
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
TREES = {
    ".".join(("t3a", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in names)


def part(module):
    return module.split(".")[1]


def test_imports_point_down_and_form_no_cycle():
    graph = {module: {name for name in imports(tree) if name in TREES} for module, tree in TREES.items()}
    pairs = {(part(module), part(name)) for module, names in graph.items() for name in names}
    assert [(one, other) for one, other in pairs if one != other and DEPTH[one] >= DEPTH[other]] == []
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100


def test_outputs_read_the_store_and_never_run_a_model():
    readers = [tree for module, tree in TREES.items() if module.startswith(("t3a.outputs", "t3a.web.report"))]
    used = {name for tree in readers for name in imports(tree)}
    assert [name for name in used if name.startswith(("t3a.engine", "t3a.model.featurizer"))] == []


def test_the_runtime_imports_nothing_above_it():
    packages = {name.partition(".")[0] for tree in TREES.values() for name in imports(tree)}
    assert packages & {"torch", "timm", "onnx", "t3a_training", "t3a_export", "t3a_experiments", "t3a_cli"} == set()


def test_all_sql_is_in_the_store():
    sql = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE FROM|PRAGMA|CREATE TABLE)\b")
    holders = {
        module
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and sql.search(node.value)
    }
    assert {part(module) for module in holders} == {"store"}


def test_no_module_uses_anothers_private_members():
    found = []
    for module, tree in TREES.items():
        nodes = list(ast.walk(tree))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        own |= {node.attr for node in attributes if ast.unparse(node.value) == "self"}
        used = {node.attr for node in attributes if ast.unparse(node.value) not in ("super()", "os")}
        used |= {alias.name for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names}
        found += [(module, name) for name in used - own - NAMED_TUPLE if re.fullmatch("_[a-z]\\w*", name, re.I)]
    assert found == []
