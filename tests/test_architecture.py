"""Rules of the source that import-linter cannot check, since it sees `shared`, `sim` and `real` as separate roots."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from support.truth import ROOT

TUBES_PACKAGES = ("inhand.shared.tubes.", "inhand.shared.recipes.tubes.", "inhand.sim.tubes.", "inhand.real.tubes.")
STUDIO_TUBE_TABS = "inhand.shared.studio.tubes."


def get_module_name(path):
    return ".".join(("inhand", *path.relative_to(ROOT).with_suffix("").parts))


@pytest.fixture(scope="module")
def imports():
    """The modules that each source file imports anywhere in it. A package is named `package.__init__`."""
    paths = {get_module_name(path): path for name in ("shared", "sim", "real") for path in (ROOT / name).rglob("*.py")}
    graph = {}
    for module, path in paths.items():
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                for alias in node.names:
                    candidates = (f"{base}.{alias.name}", f"{base}.{alias.name}.__init__", f"{base}.__init__")
                    graph[module].add(next((name for name in candidates if name in paths), base))
    return graph


def find_importers(imports, prefixes):
    return {module for module, imported in imports.items() if any(name.startswith(prefixes) for name in imported)}


def test_no_file_is_in_an_import_cycle(imports):
    assert set(TopologicalSorter(imports).static_order()) >= imports.keys()  # it raises `CycleError`


def test_only_the_tubes_packages_import_them(imports):
    importers = find_importers(imports, TUBES_PACKAGES)
    assert importers
    assert {module for module in importers if not module.startswith((*TUBES_PACKAGES, STUDIO_TUBE_TABS))} == set()


def test_shared_imports_neither_twin_nor_drivers(imports):
    importers = find_importers(imports, ("inhand.sim", "inhand.real"))
    assert {module for module in importers if module.startswith("inhand.shared")} == set()


def test_source_imports_no_mock_and_no_private_hydra(imports):
    assert find_importers(imports, ("unittest", "hydra._internal")) == set()
