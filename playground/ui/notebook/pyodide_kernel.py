"""What the magic needs of JupyterLite's kernel, where Python itself runs in the browser."""

from __future__ import annotations

import asyncio
from typing import Any

from playground.devices import registry


def adapt(kernel: Any) -> None:
    """Lets widgets' callbacks wait for the GPU, and says once which back ends there are."""
    from js import Promise

    deliver = kernel.comm_manager.comm_msg

    async def in_a_task(*message: object) -> None:
        deliver(*message)

    # Only a task can wait for WebGPU. JupyterLite awaits the promise before it sends the kernel
    # anything else, so no cell starts in the middle of a callback's launch.
    kernel.comm_manager.comm_msg = lambda *message: Promise.resolve(
        asyncio.ensure_future(in_a_task(*message))
    )
    # Help and underlines are written for ipykernel, which has these names.
    kernel.interpreter.get_parent = kernel.get_parent
    kernel.do_inspect = kernel.inspect
    kernel.inspect = lambda *request: kernel.do_inspect(*request)
    print(_back_ends())


def _back_ends() -> str:
    gpu, sim, cpu = registry.webgpu(), registry.simulator().name, registry.host().name
    if reason := gpu.unavailable():
        return (
            f"Kernels run on {sim}, the simulator, because {reason}. Results and checks are "
            "right, but times say nothing of a GPU. The start page says which browsers give more."
        )
    return (
        f"Kernels run on {gpu.name} ({gpu.hardware().name}) and, if they are small, on {sim}, the "
        f"simulator. There is no {cpu} back end in a browser."
    )
