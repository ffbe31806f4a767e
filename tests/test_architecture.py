import ast
import graphlib
import importlib
import os
import re
import shutil
import sys
from collections import Counter

import pytest

from tests.naive import ROOT, python

CORE = {"numpy", "numba", "llvmlite", "scipy"}
TABLES = {"pandas", "formulaic", "tqdm", "charset_normalizer", "jinja2", "openpyxl", "sklearn"}
TABLES |= {"pyarrow", "xlrd", "pyreadstat", "lazy_loader", "narwhals", "msgspec"}
MAY_IMPORT = {
    "linalg": {"linalg", "dask", "threadpoolctl", *CORE},
    "selection": {"selection", "linalg", *CORE},
    "plots": {"plots", "numpy", "scipy", "matplotlib"},
    "olskit": {"olskit", "selection", "linalg", "plots", "numpy", "scipy", *TABLES},
    "housing": {"olskit", "selection", "linalg", "plots", "numpy"},
}
# Each part of olskit may use only those before it.
ORDER = [
    "support", "display", "reading", "boston", "formula", "design", "models", "model_selection",
    "report", "cli", "stats", "estimators", "__main__", "graphics", "nonparametric",
]  # fmt: skip
FOLDERS = {
    "linalg": [
        "compiled", "inputs", "factorization", "absorbing", "solving", "inference", "fitting",
        "robust", "smoothing", "diagnostics", "resampling", "curves",
    ],
    "selection": ["problem", "heuristics", "exact", "inference"],
}  # fmt: skip
ROOMS = ["reading", "formula", "design", "models", "model_selection", "report", "cli"]
CLOSED = ["linalg.compiled", "linalg", "selection", "plots"]
CLOSED += [f"olskit.{room}" for room in ROOMS]
LIBRARY_SOLVER = re.compile(
    r"(np|numpy|scipy)\.(linalg|polyfit|polynomial)|scipy\.(?!special|sparse(?!\.linalg))"
)


def read_trees():
    paths = [ROOT / "housing.py", *(p for top in MAY_IMPORT for p in (ROOT / top).rglob("*.py"))]
    for path in paths:
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        yield name, ast.parse(path.read_text(encoding="utf-8"))


def imported_names(tree):
    """In full, and even if the import is inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


TREES = dict(read_trees())
IMPORTS = [(module, name) for module, tree in TREES.items() for name in imported_names(tree)]
ATTRIBUTES = [
    (module, ast.unparse(node))
    for module, tree in TREES.items()
    for node in ast.walk(tree)
    if isinstance(node, ast.Attribute)
]


def inside(name, package):
    return f"{name}.".startswith(f"{package}.")


def has_kernels(module):
    return not inside(module, "olskit") or module == "olskit.reading.columns.plain"


def importers(package):
    return {module for module, name in IMPORTS if inside(name, package)}


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_run_one_way_and_bring_no_solver(part):
    allowed = MAY_IMPORT[part] | sys.stdlib_module_names
    imports = [(module, name) for module, name in IMPORTS if inside(module, part)]
    assert imports
    assert not [pair for pair in imports if pair[1].split(".")[0] not in allowed]
    used = imports + [pair for pair in ATTRIBUTES if inside(pair[0], part)]
    assert not [pair for pair in used if LIBRARY_SOLVER.match(pair[1])]


def test_each_room_uses_only_those_before_it():
    def place(name):
        return ORDER.index(name.split(".")[1])

    assert {name.split(".")[1] for name in TREES if name.startswith("olskit.")} == set(ORDER)
    own = [pair for pair in IMPORTS if all(name.startswith("olskit.") for name in pair)]
    assert not [(module, name) for module, name in own if place(name) > place(module)]


@pytest.mark.parametrize("package", FOLDERS)
def test_each_folder_uses_only_those_before_it(package):
    def place(name):
        return FOLDERS[package].index(name.split(".")[1])

    own = [pair for pair in IMPORTS if all(name.startswith(f"{package}.") for name in pair)]
    assert not [(module, name) for module, name in own if place(name) > place(module)]


def test_no_folder_is_crowded():
    """A dozen or so, counting both files and folders."""
    counts = Counter(name.rpartition(".")[0] for name in TREES)
    assert not {folder: count for folder, count in counts.items() if count > 15}


def test_no_imports_form_a_circle():
    graph = {module: set() for module in TREES}
    for module, name in IMPORTS:
        if (source := name if name in TREES else name.rpartition(".")[0]) in TREES:
            graph[module].add(source)
    # A circle raises an error that lists its modules.
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(TREES)


@pytest.mark.parametrize("package", CLOSED)
def test_a_package_is_reached_only_through_its_exports(package):
    exports = importlib.import_module(package).__all__
    outsiders = [
        (module, name)
        for module, name in IMPORTS + ATTRIBUTES
        if name.startswith(f"{package}.") and not inside(module, package)
    ]
    assert outsiders
    assert not [
        (module, name)
        for module, name in outsiders
        if re.split(r"\W", name.removeprefix(f"{package}."))[0] not in exports
        and not (package == "linalg" and inside(name, "linalg.compiled") and has_kernels(module))
    ]


def test_libraries_internals_have_one_home_each():
    assert all(inside(module, "olskit.formula") for module in importers("formulaic"))
    assert importers("plots") - {m for m in TREES if inside(m, "plots")} == {
        "olskit.support.drawing",
        "housing",
    }
    assert all(inside(m, "linalg.compiled") for m in importers("numba") | importers("llvmlite"))


def run_beside(folder, name, code):
    (folder / f"{name}.py").write_text("mine = 1")
    (folder / "script.py").write_text(code)
    return python("script.py", cwd=folder)


@pytest.mark.parametrize("name", ["linalg", "selection"])
def test_a_users_file_in_the_way_is_named(tmp_path, name):
    lines = run_beside(tmp_path, name, "import olskit").stderr.splitlines()
    assert lines[-1].startswith(f"ImportError: {tmp_path / name}.py is in the way")
    assert lines[-1].endswith("rename it")


def test_a_users_plots_file_stops_only_the_drawing(tmp_path):
    code = "import olskit\nm = olskit.ols('y ~ 1', {'y': [1, 3]}).fit()\nprint(m.nobs)\nm.plot"
    result = run_beside(tmp_path, "plots", code)
    assert result.stdout == "2\n"
    last = result.stderr.splitlines()[-1]
    assert last.startswith(f"ImportError: {tmp_path / 'plots.py'} is in the way")


def test_a_file_in_a_folder_of_the_checkout_is_in_the_way_too(tmp_path):
    for folder in ("olskit", "mine"):
        (tmp_path / folder).mkdir()
    for name in ("__init__.py", "__init__.pyi"):
        shutil.copy(ROOT / "olskit" / name, tmp_path / "olskit")
    shutil.copytree(ROOT / "olskit" / "support", tmp_path / "olskit" / "support")
    (tmp_path / "mine" / "linalg.py").touch()
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = python("-c", "import olskit", cwd=tmp_path / "mine", env=environment)
    assert "linalg.py is in the way" in result.stderr.splitlines()[-1]
