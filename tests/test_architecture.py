import ast
import re
import sys

import pytest

from tests.naive import ROOT

CORE = {"numpy", "numba", "llvmlite", "scipy"}
TABLES = {"pandas", "formulaic", "tqdm", "charset_normalizer", "jinja2", "openpyxl", "sklearn"}
TABLES |= {"pyarrow", "xlrd"}
MAY_IMPORT = {
    "linalg": {"linalg", "dask", *CORE},
    "selection": {"selection", "linalg", *CORE},
    "plots": {"plots", "numpy", "scipy", "matplotlib"},
    "olskit": {"olskit", "selection", "linalg", "plots", "numpy", "scipy", *TABLES},
    "housing.py": {"olskit", "selection", "linalg", "plots", "numpy"},
}
LIBRARY_SOLVER = re.compile(r"(np|numpy|scipy)\.(linalg|polyfit|polynomial)|scipy\.(?!special)")


def imported_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_run_one_way_and_bring_no_solver(part):
    paths = [ROOT / part] if part.endswith(".py") else list((ROOT / part).rglob("*.py"))
    assert paths
    for path in paths:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        imports = list(imported_names(tree))
        assert {name.split(".")[0] for name in imports} - sys.stdlib_module_names <= MAY_IMPORT[
            part
        ], path
        used = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
        assert not [name for name in imports + used if LIBRARY_SOLVER.match(name)], path
