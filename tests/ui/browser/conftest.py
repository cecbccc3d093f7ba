"""Chromium, and a real JupyterLab on loopback for it to drive."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from documents import notebook_of

_EXTENSION = Path(__file__).parents[3] / "extension"
_CHROMIUM_FLAGS = ["--enable-unsafe-webgpu", "--disable-quic", "--disable-background-networking"]
_PATIENCE = 120  # seconds; generous, since the first cell of a kernel loads the compilers
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}
_LAG = """
    const property = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage");
    Object.defineProperty(WebSocket.prototype, "onmessage", {
        ...property,
        set(handler) { property.set.call(this, event => setTimeout(handler, %d, event)); },
    });
"""


def _missing(what):
    if os.environ.get("PLAYGROUND_REQUIRE_ALL") == "1":
        pytest.fail(f"{what} is missing, and PLAYGROUND_REQUIRE_ALL is set")
    pytest.skip(f"{what} is missing")


@pytest.fixture(scope="module")
def chromium_program():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None) or _missing("Chromium")


@pytest.fixture(scope="module")
def chromium(chromium_program):
    """Playwright holds this thread's event loop, so it must not outlive the tests that use it."""
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        _missing("Playwright")
    expect.set_options(timeout=_PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_program, args=_CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def lab_server(chromium, tmp_path_factory):
    """The notebooks' folder, the address and the token. It shares no settings with the user's."""
    home = tmp_path_factory.mktemp("lab")
    for name, values in _SETTINGS.items():
        path = home / "settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    (home / "notebooks").mkdir()
    # The checkout's build of the extension, since an editable install keeps the copy that it made.
    shutil.copytree(_EXTENSION / "prebuilt", home / "first" / "labextensions" / "kernel-playground")
    (home / "config").mkdir()
    shutil.copy(_EXTENSION / "server.json", home / "config" / "jupyter_server_config.json")
    token = secrets.token_hex(16)
    folders = {
        "JUPYTER_PATH": "first",
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
        "PLAYGROUND_CACHE_DIR": "cache",
    }
    environment = os.environ | {name: str(home / folder) for name, folder in folders.items()}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={home / 'notebooks'}"),
        *("--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"),
    ]
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            command, env=environment | {"JUPYTER_TOKEN": token}, stdout=log, stderr=log
        )
    try:
        yield home / "notebooks", _address(server, home), token
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()


def _address(server, home):
    deadline = time.monotonic() + _PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        for path in home.glob("runtime/jpserver-*.json"):
            if (text := path.read_text()).endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.1)
    pytest.fail(f"JupyterLab did not start:\n{(home / 'log').read_text()}")


class Notebook:
    """An open notebook with a Python kernel of its own."""

    def __init__(self, page, path):
        self.page = page
        self.path = path
        self.page_errors = []
        page.on("pageerror", lambda error: self.page_errors.append(error.stack))

    def wait_for_kernel(self):
        self.page.wait_for_function(
            """() => {
                const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
                const kernel = context?.session?.kernel;
                return kernel?.connectionStatus === "connected" && kernel.status === "idle";
            }"""
        )

    def wait_until(self, condition, complaint):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            assert time.monotonic() < deadline, complaint
            self.page.wait_for_timeout(100)

    def wait_for_file(self, name):
        self.wait_until(self.path.with_name(name).exists, f"the notebook never wrote {name}")

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }",
            [name, arguments],
        )

    def start(self, source, again=False):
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

    def finish(self):
        self.page.evaluate(
            """limit => Promise.race([cellDone.then(() => {}), new Promise((_, reject) =>
                setTimeout(() => reject(new Error("the cell is still running")), limit))])""",
            _PATIENCE * 1000,
        )

    def run(self, source, again=False):
        """Runs a cell to its end, and returns its output area."""
        output = self.start(source, again)
        self.finish()
        return output

    def evaluate(self, expression):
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


@pytest.fixture(scope="module")
def open_notebook(chromium, lab_server, pytestconfig):
    folder, address, token = lab_server
    path = folder / f"{uuid.uuid4().hex}.ipynb"
    path.write_text(json.dumps(notebook_of()))
    context = chromium.new_context(
        viewport={"width": 1400, "height": 1200}, permissions=["clipboard-read", "clipboard-write"]
    )
    context.set_default_timeout(_PATIENCE * 1000)
    if lag := pytestconfig.getoption("--lag"):
        context.add_init_script(_LAG % lag)
    notebook = Notebook(context.new_page(), path)
    notebook.page.goto(f"{address}lab/workspaces/{path.stem}/tree/{path.name}?token={token}")
    notebook.wait_for_kernel()
    yield notebook
    context.close()


@pytest.fixture
def notebook(open_notebook):
    """The module's notebook, with no cells left from other tests. The widget must not throw."""
    open_notebook.page.evaluate(
        """() => {
            const cells = jupyterapp.shell.currentWidget.content.model.sharedModel;
            cells.deleteCellRange(1, cells.cells.length);
        }"""
    )
    open_notebook.page_errors.clear()
    yield open_notebook
    # anywidget loads our code from a blob, which tells its errors from JupyterLab's own.
    assert [stack for stack in open_notebook.page_errors if "blob:" in (stack or "")] == []


@pytest.fixture(scope="module")
def expect(chromium):
    from playwright.sync_api import expect

    return expect
