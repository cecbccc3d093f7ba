"""What the WGSL device needs of an implementation of WebGPU: wgpu, or a browser's.

Buffers, pipelines and bind groups are the driver's own objects. Dispatches are recorded, and start
when they are submitted.
"""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

# The kind of binding whose offset each dispatch gives. It can only be the first of its group.
DYNAMIC_UNIFORM = "dynamic-uniform"
BROWSER_API = "WebGPU"  # a browser does not say which of the system's APIs it uses


class NoAdapter(Exception):
    """It says why, in words that can follow "because"."""


class Adapter(NamedTuple):
    """Features and limits have WebGPU's names, spelt with hyphens."""

    name: str
    api: str  # "Vulkan", "Metal", "D3D12", "OpenGL" or `BROWSER_API`
    type: str  # "DiscreteGPU", "IntegratedGPU", "CPU" and so on
    description: str  # of its driver
    features: Set[str]
    limits: Mapping[str, int]
    subgroup_size: int = 0  # if it is known to be the same for every shader

    @property
    def uses_fxc(self) -> bool:
        """Whether it may use Windows's own HLSL compiler. Its successor, DXC, has subgroups."""
        return self.api in ("D3D12", BROWSER_API) and "subgroup" not in self.features


class ShaderSource(NamedTuple):
    """Without an entry point, the text is only validated."""

    text: str
    entry_point: str | None = None
    kinds: tuple[str, ...] = ()  # of the bindings, which are those of group 0 from 0 on
    constants: tuple[tuple[str, float], ...] = ()
    # The checks that the driver adds. Generated code has its own, and loop counters are slow.
    checks: Literal["all", "bounds", "none"] = "all"


class Pipeline(NamedTuple):
    handle: Any
    layout: Any  # pipelines with the same one can share bind groups


class Place(NamedTuple):
    """In a shader's text. The line and the column count from 1, the last two in UTF-16 units."""

    line: int
    column: int
    length: int


class Failure(enum.Enum):
    LOST = enum.auto()  # the device was reset
    OUT_OF_MEMORY = enum.auto()
    REFUSED = enum.auto()


class Driver(Protocol):
    """An open device. Its loss must raise, and every wait must be one that an interrupt can end."""

    adapter: Adapter
    tick: float | None  # the seconds that its clock counts as one, if it has a clock
    clock_step: float  # the seconds to which it may round the clock's readings
    in_process: bool  # its compiler runs in this process, which it can hold up or crash

    def now(self) -> float:
        """The host's clock, stopped while a message travels to the device's machine or back."""

    def create_buffer(self, size: int, *, uniform: bool = False) -> Any: ...

    def create_pipeline(self, source: ShaderSource) -> Pipeline:
        """If the driver is `in_process`, this is called on a background thread."""

    def create_bind_group(self, pipeline: Pipeline, buffers: Sequence[tuple[Any, int]]) -> Any:
        """Each buffer is bound with so many of its first bytes."""

    def write(self, buffer: Any, offset: int, data: bytes | NDArray[np.uint8]) -> None:
        """Whole words. They arrive after the submitted dispatches, and before all others."""

    def read(self, *copies: tuple[Any, NDArray[np.uint8]]) -> None:
        """Submits the recorded dispatches, and fills each array from the start of its buffer."""

    def dispatch(
        self, pipeline: Pipeline, group: Any, offset: int | None, workgroups: Sequence[int]
    ) -> None:
        """`offset` is that of a dynamic uniform."""

    def submit(self, *, writes_too: bool = False) -> None:
        """Writes go with the next dispatches, unless they are asked for."""

    def wait(self, deadline: float = ...) -> bool:
        """Whether all that was submitted has ended by that time of `perf_counter`."""

    def start_clock(self) -> None:
        """The dispatches from here to the next submission are timed."""

    def read_clock(self) -> tuple[int, int]:
        """The ticks at their start and at their end, once they have been waited for."""

    def failure(self, error: Exception) -> Failure | None:
        """What an error means, or None if it is not the driver's."""

    def place(self, error: Exception) -> Place | None:
        """Where `create_pipeline` found the error, if it says so apart from its words."""
