"""What the cases are written with. A case is a function that is named after its kernel."""

import functools
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import playground as pg

FOLDER = Path(__file__).parent
KERNEL_FILES = {
    name: path
    for path in sorted((FOLDER / "kernels").glob("*.cu"))
    for name in re.findall(
        r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)", path.read_text("utf-8")
    )
}
# Each is relative to the largest expected value. The halves are chosen so that none is rounded.
TOLERANCES = {np.dtype(np.float32): 1e-5, np.dtype(np.float64): 1e-14}
_C_NAMES = {np.int32: "int", np.float32: "float", np.float64: "double"}


class Random:
    def __init__(self, name):
        self.generator = np.random.default_rng(zlib.crc32(name.encode()))

    def floats(self, *shape):
        return self.generator.uniform(-2, 2, shape).astype(np.float32)

    def ints(self, *shape, low=-99, high=100, dtype=np.int32):
        return self.generator.integers(low, high, shape, dtype)

    def bytes(self, *shape):
        return self.ints(*shape, low=0, high=256, dtype=np.uint8)


class Out:
    """An array that the kernel writes. Without `start`, it begins as a value that would show."""

    def __init__(self, expected, dtype=None, *, start=None, any_order=False):
        dtype = dtype or np.asarray(expected if start is None else start).dtype
        self.expected = np.array(expected, dtype, ndmin=1, order="C")
        self.start = np.full_like(self.expected, 77 if start is None else start)
        self.any_order = any_order


class Launch:
    """Keywords are `__constant__` and `__device__` variables. `template` holds a template's
    parameters in order, with a NumPy type for each one that we deduce."""

    def __init__(self, grid, block, *arguments, shared=0, template=None, **variables):
        self.grid, self.block, self.shared, self.template = grid, block, shared, template or {}
        self.given = dict(enumerate(arguments)) | variables

    def fresh(self):
        """A copy of each argument, by position or by name."""
        starts = {key: getattr(value, "start", value) for key, value in self.given.items()}
        return {key: v.copy() if isinstance(v, np.ndarray) else v for key, v in starts.items()}

    def expected(self):
        return {key: getattr(value, "expected", value) for key, value in self.given.items()}

    def differences(self, actual, wanted):
        """A line for each array that differs, be it an input or an output."""
        return [
            f"argument {key}: {found}"
            for key, given in self.given.items()
            if isinstance(wanted[key], np.ndarray)
            for order in [np.sort if getattr(given, "any_order", False) else np.asarray]
            for found in _differences(order(actual[key]), order(wanted[key]))
        ]


def _differences(got, wanted):
    if wanted.dtype.names:
        for name in wanted.dtype.names:
            yield from _differences(got[name], wanted[name])
        return
    if tolerance := TOLERANCES.get(wanted.dtype):
        wrong = ~(abs(got - wanted) <= tolerance * abs(wanted).max())
    else:
        wrong = got != wanted
    if wrong.any():
        places = np.argwhere(wrong)[:4].tolist()
        yield f"{got[wrong][:4]} for {wanted[wrong][:4]} at {places}, {wrong.sum()} in all"


def split(values):
    """Positional arguments and keywords."""
    keywords = {key: value for key, value in values.items() if isinstance(key, str)}
    return [value for key, value in values.items() if key not in keywords], keywords


@functools.cache
def module_of(path):
    return pg.cuda_c(path.read_text("utf-8"))


@dataclass(frozen=True)
class Case:
    function: object

    def __str__(self):
        return self.function.__name__

    @property
    def path(self):
        return KERNEL_FILES[str(self)]

    @functools.cached_property
    def launch(self):
        return self.function(Random(str(self)))

    @property
    def instance(self):
        """The kernel as C++ names it."""
        values = [_C_NAMES.get(v, str(v).lower()) for v in self.launch.template.values()]
        return f"{self}<{', '.join(values)}>" if values else str(self)

    def call(self, how, kernel=None):
        """Gives `how` our kernel and new arguments, and returns its result with the arguments."""
        launch, values = self.launch, self.launch.fresh()
        sizes = launch.grid, launch.block, *[launch.shared] * bool(launch.shared)
        arguments, keywords = split(values)
        keywords |= {name: v for name, v in launch.template.items() if v not in _C_NAMES}
        kernel = kernel or module_of(self.path).kernels[str(self)]
        return how(kernel[sizes], *arguments, **keywords), values

    def run(self, backend):
        return self.call(lambda kernel, *args, **kwargs: kernel.on(backend)(*args, **kwargs))[1]
