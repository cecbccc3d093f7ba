"""Drives a real JupyterLab on loopback in Chromium, for benchmarks and the browser tests."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nbformat
from nbclient import NotebookClient

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Locator, Page

CHECKOUT = Path(__file__).resolve().parents[1]
PATIENCE = 120  # seconds; generous, since the first cell of a kernel loads the compilers
CHROMIUM_FLAGS = ["--enable-unsafe-webgpu", "--disable-quic", "--disable-background-networking"]
_NO_WEBGPU = "delete Navigator.prototype.gpu"
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}
_FOLDERS = {
    "JUPYTER_PATH": "first",
    "JUPYTER_CONFIG_DIR": "config",
    "JUPYTER_DATA_DIR": "data",
    "JUPYTER_RUNTIME_DIR": "runtime",
    "JUPYTERLAB_SETTINGS_DIR": "settings",
    "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    "IPYTHONDIR": "ipython",
    "PLAYGROUND_CACHE_DIR": "cache",
    "MESA_SHADER_CACHE_DIR": "mesa",
}
_nbformat: Any = nbformat  # it has no type annotations


def notebook_of(*sources: str) -> Any:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [_nbformat.v4.new_code_cell(source) for source in sources]
    return _nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def executed(document: Any, settings_folder: Path) -> Any:
    """With its outputs and the state of its widgets, as `nbconvert --execute` leaves it."""
    environment = os.environ | {"IPYTHONDIR": str(settings_folder)}
    with ThreadPoolExecutor(1) as thread:  # Playwright holds this thread's event loop
        return thread.submit(NotebookClient(document).execute, env=environment).result()


def find_chromium() -> str | None:
    return next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )


@contextmanager
def chromium(flags: Sequence[str] = CHROMIUM_FLAGS) -> Iterator[Browser]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()


@dataclass(frozen=True)
class Lab:
    """A running server. `home` holds its settings, its caches and the folder of its notebooks."""

    home: Path
    address: str
    token: str

    @property
    def notebooks(self) -> Path:
        return self.home / "notebooks"

    def new_notebook(self, *sources: str) -> Path:
        path = self.notebooks / f"{uuid.uuid4().hex}.ipynb"
        path.write_text(json.dumps(notebook_of(*sources)))
        return path

    def link(self, path: Path) -> str:
        """The address of a notebook, in a workspace of its own."""
        relative = path.relative_to(self.notebooks).as_posix()
        return f"{self.address}lab/workspaces/{path.stem}/tree/{relative}?token={self.token}"

    @contextmanager
    def open(
        self,
        browser: Browser,
        path: Path,
        size: tuple[int, int] = (1400, 1200),
        script: str = "",
        webgpu: bool = False,
    ) -> Iterator[Notebook]:
        """Opens a page of that width and height, which runs `script` before its own.

        Without `webgpu` the page adds no `browser` row to a cell, whatever the server's adapter.
        """
        with browser.new_context(
            viewport={"width": size[0], "height": size[1]},
            permissions=["clipboard-read", "clipboard-write"],
        ) as context:
            context.set_default_timeout(PATIENCE * 1000)
            if not webgpu:
                context.add_init_script(_NO_WEBGPU)
            if script:
                context.add_init_script(script)
            notebook = Notebook(context.new_page(), path)
            notebook.page.goto(self.link(path))
            notebook.wait_for_kernel()
            yield notebook
            notebook.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")


@contextmanager
def jupyterlab(checkout: Path = CHECKOUT) -> Iterator[Lab]:
    """Serves a checkout's package and extension. It shares no settings with the user's."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home, token = Path(folder), secrets.token_hex(16)
        _write_settings(home, checkout / "extension")
        environment = os.environ | {name: str(home / part) for name, part in _FOLDERS.items()}
        environment |= {"JUPYTER_TOKEN": token, "PYTHONPATH": str(checkout)}
        command = [
            *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
            *("--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={home / 'notebooks'}"),
            *("--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"),
        ]
        with (home / "log").open("w") as log:
            server = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
        try:
            yield Lab(home, _address(server, home), token)
        finally:
            server.terminate()
            try:
                server.wait(20)
            except subprocess.TimeoutExpired:
                server.kill()


def _write_settings(home: Path, extension: Path) -> None:
    for name, values in _SETTINGS.items():
        path = home / "settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    for name in ("notebooks", "config"):
        (home / name).mkdir()
    # The checkout's build of the extension, since an editable install keeps the copy that it made.
    shutil.copytree(extension / "prebuilt", home / "first" / "labextensions" / "kernel-playground")
    shutil.copy(extension / "server.json", home / "config" / "jupyter_server_config.json")


def _address(server: subprocess.Popen[bytes], home: Path) -> str:
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        for path in home.glob("runtime/jpserver-*.json"):
            if (text := path.read_text()).endswith("}"):
                return str(json.loads(text)["url"])
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")


class Notebook:
    """An open notebook with a Python kernel of its own."""

    def __init__(self, page: Page, path: Path) -> None:
        self.page = page
        self.path = path
        self.page_errors: list[str] = []
        page.on("pageerror", lambda error: self.page_errors.append(error.stack or ""))

    def wait_for_kernel(self) -> None:
        self.page.wait_for_function(
            """() => {
                const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
                const kernel = context?.session?.kernel;
                return kernel?.connectionStatus === "connected" && kernel.status === "idle";
            }"""
        )

    def wait_until(self, condition: Callable[[], object], complaint: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, complaint
            self.page.wait_for_timeout(100)

    def wait_for_file(self, name: str) -> None:
        self.wait_until(self.path.with_name(name).exists, f"the notebook never wrote {name}")

    def command(self, name: str, **arguments: object) -> None:
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }",
            [name, arguments],
        )

    def start(self, source: str, again: bool = False) -> Locator:
        """Starts a new last cell, or with `again` edits the last one and starts that."""
        count = self.page.evaluate(
            """([source, again]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                const cells = notebook.model.sharedModel;
                if (!again) cells.addCell({cell_type: "code", metadata: {trusted: true}});
                cells.cells.at(-1).setSource(source);
                notebook.activeCellIndex = cells.cells.length - 1;
                window.cellDone = jupyterapp.commands.execute("notebook:run-cell");
                return cells.cells.length;
            }""",
            [source, again],
        )
        return self.page.locator(".jp-Notebook .jp-Cell").nth(count - 1).locator(".jp-OutputArea")

    def finish(self) -> None:
        self.page.evaluate(
            """limit => Promise.race([cellDone.then(() => {}), new Promise((_, reject) =>
                setTimeout(() => reject(new Error("the cell is still running")), limit))])""",
            PATIENCE * 1000,
        )

    def run(self, source: str, again: bool = False) -> Locator:
        """Runs a cell to its end, and returns its output area."""
        output = self.start(source, again)
        self.finish()
        return output

    def evaluate(self, expression: str) -> Any:
        """The value of a Python expression in the notebook, by way of JSON."""
        reply = self.page.evaluate(
            """async value => {
                const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
                const request = {code: "", silent: true, user_expressions: {value}};
                return (await kernel.requestExecute(request).done).content.user_expressions.value;
            }""",
            f"__import__('json').dumps({expression}).encode().hex()",
        )
        assert reply["status"] == "ok", reply
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))
