"""Runs tests inside the static site's own kernel: Pyodide, on Chromium's WebGPU.

    python -m benchmarks.pytest_in_browser tests/conformance

All arguments go to pytest. It has no cpu back end there, and no threads or processes.
"""

from __future__ import annotations

import base64
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import site_driver
from benchmarks.lab_driver import CHECKOUT
from playground.ui.site import downloads
from playground.ui.site.wheels import Wheel, zipped

_PACKAGES = ("pytest", "pluggy", "iniconfig", "packaging", "hypothesis", "sortedcontainers")
_FOLDERS = ("tests", "docs")
_UNPACK = """
import base64, io, os, sys, zipfile
zipfile.ZipFile(io.BytesIO(base64.b64decode({archive!r}))).extractall("/checkout")
os.chdir("/checkout")
sys.path.append("/checkout/packages")
"""
# The project's own options name xdist, which needs processes.
_OPTIONS = ["--override-ini=addopts=-ra", "--capture=sys", "--color=no", "-pno:faulthandler"]
_RUN = """async code => {
    const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
    const future = kernel.requestExecute({code, store_history: false});
    future.onIOPub = ({content}) => { if (content.text) void show(content.text); };
    return (await future.done).content;
}"""


def _archive() -> bytes:
    def download(folder: Path) -> None:
        downloads.pip_download(folder, "--quiet", *_PACKAGES)

    wheels = downloads.cached("tests", repr(_PACKAGES).encode(), download).glob("*.whl")
    files = {f"packages/{n}": data for w in wheels for n, data in Wheel.read(w).files.items()}
    paths = [path for name in _FOLDERS for path in (CHECKOUT / name).rglob("*")]
    for path in (*paths, CHECKOUT / "pyproject.toml", CHECKOUT / "README.md"):
        if path.is_file() and path.suffix not in (".pyc", ".png"):
            files[path.relative_to(CHECKOUT).as_posix()] = path.read_bytes()
    return zipped(files)


def run_pytest(
    notebook: site_driver.Notebook, arguments: Sequence[str], show: Callable[[str], object]
) -> int:
    """Its exit status. `show` gets what it prints, as that comes."""
    notebook.page.expose_function("show", show)
    unpack = _UNPACK.format(archive=base64.b64encode(_archive()))
    # For an import statement, the kernel would first fetch Pyodide's own pytest from another host.
    run = f"status = int(__import__('pytest').main({[*_OPTIONS, *arguments]!r}))"
    for code in (unpack, run):
        if (reply := notebook.page.evaluate(_RUN, code))["status"] != "ok":
            raise RuntimeError("\n".join(reply["traceback"]))
    return int(notebook.evaluate("status"))


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        site_driver.serve(site_driver.build(Path(folder, "site"))) as site,
        site_driver.chromium() as browser,
        site.open(browser) as notebook,
    ):
        return run_pytest(notebook, sys.argv[1:], lambda text: print(text, end="", flush=True))


if __name__ == "__main__":
    sys.exit(main())
