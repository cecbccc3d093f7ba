"""The layers of the package, and the names that it promises to keep."""

import ast
from pathlib import Path

import playground as pg

ROOT = Path(pg.__file__).parent
ROWS = [
    ["diagnostics"],
    ["ir"],
    ["analysis", "language"],
    ["frontend", "passes"],
    ["backend"],
    ["runtime"],
    ["fusion"],
    ["cuda", "shaders"],
    ["checking"],
    ["comparison"],
    ["tuning", "sweeping"],
    ["ops"],
    ["ceilings"],
    ["views", "bench"],
    ["workshop", "export"],
    ["notebook", "lab_server"],
    ["marking"],
    ["cli"],
    ["__init__", "__main__"],
]
ROW_OF = {name: number for number, row in enumerate(ROWS) for name in row}
# Methods reach down to these, inside the function that needs them.
LAZY_EXCEPTIONS = {
    *((name, "views") for name in ("fusion", "checking", "comparison", "tuning")),  # to display
    ("sweeping", "views"),
    ("fusion", "ops"),  # t.sum() and a @ b
    ("runtime", "tuning"),  # k.tune()
    ("runtime", "fusion"),  # unpickling
}


def imports():
    """(the importing module's path, the imported module's, whether it is inside a function)"""
    for file in ROOT.rglob("*.py"):
        tree = ast.parse(file.read_text("utf-8"))
        functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        branches = (node for node in tree.body if isinstance(node, ast.If))  # for type checkers
        lazy = {inner for outer in (*functions, *branches) for inner in ast.walk(outer)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), file
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for package, *path in ((prefix + alias.name).split(".") for alias in node.names):
                    if package == "playground":
                        yield file.relative_to(ROOT).with_suffix("").parts, path, node in lazy


def test_a_row_imports_only_from_rows_above_it():
    found = list(imports())
    assert len(found) > 100
    for importer, imported, lazy in found:
        pair = importer[0], imported[0]
        if pair[0] != pair[1] and not (lazy and pair in LAZY_EXCEPTIONS):
            assert ROW_OF[pair[1]] < ROW_OF[pair[0]], (importer, imported)


def test_back_ends_do_not_know_each_other():
    for importer, imported, _ in imports():
        if importer[0] == imported[0] == "backend" and imported[1] in ("wgsl", "cpu", "sim"):
            assert importer[1] == imported[1], (importer, imported)


def test_no_submodule_shares_a_public_name():
    assert not {path.stem for path in ROOT.iterdir()} & set(dir(pg)) - {"cuda", "ops"}


def test_the_public_names():
    """Once released, a name stays. This list only grows."""
    assert sorted(pg.__all__) == [
        *("BoundsError", "Comparison", "CompileError", "Comptime", "Exercise"),
        "FallbackWarning",
        *("KernelError", "LaunchError", "PrecisionWarning", "Tensor", "Trace", "backends"),
        *("check", "compare", "cuda", "explain"),
        *(
            "kernel",
            "ops",
            "set_loop_budget",
            "set_sim_budget",
            "set_threads",
            "sweep",
            "sync",
            "tensor",
            "use",
        ),
    ]
    assert all(hasattr(pg, name) for name in dir(pg))
