"""Opens the browser driver where Python itself runs in the browser, under Pyodide."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import Any

from playground.devices.wgsl.browser_driver import BrowserDriver
from playground.devices.wgsl.driver import NoAdapter


@cache
def _executor() -> Any:
    from pyodide.code import run_js

    script = (files(__package__) / "static" / "executor.js").read_text("utf-8")
    return run_js(f"(() => {{ {script}\nreturn new exported.Executor(); }})()")


def _exchange(request: str, buffers: list[memoryview]) -> tuple[str, list[memoryview]]:
    from pyodide.ffi import run_sync, to_js

    reply, read = run_sync(_executor().execute(request, to_js(buffers)))
    return reply, [each.to_memoryview() for each in read]


def open_driver() -> BrowserDriver:
    from pyodide.ffi import can_run_sync

    if not can_run_sync():
        raise NoAdapter("this browser cannot make Python wait for a GPU (it lacks JSPI)")
    return BrowserDriver(_exchange)
