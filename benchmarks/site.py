"""Measures what a learner fetches from the static site, and waits for there.

    python -m benchmarks.site

The server is on loopback and compresses nothing. It exits with 1 if a figure is past its limit.
"""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, BrowserContext

from benchmarks import site_driver
from benchmarks.cell_latency import CELL, report, time_edit
from benchmarks.first_cell import SETUP
from benchmarks.lab_driver import jupyterlab, notebook_of
from benchmarks.site_driver import Site

MOST_MEGABYTES = 40
MOST_TIMES_NATIVE = 2
_VISITORS, _EDITS = 3, 15
_NOTEBOOK = "first.ipynb"
_SETUP = SETUP.replace("1024", "64")
_ON_WGSL = CELL.replace("%%kernel", "%%kernel --on wgsl")


def visit(site: Site, profile: BrowserContext) -> tuple[float, float, float]:
    """The megabytes fetched, and the seconds from the link to Python and to a passing kernel."""
    site.served.clear()
    with profile.new_page() as page:
        start = time.perf_counter()
        notebook = site.open_in(page, _NOTEBOOK)
        python = time.perf_counter() - start
        notebook.run_all()
        page.locator('figure[aria-label="wgsl"] canvas').first.wait_for()
        result = time.perf_counter() - start
        assert notebook.evaluate("sigmoid.last.runs['wgsl'].ok")
    return sum(size for _, size in site.served) / 1e6, python, result


def until_first_result(site: Site, browser: Browser) -> bool:
    visits: dict[str, list[tuple[float, float, float]]] = {"cold": [], "warm": []}
    for _ in range(_VISITORS):
        with tempfile.TemporaryDirectory() as home, site.visitor(browser, on_disk=home) as profile:
            for each in visits.values():
                each.append(visit(site, profile))
    for cache, each in visits.items():
        megabytes, python, result = zip(*each, strict=True)
        print(f"with a {cache} cache, fetched before the first result: {max(megabytes):.1f} MB")
        report(f"with a {cache} cache, until Python is ready", python)
        report(f"with a {cache} cache, until the first result", result)
    return max(megabytes for megabytes, _, _ in visits["cold"]) <= MOST_MEGABYTES


def from_edit_to_result(site: Site, browser: Browser) -> bool:
    """The two take turns, so that the machine's load falls on both alike."""
    with (
        jupyterlab() as lab,
        lab.open(browser, lab.new_notebook()) as native,
        site.open(browser) as on_site,
    ):
        notebooks = {"in JupyterLab": native, "on the site": on_site}
        seconds: dict[str, list[float]] = {place: [] for place in notebooks}
        for notebook in notebooks.values():
            notebook.run(_SETUP)
            notebook.run(_ON_WGSL.format(n=100))
            time_edit(notebook, _ON_WGSL, 101, ["wgsl"])
        for n in range(102, 102 + _EDITS):
            for place, notebook in notebooks.items():
                seconds[place].append(time_edit(notebook, _ON_WGSL, n, ["wgsl"])["the wgsl result"])
    for place, each in seconds.items():
        report(f"an edited 64 x 64 wgsl cell {place}", each)
    in_lab, in_browser = map(statistics.median, seconds.values())
    print(f"the site takes {in_browser / in_lab:.2f} times as long")
    return in_browser <= MOST_TIMES_NATIVE * in_lab


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        contents = Path(scratch, "contents")
        contents.mkdir()
        (contents / _NOTEBOOK).write_text(json.dumps(notebook_of(_SETUP, CELL.format(n=1))))
        folder = site_driver.build(Path(scratch, "site"), contents)
        with site_driver.serve(folder) as site, site_driver.chromium() as browser:
            within_limits = [until_first_result(site, browser), from_edit_to_result(site, browser)]
    return 0 if all(within_limits) else 1


if __name__ == "__main__":
    sys.exit(main())
