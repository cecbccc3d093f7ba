"""Measures what many runs of one cell leave in memory, beside the emptiest possible widget.

    python -m benchmarks.repeated_runs [--runs N]

Playwright keeps what it sees in the page's process, so this drives a Chromium of its own.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import time
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil
import websocket

from benchmarks.first_cell import CELL
from benchmarks.lab_driver import CHROMIUM_FLAGS, Lab, find_chromium, jupyterlab
from benchmarks.widget_memory import ARRAYS, DRAWN, SETUP, SHAPE

READINGS = 5  # after a warm-up of as many runs as lie between two of them
EMPTY_SETUP = """
import anywidget
class Empty(anywidget.AnyWidget):
    _esm = "export default {render({el}) { el.className = 'drawn'; }}"
last = Empty()
"""
EMPTY = "last.close(); last.layout.close(); last = Empty(); last"
CELLS = {
    "a kernel": (SETUP + ARRAYS.format(shape=SHAPE), CELL, DRAWN),
    "an empty widget": (EMPTY_SETUP, EMPTY, "() => !!document.querySelector('.drawn')"),
}
HELPERS = """
    window.until = async holds => {
        while (!holds()) await new Promise(resolve => setTimeout(resolve, 20));
    };
    window.panel = () => window.jupyterapp?.shell.currentWidget;
    until(() => panel()?.sessionContext?.session?.kernel?.status === "idle")
"""


class Page:
    """Speaks Chromium's debugging protocol, and turns on none of its recorders."""

    def __init__(self, profile: Path, address: str) -> None:
        marker = profile / "DevToolsActivePort"
        while not marker.exists() or len(marker.read_text().split()) < 2:
            time.sleep(0.1)
        port, path = marker.read_text().split()
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}{path}", suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        self.session: dict[str, Any] = {}
        target = self.send("Target.createTarget", url=address)
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        while not self.evaluate("'jupyterapp' in window"):
            time.sleep(0.5)

    def send(self, method: str, **parameters: object) -> Any:
        request = {"id": 1, "method": method, "params": parameters, **self.session}
        self.socket.send(json.dumps(request))
        while "id" not in (reply := json.loads(self.socket.recv())):
            pass
        assert "result" in reply and "exceptionDetails" not in reply["result"], reply
        return reply["result"]

    def evaluate(self, script: str) -> Any:
        reply = self.send("Runtime.evaluate", expression=script, awaitPromise=True)
        return reply["result"].get("value")

    def run_second_cell(self, times: int, drawn: str) -> None:
        for _ in range(times):
            self.evaluate(
                "panel().content.activeCellIndex = 1;"
                f"jupyterapp.commands.execute('notebook:run-cell').then(() => until({drawn}))"
            )

    def close(self) -> None:
        self.socket.close()


def readings(page: Page, browser: psutil.Process, python: psutil.Process) -> dict[str, float]:
    time.sleep(3)  # anywidget holds each model for 2 s
    for _ in range(3):
        page.send("HeapProfiler.collectGarbage")
    heap = page.send("Runtime.getHeapUsage")
    renderers = [p for p in browser.children(True) if "--type=renderer" in " ".join(p.cmdline())]
    return {
        "Python, MB": python.memory_info().rss / 1e6,
        "page's heap, MB": (heap["usedSize"] + heap["backingStorageSize"]) / 1e6,
        "page's nodes": page.send("Memory.getDOMCounters")["nodes"],
        "renderer, MB": max(p.memory_full_info().uss for p in renderers) / 1e6,
    }


def measure(lab: Lab, name: str, runs: int) -> None:
    (setup, cell, drawn), profile = CELLS[name], lab.home / uuid.uuid4().hex
    setup += f"\nimport os; open({str(profile / 'pid')!r}, 'w').write(str(os.getpid()));"
    flags = [*CHROMIUM_FLAGS, "--headless", "--no-first-run", "--window-size=1400,1200"]
    flags += ["--remote-debugging-port=0", f"--user-data-dir={profile}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    browser = psutil.Popen([find_chromium() or "chromium", *flags], stderr=subprocess.DEVNULL)
    step, rows = max(runs // READINGS, 1), {}
    try:
        with closing(Page(profile, lab.link(lab.new_notebook(setup, cell)))) as page:
            page.evaluate(HELPERS)
            page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            python = psutil.Process(int((profile / "pid").read_text()))
            for reading in range(READINGS + 1):
                page.run_second_cell(step, drawn)
                rows[str(reading * step)] = readings(page, browser, python)
    finally:
        browser.terminate()
    first, *_, last = rows.values()
    rows["for each run"] = {key: (last[key] - first[key]) / (step * READINGS) for key in first}
    print("\n" + "".join(f"{heading:>18}" for heading in (name, *first)))
    for label, row in rows.items():
        print(f"{label:>18}" + "".join(f"{value:>18,.3f}" for value in row.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    with jupyterlab() as lab:
        for name in CELLS:
            measure(lab, name, runs)


if __name__ == "__main__":
    main()
