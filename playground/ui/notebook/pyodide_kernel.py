"""Makes JupyterLite's kernel, where Python itself runs in the browser, behave as ipykernel does."""

from __future__ import annotations

from typing import Any

from playground.devices import registry


def adapt(kernel: Any) -> None:
    """It also says, once, which back ends there are."""
    _deliver_in_tasks(kernel.comm_manager)
    _send_none_as_null(kernel.interpreter)
    # Help and underlines are written for ipykernel, which has these names.
    kernel.interpreter.get_parent = kernel.get_parent
    kernel.do_inspect = kernel.inspect
    kernel.inspect = lambda *request: kernel.do_inspect(*request)
    # A browser may drop its GPU while a laptop sleeps, which is no fault of the next cell's.
    kernel.interpreter.events.register("pre_execute", registry.webgpu().notice_loss)
    print(_back_ends())


def _deliver_in_tasks(comms: Any) -> None:
    """Only a task can wait for WebGPU, which widgets' callbacks must.

    JupyterLite awaits a promise before it sends the kernel anything else, so no cell starts in
    the middle of a callback's launch. The promise must come from a JavaScript function: one that
    passes through Python becomes a future, which JupyterLite does not await.
    """
    from pyodide.code import run_js
    from pyodide.ffi import create_proxy, jsnull

    deliver = comms.comm_msg

    async def in_a_task(*message: object) -> None:
        deliver(*_replaced(message, jsnull, None))

    promising = run_js("task => async (...message) => { await task(...message); }")
    comms.comm_msg = promising(create_proxy(in_a_task))


def _send_none_as_null(shell: Any) -> None:
    """Pyodide makes `undefined` of None, and JSON leaves such members out of widgets and files."""
    from pyodide.ffi import jsnull

    def nulled(value: Any) -> Any:
        return _replaced(value, None, jsnull)

    hook, send, publish = shell.displayhook, shell.send_comm, shell.display_pub.publish
    finish = hook.finish_displayhook

    def finish_result() -> None:
        hook.data, hook.metadata = nulled(hook.data), nulled(hook.metadata or {})
        finish()

    hook.finish_displayhook = finish_result
    shell.send_comm = lambda kind, content, *rest: send(kind, nulled(content), *rest)
    shell.display_pub.publish = lambda data, metadata=None, *rest, **options: publish(
        nulled(data), nulled(metadata or {}), *rest, **options
    )


def _replaced(value: Any, old: object, new: object) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replaced(item, old, new) for item in value]
    return new if value is old else value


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
