"""The rules between packages that import-linter cannot check, and the names that are promised."""

import ast
import pickle
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import playground as pg
from playground.devices import registry

ROOT = Path(pg.__file__).parent


def package_of(path):
    return Path(path).parts[0].removesuffix(".py")


@pytest.fixture(scope="module")
def sources():
    return {str(path.relative_to(ROOT)): path.read_text("utf-8") for path in ROOT.rglob("*.py")}


def is_private(name):
    return name.startswith("_") and not name.endswith("_") and not hasattr(ast.AST, name)


def foreign_private_names(sources):
    """Those that a package imports from another, or uses although only others define them."""
    definers, uses, found = defaultdict(set), [], []
    for path, text in sources.items():
        package, tree = package_of(path), ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef):
                members = [
                    (n, *getattr(n, "targets", ()), getattr(n, "target", n)) for n in node.body
                ]
                for member in (each for parts in members for each in parts):
                    definers[getattr(member, "name", getattr(member, "id", ""))].add(package)
            elif isinstance(node, ast.Attribute) and is_private(node.attr):
                if isinstance(node.ctx, ast.Store) and getattr(node.value, "id", "") == "self":
                    definers[node.attr].add(package)
                else:
                    uses.append((path, node.attr))
            elif isinstance(node, ast.ImportFrom):
                root, home, *_ = f"{node.module}.".split(".")
                if root == "playground" and home != package:
                    found += [(path, each.name) for each in node.names if is_private(each.name)]
    of_tuples = {"_make", "_replace", "_asdict"}
    return found + [
        (path, name)
        for path, name in uses
        if definers[name] and package_of(path) not in definers[name] and name not in of_tuples
    ]


def choices_by_name(sources):
    """The lines outside `devices` that compare with a back end's name, or look up by it."""
    found = []
    for path, text in sources.items():
        for node in ast.walk(ast.parse(text)) if package_of(path) != "devices" else ():
            match node:
                case ast.Compare() | ast.MatchValue():
                    parts = ast.walk(node)
                case ast.Dict(keys=parts) | ast.Call(ast.Attribute(ast.Name("registry")), parts):
                    pass
                case _:
                    continue
            # `cuda` is also a module's name, so that counts only where the registry is asked.
            names = {*registry.NAMES} - (set() if isinstance(node, ast.Call) else {"cuda"})
            if any(isinstance(n, ast.Constant) and n.value in names for n in parts):
                found.append((path, text.split("\n")[node.lineno - 1].strip()))
    return [(path, line) for path, line in found if "lang" not in line.lower()]  # WGSL is one too


def test_no_package_uses_anothers_private_names(sources):
    assert foreign_private_names(sources) == []
    planted = {
        "a/x.py": "class A:\n    _kept = 1",
        "b/y.py": "from playground.a import _f\nA._kept",
    }
    assert foreign_private_names(planted) == [("b/y.py", "_f"), ("b/y.py", "_kept")]


def test_only_devices_choose_by_a_back_ends_name(sources):
    assert choices_by_name(sources) == []
    lines = ["name in ('cpu', 'gpu')", "{'sim': 1}", "registry.find('wgsl')"]
    assert len(choices_by_name({"tools/x.py": "\n".join(lines), "devices/x.py": lines[0]})) == 3


def test_a_released_pickle_of_a_tensor_opens_in_a_new_process():
    """Version 1 calls `playground.runtime.tensor.tensor`, with an array and a back end's name."""
    released = b"cplayground.runtime.tensor\ntensor\n((lp0\nF1.5\naVsim\ntR."
    script = f"import pickle; print(repr(t := pickle.loads({released!r})), t)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT.parent, text=True)
    assert printed.strip() == "Tensor(shape=(1,), dtype=float64, on='sim') [1.5]"
    assert pickle.dumps(pickle.loads(released), 0).startswith(released[:34])


def test_no_submodule_shares_a_public_name():
    assert not {path.stem for path in ROOT.iterdir()} & set(dir(pg)) - {"cuda", "ops", "samples"}


def test_the_public_names():
    """Once released, a name stays. This list only grows."""
    assert sorted(pg.__all__) == [
        *("BoundsError", "Comparison", "CompileError", "Comptime", "Exercise"),
        "FallbackWarning",
        *("KernelError", "LaunchError", "PrecisionWarning", "Tensor", "Trace", "animate"),
        *("backends", "check", "compare", "cuda", "cuda_c", "draw", "explain"),
        *(
            "kernel",
            "ops",
            "plot",
            "samples",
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
