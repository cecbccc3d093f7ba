"""What the tools need of anything that they run: a kernel, a shader or a plain function.

A `Launchable` binds arguments to its parameters and prepares a `BoundCall`, which has been checked
and knows the arrays that it reads and writes. The call starts a `BaseTrial` on a device, which runs
on copies of those arrays. A new front end subclasses `BaseKernel`. If it lowers to the IR, it
prepares a `Call` and so gets trials, race checks and float64 analysis as they are.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence, Set
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Listing, Source
from playground.devices import registry
from playground.runtime.arguments import is_writable
from playground.runtime.foreign import note_write

if TYPE_CHECKING:
    from playground.runtime.call import Call, Settings

Arrays = Mapping[str, NDArray[Any]]
Feature = Literal["on", "check", "block", "tune"]
_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Launchable(abc.ABC):
    __name__: str
    settings: Settings
    description: str  # completes "it is ...", as in "hand-written WGSL"
    # Python that runs on the host and may launch kernels. Only a call shows what it writes.
    is_host_code = False
    is_op = False  # host code from `pg.ops`, which does nothing but launch kernels
    # The parameters that are structs, each with the parameters that stand for its fields.
    structs: Mapping[str, Sequence[str]] = _EMPTY

    @property
    @abc.abstractmethod
    def parameter_names(self) -> Sequence[str]: ...

    @property
    def comptime_parameters(self) -> Set[str]:
        return frozenset()

    @property
    def stored_parameters(self) -> Set[str]:
        """Those that its text stores into, even in a branch that these arguments never take."""
        return frozenset()

    @property
    def unused_parameters(self) -> Set[str]:
        """Those of which its text takes at most the size."""
        return frozenset()

    @property
    def backends(self) -> tuple[str, ...]:
        """The names of the devices that it can run on."""
        return registry.NAMES

    def refusal(self, feature: Feature) -> LaunchError | None:
        """The error for asking this of it, or None if that is allowed."""
        return None

    @abc.abstractmethod
    def bind_arguments(
        self, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> dict[str, object]:
        """The value of each parameter, by name."""

    def converted_arrays(self, values: Mapping[str, object]) -> Mapping[str, NDArray[Any] | None]:
        """How it sees the values that are lists or other libraries' arrays, if it has a rule."""
        return {}

    def new_output(self, name: str, model: NDArray[Any]) -> NDArray[Any]:
        """Zeros for this parameter, to hold a result like the model."""
        return np.zeros_like(model)

    @abc.abstractmethod
    def prepare(self, values: Mapping[str, object]) -> BoundCall:
        """Checks the values, and raises `KernelError` if it cannot run on them."""


class BaseOp:
    """Marks a function that only launches kernels. The tools test for it without loading any op."""


class BoundCall(abc.ABC):
    """An array that is passed twice is in `arrays` once, under the first of its names."""

    arrays: Mapping[str, Any]  # NumPy arrays and tensors
    read: frozenset[str]
    written: frozenset[str]
    unbound: Set[str] = frozenset()  # arrays that it declares and never names
    functions_called: Set[str] = frozenset()  # by WGSL's names, if it has no IR to show them
    must_be_repeatable = False  # nothing checks it for races, so only equal reruns rule one out

    @property
    @abc.abstractmethod
    def launch_text(self) -> str:
        """Such as "64 x 64 blocks of 16 x 16 threads"."""

    @cached_property
    def aliases(self) -> Mapping[str, str]:
        """For each further name of an array, the first."""
        return {}

    @cached_property
    def globals(self) -> Mapping[str, object]:
        """The values that it takes from outside its arguments, by their text."""
        return {}

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        return ()

    @property
    def ir_call(self) -> Call | None:
        """Itself, if it has IR for the simulator to check and for passes to rewrite."""
        return None

    @property
    def inputs(self) -> frozenset[str]:
        """The arrays whose values before the run may affect its results."""
        return self.read

    def is_accumulator(self, name: str) -> bool:
        """Whether it touches this array only with atomics."""
        return False

    @abc.abstractmethod
    def trial(self, backend: str) -> BaseTrial: ...

    def write_back(self, name: str, values: NDArray[Any]) -> None:
        """Puts a trial's result in the caller's own array, unless that is read-only."""
        target = self.arrays[self.aliases.get(name, name)]
        if is_writable(target):
            target[...] = values
            note_write(target)


class BaseTrial(abc.ABC):
    """A call on one device, on copies of its arrays. Each stage returns the seconds it took."""

    cached = False  # an earlier compilation was reused
    compile_seconds = 0.0
    listing: Listing | None = None
    # These outlive the trial, so they must not hold on to its arrays.
    extra_listings: Mapping[str, Callable[[], Listing]] = _EMPTY
    warnings: tuple[str, ...] = ()
    beyond_portable: Sequence[str] = ()  # a sentence for each limit that other GPUs may have
    printed: str | None = None  # by the first run, even if that faults

    @property
    @abc.abstractmethod
    def clock(self) -> str:
        """What `run` reads."""

    def notes(self, label: str) -> tuple[str, ...]:
        """On how to read its times. `label` names what it runs."""
        return ()

    def warm_up(self, arrays: Arrays) -> None:  # noqa: B027
        """Compiles whatever only a run can, so that no timed run includes it."""

    @abc.abstractmethod
    def upload(self, arrays: Arrays) -> float:
        """The first call gives every array; later ones give those to reset."""

    @abc.abstractmethod
    def run(self) -> float: ...

    @abc.abstractmethod
    def download(self) -> tuple[dict[str, NDArray[Any]], float]:
        """The written arrays."""
