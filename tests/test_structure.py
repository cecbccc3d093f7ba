"""The names that the package promises to keep."""

from pathlib import Path

import playground as pg

ROOT = Path(pg.__file__).parent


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
