"""Measures what many runs of one cell leave in memory, beside the emptiest possible widget.

The test run does not collect it. Run `pytest -s tests/ui/browser/benchmark_runs.py`.
Playwright keeps what it sees in the page's process, so this drives a Chromium of its own.
"""

import json
import os
import subprocess
import time
import uuid
from contextlib import closing

import psutil
import pytest
import websocket
from benchmark_memory import ARRAYS, CELL, DRAWN, SETUP, SHAPE
from documents import notebook_of

WARM_UP, RUNS, READINGS = 100, 500, 5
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

    def __init__(self, profile, address):
        marker = profile / "DevToolsActivePort"
        while not marker.exists() or len(marker.read_text().split()) < 2:
            time.sleep(0.1)
        port, path = marker.read_text().split()
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}{path}", suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        self.session = {}
        target = self.send("Target.createTarget", url=address)
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        while not self.evaluate("'jupyterapp' in window"):
            time.sleep(0.5)

    def send(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self.session}
        self.socket.send(json.dumps(request))
        while "id" not in (reply := json.loads(self.socket.recv())):
            pass
        assert "result" in reply and "exceptionDetails" not in reply["result"], reply
        return reply["result"]

    def evaluate(self, script):
        reply = self.send("Runtime.evaluate", expression=script, awaitPromise=True)
        return reply["result"].get("value")

    def run_second_cell(self, times, drawn):
        for _ in range(times):
            self.evaluate(
                "panel().content.activeCellIndex = 1;"
                f"jupyterapp.commands.execute('notebook:run-cell').then(() => until({drawn}))"
            )

    def close(self):
        self.socket.close()


def readings(page, browser, python):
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


@pytest.mark.parametrize("name", CELLS)
def test_memory_over_many_runs_of_one_cell(name, chromium_program, lab_server, tmp_path):
    (folder, address, token), (setup, cell, drawn) = lab_server, CELLS[name]
    setup += f"\nimport os; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()));"
    path = folder / f"{uuid.uuid4().hex}.ipynb"
    path.write_text(json.dumps(notebook_of(setup, cell)))
    flags = ["--headless", "--disable-quic", "--disable-background-networking", "--no-first-run"]
    flags += ["--window-size=1400,1200", "--remote-debugging-port=0", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    browser = psutil.Popen([chromium_program, *flags], stderr=subprocess.DEVNULL)
    try:
        link = f"{address}lab/workspaces/{path.stem}/tree/{path.name}?token={token}"
        with closing(Page(tmp_path, link)) as page:
            page.evaluate(HELPERS)
            page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            python, rows = psutil.Process(int((tmp_path / "pid").read_text())), {}
            for done in range(0, RUNS + 1, RUNS // READINGS):
                page.run_second_cell(RUNS // READINGS if done else WARM_UP, drawn)
                rows[done] = readings(page, browser, python)
            assert page.evaluate(f"({drawn})()")
    finally:
        browser.terminate()
    rows["for each run"] = {key: (rows[RUNS][key] - rows[0][key]) / RUNS for key in rows[0]}
    print("\n" + "".join(f"{heading:>18}" for heading in (name, *rows[0])))
    for label, row in rows.items():
        print(f"{label:>18}" + "".join(f"{value:>18,.3f}" for value in row.values()))
