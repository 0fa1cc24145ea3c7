"""Rules for the source as a whole."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "rlnotes_envs", ROOT / "rlnotes_agents", ROOT / "zoo/rlnotes_zoo"]
TREES = {
    ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        file.read_bytes()
    )
    for package in PACKAGES
    for file in package.rglob("*.py")
}


def imported_by(tree):
    """Also within a function, and under TYPE_CHECKING."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = (f"{node.module}.{each.name}" for each in node.names)
            yield from (name if name in TREES else node.module for name in names)


def test_no_modules_import_each_other():
    imports = {module: TREES.keys() & set(imported_by(tree)) for module, tree in TREES.items()}
    assert set(TopologicalSorter(imports).static_order()) == TREES.keys()


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
