"""Serves a built site as plain files on loopback, and drives it in Chromium with no other host."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from benchmarks import lab_driver
from benchmarks.lab_driver import CHECKOUT, PATIENCE, notebook_of

if TYPE_CHECKING:
    from playwright.sync_api import Browser, BrowserContext, Page

SUB_PATHS = ("/course/site/", "/course/twin/")  # both serve the same files
# Chromium has no flag that turns JSPI off, so it is taken from the page and the kernel's worker.
_NO_JSPI = "delete WebAssembly.Suspending; delete WebAssembly.promising;"


def build(folder: Path, contents: Path | None = None, cache: Path | None = None) -> Path:
    """Runs this checkout's `playground site`. Downloads are kept in `cache`, or the user's."""
    command = [sys.executable, "-m", "playground", "site", str(folder)]
    command += ["--contents", str(contents)] if contents else []
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    environment |= {"PLAYGROUND_CACHE_DIR": str(cache)} if cache else {}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"The site was not built:\n{done.stdout}\n{done.stderr}")
    return folder


def _flags(webgpu: bool) -> list[str]:
    flags = [flag for flag in lab_driver.CHROMIUM_FLAGS if webgpu or "webgpu" not in flag]
    flags += [] if webgpu else ["--disable-gpu", "--disable-software-rasterizer"]
    # Chromium itself would ask its maker about each form, which is no request of the site's.
    return [*flags, "--disable-features=AutofillServerCommunication"]


def chromium(webgpu: bool = True) -> AbstractContextManager[Browser]:
    return lab_driver.chromium(_flags(webgpu))


@dataclass
class Site:
    """A site that is being served, and what has been asked of it and of other hosts."""

    folder: Path
    jspi: bool = True
    address: str = ""
    proxy: str = ""
    served: list[tuple[str, int]] = field(default_factory=list)  # paths, and the bytes sent
    missing: list[str] = field(default_factory=list)
    other_hosts: list[str] = field(default_factory=list)

    @contextmanager
    def visitor(
        self,
        browser: Browser,
        size: tuple[int, int] = (1400, 1200),
        on_disk: str | None = None,
        **options: Any,
    ) -> Iterator[BrowserContext]:
        """A new profile. Its proxy refuses all, and unlike a route it sees every kind of worker.

        One that is not `on_disk` is private, and its cache holds no large file.
        """
        start: Any = browser.new_context
        if on_disk:
            start = partial(browser.browser_type.launch_persistent_context, on_disk)
            options |= {"executable_path": lab_driver.find_chromium(), "args": _flags(True)}
        with start(
            viewport={"width": size[0], "height": size[1]},
            proxy={"server": self.proxy, "bypass": "127.0.0.1"},
            **options,
        ) as context:
            context.set_default_timeout(PATIENCE * 1000)
            if not self.jspi:
                context.add_init_script(_NO_JSPI)
            yield context

    def open_in(self, page: Page, path: str) -> Notebook:
        notebook = Notebook(page, Path(path))
        page.goto(f"{self.address}lab/index.html?path={quote(path)}")
        notebook.wait_for_kernel()
        return notebook

    @contextmanager
    def open(self, browser: Browser, path: str | None = None) -> Iterator[Notebook]:
        """One of the site's notebooks, or else a new one, in a new profile."""
        with self.visitor(browser) as context:
            page = context.new_page()
            if path:
                yield self.open_in(page, path)
            else:
                page.goto(f"{self.address}lab/index.html")
                notebook = Notebook(page, Path())
                notebook.create()
                yield notebook


class Notebook(lab_driver.Notebook):
    def wait_for_kernel(self) -> None:
        """JupyterLite's kernel says that it is idle before Python has started."""
        super().wait_for_kernel()
        self.evaluate("0")

    def create(self, *sources: str) -> None:
        """Moves on to a new notebook with these cells, and a new kernel."""
        self.path = Path(f"{uuid.uuid4().hex}.ipynb")
        document = notebook_of(*sources)
        document.metadata.kernelspec.name = "python"
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate(
            """async ([path, content]) => {
                await jupyterapp.restored;
                const model = {type: "notebook", format: "json", content};
                await jupyterapp.serviceManager.contents.save(path, model);
            }""",
            [self.path.name, json.loads(json.dumps(document))],
        )
        self.switch_to(self.path.name)

    def switch_to(self, path: str) -> None:
        """Ends this page's kernels, and opens that notebook with a new one."""
        self.path = Path(path)
        self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
        self.command("docmanager:open", path=path)
        self.page.wait_for_function(
            "path => jupyterapp.shell.currentWidget?.context?.path === path", arg=path
        )
        self.wait_for_kernel()

    def cells(self) -> list[dict[str, Any]]:
        """The cells with their outputs, as they would be saved."""
        model = "jupyterapp.shell.currentWidget.content.model"
        return list(json.loads(self.page.evaluate(f"JSON.stringify({model}.toJSON().cells)")))

    def run_all(self, seconds: float = 600) -> list[dict[str, Any]]:
        """Run All, which stops at the first error. Returns the cells."""
        self.page.evaluate(
            """limit => Promise.race([
                jupyterapp.commands.execute("notebook:run-all-cells").then(() => {}, () => {}),
                new Promise((_, reject) =>
                    setTimeout(() => reject(new Error("the cells are still running")), limit))])""",
            seconds * 1000,
        )
        return self.cells()

    def evaluate(self, expression: str) -> Any:
        """JupyterLite's kernel has no user expressions, so the value is printed."""
        reply, printed = self.page.evaluate(
            """async code => {
                const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
                const future = kernel.requestExecute({code, store_history: false});
                let printed = "";
                future.onIOPub = ({content}) => { printed += content.text ?? ""; };
                return [(await future.done).content, printed];
            }""",
            f"print('\\n' + __import__('json').dumps({expression}))",
        )
        assert reply["status"] == "ok", reply
        return json.loads(printed.splitlines()[-1])


class _Files(SimpleHTTPRequestHandler):
    def __init__(self, site: Site, *arguments: Any) -> None:
        self.site = site
        super().__init__(*arguments, directory=str(site.folder))

    def translate_path(self, path: str) -> str:
        for prefix in filter(path.startswith, SUB_PATHS):
            return super().translate_path(path.removeprefix(prefix[:-1]))
        return ""

    def send_head(self) -> Any:
        if self.site.jspi or "/comlink.worker." not in self.path:
            return super().send_head()
        self.send_response(200)
        self.send_header("Content-Type", "text/javascript")
        self.end_headers()
        self.wfile.write(_NO_JSPI.encode())
        return Path(self.translate_path(self.path)).open("rb")

    def copyfile(self, source: Any, outputfile: Any) -> None:
        self.site.served.append((self.path, os.fstat(source.fileno()).st_size))
        super().copyfile(source, outputfile)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if code == 404:
            self.site.missing.append(self.path)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Refusal(BaseHTTPRequestHandler):
    """It has no method, so it answers every request with an error."""

    def __init__(self, site: Site, *arguments: Any) -> None:
        self.site = site
        super().__init__(*arguments)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        self.site.other_hosts.append(self.path)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a page that closes drops its own
            super().handle_error(request, client_address)


@contextmanager
def _listening(handler: Any) -> Iterator[str]:
    with _Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serve(folder: Path, jspi: bool = True) -> Iterator[Site]:
    """Under a sub-path, and with no special header."""
    site = Site(folder, jspi)
    with _listening(partial(_Files, site)) as host, _listening(partial(_Refusal, site)) as proxy:
        site.address, site.proxy = host + SUB_PATHS[0], proxy
        yield site
