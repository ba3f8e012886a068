"""No module imports itself by way of others, even late or only for its types."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imports_by_module(root):
    graph = {}
    for top in ("engine", "tasks", "themes", "tui", "verifiers"):
        for file in (root / top).rglob("*.py"):
            parts = ["teamrace", *file.relative_to(root).with_suffix("").parts]
            imported = set(names_imported(ast.parse(file.read_bytes()), parts))
            graph[".".join(parts).removesuffix(".__init__")] = imported
    # A name that is no module stands for the module that holds it.
    return {
        module: {name if name in graph else name.rpartition(".")[0] for name in imported}
        for module, imported in graph.items()
    }


def names_imported(tree, own_parts):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = own_parts[: -node.level] if node.level else []
            source = [*package, node.module] if node.module else package
            yield from (".".join([*source, alias.name]) for alias in node.names)


def test_the_source_has_no_circle():
    graph = imports_by_module(ROOT)
    assert "teamrace.engine.record.fold" in graph["teamrace.engine.record.recorder"]
    graphlib.TopologicalSorter(graph).prepare()


def test_a_late_or_relative_import_counts(tmp_path):
    (tmp_path / "engine").mkdir()
    (tmp_path / "engine/a.py").write_text("from teamrace.engine.b import thing")
    (tmp_path / "engine/b.py").write_text("def thing():\n    from . import a")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports_by_module(tmp_path)).prepare()
